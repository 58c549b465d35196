"""`embed` and `heads`, on synthetic clips."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import slrzoo
from slrzoo.datasets.lineage import Lineage
from slrzoo.evaluation.predictions import Predictions
from slrzoo.models import SignModel
from slrzoo.presets import presets
from tests.helpers import COMMAND, SHORT, absolute_rows, metrics, rows, wait_for, wandb_runs, write_rows

SVM = ["--config", "radial_svm", "--workers", 1]
SIGNER = ["--data.test_signers", "[s2]"]


@pytest.fixture(scope="module")
def geometry(cli, synthetic, tmp_path_factory):
    path = tmp_path_factory.mktemp("embed") / "geometry.npz"
    cli("embed", "--config", "bones", "--data.root", synthetic, "--out", path)
    return path


def changed(source, path, change):
    """A copy of an embedding file, edited with NumPy alone."""
    arrays = dict(np.load(source))
    change(arrays)
    np.savez(path, **arrays)
    return path


def keeping(chosen):
    def change(arrays):
        count = len(arrays["paths"])
        arrays.update(
            {name: values[chosen] for name, values in arrays.items() if values.shape[:1] == (count,)}
        )

    return change


def test_numpy_alone_reads_the_file(cli, geometry, synthetic):
    with np.load(geometry, allow_pickle=False) as file:
        listed = rows(synthetic / "manifest.csv")
        for column in ("path", "label", "signer"):
            assert file[f"{column}s"].tolist() == [row[column] for row in listed]
        assert (
            file["blocks"].tolist() == ["bones", "bends"] and len(file["bones"]) == len(file["splits"]) == 48
        )
        assert json.loads(str(file["recipe"]))["settings"]["segments"] == 6
    assert "never overwritten" in cli.error("embed", "--data.root", synthetic, "--out", geometry)


def test_an_embedding_killed_as_it_is_written_leaves_no_file(cli, geometry, synthetic, tmp_path):
    arguments = ["embed", "--config=bones", f"--data.root={synthetic}", f"--out={tmp_path / 'a.npz'}"]
    dying = "numpy.savez = lambda file, **_: (file.write(b'PK'), file.flush(), os.kill(os.getpid(), 9))"
    script = f"import numpy, os, slrzoo.cli; {dying}; slrzoo.cli.main({arguments!r})"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert [path.name[:8] for path in tmp_path.iterdir()] == [".partial"]
    cli(*arguments)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npz")["bones"], np.load(geometry)["bones"])


def test_killed_heads_go_on_to_the_same_scores(cli, geometry, tmp_path):
    arguments = ["heads", str(geometry), *map(str, SVM), "--protocol", "loso", "--out"]
    with subprocess.Popen([*COMMAND, *arguments, tmp_path / "killed"], stderr=subprocess.DEVNULL) as process:
        wait_for((first := tmp_path / "killed/folds/0/metrics.json").exists, process)
        process.kill()
    assert not (tmp_path / "killed/metrics.json").exists()
    written = first.stat().st_mtime_ns
    for name in ("whole", "killed"):
        cli(*arguments, tmp_path / name)
    assert rows(tmp_path / "killed/predictions.csv") == rows(tmp_path / "whole/predictions.csv")
    assert first.stat().st_mtime_ns == written


def test_a_vote_is_scored_logged_predicts_and_exports(cli, geometry, synthetic, tmp_path):
    run, protocol = tmp_path / "run", ["--protocol", "signer_kfold", "--data.folds", 2]
    shown = cli("heads", geometry, *protocol, "--workers", 1, "--wandb", "test", "--out", run).out
    result, predicted = metrics(run), rows(run / "predictions.csv")
    assert (result["protocol"], result["test"]["clips"], result["test"]["clips_of_seen_signers"]) == (
        "signer_kfold",
        48,
        0,
    )
    assert result["test"]["top1"] == np.mean([row["label"] == row["predicted"] for row in predicted]) > 0.8
    for name in ("vote", "xgboost", "random_forest", "radial_svm", "synthetic"):
        assert name in shown and name in (run / "report.html").read_text()
    assert len(rows(run / "splits.csv")) == 2 * 48
    logged = wandb_runs(run)
    assert sorted(r["record"].job_type for r in logged) == ["fit", "fit", "summary"]
    assert len({r["record"].run_group for r in logged}) == 1
    assert len(Lineage.from_json(slrzoo.load(run).fitted_on).train) == 48

    cli("export", run)
    answers = [
        cli("predict", model, synthetic / "synthetic_3", "--json").json for model in (run, run / "model.onnx")
    ]
    assert {answer["label"] for model in answers for answer in model} == {"synthetic_3"}
    assert "never overwritten" in cli.error("heads", geometry, *protocol, "--out", run)


def test_scalers_and_filters_see_only_a_folds_training_clips(cli, geometry, tmp_path):
    def wild_test_clips(arrays):
        arrays["bones"][arrays["signers"] == "s2"] *= 1000

    fitted = []
    for name, file in [
        ("plain", geometry),
        ("wild", changed(geometry, tmp_path / "wild.npz", wild_test_clips)),
    ]:
        cli("heads", file, *SVM, *SIGNER, "--model.pearson", 0.9, "--out", tmp_path / name)
        fitted.append(SignModel.load_from_checkpoint(tmp_path / name / "folds/0/best.ckpt").head)
    for part in ("columns", "filler", "scale", "shift"):
        np.testing.assert_array_equal(getattr(fitted[0], part), getattr(fitted[1], part))
    with np.load(geometry) as file:
        training = [row["split"] == "train" for row in rows(tmp_path / "plain/splits.csv")]
        kept = np.hstack([file["bones"], file["bends"]])[training][:, fitted[0].columns]
    np.testing.assert_allclose(fitted[0].scale, 1 / (np.nanmax(kept, 0) - np.nanmin(kept, 0)), rtol=1e-3)


def test_files_join_by_clip_not_by_row(cli, geometry, tmp_path):
    shuffled = changed(geometry, tmp_path / "shuffled.npz", keeping(np.random.default_rng(0).permutation(48)))
    cli("heads", geometry, *SVM, *SIGNER, "--out", tmp_path / "one")
    cli("heads", geometry, shuffled, *SVM, *SIGNER, "--out", tmp_path / "two")
    # Rightly joined, the second file is all copies, which the filter drops.
    assert rows(tmp_path / "one/predictions.csv") == rows(tmp_path / "two/predictions.csv")
    fewer = changed(geometry, tmp_path / "fewer.npz", keeping(np.arange(1, 48)))
    message = cli.error("heads", geometry, fewer, "--out", tmp_path / "three")
    assert "different clips" in message and "synthetic_1/s1_1" in message


def test_a_class_that_a_fold_lacks_keeps_its_column(cli, geometry, tmp_path):
    def numbered(arrays):
        arrays["labels"] = np.array([f"7{label[-1]}" for label in arrays["labels"]])
        arrays["labels"][arrays["labels"] == "73"] = "75"
        arrays["labels"][np.flatnonzero(arrays["signers"] == "s2")[0]] = "73"
        arrays["bones"][::7, :30], arrays["bends"][:, 0], arrays["bends"][3, 1] = np.nan, 4, np.inf

    file = changed(geometry, tmp_path / "numbered.npz", numbered)
    options = ["--protocol", "kfold", "--data.folds", 2, "--workers", 1]
    shown = cli("heads", file, "--config", "xgboost", *options, "--out", tmp_path / "run").out
    pooled = Predictions.load(tmp_path / "run")
    assert pooled.labels == ["71", "72", "73", "74", "75"] and np.allclose(pooled.probabilities.sum(1), 1)
    assert (
        "no clip of 73" in shown
        and not pooled.correct[pooled.truth == "73"].any()
        and pooled.correct.mean() > 0.6
    )


def test_a_trained_encoder_allows_only_its_own_test_clips(cli, run, synthetic, tmp_path):
    cli("embed", "--ckpt", run, "--data.root", synthetic, "--out", tmp_path / "e.npz")
    message = cli.error("heads", tmp_path / "e.npz", "--protocol", "loso", "--out", tmp_path / "leak")
    assert "`loso` would test on 40 clips that the encoder" in message and not (tmp_path / "leak").exists()
    cli("heads", tmp_path / "e.npz", *SVM, "--out", tmp_path / "run")
    (tmp_path / "e.npz").unlink()
    cli("export", tmp_path / "run")
    assert metrics(tmp_path / "run")["test"]["top1"] > 0.7
    assert (
        slrzoo.load(tmp_path / "run/model.onnx").predict(synthetic / "synthetic_2/s1_1.npz").label
        == "synthetic_2"
    )


@pytest.mark.parametrize("preset", [name for name in presets("embed") if not re.search("i3d|timm", name)])
def test_every_skeleton_preset_fits_and_exports(cli, synthetic, tmp_path, preset):
    cli("fit", "--config", f"{preset}+linear_svm", "--data.root", synthetic, "--out", tmp_path)
    assert metrics(tmp_path)["model"] == f"{preset}+linear_svm" and metrics(tmp_path)["val"]["top1"] >= 0.75
    assert "matches the checkpoint" in cli("export", tmp_path).out


@pytest.mark.parametrize("preset", ["knn", "vote_paper", "stack_paper"])
def test_other_heads_export(cli, synthetic, tmp_path, preset):
    quick = ["--model.classifiers", "[knn,linear_svm]"] * (preset == "stack_paper")
    cli("fit", "--config", f"bones_paper+{preset}", *quick, "--data.root", synthetic, "--out", tmp_path)
    assert "gives the checkpoint's labels" in cli("export", tmp_path).out


def test_heads_stand_beside_networks_in_a_benchmark(cli, synthetic, tmp_path):
    models = ["--models", "gru_small,bones+radial_svm", *SHORT[2:], "--workers", 1]
    cli("benchmark", *models, "--data.root", synthetic, "--out", tmp_path)
    board = {row["model"]: row for row in rows(tmp_path / "leaderboard.csv")}
    assert set(board) == {"gru_small", "bones+radial_svm"} and float(board["bones+radial_svm"]["onnx_ms"]) > 0


def test_mistakes(cli, geometry, synthetic, tmp_path):
    out = ["--out", tmp_path / "out"]
    assert "did not write it" in cli.error("heads", synthetic / "synthetic_1/s1_1.npz", *out)
    assert "Give it to `slrzoo embed`" in cli.error("heads", geometry, "--model.segments", 2, *out)
    assert "Unknown block 'bone'" in cli.error("heads", geometry, "--data.blocks", "[bone]", *out)
    assert "no classical head" in cli.error("heads", geometry, "--config", "gru", *out)
    out, data = (
        ["--out", tmp_path / "out.npz"],
        ["--data.root", write_rows(tmp_path / "m.csv", absolute_rows(synthetic))],
    )
    assert "must be trained" in cli.error("embed", "--config", "gru", *data, *out)
