"""What a model reads of a clip. Datasets extract and serve that, and no more."""

from dataclasses import dataclass, field

from slrzoo.extract.recipes import Recipes
from slrzoo.layouts import Layout


@dataclass(frozen=True)
class Reads:
    """Clips are mapped to `layout`, and a batch holds the `inputs` by name, with `points` alone.

    `recipes` says how each stream is made from a video.
    """

    layout: Layout
    points: Layout
    inputs: tuple[str, ...] = ("landmarks", "lengths")
    recipes: Recipes = field(default_factory=lambda: Recipes())
