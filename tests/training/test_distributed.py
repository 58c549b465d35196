"""Two Ray nodes and two DDP processes, all on loopback."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from slrzoo.evaluation.calibration import tempered
from slrzoo.training.evaluate import score_model
from slrzoo.training.ray_executor import private_environment
from tests.helpers import COMMAND, SHORT, TINY, landmarks, metrics, rows, scores_of, wait_for

TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "MASTER_ADDR": "127.0.0.1"}


# `ray start` joins a second node only on an outward address, so Ray's own helper starts the two.
TWO_NODES = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
cluster.add_node(num_cpus=1, include_dashboard=False)
cluster.add_node(num_cpus=1)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(scope="module")
def cluster():
    pytest.importorskip("ray")
    if sys.platform != "linux":
        pytest.skip("finds Ray's workers through /proc")
    environment = {**os.environ, **private_environment(), **TOKEN}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        # Ray's socket paths must be short, and pytest's folders are not.
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as scratch,
        subprocess.Popen(
            [sys.executable, "-c", TWO_NODES], env={**environment, "RAY_TMPDIR": scratch}, **pipes
        ) as nodes,
    ):
        address = nodes.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address


def on_ray(address, *arguments):
    command = [*COMMAND, *map(str, arguments), "--executor", "ray", *["--address", address] * bool(address)]
    environment = {**os.environ, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", **(TOKEN if address else {})}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    _, errors = process.communicate(timeout=400)
    assert process.returncode == 0, errors
    return errors


def writer_of(log):
    """The process that has this file open."""
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        try:
            if link.readlink() == log:
                return int(link.parts[2])
        except OSError:
            continue
    return None


def test_ray_gives_the_local_scores_though_a_worker_is_killed(cli, cluster, synthetic, tmp_path):
    arguments = [
        "benchmark",
        "--models",
        "gru_small",
        "--seeds",
        4,
        *TINY,
        "--trainer.max_epochs",
        12,
        "--data.root",
        synthetic,
    ]
    with on_ray(cluster, *arguments, "--out", tmp_path / "ray") as process:
        victim = wait_for(lambda: list(tmp_path.glob("ray/runs/*/*/last.ckpt")), process)[0].parent
        os.kill(writer_of(victim / "train.log"), signal.SIGKILL)
        assert "4 runs, 2 at a time" in finish(process)
    assert (victim / "train.log").read_text().count("Training gru_small") == 2
    cli(*arguments, "--out", tmp_path / "local")
    assert scores_of(tmp_path / "ray") == scores_of(tmp_path / "local")


def test_ray_tunes_and_extracts_as_the_local_executor_does(
    cli, cluster, synthetic, real_data, mediapipe, tmp_path, monkeypatch
):
    tune = ["tune", *SHORT, "--trials", 2, "--workers", 2, "--data.root", synthetic]
    extract = ["extract", *sorted((real_data / "karsl6/01/test/0071").iterdir())[:2]]
    for name, arguments in [("tune", tune), ("extract", extract)]:
        monkeypatch.setenv("SLRZOO_CACHE", str(tmp_path / "ray-cache"))
        with on_ray(cluster, *arguments, "--out", tmp_path / "ray" / name) as process:
            finish(process)
        monkeypatch.setenv("SLRZOO_CACHE", str(tmp_path / "local-cache"))
        cli(*arguments, "--out", tmp_path / "local" / name)
    assert rows(tmp_path / "ray/tune/trials.csv") == rows(tmp_path / "local/tune/trials.csv")
    first, second = tmp_path.glob("ray/extract/*.npz")
    for path in (first, second):
        np.testing.assert_array_equal(landmarks(path), landmarks(tmp_path / "local/extract" / path.name))


def test_ray_starts_by_itself_without_an_address(synthetic, tmp_path):
    pytest.importorskip("ray")
    with on_ray(
        None,
        "benchmark",
        *SHORT,
        "--trainer.max_epochs",
        6,
        "--data.root",
        synthetic,
        "--workers",
        1,
        "--out",
        tmp_path,
    ) as process:
        finish(process)
    assert float(rows(tmp_path / "results.csv")[0]["top1"]) >= 0.75


STOCK_TEST = """
import json, sys
import pytorch_lightning as pl
from slrzoo.data import SignData
from slrzoo.models import SignModel

trainer = pl.Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False, enable_progress_bar=False)
data = SignData(sys.argv[2], protocol="random", test_fraction=0.15, val_fraction=0.12)
(scores,) = trainer.test(SignModel.load_from_checkpoint(sys.argv[1]), data, verbose=False)
if trainer.is_global_zero:
    print(json.dumps(scores))
"""


def test_ddp_counts_each_clip_once(synthetic, tmp_path):
    def launch(*command):
        done = subprocess.run(
            command, env={**os.environ, **LOOPBACK}, cwd=tmp_path, capture_output=True, text=True, timeout=400
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    odd = [
        "--data.protocol=random",
        "--data.test_fraction=0.15",
        "--data.val_fraction=0.12",
        "--data.signer_pattern=synthetic",
    ]
    out = launch(
        *COMMAND,
        "fit",
        *SHORT,
        *odd,
        "--data.root",
        synthetic,
        "--trainer.accelerator=cpu",
        "--trainer.devices=2",
        "--trainer.strategy=ddp",
        "--trainer.precision=32",  # as the scores that it is compared with
    )
    (run,) = tmp_path.glob("runs/*")
    result, tested = metrics(run), [row["path"] for row in rows(run / "predictions.csv")]
    assert (result["val"]["clips"], result["test"]["clips"], len(set(tested)), out.count("Test top-1")) == (
        5,
        7,
        7,
        1,
    )
    # The two processes' validation, joined, is what one process gets.
    validated = score_model(run / "best.ckpt", "val")[1]
    assert float(rows(run / "history.csv")[result["best_epoch"]]["val/loss"]) == pytest.approx(
        tempered(validated, 1 / result["calibration"]["temperature"]).scores()["log_loss"], abs=1e-5
    )
    (tmp_path / "stock.py").write_text(STOCK_TEST)
    scores = json.loads(launch(sys.executable, "stock.py", run / "best.ckpt", synthetic).splitlines()[-1])
    assert (scores["test/loss"], scores["test/f1"]) == pytest.approx(
        (result["test"]["log_loss"], result["test"]["f1"]), abs=1e-5
    )
