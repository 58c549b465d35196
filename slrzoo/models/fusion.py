"""Any set of streams, weighed by learned attention."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from slrzoo.data.batches import Batch
from slrzoo.errors import UserError, require_range
from slrzoo.extract.streams import FROZEN, new_recipe
from slrzoo.layouts.hand_columns import COLUMNS, GROUPS
from slrzoo.models.base import Explanations
from slrzoo.models.landmark import LandmarkModel
from slrzoo.models.video import VideoModel
from slrzoo.nn.encoders.attention_lstm import AttentionLstmNet
from slrzoo.nn.encoders.conv_transformer import ConvTransformerNet
from slrzoo.nn.encoders.fusion import FusionNet
from slrzoo.nn.encoders.stem import FrameStem
from slrzoo.nn.transforms.columns import HandColumns
from slrzoo.nn.transforms.geometry import DEFAULT_BLOCKS, ClipGeometry
from slrzoo.nn.transforms.pooling import Pooling
from slrzoo.nn.transforms.timing import within

Stream = Literal["landmarks", "geometry", "i3d_rgb", "i3d_flow", "timm_rgb", "timm_hands", "hand_shape"]
_BRANCH = 96


class Fusion(LandmarkModel, VideoModel):
    """Each stream is pooled over its own time, so their frame counts need not agree."""

    def __init__(
        self,
        streams: Sequence[Stream] = ("landmarks", "i3d_rgb", "i3d_flow"),
        frozen: bool = True,
        width: int = 128,
        stream_dropout: float = 0.4,
        dropout: float = 0.4,
        origin: Literal["shoulders", "track"] = "shoulders",
        **kwargs: Any,
    ) -> None:
        """
        Args:
            streams: What to fuse. `landmarks` has a small trained encoder, and `geometry` is fixed.
            frozen: Read the features of I3D and the backbone from the cache. Otherwise they are fine-tuned.
            width: Each stream is projected to this many values.
            stream_dropout: The chance that a training clip loses a stream.
            dropout: Dropout of each stream's vector.
            origin: Where `hand_shape` measures displacements from, as in the attention LSTM.
        """
        super().__init__(**kwargs)
        require_range("The number of `model.streams`", len(streams), 1)
        require_range("`model.width`", width, 4)
        require_range("`model.stream_dropout`", stream_dropout, 0, 1)
        require_range("`model.dropout`", dropout, 0, 1)
        if self.hparams["frame_loss"]:
            raise UserError("`model.frame_loss` needs a model that reads landmarks alone.")
        features, skeleton = self.pipeline.features, self.inputs
        self.videos, self.over_time = nn.ModuleDict(), nn.ModuleDict()
        self.sources: dict[str, tuple[str, ...]] = {}
        widths: dict[str, int] = {}
        for stream in streams:
            if stream in FROZEN:
                name, self.videos[stream], size = self.video_encoder(stream, frozen, self.hparams["mirror"])
                halves = self.hparams["video_frames"] >= 4 and not self.recipes[stream].get("changes")
                self.over_time[stream] = pooling = Pooling(["mean"], 2 * halves)
                self.sources[stream], widths[stream] = (name,), size * pooling.factor
            elif stream == "hand_shape":
                self.recipes.setdefault(stream, new_recipe(stream, {"origin": origin}))
                self.columns = HandColumns(GROUPS, 0.2)
                placed = "origin" in self.recipes[stream]
                self.hands = AttentionLstmNet(len(COLUMNS), _BRANCH, 32, True, [_BRANCH], 0.0, "mean", placed)
                self.sources[stream], widths[stream] = (stream, f"{stream}_lengths"), _BRANCH
            elif stream == "geometry":
                self.geometry = ClipGeometry(self.layout, DEFAULT_BLOCKS, Pooling(["std"], 4))
                self.points = self.layout
                self.sources[stream], widths[stream] = skeleton[:2], sum(self.geometry.widths.values())
            else:
                stem = FrameStem(features.width, features.hands, features.hand_width, _BRANCH)
                self.net = nn.Sequential(stem, ConvTransformerNet(_BRANCH, "cc", 9, 4, 0.1))
                self.sources[stream], widths[stream] = skeleton, _BRANCH
        self.inputs = tuple(dict.fromkeys(name for names in self.sources.values() for name in names))
        self.fusion = FusionNet(widths, width, stream_dropout, dropout)
        self.classifier = nn.Linear(width, len(self.labels))

    def _vector(self, stream: str, values: Tensor, *more: Tensor) -> Tensor:
        if stream in FROZEN:
            return self.over_time[stream](self.videos[stream](values))
        if stream == "hand_shape":
            valid = within(values, more[0])
            return self.hands(self.columns(values, valid), valid)[0]
        if stream == "geometry":
            return torch.cat(list(self.geometry(values, *more).values()), 1)
        return super().embed(values, *more)

    def _fuse(self, inputs: Batch) -> tuple[Tensor, Tensor]:
        vectors = {
            stream: self._vector(stream, *(inputs[name] for name in names if name in inputs))
            for stream, names in self.sources.items()
            if names[0] in inputs
        }
        if not vectors:
            raise UserError(f"The model needs at least one of its inputs: {', '.join(self.inputs)}.")
        return self.fusion(vectors)

    def embed(self, **inputs: Tensor) -> Tensor:  # type: ignore[override]
        """A stream whose input is not given is left out."""
        return self._fuse(inputs)[0]

    def explain(self, batches: Iterable[Batch]) -> Explanations:
        weights = torch.cat([self._fuse(batch)[1] for batch in batches]).mean(0)
        return {"Weight of each stream": dict(zip(self.sources, weights.tolist(), strict=True))}
