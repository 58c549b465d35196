"""Prepare the `hand_shape` columns, rank them, and keep the best."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from slrzoo.layouts.hand_columns import COLUMNS, GROUPS, MOTIONS, SHAPES

# The usual size of each motion value, and the usual middle and spread of each shape value.
_MOTION_SIZES = (0.1, 0.1, 0.5, 0.5, 5.0, 5.0, 3.0, 50.0)
_SHAPE_MIDDLES, _SHAPE_SPREADS = (0.6, 0.6, 0.45, 0.06, 2.3, 3.9), (0.2, 0.2, 0.2, 0.03, 0.2, 0.2)
_MEMORY = 0.98
_REVERSED_IN_A_MIRROR = ("_dx", "_vx", "_ax", "_angular_velocity", "_angular_acceleration")


class HandColumns(nn.Module):
    """Brings the columns to a like size and tames outliers. A column outside `groups` becomes 0.

    A column's `importance` is the mean of |value x the loss's gradient| over recent training batches.
    """

    middle: Tensor
    size: Tensor
    kept: Tensor
    importance: Tensor
    sided: Tensor

    def __init__(self, groups: Collection[str], jitter: float, mirror: float = 0.0) -> None:
        super().__init__()
        points, self.jitter, self.mirror = (len(COLUMNS) - len(SHAPES)) // len(MOTIONS), jitter, mirror
        self.register_buffer(
            "sided",
            torch.tensor([name.endswith(_REVERSED_IN_A_MIRROR) for name in COLUMNS]),
            persistent=False,
        )
        self.register_buffer(
            "middle", torch.tensor((0.0,) * len(MOTIONS) * points + _SHAPE_MIDDLES), persistent=False
        )
        self.register_buffer("size", torch.tensor(_MOTION_SIZES * points + _SHAPE_SPREADS), persistent=False)
        self.register_buffer(
            "kept", torch.tensor([float(group in groups) for group, names in GROUPS.items() for _ in names])
        )
        self.register_buffer("importance", torch.zeros(len(COLUMNS)))

    def keep_top(self, count: int) -> None:
        self.kept[self.importance.argsort(descending=True)[count:]] = 0
        self.importance *= self.kept

    def _note(self, values: Tensor, gradient: Tensor) -> None:
        effects = (values * gradient).abs().sum((0, 1))
        self.importance.lerp_((effects / effects.sum()).nan_to_num(), 1 - _MEMORY)

    def forward(self, columns: Tensor, valid: Tensor) -> Tensor:
        gains = self.kept / self.size
        if self.training and self.jitter:  # signers differ in reach and speed
            gains = gains * torch.exp(self.jitter * torch.randn_like(columns[:, :1, :1]))
        if self.training and self.mirror:
            gains = torch.where(
                self.sided & (torch.rand_like(columns[:, :1, :1]) < self.mirror), -gains, gains
            )
        values = torch.where(valid[..., None], (columns.float() - self.middle) * gains, 0.0)
        values = values * (1 + values.abs()).rsqrt()
        if self.training and torch.is_grad_enabled():
            seen = values.detach()
            values.requires_grad_().register_hook(lambda gradient: self._note(seen, gradient))
        return values
