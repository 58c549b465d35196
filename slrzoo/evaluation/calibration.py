"""Make confidence mean something, from validation clips alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from slrzoo.evaluation.metrics import SMALLEST_PROBABILITY
from slrzoo.evaluation.predictions import Predictions
from slrzoo.runtime import Calibration

# The threshold gives up this share of the right answers.
LOST_SHARE = 0.05
# Where validation is easy, that alone would silence each new signer. With too few clips it is a guess.
HIGHEST_THRESHOLD, HIGHEST_GUESS = 0.9, 0.5
# However poor the model, a sure answer is likelier right than wrong, and so far above chance.
LOWEST_THRESHOLD, ABOVE_CHANCE = 0.5, 0.2


def _logits(predictions: Predictions) -> np.ndarray:
    return np.log(np.maximum(predictions.probabilities.astype(float), SMALLEST_PROBABILITY))


def tempered(predictions: Predictions, temperature: float) -> Predictions:
    probabilities = softmax(_logits(predictions) / temperature, 1)
    return replace(predictions, probabilities=probabilities.astype(np.float32))


def _temperature(predictions: Predictions) -> float:
    """The one with the least log loss (Guo et al., 2017)."""
    known = predictions.targets >= 0
    logits, targets = _logits(predictions)[known], predictions.targets[known]
    # n right answers do not prove certainty: as in Platt scaling, each target keeps (n + 1) / (n + 2).
    doubt, classes = 1 / (len(targets) + 2), logits.shape[1]

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits / np.exp(log_temperature), 1)
        own = logs[np.arange(len(targets)), targets]
        return -np.mean((1 - doubt) * own + doubt * (logs.sum(1) - own) / (classes - 1))

    return float(np.exp(minimize_scalar(loss, bounds=np.log([0.1, 50]), method="bounded").x))


def calibrate(validation: Predictions) -> Calibration:
    """From probabilities at temperature 1."""
    if not validation.correct.any():
        return Calibration()
    temperature = round(_temperature(validation), 4)
    right = np.sort(tempered(validation, temperature).confidence[validation.correct])
    # A new right answer falls below the k-th lowest of n with chance k / (n + 1).
    rank = int(LOST_SHARE * (len(right) + 1))
    threshold = min(right[rank - 1], HIGHEST_THRESHOLD) if rank else min(right[0], HIGHEST_GUESS)
    threshold = max(threshold, LOWEST_THRESHOLD, 1 / len(validation.labels) + ABOVE_CHANCE)
    return Calibration(temperature, int(threshold * 1e4) / 1e4)


def typical(folds: Sequence[Calibration]) -> Calibration:
    """For a final fit, which has no validation clips of its own."""
    return Calibration(*np.median(folds, 0).tolist())
