"""What an earlier version stored opens with the same answers. Never write these files again."""

import json
import shutil
from pathlib import Path

import pytest

import slrzoo
from slrzoo.evaluation.predictions import Predictions
from tests.helpers import TINY, metrics

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name, autouse=True)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))


def assert_answers(model, stored_as):
    for path, chances in json.loads(Path("answers.json").read_text())[stored_as].items():
        assert dict(slrzoo.load(model).predict(path).top) == pytest.approx(chances, abs=1e-4)


def test_models_and_landmarks():
    for model in json.loads(Path("answers.json").read_text()):
        assert_answers(model, model)


def test_a_finished_run_resumes_and_its_config_runs_again(cli):
    assert "Test top-1" in cli("fit", "--resume", "run").out
    cli(
        "fit",
        "--config",
        "run/config.yaml",
        "--trainer.max_epochs",
        1,
        "--data.min_batches",
        1,
        "--out",
        "again",
    )
    assert Predictions.load(Path("again")).clips["path"].equals(Predictions.load(Path("run")).clips["path"])


@pytest.mark.parametrize("run", ["run", "heads"])
def test_a_run_exports_and_keeps_its_scores(cli, run):
    cli("export", run, "--out", "again.onnx")
    assert_answers("again.onnx", run)
    assert slrzoo.load("again.onnx").threshold == metrics(Path(run))["calibration"]["threshold"]
    assert Predictions.load(Path(run)).scores()["top1"] == metrics(Path(run))["test"]["top1"]


def test_a_run_is_scored_again_and_fine_tuned(cli):
    scores = cli("test", "run", "--json").json[0]["test"]
    assert scores["log_loss"] == pytest.approx(metrics(Path("run"))["test"]["log_loss"], abs=1e-4)
    cli("fit", "--init", "run", "--data.root", "clips", *TINY, "--out", "tuned")


def test_embeddings_give_the_same_head(cli):
    cli(
        "heads",
        "embeddings.npz",
        "--config",
        "vote",
        "--model.classifiers",
        "[radial_svm,knn]",
        "--out",
        "again",
    )
    assert_answers("again", "heads")
