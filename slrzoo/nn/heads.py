"""A classifier by direction alone, which learns from a few clips a sign faster than a linear one."""

from torch import Tensor, nn
from torch.nn import functional

_SCALE = 16


class CosineClassifier(nn.Linear):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width, classes, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return _SCALE * functional.linear(
            functional.normalize(vectors, dim=-1), functional.normalize(self.weight)
        )
