"""The clip table: a row a clip, with `path`, `label`, `signer`, `split`, `start` and `end`."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from slrzoo.errors import UserError, some, unknown
from slrzoo.io.clip import Source
from slrzoo.io.discovery import CLIP_KINDS, files_beside, find_clips
from slrzoo.io.files import entries
from slrzoo.io.tables import Table, frame_table, read_table

COLUMNS = ("path", "label", "signer", "split", "start", "end")
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
OWN_LAYOUT = "DIR/<label>/<clip>, DIR/<split>/<label>/<clip>, or DIR/manifest.csv with columns path and label"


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
    root: Path | pd.DataFrame, columns: Mapping[str, str] | None = None, any_depth: bool = False
) -> pd.DataFrame:
    """The clip table of a dataset in any form. A DataFrame is a manifest."""
    if isinstance(root, pd.DataFrame):
        return _manifest(frame_table(root, Path("The DataFrame")), columns or {})
    manifest = find_manifest(root)
    return read_manifest(manifest, columns or {}) if manifest else read_folders(root, any_depth)


def base_folder(root: Path | pd.DataFrame) -> Path:
    """What a dataset's paths are relative to."""
    if isinstance(root, pd.DataFrame):
        return Path.cwd()
    return (root.parent if root.is_file() else root).resolve()


def unused_files(root: Path | pd.DataFrame, clips: pd.DataFrame) -> list[str]:
    """The files under the dataset's folder that belong to no listed clip, relative to that folder."""
    if isinstance(root, pd.DataFrame):
        return []
    used = [source.file for source in sources(root, clips)]
    return files_beside(base_folder(root), [*used, *filter(None, [find_manifest(root)])])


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
    return _manifest(read_table(path, [columns.get(name, name) for name in COLUMNS]), columns)


def _manifest(table: Table, columns: Mapping[str, str]) -> pd.DataFrame:
    path = table.path
    for name in columns:
        if name not in COLUMNS:
            raise unknown("column in --data.columns", name, COLUMNS)
    names = {name: columns.get(name, name) for name in COLUMNS}
    found: dict[str, Sequence[object]] = {}
    for name, theirs in names.items():
        values = table.column(theirs)
        if values is None and (name in ("path", "label") or name in columns):
            raise UserError(
                f"{path} has no column '{theirs}'. Its columns: {some(table.header, 20)}. "
                f"Rename one, or map it with --data.columns '{{{name}: NAME}}'."
            )
        if values is not None:
            found[name] = _parse_column(table, name, values)
    if not table.rows:
        raise UserError(f"{path} lists no clips.")
    return clip_table(found)


def _parse_column(table: Table, name: str, values: list[str]) -> list[object]:
    def parse(line: int, text: str) -> object:
        if not text and name in ("path", "label"):
            raise UserError(f"{table.path}, line {line}: the {name} is empty.")
        if name == "path":
            return text.replace("\\", "/")
        if name == "split" and text:
            if text.lower() not in SPLITS:
                raise UserError(f"{table.path}, line {line}: the split '{text}' is not train, val or test.")
            return SPLITS[text.lower()]
        if name in ("start", "end"):
            if text and not re.fullmatch(r"\d*[.,]?\d+([eE][-+]?\d+)?", text):
                raise UserError(f"{table.path}, line {line}: {name} '{text}' is not a number of seconds.")
            return float(text.replace(",", ".") or "nan")
        return text

    return [parse(line, text) for line, text in zip(table.lines, values, strict=True)]


def read_folders(root: Path, any_depth: bool = False) -> pd.DataFrame:
    """A clip's label is its folder. Other folders above it are a mistake, unless they name signers."""
    paths, rows = find_clips(root), []
    if not paths:
        raise UserError(f"{root} holds no clips ({CLIP_KINDS}). A dataset is {OWN_LAYOUT}.")
    # An archive often unpacks into one folder of its own, such as MP_Data.
    wrapped = len({path.partition("/")[0] for path in paths}) == 1
    for path in paths:
        *above, label, _ = path.split("/") if "/" in path else ("", path)
        splits = [SPLITS[folder.lower()] for folder in above if folder.lower() in SPLITS]
        others = [folder for folder in above[wrapped:] if folder.lower() not in SPLITS]
        if not label or len(splits) > 1 or (others and not any_depth):
            raise UserError(
                f"Cannot tell the label of {root / path}. A dataset is {OWN_LAYOUT}. Folders of signers "
                "need --data.signer_pattern, and public datasets have presets: see `slrzoo list datasets`."
            )
        rows.append({"path": path, "label": label, "split": "".join(splits)})
    return clip_table(rows)


def signers_from_paths(paths: Sequence[str], pattern: str) -> list[str]:
    """The group called `signer`, else the first group, else the whole match."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise UserError(f"--data.signer_pattern '{pattern}' is not a regular expression: {error}.") from None
    group = "signer" if "signer" in expression.groupindex else min(expression.groups, 1)
    signers = []
    for path in paths:
        if not ((match := expression.search(path)) and match[group]):
            raise UserError(f"--data.signer_pattern '{pattern}' finds no signer in '{path}'.")
        signers.append(match[group])
    return signers
