"""Run an exported model on ONNX Runtime."""

import json
import os
from pathlib import Path

import numpy as np

from slrzoo.errors import UserError, check_format
from slrzoo.layouts import Layout
from slrzoo.runtime.recognizer import Recognizer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
import onnxruntime

FORMAT = 1


def session_options(threads: int = 1) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    return options


class OnnxRecognizer(Recognizer):
    def __init__(self, path: Path, threads: int = 1) -> None:
        content, options = path.read_bytes(), session_options(threads)
        try:
            self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise UserError(
                f"{path} is damaged or is not an ONNX model ({error}). Export it again."
            ) from error
        metadata = self.session.get_modelmeta().custom_metadata_map
        if not {"format_version", "labels", "layout", "recipes"} <= set(metadata):
            raise UserError(f"{path} has no labels or layout in its metadata. Make it with `slrzoo export`.")
        check_format(path, metadata["format_version"], FORMAT)
        inputs = self.session.get_inputs() + self.session.get_overridable_initializers()
        super().__init__(
            json.loads(metadata["labels"]),
            Layout.from_dict(json.loads(metadata["layout"])),
            json.loads(metadata["recipes"]),
            [tensor.name for tensor in inputs],
            float(metadata.get("threshold", 0)),
        )
        self.name, self.fitted_on = str(path), metadata.get("fitted_on", "")
        self.licence = json.loads(metadata.get("licence", "[]"))
        self.statistics = json.loads(metadata.get("statistics", "{}"))
        self._outputs = [output.name for output in self.session.get_outputs()]

    def outputs(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self._outputs, self.session.run(self._outputs, inputs), strict=True))

    def embeddings(self, **inputs: np.ndarray) -> np.ndarray:
        self.require_embedding()
        return super().embeddings(**inputs)

    def require_embedding(self) -> None:
        if "embedding" not in self._outputs:
            raise UserError(
                f"{self.name} gives no embedding, as an earlier slrzoo exported it. "
                "Use its run folder or checkpoint, or export that again with `slrzoo export`."
            )
