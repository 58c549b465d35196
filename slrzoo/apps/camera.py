"""Frames from a camera, or from a file that stands in for one."""

import logging
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

with suppress(ImportError):  # only a camera needs it, but its window hangs if PyAV was loaded first
    import cv2  # noqa: F401

from slrzoo.errors import UserError, blaming
from slrzoo.io.video import stream_frames

Timed = tuple[float, np.ndarray]
Frames = Generator[Timed, None, None]
_MAX_SIDE = 1280
log = logging.getLogger(__name__)


def is_camera(source: str) -> bool:
    return source.isdecimal()


def _camera(number: int) -> Frames:
    """Opened at once, since macOS asks for permission only on the main thread."""
    import cv2

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    device = cv2.VideoCapture(number)

    def frames() -> Frames:
        try:
            found, pixels = device.read()
            if not found:
                raise UserError(
                    f"Camera {number} gives no picture. It may be absent, in use or not permitted. "
                    "Give another number, or a video, as `source`."
                )
            began = time.perf_counter()
            while found:
                yield time.perf_counter() - began, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
                found, pixels = device.read()
            log.warning("Camera %d has stopped.", number)
        finally:
            device.release()

    return frames()


def _file(path: Path, paced: bool) -> Frames:
    began = None
    with blaming(path):
        for frame in stream_frames(path, _MAX_SIDE):
            if paced:
                began = began or time.perf_counter() - frame.time
                time.sleep(max(began + frame.time - time.perf_counter(), 0))
            yield frame.time, frame.pixels


def newest(frames: Frames) -> Frames:
    """Read on in another thread, and drop each frame that a newer one overtakes before it is asked for."""
    latest: deque[Timed] = deque(maxlen=1)
    changed, wanted, endings = threading.Condition(), True, list[Exception | None]()

    def read() -> None:
        ending = None
        try:
            with closing(frames):
                while wanted and (frame := next(frames, None)):
                    with changed:
                        latest.append(frame)
                        changed.notify()
        except Exception as error:  # raised again in the reader's thread
            ending = error
        with changed:
            endings.append(ending)
            changed.notify()

    def take() -> Timed | None:
        with changed:
            changed.wait_for(lambda: latest or endings)
            return latest.pop() if latest else None

    (thread := threading.Thread(target=read, daemon=True)).start()
    try:
        yield from iter(take, None)
        if endings[0]:
            raise endings[0]
    finally:
        wanted = False
        thread.join(2)


def open_source(source: str, realtime: bool = False) -> Frames:
    """Timed RGB frames. With `realtime`, a file plays at its own pace and loses frames, as a camera does."""
    if is_camera(source):
        return newest(_camera(int(source)))
    return newest(_file(Path(source), True)) if realtime else _file(Path(source), False)
