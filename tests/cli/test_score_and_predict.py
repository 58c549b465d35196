import shutil

import numpy as np
import pytest

import slrzoo
from slrzoo.datasets.synthetic import write_synthetic
from slrzoo.presets import presets
from tests.helpers import SHORT, absolute_rows, landmarks, metrics, modules_imported_by, rows, write_rows


def test_test_and_validate_repeat_the_runs_scores(cli, run, tmp_path):
    shutil.copy(run / "best.ckpt", tmp_path)
    assert cli("test", tmp_path / "best.ckpt", "--json").json[0]["test"] == metrics(run)["test"]
    assert cli("validate", run, "--json").json[0]["val"] == metrics(run)["val"]


def test_a_moved_dataset_keeps_its_protocol(cli, run, synthetic, tmp_path):
    (result,) = cli("test", run, "--data.root", shutil.copytree(synthetic, tmp_path / "moved"), "--json").json
    assert (result["protocol"], result["test"]) == ("signer", metrics(run)["test"])


def test_a_moved_dataset_is_read_with_the_models_aspect(cli, synthetic, tmp_path):
    root = tmp_path / "data"
    for path in synthetic.glob("*/s[12]_*.npz"):
        (root / path.parent.name).mkdir(parents=True, exist_ok=True)
        np.save(root / path.parent.name / path.stem, landmarks(path))
    cli("fit", *SHORT, "--data.root", root, "--data.aspect", 1.5, "--out", tmp_path / "run")
    (result,) = cli("test", tmp_path / "run", "--data.root", root.rename(tmp_path / "moved"), "--json").json
    assert result["test"] == metrics(tmp_path / "run")["test"]


def test_training_clips_are_never_scored_as_other_data(cli, run, synthetic, tmp_path):
    output = cli(
        "test", run, "--data.root", write_rows(tmp_path / "all.csv", absolute_rows(synthetic)), "--json"
    )
    assert "Left out 40 clips that the model was fitted on" in output.err
    assert (output.json[0]["protocol"], output.json[0]["test"]["clips"]) == ("external", 8)


def test_other_data_is_scored_whole(cli, run, tmp_path):
    root = write_synthetic(tmp_path, signs=5, signers=1, repeats=2, seed=9)
    scores = cli("test", run, "--data.root", root, "--json").json[0]["test"]
    assert (scores["clips"], scores["classes_not_trained"], scores["clips_of_seen_signers"]) == (
        10,
        ["synthetic_5"],
        None,
    )


def test_every_way_to_predict_agrees_with_the_run(cli, run, exported, synthetic):
    for row in rows(run / "predictions.csv")[:2]:
        path = synthetic / row["path"]
        for model in (run, run / "best.ckpt", exported):
            (answer,) = cli("predict", model, path, "--json", "--top", 3).json
            assert (answer["input"], answer["label"], len(answer["top"])) == (str(path), row["predicted"], 3)
            assert answer["confidence"] == pytest.approx(float(row["confidence"]), abs=1e-4)
        assert slrzoo.load(exported).predict(landmarks(path)).label == row["predicted"]


def test_files_that_run_together_get_the_answers_of_each_alone(exported, synthetic, tmp_path):
    np.save(tmp_path / "long.npy", landmarks(synthetic / "synthetic_2/s1_1.npz").repeat(40, 0))
    paths, model = sorted(synthetic.glob("*/*.npz")), slrzoo.load(exported)
    paths[5:5] = [tmp_path / "gone.npy", tmp_path / "long.npy"]
    answers = dict(zip(paths, model.predict_all(paths), strict=True))
    assert "gone.npy" in str(answers.pop(tmp_path / "gone.npy")) and not list(model.predict_all([]))
    for path, answer in answers.items():
        assert dict(answer.top) == pytest.approx(dict(model.predict(path).top), abs=1e-5)


def test_bad_clips_get_no_label_and_the_others_go_on(cli, exported, synthetic, tmp_path):
    np.save(tmp_path / "1.npy", np.ones((9, 20, 3)))
    np.save(tmp_path / "2.npy", np.full((9, 543, 3), np.nan))
    shutil.copy(synthetic / "synthetic_1/s1_1.npz", tmp_path / "10.npz")
    output = cli("predict", exported, tmp_path, "--json", status=2)
    assert [answer["label"] for answer in output.json] == [None, None, "synthetic_1"]
    assert "'kinect_v1' (20 points)" in output.err and "'holistic' (543 points)" in output.err
    assert "2.npy: no signer was found" in output.err


def test_bad_models(cli, exported, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(exported.read_bytes()[:999])
    assert "cut.onnx is damaged" in cli.error("predict", tmp_path / "cut.onnx", "a.npy")
    assert "holds no best.ckpt" in cli.error("predict", tmp_path, "a.npy")
    assert "does not exist" in cli.error("export", tmp_path / "gone.ckpt")


def test_light_commands_import_no_torch(exported, synthetic):
    for arguments in (
        ["--help"],
        ["fit", "--help"],
        ["list"],
        ["predict", exported, synthetic / "synthetic_1/s1_1.npz"],
    ):
        modules = modules_imported_by(*arguments)
        assert "slrzoo" in modules and not {"torch", "pytorch_lightning", "pandas"} & modules


def test_list_shows_every_preset(cli):
    assert set(presets("model", "data")) <= set(cli("list").out.split())
