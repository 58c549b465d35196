"""95% intervals for top-1 that respect how clips are grouped."""

import numpy as np
import pandas as pd
from scipy import stats

SIGNERS_FOR_AN_INTERVAL = 5
RESAMPLES = 10_000


def wilson_interval(
    rate: float, count: float, quantile: float = float(stats.norm.ppf(0.975))
) -> tuple[float, float]:
    centre = rate + quantile**2 / (2 * count)
    half = quantile * np.sqrt(rate * (1 - rate) / count + (quantile / (2 * count)) ** 2)
    low, high = np.clip(np.array([centre - half, centre + half]) / (1 + quantile**2 / count), 0, 1)
    return min(float(low), rate), max(float(high), rate)


def signer_interval(correct: np.ndarray, signers: np.ndarray) -> tuple[float, float]:
    """An interval for new signers, from a bootstrap that resamples whole signers.

    The bootstrap's percentiles are too narrow with ten signers. So its variance gives the number
    of independent clips that the data is worth, and that goes into a Wilson interval with a t quantile.
    """
    groups = pd.factorize(signers)[0]
    hits, sizes = np.bincount(groups, correct), np.bincount(groups)
    count, rate = len(sizes), float(correct.mean())
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    variance = ((draws @ hits) / (draws @ sizes)).var() * count / (count - 1)
    worth = min(rate * (1 - rate) / variance, len(correct)) if variance > 1e-12 else len(correct)
    # A few signers with most of the clips leave fewer degrees of freedom than their number says.
    freedom = max(sizes.sum() ** 2 / (sizes**2).sum() - 1, SIGNERS_FOR_AN_INTERVAL - 1)
    return wilson_interval(rate, worth, float(stats.t.ppf(0.975, freedom)))


def top1_interval(correct: np.ndarray, signers: np.ndarray | None) -> tuple[float, float] | None:
    """Over `signers` where they are held out, else over clips. Too few signers give no interval."""
    if signers is None:
        return wilson_interval(float(correct.mean()), len(correct))
    return signer_interval(correct, signers) if len(set(signers)) >= SIGNERS_FOR_AN_INTERVAL else None
