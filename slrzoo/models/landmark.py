"""Models that read landmarks: the preprocessing, ahead of a family's net."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from slrzoo.errors import require_range
from slrzoo.models.base import SignModel
from slrzoo.transforms.pipeline import LandmarkPipeline

Feature = Literal["position", "distance", "bones", "motion", "hand_shape", "raw"]
DEFAULT_FEATURES: tuple[Feature, ...] = ("position", "distance", "bones", "motion", "hand_shape")


class LandmarkModel(SignModel):
    """A family sets `net`, from `[batch, frames, features]` to `[batch, width]`, and `classifier`."""

    net: nn.Module

    def __init__(
        self,
        frames: int = 24,
        parts: list[str] | None = None,
        features: Sequence[Feature] = DEFAULT_FEATURES,
        trim: bool = True,
        normalise: bool = True,
        mirror: float = 0.5,
        affine: float = 1.0,
        time_warp: float = 1.0,
        drop_frames: float = 0.1,
        drop_parts: float = 0.3,
        mirror_average: bool = True,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            frames: Each clip is resampled to this many frames.
            parts: The parts of the layout to read, such as [hands] or [body, face]. By default all.
            features: What to compute from the points, or [raw] for the coordinates as they are.
            trim: Cut the frames at each end where no hand shows or the hands rest.
            normalise: Centre and scale by the shoulders, and face a 3D skeleton to the camera.
            mirror: The chance that a training clip is mirrored.
            affine: The strength of random turning, stretching and shifting; 0 is off.
            time_warp: The strength of random cropping and warping in time; 0 is off.
            drop_frames: The chance that a hand is lost in a training frame.
            drop_parts: The chance that a training clip loses the face; it loses the head a sixth as often.
            mirror_average: Outside training, average each clip with its mirror image.
        """
        super().__init__(**kwargs)
        require_range("--model.frames", frames, 2, 1000)
        require_range("--model.time_warp", time_warp, 0, 2)
        for name, chance in {"mirror": mirror, "drop_frames": drop_frames, "drop_parts": drop_parts}.items():
            require_range(f"--model.{name}", chance, 0, 1)
        self.pipeline = LandmarkPipeline(
            self.layout,
            frames=frames,
            parts=parts,
            features=features,
            trim=trim,
            normalise=normalise,
            mirror=mirror,
            affine=affine,
            time_warp=time_warp,
            drop_frames=drop_frames,
            drop_parts={"face": drop_parts, "head": drop_parts / 6} if drop_parts else {},
        )
        self.reads, self.mirror_average = self.pipeline.reads, mirror_average
        self.inputs = ("landmarks", "lengths")
        if self.pipeline.raw and self.recipes.get("landmarks", {}).get("visibility"):
            self.inputs += ("visibility",)

    def embed(self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None = None) -> Tensor:
        """`[batch, width]` from raw `[batch, frames, points, 3]`; what lies past `lengths` is ignored."""
        both = self.mirror_average and not self.training
        with torch.autocast(landmarks.device.type, enabled=False):  # coordinates need full precision
            features = self.pipeline(landmarks, lengths, visibility, add_mirrored=both)
        vectors = self.net(features)
        return vectors.reshape(2, -1, vectors.shape[1]).mean(0) if both else vectors

    def forward(self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None = None) -> Tensor:
        return self.classifier(self.embed(landmarks, lengths, visibility))
