"""Turn each frame's points into one vector."""

from collections.abc import Collection
from itertools import chain, combinations, product

import torch
from torch import Tensor, nn

from slrzoo.errors import UserError
from slrzoo.layouts import HANDS, Layout
from slrzoo.layouts.layout import Names
from slrzoo.nn.transforms.points import TINY, Pick, dot, fill, length, mean_present, presence, unit

# Movements and lips are small beside a shoulder width; these bring them to a like size.
MOTION_GAIN = 3.0
FACE_GAIN = 5.0
# In shoulder widths: points closer than this count as near each other.
NEAR_HAND, NEAR_BODY = 0.15, 0.3


def motion(values: Tensor) -> Tensor:
    """Change across two frames. Taken before NaN is filled, so a lost hand makes no jump."""
    padded = torch.cat([values[..., :1], values, values[..., -1:]], -1)
    return padded[..., 2:] - padded[..., :-2]


class Spans(nn.Module):
    """The vector from the first point of each couple to the second."""

    def __init__(self, layout: Layout, couples: Collection[Names]) -> None:
        super().__init__()
        self.count = len(couples)
        self.starts = Pick(layout, [start for start, _ in couples])
        self.ends = Pick(layout, [end for _, end in couples])

    def forward(self, points: Tensor) -> Tensor:
        return self.ends(points) - self.starts(points)


def nearness(vectors: Tensor, reach: float) -> Tensor:
    """1 for contact, and next to 0 beyond a few times `reach`."""
    return (-length(vectors) / reach).exp()


class HandShape(nn.Module):
    """A hand in its own coordinates: from the wrist, in hand sizes, the left mirrored onto the right."""

    flip: Tensor
    joints: Tensor

    def __init__(self, layout: Layout, hand: Names) -> None:
        super().__init__()
        own, left = layout.subset(hand), hand == layout.parts.get(HANDS[0])
        # Listed by position in the hand, so that both hands give their columns in one order.
        bones = sorted(own.bones, key=lambda bone: [hand.index(name) for name in bone])
        keys = [name for name in hand[1:] if name in own.key_points] or list(hand[1:])
        joints = [(i, j) for i, a in enumerate(bones) for j, b in enumerate(bones) if a[1] == b[0]]
        self.pick, local = Pick(layout, hand), Layout("hand", hand)
        self.bones, self.gaps = Spans(local, bones), Spans(local, list(combinations(keys, 2)))
        self.register_buffer("joints", torch.tensor(joints, dtype=torch.long).view(-1, 2).T, persistent=False)
        self.register_buffer(
            "flip", torch.tensor([-1.0 if left else 1.0, 1.0, 1.0]).view(3, 1, 1, 1), persistent=False
        )
        self.width = 3 * (len(hand) - 1 + len(bones)) + len(joints) + self.gaps.count + 1

    def forward(self, points: Tensor) -> Tensor:
        hand = self.pick(points) * self.flip
        hand = hand - hand[:, :1]
        size = mean_present(length(hand), (0,))
        hand = hand / (size + TINY)
        columns = [hand[:, 1:].flatten(0, 1), length(self.gaps(hand)), presence(size)]
        if self.bones.count:
            bones = unit(self.bones(hand))
            columns.append(bones.flatten(0, 1))
            if self.joints.numel():
                columns.append(
                    dot(bones.index_select(1, self.joints[0]), bones.index_select(1, self.joints[1]))
                )
        return torch.cat(columns)


