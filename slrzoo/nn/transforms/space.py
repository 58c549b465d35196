"""Take out where the signer stands, how large they look and which way they face."""

import torch
from torch import Tensor, nn

from slrzoo.layouts import Layout
from slrzoo.nn.transforms.points import TINY, Pick, clip_mean, dot, fill, length


def spread(points: Tensor) -> Tensor:
    """Twice the root-mean-square distance from each clip's centre: `[1, batch, 1]`."""
    offsets = points - clip_mean(points)
    return 2 * fill(clip_mean(dot(offsets, offsets))).sqrt() + TINY


class BodyFrame(nn.Module):
    """Centre a clip on its mean shoulders, in shoulder widths, with y up.

    A skeleton with metric depth is also turned about the vertical until its shoulders lie along x.
    Without shoulders, the mean and spread of all points stand in.
    """

    signs: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.z_is_up, self.axes = layout.up.endswith("z"), 3 if layout.depth == "metric" else 2
        self.shoulders = Pick(layout, layout.shoulders or layout.points[:1] * 2)
        signs = [1.0, -1.0 if layout.up.startswith("-") else 1.0, 0.0 if layout.depth == "none" else 1.0]
        self.register_buffer("signs", torch.tensor(signs).view(3, 1, 1, 1), persistent=False)

    def forward(self, points: Tensor) -> Tensor:
        if self.z_is_up:
            points = torch.stack([points[0], points[2], -points[1]])
        points = points * self.signs
        shoulders, size = self.shoulders(points), spread(points[: self.axes])
        across = shoulders[: self.axes, :1] - shoulders[: self.axes, 1:]
        width = clip_mean(length(across))
        # Shoulders that nearly coincide are a tracking failure, and would blow the clip up.
        usable = width > 0.02 * size
        centre = torch.where(usable, clip_mean(shoulders.mean(1, keepdim=True)), clip_mean(points))
        points = (points - centre) / torch.where(usable, width, size)
        if self.axes == 2:
            return points
        along_x, _, along_z = fill(clip_mean(across))
        reach = (along_x**2 + along_z**2).sqrt()
        cos, sin = fill(along_x / reach, 1.0), fill(along_z / reach)
        x, y, z = points
        return torch.stack([cos * x + sin * z, y, cos * z - sin * x])


class Mirror(nn.Module):
    """Reflect each clip about its own centre, and swap left points with right."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.swap = Pick(layout, [layout.mirrored[name] for name in layout.points])

    def forward(self, points: Tensor) -> Tensor:
        return self.swap(torch.cat([2 * clip_mean(points[:1]) - points[:1], points[1:]]))


class LeadRight(nn.Module):
    """Mirror the clips in which the left hand leads: it is higher, for longer."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.frame, self.mirror = BodyFrame(layout), Mirror(layout)
        self.hands = Pick(layout, sum(layout.hands, ()) if len(layout.hands) == 2 else layout.pointers)

    def forward(self, points: Tensor) -> Tensor:
        if not self.hands.count:
            return points
        heights = self.hands(self.frame(points))[1].chunk(2)
        # A hand that is out of view counts as hanging two shoulder widths down.
        left, right = (fill(hand.mean(0) + 2).clamp(min=0).sum(1, keepdim=True) for hand in heights)
        return torch.where(left > right, self.mirror(points), points)
