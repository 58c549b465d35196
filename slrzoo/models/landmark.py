"""Models that read landmarks: the preprocessing, ahead of a family's net."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from slrzoo.data.batches import Batch, Condenser
from slrzoo.data.module import SignData
from slrzoo.errors import require_range
from slrzoo.extract.streams import padded
from slrzoo.models.base import SignModel
from slrzoo.models.graphed import GraphedStep
from slrzoo.models.loose_spans import loose_spans
from slrzoo.nn.transforms.pipeline import FEATURES, Feature, LandmarkPipeline

_GENTLER = 0.3


def _by_frame(encoded: Tensor) -> Tensor:
    return encoded if encoded.ndim == 3 else encoded[:, None]


class LandmarkModel(SignModel):
    """A family sets `net` and `classifier`.

    `net` takes `[batch, frames, features]` to `[batch, frames, width]`, or pools them to `[batch, width]`.
    """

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
        frame_loss: bool = False,
        loose_spans: float = 0.5,
        trim_margin: int = 0,
        crops: int = 0,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            frames: Each clip is resampled to this many frames; with null, 16, or 24 if there are no fingers.
            parts: The parts of the layout to read, such as [hands] or [body, face]. By default all.
            features: What to compute from the points, or [raw] for the coordinates as they are.
            trim: Cut the frames at each end where no hand shows or the hands rest.
            fill_gaps: Fill a missing keypoint from this many resampled frames on each side.
            normalise: Centre and scale by the shoulders, and face a 3D skeleton to the camera.
            lead_right: First mirror each clip in which the left hand leads, unless the features are raw.
            mirror: The chance that a training clip is mirrored.
            affine: The strength of random turning, stretching and shifting; 0 is off.
            time_warp: The strength of random cropping and warping in time; 0 is off.
            drop_frames: The chance that a hand is lost in a training frame.
            drop_parts: The chance that a training clip loses the face; it loses the head a sixth as often.
            mirror_average: Outside training, average each clip with its mirror image.
            frame_loss: Train each frame to name the sign too, so that no one moment is relied on.
            loose_spans: For cuts of sentences, the share of a batch that is other spans of those sentences.
            trim_margin: Trimming keeps up to so many frames at each end in which a hand is raised and still.
            crops: Outside training, average each clip with so many crops in time, unless features are raw.
        """
        super().__init__(**kwargs)
        if frames is None:
            # With no hand shape to go by, quick repeated movements tell signs apart, and 16 frames blur them.
            frames = self.hparams["frames"] = 16 if self.layout.fingered_hands else 24
        require_range("`model.frames`", frames, 2, 1000)
        require_range("`model.time_warp`", time_warp, 0, 2)
        require_range("`model.fill_gaps`", fill_gaps, 0)
        require_range("`model.trim_margin`", trim_margin, 0)
        require_range("`model.crops`", crops, 0, 16)
        for name, chance in {"mirror": mirror, "drop_frames": drop_frames, "drop_parts": drop_parts}.items():
            require_range(f"`model.{name}`", chance, 0, 1)
        require_range("`model.loose_spans`", loose_spans, 0, 0.9)
        self.pipeline = LandmarkPipeline(
            self.layout,
            frames=frames,
            parts=parts,
            features=features,
            trim=trim,
            trim_margin=trim_margin,
            crops=crops,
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
        self.inputs, self.mirrors = ("landmarks", "lengths"), bool(mirror or mirror_average or lead_right)
        self._graphed: GraphedStep | None = None
        self._spans: Batch = {}
        if self.pipeline.raw and self.recipes.get("landmarks", {}).get("visibility"):
            self.inputs += ("visibility",)

    def encode(self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None = None) -> Tensor:
        """`[batch, frames, width]` from raw `[batch, frames, points, 3]`. A net that pools gives one frame.

        Outside training, the frames of each of the `crops` follow.
        """
        both = self.mirror_average and not self.training
        frames = _by_frame(self.net(self.pipeline(landmarks, lengths, visibility, add_mirrored=both)))
        if self.pipeline.crops and not self.training:
            frames = frames.reshape(-1, (1 + self.pipeline.crops) * frames.shape[1], frames.shape[2])
        return frames.reshape(2, -1, *frames.shape[1:]).mean(0) if both else frames

    def embed(self, landmarks: Tensor, lengths: Tensor, visibility: Tensor | None = None) -> Tensor:
        """`[batch, width]`. What lies past `lengths` is ignored."""
        return self.encode(landmarks, lengths, visibility).mean(1)

    @property
    def condenser(self) -> Condenser | None:
        if self.points is not self.pipeline.reads or set(self.inputs) - {
            "landmarks",
            "lengths",
            "visibility",
        }:
            return None  # the family reads more than the pipeline keeps
        return Condenser(self.condense, self.pipeline.condensed_frames * len(self.points) * 16)

    def condense(self, batch: Batch) -> Batch:
        clips = self.pipeline.condense(**self._given(batch))
        return clips | {"target": batch["target"], "condensed": torch.ones_like(batch["target"])}

    def _step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if not self.hparams["frame_loss"]:
            return super().training_loss(batch)
        encoded: list[Tensor] = []
        with self.net.register_forward_hook(lambda _, __, frames: encoded.append(_by_frame(frames))):
            loss, scores = super().training_loss(batch)
        logits = self.classifier(self.embedding_dropout(encoded[0]))
        return loss + self.loss_of_each(logits, batch["target"]), scores

    def loss_of_each(self, logits: Tensor, target: Tensor) -> Tensor:
        """The mean loss of several answers for each clip, `[batch, answers, classes]`."""
        return self.loss(logits.mT, target[:, None].expand(-1, logits.shape[1]))

    def training_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if not self.condenser:
            return self._step(batch)
        batch = batch if "condensed" in batch else self.condense(batch)
        if self._spans:
            count = int(self.hparams["loose_spans"] * len(batch["target"]))
            rows = torch.randint(len(self._spans["target"]), (count,), device=self.device)
            batch = {
                name: torch.cat([values[count:], self._spans[name][rows]]) for name, values in batch.items()
            }
        with self.pipeline.trim.skipped():
            return self._graphed(batch) if self._graphed else self._step(batch)

    def _condensed_spans(self) -> Batch:
        if not isinstance(data := getattr(self.trainer, "datamodule", None), SignData):
            return {}
        numbers: dict[str | None, int] = {label: n for n, label in enumerate(self.labels)}
        spans, batches = loose_spans(data.dataset), []
        while chunk := list(islice(spans, 256)):
            arrays = (*padded([clip for _, clip in chunk]), [numbers.get(label, -1) for label, _ in chunk])
            tensors = (torch.as_tensor(array, device=self.device) for array in arrays)
            batches.append(self.condense(dict(zip(("landmarks", "lengths", "target"), tensors, strict=True))))
        return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]} if batches else {}

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.hparams["loose_spans"] and self.condenser and "visibility" not in self.inputs:
            self._spans = self._condensed_spans()
        if self._spans:  # they vary as real signing does, and little is left of a short sign that is cropped
            self.pipeline.set_augmentation(
                *(_GENTLER * self.hparams[name] for name in ("affine", "time_warp", "drop_frames"))
            )
        # A graph's gradients are overwritten by its next run, and DDP's hooks cannot be recorded.
        if self.on_gpu and self.trainer.world_size == self.trainer.accumulate_grad_batches == 1:
            self._graphed = GraphedStep(self, self._step)

    def on_train_end(self) -> None:
        self._graphed, self._spans = None, {}
