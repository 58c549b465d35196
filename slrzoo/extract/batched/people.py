"""Who signs, among the people in a picture. Units are each person's own shoulder widths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from slrzoo.layouts import HANDS, HOLISTIC

SHOULDERS = HOLISTIC.indices(HOLISTIC.shoulders)
_HANDS = np.array([HOLISTIC.indices(HOLISTIC.parts[hand]) for hand in HANDS])
# A hand whose top is so far below the shoulders is down, and its movement counts for less.
_DOWN, _DOWN_WEIGHT = 1.1, 0.25
# A hand has moved once a point of it is _STEP from where it was. A jump counts for no more than _LEAP.
_STEP, _LEAP = 0.15, 0.6
# Another person signs too if their hands travel so far, and that is such a share of the signer's travel.
_SIGN, _SHARE = 0.6, 0.25
_FADING = 0.5  # seconds
# Tracks that are in view together in no more frames than this may be one person, found anew after a cut.
_OVERLAP = 4


@dataclass(eq=False)
class Person:
    """One unbroken track. `travel` is how far its hands have moved, and `step` in one frame."""

    slot: int = -1  # -1 stands for hands with no body
    detection: np.ndarray | None = None
    has_face: bool = False
    # A body that the pose network imagined in a close-up of a hand.
    invented: bool = False
    travel: float = 0.0
    step: float = 0.0
    recent: float = 0.0  # travel that fades
    highest: float = 0.0
    moved_at: float = -np.inf
    _noted_at: float = -np.inf
    _anchors: np.ndarray = field(default_factory=lambda: np.full((*_HANDS.shape, 2), np.nan))

    def note(self, points: np.ndarray, seconds: float) -> None:
        """Take a frame's `[543, 2 or more]`."""
        left, right = points[SHOULDERS, :2]
        hands = (points[_HANDS, :2] - (left + right) / 2) / max(float(np.hypot(*(left - right))), 1e-6)
        heights = _DOWN - hands[..., 1].min(1)
        steps = np.linalg.norm(hands - self._anchors, axis=2).max(1)
        moved = np.isfinite(heights) & ~(steps < _STEP)
        self._anchors[moved] = hands[moved]
        self.step = float(np.nansum((steps.clip(max=_LEAP) * np.where(heights > 0, 1, _DOWN_WEIGHT))[moved]))
        self.travel, self.highest = self.travel + self.step, float(np.nanmax([self.highest, *heights]))
        self.recent = self.recent * math.exp((self._noted_at - seconds) / _FADING) + self.step
        self._noted_at = seconds
        if moved.any():
            self.moved_at = seconds

    @property
    def real(self) -> bool:
        """A body that has shown neither a face nor a hand is most likely a pattern in the picture."""
        return not self.invented and (self.has_face or self.moved_at > -np.inf or self.slot < 0)

    def takes_over(self, signer: "Person") -> bool:
        return self.recent >= max(_STEP, 2 * signer.recent)

    @property
    def claim(self) -> float:
        """To be the signer. Where no hand moves, as in a photo, the highest decides."""
        return self.travel + 0.1 * self.highest


# A frame's `[543, 4]` for each person in it.
Found = dict[Person, np.ndarray]


def signs_too(travel: float, signers_travel: float) -> bool:
    return travel >= max(_SIGN, _SHARE * signers_travel)


class Signer(NamedTuple):
    """`rows` is `[frames, 543, 4]`. `missed` is the detection of a signer who was noticed after others."""

    rows: np.ndarray
    several: bool
    missed: np.ndarray | None


def signer_in(frames: Sequence[Found]) -> Signer:
    """The person who signs most."""
    seen: dict[Person, list[int]] = {}
    for number, found in enumerate(frames):
        for person in found:
            seen.setdefault(person, []).append(number)
    rows = np.full((len(frames), len(HOLISTIC), 4), np.nan, np.float32)
    taken, travel, others = np.zeros(len(frames), bool), 0.0, 0.0
    real = sorted((p for p in seen if p.real), key=lambda p: (-p.claim, -len(seen[p])))
    for person in real:
        in_company = 2 * sum(len(frames[number]) > 1 for number in seen[person]) > len(seen[person])
        onlooker = in_company and taken.any() and person.travel < _SIGN
        if onlooker or taken[seen[person]].sum() > min(_OVERLAP, len(seen[person]) / 2):
            others += person.travel
            continue
        travel += person.travel
        for number in seen[person]:
            if not taken[number]:
                rows[number], taken[number] = frames[number][person], True
    late = any(seen[person][0] < taken.argmax() for person in real)
    return Signer(rows, signs_too(others, travel), real[0].detection if late else None)
