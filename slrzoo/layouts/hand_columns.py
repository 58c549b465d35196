"""The 6,454 columns of the `hand_shape` stream."""

DETECTORS = ("orb", "akaze", "sift", "brisk")
SLOTS, FINGERTIPS = 200, 5
MOTIONS = ("dx", "dy", "vx", "vy", "ax", "ay", "angular_velocity", "angular_acceleration")
SHAPES = ("horizontal_symmetry", "vertical_symmetry", "compactness", "convexity", "smoothness", "uniqueness")

GROUPS: dict[str, list[str]] = {
    **{name: [f"{name}_{slot}_{value}" for slot in range(SLOTS) for value in MOTIONS] for name in DETECTORS},
    "fingertips": [f"fingertip_{slot}_{value}" for slot in range(FINGERTIPS) for value in MOTIONS],
    "centroid": [f"centroid_{value}" for value in MOTIONS],
    "shape": list(SHAPES),
}
COLUMNS = [name for names in GROUPS.values() for name in names]
