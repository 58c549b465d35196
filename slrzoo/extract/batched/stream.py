"""Landmarks of one live source, in this process."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import cv2
import numpy as np

from slrzoo.errors import UserError
from slrzoo.extract.batched.cpu import CpuBackend
from slrzoo.extract.batched.networks import converted
from slrzoo.extract.batched.tracker import Tracker, joined
from slrzoo.extract.recipes import DEVICE
from slrzoo.workers import ahead

Tracked = tuple[float, np.ndarray, np.ndarray]
_SLOT = np.zeros(1, int)
# A body that moves under so many frame heights a second is not looked for again for so many seconds.
_SLOW, _TRUSTED = 0.3, 0.06


class LandmarkStream:
    """Gives `[543, 4]` a frame, as `Tracker.step` does but for two savings.

    A slow body, and any hand that it lacks, are looked for in every other frame. The face is found only
    while a hand shows.
    """

    def __init__(self, face: bool = True) -> None:
        cv2.setNumThreads(1)  # the stages fill the cores
        folder, reduced = converted(), os.environ.get(DEVICE) != "cpu-fp32"
        # No stage reads what a later one found, so each has a tracker to itself.
        self._bodies, self._hands, self._faces = (Tracker(CpuBackend(folder, reduced), 1) for _ in range(3))
        self._with_face = face
        self.reset()

    def reset(self) -> None:
        for tracker in (self._bodies, self._hands, self._faces):
            tracker.reset(0)
        self._last, self._found_at, self._slow = np.full((1, 1, 4), np.nan), -np.inf, False

    def _body(self, seconds: float, pixels: np.ndarray) -> tuple[Any, ...]:
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8:
            raise UserError(
                f"A frame must be uint8 RGB [height, width, 3], not {pixels.dtype} {list(pixels.shape)}."
            )
        passed = seconds - self._found_at
        if fresh := not (self._slow and passed < _TRUSTED):
            body = self._bodies.find_body(_SLOT, self._bodies.show([pixels]), [seconds])
            steps = np.linalg.norm((body - self._last)[..., :2], axis=2)[~(body[..., 3] < 0.5)]
            self._last, self._found_at = body, seconds
            self._slow = bool((steps < _SLOW * len(pixels) * passed).all())
        return seconds, pixels, self._last, fresh

    def _limbs(self, seconds: float, pixels: np.ndarray, body: np.ndarray, fresh: bool) -> tuple[Any, ...]:
        return seconds, pixels, body, self._hands.find_hands(_SLOT, self._hands.show([pixels]), body, fresh)

    def _whole(self, seconds: float, pixels: np.ndarray, body: np.ndarray, hands: np.ndarray) -> Tracked:
        sizes, wanted = self._faces.show([pixels]), self._with_face and np.isfinite(hands).any()
        face = self._faces.find_face(_SLOT, body) if wanted else np.nan
        return seconds, pixels, joined(sizes, body, hands, face)[0]

    def __call__(self, pixels: np.ndarray, seconds: float) -> np.ndarray:
        return self._whole(*self._limbs(*self._body(seconds, pixels)))[2]

    def overlapped(self, frames: Iterable[tuple[float, np.ndarray]], lead: int) -> Iterator[Tracked]:
        """The same landmarks, with each stage in its own thread and up to `lead` frames ahead of the next."""
        bodies = ahead((self._body(*frame) for frame in frames), lead)
        with closing(bodies), closing(ahead((self._limbs(*body) for body in bodies), lead)) as limbs:
            yield from (self._whole(*found) for found in limbs)
