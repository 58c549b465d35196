"""Export a network, preprocessing included."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from slrzoo.errors import UserError
from slrzoo.export.parity import TOLERANCE, largest_difference, probe
from slrzoo.io.files import atomic
from slrzoo.models import SignModel, TorchRecognizer
from slrzoo.runtime.onnx_file import FORMAT, OnnxRecognizer

OPSET = 18


class _Probabilities(nn.Module):
    def __init__(self, model: SignModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.model.predict_step(inputs)


def _trace(source: TorchRecognizer) -> onnx.ModelProto:
    example = {
        name: torch.from_numpy(a) for name, a in probe(source, 3, 41, np.random.default_rng(1)).items()
    }
    axes = torch.export.Dim("batch"), torch.export.Dim("frames")
    with warnings.catch_warnings(action="ignore"):
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        program = torch.onnx.export(
            _Probabilities(source.model).eval(),
            (example, {}),
            dynamic_shapes=({name: dict(enumerate(axes[: value.ndim])) for name, value in example.items()},),
            input_names=list(example),
            output_names=["probabilities"],
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _drop_traces(model: onnx.ModelProto) -> None:
    """The exporter notes each node's Python stack, with the paths of the user's machine."""
    graph = model.graph
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.ClearField("metadata_props")
        item.ClearField("doc_string")


def _make_visibility_optional(graph: onnx.GraphProto, points: int) -> None:
    """Give `visibility` a default of "unknown", stretched to the landmarks' batch and frames."""
    for node in graph.node:
        node.input[:] = ["visibility_of_each" if name == "visibility" else name for name in node.input]
    graph.node.insert(0, onnx.helper.make_node("Shape", ["landmarks"], ["visibility_shape"], end=3))
    graph.node.insert(
        1, onnx.helper.make_node("Expand", ["visibility", "visibility_shape"], ["visibility_of_each"])
    )
    graph.initializer.append(
        onnx.numpy_helper.from_array(np.full((1, 1, points), np.nan, np.float32), "visibility")
    )
    for axis in graph.input[-1].type.tensor_type.shape.dim[:2]:
        axis.dim_param += "_or_1"


def export_onnx(model: SignModel, path: str | Path) -> float:
    """Write one self-contained file, or none if it disagrees. Gives the largest difference found."""
    source = TorchRecognizer(model.cpu())
    exported = _trace(source)
    _drop_traces(exported)
    if "visibility" in source.inputs:
        _make_visibility_optional(exported.graph, len(source.layout))
    metadata = {"labels": source.labels, "layout": source.layout.to_dict(), "recipes": source.recipes}
    onnx.helper.set_model_props(
        exported,
        {"format_version": str(FORMAT), **{key: json.dumps(value) for key, value in metadata.items()}},
    )
    with atomic(Path(path)) as partial:
        partial.write_bytes(exported.SerializeToString())
        difference = largest_difference(source, OnnxRecognizer(partial))
        if not difference <= TOLERANCE:
            raise UserError(
                f"The exported model differs from its source by {difference:.1e}, "
                f"where {TOLERANCE:.0e} is allowed, so {path} was not written."
            )
    return difference
