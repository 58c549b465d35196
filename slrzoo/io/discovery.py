"""Tell what is a clip, and of which kind, by names alone wherever possible."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from slrzoo.errors import UserError
from slrzoo.io.clip import check_bytes, check_frames
from slrzoo.io.files import entries, suffix

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".webm", ".mkv", ".avi", ".gif", ".mpg", ".mpeg", ".wmv", ".3gp")
LANDMARK_SUFFIXES = (".npy", ".npz", ".parquet", ".pose", ".mat", ".csv")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
OPENPOSE_ENDING = "_keypoints.json"
CLIP_KINDS = f"videos, folders of frames, or {', '.join(LANDMARK_SUFFIXES)} files"
_CLIP_SUFFIXES = frozenset(VIDEO_SUFFIXES + LANDMARK_SUFFIXES)


def members(folder: str | Path, endings: str | tuple[str, ...]) -> list[Path]:
    """The files of a clip that is a folder, in order."""
    return [Path(entry) for entry in entries(folder) if entry.name.lower().endswith(endings)]


def landmark_frames(folder: Path, ending: str) -> list[Path]:
    """The members of a folder with one landmark file a frame, if they are within the limits."""
    paths = members(folder, ending)
    check_frames(len(paths))
    check_bytes(sum(path.stat().st_size for path in paths))
    return paths


def _holds_one_frame(path: str) -> bool:
    try:
        return np.load(path, mmap_mode="r").ndim == 1
    except (OSError, ValueError, EOFError, AttributeError):
        return False


def _kind(listing: Sequence[os.DirEntry[str]]) -> str | None:
    if any(entry.is_dir() for entry in listing):
        return None
    if any(entry.name.lower().endswith(OPENPOSE_ENDING) for entry in listing):
        return "openpose"
    files = [
        entry for entry in listing if suffix(entry.name) in _CLIP_SUFFIXES and suffix(entry.name) != ".csv"
    ]
    if not files:
        return "images" if any(suffix(entry.name) in IMAGE_SUFFIXES for entry in listing) else None
    if all(suffix(entry.name) == ".npy" for entry in files) and any(
        _holds_one_frame(e.path) for e in files[:2]
    ):
        return "arrays"
    return None


def folder_kind(folder: str | Path) -> str | None:
    """`images`, `arrays` or `openpose` for a folder that is one clip with a file a frame."""
    return _kind(entries(folder))


def is_video(path: str | Path) -> bool:
    """Whether landmarks must be extracted from this clip."""
    if suffix(path) in _CLIP_SUFFIXES:
        return suffix(path) in VIDEO_SUFFIXES
    return Path(path).is_dir() and folder_kind(path) == "images"


def _walk(listing: Sequence[os.DirEntry[str]], above: frozenset[Path]) -> Iterator[str]:
    for entry in listing:
        if not entry.is_dir():
            if suffix(entry.name) in _CLIP_SUFFIXES:
                yield entry.name
        elif (real := Path(entry).resolve()) not in above:  # links may form a loop
            if _kind(inner := entries(entry.path)):
                yield entry.name
            else:
                yield from (f"{entry.name}/{path}" for path in _walk(inner, above | {real}))


def find_clips(folder: Path) -> list[str]:
    """The path of every clip below `folder`, relative to it, in natural order."""
    found = list(_walk(entries(folder), frozenset([folder.resolve()])))
    # At the top of a dataset, a table lists clips and is not one.
    clips = [path for path in found if "/" in path or suffix(path) != ".csv"]
    return clips or [path for path in found if path.lower() != "manifest.csv"]


def files_beside(folder: Path, used: Iterable[str | Path]) -> list[str]:
    """The files below `folder` that neither are nor lie in one of `used`, relative to it."""
    taken = set(map(os.path.abspath, used))

    def walk(inner: str, above: frozenset[Path]) -> Iterator[str]:
        for entry in entries(inner):
            if entry.path in taken:
                continue
            if not entry.is_dir():
                yield entry.name
            elif (real := Path(entry).resolve()) not in above:
                yield from (f"{entry.name}/{path}" for path in walk(entry.path, above | {real}))

    return list(walk(str(folder), frozenset([folder.resolve()])))


def clips_at(path: Path) -> list[Path]:
    """The clip that `path` is, or all the clips below it."""
    if not path.is_dir() or folder_kind(path):
        return [path]
    if not (found := [path / name for name in find_clips(path)]):
        raise UserError(f"{path} holds no clips ({CLIP_KINDS}).")
    return found
