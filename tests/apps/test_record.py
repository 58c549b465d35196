import subprocess

import numpy as np
import pytest

from slrzoo.apps.collection import Collection
from slrzoo.data import SignData
from tests.helpers import COMMAND, decode, encode, numbered, rows, wait_for

QUICK = ["--countdown", 0, "--seconds", 0.4]


def test_takes_become_a_dataset_that_fit_reads(cli, networks, two_signs, tmp_path):
    root = tmp_path / "signs"
    for label, signer, clip in [("../=a", "007", 0), ("ሰላም", "007", 1), ("../=a", "NA", 0)]:
        source = encode(tmp_path / "in.mp4", decode(two_signs[1][clip])[8 + len(signer) :])
        said = cli(
            "record", root, "--label", label, "--signer", signer, "--source", source, "--clips", 1, *QUICK
        )
        assert "No hand" not in said.err and len(decode(said.out.strip())) == 10
    assert {path.name for path in tmp_path.iterdir()} == {"signs", "in.mp4"}
    assert rows(root / "manifest.csv")[0] == {"path": "a/007_001.mp4", "label": "../=a", "signer": "007"}
    options = ["--config", "gru_small", "--trainer.max_epochs", 1, "--data.test_signers", "[NA]"]
    assert "held-out signers" in cli("fit", "--data.root", root, *options, "--out", tmp_path / "run").out


def test_no_hand_is_warned_of_and_no_clip_is_overwritten(cli, networks, tmp_path):
    earlier = encode(tmp_path / "signs/hi/ana_001.mp4", numbered(3))
    before, source = earlier.read_bytes(), encode(tmp_path / "in.mp4", numbered(25))
    said = cli("record", tmp_path / "signs", "--label", "hi", "--signer", "ana", "--source", source, *QUICK)
    assert said.err.count("No hand was seen") == 3 and "ended with 2 clips to go" in said.err
    assert earlier.read_bytes() == before
    listed = SignData(str(tmp_path / "signs")).listed
    assert listed["path"].tolist() == [f"hi/ana_00{n}.mp4" for n in (1, 2, 3, 4)]
    greys = [frame.mean() for path in said.out.split() for frame in decode(path)]
    np.testing.assert_allclose(greys, np.arange(25) * 2, atol=2.5)


def test_a_kill_loses_only_the_take_under_way(cli, networks, tmp_path):
    root, source = tmp_path / "signs", encode(tmp_path / "in.mp4", numbered(100))
    arguments = ["record", root, "--label=hi", "--signer=a", f"--source={source}", "--seconds=0.4"]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(
            [*COMMAND, *arguments, "--countdown=0.5", "--no-window"], stdin=subprocess.DEVNULL, stderr=log
        ) as process,
    ):
        wait_for(lambda: (tmp_path / "log").read_text().count("Sign now") > 1, process)
        process.kill()
    added = cli(*arguments, "--countdown=0", "--clips=1").out.strip()
    listed = [root / path for path in SignData(str(root)).listed["path"]]
    assert len(listed) > 1 and str(listed[-1]) == added
    assert [len(decode(path)) for path in listed] == [10] * len(listed)


def test_a_manifest_keeps_the_form_it_was_saved_in(tmp_path):
    before = '\ufeffOur signs\r\nSigner;Notes;Path;LABEL;Split\r\nb;"x;y";hi/a_001.mp4;hi;test'.encode()
    (tmp_path / "Manifest.csv").write_bytes(before)
    (tmp_path / "take").touch()
    Collection(tmp_path, "hi", "=a").add(tmp_path / "take")
    assert (tmp_path / "Manifest.csv").read_bytes() == before + b"\r\n'=a;;hi/a_002.mp4;hi;train\r\n"
    assert SignData(str(tmp_path)).listed["signer"].tolist() == ["b", "=a"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("manifest.csv", "no column 'signer'"), ("manifest.xlsx", "manifest.csv"), ("a.mp4", "label")],
)
def test_what_cannot_be_added_to_is_refused_first(cli, tmp_path, name, message):
    (tmp_path / name).write_text("path,label\n")
    assert message in cli.error(
        "record", tmp_path, "--label", "a", "--signer", "b", "--source", tmp_path / "none.mp4"
    )


def test_redo_keep_and_quit_in_the_window(networks, screen, tmp_path):
    source = encode(tmp_path / "in.mp4", numbered(60, 240, 320))
    options = [
        "--label",
        "مرحبا",
        "--signer",
        "b",
        "--source",
        source,
        "--countdown",
        "0.2",
        "--seconds",
        "0.4",
    ]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen([*COMMAND, "record", tmp_path / "signs", *options], stderr=log)
    for take, key in enumerate(["r", "Return", "q"], 1):
        wait_for(lambda take=take: (tmp_path / "log").read_text().count("R redoes") == take, process)
        screen.press("slrzoo record", key)
    assert process.wait(60) == 0
    (kept,) = (tmp_path / "signs").rglob("*.mp4")
    assert (
        decode(kept)[0].mean() == pytest.approx(20, abs=2.5)
        and len(rows(tmp_path / "signs/manifest.csv")) == 1
    )
