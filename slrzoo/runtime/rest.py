"""Tell a person at rest from one who signs, by how far the hands move and how high they come.

Lengths are in shoulder widths, and heights are from the shoulders.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from slrzoo.layouts import Layout

NO_HAND, AT_REST = "no hand shows", "the hands are at rest"
# A hand that travels less than STILL is at rest. A sign whose middle travels less than HELD is a held shape.
STILL, HELD = 0.2, 0.1
# A hand that stays under LOW is at rest, unless a sign comes within LEEWAY of it. No sign lies under HANGING.
LOW, LEEWAY, HANGING = -0.45, 0.3, -1.2
_HANDS_A_SHOULDER_WIDTH = 2.5


def _quantile(values: Any, share: float = 0.5) -> float:
    """Of the finite values. On so few, `np.quantile` would take most of a clip's time."""
    known = np.sort(np.asarray(values)[np.isfinite(values)])
    if not len(known):
        return np.nan
    below, part = divmod(share * (len(known) - 1), 1)
    return float((1 - part) * known[int(below)] + part * known[int(below) + (part > 0)])


def _extent(points: np.ndarray, axis: int) -> np.ndarray:
    """The diagonal of the box around the points along `axis`."""
    return np.linalg.norm(np.fmax.reduce(points, axis) - np.fmin.reduce(points, axis), axis=-1)


def _travel(track: np.ndarray) -> float:
    """How far the most mobile point of `[frames, points, axes]` ranges, less the tracker's jitter."""
    if len(track) < 8:
        return float(np.fmax.reduce(_extent(track, 0)))
    window = 3 if len(track) < 25 else 5
    steady = np.sort(sliding_window_view(track, window, 0))[..., window // 2]
    jitter = _quantile(np.linalg.norm(np.diff(track, 2, 0), axis=2), 0.25)
    return float(np.fmax.reduce(_extent(steady, 0)) - np.fmin(jitter, STILL))


def activity(layout: Layout, landmarks: np.ndarray) -> list[tuple[float, float]]:
    """The travel and the greatest height of each hand that shows. With no shoulders, the height is NaN."""
    axes, signs = layout.front_view
    if layout.depth == "metric":
        axes, signs = [*axes, 3 - axes[1]], [*signs, 1]

    def points(names: Iterable[str]) -> np.ndarray:
        return landmarks[:, layout.indices(names)][..., axes].astype(float) * signs

    hands = layout.hands or [(name,) for name in layout.pointers] or [layout.points]
    tracks = [points([name for name in hand if name in layout.key_points] or hand) for hand in hands]
    shoulders = points(layout.shoulders)
    if placed := (unit := _quantile(np.linalg.norm(shoulders[:, :1] - shoulders[:, 1:], axis=2))) > 0:
        centre = shoulders.mean(1, keepdims=True)  # of each frame, so that swaying is no movement
        tracks = [track - np.where(np.isnan(centre), np.nanmean(centre, 0), centre) for track in tracks]
    elif layout.fingered_hands:
        unit = _HANDS_A_SHOULDER_WIDTH * _quantile([_extent(track, 1) for track in tracks])
    else:
        unit = _quantile(_extent(points(layout.points), 1))
    shown = [track[np.isfinite(track).any((1, 2))] / (unit or 1) for track in tracks]
    return [(_travel(x), np.nanmax(x[..., 1]) if placed else np.nan) for x in shown if len(x)]


def measure(layout: Layout, landmarks: np.ndarray) -> np.ndarray:
    """The greatest travel and height of a hand, and the travel in the clip's middle. NaN if no hand shows."""
    middle = landmarks[len(landmarks) * 3 // 10 : len(landmarks) * 7 // 10 + 1]
    whole, held = (np.fmax.reduce([*activity(layout, x), (np.nan, np.nan)]) for x in (landmarks, middle))
    return np.append(whole, held[0])


@dataclass(frozen=True)
class Rest:
    """What a model's training clips say of rest.

    `least_travel` lists the signs that move little, and is 0 for a held one. It is None for a model that
    never saw its clips, of which any sign may be held.
    """

    layout: Layout
    low: float = HANGING
    least_travel: Mapping[str, float] | None = None
    needs_hands: bool = True

    @classmethod
    def blank(cls, layout: Layout) -> "Rest":
        """For a model that knows no sign yet."""
        return cls(layout, LOW, {})

    def knowing(self, clips: Sequence[tuple[str, np.ndarray]]) -> "Rest":
        """The same, but accepting signs like these too. Each is a label and `[frames, points, 3]`."""
        return self.measured([label for label, _ in clips], [measure(self.layout, clip) for _, clip in clips])

    def measured(self, labels: Iterable[str], measures: Iterable[np.ndarray]) -> "Rest":
        """As `knowing`, from each clip's `measure`."""
        by_label = defaultdict(list)
        for label, values in zip(labels, measures, strict=True):
            by_label[label].append(values)
        low, least, needs_hands = self.low, dict(self.least_travel or {}), self.needs_hands
        for label, own in by_label.items():
            travel, height, in_middle = map(_quantile, np.transpose(own), (0.25, 0.5, 0.5))
            low = float(np.fmin(low, round(height - LEEWAY, 3)))
            needs_hands &= bool(np.isfinite(own)[:, 0].any())
            needed = round(travel / 2, 3) if travel >= STILL and not in_middle < HELD else 0.0
            if needed < least.get(label, STILL):
                least[label] = needed
        known = None if self.least_travel is None else least
        return replace(self, low=low, least_travel=known, needs_hands=needs_hands)

    def why_no_sign(self, landmarks: np.ndarray, label: str | None = None, share: float = 1) -> str:
        """Why the clip is not the sign `label`, or with no label any sign. Empty if it may be.

        The hands must travel only this `share` of the usual limit.
        """
        if not (hands := activity(self.layout, landmarks)):
            return NO_HAND if self.needs_hands and self.least_travel is not None else ""
        least = self.least_travel
        needed = 0 if least is None else least.get(label, STILL) if label else min([STILL, *least.values()])
        signing = (
            not (height < self.low or (needed and travel < share * needed)) for travel, height in hands
        )
        return "" if any(signing) else AT_REST

    def to_dict(self) -> dict[str, Any]:
        return {"low": self.low, "least_travel": self.least_travel, "needs_hands": self.needs_hands}

    @classmethod
    def from_dict(cls, layout: Layout, state: Mapping[str, Any] | None) -> "Rest":
        return cls(layout, **state or {})
