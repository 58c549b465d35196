"""The clip table: a row a clip, with `path`, `label`, `signer`, `split`, `start` and `end`."""

import logging
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from slrzoo.errors import UserError, unknown
from slrzoo.io.clip import Source
from slrzoo.io.dataset_files import clips_in_files, dataset_files, labels_file, names_file
from slrzoo.io.discovery import (
    CLIP_KINDS,
    LANDMARK_SUFFIXES,
    TABLE_SUFFIXES,
    VIDEO_SUFFIXES,
    files_beside,
    find_clips,
    folder_kind,
    frame_files,
    look_like_frames,
)
from slrzoo.io.files import entries, suffix
from slrzoo.io.manifests import COLUMNS, SPLITS, manifest_columns, manifest_names
from slrzoo.io.table_columns import holds_landmarks
from slrzoo.io.tables import frame_table, read_table

log = logging.getLogger(__name__)
OWN_LAYOUT = (
    "DIR/<label>/<clip>, DIR/<split>/<label>/<clip>, DIR/manifest.csv with columns path and label, "
    "X.npy with y.npy, or a table of landmarks with a column label"
)
# A folder of more files than this is not one sign's frames.
_MOST_FRAMES = 300


def plain_name(text: str) -> str:
    """An accent stored apart from its letter, or a no-break space, would make one label two."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def clip_table(rows: Sequence[Mapping[str, object]] | Mapping[str, Sequence[object]]) -> pd.DataFrame:
    """Unknown signers and splits are "", and absent cuts are NaN."""
    table = pd.DataFrame(rows).reindex(columns=COLUMNS)
    for name in COLUMNS[:4]:
        table[name] = table[name].astype(object).fillna("").astype(str)
    for name in ("label", "signer"):
        table[name] = table[name].map({text: plain_name(text) for text in table[name].unique()})
    return table.astype({"start": float, "end": float})


def spelt_alike(names: pd.Series) -> list[str]:
    """The names that differ from another only in letter case."""
    spellings = pd.Series(names.unique(), dtype=str)
    return list(spellings[spellings.str.casefold().duplicated(keep=False)])


def list_clips(
    root: Path | pd.DataFrame,
    columns: Mapping[str, str] | None = None,
    any_depth: bool = False,
    pictures: str | None = None,
) -> pd.DataFrame:
    """The clip table of a dataset in any form. A DataFrame is a manifest."""
    if isinstance(root, pd.DataFrame):
        return clip_table(manifest_columns(frame_table(root, Path("The DataFrame")), columns or {}))
    manifest = find_manifest(root)
    if (files := dataset_files(manifest or root)) and (manifest or not _has_clip_folders(root)):
        return clip_table(clips_in_files(files))
    if manifest and suffix(manifest) in (".npy", ".npz"):
        raise UserError(f"{manifest} has no labels beside it. A dataset is {OWN_LAYOUT}.")
    if manifest:
        return read_manifest(manifest, columns or {})
    try:
        clips = read_folders(root, any_depth, pictures)
    except UserError:
        if not (manifest := _other_manifest(root)):
            raise
    else:
        # A folder of clips, such as `videos`, with their labels in a table beside it.
        if clips["label"].nunique() > 1 or not (manifest := _other_manifest(root)):
            return clips
    raise UserError(
        f"The folders of {root} name no classes. If {manifest} lists the clips, give it as `data.root`."
    )


def _other_manifest(root: Path) -> Path | None:
    tables = (Path(entry) for entry in entries(root) if suffix(entry.name) in (".csv", ".tsv", ".xlsx"))
    return next((table for table in tables if holds_landmarks(table) is False), None)


def _has_clip_folders(root: Path) -> bool:
    """Scripts often leave X.npy beside the clips that it was made from, which say more."""
    return any(entry.is_dir() and find_clips(Path(entry)) for entry in entries(root))


def is_dataset(path: Path) -> bool:
    """Whether a file or folder is a dataset, and not one clip."""
    if path.is_dir():
        return folder_kind(path) is None
    if not path.is_file():
        return not path.suffix
    if suffix(path) in TABLE_SUFFIXES and not dataset_files(path):
        return True
    try:
        return len(clips_in_files(files)) > 1 if (files := dataset_files(path)) else False
    except UserError:
        return False


def base_folder(root: Path | pd.DataFrame) -> Path:
    """What a dataset's paths are relative to."""
    if isinstance(root, pd.DataFrame):
        return Path.cwd()
    return (root.parent if root.is_file() else root).resolve()


def unused_files(root: Path | pd.DataFrame, clips: pd.DataFrame) -> list[str]:
    """The files under the dataset's folder that belong to no listed clip, relative to that folder."""
    if isinstance(root, pd.DataFrame):
        return []
    folder, listed = base_folder(root), sources(root, clips)
    stacks = {Path(source.file) for source in listed if source.item is not None}
    manifest = find_manifest(root)
    notes = [
        *map(labels_file, stacks),
        names_file(folder) if stacks else None,
        manifest and folder / manifest.name,
    ]
    # A file among others, as in a folder of downloads, makes no dataset of them.
    if root.is_file() and (stacks or not any(source.file.startswith(f"{folder}/") for source in listed)):
        return []
    return files_beside(folder, {*(source.file for source in listed), *filter(None, notes)})


