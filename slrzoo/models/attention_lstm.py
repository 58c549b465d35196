"""The keypoint and shape attention LSTM."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from slrzoo.data.batches import Batch
from slrzoo.errors import UserError, require_range
from slrzoo.extract.streams import new_recipe
from slrzoo.layouts.hand_columns import COLUMNS, GROUPS
from slrzoo.models.base import Explanations, SignModel
from slrzoo.nn.encoders.attention_lstm import AttentionLstmNet
from slrzoo.nn.transforms.columns import HandColumns
from slrzoo.nn.transforms.pipeline import LandmarkPipeline
from slrzoo.nn.transforms.timing import nearest_frames, within

Group = Literal["orb", "akaze", "sift", "brisk", "fingertips", "centroid", "shape"]
_LANDMARK_FRAMES, _TENTHS = 48, 10


class AttentionLSTM(SignModel):
    """Attention over time and stacked LSTMs, on the `hand_shape` stream."""

    def __init__(
        self,
        segmentation: Literal["landmarks", "skin", "none"] = "landmarks",
        occlusion: float = 0.5,
        groups: Sequence[Group] = get_args(Group),
        landmarks: bool = False,
        jitter: float = 0.2,
        stem: int = 128,
        attention: int = 32,
        residual: bool = True,
        units: Sequence[int] = (128, 128),
        pooling: Literal["mean", "last"] = "mean",
        dropout: float = 0.5,
        l2: float = 0.0,
        top_columns: int = 0,
        select_after: int = 5,
        origin: Literal["shoulders", "track"] = "shoulders",
        mirror: float = 0.5,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            segmentation: Find the hands by landmarks and the signer's colours, by skin colour, or not at all.
            occlusion: Drop pixels whose flow diverges by this share of the peak; 0 is off.
            groups: The groups of columns to read.
            landmarks: Read landmark features too, aligned by time.
            jitter: The spread of a random gain on each training clip; 0 is off.
            stem: Encode each frame to this width first, whatever slots its points lie in; 0 is off.
            attention: The size of queries and keys; 0 for no attention.
            residual: Add each frame to what it attends to.
            units: The size of each LSTM layer.
            pooling: Classify the mean over time, or the final state.
            dropout: Dropout after each LSTM layer.
            l2: Adds this times the squared input weights of the LSTMs to the loss.
            top_columns: Keep only so many of the most important columns; 0 keeps all.
            select_after: The epochs that train on all columns first. They are not validated.
            origin: Measure a point's displacement from between the shoulders, or from where its track began.
            mirror: The chance that a training clip is mirrored, unless `landmarks` are read too.
        """
        super().__init__(**kwargs)
        require_range("Each of `model.units`", min(units, default=0), 1)
        require_range("The number of `model.groups`", len(groups), 1)
        require_range("`model.dropout`", dropout, 0, 1)
        require_range("`model.mirror`", mirror, 0, 1)
        require_range("`model.select_after`", select_after, 1)
        for name in ("jitter", "stem", "attention", "l2", "top_columns"):
            require_range(f"`model.{name}`", self.hparams[name], 0)
        self.recipes.setdefault("hand_shape", new_recipe("hand_shape", self.hparams))
        self.inputs, width = ("hand_shape", "hand_shape_lengths"), len(COLUMNS)
        self.columns = HandColumns(groups, jitter, 0.0 if landmarks else mirror)
        self.mirrors = bool(self.columns.mirror)
        if landmarks:
            # Untrimmed and unmirrored, so that it shows what `hand_shape` shows at each time.
            self.pipeline = LandmarkPipeline(self.layout, frames=_LANDMARK_FRAMES, trim=False, affine=1.0)
            self.points, width = self.pipeline.reads, width + self.pipeline.features.width
            self.inputs += ("landmarks", "lengths")
        placed = "origin" in self.recipes["hand_shape"]
        self.net = AttentionLstmNet(width, stem, attention, residual, units, dropout, pooling, placed)
        self.classifier = nn.Linear(self.net.width, len(self.labels))

    def _read(self, inputs: Batch) -> tuple[Tensor, Tensor | None, Tensor]:
        """The vectors, the attention, and which frames are not padding."""
        columns, lengths = inputs["hand_shape"], inputs["hand_shape_lengths"].clamp(min=1)
        valid = within(columns, lengths)
        features = self.columns(columns, valid)
        if "landmarks" in self.inputs:
            skeleton = self.pipeline(inputs["landmarks"], inputs["lengths"])
            progress = (valid.float().cumsum(1) - 1) / (lengths[:, None] - 1).clamp(min=1)
            features = torch.cat([features, nearest_frames(skeleton, progress * (_LANDMARK_FRAMES - 1))], 2)
        vectors, attention = self.net(features, valid)
        return vectors, attention, valid

    def embed(self, **inputs: Tensor) -> Tensor:
        return self._read(inputs)[0]

    def penalty(self) -> Tensor | float:
        if not self.hparams["l2"]:
            return 0.0
        squares = [layer.get_parameter("weight_ih_l0").square().sum() for layer in self.net.layers]
        return self.hparams["l2"] * torch.stack(squares).sum()

    def _selects_at(self) -> int:
        """The first epoch on the top columns, or -1."""
        epoch, epochs = self.hparams["select_after"], self.trainer.max_epochs or -1
        if not self.hparams["top_columns"]:
            return -1
        if 0 < epochs <= epoch:
            raise UserError(f"`model.select_after` ({epoch}) must be under `trainer.max_epochs` ({epochs}).")
        return epoch

    def on_train_start(self) -> None:
        if self.mirror_pairs:  # the net must see the side itself
            self.columns.mirror = 0

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        if self.current_epoch == self._selects_at():
            self.columns.keep_top(self.hparams["top_columns"])

    def on_validation_epoch_end(self) -> None:
        if self.trainer.state.fn == "fit" and self.current_epoch < self._selects_at():
            self.answers.clear()  # unlogged, so that the best epoch is one with the chosen columns
        else:
            super().on_validation_epoch_end()

    def explain(self, batches: Iterable[Batch]) -> Explanations:
        shares = self.columns.importance / self.columns.importance.sum().clamp(min=1e-12)
        by_column = dict(zip(COLUMNS, shares.tolist(), strict=True))
        found = {
            "Importance by group": {
                group: sum(map(by_column.__getitem__, names)) for group, names in GROUPS.items()
            },
            "Importance by column": dict(sorted(by_column.items(), key=lambda item: -item[1])),
        }
        received = torch.zeros(_TENTHS, device=self.device)
        for batch in batches if self.net.attention else ():
            _, weights, valid = self._read(batch)
            assert weights is not None
            to_each = (weights * valid[..., None]).sum(1) / valid.sum(1, keepdim=True)
            # A frame's attention is spread over the tenths that it covers.
            edges = torch.linspace(0, 1, _TENTHS + 1, device=self.device) * valid.sum(1)[:, None, None]
            covered = (edges - torch.arange(valid.shape[1], device=self.device)[:, None]).clamp(0, 1).diff()
            received += (to_each[..., None] * covered).sum((0, 1))
        if received.any():
            tenths = [f"{10 * n}% to {10 * n + 10}% of the clip" for n in range(_TENTHS)]
            found["Attention over time"] = dict(
                zip(tenths, (received / received.sum()).tolist(), strict=True)
            )
        return found
