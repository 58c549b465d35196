"""Cropping and the networks in torch: on a GPU, in half precision and as CUDA graphs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from slrzoo.extract.batched.networks import NETWORKS
from slrzoo.extract.batched.torch_graph import TorchGraph

# These detectors search one clip at a time, and seldom.
_BATCH = defaultdict(lambda: 32, pose_detector=1, palm_detector=1)


class _Recorded:
    """One network at one batch size, so that a crop's result cannot depend on how many others there are."""

    def __init__(self, network: str, folder: Path, device: str) -> None:
        side, on_gpu = NETWORKS[network].side, device == "cuda"
        precision = torch.float16 if on_gpu else torch.float32
        self.net, self.graph = TorchGraph(folder / f"{network}.onnx", device, precision), None
        self.pixels = torch.zeros(
            _BATCH[network] if on_gpu else 1, side, side, 3, device=device, dtype=precision
        ).permute(0, 3, 1, 2)
        steps = torch.arange(side, device=device, dtype=torch.float32)
        self.across, self.down = steps[:, None], steps[:, None, None]
        if on_gpu:
            self.net(self.pixels)  # cuDNN must choose its kernels before they are recorded
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.outputs = self.net(self.pixels)

    def __call__(self, crops: Tensor) -> list[Tensor]:
        self.pixels[: len(crops)] = crops
        if self.graph is None:
            return self.net(self.pixels)
        self.graph.replay()
        return [output[: len(crops)].clone(memory_format=torch.contiguous_format) for output in self.outputs]


class TorchBackend:
    def __init__(self, folder: Path, device: str = "cuda") -> None:
        self.folder, self.device = folder, device
        self.nets: dict[str, _Recorded] = {}

    def show(self, frames: Sequence[np.ndarray]) -> None:
        """Frames of one size are uploaded together, and cropped together."""
        by_size = defaultdict(list)
        for number, frame in enumerate(frames):
            by_size[frame.shape].append(number)
        self.stacks: list[Tensor] = []
        self.places = np.empty((len(frames), 2), int)
        for shape, numbers in by_size.items():
            staged = torch.empty(len(numbers), *shape, dtype=torch.uint8, pin_memory=self.device == "cuda")
            np.stack([frames[number] for number in numbers], out=staged.numpy())
            self.places[numbers] = [(len(self.stacks), row) for row in range(len(numbers))]
            self.stacks.append(staged.to(self.device, non_blocking=True))

    def _crops(self, network: str, frames: np.ndarray, matrices: np.ndarray) -> Tensor:
        net, (stacks, rows) = self.nets[network], self.places[frames].T
        crops = net.pixels.new_empty(len(frames), *net.pixels.shape[1:])
        for stack in np.unique(stacks):
            chosen, images = np.flatnonzero(stacks == stack), self.stacks[stack]
            # With aligned corners, -1 and 1 are the centres of the first and last pixels.
            to_grid = matrices[chosen] * 2 / np.maximum(np.array(images.shape[2:0:-1]) - 1, 1)[:, None] - [
                0,
                0,
                1,
            ]
            packed = np.column_stack([chosen, rows[chosen], to_grid.transpose(0, 2, 1).reshape(-1, 6)])
            table = torch.tensor(packed, dtype=torch.float32).to(self.device, non_blocking=True)
            by_x, by_y, origin = table[:, None, None, 2:].split(2, 3)
            crops[table[:, 0].long()] = functional.grid_sample(
                images[table[:, 1].long()].permute(0, 3, 1, 2).float(),
                (by_x * net.across + origin) + by_y * net.down,
                padding_mode="zeros" if NETWORKS[network].detector else "border",
                align_corners=True,
            ).to(crops.dtype)
        return crops

    @torch.inference_mode()
    def run(self, network: str, frames: np.ndarray, matrices: np.ndarray) -> list[Any]:
        if network not in self.nets:
            self.nets[network] = _Recorded(network, self.folder, self.device)
        size = len(self.nets[network].pixels)
        parts = [
            self.nets[network](
                self._crops(network, frames[start : start + size], matrices[start : start + size])
            )
            for start in range(0, len(frames), size)
        ]
        outputs = [torch.cat(pieces) for pieces in zip(*parts, strict=True)]
        copied = 2 if network == "pose" else len(outputs)  # its heatmaps stay where they are
        return [*(output.float().cpu().numpy() for output in outputs[:copied]), *outputs[copied:]]

    @torch.inference_mode()
    def take(self, heatmaps: Tensor, places: np.ndarray) -> np.ndarray:
        return heatmaps.take(torch.from_numpy(places).to(self.device)).float().cpu().numpy()
