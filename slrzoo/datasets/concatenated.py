"""Several datasets as one, for pretraining. Each keeps its own labels, signers, splits and score."""

import inspect
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slrzoo.datasets.corpus import Corpus
from slrzoo.datasets.dataset import SignDataset
from slrzoo.datasets.lineage import Lineage
from slrzoo.datasets.settings import corpus_from
from slrzoo.datasets.splits import Splitter, without_leaks
from slrzoo.datasets.store import LandmarkStore
from slrzoo.errors import UserError
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.reads import Reads
from slrzoo.io.clip import Source
from slrzoo.layouts import Layout
from slrzoo.workers import Executor, LocalExecutor

Part = str | dict[str, bool | int | float | str | list[str] | dict[str, str]]


def by_name(roots: list[str]) -> dict[str, str]:
    """Each dataset under the name of its folder, or of its manifest."""
    named: dict[str, str] = {}
    for root in (Path(root).expanduser().absolute() for root in roots):
        name = root.parent.name if root.stem.lower() == "manifest" else root.stem
        named[f"{name}-{len(named) + 1}" if name in named else name] = str(root)
    return named


class Concatenated(Corpus):
    """Labels and signers become `<dataset>/<name>`. The other settings hold for every dataset."""

    def __init__(self, datasets: dict[str, Part] | None = None, **kwargs: Any) -> None:
        """
        Args:
            datasets: By name, each dataset's root, or its own settings with an optional `preset`.
        """
        super().__init__(**kwargs)
        if not datasets or self.root:
            raise UserError("A concatenation takes its folders as `data.datasets`, and no `data.root`.")
        shared = {
            name: value for name, value in kwargs.items() if name in inspect.signature(Corpus).parameters
        }
        self.parts: dict[str, Corpus] = {}
        for name, part in datasets.items():
            own: dict[str, Any] = dict(part) if isinstance(part, dict) else {"root": str(part)}
            self.parts[name] = corpus_from([own.pop("preset")] if "preset" in own else [], shared | own)
        self.licence = tuple(term for part in self.parts.values() for term in part.licence)

    @cached_property
    def location(self) -> Path:
        return Path("+".join(self.parts))

    @cached_property
    def listed(self) -> pd.DataFrame:
        tables = [part.listed.assign(dataset=name) for name, part in self.parts.items()]
        clips = pd.concat(tables, ignore_index=True)
        named = {name: clips["dataset"] + "/" + clips[name] for name in ("path", "label", "signer")}
        named["signer"] = named["signer"].where(clips["signer"] != "", "")
        return clips.assign(sign=clips["label"], **named)

    @cached_property
    def sources(self) -> list[Source]:
        return [source for part in self.parts.values() for source in part.sources]

    def open(
        self, reads: Reads | None = None, executor: Executor | None = None, seen: Lineage | None = None
    ) -> SignDataset:
        return _JoinedDataset(self, reads, executor or LocalExecutor(), seen)


class _JoinedStore(LandmarkStore):
    def __init__(self, stores: list[LandmarkStore]) -> None:
        self.stores, self.starts = stores, np.cumsum([0, *(len(store.lengths) for store in stores[:-1])])
        for name in ("lengths", "identities", "passages"):
            setattr(self, name, np.concatenate([getattr(store, name) for store in stores]))
        self.failures = {
            start + row: reason
            for start, store in zip(self.starts, stores, strict=True)
            for row, reason in store.failures.items()
        }
        self.recipes = [recipe for store in stores for recipe in store.recipes]
        self.has_visibility = any(store.has_visibility for store in stores)

    def gather(self, rows: np.ndarray, points: np.ndarray, stream: str = "landmarks") -> np.ndarray:
        owners, batch = np.searchsorted(self.starts, rows, "right") - 1, None
        for owner in np.unique(owners):
            own = self.stores[owner].gather(rows[owners == owner] - self.starts[owner], points, stream)
            if batch is None:
                batch = np.full((len(rows), self.lengths[rows].max(), *own.shape[2:]), np.nan, np.float32)
            batch[owners == owner, : own.shape[1]] = own
        return np.asarray(batch)


class _JoinedSplitter(Splitter):
    def __init__(self, clips: pd.DataFrame, parts: list[Splitter]) -> None:
        if len({len(part) for part in parts}) > 1:
            raise UserError("The datasets have different numbers of folds. Use protocol signer_kfold.")
        self.clips, self.parts = clips, parts
        self.protocol = parts[0].protocol if len({part.protocol for part in parts}) == 1 else "mixed"

    def __len__(self) -> int:
        return len(self.parts[0])

    def split(self, fold: int) -> np.ndarray:
        return without_leaks(np.concatenate([part.split(fold) for part in self.parts]), self.clips["group"])


class _JoinedDataset(SignDataset):
    corpus: Concatenated

    @cached_property
    def parts(self) -> list[SignDataset]:
        """All in the layout of the model, or else of the first."""
        first, *others = (
            part.open(self.reads, self.executor, self.seen) for part in self.corpus.parts.values()
        )
        return [first, *(replace(o, reads=self.reads or Reads(first.layout, first.layout)) for o in others)]

    @cached_property
    def layout(self) -> Layout:
        return self.parts[0].layout

    @cached_property
    def reader(self) -> LandmarkReader:
        return self.parts[0].reader

    @cached_property
    def store(self) -> LandmarkStore:
        # A dataset none of whose clips fit the layout stops the run here.
        return _JoinedStore([part.store for part in self.parts if len(part.clips)])

    @cached_property
    def splitter(self) -> Splitter:
        return _JoinedSplitter(self.clips, [part.splitter for part in self.parts])
