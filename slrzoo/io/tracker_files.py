"""Landmarks as other tools store them: `.pose`, OpenPose JSON and Kinect `.mat`."""

import json
import mmap
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from slrzoo.errors import UserError, some
from slrzoo.io.clip import NOMINAL_RATE, Clip
from slrzoo.io.discovery import OPENPOSE_ENDING, landmark_frames
from slrzoo.io.placement import hide_guesses
from slrzoo.io.recording import Recording, Request
from slrzoo.layouts import BUILTIN, HOLISTIC, layouts_with

_OPENPOSE = BUILTIN["openpose"]
_OPENPOSE_PARTS = {
    "pose_keypoints_2d": "body",
    "face_keypoints_2d": "face",
    "hand_left_keypoints_2d": "left_hand",
    "hand_right_keypoints_2d": "right_hand",
}
_COCO = BUILTIN["coco_wholebody"]
_COCO_PARTS = {"BODY": "body", "FACE": "face", "LEFT_HAND": "left_hand", "RIGHT_HAND": "right_hand"}
_HOLISTIC_PREFIXES = {
    "POSE_LANDMARKS": "",
    "FACE_LANDMARKS": "face_",
    "LEFT_HAND_LANDMARKS": "left_hand_",
    "RIGHT_HAND_LANDMARKS": "right_hand_",
}


def _pose_names(component: Any) -> list[str]:
    """Our name for each point of a component; "" for a point that we have no use for."""
    if component.name in _OPENPOSE_PARTS:
        from pose_format.utils.openpose import OpenPose_Components

        theirs = next(whole.points for whole in OpenPose_Components if whole.name == component.name)
        ours = dict(zip(theirs, _OPENPOSE.parts[_OPENPOSE_PARTS[component.name]], strict=True))
        return [ours.get(point, "") for point in component.points]
    if component.name in _COCO_PARTS:  # the body's points have our names, and the others end in their number
        part = _COCO.parts[_COCO_PARTS[component.name]]
        numbers = [re.search(r"\d+$", point) for point in component.points]
        return [part[int(n[0])] if n else name for n, name in zip(numbers, component.points, strict=True)]
    prefix = _HOLISTIC_PREFIXES.get(component.name)
    return ["" if prefix is None else prefix + point.lower() for point in component.points]


def _pose_part(path: Path, body: Any, **frames: int) -> tuple[Any, Any]:
    """The header and some of the body. The file is mapped, so only what is asked for is read."""
    from pose_format.pose_header import PoseHeader
    from pose_format.utils.reader import BufferReader

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        header = PoseHeader.read(reader := BufferReader(content))
        return header, body and body.read(header, reader, **frames)


def _pose_clip(header: Any, body: Any) -> Clip:
    components = [component.name for component in header.components]
    named = set(components)
    whole = _OPENPOSE if named & set(_OPENPOSE_PARTS) else _COCO if named & set(_COCO_PARTS) else HOLISTIC
    names = [name for component in header.components for name in _pose_names(component)]
    if not set(names) & set(whole.points):
        raise UserError(
            f"its components ({some(components)}) are not those of MediaPipe, OpenPose or COCO-WholeBody"
        )
    layout = whole.named_subset(names)
    order = [names.index(name) for name in layout.points]
    confidence = np.asarray(body.confidence, np.float32)[:, 0][:, order]
    points = np.zeros((*confidence.shape, 3), np.float32)
    points[..., : body.data.shape[3]] = np.ma.getdata(body.data)[:, 0][:, order]
    points[confidence <= 0] = np.nan
    if whole is _COCO:
        hide_guesses(points, confidence, layout)
    width, height = header.dimensions.width, header.dimensions.height
    # pose-format scales x and y to pixels and leaves z a fraction of the width, unless a user rescaled it.
    spread = np.ma.masked_invalid(points).std((0, 1))
    if whole is HOLISTIC and spread[2] < 0.05 * spread[0]:
        points[..., 2] *= width
    return Clip(points / (height or 1), layout, None, confidence, (width, height))


