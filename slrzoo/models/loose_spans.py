"""Training examples for finding signs in sentences: loosely cut signs, and spans that are no one sign."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from slrzoo.datasets import SignDataset
from slrzoo.errors import ClipError
from slrzoo.io.clip import Source

# In seconds: cuts nearer than _GAP are in one sentence, and so much is read before and after it.
_GAP = 0.6
# By intersection over union with the nearest cut, a span is that sign or none. Between these it is not used.
_SAME, _NONE = 0.65, 0.4
_SPANS_A_CUT, _MOST_CUTS, _LONGEST_SENTENCE = 12, 2000, 20


def _sentences(dataset: SignDataset) -> list[pd.DataFrame]:
    """Runs of training cuts, with the time on each side that is theirs alone. None unless most cuts join."""
    cuts = dataset.splits.query("end > start").sort_values(["path", "start"])
    by_file, trains = cuts.groupby("path"), cuts["split"] == "train"
    before = cuts["end"].groupby(cuts["path"]).cummax().groupby(cuts["path"]).shift()
    if 2 * (joined := cuts["start"] - before < _GAP).sum() < len(dataset.splits):
        return []
    cuts["earliest"] = np.fmax(before, cuts["start"] - _GAP).clip(lower=0)
    cuts["latest"] = np.fmin(by_file["start"].shift(-1), cuts["end"] + _GAP)
    begins = ~(joined & trains.shift(fill_value=False)) | (by_file.cumcount() % _LONGEST_SENTENCE == 0)
    found = [sentence for _, sentence in cuts[trains].groupby(begins.cumsum()[trains])]
    return found[:: 1 + trains.sum() // _MOST_CUTS]


def loose_spans(dataset: SignDataset) -> Iterator[tuple[str | None, np.ndarray]]:
    """Each span's label, or None, and its landmarks. No held-out cut lends a frame."""
    sentences, random = _sentences(dataset), np.random.default_rng(0)
    sources = [
        Source(dataset.corpus.sources[cuts.index[0]].path, cuts["earliest"].iloc[0], cuts["latest"].iloc[-1])
        for cuts in sentences
    ]
    for cuts, source, clip in zip(sentences, sources, dataset.reader.read_all(sources), strict=True):
        if isinstance(clip, ClipError) or clip.times is None:
            continue
        times, (starts, ends) = clip.times - clip.times[0] + source.start, cuts[["start", "end"]].to_numpy().T
        for _ in range(_SPANS_A_CUT * len(cuts)):
            near = random.integers(len(cuts))
            length, reach = ends[near] - starts[near], random.choice([0.2, 1.0])
            first, last = np.sort([starts[near], ends[near]] + length * reach * random.normal(size=2))
            if len(frames := np.flatnonzero((times >= first) & (times < last))) < 3:
                continue
            first, last = times[frames[0]], 2 * times[frames[-1]] - times[frames[-2]]
            shared = (np.minimum(ends, last) - np.maximum(starts, first)).clip(0)
            overlaps = shared / (ends - starts + last - first - shared)
            if not _NONE < (best := overlaps.max()) < _SAME:
                yield cuts["label"].iloc[overlaps.argmax()] if best >= _SAME else None, clip.landmarks[frames]
