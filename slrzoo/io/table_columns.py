"""Read a CSV, Excel or parquet table as its coordinates, and the columns that say whose they are."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from slrzoo.errors import UserError, blaming
from slrzoo.io.column_names import by_name, point_and_axis
from slrzoo.io.files import suffix
from slrzoo.io.part_order import is_known_width
from slrzoo.io.placement import ABSENT, Placement
from slrzoo.io.recording import HELD_BYTES, Request, Rows
from slrzoo.io.tables import ALIASES, cell_text, column_key, open_table
from slrzoo.layouts import HOLISTIC

# The columns that are no coordinates and have a use, each under its names by preference.
_ROLES = {
    **{role: (role, *ALIASES[role]) for role in ("label", "signer", "split")},
    "clip": (
        *(
            f"{thing}{ending}"
            for thing in ("sequence", "clip", "video", "sample")
            for ending in ("id", "", "name")
        ),
        *("seqid", "seq", "take", "filename", "file", "id"),
    ),
    "frame": ("frame", "frameid", "frameidx", "frameindex", "framenumber", "framenum", "frameno"),
    "time": ("time", "timestamp", "times", "timesec", "seconds", "t"),
    "time_ms": ("timems", "timestampms"),
    "side": ("handedness", "hand", "handlabel", "handtype", "side", "handindex", "handid"),
    "part": ("type", "part", "component", "landmarktype"),
    "point": (
        "landmarkindex",
        "landmarkid",
        "landmarkidx",
        "landmark",
        "landmarkname",
        "point",
        "keypoint",
        "joint",
    ),
    "frame_width": ("framewidth", "imagewidth", "width"),
    "frame_height": ("frameheight", "imageheight", "height"),
    "origin": ("slrzooorigin",),
    "several_signers": ("severalsigners",),
}
_BOOKKEEPING = re.compile(r"|unnamed:.*|index|rowid|indexlevel\d|fps")
_MISSING = {"", "nan", "na", "n/a", "null", "none"}
_BATCH_CELLS = 200_000
_AXES = ("x", "y", "z", "visibility")
Batch = tuple[np.ndarray, dict[str, Any]]


def _number(cell: str) -> float:
    text = cell.strip()
    return np.nan if text.lower() in _MISSING else float(text.replace(",", ".").replace("−", "-"))


def _is_number(cell: object) -> bool:
    with suppress(ValueError):
        _number(cell_text(cell))
        return True
    return False


def _is_misspelt(cell: object) -> bool:
    """A number such as (0.5), which must be named and not set aside as text."""
    return bool(re.fullmatch(r"\W*\d*[.,]\d+\W*", cell_text(cell)))


@dataclass
class Columns:
    """Which of a table's columns hold coordinates, and which play a role."""

    header: list[str]
    values: list[int]
    roles: dict[str, int]
    named: Placement | None

    @classmethod
    def of(cls, header: list[str], first_rows: Sequence[Sequence[object]], request: Request) -> "Columns":
        keys = {column_key(name): position for position, name in reversed(list(enumerate(header)))}
        found = {role: [keys[name] for name in names if name in keys] for role, names in _ROLES.items()}
        roles = {role: positions[0] for role, positions in found.items() if positions}
        if {"x", "y"} <= set(keys) and "point" in roles:
            return cls(header, [keys[axis] for axis in _AXES if axis in keys], roles, None)
        roles.pop("point", None)
        if (
            request.listing
            and (coordinates := [n for n, name in enumerate(header) if point_and_axis(name)])[3:]
        ):
            return cls(header, coordinates, roles, None)
        if not request.listing and (named := by_name(tuple(header), request.layout)):
            values = np.unique(named.columns[named.columns != ABSENT])
            columns = np.where(named.columns == ABSENT, ABSENT, np.searchsorted(values, named.columns))
            return cls(header, values.tolist(), roles, named._replace(columns=columns))
        aside = {position for positions in found.values() for position in positions}
        others = [
            n
            for n, name in enumerate(header)
            if n not in aside and not _BOOKKEEPING.fullmatch(column_key(name))
        ]
        texts = [
            n for n in others if not any(_is_number(row[n]) or _is_misspelt(row[n]) for row in first_rows)
        ]
        numbers = [n for n in others if n not in texts]
        points = len(request.layout or ())
        if numbers and not is_known_width(len(numbers)) and len(numbers) not in (2 * points, 3 * points):
            # An unnamed column of whole numbers at either end is the label, unless it counts the rows.
            for end in (numbers[0], numbers[-1]):
                whole = np.array(
                    [_number(cell_text(row[end])) if _is_number(row[end]) else 0.5 for row in first_rows]
                )
                if end == len(header) - 1 and np.isnan(whole).all() and is_known_width(len(numbers) - 1):
                    numbers.remove(end)  # a separator ends each line
                    break
                if (whole == whole.round()).all():
                    numbers.remove(end)
                    texts += [] if len(whole) > 1 and (np.diff(whole) == 1).all() else [end]
                    break
        if texts and "label" not in roles and header[texts[0]].lstrip("#").isdecimal():
            roles["label"] = texts[0]
        return cls(header, numbers, roles, None)


