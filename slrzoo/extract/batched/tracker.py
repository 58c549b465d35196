"""The steps between Holistic's networks, for many people in many frames at once.

Each person has a slot. What a person lacks is NaN, which flows on and spares it the later networks.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from slrzoo.extract.batched import regions
from slrzoo.extract.batched.decoding import detections, refined, sigmoid
from slrzoo.extract.batched.networks import NETWORKS
from slrzoo.extract.batched.regions import UP, angle_of, around, grown, projected
from slrzoo.extract.batched.smoothing import OneEuro
from slrzoo.layouts import HANDS, HOLISTIC

_BODY, _HEAD, _FACE = (HOLISTIC.indices(HOLISTIC.parts[part]) for part in ("body", "head", "face"))
_HANDS = np.array([HOLISTIC.indices(HOLISTIC.parts[hand]) for hand in HANDS])
_SIDES = ("left", "right")
# The body's own four points on each hand.
_PALMS = np.array(
    [HOLISTIC.indices(f"{side}_{name}" for name in ("wrist", "pinky", "index", "thumb")) for side in _SIDES]
)
_ELBOWS = HOLISTIC.indices(f"{side}_elbow" for side in _SIDES)
_EYES = HOLISTIC.indices(["right_eye", "left_eye"])
_MESH = HOLISTIC.subset(HOLISTIC.parts["face"])
_EYE_CORNERS = _MESH.indices(["face_33", "face_263"])
_HAND = HOLISTIC.subset(HOLISTIC.parts["left_hand"])
_KNUCKLES = _HAND.indices(
    f"left_hand_{finger}_finger_mcp" for finger in ("index", "middle", "middle", "ring")
)
_PALM = _HAND.indices(f"left_hand_{name}" for name in ("wrist", "pinky_mcp", "index_finger_mcp", "thumb_mcp"))
_ELBOW_SHARE = 0.25  # of the wrist's movement
_MOMENTUM = 0.8  # the share of its last step that a hand is expected to take again
# A hand's region goes by the joints that stay put as the fingers curl.
_FIRM = [n for n, name in enumerate(_HAND.points) if not name.endswith(("_tip", "_dip"))]
# Below these shares of the frame's height, a hand is all but never found again, or found anew.
_LOWEST, _LOWEST_NEW = 0.95, 0.9
_HAND_DEPTH = 0.4  # the hand network's unit of depth, in crop pixels


class Backend(Protocol):
    def show(self, frames: Sequence[np.ndarray]) -> None:
        """Take the RGB frames that the next crops come from."""

    def run(self, network: str, frames: np.ndarray, matrices: np.ndarray) -> list[Any]:
        """The network's outputs for a crop of each of these frames, by number."""

    def take(self, heatmaps: Any, places: np.ndarray) -> np.ndarray:
        """Values of the flattened heatmaps, which stay on the backend's device."""


def _square(axis: np.ndarray) -> np.ndarray:
    """About a body, from the two points on its axis."""
    return around(axis[:, 0], axis[:, 1], angle_of(axis[:, 0], axis[:, 1], UP))


