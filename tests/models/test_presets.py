import numpy as np
import pytest
import torch

from slrzoo.io.numpy_files import clip_from_array
from slrzoo.layouts import BUILTIN, HOLISTIC, Layout
from slrzoo.models import SignModel
from slrzoo.models.checkpoint import trusted_class
from slrzoo.training.config import parse_config
from tests.helpers import LANDMARK_PRESETS, padded


def build(preset, layout=HOLISTIC, classes=20, settings=()):
    section = parse_config(["--config", preset, *settings])["model"]
    torch.manual_seed(0)
    family = trusted_class(section["class_path"], SignModel, preset)
    return family(labels=list(map(str, range(classes))), layout=layout, **section["init_args"]).eval()


def logits(model, clips, filler=np.nan):
    with torch.no_grad():
        return model(*map(torch.from_numpy, padded(clips, filler))).numpy()


def keras_parameters(model):
    """Keras has one LSTM bias where torch has two."""
    second = [
        p
        for m in model.modules()
        if isinstance(m, torch.nn.LSTM)
        for n, p in m.named_parameters()
        if "bias_hh" in n
    ]
    return sum(p.numel() for p in model.parameters()) - sum(p.numel() for p in second)


def test_paper_parameter_counts():
    assert keras_parameters(build("lstm_paper")) == 3_527_460
    assert keras_parameters(build("bilstm_paper")) == 3_904_148
    assert sum(p.numel() for p in build("bilstm_paper").parameters()) == 3_908_756
    assert keras_parameters(build("gru_paper")) == 4_364_068
    assert keras_parameters(build("cnn_lstm_paper")) == pytest.approx(4_291_156, rel=1e-3)


def test_the_published_networks_read_the_1662_values_as_they_are():
    values = np.random.default_rng(0).random((30, 1662), np.float32)
    values[:, -63:] = 0
    clip, pipeline = (
        clip_from_array(values),
        build("lstm_paper", settings=["--model.normalise=false"]).pipeline,
    )
    inputs = torch.from_numpy(clip.landmarks)[None], torch.tensor([30])
    np.testing.assert_array_equal(pipeline(*inputs, torch.from_numpy(clip.visibility)[None])[0], values)
    values[:, 3:132:4] = 1
    np.testing.assert_array_equal(pipeline(*inputs)[0], values)


def test_recurrent_layers_start_as_in_keras():
    layer = next(m for m in build("lstm_paper").modules() if isinstance(m, torch.nn.LSTM))
    torch.testing.assert_close(layer.weight_hh_l0.T @ layer.weight_hh_l0, torch.eye(160), atol=1e-4, rtol=0)
    assert (layer.bias_ih_l0 + layer.bias_hh_l0).view(4, -1).mean(1).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("preset", LANDMARK_PRESETS)
def test_a_clip_gives_the_same_output_in_any_batch(preset):
    model, random = build(preset), np.random.default_rng(0)
    clips = [random.random((frames, 543, 3)) for frames in (12, 1, 300, 2)]
    clips[0][4:7, 501:] = np.nan
    alone = np.concatenate([logits(model, [clip]) for clip in clips])
    assert np.isfinite(alone).all() and np.ptp(alone, axis=0).max() > 1e-4
    for filler in (np.nan, 0, 1e9):
        np.testing.assert_allclose(logits(model, clips, filler), alone, atol=1e-4)


@pytest.mark.parametrize("layout", [*BUILTIN.values(), Layout("bare", ("a", "b", "c"), up="z")], ids=str)
@pytest.mark.parametrize("preset", ["conv_transformer", "stgcn", "cnn_lstm_paper"])
def test_every_layout_trains_even_on_an_empty_clip(preset, layout):
    model = build(preset, layout).train()
    clips = [np.random.default_rng(0).random((9, len(layout), 3)), np.full((4, len(layout), 3), np.nan)]
    model(*map(torch.from_numpy, padded(clips))).square().sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_points_that_training_never_saw_are_not_read():
    model, clip = build("cnn_lstm_paper"), np.random.default_rng(0).random((9, 543, 3))
    faceless = clip.copy()
    faceless[:, 33:501] = np.nan
    assert not np.allclose(logits(model, [clip]), logits(model, [faceless]))
    logits(model.train(), [faceless])
    np.testing.assert_array_equal(logits(model.eval(), [clip]), logits(model, [faceless]))
