"""Folds within the training clips, for tuning, calibrating and stacking."""

import numpy as np
import pandas as pd

from slrzoo.datasets.splits import SIGNERS_TO_VALIDATE_BY

Folds = list[tuple[np.ndarray, np.ndarray]]


def inner_folds(y: np.ndarray, signers: np.ndarray | None, count: int, seed: int) -> Folds:
    """By signer where there are enough, else stratified.

    A class that a fold would hold out whole trains in it too, so that every model knows every class.
    """
    if signers is not None and len(set(signers)) >= SIGNERS_TO_VALIDATE_BY and "" not in signers:
        fold = pd.factorize(signers)[0] % count
    else:
        shuffled, fold = np.random.default_rng(seed).permutation(len(y)), np.empty(len(y), int)
        fold[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % count
    return [
        (np.flatnonzero((fold != number) | ~np.isin(y, y[fold != number])), np.flatnonzero(fold == number))
        for number in np.unique(fold)
    ]
