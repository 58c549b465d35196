"""Read a recording of any length piece by piece, in a model's layout."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from slrzoo.errors import UserError, blaming
from slrzoo.extract.recipes import LIVE_RATE
from slrzoo.io.aspect import Aspect
from slrzoo.io.clip import NOMINAL_RATE, Clip
from slrzoo.io.discovery import is_video
from slrzoo.io.numpy_files import clip_from_array
from slrzoo.layouts import HOLISTIC
from slrzoo.runtime.recognizer import Recognizer

if TYPE_CHECKING:
    from slrzoo.extract.batched.stream import LandmarkStream

RecordingLike = str | Path | np.ndarray | Clip
# Frames at rest cost least for the hands and as much for the body, so a long lead evens the cores' load.
FILE_LEAD = 24
_PIECE_FRAMES, _MAX_SIDE = 512, 1280


def landmark_stream(model: Recognizer, live: bool) -> "LandmarkStream":
    """A recording is tracked as `predict` would track it. A `live` stream passes over frames, to keep up."""
    from slrzoo.extract.batched.stream import LandmarkStream

    if model.layout.positions_in(HOLISTIC) is None:
        raise UserError(f"The model reads layout {model.layout}, and a video gives {HOLISTIC}.")
    with_face = bool(set(model.layout.points) & set(HOLISTIC.parts["face"]))
    recipe = model.recipes.get("landmarks", {})
    rate = recipe.get("rate") or (LIVE_RATE if live else None)
    return LandmarkStream(with_face and recipe.get("face") is not False, rate)


def tracked_clip(seconds: list[float], points: list[np.ndarray], pixels: np.ndarray) -> Clip:
    """From the `[543, 4]` that a stream gives for each frame."""
    values = np.stack(points)
    return Clip(values[..., :3], HOLISTIC, np.array(seconds), values[..., 3], pixels.shape[1::-1])


class Recording:
    """Iterating gives consecutive clips, with times from the recording's start."""

    def __init__(self, model: Recognizer, source: RecordingLike, aspect: Aspect = None) -> None:
        self._model, self._source, self._reader = model, source, model.reader(aspect)
        self._stream: LandmarkStream | None = None

    def several_signers(self, start: float, end: float) -> bool:
        if self._stream:
            return self._stream.several_signers(start, end)
        return isinstance(self._source, Clip) and self._source.several_signers

    def _video(self, path: Path) -> Iterator[Clip]:
        from slrzoo.io.video import stream_frames

        self._stream = landmark_stream(self._model, live=False)
        frames = ((frame.time, frame.pixels) for frame in stream_frames(path, _MAX_SIDE))
        tracked = self._stream.overlapped(frames, FILE_LEAD)
        for seconds, pixels, points in tracked:
            piece = [(seconds, points), *((time, own) for time, _, own in islice(tracked, 63))]
            yield tracked_clip([time for time, _ in piece], [own for _, own in piece], pixels)

    def _in_memory(self, whole: np.ndarray | Clip) -> Iterator[Clip]:
        count = len(whole.landmarks if isinstance(whole, Clip) else whole)
        for frames in np.split(np.arange(count), range(_PIECE_FRAMES, count, _PIECE_FRAMES)):
            if isinstance(whole, Clip):
                yield whole.frames(frames, whole.seconds[frames])
            else:
                yield replace(
                    clip_from_array(np.asarray(whole)[frames], self._model.layout),
                    times=frames / NOMINAL_RATE,
                )

    def _pieces(self) -> Iterator[Clip]:
        if isinstance(source := self._source, str | Path):
            return self._video(Path(source)) if is_video(source) else self._reader.pieces(source)
        return self._in_memory(source)

    def __iter__(self) -> Iterator[Clip]:
        with blaming(self._source if isinstance(self._source, str | Path) else "The array"):
            for piece in self._pieces():
                yield piece.in_layout(self._model.layout)
