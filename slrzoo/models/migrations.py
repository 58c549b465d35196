"""Bring the model settings that an earlier release stored up to date. Each step may be repeated."""

import logging
from typing import Any

from slrzoo.layouts import get_layout

# What only gradient descent uses. Version 1 stored these for classical heads too.
OPTIMISER_SETTINGS = ("lr", "weight_decay", "schedule", "label_smoothing", "muon")
_CLASSICAL = "slrzoo.classical.Classical"
_MOVED = dict.fromkeys(["slrzoo.models.Classical", "slrzoo.models.classical.Classical"], _CLASSICAL)
log = logging.getLogger(__name__)


def _streams_of_version_1(settings: dict[str, Any]) -> dict[str, Any]:
    """A run stores every setting, so one that lacks a newer setting was trained on the older stream."""
    if {"segmentation", "top_columns", "select_after"} <= set(settings):
        return {"origin": "track", "mirror": 0.0}
    if not {"weights", "video_frames", "video_size", "flow"} <= set(settings) or "backbone" in settings:
        return {}
    read = [*(settings.get("blocks") or ()), *settings.get("streams", ()), f"i3d_{settings.get('stream')}"]
    older = {"i3d_rgb": ("i3d_features", "last"), "hand_shape": ("origin", "track")}
    return dict(older[name] for name in read if name in older)


def migrate_model(section: dict[str, Any]) -> dict[str, Any]:
    """A config's model section, whose `class_path` or `init_args` may be absent."""
    section, settings = dict(section), dict(section.get("init_args") or {})
    if (path := str(section.get("class_path", "slrzoo."))) in _MOVED:
        section["class_path"] = _MOVED[path]
        settings = {name: value for name, value in settings.items() if name not in OPTIMISER_SETTINGS}
    # A user's class may have a `mixup` of its own, but only LandmarkModel had both.
    if of_version_1 := {"mixup", "swap_hands"} <= set(settings):
        settings.setdefault("loose_spans", 0.0)  # so that a resumed run goes on as it began
    if of_version_1 or path.startswith("slrzoo."):
        for name in ("mixup", "swap_hands"):
            if settings.pop(name, 0):
                log.warning("`model.%s` was removed, and training goes on without it.", name)
    settings = _streams_of_version_1(settings) | settings
    return section | {"init_args": settings} if "init_args" in section else section


def migrate_stored(class_path: str, settings: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The class and all arguments of a model, as a checkpoint or an embedding file holds them."""
    section = migrate_model({"class_path": class_path, "init_args": settings})
    settings = section["init_args"]
    if settings.get("frames", 0) is None and "mirror_average" in settings:
        settings["frames"] = 16 if get_layout(settings["layout"]).fingered_hands else 24
    return section["class_path"], settings
