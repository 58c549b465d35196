"""Batches from the store, and the order in which they come."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler, Sampler

from slrzoo.datasets import SignDataset
from slrzoo.extract.reads import Reads
from slrzoo.io.progress import progress

Batch = dict[str, Tensor]


class Condenser(NamedTuple):
    """A transform that takes batches to one fixed shape, of `clip_bytes` a clip, with nothing random."""

    apply: Callable[[Batch], Batch]
    clip_bytes: int


class ClipBatches(Dataset[Batch]):
    """What a model `reads` of some `clips` of a dataset. A target is -1 where `labels` lacks the class."""

    def __init__(self, dataset: SignDataset, clips: pd.DataFrame, reads: Reads, labels: list[str]) -> None:
        dataset.extract_streams(reads)  # now, and not in each of a loader's workers
        self.dataset, self.reads, self.rows = dataset, reads, clips.index.to_numpy()
        self.targets = pd.Index(labels).get_indexer(clips["label"]).astype(np.int64)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, positions: list[int]) -> Batch:
        """A whole batch at once: the inputs and `target`."""
        arrays = {"target": self.targets[positions], **self.dataset.batch(self.rows[positions], self.reads)}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def in_order(self, size: int, device: torch.device, title: str = "Preparing") -> Iterator[Batch]:
        for start in progress(range(0, len(self), size), title, "batch"):
            batch = self.__getitems__(list(range(start, min(start + size, len(self)))))
            yield {name: values.to(device) for name, values in batch.items()}


class ResidentClips(Dataset[Batch]):
    """Batches joined into one, which stays on its device. A step then costs one lookup."""

    def __init__(self, batches: Iterable[Batch], clips: int) -> None:
        self.tensors: Batch = {}
        done = 0
        for batch in batches:
            self.tensors = self.tensors or {
                name: x.new_empty(clips, *x.shape[1:]) for name, x in batch.items()
            }
            for name, values in batch.items():
                self.tensors[name][done : done + len(values)] = values
            done += len(batch["target"])

    def __len__(self) -> int:
        return len(self.tensors["target"])

    def __getitems__(self, positions: list[int]) -> Batch:
        rows = torch.tensor(positions).to(self.tensors["target"].device, non_blocking=True)
        return {name: values.index_select(0, rows) for name, values in self.tensors.items()}


def as_is(batch: Batch) -> Batch:
    return batch


class ShareSampler(DistributedSampler[int]):
    """One device's share of held-out clips. Unlike torch's sampler it repeats none to even the shares."""

    def __init__(self, clips: int, devices: int, rank: int) -> None:
        super().__init__(range(clips), devices, rank, shuffle=False)  # type: ignore[arg-type]
        self.share = range(rank, clips, devices)

    def __len__(self) -> int:
        return len(self.share)

    def __iter__(self) -> Iterator[int]:
        return iter(self.share)


class EpochSampler(Sampler[int]):
    """Shuffles by seed and epoch alone, so a resumed run draws what the first would have."""

    def __init__(self, clips: int, draws: int, seed: int) -> None:
        self.clips, self.draws, self.seed, self.epoch = clips, draws, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.draws

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        passes = [random.permutation(self.clips) for _ in range(-(-self.draws // self.clips))]
        yield from np.concatenate(passes)[: self.draws].tolist()
