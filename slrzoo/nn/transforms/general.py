"""Features that any tracker with a fingered hand can give. Every other point may be missing."""

from itertools import product

import torch
from torch import Tensor, nn

from slrzoo.layouts import HANDS, Layout
from slrzoo.nn.transforms.features import (
    MOTION_GAIN,
    NEAR_BODY,
    NEAR_HAND,
    HandShape,
    Spans,
    motion,
    nearness,
)
from slrzoo.nn.transforms.points import TINY, Pick, clip_mean, dot, fill, length, mean_present, presence

SIDES = ("left", "right")
EYES, MOUTH = ("left_eye", "right_eye"), ("mouth_left", "mouth_right")
ARMS = tuple(f"{side}_{joint}" for side in SIDES for joint in ("shoulder", "elbow", "wrist"))
BODY = (*EYES, *MOUTH, *ARMS)
# Without shoulders, the mean bone of a hand gives the scale.
BONES_A_SHOULDER_WIDTH = 7.5


def _hand_bones(layout: Layout) -> list[tuple[str, ...]]:
    """The left hand's bones, then the right's in the same order."""
    left = list(layout.subset(layout.parts[HANDS[0]]).bones)
    return left + [tuple(layout.mirrored[name] for name in bone) for bone in left]


class Unstretch(nn.Module):
    """Undo a frame's aspect, which a small network estimates from the proportions of hands and body.

    Pretraining fits the network alone, on clips stretched by known amounts. No gradient reaches it later.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        eye, mouth, shoulder, elbow, wrist = EYES[0], MOUTH[0], *ARMS[:3]
        left = [(name, layout.mirrored[name]) for name in (eye, mouth, shoulder)]
        left += [(eye, mouth), (eye, shoulder), (shoulder, elbow), (elbow, wrist)]
        self.body = Spans(layout, left + [tuple(layout.mirrored[name] for name in span) for span in left])
        self.hands = Spans(layout, _hand_bones(layout))
        inputs = self.body.count + 3 * self.hands.count // 2
        self.estimate = nn.Sequential(
            nn.Linear(inputs, 96), nn.SiLU(), nn.Linear(96, 96), nn.SiLU(), nn.Linear(96, 1)
        )

    def proportions(self, points: Tensor) -> Tensor:
        """`[batch, n]`: each span's usual extent along each axis, with left and right pooled."""
        columns = []
        for spans in (self.hands(points), self.body(points[:2])):
            extents = mean_present(torch.stack(spans.square().chunk(2, 1)), (0, 4))[0].sqrt()
            columns.append(fill(extents / mean_present(extents[:2], (0, 1))).flatten(0, 1))
        return torch.cat(columns)[..., 0].T

    def forward(self, points: Tensor) -> Tensor:
        stretch = self.estimate(self.proportions(points)).detach().clamp(-1, 1).exp()
        return torch.stack([points[0], points[1] / stretch, points[2]])


class GeneralFeatures(nn.Module):
    """`[batch, frames, width]`, all finite. It ends in a block for each hand, the left one mirrored."""

    hands = 2
    flip: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        keys = [[name for name in hand if name in layout.key_points] for hand in layout.hands]
        self.unstretch, self.bones = Unstretch(layout), Spans(layout, _hand_bones(layout))
        self.shoulders, self.eyes = Pick(layout, layout.shoulders), Pick(layout, EYES)
        self.body, self.keys = Pick(layout, BODY), Pick(layout, keys[0] + keys[1])
        self.shapes = nn.ModuleList(HandShape(layout, hand) for hand in layout.hands)
        self.across = Spans(layout, list(product(*keys)))
        self.alike = Spans(layout, list(zip(*keys, strict=True)))
        self.reaches = Spans(layout, list(product(keys[0] + keys[1], (*EYES, *MOUTH, *layout.shoulders))))
        self.register_buffer("flip", torch.tensor([-1.0, 1.0]).view(2, 1, 1, 1), persistent=False)
        self.hand_width = HandShape(layout, layout.hands[0]).width + 4 * len(keys[0]) + 2
        self.width = 2 * self.hand_width + self.across.count + self.reaches.count
        self.width += 5 * len(BODY) + 7 * self.keys.count

    def forward(self, points: Tensor) -> Tensor:
        points = self.unstretch(points)
        shoulders, bones = self.shoulders(points[:2]), self.bones(points[:2])
        sizes = [dot(own, own).mean(0, keepdim=True).sqrt() for own in bones.chunk(2, 1)]
        width = clip_mean(length(shoulders[:, :1] - shoulders[:, 1:]))
        scale = torch.where(width > TINY, width, BONES_A_SHOULDER_WIDTH * clip_mean(torch.cat(sizes)))
        flat = points[:2] / scale
        centre = clip_mean(shoulders) / scale
        body, keys = self.body(flat) - centre, self.keys(flat)
        columns = [
            body.flatten(0, 1),
            MOTION_GAIN * motion(body).flatten(0, 1),
            presence(body[0]),
            (keys - centre).flatten(0, 1),
            (keys - self.eyes(flat).mean(1, keepdim=True)).mul(2).tanh().flatten(0, 1),
            (keys - clip_mean(keys)).flatten(0, 1),
            self.alike(flat).mul(2).tanh().flatten(0, 1),
            nearness(self.across(flat), NEAR_HAND),
            nearness(self.reaches(flat), NEAR_BODY),
        ]
        left, right = keys.chunk(2, 1)
        for shape, own, size in zip(self.shapes, (left * self.flip, right), sizes, strict=True):
            # A hand grows as it nears the camera, which is all that shows of movement in depth.
            growth = MOTION_GAIN * (size / clip_mean(size) - 1)
            columns += [shape(points), (own - clip_mean(own)).flatten(0, 1), growth, motion(growth)]
            columns.append(MOTION_GAIN * motion(own).flatten(0, 1))
        return fill(torch.cat(columns)).clamp(-5, 5).permute(1, 2, 0)
