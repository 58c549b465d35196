"""An image network from timm, as an encoder of video."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Backbone(nn.Module):
    """uint8 `[batch, frames, size, size, 3 x views]` to `[batch, frames, views x width]`, an image at a time.

    `net` is a timm model with no classifier. Hand crops have two views.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, net: Any) -> None:
        super().__init__()
        self.net, config = net, net.pretrained_cfg
        self.size = tuple(config["input_size"][1:]) if config.get("fixed_input_size") else None
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(config["std"]), persistent=False)

    def forward(self, video: Tensor) -> Tensor:
        frames, height, width, channels = map(int, video.shape[1:])
        images = video.reshape(-1, height, width, channels // 3, 3).permute(0, 3, 1, 2, 4).flatten(0, 1)
        images = ((images.to(self.mean.dtype) - self.mean) / self.deviation).permute(0, 3, 1, 2)
        if self.size:
            images = functional.interpolate(images, self.size, mode="bilinear")
        features = self.net(images).float()
        return features.reshape(-1, frames, channels // 3 * int(features.shape[1]))
