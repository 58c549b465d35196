"""What every model shares: steps, metrics, optimiser and checkpoint."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics import MeanMetric, MetricCollection
from torchmetrics.classification import MulticlassAccuracy, MulticlassF1Score

from slrzoo.data.batches import Batch
from slrzoo.errors import UserError, require_range
from slrzoo.layouts import Layout, get_layout
from slrzoo.models.checkpoint import FORMAT, class_path, read_checkpoint, trusted_class

WARM_UP = 0.05
SMALLEST_PROBABILITY = 1e-15


class _Scores(nn.Module):
    """Scores of held-out clips. One extra class, never predicted, takes the clips of unknown classes."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes, self.loss = classes, MeanMetric()
        shared: dict[str, Any] = {"num_classes": classes + 1, "validate_args": False}
        self.ranks = MetricCollection(
            {
                "top1": MulticlassAccuracy(average="micro", **shared),
                "top5": MulticlassAccuracy(average="micro", top_k=min(5, classes), **shared),
                "f1": MulticlassF1Score(average="macro", **shared),
            },
            compute_groups=False,
        )

    def update(self, logits: Tensor, target: Tensor) -> None:
        known, logits = target >= 0, logits.float()
        self.loss.update(functional.cross_entropy(logits[known], target[known], reduction="none"))
        probabilities = functional.pad(logits.softmax(1) + SMALLEST_PROBABILITY, (0, 1))
        self.ranks.update(probabilities, torch.where(known, target, self.classes))

    def finish(self, stage: str) -> dict[str, Tensor]:
        scores = {"loss": self.loss.compute(), **self.ranks.compute()}
        self.loss.reset()
        self.ranks.reset()
        return {f"{stage}/{name}": value for name, value in scores.items()}


class SignModel(LightningModule):
    """A whole recogniser. A family gives `inputs`, `embed` and `classifier`; `forward` gives logits."""

    inputs: tuple[str, ...]
    classifier: nn.Linear

    def __init__(
        self,
        labels: Sequence[str],
        layout: Layout | Mapping[str, Any] | str,
        recipes: dict[str, Any] | None = None,
        lr: float = 3e-3,
        weight_decay: float = 0.1,
        schedule: Literal["cosine", "constant"] = "cosine",
        label_smoothing: float = 0.1,
    ) -> None:
        """
        Args:
            labels: The classes, in the order of the outputs.
            layout: The points of the landmarks.
            recipes: How each stream was made.
            lr: The peak learning rate of AdamW.
            weight_decay: Decoupled decay of weight matrices. At 0 the optimiser is plain Adam.
            schedule: Cosine decay after a short warm-up, or a constant rate.
            label_smoothing: The share of each target that is spread over all classes.
        """
        super().__init__()
        require_range("--model.lr", lr, 0)
        require_range("--model.weight_decay", weight_decay, 0)
        require_range("--model.label_smoothing", label_smoothing, 0, 1)
        self.labels, self.layout, self.recipes = list(map(str, labels)), get_layout(layout), recipes or {}
        self.save_hyperparameters(logger=False)
        # Plain values only, so that the checkpoint opens without unpickling any class.
        self.hparams.update(labels=self.labels, layout=self.layout.to_dict(), recipes=self.recipes)
        self.provenance: dict[str, Any] = {}
        self.scores = _Scores(len(self.labels))

    def embed(self, *args: Any, **kwargs: Any) -> Tensor:
        """One vector a clip, as the classifier reads it."""
        raise NotImplementedError

    def logits(self, batch: Batch) -> Tensor:
        return self(**{name: batch[name] for name in self.inputs if name in batch})

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        logits, target = self.logits(batch), batch["target"]
        loss = functional.cross_entropy(logits, target, label_smoothing=self.hparams["label_smoothing"])
        scores = {"train/loss": loss, "train/top1": (logits.argmax(1) == target).float().mean()}
        self.log_dict(scores, on_step=False, on_epoch=True, batch_size=len(target), sync_dist=True)
        return loss

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.scores.update(self.logits(batch), batch["target"])

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.scores.update(self.logits(batch), batch["target"])

    def on_validation_epoch_end(self) -> None:
        self.log_dict(self.scores.finish("val"), sync_dist=True)

    def on_test_epoch_end(self) -> None:
        self.log_dict(self.scores.finish("test"), sync_dist=True)

    def predict_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        return self.logits(batch).float().softmax(1)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.parameters() if p.ndim > 1]},
            {"params": [p for p in self.parameters() if p.ndim <= 1], "weight_decay": 0.0},
        ]
        # Lightning cannot clip the gradients of a fused optimiser under mixed precision.
        mixed_clipping = self.trainer.gradient_clip_val and "mixed" in str(self.trainer.precision)
        optimiser = torch.optim.AdamW(
            groups, self.hparams["lr"], weight_decay=self.hparams["weight_decay"], fused=not mixed_clipping
        )
        if self.hparams["schedule"] == "constant":
            return optimiser
        steps = self.trainer.estimated_stepping_batches
        if math.isinf(steps) or steps < 0:
            raise UserError(
                "The cosine schedule needs an end: set --trainer.max_epochs or --trainer.max_steps."
            )

        def rate(step: int) -> float:
            done = step / max(steps, 1)
            return min((step + 1) / (WARM_UP * steps + 1), 0.5 + 0.5 * math.cos(math.pi * done))

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, rate)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["slrzoo"] = {
            "format": FORMAT,
            "class_path": class_path(type(self)),
            "provenance": self.provenance,
        }

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path, map_location: Any = "cpu") -> Self:  # type: ignore[override]
        """The model of a checkpoint, in evaluation mode. Unlike Lightning's loader, this imports nothing."""
        checkpoint = read_checkpoint(checkpoint_path)
        family = trusted_class(checkpoint["slrzoo"].get("class_path"), cls, checkpoint_path)
        try:
            model = family(**checkpoint["hyper_parameters"])
            model.load_state_dict(checkpoint["state_dict"])
        except (TypeError, RuntimeError) as error:
            raise UserError(f"The weights and settings in {checkpoint_path} do not fit: {error}") from error
        model.provenance = checkpoint["slrzoo"].get("provenance", {})
        return model.to(map_location).eval()
