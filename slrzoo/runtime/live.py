"""Recognise signs in a stream, as they end."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from slrzoo.errors import UserError, blaming
from slrzoo.io.clip import Clip
from slrzoo.runtime.decoder import Sign, scores_for
from slrzoo.runtime.recognizer import Recognizer
from slrzoo.runtime.recordings import landmark_stream, tracked_clip
from slrzoo.runtime.scanner import require_landmark_model
from slrzoo.runtime.transcription import Transcriber

if TYPE_CHECKING:
    from slrzoo.extract.batched.stream import LandmarkStream

# While signing goes on, a sign is given so many seconds after its end.
LAG = 0.4


class Seen(NamedTuple):
    """A frame with its `[543, 3]` landmarks, and the sign that it ended, if any."""

    seconds: float
    pixels: np.ndarray
    landmarks: np.ndarray
    sign: Sign | None


class Live:
    """Feed it frames or landmarks in order of time, and call `finish` at the end.

    Movement whose confidence is under `threshold` gives no sign. The default is a third of the model's.
    """

    def __init__(self, model: Recognizer, threshold: float | None = None) -> None:
        require_landmark_model(model)
        scores_for(model, threshold)
        self.model, self._threshold = model, threshold
        self._transcriber: Transcriber | None = None
        self._signs: deque[Sign] = deque()
        self._seconds = -np.inf

    @property
    def threshold(self) -> float:
        return scores_for(self.model, self._threshold).threshold

    @threshold.setter
    def threshold(self, threshold: float | None) -> None:
        self._threshold = threshold

    @property
    def signing(self) -> bool:
        """Whether a sign is under way."""
        return bool(self._transcriber and self._transcriber.scanner.spans.signing)

    @cached_property
    def _stream(self) -> "LandmarkStream":
        return landmark_stream(self.model, live=True)

    def _several_signers(self, start: float, end: float) -> bool:
        return "_stream" in vars(self) and self._stream.several_signers(start, end)

    def see(self, pixels: np.ndarray, seconds: float) -> Seen:
        """As `add_frame`, but with the frame's landmarks too."""
        return self._add_tracked(seconds, pixels, self._stream(pixels, seconds))

    def add_frame(self, pixels: np.ndarray, seconds: float) -> Sign | None:
        """Take uint8 RGB `[height, width, 3]`. Gives the sign that has just ended."""
        return self.see(pixels, seconds).sign

    def watch(self, frames: Iterable[tuple[float, np.ndarray]], lead: int = 1) -> Generator[Seen, None, None]:
        """As `see` on each (seconds, pixels), but with successive frames overlapped on two cores.

        A larger `lead` reads so many frames ahead, which is faster for a file and only later for a camera.
        """
        for seconds, pixels, points in self._stream.overlapped(frames, lead):
            yield self._add_tracked(seconds, pixels, points)

    def _add_tracked(self, seconds: float, pixels: np.ndarray, points: np.ndarray) -> Seen:
        return Seen(seconds, pixels, points[:, :3], self._add(tracked_clip([seconds], [points], pixels)))

    def add_landmarks(self, landmarks: np.ndarray, seconds: float) -> Sign | None:
        """Take one frame's `[points, 3]`, as `predict` would. Gives the sign that has just ended."""
        with blaming("The frame"):
            clip = Clip(np.asarray(landmarks)[None], times=np.array([seconds], float))
            clip = clip.in_layout(self.model.layout)
        return self._add(clip)

    def read(self, clip: Clip) -> Iterator[Sign | None]:
        """As `add_landmarks` on each frame of a landmark file."""
        for number, seconds in enumerate(clip.seconds):
            yield self._add(clip.frames(np.array([number]), np.array([seconds])))

    def _add(self, frame: Clip) -> Sign | None:
        if not (seconds := frame.seconds[0]) > self._seconds:
            raise UserError(f"Times must rise, and {seconds} s follows {self._seconds} s.")
        self._seconds = seconds
        if self._transcriber is None:
            self._transcriber = Transcriber(self.model, self.threshold, LAG, self._several_signers)
        self._signs.extend(self._transcriber.add(frame.in_layout(self.model.layout)))
        return self._signs.popleft() if self._signs else None

    def finish(self) -> Sign | None:
        """End the stream. Gives a sign that was under way; call it until it gives None to get them all."""
        if self._transcriber:
            self._signs.extend(self._transcriber.add(None))
            if "_stream" in vars(self):
                self._stream.reset()
        self._transcriber, self._seconds = None, -np.inf
        return self._signs.popleft() if self._signs else None
