import os
import pickle

import numpy as np
import pytest
import pytorch_lightning as pl

from slrzoo import UserError
from slrzoo.data import SignData
from slrzoo.datasets import Corpus
from slrzoo.models import Recurrent
from tests.helpers import landmarks


def save(root, *paths, points=20):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / path, np.random.default_rng(list(path.encode())).random((5, points, 3)))
    return str(root)


def test_folders_give_labels_splits_and_signers(tmp_path):
    root = save(
        tmp_path, "Train/007/p1_a.npy", "Train/NA/p2_a.npy", "validation/NA/p3_a.npy", "test/null/p4_a.npy"
    )
    for clutter in (".DS_Store", "Train/NA/._p2_a.npy", "Train/NA/Thumbs.db", "notes.txt"):
        (tmp_path / clutter).write_text("x")
    data = Corpus(root, signer_pattern=r"/(p\d)_").open()
    assert sorted(data.clips[["signer", "label", "split"]].itertuples(index=False, name=None)) == [
        ("p1", "007", "train"), ("p2", "NA", "train"), ("p3", "NA", "val"), ("p4", "null", "test"),
    ]  # fmt: skip
    assert (data.splitter.protocol, data.layout.name, data.labels) == ("official", "kinect_v1", ["007", "NA"])


def test_a_manifest_with_other_column_names_and_windows_paths(tmp_path):
    save(tmp_path, "clips/a.npy", "clips/b.npy")
    (tmp_path / "list.csv").write_text("Video file;Gloss;Signer\nclips\\a.npy;x;007\nclips\\b.npy;y;NA\n")
    data = Corpus(str(tmp_path / "list.csv"), columns={"path": "video file", "label": "Gloss"}).open()
    assert data.clips["signer"].tolist() == ["007", "NA"]


def test_the_store_gives_back_each_file(synthetic):
    data = Corpus(str(synthetic)).open()
    rows, points = np.array([7, 0, 30]), np.array([530, 0, 100, 11])
    store = pickle.loads(pickle.dumps(data.store))
    for row, stored in zip(rows, store.gather(rows, points), strict=True):
        original = landmarks(synthetic / data.clips["path"][row])[:, points]
        np.testing.assert_array_equal(stored[: len(original)], original)
        assert np.isnan(stored[len(original) :]).all()


def test_the_store_is_reused_and_never_stale(tmp_path):
    root = save(tmp_path, "a/1.npy", "b/1.npy")
    first = Corpus(root).open().store
    packed = first.path.stat().st_mtime_ns
    assert Corpus(root).open().store.path.stat().st_mtime_ns == packed
    before = (tmp_path / "a/1.npy").stat()
    np.save(tmp_path / "a/1.npy", np.full((5, 20, 3), 2.0))
    os.utime(tmp_path / "a/1.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (Corpus(root).open().store.gather(np.array([0]), np.arange(20)) == 2).all()
    assert not first.path.exists()


def test_unusable_clips_are_named_and_left_out(tmp_path):
    save(tmp_path, "a/0.npy", points=42)
    root = save(tmp_path, "a/1.npy", "a/2.npy", "b/1.npy")
    np.save(tmp_path / "b/blank.npy", np.zeros((5, 20, 3)))
    data = Corpus(root).open()
    reasons = dict(zip(data.skipped["path"], data.skipped["reason"], strict=True))
    assert "'hands' (42 points)" in reasons["a/0.npy"] and "kinect_v1" in reasons["a/0.npy"]
    assert "no signer" in reasons["b/blank.npy"]
    assert len(data.clips) == 3


def test_an_ambiguous_point_count_asks_for_the_layout(tmp_path):
    root = save(tmp_path, "a/1.npy", "b/1.npy", points=25)
    with pytest.raises(UserError, match=r"layout.*kinect_v2 or openpose_body"):
        _ = Corpus(root).open().clips
    assert len(Corpus(root, layout="kinect_v2").open().clips) == 2


def test_aspect_stretches_x_and_z(tmp_path):
    root = save(tmp_path, "a/1.npy", "b/1.npy", points=42)
    stored = Corpus(root, aspect=2.0).open().store.gather(np.array([0]), np.arange(42))[0]
    np.testing.assert_allclose(stored, np.load(tmp_path / "a/1.npy") * [2, 1, 2], rtol=1e-6)


def test_a_stock_trainer_drives_both_modules(synthetic, tmp_path):
    data = SignData(str(synthetic), batch_size=8)
    model = Recurrent(labels=data.labels, layout=data.layout, units=[16])
    trainer = pl.Trainer(
        max_epochs=1, default_root_dir=tmp_path, accelerator="cpu", enable_progress_bar=False
    )
    trainer.fit(model, data)
    (scores,) = trainer.test(model, data, verbose=False)
    reloaded = Recurrent.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    predicted = np.concatenate(trainer.predict(reloaded, data)).argmax(1)
    assert scores["test/top1"] == pytest.approx(
        np.mean(np.array(data.labels)[predicted] == data.clips_in("test")["label"])
    )
