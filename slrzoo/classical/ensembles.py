"""Voting and stacking. Classes are numbered from 0, with no gaps."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from slrzoo.classical.classifiers import GRIDS, Validated, classifier
from slrzoo.classical.folds import inner_folds

FOLDS, STACKED = 5, 3


class _Ensemble(ClassifierMixin, BaseEstimator):
    def __init__(self, names: Sequence[str], seed: int, threads: int) -> None:
        self.names, self.seed, self.threads = names, seed, threads

    def _validated(self, name: str, tuned: bool, y: np.ndarray, signers: np.ndarray) -> Validated:
        folds = inner_folds(y, signers, FOLDS, self.seed)
        return Validated(classifier(name, self.seed, self.threads), GRIDS[name] if tuned else {}, folds)


class Vote(_Ensemble):
    """By weighted probability or, with no `weights`, by majority. Summed probability breaks ties."""

    def __init__(
        self, names: Sequence[str], tuned: bool, weights: Sequence[float] | None, seed: int, threads: int
    ) -> None:
        super().__init__(names, seed, threads)
        self.tuned, self.weights = tuned, weights

    def fit(self, X: np.ndarray, y: np.ndarray, signers: np.ndarray) -> Self:
        self.members_ = {
            name: self._validated(name, True, y, signers).fit(X, y).best_
            if self.tuned
            else classifier(name, self.seed, self.threads).fit(X, y)
            for name in self.names
        }
        return self

    def member_probabilities(self, X: np.ndarray) -> dict[str, np.ndarray]:
        return {name: member.predict_proba(X) for name, member in self.members_.items()}

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        members = np.array(list(self.member_probabilities(X).values()))
        if self.weights is not None:
            return np.average(members, 0, self.weights)
        votes = np.eye(members.shape[2])[members.argmax(2)].sum(0)
        return (votes + members.mean(0)) / (len(members) + 1)


class Stack(_Ensemble):
    """Each classifier, default and tuned; then the best three again, with their probabilities as columns.

    Those probabilities come from held-out folds or, with `halves`, from models of another half of the
    clips. Of the stacked three, the one with the least held-out log loss predicts.
    """

    def __init__(self, names: Sequence[str], halves: bool, seed: int, threads: int) -> None:
        super().__init__(names, seed, threads)
        self.halves = halves

    def fit(self, X: np.ndarray, y: np.ndarray, signers: np.ndarray) -> Self:
        early = late = np.arange(len(y))
        if self.halves:
            (early, _), (late, _) = inner_folds(y, None, 2, self.seed)
        models = {
            f"{name}_tuned" if tuned else name: self._validated(name, tuned, y[early], signers[early])
            for name in self.names
            for tuned in (False, True)
        }
        self.members_ = {name: model.fit(X[early], y[early]).best_ for name, model in models.items()}
        best = sorted(models, key=lambda name: models[name].loss_)[:STACKED]
        self.bases_ = [self.members_[name] for name in best]
        wider = (
            self.widen(X[late])
            if self.halves
            else np.hstack([X, *(models[n].held_out_ for n in best)], dtype=np.float32)
        )
        folds = inner_folds(y[late], signers[late], FOLDS, self.seed)
        stacked = {
            f"stacked_{n}": Validated(clone(self.members_[n]), {}, folds).fit(wider, y[late]) for n in best
        }
        self.stacked_: dict[str, Any] = {name: model.best_ for name, model in stacked.items()}
        self.final_ = min(stacked.values(), key=lambda model: model.loss_).best_
        return self

    def widen(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([X, *(base.predict_proba(X) for base in self.bases_)], dtype=np.float32)

    def member_probabilities(self, X: np.ndarray) -> dict[str, np.ndarray]:
        wider = self.widen(X)
        return {name: model.predict_proba(X) for name, model in self.members_.items()} | {
            name: model.predict_proba(wider) for name, model in self.stacked_.items()
        }

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.final_.predict_proba(self.widen(X))
