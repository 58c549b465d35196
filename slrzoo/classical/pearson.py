"""Drop the columns that say nothing, or nothing new."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin

from slrzoo.errors import UserError

_BLOCK = 1024
# Rounding keeps a column's copy just under a correlation of 1.
_COPY = 1 - 1e-5


class PearsonFilter(SelectorMixin, BaseEstimator):
    """Drops constant columns, and the later of each pair with |r| above `threshold`; at 1, only copies."""

    def __init__(self, threshold: float = 0.9) -> None:
        self.threshold = threshold

    def fit(self, X: np.ndarray, y: object = None) -> Self:
        self.n_features_in_, varying = X.shape[1], np.flatnonzero(np.ptp(X, axis=0) > 1e-5)
        if not len(varying):
            raise UserError(
                "Every column is the same in all training clips, so there is nothing to learn from."
            )
        columns = X.take(varying, 1).astype(np.float32, copy=False).T
        columns -= columns.mean(1, keepdims=True)
        columns /= np.sqrt(np.einsum("ij,ij->i", columns, columns, dtype=float))[:, None].astype(np.float32)
        self.support_ = np.zeros(X.shape[1], bool)
        # A block at a time, so that memory grows with the columns and not with their square.
        for start in range(0, len(columns), _BLOCK):
            block = slice(start, start + _BLOCK)
            earlier = columns[block] @ columns[: block.stop].T
            earlier[:, start:] = np.tril(earlier[:, start:], -1)
            strongest = np.maximum(earlier.max(1), -earlier.min(1))
            self.support_[varying[block]] = strongest <= min(self.threshold, _COPY)
        return self

    def _get_support_mask(self) -> np.ndarray:
        return self.support_
