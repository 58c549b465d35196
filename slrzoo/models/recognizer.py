"""Predict with a torch model through the same interface as with an ONNX file."""

import numpy as np
import torch

from slrzoo.models.base import SignModel
from slrzoo.runtime import Recognizer


class TorchRecognizer(Recognizer):
    def __init__(self, model: SignModel) -> None:
        super().__init__(model.labels, model.layout, model.recipes, model.inputs, model.calibration.threshold)
        self.model = model.eval()

    @torch.inference_mode()
    def probabilities(self, **inputs: np.ndarray) -> np.ndarray:
        batch = {name: torch.as_tensor(array, device=self.model.device) for name, array in inputs.items()}
        return self.model.predict_step(batch).cpu().numpy()
