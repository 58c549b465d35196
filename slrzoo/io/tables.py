"""Read tables as people save them, and write tables that spreadsheets take as text."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from operator import eq
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slrzoo.errors import UserError, some
from slrzoo.io.files import atomic, suffix

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 2_000_000
MAX_BYTES = 512 * 2**20
# Other names for a clip's columns, by preference, as `column_key` gives them.
ALIASES = {
    "path": ("filepath", "videopath", "file", "filename", "videofile", "video", "clip", "image"),
    "label": (
        "gloss",
        "glosses",
        "sign",
        "classname",
        "class",
        "labels",
        "word",
        "letter",
        "gesture",
        "target",
    ),
    "signer": ("signerid", "participantid", "participant", "subjectid", "subject", "userid", "personid"),
    "split": ("subset", "partition", "set"),
    "start": ("starttime", "begintime", "begin", "starts", "startsec", "startseconds", "onset"),
    "end": ("endtime", "stoptime", "stop", "ends", "endsec", "endseconds"),
    "start_ms": ("starttimems", "beginms", "begintimems"),
    "end_ms": ("endtimems", "stopms"),
}
_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+−]?[\d.,]+([eE][-+]?\d+)?|nan?|-?inf|none|null|n/a", re.IGNORECASE)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def column_key(name: str) -> str:
    """Column names match whatever their letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


@dataclass
class Table:
    """Rows of text under a header. `lines` holds each row's line number, for messages."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    separator: str = ","

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            positions.setdefault(column_key(name), []).append(position)
        return positions

    def column(self, name: str) -> list[str] | None:
        if not (positions := self._positions.get(column_key(name))):
            return None
        if len(positions) > 1:
            raise UserError(f"{self.path} has more than one column called '{name}'. Remove one.")
        return [row[positions[0]] for row in self.rows]

    def required(self, name: str) -> list[str]:
        values = self.column(name)
        if values is None:
            raise UserError(f"{self.path} has no column '{name}'. Its columns: {some(self.header, 20)}.")
        return values


def cell_text(value: object) -> str:
    text = "" if value is None else str(value).strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _readers(path: Path, encoding: str) -> list[tuple[str, Callable[[], Iterator[Sequence[object]]]]]:
    """Ways to split the file into rows: one for each sheet, or one for each separator."""
    if suffix(path) == ".xlsx":
        import openpyxl

        try:
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError) as error:
            raise UserError(f"{path} is not an Excel workbook ({error}).") from error
        return [("", lambda sheet=sheet: sheet.iter_rows(values_only=True)) for sheet in book]  # type: ignore[misc]
    return [(mark, partial(_csv_rows, path, encoding, mark)) for mark in ",;\t|"]


def _csv_rows(path: Path, encoding: str, separator: str) -> Iterator[Sequence[object]]:
    try:
        with path.open(encoding=encoding) as file:
            # With a blank line more, a quote that is open at the end takes in a line break too.
            yield from csv.reader(chain(file, "\n\n"), delimiter=separator, skipinitialspace=True)
    except UnicodeError as error:
        name = encoding.removesuffix("-sig").upper()
        raise UserError(f"{path} is not {name} text ({error}). Save it as {name}.") from error


def _is_name(cell: object) -> bool:
    return bool(re.match(r"[^\W\d]", text := cell_text(cell))) and not re.match(
        r"(nan?|inf|none|null|n/a)$", text, re.IGNORECASE
    )


def _is_header(row: Sequence[object]) -> bool:
    """Whether a row of a table of numbers names the columns, if only by counting them."""
    cells = [text for cell in row if (text := cell_text(cell))]
    numbers = [cell for cell in cells if not _is_name(cell)]
    counting = any(numbers == [str(first + n) for n in range(len(numbers))] for first in (0, 1))
    return 2 * len(numbers) < len(cells) or (counting and len(numbers) > 20)


def _checked(table: Table, rows: Iterable[tuple[int, Sequence[object]]]) -> Iterator[tuple[int, list[str]]]:
    width, line = len(table.header), 0
    try:
        for line, cells in rows:
            row: list[Any] = list(cells if table.separator else map(cell_text, cells))
            if table.separator and "\n" in "".join(row):
                # A note may span lines, but does not hold a row of the table.
                for cell in row:
                    spanned = cell.partition("\n")[2]
                    if cell.endswith("\n\n") or (
                        spanned and cell.count(table.separator) >= max(width - 1, 1)
                    ):
                        raise UserError(
                            f'{table.path}, line {line}: a quote (") is not closed. Close or remove it.'
                        )
            if any(cell.strip() for cell in row[width:]):
                raise UserError(
                    f"{table.path}, line {line}: more cells than the header. Quote text with separators."
                )
            row = row[:width] + [""] * (width - len(row))
            if any(map(str.strip, row)) and not all(map(eq, map(str.strip, row), table.header)):
                yield line, row
    except csv.Error as error:
        raise UserError(f'{table.path}, line {line + 1}: a quote (") may not be closed ({error}).') from error


def open_table(
    path: Path,
    expected: Iterable[str],
    encoding: str = "utf-8-sig",
    header_optional: bool = False,
    most_rows: int | None = None,
) -> tuple[Table, Iterator[tuple[int, list[str]]]]:
    """A CSV file's or Excel sheet's header, as a table with no rows yet, and each row's line and cells.

    The header is the row with most of the `expected` columns, then most names. With
    `header_optional`, the columns of a table of numbers alone are called `#1`, `#2` and so on.
    """
    keys = {column_key(name) for name in expected}

    def rank(row: Sequence[object]) -> tuple[int, ...]:
        if header_optional:
            cells = [text for cell in row if (text := cell_text(cell))]
            # Split at a decimal comma, most pieces are neither numbers nor names.
            whole = sum(bool(_NUMBER.fullmatch(cell)) or _is_name(cell) for cell in cells)
            named = _is_header(row)
            title = len(row) < 2 or (named and 4 * len(cells) <= len(row))
            return (
                not title and 2 * whole > len(cells),
                len(cells) * (named and len(cells) > 5),
                len(row).bit_length(),
            )
        return len(keys & {column_key(cell_text(cell)) for cell in row}), sum(map(_is_name, row))

    try:
        candidates = [
            (rank(row), -line, len(row), row, separator, reader)
            for separator, reader in _readers(path, encoding)
            for line, row in enumerate(islice(reader(), _TITLE_ROWS))
            if any(row)
        ]
        if not candidates:
            raise UserError(f"{path} is empty.")
        _, above, width, first, separator, reader = max(candidates, key=lambda candidate: candidate[:3])
        # Counted first, so that too long a table is refused before it fills the memory.
        if most_rows and next(islice(filter(any, islice(reader(), -above, None)), most_rows + 1, None), None):
            raise UserError(f"{path} has more than the limit of {most_rows:,} rows.")
    except csv.Error as error:
        raise UserError(f'{path} is not a CSV table, or a quote (") is not closed ({error}).') from error
    named = not header_optional or _is_header(first)
    header = [cell_text(cell) for cell in first] if named else [f"#{n + 1}" for n in range(width)]
    table = Table(path, header, [], [], separator)
    return table, _checked(table, islice(enumerate(reader(), 1), named - above, None))


def read_table(
    path: Path, expected: Iterable[str], encoding: str = "utf-8-sig", header_optional: bool = False
) -> Table:
    """All of `open_table`, as text."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB for a table.")
    table, rows = open_table(path, expected, encoding, header_optional, MAX_ROWS)
    for line, cells in rows:
        table.rows.append([cell_text(cell) for cell in cells])
        table.lines.append(line)
    return table


