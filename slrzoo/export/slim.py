"""Drop from a traced graph what only makes its file larger and slower to open."""

import tempfile
from pathlib import Path

import onnx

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
