"""The default model."""

import re
from typing import Any

import torch
from torch import Tensor, nn

from slrzoo.data.batches import Batch
from slrzoo.errors import UserError, require_range
from slrzoo.models.landmark import LandmarkModel
from slrzoo.nn.encoders.conv_transformer import ConvTransformerNet, SideBySide
from slrzoo.nn.encoders.stem import FrameStem
from slrzoo.nn.heads import CosineClassifier

HEADS = 4


class ConvTransformer(LandmarkModel):
    """Convolutions over time and self-attention, on landmark features."""

    classifier: CosineClassifier

    def __init__(
        self,
        width: int = 128,
        blocks: str = "ccct",
        kernel: int = 9,
        drop_path: float = 0.2,
        head_dropout: float = 0.5,
        members: int = 1,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            width: The values that stand for each frame.
            blocks: A letter a block: c for a convolution, t for a transformer.
            kernel: Frames that each convolution spans; odd.
            drop_path: The chance that a training clip skips a block.
            head_dropout: Dropout before the classifier.
            members: An ensemble of so many networks, which each learn alone and answer together.
        """
        super().__init__(**kwargs)
        require_range("`model.drop_path`", drop_path, 0, 0.9)
        require_range("`model.head_dropout`", head_dropout, 0, 1)
        require_range("`model.members`", members, 1, 64)
        if width < 1 or width % HEADS or kernel < 1 or kernel % 2 == 0:
            raise UserError(f"`model.width` must be a positive multiple of {HEADS}, and `model.kernel` odd.")
        if not re.fullmatch("[ct]+", blocks):
            raise UserError(f"`model.blocks` takes the letters c and t, as in ccct, not '{blocks}'.")
        features = self.pipeline.features
        nets = [
            nn.Sequential(
                FrameStem(features.width, features.hands, features.hand_width, width),
                ConvTransformerNet(width, blocks, kernel, HEADS, drop_path),
            )
            for _ in range(members)
        ]
        self.net, self.members = SideBySide(nets) if members > 1 else nets[0], members
        self.embedding_dropout = nn.Dropout(head_dropout)
        self.classifier = CosineClassifier(members * width, len(self.labels))

    def _step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each member has a loss of its own. On a joint loss they would lean on each other, and err alike."""
        read: list[Tensor] = []  # the clips' embeddings, and with `frame_loss` their frames
        with self.classifier.register_forward_pre_hook(lambda _, given: read.append(given[0])):
            joint, scores = super()._step(batch)
        if self.members == 1:
            return joint, scores
        logits = [self.classifier.by_part(vectors, self.members).flatten(1, -2) for vectors in read]
        losses = torch.stack([self.loss_of_each(own, batch["target"]) for own in logits])
        return losses.sum() + self.penalty(), scores
