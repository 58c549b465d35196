"""A head made of examples: a clip's sign is that of the examples whose embeddings are nearest to its own.

The head is an ONNX graph, so that a taught file gives the same answers in any runtime.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from slrzoo.errors import check_format
from slrzoo.runtime.onnx_file import open_session
from slrzoo.runtime.reference import Reference, packed, unit, unpacked

FORMAT = 1
# Every name in the head's graph starts so, but for `embedding` and `probabilities`.
PREFIX = "gallery/"
OWN_PROBABILITIES = f"{PREFIX}own_probabilities"
# Logits are a scale times the similarity: the first for a general encoder, the second for a crowded one.
SCALES = 14.5, 10.5
# "None of these" counts as one more of each sign, at this similarity.
UNKNOWN = 0.13
# With no reference, the embedding's spread is not known, and unrelated clips may be this much more alike.
UNCHECKED = 0.15
# The best of many examples is nearer by luck, which takes this much off a sign that has very many.
LUCK = 0.1
# Taught signs win over the model's own from this similarity, plus so much for each unit of its log-odds.
LEAST_BAR, HIGHEST_BAR, EVIDENCE, STEEPNESS = 0.3, 0.8, 0.12, 15.0
# A clip that is this like an example is of its sign, however sure the network is.
ALL_BUT_SAME = 0.975
# The share of the reference's right answers that taught signs may take, and a margin for its small size.
MOST_TAKEN, MARGIN = 0.004, 0.05
_MOST_DIRECTIONS = _MOST_NEIGHBOURS = 256
_FEW_AND_MANY_DIRECTIONS = 32, 56
_CLUELESS, _CERTAIN = 0.1, 1 - 1e-4


@dataclass(frozen=True)
class Gallery:
    """The label and the unit embedding of each example. `own_labels` are the network's, unless forgotten."""

    own_labels: list[str]
    examples: list[str]
    embeddings: np.ndarray

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys([*self.own_labels, *self.examples]))

    def with_examples(self, labels: Sequence[str], embeddings: np.ndarray) -> "Gallery":
        """An example that it has already is not added again."""
        vectors, rows = unit(embeddings.astype(np.float32)), dict[str, list[int]]()
        for row, label in enumerate(self.examples):
            rows.setdefault(label, []).append(row)
        held = unit(self.embeddings.astype(np.float32))
        new = [
            row
            for row, label in enumerate(labels)
            if label not in rows or (held[rows[label]] @ vectors[row]).max() < 0.9995
        ]
        joined = np.concatenate([self.embeddings.reshape(-1, vectors.shape[1]), vectors[new]], dtype="<f2")
        return Gallery(self.own_labels, [*self.examples, *(labels[row] for row in new)], joined)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"format": FORMAT, "embeddings": packed(self.embeddings)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], source: str) -> "Gallery":
        check_format(source, stored["format"], FORMAT)
        return cls(stored["own_labels"], stored["examples"], unpacked(stored["embeddings"]))


