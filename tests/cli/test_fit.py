import shutil
import subprocess

import numpy as np
import pytest
import torch
import yaml

from slrzoo.models import SignModel
from slrzoo.training.output_lock import claimed
from tests.helpers import COMMAND, SHORT, absolute_rows, metrics, rows, wait_for, write_rows


def weights(path):
    return SignModel.load_from_checkpoint(path).state_dict()


def test_the_run_folder(run):
    expected = {
        "config.yaml",
        "splits.csv",
        "best.ckpt",
        "last.ckpt",
        "metrics.json",
        "predictions.csv",
        "report.html",
    }
    assert expected <= {path.name for path in run.iterdir()}
    result, predictions = metrics(run), rows(run / "predictions.csv")
    assert (result["protocol"], result["synthetic"]) == ("signer", True)
    assert {"top1", "top5", "precision", "recall", "f1", "auc", "log_loss", "clips"} <= set(result["test"])
    assert list(predictions[0]) == ["path", "label", "predicted", "confidence"]
    assert [p["path"] for p in predictions] == [
        r["path"] for r in rows(run / "splits.csv") if r["split"] == "test"
    ]
    assert result["test"]["top1"] == np.mean([p["label"] == p["predicted"] for p in predictions]) > 0.7
    report = (run / "report.html").read_text()
    assert all(
        part in report for part in ("Learning curves", "Confusion matrix", "F1 by class", "is synthetic")
    )


def test_the_stored_config_repeats_the_run_and_another_seed_does_not(cli, run, tmp_path):
    cli("fit", "--config", run / "config.yaml", "--out", tmp_path / "same")
    assert metrics(tmp_path / "same")["test"] == metrics(run)["test"]
    cli("fit", "--config", run / "config.yaml", "--seed", 1, "--out", tmp_path / "other")
    assert metrics(tmp_path / "other")["test"]["log_loss"] != metrics(run)["test"]["log_loss"]
    assert rows(tmp_path / "other/splits.csv") == rows(run / "splits.csv")


def test_a_killed_run_resumes_to_the_same_weights(cli, synthetic, tmp_path):
    arguments = ["fit", *SHORT, "--trainer.max_epochs", "12", "--data.root", str(synthetic)]
    with subprocess.Popen(
        [*COMMAND, *arguments, "--out", tmp_path / "killed"], stderr=subprocess.DEVNULL
    ) as process:
        wait_for((tmp_path / "killed/last.ckpt").exists, process)
        process.kill()
    assert "Add --resume" in cli.error(*arguments, "--out", tmp_path / "killed")
    assert "another model.lr" in cli.error(
        *arguments, "--model.lr", 0.1, "--out", tmp_path / "killed", "--resume"
    )
    log = cli("fit", "--resume", tmp_path / "killed").err
    assert "Epoch 1/" not in log and "Epoch 12/12" in log
    cli(*arguments, "--out", tmp_path / "whole")
    torch.testing.assert_close(
        weights(tmp_path / "killed/last.ckpt"), weights(tmp_path / "whole/last.ckpt"), rtol=0, atol=0
    )
    assert metrics(tmp_path / "killed")["test"] == metrics(tmp_path / "whole")["test"]


def test_a_finished_or_busy_folder_is_left_alone(cli, run, synthetic, tmp_path):
    before = (run / "best.ckpt").stat().st_mtime_ns
    assert "finished run" in cli.error("fit", *SHORT, "--data.root", synthetic, "--out", run)
    assert "Test top-1" in cli("fit", "--resume", run).out
    assert (run / "best.ckpt").stat().st_mtime_ns == before
    with claimed(tmp_path / "busy"):
        assert "Another command" in cli.error(
            "fit", *SHORT, "--data.root", synthetic, "--out", tmp_path / "busy"
        )


def test_labels_keep_their_names_and_stay_text(cli, synthetic, tmp_path):
    names = {"synthetic_1": "10", "synthetic_2": "2", "synthetic_3": "=<script>$x$", "synthetic_4": "شكرا"}
    records = [{**row, "label": names[row["label"]]} for row in absolute_rows(synthetic)]
    manifest = write_rows(tmp_path / "clips.csv", records[::-1])
    cli("fit", *SHORT, "--trainer.max_epochs", 6, "--data.root", manifest, "--out", tmp_path / "run")
    answers = cli(
        "predict", tmp_path / "run", *(synthetic / name / "s1_1.npz" for name in names), "--json"
    ).json
    assert [answer["label"] for answer in answers] == list(names.values())
    assert "<script>" not in (tmp_path / "run/report.html").read_text()
    assert "'=<script>$x$" in {row["label"] for row in rows(tmp_path / "run/predictions.csv")}


