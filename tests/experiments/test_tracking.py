import subprocess

from tests.helpers import COMMAND, SHORT, metrics, wandb_runs, wandb_table


def test_without_a_login_it_logs_offline_and_never_prompts(synthetic, tmp_path):
    arguments = [*COMMAND, "fit", *SHORT, "--data.root", synthetic, "--out", tmp_path, "--wandb", "signs"]
    done = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    (logged,) = wandb_runs(tmp_path)
    assert f"wandb sync {logged['files'].parent}" in done.stderr
    assert logged["record"].project == "signs"
    assert (logged["config"]["model.cell"], logged["config"]["protocol"]) == ("gru", "signer")
    assert [row["_step"] for row in logged["history"] if {"train/loss", "val/top1"} <= set(row)] == [0, 1]
    assert logged["summary"]["test/top1"] == metrics(tmp_path)["test"]["top1"]
    assert sum(row["nPredictions"] for row in wandb_table(logged, "test/confusion_matrix")) == 8
    assert [row["label"] for row in wandb_table(logged, "test/per_class")] == [
        f"synthetic_{n}" for n in (1, 2, 3, 4)
    ]
    assert {path.suffix for path in logged["files"].rglob("*") if path.is_file()} == {".json"}
