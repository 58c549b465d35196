"""Claim an output folder, so that nothing in it is overwritten and no two commands share it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from slrzoo.errors import UserError


def new_folder(name: str) -> Path:
    """A fresh folder under `runs/`."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{''.join(c if c.isalnum() else '_' for c in name)}"
    for attempt in count():
        folder = Path("runs", f"{stem}-{attempt}" if attempt else stem)
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder for this process. A folder that is left empty is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another command is writing to {folder}. Wait for it, or choose another `out`."
        ) from None
    try:
        for partial in folder.glob(".partial-*"):
            partial.unlink()
        yield
    finally:
        lock.release()
        if {path.name for path in folder.iterdir()} <= {".lock"} and folder.resolve() != Path.cwd():
            (folder / ".lock").unlink(missing_ok=True)
            folder.rmdir()
