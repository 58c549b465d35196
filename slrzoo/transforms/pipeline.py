"""All preprocessing of a landmark model, in order."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from slrzoo.errors import UserError
from slrzoo.layouts import Layout
from slrzoo.transforms.augment import RandomAffine, RandomDrop, RandomMirror
from slrzoo.transforms.features import RawFeatures, SignFeatures
from slrzoo.transforms.points import HideUnseen, SelectPoints, as_points
from slrzoo.transforms.space import BodyFrame, Mirror
from slrzoo.transforms.timing import ActiveSpan, SampleTimes, interpolate, nearest_frames


class LandmarkPipeline(nn.Module):
    """Padded raw landmarks to `[batch, frames, width]` features. `LandmarkModel` explains the settings."""

    def __init__(
        self,
        layout: Layout,
        *,
        frames: int,
        parts: Sequence[str] | None,
        features: Sequence[str],
        trim: bool,
        normalise: bool,
        mirror: float,
        affine: float,
        time_warp: float,
        drop_frames: float,
        drop_parts: Mapping[str, float],
    ) -> None:
        super().__init__()
        self.raw = "raw" in features
        if self.raw and len(features) > 1:
            raise UserError("The feature `raw` cannot be combined with others.")
        used = set(layout.part(*parts) if parts else layout.points)
        hands = sum(layout.hands, ())
        if not self.raw:
            used &= {*(layout.key_points or layout.points), *hands}
        needed = {*used, *hands, *layout.shoulders, *layout.pointers}
        self.reads = reads = layout.subset(needed | {layout.mirrored[name] for name in needed})

        self.select = SelectPoints(layout, reads)
        self.span = ActiveSpan(reads) if trim else None
        self.times = SampleTimes(frames, time_warp)
        self.mirror = Mirror(reads)
        self.prepare = nn.Sequential(
            RandomMirror(reads, mirror),
            BodyFrame(reads) if normalise else nn.Identity(),
            RandomAffine(reads, affine),
            RandomDrop(reads, drop_frames, drop_parts),
            HideUnseen(len(reads)),
        )
        self.features = RawFeatures(reads, used) if self.raw else SignFeatures(reads, used, features)

    def forward(
        self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None = None, add_mirrored: bool = False
    ) -> Tensor:
        """With `add_mirrored`, the batch is followed by its mirror image."""
        landmarks, lengths = self.select(landmarks.float()), lengths.long().clamp(min=1)
        first, last = self.span(landmarks, lengths) if self.span else (torch.zeros_like(lengths), lengths - 1)
        times = self.times(first, last)
        points = as_points(nearest_frames(landmarks, times)) if self.raw else interpolate(landmarks, times)
        points = self.prepare(torch.cat([points, self.mirror(points)], 2) if add_mirrored else points)
        if not self.raw or visibility is None:
            return self.features(points)
        if visibility.shape[2] != len(self.reads):
            visibility = visibility.index_select(2, self.select.pick.positions)
        visibility = nearest_frames(visibility.float(), times)
        if add_mirrored:
            visibility = torch.cat([visibility, visibility.index_select(2, self.mirror.swap.positions)])
        return self.features(points, visibility)
