"""From a clip to a label, whatever runs the network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slrzoo.errors import ClipError, UserError, blaming, require_range, some
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.recipes import DEFAULT_ENGINE, with_engine
from slrzoo.extract.streams import clips_with_streams, padded, read_stream, stream_batch, streams_among
from slrzoo.io.clip import Clip, Source
from slrzoo.io.discovery import is_video
from slrzoo.io.numpy_files import clip_from_array
from slrzoo.layouts import Layout

Inputs = dict[str, np.ndarray]
# Landmark files run together up to so many frames, padding included.
_BATCH_FRAMES = 1024


class Calibration(NamedTuple):
    """Logits are divided by `temperature`, and an answer whose confidence is under `threshold` is unsure."""

    temperature: float = 1.0
    threshold: float = 0.0


class Prediction(NamedTuple):
    """The likeliest label, its probability, the `top` labels with theirs, and whether to trust it."""

    label: str
    confidence: float
    top: list[tuple[str, float]]
    sure: bool


def _groups(clips: Iterable[Inputs | ClipError]) -> Iterator[list[Inputs | ClipError]]:
    group: list[Inputs | ClipError] = []
    longest = 0
    for clip in clips:
        frames = 1 if isinstance(clip, ClipError) else int(clip["lengths"][0])
        if group and max(longest, frames) * (len(group) + 1) > _BATCH_FRAMES:
            yield group
            group, longest = [], 0
        group.append(clip)
        longest = max(longest, frames)
    yield group


def _joined(clips: Sequence[Inputs]) -> Inputs:
    if len(clips) == 1:
        return clips[0]
    landmarks, lengths = padded([clip["landmarks"][0] for clip in clips])
    return {"landmarks": landmarks, "lengths": lengths}


class Recognizer(ABC):
    """A trained model, ready to predict. `slrzoo.load` gives one."""

    def __init__(
        self,
        labels: Sequence[str],
        layout: Layout,
        recipes: dict[str, Any],
        inputs: Sequence[str],
        threshold: float,
    ) -> None:
        self.labels, self.layout, self.recipes, self.inputs = list(labels), layout, recipes, tuple(inputs)
        self.streams, self.engine, self.threshold = streams_among(inputs), DEFAULT_ENGINE, threshold

    @abstractmethod
    def probabilities(self, **inputs: np.ndarray) -> np.ndarray:
        """`[batch, classes]` from the `inputs` by name, such as padded `landmarks` and their `lengths`."""

    def reader(self, aspect: float | None = None) -> LandmarkReader:
        recipe = with_engine(self.recipes.get("landmarks", {}), self.engine)
        return LandmarkReader(self.layout, aspect or recipe.get("aspect"), recipe)

    def predict(
        self, clip: str | Path | np.ndarray | Clip, top: int = 5, aspect: float | None = None
    ) -> Prediction:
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
            clip = clip if isinstance(clip, Clip) else clip_from_array(np.asarray(clip))
            conformed = self.reader(aspect).conform(clip)
        return self._predict(self._inputs(conformed, {}), top)[0]

    def predict_all(
        self, paths: Iterable[str | Path], top: int = 5, aspect: float | None = None
    ) -> Iterator[Prediction | ClipError]:
        """For each file in turn, its prediction or why it has none."""
        sources = [Source(path) for path in paths]
        clips = self.read_all(sources, self.reader(aspect))
        # A video takes seconds to read, so its answer does not wait for others.
        alone = set(self.inputs) != {"landmarks", "lengths"} or any(is_video(s.path) for s in sources)
        for group in ([clip] for clip in clips) if alone else _groups(clips):
            usable = [clip for clip in group if not isinstance(clip, ClipError)]
            answers = iter(self._predict(_joined(usable), top) if usable else ())
            yield from (clip if isinstance(clip, ClipError) else next(answers) for clip in group)

    def read_all(self, sources: Sequence[Source], reader: LandmarkReader) -> Iterator[Inputs | ClipError]:
        """Each clip as a batch of one."""
        streams = {name: self.recipes[name] for name in self.streams}
        for found in clips_with_streams(reader, sources, streams):
            yield found if isinstance(found, ClipError) else self._inputs(*found)

    def _inputs(self, clip: Clip, files: dict[str, Path]) -> Inputs:
        inputs = {}
        if "landmarks" in self.inputs:
            inputs = {"landmarks": clip.landmarks[None], "lengths": np.array([len(clip.landmarks)], np.int64)}
        if "visibility" in self.inputs and clip.visibility is not None:
            inputs["visibility"] = clip.visibility[None].astype(np.float32)
        for name, file in files.items():
            inputs |= stream_batch(name, [read_stream(file, name)])
        return inputs

    def _predict(self, inputs: Inputs, top: int) -> list[Prediction]:
        require_range("top", top, 1)
        answers = []
        for row in self.probabilities(**inputs):
            ranked = [(self.labels[i], float(row[i])) for i in np.argsort(-row, kind="stable")[:top]]
            answers.append(Prediction(*ranked[0], ranked, ranked[0][1] >= self.threshold))
        return answers
