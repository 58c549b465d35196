import numpy as np
import pytest

import slrzoo
from slrzoo.datasets.synthetic import write_synthetic
from tests.helpers import SHORT, absolute_rows, metrics, rows, write_rows


@pytest.fixture
def kinect(tmp_path):
    for number, label in enumerate("aabb"):
        (folder := tmp_path / "kinect" / label).mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{number}.npy", np.random.default_rng(number).random((9, 20, 3)))
    return tmp_path / "kinect"


def test_each_dataset_keeps_its_labels_signers_splits_and_score(cli, synthetic, tmp_path):
    other = write_synthetic(tmp_path / "other", signs=3, signers=2, repeats=3, seed=4)
    records = [
        row | {"split": "test" if row["path"].endswith("3.npz") else "train"}
        for row in rows(other / "manifest.csv")
    ]
    write_rows(other / "manifest.csv", records)
    roots, run = ["--data.root", synthetic, "--data.root", other], tmp_path / "run"
    out = cli("fit", *SHORT, "--trainer.max_epochs", 6, *roots, "--out", run).out
    result, labels = metrics(run), slrzoo.load(run).labels
    assert result["protocol"] == "mixed" and len(labels) == 7 and "other/synthetic_1" in labels
    first, second = (result["test"]["by_dataset"][name] for name in (synthetic.name, "other"))
    assert (first["clips"], first["clips_of_seen_signers"]) == (8, 0)
    assert (second["clips"], second["clips_of_seen_signers"]) == (6, 6)
    assert min(first["top1"], second["top1"]) > 0.7 and "other, among its own labels" in out
    assert cli("test", run, "--json").json[0]["test"] == result["test"]


def test_a_dataset_of_another_skeleton_stops_the_run(cli, synthetic, kinect, tmp_path):
    mixed = absolute_rows(synthetic)
    mixed += [{"path": path, "label": path.parent.name, "signer": "k"} for path in kinect.glob("*/*")]
    for roots in ([synthetic, kinect], [write_rows(tmp_path / "mixed.csv", mixed)]):
        options = [argument for root in roots for argument in ("--data.root", root)]
        assert "kinect_v1" in cli.error("fit", *SHORT, *options, "--out", tmp_path / "run")
