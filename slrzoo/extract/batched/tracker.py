"""The steps between Holistic's networks, for one frame each of many clips.

Each clip has a slot. What a clip lacks in a frame is NaN, which flows on and spares it the later networks.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from slrzoo.extract.batched import regions
from slrzoo.extract.batched.decoding import best_detection, refined, sigmoid
from slrzoo.extract.batched.networks import NETWORKS
from slrzoo.extract.batched.regions import UP, angle_of, around, grown, projected
from slrzoo.extract.batched.smoothing import OneEuro
from slrzoo.layouts import HANDS, HOLISTIC

_BODY, _HEAD, _FACE = (HOLISTIC.indices(HOLISTIC.parts[part]) for part in ("body", "head", "face"))
_HANDS = np.array([HOLISTIC.indices(HOLISTIC.parts[hand]) for hand in HANDS])
_PALMS = np.array(
    [HOLISTIC.indices(f"{side}_{name}" for name in ("wrist", "pinky", "index")) for side in ("left", "right")]
)
_EYES = HOLISTIC.indices(["right_eye", "left_eye"])
_MESH = HOLISTIC.subset(HOLISTIC.parts["face"])
_EYE_CORNERS = _MESH.indices(["face_33", "face_263"])
_HAND = HOLISTIC.subset(HOLISTIC.parts["left_hand"])
_KNUCKLES = _HAND.indices(
    f"left_hand_{finger}_finger_mcp" for finger in ("index", "middle", "middle", "ring")
)
# A hand's region goes by the joints that stay put as the fingers curl.
_FIRM = [n for n, name in enumerate(_HAND.points) if not name.endswith(("_tip", "_dip"))]
_HAND_DEPTH = 0.4  # the hand network's unit of depth, in crop pixels


class Backend(Protocol):
    def show(self, frames: Sequence[np.ndarray]) -> None:
        """Take the RGB frames that the next crops come from."""

    def run(self, network: str, frames: np.ndarray, matrices: np.ndarray) -> list[Any]:
        """The network's outputs for a crop of each of these frames, by number."""

    def take(self, heatmaps: Any, places: np.ndarray) -> np.ndarray:
        """Values of the flattened heatmaps, which stay on the backend's device."""


