"""From a clip to a label, whatever runs the network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slrzoo.errors import ClipError, blaming, require_range
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.io.clip import Clip, Source
from slrzoo.io.numpy_files import clip_from_array
from slrzoo.layouts import Layout


class Prediction(NamedTuple):
    """The likeliest label, its probability, and the `top` labels with theirs, best first."""

    label: str
    confidence: float
    top: list[tuple[str, float]]


class Recognizer(ABC):
    """A trained model, ready to predict. `slrzoo.load` gives one."""

    def __init__(
        self, labels: Sequence[str], layout: Layout, recipes: dict[str, Any], inputs: Sequence[str]
    ) -> None:
        self.labels, self.layout, self.recipes, self.inputs = list(labels), layout, recipes, tuple(inputs)

    @abstractmethod
    def probabilities(self, **inputs: np.ndarray) -> np.ndarray:
        """`[batch, classes]` from padded `landmarks` `[batch, frames, points, 3]` and `lengths`."""

    def _reader(self, aspect: float | None) -> LandmarkReader:
        recipe = self.recipes.get("landmarks", {})
        return LandmarkReader(self.layout, aspect or recipe.get("aspect"), recipe)

    def predict(self, clip: str | Path | np.ndarray, top: int = 5, aspect: float | None = None) -> Prediction:
        """Recognise a video, a landmark file or an array. A clip with no signer raises `ClipError`.

        `aspect` is width / height for coordinates with no frame size; by default, as in training.
        """
        if isinstance(clip, str | Path):
            return self._predict(self._reader(aspect).read(Source(clip)), top)
        with blaming("The array"):
            conformed = self._reader(aspect).conform(clip_from_array(np.asarray(clip)))
        return self._predict(conformed, top)

    def predict_all(
        self, paths: Iterable[str | Path], top: int = 5, aspect: float | None = None
    ) -> Iterator[Prediction | ClipError]:
        """For each file in turn, its prediction or why it has none."""
        for clip in self._reader(aspect).read_all([Source(path) for path in paths]):
            yield clip if isinstance(clip, ClipError) else self._predict(clip, top)

    def _predict(self, clip: Clip, top: int) -> Prediction:
        require_range("top", top, 1)
        inputs = {"landmarks": clip.landmarks[None], "lengths": np.array([len(clip.landmarks)], np.int64)}
        if "visibility" in self.inputs and clip.visibility is not None:
            inputs["visibility"] = clip.visibility[None].astype(np.float32)
        probabilities = self.probabilities(**inputs)[0]
        ranked = [
            (self.labels[i], float(probabilities[i])) for i in np.argsort(-probabilities, kind="stable")[:top]
        ]
        return Prediction(*ranked[0], ranked)
