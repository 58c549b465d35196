"""A model's answers on held-out clips, kept in its file so that teaching needs none of the old data."""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

_MOST_CLIPS, _MOST_VALUES = 768, 2**18


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def packed(values: np.ndarray) -> dict[str, Any]:
    """An array in a form that JSON holds."""
    return {
        "type": values.dtype.str,
        "shape": list(values.shape),
        "data": base64.b64encode(values.data).decode(),
    }


def unpacked(stored: Mapping[str, Any]) -> np.ndarray:
    return np.frombuffer(base64.b64decode(stored["data"]), stored["type"]).reshape(stored["shape"])


class Reference(NamedTuple):
    """Of each clip: its unit embedding, the confidence, and its class if the answer was right, or -1."""

    embeddings: np.ndarray
    confidence: np.ndarray
    right: np.ndarray

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any] | None, width: int) -> "Reference":
        if not stored:
            return cls(np.zeros((0, width), np.float32), np.zeros(0, np.float32), np.zeros(0, int))
        embeddings, confidence, right = (unpacked(stored[name]) for name in cls._fields)
        return cls(unit(embeddings.astype(np.float32)), confidence, right)


def teaching_reference(
    embeddings: np.ndarray, probabilities: np.ndarray, targets: np.ndarray
) -> dict[str, Any]:
    """What `Reference.from_dict` reads, from a calibrated model's outputs on its validation clips."""
    count = min(_MOST_CLIPS, _MOST_VALUES // embeddings.shape[1])
    kept = np.random.default_rng(0).permutation(len(targets))[:count]
    vectors, answers = embeddings[kept], probabilities[kept]
    reference = Reference(
        (127 * vectors / np.abs(vectors).max(1, keepdims=True).clip(1e-12)).round().astype(np.int8),
        answers.max(1).astype(np.float32),
        np.where(answers.argmax(1) == targets[kept], targets[kept], -1).astype(np.int32),
    )
    return {name: packed(np.ascontiguousarray(values)) for name, values in reference._asdict().items()}
