"""Models that read video through I3D or a timm backbone."""

from typing import Any, Literal

from torch import Tensor, nn

from slrzoo.errors import require_range
from slrzoo.extract.recipes import FrozenRecipe
from slrzoo.extract.streams import DEFAULT_BACKBONE, FROZEN, new_recipe
from slrzoo.extract.weights import encoder_net
from slrzoo.models.base import SignModel
from slrzoo.nn.encoders.i3d import WIDTH
from slrzoo.nn.encoders.recurrent import RecurrentNet
from slrzoo.nn.transforms.video import RandomView


class VideoModel(SignModel):
    def __init__(
        self,
        weights: str = "imagenet",
        video_frames: int = 8,
        video_size: int = 224,
        flow: Literal["dis", "raft"] = "dis",
        i3d_features: Literal["changes", "last"] | None = None,
        backbone: str = DEFAULT_BACKBONE,
        backbone_weights: str | None = None,
        hand_size: int = 96,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            weights: I3D's weights: imagenet (a ResNet-50, inflated), timm/NAME, or a file, such as Kinetics'.
            video_frames: Frames that are read from each clip.
            video_size: The side of the crop around the signer, in pixels.
            flow: What finds optical flow: OpenCV's DIS, or torchvision's RAFT.
            i3d_features: Of a frozen I3D on colour: the changes of its second stage, or its last stage.
                By default changes with inflated weights, and last with 3D weights.
            backbone: The name of the timm model that encodes frames or hand crops.
            backbone_weights: A file of its weights; by default timm's are fetched.
            hand_size: The side of the crop around each hand, in pixels.
        """
        super().__init__(**kwargs)
        # A recipe that is there already came from a checkpoint, which brings any trained weights too.
        self._restored = set(self.recipes)

    def on_train_start(self) -> None:
        if self.mirror_pairs and not self.choose_side:  # with no landmarks, the net must see the side itself
            for view in (module for module in self.modules() if isinstance(module, RandomView)):
                view.mirror = 0

    def video_encoder(self, stream: str, frozen: bool, mirror: float) -> tuple[str, nn.Module, int]:
        """The input that gives these features, what takes it to `[batch, steps, width]`, and that width."""
        settings = self.hparams if frozen else {**self.hparams, "i3d_features": "last"}
        self.recipes[stream] = self.recipes.get(stream) or new_recipe(stream, settings)
        recipe: FrozenRecipe = self.recipes[stream]
        width = recipe.get("width", WIDTH)
        if frozen:
            return stream, nn.Identity(), width
        self.recipes[FROZEN[stream]] = recipe["video"]
        net = encoder_net(recipe, pretrained=stream not in self._restored)
        self.pretrained += net.parameters()
        self.mirrors |= bool(mirror)
        return FROZEN[stream], nn.Sequential(RandomView(mirror), net), width


class I3D(VideoModel):
    """I3D as a classifier."""

    def __init__(
        self,
        stream: Literal["rgb", "flow"] = "rgb",
        frozen: bool = False,
        mirror: float = 0.5,
        head_dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            stream: Colour frames, or optical flow.
            frozen: Train the classifier alone, on cached features.
            mirror: The chance that a training clip is mirrored, unless frozen.
            head_dropout: Dropout before the classifier.
        """
        super().__init__(**kwargs)
        require_range("`model.head_dropout`", head_dropout, 0, 1)
        name, self.encoder, width = self.video_encoder(f"i3d_{stream}", frozen, mirror)
        self.inputs = (name,)
        self.head = nn.Sequential(nn.BatchNorm1d(width) if frozen else nn.Identity())
        self.embedding_dropout = nn.Dropout(head_dropout)
        self.classifier = nn.Linear(width, len(self.labels))

    def embed(self, **inputs: Tensor) -> Tensor:
        return self.head(self.encoder(inputs[self.inputs[0]]).mean(1))


class VideoLSTM(VideoModel):
    """A CNN-LSTM on video: a timm backbone encodes each frame, and an LSTM reads the features."""

    def __init__(
        self,
        stream: Literal["rgb", "hands"] = "hands",
        frozen: bool = True,
        mirror: float = 0.5,
        units: int = 128,
        dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            stream: Frames of the whole signer, or a crop of each hand.
            frozen: Read the backbone's features from the cache. Otherwise it is fine-tuned.
            mirror: The chance that a training clip is mirrored, unless frozen.
            units: The size of the LSTM.
            dropout: Dropout before the LSTM and before the classifier.
        """
        super().__init__(**kwargs)
        require_range("`model.units`", units, 1)
        require_range("`model.dropout`", dropout, 0, 1)
        name, self.encoder, width = self.video_encoder(f"timm_{stream}", frozen, mirror)
        self.inputs, self.norm = (name,), nn.BatchNorm1d(width)
        self.net = RecurrentNet(width, "lstm", [units], False, dropout, "mean", 0, "relu")
        self.embedding_dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(units, len(self.labels))

    def embed(self, **inputs: Tensor) -> Tensor:
        features = self.encoder(inputs[self.inputs[0]])
        return self.net(self.norm(features.transpose(1, 2)).transpose(1, 2)).mean(1)
