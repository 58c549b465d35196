"""Drop the pixels where one surface slides over another (eqs. 11 to 13)."""

import cv2
import numpy as np

# Flow is found at this size, whatever the frame's.
_SIDE = 192
_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
# Normalising would blow up the noise of a still scene, so the peak counts as at least this.
_LEAST_PEAK = 0.2


def visible(flow: np.ndarray, threshold: float) -> np.ndarray:
    """1 where the flow's divergence is under `threshold` of its peak, closed and then dilated."""
    divergence = np.abs(np.gradient(flow[..., 0], axis=1) + np.gradient(flow[..., 1], axis=0))
    mask = (divergence < threshold * max(divergence.max(), _LEAST_PEAK)).astype(np.uint8)
    return cv2.dilate(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _NEIGHBOURS), _NEIGHBOURS)


class Occlusion:
    def __init__(self, threshold: float) -> None:
        self.threshold = threshold
        self.flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self.previous: np.ndarray | None = None

    def __call__(self, grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The part of `mask` that is visible in this frame."""
        previous, self.previous = (
            self.previous,
            cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA),
        )
        if previous is None or not mask.any():
            return mask
        # Backwards, so that the flow lies on this frame's pixels.
        seen = visible(self.flow.calc(self.previous, previous, None), self.threshold)  # type: ignore[call-overload]
        return mask & cv2.resize(seen, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
