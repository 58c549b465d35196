"""How long an exported model takes for one clip."""

import timeit
from pathlib import Path

import numpy as np

from slrzoo.export.network import export_onnx
from slrzoo.export.parity import probe
from slrzoo.models import SignModel
from slrzoo.runtime import Recognizer
from slrzoo.runtime.onnx_file import OnnxRecognizer

FRAMES = 60


def milliseconds(model: Recognizer) -> float:
    """The median from a clip's raw inputs to its probabilities."""
    inputs = probe(model, 1, FRAMES, np.random.default_rng(0))
    timer = timeit.Timer(lambda: model.probabilities(**inputs))
    return 1000 * float(np.median(timer.repeat(50 if timer.timeit(1) < 0.1 else 3, 1)))


def onnx_latency(checkpoint: Path, scratch: Path) -> float:
    """On one core."""
    export_onnx(SignModel.load_from_checkpoint(checkpoint), scratch / "model.onnx")
    return milliseconds(OnnxRecognizer(scratch / "model.onnx", threads=1))
