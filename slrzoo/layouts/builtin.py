"""The layouts of MediaPipe Holistic, Kinect, OpenPose, COCO-WholeBody and bare hands."""

from dataclasses import replace
from itertools import pairwise

from slrzoo.layouts.layout import HANDS, Layout, Names, other_side


def _names(text: str) -> Names:
    return tuple(text.split())


def _side(side: str, text: str) -> Names:
    return tuple(f"{side}_{name}" for name in text.split())


def _both(text: str) -> Names:
    """Left and right of each name in turn."""
    return tuple(f"{side}_{name}" for name in text.split() for side in ("left", "right"))


def _chains(*chains: str) -> tuple[Names, ...]:
    """Bones along each chain of points, and along its mirror image."""
    bones = [bone for chain in chains for bone in pairwise(chain.split())]
    bones += [(other_side(start), other_side(end)) for start, end in bones]
    return tuple({frozenset(bone): bone for bone in bones}.values())


def _face(*numbers: int) -> Names:
    return tuple(f"face_{number}" for number in numbers)


def _face_pairs(one_side: list[int], opposite: list[int]) -> tuple[Names, ...]:
    return tuple(zip(_face(*one_side), _face(*opposite), strict=True))


_FINGERS = ["thumb_cmc thumb_mcp thumb_ip thumb_tip"] + [
    " ".join(f"{finger}_{joint}" for joint in ("mcp", "pip", "dip", "tip"))
    for finger in ("index_finger", "middle_finger", "ring_finger", "pinky")
]
_HAND_PARTS = {hand: _side(hand, " ".join(["wrist", *_FINGERS])) for hand in HANDS}
_HAND_KEYS = (
    "wrist thumb_tip index_finger_mcp index_finger_tip middle_finger_tip ring_finger_tip pinky_mcp pinky_tip"
)

TWO_HANDS = Layout(
    name="hands",
    points=sum(_HAND_PARTS.values(), ()),
    parts=_HAND_PARTS,
    bones=_chains(*(" ".join(_side("left_hand", f"wrist {finger}")) for finger in _FINGERS)),
    pointers=_both("hand_index_finger_tip"),
    key_points=_side("left_hand", _HAND_KEYS) + _side("right_hand", _HAND_KEYS),
)
# It holds either hand. Its points have the right hand's names, so that a video maps onto it.
ONE_HAND = replace(TWO_HANDS.subset(_HAND_PARTS["right_hand"]), name="hand")

_EYE = "eye_inner eye eye_outer"
_HEAD = ("nose", *_side("left", _EYE), *_side("right", _EYE), *_both("ear"), "mouth_left", "mouth_right")
_POSE = _HEAD + _both("shoulder elbow wrist pinky index thumb hip knee ankle heel foot_index")
_MESH = _face(*range(468))
_OUTER_LIPS = _face(61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146)

HOLISTIC = Layout(
    name="holistic",
    points=_POSE + _MESH + TWO_HANDS.points,
    parts={"body": _POSE, "head": _HEAD, "face": _MESH, "mouth": _OUTER_LIPS, **_HAND_PARTS},
    bones=_chains(
        "nose left_eye_inner left_eye left_eye_outer left_ear",
        "mouth_left mouth_right",
        "right_shoulder left_shoulder left_elbow left_wrist left_pinky left_index left_wrist left_thumb",
        "left_shoulder left_hip left_knee left_ankle left_heel left_foot_index left_ankle",
        "left_hip right_hip",
    )
    + tuple(pairwise(_OUTER_LIPS + _OUTER_LIPS[:1]))
    + TWO_HANDS.bones,
    pairs=_face_pairs([61, 185, 40, 39, 37, 146, 91, 181, 84], [291, 409, 270, 269, 267, 375, 321, 405, 314]),
    shoulders=_both("shoulder"),
    pointers=TWO_HANDS.pointers,
    key_points=(
        *_names("nose mouth_left mouth_right"),
        *_both("eye ear shoulder elbow wrist"),
        *_face(61, 39, 0, 269, 291, 321, 314, 17, 84, 91),
        *TWO_HANDS.key_points,
    ),
)


