"""The networks on one CPU core by ONNX Runtime alone, for installs without OpenVINO and OpenCV."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from slrzoo.extract.batched.networks import NETWORKS
from slrzoo.extract.batched.tracker import Backend

# `grid` gives each pixel's place in `frame`, from -1 to 1.
_CROP = """
<ir_version: 8, opset_import: ["" : 17]>
crop (uint8[1, h, w, 3] frame, float[1, s, s, 2] grid) => (float[1, 3, s, s] pixels) {{
    planes = Transpose <perm = [0, 3, 1, 2]> (frame)
    values = Cast <to = 1> (planes)
    pixels = GridSample <padding_mode = "{border}"> (values, grid)
}}
"""


def cpu_backend(folder: Path, reduced: bool = True) -> Backend:
    """The fastest that is installed."""
    try:
        import cv2

        from slrzoo.extract.batched.cpu import CpuBackend
    except ImportError:
        return PortableBackend(folder)
    cv2.setNumThreads(1)  # workers or stages fill the cores
    return CpuBackend(folder, reduced)


@cache
def _sessions(folder: Path, network: str) -> tuple[Any, Any]:
    """The crop and the network. Threads may share them."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    import onnx.parser
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    crop = onnx.parser.parse_model(_CROP.format(border="zeros" if NETWORKS[network].detector else "border"))
    first, second = (
        onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        for model in (crop.SerializeToString(), folder / f"{network}.onnx")
    )
    return first, second


def crop_inputs(frame: np.ndarray, matrix: np.ndarray, side: int) -> dict[str, np.ndarray]:
    """The part of the frame that a crop touches, and where in that part each of its pixels lies."""
    corners = np.array([[0, 0, 1], [0, side, 1], [side, 0, 1], [side, side, 1]]) @ matrix.T
    size = np.array(frame.shape[1::-1])
    low = np.clip(np.floor(corners.min(0)), 0, size - 1).astype(int)
    high = np.clip(np.ceil(corners.max(0)) + 1, low + 1, size).astype(int)
    across, down = (matrix[:, :2].T * 2 / (high - low)).astype(np.float32)
    origin = ((2 * (matrix[:, 2] - low) + 1) / (high - low) - 1).astype(np.float32)
    steps = np.arange(side, dtype=np.float32)[:, None]
    grid = (steps * down + origin)[:, None] + steps * across
    return {
        "frame": np.ascontiguousarray(frame[None, low[1] : high[1], low[0] : high[0]]),
        "grid": grid[None],
    }


class PortableBackend:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def show(self, frames: Sequence[np.ndarray]) -> None:
        self.frames = frames

    def run(self, network: str, frames: np.ndarray, matrices: np.ndarray) -> list[Any]:
        (crop, net), outputs = _sessions(self.folder, network), []
        for frame, matrix in zip(frames, matrices, strict=True):
            (pixels,) = crop.run(None, crop_inputs(self.frames[frame], matrix, NETWORKS[network].side))
            outputs.append(net.run(None, {"pixels": pixels}))
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    def take(self, heatmaps: np.ndarray, places: np.ndarray) -> np.ndarray:
        return heatmaps.take(places)
