"""Propose the spans of a stream that may each hold one sign. Units are shoulder widths and seconds."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from slrzoo.layouts import Layout

# A hand whose top is so far below the shoulders is down, and a tracked point jitters by less than STILL.
DOWN, STILL = 1.2, 0.06
# A hand that the tracker has lost is still up if the body's wrist is above this.
CHEST = 0.7
# Signing pauses once the hands have been down, or still, for so long.
DOWN_PAUSE, STILL_PAUSE = 0.28, 0.8
# All the signing since a pause is a span too, up to LONGEST, with so much of the time before it.
LONGEST, LEAD = 6.0, 0.3
# Shoulders do not jump so far from one frame to the next, nor time, but at a cut or a change of signer.
JUMP, TIME_JUMP = 0.5, 2.0
_HANDS_A_SHOULDER_WIDTH = 2.5


class Grid(NamedTuple):
    """Time is cut into cells of `step` seconds. A window is so many cells long, and ends at every nth.

    A raised hand counts as signing for `hold` seconds after it last moved.
    """

    step: float
    windows: Sequence[tuple[int, int]]
    hold: float = 0.2


class Span(NamedTuple):
    """Its frames, the boundary that it `follows`, when its hands move, and for how long they are `active`.

    `climb` is how far the highest hand ends above or below where it began.
    """

    frames: slice
    follows: int
    start: float
    end: float
    active: float
    climb: float


class Boundary(NamedTuple):
    """The end of a cell, with the spans that end there, and whether signing has `paused`."""

    number: int
    seconds: float
    spans: list[Span]
    paused: bool


class _Cell(NamedTuple):
    number: int
    first_frame: int
    start: float
    end: float
    active: float
    height: float


def _farthest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each hand, the largest distance between like points. NaN where they share none."""
    return np.sqrt(np.fmax.reduce(np.square(points - others).sum(-1), -1))


