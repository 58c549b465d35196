"""Check a table that lists clips, and give its columns under slrzoo's names."""

import logging
import re
from collections.abc import Mapping

import numpy as np

from slrzoo.errors import UserError, some, unknown
from slrzoo.io.clip import MAX_FRAMES, NOMINAL_RATE
from slrzoo.io.column_names import words
from slrzoo.io.tables import ALIASES, Table, column_key

log = logging.getLogger(__name__)
COLUMNS = ("path", "label", "signer", "split", "start", "end")
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d*[.,]?\d+(?:e[-+]?\d+)?) ?(ms|s|sec)?", re.IGNORECASE)
# Words in the name of a column that may have been meant as one of ours.
_HINTS = {
    "signer": {"signer", "participant", "subject", "person", "user", "speaker", "performer", "actor"},
    "split": {"split", "subset", "partition", "train"},
    "start": {"start", "begin", "onset", "offset", "from"},
    "end": {"end", "stop"},
}


def manifest_names(columns: Mapping[str, str]) -> list[str]:
    """Every name that a manifest's header may have for one of our columns."""
    return [*columns.values(), *ALIASES, *(name for names in ALIASES.values() for name in names)]


def _chosen(table: Table, columns: Mapping[str, str]) -> dict[str, str]:
    """The table's column for each of ours. One that is mapped to "" is not read."""
    for name in columns:
        if name not in ALIASES:
            raise unknown("column in `data.columns`", name, ALIASES)
    header = {column_key(name): name for name in table.header}
    free = {key: name for key, name in header.items() if key not in map(column_key, columns.values())}
    chosen = {}
    for name in COLUMNS:
        spellings = [name, f"{name}_ms"][: 2 if name in ("start", "end") else 1]
        if mapped := next((spelling for spelling in spellings if spelling in columns), None):
            found = [(mapped, header.get(column_key(columns[mapped])))]
            if not columns[mapped] and name not in ("path", "label"):
                continue
        else:
            found = [(name, header.get(name))]
            found += [
                (ours, free.get(column_key(key))) for ours in spellings for key in (ours, *ALIASES[ours])
            ]
        if pair := next((pair for pair in found if pair[1]), None):
            chosen[pair[0]] = str(pair[1])
        elif mapped or name in ("path", "label"):
            raise UserError(
                f"{table.path} has no column '{columns.get(mapped or name, name)}'. Its columns: "
                f"{some(table.header, 20)}. Rename one, or map it with `data.columns` '{{{name}: NAME}}'."
            )
    return chosen


def _seconds(text: str, in_ms: bool) -> float:
    if text.lower() in ("", "-1", "nan", "na", "n/a"):
        return np.nan
    if not (match := _TIME.fullmatch(text)):
        raise ValueError("is not a time: give seconds, mm:ss or hh:mm:ss.ms")
    hours, minutes, rest, unit = match.groups("")
    seconds = 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(rest.replace(",", "."))
    return seconds / 1000 if unit.lower() == "ms" or (in_ms and not minutes and not unit) else seconds


def split_named(text: str) -> str:
    if text and text.lower() not in SPLITS:
        raise ValueError("is not train, val or test")
    return SPLITS.get(text.lower(), "")


def _parsed(table: Table, name: str, theirs: str) -> list[object]:
    values: list[object] = []
    in_ms = name.endswith("_ms") or "ms" in words(theirs)
    for line, text in zip(table.lines, table.required(theirs), strict=True):
        if not text and name in ("path", "label"):
            raise UserError(f"{table.path}, line {line}: the {name} is empty.")
        try:
            if name.startswith(("start", "end")):
                values.append(_seconds(text, in_ms))
            else:
                values.append(
                    text.replace("\\", "/")
                    if name == "path"
                    else split_named(text)
                    if name == "split"
                    else text
                )
        except ValueError as error:
            raise UserError(f"{table.path}, line {line}: the {theirs} '{text}' {error}.") from None
    return values


def _check_cuts(table: Table, found: dict[str, list[object]], chosen: Mapping[str, str]) -> None:
    start, end = (np.array(found.get(name, [np.nan] * len(table.rows)), float) for name in ("start", "end"))
    whole = (end == 0) & ~(start > 0)  # as lexicons mark a clip that needs no cut
    start[whole] = end[whole] = np.nan
    found["start"], found["end"] = start.tolist(), end.tolist()
    if (backwards := end <= start).any():
        raise UserError(
            f"{table.path}, line {table.lines[backwards.argmax()]}: the end is not after the start."
        )
    lengths = (end - np.nan_to_num(start))[~np.isnan(end)]
    if "end" in chosen and len(lengths) and (usual := np.median(lengths)) > MAX_FRAMES / NOMINAL_RATE:
        mapping = ", ".join(f"{name}_ms: {chosen[name]}" for name in ("start", "end") if name in chosen)
        raise UserError(
            f"{table.path}: read as seconds, its cuts last about {usual:,.0f} s, which is too long for "
            "a sign. If the times are milliseconds, call the columns start_ms and end_ms, or give "
            f"`data.columns` '{{{mapping}}}'."
        )


def manifest_columns(table: Table, columns: Mapping[str, str]) -> dict[str, list[object]]:
    """`columns` maps our column names to the table's."""
    chosen, found = _chosen(table, columns), {}
    if not table.rows:
        raise UserError(f"{table.path} lists no clips.")
    for name, theirs in list(chosen.items()):
        guessed = name not in columns and column_key(theirs) != column_key(name)
        try:
            found[name.removesuffix("_ms")] = _parsed(table, name, theirs)
        except UserError:
            if not guessed or name != "split":  # a `subset` need not be a split
                raise
            del chosen[name]
        else:
            if guessed:
                log.info("%s: the column '%s' is read as the %s.", table.path, theirs, name)
    for name, hints in _HINTS.items():
        unread = [
            theirs for theirs in table.header if hints & set(words(theirs)) and theirs not in chosen.values()
        ]
        if unread and name not in found and name not in columns:
            log.warning(
                "%s: the column '%s' is not used. If it gives the %s, map it with `data.columns` '{%s: %s}'.",
                *(
                    table.path,
                    unread[0],
                    f"{name} in seconds" if name in ("start", "end") else name,
                    name,
                    unread[0],
                ),
            )
    _check_cuts(table, found, chosen)
    return found