def _text_batches(columns: Columns, rows: Iterator[tuple[int, list[str]]]) -> Iterator[Batch]:
    while batch := list(islice(rows, _BATCH_CELLS // len(columns.header) + 1)):
        values = np.empty((len(batch), len(columns.values)), np.float32)
        for target, (line, row) in zip(values, batch, strict=True):
            try:
                target[:] = [float(cell) if (cell := row[n]) else np.nan for n in columns.values]
            except ValueError:
                if wrong := [n for n in columns.values if not _is_number(row[n])]:
                    cause = (
                        f"line {line}, column {columns.header[wrong[0]]}: '{row[wrong[0]]}' is not a number"
                    )
                    raise UserError(cause) from None
                target[:] = [_number(row[n]) for n in columns.values]
        yield values, {role: _coded([row[n] for _, row in batch]) for role, n in columns.roles.items()}


def _coded(cells: list[str]) -> tuple[list[str], np.ndarray]:
    codes: dict[str, int] = {}
    numbers = np.array([codes.setdefault(cell, len(codes)) for cell in cells])
    return list(codes), numbers


def _open_text(path: Path, request: Request) -> tuple[Columns, Iterator[Batch]]:
    table, rows = open_table(path, (), header_optional=True)
    first = list(islice(rows, 50))
    columns = Columns.of(table.header, [row for _, row in first], request)
    return columns, _text_batches(columns, (row for part in (first, rows) for row in part))


def _open_parquet(path: Path, request: Request, files: ExitStack) -> tuple[Columns, Iterator[Batch]]:
    from pyarrow import float32, parquet

    file = files.enter_context(parquet.ParquetFile(path))
    header = file.schema_arrow.names
    plain = "x" in header or sum(1 for name in header[:20] if point_and_axis(name)) > 3
    first = [] if plain else [list(row.values()) for row in next(file.iter_batches(50)).to_pylist()]
    columns = Columns.of(header, first, request)
    names = [header[n] for n in (*columns.values, *columns.roles.values())]

    def batches() -> Iterator[Batch]:
        for batch in file.iter_batches(
            max(5 * _BATCH_CELLS // len(names), 1), columns=names, use_threads=False
        ):
            values = [batch[header[n]].cast(float32(), safe=False).to_numpy(False) for n in columns.values]
            roles = {}
            for role, n in columns.roles.items():
                coded = batch[header[n]].dictionary_encode("encode")
                roles[role] = (
                    [cell_text(text) for text in coded.dictionary.to_pylist()],
                    coded.indices.to_numpy(),
                )
            yield np.stack(values, 1), roles

    return columns, batches()


@dataclass(eq=False)
class Role:
    """A column of text: each row's `codes` among the distinct `texts`."""

    texts: list[str]
    codes: np.ndarray

    def __getitem__(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def of_rows(self, rows: np.ndarray) -> "Role":
        return Role(self.texts, self.codes[rows])

    @property
    def numbers(self) -> np.ndarray:
        """NaN for a cell that is no number."""
        return np.array([_number(text) if _is_number(text) else np.nan for text in self.texts])[self.codes]


def _collect(
    batches: Iterable[Batch], columns: Columns, request: Request, files: ExitStack
) -> tuple[Rows, dict[str, Role]]:
    file, count = files.enter_context(SpooledTemporaryFile(HELD_BYTES)), 0  # noqa: SIM115
    known: dict[str, dict[str, int]] = {role: {} for role in columns.roles}
    codes: dict[str, list[np.ndarray]] = {role: [] for role in columns.roles}
    rows_a_frame = len(HOLISTIC) + 10 if "point" in columns.roles else 2 if "side" in columns.roles else 1
    for values, roles in batches:
        file.write(values.tobytes())
        count += len(values)
        request.check(count / rows_a_frame, file.tell())
        for role, (texts, numbers) in roles.items():
            own = [known[role].setdefault(cell_text(text), len(known[role])) for text in texts]
            codes[role].append(np.array(own, np.int32)[numbers])
    if not count:
        raise UserError("it has no frames")
    found = {role: Role(list(known[role]), np.concatenate(codes[role])) for role in known}
    rows = Rows(file, np.dtype(np.float32), count, len(columns.values))
    return rows, {role: column for role, column in found.items() if any(column.texts)}


def holds_landmarks(path: Path, need_labels: bool = False) -> bool | None:
    """Whether a table's columns are coordinates, where a manifest's are paths. None for a damaged file."""
    try:
        with blaming(path), ExitStack() as files:
            columns, _ = _open(path, Request(listing=True), files)
    except UserError:
        return None
    named = sum(bool(point_and_axis(columns.header[n])) for n in columns.values)
    if need_labels and "label" not in columns.roles:
        return False
    return "point" in columns.roles or named > 3 or len(columns.values) > 20


def _open(path: Path, request: Request, files: ExitStack) -> tuple[Columns, Iterator[Batch]]:
    return _open_parquet(path, request, files) if suffix(path) == ".parquet" else _open_text(path, request)


def read_columns(path: Path, request: Request, files: ExitStack) -> tuple[Columns, Rows, dict[str, Role]]:
    """The table's columns, its coordinates a row, and its columns that play a role."""
    columns, batches = _open(path, request, files)
    if not columns.values:
        raise UserError("it has no columns of coordinates, such as nose_x")
    return columns, *_collect(batches, columns, request, files)
