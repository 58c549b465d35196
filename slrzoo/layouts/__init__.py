"""Layouts: the only place where a point has an index."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slrzoo.errors import UserError, unknown
from slrzoo.layouts.builtin import BUILTIN, HOLISTIC
from slrzoo.layouts.layout import HANDS, Layout
from slrzoo.presets import read_yaml

__all__ = ["BUILTIN", "HANDS", "HOLISTIC", "Layout", "get_layout", "layouts_with"]


def get_layout(spec: Layout | Mapping[str, Any] | str | Path) -> Layout:
    """A layout from a built-in name, a YAML file or its dictionary."""
    if isinstance(spec, Layout):
        return spec
    if isinstance(spec, Mapping):
        return Layout.from_dict(spec)
    if str(spec) in BUILTIN:
        return BUILTIN[str(spec)]
    path = Path(spec)
    if not path.is_file():
        raise unknown("layout", spec, [*BUILTIN, "the path of a YAML file"])
    content = read_yaml(path, as_text=True)
    try:
        return Layout.from_dict({"name": path.stem, **content})
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def layouts_with(points: int) -> list[Layout]:
    """The built-in layouts that have this many points."""
    return [layout for layout in BUILTIN.values() if len(layout) == points]
