"""The networks on one CPU core, by OpenVINO. A core is fastest on one crop, which stays in its cache."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from slrzoo.extract.batched.networks import NETWORKS

# Importing OpenVINO's model converter reports to its makers. The runtime does without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
import openvino  # noqa: E402


class CpuBackend:
    """With `reduced`, OpenVINO takes bf16 where the processor has it."""

    def __init__(self, folder: Path, reduced: bool = True) -> None:
        self.folder, self.core = folder, openvino.Core()
        self.bf16 = reduced and "BF16" in self.core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.requests: dict[str, Any] = {}

    def _request(self, network: str) -> Any:
        if network not in self.requests:
            model, side = self.core.read_model(self.folder / f"{network}.onnx"), NETWORKS[network].side
            model.reshape([1, 3, side, side])
            steps = openvino.preprocess.PrePostProcessor(model)
            steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
            steps.input().model().set_layout(openvino.Layout("NCHW"))
            if network == "pose":  # reordering its heatmaps would take a twelfth of its time
                steps.output(2).model().set_layout(openvino.Layout("NCHW"))
                steps.output(2).tensor().set_layout(openvino.Layout("NHWC"))
            settings = {
                "INFERENCE_NUM_THREADS": 1,
                # In bf16 the body's points are a pixel off, and every other crop is placed by them.
                "INFERENCE_PRECISION_HINT": "bf16" if self.bf16 and network != "pose" else "f32",
                "ENABLE_CPU_PINNING": False,  # or every worker would sit on the first core
            }
            compiled = self.core.compile_model(steps.build(), "CPU", settings)
            self.requests[network] = compiled.create_infer_request()
        return self.requests[network]

    def show(self, frames: Sequence[np.ndarray]) -> None:
        self.frames = frames

    def run(self, network: str, frames: np.ndarray, matrices: np.ndarray) -> list[Any]:
        request, side = self._request(network), NETWORKS[network].side
        border = cv2.BORDER_CONSTANT if NETWORKS[network].detector else cv2.BORDER_REPLICATE
        outputs = []
        for frame, matrix in zip(frames, matrices, strict=True):
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            crop = cv2.warpAffine(self.frames[frame], matrix, (side, side), flags=flags, borderMode=border)
            outputs.append(request.infer(crop[None], share_inputs=True).to_tuple())
        joined = [np.concatenate(parts) for parts in zip(*outputs, strict=True)]
        return [*joined[:2], joined[2].transpose(0, 3, 1, 2)] if network == "pose" else joined

    def take(self, heatmaps: np.ndarray, places: np.ndarray) -> np.ndarray:
        return heatmaps[np.unravel_index(places, heatmaps.shape)]  # `take` would copy them all
