from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader

from slrzoo.extract.hand_shape.kinematics import Kinematics
from slrzoo.extract.streams import stream_batch
from slrzoo.layouts.hand_columns import COLUMNS
from slrzoo.models import AttentionLSTM
from slrzoo.nn.encoders.attention_lstm import TemporalAttention
from tests.helpers import padded

PAPER = {"stem": 0, "residual": False, "pooling": "last", "units": [16, 16]}


def build(**settings):
    torch.manual_seed(0)
    return AttentionLSTM(labels=["a", "b"], layout="holistic", **settings)


def batch(clips):
    return {name: torch.from_numpy(values) for name, values in stream_batch("hand_shape", clips).items()}


@torch.no_grad()
def test_attention_follows_the_equations():
    attention, frames = TemporalAttention(5, 3), torch.randn(1, 4, 5)
    queries, keys = attention.queries_and_keys(frames)[0, :3].numpy().reshape(3, 2, 3).transpose(1, 0, 2)
    scores = np.exp([[query @ key / np.sqrt(3) for key in keys] for query in queries])
    found = attention(frames, torch.tensor([[True, True, True, False]]))[0, :3]
    np.testing.assert_allclose(
        found, np.pad(scores / scores.sum(1, keepdims=True), ((0, 0), (0, 1))), atol=1e-6
    )


@torch.no_grad()
@pytest.mark.parametrize("settings", [{}, PAPER, {"attention": 0}], ids=str)
def test_a_clip_gives_the_same_output_in_any_batch(settings):
    model, random = build(**settings).eval(), np.random.default_rng(0)
    clips = [random.normal(size=(frames, 6454)) for frames in (12, 1, 300, 2)]
    together = batch(clips)
    together["hand_shape"][1, 1:] = torch.nan
    torch.testing.assert_close(
        model(**together), torch.cat([model(**batch([clip])) for clip in clips]), atol=1e-4, rtol=0
    )


@torch.no_grad()
def test_landmarks_at_another_rate_are_aligned_by_time():
    model, random = build(landmarks=True).eval(), np.random.default_rng(0)
    columns, start, step = batch([np.zeros((10, 6454))]), random.random((543, 3)), random.random((543, 3))

    def logits(times):
        return model(*columns.values(), *map(torch.from_numpy, padded([start + times[:, None, None] * step])))

    torch.testing.assert_close(
        logits(np.linspace(0, 1, 10)), logits(np.linspace(0, 1, 37)), atol=1e-4, rtol=0
    )
    assert not torch.allclose(logits(np.linspace(0, 1, 10)), logits(np.linspace(1, 0, 10)), atol=1e-3)


def test_the_column_that_tells_the_classes_ranks_first_and_is_kept():
    random, target = np.random.default_rng(0), np.arange(64) % 2
    clips = np.zeros((64, 4, 6454), np.float32)
    clips[..., 6400:6448] = 0.05 * random.normal(size=(64, 4, 48))
    clips[..., COLUMNS.index("centroid_dy")] = 0.5 * target[:, None] - 0.25
    data = batch(list(clips)) | {"target": torch.from_numpy(target)}
    model = build(groups=["fingertips", "centroid"], top_columns=5, select_after=2, **PAPER)
    trainer = Trainer(
        max_epochs=3, logger=False, enable_checkpointing=False, enable_progress_bar=False, accelerator="cpu"
    )
    trainer.fit(model, DataLoader([data] * 8, batch_size=None))
    with torch.no_grad():
        found = model.eval().explain([data])
        assert next(iter(found["Importance by column"])) == "centroid_dy" and model.columns.kept.sum() == 5
        assert max(found["Importance by group"], key=found["Importance by group"].get) == "centroid"
        assert (
            all(sum(shares.values()) == pytest.approx(1, abs=1e-4) for shares in found.values())
            and len(found) == 3
        )
        before = model.logits(data)
        data["hand_shape"] += 9 * (1 - model.columns.kept)
        torch.testing.assert_close(model.logits(data), before)


def test_training_mirrors_a_clip_as_a_mirror_would():
    def columns(flip):
        motion, rows = Kinematics(1, unit=40, seconds=0.1, origin=np.array([100.0, 80.0])), []
        for step in range(4):
            x, angle = 130.0 + 7 * step**2, 0.1 * step**2
            x, angle = (200 - x, np.pi - angle) if flip else (x, angle)
            point = SimpleNamespace(
                positions=np.array([[x, 90.0 - step**2]]),
                angles=np.array([angle]),
                continued=np.array([step > 0]),
            )
            rows.append([*np.tile(motion(point)[0], 806), 0.5, 0.4, 0.3, 0.1, 2.0, 3.0])
        return torch.tensor([rows], dtype=torch.float32), torch.ones(1, 4, dtype=torch.bool)

    prepare = build(jitter=0.0, mirror=1.0).columns
    torch.testing.assert_close(prepare.train()(*columns(False)), prepare.eval()(*columns(True)))


def test_signs_that_are_mirror_images_turn_mirroring_off():
    model = build()
    model.set_mirror_pairs([{"labels": ["a", "b"]}])
    model.on_train_start()
    assert (build().columns.mirror, model.columns.mirror) == (0.5, 0)