def cuts(layout: Layout, frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each frame but the first, whether it does not go on from the one before."""
    if not layout.shoulders:
        return np.diff(times) > TIME_JUMP
    pairs = frames[:, layout.indices(layout.shoulders), : 3 if layout.depth == "metric" else 2]
    widths = _farthest(pairs[:, :1], pairs[:, 1:])
    jumps = _farthest(pairs[1:], pairs[:-1]) > JUMP * np.maximum(widths[1:], widths[:-1])
    return jumps | (np.diff(times) > TIME_JUMP)


class Hands:
    """Follows the hands from cell to cell. Without `by_hands` it follows the wrists of the body."""

    def __init__(self, layout: Layout, by_hands: bool = True) -> None:
        wrists = [name for name in ("left_wrist", "right_wrist") if name in layout.index]
        alone = [(name,) for name in wrists or layout.pointers]
        hands = (by_hands and layout.hands) or alone or [layout.points]
        keys = [[name for name in hand if name in layout.key_points] or hand for hand in hands]
        self._hands = np.array([layout.indices(names[: min(map(len, keys))]) for names in keys])
        self._layout, self._shoulders = layout, layout.indices(layout.shoulders)
        self._wrists = layout.indices(wrists)
        self._across = slice(3 if layout.depth == "metric" else 2)
        self.restart()

    def restart(self) -> None:
        self._centre, self._unit = np.full(2, np.nan), np.nan
        self._anchors = np.full((*self._hands.shape, 2), np.nan)
        self._first = True

    def _place(self, frame: np.ndarray) -> None:
        """Find the origin and the unit. With no shoulders, the size of what shows gives the unit."""
        pair = frame[self._shoulders]
        if len(pair) and (width := np.linalg.norm((pair[0] - pair[1])[self._across])) > 0:
            self._centre, self._unit = pair.mean(0)[self._layout.front_view[0]], float(width)
        elif np.isnan(self._centre[0]):
            fingered = bool(self._layout.fingered_hands)
            points = (frame[self._hands] if fingered else frame[None])[..., self._across]
            size = np.fmax.reduce(_farthest(points, points[:, :1]))
            self._unit = np.fmax(size * (_HANDS_A_SHOULDER_WIDTH if fingered else 0.5) or 1, self._unit)

    def follow(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """In which of a cell's frames a hand is up, in which it has moved too, and how high it is."""
        self._place(frames[0])
        axes, signs = self._layout.front_view
        hands = (frames[:, self._hands][..., axes] - np.nan_to_num(self._centre)) * signs
        tops = np.fmax.reduce(hands[..., 1], 2)
        up = tops > (-np.inf if np.isnan(self._centre[0]) else -DOWN * self._unit)
        if self._first:  # nothing has moved in a stream's first frame
            self._anchors, self._first = hands[0].copy(), False
        # A hand keeps its anchor while it is lost, so one that flickers in its place has not moved.
        moved = up & ~(_farthest(hands, self._anchors) < STILL * self._unit)
        for hand in np.flatnonzero(moved.any(0)):
            self._anchors[hand] = hands[np.flatnonzero(moved[:, hand])[-1], hand]
        highest = np.fmax.reduce(tops, 1)[up.any(1)] / self._unit
        wrists = (frames[:, self._wrists, axes[1]] - self._centre[1]) * signs[1] > -CHEST * self._unit
        return up.any(1) | wrists.any(1), moved.any(1), float(highest.mean()) if len(highest) else -CHEST


class Spans:
    """Takes a stream's frames cell by cell. Frames are numbered from the stream's start."""

    def __init__(self, hands: Hands, grid: Grid) -> None:
        self.grid, self._hands = grid, hands
        longest = max(round((LONGEST + LEAD) / grid.step), *(length for length, _ in grid.windows))
        self._cells: deque[_Cell] = deque(maxlen=longest + 1)
        self._onsets: deque[int] = deque(maxlen=3)
        self._number, self._frames, self._raised, self._moved = -1, 0, -np.inf, -np.inf

    @property
    def signing(self) -> bool:
        return bool(self._onsets)

    @property
    def first_needed(self) -> int:
        """The earliest frame that a later span may hold."""
        return self._cells[0].first_frame if self._cells else self._frames

    def _span(self, length: int, lead: int = 0) -> Span:
        cells = [self._cells[back] for back in range(-length, 0)]
        first = self._cells[-min(length + lead, len(self._cells))].first_frame
        busy = [cell for cell in cells if cell.active]
        end = max(min(busy[-1].end, self._moved), busy[0].end)
        active = sum(cell.active for cell in busy)
        return Span(
            slice(first, self._frames),
            cells[0].number - 1,
            busy[0].start,
            end,
            active,
            abs(busy[-1].height - busy[0].height),
        )

    def _since_onsets(self, onsets: Sequence[int]) -> Iterator[Span]:
        for onset in onsets:
            if (length := self._cells[-1].number - onset + 1) * self.grid.step <= LONGEST:
                yield self._span(length, round(LEAD / self.grid.step))

    def add(self, frames: np.ndarray, times: Sequence[float], last: bool = False) -> Boundary:
        """Take one cell's `[frames, points, 3]`, which may be the `last` before a cut or the end."""
        self._number += 1
        number, was_active, busy = self._number, bool(self._cells and self._cells[-1].active), []
        *followed, height = self._hands.follow(frames)
        for seconds, up, moved in zip(times, *followed, strict=True):
            self._raised, self._moved = seconds if up else self._raised, seconds if moved else self._moved
            if up and seconds - self._moved < self.grid.hold:
                busy.append(seconds)
        active = self.grid.step * len(busy) / len(times)
        start, end = (busy[0], busy[-1]) if busy else (0, 0)
        self._cells.append(_Cell(number, self._frames, start, end, active, height))
        self._frames += len(times)
        spans = []
        if active:
            if not was_active:
                self._onsets.append(number)
            for length, every in self.grid.windows:
                if length <= len(self._cells) and number % every == 0 and self._cells[-length].active:
                    spans.append(self._span(length))
        if (active and last) or (was_active and not active):
            spans += self._since_onsets(self._onsets)
        elif active and (since := number - self._onsets[0]) % 2 and since * self.grid.step < LONGEST / 2:
            spans += self._since_onsets([self._onsets[0]])  # a slow sign, still under way
        paused = times[-1] - self._raised >= DOWN_PAUSE or times[-1] - self._moved >= STILL_PAUSE
        if paused or last:
            self._onsets.clear()
        if last:
            self._cells.clear()
            self._hands.restart()
            self._raised = self._moved = -np.inf
        return Boundary(number, times[-1], spans, paused or last)