def frame_table(frame: "pd.DataFrame", name: Path) -> Table:
    """A DataFrame as the table that its CSV file would be."""
    # A column of whole numbers with a gap is stored as floats, and signer 7 is not 7.0.
    cells = frame.convert_dtypes().astype(object).where(frame.notna(), None).itertuples(index=False)
    rows = [[cell_text(cell) for cell in row] for row in cells]
    return Table(name, [cell_text(column) for column in frame.columns], rows, list(range(2, len(rows) + 2)))


def _written(value: object) -> object:
    """Text that looks like a formula gets a leading `'`, which `read_table` takes off."""
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return "" if value != value else value


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with atomic(path) as hidden, hidden.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_written, header))
        writer.writerows(map(_written, row) for row in rows)


def append_row(table: Table, cells: Mapping[str, str]) -> None:
    """Add to a CSV file by column name, and leave all else in it as it was saved."""
    keyed, before = {column_key(name): cell for name, cell in cells.items()}, table.path.read_bytes()
    line, ending = io.StringIO(), "\r\n" if b"\r\n" in before else "\n"
    line.write(ending * (not before.endswith(b"\n")))
    csv.writer(line, delimiter=table.separator, lineterminator=ending).writerow(
        _written(keyed.get(column_key(name), "")) for name in table.header
    )
    with atomic(table.path) as hidden:
        hidden.write_bytes(before + line.getvalue().encode())


def write_frame(path: Path, frame: "pd.DataFrame") -> None:
    write_table(path, frame.columns, frame.itertuples(index=False))
