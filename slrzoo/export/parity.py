"""Compare an exported file with its source on inputs that the exporter never saw."""

from collections.abc import Iterator

import numpy as np

from slrzoo.layouts.hand_columns import COLUMNS
from slrzoo.models import TorchRecognizer
from slrzoo.runtime import Recognizer
from slrzoo.runtime.onnx_file import OnnxRecognizer

TOLERANCE, EMBEDDING_TOLERANCE = 1e-4, 1e-2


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
    inputs = {"landmarks": landmarks.astype(np.float32), "lengths": lengths.astype(np.int64)}
    inputs["visibility"] = random.random(shape, np.float32)
    for name in source.streams:
        if name == "hand_shape":
            size = (clips, frames, len(COLUMNS))
            inputs[name] = random.standard_normal(size, np.float32) * (random.random(size) < 0.3)
            inputs[f"{name}_lengths"] = inputs["lengths"]
        else:
            recipe = source.recipes[name]
            size = (clips, recipe["frames"], recipe["size"], recipe["size"], recipe["channels"])  # type: ignore[assignment]
            inputs[name] = random.integers(0, 256, size, np.uint8)
    return {name: inputs[name] for name in source.inputs}


def _probes(source: Recognizer) -> Iterator[dict[str, np.ndarray]]:
    random = np.random.default_rng(0)
    slow = {"rgb", "flow"} & set(source.inputs)
    for clips, frames in [(1, 300), (2, 7)] if slow else [(1, 1), (11, 7), (2, 300), (3, 40)]:
        yield (inputs := probe(source, clips, frames, random))
    if inputs.pop("visibility", None) is not None:
        yield inputs


def compare(source: TorchRecognizer, exported: OnnxRecognizer) -> tuple[float, bool, float]:
    """The largest difference of a probability (NaN if either gives NaN), whether all labels agree, and the
    largest distance between embeddings, as a share of their length."""
    runs = [
        (*source.outputs(**inputs).values(), *exported.session.run(None, inputs))
        for inputs in _probes(source)
    ]
    ours, our_vectors, theirs, their_vectors = map(np.concatenate, zip(*runs, strict=True))
    # Where classes tie, either is the label.
    agree = np.isclose(ours[np.arange(len(ours)), theirs.argmax(1)], ours.max(1), atol=TOLERANCE, rtol=0)
    drift = np.linalg.norm(our_vectors - their_vectors, axis=1) / (np.linalg.norm(our_vectors, axis=1) + 1e-3)
    same_labels = bool(agree.all() and np.isfinite(theirs).all())
    return float(np.abs(ours - theirs).max()), same_labels, float(drift.max())
