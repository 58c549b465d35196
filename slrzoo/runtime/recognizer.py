"""From a clip to a label, whatever runs the network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from slrzoo.errors import ClipError, UserError, blaming, require_range, some
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.recipes import DEFAULT_ENGINE, LandmarkRecipe, with_engine
from slrzoo.extract.streams import clips_with_streams, padded, read_stream, stream_batch, streams_among
from slrzoo.io.aspect import Aspect, parse_aspect
from slrzoo.io.clip import Clip, Source
from slrzoo.io.discovery import is_video
from slrzoo.io.files import atomic, replacing, require_suffix
from slrzoo.io.numpy_files import clip_from_array
from slrzoo.layouts import Layout
from slrzoo.runtime import quick_look
from slrzoo.runtime.answers import NO_HAND, SEVERAL_SIGNERS, UNCALIBRATED, Prediction, is_sure
from slrzoo.runtime.rest import AT_REST, Rest
from slrzoo.workers import ahead

if TYPE_CHECKING:
    from pandas import DataFrame

    from slrzoo.datasets import Corpus
    from slrzoo.runtime.decoder import Sign
    from slrzoo.runtime.onnx_file import OnnxRecognizer
    from slrzoo.runtime.recordings import RecordingLike

Inputs = dict[str, np.ndarray]
ClipLike = str | Path | Source | np.ndarray | Clip
Result = TypeVar("Result")
# Landmark files run together up to so many frames, padding included.
_BATCH_FRAMES = 1024


class Reading(NamedTuple):
    """A clip in the model's layout, and the same as a batch of one."""

    source: Source | None
    clip: Clip
    inputs: Inputs


def _groups(clips: Iterable[Reading | ClipError]) -> Iterator[list[Reading | ClipError]]:
    group: list[Reading | ClipError] = []
    longest = 0
    for clip in clips:
        frames = 1 if isinstance(clip, ClipError) else len(clip.clip.landmarks)
        if group and max(longest, frames) * (len(group) + 1) > _BATCH_FRAMES:
            yield group
            group, longest = [], 0
        group.append(clip)
        longest = max(longest, frames)
    yield group


def _joined(clips: Sequence[Reading]) -> Inputs:
    if len(clips) == 1:
        return clips[0].inputs
    landmarks, lengths = padded([reading.clip.landmarks for reading in clips])
    return {"landmarks": landmarks, "lengths": lengths}


def _only(results: Iterable[Result | ClipError]) -> Result:
    (result,) = results
    if isinstance(result, ClipError):
        raise result
    return result


def _source(clip: ClipLike) -> Source | None:
    return clip if isinstance(clip, Source) else Source(clip) if isinstance(clip, str | Path) else None


def _is_video(clip: ClipLike) -> bool:
    source = _source(clip)
    return source is not None and is_video(source.path)


