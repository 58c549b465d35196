"""LSTM, BiLSTM, GRU and CNN-LSTM."""

from collections.abc import Sequence
from typing import Any, Literal

from torch import nn

from slrzoo.data.batches import ClipBatches
from slrzoo.data.module import SignData
from slrzoo.errors import UserError, require_range
from slrzoo.models.landmark import LandmarkModel
from slrzoo.nn.encoders.recurrent import BlockConvolutions, RecurrentNet, init_like_keras
from slrzoo.nn.encoders.stem import FrameStem
from slrzoo.nn.transforms.whiten import Whiten


class Recurrent(LandmarkModel):
    """Recurrent layers over landmark features."""

    net: nn.Sequential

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
        whiten: bool = False,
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
            whiten: Standardise and decorrelate the features, by the statistics of the training clips.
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
        if whiten:
            self.net.append(Whiten(width))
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

    def setup(self, stage: str) -> None:
        super().setup(stage)
        whiten, data = self.net[0], getattr(self.trainer, "datamodule", None)
        # Trained weights hold only for the statistics that they were trained with.
        if stage == "fit" and isinstance(data, SignData) and isinstance(whiten, Whiten) and not whiten.fitted:
            clips = ClipBatches(data.dataset, data.clips_in("train"), self.reads, self.labels)
            self.pipeline.eval()
            whiten.fit(self.pipeline(**self._given(batch)) for batch in clips.in_order(64, self.device))
            self.pipeline.train()
