import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from slrzoo.evaluation.intervals import signer_interval, top1_interval, wilson_interval
from slrzoo.evaluation.predictions import Predictions


def predictions(truth, labels, probabilities):
    return Predictions(
        pd.DataFrame({"path": "p", "label": truth, "signer": ""}), labels, np.array(probabilities)
    )


@given(st.integers(0, 999))
def test_scores_match_scikit_learn(seed):
    random, labels = np.random.default_rng(seed), list("abcdefgh")
    truth = np.r_[np.arange(8), random.integers(0, 8, 60)]
    chances = random.dirichlet(np.ones(8), len(truth))
    macro = metrics.precision_recall_fscore_support(
        truth, chances.argmax(1), average="macro", zero_division=0
    )
    scores = predictions([labels[n] for n in truth], labels, chances).scores()
    del scores["calibration_error"]  # scikit-learn has none
    assert scores == pytest.approx(
        {
            "top1": metrics.accuracy_score(truth, chances.argmax(1)),
            "top5": metrics.top_k_accuracy_score(truth, chances, k=5),
            **dict(zip(["precision", "recall", "f1"], macro[:3], strict=True)),
            "auc": metrics.roc_auc_score(truth, chances, multi_class="ovr"),
            "log_loss": metrics.log_loss(truth, chances),
            "clips": 68,
        }
    )


def test_a_class_that_training_lacked_counts_as_an_error():
    scores = predictions(["a", "new"], ["a", "b"], [[0.9, 0.1], [0.2, 0.8]]).scores()
    assert (scores["top1"], scores["top5"], scores["auc"]) == (0.5, 0.5, 0.75)
    assert scores["log_loss"] == pytest.approx(-(np.log(0.9) + np.log(1e-15)) / 2)


@pytest.mark.parametrize(("hits", "clips"), [(0, 10), (7, 10), (190, 258), (48, 48)])
def test_wilson_matches_scipy(hits, clips):
    assert wilson_interval(hits / clips, clips) == pytest.approx(
        stats.binomtest(hits, clips).proportion_ci(method="wilson")
    )


@pytest.mark.parametrize(("signers", "equal"), [(5, True), (10, True), (30, False)])
def test_the_signer_interval_covers_the_truth(signers, equal):
    """Signers' accuracies are Beta(8, 2), so new signers score 0.8."""
    random, covered, covered_by_clips = np.random.default_rng(0), [], []
    for _ in range(400):
        who = np.repeat(np.arange(signers), 100 if equal else random.geometric(0.02, signers))
        correct = random.random(len(who)) < random.beta(8, 2, signers)[who]
        for record, (low, high) in [
            (covered, signer_interval(correct, who)),
            (covered_by_clips, top1_interval(correct, None)),
        ]:
            record.append(low <= 0.8 <= high)
    assert 0.92 <= np.mean(covered) <= 0.99
    assert np.mean(covered_by_clips) < 0.7


def test_fewer_than_five_signers_give_no_interval():
    assert top1_interval(np.ones(8, bool), np.arange(8) % 4) is None


@given(st.integers(0, 999))
def test_roc_curves_match_scikit_learn_where_scores_tie(seed):
    random = np.random.default_rng(seed)
    truth, chances = np.r_[0, 1, 2, random.integers(0, 3, 40)], random.dirichlet(np.ones(3), 43).round(1)
    grid, curve = predictions(["abc"[n] for n in truth], list("abc"), chances).roc()
    theirs = [np.interp(grid, *metrics.roc_curve(truth == n, chances[:, n])[:2]) for n in range(3)]
    assert curve == pytest.approx(np.mean(theirs, 0))
