import numpy as np
import onnx
import pytest
import torch

import slrzoo
from slrzoo.export import export_onnx
from slrzoo.export.int8 import write_int8
from slrzoo.models import SignModel
from tests.helpers import landmarks, padded


def test_it_is_smaller_and_gives_the_same_answers_in_any_batch(cli, run, exported, synthetic, tmp_path):
    said = cli("export", run, "--int8", "--out", small := tmp_path / "m.onnx").out
    assert all(
        words in said
        for words in ("0 kept in float", "Size", "Latency", "8 validation clips (protocol signer)")
    )
    assert exported.stat().st_size > 2.5 * small.stat().st_size
    assert {node.domain for node in onnx.load(small).graph.node} == {""}
    batch, lengths = padded([landmarks(path) for path in sorted(synthetic.glob("*/s*_1.npz"))])
    exact, found = (
        slrzoo.load(path).probabilities(landmarks=batch, lengths=lengths) for path in (exported, small)
    )
    assert np.abs(exact - found).max() < 0.03 and slrzoo.load(small).threshold == slrzoo.load(run).threshold
    alone = slrzoo.load(small).probabilities(landmarks=batch[:1], lengths=lengths[:1])
    np.testing.assert_allclose(alone, found[:1], atol=1e-5)


def test_a_layer_that_would_hurt_stays_in_float(run, synthetic, tmp_path):
    model = SignModel.load_from_checkpoint(run / "best.ckpt")
    hand = model.net[0].hand
    with torch.no_grad():  # one unit is always 0, and its huge weights would round the others away
        hand[0].weight[0], hand[0].bias[0], hand[2].weight[:, 0] = 0, 0, 1e4
    export_onnx(model, exact := tmp_path / "exact.onnx")
    paths = sorted(synthetic.glob("*/s*_1.npz"))
    clips = [dict(zip(("landmarks", "lengths"), padded([landmarks(path)]), strict=True)) for path in paths]
    targets = np.array([model.labels.index(path.parent.name) for path in paths])
    report = write_int8(exact, tmp_path / "m.onnx", clips, targets)
    assert report.kept == 1 and report.quantised > 2 and report.after.top1 == report.before.top1 > 0.5


def test_weights_rounded_to_16_bits_are_stored_so_and_still_quantise(run, exported, synthetic, tmp_path):
    model = SignModel.load_from_checkpoint(run / "best.ckpt")
    for parameter in model.parameters():
        parameter.data = parameter.data.half().float()
    export_onnx(model, half := tmp_path / "half.onnx")
    assert half.stat().st_size < 0.7 * exported.stat().st_size
    clip = dict(
        zip(("landmarks", "lengths"), padded([landmarks(synthetic / "synthetic_1/s1_1.npz")]), strict=True)
    )
    report = write_int8(half, tmp_path / "m.onnx", [clip], np.array([0]))
    assert report.after.megabytes < 0.8 * report.before.megabytes


@pytest.mark.parametrize(
    ("options", "message"), [(["--int8"], "--data.root"), (["--data.root", "."], "no use without it")]
)
def test_it_needs_clips_to_check_on(cli, tmp_path, options, message):
    assert message in cli.error("export", "wlasl100", *options, "--out", tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
