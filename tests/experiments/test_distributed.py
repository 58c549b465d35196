"""Two Ray nodes and two DDP processes, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from slrzoo.experiments.ray_executor import private_environment
from tests.helpers import COMMAND, SHORT, TINY, landmarks, metrics, rows, scores_of, wait_for

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "MASTER_ADDR": "127.0.0.1"}


@pytest.fixture(scope="module")
def cluster():
    pytest.importorskip("ray")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    environment = {**os.environ, **private_environment()}
    start = [
        Path(sys.executable).with_name("ray"),
        "start",
        "--block",
        "--num-cpus=1",
        "--object-store-memory=100000000",
    ]
    nodes = []
    # Ray's socket paths must be short, and pytest's folders are not.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as scratch:
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={scratch}"]
        try:
            for number, role in enumerate([head, [f"--address=127.0.0.1:{port}"]]):
                log = Path(scratch, f"node{number}.log")
                with log.open("w") as file:
                    command = [*start, *role, "--min-worker-port=0", "--max-worker-port=0"]
                    node = subprocess.Popen(
                        command,
                        env={**environment, "PYTHONUNBUFFERED": "1"},
                        stdout=file,
                        stderr=file,
                        start_new_session=True,
                    )
                nodes.append(node)
                wait_for(lambda log=log: "Ray runtime started" in log.read_text(), node)
            yield f"127.0.0.1:{port}"
        finally:
            for node in reversed(nodes):
                os.killpg(node.pid, signal.SIGKILL)
                node.wait()


def on_ray(address, *arguments):
    command = [*COMMAND, *map(str, arguments), "--executor", "ray", *["--address", address] * bool(address)]
    environment = {**os.environ, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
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


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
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

    odd = ["--data.protocol=random", "--data.test_fraction=0.15", "--data.val_fraction=0.12"]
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
    assert float(rows(run / "history.csv")[result["best_epoch"]]["val/loss"]) == pytest.approx(
        result["val"]["log_loss"], abs=1e-5
    )
    (tmp_path / "stock.py").write_text(STOCK_TEST)
    scores = json.loads(launch(sys.executable, "stock.py", run / "best.ckpt", synthetic).splitlines()[-1])
    assert (scores["test/loss"], scores["test/f1"]) == pytest.approx(
        (result["test"]["log_loss"], result["test"]["f1"]), abs=1e-5
    )
