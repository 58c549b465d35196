"""Run the converted networks in torch. This knows only the operators that `convert` writes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional


def _padded(x: Tensor, pads: list[int], filler: float = 0.0) -> tuple[Tensor, list[int]]:
    """Torch pads a window's two sides alike, so anything else is done first."""
    top, left, bottom, right = pads
    if (top, left) == (bottom, right):
        return x, [top, left]
    return functional.pad(x, (left, right, top, bottom), value=filler), [0, 0]


def _conv(
    x: Tensor, weight: Tensor, bias: Tensor, pads: list[int], strides: list[int], group: int = 1, **_: Any
) -> Tensor:
    x, padding = _padded(x, pads)
    return functional.conv2d(x, weight, bias, strides, padding, groups=group)


def _max_pool(x: Tensor, pads: list[int], strides: list[int], kernel_shape: list[int]) -> Tensor:
    x, padding = _padded(x, pads, -torch.inf)
    return functional.max_pool2d(x, kernel_shape, strides, padding)


def _depth_to_space(x: Tensor, blocksize: int) -> Tensor:
    # ONNX's depth runs block first, and torch's channel first.
    return functional.pixel_shuffle(
        x.unflatten(1, (blocksize**2, -1)).transpose(1, 2).flatten(1, 2), blocksize
    )


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Clip": torch.clamp_,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "DepthToSpace": _depth_to_space,
    "Flatten": lambda x: x.flatten(1),
    "Gemm": lambda x, weight, bias, transB: functional.linear(x, weight, bias),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "MaxPool": _max_pool,
    "Mul": torch.mul,
    "Pad": lambda x, pads: functional.pad(x, [pads[axis + end] for axis in (3, 2, 1) for end in (0, 4)]),
    "PRelu": lambda x, slopes: functional.prelu(x, slopes.flatten()),
    "Relu": torch.relu,
    "Reshape": torch.reshape,
    "Resize": lambda x, _, scales, mode: functional.interpolate(x, scale_factor=scales[2:], mode="bilinear"),
    "Sigmoid": torch.sigmoid,
    "Slice": lambda x, starts, ends, axes: x[:, starts[0] : ends[0]],
    "Transpose": lambda x, perm: x.permute(perm),
}
_WITH_WEIGHTS = ("Conv", "Gemm", "PRelu")


class TorchGraph:
    def __init__(self, path: Path, device: str, precision: torch.dtype) -> None:
        graph = onnx.load(path).graph
        arrays = {weight.name: onnx.numpy_helper.to_array(weight) for weight in graph.initializer}
        self.nodes, self.outputs = list(graph.node), [output.name for output in graph.output]
        self.last_reader = {name: node.output[0] for node in self.nodes for name in node.input}
        self.constants: dict[str, Any] = {"": None}
        for node in self.nodes:
            for name in arrays.keys() & node.input:
                if node.op_type in _WITH_WEIGHTS:
                    weight = torch.tensor(arrays[name], device=device, dtype=precision)
                    layout = torch.channels_last if weight.ndim == 4 else torch.contiguous_format
                    self.constants[name] = weight.contiguous(memory_format=layout)
                else:
                    self.constants[name] = arrays[name].tolist()

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        values = self.constants | {"pixels": pixels}
        for node in self.nodes:
            settings = {
                attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute
            }
            values[node.output[0]] = _OPERATORS[node.op_type](
                *(values[name] for name in node.input), **settings
            )
            for name in {*node.input} - {*self.outputs}:
                if self.last_reader[name] == node.output[0]:
                    del values[name]
        return [values[name] for name in self.outputs]
