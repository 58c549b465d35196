"""The eight values of each tracked point."""

import numpy as np

from slrzoo.extract.hand_shape.tracking import Slots


class Kinematics:
    """Displacement from where a track began, velocity, acceleration, and the angle's two rates.

    Lengths are in `unit` pixels, and frames are `seconds` apart. Angles repeat after `period`.
    A rate is 0 until its track is long enough to have one, and an empty slot is all 0.
    """

    def __init__(self, size: int, unit: float, seconds: float, period: float = 2 * np.pi) -> None:
        self.unit, self.seconds, self.period = unit, seconds, period
        self.origins = np.full((size, 2), np.nan)
        self.states, self.rates = np.full((2, size, 3), np.nan)

    def __call__(self, slots: Slots) -> np.ndarray:
        """`[slots, 8]`"""
        states = np.column_stack([slots.positions / self.unit, slots.angles])
        self.origins = np.where(slots.continued[:, None], self.origins, states[:, :2])
        steps = np.where(slots.continued[:, None], states - self.states, np.nan)
        steps[:, 2] = (steps[:, 2] + self.period / 2) % self.period - self.period / 2
        rates = steps / self.seconds
        changes = (rates - self.rates) / self.seconds
        self.states, self.rates = states, rates
        values = [states[:, :2] - self.origins, rates[:, :2], changes[:, :2], rates[:, 2], changes[:, 2]]
        return np.nan_to_num(np.column_stack(values))
