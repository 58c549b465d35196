"""Trim rest frames and resample to a fixed number of frames."""

import torch
from torch import Tensor, nn

from slrzoo.layouts import Layout
from slrzoo.transforms.points import Pick, fill, length, mean_present
from slrzoo.transforms.space import BodyFrame

# A hand within this many shoulder widths of where it began or ended is at rest.
REST_RADIUS = 0.15


def take_frames(values: Tensor, frames: Tensor) -> Tensor:
    """`values[clip, frames[clip]]` for each clip: `[batch, n]` indices give `[batch, n, ...]`."""
    offsets = torch.arange(values.shape[0], device=values.device)[:, None] * values.shape[1]
    rows = values.flatten(0, 1).index_select(0, (frames + offsets).flatten())
    return rows.reshape(*frames.shape, *values.shape[2:])


def nearest_frames(values: Tensor, times: Tensor) -> Tensor:
    # Ties are broken just off the half, so that every runtime rounds them the same way.
    return take_frames(values, (times + 0.499).long())


def interpolate(points: Tensor, times: Tensor) -> Tensor:
    """Points at fractional frame numbers `[batch, n]`. Beside a gap the nearest frame stands in."""
    before, after = take_frames(points, times.long()), take_frames(points, times.ceil().long())
    weight = (times - times.floor())[..., None, None]
    between = before + weight * (after - before)
    return torch.where(between.isnan(), nearest_frames(points, times), between)


def _extent(marked: Tensor, first: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """The first and last marked frame of each clip, or the given ones where none is marked."""
    frames = torch.arange(marked.shape[1], device=marked.device)
    latest = torch.where(marked, frames, -1).amax(1)
    earliest = torch.where(marked, frames, latest[:, None]).amin(1)
    return torch.where(latest < 0, first, earliest), torch.where(latest < 0, last, latest)


class ActiveSpan(nn.Module):
    """The first and last frame of signing: a hand shows, and it has left its resting place."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        hands = sum(layout.hands, ()) or layout.pointers or layout.points
        moving = [name for name in hands if name in layout.key_points] or hands
        self.hands, self.body = Pick(layout, moving), BodyFrame(layout)
        self.axes = 3 if layout.depth == "metric" else 2

    def forward(self, points: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames = torch.arange(points.shape[1], device=points.device)
        padding = torch.where(frames < lengths[:, None], 0.0, torch.nan)[..., None, None]
        hands = self.hands(points)[..., : self.axes] + padding
        shown = (~hands[..., 0].isnan()).float().amax(2) > 0
        first, last = _extent(shown, torch.zeros_like(lengths), lengths - 1)

        scale = mean_present(length(self.body.across(points) + padding), (1, 2))
        radius = REST_RADIUS * torch.where(scale > 0, scale, self.body.spread(hands)[..., 0])

        def away_from(frame: Tensor) -> Tensor:
            rest = take_frames(hands, frame[:, None])
            appeared = rest[..., 0].isnan() & ~hands[..., 0].isnan()
            return ((fill(length(hands - rest)) > radius) | appeared).float().amax(2) > 0

        start = torch.maximum(_extent(away_from(first), first, last)[0] - 1, first)
        end = torch.minimum(_extent(away_from(last), first, last)[1] + 1, last)
        # A held sign hardly moves, and what little remains would say nothing.
        held = end - start < 3
        return torch.where(held, first, start), torch.where(held, last, end)


class SampleTimes(nn.Module):
    """`frames` frame numbers spread over a span; in training, cropped and warped at random."""

    grid: Tensor

    def __init__(self, frames: int, warp: float = 0.0) -> None:
        super().__init__()
        self.warp = warp
        self.register_buffer("grid", torch.linspace(0, 1, frames), persistent=False)

    def forward(self, first: Tensor, last: Tensor) -> Tensor:
        fractions = self.grid[None]
        if self.training and self.warp:
            head, tail, bend = torch.rand(3, len(first), 1, device=first.device) * self.warp
            fractions = fractions ** torch.exp(0.7 * (bend - self.warp / 2))
            fractions = 0.2 * head + fractions * (1 - 0.2 * (head + tail))
        first, last = first[:, None].float(), last[:, None].float()
        return torch.minimum(first + fractions * (last - first), last)
