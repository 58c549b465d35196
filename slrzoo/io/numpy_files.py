"""Landmarks in `.npy` and `.npz` files, slrzoo's own format among them."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from slrzoo.errors import UserError, check_format, some
from slrzoo.io.clip import Clip, check_bytes, check_frames
from slrzoo.io.discovery import landmark_frames
from slrzoo.io.files import atomic
from slrzoo.layouts import BUILTIN, HOLISTIC, Layout

FORMAT = 1
_POSE = len(HOLISTIC.parts["body"])
TUTORIAL_WIDTH = 3 * len(HOLISTIC) + _POSE


def clip_from_array(array: np.ndarray) -> Clip:
    """`[frames, points, 3]`, or the `[frames, 1662]` of MediaPipe tutorials, whose pose has visibility."""
    if array.ndim != 2 or array.shape[1] != TUTORIAL_WIDTH or not len(array):
        return Clip(array)
    check_frames(len(array))
    pose = array[:, : 4 * _POSE].reshape(len(array), _POSE, 4)
    others = array[:, 4 * _POSE :].reshape(len(array), -1, 3)
    visibility = np.full((len(array), len(HOLISTIC)), np.nan, np.float32)
    visibility[:, :_POSE] = pose[..., 3]
    return Clip(np.concatenate([pose[..., :3], others], 1), HOLISTIC, visibility=visibility)


def read_frame_arrays(folder: Path) -> Clip:
    """The tutorials' `<sequence>/<frame>.npy`."""
    paths = landmark_frames(folder, ".npy")
    frames = [np.load(path, allow_pickle=False) for path in paths]
    for path, frame in zip(paths, frames, strict=True):
        if frame.shape != (TUTORIAL_WIDTH,):
            raise UserError(f"its frame {path.name} has shape {list(frame.shape)}, not [{TUTORIAL_WIDTH}]")
    return clip_from_array(np.stack(frames))


def read_numpy(path: Path) -> Clip:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise UserError("it is not a NumPy file")
        file.seek(0)
        content = np.load(file, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return clip_from_array(content)
        check_bytes(sum(member.file_size for member in content.zip.infolist()))
        if "landmarks" not in content:
            raise UserError(f"it has no array called `landmarks`, only: {some(content)}")
        check_format("it", content.get("format", FORMAT), FORMAT)
        if (landmarks := content["landmarks"]).ndim != 3:
            return clip_from_array(landmarks)
        size = content.get("frame_size")
        return Clip(
            landmarks,
            layout=_layout(str(content["layout"])) if "layout" in content else None,
            times=content.get("times"),
            visibility=content.get("visibility"),
            frame_size=None if size is None else (int(size[0]), int(size[1])),
            recipe=json.loads(str(content.get("recipe", "{}"))),
            origin=str(content.get("origin", "")),
            several_signers=bool(content.get("several_signers", False)),
        )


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
