"""What a model notes of each training clip, to learn what rest is and which signs mirror each other."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch

from slrzoo.extract.streams import padded
from slrzoo.layouts import Layout
from slrzoo.nn.mirror_pairs import HandPaths
from slrzoo.runtime.rest import measure

Traits = dict[str, np.ndarray]
TRAITS = ("activity", "hand_paths")
_TOGETHER = 32


def traits_of(layout: Layout, clips: Iterable[tuple[str, np.ndarray]]) -> tuple[list[str], Traits]:
    """The clips' labels, and each of `TRAITS` with a row a clip. Few clips are in memory at a time."""
    clips, hand_paths = iter(clips), HandPaths(layout)
    labels, activity, paths = [], [], []
    while chunk := list(islice(clips, _TOGETHER)):
        labels += [label for label, _ in chunk]
        activity += [measure(layout, clip) for _, clip in chunk]
        paths += list(hand_paths(*map(torch.from_numpy, padded([clip for _, clip in chunk]))).numpy())
    return labels, dict(zip(TRAITS, map(np.array, (activity, paths)), strict=True))
