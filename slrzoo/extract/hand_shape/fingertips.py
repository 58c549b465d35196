"""Fingertips and the centroid, from the mask alone (eqs. 39 and 40)."""

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d

from slrzoo.layouts.hand_columns import FINGERTIPS

# A tip is the farthest point within this share of the outline, each way.
_WINDOW = 0.04


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """Each component's outer pixels in order: `[n, 2]`."""
    return [contour[:, 0] for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]]


def centroid(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`[1, 2]`, and `[1]` for the angle of the long axis. Both are empty for an empty mask."""
    moments = cv2.moments(mask, binaryImage=True)
    if not moments["m00"]:
        return np.empty((0, 2)), np.empty(0)
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    return np.array([[moments["m10"], moments["m01"]]]) / moments["m00"], np.array([angle])


def fingertips(contours: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The five farthest peaks of distance from a hand's centroid: `[n, 2]`, and their angles about it."""
    peaks = [np.empty((0, 4))]
    for outline in contours:
        if not (moments := cv2.moments(outline))["m00"]:
            continue
        offsets = outline - np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        reach = np.hypot(*offsets.T)
        ranked = reach + 1e-9 * np.arange(len(reach))  # a flat tip is one peak
        peak = ranked == maximum_filter1d(ranked, 2 * int(_WINDOW * len(reach)) + 3, mode="wrap")
        peaks.append(np.column_stack([outline, np.arctan2(offsets[:, 1], offsets[:, 0]), reach])[peak])
    table = np.concatenate(peaks)
    farthest = table[np.argsort(-table[:, 3], kind="stable")[:FINGERTIPS]]
    return farthest[:, :2], farthest[:, 2]
