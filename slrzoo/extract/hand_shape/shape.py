"""The six values of a silhouette (eqs. 34 to 38)."""

import cv2
import numpy as np

_BINS = 18
_CENTRES = np.arange(_BINS) * np.pi / _BINS
# A tangent spans this many pixels each way, since neighbours give only multiples of 45 degrees.
_SPAN = 6


def hull(contours: list[np.ndarray]) -> np.ndarray:
    return cv2.convexHull(np.concatenate(contours))[:, 0] if contours else np.empty((0, 2), np.int32)


def tangent_histogram(contours: list[np.ndarray]) -> np.ndarray:
    """The share of the outlines' length that runs at each angle from 0 to pi."""
    chords = np.concatenate([np.roll(points, -_SPAN, 0) - np.roll(points, _SPAN, 0) for points in contours])
    bins = np.round(np.arctan2(chords[:, 1], chords[:, 0]) * _BINS / np.pi).astype(int) % _BINS
    lengths = np.bincount(bins, np.hypot(*chords.T) + 1e-9, _BINS)
    return lengths / lengths.sum()


def mixture_means(shares: np.ndarray) -> np.ndarray:
    """The means of two Gaussians, fitted to the histogram by expectation-maximisation."""
    upper = shares @ _CENTRES < _CENTRES
    members = np.array([~upper, upper], float)
    for _ in range(10):
        mass = members * shares
        weights = mass.sum(1) + 1e-12
        means = mass @ _CENTRES / weights
        squares = (_CENTRES - means[:, None]) ** 2
        variances = (mass * squares).sum(1) / weights + (np.pi / _BINS) ** 2 / 12
        members = (weights / np.sqrt(variances))[:, None] * np.exp(
            -squares / (2 * variances[:, None])
        ) + 1e-300
        members /= members.sum(0)
    return means


def shape_values(mask: np.ndarray, contours: list[np.ndarray]) -> np.ndarray:
    """In the order of `SHAPES`, and 0 for an empty mask. Convexity is in widths of the mask's image."""
    if not contours:
        return np.zeros(6)
    x, y, width, height = cv2.boundingRect(mask)
    box = mask[y : y + height, x : x + width]
    area = cv2.countNonZero(box)
    symmetries = [cv2.countNonZero(box & cv2.flip(box, axis)) / area for axis in (1, 0)]  # eq. 35
    off_hull = cv2.polylines(np.ones_like(box), [hull(contours) - np.array([x, y], np.int32)], True, (0,))
    convexity = cv2.mean(cv2.distanceTransform(off_hull, cv2.DIST_L2, cv2.DIST_MASK_5), box)[0]  # eq. 36
    shares = tangent_histogram(contours)
    uniqueness = -shares[shares > 0] @ np.log2(shares[shares > 0])  # eq. 37
    smoothness = mixture_means(shares).max()  # eq. 38
    return np.array(
        [*symmetries, area / box.size, convexity / mask.shape[1], smoothness, uniqueness]
    )  # eq. 34
