"""Compare an exported file with its source on inputs that the exporter never saw."""

from collections.abc import Iterator

import numpy as np

from slrzoo.runtime import Recognizer

TOLERANCE = 1e-4


def probe(source: Recognizer, clips: int, frames: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Drifting points with lost parts, unsorted lengths and rubbish in the padding."""
    shape = (clips, frames, len(source.layout))
    landmarks = random.uniform(0.2, 0.8, (clips, 1, shape[2], 3)) + random.normal(
        0, 0.01, (*shape, 3)
    ).cumsum(1)
    for names in source.layout.parts.values():
        lost = random.random((clips, frames, 1)) < 0.2
        points = source.layout.indices(names)
        landmarks[:, :, points] = np.where(lost[..., None], np.nan, landmarks[:, :, points])
    lengths = random.permutation([frames, *random.integers(1, frames + 1, clips - 1)])
    for clip, length in zip(landmarks, lengths, strict=True):
        clip[length:] = random.choice([0, np.nan, np.inf, 1e6])
    inputs = {"landmarks": landmarks, "lengths": lengths, "visibility": random.random(shape)}
    return {
        name: inputs[name].astype(np.int64 if name == "lengths" else np.float32) for name in source.inputs
    }


def _probes(source: Recognizer) -> Iterator[dict[str, np.ndarray]]:
    random = np.random.default_rng(0)
    for clips, frames in [(1, 1), (11, 7), (2, 300), (3, 40)]:
        yield (inputs := probe(source, clips, frames, random))
    if inputs.pop("visibility", None) is not None:
        yield inputs


def largest_difference(source: Recognizer, exported: Recognizer) -> float:
    """NaN if either gives NaN."""
    gaps = [np.abs(source.probabilities(**p) - exported.probabilities(**p)).max() for p in _probes(source)]
    return float(np.max(gaps))
