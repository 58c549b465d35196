"""One clip's landmarks, in the form that every reader gives."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slrzoo.errors import UserError
from slrzoo.layouts import BUILTIN, Layout, layouts_with

MAX_FRAMES = 5_000
MAX_BYTES = 256 * 2**20
# Frames a second of files that state no rate.
NOMINAL_RATE = 30
_ITEM = re.compile(r"(.+\.(?i:np[yz]|csv|tsv|xlsx|parquet))#(\d+)")


class Source(NamedTuple):
    """A file or folder that holds a clip, and the cut in seconds, if any.

    Of a file that holds a whole dataset, `X.npy#3` is clip 3, counted from 0.
    """

    path: str | Path
    start: float | None = None
    end: float | None = None

    @property
    def file(self) -> str:
        """The file or folder on disk."""
        return match[1] if (match := _ITEM.fullmatch(str(self.path))) else str(self.path)

    @property
    def item(self) -> int | None:
        return int(match[2]) if (match := _ITEM.fullmatch(str(self.path))) else None


def check_frames(count: float, most: int | None = None) -> None:
    """`most` is the limit of a recording; by default, that of a clip holds."""
    if count > (most or MAX_FRAMES):
        remedy = "split it" if most else "cut it to one sign"
        raise UserError(f"it has more than the limit of {most or MAX_FRAMES:,} frames; {remedy}")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"it holds more than the limit of {MAX_BYTES // 2**20} MB for one clip's landmarks")


def even_frames(times: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced times at the usual rate of these timestamps, and the frame nearest to each."""
    gaps = np.diff(times)
    if not np.isfinite(times).all() or (gaps < 0).any():
        raise UserError("its times are not all there and in order")
    # Containers round timestamps to a millisecond, which is no unevenness.
    if not gaps.any() or np.ptp(gaps) <= 0.1 * gaps.max():
        return times, np.arange(len(times))
    count = round((times[-1] - times[0]) / np.median(gaps[gaps > 0])) + 1
    check_frames(count, most)
    even = np.linspace(times[0], times[-1], count)
    return even, np.searchsorted(times[:-1] + gaps / 2, even)


@dataclass
class Clip:
    """`landmarks` is float32 `[frames, points, 3]`, NaN where a point is missing."""

    landmarks: np.ndarray
    layout: Layout | None = None
    times: np.ndarray | None = None
    visibility: np.ndarray | None = None
    frame_size: tuple[int, int] | None = None
    recipe: dict[str, Any] = field(default_factory=dict)
    # Stands for the video and cut, which stay the same clip whichever engine or device extracts them.
    origin: str = ""
    # More than one person signs in the video, and the landmarks are of the most active.
    several_signers: bool = False
    # The frame's size as another tool's table states it. Its x may still be a fraction of the width.
    stated_size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        shape, kind = self.landmarks.shape, self.landmarks.dtype
        if len(shape) != 3 or shape[2] != 3 or 0 in shape:
            raise UserError(f"its shape is {list(shape)}, and landmarks must be [frames, points, 3]")
        if kind.kind not in "fiu":
            raise UserError(f"it holds values of type {kind}, and landmarks must be numbers")
        if self.layout and len(self.layout) != shape[1]:
            raise UserError(f"it has {shape[1]} points, which does not fit its layout {self.layout}")
        for name, values, wanted in [
            ("times", self.times, shape[:1]),
            ("visibility", self.visibility, shape[:2]),
        ]:
            if values is not None and values.shape != wanted:
                raise UserError(f"its `{name}` has shape {list(values.shape)}, not {list(wanted)}")
        self.landmarks = np.array(self.landmarks, dtype=np.float32, order="C")
        axes = self.landmarks.reshape(-1, 3).T
        with np.errstate(invalid="ignore", over="ignore"):
            size = sum(map(np.abs, axes))
            present = size / size  # NaN for a point that is all zeros or not finite, else 1
            for axis in axes:
                axis *= present

    @property
    def present(self) -> np.ndarray:
        """`[frames, points]`: where a point was found."""
        return ~np.isnan(self.landmarks[..., 0])

    @property
    def frame_seconds(self) -> float:
        """The time from one frame to the next."""
        span = 0.0 if self.times is None else float(self.times[-1] - self.times[0])
        return span / (len(self.landmarks) - 1) if span else 1 / NOMINAL_RATE

    @property
    def seconds(self) -> np.ndarray:
        """Each frame's time, at the nominal rate where the file gave none."""
        return np.arange(len(self.landmarks)) / NOMINAL_RATE if self.times is None else self.times

    def shoulders(self) -> tuple[np.ndarray, float] | None:
        """The shoulders' usual centre (x, y) and width, where they were found."""
        layout = self.own_layout()
        pairs = self.landmarks[:, layout.indices(layout.shoulders), :2]
        if not (pairs := pairs[np.isfinite(pairs).all((1, 2))]).size:
            return None
        width = float(np.median(np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1)))
        return (np.median(pairs.mean(1), axis=0), width) if width > 0.02 else None

    def frames(self, chosen: np.ndarray, times: np.ndarray | None = None) -> "Clip":
        visibility = None if self.visibility is None else self.visibility[chosen]
        return replace(self, landmarks=self.landmarks[chosen], visibility=visibility, times=times)

    def evenly_spaced(self) -> "Clip":
        if self.times is None:
            return self
        times, chosen = even_frames(self.times)
        return self if times is self.times else self.frames(chosen, times)

    def own_layout(self, assumed: Layout | None = None) -> Layout:
        """The layout that the file names, else `assumed` if it fits, else the one built-in that does."""
        points = self.landmarks.shape[1]
        if self.layout:
            return self.layout
        if assumed and len(assumed) == points:
            return assumed
        fitting = layouts_with(points)
        if len(fitting) == 1:
            return fitting[0]
        if assumed:
            found = " or ".join(map(str, fitting)) or f"{points} points"
            raise UserError(f"it has {found}, where layout {assumed} is needed")
        choices = (
            " or ".join(layout.name for layout in fitting) or f"a YAML file or one of {', '.join(BUILTIN)}"
        )
        raise UserError(f"it has {points} points and names no layout; give `data.layout` {choices}")

    def in_layout(self, target: Layout) -> "Clip":
        """This clip with the points of `target`, matched by name."""
        own = self.own_layout(target)
        if own.points == target.points and (own.up, own.depth) == (target.up, target.depth):
            self.layout = target
            return self
        positions = target.positions_in(own)
        if positions is None:
            raise UserError(f"its layout {own} cannot be mapped to layout {target}")
        if len(target.fingered_hands) == 1 and len(own.hands) == 2 and not target.shoulders:
            leading = own.hands[self._leading_hand(own)]
            place = dict(zip(target.hands[0], own.indices(leading), strict=False))
            positions = [place.get(name, at) for name, at in zip(target.points, positions, strict=True)]

        def gather(values: np.ndarray) -> np.ndarray:
            gathered = values[:, positions].astype(np.float32)
            gathered[:, np.array(positions) < 0] = np.nan
            return gathered

        landmarks = gather(self.landmarks)
        if "none" in (own.depth, target.depth):
            landmarks[..., 2] *= 0
        visibility = None if self.visibility is None else gather(self.visibility)
        return replace(self, landmarks=landmarks, visibility=visibility, layout=target)

    def _leading_hand(self, layout: Layout) -> int:
        """0 for the left and 1 for the right: the hand that is higher, for longer."""
        depths = self.landmarks[:, layout.indices(hand[0] for hand in layout.hands), 1]
        left, right = np.nan_to_num(depths, nan=np.inf).T
        return int((right < left).sum() >= (left < right).sum())
