"""Models that read video through I3D."""

from typing import Any, Literal

from torch import Tensor, nn

from slrzoo.errors import require_range
from slrzoo.extract.recipes import FrozenRecipe
from slrzoo.extract.streams import FROZEN, new_recipe
from slrzoo.extract.weights import i3d_net
from slrzoo.models.base import SignModel
from slrzoo.nn.encoders.i3d import WIDTH
from slrzoo.nn.transforms.video import RandomView


class VideoModel(SignModel):
    def __init__(
        self,
        weights: str = "imagenet",
        video_frames: int = 8,
        video_size: int = 224,
        flow: Literal["dis", "raft"] = "dis",
        **kwargs: Any,
    ) -> None:
        """
        Args:
            weights: I3D's weights: imagenet (a ResNet-50, inflated), timm/NAME, or a file, such as Kinetics'.
            video_frames: Frames that I3D reads from each clip.
            video_size: The side of the crop around the signer, in pixels.
            flow: What finds optical flow: OpenCV's DIS, or torchvision's RAFT.
        """
        super().__init__(**kwargs)
        # A recipe that is there already came from a checkpoint, which brings any trained weights too.
        self._restored = set(self.recipes)

    def on_train_start(self) -> None:
        if self.mirror_pairs and not self.choose_side:  # with no landmarks, the net must see the side itself
            for view in (module for module in self.modules() if isinstance(module, RandomView)):
                view.mirror = 0

    def video_encoder(self, stream: str, frozen: bool, mirror: float) -> tuple[str, nn.Module]:
        """The input that gives these features, and what takes it to `[batch, frames, 2048]`."""
        self.recipes[stream] = self.recipes.get(stream) or new_recipe(stream, self.hparams)
        recipe: FrozenRecipe = self.recipes[stream]
        if frozen:
            return stream, nn.Identity()
        self.recipes[FROZEN[stream]] = recipe["video"]
        net = i3d_net(recipe["weights"], recipe["video"]["channels"], pretrained=stream not in self._restored)
        self.pretrained += net.parameters()
        self.mirrors |= bool(mirror)
        return FROZEN[stream], nn.Sequential(RandomView(mirror), net)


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
        name, self.encoder = self.video_encoder(f"i3d_{stream}", frozen, mirror)
        self.inputs = (name,)
        self.head = nn.Sequential(nn.BatchNorm1d(WIDTH) if frozen else nn.Identity())
        self.embedding_dropout = nn.Dropout(head_dropout)
        self.classifier = nn.Linear(WIDTH, len(self.labels))

    def embed(self, **inputs: Tensor) -> Tensor:
        return self.head(self.encoder(inputs[self.inputs[0]]).mean(1))
