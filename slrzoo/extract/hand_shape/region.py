"""One square that holds both hands, resized to 400 x 400."""

from typing import NamedTuple

import cv2
import numpy as np

SIDE = 400
# Detectors find nothing this near an image's edge, so the hands keep clear of it.
MARGIN = 32


class Region(NamedTuple):
    """`grey` is black outside `mask`."""

    grey: np.ndarray
    mask: np.ndarray
    scale: float
    shift: np.ndarray

    @classmethod
    def around(cls, grey: np.ndarray, mask: np.ndarray) -> "Region":
        x, y, width, height = cv2.boundingRect(mask)
        scale = (SIDE - 2 * MARGIN) / max(width, height, 1)
        shift = (SIDE - 1) / 2 - scale * np.array([x + (width - 1) / 2, y + (height - 1) / 2])
        matrix = np.column_stack([scale * np.eye(2), shift])
        resized, share = (cv2.warpAffine(image, matrix, (SIDE, SIDE)) for image in (grey * mask, mask * 255))
        return cls(resized, (share > 127).astype(np.uint8), scale, shift)

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) / self.scale

    def windows(self, contours: list[np.ndarray]) -> list[tuple[slice, slice]]:
        """Rectangles that hold all that is not black, with the margin. Two hands apart fill little."""
        boxes = np.array([cv2.boundingRect(contour) for contour in contours]).reshape(-1, 4)
        lows, highs = boxes[:, :2] - MARGIN, boxes[:, :2] + boxes[:, 2:] + MARGIN
        if len(boxes) > 2 or (len(boxes) == 2 and (lows.max(0) < highs.min(0)).all()):
            lows, highs = lows.min(0, keepdims=True), highs.max(0, keepdims=True)
        corners = np.hstack([lows, highs]).clip(0, SIDE)
        return [(slice(top, bottom), slice(left, right)) for left, top, right, bottom in corners]