class Tracker:
    def __init__(self, backend: Backend, slots: int, face: bool = True) -> None:
        self.backend, self.with_face = backend, face
        self.times, self.body_regions = np.full(slots, np.nan), np.full((slots, 5), np.nan)
        self.visibility = np.full((slots, len(_BODY)), np.nan)
        self.hands, self.faces = (
            np.full((slots, *_HANDS.shape, 3), np.nan),
            np.full((slots, len(_FACE), 3), np.nan),
        )
        self.smooth_axis, self.smooth_body = (
            OneEuro(slots, (2, 2), 0.01, 10),
            OneEuro(slots, (len(_BODY), 3), 0.05, 80),
        )

    def reset(self, slot: int) -> None:
        """Give the slot to a new clip."""
        for state in (self.times, self.body_regions, self.visibility, self.hands, self.faces):
            state[slot] = np.nan

    def _run(self, network: str, frames: np.ndarray, crops: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        """Which rows have a crop, and the outputs for those."""
        rows = np.flatnonzero(np.isfinite(crops).all(1) & (crops[:, 2:4] > 0).all(1))
        if not len(rows):
            return rows, []
        return rows, self.backend.run(
            network, frames[rows], regions.matrices(crops[rows], NETWORKS[network].side)
        )

    def _points(
        self, network: str, frames: np.ndarray, crops: np.ndarray, shape: tuple[int, int], least: float = 0
    ) -> np.ndarray:
        """`[n, *shape]` in the frames' pixels, where they are detected or their presence passes `least`."""
        points, side = np.full((len(crops), *shape), np.nan), NETWORKS[network].side
        rows, outputs = self._run(network, frames, crops)
        if NETWORKS[network].detector and outputs:
            points[rows] = projected(best_detection(outputs[0], outputs[1], side), crops[rows], side)
        elif outputs:
            points[rows] = projected(outputs[0].reshape(-1, *shape), crops[rows], side)
            if len(outputs) > 1:
                points[rows[outputs[1].ravel() <= least]] = np.nan
        return points

    def show(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        """Take the frames to look in. Gives their `sizes`: width and height."""
        self.backend.show(frames)
        return np.array([frame.shape[1::-1] for frame in frames], float)

    def find_body(self, slots: np.ndarray, sizes: np.ndarray, times: Sequence[float]) -> np.ndarray:
        """`[n, 33, 4]` in pixels, with the visibility last."""
        seconds, self.times[slots] = np.maximum(times - self.times[slots], 1e-3), times
        frames, crops, side = np.arange(len(slots)), self.body_regions[slots], NETWORKS["pose"].side

        def square(axis: np.ndarray) -> np.ndarray:
            return around(axis[:, 0], axis[:, 1], angle_of(axis[:, 0], axis[:, 1], UP))

        if len(lost := np.flatnonzero(np.isnan(crops[:, 0]))):
            whole = grown(np.column_stack([sizes[lost] / 2, sizes[lost], np.zeros(len(lost))]), 1)
            crops[lost] = grown(square(self._points("pose_detector", lost, whole, (4, 2))), 1.25)
        # After the body come two points on its axis, which place the next frame's crop.
        points = np.full((len(slots), len(_BODY) + 2, 4), np.nan)
        rows, outputs = self._run("pose", frames, crops)
        if outputs:
            raw = outputs[0].reshape(len(rows), -1, 5)[:, : points.shape[1], :4].astype(float)
            raw[..., :2] = refined(raw[..., :2], lambda places: self.backend.take(outputs[2], places), side)
            points[rows] = projected(raw, crops[rows], side)
            points[rows[outputs[1].ravel() <= 0.5]] = np.nan
        body, axis = points[:, :-2], points[:, -2:, :2]
        scales = square(axis)[:, 2]
        self.body_regions[slots] = grown(square(self.smooth_axis(slots, axis, seconds, scales)), 1.25)
        seen, before = sigmoid(body[..., 3]), self.visibility[slots]
        self.visibility[slots] = seen = np.where(np.isnan(before), seen, 0.9 * before + 0.1 * seen)
        return np.dstack([self.smooth_body(slots, body[..., :3], seconds, scales), seen])

    def find_hands(
        self, slots: np.ndarray, sizes: np.ndarray, body: np.ndarray, new: bool = True
    ) -> np.ndarray:
        """Without `new`, only the hands of the last frame are followed."""
        frames, last = np.arange(len(slots)).repeat(2), self.hands[slots].reshape(-1, _HANDS.shape[1], 3)
        wrist, pinky, index = body[:, _PALMS].reshape(-1, 3, 4).transpose(1, 0, 2)
        middle = (2 * index + pinky) / 3
        rough = grown(around(middle, wrist, angle_of(wrist, middle, UP)), 2.7, 0.1)
        rough[~(wrist[:, 3] > 0.1) | (np.isnan(last[:, 0, 0]) & (not new))] = np.nan
        centre, rim = self._points("recrop", frames, rough, (2, 2)).transpose(1, 0, 2)
        found = grown(around(centre, rim, angle_of(centre, rim, -UP)), 1, 0.1)
        tracked = grown(
            regions.tightest(last[:, _FIRM], angle_of(last[:, 0], last[:, _KNUCKLES].mean(1), UP)), 2, 0.1
        )
        crops = regions.followed(tracked, last, found, 40, 0.2, 0.4, 0.9)
        # The hand network costs most, and finds nothing in a crop whose centre is out of view.
        crops[((crops[:, :2] < 0) | (crops[:, :2] > sizes[frames])).any(1)] = np.nan
        hands = self._points("hand", frames, crops, (_HANDS.shape[1], 3), 0.5) / [1, 1, _HAND_DEPTH]
        self.hands[slots] = hands = hands.reshape(len(slots), *_HANDS.shape, 3)
        return hands

    def find_face(self, slots: np.ndarray, body: np.ndarray) -> np.ndarray:
        frames, last = np.arange(len(slots)), self.faces[slots]

        def bounds(points: np.ndarray, level: np.ndarray) -> np.ndarray:
            return regions.bounding(points, angle_of(level[:, 0], level[:, 1], 0))

        marks = self._points(
            "face_detector", frames, grown(bounds(body[:, _HEAD], body[:, _EYES]), 3), (6, 2)
        )
        tracked = grown(bounds(last, last[:, _EYE_CORNERS]), 1.5, square=False)
        crops = regions.followed(tracked, last, grown(bounds(marks, marks), 2), 15, 0.1, 0.3, 0.8)
        self.faces[slots] = faces = self._points("face", frames, crops, (len(_FACE), 3))
        return faces

    def step(self, slots: Sequence[int], frames: Sequence[np.ndarray], times: Sequence[float]) -> np.ndarray:
        """`[n, 543, 4]` for the next RGB frame of each slot: x, y and z in frame heights, and visibility."""
        chosen, sizes = np.array(slots), self.show(frames)
        body = self.find_body(chosen, sizes, times)
        hands = self.find_hands(chosen, sizes, body)
        return joined(sizes, body, hands, self.find_face(chosen, body) if self.with_face else np.nan)


def joined(sizes: np.ndarray, body: np.ndarray, hands: np.ndarray, faces: np.ndarray | float) -> np.ndarray:
    points = np.full((len(body), len(HOLISTIC), 4), np.nan, np.float32)
    points[:, _BODY], points[:, _HANDS, :3], points[:, _FACE, :3] = body, hands, faces
    points[..., :3] /= sizes[:, 1, None, None]
    return points
