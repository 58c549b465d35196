"""Choose points, and do arithmetic on points that may be missing (NaN)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from slrzoo.errors import UserError
from slrzoo.layouts import Layout, layouts_with

TINY = 1e-6


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Dot product over the last axis. Adding its slices is much faster than reducing so short an axis."""
    first, *others = (a * b).unbind(-1)
    return sum(others, first)


def length(vectors: Tensor) -> Tensor:
    return dot(vectors, vectors).sqrt()


def unit(vectors: Tensor) -> Tensor:
    return vectors / (length(vectors) + TINY)[..., None]


def fill(values: Tensor, filler: float = 0.0) -> Tensor:
    return torch.where(values.isnan(), filler, values)


def mean_present(values: Tensor, dims: tuple[int, ...]) -> Tensor:
    """Mean of what is not NaN, keeping `dims`; NaN where nothing is."""
    present = ~values.isnan()
    total = torch.where(present, values, 0.0).sum(dims, keepdim=True)
    return total / present.to(values.dtype).sum(dims, keepdim=True)


class Pick(nn.Module):
    """The named points of an array in `layout`, whose points are on the last axis but one."""

    positions: Tensor

    def __init__(self, layout: Layout, names: Iterable[str]) -> None:
        super().__init__()
        indices = layout.indices(names)
        self.count = len(indices)
        # Gathering from flat rows is several times faster than gathering triples.
        flat = torch.tensor(indices, dtype=torch.long)[:, None] * 3 + torch.arange(3)
        self.register_buffer("positions", flat.flatten(), persistent=False)

    def forward(self, points: Tensor) -> Tensor:
        rows = points.reshape(-1, points.shape[-2] * 3).index_select(1, self.positions)
        return rows.reshape(*points.shape[:-2], self.count, 3)


class SelectPoints(nn.Module):
    """Keep the points that a model reads, with NaN for each that is zero or not finite."""

    def __init__(self, layout: Layout, read: Layout) -> None:
        super().__init__()
        self.layout, self.pick = layout, Pick(layout, read.points)

    def forward(self, landmarks: Tensor) -> Tensor:
        if landmarks.ndim != 4 or landmarks.shape[3] != 3:
            raise UserError(f"Landmarks must be [batch, frames, points, 3], not {list(landmarks.shape)}.")
        # The DataModule hands over only the points that are read.
        if landmarks.shape[2] != self.pick.count:
            if landmarks.shape[2] != len(self.layout):
                found = " or ".join(map(str, layouts_with(landmarks.shape[2])))
                raise UserError(
                    f"The model reads layout {self.layout}, not {found or f'{landmarks.shape[2]} points'}."
                )
            landmarks = self.pick(landmarks)
        x, y, z = landmarks.abs().unbind(-1)
        size = x + y + z
        return landmarks + torch.where((size > 0) & (size < torch.inf), 0.0, torch.nan)[..., None]


class HideUnseen(nn.Module):
    """Hide points that training never saw, since the weights that read them are still random."""

    seen: Tensor

    def __init__(self, points: int) -> None:
        super().__init__()
        self.register_buffer("seen", torch.zeros(points))

    def forward(self, points: Tensor) -> Tensor:
        if self.training:
            self.seen = torch.maximum(self.seen, (~points[..., 0].isnan()).flatten(0, 1).any(0).float())
            return points
        # An untrained model has seen nothing and hides nothing.
        return points + torch.where(self.seen == self.seen.max(), 0.0, torch.nan)[:, None]
