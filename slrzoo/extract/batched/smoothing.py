"""The one-euro filter (Casiez et al., 2012), for many clips at once."""

import numpy as np


def _share(cutoff: np.ndarray | float, seconds: np.ndarray) -> np.ndarray:
    return 1 / (1 + 1 / (2 * np.pi * cutoff * seconds))


class OneEuro:
    """Smooths what is still, and follows what moves. NaN makes a slot forget its past."""

    def __init__(self, slots: int, shape: tuple[int, int], least_cutoff: float, beta: float) -> None:
        self.least_cutoff, self.beta = least_cutoff, beta
        self.raw, self.smooth, self.speed = np.full((3, slots, *shape), np.nan)

    def __call__(
        self, slots: np.ndarray, values: np.ndarray, seconds: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """`seconds` have passed since the last values, and speed is counted in `sizes`."""
        seconds, sizes = seconds[:, None, None], sizes[:, None, None]
        speed, last = self.speed[slots], self.smooth[slots]
        speed = np.nan_to_num(
            speed + _share(1.0, seconds) * ((values - self.raw[slots]) / (sizes * seconds) - speed)
        )
        smooth = last + _share(self.least_cutoff + self.beta * np.abs(speed), seconds) * (values - last)
        smooth = np.where(np.isnan(smooth), values, smooth)
        self.raw[slots], self.smooth[slots], self.speed[slots] = values, smooth, speed
        return smooth
