"""Embedding files, and the dataset that joins several by clip."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from slrzoo.data import SignData
from slrzoo.datasets import SignDataset
from slrzoo.datasets.identity import IDENTITY, from_hashes
from slrzoo.datasets.lineage import Lineage
from slrzoo.errors import UserError, blaming, check_format, some, unknown
from slrzoo.extract.reads import Reads
from slrzoo.io.files import atomic
from slrzoo.layouts import Layout, get_layout
from slrzoo.models.traits import TRAITS, Traits
from slrzoo.workers import Executor, LocalExecutor

FORMAT = 2
MAX_BYTES = 16 * 2**30
# The clip table's columns. Each is the array of the same name with an s.
_COLUMNS = ("path", "label", "signer", "split", "start", "end", "content")
_WEIGHTS = "encoder/"


@dataclass
class Embeddings:
    """`recipe` says how the blocks were made, and `weights` are those of a trained encoder.

    `clips` has a column `encoder_split`: `train` or `val` where the encoder was fitted on the clip.
    """

    clips: pd.DataFrame
    identities: np.ndarray
    blocks: dict[str, np.ndarray]
    recipe: dict[str, Any]
    weights: dict[str, np.ndarray]
    traits: Traits

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {
            "format": FORMAT,
            "blocks": list(self.blocks),
            "recipe": json.dumps(self.recipe),
            "identities": self.identities,
            "groups": self.clips["group"].to_numpy(np.int64),
        }
        for name in (*_COLUMNS, "encoder_split"):
            arrays[f"{name}s"] = self.clips[name].to_numpy(
                {"start": float, "end": float, "content": np.int64}.get(name, str)
            )
        arrays |= (
            self.blocks | self.traits | {_WEIGHTS + name: values for name, values in self.weights.items()}
        )
        with atomic(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Embeddings":
        with blaming(path), np.load(path) as saved:
            if lacking := [name for name in ("format", "blocks", "recipe", "paths") if name not in saved]:
                raise UserError(f"it has no {some(lacking)}, so `slrzoo embed` did not write it")
            check_format("it", saved["format"], FORMAT)
            if sum(member.file_size for member in saved.zip.infolist()) > MAX_BYTES:
                raise UserError(f"it holds more than the limit of {MAX_BYTES // 2**30} GB")
            clips = pd.DataFrame({name: saved[f"{name}s"] for name in (*_COLUMNS, "encoder_split")})
            blocks = {name: saved[name].astype(np.float32, copy=False) for name in saved["blocks"].tolist()}
            for name, block in blocks.items():
                if block.ndim != 2 or len(block) != len(clips):
                    raise UserError(
                        f"its block `{name}` is {list(block.shape)}, where it lists {len(clips)} clips"
                    )
            weights = {
                name.removeprefix(_WEIGHTS): saved[name] for name in saved if name.startswith(_WEIGHTS)
            }
            # Format 1 knew a clip by its content alone.
            identities = (
                saved["identities"].astype(IDENTITY)
                if "identities" in saved
                else from_hashes(saved["contents"])
            )
            clips["group"] = saved.get("groups", saved["contents"])
            traits = {name: saved[name] for name in TRAITS if name in saved}  # format 1 has none
            return cls(clips, identities, blocks, json.loads(str(saved["recipe"])), weights, traits)


def _keys(clips: pd.DataFrame, endings: bool) -> pd.Index:
    paths = clips["path"] if endings else clips["path"].str.replace(r"\.\w+$", "", regex=True)
    cuts = [
        f" from {a} to {b} s" * bool(a == a or b == b)
        for a, b in zip(clips["start"], clips["end"], strict=True)
    ]
    names = paths + pd.Series(cuts, dtype=str)
    # A manifest may list one clip twice, even under two labels.
    return pd.Index(list(zip(names, clips["label"], clips.groupby([names, "label"]).cumcount(), strict=True)))


def _rows_of(first: pd.DataFrame, other: pd.DataFrame, names: str) -> np.ndarray:
    """Where `other` has each clip of `first`. `a.mp4` is `a.npz`, so that extracted landmarks join too."""
    for endings in (True, False):
        ours, theirs = _keys(first, endings), _keys(other, endings)
        if not len(odd := ours.symmetric_difference(theirs)):
            rows = theirs.get_indexer(ours)
            for column in ("signer", "split"):
                if (differ := first[column].to_numpy() != other[column].to_numpy()[rows]).any():
                    raise UserError(f"{names} give {first['path'][differ].iloc[0]} another {column} each.")
            return rows
    examples = some([f"{path} as {label}" for path, label, _ in odd], 4)
    raise UserError(
        f"{names} hold different clips: only one of them has {examples}. Embed one dataset for both."
    )


class EmbeddedClips(SignData):
    """The clips of embedding files, whose vectors stand side by side."""

    def __init__(
        self, files: list[str] | None = None, blocks: list[str] | None = None, **kwargs: Any
    ) -> None:
        """
        Args:
            files: What `slrzoo embed` wrote.
            blocks: The blocks to use; by default all.
        """
        super().__init__(**kwargs)
        if not files or self.root:
            raise UserError("Heads read the files that `slrzoo embed` wrote, and take no `data.root`.")
        self.files: list[Path] = list(map(Path, files))
        self.blocks: list[str] | None = blocks

    @cached_property
    def location(self) -> Path:
        return self.files[0]

    @cached_property
    def parts(self) -> list[Embeddings]:
        """The files, each with its rows in the order of the first."""
        parts = list(map(Embeddings.load, self.files))
        known = [name for part in parts for name in part.blocks]
        for name in self.blocks or ():
            if name not in known:
                raise unknown("block", name, known)
        for path, part in zip(self.files, parts, strict=True):
            rows = _rows_of(parts[0].clips, part.clips, f"{self.location} and {path}")
            part.clips, part.identities = part.clips.iloc[rows].reset_index(drop=True), part.identities[rows]
            order = slice(None) if part is parts[0] else rows  # a slice copies nothing
            part.blocks = {n: block[order] for n, block in part.blocks.items() if n in (self.blocks or known)}
            part.traits = {name: values[order] for name, values in part.traits.items()}
        return parts

    def list_clips(self, root: Path) -> pd.DataFrame:
        return self.parts[0].clips.drop(columns="encoder_split")

    def open(
        self, reads: Reads | None = None, executor: Executor | None = None, seen: Lineage | None = None
    ) -> "EmbeddedDataset":
        return EmbeddedDataset(self, reads, executor or LocalExecutor(), seen)


class EmbeddedDataset(SignDataset):
    """It has vectors where another dataset has landmarks."""

    corpus: EmbeddedClips

    @property
    def parts(self) -> list[Embeddings]:
        return self.corpus.parts

    def read_as(self, reads: Reads) -> Self:
        return self

    @cached_property
    def clips(self) -> pd.DataFrame:
        return self.corpus.listed

    @property
    def licence(self) -> list[str]:
        return [term for part in self.parts for term in part.recipe.get("licence", [])]

    @property
    def inherited(self) -> Lineage:
        return sum((Lineage.from_provenance(part.recipe) for part in self.parts), Lineage())

    def identities(self, clips: pd.DataFrame) -> np.ndarray:
        return self.parts[0].identities[clips.index]

    def traits(self, rows: np.ndarray) -> Traits:
        return {name: values[rows] for part in self.parts for name, values in part.traits.items()}

    @cached_property
    def skipped(self) -> pd.DataFrame:
        return pd.DataFrame(self.parts[0].recipe["skipped"], columns=["path", "reason"])

    @property
    def synthetic(self) -> bool:
        return any(part.recipe["synthetic"] for part in self.parts)

    @cached_property
    def layout(self) -> Layout:
        first, *others = (get_layout(part.recipe["settings"]["layout"]) for part in self.parts)
        if differing := [layout for layout in others if layout.points != first.points]:
            raise UserError(
                f"The files read layouts {first} and {differing[0]}, which no one clip has both of."
            )
        return first

    @property
    def recipes(self) -> Any:
        streams: dict[str, Any] = {}
        for part in self.parts:
            for name, recipe in part.recipe["settings"]["recipes"].items():
                if streams.setdefault(name, recipe) != recipe and name != "landmarks":
                    raise UserError(f"The files made `{name}` with different settings. Give one of them.")
        encoders = [
            {key: part.recipe[key] for key in ("class_path", "settings")} | {"blocks": list(part.blocks)}
            for part in self.parts
        ]
        return streams | {"encoders": encoders}

    def lengths(self, clips: pd.DataFrame) -> np.ndarray:
        return np.ones(len(clips), int)

    def fitted_clips(self, split: str) -> pd.DataFrame:
        by_encoder = np.any([part.clips["encoder_split"] == split for part in self.parts], 0)
        return self.clips[by_encoder | (self.splits["split"] == split)]

    def refuse_leaks(self) -> None:
        """A test clip that an encoder was fitted on would be scored on what it memorised."""
        tested = np.any([self.splitter.split(fold) == "test" for fold in range(len(self.splitter))], 0)
        for path, part in zip(self.corpus.files, self.parts, strict=True):
            if (leaked := tested & (part.clips["encoder_split"] != "")).any():
                raise UserError(
                    f"Protocol `{self.splitter.protocol}` would test on {leaked.sum()} clips that the "
                    f"encoder of {path} was fitted on ({some(part.clips['path'][leaked], 3)}), "
                    "and score too high. Use the split that the encoder was trained under, or an "
                    "encoder trained on other clips."
                )

    @cached_property
    def vectors(self) -> np.ndarray:
        return np.hstack([block for part in self.parts for block in part.blocks.values()])

    def extract_streams(self, reads: Reads) -> dict[str, dict[int, Path]]:
        return {}

    def batch(self, rows: np.ndarray, reads: Reads) -> dict[str, np.ndarray]:
        return {"vectors": self.vectors[rows], **self.traits(rows)}
