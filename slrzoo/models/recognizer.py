"""Predict with a torch model through the same interface as with an ONNX file."""

import importlib
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import numpy as np
import torch

from slrzoo.datasets.lineage import Lineage
from slrzoo.models.base import SignModel
from slrzoo.runtime import Recognizer
from slrzoo.runtime.onnx_file import OnnxRecognizer


class TorchRecognizer(Recognizer):
    def __init__(self, model: SignModel) -> None:
        super().__init__(model.labels, model.layout, model.recipes, model.inputs, model.calibration.threshold)
        self.model, self._one_at_a_time = model.eval(), Lock()
        self.rest = model.rest
        self.fitted_on = Lineage.from_provenance(model.provenance).to_json()
        self.licence = list(model.provenance.get("licence", []))
        self.statistics = model.provenance.get("statistics", {})

    @torch.inference_mode()
    def outputs(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """`probabilities` and `embedding`, as an exported file gives them."""
        batch = {name: torch.as_tensor(array, device=self.model.device) for name, array in inputs.items()}
        with self._one_at_a_time:
            return {name: values.cpu().numpy() for name, values in self.model.outputs(batch).items()}

    def exported(self) -> OnnxRecognizer:
        # By name, since exporting lies a layer above.
        export_onnx = importlib.import_module("slrzoo.export").export_onnx
        with TemporaryDirectory() as scratch:
            export_onnx(self.model, path := Path(scratch, "model.onnx"))
            return OnnxRecognizer(path)
