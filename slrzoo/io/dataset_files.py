"""List the clips of files that hold a whole dataset: `X.npy` with `y.npy`, or a table with labels."""

import json
import re
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from slrzoo.errors import UserError, blaming
from slrzoo.io.column_names import words
from slrzoo.io.discovery import TABLE_SUFFIXES
from slrzoo.io.files import entries, suffix
from slrzoo.io.landmark_tables import table_clips
from slrzoo.io.manifests import SPLITS, split_named
from slrzoo.io.numpy_files import array_header, landmarks_key
from slrzoo.io.table_columns import holds_landmarks

_CLIPS = {"x", "data", "features", "sequences", "keypoints", "landmarks"}
_LABELS = {"y", "label", "labels", "targets"}
_CLASS_NAMES = re.compile(
    r"(label|class)\w*(map\w*|names|2id|to_id\w*)\.json|(labels|classes)\.(json|txt)|(classes|actions)\.npy"
)


def _rest(name: str, kind: set[str]) -> list[str] | None:
    """The other words of an array's name, such as `train`, if one of its words is of this kind."""
    parts = words(Path(name).stem)
    return [part for part in parts if part not in kind] if kind & set(parts) else None


def labels_file(path: Path) -> Path | None:
    """The `y.npy` that goes with an `X.npy`, or the `.npz` file itself if it holds labels."""
    if suffix(path) == ".npz":
        with blaming(path), np.load(path) as content:
            return path if _LABELS & {name.lower() for name in content.files} else None
    if suffix(path) != ".npy" or (rest := _rest(path.name, _CLIPS)) is None:
        return None
    beside = (Path(entry) for entry in entries(path.parent) if suffix(entry.name) == ".npy")
    return next((other for other in beside if _rest(other.name, _LABELS) == rest), None)


def names_file(folder: Path) -> Path | None:
    """The file that names a dataset's numbered classes."""
    return next((Path(e) for e in entries(folder) if _CLASS_NAMES.fullmatch(e.name.lower())), None)


def _class_names(folder: Path) -> dict[str, str]:
    if not (path := names_file(folder)):
        return {}
    with blaming(path):
        if suffix(path) == ".npy":
            names = np.load(path, allow_pickle=False).tolist()
        else:
            text = path.read_text(encoding="utf-8-sig")
            names = json.loads(text) if suffix(path) == ".json" else text.strip().splitlines()
        if isinstance(names, list):
            return {str(number): str(name) for number, name in enumerate(names)}
        if all(isinstance(number, int) for number in names.values()):
            return {str(number): name for name, number in names.items()}
        return {number: str(name) for number, name in names.items()}


def _array_labels(path: Path, labelled: Path) -> list[str]:
    with ExitStack() as files:
        file: IO[bytes] = files.enter_context(path.open("rb"))
        if path == labelled:
            content = files.enter_context(np.load(file))
            labels = content[next(name for name in content.files if name.lower() in _LABELS)]
            file = files.enter_context(content.zip.open(f"{landmarks_key(content.files)}.npy"))
        else:
            with blaming(labelled):
                labels = np.load(labelled, allow_pickle=False)
        count = array_header(file)[0][0]
    if (
        labels.ndim == 2
        and labels.shape[1] > 1
        and labels.dtype.kind in "fiub"
        and ((labels != 0).sum(1) == 1).all()
    ):
        labels = labels.argmax(1)
    if labels.size != count:
        raise UserError(
            f"it holds {count} clips, and the labels in {labelled.name} have shape {list(labels.shape)}"
        )
    if labels.dtype.kind == "f":
        if (labels != labels.round()).any():
            raise UserError(f"the labels in {labelled.name} are neither whole numbers nor text")
        labels = labels.astype(int)
    return [label.decode() if isinstance(label, bytes) else str(label) for label in labels.ravel().tolist()]


def _clips_of(path: Path) -> list[dict[str, str]]:
    with blaming(path):
        labelled = labels_file(path)
        clips = (
            [{"label": label} for label in _array_labels(path, labelled)] if labelled else table_clips(path)
        )
        split = next((SPLITS[word] for word in words(path.stem) if word in SPLITS), "")
        for number, clip in enumerate(clips):
            if not clip["label"]:
                raise UserError(f"its clip {number} has no label")
            try:
                clip |= {"path": f"{path.name}#{number}", "split": split_named(clip.get("split", split))}
            except ValueError as error:
                raise UserError(f"the split '{clip['split']}' {error}") from None
    return clips


def _is_dataset(path: Path, need_labels: bool) -> bool:
    if suffix(path) in TABLE_SUFFIXES:
        return bool(holds_landmarks(path, need_labels))
    return labels_file(path) is not None


def dataset_files(root: Path) -> list[Path]:
    """The files that hold the dataset, if `root` is one or has them at its top."""
    if root.is_file():
        return [root] * _is_dataset(root, need_labels=False)
    files = [Path(entry) for entry in entries(root) if entry.is_file()]
    found, damage = [], None
    for path in files if len(files) < 50 else ():  # more are clips, and not worth opening to learn that
        try:
            found += [path] * _is_dataset(path, need_labels=True)
        except UserError as error:
            damage = error
    if found and damage:  # it may be one split of the dataset; among clips, it is named when it is read
        raise damage
    return found


def clips_in_files(files: list[Path]) -> list[dict[str, str]]:
    """Each clip's `path`, such as `X.npy#3`, its `label`, and its `signer` and `split` where known."""
    clips = [clip for path in files for clip in _clips_of(path)]
    names = _class_names(files[0].parent)
    if all(clip["label"] in names for clip in clips):
        clips = [clip | {"label": names[clip["label"]]} for clip in clips]
    return clips
