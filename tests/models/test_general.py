import importlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import slrzoo
from slrzoo.layouts import BUILTIN, HOLISTIC
from slrzoo.loading import PRETRAINED
from slrzoo.models import GeneralEncoder, SignModel
from slrzoo.runtime.reference import unit
from tests.helpers import TINY, landmarks, rows


@pytest.fixture(scope="module")
def encoder():
    return slrzoo.load("wlasl2000")


@pytest.fixture
def signs(real_data):
    """Validation clips of twenty signs, by label."""
    found = {
        row["label"]: row["path"]
        for row in rows(real_data / "wlasl100/manifest.csv")
        if row["split"] == "val"
    }
    return {label: landmarks(real_data / "wlasl100" / found[label]) for label in list(found)[::5]}


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    return importlib.import_module


def test_it_is_small_and_states_its_licence(encoder):
    module = SignModel.load_from_checkpoint(PRETRAINED["wlasl2000"].file(".ckpt"))
    assert sum(parameter.numel() for parameter in module.parameters()) <= 3e6
    assert len(encoder.labels) == 2000 and "non-commercial" in encoder.licence[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda clip: clip[:, HOLISTIC.indices(BUILTIN["hands"].points)],
        lambda clip: clip * [640, 640, 0],
        lambda clip: clip * [9 / 16, 1, 9 / 16],
        lambda clip: clip[::3],
    ],
    ids=["hands alone", "pixels with no depth", "16:9", "a third of the frames"],
)
def test_a_clip_from_another_tracker_lies_nearest_to_itself(encoder, signs, change):
    whole, changed = (
        unit(np.stack(list(encoder.embed_all(clips, aspect=1))))
        for clips in (signs.values(), map(change, signs.values()))
    )
    assert ((changed @ whole.T).argmax(1) == np.arange(len(signs))).all()


def test_one_whole_sign_tends_to_have_a_longer_embedding_than_two_in_a_row(encoder, signs):
    raised = []
    for clip in signs.values():  # on one spot and at one size, as one signer's would be
        left, right = np.nanmean(clip[:, HOLISTIC.indices(HOLISTIC.shoulders)], 0) * [1, 1, 0]
        placed = (clip - (left + right) / 2) * 0.3 / np.linalg.norm(left - right) + [0.5, 0.5, 0]
        raised.append(placed[len(clip) // 4 : -len(clip) // 4])
    alone, together = (
        np.linalg.norm(list(encoder.embed_all(clips)), axis=1)
        for clips in (raised, map(np.concatenate, pairwise(raised)))
    )
    assert np.median(together) < 0.8 * np.median(alone)


def test_fine_tuning_keeps_the_statistics_and_the_aspect_network(cli, synthetic, tmp_path):
    cli(
        "fit",
        "--init",
        "wlasl2000",
        *TINY,
        "--trainer.max_epochs",
        2,
        "--data.root",
        synthetic,
        "--out",
        tmp_path / "run",
    )
    before, after = map(
        SignModel.load_from_checkpoint, (PRETRAINED["wlasl2000"].file(".ckpt"), tmp_path / "run/last.ckpt")
    )
    changed = [
        name for name, own in after.state_dict().items() if not torch.equal(own, before.state_dict()[name])
    ]
    assert "net.stem.weight" in changed and not [n for n in changed if "running" in n or "pipeline" in n]
    assert after.hparams["unknown"] is None and after.provenance["licence"] == before.provenance["licence"]


def test_it_needs_the_holistic_layout():
    with pytest.raises(slrzoo.UserError, match="kinect_v1"):
        GeneralEncoder(labels=["a", "b"], layout="kinect_v1")


def test_pretraining_keeps_out_copies_of_held_out_videos_and_synonyms(tool, monkeypatch):
    clips = tool("pretrain_clips")
    monkeypatch.setattr(clips, "CALIBRATION_VIDEOS", 1)
    table = pd.DataFrame(
        [
            ("wlasl2000", "car", "test", 0, ""),
            ("wlasl2000", "drive", "train", 0, ""),
            ("wlasl100", "book", "val", 1, "val"),
            ("wlasl2000", "read", "train", 1, ""),
            ("wlasl2000", "read", "train", 2, ""),
            ("wlasl2000", "drive", "train", 3, "train"),
            ("wlasl2000", "drive", "val", 4, "val"),
        ],
        columns=["dataset", "label", "split", "video", "role"],
    )
    assert clips.roles(table, {"book"}).tolist() == table["role"].tolist()
    assert clips.roles(table, set())[4] == "train"


def test_pretraining_gives_weights_that_the_model_loads(tool, synthetic):
    table = pd.DataFrame(rows(synthetic / "manifest.csv")).assign(
        dataset="synthetic", video=lambda t: t.index
    )
    columns, training = HOLISTIC.indices(tool("pretrain_clips").POINTS.points), tool("pretrain_encoder")
    clips = [landmarks(synthetic / path) for path in table["path"]]
    plan = training.Plan(pairs=4, teachers=1, teacher_steps=2, student_steps=2, samples=2)
    weights = training.train_encoder(table, [clip[:, columns] for clip in clips], plan, torch.device("cpu"))
    model = tool("pretrain").build(weights, ["a", "b"])
    embedding = model.embed(torch.from_numpy(clips[0])[None], torch.tensor([len(clips[0])]))
    assert embedding.shape == (1, 256) and embedding.isfinite().all()
