"""Choose points, and do arithmetic on points that may be missing."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import torch
from torch import Tensor, nn

from slrzoo.errors import UserError
from slrzoo.layouts import Layout, layouts_with

TINY = 1e-6


def full_precision(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Turns autocast off in a `forward` that takes landmarks first. Coordinates need all 32 bits."""

    @wraps(forward)
    def wrapped(module: nn.Module, landmarks: Tensor, *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(landmarks.device.type, enabled=False):
            return forward(module, landmarks, *args, **kwargs)

    return wrapped


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(0)


def length(vectors: Tensor) -> Tensor:
    return dot(vectors, vectors).sqrt()


def unit(vectors: Tensor) -> Tensor:
    return vectors / (length(vectors) + TINY)


def fill(values: Tensor, filler: float = 0.0) -> Tensor:
    if torch.jit.is_tracing():  # in ONNX, nan_to_num is a dozen operators
        return torch.where(values.abs() < torch.inf, values, filler)
    return values.nan_to_num(filler, filler, filler)


def presence(values: Tensor) -> Tensor:
    """1 for a number and NaN for NaN."""
    return values * 0 + 1


def mean_present(values: Tensor, dims: tuple[int, ...]) -> Tensor:
    """Mean of what is not NaN, keeping `dims`; NaN where nothing is."""
    return fill(values).sum(dims, keepdim=True) / fill(presence(values)).sum(dims, keepdim=True)


def clip_mean(values: Tensor) -> Tensor:
    """Mean over the points and frames of each clip."""
    return mean_present(values, (-3, -1))


def as_points(landmarks: Tensor) -> Tensor:
    """Raw landmarks as points, with NaN for each that is all zeros or not finite."""
    points = (
        landmarks.flatten(0, 1).flatten(1).T.contiguous().reshape(-1, 3, *landmarks.shape[:2]).transpose(0, 1)
    )
    size = points.abs().sum(0)
    return points * (size / size)


class Pick(nn.Module):
    """The named points of `layout`."""

    positions: Tensor

    def __init__(self, layout: Layout, names: Iterable[str]) -> None:
        super().__init__()
        indices = layout.indices(names)
        self.count = len(indices)
        self.register_buffer("positions", torch.tensor(indices, dtype=torch.long), persistent=False)

    def forward(self, points: Tensor) -> Tensor:
        return points.index_select(1, self.positions)

    def from_raw(self, landmarks: Tensor) -> Tensor:
        # Gathering numbers from flat rows is several times faster than gathering triples.
        columns = self.positions[:, None] * 3 + torch.arange(3, device=landmarks.device)
        rows = landmarks.flatten(0, 1).flatten(1).index_select(1, columns.flatten())
        return rows.reshape(*landmarks.shape[:2], self.count, 3)


class SelectPoints(nn.Module):
    """Of raw landmarks in `layout`, keep those that a model reads."""

    def __init__(self, layout: Layout, read: Layout) -> None:
        super().__init__()
        self.layout, self.pick = layout, Pick(layout, read.points)

    def forward(self, landmarks: Tensor) -> Tensor:
        if landmarks.ndim != 4 or landmarks.shape[3] != 3:
            raise UserError(f"Landmarks must be [batch, frames, points, 3], not {list(landmarks.shape)}.")
        count = landmarks.shape[2]
        if count == self.pick.count:  # the DataModule hands over only the points that are read
            return landmarks
        if count != len(self.layout):
            found = " or ".join(map(str, layouts_with(count))) or f"{count} points"
            raise UserError(f"The model reads layout {self.layout}, not {found}.")
        return self.pick.from_raw(landmarks)


class HideUnseen(nn.Module):
    """Hide points that training never saw, since the weights that read them are still random."""

    seen: Tensor

    def __init__(self, points: int) -> None:
        super().__init__()
        self.register_buffer("seen", torch.zeros(points))

    def forward(self, points: Tensor) -> Tensor:
        if self.training:
            self.seen.copy_(torch.maximum(self.seen, fill(presence(points[0])).amax((1, 2))))
            return points
        # An untrained model has seen nothing and hides nothing.
        return points + torch.where(self.seen == self.seen.max(), 0.0, torch.nan)[:, None, None]
