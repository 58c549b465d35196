"""Self-attention over time, then stacked LSTMs."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from slrzoo.layouts.hand_columns import DETECTORS, MOTIONS, SLOTS
from slrzoo.nn.encoders.recurrent import init_like_keras
from slrzoo.nn.transforms.timing import take_frames

_KEYPOINT_COLUMNS = len(DETECTORS) * SLOTS * len(MOTIONS)
_SUMMARY = 12


class SlotStem(nn.Module):
    """Encode a frame to `out` values, whatever slots its points lie in.

    A slot holds another part of the hand in every clip, so a weight for each slot can only memorise.
    One small encoder serves all points, and each detector gives the mean of its tracked ones.
    Points that are `placed` on the body all count, tracked or not.
    """

    def __init__(self, width: int, out: int, placed: bool) -> None:
        super().__init__()
        self.counted_by = MOTIONS.index("dx" if placed else "vx")
        self.point = nn.Sequential(nn.Linear(len(MOTIONS), _SUMMARY, bias=False), nn.ReLU())
        self.project = nn.Linear(len(DETECTORS) * _SUMMARY + width - _KEYPOINT_COLUMNS, out)
        self.finish = nn.Sequential(nn.LayerNorm(out), nn.GELU())

    def forward(self, features: Tensor) -> Tensor:
        rows = features.flatten(0, 1)
        points = rows[:, :_KEYPOINT_COLUMNS].reshape(-1, len(DETECTORS), SLOTS, len(MOTIONS))
        tracked = (points.detach()[..., self.counted_by] != 0).float().sum(2, keepdim=True)
        summaries = (self.point(points).sum(2) / (tracked + 1)).flatten(1)
        encoded = self.finish(self.project(torch.cat([summaries, rows[:, _KEYPOINT_COLUMNS:]], 1)))
        return encoded.reshape(-1, features.shape[1], self.project.out_features)


class TemporalAttention(nn.Module):
    """Eqs. 43 and 44: `[batch, frames, frames]`, with no weight on padding."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.size, self.queries_and_keys = size, nn.Linear(width, 2 * size)

    def forward(self, features: Tensor, valid: Tensor) -> Tensor:
        queries, keys = self.queries_and_keys(features).split(self.size, 2)
        return (queries @ keys.transpose(1, 2) / self.size**0.5).masked_fill(~valid[:, None], -1e4).softmax(2)


class AttentionLstmNet(nn.Module):
    def __init__(
        self,
        width: int,
        stem: int,
        attention: int,
        residual: bool,
        units: Sequence[int],
        dropout: float,
        pooling: str,
        placed: bool,
    ) -> None:
        super().__init__()
        self.stem = SlotStem(width, stem, placed) if stem else nn.Identity()
        width = stem or width
        self.attention = TemporalAttention(width, attention) if attention else None
        self.layers, self.dropout = nn.ModuleList(), nn.Dropout(dropout)
        for size in units:
            self.layers.append(nn.LSTM(width, size, batch_first=True))
            init_like_keras(self.layers[-1])
            width = size
        self.width, self.residual, self.pooling = width, residual, pooling

    def forward(self, features: Tensor, valid: Tensor) -> tuple[Tensor, Tensor | None]:
        """`[batch, width]` and the attention. `valid` is `[batch, frames]`, and the padding is finite."""
        sequence = self.stem(features)
        weights = self.attention(sequence, valid) if self.attention else None
        if weights is not None:
            sequence = weights @ sequence + sequence if self.residual else weights @ sequence  # eq. 45
        for layer in self.layers:
            sequence = self.dropout(layer(sequence)[0])
        lengths = valid.long().sum(1, keepdim=True)
        if self.pooling == "last":
            return take_frames(sequence, lengths - 1)[:, 0], weights
        return (sequence * valid[..., None].float()).sum(1) / lengths, weights
