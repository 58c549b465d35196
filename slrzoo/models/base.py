"""What every model shares: steps, metrics, optimiser and checkpoint."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional

from slrzoo.data.batches import Batch, Condenser
from slrzoo.data.module import SignData
from slrzoo.errors import UserError, require_range
from slrzoo.evaluation.metrics import rank_scores
from slrzoo.extract.reads import Reads
from slrzoo.extract.recipes import Recipes
from slrzoo.layouts import Layout, get_layout
from slrzoo.models.checkpoint import FORMAT, SafeCheckpointIO, class_path, read_checkpoint, trusted_class
from slrzoo.models.muon import MuonAdamW
from slrzoo.models.traits import Traits, traits_of
from slrzoo.nn.mirror_pairs import ChooseSide, Pair, find_pairs
from slrzoo.runtime import Calibration
from slrzoo.runtime.rest import Rest

WARM_UP = 0.05
# Pretrained encoders learn at this share of the rate.
PRETRAINED_RATE = 0.1
# Tables for the report: each title with its named shares of 1.
Explanations = dict[str, dict[str, float]]
log = logging.getLogger(__name__)


class SignModel(LightningModule):
    """An encoder and a head. A family gives `inputs`, `embed` and `classifier`; `forward` gives logits."""

    inputs: tuple[str, ...]
    classifier: nn.Linear
    # Whether rounding can tip the output by a step, as in a tree.
    piecewise = False
    # Whether it learns to take a clip and its mirror image for the same sign.
    mirrors = False

    def __init__(
        self,
        labels: Sequence[str],
        layout: Layout | Mapping[str, Any] | str,
        recipes: dict[str, Any] | None = None,
        lr: float = 3e-3,
        weight_decay: float = 0.1,
        schedule: Literal["cosine", "constant"] = "cosine",
        label_smoothing: float = 0.1,
        muon: bool = False,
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
            muon: Train the hidden weight matrices by Muon, which needs far fewer steps.
        """
        super().__init__()
        require_range("`model.lr`", lr, 0)
        require_range("`model.weight_decay`", weight_decay, 0)
        require_range("`model.label_smoothing`", label_smoothing, 0, 1)
        self.labels, self.layout, self.recipes = (
            list(map(str, labels)),
            get_layout(layout),
            dict(recipes or {}),
        )
        self.points = self.layout  # a family narrows this to those that it reads
        self.save_hyperparameters(logger=False)
        # Plain values only, so that the checkpoint opens without unpickling any class.
        self.hparams.update(labels=self.labels, layout=self.layout.to_dict(), recipes=self.recipes)
        self.provenance: dict[str, Any] = {}
        self.calibration = Calibration()
        self.rest = Rest(self.layout)
        self.set_mirror_pairs([])
        self.pretrained: list[nn.Parameter] = []
        self.embedding_dropout: nn.Module = nn.Identity()
        self.answers: list[tuple[np.ndarray, np.ndarray]] = []  # probabilities and targets of held-out clips
        self._sums = torch.zeros(3)

    @property
    def reads(self) -> Reads:
        return Reads(self.layout, self.points, self.inputs, cast(Recipes, self.recipes))

    @property
    def condenser(self) -> Condenser | None:
        """The part of preprocessing that training may do once for each clip, if there is one."""
        return None

    def setup(self, stage: str) -> None:
        if isinstance(data := getattr(self.trainer, "datamodule", None), SignData):
            data.serve(self.reads, self.labels, self.condenser)
            if stage == "fit":
                self.study(data.training_landmarks())

    def study(self, clips: Iterable[tuple[str, np.ndarray]]) -> None:
        """From each training clip's label and landmarks, learn what rest is and find the mirror pairs."""
        self.study_traits(*traits_of(self.layout, clips))

    def study_traits(self, labels: list[str], traits: Traits) -> None:
        self.rest = Rest.blank(self.layout).measured(labels, traits["activity"])
        self.set_mirror_pairs(
            find_pairs(labels, torch.from_numpy(traits["hand_paths"])) if self.mirrors else []
        )
        for pair in self.mirror_pairs:
            log.info("%s and %s are mirror images, so their side will tell them apart.", *pair["labels"])

    def set_mirror_pairs(self, pairs: list[Pair]) -> None:
        self.mirror_pairs, usable = pairs, pairs and "landmarks" in self.inputs
        self.choose_side = (
            ChooseSide(self.layout, self.points, self.labels, pairs).to(self.device) if usable else None
        )

    def embed(self, *args: Any, **kwargs: Any) -> Tensor:
        """One vector a clip, as the classifier reads it."""
        raise NotImplementedError

    def forward(self, *args: Tensor, **inputs: Tensor) -> Tensor:
        """Calibrated logits, from the `inputs` in order or by name."""
        inputs |= dict(zip(self.inputs, args, strict=False))
        logits = self.classify(self.embed(**inputs))
        if self.choose_side and not self.training:
            logits = self.choose_side(logits, inputs)
        return logits / self.calibration.temperature

    def classify(self, embedding: Tensor) -> Tensor:
        return self.classifier(self.embedding_dropout(embedding))

    def reset_head(self, labels: Sequence[str]) -> None:
        """Classify into `labels` from now on. Known labels keep their weights."""
        known, old = {label: row for row, label in enumerate(self.labels)}, self.classifier
        self.labels = self.hparams["labels"] = list(map(str, labels))
        self.classifier = new = deepcopy(old)
        nn.Linear.__init__(new, old.in_features, len(labels), old.bias is not None, old.weight.device)
        kept = [row for row, label in enumerate(self.labels) if label in known]
        for theirs, ours in zip(old.parameters(), new.parameters(), strict=True):
            ours.data[kept] = theirs.data[[known[self.labels[row]] for row in kept]]
        self.calibration = Calibration()
        self.set_mirror_pairs([pair for pair in self.mirror_pairs if set(pair["labels"]) <= set(self.labels)])

    def _given(self, batch: Batch) -> Batch:
        return {name: batch[name] for name in self.inputs if name in batch}

    def logits(self, batch: Batch) -> Tensor:
        return self(**self._given(batch))

    def embed_blocks(self, batch: Batch) -> dict[str, Tensor]:
        return {"model": self.embed(**self._given(batch))}

    def explain(self, batches: Iterable[Batch]) -> Explanations:
        """What the model goes by in these held-out clips."""
        return {}

    def penalty(self) -> Tensor | float:
        return 0.0

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """Where the target is -1, for no sign, all classes should be equally likely."""
        logits, smoothing = logits.float(), self.hparams["label_smoothing"]
        named = functional.cross_entropy(
            logits, target.clamp(min=0), reduction="none", label_smoothing=smoothing
        )
        return torch.where(target < 0, -logits.log_softmax(1).mean(1), named).mean()

    def training_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss, and for the curves the signs' summed plain cross-entropy, right answers and number."""
        logits, target = self.logits(batch), batch["target"]
        plain = functional.cross_entropy(logits.detach().float(), target, ignore_index=-1, reduction="sum")
        scores = torch.stack([plain, (logits.argmax(1) == target).float().sum(), (target >= 0).float().sum()])
        return self.loss(logits, target) + self.penalty(), scores

    def on_fit_start(self) -> None:
        self.calibration = Calibration()  # it held for the weights as they were

    def on_train_epoch_start(self) -> None:
        self._sums = torch.zeros(3, device=self.device)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss, scores = self.training_loss(batch)
        self._sums += scores.detach()  # logging each step would cost as much as the step does on a GPU
        return loss

    def on_train_epoch_end(self) -> None:
        loss, top1, clips = self._sums
        self.log_dict({"train/loss": loss / clips, "train/top1": top1 / clips}, sync_dist=True)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.answers.append((self.predict_step(batch).cpu().numpy(), batch["target"].cpu().numpy()))

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def _log_scores(self, stage: str) -> None:
        shares, self.answers = [self.answers] * self.trainer.world_size, []
        if len(shares) > 1:
            torch.distributed.all_gather_object(shares, shares[0])
        probabilities, targets = map(np.concatenate, zip(*chain(*shares), strict=True))
        scores, known = rank_scores(probabilities, targets), targets >= 0
        # No weights can lower the loss of a class that the model lacks.
        scores["loss"] = (
            rank_scores(probabilities[known], targets[known])["log_loss"] if known.any() else np.nan
        )
        self.log_dict(
            {f"{stage}/{name}": scores[name] for name in ("loss", "top1", "top5", "f1")}, sync_dist=True
        )

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def predict_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        return self.logits(batch).float().softmax(1)

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        """The `probabilities`, and from the same pass the `embedding` that the classifier read."""
        read: list[Tensor] = []
        with self.classifier.register_forward_pre_hook(lambda _, given: read.append(given[0])):
            return {"probabilities": self.predict_step(batch), "embedding": read[-1].float()}

    def configure_optimizers(self) -> OptimizerLRScheduler:
        kinds: dict[tuple[float, float, bool], list[nn.Parameter]] = {}
        pretrained, last = set(self.pretrained), set(self.classifier.parameters())
        for parameter in self.parameters():
            rate = self.hparams["lr"] * (PRETRAINED_RATE if parameter in pretrained else 1)
            muon = self.hparams["muon"] and parameter.ndim == 2 and parameter not in last
            kinds.setdefault((rate, self.hparams["weight_decay"] * (parameter.ndim > 1), muon), []).append(
                parameter
            )
        groups = [
            dict(zip(("lr", "weight_decay", "muon"), kind, strict=True), params=own)
            for kind, own in kinds.items()
        ]
        # A fused optimiser unscales gradients itself, too late for Muon and for Lightning's clipping.
        precision = str(self.trainer.precision)
        unfused = precision == "16-mixed" or (self.trainer.gradient_clip_val and "mixed" in precision)
        optimiser = MuonAdamW(groups, fused=not unfused, bf16="16" in precision)
        if self.hparams["schedule"] == "constant":
            return optimiser
        steps = self.trainer.estimated_stepping_batches
        if math.isinf(steps) or steps < 0:
            raise UserError(
                "The cosine schedule needs an end: set `trainer.max_epochs` or `trainer.max_steps`."
            )

        def share(step: int) -> float:
            done = step / max(steps, 1)
            return min((step + 1) / (WARM_UP * steps + 1), 0.5 + 0.5 * math.cos(math.pi * done))

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, share)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["slrzoo"] = {
            "format": FORMAT,
            "class_path": class_path(type(self)),
            "provenance": self.provenance,
            "calibration": self.calibration._asdict(),
            "rest": self.rest.to_dict(),
            "mirror_pairs": self.mirror_pairs,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        facts = checkpoint["slrzoo"]
        self.calibration = Calibration(**facts.get("calibration", {}))
        self.rest = Rest.from_dict(self.layout, facts.get("rest"))
        self.set_mirror_pairs(facts.get("mirror_pairs", []))

    def save(self, path: Path) -> None:
        """Write a checkpoint of the weights, with no Trainer."""
        checkpoint = {"hyper_parameters": dict(self.hparams), "state_dict": self.state_dict()}
        self.on_save_checkpoint(checkpoint)
        SafeCheckpointIO().save_checkpoint(checkpoint, path)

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
        model.on_load_checkpoint(checkpoint)
        return model.to(map_location).eval()
