"""Trim rest frames and resample to a fixed number of frames."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from slrzoo.layouts import Layout
from slrzoo.nn.transforms.points import Pick, SelectPoints, as_points, clip_mean, dot, fill, length, presence
from slrzoo.nn.transforms.space import spread

# A hand within this many shoulder widths of where it began or ended is at rest.
REST_RADIUS = 0.15
# A wait of over _IDLE frames is cut by a looser test: the hand is _FAR from the mean of its first sightings,
# or twice as far if it is below the chest.
_IDLE, _FAR, _SIGHTINGS = 25, 0.18, 5
# In shoulder widths below the shoulders.
_CHEST, _RAISED, DOWN = 0.6, 0.9, 1.2
# Ties between two frames are broken just off the half, so that every runtime rounds them alike.
_HALF = 0.501
# The share of a span that a crop covers: as much as training's crops do on average.
_CROP = 0.8


def take_frames(values: Tensor, frames: Tensor) -> Tensor:
    """`values[clip, frames[clip]]` for each clip: `[batch, n]` indices give `[batch, n, ...]`."""
    offsets = torch.arange(values.shape[0], device=values.device)[:, None] * values.shape[1]
    rows = values.flatten(0, 1).index_select(0, (frames + offsets).flatten())
    return rows.reshape(*frames.shape, *values.shape[2:])


def within(clips: Tensor, lengths: Tensor) -> Tensor:
    """`[batch, frames]`: true up to each clip's length."""
    return torch.arange(clips.shape[1], device=clips.device) < lengths[:, None]


