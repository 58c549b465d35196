"""The `data` settings: where the clips are, and how they are listed, read and split."""

import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

import pandas as pd

from slrzoo.datasets.dataset import SignDataset
from slrzoo.datasets.lineage import Lineage
from slrzoo.datasets.splits import SplitSettings
from slrzoo.errors import UserError, require_range, some
from slrzoo.extract.reads import Reads
from slrzoo.io import clip_table
from slrzoo.io.aspect import parse_aspect
from slrzoo.io.clip import Source
from slrzoo.io.elan import is_elan, list_elan
from slrzoo.io.files import cache_folder, digest
from slrzoo.io.tables import write_frame
from slrzoo.layouts import get_layout
from slrzoo.workers import Executor, LocalExecutor

log = logging.getLogger(__name__)

if TYPE_CHECKING:
    Root: TypeAlias = str | Path | pd.DataFrame | None
else:  # what a config can hold
    Root = str | None


def saved_manifest(table: pd.DataFrame, columns: dict[str, str] | None = None) -> Path:
    """A DataFrame as a manifest file in the cache, with absolute paths, so that a config can name it."""
    clips = clip_table.list_clips(table, columns)
    clips["path"] = [str(source.path) for source in clip_table.sources(table, clips)]
    if not (path := cache_folder("manifests").absolute() / f"{digest(clips.to_dict('list'))}.csv").exists():
        write_frame(path, clips)
    return path


class Corpus:
    """Clips in `root/<label>/`, in `root/<split>/<label>/`, or listed in `root/manifest.csv`."""

    expected_layout = clip_table.OWN_LAYOUT
    homepage = ""
    licence: tuple[str, ...] = ()

    def __init__(
        self,
        root: Root = None,
        protocol: str | None = None,
        fold: int = 0,
        folds: int = 5,
        test_signers: list[str] | None = None,
        test_fraction: float = 0.2,
        val_fraction: float = 0.1,
        split_seed: int = 0,
        layout: str | None = None,
        aspect: float | str | None = None,
        columns: dict[str, str] | None = None,
        signer_pattern: str | None = None,
        pictures: Literal["photos", "frames"] | None = None,
        engine: str | None = None,
        face: bool | None = None,
        rate: float | None = None,
        shots: int | None = None,
        draw: int = 0,
        tier: str | None = None,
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
            aspect: Frame width / height, such as 16:9, for coordinates that are fractions of an unrecorded
                frame. By default it is estimated for each clip.
            columns: The manifest's names for path, label, signer, split, start and end.
            signer_pattern: A regular expression that finds the signer in each clip's path.
            pictures: Whether a folder of pictures holds photos or one clip's frames, if that cannot be told.
            engine: What extracts landmarks from videos: batched (the default) or mediapipe.
            face: Whether the batched engine finds the face. `fit` skips it unless the model reads it.
            rate: Track only so many frames a second, which is faster and less accurate. By default all.
            shots: Train on only so many clips of each sign, with no validation clips.
            draw: Seeds the choice of those clips.
            tier: The tier that holds the signs, in a folder of ELAN files.
        """
        super().__init__()
        if isinstance(root, pd.DataFrame):
            root, columns = saved_manifest(root, columns), None
        self.root, self.columns, self.signer_pattern = root, columns or {}, signer_pattern
        self.tier = tier
        self.given_layout, self.pictures = get_layout(layout) if layout else None, pictures
        self.aspect, self.engine, self.face = parse_aspect(aspect, "data.aspect"), engine, face
        require_range("`data.rate`", rate or 0, 0, 1000)
        self.rate = rate
        protocol = protocol.lower() if protocol else ("signer" if test_signers else None)
        self.split_settings = SplitSettings(
            protocol, fold, folds, test_signers, test_fraction, val_fraction, split_seed, shots, draw
        )

    def list_clips(self, root: Path) -> pd.DataFrame:
        """The clip table (see `clip_table.clip_table`). A dataset's class overrides this alone."""
        if self.tier or is_elan(root):
            return list_elan(root, self.tier)
        return clip_table.list_clips(root, self.columns, bool(self.signer_pattern), self.pictures)

    @property
    def subset(self) -> object:
        """Tells apart the datasets that one class lists from one folder, so that each keeps its store."""
        return self.tier

    def absent(self, cause: str) -> UserError:
        origin = f" The data comes from {self.homepage}." if self.homepage else ""
        return UserError(f"{cause}. Expected: {self.expected_layout}.{origin}")

    @cached_property
    def location(self) -> Path:
        if self.root is None:
            raise self.absent("Say where the data is with `data.root DIR`")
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
        return clip_table.sources(self.location, self.listed)

    def open(
        self, reads: Reads | None = None, executor: Executor | None = None, seen: Lineage | None = None
    ) -> SignDataset:
        """The clips, as a model that `reads` them needs them. Those that it has `seen` are never held out."""
        return SignDataset(self, reads, executor or LocalExecutor(), seen)
