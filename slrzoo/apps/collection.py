"""Add recorded clips to a dataset: a manifest and a folder a label."""

import logging
import os
import re
from itertools import count
from pathlib import Path

from filelock import FileLock

from slrzoo.errors import UserError
from slrzoo.io.clip_table import COLUMNS, find_manifest, plain_name, read_folders
from slrzoo.io.discovery import find_clips
from slrzoo.io.files import suffix
from slrzoo.io.tables import Table, append_row, read_table, write_frame, write_table

log = logging.getLogger(__name__)


def _file_name(text: str) -> str:
    """The manifest holds the text itself, so a name need only be safe and recognisable."""
    return re.sub(r"[^\w-]+", "_", text).strip("_-")[:40] or "_"


class Collection:
    """Refuses at once a dataset that it could not add to, and not after the signer has signed."""

    def __init__(self, root: Path, label: str, signer: str) -> None:
        self.root, self.label, self.signer = root, plain_name(label), plain_name(signer)
        if not (self.label and self.signer):
            raise UserError("`label` and `signer` must not be empty.")
        if root.is_file():
            raise UserError(f"{root} is a file. Give the dataset's folder.")
        if root.exists() and not os.access(root, os.W_OK):
            raise UserError(f"{root} is read-only, so no clip can be added to it.")
        if root.exists() and not self._manifest() and find_clips(root):
            read_folders(root)

    def _manifest(self) -> Table | None:
        if not (path := find_manifest(self.root)):
            return None
        if suffix(path) != ".csv":
            raise UserError(f"Clips cannot be added to {path}. Save it as manifest.csv in its place.")
        table = read_table(path, COLUMNS)
        for name in ("path", "label", "signer"):
            table.required(name)
        return table

    def _new_manifest(self) -> Table:
        path = self.root / "manifest.csv"
        if find_clips(self.root):
            clips = read_folders(self.root)
            write_frame(path, clips[["path", "label", "signer", *["split"] * bool(clips["split"].any())]])
            log.warning(
                "%s now lists the dataset. Name the signers of its %d earlier clips.", path, len(clips)
            )
        else:
            write_table(path, ("path", "label", "signer"), [])
        return read_table(path, COLUMNS)

    def add(self, video: Path) -> Path:
        """Move the video in, under a name that is neither taken nor listed."""
        with FileLock(self.root / ".manifest.lock"):
            table = self._manifest() or self._new_manifest()
            listed = set(table.required("path"))
            names = (f"{_file_name(self.label)}/{_file_name(self.signer)}_{n:03}.mp4" for n in count(1))
            name = next(name for name in names if name not in listed and not (self.root / name).exists())
            (self.root / name).parent.mkdir(exist_ok=True)
            video.rename(self.root / name)
            split = "train" if any(table.column("split") or ()) else ""
            append_row(table, {"path": name, "label": self.label, "signer": self.signer, "split": split})
        return self.root / name
