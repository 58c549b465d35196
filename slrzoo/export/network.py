"""Export a network, preprocessing included."""

import io
import json
import warnings
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from slrzoo.data.batches import Batch
from slrzoo.errors import UserError
from slrzoo.export.parity import EMBEDDING_TOLERANCE, TOLERANCE, compare, probe
from slrzoo.export.slim import halve_exact_weights, slimmed
from slrzoo.extract.i3d import frozen_net
from slrzoo.extract.streams import FROZEN
from slrzoo.io.files import atomic
from slrzoo.models import SignModel, TorchRecognizer
from slrzoo.runtime.onnx_file import FORMAT, OnnxRecognizer

OPSET = 17
OUTPUTS = ["probabilities", "embedding"]


class _Whole(nn.Module):
    """A copy of a model, with the frozen encoders whose cached features it reads, so that it takes video."""

    device = torch.device("cpu")

    def __init__(self, model: SignModel) -> None:
        super().__init__()
        self.model, self.labels, self.layout = deepcopy(model).cpu().eval(), model.labels, model.layout
        self.calibration, self.provenance, self.rest = model.calibration, model.provenance, model.rest
        frozen = {name: model.recipes[name] for name in model.inputs if name in FROZEN}
        self.encoders = nn.ModuleDict({name: frozen_net(recipe) for name, recipe in frozen.items()})
        self.inputs = tuple(dict.fromkeys(FROZEN.get(name, name) for name in model.inputs))
        self.recipes = {
            name: model.recipes[name] for name in ("landmarks", *model.inputs) if name in model.recipes
        }
        for name, recipe in frozen.items():
            if self.recipes.setdefault(FROZEN[name], recipe["video"]) != recipe["video"]:
                raise UserError(
                    f"The model reads `{FROZEN[name]}` in two forms, and a file has one input for it."
                )

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        return self.model.outputs(
            batch | {name: net(batch[FROZEN[name]]) for name, net in self.encoders.items()}
        )

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.outputs(dict(zip(self.inputs, inputs, strict=True))).values())


def _trace(source: TorchRecognizer) -> onnx.ModelProto:
    example = probe(source, 3, 41, np.random.default_rng(1))
    # A video has a fixed number of frames.
    axes = {
        name: dict(enumerate(["batch", "frames"][: x.ndim if x.ndim < 5 else 1]))
        for name, x in example.items()
    }
    if "hand_shape" in axes:
        axes["hand_shape"][1] = "hand_shape_frames"
    file = io.BytesIO()
    # Tracing takes half a second where the dynamo exporter takes fifteen. What it warns of,
    # a shape frozen by mistake, is what the parity check looks for.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            source.model,
            tuple(map(torch.from_numpy, example.values())),
            file,  # type: ignore[arg-type]
            dynamo=False,
            input_names=list(example),
            output_names=OUTPUTS,
            dynamic_axes=axes | {name: {0: "batch"} for name in OUTPUTS},
            opset_version=OPSET,
        )
    exported = slimmed(onnx.load_from_string(file.getvalue()))
    for output, values in zip(exported.graph.output, source.outputs(**example).values(), strict=True):
        output.type.tensor_type.shape.dim[1].dim_value = values.shape[1]  # tracing may leave it unknown
    return exported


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
    for axis in next(
        tensor for tensor in graph.input if tensor.name == "visibility"
    ).type.tensor_type.shape.dim[:2]:
        axis.dim_param += "_or_1"


def export_onnx(model: SignModel, path: str | Path) -> float:
    """Write one self-contained file, or none if it disagrees. Gives the largest difference found."""
    source = TorchRecognizer(_Whole(model))  # type: ignore[arg-type]
    exported = _trace(source)
    halve_exact_weights(exported.graph)
    if "visibility" in source.inputs:
        _make_visibility_optional(exported.graph, len(source.layout))
    metadata = {"labels": source.labels, "layout": source.layout.to_dict(), "recipes": source.recipes}
    metadata |= {"licence": source.licence, "statistics": source.statistics, **model.calibration._asdict()}
    metadata["rest"] = model.rest.to_dict()
    onnx.helper.set_model_props(
        exported,
        {
            "format_version": str(FORMAT),
            "fitted_on": source.fitted_on,
            **{key: json.dumps(value) for key, value in metadata.items()},
        },
    )
    with atomic(Path(path)) as partial:
        partial.write_bytes(exported.SerializeToString())
        try:
            difference, same_labels, drift = compare(source, OnnxRecognizer(partial))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise UserError(
                f"The exported model does not run ({error}), so {path} was not written."
            ) from error
        if not (difference <= TOLERANCE or (model.piecewise and same_labels)):
            raise UserError(
                f"The exported model differs from its source by {difference:.1e}, "
                f"where {TOLERANCE:.0e} is allowed, so {path} was not written."
            )
        if not drift <= EMBEDDING_TOLERANCE:
            raise UserError(
                f"The exported model's embeddings differ from its source's by {drift:.1e} of their length, "
                f"so {path} was not written."
            )
    return difference
