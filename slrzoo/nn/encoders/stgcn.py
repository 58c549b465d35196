"""Spatial-temporal graph convolutions (Yan et al., 2018) on a layout's bones."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from slrzoo.layouts import Layout


def adjacency(layout: Layout) -> Tensor:
    """`[3, joints, joints]`: each joint's mean over itself, its parents and its children."""
    parents = torch.zeros(len(layout), len(layout))
    for bone in layout.bones:
        start, end = layout.indices(bone)
        parents[end, start] = 1
    graphs = torch.stack([torch.eye(len(layout)), parents, parents.T])
    return graphs / graphs.sum(2, keepdim=True).clamp(min=1)


class GraphBlock(nn.Module):
    """On `[batch, frames, joints, channels]`. The graph is learnt onwards from the bones."""

    def __init__(self, graphs: Tensor, width: int, out: int, stride: int, kernel: int) -> None:
        super().__init__()
        # With a third axis it is left to AdamW, as Muon takes only matrices.
        self.graphs = nn.Parameter(graphs.transpose(0, 1).flatten(0, 1)[None].clone())
        self.mix, self.shortcut = nn.Linear(len(graphs) * width, out, bias=False), nn.Linear(width, out)
        self.stride = stride
        self.over_time = nn.Sequential(
            nn.BatchNorm2d(out),
            nn.ReLU(),
            nn.Conv2d(out, out, (kernel, 1), (stride, 1), (kernel // 2, 0), bias=False),
            nn.BatchNorm2d(out),
        )

    def forward(self, values: Tensor) -> Tensor:
        _, frames, joints, width = values.shape
        gathered = (self.graphs @ values.flatten(0, 1)).reshape(-1, frames, joints, 3 * width)
        mixed = self.over_time(self.mix(gathered).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return (mixed + self.shortcut(values[:, :: self.stride])).relu()


class GraphNet(nn.Module):
    """`[batch, frames, joints * channels]` to `[batch, steps, width]`. Widening halves the frames."""

    def __init__(self, layout: Layout, channels: int, widths: Sequence[int], kernel: int) -> None:
        super().__init__()
        self.norm, self.blocks = nn.BatchNorm1d(len(layout) * channels), nn.Sequential()
        self.joints, self.channels, graphs = len(layout), channels, adjacency(layout)
        for width, out in zip([channels, *widths], widths, strict=False):
            stride = 2 if len(self.blocks) and out > width else 1
            self.blocks.append(GraphBlock(graphs, width, out, stride, kernel))

    def forward(self, features: Tensor) -> Tensor:
        values = self.norm(features.flatten(0, 1)).reshape(-1, features.shape[1], self.joints, self.channels)
        return self.blocks(values).mean(2)
