"""Run a model on the spans of a stream, holding only the frames that a span may still need."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from slrzoo.errors import UserError, some
from slrzoo.io.aspect import Aspect
from slrzoo.io.clip import Clip, even_frames
from slrzoo.runtime.recognizer import Recognizer
from slrzoo.runtime.spans import Boundary, Grid, Hands, Span, Spans, cuts
from slrzoo.workers import cores

_BATCH = 24
# From a batch's outputs to something for each of its spans.
Judge = Callable[[dict[str, np.ndarray]], Any]


def require_landmark_model(model: Recognizer) -> None:
    if model.streams:
        raise UserError(
            f"The model reads {some(model.streams)}. Finding signs in time needs one of landmarks alone."
        )


class Scanner:
    """Feed it consecutive clips in the model's layout, with their times. How they are cut changes nothing."""

    def __init__(self, model: Recognizer, grid: Grid, judge: Judge, aspect: Aspect = None) -> None:
        require_landmark_model(model)
        self.model, self._judge, self._reader = model, judge, model.reader(aspect)
        self.spans = Spans(Hands(model.layout, model.needs_hands), grid)
        self._held: dict[str, np.ndarray] = {}
        self._waiting: list[Clip] = []
        # Frames that were dropped from the start, and frames that are in closed cells.
        self._dropped = self._closed = 0
        self._uncorrected: Clip | None = None

    def _cell(self, seconds: Any) -> Any:
        return (seconds + 1e-3) // self.spans.grid.step

    def _hold(self) -> None:
        unneeded = self.spans.first_needed - self._dropped
        names = {"landmarks": "landmarks", "times": "seconds"}
        if "visibility" in self.model.inputs and self._waiting[0].visibility is not None:
            names["visibility"] = "visibility"
        for name, attribute in names.items():
            kept = [self._held[name][unneeded:]] if name in self._held else []
            self._held[name] = np.concatenate(kept + [getattr(clip, attribute) for clip in self._waiting])
        self._waiting, self._dropped = [], self._dropped + unneeded

    def add(self, clip: Clip | None) -> Iterator[tuple[Boundary, list[Any]]]:
        """Each boundary that the clip passes, with what `judge` makes of its spans. None ends the stream."""
        if clip is not None:
            self._waiting.append(clip)
            self._uncorrected = None if clip.frame_size or self._reader.aspect is None else clip
            if self._held and self._cell(clip.seconds[-1]) == self._cell(self._held["times"][-1]):
                return
        if self._waiting:
            self._hold()
        if not self._held:
            return
        landmarks, times, begun = self._held["landmarks"], self._held["times"], self._closed - self._dropped
        cut = cuts(self.model.layout, landmarks[begun:], times[begun:])
        closing = cut | (np.diff(self._cell(times[begun:])) > 0)
        edges = [begun, *(begun + 1 + np.flatnonzero(closing)).tolist(), *[len(times)] * (clip is None)]
        boundaries = [
            self.spans.add(landmarks[a:b], times[a:b].tolist(), b == len(times) or bool(cut[b - begun - 1]))
            for a, b in pairwise(edges)
        ]
        self._closed = edges[-1] + self._dropped
        judged = iter(self._judged([span for boundary in boundaries for span in boundary.spans]))
        yield from ((boundary, [next(judged) for _ in boundary.spans]) for boundary in boundaries)

    def between(self, start: float, end: float) -> np.ndarray:
        """The landmarks that are still held of this time."""
        times = self._held["times"]
        return self._held["landmarks"][np.searchsorted(times, start) : np.searchsorted(times, end, "right")]

    def _run(self, held: dict[str, np.ndarray], spans: list[Span]) -> Any:
        chosen = []
        for span in spans:
            first, last = span.frames.start - self._dropped, span.frames.stop - self._dropped
            chosen.append(first + even_frames(self._held["times"][first:last])[1])
        lengths = np.array([len(frames) for frames in chosen], np.int64)
        frames = np.stack([np.resize(own, lengths.max()) for own in chosen])
        inputs = {name: values[frames] for name, values in held.items() if name != "times"}
        return self._judge(self.model.outputs(**inputs, lengths=lengths))

    def _judged(self, spans: list[Span]) -> list[Any]:
        held = self._held
        if spans and self._uncorrected:  # one frame cannot tell its aspect, and some seconds can
            whole = replace(self._uncorrected, landmarks=held["landmarks"], times=None, visibility=None)
            held = held | {"landmarks": self._reader.conform(whole).landmarks}
        run = partial(self._run, held)
        # Spans of like length go together, which spares padding.
        order = np.argsort([span.frames.stop - span.frames.start for span in spans], kind="stable")
        batches = [[spans[i] for i in order[at : at + _BATCH]] for at in range(0, len(spans), _BATCH)]
        if len(batches) < 2:
            results = list(map(run, batches))
        else:
            with ThreadPoolExecutor(cores()) as threads:
                results = list(threads.map(run, batches))
        rows = [row for batch in results for row in batch]
        return [rows[place] for place in np.argsort(order)]
