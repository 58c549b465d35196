"""Fill gaps, scale, filter and classify. All of it is fitted on the given clips alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from slrzoo.classical.ensembles import Stack, Vote
from slrzoo.classical.pearson import PearsonFilter


def fit_pipeline(
    settings: Mapping[str, Any],
    X: np.ndarray,
    y: np.ndarray,
    signers: np.ndarray,
    seed: int = 0,
    threads: int = 1,
) -> Pipeline:
    """`settings` are those of `Classical`. `X` is float32, and `y` numbers the classes from 0."""
    names, combine = settings["classifiers"], settings["combine"]
    ensemble: Stack | Vote
    if combine.startswith("stack"):
        ensemble = Stack(names, combine == "stack_halves", seed, threads)
    else:
        weighted = combine == "weighted" or len(names) == 1
        weights = settings["vote_weights"] or [1.0] * len(names)
        ensemble = Vote(names, settings["tuned"], weights if weighted else None, seed, threads)
    steps = [
        ("fill", SimpleImputer(keep_empty_features=True)),
        ("scale", MinMaxScaler(copy=False)),  # the step before has copied
        ("filter", PearsonFilter(settings["pearson"])),
        ("classify", ensemble),
    ]
    return Pipeline(steps).fit(X, y, classify__signers=signers)


def member_probabilities(pipeline: Pipeline, X: np.ndarray) -> dict[str, np.ndarray]:
    """What each model of an ensemble says by itself. A single classifier has no members."""
    if len(pipeline[-1].members_) == 1:
        return {}
    return pipeline[-1].member_probabilities(pipeline[:-1].transform(X))
