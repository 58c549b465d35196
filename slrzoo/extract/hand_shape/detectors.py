"""ORB, AKAZE, SIFT and BRISK points of a region."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from slrzoo.extract.hand_shape.region import Region
from slrzoo.layouts.hand_columns import SLOTS


class Keypoints(NamedTuple):
    """Strongest first: `[n, 2]` in the frame's pixels, `[n]` radians, and `[n, width]`."""

    positions: np.ndarray
    angles: np.ndarray
    descriptors: np.ndarray


@cache  # BRISK alone takes longer to create than to run
def detector(name: str) -> cv2.Feature2D:
    create = {
        "orb": lambda: cv2.ORB.create(SLOTS),
        "akaze": lambda: cv2.xfeatures2d.AKAZE.create(),
        "sift": lambda: cv2.SIFT.create(SLOTS),
        "brisk": lambda: cv2.xfeatures2d.BRISK.create(),
    }
    return create[name]()


def detect(name: str, region: Region, windows: list[tuple[slice, slice]]) -> Keypoints:
    rows, descriptors = [np.empty((0, 4))], []
    # SIFT doubles its image first, which is wasted on hands that the region has enlarged already.
    step = 2 if name == "sift" and region.scale >= 2 else 1
    for down, across in windows:
        found, described = detector(name).detectAndCompute(region.grey[down, across][::step, ::step], None)
        if len(found):
            places = step * np.array(cv2.KeyPoint.convert(found)) + np.array([across.start, down.start])
            rows.append(np.column_stack([places, [(point.angle, point.response) for point in found]]))
            descriptors.append(described)
    table = np.concatenate(rows)
    best = np.argsort(-table[:, 3], kind="stable")[:SLOTS]
    return Keypoints(
        region.to_frame(table[best, :2]),
        np.radians(table[best, 2]),
        np.concatenate(descriptors)[best] if descriptors else np.empty((0, 0)),
    )
