"""A dataset's landmarks, read once into one memory-mapped file in the cache."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock

from slrzoo.datasets.identity import IDENTITY, PASSAGES, identify, passages
from slrzoo.errors import ClipError
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.recipes import LandmarkRecipe
from slrzoo.io.clip import Clip, Source
from slrzoo.io.files import atomic, cache_folder, digest, file_stamp
from slrzoo.io.progress import progress

# Raise this when the store's form, or what any reader returns, changes.
VERSION = 6
_CHANNELS = {"landmarks": 3, "visibility": 1}


def _stamps(sources: Iterable[Source]) -> str:
    """Changes whenever a clip does, without reading any."""
    hashed = hashlib.sha256()
    for source in sources:
        try:
            folder = os.path.isdir(source.file)  # noqa: PTH112 (a Path for each of 100,000 clips is slow)
            files = sorted(entry.path for entry in os.scandir(source.file)) if folder else [source.file]
            stamps = [(file, file_stamp(file)) for file in files]
        except OSError:
            stamps = []
        hashed.update(repr((*source, stamps)).encode())
    return hashed.hexdigest()


class LandmarkStore:
    """Each clip is kept as `[points, frames, channels]`, without the points that it never shows.

    A model reads a tenth of the holistic points, and so touches a tenth of the pages.
    """

    def __init__(self, stem: Path) -> None:
        self.path = stem.with_suffix(".f32")
        with np.load(stem.with_suffix(".npz")) as index:
            self.lengths: np.ndarray = index["lengths"]
            self.identities: np.ndarray = index["identities"]
            self.passages: np.ndarray = index["passages"]
            self._offsets = {stream: index[f"{stream}_offsets"] for stream in _CHANNELS}
            self._shown = {stream: index[f"{stream}_shown"] for stream in _CHANNELS}
            details = json.loads(str(index["details"]))
        self.failures: dict[int, str] = {int(row): why for row, why in details["failures"].items()}
        self.recipes: list[LandmarkRecipe] = details["recipes"]
        self._doubtful: list[int] = details["doubtful"]
        self.has_visibility = bool(self._shown["visibility"].any())

    @classmethod
    def open(cls, sources: Sequence[Source], reader: LandmarkReader, dataset: object) -> "LandmarkStore":
        """The store of these sources, packed now if need be. It replaces older ones of `dataset`."""
        folder = cache_folder("stores") / digest(dataset, reader)
        folder.mkdir(parents=True, exist_ok=True)
        stem = folder / digest(VERSION, _stamps(sources))
        with FileLock(folder.with_suffix(".lock")):
            packed = stem.with_suffix(".npz").exists() and stem.with_suffix(".f32").exists()
            store = cls(stem) if packed else None
            # A clip that failed for a reason that may pass is tried again.
            again = reader.read_all([sources[row] for row in store._doubtful] if store else [])
            if store is None or any(isinstance(clip, Clip) for clip in again):
                for outdated in folder.iterdir():
                    outdated.unlink()
                _pack(
                    stem, sources, progress(reader.read_all(sources), "Reading clips", "clip", len(sources))
                )
                store = cls(stem)
            if store.lengths.any():
                _ = store._values  # mapped under the lock, before another process can replace the file
            return store

    @cached_property
    def _values(self) -> np.ndarray:
        return np.asarray(np.memmap(self.path, np.float32, "r"))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_values"}

    def gather(self, rows: np.ndarray, points: np.ndarray, stream: str = "landmarks") -> np.ndarray:
        """These points of these clips, padded with NaN: `[clips, frames, points, channels]`."""
        lengths, channels = self.lengths[rows], _CHANNELS[stream]
        shown = np.unpackbits(self._shown[stream][rows], axis=1)
        places, counts = shown.cumsum(1, dtype=np.intp)[:, points] - 1, shown.sum(1, dtype=np.intp)
        wanted = shown[:, points].astype(bool)
        batch = np.full((len(rows), lengths.max(), len(points), channels), np.nan, np.float32)
        # Moving a point as one item is several times faster than moving its three numbers.
        item = np.dtype((np.void, 4 * channels))
        items = batch.view(item)[..., 0]
        for clip, (offset, frames, count) in enumerate(
            zip(self._offsets[stream][rows], lengths, counts, strict=True)
        ):
            stored = (
                self._values[offset : offset + count * frames * channels].view(item).reshape(count, frames)
            )
            items[clip, :frames, wanted[clip]] = stored[places[clip, wanted[clip]]]
        return batch


def _append(file: BinaryIO, values: np.ndarray) -> tuple[int, np.ndarray]:
    """Write `[frames, points, channels]`; give its offset, and which points it shows."""
    shown, offset = ~np.isnan(values[..., 0]).all(0), file.tell() // 4
    file.write(values.transpose(1, 0, 2)[shown].astype(np.float32).tobytes())
    return offset, np.packbits(shown)


def _pack(stem: Path, sources: Sequence[Source], clips: Iterable[Clip | ClipError]) -> None:
    failures, doubtful, recipes = {}, [], []
    lengths, identities = np.zeros(len(sources), int), np.zeros(len(sources), IDENTITY)
    hashes = np.zeros((len(sources), PASSAGES), np.uint64)
    placed: dict[str, dict[int, tuple[int, np.ndarray]]] = {stream: {} for stream in _CHANNELS}
    with atomic(stem.with_suffix(".f32")) as partial, partial.open("wb") as file:
        for row, clip in enumerate(clips):
            if isinstance(clip, ClipError):
                failures[row] = clip.reason
                doubtful += [row] * clip.transient
                continue
            placed["landmarks"][row] = _append(file, clip.landmarks)
            if clip.visibility is not None:
                placed["visibility"][row] = _append(file, clip.visibility[..., None])
            lengths[row], identities[row] = len(clip.landmarks), identify(sources[row], clip)
            hashes[row] = passages(clip)
            if clip.recipe not in recipes:
                recipes.append(clip.recipe)
    index: dict[str, Any] = {"lengths": lengths, "identities": identities, "passages": hashes}
    width = max((len(shown) for _, shown in placed["landmarks"].values()), default=0)
    for stream, records in placed.items():
        offsets = index[f"{stream}_offsets"] = np.zeros(len(lengths), np.int64)
        bits = index[f"{stream}_shown"] = np.zeros((len(lengths), width), np.uint8)
        for row, record in records.items():
            offsets[row], bits[row] = record
    details = {"failures": failures, "recipes": recipes, "doubtful": doubtful}
    with atomic(stem.with_suffix(".npz")) as partial:
        np.savez(partial, details=json.dumps(details), **index)
