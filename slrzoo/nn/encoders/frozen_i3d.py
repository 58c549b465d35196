"""A trained I3D, rearranged for inference. It gives the same features from much less work.

Each frame is one image of a 2D batch, batch norms are folded into their convolutions, and an inflated
kernel, being the same at each step of time, is applied once to a sum of frames.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from slrzoo.nn.encoders.i3d import I3DNet, repeat_ends


def _by_clip(images: Tensor, frames: int) -> Tensor:
    return images.reshape(-1, frames, *images.shape[1:])


class _Convolution(nn.Module):
    def __init__(self, convolution: nn.Conv3d, norm: nn.BatchNorm3d, repeats: bool) -> None:
        super().__init__()
        folded = nn.utils.fuse_conv_bn_eval(convolution, norm)
        taps = folded.weight.detach().unbind(2)
        self.span, self.repeats = len(taps), repeats
        self.uniform = all(torch.equal(tap, taps[0]) for tap in taps)
        self.weight = nn.Parameter(taps[0].clone() if self.uniform else torch.cat(taps, 1), False)
        self.bias = folded.bias
        self.stride, self.padding = tuple(map(int, folded.stride[1:])), tuple(map(int, folded.padding[1:]))

    def _over_time(self, images: Tensor, frames: int) -> Tensor:
        """Each frame with its neighbours: their sum for a uniform kernel, else side by side."""
        clips, reach = _by_clip(images.permute(0, 2, 3, 1), frames), self.span // 2
        padded = (
            repeat_ends(clips, reach, 1) if self.repeats else functional.pad(clips, (0,) * 6 + (reach,) * 2)
        )
        first, *others = (padded[:, step : step + frames] for step in range(self.span))
        joined = sum(others, first) if self.uniform else torch.cat([first, *others], 4)
        return joined.flatten(0, 1).permute(0, 3, 1, 2)

    def forward(self, images: Tensor, frames: int) -> Tensor:
        assert self.bias is not None
        if self.span > 1 and self.uniform and self.weight.shape[0] < self.weight.shape[1]:
            # The output is the smaller side to sum.
            narrow = functional.conv2d(images, self.weight, None, self.stride, self.padding)
            return self._over_time(narrow, frames).add_(self.bias[:, None, None])
        images = self._over_time(images, frames) if self.span > 1 else images
        return functional.conv2d(images, self.weight, self.bias, self.stride, self.padding)


class _Bottleneck(nn.Module):
    def __init__(self, block: Any, repeats: bool) -> None:
        super().__init__()
        inner = block.branch2
        self.a = _Convolution(inner.conv_a, inner.norm_a, repeats)
        self.b = _Convolution(inner.conv_b, inner.norm_b, repeats)
        self.c = _Convolution(inner.conv_c, inner.norm_c, repeats)
        self.shortcut = block.branch1_conv and _Convolution(block.branch1_conv, block.branch1_norm, repeats)

    def forward(self, images: Tensor, frames: int) -> Tensor:
        inner = self.c(self.b(self.a(images, frames).relu_(), frames).relu_(), frames)
        return inner.add_(self.shortcut(images, frames) if self.shortcut else images).relu_()


def changes_by_quarter(maps: Tensor) -> Tensor:
    """`[batch, steps, channels, height, width]` to `[batch, 1, 8 x channels]`, with nothing of what is still.

    For each quarter of the picture: how far each feature rises above its mean over time, and the
    difference between the clip's halves.
    """
    steps, _, height, width = map(int, maps.shape[1:])
    rises = (maps - maps.mean(1, keepdim=True)).relu().mean(1)
    trends = maps[:, steps // 2 :].mean(1) - maps[:, : steps // 2].mean(1)
    half = (height + 1) // 2, (width + 1) // 2
    rises, trends = (
        functional.avg_pool2d(values, half, (height // 2, width // 2)).flatten(1)
        for values in (rises, trends)
    )
    return torch.cat([rises.sqrt(), trends], 1)[:, None]


class FrozenI3D(nn.Module):
    """What `net` gives in evaluation mode, for videos of `frames` frames; or its second stage's `changes`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, net: I3DNet, frames: int, changes: bool = False) -> None:
        super().__init__()
        stem, early, _, *late = net.eval().blocks
        self.changes, late = changes, late[:1] if changes else late
        self.frames, self.stem = frames, _Convolution(stem.conv, stem.norm, net.inflated)
        self.early = nn.ModuleList(_Bottleneck(block, net.inflated) for block in early.res_blocks)
        self.late = nn.ModuleList(
            _Bottleneck(block, net.inflated) for stage in late for block in stage.res_blocks
        )
        self.register_buffer("mean", net.mean)
        self.register_buffer("deviation", net.deviation)
        self.requires_grad_(False).eval()

    def forward(self, video: Tensor) -> Tensor:
        pixels = (video.flatten(0, 1).float() - self.mean) / self.deviation
        images = self.stem(pixels.to(self.stem.weight.dtype).permute(0, 3, 1, 2), self.frames)
        images = functional.max_pool2d(images, 3, 2, 1).relu_()
        for block in self.early:
            images = block(images, self.frames)
        images = torch.maximum(images[0::2], images[1::2])
        for block in self.late:
            images = block(images, self.frames // 2)
        if self.changes:
            return changes_by_quarter(_by_clip(images.float(), self.frames // 2))
        return _by_clip(images.mean((2, 3), dtype=torch.float32), self.frames // 2)
