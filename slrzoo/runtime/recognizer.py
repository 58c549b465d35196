"""From a clip to a label, whatever runs the network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slrzoo.errors import ClipError, UserError, blaming, require_range, some
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.recipes import DEFAULT_ENGINE, with_engine
from slrzoo.extract.streams import clips_with_streams, read_stream, stream_batch, streams_among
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
        self.streams, self.engine = streams_among(inputs), DEFAULT_ENGINE

    @abstractmethod
    def probabilities(self, **inputs: np.ndarray) -> np.ndarray:
        """`[batch, classes]` from the `inputs` by name, such as padded `landmarks` and their `lengths`."""

    def _reader(self, aspect: float | None) -> LandmarkReader:
        recipe = with_engine(self.recipes.get("landmarks", {}), self.engine)
        return LandmarkReader(self.layout, aspect or recipe.get("aspect"), recipe)

    def predict(self, clip: str | Path | np.ndarray, top: int = 5, aspect: float | None = None) -> Prediction:
        """Recognise a video, a landmark file or an array. A clip with no signer raises `ClipError`.

        `aspect` is width / height for coordinates with no frame size; by default, as in training.
        """
        if isinstance(clip, str | Path):
            (answer,) = self.predict_all([clip], top, aspect)
            if isinstance(answer, ClipError):
                raise answer
            return answer
        with blaming("The array"):
            if self.streams:
                raise UserError(f"the model reads {some(self.streams)}, which need a video")
            conformed = self._reader(aspect).conform(clip_from_array(np.asarray(clip)))
        return self._predict(conformed, {}, top)

    def predict_all(
        self, paths: Iterable[str | Path], top: int = 5, aspect: float | None = None
    ) -> Iterator[Prediction | ClipError]:
        """For each file in turn, its prediction or why it has none."""
        streams = {name: self.recipes[name] for name in self.streams}
        for found in clips_with_streams(self._reader(aspect), [Source(path) for path in paths], streams):
            yield found if isinstance(found, ClipError) else self._predict(*found, top)

    def _predict(self, clip: Clip, files: dict[str, Path], top: int) -> Prediction:
        require_range("top", top, 1)
        inputs = {}
        if "landmarks" in self.inputs:
            inputs = {"landmarks": clip.landmarks[None], "lengths": np.array([len(clip.landmarks)], np.int64)}
        if "visibility" in self.inputs and clip.visibility is not None:
            inputs["visibility"] = clip.visibility[None].astype(np.float32)
        for name, file in files.items():
            inputs |= stream_batch(name, [read_stream(file, name)])
        probabilities = self.probabilities(**inputs)[0]
        ranked = [
            (self.labels[i], float(probabilities[i])) for i in np.argsort(-probabilities, kind="stable")[:top]
        ]
        return Prediction(*ranked[0], ranked)