class Recognizer(ABC):
    """A trained model, ready to predict. `slrzoo.load` gives one."""

    def __init__(
        self,
        labels: Sequence[str],
        layout: Layout,
        recipes: Mapping[str, Any],
        inputs: Sequence[str],
        threshold: float,
    ) -> None:
        self.labels, self.layout, self.inputs = list(labels), layout, tuple(inputs)
        self.recipes, self.threshold = dict(recipes), threshold
        self.streams, self.engine = streams_among(inputs), DEFAULT_ENGINE
        # Whether `predict` does without its quick look at a video.
        self.every_frame = False
        self.rest = Rest(layout)
        # The terms of the model's data, and of any model that it began as.
        self.licence: list[str] = []
        # The clips that it has seen, as the JSON of a `Lineage`.
        self.fitted_on = ""
        # What `fit` measured for teaching and transcription.
        self.statistics: dict[str, Any] = {}

    @abstractmethod
    def outputs(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """`probabilities` and `embedding` from the `inputs` by name, such as `landmarks` and `lengths`."""

    def probabilities(self, **inputs: np.ndarray) -> np.ndarray:
        """`[batch, classes]`"""
        return self.outputs(**inputs)["probabilities"]

    def embeddings(self, **inputs: np.ndarray) -> np.ndarray:
        """`[batch, width]`"""
        return self.outputs(**inputs)["embedding"]

    @abstractmethod
    def exported(self) -> "OnnxRecognizer":
        """The same model, on ONNX Runtime."""

    def to_bytes(self) -> bytes:
        """The content of its ONNX file."""
        return self.exported().to_bytes()

    def save(self, path: str | Path) -> None:
        """Write one ONNX file. A file with taught signs is replaced only by a model that has them all."""
        require_suffix("The model's file", path := Path(path), ".onnx")
        content = self.to_bytes()
        with replacing("name", path, self.supersedes, unique=True), atomic(path) as partial:
            partial.write_bytes(content)

    def supersedes(self, path: Path) -> bool:
        """Whether this model has all that the file holds."""
        return path.read_bytes() == self.to_bytes()

    def teach(
        self,
        examples: "Mapping[str, Iterable[ClipLike]] | str | Path | DataFrame | Corpus",
        forget: bool = False,
        aspect: Aspect = None,
        skip_bad: bool = False,
    ) -> "Recognizer":
        """A new recogniser that also knows these signs, from one or more clips of each, with no training.

        `examples` maps each label to its clips, or is a dataset. `forget` drops the signs known so far.
        With `skip_bad`, a clip that cannot be used is logged and left out; otherwise it raises `ClipError`.
        """
        from slrzoo.runtime.teaching import teach

        return teach(self, examples, forget, aspect, skip_bad)

    def reader(self, aspect: Aspect = None, look: LandmarkRecipe | None = None) -> LandmarkReader:
        """It follows the model's recipe, with any changes that `look` makes."""
        recipe = with_engine(self.recipes.get("landmarks", {}), self.engine) | (look or LandmarkRecipe())
        return LandmarkReader(self.layout, parse_aspect(aspect) or recipe.get("aspect"), recipe)

    def predict(self, clip: ClipLike, top: int = 5, aspect: Aspect = None) -> Prediction:
        """Recognise a video, a landmark file or an array. A clip with no signer raises `ClipError`.

        `aspect` is width / height for coordinates with no frame size; by default, as in training.
        """
        return _only(self.predict_all([clip], top, aspect))

    def predict_all(
        self, paths: Iterable[ClipLike], top: int = 5, aspect: Aspect = None
    ) -> Iterator[Prediction | ClipError]:
        """For each clip in turn, its prediction or why it has none."""
        require_range("`top`", top, 1)
        clips = list(paths)
        filmed = list(map(_is_video, clips))
        if any(filmed) and not self.every_frame and quick_look.suits(self):
            yield from quick_look.answers(self, clips, filmed, top, aspect)
        else:
            yield from (self.answer(found, top) for found in self.run_all(self.probabilities, clips, aspect))

    def embed(self, clip: ClipLike, aspect: Aspect = None) -> np.ndarray:
        """The clip's embedding, `[width]`. Clips of one sign have a high cosine similarity."""
        return _only(self.embed_all([clip], aspect))

    def embed_all(self, clips: Iterable[ClipLike], aspect: Aspect = None) -> Iterator[np.ndarray | ClipError]:
        """For each clip in turn, its embedding or why it has none."""
        for found in self.run_all(self.embeddings, clips, aspect):
            yield found if isinstance(found, ClipError) else found[1]

    def transcribe(
        self, recording: "RecordingLike", threshold: float | None = None, aspect: Aspect = None
    ) -> list["Sign"]:
        """The signs in a video, a landmark file or an array of any length, with their times."""
        from slrzoo.runtime.transcription import signs_in

        return list(signs_in(self, recording, threshold, aspect))

    def search(
        self,
        recording: "RecordingLike",
        label: str | None = None,
        like: ClipLike | None = None,
        top: int = 10,
        aspect: Aspect = None,
    ) -> list["Sign"]:
        """The `top` places of the sign `label`, or of the sign in the clip `like`, the likeliest first."""
        from slrzoo.runtime.transcription import places_of

        return places_of(self, recording, label, like, top, aspect)

    def run_all(
        self,
        network: Callable[..., Iterable[Result]],
        clips: Iterable[ClipLike],
        aspect: Aspect = None,
        look: LandmarkRecipe | None = None,
    ) -> Iterator[tuple[Reading, Result] | ClipError]:
        """Each clip as it was read, with its row of what `network` gives for a batch of inputs."""
        clips = list(clips)
        readings = self._readings(clips, self.reader(aspect, look))
        # A video takes seconds to read, so its answer does not wait for others.
        alone = any(map(_is_video, clips)) or set(self.inputs) != {"landmarks", "lengths"}
        groups = ([clip] for clip in readings) if alone else _groups(readings)
        # Many landmark files are read while the network runs.
        for group in groups if alone or len(clips) < 64 else ahead(groups, 2):
            usable = [clip for clip in group if not isinstance(clip, ClipError)]
            rows = iter(network(**_joined(usable)) if usable else ())
            yield from (clip if isinstance(clip, ClipError) else (clip, next(rows)) for clip in group)

    def read_all(self, sources: Sequence[Source], reader: LandmarkReader) -> Iterator[Inputs | ClipError]:
        """Each clip as a batch of one."""
        for found in self._readings(sources, reader):
            yield found if isinstance(found, ClipError) else found.inputs

    def _readings(self, clips: Sequence[ClipLike], reader: LandmarkReader) -> Iterator[Reading | ClipError]:
        sources = [_source(clip) for clip in clips]
        streams = {name: self.recipes[name] for name in self.streams}
        files = clips_with_streams(reader, list(filter(None, sources)), streams)
        for clip, source in zip(clips, sources, strict=True):
            found = next(files) if source else self._from_array(clip, reader)
            yield found if isinstance(found, ClipError) else Reading(source, found[0], self._inputs(*found))

    def _from_array(
        self, array: ClipLike, reader: LandmarkReader
    ) -> tuple[Clip, dict[str, Path]] | ClipError:
        try:
            with blaming("The array"):
                if self.streams:
                    raise UserError(f"the model reads {some(self.streams)}, which need a video")
                clip = array if isinstance(array, Clip) else clip_from_array(np.asarray(array), self.layout)
                return reader.conform(clip), {}
        except ClipError as error:
            return error

    def _inputs(self, clip: Clip, files: dict[str, Path]) -> Inputs:
        inputs = {}
        if "landmarks" in self.inputs:
            inputs = {"landmarks": clip.landmarks[None], "lengths": np.array([len(clip.landmarks)], np.int64)}
        if "visibility" in self.inputs and clip.visibility is not None:
            inputs["visibility"] = clip.visibility[None].astype(np.float32)
        for name, file in files.items():
            inputs |= stream_batch(name, [read_stream(file, name)])
        return inputs

    @cached_property
    def needs_hands(self) -> bool:
        """Whether the model goes by the hands' landmarks, and so has nothing to say of a clip with none."""
        hands = self.layout.indices(sum(self.layout.hands, ()))
        if not (hands and self.rest.needs_hands and "landmarks" in self.inputs):
            return False
        if self.streams:
            return True
        # Asking the network serves any model. The made-up hands are still and alike, so neither leads.
        points = np.random.default_rng(0).random((3, 1, len(self.layout), 3), np.float32)
        clips = points[:1].repeat(2, 0)
        clips[:, :, hands] = points[1:, :, np.resize(hands[: len(self.layout.hands[0])], len(hands))]
        first, second = self.probabilities(landmarks=clips.repeat(4, 1), lengths=np.array([4, 4], np.int64))
        return not np.allclose(first, second, rtol=1e-4, atol=0)

    def lacks_hands(self, clip: Clip) -> bool:
        hands = self.layout.indices(sum(self.layout.hands, ()))
        return bool(np.isnan(clip.landmarks[:, hands, 0]).all()) and self.needs_hands

    def why_no_sign(self, landmarks: np.ndarray, label: str, share: float = 1) -> str:
        """Why these frames show rest and not the sign `label`. Empty if they may be it."""
        reason = self.rest.why_no_sign(landmarks, label, share)
        return reason if reason == AT_REST or self.needs_hands or self.streams else ""

    def answer(self, found: tuple[Reading, np.ndarray] | ClipError, top: int) -> Prediction | ClipError:
        """From a clip with its probabilities, as `run_all` gives them."""
        if isinstance(found, ClipError):
            return found
        reading, row = found
        if self.lacks_hands(reading.clip):
            return Prediction(None, 0.0, [], False).because(NO_HAND)
        ranked = [(self.labels[i], float(row[i])) for i in np.argsort(-row, kind="stable")[:top]]
        answer = Prediction(*ranked[0], ranked, bool(is_sure(ranked[0][1], self.threshold)))
        if reading.clip.several_signers:
            return answer.because(SEVERAL_SIGNERS)
        if resting := self.why_no_sign(reading.clip.landmarks, ranked[0][0]):
            return answer.because(resting)
        return answer if self.threshold else answer.because(UNCALIBRATED)
