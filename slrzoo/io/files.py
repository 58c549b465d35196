"""Write files so that a kill never leaves half of one, and list them as people expect."""

import errno
import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import platformdirs

from slrzoo.errors import StorageError, UserError

_STORAGE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_private: list[Path] = []
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden file to write, which takes the name `path` once the block succeeds."""
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and (error.errno in _STORAGE or str(error.filename) == str(partial)):
            # As raised, it names the hidden file or none.
            raise StorageError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        with suppress(OSError):  # a read-only disk refuses this too, which would hide the error above
            partial.unlink()


def require_suffix(option: str, path: Path, ending: str) -> None:
    if suffix(path) != ending:
        raise UserError(f"{option} must end in {ending}, and {path} does not.")


def require_new(option: str, path: Path, ending: str) -> None:
    require_suffix(option, path, ending)
    if path.exists():
        raise UserError(f"{path} exists, and is never overwritten. Choose another {option}.")


def _receipt(path: Path) -> Path:
    return cache_folder("written") / file_hash(path)


@contextmanager
def replacing(
    option: str, path: Path, disposable: Callable[[Path], bool] | None = None, unique: bool = False
) -> Iterator[None]:
    """Guard the block that writes `path`. It may replace only a file that slrzoo wrote and nobody changed.

    `disposable` knows such a file by its content, where the cache no longer does. A `unique` file holds
    work found nowhere else, so no later block replaces it.
    """
    if path.exists() and not (
        path.is_file() and (_receipt(path).exists() or (disposable and disposable(path)))
    ):
        raise UserError(
            f"{path} exists, and may hold work found nowhere else. Choose another {option}, or delete it."
        )
    yield
    if path.is_file() and not unique:
        with suppress(OSError):  # without a receipt, the file is merely kept
            _receipt(path).parent.mkdir(parents=True, exist_ok=True)
            _receipt(path).touch()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def private_cache(folder: Path) -> Iterator[None]:
    """Within the block, what this whole process makes of clips is kept in `folder` and not in the cache."""
    _private.append(folder)
    try:
        yield
    finally:
        _private.remove(folder)


def cache_folder(name: str) -> Path:
    if _private and name != "models":
        return _private[-1] / name
    return Path(os.environ.get("SLRZOO_CACHE") or platformdirs.user_cache_dir("slrzoo")) / name


def digest(*parts: Any) -> str:
    """A key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_stamp(path: str | Path) -> tuple[int, int, int]:
    """Changes whenever the file does, without reading it."""
    status = os.stat(path)  # noqa: PTH116 (a Path for each of 100,000 clips is slow)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=1024)
def _hash_once(path: Path, stamp: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_hash(path: Path) -> str:
    """SHA-256, remembered so that a long video with many cuts is read once."""
    return _hash_once(path.absolute(), file_stamp(path))


def natural_order(name: object) -> list[tuple[int, int, str]]:
    """Sort key that puts `2` before `10`."""
    pieces = re.split(r"(\d{1,18})", str(name))
    return [(0, int(piece), piece) if piece.isdecimal() else (1, 0, piece) for piece in pieces]


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's entries in natural order, without hidden files and what file managers leave."""
    with os.scandir(folder) as listing:
        found = [e for e in listing if not e.name.startswith(".") and e.name.lower() not in _CLUTTER]
    return sorted(found, key=lambda entry: natural_order(entry.name))


def suffix(name: str | Path) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path for each of 100,000 names is slow)
