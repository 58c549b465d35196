"""Give points slots, so that a column follows one track. A slot's place is NaN while it is empty."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from slrzoo.extract.hand_shape.detectors import Keypoints

_LEAST_AGREEING = 4


class Slots(NamedTuple):
    """`continued` marks the slots that hold the same point as in the last frame."""

    positions: np.ndarray
    angles: np.ndarray
    continued: np.ndarray


def _placed(
    positions: np.ndarray, angles: np.ndarray, known: np.ndarray, size: int
) -> tuple[Slots, np.ndarray]:
    """`known` is each point's slot, or -1 for a new point, which takes the first free one."""
    slots, continued = known.copy(), np.zeros(size, bool)
    continued[known[known >= 0]] = True
    slots[known < 0] = np.flatnonzero(~continued)[: (known < 0).sum()]
    table = np.full((size, 3), np.nan)
    table[slots] = np.column_stack([positions, angles])
    return Slots(table[:, :2], table[:, 2], continued), slots


def agreeing(before: np.ndarray, after: np.ndarray, tolerance: float) -> np.ndarray:
    """Which matches fit a rigid motion. RANSAC runs once for each hand, since they move apart."""
    kept = np.zeros(len(before), bool)
    for _ in range(2):
        if len(rest := np.flatnonzero(~kept)) < _LEAST_AGREEING:
            break
        motion, fits = cv2.estimateAffinePartial2D(
            before[rest], after[rest], ransacReprojThreshold=tolerance, maxIters=200, refineIters=0
        )
        # Matches that all land on one spot "agree" on shrinking the hand to nothing.
        if motion is None or fits.sum() < _LEAST_AGREEING or not 0.5 < np.hypot(*motion[0, :2]) < 2:
            break
        kept[rest[fits[:, 0] > 0]] = True
    return kept


class KeypointTracker:
    """Matches descriptors from frame to frame. `tolerance` is RANSAC's, in pixels."""

    def __init__(self, size: int, tolerance: float) -> None:
        self.size, self.tolerance, self.slots = size, tolerance, np.empty(0, int)
        self.last: Keypoints | None = None

    def __call__(self, points: Keypoints) -> Slots:
        known = np.full(len(points.positions), -1)
        if self.last and len(self.slots) and len(known):
            norm = cv2.NORM_HAMMING if points.descriptors.dtype == np.uint8 else cv2.NORM_L2
            matches = cv2.BFMatcher(norm, crossCheck=True).match(self.last.descriptors, points.descriptors)
            old, new = np.array([(match.queryIdx, match.trainIdx) for match in matches]).T
            kept = agreeing(self.last.positions[old], points.positions[new], self.tolerance)
            known[new[kept]] = self.slots[old[kept]]
        placed, self.slots = _placed(points.positions, points.angles, known, self.size)
        self.last = points
        return placed


class NearestTracker:
    """For points with no descriptor: each takes the slot of the nearest point of the last frame."""

    def __init__(self, size: int) -> None:
        self.size, self.slots, self.last = size, np.empty(0, int), np.empty((0, 2))

    def __call__(self, positions: np.ndarray, angles: np.ndarray) -> Slots:
        old, new = linear_sum_assignment(np.square(self.last[:, None] - positions).sum(2))
        known = np.full(len(positions), -1)
        known[new] = self.slots[old]
        placed, self.slots = _placed(positions, angles, known, self.size)
        self.last = positions
        return placed
