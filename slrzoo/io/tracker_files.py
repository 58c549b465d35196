"""Landmarks as other tools store them: Kaggle's parquet, `.pose`, OpenPose JSON and Kinect `.mat`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from slrzoo.errors import UserError, some
from slrzoo.io.clip import NOMINAL_RATE, Clip, check_frames
from slrzoo.io.discovery import OPENPOSE_ENDING, landmark_frames
from slrzoo.layouts import BUILTIN, HOLISTIC, layouts_with

_OPENPOSE = BUILTIN["openpose"]
_KAGGLE_PARTS = {"pose": "body", "face": "face", "left_hand": "left_hand", "right_hand": "right_hand"}
_OPENPOSE_PARTS = {
    "pose_keypoints_2d": "body",
    "face_keypoints_2d": "face",
    "hand_left_keypoints_2d": "left_hand",
    "hand_right_keypoints_2d": "right_hand",
}
_HOLISTIC_PREFIXES = {
    "POSE_LANDMARKS": "",
    "FACE_LANDMARKS": "face_",
    "LEFT_HAND_LANDMARKS": "left_hand_",
    "RIGHT_HAND_LANDMARKS": "right_hand_",
}


def read_parquet(path: Path) -> Clip:
    """A row a point, in any order. Frame numbers may start anywhere and skip."""
    from pyarrow import compute, parquet

    columns = ["frame", "type", "landmark_index", "x", "y", "z"]
    with parquet.ParquetFile(path) as file:
        if lacking := set(columns) - set(file.schema_arrow.names):
            raise UserError(f"it lacks the columns {some(sorted(lacking))} of Kaggle's landmark files")
        check_frames(file.metadata.num_rows / len(HOLISTIC))
        table = file.read(columns, use_threads=False)
    numbers, frames = np.unique(table["frame"].to_numpy(), return_inverse=True)
    check_frames(len(numbers))
    indices, xyz = table["landmark_index"].to_numpy(), np.stack([table[axis].to_numpy() for axis in "xyz"], 1)
    landmarks = np.full((len(numbers), len(HOLISTIC), 3), np.nan, np.float32)
    for kind, part in _KAGGLE_PARTS.items():
        places = np.array(HOLISTIC.indices(HOLISTIC.parts[part]))
        rows = compute.equal(table["type"], kind).to_numpy() & (indices < len(places))
        landmarks[frames[rows], places[indices[rows]]] = xyz[rows]
    return Clip(landmarks, HOLISTIC, times=(numbers - numbers[:1]) / NOMINAL_RATE)


def _pose_names(component: Any) -> list[str]:
    """Our name for each point of a component; "" for a point that we have no use for."""
    if component.name in _OPENPOSE_PARTS:
        from pose_format.utils.openpose import OpenPose_Components

        theirs = next(whole.points for whole in OpenPose_Components if whole.name == component.name)
        ours = dict(zip(theirs, _OPENPOSE.parts[_OPENPOSE_PARTS[component.name]], strict=True))
        return [ours.get(point, "") for point in component.points]
    prefix = _HOLISTIC_PREFIXES.get(component.name)
    return ["" if prefix is None else prefix + point.lower() for point in component.points]


def read_pose(path: Path) -> Clip:
    """The first person of a pose-format file: points by name, missing by confidence."""
    from pose_format import Pose

    pose = Pose.read(path.read_bytes())
    components = [component.name for component in pose.header.components]
    whole = _OPENPOSE if set(components) & set(_OPENPOSE_PARTS) else HOLISTIC
    names = [name for component in pose.header.components for name in _pose_names(component)]
    if not set(names) & set(whole.points):
        raise UserError(
            f"its components ({some(components)}) are neither MediaPipe Holistic's nor OpenPose's"
        )
    layout = whole.named_subset(names)
    order = [names.index(name) for name in layout.points]
    confidence = np.asarray(pose.body.confidence, np.float32)[:, 0][:, order]
    points = np.zeros((*confidence.shape, 3), np.float32)
    points[..., : pose.body.data.shape[3]] = np.ma.getdata(pose.body.data)[:, 0][:, order]
    points[confidence <= 0] = np.nan
    width, height = pose.header.dimensions.width, pose.header.dimensions.height
    # pose-format scales x and y to pixels and leaves z a fraction of the width, unless a user rescaled it.
    spread = np.ma.masked_invalid(points).std((0, 1))
    if whole is HOLISTIC and spread[2] < 0.05 * spread[0]:
        points[..., 2] *= width
    times = np.arange(len(points)) / (pose.body.fps or NOMINAL_RATE)
    return Clip(points / (height or 1), layout, times, confidence, (width, height))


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
