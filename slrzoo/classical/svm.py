"""A support vector machine with probabilities."""

from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from slrzoo.classical.folds import inner_folds

# The margins of so many pairs, over all clips, are enough to fit one number.
_CALIBRATION_PAIRS = 1_000_000


def _margins(machine: SVC, kernel: np.ndarray) -> np.ndarray:
    """`[clips, classes, classes]`: by how much each class beats each other one."""
    classes, pairs = len(machine.classes_), machine.decision_function(kernel)
    margins = np.zeros((len(kernel), classes, classes), np.float32)
    margins[:, *np.triu_indices(classes, 1)] = -pairs[:, None] if classes == 2 else pairs
    return margins - margins.transpose(0, 2, 1)


def _log_probabilities(margins: np.ndarray, sharpness: float) -> np.ndarray:
    return log_softmax(log_expit(sharpness * margins).sum(2), 1)


class KernelSVM(ClassifierMixin, BaseEstimator):
    """scikit-learn's SVC on a kernel from BLAS, which is many times faster than libsvm's own loop.

    A class's probability goes by the product of its chances against each other class: sigmoids of the
    margins, with one sharpness that is fitted on held-out clips. `gamma` is in units of the inverse mean
    squared distance between clips.
    """

    def __init__(self, kernel: str = "rbf", C: float = 10.0, gamma: float = 1.0, seed: int = 0) -> None:
        self.kernel, self.C, self.gamma, self.seed = kernel, C, gamma, seed

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        # Centred and scaled, so that one C suits any number of columns.
        rows = (X - self.centre_) * self.scale_
        return pairwise_kernels(rows, self.rows_, self.kernel, filter_params=True, gamma=1.0).astype(float)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.centre_ = X.mean(0)
        self.scale_ = np.float32(np.sqrt(self.gamma / max(2 * X.var(0).sum(), 1e-12)))
        self.rows_ = (X - self.centre_) * self.scale_
        kernel = self._kernel(X)

        def machine(rows: np.ndarray) -> SVC:
            svc = SVC(C=self.C, kernel="precomputed", decision_function_shape="ovo")
            return svc.fit(kernel[np.ix_(rows, rows)], y[rows])

        self.machine_ = machine(np.arange(len(y)))
        self.classes_, held_out, targets = self.machine_.classes_, [], []
        for train, test in inner_folds(y, None, 3, self.seed):
            test = test[:: max(len(y) * len(self.classes_) ** 2 // _CALIBRATION_PAIRS, 1)]
            held_out.append(_margins(machine(train), kernel[np.ix_(test, train)]))
            targets.append(np.searchsorted(self.classes_, y[test]))
        margins, target = np.concatenate(held_out), np.concatenate(targets)

        def loss(log_sharpness: float) -> float:
            return -_log_probabilities(margins, np.exp(log_sharpness))[np.arange(len(target)), target].mean()

        best = minimize_scalar(loss, bounds=(-1, 3), method="bounded", options={"xatol": 0.05})
        self.sharpness_ = float(np.exp(best.x))
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        parts = np.array_split(X, 1 + len(X) // 256)
        margins = (_margins(self.machine_, self._kernel(part)) for part in parts)
        return np.exp(np.concatenate([_log_probabilities(part, self.sharpness_) for part in margins]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(1)]
