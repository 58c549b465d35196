import os
import subprocess

import yaml

from slrzoo.presets import presets, read_yaml
from tests.helpers import COMMAND, SHORT, TINY, metrics, wandb_runs, wandb_table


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


def test_fit_runs_as_a_sweep_agent_starts_it(synthetic, tmp_path):
    """The agent needs W&B's server, so its command line and environment are built here, by its own helper."""
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    sweep = read_yaml(presets("")["sweep"])
    drawn = dict(zip(sweep["parameters"], ({"value": value} for value in (7e-05, 0.25, 16)), strict=True))
    (tmp_path / "drawn.yaml").write_text(yaml.safe_dump({"wandb_version": 1, **drawn}))
    (tmp_path / "data").symlink_to(synthetic)
    agent = {
        "WANDB_SERVICE": "",  # an earlier test may have started one in this process
        "WANDB_SWEEP_ID": "sweep1",
        "WANDB_RUN_ID": "agent1",
        "WANDB_PROJECT": "slrzoo",
        "WANDB_SWEEP_PARAM_PATH": "drawn.yaml",
    }
    command = [
        *COMMAND,
        *sweep["command"][2:-1],
        *create_sweep_command_args({"args": drawn})["args"],
        *TINY,
        "--wandb-checkpoints",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env={**os.environ, **agent}, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    (logged,), (run,) = wandb_runs(tmp_path), tmp_path.glob("runs/*")
    assert (logged["record"].run_id, logged["record"].sweep_id) == ("agent1", "sweep1")
    assert read_yaml(run / "config.yaml")["model"]["init_args"]["lr"] == logged["config"]["model.lr"] == 7e-05
    assert logged["summary"][sweep["metric"]["name"]] == metrics(run)["val"]["top1"]
    assert [
        entry.path for a in logged["artifacts"] if a.type == "model" for entry in a.manifest.contents
    ] == ["best.ckpt"]
