"""Which pixels are hands. A mask is uint8, with 1 for a hand."""

import cv2
import numpy as np

from slrzoo.layouts import Layout

# The paper keeps components of 1,500 pixels in frames of 1920 x 1080.
SMALLEST_SHARE = 1500 / (1920 * 1080)
# Chai and Ngan's skin colours (1999), as Y, Cr and Cb.
_SKIN = np.array([0, 133, 77], np.uint8), np.array([255, 173, 127], np.uint8)
# How far a pixel's colour may lie from the signer's skin, in standard deviations.
_REACH = 3.0
_BORDER = 0.25  # the width of the band around the landmarks' hull, in hand sizes


def largest_components(mask: np.ndarray) -> np.ndarray:
    """The two largest components that are large enough to be hands (eq. 10)."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    areas, kept = stats[1:, cv2.CC_STAT_AREA], np.zeros(count, np.uint8)
    kept[[1 + n for n in np.argsort(-areas)[:2] if areas[n] >= SMALLEST_SHARE * mask.size]] = 1
    return kept[labels]  # type: ignore[index]


def skin_mask(pixels: np.ndarray, points: np.ndarray, layout: Layout) -> np.ndarray:
    """The paper's way: whatever has the usual colour of skin, apart from the face and neck."""
    mask = cv2.inRange(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb), *_SKIN) // 255
    head = points[layout.indices(layout.parts["head"])]
    if np.isfinite(head).all():
        (x, y), half = head.mean(0), np.ptp(head, axis=0).max() * 0.7
        cv2.ellipse(mask, ((x, y + 0.2 * half), (2 * half, 3.6 * half), 0), (0,), -1)
    return largest_components(mask)


class SignerSkin:
    """Finds the hands near their landmarks, by a colour model of the pixels under their bones so far."""

    def __init__(self, layout: Layout) -> None:
        self.hands = [
            (layout.indices(names), np.array([own.indices(bone) for bone in own.bones]))
            for names in layout.hands
            for own in [layout.subset(names)]
        ]
        self.moments = np.zeros((4, 4))

    def _like_skin(self, colours: np.ndarray) -> np.ndarray:
        mean = self.moments[3, :3] / self.moments[3, 3]
        # The floor allows for compression noise, and for shade above all.
        covariance = self.moments[:3, :3] / self.moments[3, 3] - np.outer(mean, mean) + np.diag([64, 4, 4])
        whitened = (colours - mean) @ np.linalg.cholesky(np.linalg.inv(covariance))
        return np.square(whitened).sum(1) < _REACH**2

    def __call__(self, pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
        bones, near = np.zeros((2, *pixels.shape[:2]), np.uint8)
        for own, joined in self.hands:
            if not np.isfinite(hand := points[own]).all():
                continue
            size = float(np.linalg.norm(hand[:, None] - hand, axis=2).max())
            corners = hand.round().clip(-1e4, 1e4).astype(np.int32)
            cv2.polylines(bones, list(corners[joined]), False, (1,), max(round(0.06 * size), 1))
            hull = cv2.convexHull(corners)
            cv2.fillConvexPoly(near, hull, (1,))
            cv2.polylines(near, [hull], True, (1,), max(round(_BORDER * size), 1))
        if not bones.any():
            return bones
        places = np.flatnonzero(near)
        colours = cv2.cvtColor(pixels.reshape(1, -1, 3)[:, places], cv2.COLOR_RGB2YCrCb)[0].astype(float)
        samples = np.pad(colours[bones.flat[places] > 0], ((0, 0), (0, 1)), constant_values=1)
        self.moments += samples.T @ samples
        skin = bones.copy()
        skin.flat[places[self._like_skin(colours)]] = 1
        # Detectors would take a ragged edge for texture.
        return largest_components(cv2.medianBlur(skin, 3) | bones)
