"""Take out where the signer stands, how large they look and which way they face."""

import torch
from torch import Tensor, nn

from slrzoo.layouts import Layout
from slrzoo.transforms.points import TINY, Pick, dot, fill, length, mean_present


class BodyFrame(nn.Module):
    """Centre a clip on its mean shoulders, in shoulder widths, with y up.

    A skeleton with metric depth is also turned about the vertical until its shoulders lie along x.
    Without shoulders, the mean and spread of all points stand in.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.up, self.metric = layout.up, layout.depth == "metric"
        self.flat, self.has_shoulders = layout.depth == "none", bool(layout.shoulders)
        self.shoulders = Pick(layout, layout.shoulders or layout.points[:1] * 2)
        self.axes = 3 if self.metric else 2

    def across(self, points: Tensor) -> Tensor:
        """From the right shoulder to the left: `[batch, frames, 1, axes]`, zero if there are none."""
        shoulders = self.shoulders(points)[..., : self.axes]
        return shoulders[:, :, :1] - shoulders[:, :, 1:]

    def spread(self, points: Tensor) -> Tensor:
        """Twice the root-mean-square distance from the clip's centre: `[batch, 1, 1, 1]`."""
        offsets = points[..., : self.axes] - mean_present(points[..., : self.axes], (1, 2))
        return 2 * fill(mean_present(dot(offsets, offsets), (1, 2))).sqrt()[..., None] + TINY

    def upright(self, points: Tensor) -> Tensor:
        x, y, z = points.unbind(-1)
        if self.up.endswith("z"):
            y, z = z, -y
        return torch.stack([x, -y if self.up.startswith("-") else y, z * 0 if self.flat else z], -1)

    def forward(self, points: Tensor) -> Tensor:
        points = self.upright(points)
        across, spread = self.across(points), self.spread(points)
        width = mean_present(length(across), (1, 2))[..., None]
        # Shoulders that nearly coincide are a tracking failure, and would blow the clip up.
        usable = width > 0.02 * spread
        middle = mean_present(self.shoulders(points).mean(2, keepdim=True), (1, 2))
        centre = torch.where(usable, middle, mean_present(points, (1, 2)))
        points = (points - centre) / torch.where(usable, width, spread)
        if not (self.metric and self.has_shoulders):
            return points
        along_x, _, along_z = fill(mean_present(across, (1, 2))).unbind(-1)
        reach = (along_x**2 + along_z**2).sqrt()
        cos, sin = torch.where(reach > 0, along_x / reach, 1.0), torch.where(reach > 0, along_z / reach, 0.0)
        x, y, z = points.unbind(-1)
        return torch.stack([cos * x + sin * z, y, cos * z - sin * x], -1)


class Mirror(nn.Module):
    """Reflect each clip about its own centre, and swap left points with right."""

    flip: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.swap = Pick(layout, [layout.mirrored[name] for name in layout.points])
        self.register_buffer("flip", torch.tensor([2.0, 0.0, 0.0]), persistent=False)

    def forward(self, points: Tensor) -> Tensor:
        centre = mean_present(points[..., :1], (1, 2))
        return self.swap(points * (1 - self.flip) + centre * self.flip)
