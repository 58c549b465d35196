"""An open landmark file, from which clips are cut without reading it again."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

import numpy as np

from slrzoo.errors import UserError
from slrzoo.io.clip import NOMINAL_RATE, Clip, Source, check_bytes, check_frames, even_frames
from slrzoo.io.placement import say_once
from slrzoo.layouts import Layout

MAX_FRAMES = 1_000_000
MAX_BYTES = 8 * 2**30
# A file is held in memory up to this size, and in a temporary file beyond.
HELD_BYTES = 32 * 2**20
_PIECE_FRAMES = 500
_FASTEST_RATE = 300


class Request(NamedTuple):
    """What a file is opened for: to be read in `layout`, as a dataset of `items`, or whole as `one_clip`.

    A `listing` reads no more than it takes to tell the clips apart.
    """

    layout: Layout | None = None
    items: bool = False
    one_clip: bool = False
    listing: bool = False

    def check(self, frames: float, size: int = 0) -> None:
        """Refuse a file that is too large, before it is read."""
        if self.one_clip:
            check_frames(frames)
            check_bytes(size)
        elif size > MAX_BYTES:
            raise UserError(f"it holds more than the limit of {MAX_BYTES // 2**30} GB for a landmark file")
        elif not self.items:
            check_frames(frames, MAX_FRAMES)


class Rows:
    """`[rows, width]` that lie in an open file, and are read a few at a time."""

    def __init__(self, file: IO[bytes], dtype: np.dtype, count: int, width: int, offset: int = 0) -> None:
        self.file, self.dtype, self.shape, self.offset = file, dtype, (count, width), offset

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        size, runs = self.shape[1] * self.dtype.itemsize, []
        for run in np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1):
            self.file.seek(self.offset + int(run[0]) * size)
            runs.append(self.file.read(len(run) * size))
        if len(content := b"".join(runs)) < len(rows) * size:
            raise UserError("it is cut short")
        return np.frombuffer(content, self.dtype).reshape(len(rows), -1)


def sampled(count: int) -> np.ndarray:
    """Some frame numbers from all over. The step is odd, so as not to keep time with padded clips."""
    return np.arange(0, count, 1 if count < 256 else count // 128 | 1)


def in_seconds(times: np.ndarray) -> np.ndarray:
    """Timestamps that rise, at a rate that a camera can have."""
    gaps = np.diff(times := np.asarray(times, float))
    if not np.isfinite(times).all() or (gaps < 0).any():
        raise UserError("its times are not all there and in order")
    if not gaps.any():
        return times[:1] + np.arange(len(times)) / NOMINAL_RATE
    if not gaps.all():  # rounded, or two frames handed over at once: none may be lost
        (firsts,) = np.nonzero(np.r_[1, gaps])
        last = times[-1] + np.median(gaps[gaps > 0])
        times = np.interp(np.arange(len(times)), [*firsts, len(times)], [*times[firsts], last])
    gap = float(np.median(np.diff(times)))
    if 1000 / _FASTEST_RATE < gap <= 1000:
        say_once("Some files' times rise by more than 3 a frame, and are read as milliseconds.")
        return times / 1000
    if not 1 / _FASTEST_RATE <= gap <= 1000:
        say_once(
            f"Some files claim {1 / gap:,.4g} frames a second, and are read at {NOMINAL_RATE}.",
            logging.WARNING,
        )
        return (times - times[0]) / gap / NOMINAL_RATE
    return times


@dataclass
class Recording:
    """`frames` gives the clip of some rising frame numbers. `items` has them for each clip of a dataset."""

    count: int
    frames: Callable[[np.ndarray], Clip]
    times: np.ndarray | None = None
    items: Sequence[np.ndarray] | np.ndarray = ()
    # Whether its frames make no sense as one recording.
    is_dataset: bool = False

    def __post_init__(self) -> None:
        if not self.count:
            raise UserError("it has no frames")
        if self.times is not None and self.times.shape != (self.count,):
            raise UserError(f"its `times` has shape {list(self.times.shape)}, not [{self.count}]")
        self._seconds: np.ndarray | None = None

    @classmethod
    def of(cls, clip: Clip) -> "Recording":
        return cls(len(clip.landmarks), clip.frames, clip.times)

    def sample(self) -> Clip:
        return self.frames(sampled(self.count))

    def _timed(self, item: int | None) -> tuple[np.ndarray, np.ndarray | None]:
        """The frame numbers and times of one item, or of the whole."""
        if item is not None:
            if item >= len(self.items):
                raise UserError(f"its file holds {len(self.items) or 'no separate'} clips, numbered from 0")
            chosen = self.items[item]
            return chosen, None if self.times is None else in_seconds(self.times[chosen])
        if self.is_dataset:
            raise UserError(
                f"it holds {len(self.items):,} clips; give it as `data.root`, or add #0 for its first"
            )
        if self._seconds is None and self.times is not None:
            self._seconds = in_seconds(self.times)
        return np.arange(self.count), self._seconds

    def clip(self, source: Source) -> Clip:
        """The source's frames from its `start` up to its `end`, evenly spaced."""
        (chosen, times), (_, start, end) = self._timed(source.item), source
        if cut := start is not None or end is not None:
            if times is None:
                raise UserError("it has no timestamps, so `start` and `end` (seconds) cannot cut it")
            first, last = np.searchsorted(
                times, [(start or 0) - 1e-6, math.inf if end is None else end - 1e-6]
            )
            if first >= last:
                raise UserError(
                    f"no frame lies between start {start} and end {end} (seconds) of its {times[-1]:.2f} s"
                )
            chosen, times = chosen[first:last], times[first:last]
        check_frames(len(chosen))
        clip = self.frames(chosen)
        clip.times = times
        if cut and clip.origin:
            clip.origin += f" {start} {end}"
        return clip.evenly_spaced()

    def pieces(self, item: int | None = None) -> Iterator[Clip]:
        """All frames, evenly spaced, a few hundred at a time. A gap of over half a second shows nobody."""
        chosen, times = self._timed(item)
        times = np.arange(len(chosen)) / NOMINAL_RATE if times is None else times
        even, nearest = even_frames(times, MAX_FRAMES)
        for first in range(0, len(even), _PIECE_FRAMES):
            piece = slice(first, first + _PIECE_FRAMES)
            distinct, repeats = np.unique(nearest[piece], return_inverse=True)
            clip = self.frames(chosen[distinct]).frames(repeats, even[piece])
            clip.landmarks[abs(times[nearest[piece]] - even[piece]) > 0.25] = np.nan
            yield replace(clip, origin="")
