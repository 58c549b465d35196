"""A corpus's clips, read in one layout. Each part is made on first use, and never changes."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from slrzoo.datasets.copies import group_copies
from slrzoo.datasets.lineage import Lineage
from slrzoo.datasets.splits import Splitter
from slrzoo.datasets.store import LandmarkStore
from slrzoo.errors import ClipError, UserError, some
from slrzoo.extract.landmarks import LandmarkReader, usual_layout
from slrzoo.extract.reads import Reads
from slrzoo.extract.recipes import (
    DEFAULT_ENGINE,
    LandmarkRecipe,
    Recipes,
    complete,
    with_engine,
)
from slrzoo.extract.streams import read_stream, stream_batch, stream_files, streams_among
from slrzoo.io.aspect import AUTO
from slrzoo.io.clip import Clip
from slrzoo.io.clip_table import spelt_alike
from slrzoo.io.discovery import is_video
from slrzoo.io.files import digest, natural_order
from slrzoo.layouts import HOLISTIC, Layout
from slrzoo.workers import Executor

if TYPE_CHECKING:
    from slrzoo.datasets.corpus import Corpus

log = logging.getLogger(__name__)

# So much of a dataset is kept in memory once read. The rest is read again each time.
HELD_BYTES = 2 * 2**30
# More clips than this share in another skeleton are part of the dataset, and no stray files.
_STRAY_SHARE = 0.05


@dataclass(eq=False)
class SignDataset:
    """A clip is known by its row in the corpus's listing. `Corpus.open` explains the arguments."""

    corpus: "Corpus"
    reads: Reads | None
    executor: Executor
    seen: Lineage | None
    _files: dict[str, dict[int, Any]] = field(default_factory=dict, init=False, repr=False)
    _held: dict[Path, np.ndarray] = field(default_factory=dict, init=False, repr=False)
    _room: int = field(default=HELD_BYTES, init=False, repr=False)

    def read_as(self, reads: Reads) -> Self:
        """This dataset, or another where a model needs its clips read otherwise."""
        if (
            "store" in vars(self)
            and reads.layout == self.layout
            and reads.recipes.get("landmarks") == self.recipes["landmarks"]
        ):
            return self
        other = replace(self, reads=reads)
        return self if other.reader == self.reader else other

    @cached_property
    def _videos(self) -> list[bool]:
        return [is_video(source.path) for source in self.corpus.sources]

    @cached_property
    def layout(self) -> Layout:
        if layout := self.reads.layout if self.reads else self.corpus.given_layout:
            return layout
        if np.mean(self._videos) >= 0.5:
            return HOLISTIC
        layout = usual_layout(
            [s for s, video in zip(self.corpus.sources, self._videos, strict=True) if not video]
        )
        log.info("Layout: %s.", layout)
        return layout

    @cached_property
    def reader(self) -> LandmarkReader:
        corpus = self.corpus
        recipe: LandmarkRecipe = {"engine": DEFAULT_ENGINE, "face": corpus.face, "aspect": AUTO}
        recipe = self.reads.recipes.get("landmarks", recipe) if self.reads else recipe
        recipe = recipe if corpus.rate is None else recipe | {"rate": corpus.rate}
        recipe = with_engine(recipe, corpus.engine) if corpus.engine else recipe
        extraction = complete(recipe) if any(self._videos) else {}
        return LandmarkReader(self.layout, corpus.aspect or recipe.get("aspect"), extraction, self.executor)

    @cached_property
    def store(self) -> LandmarkStore:
        """Every clip's landmarks. The first use reads the files and extracts the videos."""
        corpus = self.corpus
        name = corpus.list_clips.__qualname__, corpus.subset, corpus.location.resolve()
        return LandmarkStore.open(corpus.sources, self.reader, name)

    @property
    def recipes(self) -> Recipes:
        """How each stream was made, for the checkpoint."""
        recipe = next(filter(None, self.store.recipes), LandmarkRecipe())
        recipe = recipe if self.corpus.rate is None else recipe | {"rate": self.corpus.rate}
        return {
            "landmarks": {**recipe, "aspect": self.reader.aspect, "visibility": self.store.has_visibility}
        }

    @property
    def licence(self) -> list[str]:
        """The terms that a model of these clips inherits."""
        return list(self.corpus.licence)

    @property
    def inherited(self) -> Lineage:
        """What a model of these clips has seen through the models that it builds on."""
        return self.seen or Lineage()

    @property
    def synthetic(self) -> bool:
        return any(recipe.get("engine") == "synthetic" for recipe in self.store.recipes)

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """The clips that cannot be used, each with its `reason`."""
        listed, failures = self.corpus.listed, self.store.failures
        skipped = listed.loc[list(failures)].assign(reason=pd.Series(failures, dtype=str))
        if len(skipped) == len(listed):
            return skipped  # `clips` gives one error for all
        for path, reason in skipped[["path", "reason"]].head(20).itertuples(index=False):
            log.warning("Left out %s: %s.", path, reason)
        if len(skipped) > 20:
            log.warning("Left out %d more clips, which the run's skipped.csv names.", len(skipped) - 20)
        return skipped

    @cached_property
    def readable(self) -> pd.DataFrame:
        """The clips that could be read. Copies and overlapping cuts share a `group`."""
        clips = self.corpus.listed.assign(content=self.store.identities["content"]).drop(
            index=self.skipped.index
        )
        labels = pd.factorize(clips["sign"] if "sign" in clips else clips["label"])[0]
        groups = group_copies(self.identities(clips), labels, self.store.passages[clips.index])
        return clips.assign(group=groups)

    @cached_property
    def clips(self) -> pd.DataFrame:
        """The readable clips, if they can stand for the dataset."""
        clips, skipped = self.readable, self.skipped
        if clips.empty:
            path, reason = skipped.iloc[0][["path", "reason"]]
            raise UserError(f"No clip of {self.corpus.location} can be used. {path}: {reason}.")
        foreign = skipped[skipped["reason"].str.contains(f"layout {self.layout}", regex=False)]
        whole_classes = not foreign["label"].isin(clips["label"]).all()
        if len(foreign) > 1 and (whole_classes or len(foreign) > _STRAY_SHARE * len(clips)):
            path, reason = foreign.iloc[0][["path", "reason"]]
            raise UserError(
                f"{len(foreign)} clips of {self.corpus.location} have another skeleton than the other "
                f"{len(clips)}, and one model reads one. {path}: {reason}. Train on each kind by itself."
            )
        return clips

    def identities(self, clips: pd.DataFrame) -> np.ndarray:
        return self.store.identities[clips.index]

    def lengths(self, clips: pd.DataFrame) -> np.ndarray:
        return self.store.lengths[clips.index]

    def clip(self, row: int) -> Clip:
        return Clip(self.store.gather(np.array([row]), np.arange(len(self.layout)))[0], self.layout)

    @cached_property
    def splitter(self) -> Splitter:
        # On the listing first, so that a wrong setting is refused before hours of reading.
        Splitter(self.corpus.listed, self.corpus.split_settings)
        known = self.seen.fitted_on(self.identities(self.clips)) if self.seen else None
        return Splitter(self.clips, self.corpus.split_settings, known)

    @cached_property
    def splits(self) -> pd.DataFrame:
        """The usable clips, with the `split` of the corpus's fold."""
        split = self.splitter.split(self.corpus.split_settings.fold)
        return self.clips.assign(split=split)

    def clips_in(self, split: str) -> pd.DataFrame:
        return self.splits[self.splits["split"] == split]

    def fitted_clips(self, split: str) -> pd.DataFrame:
        """The clips that shape a model of this fold, as `train` or as `val`."""
        return self.clips_in(split)

    @cached_property
    def labels(self) -> list[str]:
        """The classes of the training clips. Held-out clips have no say in them."""
        labels = sorted(self.clips_in("train")["label"].unique(), key=natural_order)
        if len(labels) < 2:
            raise UserError(
                f"Training needs two classes or more, and {self.corpus.location} gives: {some(labels)}."
            )
        if alike := spelt_alike(self.clips["label"]):
            log.warning("Labels that differ only in letter case are separate classes: %s.", some(alike))
        return labels

    def training_landmarks(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each training clip's label and `[frames, points, 3]`."""
        points = np.arange(len(self.layout))
        for row, label in self.clips_in("train")["label"].items():
            yield label, self.store.gather(np.array([row]), points)[0]

    def extract_streams(self, reads: Reads) -> dict[str, dict[int, Path]]:
        """Make what a model reads beside landmarks, and give each usable clip's file of each stream."""
        found = {}
        for name in streams_among(reads.inputs):
            if (key := digest(name, reads.recipes.get(name))) not in self._files:
                sources = [self.corpus.sources[row] for row in self.clips.index]
                files = stream_files(name, reads.recipes | self.recipes, sources, self.executor)
                if failures := [file for file in files if isinstance(file, ClipError)]:
                    raise UserError(f"{len(failures)} of {len(files)} clips give no `{name}`. {failures[0]}.")
                self._files[key] = dict(zip(self.clips.index, files, strict=True))
            found[name] = self._files[key]
        return found

    def _stream(self, name: str, file: Path) -> np.ndarray:
        if (values := self._held.get(file / name)) is None:
            values = read_stream(file, name)
            if values.nbytes <= self._room:
                self._held[file / name], self._room = values, self._room - values.nbytes
        return values

    def batch(self, rows: np.ndarray, reads: Reads) -> dict[str, np.ndarray]:
        """The inputs that a model `reads` of these clips, padded, by name."""
        arrays, points = {}, np.array(self.layout.indices(reads.points.points))
        if "landmarks" in reads.inputs:
            arrays = {"landmarks": self.store.gather(rows, points), "lengths": self.store.lengths[rows]}
        if "visibility" in reads.inputs:
            arrays["visibility"] = self.store.gather(rows, points, "visibility")[..., 0]
        for name, files in self.extract_streams(reads).items():
            arrays |= stream_batch(name, [self._stream(name, files[row]) for row in rows])
        return arrays
