"""All preprocessing of a landmark model, in order."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from slrzoo.errors import UserError
from slrzoo.layouts import Layout
from slrzoo.nn.transforms.augment import RandomAffine, RandomDrop, RandomMirror
from slrzoo.nn.transforms.features import JointFeatures, RawFeatures, SignFeatures
from slrzoo.nn.transforms.points import HideUnseen, as_points, full_precision
from slrzoo.nn.transforms.space import BodyFrame, LeadRight, Mirror
from slrzoo.nn.transforms.timing import FillGaps, SampleTimes, SelectAndTrim, interpolate, nearest_frames

Feature = Literal[
    "position", "distance", "bones", "motion", "path", "nearness", "hand_shape", "joints", "raw"
]
FEATURES: tuple[Feature, ...] = ("position", "distance", "bones", "motion", "hand_shape")


class LandmarkPipeline(nn.Module):
    """Padded raw landmarks to `[batch, frames, width]` features. `LandmarkModel` explains the settings."""

    def __init__(
        self,
        layout: Layout,
        *,
        frames: int,
        parts: Sequence[str] | None = None,
        features: Sequence[str] = FEATURES,
        trim: bool = True,
        trim_margin: int = 0,
        crops: int = 0,
        fill_gaps: int = 0,
        normalise: bool = True,
        lead_right: bool = False,
        mirror: float = 0.0,
        affine: float = 0.0,
        time_warp: float = 0.0,
        drop_frames: float = 0.0,
        drop_parts: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.raw = "raw" in features
        if len(features) > 1 and (self.raw or "joints" in features):
            raise UserError("The features `raw` and `joints` cannot be combined with others.")
        self.frames, self.crops = frames, 0 if self.raw else crops
        used = set(layout.part(*parts) if parts else layout.points)
        hands = sum(layout.hands, ())
        if not self.raw:
            used &= {*(layout.key_points or layout.points), *hands}
        self.trim = SelectAndTrim(layout, used, trim, trim_margin)
        self.reads = reads = self.trim.reads
        self.times = SampleTimes(frames, time_warp, self.crops)
        self.mirror = Mirror(reads)
        self.lead = LeadRight(reads) if lead_right and not self.raw else nn.Identity()
        self.prepare = nn.Sequential(
            RandomMirror(reads, mirror),
            BodyFrame(reads) if normalise else nn.Identity(),
            FillGaps(frames, fill_gaps) if fill_gaps else nn.Identity(),
            RandomAffine(reads, affine),
            RandomDrop(reads, drop_frames, drop_parts or {}),
            HideUnseen(len(reads)),
        )
        alone = RawFeatures if self.raw else JointFeatures if "joints" in features else None
        self.features: Any = alone(reads, used) if alone else SignFeatures(reads, used, features)
        self.condensed_frames = 2 * frames if time_warp or not self.raw else frames

    def set_augmentation(self, affine: float, time_warp: float, drop_frames: float) -> None:
        self.times.warp = time_warp
        for step in self.prepare:
            if isinstance(step, RandomAffine):
                step.strength = affine
            elif isinstance(step, RandomDrop):
                step.frame_chance = drop_frames

    def _trimmed(
        self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """The points that are read, each clip's first and last frame, and those points' visibility."""
        landmarks, first, last = self.trim(landmarks, lengths)
        if visibility is not None and visibility.shape[2] != len(self.reads):
            visibility = visibility.index_select(2, self.trim.select.pick.positions)
        return landmarks, first, last, visibility

    def condense(
        self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None = None
    ) -> dict[str, Tensor]:
        """The same inputs, trimmed and in one shape for all clips. Long clips are thinned.

        Nothing here is random, so training does it once for each clip, and then has `trim` skipped.
        """
        landmarks, first, last, visibility = self._trimmed(landmarks, lengths, visibility)
        kept = (last - first).clamp(max=self.condensed_frames - 1)
        steps = torch.arange(self.condensed_frames, device=kept.device).minimum(kept[:, None])
        times = first[:, None] + steps * ((last - first) / kept.clamp(min=1))[:, None]
        clips = {"landmarks": nearest_frames(landmarks, times), "lengths": kept + 1}
        return clips if visibility is None else clips | {"visibility": nearest_frames(visibility, times)}

    @full_precision
    def forward(
        self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None = None, add_mirrored: bool = False
    ) -> Tensor:
        """Outside training, each clip's `crops` follow it. `add_mirrored` appends the mirrored batch."""
        landmarks, first, last, visibility = self._trimmed(landmarks, lengths, visibility)
        times = self.times(first, last)
        points = as_points(nearest_frames(landmarks, times)) if self.raw else interpolate(landmarks, times)
        points = self.lead(points)
        if self.crops:
            points = points.reshape(3, len(self.reads), -1, self.frames)
        points = self.prepare(torch.cat([points, self.mirror(points)], 2) if add_mirrored else points)
        if not self.raw or visibility is None:
            return self.features(points)
        visibility = nearest_frames(visibility.float(), times)
        if add_mirrored:
            visibility = torch.cat([visibility, visibility.index_select(2, self.mirror.swap.positions)])
        return self.features(points, visibility)