def _level(points: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    return regions.bounding(points, angle_of(eyes[:, 0], eyes[:, 1], 0))


def hand_regions(hands: np.ndarray) -> np.ndarray:
    """Where to look next for each of `[n, 21, 3]`."""
    angles = angle_of(hands[:, 0], hands[:, _KNUCKLES].mean(1), UP)
    return grown(regions.tightest(hands[:, _FIRM], angles), 2, 0.1)


class Tracker:
    """Keeps each slot's last `bodies`, `hands` and `faces`, in pixels. `frames` number the shown frames."""

    def __init__(self, backend: Backend, slots: int, sparse: bool = False, lite: bool = False) -> None:
        self.backend, self.sparse, self._hand = backend, sparse, "hand_lite" if lite else "hand"
        self.times, self.body_regions = np.full(slots, np.nan), np.full((slots, 5), np.nan)
        self.bodies = np.full((slots, len(_BODY), 4), np.nan)  # with the visibility last
        self.hands = np.full((slots, *_HANDS.shape, 3), np.nan)
        self.faces = np.full((slots, len(_FACE), 3), np.nan)
        self.steps = np.zeros((slots, len(_HANDS), 2))  # how far each hand last moved
        self.smooth_axis = OneEuro(slots, (2, 2), 0.01, 10)
        self.smooth_body = OneEuro(slots, (len(_BODY), 3), 0.05, 80)

    def begin(self, slot: int, detection: np.ndarray) -> None:
        """Give the slot to a person whom the pose detector found."""
        for state in (self.times, self.bodies, self.hands, self.faces):
            state[slot] = np.nan
        self.body_regions[slot] = grown(_square(detection[None, 2:]), 1.25)[0]

    def show(self, frames: Sequence[np.ndarray]) -> None:
        """Take the RGB frames to look in."""
        self.backend.show(frames)
        self.sizes = np.array([frame.shape[1::-1] for frame in frames], float)

    def _run(self, network: str, frames: np.ndarray, crops: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        """Which rows have a crop, and the outputs for those."""
        rows = np.flatnonzero(np.isfinite(crops).all(1) & (crops[:, 2:4] > 0).all(1))
        if not len(rows):
            return rows, []
        return rows, self.backend.run(
            network, frames[rows], regions.matrices(crops[rows], NETWORKS[network].side)
        )

    def detect(
        self, network: str, frames: np.ndarray, crops: np.ndarray, most: int = 1, least: float = 0.5
    ) -> np.ndarray:
        """The `detections` in each crop, in the frames' pixels."""
        side = NETWORKS[network].side
        rows, outputs = self._run(network, frames, crops)
        if not outputs:
            return np.full((len(crops), most, 4, 2), np.nan)
        inside = detections(outputs[0], outputs[1], side, most, least)
        found = np.full((len(crops), *inside.shape[1:]), np.nan)
        found[rows] = projected(inside.reshape(len(rows), -1, 2), crops[rows], side).reshape(inside.shape)
        return found

    def _points(
        self, network: str, frames: np.ndarray, crops: np.ndarray, shape: tuple[int, int], least: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """`[n, *shape]` in the frames' pixels where their presence passes `least`, and the last output."""
        points, last = np.full((len(crops), *shape), np.nan), np.full(len(crops), np.nan)
        rows, outputs = self._run(network, frames, crops)
        if outputs:
            points[rows] = projected(outputs[0].reshape(-1, *shape), crops[rows], NETWORKS[network].side)
        if len(outputs) > 1:
            points[rows[outputs[1].ravel() <= least]], last[rows] = np.nan, outputs[-1].ravel()
        return points, last

    def hands_in(self, frames: np.ndarray, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[n, 21, 3]`, and the chance that each is a right hand."""
        hands, right = self._points(self._hand, frames, crops, (_HANDS.shape[1], 3), 0.5)
        return hands / [1, 1, _HAND_DEPTH], right

    def find_bodies(
        self, slots: np.ndarray, frames: np.ndarray, times: np.ndarray, least: np.ndarray
    ) -> None:
        """A body is lost unless its presence passes its `least`."""
        seconds, self.times[slots] = np.maximum(times - self.times[slots], 1e-3), times
        crops, side = self.body_regions[slots], NETWORKS["pose"].side
        # After the body come two points on its axis, which place the next frame's crop.
        points = np.full((len(slots), len(_BODY) + 2, 4), np.nan)
        rows, outputs = self._run("pose", frames, crops)
        if outputs:
            raw = outputs[0].reshape(len(rows), -1, 5)[:, : points.shape[1], :4].astype(float)
            raw[..., :2] = refined(raw[..., :2], lambda places: self.backend.take(outputs[2], places), side)
            points[rows] = projected(raw, crops[rows], side)
            points[rows[outputs[1].ravel() <= least[rows]]] = np.nan
        body, axis = points[:, :-2], points[:, -2:, :2]
        scales = _square(axis)[:, 2]
        self.body_regions[slots] = grown(_square(self.smooth_axis(slots, axis, seconds, scales)), 1.25)
        seen, before = sigmoid(body[..., 3]), self.bodies[slots, :, 3]
        # Visibility moves a tenth of the way in a frame, or in each 1/25 s where frames were passed over.
        kept = 0.9 ** np.maximum(25 * seconds, 1)[:, None] if self.sparse else 0.9
        seen = np.where(np.isnan(before), seen, kept * before + (1 - kept) * seen)
        self.bodies[slots] = np.dstack([self.smooth_body(slots, body[..., :3], seconds, scales), seen])

    def _hands_near(self, slots: np.ndarray, frames: np.ndarray, palms: np.ndarray) -> np.ndarray:
        """`[n, 2, 21, 3]` from a guess at each hand's wrist, pinky and index knuckle."""
        if np.isnan(palms[..., 0]).all():  # as in most frames of a signer at rest
            return np.full_like(self.hands[slots], np.nan)
        frames, last = frames.repeat(2), self.hands[slots].reshape(-1, _HANDS.shape[1], 3)
        wrist, pinky, index = palms.reshape(-1, *palms.shape[2:]).transpose(1, 0, 2)
        middle = (2 * index + pinky) / 3
        rough = grown(around(middle, wrist, angle_of(wrist, middle, UP)), 2.7, 0.1)
        centre, rim = self._points("recrop", frames, rough, (2, 2))[0].transpose(1, 0, 2)
        found = grown(around(centre, rim, angle_of(centre, rim, -UP)), 1, 0.1)
        crops = regions.followed(hand_regions(last), last, found, 40, 0.2, 0.4, 0.9)
        # The hand network costs most, and finds nothing in a crop whose centre is out of view.
        crops[((crops[:, :2] < 0) | (crops[:, :2] > self.sizes[frames])).any(1)] = np.nan
        hands = self.hands_in(frames, crops)[0]
        steps = np.nan_to_num(hands - last)[:, _PALM, :2].mean(1).reshape(-1, 2, 2)
        self.steps[slots] = np.where(np.isfinite(palms[:, :, :1, 0]), steps, self.steps[slots])
        return hands.reshape(len(slots), *_HANDS.shape, 3)

    def find_hands(self, slots: np.ndarray, frames: np.ndarray, wanted: np.ndarray) -> None:
        """Look for the `wanted` hands, `[n, 2]`, where the body has them."""
        palms = self.bodies[slots][:, _PALMS[:, :3]]
        if self.sparse:
            lowest = np.where(np.isnan(self.hands[slots, :, 0, 0]), _LOWEST_NEW, _LOWEST)
            palms[palms[:, :, 1:, 1].mean(2) > lowest * self.sizes[frames, 1:]] = np.nan
        palms[~(wanted & (palms[:, :, 0, 3] > 0.1))] = np.nan
        found = self._hands_near(slots, frames, palms)
        self.hands[slots] = np.where(wanted[..., None, None], found, self.hands[slots])

    def follow_hands(self, slots: np.ndarray, frames: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Look for the `wanted` hands where they were, and move the arms with them. Gives which are lost."""
        last, bodies = self.hands[slots], self.bodies[slots]
        palms = np.where(wanted[..., None, None], bodies[:, _PALMS[:, :3]], np.nan)
        palms[..., :2] += _MOMENTUM * self.steps[slots, :, None]
        hands = self._hands_near(slots, frames, palms)
        found = np.isfinite(hands[:, :, 0, 0])
        steps = np.nan_to_num(hands - last)[..., :2]
        bodies[:, _PALMS, :2] += steps[:, :, _PALM]
        bodies[:, _ELBOWS, :2] += _ELBOW_SHARE * steps[:, :, 0]
        self.bodies[slots], self.hands[slots] = bodies, np.where(found[..., None, None], hands, last)
        return wanted & ~found

    def detect_faces(self, slots: np.ndarray, frames: np.ndarray, least: float = 0.5) -> np.ndarray:
        """The keypoints of the face on each body's head."""
        bodies = self.bodies[slots]
        heads = grown(_level(bodies[:, _HEAD], bodies[:, _EYES]), 3)
        return self.detect("face_detector", frames, heads, least=least)[:, 0, 2:]

    def find_faces(self, slots: np.ndarray, frames: np.ndarray, detect: np.ndarray) -> None:
        """Follow the last faces. For those to `detect`, the detector checks them or begins them."""
        last, marks = self.faces[slots], self.detect_faces(slots[detect], frames[detect])
        crops = grown(_level(last, last[:, _EYE_CORNERS]), 1.5, square=False)
        found = grown(_level(marks, marks), 2)
        crops[detect] = regions.followed(crops[detect], last[detect], found, 15, 0.1, 0.3, 0.8)
        self.faces[slots] = self._points("face", frames, crops, (len(_FACE), 3))[0]


def joined(
    height: float, body: np.ndarray | float, hands: np.ndarray, face: np.ndarray | float
) -> np.ndarray:
    """`[543, 4]`: x, y and z in frame heights, and visibility."""
    points = np.full((len(HOLISTIC), 4), np.nan, np.float32)
    points[_BODY], points[_HANDS, :3], points[_FACE, :3] = body, hands, face
    points[:, :3] /= height
    return points
