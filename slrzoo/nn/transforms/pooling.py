"""Pool `[batch, frames, columns]` over time, leaving out what is NaN."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from slrzoo.nn.transforms.points import fill, mean_present, presence

_FAR = 1e30


class Pooling(nn.Module):
    """Each statistic of the whole clip, then the mean of each of `segments` equal stretches of time.

    The result is `[batch, factor * columns]`. Segments need clips of one length.
    """

    def __init__(self, statistics: Sequence[str], segments: int = 0) -> None:
        super().__init__()
        self.statistics, self.segments, self.factor = statistics, segments, len(statistics) + segments

    def forward(self, values: Tensor) -> Tensor:
        filled = fill(values)
        count, total = (filled == values).float().sum(1, keepdim=True), filled.sum(1, keepdim=True)
        mean = total / count
        statistics = {
            "mean": lambda: mean,
            "sum": lambda: total,
            "min": lambda: fill(values, _FAR).amin(1, keepdim=True),
            "max": lambda: fill(values, -_FAR).amax(1, keepdim=True),
            "std": lambda: (fill(values - mean).square().sum(1, keepdim=True) / count).sqrt(),
        }
        pooled = [statistics[name]() * presence(mean) for name in self.statistics]
        if self.segments:
            edges = [int(values.shape[1]) * number // self.segments for number in range(self.segments + 1)]
            pooled += [mean_present(values[:, start:end], (1,)) for start, end in pairwise(edges)]
        return torch.cat(pooled, 1).flatten(1)
