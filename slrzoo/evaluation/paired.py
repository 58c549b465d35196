"""Is the difference between two models real?"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

EXACT_UP_TO = 16
DRAWS = 50_000


def sign_flip_test(differences: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Two-sided p of a paired permutation test, which swaps the two models within each group.

    `differences` has one value a clip. Without `groups`, each clip is its own.
    """
    totals = differences if groups is None else np.bincount(pd.factorize(groups)[0], differences)
    sizes = np.abs(totals[np.abs(totals) > 1e-9])
    observed = abs(totals.sum()) - 1e-9
    if len(sizes) <= EXACT_UP_TO:
        return float((np.abs(np.array(list(product((1, -1), repeat=len(sizes)))) @ sizes) >= observed).mean())
    # Clips give only a few distinct sizes, so their signs are drawn by the count.
    values, counts = np.unique(sizes.round(9), return_counts=True)
    flipped = (2 * np.random.default_rng(0).binomial(counts, 0.5, (DRAWS, len(counts))) - counts) @ values
    return float(((np.abs(flipped) >= observed - 1e-6).sum() + 1) / (DRAWS + 1))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Adjusted so that the chance of any false finding stays at the level chosen."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def against_first(correct: Sequence[np.ndarray], groups: np.ndarray | None) -> list[float]:
    """Adjusted p of each model but the first against the first.

    The correction is for all pairs, since the same scores chose which model is first.
    """
    pairs = [(a, b) for a in range(len(correct)) for b in range(a + 1, len(correct))]
    adjusted = holm([sign_flip_test(correct[a] - correct[b], groups) for a, b in pairs])
    return adjusted[: len(correct) - 1].tolist()
