"""Tell the points of a table from the names of its columns."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from slrzoo.errors import UserError, some
from slrzoo.io.files import natural_order
from slrzoo.io.placement import ABSENT, Placement, say_once
from slrzoo.layouts import BUILTIN, HOLISTIC, Layout

Key = tuple[str, ...]
_AXES = {"x": 0, "y": 1, "z": 2} | dict.fromkeys(["visibility", "vis", "confidence", "conf", "score"], 3)
_SHORT_VISIBILITY = ("v", "c")
_FILLERS = {"landmark", "landmarks", "lm", "keypoint", "keypoints", "kp", "point", "pt"}
_SPELT_OUT = {
    "l": ["left"],
    "r": ["right"],
    **dict.fromkeys(["lh", "lhand", "lefthand"], ("left", "hand")),
    **dict.fromkeys(["rh", "rhand", "righthand"], ("right", "hand")),
}
_PART_WORDS: dict[str, list[tuple[str, ...]]] = {
    "body": [("pose",), ("body",)],
    "face": [("face",)],
    "left_hand": [("left", "hand"), ("left",)],
    "right_hand": [("right", "hand"), ("right",)],
}
_IRIS = {(str(number), "face") for number in range(468, 479)}


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+", name)]


def _key(parts: Sequence[str]) -> Key:
    """`ShoulderLeft`, `left_shoulder` and `l_shoulder` name one point."""
    spelt = [word for part in parts for word in _SPELT_OUT.get(part, [part]) if word not in _FILLERS]
    return tuple(sorted(str(int(word)) if word.isdecimal() else word for word in spelt))


def point_and_axis(column: str) -> tuple[tuple[str, ...], int] | None:
    """The words that name a column's point, and 0 to 3 for x, y, z or visibility."""
    parts = words(re.sub(r"^(l|r|lh|rh)([xyz])(?=[\W_]?\d)", r"\1_\2", column))
    places = [n for n, word in enumerate(parts) if word in _AXES] or [
        n for n, word in enumerate(parts) if word in _SHORT_VISIBILITY
    ]
    if not places or len(parts) < 2:
        return None
    axis = _AXES.get(parts.pop(places[-1]), 3)
    return tuple(parts), axis


@lru_cache(32)
def _known_names(layout: Layout, first: int) -> dict[Key, str]:
    """Each way to name a point of `layout`, where the numbers within a part count from `first`."""
    names: dict[Key, str] = {}
    for part, spellings in _PART_WORDS.items():
        for number, point in enumerate(layout.parts.get(part, ()), first):
            bare = [word for word in words(point) if word != "hand"]
            ways = [[*spelling, str(number)] for spelling in spellings] + [["pose", *bare]] * (part == "body")
            if part == "right_hand" and len(layout.hands) == 1:
                ways += [["hand", str(number)], bare[1:], ["hand", *bare[1:]]]
            if part.endswith("hand"):
                ways.append(bare)
            names |= dict.fromkeys(map(_key, ways), point)
    return names | {
        _key(words(point)): point for point in layout.points if not (first and point[:5] == "face_")
    }


def _match(keys: set[Key], expected: Layout | None) -> tuple[Layout, dict[Key, str]] | None:
    """The layout that has the most of these points, if that is nearly all, and its name for each."""
    wholes = [*filter(None, [expected]), BUILTIN["hand"], BUILTIN["hands"], HOLISTIC, *BUILTIN.values()]
    best = None
    for whole in sorted(wholes, key=lambda layout: len(layout) != len(keys)):
        # `pose_11` is MediaPipe's, unless all of another tracker's points are there.
        numbered = (whole.depth == "relative" and not set(whole.points) - set(HOLISTIC.points)) or (
            len(whole) == len(keys) and whole.fingered_hands
        )
        if not numbered and ("1", "pose") in keys and whole is not expected:
            continue
        for first in (0,) if any("0" in key for key in keys) else (0, 1):
            known = _known_names(whole, first)
            names = {key: known[key] for key in keys if key in known}
            if len(set(names.values())) == len(names) > (len(best[1]) if best else 0.75 * len(keys)):
                best = whole, names
    return best


@lru_cache(8)
def by_name(header: tuple[str, ...], expected: Layout | None) -> Placement | None:
    """Where the named points are, or None if no column names a coordinate.

    Points that are only numbered, such as `x0`, come in their order and with no layout.
    """
    points: dict[tuple[str, ...], list[int]] = {}
    for position, column in enumerate(header):
        if found := point_and_axis(column):
            axes = points.setdefault(found[0], [ABSENT] * 4)
            if axes[found[1]] != ABSENT and found[1] < 3:
                raise UserError(f"its columns {header[axes[found[1]]]} and {column} name the same value")
            axes[found[1]] = position
    # `hand_score` and `c1` belong to no point.
    points = {name: axes for name, axes in points.items() if axes[:3] != [ABSENT] * 3}
    whole = {name: axes for name, axes in points.items() if ABSENT not in axes[:2]}
    if not whole:
        return None
    keys = {_key(name): name for name in points}
    if (match := _match(set(keys), expected)) and len(keys) == len(points):
        layout = match[0].named_subset(match[1].values())
        theirs = {point: keys[key] for key, point in match[1].items()}
        names = [theirs[point] for point in layout.points]
        if others := [keys[key] for key in keys if key not in match[1] and key not in _IRIS]:
            say_once(f"Layout {layout} has no {some(map('_'.join, others), 4)}: those columns are not read.")
    else:
        groups: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        for name in sorted(points, key=lambda name: natural_order(" ".join(name))):
            if numbers := [n for n, word in enumerate(name) if word.isdecimal()]:
                groups.setdefault(name[: numbers[-1]] + name[numbers[-1] + 1 :], []).append(name)
        layout, names = None, [name for group in groups.values() for name in group]
        hands = all(len(group) == len(BUILTIN["hand"]) for group in groups.values())
        if len(names) <= 0.75 * len(points) or (len(groups) > 1 and not hands):
            raise UserError(
                f"no layout has its points ({some(map('_'.join, points), 4)}); "
                "give `data.layout` a YAML file that names them"
            )
    columns = np.array([points[name] for name in names])
    needed = columns[:, : 3 if (columns[:, 2] != ABSENT).mean() > 0.9 else 2]
    if lacking := ["_".join(name) for name, axes in zip(names, needed, strict=True) if ABSENT in axes]:
        raise UserError(f"it lacks an x, y or z column for {some(lacking, 3)}")
    return Placement(layout, columns)
