"""Drop from a traced graph what only makes its file larger and slower to open."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from slrzoo.runtime.onnx_file import onnxruntime, session_options


def slimmed(model: onnx.ModelProto) -> onnx.ModelProto:
    """With constants folded, and numbers for inner names. The operators stay standard ONNX."""
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(Path(scratch, "slim.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        slim = onnx.load(options.optimized_model_filepath)
    graph = slim.graph
    del graph.value_info[:], slim.opset_import[:]
    slim.opset_import.extend(model.opset_import)
    if any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        return slim  # a branch reads names from outside itself
    names = {"": "", **{tensor.name: tensor.name for tensor in (*graph.input, *graph.output)}}

    def short(name: str) -> str:
        return names.setdefault(name, str(len(names)))

    for node in graph.node:
        node.name, node.input[:], node.output[:] = "", map(short, node.input), map(short, node.output)
    for tensor in graph.initializer:
        tensor.name = short(tensor.name)
    return slim


def halve_exact_weights(graph: onnx.GraphProto) -> None:
    """Store in 16 bits the weights that lose nothing by it. A runtime widens them as it opens the file."""
    for tensor in graph.initializer:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        large = values.dtype == np.float32 and values.size >= 1024
        if large and np.array_equal(half := values.clip(-6e4, 6e4).astype(np.float16), values):
            tensor.CopyFrom(numpy_helper.from_array(half, f"{name}h"))
            graph.node.insert(0, helper.make_node("Cast", [f"{name}h"], [name], to=onnx.TensorProto.FLOAT))
