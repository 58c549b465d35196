"""Batches from the store, and the order in which they come."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler, Sampler

from slrzoo.datasets.store import LandmarkStore
from slrzoo.extract.streams import read_stream, stream_batch

Batch = dict[str, Tensor]
# So much of a dataset is kept in memory once read. The rest is read again each time.
HELD_BYTES = 2 * 2**30


class Condenser(NamedTuple):
    """A transform that takes batches to one fixed shape, of `clip_bytes` a clip, with nothing random."""

    apply: Callable[[Batch], Batch]
    clip_bytes: int


@dataclass
class ClipDataset(Dataset[Batch]):
    """Clips by their `rows` in the store. A target is -1 where the model lacks the clip's class.

    `files` has, for each stream other than the landmarks, the file of each row.
    """

    store: LandmarkStore
    rows: np.ndarray
    targets: np.ndarray
    points: np.ndarray
    inputs: Collection[str]
    files: Mapping[str, Mapping[int, Path]]

    def __post_init__(self) -> None:
        self._held: dict[tuple[str, int], np.ndarray] = {}
        self._room = HELD_BYTES

    def __len__(self) -> int:
        return len(self.rows)

    def _stream(self, name: str, row: int) -> np.ndarray:
        if (values := self._held.get((name, row))) is None:
            values = read_stream(self.files[name][row], name)
            if values.nbytes <= self._room:
                self._held[name, row], self._room = values, self._room - values.nbytes
        return values

    def __getitems__(self, positions: list[int]) -> Batch:
        """A whole batch at once: the `inputs` and `target`."""
        rows = self.rows[positions]
        arrays = {"target": self.targets[positions]}
        if "landmarks" in self.inputs:
            arrays |= {"landmarks": self.store.gather(rows, self.points), "lengths": self.store.lengths[rows]}
        if "visibility" in self.inputs:
            arrays["visibility"] = self.store.gather(rows, self.points, "visibility")[..., 0]
        for name in self.files:
            arrays |= stream_batch(name, [self._stream(name, row) for row in rows])
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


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
