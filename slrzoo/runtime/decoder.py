"""Choose the best sequence of signs and gaps among scored spans, by a beam search that runs as they come."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from slrzoo.errors import require_range
from slrzoo.runtime.recognizer import Recognizer
from slrzoo.runtime.sequences import PAUSE, Sequences
from slrzoo.runtime.spans import LONGEST, Boundary, Grid, Span

_BEAM, _LABELS_A_SPAN = 8, 5
# Two spans of one label that are nearer in time than this are one sign.
_SAME_SIGN = 0.5
# The model's threshold gives up a twentieth of its right answers, and a missed sign is an error too.
_SHARE_OF_THRESHOLD = 1 / 3
Candidates = list[tuple[int, float]]


class Sign(NamedTuple):
    """`start` and `end` are in the stream's seconds."""

    label: str
    start: float
    end: float
    confidence: float

    def to_json(self) -> dict[str, Any]:
        times = {"start": round(self.start, 3), "end": round(self.end, 3)}
        return {"label": self.label, **times, "confidence": round(self.confidence, 6)}


class Found(NamedTuple):
    sign: int
    start: float
    end: float
    confidence: float


class _Path(NamedTuple):
    score: float
    signs: tuple[Found, ...]


def likeliest(outputs: dict[str, np.ndarray]) -> list[Candidates]:
    """For each span of a batch, its few likeliest signs with their probabilities."""
    chances = outputs["probabilities"]
    count = min(_LABELS_A_SPAN, chances.shape[1])
    signs = np.argpartition(-chances, count - 1, axis=1)[:, :count]
    rows = zip(signs.tolist(), np.take_along_axis(chances, signs, 1).tolist(), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]


class IsolatedScores:
    """For a model that learnt single signs. A gap scores 0, and a span by its confidence and its length."""

    grid = Grid(0.16, [(4, 1), (5, 1), (6, 2)])
    # Seconds count in full up to USUAL and then by a SHARE, or a sentence would pass for one slow sign.
    USUAL, SHARE = 0.9, 0.4
    # Each sign costs so many seconds, and more by the climb of hands that only rise or fall.
    COST, CLIMB, FREE_CLIMB = 0.18, 0.3, 0.3
    # A span loses a DOUBT of the threshold as its confidence falls to 0, so a brief guess is no sign.
    POWER, DOUBT = 1.5, 0.5

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def span(self, span: Span, sign: int, chance: float) -> float:
        seconds = span.active - self.CLIMB * max(span.climb - self.FREE_CLIMB, 0)
        seconds = min(seconds, self.USUAL + self.SHARE * (seconds - self.USUAL))
        return (seconds - self.COST) * chance**self.POWER - self.DOUBT * self.threshold * (1 - chance)

    def step(self, before: int, sign: int) -> float:
        return 0.0


class SentenceScores:
    """For a model that learnt cuts of sentences, which also show how signs follow and how long they last."""

    # A gap scores as a sign whose log-probability is -GAP. The others weigh the terms, and COST is a sign's.
    GAP, ORDER, DURATION, COST = 2.5, 0.5, 1.3, 1.8

    def __init__(self, threshold: float, sequences: Sequences) -> None:
        self.threshold, self._sequences, self.grid = threshold, sequences, sequences.grid

    def span(self, span: Span, sign: int, chance: float) -> float:
        fit = span.active / self._sequences.usual * (math.log(chance) + self.GAP)
        return fit + self.DURATION * self._sequences.lasting(sign, span.active) - self.COST

    def step(self, before: int, sign: int) -> float:
        return self.ORDER * self._sequences.after(before, sign)


def scores_for(model: Recognizer, threshold: float | None = None) -> IsolatedScores | SentenceScores:
    """No sign is less confident than `threshold`, which by default follows from the model's own."""
    if threshold is not None:
        require_range("`threshold`", threshold, 0, 1)
    if sequences := model.statistics.get("sequences"):
        # Its neighbours may speak for a sign that would be unsure alone.
        return SentenceScores(0.01 if threshold is None else threshold, Sequences(sequences, model.labels))
    own = _SHARE_OF_THRESHOLD * model.threshold or 1.5 / len(
        model.labels
    )  # uncalibrated: clearly above chance
    return IsolatedScores(own if threshold is None else threshold)


