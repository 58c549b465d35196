"""The word error rate of whole recordings, transcribed with no bounds given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from slrzoo.errors import ClipError
from slrzoo.io.aspect import Aspect
from slrzoo.io.clip import Source
from slrzoo.runtime import Recognizer
from slrzoo.runtime.decoder import Sign

_RESAMPLES, _UNITS_FOR_AN_INTERVAL = 2000, 5
# Recordings are resampled in stretches of so many signs, so that a few long ones give an interval too.
_STRETCH = 20


def edit_distance(truth: Sequence[str], said: Sequence[str]) -> int:
    """The fewest substitutions, deletions and insertions that turn one into the other."""
    words, steps = np.array(said, object), np.arange(len(said) + 1)
    row = steps
    for word in truth:
        row = np.concatenate([row[:1] + 1, np.minimum(row[:-1] + (words != word), row[1:] + 1)])
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])


def word_errors(recordings: Sequence[tuple[Sequence[Sign], Sequence[Sign]]]) -> dict[str, Any]:
    """The rate with its 95% bootstrap interval, from the true and the found signs of each recording."""
    errors, units = 0, []
    for truth, found in recordings:
        wanted, said = [sign.label for sign in truth], [sign.label for sign in found]
        errors += edit_distance(wanted, said)
        middles = [(sign.start + sign.end) / 2 for sign in found]
        cuts = [0, *np.searchsorted(middles, [sign.start for sign in truth[_STRETCH::_STRETCH]]), len(said)]
        for number, first in enumerate(range(0, len(truth), _STRETCH)):
            stretch = wanted[first : first + _STRETCH]
            units.append((edit_distance(stretch, said[cuts[number] : cuts[number + 1]]), len(stretch)))
    wrong, words = np.transpose(units)
    rate, interval = errors / int(words.sum()), None
    if len(units) >= _UNITS_FOR_AN_INTERVAL:
        draws = np.random.default_rng(0).integers(len(units), size=(_RESAMPLES, len(units)))
        shifts = wrong[draws].sum(1) / words[draws].sum(1) - wrong.sum() / words.sum()
        interval = np.maximum(rate + np.quantile(shifts, [0.025, 0.975]), 0).tolist()
    counts = {"recordings": len(recordings), "signs": int(words.sum()), "errors": errors}
    return {"word_error_rate": rate, "interval": interval, **counts}


def score_recordings(
    model: Recognizer,
    clips: pd.DataFrame,
    sources: Sequence[Source],
    held_out: np.ndarray,
    aspect: Aspect = None,
) -> dict[str, Any] | None:
    """`word_errors` of the recordings all of whose cuts are `held_out`, or None if there are none.

    `clips` and `sources` list every cut of the dataset. A recording that cannot be read counts as all missed.
    """
    table = clips.assign(file=[str(source.path) for source in sources], held_out=held_out)
    table = table[table["end"].notna()].fillna({"start": 0.0}).sort_values("start", kind="stable")
    # One cut a file only trims single signs.
    if model.streams or not table["file"].duplicated().any():
        return None
    recordings = []
    for file, cuts in table.groupby("file"):
        if cuts["held_out"].all():
            truth = [Sign(cut.label, cut.start, cut.end, 1.0) for cut in cuts.itertuples()]
            try:
                recordings.append((truth, model.transcribe(str(file), aspect=aspect)))
            except ClipError:
                recordings.append((truth, []))
    return word_errors(recordings) if recordings else None
