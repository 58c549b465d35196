"""Settings that version 1 stored, and that have since been moved or removed."""

from pathlib import Path

import pytest
import torch
import yaml

from slrzoo.models import Classical, SignModel
from slrzoo.models.migrations import migrate_model

STORED = Path(__file__).parents[1] / "stored/1"


@pytest.mark.parametrize(("run", "removed"), [("run", "swap_hands"), ("heads", "lr")])
def test_a_stored_config_gives_the_settings_of_its_checkpoint(run, removed):
    section = yaml.safe_load((STORED / run / "config.yaml").read_text())["model"]
    migrated, model = migrate_model(section), SignModel.load_from_checkpoint(STORED / run / "best.ckpt")
    assert removed in section["init_args"] and removed not in model.hparams
    newer = {"i3d_features", "backbone", "backbone_weights", "hand_size", "whiten"}
    newer |= {"trim_margin", "crops", "members"}
    assert set(model.hparams) - set(migrated["init_args"]) - newer <= {
        "labels",
        "layout",
        "recipes",
        "fitted",
    }
    assert migrated["init_args"].items() <= model.hparams.items()
    assert migrate_model(migrated) == migrated and isinstance(model, Classical) == (run == "heads")


def test_a_checkpoint_that_used_removed_settings_and_left_its_frames_open(tmp_path):
    checkpoint = torch.load(STORED / "run/best.ckpt")
    checkpoint["hyper_parameters"] |= {"frames": None, "swap_hands": 0.5, "mixup": 0.2}
    torch.save(checkpoint, tmp_path / "old.ckpt")
    assert SignModel.load_from_checkpoint(tmp_path / "old.ckpt").hparams["frames"] == 16


@pytest.mark.parametrize(
    ("reads", "added"),
    [
        ({"blocks": ["bones", "i3d_rgb"]}, {"i3d_features": "last"}),
        ({"stream": "rgb", "frozen": True}, {"i3d_features": "last"}),
        ({"streams": ["hand_shape", "i3d_flow"]}, {"origin": "track"}),
        (
            {"segmentation": "landmarks", "top_columns": 0, "select_after": 5},
            {"origin": "track", "mirror": 0.0},
        ),
        ({"blocks": ["i3d_rgb"], "backbone": "resnet18", "i3d_features": None}, {}),
        ({"blocks": None}, {}),
    ],
)
def test_a_stored_run_keeps_the_streams_that_it_was_trained_on(reads, added):
    settings = {"weights": "imagenet", "video_frames": 8, "video_size": 224, "flow": "dis"} | reads
    assert migrate_model({"init_args": settings})["init_args"] == settings | added


def test_a_users_own_setting_is_left_alone():
    section = {"class_path": "mine.Model", "init_args": {"mixup": 0.2, "lr": 0.1}}
    assert migrate_model(section) == section
