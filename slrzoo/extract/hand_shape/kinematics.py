"""The eight values of each tracked point."""

import numpy as np

from slrzoo.extract.hand_shape.tracking import Slots


class Kinematics:
    """Displacement, velocity, acceleration, and the angle's two rates.

    Displacement is from `origin`, in pixels, or with None from where each track began.
    Lengths are in `unit` pixels, and frames are `seconds` apart. Angles repeat after `period`.
    A rate is 0 until its track is long enough to have one, and an empty slot is all 0.
    """

    def __init__(
        self,
        size: int,
        unit: float,
        seconds: float,
        origin: np.ndarray | None = None,
        period: float = 2 * np.pi,
    ) -> None:
        self.unit, self.seconds, self.period, self.by_track = unit, seconds, period, origin is None
        self.origins = np.full((size, 2), np.nan if origin is None else origin / unit)
        self.states, self.rates = np.full((2, size, 3), np.nan)

    def __call__(self, slots: Slots) -> np.ndarray:
        """`[slots, 8]`"""
        states = np.column_stack([slots.positions / self.unit, slots.angles])
        if self.by_track:
            self.origins = np.where(slots.continued[:, None], self.origins, states[:, :2])
        steps = np.where(slots.continued[:, None], states - self.states, np.nan)
        steps[:, 2] = (steps[:, 2] + self.period / 2) % self.period - self.period / 2
        rates = steps / self.seconds
        changes = (rates - self.rates) / self.seconds
        self.states, self.rates = states, rates
        values = [states[:, :2] - self.origins, rates[:, :2], changes[:, :2], rates[:, 2], changes[:, 2]]
        return np.nan_to_num(np.column_stack(values))
