"""Store an exported model's weights in 8 bits, where validation clips show that it does no harm.

Arithmetic stays in float. Quantising activations too would make a clip's answer depend on its batch.
"""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from slrzoo.errors import UserError
from slrzoo.export.latency import milliseconds
from slrzoo.export.slim import slimmed
from slrzoo.io.files import atomic
from slrzoo.io.progress import progress
from slrzoo.runtime.onnx_file import OnnxRecognizer
from slrzoo.runtime.recognizer import Inputs

# What int8 may cost: in top-1, and in the mean share of probability that moves to other labels.
MOST_LOST, MOST_MOVED = 0.005, 0.02
_SMALLEST = 1024
_RANKING_CLIPS = 32
log = logging.getLogger(__name__)


class Measures(NamedTuple):
    megabytes: float
    milliseconds: float
    top1: float


class Int8Report(NamedTuple):
    before: Measures
    after: Measures
    quantised: int
    kept: int


def _summed_axes(graph: onnx.GraphProto) -> dict[str, tuple[int, ...]]:
    """Each large weight tensor with the axes that its layer sums over. Each output gets its own scale."""
    large = {
        tensor.name: len(tensor.dims)
        for tensor in graph.initializer
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1
        if np.prod(tensor.dims) >= _SMALLEST
    }
    found = {}
    for node in graph.node:
        transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
        for name in (name for name in node.input[1:3] if name in large):
            if node.op_type == "Conv":
                found[name] = tuple(range(1, large[name]))
            elif node.op_type in ("MatMul", "Gemm", "LSTM", "GRU"):
                found[name] = (-1 if transposed or node.op_type in ("LSTM", "GRU") else -2,)
    return found


def with_int8(model: onnx.ModelProto, names: Collection[str]) -> onnx.ModelProto:
    """A runtime widens these weights again once, as it opens the file."""
    small, axes = onnx.ModelProto(), _summed_axes(model.graph)
    small.CopyFrom(model)
    graph = small.graph
    for tensor in [tensor for tensor in graph.initializer if tensor.name in names]:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        scale = np.maximum(np.abs(values).max(axes[name], keepdims=True) / 127, np.finfo(np.float32).tiny)
        tensor.CopyFrom(numpy_helper.from_array((values / scale).round().astype(np.int8), f"{name}q"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}s"))
        graph.node.insert(0, helper.make_node("Cast", [f"{name}q"], [f"{name}f"], to=onnx.TensorProto.FLOAT))
        graph.node.insert(1, helper.make_node("Mul", [f"{name}f", f"{name}s"], [name]))
    return small


def write_int8(source: Path, path: Path, clips: Sequence[Inputs], targets: np.ndarray) -> Int8Report:
    """`targets` has the number of each clip's label, or -1."""
    model = onnx.load(source)
    if any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in model.graph.initializer):
        model = slimmed(model)  # which widens them
    if not (names := list(_summed_axes(model.graph))):
        raise UserError("The model has no weight matrices to store in 8 bits. Export it without `int8`.")
    with atomic(path) as partial:

        def answers(quantised: Collection[str], count: int = len(clips)) -> np.ndarray:
            partial.write_bytes(with_int8(model, quantised).SerializeToString())
            recognizer = OnnxRecognizer(partial)
            shown = progress(clips[:count], "Checking", "clip")
            return np.concatenate([recognizer.probabilities(**clip) for clip in shown])

        def top1(probabilities: np.ndarray) -> float:
            return float(np.mean(probabilities.argmax(1) == targets))

        def moved(probabilities: np.ndarray) -> float:
            return float(np.abs(probabilities - exact[: len(probabilities)]).sum(1).mean() / 2)

        exact, kept = answers([]), 0
        while not (
            top1(exact) - top1(found := answers(names[kept:])) <= MOST_LOST and moved(found) <= MOST_MOVED
        ):
            if not kept:
                log.info("All in 8 bits, the answers change too much. Finding the weights to keep in float.")
                harm = {n: moved(answers([n], _RANKING_CLIPS)) for n in progress(names, "Ranking", "tensor")}
                names.sort(key=lambda name: -harm[name])
            kept += 1 + kept // 2
            if kept >= len(names):
                raise UserError(f"8 bits cost this model accuracy in every layer, so {path} was not written.")
        before, after = (
            Measures(file.stat().st_size / 1e6, milliseconds(OnnxRecognizer(file)), top1(probabilities))
            for file, probabilities in ((source, exact), (partial, found))
        )
    return Int8Report(before, after, len(names) - kept, kept)
