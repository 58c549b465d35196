"""Each single classifier, with its default settings and the grid that tunes it."""

import sys
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ParameterGrid, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from slrzoo.classical.folds import Folds
from slrzoo.classical.svm import KernelSVM
from slrzoo.errors import EnvironmentFailure

GRIDS: dict[str, dict[str, list[Any]]] = {
    "xgboost": {"max_depth": [2, 4], "colsample_bynode": [0.1, 0.5]},
    "random_forest": {"max_features": ["log2", "sqrt"], "criterion": ["gini", "entropy"]},
    "linear_svm": {"C": [0.25, 2.0, 16.0, 128.0]},
    "radial_svm": {"C": [1.0, 8.0, 64.0], "gamma": [0.25, 1.0, 4.0]},
    "knn": {"n_neighbors": [1, 3, 9, 15, 25]},
}
# KNN and forests give exact zeros, whose log loss would depend only on where it is cut off.
_LEAST_PROBABILITY = 1e-3


class Neighbours(KNeighborsClassifier):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.n_neighbors: int = min(self.n_neighbors, len(X))
        self.rows_, self.targets_ = X, np.unique(y, return_inverse=True)[1]
        return super().fit(X, y)


def classifier(name: str, seed: int, threads: int) -> Any:
    if name == "xgboost":
        try:
            from xgboost import XGBClassifier
        except ValueError as error:
            cause = str(error).strip().splitlines()[0]
            raise EnvironmentFailure(
                f"XGBoost cannot be loaded ({cause}). On macOS, run: brew install libomp"
            ) from error
        if sys.platform == "darwin":
            threads = 1  # there, its OpenMP crashes beside torch's

        sampling = {"subsample": 0.8, "colsample_bytree": 0.2, "colsample_bynode": 0.25, "max_bin": 32}
        return XGBClassifier(max_depth=3, min_child_weight=0.1, random_state=seed, n_jobs=threads, **sampling)
    if name == "random_forest":
        return RandomForestClassifier(random_state=seed, n_jobs=threads)
    return (
        Neighbours() if name == "knn" else KernelSVM("linear" if name == "linear_svm" else "rbf", seed=seed)
    )


class Validated:
    """The settings in `grid` with the least log loss over `folds`, and their held-out probabilities."""

    def __init__(self, estimator: Any, grid: dict[str, list[Any]], folds: Folds) -> None:
        self.estimator, self.grid, self.folds = estimator, grid, folds

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.loss_ = np.inf
        for settings in ParameterGrid(self.grid):
            candidate = clone(self.estimator).set_params(**settings)
            held_out = cross_val_predict(candidate, X, y, cv=self.folds, method="predict_proba")
            loss = -np.log(held_out[np.arange(len(y)), y].clip(_LEAST_PROBABILITY)).mean()
            if loss < self.loss_:
                self.best_, self.held_out_, self.loss_ = candidate, held_out, loss
        self.best_.fit(X, y)
        return self
