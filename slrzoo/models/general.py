"""The general sign encoder, which the pretrained models are."""

import re
from dataclasses import replace
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from slrzoo.errors import UserError, require_range
from slrzoo.layouts import HOLISTIC
from slrzoo.models.landmark import LandmarkModel
from slrzoo.nn.encoders.general import EMBEDDING, HEADS, GeneralNet, whole_sign_odds
from slrzoo.nn.heads import CosineClassifier
from slrzoo.nn.transforms.general import GeneralFeatures


class GeneralEncoder(LandmarkModel):
    """Reads whatever a tracker gives of the hands, arms and head. It is made to be fine-tuned or taught."""

    def __init__(
        self,
        width: int = 224,
        blocks: str = "ctctct",
        drop_path: float = 0.1,
        unknown: float | None = None,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            width: The values that stand for each frame.
            blocks: A letter a block: c for a convolution, t for a transformer.
            drop_path: The chance that a training clip skips a block.
            unknown: A clip whose logits lie under this, or that is no whole sign, gets a low confidence.
                Pretraining sets it, and fine-tuning clears it.
        """
        super().__init__(**kwargs)
        require_range("`model.drop_path`", drop_path, 0, 0.9)
        if width < 1 or width % HEADS or not re.fullmatch("[ct]*t", blocks):
            raise UserError(
                f"`model.width` must be a positive multiple of {HEADS}, "
                "and `model.blocks` the letters c and t, ending in t."
            )
        if self.layout != HOLISTIC:
            raise UserError(f"The general encoder is built on layout {HOLISTIC}, not {self.layout}.")
        self.layout = replace(self.layout, partial=True)
        self.hparams["layout"] = self.layout.to_dict()
        features = self.pipeline.features = GeneralFeatures(self.points).requires_grad_(False)
        self.net = GeneralNet(features.width, features.hand_width, width, blocks, drop_path)
        self.pretrained = list(self.net.parameters())
        self.classifier = CosineClassifier(EMBEDDING, len(self.labels))

    def classify(self, embedding: Tensor) -> Tensor:
        logits = super().classify(embedding)
        if (unknown := self.hparams["unknown"]) is None:
            return logits
        # Both steps keep the order of the signs, and bring their probabilities closer together.
        return functional.softplus(logits - unknown) * whole_sign_odds(embedding).sigmoid()

    def on_fit_start(self) -> None:
        super().on_fit_start()
        self.hparams["unknown"] = None  # it held for the signs and weights as they were

    def on_train_start(self) -> None:
        for module in self.net.modules():  # a few clips give worse statistics than pretraining did
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()
        super().on_train_start()
