import shutil
import sys
from pathlib import Path

import pytest
import torch
import yaml

import slrzoo
from slrzoo.models import Recurrent


@pytest.fixture
def tripwire(tmp_path, monkeypatch):
    """An importable module that must stay unimported."""
    (tmp_path / "tripwire.py").write_text("class Thing: ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield "tripwire.Thing"
    assert "tripwire" not in sys.modules


def changed(source, target, change):
    checkpoint = torch.load(source, weights_only=True)
    change(checkpoint)
    torch.save(checkpoint, target)
    return target


@pytest.fixture
def clip(synthetic):
    return synthetic / "synthetic_2/s1_1.npz"


def test_a_checkpoint_alone_predicts(cli, run, clip, tmp_path):
    shutil.copy(run / "best.ckpt", tmp_path / "alone.ckpt")
    assert cli("predict", tmp_path / "alone.ckpt", clip, "--json").json[0]["label"] == "synthetic_2"


def test_a_truncated_checkpoint(cli, run, clip, tmp_path):
    (tmp_path / "cut.ckpt").write_bytes((run / "best.ckpt").read_bytes()[:5000])
    assert "cut.ckpt is truncated" in cli.error("predict", tmp_path / "cut.ckpt", clip)


@pytest.mark.parametrize(
    ("section", "key"),
    [("slrzoo", "class_path"), ("hyper_parameters", "_instantiator"), ("hyper_parameters", "_class_path")],
)
def test_a_checkpoint_that_names_foreign_code(cli, run, clip, tmp_path, tripwire, section, key):
    path = changed(run / "best.ckpt", tmp_path / "x.ckpt", lambda c: c[section].update({key: tripwire}))
    for command in (["predict", path, clip], ["export", path], ["test", path]):
        assert "names foreign code (tripwire.Thing)" in cli.error(*command)
    with pytest.raises(slrzoo.UserError, match="foreign code"):
        Recurrent.load_from_checkpoint(path)


def test_foreign_code_as_the_dataset(cli, run, tmp_path, tripwire):
    path = changed(
        run / "best.ckpt",
        tmp_path / "x.ckpt",
        lambda c: c["slrzoo"]["provenance"]["data"].update(class_path=tripwire),
    )
    assert "foreign code" in cli.error("test", path)


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickled_code_does_not_run_on_load_or_resume(cli, run, clip, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("metrics.json"))
    path = changed(
        run / "last.ckpt", folder / "last.ckpt", lambda c: c.update(extra=Toucher(tmp_path / "ran"))
    )
    assert "foreign code" in cli.error("predict", path, clip)
    assert "foreign code" in cli.error("fit", "--resume", folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "form", [lambda name: [name], lambda name: [{"class_path": name}], lambda name: f"[{name}]"]
)
def test_resume_refuses_a_config_that_names_foreign_code(cli, run, tmp_path, tripwire, form):
    config = yaml.safe_load((run / "config.yaml").read_text())
    config["trainer"]["callbacks"] = form(tripwire)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    assert "foreign code" in cli.error("fit", "--resume", tmp_path)


def test_a_newer_format_and_a_strangers_checkpoint(cli, run, clip, tmp_path):
    path = changed(run / "best.ckpt", tmp_path / "x.ckpt", lambda c: c["slrzoo"].update(format=99))
    assert "Upgrade slrzoo" in cli.error("predict", path, clip)
    torch.save({"state_dict": {}}, path)
    assert "not a checkpoint of slrzoo" in cli.error("predict", path, clip)
