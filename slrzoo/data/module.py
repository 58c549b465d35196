"""The base DataModule: a folder of clips or a manifest."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler

from slrzoo.data.batches import (
    HELD_BYTES,
    Batch,
    ClipDataset,
    Condenser,
    EpochSampler,
    ResidentClips,
    ShareSampler,
    as_is,
)
from slrzoo.datasets.splits import Splitter, default_protocol
from slrzoo.datasets.store import LandmarkStore
from slrzoo.errors import ClipError, UserError, require_range, some
from slrzoo.extract.landmarks import LandmarkReader, usual_layout
from slrzoo.extract.reads import Reads
from slrzoo.extract.recipes import DEFAULT_ENGINE, Recipe, complete, with_engine
from slrzoo.extract.streams import stream_files, streams_among
from slrzoo.io import clip_table
from slrzoo.io.clip import Source
from slrzoo.io.discovery import is_video
from slrzoo.io.files import digest, natural_order
from slrzoo.layouts import HOLISTIC, Layout, get_layout
from slrzoo.workers import Executor, LocalExecutor

log = logging.getLogger(__name__)
# However few the clips, an epoch shows each at most so often.
MOST_REPEATS = 32


class SignData(LightningDataModule):
    """Clips in `root/<label>/`, in `root/<split>/<label>/`, or listed in `root/manifest.csv`."""

    expected_layout = clip_table.OWN_LAYOUT
    homepage = ""

    def __init__(
        self,
        root: str | None = None,
        protocol: str | None = None,
        fold: int = 0,
        folds: int = 5,
        test_signers: list[str] | None = None,
        test_fraction: float = 0.2,
        val_fraction: float = 0.1,
        split_seed: int = 0,
        layout: str | None = None,
        aspect: float | None = None,
        columns: dict[str, str] | None = None,
        signer_pattern: str | None = None,
        engine: str | None = None,
        face: bool | None = None,
        batch_size: int = 64,
        min_batches: int = 0,
        num_workers: int = 0,
    ) -> None:
        """
        Args:
            root: The dataset's folder, or its manifest.
            protocol: official, signer, loso, signer_kfold, kfold, random or all. By default official
                where there is a split, else signer where signers are known, else random.
            fold: Which fold to train, from 0.
            folds: How many folds kfold and signer_kfold make.
            test_signers: The signers to hold out under protocol signer.
            test_fraction: The share of signers (signer) or of clips (random) to hold out.
            val_fraction: The share of the training side that validates, unless the dataset has its own.
            split_seed: Seeds the splits alone, so that runs with other seeds share them.
            layout: A built-in layout or a YAML file, where the clips name none.
            aspect: Frame width / height, for coordinates that are fractions of an unrecorded frame.
            columns: The manifest's names for path, label, signer, split, start and end.
            signer_pattern: A regular expression that finds the signer in each clip's path.
            engine: What extracts landmarks from videos: batched (the default) or mediapipe.
            face: Whether the batched engine finds the face. `fit` skips it unless the model reads it.
            batch_size: Clips a batch.
            min_batches: An epoch repeats a small training set until it has this many batches.
            num_workers: Processes that assemble batches.
        """
        super().__init__()
        require_range("--data.batch_size", batch_size, 1)
        require_range("--data.split_seed", split_seed, 0)
        require_range("--data.num_workers", num_workers, 0)
        require_range("--data.aspect", aspect if aspect is not None else 1, 0.1, 10)
        self.root, self.fold, self.signer_pattern = root, fold, signer_pattern
        self.columns, self.aspect = columns or {}, aspect
        self.batch_size, self.min_batches, self.num_workers = batch_size, min_batches, num_workers
        self._protocol = protocol.lower() if protocol else ("signer" if test_signers else None)
        self._split_settings = (folds, test_signers, test_fraction, val_fraction, split_seed)
        self._layout = get_layout(layout) if layout else None
        self._engine = engine
        self._recipe: Recipe = {"engine": engine or DEFAULT_ENGINE, "face": face}
        self.executor: Executor = LocalExecutor()
        self._stream_files: dict[str, dict[int, Any]] = {}

    def list_clips(self, root: Path) -> pd.DataFrame:
        """The clip table (see `clip_table.clip_table`). A dataset's class overrides this alone."""
        manifest = clip_table.find_manifest(root)
        return (
            clip_table.read_manifest(manifest, self.columns)
            if manifest
            else clip_table.read_folders(root, bool(self.signer_pattern))
        )

    @property
    def subset(self) -> object:
        """Tells apart the datasets that one class lists from one folder, so that each keeps its store."""
        return None

    def absent(self, cause: str) -> UserError:
        origin = f" The data comes from {self.homepage}." if self.homepage else ""
        return UserError(f"{cause}. Expected: {self.expected_layout}.{origin}")

    @cached_property
    def location(self) -> Path:
        if self.root is None:
            raise self.absent("Say where the data is with --data.root DIR")
        if not (path := Path(self.root).expanduser()).exists():
            raise self.absent(f"The folder {path} does not exist")
        return path

    @cached_property
    def listed(self) -> pd.DataFrame:
        """Every clip that the dataset lists, readable or not."""
        clips = self.list_clips(self.location)
        if self.signer_pattern:
            clips["signer"] = clip_table.signers_from_paths(clips["path"].tolist(), self.signer_pattern)
        # Taken for two people, Ana would be an unseen signer to a model that trained on ana.
        if alike := clip_table.spelt_alike(clips["signer"]):
            log.warning("Signers that differ only in letter case count as one: %s.", some(alike))
            clips["signer"] = clips["signer"].groupby(clips["signer"].str.casefold()).transform("first")
        return clips

    @cached_property
    def sources(self) -> list[Source]:
        return clip_table.sources(
            self.location.parent if self.location.is_file() else self.location, self.listed
        )

    def read_for(self, layout: Layout, recipes: dict[str, Any]) -> None:
        """Read clips as an existing model needs them. Call this before anything is read."""
        self._layout, self._recipe = layout, recipes.get("landmarks", {})
        if self._engine:
            self._recipe = with_engine(self._recipe, self._engine)
        self.aspect = self.aspect or self._recipe.get("aspect")

    def read_in(self, layout: Layout) -> None:
        """Map the clips to this layout. Call this before anything is read."""
        self._layout = layout

    @cached_property
    def _videos(self) -> int:
        return sum(is_video(source.path) for source in self.sources)

    @cached_property
    def layout(self) -> Layout:
        if self._layout:
            return self._layout
        if 2 * self._videos >= len(self.sources):
            return HOLISTIC
        layout = usual_layout([source for source in self.sources if not is_video(source.path)])
        log.info("Layout: %s.", layout)
        return layout

    @cached_property
    def reader(self) -> LandmarkReader:
        return LandmarkReader(
            self.layout, self.aspect, complete(self._recipe) if self._videos else {}, self.executor
        )

    @cached_property
    def store(self) -> LandmarkStore:
        """Every clip's landmarks. The first use reads the files and extracts the videos."""
        return LandmarkStore.open(
            self.sources, self.reader, (type(self).__name__, self.subset, self.location.resolve())
        )

    @property
    def recipes(self) -> dict[str, Any]:
        """How each stream was made, for the checkpoint."""
        recipe = next(filter(None, self.store.recipes), {})
        return {"landmarks": {**recipe, "aspect": self.aspect, "visibility": self.store.has_visibility}}

    @property
    def synthetic(self) -> bool:
        return any(recipe.get("engine") == "synthetic" for recipe in self.store.recipes)

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """The clips that cannot be used, each with its `reason`."""
        skipped = self.listed.loc[list(self.store.failures)].assign(reason=list(self.store.failures.values()))
        if len(skipped) == len(self.listed):
            return skipped  # `clips` gives one error for all
        for path, reason in skipped[["path", "reason"]].head(20).itertuples(index=False):
            log.warning("Left out %s: %s.", path, reason)
        if len(skipped) > 20:
            log.warning("Left out %d more clips, which the run's skipped.csv names.", len(skipped) - 20)
        return skipped

    @cached_property
    def clips(self) -> pd.DataFrame:
        """The usable clips, indexed by their row in the store. Copies of a clip share a `content`."""
        clips = self.listed.assign(content=self.store.contents).drop(index=self.skipped.index)
        if clips.empty:
            path, reason = self.skipped.iloc[0][["path", "reason"]]
            raise UserError(f"No clip of {self.location} can be used. {path}: {reason}.")
        return clips

    @property
    def protocol(self) -> str:
        return self._protocol or default_protocol(self.listed)

    @cached_property
    def splitter(self) -> Splitter:
        # On the listing first, so that a wrong setting is refused before hours of reading.
        Splitter(self.listed, self.protocol, *self._split_settings)
        return Splitter(self.clips, self.protocol, *self._split_settings)

    @cached_property
    def splits(self) -> pd.DataFrame:
        """The usable clips, with the `split` of this fold."""
        split = self.splitter.split(self.fold)
        return self.clips.assign(split=split)

    def clips_in(self, split: str) -> pd.DataFrame:
        return self.splits[self.splits["split"] == split]

    @cached_property
    def labels(self) -> list[str]:
        """The classes of the training clips. Held-out clips have no say in them."""
        labels = sorted(self.clips_in("train")["label"].unique(), key=natural_order)
        if len(labels) < 2:
            raise UserError(f"Training needs two classes or more, and {self.location} gives: {some(labels)}.")
        if alike := clip_table.spelt_alike(self.clips["label"]):
            log.warning("Labels that differ only in letter case are separate classes: %s.", some(alike))
        return labels

    def lengths(self, clips: pd.DataFrame) -> np.ndarray:
        return self.store.lengths[clips.index]

    def fitted_clips(self, split: str) -> pd.DataFrame:
        """The clips that shaped a model of this fold, as `train` or as `val`."""
        return self.clips_in(split)

    def prepare_streams(self, model: Any) -> dict[str, dict[int, Path]]:
        """Extract what `model` reads beside landmarks, and give each usable clip's file of each stream."""
        found = {}
        for name in streams_among(getattr(model, "inputs", ())):
            if (key := digest(name, model.recipes[name])) not in self._stream_files:
                sources = [self.sources[row] for row in self.clips.index]
                files = stream_files(name, {**model.recipes, **self.recipes}, sources, self.executor)
                if failures := [file for file in files if isinstance(file, ClipError)]:
                    raise UserError(f"{len(failures)} of {len(files)} clips give no `{name}`. {failures[0]}.")
                self._stream_files[key] = dict(zip(self.clips.index, files, strict=True))
            found[name] = self._stream_files[key]
        return found

    def loader(
        self, clips: pd.DataFrame, model: Any = None, sampler: Sampler[int] | None = None
    ) -> DataLoader[Batch]:
        """Batches of these clips, with the classes of `model` and only the points that it reads."""
        if getattr(model, "layout", self.layout).points != self.layout.points:
            raise UserError(f"The model reads layout {model.layout}, and the data has {self.layout}.")
        labels = model.labels if hasattr(model, "labels") else self.labels
        dataset = ClipDataset(
            self.store,
            rows=clips.index.to_numpy(),
            targets=pd.Index(labels).get_indexer(clips["label"]).astype(np.int64),
            points=np.array(self.layout.indices(getattr(model, "points", self.layout).points)),
            inputs=getattr(model, "inputs", ("landmarks",)),
            files=self.prepare_streams(model),
        )
        return self._batches(dataset, sampler, self.num_workers)

    def serve(self, reads: Reads, labels: list[str], condenser: Condenser | None = None) -> None:
        """A model calls this as a Trainer sets it up, to say what its batches must hold."""
        self._served = reads, labels, condenser

    def _batches(
        self, dataset: Dataset[Batch], sampler: Sampler[int] | None, workers: int
    ) -> DataLoader[Batch]:
        return DataLoader(
            dataset,
            batch_size=self.batch_size,
            sampler=sampler,
            collate_fn=as_is,  # type: ignore[arg-type]
            num_workers=workers,
            persistent_workers=workers > 0,
            generator=torch.Generator(),  # leaves the global generator to the model
        )

    def _loader_for(self, split: str, sampler: Sampler[int] | None = None) -> DataLoader[Batch]:
        clips, trainer = self.clips_in(split), self.trainer
        if sampler is None and trainer and trainer.world_size > 1:
            sampler = ShareSampler(len(clips), trainer.world_size, trainer.global_rank)
        return self.loader(clips, trainer and trainer.lightning_module, sampler)

    def _resident(self, clips: pd.DataFrame, model: Any) -> ResidentClips | None:
        """The clips as the model condenses them, on its device, if it can and they fit."""
        if not getattr(model, "condenses", False):
            return None
        room = torch.cuda.mem_get_info(model.device)[0] // 4 if model.device.type == "cuda" else HELD_BYTES
        if len(clips) * model.pipeline.condensed_frames * len(model.points) * 16 > room:
            return None
        batches = (
            {name: x.to(model.device) for name, x in batch.items()} for batch in self.loader(clips, model)
        )
        return ResidentClips(map(model.condense, batches), len(clips))

    def train_dataloader(self) -> DataLoader[Batch]:
        clips = self.clips_in("train")
        draws = max(len(clips), min(self.min_batches * self.batch_size, MOST_REPEATS * len(clips)))
        # A last batch of one or two clips would give batch norm and the optimiser a wild step.
        draws += -draws % self.batch_size if draws > self.batch_size else 0
        sampler = EpochSampler(len(clips), draws, torch.initial_seed())
        if resident := self._resident(clips, self.trainer and self.trainer.lightning_module):
            return self._batches(resident, sampler, 0)
        return self._loader_for("train", sampler)

    def val_dataloader(self) -> DataLoader[Batch] | list[DataLoader[Batch]]:
        return self._loader_for("val") if len(self.clips_in("val")) else []

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._loader_for("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self._loader_for("test")
