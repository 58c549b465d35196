"""Fixed encoders, and the classical heads that read them or any trained model."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from slrzoo.classical.layers import Spec, build_head
from slrzoo.data.batches import Batch
from slrzoo.errors import UserError, require_range, some, unknown
from slrzoo.evaluation.metrics import SMALLEST_PROBABILITY
from slrzoo.extract.streams import DEFAULT_BACKBONE, FROZEN, new_recipe
from slrzoo.layouts import Layout
from slrzoo.models.base import SignModel
from slrzoo.models.checkpoint import trusted_class
from slrzoo.models.migrations import OPTIMISER_SETTINGS, migrate_stored
from slrzoo.nn.transforms.geometry import BLOCKS, DEFAULT_BLOCKS, ClipGeometry
from slrzoo.nn.transforms.pooling import Pooling

Statistic = Literal["mean", "sum", "min", "max", "std"]
Classifier = Literal["xgboost", "random_forest", "linear_svm", "radial_svm", "knn"]


class FixedEncoder(SignModel):
    """Named blocks of one vector a clip, with nothing learnt."""

    def __init__(
        self,
        labels: Sequence[str],
        layout: Layout | Mapping[str, Any] | str,
        recipes: dict[str, Any] | None = None,
        blocks: list[str] | None = None,
        joints: Sequence[str] = ("key",),
        pooling: Sequence[Statistic] = ("mean", "std"),
        segments: int = 6,
        frames: int = 24,
        trim: bool = True,
        normalise: bool = True,
        wrap_angles: bool = False,
        video_pooling: Sequence[Statistic] | None = None,
        weights: str = "imagenet",
        video_frames: int = 8,
        video_size: int = 224,
        flow: Literal["dis", "raft"] = "dis",
        i3d_features: Literal["changes", "last"] | None = None,
        backbone: str = DEFAULT_BACKBONE,
        backbone_weights: str | None = None,
        hand_size: int = 96,
    ) -> None:
        """
        Args:
            blocks: Any of distances, angles, bones, bends, positions, hands; and of video,
                i3d_rgb, i3d_flow, timm_rgb and timm_hands.
            joints: Names of points or parts, `key` for the layout's key points, or `all`.
            pooling: The statistics of each column over time.
            segments: Also take the mean of each of so many equal stretches of time.
            frames: Resample each clip by cubic spline to this many frames; 0 keeps its own.
            trim: Cut the frames at each end where no hand shows or the hands rest.
            normalise: Centre and scale by the shoulders, and mirror a left-handed clip.
            wrap_angles: Give each angle in radians, not as its sine and cosine.
            video_pooling: The statistics of the video blocks; by default those of `pooling`.
            weights: I3D's weights: imagenet, timm/NAME, or a file.
            video_frames: Frames that are read from each clip.
            video_size: The side of the crop around the signer, in pixels.
            flow: What finds optical flow.
            i3d_features: Of a frozen I3D on colour: the changes of its second stage, or its last stage.
                By default changes with inflated weights, and last with 3D weights.
            backbone: The name of the timm model that encodes frames or hand crops.
            backbone_weights: A file of its weights; by default timm's are fetched.
            hand_size: The side of the crop around each hand, in pixels.
        """
        super().__init__(labels, layout, recipes)
        for name in OPTIMISER_SETTINGS:
            del self.hparams[name]
        self.inputs, self.geometry = (), None
        if "encoders" in self.recipes:
            return
        require_range("`model.frames`", frames, 0, 1000)
        require_range("`model.segments`, with these `model.frames`,", segments, 0, frames)
        require_range("The number of `model.pooling` statistics and segments", len(pooling) + segments, 1)
        self.blocks = list(dict.fromkeys(blocks or DEFAULT_BLOCKS))
        for name in self.blocks:
            if name not in (known := (*BLOCKS, *FROZEN)):
                raise unknown("block", name, known)
        if skeletal := [name for name in self.blocks if name in BLOCKS]:
            pool = Pooling(pooling, segments)
            self.geometry = ClipGeometry(
                self.layout, skeletal, pool, joints, frames, trim, normalise, wrap_angles
            )
            self.inputs, self.points, self.mirrors = ("landmarks", "lengths"), self.geometry.reads, normalise
        for name in (name for name in self.blocks if name in FROZEN):
            self.inputs += (name,)
            self.recipes[name] = self.recipes.get(name) or new_recipe(name, self.hparams)
        self.pool_video = Pooling(video_pooling or pooling or ["mean"])

    def embed_blocks(self, batch: Batch) -> dict[str, Tensor]:
        blocks = self.geometry(batch["landmarks"], batch["lengths"]) if self.geometry else {}
        return blocks | {name: self.pool_video(batch[name]) for name in self.blocks if name in FROZEN}

    def embed(self, **inputs: Tensor) -> Tensor:
        return torch.cat(list(self.embed_blocks(inputs).values()), 1)


class Classical(FixedEncoder):
    """A scikit-learn head on fixed blocks, or on the `encoders` that embedding files name in the recipes."""

    def __init__(
        self,
        classifiers: Sequence[Classifier] = ("xgboost", "random_forest", "radial_svm"),
        combine: Literal["weighted", "majority", "stack", "stack_halves"] = "weighted",
        vote_weights: list[float] | None = None,
        tuned: bool = False,
        pearson: float = 1.0,
        fitted: Any = None,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            classifiers: The classifiers to fit.
            combine: Vote by weighted probabilities or by majority; or stack on held-out probabilities,
                which come from folds or from halves of the training clips.
            vote_weights: Each classifier's weight; by default equal.
            tuned: Choose each classifier's settings by cross-validation on the training clips.
            pearson: Drop the later of two columns whose |r| is above this; 1 drops only copies.
            fitted: The fitted head, as tensors.
        """
        super().__init__(**kwargs)
        require_range("`model.pearson`", pearson, 0.01, 1)
        if not classifiers or len(set(classifiers)) < len(classifiers):
            raise UserError("`model.classifiers` must name one classifier or more, each once.")
        if vote_weights and (len(vote_weights) != len(classifiers) or min(vote_weights) <= 0):
            raise UserError(f"`model.vote_weights` needs a positive weight for each of {some(classifiers)}.")
        self.piecewise = not all(name.endswith("svm") for name in classifiers) or combine == "majority"
        self.encoders = nn.ModuleList(map(self._encoder, self.recipes.get("encoders", [])))
        if self.encoders:
            self.mirrors = any(encoder.mirrors for encoder in self.encoders)
            if not fitted:
                self._refuse_encoder_settings()
            self.inputs = tuple(dict.fromkeys(name for encoder in self.encoders for name in encoder.inputs))  # type: ignore[union-attr]
        self.head: nn.Module | None = fitted and build_head(fitted)

    @staticmethod
    def _encoder(described: dict[str, Any]) -> SignModel:
        path, settings = migrate_stored(described["class_path"], described["settings"])
        return trusted_class(path, SignModel, "The embedding file")(**settings).eval().requires_grad_(False)

    def _refuse_encoder_settings(self) -> None:
        for name, setting in inspect.signature(FixedEncoder).parameters.items():
            given = setting.default if name in ("labels", "layout", "recipes") else self.hparams[name]
            if (tuple(given) if isinstance(given, list) else given) != setting.default:
                raise UserError(f"`model.{name}` shapes the embeddings. Give it to `slrzoo embed`.")

    @property
    def classifier(self) -> nn.Module:  # type: ignore[override]
        return self.head.parts[0]  # type: ignore[union-attr, index, return-value]

    def set_fitted(self, fitted: Spec) -> None:
        self.hparams["fitted"], self.head = fitted, build_head(fitted)

    def embed_blocks(self, batch: Batch) -> dict[str, Tensor]:
        if "vectors" in batch:  # from an embedding file
            return {"vectors": batch["vectors"]}
        if not self.encoders:
            return super().embed_blocks(batch)
        blocks: dict[str, Tensor] = {}
        for number, described in enumerate(self.recipes["encoders"]):
            own = self.encoders[number].embed_blocks(batch)  # type: ignore[operator]
            blocks |= {f"{name}_{number}": own[name] for name in described["blocks"] if name in own}
        return blocks

    def logits(self, batch: Batch) -> Tensor:
        return self(**batch)

    def classify(self, embedding: Tensor) -> Tensor:
        if self.head is None:
            raise UserError("A classical head is fitted by `slrzoo heads` or `slrzoo fit`, not by a Trainer.")
        if embedding.shape[1] != self.head.width:
            raise UserError(
                "The head was fitted on vectors that were changed after `slrzoo embed` wrote them."
            )
        return self.head(embedding).clamp(min=SMALLEST_PROBABILITY).log()
