"""Models that read landmarks: the preprocessing, ahead of a family's net."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from slrzoo.data.batches import Batch, Condenser
from slrzoo.errors import require_range
from slrzoo.models.base import SignModel, running_scores
from slrzoo.models.graphed import GraphedStep
from slrzoo.nn.transforms.pipeline import FEATURES, Feature, LandmarkPipeline
from slrzoo.nn.transforms.swap import SwapHands


class LandmarkModel(SignModel):
    """A family sets `net`, from `[batch, frames, features]` to `[batch, width]`, and `classifier`."""

    net: nn.Module

    def __init__(
        self,
        frames: int | None = 24,
        parts: list[str] | None = None,
        features: Sequence[Feature] = FEATURES,
        trim: bool = True,
        fill_gaps: int = 0,
        normalise: bool = True,
        lead_right: bool = False,
        mirror: float = 0.5,
        affine: float = 1.0,
        time_warp: float = 1.0,
        drop_frames: float = 0.1,
        drop_parts: float = 0.3,
        mirror_average: bool = True,
        mixup: float = 0.0,
        swap_hands: float = 0.0,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            frames: Each clip is resampled to this many frames; with null, 16, or 24 if there are no fingers.
            parts: The parts of the layout to read, such as [hands] or [body, face]. By default all.
            features: What to compute from the points, or [raw] for the coordinates as they are.
            trim: Cut the frames at each end where no hand shows or the hands rest.
            fill_gaps: A missing point takes its place from frames up to so far away, once resampled.
            normalise: Centre and scale by the shoulders, and face a 3D skeleton to the camera.
            lead_right: First mirror each clip in which the left hand leads, unless the features are raw.
            mirror: The chance that a training clip is mirrored.
            affine: The strength of random turning, stretching and shifting; 0 is off.
            time_warp: The strength of random cropping and warping in time; 0 is off.
            drop_frames: The chance that a hand is lost in a training frame.
            drop_parts: The chance that a training clip loses the face; it loses the head a sixth as often.
            mirror_average: Outside training, average each clip with its mirror image.
            mixup: The largest share of another clip that is blended into a training clip's features.
            swap_hands: The chance that a training clip takes the hand shapes of another clip of its sign.
        """
        super().__init__(**kwargs)
        if frames is None:
            # With no hand shape to go by, quick repeated movements tell signs apart, and 16 frames blur them.
            frames = 16 if self.layout.fingered_hands else 24
        require_range("--model.frames", frames, 2, 1000)
        require_range("--model.time_warp", time_warp, 0, 2)
        require_range("--model.mixup", mixup, 0, 0.5)
        require_range("--model.swap_hands", swap_hands, 0, 1)
        require_range("--model.fill_gaps", fill_gaps, 0)
        for name, chance in {"mirror": mirror, "drop_frames": drop_frames, "drop_parts": drop_parts}.items():
            require_range(f"--model.{name}", chance, 0, 1)
        self.pipeline = LandmarkPipeline(
            self.layout,
            frames=frames,
            parts=parts,
            features=features,
            trim=trim,
            fill_gaps=fill_gaps,
            normalise=normalise,
            lead_right=lead_right,
            mirror=mirror,
            affine=affine,
            time_warp=time_warp,
            drop_frames=drop_frames,
            drop_parts={"face": drop_parts, "head": drop_parts / 6} if drop_parts else {},
        )
        self.points, self.frames, self.mirror_average = self.pipeline.reads, frames, mirror_average
        self.inputs = ("landmarks", "lengths")
        shapes = self.pipeline.features
        swaps = swap_hands and shapes.hands == 2
        self.swap = SwapHands(len(self.labels), frames, shapes.hand_width, swap_hands) if swaps else None
        self._graphed: GraphedStep | None = None
        if self.pipeline.raw and self.recipes.get("landmarks", {}).get("visibility"):
            self.inputs += ("visibility",)

    def embed(self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None = None) -> Tensor:
        """`[batch, width]` from raw `[batch, frames, points, 3]`; what lies past `lengths` is ignored."""
        both = self.mirror_average and not self.training
        with torch.autocast(landmarks.device.type, enabled=False):  # coordinates need full precision
            features = self.pipeline(landmarks, lengths, visibility, add_mirrored=both)
        vectors = self.net(features)
        return vectors.reshape(2, -1, vectors.shape[1]).mean(0) if both else vectors

    @property
    def condenses(self) -> bool:
        """Whether training may skip `forward` and `embed`. A family with its own would be bypassed."""
        return type(self).embed is LandmarkModel.embed and type(self).forward is LandmarkModel.forward

    @property
    def condenser(self) -> Condenser | None:
        clip_bytes = self.pipeline.condensed_frames * len(self.points) * 16
        return Condenser(self.condense, clip_bytes) if self.condenses else None

    def condense(self, batch: Batch) -> Batch:
        with torch.autocast(batch["target"].device.type, enabled=False):
            return self.pipeline.condense(**self._given(batch)) | {"target": batch["target"]}

    def training_logits(self, features: Tensor) -> Tensor:
        """`[batch, classes, 1 + n]`: the clip's logits, then any of its parts that must name the sign too."""
        return self.classifier(self.net(features))[..., None]

    def _condensed_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        target = batch["target"]
        with torch.autocast(target.device.type, enabled=False):
            features = self.pipeline.sample(
                batch["landmarks"], batch["first"], batch["last"], batch.get("visibility")
            )
        features = self.swap(features, target) if self.swap else features
        if mixup := self.hparams["mixup"]:
            share = mixup * torch.rand(len(target), device=target.device) ** 2
            features = features.lerp(features.roll(1, 0), share[:, None, None])
        logits = self.training_logits(features).float()

        def losses(labels: Tensor) -> Tensor:
            return self.loss(logits, labels[:, None].expand(-1, logits.shape[2]))

        each = losses(target).lerp(losses(target.roll(1)), share[:, None]) if mixup else losses(target)
        loss = each[:, 0].mean()
        total = loss + each[:, 1:].mean() if logits.shape[2] > 1 else loss
        return total + self.penalty(), running_scores(loss, logits[..., 0], target)

    def training_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if not self.condenses:
            return super().training_loss(batch)
        batch = batch if "last" in batch else self.condense(batch)
        # A graph's gradients are overwritten by its next run, and DDP's hooks cannot be recorded.
        trainer = self._trainer
        if not (
            batch["target"].is_cuda and trainer and trainer.world_size == trainer.accumulate_grad_batches == 1
        ):
            return self._condensed_loss(batch)
        self._graphed = self._graphed or GraphedStep(self, self._condensed_loss, batch)
        return self._graphed(batch)

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        if self.swap:
            self.swap.forget()  # so that a resumed run goes on as the first would have

    def on_train_end(self) -> None:
        self._graphed = None