class SignFeatures(nn.Module):
    """Place, movement and hand shape of normalised points: `[batch, frames, width]`, all finite.

    The last `hands` blocks of `hand_width` columns are the hand shapes, for a shared encoder.
    """

    def __init__(self, layout: Layout, used: Collection[str], kinds: Collection[str]) -> None:
        super().__init__()
        keys = [name for name in layout.key_points or layout.points if name in used]
        fingered = [hand for hand in layout.fingered_hands if set(hand) <= set(used)]
        face = [name for name in keys if name in layout.parts.get("face", ())]
        placed = [name for name in keys if name not in face]
        fingers = {name for hand in fingered for name in hand}
        body = [name for name in placed if name not in fingers or name in layout.pointers]
        reaches = [pair for pair in combinations(body, 2) if set(pair) & set(layout.pointers)]
        bones = [bone for bone in layout.bones if set(bone) <= set(placed) - fingers]
        sides = [[name for name in hand if name in placed] for hand in layout.hands]
        moving = [*chain(*sides)] or [name for name in layout.pointers if name in placed]
        across = list(product(*sides)) if len(sides) == 2 else []
        touches = list(product(moving, [name for name in placed if name not in moving]))

        self.axes = 3 if layout.depth == "metric" else 2
        self.moving = Pick(layout, moving if "path" in kinds else ())
        self.across = Spans(layout, across if "nearness" in kinds else ())
        self.touches = Spans(layout, touches if "nearness" in kinds else ())
        self.placed = Pick(layout, placed if "position" in kinds else ())
        self.face = Pick(layout, face if "position" in kinds else ())
        self.reaches = Spans(layout, reaches if "distance" in kinds else ())
        self.bones = Spans(layout, bones if "bones" in kinds else ())
        shapes = [HandShape(layout, hand) for hand in fingered if "hand_shape" in kinds]
        if len({shape.width for shape in shapes}) > 1:
            raise UserError(f"The two hands of layout {layout} need the same bones and key points.")
        self.shapes, self.with_motion = nn.ModuleList(shapes), "motion" in kinds

        self.hands, self.hand_width = len(shapes), shapes[0].width if shapes else 0
        still = self.axes * (self.placed.count + self.face.count + self.bones.count) + self.reaches.count
        self.width = still * (1 + self.with_motion) + self.hands * self.hand_width
        self.width += self.axes * self.moving.count + self.across.count + self.touches.count
        if not self.width:
            raise UserError(f"The features {list(kinds)} find nothing to read in these parts of {layout}.")

    def forward(self, points: Tensor) -> Tensor:
        columns = []
        if self.placed.count:
            columns.append(self.placed(points)[: self.axes].flatten(0, 1))
        if self.face.count:
            face = self.face(points)[: self.axes]
            columns.append(FACE_GAIN * (face - mean_present(face, (1,))).flatten(0, 1))
        if self.reaches.count:
            columns.append(length(self.reaches(points)[: self.axes]))
        if self.bones.count:
            columns.append(unit(self.bones(points)[: self.axes]).flatten(0, 1))
        if columns and self.with_motion:
            columns.append(MOTION_GAIN * motion(torch.cat(columns)))
        if self.moving.count:
            moving = self.moving(points)[: self.axes]
            columns.append((MOTION_GAIN * (moving - mean_present(moving, (3,)))).tanh().flatten(0, 1))
        for spans, reach in ((self.across, NEAR_HAND), (self.touches, NEAR_BODY)):
            if spans.count:
                columns.append(nearness(spans(points[: self.axes]), reach))
        return fill(torch.cat(columns + [shape(points) for shape in self.shapes])).permute(1, 2, 0)


class JointFeatures(nn.Module):
    """For a graph: each joint's place, movement, presence, and the bone that ends in it, side by side."""

    hands = hand_width = 0

    def __init__(self, layout: Layout, used: Collection[str]) -> None:
        super().__init__()
        self.layout, self.axes = layout.subset(used), 3 if layout.depth == "metric" else 2
        parents = {end: start for start, end in self.layout.bones}
        self.joints = Pick(layout, self.layout.points)
        self.bones = Spans(layout, [(parents.get(name, name), name) for name in self.layout.points])
        self.channels = 2 * self.axes + 4
        self.width = self.channels * len(self.layout)

    def forward(self, points: Tensor) -> Tensor:
        places = self.joints(points)[: self.axes]
        values = torch.cat(
            [places, MOTION_GAIN * motion(places), presence(places[:1]), unit(self.bones(points))]
        )
        return fill(values).permute(2, 3, 1, 0).flatten(2)


class RawFeatures(nn.Module):
    """Coordinates as they are, zero where missing, with a visibility after each body point."""

    hands = hand_width = 0
    columns: Tensor

    def __init__(self, layout: Layout, used: Collection[str]) -> None:
        super().__init__()
        body = layout.parts.get("body", ())
        columns = [
            channel * len(layout) + index
            for index, name in enumerate(layout.points)
            if name in used
            for channel in range(4 if name in body else 3)
        ]
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.width = len(columns)

    def forward(self, points: Tensor, visibility: Tensor | None = None) -> Tensor:
        """`visibility` is `[batch, frames, points]`; where it is unknown, a present point gets 1."""
        seen = presence(points[:1])
        if visibility is not None:
            seen = seen * fill(visibility, 1.0).permute(2, 0, 1)
        return fill(torch.cat([points, seen]).flatten(0, 1).index_select(0, self.columns)).permute(1, 2, 0)
