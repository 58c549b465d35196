"""Weigh one vector a stream by learned attention."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


class FusionNet(nn.Module):
    """A stream is absent from a clip where it is not given, or is NaN throughout."""

    def __init__(self, widths: Mapping[str, int], width: int, stream_dropout: float, dropout: float) -> None:
        super().__init__()
        self.stream_dropout = stream_dropout
        self.projections = nn.ModuleDict(
            {
                name: nn.Sequential(
                    nn.BatchNorm1d(size), nn.Dropout(dropout), nn.Linear(size, width), nn.LayerNorm(width)
                )
                for name, size in widths.items()
            }
        )
        self.score = nn.Sequential(
            nn.Linear(width, width // 4), nn.Tanh(), nn.Linear(width // 4, 1, bias=False)
        )
        self.preferences = nn.ParameterDict({name: torch.zeros(()) for name in widths})

    def forward(self, vectors: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The fused `[batch, width]`, and the weights `[batch, streams]` in the order of `vectors`."""
        present = torch.stack([(values == values).any(1) for values in vectors.values()], 1)
        if self.training:
            # The stream with the highest draw always stays, so that no clip loses all.
            draws = torch.rand_like(present.float()) * present
            present = present & ((draws > self.stream_dropout) | (draws == draws.amax(1, keepdim=True)))
        projected = torch.stack(
            [self.projections[name](values.nan_to_num()) for name, values in vectors.items()], 1
        )
        scores = self.score(projected)[..., 0] + torch.stack([self.preferences[name] for name in vectors])
        weights = scores.masked_fill(~present, -1e4).softmax(1)
        return (weights[..., None] * projected).sum(1), weights
