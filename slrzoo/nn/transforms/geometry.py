"""Distances, angles and directions of a skeleton, pooled into one vector a block."""

import math
from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor, nn

from slrzoo.errors import UserError
from slrzoo.layouts import Layout
from slrzoo.nn.transforms.features import HandShape, Spans
from slrzoo.nn.transforms.points import (
    TINY,
    Pick,
    as_points,
    dot,
    fill,
    full_precision,
    length,
    mean_present,
    unit,
)
from slrzoo.nn.transforms.pooling import Pooling
from slrzoo.nn.transforms.space import BodyFrame, Mirror
from slrzoo.nn.transforms.spline import spline
from slrzoo.nn.transforms.timing import SampleTimes, SelectAndTrim, padding

BLOCKS = ("distances", "angles", "bones", "bends", "positions", "hands")
DEFAULT_BLOCKS = ("distances", "bones", "positions", "hands")
# Pairs grow with the square of this.
MOST_JOINTS = 50


def chosen_joints(layout: Layout, joints: Sequence[str]) -> Layout:
    """`joints` holds points' or parts' names, `key`, or `all`, which is `key` for a dense layout."""
    named = {"key": layout.key_points or layout.points, **layout.parts}
    named |= {
        "all": layout.points if len(layout) <= MOST_JOINTS else named["key"],
        "hands": sum(layout.hands, ()),
    }
    points = {point for name in joints for point in named.get(name, [name])}
    if not 2 <= len(layout.indices(points)) <= 2 * MOST_JOINTS:
        raise UserError(
            f"Geometry takes 2 to {2 * MOST_JOINTS} joints, not {len(points)}. Set `model.joints`."
        )
    return layout.subset(points)


class FrameGeometry(nn.Module):
    """Points to blocks of `[columns, batch, frames]`, NaN where a joint is missing."""

    def __init__(self, layout: Layout, joints: Layout, blocks: Sequence[str], wrap_angles: bool) -> None:
        super().__init__()
        self.wrap_angles, self.axes = wrap_angles, 3 if layout.depth == "metric" else 2
        corners = [
            (*(set(a) - {joint}), joint, *(set(b) - {joint}))
            for a, b in combinations(joints.bones, 2)
            for joint in set(a) & set(b)
        ]
        self.joints, self.bones = Pick(layout, joints.points), Spans(layout, joints.bones)
        self.pairs = Spans(layout, list(combinations(joints.points, 2)))
        self.arriving = Spans(layout, [corner[:2] for corner in corners])
        self.leaving = Spans(layout, [corner[1:] for corner in corners])
        fingered = layout.fingered_hands if "hands" in blocks else []
        self.hands = nn.ModuleList(HandShape(layout, hand) for hand in fingered)
        widths = {
            "distances": self.pairs.count,
            "angles": len(corners) * (1 if wrap_angles else 2),
            "bones": self.axes * self.bones.count,
            "bends": len(corners),
            "positions": self.axes * self.joints.count,
            "hands": sum(hand.width for hand in self.hands),  # type: ignore[misc]
        }
        self.widths = {name: widths[name] for name in blocks if widths[name]}
        if not self.widths:
            raise UserError(f"The blocks {list(blocks)} find nothing to read in these joints of {layout}.")

    def _angles(self, points: Tensor) -> Tensor:
        """Eq. 8 in the image plane: the angle from the bone that leaves a joint to the one that arrives."""
        a, b = unit(self.arriving(points)[:2]), unit(self.leaving(points)[:2])
        sine, cosine = a[1] * b[0] - a[0] * b[1], dot(a, b)
        if not self.wrap_angles:
            return torch.cat([sine, cosine])
        # atan2, which ONNX lacks, from the smaller of the two angles to the x axis.
        acute = torch.atan(sine.abs() / (cosine.abs() + TINY**2))
        return torch.where(cosine < 0, math.pi - acute, acute) * torch.where(sine < 0, -1.0, 1.0)

    def block(self, name: str, points: Tensor) -> Tensor:
        if name == "hands":
            return torch.cat([hand(points) for hand in self.hands])
        points = points[: self.axes]
        if name == "distances":
            # An axis at a time, since all pairs in all axes would outgrow the processor's cache.
            first, *others = (self.pairs(axis)[0].square() for axis in points.split(1))
            return sum(others, first).sqrt()
        if name == "angles":
            return self._angles(points)
        if name == "bends":  # the cosine between the two bones in space
            return dot(unit(self.arriving(points)), unit(self.leaving(points)))
        return (unit(self.bones(points)) if name == "bones" else self.joints(points)).flatten(0, 1)


class DominantRight(nn.Module):
    """Mirror the clips whose left hand travels much further than the right."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.pointers, self.mirror = Pick(layout, layout.pointers), Mirror(layout)

    def forward(self, points: Tensor) -> Tensor:
        hands = self.pointers(points)[:2]
        offsets = hands - mean_present(hands, (3,))
        left, right = fill(length(offsets)).sum(2, keepdim=True)
        return torch.where(left > 2 * right, self.mirror(points), points)


class ClipGeometry(nn.Module):
    """Padded raw landmarks to blocks of `[batch, width]`. `FixedEncoder` explains the settings."""

    def __init__(
        self,
        layout: Layout,
        blocks: Sequence[str],
        pooling: Pooling,
        joints: Sequence[str] = ("key",),
        frames: int = 24,
        trim: bool = True,
        normalise: bool = True,
        wrap_angles: bool = False,
    ) -> None:
        super().__init__()
        chosen = chosen_joints(layout, joints)
        self.trim = SelectAndTrim(layout, chosen.points, trim)
        self.reads = reads = self.trim.reads
        self.prepare = nn.Sequential()
        if normalise:
            self.prepare.extend([DominantRight(reads)] * bool(reads.pointers) + [BodyFrame(reads)])
        self.geometry, self.pooling = FrameGeometry(reads, chosen, blocks, wrap_angles), pooling
        self.times = SampleTimes(frames) if frames else None
        self.widths = {name: width * pooling.factor for name, width in self.geometry.widths.items()}

    @full_precision
    def forward(self, landmarks: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        landmarks, first, last = self.trim(landmarks, lengths)
        points = as_points(landmarks) + padding(landmarks, first, last)
        points, blocks = self.prepare(points), {}
        for name in self.widths:
            values = self.geometry.block(name, points).permute(1, 2, 0)
            if self.times:
                values = spline(values, first, last, self.times(first, last))
            blocks[name] = self.pooling(values)
        return blocks
