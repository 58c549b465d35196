"""The scores that the validation loop and the reports share."""

import numpy as np

SMALLEST_PROBABILITY = 1e-15


def class_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Precision, recall, F1 and clips of each class, numbered from 0."""
    count = max(truth.max(), predicted.max()) + 1
    clips, named, hits = (
        np.bincount(x, minlength=count) for x in (truth, predicted, truth[truth == predicted])
    )
    return {
        "precision": hits / named.clip(1),
        "recall": hits / clips.clip(1),
        "f1": 2 * hits / (clips + named).clip(1),
        "clips": clips,
    }


def rank_scores(probabilities: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """Top-1, top-5, log loss, and the means of `class_scores` over the classes that occur or are predicted.

    Each negative target stands for a class that the model lacks.
    """
    of_truth = np.where(targets >= 0, probabilities[np.arange(len(targets)), targets.clip(0)], 0)
    # Ties go to the earlier label, as they do in the predicted one.
    earlier = np.arange(probabilities.shape[1]) < targets[:, None]
    ahead = (probabilities > of_truth[:, None]) | (earlier & (probabilities == of_truth[:, None]))
    predicted = probabilities.argmax(1)
    by_class = class_scores(*np.unique([targets, predicted], return_inverse=True)[1].reshape(2, -1))
    return {
        "top1": float(np.mean(predicted == targets)),
        "top5": float(((ahead.sum(1) < 5) & (of_truth > 0)).mean()),
        **{name: float(by_class[name].mean()) for name in ("precision", "recall", "f1")},
        "log_loss": float(-np.log(np.maximum(of_truth.astype(float), SMALLEST_PROBABILITY)).mean()),
    }
