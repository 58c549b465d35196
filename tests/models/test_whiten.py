import numpy as np
import torch

from slrzoo.models import SignModel
from slrzoo.nn.transforms.whiten import Whiten
from tests.helpers import TINY, metrics


def test_a_small_difference_of_two_large_columns_comes_out_as_large_as_they():
    place, shape = torch.randn(2, 400, 10, 1)
    features = torch.cat([5 + place, 5 + place + 0.3 * shape, torch.ones_like(place)], 2)
    (whiten := Whiten(3)).fit(features.split(64))
    rows = whiten(features).flatten(0, 1).numpy()
    assert np.corrcoef(features.flatten(0, 1)[:, :2].T)[0, 1] > 0.95
    np.testing.assert_allclose(rows.mean(0), 0, atol=1e-4)
    np.testing.assert_allclose(np.cov(rows[:, :2].T), np.eye(2), atol=0.3)
    assert not whiten(features + 7)[..., 2].any()


def test_whitening_is_fitted_on_the_training_clips_and_fine_tuning_keeps_it(cli, synthetic, tmp_path):
    data = [*TINY, "--data.root", synthetic]
    small = [
        "--config",
        "lstm_paper",
        "--model.units",
        "[32]",
        "--model.parts",
        "[hands]",
        "--model.lr",
        0.01,
    ]
    cli("fit", *small, *data, "--out", tmp_path / "first")
    cli("fit", "--init", tmp_path / "first", *data, "--data.protocol", "all", "--out", tmp_path / "second")
    first, second = (
        SignModel.load_from_checkpoint(tmp_path / run / "best.ckpt").net[0] for run in ("first", "second")
    )
    assert first.fitted and first.mean.any() and torch.equal(first.matrix, second.matrix)
    assert metrics(tmp_path / "first")["test"]["top1"] > 0.5
    cli("export", tmp_path / "first")
