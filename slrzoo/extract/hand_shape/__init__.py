"""The `hand_shape` stream: keypoint motion and silhouette shape, float16 `[frames, 6454]`."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from slrzoo.extract.boxes import signer_box
from slrzoo.extract.hand_shape.detectors import detect
from slrzoo.extract.hand_shape.fingertips import centroid, fingertips, outlines
from slrzoo.extract.hand_shape.kinematics import Kinematics
from slrzoo.extract.hand_shape.occlusion import Occlusion
from slrzoo.extract.hand_shape.region import Region
from slrzoo.extract.hand_shape.segmentation import SignerSkin, skin_mask
from slrzoo.extract.hand_shape.shape import hull, shape_values
from slrzoo.extract.hand_shape.tracking import KeypointTracker, NearestTracker, Slots
from slrzoo.extract.recipes import HandShapeRecipe
from slrzoo.io.clip import Clip, Source
from slrzoo.io.video import frames_at
from slrzoo.layouts.hand_columns import DETECTORS, FINGERTIPS, SLOTS

MAX_SIDE = 960
_RANSAC_TOLERANCE = 0.01  # frame heights
_LARGEST = float(np.finfo(np.float16).max)


class Analysis(NamedTuple):
    """One frame's columns, and what they were read from, in the frame's pixels."""

    values: np.ndarray
    mask: np.ndarray
    tracks: dict[str, Slots]
    hull: np.ndarray


class HandAnalyser:
    """Follows one clip, whose frames are `height` pixels high."""

    def __init__(self, clip: Clip, height: int, recipe: HandShapeRecipe) -> None:
        self.layout, self.segmentation = clip.own_layout(), recipe["segmentation"]
        self.skin = SignerSkin(self.layout)
        self.occlusion = Occlusion(recipe["occlusion"]) if recipe["occlusion"] else None
        self.trackers = {name: KeypointTracker(SLOTS, _RANSAC_TOLERANCE * height) for name in DETECTORS}
        self.tips, self.centre = NearestTracker(FINGERTIPS), NearestTracker(1)
        # Shoulder widths take out how far away the signer stands, which the paper's frame heights keep.
        shoulders = clip.shoulders() if self.segmentation == "landmarks" else None
        origin = height * signer_box(clip)[0] if recipe.get("origin") == "shoulders" else None
        units = height * (shoulders[1] if shoulders else 1), clip.frame_seconds, origin
        self.kinematics = {name: Kinematics(SLOTS, *units) for name in DETECTORS}
        self.kinematics |= {
            "fingertips": Kinematics(FINGERTIPS, *units),
            "centroid": Kinematics(1, *units, np.pi),
        }

    def hands(self, pixels: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        if self.segmentation == "none":
            return np.ones(pixels.shape[:2], np.uint8)
        points = landmarks[:, :2] * len(pixels) - 0.5
        return (
            skin_mask(pixels, points, self.layout)
            if self.segmentation == "skin"
            else self.skin(pixels, points)
        )

    def __call__(self, pixels: np.ndarray, landmarks: np.ndarray) -> Analysis:
        grey, mask = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), self.hands(pixels, landmarks)
        mask = self.occlusion(grey, mask) if self.occlusion else mask
        region = Region.around(grey, mask)
        contours = outlines(region.mask)
        windows = region.windows(contours)
        tracks = {name: track(detect(name, region, windows)) for name, track in self.trackers.items()}
        tips, angles = fingertips(contours)
        tracks |= {
            "fingertips": self.tips(region.to_frame(tips), angles),
            "centroid": self.centre(*centroid(mask)),
        }
        motions = [self.kinematics[name](slots).ravel() for name, slots in tracks.items()]
        values = np.concatenate([*motions, shape_values(region.mask, contours)])
        return Analysis(
            values.clip(-_LARGEST, _LARGEST).astype(np.float16), mask, tracks, region.to_frame(hull(contours))
        )


def analyse(source: Source, clip: Clip, recipe: HandShapeRecipe) -> Iterator[tuple[np.ndarray, Analysis]]:
    """Each frame's pixels, with their analysis."""
    assert clip.times is not None
    analyser = None
    for frame, landmarks in zip(frames_at(source, clip.times, MAX_SIDE), clip.landmarks, strict=True):
        analyser = analyser or HandAnalyser(clip, len(frame.pixels), recipe)
        yield frame.pixels, analyser(frame.pixels, landmarks)


def derive(source: Source, clip: Clip, recipe: HandShapeRecipe) -> np.ndarray:
    return np.stack([analysis.values for _, analysis in analyse(source, clip, recipe)])
