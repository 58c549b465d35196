"""Give a clip the hand shapes of another clip of its sign, so that no one signer's hands are learnt."""

import torch
from torch import Tensor, nn


class SwapHands(nn.Module):
    """On features that end in the two hands' shapes. It remembers the last clip of each class."""

    shapes: Tensor

    def __init__(self, classes: int, frames: int, hand_width: int, chance: float) -> None:
        super().__init__()
        self.chance = chance
        self.register_buffer("shapes", torch.zeros(classes, frames, 2, hand_width), persistent=False)

    def forget(self) -> None:
        self.shapes.zero_()

    def forward(self, features: Tensor, target: Tensor) -> Tensor:
        split = features.shape[2] - 2 * self.shapes.shape[3]
        own, other = (
            features[..., split:].reshape(-1, *self.shapes.shape[1:]),
            self.shapes.index_select(0, target),
        )
        self.shapes.index_copy_(0, target, own)
        own_use, other_use = own.abs().sum((1, 3)), other.abs().sum((1, 3))
        # The left hand's shape is stored mirrored, so a left-handed clip lends its hands by changing sides.
        same_side = (own_use[:, 0] > own_use[:, 1]) == (other_use[:, 0] > other_use[:, 1])
        other = torch.where(same_side[:, None, None, None], other, other.flip(2))
        swapped = (torch.rand_like(own_use[:, 0]) < self.chance) & (other_use.sum(1) > 0)
        return torch.cat(
            [features[..., :split], torch.where(swapped[:, None, None, None], other, own).flatten(2)], 2
        )
