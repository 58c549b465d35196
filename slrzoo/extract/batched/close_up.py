"""Hands with no body in view, found and followed as MediaPipe Hands does it."""

import numpy as np

from slrzoo.extract.batched import regions
from slrzoo.extract.batched.tracker import Tracker, hand_regions

# The palm detector misses a hand that fills the picture, and finds it once there is a margin around it.
_MARGINS = (1, 1.8)
_WRIST, _MIDDLE_KNUCKLE = 2, 4  # among a palm's points


def extent(hand: np.ndarray) -> float:
    """The longest distance between two of a hand's points in the picture."""
    return float(np.linalg.norm(hand[:, None, :2] - hand[:, :2], axis=2).max())


class CloseUp:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self.clear()

    def clear(self) -> None:
        self.hands = np.empty((0, 21, 3))
        # For each hand, the evidence so far that it is a right one.
        self._rightness = np.empty(0)

    def _add(self, frame: int, crops: np.ndarray, rightness: np.ndarray) -> None:
        hands, right = self._tracker.hands_in(np.full(len(crops), frame), crops)
        for hand, evidence in zip(hands, rightness + right - 0.5, strict=True):
            apart = np.linalg.norm((self.hands - hand)[..., :2], axis=2).mean(1) > 0.2 * extent(hand)
            if len(self.hands) < 2 and np.isfinite(hand).all() and apart.all():
                self.hands = np.concatenate([self.hands, hand[None]])
                self._rightness = np.append(self._rightness, evidence)

    def follow(self, frame: int) -> None:
        if len(self.hands):
            crops, rightness = hand_regions(self.hands), self._rightness
            self.clear()
            self._add(frame, crops, rightness)

    def search(self, frame: int) -> None:
        for margin in _MARGINS:
            if len(self.hands) == 2:
                return
            picture = regions.grown(regions.whole(self._tracker.sizes[frame]), margin)
            palms = self._tracker.detect("palm_detector", np.array([frame]), picture, 2)[0]
            angles = regions.angle_of(palms[:, _WRIST], palms[:, _MIDDLE_KNUCKLE], regions.UP)
            boxes = np.column_stack([palms[:, 0], 2 * (palms[:, 1] - palms[:, 0]), angles])
            self._add(frame, regions.grown(boxes, 2.6, 0.5), np.zeros(len(palms)))
            if len(self.hands):
                return

    def by_side(self) -> np.ndarray:
        """`[2, 21, 3]`: the left hand and the right, told by their look."""
        sides = np.full((2, *self.hands.shape[1:]), np.nan)
        order = self._rightness.argsort().argsort() if len(self.hands) == 2 else self._rightness > 0
        sides[order.astype(int)] = self.hands
        return sides
