"""Export a network, preprocessing included."""

import io
import json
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

OPSET = 17


class _Probabilities(nn.Module):
    def __init__(self, model: SignModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model.predict_step(dict(zip(self.model.inputs, inputs, strict=True)))


def _trace(source: TorchRecognizer) -> onnx.ModelProto:
    example = probe(source, 3, 41, np.random.default_rng(1))
    axes = {name: dict(enumerate(["batch", "frames"][: values.ndim])) for name, values in example.items()}
    file = io.BytesIO()
    # Tracing takes half a second where the dynamo exporter takes fifteen. What it warns of,
    # a shape frozen by mistake, is what the parity check looks for.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Probabilities(source.model).eval(),
            tuple(map(torch.from_numpy, example.values())),
            file,  # type: ignore[arg-type]
            dynamo=False,
            input_names=list(example),
            output_names=["probabilities"],
            dynamic_axes={**axes, "probabilities": {0: "batch"}},
            opset_version=OPSET,
        )
    return onnx.load_from_string(file.getvalue())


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
    if "visibility" in source.inputs:
        _make_visibility_optional(exported.graph, len(source.layout))
    metadata = {"labels": source.labels, "layout": source.layout.to_dict(), "recipes": source.recipes}
    onnx.helper.set_model_props(
        exported,
        {"format_version": str(FORMAT), **{key: json.dumps(value) for key, value in metadata.items()}},
    )
    with atomic(Path(path)) as partial:
        partial.write_bytes(exported.SerializeToString())
        try:
            difference = largest_difference(source, OnnxRecognizer(partial))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise UserError(
                f"The exported model does not run ({error}), so {path} was not written."
            ) from error
        if not difference <= TOLERANCE:
            raise UserError(
                f"The exported model differs from its source by {difference:.1e}, "
                f"where {TOLERANCE:.0e} is allowed, so {path} was not written."
            )
    return difference
