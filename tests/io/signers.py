"""A made-up signer with a whole pose, face and hands, and the forms that people store one in."""

import numpy as np

PARTS = {"pose": np.r_[:33], "face": np.r_[33:501], "left_hand": np.r_[501:522], "right_hand": np.r_[522:543]}
_LIPS = [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146]
# The left side, in shoulder widths from between the shoulders, y down.
_EYE = [(0.06, -0.66), (0.11, -0.66), (0.14, -0.66)]
_LIMBS = [
    (0.2, -0.62),
    (0.07, -0.45),
    (0.5, 0),
    (0.65, 0.82),
    (0.45, 0.3),
    (0.45, 0.15),
    (0.38, 0.13),
    (0.36, 0.2),
]
_LEGS = [(0.33, 1.36), (0.33, 2.4), (0.33, 3.4), (0.33, 3.5), (0.3, 3.7)]


def signer(seed=0, frames=12):
    """`[frames, 543, 3]` in a square picture."""
    random, flip = np.random.default_rng(seed), np.array([-1, 1])
    paired = [point * side for point in np.array(_LIMBS + _LEGS) for side in (1, flip)]
    pose = np.array([(0, -0.55), *_EYE, *(_EYE * flip), *paired])
    face = random.uniform([-0.2, -0.85], [0.2, -0.35], (468, 2))
    around = np.linspace(0, 2 * np.pi, len(_LIPS), endpoint=False)
    face[_LIPS] = np.c_[-0.07 * np.cos(around), -0.45 - 0.03 * np.sin(around)]
    hands = []
    for wrist in pose[15:17]:
        turn, hand = random.uniform(-1, 1), [wrist]
        for finger in range(5):
            way = np.array([np.sin(turn + 0.25 * finger), -np.cos(turn + 0.25 * finger)])
            steps = [0.22 if finger else 0.1, *(random.choice([-0.6, 1]) * np.array([0.09, 0.06, 0.05]))]
            hand += [wrist + way * reach for reach in np.cumsum(steps)]
        hands += hand
    points = np.pad(np.concatenate([pose, face, hands]), ((0, 0), (0, 1)), constant_values=-0.1)
    return (points + random.normal(0, 0.004, (frames, 543, 3))) * 0.3 + [0.5, 0.45, 0]


def arranged(landmarks, order, form="xyz", flat=True):
    """The parts in this order. `tutorial` has visibility for the pose alone, and `by axis` all x first."""
    seen = np.dstack([landmarks, landmarks[..., :1] * 0 + 0.9])
    values = {
        part: 4 if (form, part) == ("tutorial", "pose") else len(form) if form[0] == "x" else 3
        for part in order
    }
    blocks = [seen[:, PARTS[part], : values[part]] for part in order]
    if form == "by axis":
        return np.concatenate(blocks, 1).transpose(0, 2, 1).reshape(len(seen), -1)
    return np.concatenate(
        [b.reshape(len(b), -1) for b in blocks] if flat or form == "tutorial" else blocks, 1
    )
