"""What a model reads of a clip. Datasets extract and serve that, and no more."""

from dataclasses import dataclass, field
from typing import Any

from slrzoo.layouts import Layout


@dataclass(frozen=True)
class Reads:
    """Clips are mapped to `layout`, and a batch holds the `inputs` by name, with `points` alone.

    `recipes` says how each stream is made from a video.
    """

    layout: Layout
    points: Layout
    inputs: tuple[str, ...] = ("landmarks", "lengths")
    recipes: dict[str, Any] = field(default_factory=dict)
