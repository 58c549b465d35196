"""Depthwise convolutions over time, then self-attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class DropPath(nn.Module):
    """In training, leave out a residual branch for whole clips."""

    def __init__(self, chance: float) -> None:
        super().__init__()
        self.chance = chance

    def forward(self, branch: Tensor) -> Tensor:
        if not (self.training and self.chance):
            return branch
        return branch * functional.dropout(torch.ones_like(branch[:, :1, :1]), self.chance)


class ConvolutionBlock(nn.Module):
    def __init__(self, width: int, kernel: int, drop_path: float) -> None:
        super().__init__()
        wide = 2 * width
        self.expand, self.project = nn.Linear(width, wide), nn.Linear(wide, width)
        self.over_time = nn.Conv2d(wide, wide, (1, kernel), padding=(0, kernel // 2), groups=wide, bias=False)
        self.norm, self.drop = nn.BatchNorm2d(wide), DropPath(drop_path)

    def forward(self, sequence: Tensor) -> Tensor:
        # As a channels-last image one pixel high, the sequence is convolved where it lies, with no copy.
        image = functional.silu(self.expand(sequence))[:, None].permute(0, 3, 1, 2)
        mixed = self.norm(self.over_time(image)).permute(0, 2, 3, 1).flatten(1, 2)
        return sequence + self.drop(self.project(mixed))


class AttentionBlock(nn.Module):
    def __init__(self, width: int, heads: int, drop_path: float) -> None:
        super().__init__()
        self.heads, self.drop = heads, DropPath(drop_path)
        self.inputs = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.output = nn.Linear(width, width)
        self.dense = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )

    def forward(self, sequence: Tensor) -> Tensor:
        _, frames, width = sequence.shape
        inputs = (
            self.inputs(sequence).reshape(-1, frames, 3 * self.heads, width // self.heads).transpose(1, 2)
        )
        # On a CPU, attention's backward pass is ten times slower in bf16.
        with torch.autocast("cpu", enabled=False):
            inputs = inputs.float() if inputs.is_cpu else inputs
            attended = functional.scaled_dot_product_attention(*inputs.split(self.heads, 1))
        sequence = sequence + self.drop(self.output(attended.transpose(1, 2).flatten(2)))
        return sequence + self.drop(self.dense(sequence))


class SideBySide(nn.ModuleList):
    """Networks that read the same input. Their outputs are concatenated."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([member(features) for member in self], -1)


class ConvTransformerNet(nn.Sequential):
    """On `[batch, frames, width]`. In `blocks`, `c` is a convolution and `t` a transformer."""

    def __init__(self, width: int, blocks: str, kernel: int, heads: int, drop_path: float) -> None:
        super().__init__(
            *(
                ConvolutionBlock(width, kernel, drop_path)
                if kind == "c"
                else AttentionBlock(width, heads, drop_path)
                for kind in blocks
            ),
            nn.LayerNorm(width),
        )
