"""Turned rectangles in a frame's pixels: `[n, 5]` of centre x and y, width, height and angle. NaN is none."""

import numpy as np

UP = np.pi / 2


def turned(offsets: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """`[n, points, 2]`, each row turned clockwise on the screen by its angle."""
    cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
    x, y = offsets[..., 0], offsets[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], 2)


def angle_of(starts: np.ndarray, ends: np.ndarray, target: float) -> np.ndarray:
    """The angle of a crop in which the line from start to end points at `target`."""
    return target + np.arctan2(ends[:, 1] - starts[:, 1], ends[:, 0] - starts[:, 0])


def around(centres: np.ndarray, rims: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Squares about the centres that reach the rim points."""
    sides = 2 * np.hypot(*(rims - centres)[:, :2].T)
    return np.column_stack([centres[:, :2], sides, sides, angles])


def whole(size: np.ndarray) -> np.ndarray:
    """The one square that holds a frame of this width and height."""
    return np.array([[*size / 2, size.max(), size.max(), 0]])


def bounding(points: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The upright bounds of `[n, points, 2]`, given these angles."""
    low, high = points[..., :2].min(1), points[..., :2].max(1)
    return np.column_stack([(low + high) / 2, high - low, angles])


def tightest(points: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The bounds of the points along the turned axes."""
    regions = bounding(turned(points, -angles), angles)
    regions[:, :2] = turned(regions[:, None, :2], angles)[:, 0]
    return regions


def grown(regions: np.ndarray, scale: float, lift: float = 0.0, square: bool = True) -> np.ndarray:
    """Moved towards their own top by `lift` heights, made square on the long side, and scaled."""
    angles, heights = regions[:, 4], regions[:, 3]
    centres = regions[:, :2] + (lift * heights)[:, None] * np.column_stack([np.sin(angles), -np.cos(angles)])
    sizes = regions[:, 2:4].max(1, keepdims=True).repeat(2, 1) if square else regions[:, 2:4]
    return np.column_stack([centres, scale * sizes, angles])


def matrices(regions: np.ndarray, side: int) -> np.ndarray:
    """`[n, 2, 3]` from the pixels of a square crop to those of the frame."""
    axes = turned(np.eye(2) * regions[:, 2:4, None], regions[:, 4])
    return np.concatenate([axes / side, (regions[:, :2] - axes.sum(1) / 2)[:, None]], 1).transpose(0, 2, 1)


def projected(points: np.ndarray, regions: np.ndarray, side: int) -> np.ndarray:
    """`[n, points, 2 or 3]` from a crop's pixels to the frame's. Depth scales as the width does."""
    matrix, moved = matrices(regions, side), points.astype(float)
    moved[..., :2] = moved[..., :2] @ matrix[:, :, :2].transpose(0, 2, 1) + matrix[:, None, :, 2]
    moved[..., 2:3] *= regions[:, 2, None, None] / side
    return moved


def followed(
    tracked: np.ndarray,
    points: np.ndarray,
    found: np.ndarray,
    degrees: float,
    shift: float,
    scale: float,
    inner: float,
) -> np.ndarray:
    """The region `tracked` from the last frame's `points` while it agrees with the one `found` now."""
    sizes, angles = found[:, 2:4], found[:, 4]
    offsets = np.concatenate([tracked[:, None, :2], points[..., :2]], 1) - found[:, None, :2]
    offsets = np.abs(turned(offsets, -angles))
    agrees = (
        (np.abs((tracked[:, 4] - angles + np.pi) % (2 * np.pi) - np.pi) <= np.radians(degrees))
        & (offsets[:, 0] <= shift * sizes).all(1)
        & (np.abs(tracked[:, 2:4] - sizes) <= scale * sizes).all(1)
        & (offsets[:, 1:].max(1) < inner * sizes / 2).all(1)
    )
    return np.where(agrees[:, None], tracked, found)
