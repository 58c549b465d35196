"""Record takes of one sign: count down, film, check for hands, and keep or redo."""

import logging
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path

import numpy as np

from slrzoo.apps.camera import Frames, Timed, is_camera, open_source
from slrzoo.apps.collection import Collection
from slrzoo.apps.text import captioned
from slrzoo.apps.window import QUIT, Window
from slrzoo.errors import UserError
from slrzoo.extract.batched.stream import LandmarkStream
from slrzoo.io.clip import Source
from slrzoo.io.video import read_frames, write_video
from slrzoo.layouts import HOLISTIC

KEEP, REDO = "k", "r"
_KEYS = {KEEP: KEEP, "\r": KEEP, "\n": KEEP, " ": KEEP, REDO: REDO, QUIT: QUIT}
_HANDS = HOLISTIC.indices(HOLISTIC.part("hands"))
log = logging.getLogger(__name__)


class _Stopped(Exception):
    """The user has quit."""


class Recorder:
    """A file that stands in for the camera waits during countdowns and reviews."""

    def __init__(self, collection: Collection, source: str, window: Window | None) -> None:
        self.collection, self.source, self.window = collection, source, window
        self._tracker = LandmarkStream(face=False)

    def _show(self, pixels: np.ndarray, text: str) -> None:
        if self.window and self.window.show(captioned(pixels, self.collection.label, text)) == QUIT:
            raise _Stopped

    def _count_down(self, frames: Frames, frame: Timed, seconds: float) -> Timed:
        end, said = time.monotonic() + seconds, None
        while (left := math.ceil(end - time.monotonic())) > 0:
            if left != said:
                log.info("%d", said := left)
            self._show(frame[1], str(left))
            if is_camera(self.source):
                frame = next(frames, frame)
            else:
                time.sleep(0.03)
        return frame

    def _film(self, frames: Frames, frame: Timed | None, seconds: float, take: Path) -> Timed | None:
        """Gives the first frame after the take."""

        def filmed(end: float) -> Iterator[Timed]:
            nonlocal frame
            while frame and frame[0] < end:
                self._show(frame[1], "Sign now")
                yield frame
                frame = next(frames, None)

        assert frame
        log.info("Sign now.")
        write_video(take, filmed(frame[0] + seconds - 1e-3))
        return frame

    def _shows_a_hand(self, take: Path) -> bool:
        self._tracker.reset()
        frames = read_frames(Source(take))
        return any(np.isfinite(self._tracker(frame.pixels, frame.time)[_HANDS, 0]).any() for frame in frames)

    def _review(self, take: Path) -> str:
        """Play the take until the user chooses. With nobody to ask, it is kept."""
        warning = "" if self._shows_a_hand(take) else "No hand was seen."
        if warning:
            log.warning("%s Keep the hands and the shoulders in view.", warning)
        question = "Enter keeps, R redoes, Q quits"
        if self.window:
            log.info("%s.", question)
            frames = list(read_frames(Source(take), 960))
            wait_ms = max(round(1000 * frames[-1].time / len(frames)), 1)
            for frame in cycle(frames):
                if (key := self.window.show(captioned(frame.pixels, warning, question), wait_ms)) in _KEYS:
                    return _KEYS[key]
        while sys.stdin and sys.stdin.isatty():
            print(f"{question}: ", end="", file=sys.stderr, flush=True)
            if (key := sys.stdin.readline()[:1].lower() or QUIT) in _KEYS:
                return _KEYS[key]
        return KEEP

    def record(self, clips: int, seconds: float, countdown: float) -> Iterator[Path]:
        """Each clip as it is kept."""
        with closing(open_source(self.source)) as frames:
            if (frame := next(frames, None)) is None:
                raise UserError(f"{self.source} has no frames.")
            self.collection.root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.collection.root, prefix=".partial-") as scratch:
                take = Path(scratch, "take.mp4")
                while clips and frame:
                    # The frame in hand is as old as the last review.
                    frame = next(frames, frame) if is_camera(self.source) else frame
                    try:
                        frame = self._film(frames, self._count_down(frames, frame, countdown), seconds, take)
                    except _Stopped:
                        return
                    if (choice := self._review(take)) == QUIT:
                        return
                    if choice == KEEP:
                        clips -= 1
                        yield self.collection.add(take)
        if clips:
            log.warning("The source ended with %d clips to go.", clips)
