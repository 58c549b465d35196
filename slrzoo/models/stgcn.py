"""The graph-convolution baseline."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from slrzoo.errors import UserError, require_range
from slrzoo.models.landmark import LandmarkModel
from slrzoo.nn.encoders.stgcn import GraphNet
from slrzoo.nn.transforms.features import JointFeatures
from slrzoo.nn.transforms.pipeline import Feature


class STGCN(LandmarkModel):
    """Graph convolutions over the joints, and ordinary ones over time."""

    def __init__(
        self,
        widths: Sequence[int] = (32, 32, 64, 128),
        kernel: int = 5,
        head_dropout: float = 0.2,
        features: Sequence[Feature] = ("joints",),
        **kwargs: Any,
    ) -> None:
        """
        Args:
            widths: The channels of each block.
            kernel: Frames that each convolution spans.
            head_dropout: Dropout before the classifier.
            features: Must be [joints].
        """
        super().__init__(features=features, **kwargs)
        require_range("Each of `model.widths` and `model.kernel`", min(*widths or [0], kernel), 1)
        require_range("`model.head_dropout`", head_dropout, 0, 1)
        if not isinstance(joints := self.pipeline.features, JointFeatures):
            raise UserError("A graph network reads `model.features` [joints].")
        self.net = nn.Sequential(GraphNet(joints.layout, joints.channels, widths, kernel | 1))
        self.embedding_dropout = nn.Dropout(head_dropout)
        self.classifier = nn.Linear(widths[-1], len(self.labels))
