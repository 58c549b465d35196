"""Recognise signs in a stream, as they end."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from slrzoo.errors import UserError, blaming, require_range, some
from slrzoo.io.clip import Clip
from slrzoo.layouts import HOLISTIC, Layout
from slrzoo.runtime.recognizer import Recognizer
from slrzoo.runtime.segmenter import Segmenter, Sign

if TYPE_CHECKING:
    from slrzoo.extract.batched.stream import LandmarkStream


class Seen(NamedTuple):
    """A frame with its `[543, 3]` landmarks, and the sign that it ended, if any."""

    seconds: float
    pixels: np.ndarray
    landmarks: np.ndarray
    sign: Sign | None


class Live:
    """Feed it frames or landmarks in order of time, and call `finish` at the end.

    Movement whose confidence is under `threshold` gives no sign. By default that is the model's own.
    """

    def __init__(self, model: Recognizer, threshold: float | None = None) -> None:
        if model.streams:
            raise UserError(f"The model reads {some(model.streams)}. Live use needs one of landmarks alone.")
        self.model, self.threshold = model, model.threshold if threshold is None else threshold
        require_range("The threshold", self.threshold, 0, 1)
        self._segmenter: Segmenter | None = None
        self._layout, self._seconds = model.layout, -np.inf
        self._frame_size: tuple[int, int] | None = None

    @property
    def signing(self) -> bool:
        """Whether a sign is under way."""
        return bool(self._segmenter and self._segmenter.signing)

    @cached_property
    def _stream(self) -> "LandmarkStream":
        from slrzoo.extract.batched.stream import LandmarkStream

        if self.model.layout.positions_in(HOLISTIC) is None:
            raise UserError(f"The model reads layout {self.model.layout}, and a video gives {HOLISTIC}.")
        with_face = bool(set(self.model.layout.points) & set(HOLISTIC.parts["face"]))
        return LandmarkStream(with_face and self.model.recipes.get("landmarks", {}).get("face") is not False)

    def add_frame(self, pixels: np.ndarray, seconds: float) -> Sign | None:
        """Take uint8 RGB `[height, width, 3]`. Gives the sign that has just ended."""
        return self._add_tracked(seconds, pixels, self._stream(pixels, seconds)).sign

    def watch(self, frames: Iterable[tuple[float, np.ndarray]], lead: int = 1) -> Generator[Seen, None, None]:
        """As `add_frame` on each (seconds, pixels), but with successive frames overlapped on two cores.

        A larger `lead` reads so many frames ahead, which is faster for a file and only later for a camera.
        """
        for seconds, pixels, points in self._stream.overlapped(frames, lead):
            yield self._add_tracked(seconds, pixels, points)

    def _add_tracked(self, seconds: float, pixels: np.ndarray, points: np.ndarray) -> Seen:
        self._frame_size = pixels.shape[1], pixels.shape[0]
        return Seen(seconds, pixels, points[:, :3], self._add(points, seconds, HOLISTIC))

    def add_landmarks(self, landmarks: np.ndarray, seconds: float) -> Sign | None:
        """Take one frame's `[points, 3]`, as `predict` would. Gives the sign that has just ended."""
        with blaming("The frame"):
            clip = Clip(np.asarray(landmarks)[None])
            layout = clip.own_layout(self.model.layout)
        self._frame_size = None
        return self._add(clip.landmarks[0], seconds, layout)

    def read(self, clip: Clip) -> Iterator[Sign | None]:
        """As `add_landmarks` on each frame of a landmark file."""
        self._frame_size, rows = clip.frame_size, clip.landmarks
        layout = clip.own_layout(self.model.layout)
        rows = rows if clip.visibility is None else np.dstack([rows, clip.visibility])
        for seconds, points in zip(clip.seconds.tolist(), rows, strict=True):
            yield self._add(points, seconds, layout)

    def _add(self, points: np.ndarray, seconds: float, layout: Layout) -> Sign | None:
        if not seconds > self._seconds:
            raise UserError(f"Times must rise, and {seconds} s follows {self._seconds} s.")
        if self._segmenter is None:
            if self.model.layout.positions_in(layout) is None:
                raise UserError(f"The model reads layout {self.model.layout}, not {layout}.")
            self._segmenter, self._layout = Segmenter(layout, self._recognise), layout
        elif len(layout) != len(self._layout):
            raise UserError(f"The stream began in layout {self._layout}, and goes on in {layout}.")
        self._seconds = seconds
        return self._segmenter.add(points, seconds)

    def finish(self) -> Sign | None:
        """End the stream. Gives the sign that was under way. Another stream may follow."""
        sign = self._segmenter.finish() if self._segmenter else None
        self._segmenter, self._seconds = None, -np.inf
        if "_stream" in vars(self):
            self._stream.reset()
        return sign

    def _recognise(self, times: Sequence[float], frames: Sequence[np.ndarray]) -> tuple[str, float] | None:
        values = np.stack(frames)
        visibility = values[..., 3] if values.shape[2] > 3 else None
        clip = Clip(values[..., :3], self._layout, np.array(times), visibility, self._frame_size)
        answer = self.model.predict(clip.evenly_spaced(), 1)
        return (
            (answer.label, answer.confidence)
            if answer.label and answer.confidence >= self.threshold
            else None
        )
