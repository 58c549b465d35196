"""Choose the best sequence of signs and gaps among scored spans, by a beam search that runs as they come."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from slrzoo.runtime.recognizer import Recognizer
from slrzoo.runtime.sequences import PAUSE, Sequences
from slrzoo.runtime.spans import LONGEST, Boundary, Grid, Span

_BEAM, _LABELS_A_SPAN = 8, 5
# Two spans of one label that are nearer in time than this are one sign.
_SAME_SIGN = 0.5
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

    grid = Grid(0.16, [(3, 1), (4, 1), (5, 1), (6, 1), (8, 2)])
    POWER, FLOOR, PENALTY, CAP, SLOPE, INNER, RIVAL = 2.0, 0.4, 0.05, 9, 0, 0, 0

    def __init__(self, threshold: float) -> None:
        self.threshold = self.floor = self.FLOOR * threshold
        self.recent = []

    def span(self, span: Span, sign: int, chance: float) -> float:
        inner = [c for s, c in self.recent if s.follows >= span.follows and s.frames.stop <= span.frames.stop]
        own = sum(p for c in inner for k, p in c if k == sign) / len(inner)
        rival = sum(max([p for k, p in c if k != sign], default=0) ** 4 for c in inner) / len(inner)
        chance = chance * (1 - self.INNER) + self.INNER * own
        weight = min(span.active, self.CAP + self.SLOPE * (span.active - self.CAP))
        return weight * (chance**self.POWER - self.floor**self.POWER - self.RIVAL * rival)

    def step(self, before: int, sign: int) -> float:
        return 0.0 if sign == PAUSE else -self.PENALTY


class SentenceScores:
    """For a model that learnt cuts of sentences, which also show how signs follow and how long they last."""

    threshold = 0.0
    floor, GAP, ORDER, DURATION, PENALTY, BETA = 0.01, 2.0, 1.0, 1.0, 1.0, 1.0

    def __init__(self, sequences: Sequences) -> None:
        self._sequences, self.grid = sequences, sequences.grid

    def span(self, span: Span, sign: int, chance: float) -> float:
        length = span.active / self._sequences.usual
        return (
            length**self.BETA * math.log(chance)
            + length * self.GAP
            + self.DURATION * self._sequences.lasting(sign, span.active)
        )

    def step(self, before: int, sign: int) -> float:
        return self.ORDER * self._sequences.after(before, sign) - self.PENALTY * (sign != PAUSE)


def scores_for(model: Recognizer, threshold: float | None = None) -> IsolatedScores | SentenceScores:
    if sequences := model.statistics.get("sequences"):
        return SentenceScores(Sequences(sequences, model.labels))
    return IsolatedScores(model.threshold)


class Decoder:
    """Gives each sign at the next pause, or `lag` seconds after its end if signing goes on."""

    def __init__(self, scores: IsolatedScores | SentenceScores, lag: float) -> None:
        self._scores, self._lag = scores, lag
        self._memory = round(LONGEST / scores.grid.step) + max(length for length, _ in scores.grid.windows)
        # At each recent boundary, the best path that ends in each sign.
        self._paths: dict[int, dict[int, _Path]] = {-1: {PAUSE: _Path(0.0, ())}}
        self._said = Found(PAUSE, -np.inf, -np.inf, 0)

    def _extended(self, span: Span, candidates: Candidates) -> Iterator[_Path]:
        for sign, chance in candidates:
            if not chance >= self._scores.floor:
                continue
            gain, found = self._scores.span(span, sign, chance), Found(sign, span.start, span.end, chance)
            for before, (score, signs) in self._paths.get(span.follows, {}).items():
                if before == sign and span.start - signs[-1].end < _SAME_SIGN:
                    longer = Found(sign, signs[-1].start, span.end, max(chance, signs[-1].confidence))
                    yield _Path(
                        score + gain + self._scores.step(PAUSE, sign) * self.MERGE, (*signs[:-1], longer)
                    )
                else:
                    yield _Path(score + gain + self._scores.step(before, sign), (*signs, found))

    MERGE = 1.0

    def add(self, boundary: Boundary, candidates: Iterable[Candidates]) -> list[Found]:
        """Take the next boundary, with the candidates of each of its spans. Gives the signs now settled."""
        self._scores.recent = [*getattr(self._scores, "recent", [])[-100:], *zip(boundary.spans, candidates)]
        paths = dict(self._paths[boundary.number - 1])
        for span, own in zip(boundary.spans, candidates, strict=True):
            for path in self._extended(span, own):
                if (sign := path.signs[-1].sign) not in paths or path.score > paths[sign].score:
                    paths[sign] = path
        if boundary.paused:
            last = max(paths, key=lambda sign: paths[sign].score + self._scores.step(sign, PAUSE))
            settled = self._settle(paths[last].signs)
            self._paths = {boundary.number: {PAUSE: _Path(0.0, ())}}
            self._said = self._said._replace(sign=PAUSE)
            return settled
        ranked = sorted(paths.items(), key=lambda entry: -entry[1].score)[:_BEAM]
        settled = self._settle(s for s in ranked[0][1].signs if s.end <= boundary.seconds - self._lag)
        self._paths[boundary.number] = {sign: self._unsaid(path) for sign, path in ranked}
        self._paths.pop(boundary.number - self._memory, None)
        return settled

    def _unsaid(self, path: _Path) -> _Path:
        while len(path.signs) > 1 and path.signs[0].end <= self._said.end:
            path = _Path(path.score, path.signs[1:])
        return path

    def _settle(self, signs: Iterable[Found]) -> list[Found]:
        """The best path may change after a sign was given, so what repeats or mostly overlaps it is dropped."""
        settled = []
        for found in signs:
            if found.sign == self._said.sign and found.start - self._said.end < _SAME_SIGN:
                self._said = self._said._replace(end=max(found.end, self._said.end))
            elif (found.start + found.end) / 2 > self._said.end:
                self._said = found._replace(start=max(found.start, self._said.end))
                settled.append(self._said)
        return settled
