"""A recipe says how a stream is made from video: by which code, weights and settings.

Recipes are plain dicts, so that checkpoints, ONNX files and the cache hold them as JSON.
"""

import importlib
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, NotRequired, TypedDict

from slrzoo.errors import UserError, unknown
from slrzoo.io.downloads import Download
from slrzoo.workers import Executor


class LandmarkRecipe(TypedDict, total=False):
    """`complete` fills in what extraction needs."""

    engine: str
    version: int
    weights: str  # a hash of the networks
    max_side: int  # frames are scaled down to so many pixels
    face: bool | None
    rate: float | None  # look at so many frames a second, and interpolate the rest; 0 is all
    lite: bool  # with a rate, use the smaller hand network, and take any second person for a signer
    # Of the training clips, and no part of extraction: their width / height, and if they had visibility.
    aspect: float | str | None
    visibility: bool


class CropRecipe(TypedDict):
    """Of `rgb`, `flow` and `hand_crops`."""

    version: int
    frames: int
    size: int
    channels: int
    method: NotRequired[str]  # of the flow
    weights: NotRequired[str]  # RAFT's SHA-256


class I3DWeights(TypedDict):
    sha256: str
    depth: int
    inflated: bool


class BackboneWeights(TypedDict):
    sha256: str
    backbone: str  # timm's name, with its tag
    published: bool  # by timm, so that another machine can fetch them


class FrozenRecipe(TypedDict):
    """Of the features that I3D or a timm backbone gives for `video`."""

    version: int
    video: CropRecipe
    weights: I3DWeights | BackboneWeights
    width: NotRequired[int]  # of the features, unless they are those of I3D's last stage
    changes: NotRequired[bool]  # how I3D's second stage changes over the clip, as one step


class HandShapeRecipe(TypedDict):
    version: int
    segmentation: str
    occlusion: float
    origin: NotRequired[str]  # of displacements, unless it is where each track began


StreamRecipe = CropRecipe | FrozenRecipe | HandShapeRecipe


class Recipes(TypedDict, total=False):
    """A model's recipes, by stream."""

    landmarks: LandmarkRecipe
    rgb: CropRecipe
    flow: CropRecipe
    hand_crops: CropRecipe
    timm_rgb: FrozenRecipe
    timm_hands: FrozenRecipe
    i3d_rgb: FrozenRecipe
    i3d_flow: FrozenRecipe
    hand_shape: HandShapeRecipe
    encoders: list[dict[str, Any]]  # the models whose embeddings a classical head reads


HOLISTIC_BUNDLE = Download(
    "MediaPipe Holistic bundle",
    "https://storage.googleapis.com/mediapipe-models/holistic_landmarker/holistic_landmarker/float16/1/"
    "holistic_landmarker.task",
    "e2dab61191e2dcd0a15f943d8e3ed1dce13c82dfa597b9dd39f562975a50c3f8",
    "SLRZOO_HOLISTIC_MODEL",
)
RAFT_WEIGHTS = Download(
    "RAFT weights",
    "https://download.pytorch.org/models/raft_small_C_T_V2-01064c6d.pth",
    "01064c6dba73b0fc9fc8edf772248560a00a3acfd62ac6677e9eeebad9680e27",
    "SLRZOO_RAFT_WEIGHTS",
)
# An engine's version rises whenever its output changes, which retires its cache entries.
ENGINE_VERSIONS = {"batched": 2, "mediapipe": 1}
DEFAULT_ENGINE = "batched"
# Frames a second that live tracking looks at, to keep up with a camera.
LIVE_RATE = 15.0
DEVICE = "SLRZOO_DEVICE"


class Plan(NamedTuple):
    """How an engine wants to be run: with which files, by whom, on how many clips a job, and where."""

    weights: Path
    executor: Executor
    clips_a_job: int = 1
    device: str = "cpu"


def engine(name: str) -> ModuleType:
    """A module with `chosen_weights`, `plan` and `extract`."""
    if name not in ENGINE_VERSIONS:
        raise unknown("landmark engine", name, ENGINE_VERSIONS)
    return importlib.import_module(f"slrzoo.extract.{name}")


def complete(recipe: LandmarkRecipe) -> LandmarkRecipe:
    """What the recipe says of extraction, with today's defaults where it is silent."""
    name = recipe.get("engine", DEFAULT_ENGINE)
    name = DEFAULT_ENGINE if name == "synthetic" else name
    chosen_weights = engine(name).chosen_weights
    if recipe.get("version", 0) > ENGINE_VERSIONS[name]:
        raise UserError(
            f"The model's landmarks come from a newer version of the {name} engine. Upgrade slrzoo."
        )
    whole: LandmarkRecipe = {
        "engine": name,
        "version": ENGINE_VERSIONS[name],
        "weights": recipe.get("weights") or chosen_weights(),
        "max_side": recipe.get("max_side", 1280),
    }
    if name == "batched" and recipe.get("face") is False:
        whole["face"] = False
    if name == "batched" and (rate := recipe.get("rate")):
        whole["rate"] = float(rate)
        if recipe.get("lite"):
            whole["lite"] = True
    return whole


def with_engine(recipe: LandmarkRecipe, name: str) -> LandmarkRecipe:
    """The engines agree, so a model's recipe may be followed by either."""
    if recipe.get("engine") == name:
        return recipe
    changed = recipe | {"engine": name}
    changed.pop("version", None)
    changed.pop("weights", None)
    return changed


def richer(recipe: LandmarkRecipe) -> list[LandmarkRecipe]:
    """Recipes whose landmarks can stand in for this one's: they add the face, every frame or both."""
    found = [recipe]
    if "face" in recipe:
        found.append(complete(recipe | {"face": True}))
    if "rate" in recipe:
        found += [complete(other | {"rate": 0}) for other in found]
    return found[1:]
