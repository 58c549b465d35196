"""Landmarks as CSV: a row a frame, and columns `<point>_x`, `<point>_y` and `<point>_z`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from slrzoo.errors import UserError, some
from slrzoo.io.clip import MAX_FRAMES, NOMINAL_RATE, Clip
from slrzoo.io.files import natural_order
from slrzoo.io.numpy_files import TUTORIAL_WIDTH, clip_from_array
from slrzoo.io.tables import Table, read_table, write_table
from slrzoo.layouts import BUILTIN, HOLISTIC, Layout

COLUMN = re.compile(r"(.+?)(?:[_. ]+((?i:[xyz]|visibility))|(?<=[a-z\d])([XYZ]))")
_BOOKKEEPING = ("time", "frame", "frame_width", "frame_height")
_MISSING = {"", "nan", "na", "n/a", "null", "none"}


def _words(name: str) -> tuple[str, ...]:
    """`ShoulderLeft` and `left_shoulder` name one point."""
    return tuple(
        sorted(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]+", name))
    )


def _numbers(table: Table, column: str) -> np.ndarray:
    values = []
    for line, text in zip(table.lines, table.required(column), strict=True):
        try:
            values.append(
                np.nan if text.lower() in _MISSING else float(text.replace(",", ".").replace("−", "-"))
            )
        except ValueError:
            raise UserError(f"line {line}, column {column}: '{text}' is not a number") from None
    return np.array(values)


def _point_key(name: str) -> tuple[str, ...]:
    """As `_words`, but `pose_11` and `left_hand_4` stand for those points of Holistic."""
    match = re.fullmatch(r"(pose|left_?hand|right_?hand)_?(\d+)", name.lower())
    part = HOLISTIC.parts[{"p": "body", "l": "left_hand", "r": "right_hand"}[match[1][0]]] if match else ()
    return _words(part[int(match[2])] if match and int(match[2]) < len(part) else name)


def _named_layout(names: Sequence[str], expected: Layout | None) -> tuple[Layout | None, list[str]]:
    """The layout that has all these points, and the file's name for each of its points."""
    theirs = {_point_key(name): name for name in names}
    layouts = [*filter(None, [expected]), *sorted(BUILTIN.values(), key=len)]
    for whole in sorted(layouts, key=lambda layout: len(layout) != len(names)):
        ours = {_point_key(point): point for point in whole.points}
        if set(theirs) <= set(ours):
            layout = whole.named_subset(ours[key] for key in theirs)
            return layout, [theirs[_point_key(point)] for point in layout.points]
    if len({re.sub(r"\d+", "", name) for name in names}) > 1:
        raise UserError(
            f"no layout has its points ({some(names, 4)}); give --data.layout a YAML file that names them"
        )
    return None, sorted(names, key=natural_order)


def _by_position(values: np.ndarray) -> Clip:
    if values.shape[1] == TUTORIAL_WIDTH:
        return clip_from_array(values)
    if not values.shape[1] or values.shape[1] % 3:
        raise UserError(f"its {values.shape[1]} columns are not x, y and z of each point, such as nose_x")
    return Clip(values.reshape(len(values), -1, 3))


def read_csv(path: Path, expected: Layout | None = None) -> Clip:
    table = read_table(path, (), header_optional=True, most_rows=MAX_FRAMES)
    if not table.rows:
        raise UserError("it has no frames")
    columns: dict[str, dict[str, str]] = {}
    for column in table.header:
        if match := COLUMN.fullmatch(column):
            columns.setdefault(match[1], {})[(match[2] or match[3]).lower()] = column
    if columns:
        if partial := [name for name, axes in columns.items() if not {"x", "y", "z"} <= set(axes)]:
            raise UserError(f"it lacks an x, y or z column for {some(partial, 3)}")
        layout, names = _named_layout(list(columns), expected)
        clip = Clip(
            np.array([[_numbers(table, columns[n][a]) for a in "xyz"] for n in names]).transpose(2, 0, 1),
            layout,
        )
        if any("visibility" in axes for axes in columns.values()):
            unknown = np.full(len(table.rows), np.nan)
            seen = [
                _numbers(table, c) if (c := columns[name].get("visibility")) else unknown for name in names
            ]
            clip.visibility = np.array(seen, np.float32).T
    else:
        numeric = [name for name in table.header if name and name.lower() not in _BOOKKEEPING]
        clip = _by_position(
            np.array([_numbers(table, name) for name in numeric]).reshape(-1, len(table.rows)).T
        )
    if table.column("time"):
        clip.times = _numbers(table, "time")
    elif table.column("frame"):
        numbers = _numbers(table, "frame")
        clip.times = (numbers - numbers[0]) / NOMINAL_RATE
    if table.column("frame_width") and table.column("frame_height"):
        clip.frame_size = int(_numbers(table, "frame_width")[0]), int(_numbers(table, "frame_height")[0])
    return clip


def write_csv(path: Path, clip: Clip) -> None:
    frames, columns = len(clip.landmarks), {}
    if clip.times is not None:
        columns["time"] = clip.times
    if clip.frame_size:
        columns["frame_width"], columns["frame_height"] = (np.full(frames, side) for side in clip.frame_size)
    for point, name in enumerate(clip.own_layout().points):
        columns |= {f"{name}_{axis}": clip.landmarks[:, point, index] for index, axis in enumerate("xyz")}
        if clip.visibility is not None and not np.isnan(clip.visibility[:, point]).all():
            columns[f"{name}_visibility"] = clip.visibility[:, point]
    write_table(path, list(columns), zip(*columns.values(), strict=True))
