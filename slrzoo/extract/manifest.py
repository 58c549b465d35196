"""Write the manifest of an extracted dataset, and keep what its user has changed since the last time."""

from pathlib import Path

from slrzoo.io.tables import column_key, read_table, write_table

MANIFEST = "manifest.csv"
# The manifest as it would be had nobody edited it. What differs from it is the user's.
_UNEDITED = ".extracted.csv"
Row = dict[str, str]


def _read(path: Path) -> tuple[dict[str, str], list[Row]]:
    """Each column's name by its key, and the rows by those keys."""
    if not path.exists():
        return {}, []
    (table := read_table(path, ["path"])).required("path")
    keys = [column_key(name) for name in table.header]
    keys = [key if key not in keys[:n] else f"{key} {n}" for n, key in enumerate(keys)]
    return dict(zip(keys, table.header, strict=True)), [dict(zip(keys, r, strict=True)) for r in table.rows]


def _merged(theirs: list[Row], old: dict[str, Row], new: dict[str, Row]) -> list[Row]:
    """The user's rows, in which only cells that they left alone follow the dataset, then the new clips."""
    rows = []
    for row in theirs:
        before, now = old.get(row["path"], {}), new.get(row["path"])
        if now:
            rows.append(row | {key: now[key] for key in now if row.get(key, "") == before.get(key, "")})
        elif row != before:
            rows.append(row)
    known = old.keys() | {row["path"] for row in theirs}
    return rows + [row for path, row in new.items() if path not in known]


def write_manifest(out: Path, header: list[str], rows: list[list[str]]) -> None:
    """Columns, cells and rows that the user added, changed or removed stay so."""
    their_columns, theirs = _read(out / MANIFEST)
    old_columns, old = _read(out / _UNEDITED) if their_columns else ({}, [])
    columns = {column_key(name): name for name in header}
    new = [dict(zip(columns, row, strict=True)) for row in rows]
    merged = _merged(theirs, *({row["path"]: row for row in listed} for listed in (old, new)))
    kept = their_columns | {k: name for k, name in columns.items() if k not in their_columns | old_columns}
    merged = [{key: row.get(key, "") for key in kept} for row in merged]
    if merged != theirs:
        write_table(out / MANIFEST, list(kept.values()), (row.values() for row in merged))
    write_table(out / _UNEDITED, header, rows)
