"""LSTM, BiLSTM, GRU and CNN-LSTM."""

from collections.abc import Sequence
from typing import Any, Literal

from torch import nn

from slrzoo.errors import UserError, require_range
from slrzoo.models.landmark import LandmarkModel
from slrzoo.nn.encoders.recurrent import BlockConvolutions, RecurrentNet, init_like_keras
from slrzoo.nn.encoders.stem import FrameStem


class Recurrent(LandmarkModel):
    """Recurrent layers over landmark features."""

    def __init__(
        self,
        cell: Literal["lstm", "gru"] = "lstm",
        units: Sequence[int] = (128,),
        bidirectional: bool = False,
        stem: int = 128,
        convolutions: Sequence[int] = (),
        block: int = 1,
        dropout: float = 0.2,
        pooling: Literal["mean", "last"] = "mean",
        dense: int = 0,
        activation: Literal["relu", "sigmoid"] = "relu",
        head_dropout: float = 0.3,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            cell: The kind of recurrent layer.
            units: The size of each recurrent layer.
            bidirectional: Read each clip backwards too.
            stem: The width that each frame is encoded to first; 0 for no stem.
            convolutions: Channels of the convolutions (kernel 3) before the recurrent layers.
            block: Frames that are convolved together, and become one recurrent step.
            dropout: Dropout before the last recurrent layer.
            pooling: Classify the mean over time, or the final state.
            dense: The width of a dense layer before the classifier; 0 for none.
            activation: The dense layer's activation.
            head_dropout: Dropout before the classifier.
        """
        super().__init__(**kwargs)
        require_range(
            "Each of `model.units` and `model.convolutions`", min(*units or [0], *convolutions, 1), 1
        )
        require_range("Each of `model.stem` and `model.dense`", min(stem, dense), 0)
        require_range("`model.dropout`", dropout, 0, 1)
        require_range("`model.head_dropout`", head_dropout, 0, 1)
        features, self.net = self.pipeline.features, nn.Sequential()
        width = features.width
        if stem:
            self.net.append(FrameStem(width, features.hands, features.hand_width, stem))
            width = stem
        if convolutions:
            if block < 1 or self.frames % block:
                raise UserError(f"`model.block` ({block}) must divide `model.frames` ({self.frames}).")
            self.net.append(blocks := BlockConvolutions(width, convolutions, 3, block))
            width = blocks.width
        recurrent = RecurrentNet(width, cell, units, bidirectional, dropout, pooling, dense, activation)
        self.net.append(recurrent)
        self.embedding_dropout = nn.Dropout(head_dropout)
        self.classifier = nn.Linear(recurrent.width, len(self.labels))
        init_like_keras(self.classifier)
