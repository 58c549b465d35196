"""The default model."""

import re
from typing import Any

from torch import nn

from slrzoo.errors import UserError, require_range
from slrzoo.models.landmark import LandmarkModel
from slrzoo.nn.encoders.conv_transformer import ConvTransformerNet
from slrzoo.nn.encoders.stem import FrameStem
from slrzoo.nn.heads import CosineClassifier

HEADS = 4


class ConvTransformer(LandmarkModel):
    """Convolutions over time and self-attention, on landmark features."""

    def __init__(
        self,
        width: int = 128,
        blocks: str = "ccct",
        kernel: int = 9,
        drop_path: float = 0.2,
        head_dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            width: The values that stand for each frame.
            blocks: A letter a block: c for a convolution, t for a transformer.
            kernel: Frames that each convolution spans; odd.
            drop_path: The chance that a training clip skips a block.
            head_dropout: Dropout before the classifier.
        """
        super().__init__(**kwargs)
        require_range("`model.drop_path`", drop_path, 0, 0.9)
        require_range("`model.head_dropout`", head_dropout, 0, 1)
        if width < 1 or width % HEADS or kernel < 1 or kernel % 2 == 0:
            raise UserError(f"`model.width` must be a positive multiple of {HEADS}, and `model.kernel` odd.")
        if not re.fullmatch("[ct]+", blocks):
            raise UserError(f"`model.blocks` takes the letters c and t, as in ccct, not '{blocks}'.")
        features = self.pipeline.features
        self.net = nn.Sequential(
            FrameStem(features.width, features.hands, features.hand_width, width),
            ConvTransformerNet(width, blocks, kernel, HEADS, drop_path),
        )
        self.embedding_dropout = nn.Dropout(head_dropout)
        self.classifier = CosineClassifier(width, len(self.labels))
