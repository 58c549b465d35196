"""What a training run adds to the stock Trainer."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint

from slrzoo.errors import UserError
from slrzoo.io.progress import progress

log = logging.getLogger(__name__)
Epoch = dict[str, float]
# Weights of a network that learns stay far below this.
_LARGEST_WEIGHT = 1e3


class SeedEachEpoch(Callback):
    """Makes an epoch's randomness depend on its number alone, so a resumed run ends as the first would."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        sequence = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        torch.manual_seed(int(sequence.generate_state(1)[0]))


class EpochBar(Callback):
    """Progress within an epoch, on stderr."""

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar = progress(
            None, f"Epoch {trainer.current_epoch + 1}", "batch", int(trainer.num_training_batches)
        )

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        self.bar.update(trainer.is_global_zero)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar.close()


class RunRecorder(Checkpoint):
    """Keeps the learning curves, `last.ckpt`, and `best.ckpt`."""

    def __init__(
        self, folder: Path, stop_when: Callable[[list[Epoch]], bool] | None = None, validation_clips: int = 0
    ) -> None:
        self.folder, self.stop_when, self.validation_clips = folder, stop_when, validation_clips
        self.on_epoch: Callable[[list[Epoch]], None] | None = None
        self.history: list[Epoch] = []
        self.best_epoch, self.seconds = 0, 0.0

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "best_epoch": self.best_epoch, "seconds": self.seconds}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.best_epoch, self.seconds = state["history"], state["best_epoch"], state["seconds"]

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._began, self._validated = time.perf_counter(), False

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._validated = True

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        stages = ("train/", "val/") if self._validated else ("train/",)
        scores = {
            name: float(value) for name, value in trainer.callback_metrics.items() if name.startswith(stages)
        }
        if not np.isfinite(scores.get("train/loss", 0)):
            raise UserError("Training diverged: the loss is not finite. Lower `model.lr`.")
        self.seconds += time.perf_counter() - self._began
        # The training loss of a very short first epoch is that of the untrained network.
        loss = min(scores.get("train/loss", 0), scores.get("val/loss", np.inf))
        marks = {"diverged": 1.0} if _has_diverged(module, loss) else {}
        self.history.append({"epoch": trainer.current_epoch, **scores, **marks})
        if not marks and self._as_good_as_any():
            self.best_epoch = trainer.current_epoch
            trainer.save_checkpoint(self.folder / "best.ckpt", weights_only=True)
        trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)
        if trainer.is_global_zero:
            shown = [name for name in ("train/loss", "val/loss", "val/top1") if name in scores]
            total = f"/{trainer.max_epochs}" if (trainer.max_epochs or 0) > 0 else ""
            line = "  ".join(f"{name} {scores[name]:.3f}" for name in shown)
            log.info("Epoch %d%s  %s  %.0f s", trainer.current_epoch + 1, total, line, self.seconds)
        if self.on_epoch:
            self.on_epoch(self.history)
        self._stop_if_due(trainer)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._stop_if_due(trainer)  # a run may have been killed just as it was to stop

    def _as_good_as_any(self) -> bool:
        """A few validation clips favour some early epoch by luck, so a later one wins a near tie."""
        best = max(epoch.get("val/top1", -1) for epoch in self.history if not epoch.get("diverged"))
        error = np.sqrt(max(best * (1 - best), 0) / max(self.validation_clips, 1))
        return bool(self.history[-1].get("val/top1", -1) >= best - error)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.history and all(epoch.get("diverged") for epoch in self.history):
            raise UserError("Training diverged: every epoch did far worse than chance. Lower `model.lr`.")

    def _stop_if_due(self, trainer: Trainer) -> None:
        if self.history and self.stop_when and self.stop_when(self.history):
            trainer.should_stop = True


def _has_diverged(module: Any, loss: float) -> bool:
    largest = torch.stack(
        [weights.detach().abs().max() for weights in module.parameters() if weights.numel()]
    )
    return loss > 2 * np.log(len(module.labels)) + 2 or not largest.max() < _LARGEST_WEIGHT