def padding(clips: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """`[batch, frames]`, to add: 0 from each clip's `first` frame to its `last`, and NaN elsewhere."""
    frames = torch.arange(clips.shape[1], device=clips.device)
    return torch.where((frames >= first[:, None]) & (frames <= last[:, None]), 0.0, torch.nan)


def nearest_frames(values: Tensor, times: Tensor) -> Tensor:
    return take_frames(values, (times + (1 - _HALF)).long())


def interpolate(landmarks: Tensor, times: Tensor) -> Tensor:
    """Points at fractional frame numbers `[batch, n]`. Beside a gap the nearest frame stands in."""
    earlier, fraction = times.floor(), times - times.floor()
    later_is_near = fraction >= _HALF
    near = as_points(take_frames(landmarks, torch.where(later_is_near, times.ceil(), earlier).long()))
    far = as_points(take_frames(landmarks, torch.where(later_is_near, earlier, times.ceil()).long()))
    return near + torch.where(later_is_near, 1 - fraction, fraction) * fill(far - near)


def _extent(marked: Tensor, first: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """The first and last marked frame of each clip, or the given ones where none is marked."""
    frames = torch.arange(marked.shape[1], device=marked.device)
    latest = torch.where(marked, frames, -1).amax(1)
    earliest = torch.where(marked, frames, latest[:, None]).amin(1)
    return torch.where(latest < 0, first, earliest), torch.where(latest < 0, last, latest)


def _clearly_signing(hands: Tensor, heights: Tensor, shown: Tensor, sighting: Tensor, soon: Tensor) -> Tensor:
    """`[batch, frames]`: where a hand is up, and far from where it was first seen.

    `sighting` counts each point's frames from one end of the clip, and `soon` marks the frames near that end.
    """
    early = shown * (sighting <= _SIGHTINGS)
    offsets = hands - (fill(hands) * early).sum(3, keepdim=True) / early.sum(2, keepdim=True)
    came_late = (shown * soon).amax(2, keepdim=True) == 0
    high = heights > -_CHEST
    away = (fill(length(offsets)) > torch.where(high, _FAR, 2 * _FAR)) | (came_late & high)
    marked = (shown * away * (heights > -DOWN)).amax(0)
    return functional.avg_pool1d(marked[:, None], 5, 1, 2)[:, 0] > 0.3  # one frame alone is a glitch


class ActiveSpan(nn.Module):
    """The first and last frame of signing: a hand shows, and it has left its resting place.

    A clip that was cut tightly begins and ends in the sign's own holds, which show its hand shapes best.
    So up to `margin` more frames are kept at each end, as far as a hand is raised.
    """

    def __init__(self, layout: Layout, margin: int = 0) -> None:
        super().__init__()
        self.margin = margin
        hands = sum(layout.hands, ()) or layout.pointers or layout.points
        moving = [name for name in hands if name in layout.key_points] or hands
        self.pick, self.shoulders = Pick(layout, [*layout.shoulders, *moving]), len(layout.shoulders)
        self.axes = 3 if layout.depth == "metric" else 2
        self.up, self.sign = min(layout.front_view[0][1], self.axes - 1), layout.front_view[1][1]

    def forward(self, landmarks: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        first, last = torch.zeros_like(lengths), lengths - 1
        points = as_points(self.pick.from_raw(landmarks))[: self.axes] + padding(landmarks, first, last)
        hands = points[:, self.shoulders :]
        shown = fill(presence(hands[0]))
        first, last = _extent(shown.amax(0) > 0, first, last)
        size = fill(clip_mean(length(points[:, :1] - points[:, 1:2]))) if self.shoulders else spread(hands)

        def away_from(frame: Tensor) -> Tensor:
            rest = hands.gather(3, frame[:, None].expand(*hands.shape[:3], 1))
            # A hand that was not there at rest counts as far away.
            offsets = hands - rest
            squares = shown * fill(dot(offsets, offsets), 1e30)
            return squares.amax(0) > (REST_RADIUS * size[0]) ** 2

        start = torch.maximum(_extent(away_from(first), first, last)[0] - 1, first)
        end = torch.minimum(_extent(away_from(last), first, last)[1] + 1, last)
        # A held sign hardly moves, and what little remains would say nothing.
        held = end - start < 3
        start, end = torch.where(held, first, start), torch.where(held, last, end)

        # Over a long wait, a resting hand flickers and sways, which the strict test takes for signing.
        heights = torch.full_like(shown, -_CHEST)
        if self.shoulders:
            centre = points[:, :2].mean(1, keepdim=True)
            hands = hands - torch.where(centre.isnan(), clip_mean(centre), centre)
            heights = fill(self.sign * hands[self.up] / size)
        hands, frames = hands / size, torch.arange(shown.shape[2], device=shown.device)
        before, near = shown.cumsum(2), ((last - first) / 5).clamp(min=_IDLE)[:, None]
        after = before[..., -1:] - before + shown
        since, until = frames - first[:, None] <= near, last[:, None] - frames <= near
        begins = _extent(_clearly_signing(hands, heights, shown, before, since), start, end)[0]
        ends = _extent(_clearly_signing(hands, heights, shown, after, until), start, end)[1]
        usable = ends - begins >= 3
        start = torch.where(usable & (begins > start + _IDLE), begins, start)
        end = torch.where(usable & (ends < end - _IDLE), ends, end)
        if not self.margin:
            return start, end
        beside = (frames >= start[:, None] - self.margin) & (frames <= end[:, None] + self.margin)
        raised, lowered = _extent(((shown * (heights > -_RAISED)).amax(0) > 0) & beside, start, end)
        return torch.minimum(start, raised), torch.maximum(end, lowered)


class SelectAndTrim(nn.Module):
    """Raw landmarks to the points of `reads`, with each clip's first and last frame.

    Beside the `used` points it reads those that trimming, normalising and mirroring need.
    """

    def __init__(self, layout: Layout, used: Iterable[str], trim: bool, margin: int = 0) -> None:
        super().__init__()
        needed = {*used, *sum(layout.hands, ()), *layout.shoulders, *layout.pointers}
        self.reads = layout.subset(needed | {layout.mirrored[name] for name in needed})
        self.select = SelectPoints(layout, self.reads)
        self.span = ActiveSpan(self.reads, margin) if trim else None

    @contextmanager
    def skipped(self) -> Iterator[None]:
        """For clips that are trimmed already."""
        span, self.span = self.span, None
        try:
            yield
        finally:
            self.span = span

    def forward(self, landmarks: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        landmarks, lengths = self.select(landmarks.float()), lengths.long().clamp(min=1)
        first, last = self.span(landmarks, lengths) if self.span else (torch.zeros_like(lengths), lengths - 1)
        return landmarks, first, last


class FillGaps(nn.Module):
    """Give a missing point its place in the nearest frames, up to `reach` away. Blur loses hands mid-sign."""

    weights: Tensor

    def __init__(self, frames: int, reach: int) -> None:
        super().__init__()
        gaps = (torch.arange(frames)[:, None] - torch.arange(frames)).abs()
        self.register_buffer("weights", (gaps <= reach) / gaps.clamp(min=1) ** 3, persistent=False)

    def forward(self, points: Tensor) -> Tensor:
        nearby = (fill(points) @ self.weights) / (fill(presence(points[:1])) @ self.weights)
        return torch.where(points.isnan(), nearby, points)


class SampleTimes(nn.Module):
    """`frames` frame numbers spread over a span; in training, cropped and warped at random.

    Outside training, those of so many `crops` of the span follow, from its start to its end.
    """

    grid: Tensor
    grids: Tensor

    def __init__(self, frames: int, warp: float = 0.0, crops: int = 0) -> None:
        super().__init__()
        self.warp, grid = warp, torch.linspace(0, 1, frames)
        cropped = [(1 - _CROP) * (n + 0.5) / crops + _CROP * grid for n in range(crops)]
        self.register_buffer("grid", grid, persistent=False)
        self.register_buffer("grids", torch.cat([grid, *cropped]), persistent=False)

    def forward(self, first: Tensor, last: Tensor) -> Tensor:
        fractions = (self.grid if self.training else self.grids)[None]
        if self.training and self.warp:
            head, tail, bend = torch.rand(3, len(first), 1, device=first.device) * self.warp
            fractions = fractions ** torch.exp(0.7 * (bend - self.warp / 2))
            fractions = 0.2 * head + fractions * (1 - 0.2 * (head + tail))
        first, last = first[:, None].float(), last[:, None].float()
        return torch.minimum(first + fractions * (last - first), last)
