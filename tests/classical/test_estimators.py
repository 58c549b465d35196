import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.svm import SVC

from slrzoo.classical import classifiers, pearson
from slrzoo.classical.ensembles import Vote
from slrzoo.classical.folds import inner_folds
from slrzoo.classical.layers import build_head
from slrzoo.classical.pipeline import fit_pipeline, member_probabilities
from slrzoo.classical.svm import KernelSVM
from slrzoo.classical.tensors import as_tensors
from slrzoo.errors import UserError

FOUR = ["knn", "random_forest", "linear_svm", "radial_svm"]


def blobs(classes, clips=12, seed=0):
    y = np.arange(classes * clips) % classes
    centres = np.random.default_rng(0).normal(size=(classes, 10))
    return (centres[y] + np.random.default_rng(seed).normal(size=(len(y), 10))).astype(np.float32), y


def fitted(names, X, y, **settings):
    defaults = {
        "classifiers": names,
        "combine": "weighted",
        "vote_weights": None,
        "tuned": False,
        "pearson": 1,
    }
    return fit_pipeline(defaults | settings, X, y, np.full(len(y), ""))


@pytest.mark.parametrize("threshold", [0.5, 0.9, 1])
def test_the_filter_drops_what_pandas_would(threshold, monkeypatch):
    monkeypatch.setattr(pearson, "_BLOCK", 16)
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 4)) @ random.normal(size=(4, 50)) + 0.2 * random.normal(size=(80, 50))
    X[:, 7], X[:, 40] = 3, -2 * X[:, 1]
    earlier = np.triu(pd.DataFrame(X).corr().abs().fillna(0), 1).max(0)
    expected = (earlier <= min(threshold, 0.99999)) & (np.arange(50) != 7)
    np.testing.assert_array_equal(pearson.PearsonFilter(threshold).fit(X).get_support(), expected)
    assert not expected[40] and 1 < expected.sum() < 49


def test_all_constant_columns_get_a_message():
    with pytest.raises(UserError, match="Every column is the same"):
        fitted(["knn"], np.ones((6, 3), np.float32), np.arange(6) % 2)


def test_the_svm_is_scikit_learns():
    (X, y), (other, _) = blobs(4), blobs(4, seed=1)
    ours = KernelSVM(C=3).fit(X, y)
    theirs = SVC(C=3, gamma=1 / (2 * X.var(0).sum()), decision_function_shape="ovo").fit(X, y)
    np.testing.assert_allclose(
        ours.machine_.decision_function(ours._kernel(other)), theirs.decision_function(other), atol=5e-3
    )
    assert (ours.predict(other) == theirs.predict(other)).mean() > 0.95


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    ("names", "combine"), [*(([name], "weighted") for name in classifiers.GRIDS), (FOUR, "majority")], ids=str
)
def test_the_stored_tensors_give_scikit_learns_probabilities(names, combine, classes):
    (X, y), (other, _) = blobs(classes), blobs(classes, seed=1)
    X[::5, 2] = other[::3, 4] = X[:, 6] = np.nan
    if "knn" not in names:  # of two neighbours at one distance, either may be taken
        X[0], y[1] = X[1], y[0] ^ 1  # one vector under two labels makes a mixed leaf
    pipeline, rows = fitted(names, X, y, combine=combine), np.vstack([X, other])
    found = build_head(as_tensors(pipeline))(torch.from_numpy(rows)).numpy()
    np.testing.assert_allclose(found, pipeline.predict_proba(rows), atol=1e-4)


def test_votes_by_hand():
    class Says:
        def __init__(self, *probabilities):
            self.predict_proba = lambda X: np.array([probabilities])

    def winner(weights, *members):
        vote = Vote([], False, weights, 0, 1)
        vote.members_ = dict(enumerate(members))
        return vote.predict_proba(None).argmax()

    split = Says(0.4, 0.35, 0.25), Says(0.4, 0.35, 0.25), Says(0, 1, 0)
    assert (winner(None, *split), winner([1, 1, 1], *split), winner([20, 20, 1], *split)) == (0, 1, 0)
    assert winner(None, Says(0.4, 0.3, 0.3), Says(0.3, 0.4, 0.3), Says(0, 0.1, 0.9)) == 2


@pytest.mark.parametrize("combine", ["stack", "stack_halves"])
def test_stacking_compares_eleven_models_even_with_a_class_of_one_clip(combine, monkeypatch):
    monkeypatch.setitem(classifiers.GRIDS, "random_forest", {"n_estimators": [5]})
    (X, y), (other, truth) = blobs(3), blobs(3, seed=1)
    X, y = np.vstack([X, X[:1] + 9]), np.append(y, 3)
    pipeline = fitted(FOUR, X, y, combine=combine)
    members = member_probabilities(pipeline, other)
    assert len(members) == 11 and sum(name.startswith("stacked_") for name in members) == 3
    assert all(p.shape == (36, 4) and np.allclose(p.sum(1), 1, atol=1e-5) for p in members.values())
    assert (pipeline.predict_proba(other).argmax(1) == truth).mean() > 0.7
    np.testing.assert_allclose(
        build_head(as_tensors(pipeline))(torch.from_numpy(other)), pipeline.predict_proba(other), atol=1e-4
    )


def test_tuning_finds_what_the_default_misses():
    X = np.arange(60, dtype=np.float32)[:, None] // 2 * 10 + np.arange(60, dtype=np.float32)[:, None] % 2
    y = np.arange(60) // 2 % 2  # only a clip's twin has its class
    assert fitted(["knn"], X, y, tuned=True)[-1].members_["knn"].n_neighbors != 5


def test_inner_folds_hold_out_whole_signers_and_keep_every_class():
    y, signers = np.append(np.arange(60) % 3, 3), np.array([f"s{n // 10}" for n in range(60)] + ["s0"])
    folds = inner_folds(y, signers, 5, 0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(61))
    for train, test in folds:
        assert set(y[train]) == {0, 1, 2, 3}
        assert not set(signers[train[y[train] < 3]]) & set(signers[test])
