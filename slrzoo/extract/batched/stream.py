"""Landmarks of one live source, in this process."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from slrzoo.errors import UserError
from slrzoo.extract.batched.networks import converted
from slrzoo.extract.batched.people import Found, Person, signs_too
from slrzoo.extract.batched.portable import cpu_backend
from slrzoo.extract.batched.scenes import Scenes
from slrzoo.extract.recipes import DEVICE, LIVE_RATE
from slrzoo.layouts import HOLISTIC
from slrzoo.workers import ahead

Tracked = tuple[float, np.ndarray, np.ndarray]
_REMEMBERED_SECONDS = 60


class LandmarkStream:
    """Gives `[543, 4]` a frame, of the person who signs now. `rate` is as in a recipe."""

    def __init__(self, face: bool = True, rate: float | None = LIVE_RATE) -> None:
        backend = cpu_backend(converted(), reduced=os.environ.get(DEVICE) != "cpu-fp32")
        self._scenes = Scenes(backend, 1, face, sparse=bool(rate))
        self._rate = rate or np.inf
        self.reset()

    def reset(self) -> None:
        self._scene = self._scenes.open(0, self._rate)
        self._signer = Person()
        self._points = np.full((len(HOLISTIC), 4), np.nan, np.float32)
        # Each frame's time, with how far the signer's hands travelled and how far everybody else's did.
        self._steps: deque[tuple[float, float, float]] = deque()

    def several_signers(self, start: float, end: float) -> bool:
        """Whether another person signed too between these times, within the last minute."""
        steps = np.array(self._steps).reshape(-1, 3)
        _, own, others = steps[(steps[:, 0] >= start) & (steps[:, 0] <= end)].sum(0)
        return signs_too(others, own)

    def _choose(self, found: Found, seconds: float) -> np.ndarray:
        found = {person: points for person, points in found.items() if person.real}
        busiest = max(found, key=lambda person: (person.recent, person.claim), default=self._signer)
        if self._signer not in found or busiest.takes_over(self._signer):
            self._signer = busiest
        own = self._signer.step if found else 0.0
        self._steps.append((seconds, own, sum(person.step for person in found) - own))
        while self._steps[0][0] < seconds - _REMEMBERED_SECONDS:
            self._steps.popleft()
        return found.get(self._signer, self._points * np.nan)

    def __call__(self, pixels: np.ndarray, seconds: float) -> np.ndarray:
        """A frame that is passed over gets the last one's landmarks."""
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8:
            raise UserError(
                f"A frame must be uint8 RGB [height, width, 3], not {pixels.dtype} {list(pixels.shape)}."
            )
        if self._scene.wants(seconds):
            self._points = self._choose(self._scenes.step([(self._scene, pixels, seconds)])[0], seconds)
        return self._points.copy()

    def overlapped(self, frames: Iterable[tuple[float, np.ndarray]], lead: int) -> Iterator[Tracked]:
        """The same landmarks, with another thread reading up to `lead` frames ahead."""
        with closing(ahead(frames, lead)) as coming:
            yield from ((seconds, pixels, self(pixels, seconds)) for seconds, pixels in coming)
