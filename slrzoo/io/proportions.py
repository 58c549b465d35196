"""How far a signer is stretched sideways, by the proportions of bodies and hands.

`tools/aspect.py fit` gives the numbers, from WLASL100's training clips.
"""

import numpy as np

from slrzoo.io.clip import Clip

# Spans by axis (0 across, 1 down) and ends, with the log of their usual length in shoulder widths.
BODY = {
    (0, "left_shoulder", "right_shoulder"): 0.0,
    (0, "left_ear", "right_ear"): -0.93,
    (1, "left_eye right_eye", "mouth_left mouth_right"): -1.57,
    (1, "left_eye right_eye", "left_shoulder right_shoulder"): -0.42,
    (1, "left_shoulder right_shoulder", "left_hip right_hip"): 0.31,
    (1, "left_shoulder right_shoulder", "left_elbow right_elbow"): -0.19,
}
_HAND_BONES = [
    ("wrist", "index_finger_mcp"),
    ("wrist", "middle_finger_mcp"),
    ("wrist", "pinky_mcp"),
    ("index_finger_mcp", "pinky_mcp"),
    ("thumb_cmc", "index_finger_mcp"),
    ("thumb_cmc", "pinky_mcp"),
    ("wrist", "thumb_cmc"),
    ("thumb_cmc", "thumb_mcp"),
    ("thumb_mcp", "thumb_ip"),
    ("index_finger_mcp", "index_finger_pip"),
    ("middle_finger_mcp", "middle_finger_pip"),
    ("pinky_mcp", "pinky_pip"),
]
# The logs of the later bones' usual lengths, in lengths of the first.
_HAND_MEAN = [-0.05, -0.05, -0.33, -0.4, -0.12, -0.81, -0.86, -1.1, -0.74, -0.73, -1.05]
# The Cholesky factor of the inverse of their covariance.
_HAND_WHITENING = [
    [43.3],
    [-17.1, 16.3],
    [1.6, 2.3, 5.4],
    [-7.1, 4.5, 5.3, 10.4],
    [3.9, -11.1, -4.2, -2.0, 5.7],
    [-0.6, 4.1, 1.9, 2.8, -0.5, 6.5],
    [0.7, 2.1, 0.0, 4.5, 0.1, -3.0, 12.8],
    [1.0, -1.6, 0.1, -0.4, -1.9, -0.5, -9.1, 6.1],
    [1.3, -0.7, 0.9, 0.2, -0.7, -0.2, -0.3, -3.2, 8.3],
    [-0.4, -0.2, -0.7, 0.4, 0.7, 0.5, 1.1, 1.7, -5.9, 5.8],
    [0.6, -0.5, 0.2, -0.6, -0.5, -0.2, -0.5, -1.2, 0.7, -4.3, 3.4],
]
# MediaPipe understates a hand's depth: bones keep their lengths best with z doubled.
_DEPTH_GAIN = 2
_FRAMES = 32


def _points(clip: Clip, names: list[str]) -> np.ndarray:
    """`[frames, points, 3]` of some of the frames that show all these points."""
    layout = clip.own_layout()
    if not all(name in layout.index for name in names):
        return np.empty((0, len(names), 3))
    points = clip.landmarks[:, layout.indices(names)]
    points = points[~np.isnan(points[..., 0]).any(1)]
    return points[:: len(points) // _FRAMES + 1]


def body_span(clip: Clip, start: str, end: str) -> np.ndarray:
    """The usual (x, y) from the middle of the points `start` to that of the points `end`; NaN if unseen."""
    index, names = clip.own_layout().index, [*start.split(), *end.split()]
    if not all(name in index for name in names):
        return np.full(2, np.nan)
    first, last = len(start.split()), len(end.split())
    spans = (
        np.array([-1 / first] * first + [1 / last] * last) @ clip.landmarks[:, [index[n] for n in names], :2]
    )
    spans.sort(0)  # NaN last
    return spans[np.isfinite(spans[:, 0]).sum() // 2]


def body_spans(clip: Clip) -> np.ndarray:
    """The log of the length of each span of BODY."""
    return np.log([abs(body_span(clip, start, end)[axis]) or np.nan for axis, start, end in BODY])


def by_body(clip: Clip) -> tuple[float, float] | None:
    """The log of the factor that x needs, and its standard error."""
    excess = body_spans(clip) - list(BODY.values())
    across, down = (excess[np.isfinite(excess) & [key[0] == axis for key in BODY]] for axis in (0, 1))
    if not len(across) or len(down) < 2:
        return None
    # Raised elbows or guessed hips put one span far out.
    return float(np.median(down) - across.mean()), 0.055 if len(across) + len(down) > 4 else 0.08


def hand_bones(clip: Clip, factors: np.ndarray) -> np.ndarray:
    """`[factors, hands, bones]`: logs of lengths over the first bone's, with x and z times each factor."""
    names = [name for bone in _HAND_BONES for name in bone]
    ends = np.concatenate(
        [_points(clip, [f"{side}_hand_{name}" for name in names]) for side in ("left", "right")]
    )
    x, y, z = ((ends[:, ::2] - ends[:, 1::2]) ** 2).transpose(2, 0, 1)
    lengths = np.log(factors[:, None, None] ** 2 * (x + _DEPTH_GAIN**2 * z) + y + 1e-8) / 2
    return lengths[..., 1:] - lengths[..., :1]


def by_hands(clip: Clip) -> tuple[float, float] | None:
    """As `by_body`: the factor under which the bones, as the hands turn, have their usual lengths."""
    logs = np.linspace(-0.8, 0.8, 33)
    bones = hand_bones(clip, np.exp(logs))
    if bones.shape[1] < 8 or not np.nan_to_num(clip.landmarks[..., 2]).any():
        return None
    whitening = np.array([row + [0] * (len(_HAND_MEAN) - len(row)) for row in _HAND_WHITENING])
    distances = (((bones - _HAND_MEAN) @ whitening) ** 2).sum(2)
    best = np.log(4 + distances).sum(1).argmin()
    # What is far from a hand under every factor says nothing.
    return (float(logs[best]), 0.13) if np.median(distances[best]) < 4 * len(_HAND_MEAN) else None
