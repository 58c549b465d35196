"""The streams of pixels: uint8 `[frames, size, size, channels]`, cropped to the signer or to each hand."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np

from slrzoo.extract.boxes import hand_boxes, signer_box
from slrzoo.extract.recipes import RAFT_WEIGHTS, CropRecipe
from slrzoo.io.clip import Clip, Source
from slrzoo.io.video import frames_at

# Flow is the movement in this many seconds. Levels 0 and 255 are this share of the crop, each way.
FLOW_SECONDS, FLOW_RANGE = 1 / 15, 0.05


def signing_frames(clip: Clip, count: int) -> np.ndarray:
    """Frame numbers spread over the time in which a hand shows."""
    layout = clip.own_layout()
    shown = np.flatnonzero(clip.present[:, layout.indices(layout.pointers)].any(1))
    first, last = (shown[0], shown[-1]) if len(shown) > 3 else (0, len(clip.landmarks) - 1)
    return (first + (np.arange(count) + 0.5) * (last - first + 1) / count).astype(int)


def _square(pixels: np.ndarray, centre: np.ndarray, side: float, size: int) -> np.ndarray:
    if np.isnan(centre).any():
        return np.zeros((size, size, 3), np.uint8)
    scale, shift = size / (side * len(pixels)), size * (0.5 - centre / side)
    matrix = np.column_stack([scale * np.eye(2), shift + (scale - 1) / 2])
    return cv2.warpAffine(pixels, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)


def _crops(
    source: Source, clip: Clip, chosen: np.ndarray, size: int, hands: bool = False
) -> Iterator[np.ndarray]:
    """For each chosen frame, the signer's crop, or the left hand's channels and then the right's."""
    assert clip.frame_size and clip.times is not None
    centres, side = (hand_boxes if hands else signer_box)(clip)
    centres = centres[chosen] if hands else np.broadcast_to(centres, (len(chosen), 1, 2))
    # The decoder shrinks without aliasing, which the warp would not.
    longest = max(clip.frame_size) / clip.frame_size[1] * size / side
    for frame, own in zip(frames_at(source, clip.times[chosen], int(np.ceil(longest))), centres, strict=True):
        yield np.dstack([_square(frame.pixels, centre, side, size) for centre in own])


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
    if "method" not in recipe:
        return np.stack(list(_crops(source, clip, chosen, size, hands=recipe["channels"] == 6)))
    gap, last = max(round(FLOW_SECONDS / clip.frame_seconds), 1), len(clip.times) - 1
    later = np.minimum(chosen + gap, last)
    earlier = np.maximum(later - gap, 0)
    needed = np.union1d(earlier, later)
    crops = dict(zip(needed, _crops(source, clip, needed, size), strict=True))
    pixels = np.stack([_flow(crops[a], crops[b], recipe) for a, b in zip(earlier, later, strict=True)])
    gain = FLOW_SECONDS / (gap * clip.frame_seconds) * 127 / (FLOW_RANGE * size)
    return (128 + pixels * np.float32(gain)).round().clip(0, 255).astype(np.uint8)
