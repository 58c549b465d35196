"""The streams of a frozen encoder, I3D or a timm backbone: float32 `[steps, width]`."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
import torch
from torch import nn

from slrzoo.devices import default_device
from slrzoo.extract.recipes import FrozenRecipe
from slrzoo.extract.weights import encoder_net
from slrzoo.nn.encoders.frozen_i3d import FrozenI3D
from slrzoo.nn.encoders.i3d import I3DNet

# A CPU is fastest on one clip, whose activations stay in its cache.
_BATCH = {"cpu": 1, "cuda": 16}


def frozen_net(recipe: FrozenRecipe) -> nn.Module:
    if isinstance(net := encoder_net(recipe), I3DNet):
        return FrozenI3D(net, recipe["video"]["frames"], recipe.get("changes", False))
    return net.requires_grad_(False).eval()


@lru_cache(maxsize=2)
def _ready(recipe: str, device: str) -> nn.Module:
    precision = torch.float16 if device == "cuda" else torch.float32
    return frozen_net(json.loads(recipe)).to(device, precision, memory_format=torch.channels_last)  # type: ignore[call-overload]


def encode(videos: Iterable[np.ndarray], recipe: FrozenRecipe) -> Iterator[np.ndarray]:
    """Each video's features in turn, on a GPU if there is one."""
    device, videos = default_device(), iter(videos)
    while batch := list(islice(videos, _BATCH[device])):
        with torch.random.fork_rng([]):  # building the net must not move a run's random numbers
            net = _ready(json.dumps(recipe), device)
        with torch.inference_mode():
            features = net(torch.stack([torch.from_numpy(video).to(device) for video in batch]))
        yield from features.cpu().numpy()
