"""A model's probabilities for held-out clips, and the scores that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from slrzoo.errors import check_format
from slrzoo.evaluation.metrics import class_scores, rank_scores
from slrzoo.io.files import atomic, natural_order
from slrzoo.io.tables import write_table

FORMAT = 1
METRICS = ("top1", "top5", "precision", "recall", "f1", "auc", "log_loss", "calibration_error")
CALIBRATION_BINS = 10
_COLUMNS = ("path", "label", "signer", "dataset", "start")


def _roc_curve(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at each threshold. Importing scikit-learn for it costs half a second."""
    ranks = np.unique(-scores, return_inverse=True)[1] + 1
    false, true = (np.bincount(ranks, chosen).cumsum() / chosen.sum() for chosen in (~positive, positive))
    return false, true


@dataclass
class Predictions:
    """`probabilities` is `[clips, labels]`. A clip whose class is not in `labels` counts as an error."""

    clips: pd.DataFrame
    labels: list[str]
    probabilities: np.ndarray

    @cached_property
    def truth(self) -> np.ndarray:
        return self.clips["label"].to_numpy(dtype=object)

    @cached_property
    def targets(self) -> np.ndarray:
        return pd.Index(self.labels).get_indexer(self.truth)

    @cached_property
    def predicted(self) -> np.ndarray:
        return np.array(self.labels, dtype=object)[self.probabilities.argmax(1)]

    @cached_property
    def correct(self) -> np.ndarray:
        return self.probabilities.argmax(1) == self.targets

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(1).astype(float)

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """Mean confidence, top-1 and clips in each of the equal steps of confidence that has clips."""
        answers = pd.DataFrame({"confidence": self.confidence, "top1": self.correct})
        bins = answers.groupby(
            (self.confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
        )
        return bins.mean().assign(clips=bins.size())

    def coverage_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """For each threshold, from the highest: the share of clips that are answered, and their top-1."""
        answers = pd.Series(self.correct).groupby(-self.confidence).agg(["sum", "size"]).cumsum().to_numpy()
        return answers[:, 1] / len(self.correct), answers[:, 0] / answers[:, 1]

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """Precision, recall, F1 and clips of each class that occurs or is predicted."""
        names = pd.Index(sorted({*self.truth, *self.predicted}, key=natural_order))
        return pd.DataFrame(
            class_scores(names.get_indexer(self.truth), names.get_indexer(self.predicted)), names
        )

    @cached_property
    def confusions(self) -> pd.Series:
        """How many clips have each (label, predicted) pair that occurs, most first."""
        return pd.DataFrame({"label": self.truth, "predicted": self.predicted}).value_counts()

    @property
    def errors(self) -> pd.Series:
        return self.confusions[[label != predicted for label, predicted in self.confusions.index]]

    def most_confused(self, count: int) -> pd.Index:
        """The classes of the commonest errors, each beside the class that it is taken for."""
        return pd.Index([name for pair in self.errors.index for name in pair]).unique()[:count]

    def by_signer(self) -> pd.DataFrame:
        scores = (
            pd.Series(self.correct).groupby(self.clips["signer"].to_numpy()).agg(top1="mean", clips="size")
        )
        return scores.loc[sorted(set(scores.index) - {""}, key=natural_order)]

    def by_dataset(self) -> dict[str, "Predictions"]:
        """For concatenated datasets: each one's clips, among its own labels."""
        found = {}
        for name, rows in self.clips.groupby("dataset").indices.items() if "dataset" in self.clips else ():
            own = [number for number, label in enumerate(self.labels) if label.startswith(f"{name}/")]
            if own:
                labels = [self.labels[number] for number in own]
                found[name] = Predictions(
                    self.clips.iloc[rows], labels, self.probabilities[np.ix_(rows, own)]
                )
        return found

    def auc(self) -> float | None:
        """Mean one-against-the-rest AUC of the classes that occur, by the rank-sum formula."""
        areas = []
        for target, label in dict.fromkeys(zip(self.targets, self.truth, strict=True)):
            positive = self.truth == label if target < 0 else self.targets == target
            hits, others = positive.sum(), (~positive).sum()
            if not others:
                return None
            ranks = rankdata(self.probabilities[:, target] if target >= 0 else np.zeros(len(positive)))
            areas.append((ranks[positive].sum() - hits * (hits + 1) / 2) / (hits * others))
        return float(np.mean(areas))

    def scores(self) -> dict[str, float | None]:
        """Rates are fractions, and averages over classes are macro."""
        targets = np.where(self.targets < 0, -1 - pd.factorize(self.truth)[0], self.targets)
        bins = self.reliability
        return {
            **rank_scores(self.probabilities, targets),
            "auc": self.auc(),
            "calibration_error": float(np.average(abs(bins.confidence - bins.top1), weights=bins.clips)),
            "clips": len(targets),
        }

    def roc(self, points: int = 101) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the classes' one-against-the-rest ROC curves: false and true positive rates."""
        grid = np.concatenate([[0], np.geomspace(1e-3, 1, points - 1)])
        curves = [
            np.interp(grid, *_roc_curve(self.targets == target, self.probabilities[:, target]))
            for target in np.unique(self.targets[self.targets >= 0])
            if (self.targets != target).any()
        ]
        return grid, np.mean(curves, 0) if curves else grid

    @classmethod
    def pooled(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Folds joined by class name. A class that a fold lacks gets probability 0 there."""
        labels = sorted({label for part in parts for label in part.labels}, key=natural_order)
        columns = [
            pd.DataFrame(p.probabilities, columns=p.labels).reindex(columns=labels, fill_value=0)
            for p in parts
        ]
        clips = pd.concat([part.clips for part in parts], ignore_index=True)
        return cls(clips, labels, np.concatenate(columns, dtype=np.float32))

    def save(self, folder: Path) -> None:
        confidence = self.confidence.round(6)
        rows = zip(self.clips["path"], self.truth, self.predicted, confidence, strict=True)
        write_table(folder / "predictions.csv", ("path", "label", "predicted", "confidence"), rows)
        columns = {name: self.clips[name].to_numpy(dtype=str) for name in _COLUMNS if name in self.clips}
        with atomic(folder / "probabilities.npz") as partial:
            np.savez(partial, format=FORMAT, classes=self.labels, probabilities=self.probabilities, **columns)

    @classmethod
    def load(cls, folder: Path) -> "Predictions":
        with np.load(folder / "probabilities.npz") as saved:
            check_format(folder, saved["format"], FORMAT)
            clips = pd.DataFrame({name: saved[name] for name in _COLUMNS if name in saved})
            return cls(clips, saved["classes"].tolist(), saved["probabilities"])
