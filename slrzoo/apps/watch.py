"""Run live recognition on a source, and show or save what it sees."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import repeat, takewhile
from pathlib import Path

import numpy as np

from slrzoo.apps.camera import Timed, is_camera, open_source
from slrzoo.apps.window import QUIT, Window
from slrzoo.errors import ClipError
from slrzoo.evaluation.drawing import on_blank, with_skeleton
from slrzoo.io.discovery import is_video
from slrzoo.io.progress import progress
from slrzoo.io.video import write_video
from slrzoo.runtime.live import Live, Sign
from slrzoo.runtime.recordings import FILE_LEAD, Recording

_SHOWN_SECONDS = 2.5
Step = tuple[float, np.ndarray | None, Sign | None]


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Ctrl-C is how a camera's stream ends, so it must not cost the saved video."""
    stop = threading.Event()
    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {kind: signal.signal(kind, lambda *_: stop.set()) for kind in kinds}
    try:
        yield stop
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def _steps(live: Live, source: str, realtime: bool, drawn: bool) -> Iterator[Step]:
    """Each frame's time, its picture if that is `drawn`, and the sign that it ends."""
    if is_camera(source) or is_video(source) or not Path(source).exists():
        lead = 1 if realtime or is_camera(source) else FILE_LEAD
        with closing(open_source(source, realtime)) as frames, closing(live.watch(frames, lead)) as watched:
            for seen in watched:
                yield seen.seconds, with_skeleton(seen.pixels, seen.landmarks) if drawn else None, seen.sign
    else:
        for clip in Recording(live.model, source):
            pictures = (picture for _, picture in on_blank(clip, 512)) if drawn else repeat(None)
            yield from zip(clip.seconds.tolist(), pictures, live.read(clip), strict=False)


def watch(
    live: Live,
    source: str,
    report: Callable[[Sign], None],
    window: Window | None = None,
    save: Path | None = None,
    realtime: bool = False,
) -> None:
    """Until the source ends, the window is closed or the user interrupts."""
    failures: list[ClipError] = []

    def pictures(stop: threading.Event) -> Iterator[Timed]:
        last = None
        steps = takewhile(lambda _: not stop.is_set(), _steps(live, source, realtime, bool(window or save)))
        try:
            for seconds, picture, sign in (
                steps if is_camera(source) else progress(steps, "Watching", "frame")
            ):
                if sign:
                    report(last := sign)
                if picture is None:
                    continue
                from slrzoo.apps.text import captioned

                if last and seconds - last.end < _SHOWN_SECONDS:
                    picture = captioned(picture, last.label, f"{last.confidence:.0%}")
                elif live.signing:
                    picture = captioned(picture, "…")
                if window and window.show(picture) == QUIT:
                    stop.set()
                yield seconds, picture
        except ClipError as error:  # what came before the damage is kept
            failures.append(error)

    with _interruption() as stop:
        if save:
            write_video(save, pictures(stop))
        else:
            for _ in pictures(stop):
                pass
    while sign := live.finish():
        report(sign)
    if failures:
        raise failures[0]
