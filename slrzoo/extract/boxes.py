"""The squares of a picture that hold the signer and each hand."""

import numpy as np

from slrzoo.io.clip import Clip

# The side of the crop, which is centred between the shoulders, in shoulder widths.
SIDE = 2.6
HAND_SIDE = 0.8  # the same for a hand


def signer_box(clip: Clip) -> tuple[np.ndarray, float]:
    """The centre and side of one square for the whole clip, in frame heights."""
    if shoulders := clip.shoulders():
        centre, width = shoulders
        return centre, SIDE * width
    assert clip.frame_size
    aspect = clip.frame_size[0] / clip.frame_size[1]
    return np.array([aspect / 2, 0.5]), max(aspect, 1)


def hand_boxes(clip: Clip) -> tuple[np.ndarray, float]:
    """The centres `[frames, hands, 2]`, which are NaN for a hand that is out of view, and one side."""
    layout = clip.own_layout()
    hands = np.stack([clip.landmarks[:, layout.indices(names), :2] for names in layout.hands], 1)
    centres = (hands.min(2) + hands.max(2)) / 2
    if clip.visibility is not None:  # where a hand's landmarks are lost, the body's still say where it is
        knuckles = layout.indices(["left_index", "right_index"])
        lost = np.isnan(centres) & (clip.visibility[:, knuckles, None] > 0.5)
        centres = np.where(lost, clip.landmarks[:, knuckles, :2], centres)
    if shoulders := clip.shoulders():
        return centres, HAND_SIDE * shoulders[1]
    return centres, 1.3 * float(np.nan_to_num(np.ptp(hands, axis=2)).max(initial=0.05))