class Decoder:
    """Gives each sign at the next pause, or `lag` seconds after its end if signing goes on.

    `is_signed` may refuse a sign, as one in which the hands rest. It is asked again if the sign grows longer.
    """

    def __init__(
        self,
        scores: IsolatedScores | SentenceScores,
        lag: float,
        is_signed: Callable[[Found, Boundary], bool] = lambda *_: True,
    ) -> None:
        self._scores, self._lag, self._is_signed = scores, lag, is_signed
        self._memory = round(LONGEST / scores.grid.step) + max(length for length, _ in scores.grid.windows)
        # At each recent boundary, the best path that ends in each sign.
        self._paths: dict[int, dict[int, _Path]] = {-1: {PAUSE: _Path(0.0, ())}}
        self._said, self._judged_until = Found(PAUSE, -np.inf, -np.inf, 0), -np.inf

    def _extended(self, span: Span, candidates: Candidates) -> Iterator[_Path]:
        for sign, chance in candidates:
            if not (chance >= self._scores.threshold and chance > 0):
                continue
            gain, found = self._scores.span(span, sign, chance), Found(sign, span.start, span.end, chance)
            for before, (score, signs) in self._paths.get(span.follows, {}).items():
                score += gain + self._scores.step(before, sign)
                if before == sign and span.start - signs[-1].end < _SAME_SIGN:
                    longer = Found(sign, signs[-1].start, span.end, max(chance, signs[-1].confidence))
                    yield _Path(score, (*signs[:-1], longer))
                else:
                    yield _Path(score, (*signs, found))

    def add(self, boundary: Boundary, candidates: Iterable[Candidates]) -> list[Found]:
        """Take the next boundary, with the candidates of each of its spans. Gives the signs now settled."""
        paths = dict(self._paths[boundary.number - 1])
        for span, own in zip(boundary.spans, candidates, strict=True):
            for path in self._extended(span, own):
                if (sign := path.signs[-1].sign) not in paths or path.score > paths[sign].score:
                    paths[sign] = path
        if boundary.paused:
            last = max(paths, key=lambda sign: paths[sign].score + self._scores.step(sign, PAUSE))
            settled = self._settle(paths[last].signs, boundary)
            self._paths = {boundary.number: {PAUSE: _Path(0.0, ())}}
            self._said = self._said._replace(sign=PAUSE)
            return settled
        ranked = sorted(paths.items(), key=lambda entry: -entry[1].score)[:_BEAM]
        due = (found for found in ranked[0][1].signs if found.end <= boundary.seconds - self._lag)
        settled = self._settle(due, boundary)
        self._paths[boundary.number] = {sign: self._unsaid(path) for sign, path in ranked}
        self._paths.pop(boundary.number - self._memory, None)
        return settled

    def _unsaid(self, path: _Path) -> _Path:
        while len(path.signs) > 1 and path.signs[0].end <= self._judged_until:
            path = _Path(path.score, path.signs[1:])
        return path

    def _settle(self, signs: Iterable[Found], boundary: Boundary) -> list[Found]:
        """The best path may change after a sign is given. What repeats or mostly overlaps it is dropped."""
        settled = []
        for found in signs:
            if found.end <= self._judged_until:
                continue
            if found.sign == self._said.sign and found.start - self._said.end < _SAME_SIGN:
                self._said = self._said._replace(end=max(found.end, self._said.end))
            elif (found.start + found.end) / 2 <= self._said.end:
                continue
            elif self._is_signed(new := found._replace(start=max(found.start, self._said.end)), boundary):
                self._said = new
                settled.append(new)
            self._judged_until = found.end
        return settled
