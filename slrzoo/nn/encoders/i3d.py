"""pytorchvideo's I3D ResNet as an encoder, with 3D weights or with 2D weights inflated."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from slrzoo.errors import UserError

WIDTH = 2048
# The mean and deviation of pixels from 0 to 1 that each kind of weights expects.
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_KINETICS = (0.45,) * 3, (0.225,) * 3
_FLOW = (128 / 255,) * 2, (0.225,) * 2
_DEPTHS = {6: 50, 23: 101, 36: 152}  # by the blocks of the third stage
_STAGES = {"1": 1, "2": 3, "3": 4, "4": 5}  # I3D pools time between a ResNet's first two stages
_LAYERS = {"downsample.0": "branch1_conv", "downsample.1": "branch1_norm"} | {
    f"{ours}{number}": f"branch2.{theirs}_{letter}"
    for ours, theirs in [("conv", "conv"), ("bn", "norm")]
    for number, letter in enumerate("abc", 1)
}


def architecture(state: Mapping[str, Tensor]) -> dict[str, Any]:
    """The `depth` of these weights, and whether they are 2D and so must be `inflated`."""
    inflated = "layer1.0.conv3.weight" in state
    last = (
        r"layer3\.\d+\.conv3\.weight" if inflated else r"blocks\.4\.res_blocks\.\d+\.branch2\.conv_c\.weight"
    )
    blocks = sum(bool(re.fullmatch(last, name)) for name in state)
    if blocks not in _DEPTHS:
        raise UserError("they are neither pytorchvideo's I3D nor a ResNet-50, -101 or -152")
    return {"depth": _DEPTHS[blocks], "inflated": inflated}


def _name_in_3d(name: str) -> str:
    layer, _, tensor = name.rpartition(".")
    if match := re.fullmatch(r"layer(\d)\.(\d+)\.(.+)", layer):
        return f"blocks.{_STAGES[match[1]]}.res_blocks.{match[2]}.{_LAYERS.get(match[3])}.{tensor}"
    return {"conv1": f"blocks.0.conv.{tensor}", "bn1": f"blocks.0.norm.{tensor}"}.get(layer, name)


def repeat_ends(values: Tensor, count: int, axis: int) -> Tensor:
    first, last = values.narrow(axis, 0, 1), values.narrow(axis, values.shape[axis] - 1, 1)
    return torch.cat([first] * count + [values] + [last] * count, axis)


def _pad_by_repetition(convolution: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return repeat_ends(inputs[0], convolution.kernel_size[0] // 2, 2)  # type: ignore[index,arg-type]


class I3DNet(nn.Module):
    """uint8 `[batch, frames, height, width, channels]` to `[batch, frames / 2, 2048]`.

    Flow has two channels, with 128 for no movement.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int, depth: int, inflated: bool) -> None:
        super().__init__()
        with warnings.catch_warnings(action="ignore"):  # it scripts helpers with a deprecated call
            from pytorchvideo.models.hub import i3d_r50

        self.blocks, self.inflated = i3d_r50(input_channel=channels, model_depth=depth).blocks[:-1], inflated
        scales = _FLOW if channels == 2 else _IMAGENET if inflated else _KINETICS
        for name, values in zip(("mean", "deviation"), scales, strict=True):
            self.register_buffer(name, 255 * torch.tensor(values), persistent=False)
        for layer in self.modules():
            # Zeros before the first frame would make a still video flicker to a 2D network's weights.
            if inflated and isinstance(layer, nn.Conv3d) and layer.kernel_size[0] > 1:
                layer.padding = (0, *layer.padding[1:])
                layer.register_forward_pre_hook(_pad_by_repetition)

    def load_pretrained(self, state: Mapping[str, Tensor]) -> None:
        """2D kernels are spread evenly over time. For flow, the first layer's colours are averaged."""
        given = {_name_in_3d(name): value for name, value in state.items()} if self.inflated else state
        loaded = {}
        for name, own in self.state_dict().items():
            value = given.get(name, own if name.endswith("num_batches_tracked") else None)
            if value is not None and own.ndim == 5:
                if value.ndim == 4:
                    value = value.float()[:, :, None].expand(-1, -1, own.shape[2], -1, -1) / own.shape[2]
                if own.shape[1] == 2 and value.shape[1] == 3:
                    value = value.mean(1, keepdim=True).expand(-1, 2, -1, -1, -1)
            if value is None or value.shape != own.shape:
                raise UserError(f"they do not fit I3D at {name}")
            loaded[name] = value
        self.load_state_dict(loaded)

    def normalise(self, video: Tensor) -> Tensor:
        return (video.float() - self.mean) / self.deviation

    def forward(self, video: Tensor) -> Tensor:
        values = self.normalise(video).permute(0, 4, 1, 2, 3)
        for block in self.blocks:
            values = block(values)
        return values.mean((3, 4)).transpose(1, 2)
