"""How long signs last and which follow which, from a dataset whose clips are cuts of sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from slrzoo.runtime.spans import STILL_PAUSE, Grid

if TYPE_CHECKING:
    import pandas as pd

# Stands for the pause before and after a sentence.
PAUSE = -1
# Cuts further apart than this are in different sentences.
_SENTENCE_GAP = 0.6
# What absolute discounting takes off each count of a pair.
_DISCOUNT = 0.8
_SHORTEST_STEP, _CELLS_A_SIGN, _MOST_WINDOWS = 0.06, 5, 7


def sequence_statistics(clips: "pd.DataFrame") -> dict[str, Any] | None:
    """What `Sequences` reads, from a table of training clips. None unless most are cuts of sentences."""
    cuts = clips[clips["end"] > clips["start"]].sort_values(["path", "start"])
    joined = cuts["start"] - cuts.groupby("path")["end"].shift() < _SENTENCE_GAP
    if 2 * joined.sum() < len(clips) or len(cuts) < 2:
        return None
    follows: dict[str, Counter[str]] = defaultdict(Counter)
    for _, sentence in cuts["label"].groupby((~joined).cumsum().to_numpy()):
        for before, after in zip(["", *sentence], [*sentence, ""], strict=True):
            follows[before][after] += 1
    logs = np.log(cuts["end"] - cuts["start"])
    by_label = logs.groupby(cuts["label"].to_numpy())
    usual = (by_label.sum() + logs.mean()) / (by_label.size() + 1)  # a rare sign is taken to be like others
    return {
        "follows": {label: dict(counts) for label, counts in follows.items()},
        "seconds": np.exp(usual).round(3).to_dict(),
        "range": np.exp(logs.quantile([0.05, 0.5, 0.97])).round(3).tolist(),
        "spread": round(max(float(logs.std()), 0.25), 3),
    }


class Sequences:
    """A bigram model and a log-normal duration for each sign. Signs are the numbers of the `labels`."""

    def __init__(self, statistics: Mapping[str, Any], labels: Sequence[str]) -> None:
        numbers = {label: number for number, label in enumerate(labels)} | {"": PAUSE}
        self._follows = {
            numbers[before]: {numbers[after]: n for after, n in counts.items() if after in numbers}
            for before, counts in statistics["follows"].items()
            if before in numbers
        }
        self._counts = {sign: sum(counts.values()) for sign, counts in self._follows.items()}
        self._total = sum(self._counts.values())
        self.shortest, self.usual, self.longest = statistics["range"]
        self._seconds = [statistics["seconds"].get(label, self.usual) for label in labels]
        self._spread = statistics["spread"]

    @property
    def grid(self) -> Grid:
        step = max(self.usual / _CELLS_A_SIGN, _SHORTEST_STEP)
        cells = np.geomspace(max(self.shortest / step, 1), max(self.longest / step, 2), _MOST_WINDOWS)
        return Grid(
            step, [(length, 1 + (length > 7)) for length in sorted(set(map(round, cells)))], STILL_PAUSE
        )

    def after(self, before: int, sign: int) -> float:
        """The log of how much likelier `sign` is after `before` than anywhere."""
        if not (counts := self._follows.get(before)) or not self._counts.get(sign):
            return 0.0
        seen = max(counts.get(sign, 0) - _DISCOUNT, 0) * self._total / self._counts[sign]
        return math.log((seen + _DISCOUNT * len(counts)) / self._counts[before])

    def lasting(self, sign: int, seconds: float) -> float:
        """The log-likelihood of this duration, less that of the sign's usual one."""
        return -((math.log(seconds / self._seconds[sign]) / self._spread) ** 2) / 2