def _sums(vectors: np.ndarray, signs: np.ndarray) -> np.ndarray:
    sums = np.zeros((signs.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, signs, vectors)
    return sums


def _crowding(centred: np.ndarray) -> float:
    """1 for an encoder of few signs, whose variance lies in few directions, and 0 for a general one."""
    variances = np.linalg.svd(centred, compute_uv=False) ** 2
    directions = variances.sum() ** 2 / max(np.square(variances).sum(), 1e-12)
    return float(np.interp(directions, _FEW_AND_MANY_DIRECTIONS, [1, 0]))


def whitening(
    others: np.ndarray, deviations: np.ndarray, freedom: int, crowding: float
) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices, such that `x @ (I + down @ up)` evens out the directions.

    It damps those in which `others` vary, and most of all those in which examples deviate from their sign.
    That helps as far as the embedding is crowded.
    """
    width = others.shape[1]

    def weighted(rows: np.ndarray, weight: float) -> np.ndarray:
        return rows * np.sqrt(weight * width / max(np.square(rows).sum(), 0.01))

    # Each covariance counts for more against the identity, the more clips it rests on.
    rows = [
        weighted(others, 4 * crowding * len(others) / (len(others) + 50)),
        weighted(deviations, (0.5 + 10 * crowding) * freedom / (freedom + 128)),
    ]
    _, spreads, directions = np.linalg.svd(np.concatenate(rows), full_matrices=False)
    gains = (1 + spreads[:_MOST_DIRECTIONS] ** 2) ** -0.5 - 1
    return directions[:_MOST_DIRECTIONS].T * gains, directions[:_MOST_DIRECTIONS]


def _forms(examples: np.ndarray) -> np.ndarray:
    """Each of `[signs, examples, width]`, drawn towards those of its sign that are like it, as rows.

    That averages out a signer's habits, and keeps the sign's different forms apart.
    """
    others = examples[:, :: math.ceil(examples.shape[1] / _MOST_NEIGHBOURS)]
    return unit(np.maximum(examples @ others.mT, 0) ** 1.5 @ others).reshape(-1, examples.shape[2])


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node whose inputs are names or constants. Gives the name of its output."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"{PREFIX}{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"{PREFIX}constant_{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, inputs: Sequence[str], **outputs: str) -> onnx.ModelProto:
        def matrices(names: Any) -> list[onnx.ValueInfoProto]:
            return [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [None, None]) for n in names]

        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self.nodes + named, "gallery", matrices(inputs), matrices(outputs), self.constants
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def _taught(graph: _Graph, gallery: Gallery, reference: Reference) -> tuple[str, str]:
    """The probability of each label by the examples alone, and the similarity of the nearest sign."""
    names, signs, counts = np.unique(gallery.examples, return_inverse=True, return_counts=True)
    vectors = gallery.embeddings.astype(np.float32)
    means = _sums(vectors, signs) / counts[:, None].astype(np.float32)
    seen = np.concatenate([reference.embeddings, means])
    usual = seen.sum(0) / (len(seen) + 20)
    # What the taught signs share, such as their signer, does not tell them apart.
    centre = usual + (means.mean(0) - usual) * (1 - 1 / len(means)) / 2
    others = reference.embeddings - usual
    crowding = _crowding(others)
    down, up = whitening(others, vectors - means[signs], len(signs) - len(names), crowding)
    vectors = unit((vectors - centre) + (vectors - centre) @ down @ up)
    means = unit(_sums(vectors, signs))

    query = graph("Sub", graph("LpNormalization", "embedding"), centre)
    query = graph("LpNormalization", graph("Add", query, graph("MatMul", graph("MatMul", query, down), up)))
    # This opset has no maximum by segments, so signs with equally many examples go together.
    by_sign, blocks = np.argsort(signs, kind="stable"), []
    for count in np.unique(counts):
        examples = vectors[by_sign[counts[signs[by_sign]] == count]].reshape(-1, count, vectors.shape[1])
        rows = graph("Cast", _forms(examples).T.astype(np.float16), to=onnx.TensorProto.FLOAT)
        each = graph("Reshape", graph("MatMul", query, rows), np.array([0, -1, count], np.int64))
        blocks.append(graph("ReduceMax", each, axes=[2], keepdims=0))
    order = np.argsort(counts, kind="stable")
    similarity = graph("Sub", graph("Concat", *blocks, axis=1), LUCK * (1 - counts[order] ** -0.5))

    # Where the taught signs all resemble one another, so does any other sign of that source.
    alike = (np.square(means.sum(0)).sum() - len(means)) / max(len(means) * (len(means) - 1), 1)
    scale = float(np.interp(crowding, [0, 1], SCALES))
    unknown = UNKNOWN + max(float(alike), 0) / 2 + np.log(len(names)) / scale
    unknown += 0 if len(reference.embeddings) else UNCHECKED
    one_more = np.array([0, 0, 0, 1], np.int64)
    chances = graph("Softmax", graph("Mul", graph("Pad", similarity, one_more, unknown), scale))
    columns = {name: column for column, name in enumerate(names[order].tolist())}
    places = np.array([columns.get(label, len(names) + 1) for label in gallery.labels], np.int64)
    # The chance of an unknown sign is spread over all labels, which leaves none of them confident.
    spread = graph("Gather", chances, np.array([len(names)], np.int64), axis=1)
    named = graph("Gather", graph("Pad", chances, one_more), places, axis=1)
    taught = graph("Add", named, graph("Div", spread, float(len(places))))
    return taught, graph("ReduceMax", similarity, axes=[1])


def _bar(scorer: onnx.ModelProto, reference: Reference) -> float:
    """The lowest bar at which the model's own signs keep their right answers."""
    vectors, confidence, right = (values[reference.right >= 0] for values in reference)
    if not len(right):
        return (LEAST_BAR + HIGHEST_BAR) / 2 + MARGIN
    chances, nearest = open_session(scorer.SerializeToString()).run(None, {"embedding": vectors})
    confidence = confidence.clip(_CLUELESS, _CERTAIN)
    lead = chances.max(1) - chances[np.arange(len(right)), right]
    with np.errstate(divide="ignore"):  # a clip whose own sign leads is never taken
        tipping = nearest[:, 0] + np.log(lead) / STEEPNESS + MARGIN
    needed = tipping - EVIDENCE * np.log(confidence / (1 - confidence))
    needed = np.where(tipping > LEAST_BAR, needed, 0).clip(LEAST_BAR, HIGHEST_BAR)
    return float(np.quantile(needed, 1 - MOST_TAKEN))


def head(gallery: Gallery, reference: Reference) -> onnx.ModelProto:
    """From `embedding` and the network's own probabilities to the `probabilities` of all labels."""
    graph = _Graph()
    chances, nearest = _taught(graph, gallery, reference)
    if gallery.own_labels:
        bar = _bar(graph.model(["embedding"], chances=chances, nearest=nearest), reference)
        best = graph("ReduceMax", OWN_PROBABILITIES, axes=[1])
        confidence = graph("Clip", best, _CLUELESS, _CERTAIN)
        odds = graph("Log", graph("Div", confidence, graph("Sub", 1.0, confidence)))
        raised = graph("Clip", graph("Add", graph("Mul", odds, EVIDENCE), bar), LEAST_BAR, ALL_BUT_SAME)
        # With the log of `best`, the answer tips at the bar however little confidence the network has.
        margin = graph("Mul", graph("Sub", nearest, raised), STEEPNESS)
        share = graph("Sigmoid", graph("Add", margin, graph("Log", best)))
        added = np.array([0, 0, 0, len(gallery.labels) - len(gallery.own_labels)], np.int64)
        own = graph("Mul", graph("Pad", OWN_PROBABILITIES, added), graph("Sub", 1.0, share))
        chances = graph("Add", own, graph("Mul", chances, share))
    return graph.model(["embedding", OWN_PROBABILITIES], probabilities=chances)
