"""Encode each frame before the layers that read time."""

import torch
from torch import Tensor, nn


class FrameStem(nn.Module):
    """Project each frame to `out` values. One encoder serves both hands, so each teaches the other."""

    def __init__(self, width: int, hands: int, hand_width: int, out: int) -> None:
        super().__init__()
        self.hands, self.hand_width, self.other_width = hands, hand_width, width - hands * hand_width
        if hands:
            self.hand = nn.Sequential(nn.Linear(hand_width, 192), nn.GELU(), nn.Linear(192, 96), nn.GELU())
        self.project = nn.Linear(self.other_width + hands * 96, out, bias=False)
        self.norm = nn.BatchNorm1d(out)

    def forward(self, features: Tensor) -> Tensor:
        rows = features.flatten(0, 1)
        if self.hands:
            shapes = self.hand(rows[:, self.other_width :].reshape(-1, self.hand_width))
            rows = torch.cat([rows[:, : self.other_width], shapes.reshape(-1, self.hands * 96)], 1)
        return self.norm(self.project(rows)).reshape(-1, features.shape[1], self.project.out_features)
