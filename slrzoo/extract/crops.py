"""The `rgb` and `flow` streams: uint8 `[frames, size, size, channels]`, cropped to the signer."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np

from slrzoo.extract.recipes import RAFT_WEIGHTS, CropRecipe
from slrzoo.io.clip import Clip, Source
from slrzoo.io.video import frames_at

# The side of the crop, which is centred between the shoulders, in shoulder widths.
SIDE = 2.6
# Flow is the movement in this many seconds. Levels 0 and 255 are this share of the crop, each way.
FLOW_SECONDS, FLOW_RANGE = 1 / 15, 0.05


def signer_box(clip: Clip) -> tuple[np.ndarray, float]:
    """The centre and side of one square for the whole clip, in frame heights."""
    if shoulders := clip.shoulders():
        centre, width = shoulders
        return centre, SIDE * width
    assert clip.frame_size
    aspect = clip.frame_size[0] / clip.frame_size[1]
    return np.array([aspect / 2, 0.5]), max(aspect, 1)


def signing_frames(clip: Clip, count: int) -> np.ndarray:
    """Frame numbers spread over the time in which a hand shows."""
    layout = clip.own_layout()
    shown = np.flatnonzero(clip.present[:, layout.indices(layout.pointers)].any(1))
    first, last = (shown[0], shown[-1]) if len(shown) > 3 else (0, len(clip.landmarks) - 1)
    return (first + (np.arange(count) + 0.5) * (last - first + 1) / count).astype(int)


def _crops(source: Source, clip: Clip, times: np.ndarray, size: int) -> Iterator[np.ndarray]:
    assert clip.frame_size
    centre, side = signer_box(clip)
    # The decoder shrinks without aliasing, which the warp would not.
    longest = max(clip.frame_size) / clip.frame_size[1] * size / side
    for frame in frames_at(source, times, int(np.ceil(longest))):
        scale, shift = size / (side * len(frame.pixels)), size * (0.5 - centre / side)
        matrix = np.column_stack([scale * np.eye(2), shift + (scale - 1) / 2])
        yield cv2.warpAffine(frame.pixels, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)


def dis_flow(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`[height, width, 2]` in pixels, between two grey images."""
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(before, after, None)  # type: ignore[call-overload]


@cache
def _raft(sha256: str) -> Any:
    import torch
    from torchvision.models.optical_flow import raft_small

    net = raft_small()
    net.load_state_dict(torch.load(RAFT_WEIGHTS.fetch(sha256), map_location="cpu", weights_only=True))
    return net.requires_grad_(False).eval()


def _flow(before: np.ndarray, after: np.ndarray, recipe: CropRecipe) -> np.ndarray:
    if recipe["method"] == "dis":
        return dis_flow(cv2.cvtColor(before, cv2.COLOR_RGB2GRAY), cv2.cvtColor(after, cv2.COLOR_RGB2GRAY))
    import torch

    pair = (torch.from_numpy(image).permute(2, 0, 1)[None] / 127.5 - 1 for image in (before, after))
    return _raft(recipe["weights"])(*pair)[-1][0].permute(1, 2, 0).numpy()


def derive(source: Source, clip: Clip, recipe: CropRecipe) -> np.ndarray:
    assert clip.times is not None
    chosen, size = signing_frames(clip, recipe["frames"]), recipe["size"]
    if recipe["channels"] == 3:
        return np.stack(list(_crops(source, clip, clip.times[chosen], size)))
    gap, last = max(round(FLOW_SECONDS / clip.frame_seconds), 1), len(clip.times) - 1
    later = np.minimum(chosen + gap, last)
    earlier = np.maximum(later - gap, 0)
    needed = np.union1d(earlier, later)
    crops = dict(zip(needed, _crops(source, clip, clip.times[needed], size), strict=True))
    pixels = np.stack([_flow(crops[a], crops[b], recipe) for a, b in zip(earlier, later, strict=True)])
    gain = FLOW_SECONDS / (gap * clip.frame_seconds) * 127 / (FLOW_RANGE * size)
    return (128 + pixels * np.float32(gain)).round().clip(0, 255).astype(np.uint8)
