"""Landmarks in `.npy` and `.npz` files, slrzoo's own format among them."""

import json
import math
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from slrzoo.errors import UserError, check_format, some
from slrzoo.io.clip import Clip, check_frames
from slrzoo.io.discovery import landmark_frames
from slrzoo.io.files import atomic
from slrzoo.io.part_order import by_geometry
from slrzoo.io.placement import Placement, by_point
from slrzoo.io.recording import HELD_BYTES, Recording, Request, Rows, sampled
from slrzoo.layouts import BUILTIN, Layout

FORMAT = 1
Shape = tuple[int, ...]


def _frames(shape: Shape, dtype: np.dtype) -> tuple[int, int, int | None]:
    """How many frames an array holds, the values of each, and the values of a point where the shape says."""
    if dtype.kind not in "fiu":
        remedy = "; arrays that need allow_pickle are not opened, so pad the clips with zeros to one length"
        raise UserError(
            f"it holds values of type {dtype}, and landmarks must be numbers{remedy * dtype.hasobject}"
        )
    values = shape[-1] if len(shape) > 1 and 2 <= shape[-1] <= 4 else None
    frames = (1, *shape) if len(shape) == (2 if values else 1) else shape
    # Between the frames and the points may stand the two hands, or the three axes.
    between = frames[1 : -2 if values else -1]
    if not shape or 0 in shape or len(between) > 1 or math.prod(between) > (2 if values else 4):
        raise UserError(
            f"its shape is {list(shape)}, and a clip is [frames, points, 3] or [frames, values]; "
            "a whole dataset is X.npy with its labels in y.npy"
        )
    return frames[0], math.prod(frames[1:]), values


def clip_from_array(array: np.ndarray, expected: Layout | None = None) -> Clip:
    """The clip of an array in any form that a `.npy` file may have."""
    count, width, values = _frames(array.shape, array.dtype)
    check_frames(count)
    rows = array.reshape(count, width)
    return by_geometry(rows, values, expected).clip(rows)


def read_frame_arrays(folder: Path, expected: Layout | None) -> Clip:
    """The tutorials' `<sequence>/<frame>.npy`."""
    paths = landmark_frames(folder, ".npy")
    frames = [np.load(path, allow_pickle=False) for path in paths]
    shape = max((frame.shape for frame in frames), key=math.prod)
    for path, frame in zip(paths, frames, strict=True):
        if frame.size and frame.shape != shape:
            raise UserError(f"its frame {path.name} has shape {list(frame.shape)}, not {list(shape)}")
    return clip_from_array(np.stack([frame if frame.size else np.zeros(shape) for frame in frames]), expected)


def array_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    """The shape of the array that starts here, whether it is in Fortran's order, and its type."""
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


def _rows(
    file: IO[bytes], request: Request, files: ExitStack, zipped: bool
) -> tuple[Rows, int | None, np.ndarray]:
    """An array's frames, its values a point, and the frames of each clip if it is a stack of clips."""
    shape, by_column, dtype = array_header(file)
    clips = shape[0] if request.items and shape else 1
    count, width, values = _frames(shape[request.items :], dtype)
    request.check(clips * count, math.prod(shape) * dtype.itemsize)
    offset = file.tell()
    if by_column or zipped:  # neither can be read from the middle
        source, file = file, files.enter_context(SpooledTemporaryFile(HELD_BYTES))  # noqa: SIM115
        if by_column:
            file.write(np.frombuffer(source.read(), dtype).reshape(shape, order="F").tobytes())
        else:
            shutil.copyfileobj(source, file, 2**20)
        offset = 0
    items = np.arange(clips * count * request.items).reshape(-1, count)
    return Rows(file, dtype, clips * count, width, offset), values, items


def open_numpy(path: Path, request: Request, files: ExitStack) -> Recording:
    file: IO[bytes] = files.enter_context(path.open("rb"))
    if not (start := file.read(6)).startswith((b"\x93NUMPY", b"PK")):
        raise UserError("it is not a NumPy file")
    file.seek(0)
    content: Any = {}
    if start.startswith(b"PK"):
        content = files.enter_context(np.load(file, allow_pickle=False))
        request.check(0, sum(member.file_size for member in content.zip.infolist()))
        check_format("it", content.get("format", FORMAT), FORMAT)
        file = files.enter_context(content.zip.open(f"{landmarks_key(content.files)}.npy"))
    rows, values, items = _rows(file, request, files, bool(content))
    if "layout" in content and values:
        layout = _layout(str(content["layout"]))
        placement = Placement(None, by_point(rows.shape[1] // values, values))
    else:
        layout, placement = None, by_geometry(rows[sampled(len(rows))], values, request.layout)
    visibility, size = content.get("visibility") if values else None, content.get("frame_size")
    if visibility is not None and visibility.shape != (wanted := (len(rows), len(placement.columns))):
        raise UserError(f"its `visibility` has shape {list(visibility.shape)}, not {list(wanted)}")
    facts = {
        "frame_size": None if size is None else (int(size[0]), int(size[1])),
        "recipe": json.loads(str(content.get("recipe", "{}"))),
        "origin": str(content.get("origin", "")),
        "several_signers": bool(content.get("several_signers", False)),
    }

    def frames(chosen: np.ndarray) -> Clip:
        if layout:
            clip = Clip(rows[chosen].reshape(len(chosen), -1, 3), layout)
        else:
            clip = placement.clip(rows[chosen])
        if visibility is not None:
            clip.visibility = visibility[chosen][:, placement.columns[:, 0] // (values or 3)]
        vars(clip).update(facts)
        return clip

    return Recording(len(rows), frames, content.get("times"), items)


def landmarks_key(names: list[str]) -> str:
    """Which array of a `.npz` file holds the landmarks."""
    if found := [
        name for key in ("landmarks", "keypoints", "x", "arr_0") for name in names if name.lower() == key
    ]:
        return found[0]
    raise UserError(f"it has no array called `landmarks`, only: {some(names)}")


def read_numpy(path: Path) -> Clip:
    with ExitStack() as files:
        recording = open_numpy(path, Request(), files)
        return replace(recording.frames(np.arange(recording.count)), times=recording.times)


def _layout(text: str) -> Layout:
    return BUILTIN[text] if text in BUILTIN else Layout.from_dict(json.loads(text))


def write_npz(path: Path, clip: Clip, **streams: Any) -> None:
    layout = clip.own_layout()
    arrays = {
        "format": FORMAT,
        "landmarks": clip.landmarks,
        "layout": layout.name if BUILTIN.get(layout.name) == layout else json.dumps(layout.to_dict()),
        "recipe": json.dumps(clip.recipe, sort_keys=True),
        "times": clip.times,
        "visibility": clip.visibility,
        "frame_size": clip.frame_size,
        "origin": clip.origin or None,
        "several_signers": clip.several_signers or None,
        **streams,
    }
    save = np.savez_compressed if streams else np.savez
    with atomic(path) as partial, partial.open("wb") as file:
        save(file, allow_pickle=False, **{k: np.asarray(v) for k, v in arrays.items() if v is not None})
