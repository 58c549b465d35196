"""The signs in a stream or a recording, and the places of one sign."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from slrzoo.errors import UserError, require_range, unknown
from slrzoo.io.aspect import Aspect
from slrzoo.io.clip import Clip
from slrzoo.io.progress import progress
from slrzoo.runtime.decoder import Decoder, Found, Sign, likeliest, scores_for
from slrzoo.runtime.recognizer import ClipLike, Recognizer
from slrzoo.runtime.recordings import Recording, RecordingLike
from slrzoo.runtime.reference import unit
from slrzoo.runtime.scanner import Scanner
from slrzoo.runtime.spans import Boundary

# In a recording, what follows a sign by up to so many seconds may still change it.
_LAG = 3.0
# Rest is told with so much of the time around a sign, since a small sign travels little but for its rise.
_CONTEXT = 1.0
# `predict` still names a sign that barely moves, as unsure. Here it would be lost, so less travel is asked.
_SHARE_OF_TRAVEL = 0.5
log = logging.getLogger(__name__)


class Transcriber:
    """Feed it a stream's consecutive clips, and None at the end. Gives the signs as they are settled."""

    def __init__(
        self,
        model: Recognizer,
        threshold: float | None,
        lag: float,
        several_signers: Callable[[float, float], bool],
        aspect: Aspect = None,
    ) -> None:
        scores = scores_for(model, threshold)
        self.scanner = Scanner(model, scores.grid, likeliest, aspect)
        self._decoder = Decoder(scores, lag, self._is_signed)
        self._model, self._several_signers = model, several_signers

    def _is_signed(self, found: Found, boundary: Boundary) -> bool:
        frames = self.scanner.between(found.start - _CONTEXT, min(found.end + _CONTEXT, boundary.seconds))
        label = self._model.labels[found.sign]
        return not (len(frames) and self._model.why_no_sign(frames, label, _SHARE_OF_TRAVEL))

    def add(self, clip: Clip | None) -> Iterator[Sign]:
        for boundary, candidates in self.scanner.add(clip):
            for sign, start, end, confidence in self._decoder.add(boundary, candidates):
                if self._several_signers(start, end):
                    log.warning("Several people sign from %.1f s to %.1f s, so no sign is given.", start, end)
                else:
                    yield Sign(self._model.labels[sign], start, end, confidence)


def _pieces(recording: Recording) -> Iterator[Clip | None]:
    with progress(None, "Transcribing", "frame") as bar:
        for piece in recording:
            yield piece
            bar.update(len(piece.landmarks))
    yield None


def signs_in(
    model: Recognizer, source: RecordingLike, threshold: float | None = None, aspect: Aspect = None
) -> Iterator[Sign]:
    """As `Recognizer.transcribe`, but each sign as soon as it is known."""
    recording = Recording(model, source, aspect)
    transcriber = Transcriber(model, threshold, _LAG, recording.several_signers, aspect)
    for piece in _pieces(recording):
        yield from transcriber.add(piece)


def _best_apart(places: list[Sign], top: int) -> list[Sign]:
    kept: list[Sign] = []
    for place in sorted(places, key=lambda place: -place.confidence):
        if len(kept) < top and all(place.end <= other.start or other.end <= place.start for other in kept):
            kept.append(place)
    return kept


def places_of(
    model: Recognizer,
    source: RecordingLike,
    label: str | None,
    like: ClipLike | None,
    top: int,
    aspect: Aspect,
) -> list[Sign]:
    """See `Recognizer.search`."""
    require_range("`top`", top, 1)
    if like is not None and label is None:
        example, label = (
            unit(model.embed(like, aspect)),
            Path(like).stem if isinstance(like, str | Path) else "",
        )
    elif like is not None or label is None:
        raise UserError("Give either `label` or `like`.")
    elif label not in model.labels:
        raise unknown("sign", label, model.labels)

    def judge(outputs: dict[str, np.ndarray]) -> list[float]:
        if like is None:
            return outputs["probabilities"][:, model.labels.index(label)].tolist()
        return (unit(outputs["embedding"]) @ example).tolist()

    scanner, best = Scanner(model, scores_for(model).grid, judge, aspect), list[Sign]()
    for piece in _pieces(Recording(model, source, aspect)):
        found = [
            Sign(label, span.start, span.end, score)
            for boundary, scores in scanner.add(piece)
            for span, score in zip(boundary.spans, scores, strict=True)
            if span.end - span.start < _LAG
        ]
        best = _best_apart(best + found, top + 3)  # a later span may displace a few
    return best[:top]
