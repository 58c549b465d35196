"""Stacked recurrent layers, and the convolutions that may go before them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

ACTIVATIONS = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid}


def init_like_keras(layer: nn.Module) -> None:
    """Glorot inputs, orthogonal recurrence and a forget bias of 1, without which deep stacks stall."""
    for name, parameter in layer.named_parameters():
        if name.startswith("weight_hh"):
            nn.init.orthogonal_(parameter)
        elif name.startswith("weight"):
            nn.init.xavier_uniform_(parameter)
        else:
            nn.init.zeros_(parameter)
            if isinstance(layer, nn.LSTM) and name.startswith("bias_ih"):
                nn.init.ones_(parameter[layer.hidden_size : 2 * layer.hidden_size])


class RecurrentNet(nn.Module):
    """Recurrent layers, dropout before the last, and an optional dense layer on the pooled frames.

    With mean pooling and no dense layer it gives every frame, for the model to pool.
    Clips arrive resampled to one length, so neither direction ever reads padding.
    """

    def __init__(
        self,
        width: int,
        cell: str,
        units: Sequence[int],
        bidirectional: bool,
        dropout: float,
        pooling: str,
        dense: int,
        activation: str,
    ) -> None:
        super().__init__()
        self.layers, self.dropout, self.pooling = nn.ModuleList(), nn.Dropout(dropout), pooling
        for size in units:
            kind = nn.LSTM if cell == "lstm" else nn.GRU
            self.layers.append(kind(width, size, batch_first=True, bidirectional=bidirectional))
            init_like_keras(self.layers[-1])
            width = size * (1 + bidirectional)
        self.forward_width, self.width = units[-1], dense or width
        self.dense = nn.Sequential()
        if dense:
            self.dense.extend([nn.Linear(width, dense), ACTIVATIONS[activation]()])
            init_like_keras(self.dense[0])

    def forward(self, sequence: Tensor) -> Tensor:
        for layer in self.layers:
            sequence = layer(self.dropout(sequence) if layer is self.layers[-1] else sequence)[0]
        if self.pooling == "mean":
            return self.dense(sequence.mean(1)) if self.dense else sequence
        if sequence.shape[2] == self.forward_width:
            return self.dense(sequence[:, -1])
        # The backward direction ends at the first frame.
        ends = [sequence[:, -1, : self.forward_width], sequence[:, 0, self.forward_width :]]
        return self.dense(torch.cat(ends, 1))


class BlockConvolutions(nn.Module):
    """Convolve each block of frames by itself and flatten it: `[batch, blocks, width]`."""

    def __init__(self, width: int, channels: Sequence[int], kernel: int, block: int) -> None:
        super().__init__()
        self.block, self.layers = block, nn.Sequential()
        for size in channels:
            convolution = nn.Conv1d(width, size, kernel, padding=kernel // 2)
            init_like_keras(convolution)
            self.layers.extend([convolution, nn.ReLU(), nn.BatchNorm1d(size)])
            width = size
        self.width = width * block

    def forward(self, sequence: Tensor) -> Tensor:
        blocks = sequence.reshape(-1, self.block, sequence.shape[2]).transpose(1, 2)
        return self.layers(blocks).reshape(-1, sequence.shape[1] // self.block, self.width)
