import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slrzoo.evaluation.leaderboard import Entry, Leaderboard
from slrzoo.evaluation.paired import against_first, holm, sign_flip_test
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.report import write_benchmark_report


@given(st.integers(0, 999))
def test_the_test_over_signers_matches_scipy(seed):
    random = np.random.default_rng(seed)
    a, b, signers = random.random(160) < 0.8, random.random(160) < 0.7, np.arange(160) % 8
    totals = [np.bincount(signers, correct) for correct in (a, b)]
    reference = stats.permutation_test(
        totals, lambda x, y, axis: (x - y).sum(axis), permutation_type="samples"
    )
    assert sign_flip_test(a - b.astype(float), signers) == pytest.approx(reference.pvalue)


@pytest.mark.parametrize(("wins", "losses"), [(9, 2), (40, 25), (5100, 4900)])
def test_the_test_over_clips_is_mcnemars(wins, losses):
    differences = np.r_[np.ones(wins), -np.ones(losses), np.zeros(50)]
    assert sign_flip_test(differences) == pytest.approx(
        stats.binomtest(wins, wins + losses).pvalue, abs=0.004
    )
    assert sign_flip_test(np.zeros(9)) == 1


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_equal_models_are_seldom_told_apart_and_unequal_ones_are():
    random, signers = np.random.default_rng(0), np.arange(1000) % 10

    def found(advantage):
        """Each model suits some signers best, which a test over clips mistakes for a difference."""
        chances = random.beta(7, 3, 10) + random.normal(0, 0.06, (4, 10)) + [[advantage], [0], [0], [0]]
        correct = sorted(
            (random.random((4, 1000)) < chances[:, signers]).astype(float), key=lambda c: -c.mean()
        )
        return min(against_first(correct, signers)) < 0.05

    assert np.mean([found(0) for _ in range(300)]) <= 0.06
    assert np.mean([found(0.2) for _ in range(40)]) > 0.9


def test_folds_pool_by_class_name():
    clips = pd.DataFrame({"path": ["p"], "label": ["b"], "signer": ["s"]})
    folds = [
        Predictions(clips, ["b", "c"], np.array([[0.75, 0.25]])),
        Predictions(clips, ["a", "c"], np.array([[0.5, 0.5]])),
    ]
    pooled = Predictions.pooled(folds)
    assert (pooled.labels, pooled.probabilities.tolist()) == (
        ["a", "b", "c"],
        [[0, 0.75, 0.25], [0.5, 0, 0.5]],
    )
    assert (pooled.scores()["top1"], pooled.scores()["top5"]) == (0.5, 0.5)


def synthetic_board(classes, signers):
    random, labels = np.random.default_rng(0), [f"إشارة <i>{n}" for n in range(classes)]
    truth = np.arange(classes * signers) % classes
    clips = pd.DataFrame(
        {
            "path": "p",
            "label": np.array(labels)[truth],
            "signer": np.repeat(list("abcdefgh"[:signers]), classes),
        }
    )
    entries = []
    for name, skill in [("weak $x$", 2.5), ("_strong", 5)]:
        chances = np.exp(random.normal(size=(len(truth), classes)) + skill * np.eye(classes)[truth])
        pooled = Predictions(clips, labels, chances / chances.sum(1, keepdims=True))
        test = {"top1": pooled.correct.mean(), "clips_of_seen_signers": 0, "classes_not_trained": []}
        result = {
            "fold": 0,
            "parameters": 1,
            "train_seconds": 1,
            "skipped": 0,
            "synthetic": True,
            "test": test,
        }
        entries.append(Entry(name, [pooled], [result]))
    return Leaderboard("signer", entries)


def test_with_few_signers_each_is_shown_in_place_of_intervals():
    board = synthetic_board(20, signers=3)
    assert board.table[["top1_low", "p_against_best"]].isna().all(axis=None)
    assert board.text().splitlines()[-3].split() == ["a", "b", "c"]


def test_the_report_stays_small_and_escaped_at_500_classes(tmp_path):
    board = synthetic_board(500, signers=6)
    assert board.table["model"].tolist() == ["_strong", "weak $x$"]
    assert board.table["p_against_best"][1] == 2 / 2**6
    write_benchmark_report(tmp_path, [board], pd.DataFrame())
    page = (tmp_path / "report.html").read_text()
    assert len(page) < 2_000_000 and "<i>" not in page and "All 500 classes" in page
    assert "src=" not in page and "\u2068weak $x$\u2069</text>" in page
