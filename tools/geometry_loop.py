"""The geometry paper's equations as a plain loop: the reference for the tests and for geometry_speed.py."""

import math
from itertools import combinations

import numpy as np

from slrzoo.layouts import Layout


def pooled_by_loop(clip: np.ndarray, layout: Layout) -> dict[str, np.ndarray]:
    """The mean, sum, minimum, maximum and deviation of distances, angles and bone directions."""
    bones = [layout.indices(bone) for bone in layout.bones]
    corners = [
        (sum(a) - joint, joint, sum(b) - joint)
        for a, b in combinations(bones, 2)
        for joint in a
        if joint in b
    ]
    rows = {"distances": [], "angles": [], "bones": []}
    for points in clip.tolist():
        rows["distances"].append([math.dist(a, b) for a, b in combinations(points, 2)])
        angles = []
        for i, j, k in corners:
            (xi, yi, _), (xj, yj, _), (xk, yk, _) = points[i], points[j], points[k]
            angles.append(
                math.remainder(math.atan2(yj - yi, xj - xi) - math.atan2(yk - yj, xk - xj), math.tau)
            )
        rows["angles"].append(angles)
        rows["bones"].append(
            [
                (points[b][axis] - points[a][axis]) / (math.dist(points[a], points[b]) + 1e-6)
                for axis in range(3)
                for a, b in bones
            ]
        )
    statistics = (np.mean, np.sum, np.min, np.max, np.std)
    return {
        name: np.concatenate([pool(values, axis=0) for pool in statistics]) for name, values in rows.items()
    }
