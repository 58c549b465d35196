"""Pretrained weights for I3D and timm backbones. A recipe knows them by their hash, and names no path."""

import logging
from difflib import get_close_matches
from pathlib import Path
from textwrap import shorten
from typing import Any, cast

import safetensors.torch
import torch

from slrzoo.errors import UserError, some
from slrzoo.extract.recipes import BackboneWeights, CropRecipe, FrozenRecipe, I3DWeights
from slrzoo.io.downloads import Download, hub_file, keep
from slrzoo.io.files import file_hash
from slrzoo.nn.encoders.backbone import Backbone
from slrzoo.nn.encoders.i3d import I3DNet, architecture

log = logging.getLogger(__name__)
IMAGENET = Download(
    "I3D weights",
    "https://huggingface.co/timm/resnet50.a1_in1k/resolve/main/model.safetensors",
    "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    "SLRZOO_I3D_WEIGHTS",
)
BACKBONE_WEIGHTS = "SLRZOO_BACKBONE_WEIGHTS"
KINETICS_URL = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/I3D_8x8_R50.pyth"


def read_state(path: Path) -> dict[str, Any]:
    """The tensors of a safetensors file or of a torch file, which is unpickled with restrictions."""
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        if is_safetensors:
            return safetensors.torch.load_file(path)
        content = torch.load(path, map_location="cpu", weights_only=True)
        return dict(content.get("model_state", content))
    except Exception as error:  # a damaged file raises many kinds
        raise UserError(f"it is damaged or holds more than tensors ({type(error).__name__})") from error


def _timm_config(name: str) -> Any:
    """Only registered names pass, so that a stored recipe cannot point timm at a repository or a folder."""
    import timm  # which takes seconds

    try:
        return timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        near = get_close_matches(name, timm.list_pretrained() + timm.list_models())
        advice = f"Did you mean {some(near)}? " if near else ""
        raise UserError(f"timm has no model '{name}'. {advice}timm.list_pretrained() lists them.") from None


def _published(name: str) -> tuple[str, str]:
    """The repository and file on huggingface.co that timm names for this model."""
    if not (config := _timm_config(name)).hf_hub_id:
        raise UserError(f"timm publishes no weights for {name} on huggingface.co. Give a local file.")
    return config.hf_hub_id, config.hf_hub_filename or "model.safetensors"


def _fetched(name: str) -> Path:
    address = "hf://{}/{}".format(*_published(name))
    log.warning("Fetching %s, unless it is cached.", address)
    return hub_file(address)


def choose(name: str) -> I3DWeights:
    """What a recipe says of `imagenet`, `timm/NAME` or a file. The cache keeps a copy."""
    if name == "imagenet":
        path = IMAGENET.fetch(IMAGENET.chosen_hash())
    elif name == "kinetics":
        raise UserError(
            f"The Kinetics weights have no published hash to check a download by. Fetch {KINETICS_URL} "
            "yourself, and give its path as `model.weights`."
        )
    elif not (path := Path(name).expanduser()).is_file():
        if not name.startswith("timm/"):
            raise UserError(f"The weights {name} do not exist. Give imagenet, timm/NAME or a file.")
        path = _fetched(name.removeprefix("timm/"))
    try:
        shape = architecture(read_state(path))
    except UserError as error:
        raise UserError(f"The weights {name} cannot be used: {error}.") from None
    keep(path)
    return {"sha256": file_hash(path), "depth": shape["depth"], "inflated": shape["inflated"]}


def i3d_net(weights: I3DWeights, channels: int, pretrained: bool = True) -> I3DNet:
    """Without `pretrained`, the caller brings the weights."""
    net = I3DNet(channels, weights["depth"], weights["inflated"])
    if pretrained:
        state = read_state(IMAGENET.fetch(weights["sha256"]))
        try:
            net.load_pretrained(state)
        except UserError as error:
            raise UserError(f"The I3D weights cannot be used: {error}.") from None
    return net


def choose_backbone(name: str, file: str | None, video: CropRecipe) -> tuple[BackboneWeights, int]:
    """What a recipe says of a timm model, with its own weights or a `file`, and the width of its features."""
    config = _timm_config(name)
    name = ".".join(filter(None, [config.architecture, config.tag]))  # timm may change its default tag
    try:
        path = Path(file).expanduser() if file else _fetched(name)
    except UserError as error:
        raise UserError(f"{error} `model.backbone_weights` takes the file.") from None
    if not path.is_file():
        raise UserError(f"The file {file}, given as `model.backbone_weights`, does not exist.")
    try:
        with torch.no_grad(), torch.random.fork_rng([]):
            net = _backbone(name, state := read_state(path)).eval()
            # timm would leave such layers random without a word. It renames those of its own files.
            if file and (lacking := [key for key, _ in net.net.named_parameters() if key not in state]):
                raise UserError(f"it lacks {some(lacking, 3)}")
            width = net(torch.zeros(1, 1, video["size"], video["size"], video["channels"])).shape[2]
    except (UserError, RuntimeError, AssertionError, KeyError) as error:
        cause = shorten(str(error), 200)
        raise UserError(
            f"{name} cannot encode {video['size']} pixels with the weights {path}: {cause}."
        ) from None
    keep(path)
    return {"sha256": file_hash(path), "backbone": name, "published": not file}, width


def _backbone(name: str, state: dict[str, Any] | None) -> Backbone:
    import timm

    config = _timm_config(name).to_dict() | {"state_dict": state, "source": None}
    return Backbone(timm.create_model(name, state is not None, pretrained_cfg=config, num_classes=0))


def encoder_net(recipe: FrozenRecipe, pretrained: bool = True) -> I3DNet | Backbone:
    """What takes the recipe's video to its features. Without `pretrained`, the caller brings the weights."""
    if "backbone" not in recipe["weights"]:
        return i3d_net(recipe["weights"], recipe["video"]["channels"], pretrained)
    weights = cast(BackboneWeights, recipe["weights"])
    name, sha256 = weights["backbone"], weights["sha256"]
    url = (
        "https://huggingface.co/{}/resolve/main/{}".format(*_published(name)) if weights["published"] else ""
    )
    file = Download(f"weights of {name}", url, sha256 if url else "", BACKBONE_WEIGHTS)
    return _backbone(name, read_state(file.fetch(sha256)) if pretrained else None)
