"""The Python interface, and models from outside the package."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl

import slrzoo
from slrzoo.data import SignData
from slrzoo.training.config import parse_config
from tests.helpers import COMMAND, SHORT, TINY, absolute_rows, metrics, modules_imported_by, rows, write_rows

QUICK = {"data.batch_size": 16, "data.min_batches": 8, "trainer.max_epochs": 6}


def test_a_fit_from_a_dataframe_equals_the_commands(run, synthetic, tmp_path, monkeypatch):
    monkeypatch.chdir(synthetic)
    own = slrzoo.fit("gru_small", data=pd.read_csv("manifest.csv"), out=tmp_path / "run", settings=QUICK)
    monkeypatch.chdir(tmp_path)
    assert own.metrics["test"] == metrics(run)["test"] == slrzoo.evaluate(own)["test"]
    clip = synthetic / "synthetic_2/s1_1.npz"
    exported = slrzoo.load(own.export("signs.onnx"))
    np.testing.assert_allclose(exported.embed(clip), own.load().embed(clip), atol=1e-4)


def test_create_model_gives_the_preset():
    assert "gru" in slrzoo.list_models()
    model = slrzoo.create_model("gru", labels=["yes", "no"], layout="holistic", lr=0.5)
    assert (model.hparams["cell"], list(model.hparams["units"]), model.hparams["lr"]) == ("gru", [192], 0.5)
    with pytest.raises(slrzoo.UserError, match="Did you mean 'gru'"):
        slrzoo.create_model("gruu", labels=["yes", "no"])


def test_a_stock_trainers_model_is_calibrated_and_exported_in_one_call_each(synthetic, tmp_path):
    data = SignData(synthetic, batch_size=16, min_batches=8)
    model = slrzoo.create_model("gru_small", labels=data.labels, layout=data.layout)
    pl.Trainer(max_epochs=6, accelerator="cpu", barebones=True).fit(model, data)
    slrzoo.calibrate(model, data)
    slrzoo.export_onnx(model, tmp_path / "signs.onnx")
    assert (
        model.training
        and slrzoo.load(tmp_path / "signs.onnx").threshold == model.calibration.threshold >= 0.5
    )
    result = slrzoo.evaluate(tmp_path / "signs.onnx", synthetic)
    assert result["left_out_as_seen"] == 40 and result["test"]["top1"] > 0.7


def test_the_documented_model_goes_through_every_command(cli, synthetic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
    Path("my_flat.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    own, data = ["--import", "my_flat.py"], ["--data.root", synthetic, *TINY]
    monkeypatch.setenv("SLRZOO_IMPORTS", "[]")  # restored afterwards
    cli("fit", *own, "--model", "my_flat.Flat", *data, "--out", "run")
    assert cli("test", "run", *own, "--json").json[0]["test"] == metrics(Path("run"))["test"]
    cli("export", "run", *own, "--out", "flat.onnx")
    clip = synthetic / "synthetic_2/s1_1.npz"
    assert cli("predict", "run", clip, *own).out == cli("predict", "flat.onnx", clip).out
    cli("benchmark", *own, "--models", "my_flat.Flat", *data, "--workers", 1, "--out", "compared")
    assert [(row["model"], row["error"]) for row in rows(Path("compared/results.csv"))] == [("Flat", "")]
    cli("tune", *own, "--config", "my_flat.Flat", *data, "--trials", 1, "--workers", 1, "--out", "search")
    assert rows(Path("search/trials.csv"))[0]["state"] == "complete"
    # The module lies in the working folder, and the checkpoint names it, but nobody asked for it.
    refused = subprocess.run([*COMMAND, "predict", "run", clip], capture_output=True, text=True)
    assert (
        refused.returncode == 2
        and "foreign code (my_flat.Flat)" in refused.stderr
        and "--import" in refused.stderr
    )


def test_what_cannot_be_imported(cli, tmp_path):
    assert "gone.py does not exist" in cli.error("list", "--import", tmp_path / "gone.py")
    assert "no module gone" in cli.error("list", "--import", "gone")
    (tmp_path / "json.py").touch()
    assert "Rename" in cli.error("list", "--import", tmp_path / "json.py")


def test_inspect_and_extract_import_no_torch(synthetic, tmp_path):
    settings = ["--config", "gru", "--data.signer_pattern", r"/(s\d)_"]
    for command, out in (("inspect", "page.html"), ("extract", "landmarks")):
        assert "torch" not in modules_imported_by(command, synthetic, *settings, "--out", tmp_path / out)


def test_a_config_in_utf_16_is_read(tmp_path):
    (tmp_path / "own.yaml").write_text("model:\n  lr: 1e-2\n", encoding="utf-16")
    assert parse_config([f"--config={tmp_path / 'own.yaml'}"])["model"]["init_args"]["lr"] == 0.01


@pytest.mark.parametrize("rate", [30, 1e6])
def test_a_run_that_diverges_fails_and_leaves_no_model(cli, synthetic, tmp_path, rate):
    assert "diverged" in cli.error(
        "fit", *SHORT, "--model.lr", rate, "--data.root", synthetic, "--out", tmp_path
    )
    assert not {"best.ckpt", "metrics.json"} & {path.name for path in tmp_path.iterdir()}


def test_few_clips_are_not_held_out_in_silence(cli, synthetic, tmp_path):
    records = [row for row in absolute_rows(synthetic) if row["path"].endswith("_1.npz")]
    one, three = (write_rows(tmp_path / f"{n}.csv", records[: 4 * n]) for n in (1, 3))
    err = cli("fit", *SHORT, "--data.root", one, "--out", tmp_path / "one").err
    assert "protocol all: 4 train" in err and "--init wlasl2000" in err
    assert not cli("predict", tmp_path / "one", records[0]["path"], "--json").json[0]["sure"]
    assert (
        "5 of the 12 are held out"
        in cli("fit", *SHORT, "--data.root", three, "--out", tmp_path / "three").err
    )


def test_shots_compares_three_ways_on_the_same_draws(cli, synthetic, tmp_path):
    options = ["--models", "gru_small", "--init", "wlasl100", "--seeds", 1, *TINY, "--workers", 1]
    cli("benchmark", "--shots", "1,2", *options, "--data.root", synthetic, "--out", tmp_path)
    table = pd.read_csv(tmp_path / "shots.csv")
    assert table["method"].unique().tolist() == ["gru_small from scratch", "fine-tuned", "taught"]
    drawn = [
        pd.read_csv(path).query("split == 'train'")
        for path in tmp_path.glob("runs/*/shots2-draw0/splits.csv")
    ]
    assert drawn[0].equals(drawn[1]) and drawn[0]["label"].value_counts().tolist() == [2] * 4
    assert table["top1"].iloc[-1] > 0.7 and "training clips a sign" in (tmp_path / "report.html").read_text()
