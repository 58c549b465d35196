"""Read tables as people save them, and write tables that spreadsheets take as text."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from slrzoo.errors import UserError, some
from slrzoo.io.files import atomic, suffix

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 2_000_000
MAX_BYTES = 512 * 2**20
_TITLE_ROWS = 20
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


def _cell(value: object) -> str:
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
            yield from csv.reader(file, delimiter=separator, skipinitialspace=True)
    except UnicodeError as error:
        name = encoding.removesuffix("-sig").upper()
        raise UserError(f"{path} is not {name} text ({error}). Save it as {name}.") from error


def _is_name(cell: object) -> bool:
    return bool(re.match(r"[^\W\d]", text := _cell(cell))) and not re.match(
        r"(nan|inf)\b", text, re.IGNORECASE
    )


def read_table(
    path: Path,
    expected: Iterable[str],
    encoding: str = "utf-8-sig",
    header_optional: bool = False,
    most_rows: int | None = None,
) -> Table:
    """A CSV file or Excel sheet, as text.

    The header is the row with most of the `expected` columns, then most names. With
    `header_optional`, a table of numbers alone gets its columns numbered.
    """
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB for a table.")
    keys = {column_key(name) for name in expected}

    def matches(row: Sequence[object]) -> int:
        return len(keys & {column_key(_cell(cell)) for cell in row}) if keys else 0

    try:
        candidates = [
            (matches(row), sum(map(_is_name, row)), -line, len(row), separator, reader)
            for separator, reader in _readers(path, encoding)
            for line, row in enumerate(islice(reader(), _TITLE_ROWS))
            if any(row)
        ]
        if not candidates:
            raise UserError(f"{path} is empty.")
        _, names, above, width, separator, reader = max(candidates, key=lambda candidate: candidate[:4])
        most_rows = most_rows or MAX_ROWS
        # Counted first, so that too long a table is refused before it fills the memory.
        if next(islice(filter(any, islice(reader(), -above, None)), most_rows + 1, None), None):
            raise UserError(f"{path} has more than the limit of {most_rows:,} rows.")
        numbered = islice(enumerate(reader(), 1), -above, None)
        header = range(1, width + 1) if header_optional and not names else next(numbered)[1]
        table = Table(path, [_cell(cell) for cell in header], [], [], separator)
        for line, cells in numbered:
            row = [_cell(cell) for cell in cells]
            if any(row[width:]):
                raise UserError(
                    f"{path}, line {line}: more cells than the header. Quote text with separators."
                )
            row = row[:width] + [""] * (width - len(row))
            if any(row) and row != table.header:
                table.rows.append(row)
                table.lines.append(line)
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV table ({error}).") from error
    return table


def frame_table(frame: "pd.DataFrame", name: Path) -> Table:
    """A DataFrame as the table that its CSV file would be."""
    # A column of whole numbers with a gap is stored as floats, and signer 7 is not 7.0.
    cells = frame.convert_dtypes().astype(object).where(frame.notna(), None).itertuples(index=False)
    rows = [[_cell(cell) for cell in row] for row in cells]
    return Table(name, [_cell(column) for column in frame.columns], rows, list(range(2, len(rows) + 2)))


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
