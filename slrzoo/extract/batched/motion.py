"""Where a picture changes from frame to frame, on a coarse grid. It says where to look for a signer."""

import numpy as np

# Cells along the frame's long side, and sampled pixels along a cell's.
_CELLS, _SAMPLES = 16, 10
# A pixel has changed if it differs by so many levels, and a cell if so many of its samples have.
_LEVELS, _CHANGED = 24, 4


class Motion:
    """`cells` counts each cell's changed samples. `centres` is `[rows, columns, 2]` in pixels."""

    def __init__(self, height: int, width: int) -> None:
        self.shape, self.side = (height, width), max(height, width) / _CELLS
        counts = [max(round(length / self.side), 1) for length in self.shape]
        self._rows, self._columns = (
            ((np.arange(count * _SAMPLES) + 0.5) * length / (count * _SAMPLES)).astype(int)
            for count, length in zip(counts, self.shape, strict=True)
        )
        middles = [axis[_SAMPLES // 2 :: _SAMPLES] for axis in (self._columns, self._rows)]
        self.centres, self.cells = np.dstack(np.meshgrid(*middles)), np.zeros(counts, int)
        self._last: np.ndarray | None = None

    def add(self, pixels: np.ndarray) -> None:
        green = pixels[..., 1][self._rows][:, self._columns].astype(np.int16)
        if self._last is not None:
            changed = np.abs(green - self._last) > _LEVELS
            counts = changed.reshape(len(self.cells), _SAMPLES, -1, _SAMPLES).sum((1, 3))
            self.cells = counts * (counts >= _CHANGED)
        self._last = green

    def within(self, centre: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
        """Which cells touch the box that has this reach to each side of its centre."""
        return (np.abs(self.centres - centre) <= reach + self.side / 2).all(2)
