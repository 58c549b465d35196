"""Tell what is a clip, and of which kind, by names alone wherever possible."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from slrzoo.errors import UserError
from slrzoo.io.clip import Source, check_bytes, check_frames
from slrzoo.io.files import entries, suffix
from slrzoo.io.table_columns import holds_landmarks
from slrzoo.layouts import BUILTIN

VIDEO_SUFFIXES = tuple(
    f".{ending}"
    for ending in re.split(
        " ",
        "mp4 mov m4v qt webm mkv avi divx gif mpg mpeg m2v vob wmv asf 3gp 3g2 mts m2ts m2t ts flv f4v swf "
        "ogv ogg ogm mxf dv y4m nut mod rm rmvb mjpeg mjpg h264 264 hevc h265 ivf apng",
    )
)
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
LANDMARK_SUFFIXES = (".npy", ".npz", ".parquet", ".pose", ".mat", ".csv", ".tsv")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif")
OPENPOSE_ENDING = "_keypoints.json"
CLIP_KINDS = f"videos, photos, folders of frames, or {', '.join(LANDMARK_SUFFIXES)} files"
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


def _holds_one_frame(path: str) -> bool | None:
    """None for a damaged file."""
    try:
        shape = np.load(path, mmap_mode="r").shape
    except (OSError, ValueError, EOFError, AttributeError):
        return None
    return len(shape) == 1 or (len(shape) == 2 and shape[1] <= 4) or shape[:2] == (2, len(BUILTIN["hand"]))


def _kind(listing: Sequence[os.DirEntry[str]]) -> str | None:
    if any(entry.is_dir() for entry in listing):
        return None
    if any(entry.name.lower().endswith(OPENPOSE_ENDING) for entry in listing):
        return "openpose"
    files = [
        entry
        for entry in listing
        if suffix(entry.name) in _CLIP_SUFFIXES and suffix(entry.name) not in (".csv", ".tsv")
    ]
    if not files:
        return "images" if any(suffix(entry.name) in IMAGE_SUFFIXES for entry in listing) else None
    if all(suffix(entry.name) == ".npy" for entry in files):
        verdicts = {_holds_one_frame(entry.path) for entry in files[:3]}
        return "arrays" if verdicts - {None} == {True} else None
    return None


def folder_kind(folder: str | Path) -> str | None:
    """`images`, `arrays` or `openpose` for a folder that is one clip with a file a frame."""
    return _kind(entries(folder))


def frame_files(folder: Path) -> list[Path]:
    """The arrays of a folder with a file a frame, or else its pictures."""
    return members(folder, ".npy") or members(folder, IMAGE_SUFFIXES)


def _glance(path: Path) -> tuple[tuple[int, ...], np.ndarray]:
    """A frame's size, and its values about their mean."""
    if suffix(path) == ".npy":
        values = np.nan_to_num(np.load(path, allow_pickle=False).astype(float))
        return values.shape, values - values.mean()
    from PIL import Image

    with Image.open(path) as image:
        size = image.size
        image.draft("L", (64, 64))
        values = np.asarray(image.convert("L").resize((32, 32)), float)
    return size, values - values.mean()


def look_like_frames(files: Sequence[Path]) -> bool:
    """Whether each file differs little from the one before it, as a clip's frames do and photos do not."""
    alike = []
    for first in range(0, len(files) - 1, len(files) // 6 + 1):
        try:
            (size, one), (other_size, other) = _glance(files[first]), _glance(files[first + 1])
        except Exception:
            continue
        alike.append(size == other_size and abs(one - other).mean() <= 0.25 * abs(one).mean() + 1e-9)
    return 2 * sum(alike) >= len(alike) and len(files) > 1


def is_video(path: str | Path) -> bool:
    """Whether landmarks must be extracted from this clip."""
    if (ending := suffix(Source(path).file)) in _CLIP_SUFFIXES or ending in IMAGE_SUFFIXES:
        return ending not in LANDMARK_SUFFIXES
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
    clips = [path for path in found if "/" in path or suffix(path) not in TABLE_SUFFIXES]
    if any("/" in path for path in clips):
        return clips
    return [
        path
        for path in found
        if suffix(path) not in TABLE_SUFFIXES or holds_landmarks(folder / path) is not False
    ]


def files_beside(folder: Path, used: Iterable[str | Path]) -> list[str]:
    """The files below `folder` that neither are nor lie in one of `used`, relative to it."""
    taken = set(map(os.path.abspath, used))

    def walk(inner: str, above: frozenset[Path]) -> Iterator[str]:
        for entry in entries(inner):
            if entry.path in taken:
                continue
            if not entry.is_dir() or not os.access(entry.path, os.R_OK):
                yield entry.name
            elif (real := Path(entry).resolve()) not in above:
                yield from (f"{entry.name}/{path}" for path in walk(entry.path, above | {real}))

    return list(walk(str(folder), frozenset([folder.resolve()])))


def _clips_in(path: Path) -> list[Path]:
    """A folder of unlike pictures holds a clip in each."""
    pictures = suffix(path) not in _CLIP_SUFFIXES and folder_kind(path) == "images"
    return photos if pictures and not look_like_frames(photos := frame_files(path)) else [path]


def clips_at(path: Path) -> list[Path]:
    """The clip that `path` is, or all the clips below it."""
    if not path.is_dir():
        return [path]
    if not (found := [path] if folder_kind(path) else [path / name for name in find_clips(path)]):
        raise UserError(f"{path} holds no clips ({CLIP_KINDS}).")
    return [clip for each in found for clip in _clips_in(each)]
