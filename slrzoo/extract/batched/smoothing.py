"""Landmarks over time: smoothing, and filling in the frames that were passed over."""

import numpy as np


def _share(cutoff: np.ndarray | float, seconds: np.ndarray) -> np.ndarray:
    return 1 / (1 + 1 / (2 * np.pi * cutoff * seconds))


class OneEuro:
    """Smooths what is still, and follows what moves (Casiez et al., 2012). NaN makes a slot forget."""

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


def filled(rows: np.ndarray, known: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`[known, points, values]` interpolated to `times`. A point missing on one side is the other's."""
    if len(known) == len(times):
        return rows
    places = np.interp(times, known, np.arange(len(known)))
    before, after = rows[np.floor(places).astype(int)], rows[np.ceil(places).astype(int)]
    between = before + (places % 1).astype(np.float32)[:, None, None] * (after - before)
    return np.where(np.isnan(between), np.fmax(before, after), between)
