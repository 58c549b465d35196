"""Run an exported model on ONNX Runtime."""

import json
import os
from pathlib import Path

import numpy as np

from slrzoo.errors import UserError, check_format
from slrzoo.layouts import Layout
from slrzoo.runtime.recognizer import Recognizer
from slrzoo.runtime.rest import Rest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
import onnxruntime

FORMAT = 1


def session_options(threads: int = 1) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    return options


def open_session(content: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(content, session_options(threads), ["CPUExecutionProvider"])


class OnnxRecognizer(Recognizer):
    def __init__(self, path: str | Path, threads: int = 1, content: bytes | None = None) -> None:
        """Given `content`, the `path` only names it in messages."""
        self._content = Path(path).read_bytes() if content is None else content
        try:
            self.session = open_session(self._content, threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise UserError(
                f"{path} is damaged or is not an ONNX model ({error}). Export it again."
            ) from error
        self.metadata = metadata = self.session.get_modelmeta().custom_metadata_map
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
        self.rest = Rest.from_dict(self.layout, json.loads(metadata.get("rest", "null")))
        self._outputs = [output.name for output in self.session.get_outputs()]

    def outputs(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self._outputs, self.session.run(self._outputs, inputs), strict=True))

    def exported(self) -> "OnnxRecognizer":
        return self

    def to_bytes(self) -> bytes:
        return self._content

    def embeddings(self, **inputs: np.ndarray) -> np.ndarray:
        self.require_embedding()
        return super().embeddings(**inputs)

    def require_embedding(self) -> None:
        if "embedding" not in self._outputs:
            raise UserError(
                f"{self.name} gives no embedding, as an earlier slrzoo exported it. "
                "Use its run folder or checkpoint, or export that again with `slrzoo export`."
            )


def is_plain_export(path: Path) -> bool:
    """Whether `export` wrote this file and can write it again, which it cannot once signs are taught."""
    try:
        return "gallery" not in OnnxRecognizer(path).metadata
    except UserError:
        return False
