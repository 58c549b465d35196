"""Find where signs start and end in a stream of landmarks. Units are shoulder widths and seconds."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from slrzoo.layouts import Layout

# A hand whose top is so far below the shoulders is down.
DOWN = 1.1
# A hand that stays below the chest has found a resting place, and is down when it is so near to it again.
CHEST, NEAR = 0.6, 0.25
# A tracked point jitters by less than this.
STILL = 0.06
# A sign ends once the hands have been down for GAP, or still for HOLD.
GAP, HOLD = 0.28, 0.8
# Signs hold still too, so a mere pause ends only one that the model is this confident of.
PAUSE, PAUSE_CONFIDENCE = 0.36, 0.9
SHORTEST, LONGEST = 0.25, 10.0
# Hands that stayed up after a sign must come down, which takes less than this and is no sign.
LOWERING = 0.45
# The model gets so much of the time before a sign, in which the hands rise.
LEAD = 0.4
# Shoulders do not jump so far from one frame to the next, unless the video cuts.
CUT = 0.15
_HANDS_A_SHOULDER_WIDTH = 2.5


class Sign(NamedTuple):
    """`start` and `end` are in the stream's seconds."""

    label: str
    start: float
    end: float
    confidence: float


# From times and frames to a label and its confidence, if it is sure.
Recognise = Callable[[Sequence[float], Sequence[np.ndarray]], tuple[str, float] | None]


def _farthest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each hand, the largest distance between like points. NaN where they share none."""
    return np.fmax.reduce(np.linalg.norm(points - others, axis=-1), -1)


class Segmenter:
    def __init__(self, layout: Layout, recognise: Recognise) -> None:
        self._recognise = recognise
        hands = layout.hands or [(name,) for name in layout.pointers] or [layout.points]
        keys = [[name for name in hand if name in layout.key_points] or hand for hand in hands]
        self._hands = np.array([layout.indices(names[: min(map(len, keys))]) for names in keys])
        self._shoulders = layout.indices(layout.shoulders)
        self._axes, self._signs = layout.front_view
        self._across = slice(3 if layout.depth == "metric" else 2)
        self._history: deque[tuple[float, np.ndarray]] = deque()
        self._start: float | None = None
        self._forget()

    def _forget(self) -> None:
        self._history.clear()
        self._centre, self._width = np.full(2, np.nan), np.nan
        self._anchors, self._rests = np.full((2, *self._hands.shape, 2), np.nan)
        self._moved, self._raised = np.full((2, len(self._hands)), -np.inf)
        # The label of the last sign, for as long as the hands have stayed up since.
        self._asked_at, self._held_label = -np.inf, ""

    @property
    def signing(self) -> bool:
        return self._start is not None

    def _body(self, points: np.ndarray) -> tuple[np.ndarray, float]:
        """The origin and the unit. With no shoulders, the size of the hands gives the unit."""
        if self._shoulders:
            left, right = points[self._shoulders, :3]
            return (left + right)[self._axes] / 2, float(np.linalg.norm((left - right)[self._across]))
        hands = points[self._hands][..., self._across]
        size = np.fmax.reduce(_farthest(hands, hands[:, :1]))
        return np.zeros(2), float(np.fmax(_HANDS_A_SHOULDER_WIDTH * size, self._width))

    def _follow(self, points: np.ndarray, seconds: float) -> bool:
        """Note when each hand was last up and last moved. Says whether one does both now."""
        hands = (points[self._hands][..., self._axes] - self._centre) * self._signs / self._width
        tops = np.fmax.reduce(hands[..., 1], 1)
        in_view = tops > (-DOWN if self._shoulders else -np.inf)
        up = in_view & ~(_farthest(hands, self._rests) < NEAR)
        # A hand that is lost for a frame or two has not moved.
        moved = in_view & ~(_farthest(hands, self._anchors) < STILL)
        self._anchors[moved], self._moved[moved], self._raised[up] = hands[moved], seconds, seconds
        self._anchors[~in_view & (seconds - self._raised > GAP)] = np.nan
        settled = seconds - self._moved >= HOLD
        low = in_view & (tops < -CHEST if self._shoulders else True)
        self._rests[settled] = np.where(low[:, None, None], hands, np.nan)[settled]
        return bool((up & moved).any())

    def add(self, points: np.ndarray, seconds: float) -> Sign | None:
        """Take a frame's `[points, 3 or more]`, NaN where missing. Gives the sign that has just ended."""
        ended = None
        centre, width = self._body(points)
        if width > 0:
            jump = np.linalg.norm(centre - self._centre) + abs(width - self._width)
            if self._shoulders and jump > CUT * width:
                ended = self.finish()
            self._centre, self._width = centre, width
        if self._follow(points, seconds) and self._start is None:
            self._start = seconds
        self._history.append((seconds, points))
        while self._history[0][0] < seconds - LEAD - (LONGEST + HOLD) * self.signing:
            self._history.popleft()
        moved = self._moved.max()
        if seconds - self._raised.max() >= GAP:
            ended, self._held_label = self._close() or ended, ""
        elif self.signing and seconds - moved >= HOLD:
            ended = self._close()
        elif self.signing and seconds - moved >= PAUSE and moved > self._asked_at:
            ended, self._asked_at = self._close(paused=True), moved
        return ended

    def _close(self, paused: bool = False) -> Sign | None:
        start, end = self._start, float(min(self._raised.max(), self._moved.max()))
        if start is None or end - start <= LOWERING * bool(self._held_label):
            self._start = None
            return None
        # A letter is raised and held, so it is the time up that counts, once the hand has moved at all.
        fits = SHORTEST <= self._raised.max() - start <= LONGEST
        answer = self._recognise(*zip(*self._history, strict=True)) if fits else None
        if paused and not (answer and answer[1] >= PAUSE_CONFIDENCE):
            return None
        self._start = None
        while self._history and self._history[0][0] <= end:
            self._history.popleft()
        # What follows a pause may be the rest of the same sign.
        if not answer or answer[0] == self._held_label:
            return None
        self._held_label = answer[0]
        return Sign(answer[0], start, end, answer[1])

    def finish(self) -> Sign | None:
        """The stream ends or cuts here. Gives the sign that was under way."""
        ended = self._close()
        self._forget()
        return ended
