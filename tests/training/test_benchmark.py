import os
import subprocess

import numpy as np
import pytest
import torch

from slrzoo.datasets import Corpus
from slrzoo.presets import presets
from slrzoo.training.config import parse_config
from slrzoo.training.grid import variants
from slrzoo.training.runner import Runner
from slrzoo.workers import LocalExecutor
from tests.helpers import COMMAND, TINY, metrics, rows, scores_of, wait_for, wandb_runs, wandb_table

FEW = [*TINY, "--data.min_batches", "2"]


@pytest.fixture(scope="module")
def finished(cli, synthetic, tmp_path_factory):
    """Run inside a sweep, where W&B would give every run the agent's id."""
    folder = tmp_path_factory.mktemp("benchmark")
    arguments = [
        "benchmark",
        "--models",
        "gru_small,lstm",
        "--protocol",
        "loso,random",
        "--data.root",
        synthetic,
        *FEW,
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WANDB_SWEEP_ID", "sweep1")
        patch.setenv("WANDB_RUN_ID", "agent1")
        done = subprocess.run(
            [*COMMAND, *arguments, "--wandb", "signs", "--out", folder], capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    return folder, arguments, done.stdout


def test_results_and_leaderboard(finished):
    folder, _, out = finished
    results = rows(folder / "results.csv")
    assert len(results) == 2 * (6 + 1)
    for row in results:
        assert float(row["f1"]) == metrics(folder / row["run"])["test"]["f1"]
    for entry in (row for row in rows(folder / "leaderboard.csv") if row["protocol"] == "loso"):
        pooled = [
            p for path in folder.glob(f"runs/{entry['model']}/loso*/predictions.csv") for p in rows(path)
        ]
        assert len({p["path"] for p in pooled}) == len(pooled) == 48
        assert float(entry["top1"]) == pytest.approx(np.mean([p["label"] == p["predicted"] for p in pooled]))
        assert (
            float(entry["top1_low"]) < float(entry["top1"]) <= float(entry["top1_high"])
            and float(entry["onnx_ms"]) > 0
        )
    assert "each signer held out in turn" in out and "over 6 signers" in out and "unseen_top1" in out
    page = (folder / "report.html").read_text()
    assert all(
        part in page
        for part in ("Seen against unseen", "ROC", "Top-1 by signer", "Confusion matrix", "is synthetic")
    )


def test_models_share_their_splits(finished):
    for path in finished[0].glob("runs/lstm/*/splits.csv"):
        assert (
            path.read_text() == (finished[0] / "runs/gru_small" / path.parent.name / "splits.csv").read_text()
        )


def test_wandb_has_one_run_a_fold_in_one_group(finished):
    runs = wandb_runs(finished[0])
    (summary,) = [run for run in runs if run["record"].job_type == "summary"]
    folds = [run for run in runs if run is not summary]
    assert len({run["record"].run_id for run in runs}) == len(runs) == 15
    assert len({run["record"].run_group for run in runs}) == 1 and summary["record"].run_group
    assert (
        len({tuple(run["config"][key] for key in ("name", "protocol", "fold", "seed")) for run in folds})
        == 14
    )
    assert len({(tuple(sorted(run["config"])), tuple(sorted(run["summary"]))) for run in folds}) == 1
    assert all(
        run["history"][0]["_step"] == 0 and not any(a.type == "model" for a in run["artifacts"])
        for run in folds
    )
    assert len(wandb_table(summary, "leaderboard")) == 4


def test_other_settings_are_not_mixed_in(cli, finished):
    folder, arguments, _ = finished
    assert "other settings for gru_small" in cli.error(*arguments, "--trainer.max_epochs", 3, "--out", folder)


def test_a_killed_benchmark_goes_on_to_the_same_scores(cli, finished, tmp_path):
    folder, arguments, _ = finished
    with subprocess.Popen(
        [*COMMAND, *arguments, "--workers", "1", "--out", tmp_path], stderr=subprocess.DEVNULL
    ) as process:
        first = wait_for(lambda: list(tmp_path.glob("runs/*/*/metrics.json")), process)[0]
        process.kill()
    stamp = first.stat().st_mtime_ns
    cli(*arguments, "--out", tmp_path)
    assert first.stat().st_mtime_ns == stamp
    assert scores_of(tmp_path) == scores_of(folder)


def test_a_grid_with_a_run_that_fails(cli, synthetic, tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "models: [gru_small]\nvariants:\n  ../hands: {model.parts: [hands]}\n  tail: {model.parts: [tail]}\n"
    )
    arguments = [
        "--grid",
        tmp_path / "grid.yaml",
        "--seeds",
        2,
        "--data.root",
        synthetic,
        *FEW,
        "--out",
        tmp_path / "out",
    ]
    out = cli("benchmark", *arguments, status=1).out
    assert "2 runs of gru_small tail failed" in out and "by signer" not in out
    results = rows(tmp_path / "out/results.csv")
    assert [(row["model"], row["seed"], bool(row["top1"]), "'tail'" in row["error"]) for row in results] == [
        (f"gru_small {name}", seed, name != "tail", name == "tail")
        for seed in "01"
        for name in ("../hands", "tail")
    ]
    assert results[0]["log_loss"] != results[2]["log_loss"] and ".." not in results[0]["run"]


@pytest.mark.parametrize("grid", presets("grid"))
def test_every_grid_preset_changes_the_model(grid):
    configs = variants([], grid, [])
    assert len({str(config["model"]) for config in configs.values()}) == len(configs) > 2


def test_a_product_crosses_its_settings(tmp_path):
    (tmp_path / "g.yaml").write_text("product: {model.frames: [8, 16], model.lr: [1e-3, 0.01]}")
    configs = variants(["gru", "lstm"], str(tmp_path / "g.yaml"), ["--model.frames=99"])
    assert len(configs) == 8
    settings = configs["lstm frames=16 lr=1e-3"]["model"]["init_args"]
    assert (settings["cell"], settings["frames"], settings["lr"]) == ("lstm", 16, 0.001)


@pytest.mark.parametrize(
    ("grid", "arguments", "cause"),
    [
        ("product: {data.split_seed: [0, 1]}", [], "different splits"),
        ("varients: {}", [], "Did you mean 'variants'"),
        ("product: {model.lr: 0.1}", [], "must map each setting to a list"),
        ("models: [gru]", ["--protocol", "all"], "no test clips"),
        ("models: [gru, gruu]", [], "Unknown preset 'gruu'"),
    ],
)
def test_mistakes(cli, synthetic, tmp_path, grid, arguments, cause):
    (tmp_path / "g.yaml").write_text(grid)
    assert cause in cli.error(
        "benchmark",
        "--grid",
        tmp_path / "g.yaml",
        *arguments,
        "--data.root",
        synthetic,
        "--out",
        tmp_path / "out",
    )


def test_short_runs_start_no_worker_and_score_as_in_one(cli, synthetic, tmp_path, monkeypatch):
    arguments = ["benchmark", "--models", "gru_small", "--seeds", 2, "--data.root", synthetic, *FEW]
    cli(*arguments, "--workers", 1, "--out", tmp_path / "worker")
    monkeypatch.setattr(LocalExecutor, "map", lambda *_: pytest.fail("a worker was asked for"))
    monkeypatch.setenv("WANDB_RUN_ID", "agent1")
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        notes = cli(*arguments, "--out", tmp_path / "here").err
        assert torch.get_num_threads() == 2 and os.environ["WANDB_RUN_ID"] == "agent1"
    finally:
        torch.set_num_threads(threads)
    run = "runs/gru_small/signer-fold0-seed1"
    assert metrics(tmp_path / "here" / run)["test"] == metrics(tmp_path / "worker" / run)["test"]
    assert "[2/2]" in notes and "Epoch 1" not in notes
    assert "Epoch 1" in (tmp_path / "here" / run / "train.log").read_text()


@pytest.mark.parametrize(
    "settings", [["--trainer.max_epochs=500"], ["--config=attention_lstm", "--trainer.max_epochs=1"]]
)
def test_long_runs_and_video_models_get_workers(synthetic, settings):
    runner = Runner(LocalExecutor(), LocalExecutor()).suited_to(
        [parse_config(settings)], Corpus(synthetic).open()
    )
    assert isinstance(runner.executor, LocalExecutor)
