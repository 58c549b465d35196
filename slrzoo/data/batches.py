"""Batches from the store, and the order in which they come."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler, Sampler

from slrzoo.data.store import LandmarkStore

Batch = dict[str, Tensor]


@dataclass
class ClipDataset(Dataset[Batch]):
    """Clips by their `rows` in the store. A target is -1 where the model lacks the clip's class."""

    store: LandmarkStore
    rows: np.ndarray
    targets: np.ndarray
    points: np.ndarray
    with_visibility: bool

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, positions: list[int]) -> Batch:
        """A whole batch at once: `landmarks`, `lengths`, `target` and, if asked, `visibility`."""
        rows = self.rows[positions]
        arrays = {
            "landmarks": self.store.gather(rows, self.points),
            "lengths": self.store.lengths[rows],
            "target": self.targets[positions],
        }
        if self.with_visibility:
            arrays["visibility"] = self.store.gather(rows, self.points, "visibility")[..., 0]
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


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
