"""Read a landmark file of any format."""

from pathlib import Path

from slrzoo.errors import UserError, blaming
from slrzoo.io import csv_files, numpy_files, tracker_files
from slrzoo.io.clip import Clip, Source, check_bytes
from slrzoo.io.discovery import CLIP_KINDS, folder_kind
from slrzoo.io.files import suffix
from slrzoo.layouts import Layout

_READERS = {
    ".npy": numpy_files.read_numpy,
    ".npz": numpy_files.read_numpy,
    ".parquet": tracker_files.read_parquet,
    ".pose": tracker_files.read_pose,
    ".mat": tracker_files.read_kinect_mat,
    "arrays": numpy_files.read_frame_arrays,
    "openpose": tracker_files.read_openpose,
}


def read_landmarks(source: Source, expected: Layout | None = None) -> Clip:
    """The clip, cut and evenly spaced. `expected` helps to place the named columns of a CSV file."""
    path = Path(source.path)
    with blaming(path):
        kind = folder_kind(path) if path.is_dir() else suffix(path)
        if not path.is_dir():
            if not (size := path.stat().st_size):
                raise UserError("the file is empty")
            check_bytes(size)
        if kind != ".csv" and kind not in _READERS:
            raise UserError(f"it is not a clip that slrzoo reads: {CLIP_KINDS}")
        clip = csv_files.read_csv(path, expected) if kind == ".csv" else _READERS[kind](path)
        return clip.cut(source.start, source.end).evenly_spaced()
