"""Layouts: the only place where a point has an index."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from slrzoo.errors import UserError, unknown
from slrzoo.layouts.builtin import BUILTIN, HOLISTIC, MEDIAPIPE_PARTS
from slrzoo.layouts.layout import HANDS, Layout
from slrzoo.presets import read_yaml

__all__ = ["BUILTIN", "HANDS", "HOLISTIC", "MEDIAPIPE_PARTS", "Layout", "get_layout", "layouts_with"]


def get_layout(spec: Layout | Mapping[str, Any] | str | Path) -> Layout:
    """A layout from a built-in name, parts as in `pose+left_hand`, a YAML file or its dictionary."""
    if isinstance(spec, Layout):
        return spec
    if isinstance(spec, Mapping):
        return Layout.from_dict(spec)
    if str(spec) in BUILTIN:
        return BUILTIN[str(spec)]
    if set(parts := str(spec).split("+")) <= set(MEDIAPIPE_PARTS):
        points = tuple(point for part in parts for point in MEDIAPIPE_PARTS[part])
        return replace(HOLISTIC.subset(points), name=str(spec), points=points)
    path = Path(spec)
    if not path.is_file():
        raise unknown(
            "layout", spec, [*BUILTIN, "parts such as pose+left_hand+right_hand", "the path of a YAML file"]
        )
    content = read_yaml(path, as_text=True)
    try:
        return Layout.from_dict({"name": path.stem, **content})
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def layouts_with(points: int) -> list[Layout]:
    """The built-in layouts that have this many points."""
    return [layout for layout in BUILTIN.values() if len(layout) == points]
