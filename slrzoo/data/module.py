"""The DataModule: batches of a dataset."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler

from slrzoo.data.batches import (
    Batch,
    ClipBatches,
    Condenser,
    EpochSampler,
    ResidentClips,
    ShareSampler,
    as_is,
)
from slrzoo.datasets import Corpus, SignDataset
from slrzoo.datasets.corpus import Root
from slrzoo.datasets.dataset import HELD_BYTES
from slrzoo.errors import require_range
from slrzoo.extract.reads import Reads
from slrzoo.extract.recipes import Recipes
from slrzoo.layouts import Layout

# However few the clips, an epoch shows each at most so often.
MOST_REPEATS = 32


class SignData(Corpus, LightningDataModule):
    """Clips in `root/<label>/`, in `root/<split>/<label>/`, or listed in `root/manifest.csv`."""

    def __init__(
        self,
        root: Root = None,
        *,
        batch_size: int = 64,
        min_batches: int = 0,
        num_workers: int = 0,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            root: The dataset's folder, or its manifest.
            batch_size: Clips a batch.
            min_batches: An epoch repeats a small training set until it has this many batches.
            num_workers: Processes that assemble batches.
        """
        super().__init__(root=root, **kwargs)
        require_range("`data.batch_size`", batch_size, 1)
        require_range("`data.num_workers`", num_workers, 0)
        self.batch_size, self.min_batches, self.num_workers = batch_size, min_batches, num_workers
        self._served: tuple[Reads, list[str], Condenser | None] | None = None

    @cached_property
    def dataset(self) -> SignDataset:
        return self.open()

    @property
    def labels(self) -> list[str]:
        return self.dataset.labels

    @property
    def layout(self) -> Layout:
        return self.dataset.layout

    @property
    def recipes(self) -> Recipes:
        return self.dataset.recipes

    def clips_in(self, split: str) -> pd.DataFrame:
        return self.dataset.clips_in(split)

    def training_landmarks(self) -> Iterator[tuple[str, np.ndarray]]:
        return self.dataset.training_landmarks()

    def serve(self, reads: Reads, labels: list[str], condenser: Condenser | None = None) -> None:
        """A model calls this as a Trainer sets it up, to say what its batches must hold."""
        self.dataset, self._served = self.dataset.read_as(reads), (reads, labels, condenser)

    def _batches(self, split: str) -> ClipBatches:
        reads, labels, _ = self._served or (Reads(self.layout, self.layout), self.labels, None)
        return ClipBatches(self.dataset, self.clips_in(split), reads, labels)

    def _loader(self, clips: Dataset[Batch], sampler: Sampler[int] | None, workers: int) -> DataLoader[Batch]:
        return DataLoader(
            clips,
            batch_size=self.batch_size,
            sampler=sampler,
            collate_fn=as_is,  # type: ignore[arg-type]
            num_workers=workers,
            persistent_workers=workers > 0,
            generator=torch.Generator(),  # leaves the global generator to the model
        )

    def _held_out(self, split: str) -> DataLoader[Batch]:
        clips, trainer, sampler = self._batches(split), self.trainer, None
        if trainer and trainer.world_size > 1:
            sampler = ShareSampler(len(clips), trainer.world_size, trainer.global_rank)
        return self._loader(clips, sampler, self.num_workers)

    def train_dataloader(self) -> DataLoader[Batch]:
        clips = self._batches("train")
        draws = max(len(clips), min(self.min_batches * self.batch_size, MOST_REPEATS * len(clips)))
        # A last batch of one or two clips would give batch norm and the optimiser a wild step.
        draws += -draws % self.batch_size if draws > self.batch_size else 0
        sampler = EpochSampler(len(clips), draws, torch.initial_seed())
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        room = torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else HELD_BYTES
        if (condenser := self._served and self._served[2]) and len(clips) * condenser.clip_bytes <= room:
            condensed = map(condenser.apply, clips.in_order(self.batch_size, device))
            return self._loader(ResidentClips(condensed, len(clips)), sampler, 0)
        return self._loader(clips, sampler, self.num_workers)

    def val_dataloader(self) -> DataLoader[Batch] | list[DataLoader[Batch]]:
        return self._held_out("val") if len(self.clips_in("val")) else []

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._held_out("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self._held_out("test")
