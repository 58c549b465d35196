"""Full disks, read-only data, oversized input and the network."""

import errno
import os
import resource
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from slrzoo.io.files import file_stamp, write_text
from tests.helpers import COMMAND, SHORT, absolute_rows, encode, metrics, numbered, write_rows


def limited(kind, size, *args):
    def limit():
        resource.setrlimit(kind, (size, size))

    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [*COMMAND, *map(str, args)], preexec_fn=limit, capture_output=True, text=True, env=environment
    )


def test_a_run_that_finds_no_room_says_so_and_resumes(cli, run, synthetic, tmp_path):
    arguments = ["fit", *SHORT, "--data.root", synthetic, "--trainer.max_epochs", 6, "--out", tmp_path]
    done = limited(resource.RLIMIT_FSIZE, (run / "best.ckpt").stat().st_size + 9000, *arguments)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert f"last.ckpt cannot be written: {os.strerror(errno.EFBIG)}" in done.stderr
    assert not list(tmp_path.glob(".partial*")) and not (tmp_path / "last.ckpt").exists()
    cli(*arguments, "--resume")
    assert metrics(tmp_path)["test"] == metrics(run)["test"]


def test_a_full_disk_is_not_blamed_on_the_clip(synthetic, tmp_path):
    done = limited(
        resource.RLIMIT_FSIZE,
        1000,
        "inspect",
        synthetic / "synthetic_1/s1_1.npz",
        "--out",
        tmp_path / "a.mp4",
    )
    assert done.returncode == 2 and "a.mp4 cannot be written" in done.stderr and "s1_1" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [errno.EROFS, errno.EACCES])
def test_a_folder_that_refuses_writing_is_named(cli, number, tmp_path, monkeypatch):
    def refuse(path, *args, **kwargs):
        raise OSError(number, os.strerror(number), str(path))

    for name in ("open", "unlink"):
        monkeypatch.setattr(Path, name, refuse)
    with pytest.raises(OSError, match=f"a.txt cannot be written: {os.strerror(number)}"):
        write_text(tmp_path / "a.txt", "")
    monkeypatch.undo()
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    said = cli.error("record", tmp_path, "--label=a", "--signer=b", "--source", tmp_path / "none.mp4")
    assert f"{tmp_path} is read-only" in said


def test_input_past_a_limit_is_refused_under_a_memory_cap(exported, tmp_path):
    np.save(tmp_path / "long.npy", np.ones((5001, 543, 3), np.float16))
    with (tmp_path / "large.npy").open("wb") as file:
        file.truncate(2**32)
    with zipfile.ZipFile(tmp_path / "packed.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("landmarks.npy", bytes(257 * 2**20))
    (tmp_path / "rows.csv").write_text("x,y,z\n" + "1,2,3\n" * 20_000_000)
    done = limited(resource.RLIMIT_DATA, 2**30, "predict", exported, *tmp_path.iterdir())
    assert done.returncode == 2 and done.stderr.count("the limit of") == 4, done.stderr


def test_a_dataset_is_only_read_and_its_clutter_is_no_clip(cli, synthetic, tmp_path):
    root = shutil.copytree(synthetic, tmp_path / "signs", ignore=shutil.ignore_patterns("manifest.csv"))
    for name in (".DS_Store", "._s1_1.npz", "Thumbs.db"):
        (root / "synthetic_1" / name).write_text("clutter")
    before = {path: file_stamp(path) for path in (root, *root.rglob("*"))}
    cli("fit", *SHORT, "--data.root", root, "--out", tmp_path / "run")
    assert cli("inspect", root, "--out", tmp_path / "a.html").out.startswith("48 synthetic clips")
    assert metrics(tmp_path / "run")["skipped"] == 0
    assert before == {path: file_stamp(path) for path in (root, *root.rglob("*"))}


def test_a_signer_in_two_letter_cases_is_one_signer(cli, synthetic, tmp_path):
    mixed = [
        {**row, "signer": row["signer"].upper()} if n % 2 else row
        for n, row in enumerate(absolute_rows(synthetic))
    ]
    manifest = write_rows(tmp_path / "m.csv", mixed)
    said = cli("fit", *SHORT, "--data.root", manifest, "--data.protocol", "LOSO", "--out", tmp_path / "run")
    assert "count as one" in said.err
    assert (metrics(tmp_path / "run")["folds"], metrics(tmp_path / "run")["test"]["clips"]) == (6, 8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: {fold: 1}\nmodel: {lr: 0.1}\ndata: {folds: 3}", "line 3: `data` stands twice"),
        (
            "data: {test_signers: [010]}",
            "data.test_signers: Expected a str. Got value: 8. Put text in quotes",
        ),
        ("model: {lrr: 3}", "error: model: Option 'lrr' is not accepted. See"),
    ],
)
def test_a_wrong_config_gets_one_plain_line(cli, tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    said = cli.error("fit", "--config", tmp_path / "c.yaml")
    assert message in said and said.count("\n") == 1


def test_default_commands_open_no_connection(networks, synthetic, tmp_path):
    if not shutil.which("strace") or subprocess.run(["strace", "true"], capture_output=True).returncode:
        pytest.skip("needs strace, and leave to use it")
    video, run = encode(tmp_path / "a.mp4", numbered(3)), tmp_path / "run"
    commands = [["fit", *SHORT, f"--data.root={synthetic}", f"--out={run}"], ["export", str(run)]]
    commands += [["live", str(run / "model.onnx"), f"--source={video}", "--no-window"]]
    script = f"from slrzoo.cli import main\nfor command in {commands!r}: assert not main(command)"
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg", "-o", tmp_path / "calls"]
    subprocess.run([*trace, sys.executable, "-c", script], check=True, capture_output=True)
    calls = (tmp_path / "calls").read_text()
    assert "exited with 0" in calls and "AF_INET" not in calls