def _kinect(name: str, spine: str, extra: Names, chains: list[str], hand: str) -> Layout:
    arms = _side("left", "shoulder elbow wrist hand") + _side("right", "shoulder elbow wrist hand")
    legs = _side("left", "hip knee ankle foot") + _side("right", "hip knee ankle foot")
    points = _names(spine) + arms + legs + extra
    hands = {"left_hand": _side("left", hand), "right_hand": _side("right", hand)}
    body = tuple(point for point in points if point not in _both(hand))
    return Layout(
        name=name,
        points=points,
        parts={"body": body, **hands},
        bones=_chains(
            *chains,
            "left_shoulder left_elbow left_wrist left_hand",
            "left_hip left_knee left_ankle left_foot",
        ),
        shoulders=_both("shoulder"),
        pointers=_both("hand"),
        key_points=tuple(point for point in points if point not in legs),
        up="y",
        depth="metric",
    )


KINECT_V1 = _kinect(
    "kinect_v1",
    spine="hip_center spine shoulder_center head",
    extra=(),
    chains=["left_hip hip_center spine shoulder_center head", "shoulder_center left_shoulder"],
    hand="wrist hand",
)
KINECT_V2 = _kinect(
    "kinect_v2",
    spine="spine_base spine_mid neck head",
    extra=("spine_shoulder", *_side("left", "hand_tip thumb"), *_side("right", "hand_tip thumb")),
    chains=[
        "left_hip spine_base spine_mid spine_shoulder neck head",
        "spine_shoulder left_shoulder",
        "left_hand left_hand_tip",
        "left_wrist left_thumb",
    ],
    hand="wrist hand hand_tip thumb",
)

_BODY_25 = _names(
    "nose neck right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist mid_hip "
    "right_hip right_knee right_ankle left_hip left_knee left_ankle right_eye left_eye right_ear left_ear "
    "left_big_toe left_small_toe left_heel right_big_toe right_small_toe right_heel"
)
OPENPOSE_BODY = Layout(
    name="openpose_body",
    points=_BODY_25,
    parts={"body": _BODY_25, "head": ("nose", *_both("eye ear"))},
    bones=_chains(
        "mid_hip neck nose left_eye left_ear",
        "neck left_shoulder left_elbow left_wrist",
        "mid_hip left_hip left_knee left_ankle left_big_toe left_small_toe",
        "left_ankle left_heel",
    ),
    shoulders=_both("shoulder"),
    pointers=_both("wrist"),
    key_points=("nose", "neck", *_both("eye ear shoulder elbow wrist")),
    depth="none",
)
_FACE_70, _LIPS_12 = _face(*range(70)), _face(*range(48, 60))
OPENPOSE = replace(
    OPENPOSE_BODY,
    name="openpose",
    points=_BODY_25 + _FACE_70 + TWO_HANDS.points,
    parts={**OPENPOSE_BODY.parts, "face": _FACE_70, "mouth": _LIPS_12, **_HAND_PARTS},
    bones=OPENPOSE_BODY.bones + tuple(pairwise(_LIPS_12 + _LIPS_12[:1])) + TWO_HANDS.bones,
    pairs=_face_pairs([48, 49, 50, 59, 58], [54, 53, 52, 55, 56]),
    pointers=TWO_HANDS.pointers,
    key_points=OPENPOSE_BODY.key_points + _LIPS_12 + TWO_HANDS.key_points,
)

_COCO_BODY = (
    "nose",
    *_both("eye ear shoulder elbow wrist hip knee ankle"),
    *_side("left", "big_toe small_toe heel"),
    *_side("right", "big_toe small_toe heel"),
)
_COCO = OPENPOSE.subset(_COCO_BODY + _FACE_70[:68] + TWO_HANDS.points)
COCO_WHOLEBODY = replace(
    _COCO,
    name="coco_wholebody",
    points=_COCO_BODY + _FACE_70[:68] + TWO_HANDS.points,
    parts={**_COCO.parts, "body": _COCO_BODY},
    bones=_COCO.bones + _chains("right_shoulder left_shoulder left_hip right_hip"),
)

BUILTIN = {
    layout.name: layout
    for layout in (
        HOLISTIC,
        TWO_HANDS,
        ONE_HAND,
        KINECT_V1,
        KINECT_V2,
        OPENPOSE,
        OPENPOSE_BODY,
        COCO_WHOLEBODY,
    )
}
# MediaPipe's parts by its own names, in Holistic's order.
MEDIAPIPE_PARTS = {"pose": _POSE, "face": _MESH, **_HAND_PARTS}
