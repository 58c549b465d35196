"""A classifier by direction alone, which learns from a few clips a sign faster than a linear one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_SCALE = 16


def _cosines(vectors: Tensor, weight: Tensor) -> Tensor:
    return _SCALE * functional.linear(functional.normalize(vectors, dim=-1), functional.normalize(weight))


class CosineClassifier(nn.Linear):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width, classes, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return _cosines(vectors, self.weight)

    def by_part(self, vectors: Tensor, parts: int) -> Tensor:
        """`[..., parts, classes]`: the logits that each of so many equal parts of a vector gives alone."""
        pairs = zip(vectors.chunk(parts, -1), self.weight.chunk(parts, 1), strict=True)
        return torch.stack([_cosines(*pair) for pair in pairs], -2)
