"""The network of the general sign encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from slrzoo.nn.encoders.conv_transformer import AttentionBlock, ConvolutionBlock

HEADS, KERNEL, HAND_CODE, EMBEDDING = 4, 5, 128, 256


def whole_sign_odds(embeddings: Tensor) -> Tensor:
    """The log-odds that each clip is one whole sign. Pretraining puts them in the embedding's length."""
    return 3 * (embeddings.float().square().sum(-1, keepdim=True) / 64 + 1e-9).log()


class GeneralNet(nn.Module):
    """`[batch, frames, features]` to `[batch, frames, EMBEDDING]`.

    In `blocks`, `c` is a convolution and `t` a transformer. The output reads every transformer.
    """

    def __init__(self, features: int, hand_width: int, width: int, blocks: str, drop_path: float) -> None:
        super().__init__()
        self.hand_width, self.kinds = hand_width, blocks
        self.hand = nn.Sequential(nn.Linear(hand_width, 256), nn.GELU(), nn.Linear(256, HAND_CODE), nn.GELU())
        self.stem = nn.Linear(features + 2 * (HAND_CODE - hand_width), width, bias=False)
        self.norm = nn.BatchNorm1d(width)
        self.blocks = nn.ModuleList(
            ConvolutionBlock(width, KERNEL, drop_path)
            if kind == "c"
            else AttentionBlock(width, HEADS, drop_path)
            for kind in blocks
        )
        self.project = nn.Linear(blocks.count("t") * width, EMBEDDING)

    def layers(self, features: Tensor) -> list[Tensor]:
        """Each transformer's output, normalised."""
        rows, split = features.flatten(0, 1), features.shape[2] - 2 * self.hand_width
        hands = self.hand(rows[:, split:].reshape(-1, self.hand_width)).reshape(-1, 2 * HAND_CODE)
        rows = self.norm(self.stem(torch.cat([rows[:, :split], hands], 1)))
        sequence, found = rows.reshape(-1, features.shape[1], self.stem.out_features), []
        for kind, block in zip(self.kinds, self.blocks, strict=True):
            sequence = block(sequence)
            if kind == "t":
                found.append(functional.layer_norm(sequence, (self.stem.out_features,)))
        return found

    def forward(self, features: Tensor) -> Tensor:
        return self.project(torch.cat(self.layers(features), 2))
