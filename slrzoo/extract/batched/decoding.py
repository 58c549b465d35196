"""From the networks' raw outputs to points in a crop's pixels."""

from collections.abc import Callable
from functools import cache

import numpy as np

# For each detector's side: the stride of each grid, with its anchors in a cell.
_GRIDS = {224: ((8, 2), (16, 2), (32, 6)), 128: ((8, 2), (16, 6))}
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


def best_detection(boxes: np.ndarray, logits: np.ndarray, side: int) -> np.ndarray:
    """`[n, keypoints, 2]`: the mean, by score, of the boxes that overlap the best one. NaN for none."""
    row, anchor = np.nonzero(logits[..., 0] >= 0)
    scores, values = (
        sigmoid(logits[row, anchor, 0]),
        boxes[row, anchor].reshape(len(row), boxes.shape[2] // 2, 2),
    )
    best = logits[..., 0].argmax(1)[row]
    centres, sizes = values[:, 0] + _anchors(side)[anchor], values[:, 1]
    best_centres, best_sizes = boxes[row, best, :2] + _anchors(side)[best], boxes[row, best, 2:4]
    lows = np.maximum(centres - sizes / 2, best_centres - best_sizes / 2)
    shared = (np.minimum(centres + sizes / 2, best_centres + best_sizes / 2) - lows).clip(0).prod(1)
    weights = scores * (shared > 0.5 * (sizes.prod(1) + best_sizes.prod(1) - shared))
    sums = np.zeros((len(boxes), values.shape[1] - 2, 2))
    np.add.at(sums, row, weights[:, None, None] * (values[:, 2:] + _anchors(side)[anchor, None]))
    totals = np.bincount(row, weights, len(boxes))
    return sums / np.where(totals > 0, totals, np.nan)[:, None, None]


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