def test_left_out_clips_and_untrained_classes_stand_beside_the_score(cli, synthetic, tmp_path):
    records = [
        row for row in absolute_rows(synthetic) if row["label"] != "synthetic_4" or row["signer"] == "s2"
    ]
    np.save(tmp_path / "flat.npy", np.ones((9, 40)))
    records += [{"path": name, "label": "synthetic_1", "signer": "s1"} for name in ("flat.npy", "gone.npy")]
    manifest = write_rows(tmp_path / "clips.csv", records)
    out, err = cli(
        "fit", *SHORT, "--data.root", manifest, "--data.test_signers", "[s2]", "--out", tmp_path / "run"
    )
    assert "flat.npy: it has 40 values a frame" in err and "gone.npy: the file does not exist" in err
    assert "2 unusable clips" in out and "no clip of synthetic_4" in out
    assert metrics(tmp_path / "run")["test"]["top1"] <= 0.75


def test_random_is_marked_as_seen_signers_and_all_has_no_test(cli, synthetic, tmp_path, monkeypatch):
    shutil.copytree(synthetic, tmp_path / "data", ignore=shutil.ignore_patterns("*.csv"))
    monkeypatch.chdir(tmp_path)
    assert (
        "Protocol random: a random split of clips, so seen signers"
        in cli("fit", *SHORT, "--data.root", "data").out
    )
    assert len(list(tmp_path.glob("runs/*/metrics.json"))) == 1
    cli(
        "fit",
        *SHORT,
        "--data.root",
        "data",
        "--data.protocol",
        "all",
        "--data.val_fraction",
        0,
        "--out",
        "all",
    )
    assert not {"test", "val"} & set(metrics(tmp_path / "all"))
    assert "no test clips" in cli.error("test", "all")


@pytest.mark.parametrize("order", [("synthetic", "gru_paper"), ("gru_paper", "synthetic")])
def test_presets_stack_in_any_order(cli, order, tmp_path):
    printed = cli(
        "fit",
        "--data.root",
        tmp_path,
        "--config",
        order[0],
        "--config",
        order[1],
        "--data.test_signers",
        "[010, 7]",
        "--print_config",
    )
    config = yaml.safe_load(printed.out)
    data = config["data"]["init_args"]
    assert (data["root"], data["batch_size"], data["test_signers"]) == (str(tmp_path), 16, ["010", "7"])
    assert (config["name"], config["data"]["class_path"]) == ("gru_paper", "slrzoo.data.SyntheticSigns")


def test_lightning_callbacks_and_loggers_can_be_added(cli, synthetic, tmp_path):
    extras = [
        "--trainer.callbacks+=EarlyStopping",
        "--trainer.callbacks.monitor=val/loss",
        "--trainer.callbacks.min_delta=99",
    ]
    extras += [
        "--trainer.callbacks.patience=1",
        "--trainer.logger=CSVLogger",
        f"--trainer.logger.save_dir={tmp_path}",
    ]
    log = cli(
        "fit", *SHORT, "--trainer.max_epochs", 9, *extras, "--data.root", synthetic, "--out", tmp_path / "run"
    ).err
    assert "Epoch 2/9" in log and "Epoch 3/9" not in log
    assert "val/top1" in next(tmp_path.glob("lightning_logs/*/metrics.csv")).read_text()
    assert "Test top-1" in cli("fit", "--resume", tmp_path / "run").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--data.root", "nowhere"], "nowhere does not exist"),
        ([], "--data.root DIR"),
        (["--config", "bilstn"], "Unknown preset 'bilstn'. Did you mean 'bilstm'?"),
        (["--config", "gone.yaml"], "gone.yaml does not exist"),
        (["--data.root", "wrong.csv"], "no column 'label'. Its columns: path, remark"),
        (["--data.root", "flat"], "it has 40 values a frame"),
        (["--model.colour", "red"], "colour"),
        (["--trainer.max_epochs", "many"], "max_epochs"),
        (["--config", "synthetic", "--model.parts", "[tail]"], "part of layout 'holistic' 'tail'"),
        (["--config", "synthetic", "--data.fold", "3"], "--data.fold"),
        (["--config", "synthetic", "--trainer.accelerator", "abacus"], "abacus"),
    ],
)
def test_mistakes_name_their_cause_and_leave_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wrong.csv").write_text("path,remark\na.npy,x\n")
    (tmp_path / "flat/a").mkdir(parents=True)
    np.save(tmp_path / "flat/a/1.npy", np.ones((9, 40)))
    assert cause in cli.error("fit", *arguments, "--out", "run")
    assert not (tmp_path / "run").exists()


def test_it_learns_real_signs_of_an_unseen_signer(cli, real_data, tmp_path):
    records = absolute_rows(real_data / "isl30")
    labels = sorted({row["label"] for row in records})[:4]
    manifest = write_rows(tmp_path / "clips.csv", [row for row in records if row["label"] in labels])
    cli("fit", *SHORT, "--trainer.max_epochs", 6, "--data.root", manifest, "--out", tmp_path / "run")
    assert metrics(tmp_path / "run")["val"]["top1"] > 0.7
