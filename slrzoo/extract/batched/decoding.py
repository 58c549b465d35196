"""From the networks' raw outputs to points in a crop's pixels."""

from collections.abc import Callable
from functools import cache

import numpy as np

# For each detector's side: the stride of each grid, with its anchors in a cell.
_GRIDS = {224: ((8, 2), (16, 2), (32, 6)), 192: ((8, 2), (16, 6)), 128: ((8, 2), (16, 6))}
_HEATMAP_SIDE, _HEATMAP_POINTS = 64, 39
_WINDOW = np.stack(np.meshgrid(np.arange(-3, 4), np.arange(-3, 4)), 2).reshape(-1, 2)


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)


@cache
def _anchors(side: int) -> np.ndarray:
    centres = [(np.arange(side // stride) + 0.5) * stride for stride, _ in _GRIDS[side]]
    grids = [np.stack(np.meshgrid(axis, axis), 2).reshape(-1, 2) for axis in centres]
    return np.concatenate(
        [grid.repeat(count, 0) for grid, (_, count) in zip(grids, _GRIDS[side], strict=True)]
    )


def detections(boxes: np.ndarray, logits: np.ndarray, side: int, most: int, least: float) -> np.ndarray:
    """`[n, most, points, 2]`, the best first: a box's centre, its lower right corner, and its keypoints.

    Each is the mean, by score, of the boxes that overlap the best one left. NaN where none scores `least`.
    """
    scores = sigmoid(logits[..., 0])
    found = np.full((len(boxes), most, boxes.shape[2] // 2, 2), np.nan)
    for row in np.flatnonzero(scores.max(1) >= least):
        (anchors,) = np.nonzero(scores[row] >= least)
        points, weights = boxes[row, anchors].reshape(len(anchors), -1, 2).astype(float), scores[row, anchors]
        points[:, 1] = points[:, 0] + points[:, 1] / 2
        points += _anchors(side)[anchors, None]
        lows, highs = 2 * points[:, 0] - points[:, 1], points[:, 1]
        areas = (highs - lows).prod(1)
        for place in range(most):
            if not weights[best := weights.argmax()]:
                break
            shared = (np.minimum(highs, highs[best]) - np.maximum(lows, lows[best])).clip(0).prod(1)
            overlaps = shared / np.maximum(areas + areas[best] - shared, 1e-9)
            overlaps[best] = 1
            found[row, place] = np.average(points, 0, weights * (overlaps > 0.5))
            weights[overlaps > 0.3] = 0
    return found


def refined(points: np.ndarray, take: Callable[[np.ndarray], np.ndarray], side: int) -> np.ndarray:
    """Move `[n, points, 2]` to the centre of heat in the 7 x 7 cells around each, where the heat is clear.

    `take` gives values of the flattened `[n, 39, 64, 64]` heatmaps.
    """
    count, per_cell = points.shape[1], side / _HEATMAP_SIDE
    cells = (points / per_cell).astype(int)[:, :, None] + _WINDOW
    inside = ((cells >= 0) & (cells < _HEATMAP_SIDE)).all(3)
    maps = np.arange(len(points))[:, None, None] * _HEATMAP_POINTS + np.arange(count)[:, None]
    heat = inside * sigmoid(
        take(inside * ((maps * _HEATMAP_SIDE + cells[..., 1]) * _HEATMAP_SIDE + cells[..., 0]))
    )
    clear = (heat.max(2) >= 0.5) & inside[:, :, len(_WINDOW) // 2]
    centres = (heat[:, :, None] @ cells)[:, :, 0] / (heat.sum(2, keepdims=True) + 1e-12)
    return np.where(clear[..., None], centres * per_cell, points)
