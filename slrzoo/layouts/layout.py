"""What each point of a landmark array is."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from slrzoo.errors import UserError, some, unknown

HANDS = ("left_hand", "right_hand")
Names = tuple[str, ...]
_OTHER_SIDE = {"left": "right", "Left": "Right", "LEFT": "RIGHT"}
_OTHER_SIDE |= {right: left for left, right in _OTHER_SIDE.items()}
# OpenPose and COCO-WholeBody number a face of 68 points. These are its outer lips in MediaPipe's mesh.
_FACE_68 = ("openpose", "coco_wholebody")
_LIPS_68 = {
    f"face_{mesh}": f"face_{number}"
    for number, mesh in enumerate([61, 39, 37, 0, 267, 269, 291, 321, 314, 17, 84, 91], 48)
} | {"mouth_right": "face_48", "mouth_left": "face_54"}


def other_side(name: str) -> str:
    return re.sub("|".join(_OTHER_SIDE), lambda side: _OTHER_SIDE[side[0]], name)


@dataclass(frozen=True)
class Layout:
    """Names and roles of the points in `[frames, points, 3]`. See docs/layouts.md for each field."""

    name: str
    points: Names
    parts: dict[str, Names] = field(default_factory=dict, hash=False)
    bones: tuple[Names, ...] = ()
    pairs: tuple[Names, ...] = ()
    shoulders: Names = ()
    pointers: Names = ()
    key_points: Names = ()
    up: str = "-y"
    depth: str = "relative"
    # Set by a model that was trained to do without any of its points but one hand.
    partial: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        repeated = [name for name, count in Counter(self.points).items() if count > 1]
        if repeated or not self.points:
            raise UserError(f"`points` must name each point once. Repeated: {some(repeated) or 'none'}.")
        couples = [*self.bones, *self.pairs, *filter(None, [self.shoulders, self.pointers])]
        for couple in couples:
            if len(couple) != 2:
                raise UserError(f"Bones, pairs, shoulders and pointers take two points, not {list(couple)}.")
        for names in [*couples, *self.parts.values(), self.key_points]:
            self.indices(names)
        if self.up not in (directions := ("y", "-y", "z", "-z")):
            raise unknown("`up`", self.up, directions)
        if self.depth not in (depths := ("metric", "relative", "none")):
            raise unknown("`depth`", self.depth, depths)
        if any(self.mirrored[self.mirrored[name]] != name for name in self.points):
            raise UserError("`pairs` gives a point two partners.")
        left, right = (self.parts.get(hand, ()) for hand in HANDS)
        if left and right and tuple(self.mirrored[name] for name in left) != right:
            raise UserError("`left_hand` and `right_hand` must list paired points in the same order.")

    def __len__(self) -> int:
        return len(self.points)

    def __str__(self) -> str:
        return f"'{self.name}' ({len(self)} points)"

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.points)}

    @cached_property
    def mirrored(self) -> dict[str, str]:
        """Each point's partner on the other side; a point on the midline is its own."""
        partners = {
            name: other_side(name) if other_side(name) in self.index else name for name in self.points
        }
        for left, right in self.pairs:
            partners[left], partners[right] = right, left
        return partners

    @property
    def hands(self) -> list[Names]:
        """The points of each hand that the layout has, left first, each starting at the wrist."""
        return [self.parts[hand] for hand in HANDS if self.parts.get(hand)]

    @property
    def fingered_hands(self) -> list[Names]:
        """The hands that have a shape to read. A Kinect's have four points at most."""
        return [hand for hand in self.hands if len(hand) > 4]

    @property
    def front_view(self) -> tuple[list[int], list[int]]:
        """The axes that run across and up, and the signs that make up positive."""
        return [0, "xyz".index(self.up[-1])], [1, -1 if self.up[0] == "-" else 1]

    def indices(self, names: Iterable[str]) -> list[int]:
        try:
            return [self.index[name] for name in names]
        except KeyError as error:
            raise unknown("point", error.args[0], self.points) from None

    def part(self, *parts: str) -> Names:
        """The points of these parts in layout order. `hands` stands for both."""
        known = {name: points for name, points in self.parts.items() if points}
        if self.hands:
            known["hands"] = sum(self.hands, ())
        for part in parts:
            if part not in known:
                raise unknown(f"part of layout '{self.name}'", part, known)
        wanted = {name for part in parts for name in known[part]}
        return tuple(name for name in self.points if name in wanted)

    def subset(self, names: Iterable[str]) -> "Layout":
        """The layout of an array that holds only these points, kept in this layout's order."""
        kept = set(names)

        def within(group: Names) -> Names:
            return tuple(name for name in group if name in kept)

        return replace(
            self,
            points=within(self.points),
            parts={part: within(points) for part, points in self.parts.items() if within(points)},
            bones=tuple(bone for bone in self.bones if kept.issuperset(bone)),
            pairs=tuple(pair for pair in self.pairs if kept.issuperset(pair)),
            shoulders=self.shoulders if kept.issuperset(self.shoulders) else (),
            pointers=self.pointers if kept.issuperset(self.pointers) else (),
            key_points=within(self.key_points),
        )

    def named_subset(self, names: Iterable[str]) -> "Layout":
        """The layout of a file that names its points: this one, or a part of it that says so."""
        subset = self.subset(names)
        return self if len(subset) == len(self) else replace(subset, name=f"part of {self.name}")

    def without_depth(self) -> "Layout":
        """The layout of a file that has x and y alone."""
        if self.depth == "none":
            return self
        return replace(self, name=f"{self.name} without depth", depth="none")

    @property
    def _has_face_68(self) -> bool:
        return self.name.removeprefix("part of ") in _FACE_68

    def positions_in(self, source: "Layout") -> list[int] | None:
        """Where each of our points is in `source` (-1 if absent), or None if the two don't map.

        One must be a named subset of the other, and the source must have the shoulders and
        hands, without which a model would answer from nothing. OpenPose and COCO-WholeBody
        map onto MediaPipe's layouts by the points that they share.
        """
        if self.up != source.up or (self.depth == "metric") != (source.depth == "metric"):
            return None
        ours, index = set(self.points), source.index
        other_face = source._has_face_68 != self._has_face_68
        if other_face and self._has_face_68:
            return None
        if other_face:
            shared = {name: name for name in ours if not name.startswith("face_")} | _LIPS_68
            index = {name: index[its] for name, its in shared.items() if its in index and name in ours}
        theirs, essential = set(index), {*self.shoulders, *sum(self.hands, ())}
        has_a_hand = any(theirs.issuperset(hand) for hand in self.fingered_hands)
        if ours <= theirs or (theirs and essential <= theirs <= ours) or (self.partial and has_a_hand):
            return [index.get(name, -1) for name in self.points]
        return None

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not False}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Layout":
        known = [entry.name for entry in fields(cls)]
        for key in content:
            if key not in known:
                raise unknown("key", key, known)
        if "points" not in content:
            raise UserError("A layout needs `points`: the names of its points, in order.")
        values = dict(content)
        for key in ("points", "shoulders", "pointers", "key_points"):
            values[key] = _names(key, values.get(key, ()))
        for key in ("bones", "pairs"):
            values[key] = tuple(_names(key, couple) for couple in values.get(key, ()))
        if not isinstance(parts := values.get("parts", {}), Mapping):
            raise UserError("`parts` must map each part's name to a list of points.")
        values["parts"] = {part: _names(part, points) for part, points in parts.items()}
        values["partial"] = values.get("partial") in (True, "true")
        return cls(**values)


def _names(key: str, value: object) -> Names:
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise UserError(f"`{key}` needs a list of point names, not {value!r}.")
    return tuple(value)