def open_pose(path: Path, request: Request) -> Recording:
    """The first person of a pose-format file: points by name, missing by confidence."""
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_body import EmptyPoseBody

    # Version 0.0 can only be read whole.
    whole = request.one_clip or not _pose_part(path, None)[0].version
    header, body = _pose_part(path, NumPyPoseBody if whole else EmptyPoseBody)
    request.check(count := len(body.data))

    def frames(chosen: np.ndarray) -> Clip:
        if not whole and len(chosen) > 1 and chosen[-1] - chosen[0] > 4 * len(chosen):  # a sample
            singles = [frames(chosen[[n]]) for n in range(len(chosen))]
            return replace(
                singles[0], landmarks=np.concatenate([c.landmarks for c in singles]), visibility=None
            )
        first, last = int(chosen[0]), int(chosen[-1]) + 1
        part = (
            body[first:last]
            if whole
            else _pose_part(path, NumPyPoseBody, start_frame=first, end_frame=last)[1]
        )
        return _pose_clip(header, part).frames(chosen - first)

    return Recording(count, frames, np.arange(count) / (body.fps or NOMINAL_RATE))


def _prominence(person: dict[str, Any]) -> float:
    body = np.reshape(person.get("pose_keypoints_2d", []), (-1, 3))
    found = body[body[:, 2] > 0]
    return float(np.ptp(found[:, :2], axis=0).sum() * found[:, 2].mean()) if len(found) else 0.0


def read_openpose(folder: Path) -> Clip:
    """A JSON file a frame. Of several people, the signer is the one who looks largest."""
    paths = landmark_frames(folder, OPENPOSE_ENDING)
    values, parts = np.zeros((len(paths), len(_OPENPOSE), 3), np.float32), set()
    for frame, path in zip(values, paths, strict=True):
        person: dict[str, Any] = max(json.loads(path.read_bytes())["people"], key=_prominence, default={})
        for key, part in _OPENPOSE_PARTS.items():
            if len(found := np.reshape(person.get(key, []), (-1, 3))):
                if len(found) != len(_OPENPOSE.parts[part]):
                    raise UserError(f"{path.name} has {len(found)} {part} points; run OpenPose with BODY_25")
                frame[_OPENPOSE.indices(_OPENPOSE.parts[part])] = found
                parts.add(part)
    points = np.where(values[..., 2:] > 0, values * [1, 1, 0], np.nan)
    clip = Clip(points, _OPENPOSE, np.arange(len(paths)) / NOMINAL_RATE, values[..., 2])
    return clip.in_layout(BUILTIN["openpose_body"]) if parts == {"body"} else clip


def read_kinect_mat(path: Path) -> Clip:
    """A struct a frame whose `Position` is 3 x joints, as MATLAB's Kin2 toolbox gives; or one array."""
    from scipy.io import loadmat

    variables = {
        name: value for name, value in loadmat(path, simplify_cells=True).items() if name[:2] != "__"
    }
    for value in variables.values():
        frames = [value] if isinstance(value, dict) else value
        if isinstance(frames, list) and all(
            isinstance(frame, dict) and "Position" in frame for frame in frames
        ):
            positions = [np.asarray(frame["Position"], float) for frame in frames]
            shape = max((position.shape for position in positions), key=len)
            value = np.stack([p if p.size else np.full(shape, np.nan) for p in positions])
        if not isinstance(value, np.ndarray) or value.ndim != 3:
            continue
        for order in [(0, 2, 1), (0, 1, 2), (2, 1, 0), (2, 0, 1)]:
            points = value.transpose(order)
            kinects = [layout for layout in layouts_with(points.shape[1]) if layout.depth == "metric"]
            if points.shape[2] == 3 and kinects:
                return Clip(points, kinects[0], np.arange(len(points)) / NOMINAL_RATE)
    raise UserError(
        f"none of its variables ({some(variables)}) holds the 20 or 25 joints of a Kinect skeleton"
    )
