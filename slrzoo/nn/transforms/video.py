"""Random changes to `[batch, frames, height, width, channels]` videos.

Flow has two channels, and hand crops have three for each hand.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class RandomView(nn.Module):
    """In training: mirror, zoom and shift each clip, and change the brightness of its colours."""

    def __init__(self, mirror: float) -> None:
        super().__init__()
        self.mirror = mirror

    def forward(self, video: Tensor) -> Tensor:
        if not self.training:
            return video
        clips, frames, height, width, channels = video.shape
        flip, zoom, across, down, *tints = torch.rand(7, clips, device=video.device)
        zoom = 0.8 + 0.3 * zoom
        sizes = torch.stack([torch.where(flip < self.mirror, -zoom, zoom), zoom], 1)
        views = torch.cat([torch.diag_embed(sizes), 0.2 * torch.stack([across, down], 1)[..., None] - 0.1], 2)
        images = video.float().permute(0, 1, 4, 2, 3).flatten(1, 2)
        grid = functional.affine_grid(views, list(images.shape), align_corners=False)
        moved = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        moved = moved.reshape(clips, frames, channels, height, width).permute(0, 1, 3, 4, 2)
        if channels == 2:  # the movements turn and stretch with the picture
            return 128 + (moved - 128) / sizes[:, None, None, None]
        if channels == 6:  # in a mirror, the left hand is the right
            moved = torch.where((flip < self.mirror)[:, None, None, None, None], moved.roll(3, 4), moved)
        return moved * (0.7 + 0.6 * torch.stack(tints * (channels // 3), 1))[:, None, None, None]
