"""Pretrained weights for I3D. A recipe knows them by their hash, and names no local path."""

import logging
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from slrzoo.errors import UserError
from slrzoo.extract.recipes import I3DWeights
from slrzoo.io.downloads import Download, hub_file, keep
from slrzoo.io.files import file_hash
from slrzoo.nn.encoders.i3d import I3DNet, architecture

log = logging.getLogger(__name__)
IMAGENET = Download(
    "I3D weights",
    "https://huggingface.co/timm/resnet50.a1_in1k/resolve/main/model.safetensors",
    "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    "SLRZOO_I3D_WEIGHTS",
)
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
        log.warning("Fetching %s from huggingface.co", name)
        path = hub_file(f"hf://{name}/model.safetensors")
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
