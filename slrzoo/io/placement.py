"""Which values of a row are which points. Every reader of arrays and tables ends here."""

import logging
from functools import cache
from typing import NamedTuple

import numpy as np

from slrzoo.io.clip import Clip
from slrzoo.layouts import BUILTIN, HOLISTIC, Layout

log = logging.getLogger(__name__)
ABSENT = -1


class Placement(NamedTuple):
    """`columns` is `[points, 4]`: where each point's x, y, z and visibility stand in a row, or ABSENT."""

    layout: Layout | None
    columns: np.ndarray

    def clip(self, rows: np.ndarray) -> Clip:
        """The clip of these `[frames, values]`."""
        layout, stated = self.layout, self.columns != ABSENT
        points = rows.take(self.columns[:, :3], axis=1).astype(np.float32)
        if not stated[:, :3].all():
            points[:, ~stated[:, :3]] = 0
        visibility = None
        if stated[:, 3].any():
            visibility = np.where(stated[:, 3], rows.take(self.columns[:, 3], axis=1), np.nan)
            visibility = visibility.astype(np.float32)
        if layout:
            for hand in map(layout.indices, layout.fingered_hands):
                if ((wrist := points[:, hand[0], 0]) == 0).any() or (wrist == -1).any():
                    points[:, hand] = _mended(points[:, hand])
            # Its third value is a score, under whatever name.
            if layout.name == "coco_wholebody" and stated[0, 2] != stated[0, 3]:
                visibility = points[..., 2].copy() if visibility is None else visibility
                points[..., 2] = 0
                if np.nan_to_num(visibility).any():
                    hide_guesses(points, visibility, layout)
            layout = layout if stated[:, 2].any() or layout.depth == "metric" else _without_depth(layout)
        return Clip(points, layout, visibility=visibility)

    def within(self, whole: Layout) -> "Placement":
        """As a placement of all the points of `whole`, if ours are among them."""
        if not self.layout or not set(self.layout.points) <= set(whole.points):
            return self
        columns = np.full((len(whole), 4), ABSENT)
        columns[whole.indices(self.layout.points)] = self.columns
        return Placement(whole, columns)


_without_depth = cache(Layout.without_depth)


def _mended(hand: np.ndarray) -> np.ndarray:
    """A hand filled with -1 is missing. A wrist that is a hand's origin is not."""
    hand[~hand[:, 0].any(1) & np.all(hand[:, 1:].any(2), axis=1), 0, 0] = 1e-6
    hand[(hand[..., :2] == -1).all((1, 2))] = np.nan
    return hand


def hide_guesses(points: np.ndarray, scores: np.ndarray, layout: Layout) -> None:
    """COCO-WholeBody's trackers place every point, in view or not. A hand stays or goes as a whole."""
    scores = scores.copy()
    for hand in map(layout.indices, layout.hands):
        scores[:, hand] = scores[:, hand].mean(1, keepdims=True)
    points[scores < 0.3] = np.nan


def by_point(count: int, values: int, start: int = 0) -> np.ndarray:
    """The columns of points that stand one after another, each with so many values."""
    columns = np.full((count, 4), ABSENT)
    columns[:, :values] = start + np.arange(count * values).reshape(count, values)
    return columns


@cache
def mediapipe_layout(points: frozenset[str]) -> Layout:
    """The smallest of MediaPipe's layouts that has these points, cut down to them."""
    wholes = (BUILTIN["hand"], BUILTIN["hands"], HOLISTIC)
    return next(whole for whole in wholes if points <= set(whole.points)).named_subset(points)


@cache
def say_once(message: str, level: int = logging.INFO) -> None:
    """What was found of one file usually holds for thousands."""
    log.log(level, "%s", message)