def sources(root: Path | pd.DataFrame, clips: pd.DataFrame) -> list[Source]:
    prefix = f"{base_folder(root)}/"
    return [
        Source(path if _is_absolute(path) else prefix + path, *(None if math.isnan(t) else t for t in cut))
        for path, *cut in zip(*(clips[name].tolist() for name in ("path", "start", "end")), strict=True)
    ]


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def find_manifest(root: Path) -> Path | None:
    if root.is_file():
        return root
    return next((Path(e) for e in entries(root) if e.name.lower() in ("manifest.csv", "manifest.xlsx")), None)


def read_manifest(path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    """`columns` maps our column names to the file's."""
    return clip_table(manifest_columns(read_table(path, manifest_names(columns)), columns))


def _folders_above(paths: Sequence[str]) -> list[list[str]]:
    """For each path, the folders above it that are neither splits nor one folder around all the others."""
    above = [[folder for folder in path.split("/")[:-1] if folder.lower() not in SPLITS] for path in paths]
    # An archive often unpacks into a folder of its own, such as MP_Data, or into two.
    while all(above) and len({folders[0] for folders in above}) == 1:
        above = [folders[1:] for folders in above]
    return above


def _hold_stills(root: Path, folders: list[str], are_labels: bool, pictures: str | None) -> bool:
    """Whether each file of these folders is a clip, or each folder is. A sample decides for all."""
    if pictures:
        return pictures == "photos"
    sample = [frame_files(root / folder) for folder in folders[:: len(folders) // 5 + 1]]
    moving = 2 * sum(map(look_like_frames, sample)) > len(sample)
    lettered = all(re.fullmatch(r"(.*/)?[^\W\d]", folder) for folder in folders[:20]) and len(folders) > 20
    if not are_labels and not lettered:
        return not moving and suffix(sample[0][0]) != ".npy"
    if moving and max(map(len, sample)) <= _MOST_FRAMES:
        raise UserError(
            f"Cannot tell whether the files in {root / folders[0]} are one clip's frames or a clip each. "
            "Give `data.pictures` frames or photos."
        )
    return True


def read_folders(root: Path, any_depth: bool = False, pictures: str | None = None) -> pd.DataFrame:
    """A clip's label is its folder. Other folders above it are a mistake, unless they name signers.

    `pictures` says whether a folder of pictures, or of arrays of one frame, holds `photos` or `frames`.
    """
    if pictures not in (None, "photos", "frames"):
        raise unknown("`data.pictures`", pictures, ["photos", "frames"])
    paths, rows = find_clips(root), []
    if not paths:
        raise UserError(f"{root} holds no clips ({CLIP_KINDS}). A dataset is {OWN_LAYOUT}.")
    # Folders of files that each hold one frame, by whether they stand where a label's folder would.
    folders: dict[bool, list[str]] = {True: [], False: []}
    for path, above in zip(paths, _folders_above(paths), strict=True):
        if suffix(path) not in VIDEO_SUFFIXES + LANDMARK_SUFFIXES:
            folders[not above].append(path)
    stills, own_labels = set(), set()
    for are_labels, some_folders in folders.items():
        if some_folders and folder_kind(root / some_folders[0]) != "openpose":
            if _hold_stills(root, some_folders, are_labels, pictures):
                stills |= set(some_folders)
                log.info(
                    "Each file in folders such as %s is read as a clip of one frame.", root / some_folders[0]
                )
            elif are_labels and pictures:
                # But hello/take1 and hello/take2 are clips of one sign.
                own_labels = {
                    path
                    for path in some_folders
                    if not re.search(r"/[^/]*\d[^/]*$", path) or path.split("/")[-2].lower() in SPLITS
                }
    paths = [
        clip
        for path in paths
        for clip in (
            [f"{path}/{file.name}" for file in frame_files(root / path)] if path in stills else [path]
        )
    ]
    places = [f"{path}/" if path in own_labels else path for path in paths]
    for path, place, others in zip(
        paths, places, _folders_above([p.rpartition("/")[0] for p in places]), strict=True
    ):
        *above, label, _ = place.split("/") if "/" in place else ("", place)
        splits = [SPLITS[folder.lower()] for folder in above if folder.lower() in SPLITS]
        if not label or len(set(splits)) > 1 or (others and not any_depth):
            raise UserError(
                f"Cannot tell the label of {root / path}. A dataset is {OWN_LAYOUT}. Folders of signers "
                "need `data.signer_pattern`, and public datasets have presets: see `slrzoo list datasets`."
                + " If its folder is one clip, give `data.pictures` frames."
                * (path.rpartition("/")[0] in stills)
            )
        rows.append({"path": path, "label": label, "split": "".join(set(splits))})
    return clip_table(rows)


def signers_from_paths(paths: Sequence[str], pattern: str) -> list[str]:
    """The group called `signer`, else the first group, else the whole match."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise UserError(f"`data.signer_pattern` '{pattern}' is not a regular expression: {error}.") from None
    group = "signer" if "signer" in expression.groupindex else min(expression.groups, 1)
    signers = []
    for path in paths:
        if not ((match := expression.search(path)) and match[group]):
            raise UserError(f"`data.signer_pattern` '{pattern}' finds no signer in '{path}'.")
        signers.append(match[group])
    return signers
