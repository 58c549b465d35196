import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch

import slrzoo
from slrzoo.datasets.synthetic import write_synthetic
from slrzoo.export import network
from slrzoo.models import SignModel
from slrzoo.runtime.onnx_file import FORMAT
from tests.helpers import LANDMARK_PRESETS, TINY, landmarks, padded


def assert_matches_torch(run, path, clips):
    session, model = onnxruntime.InferenceSession(path), SignModel.load_from_checkpoint(run / "best.ckpt")
    assert [tensor.name for tensor in session.get_inputs()] == ["landmarks", "lengths"]
    for lengths in ([1], [7], [300], [7, 300, 1, 22, 2, 64, 30, 12, 5, 150, 31]):
        sized = [
            clip[np.linspace(0, len(clip) - 1, n).astype(int)]
            for clip, n in zip(clips, lengths, strict=False)
        ]
        with torch.no_grad():
            given = list(map(torch.from_numpy, padded(sized)))
            expected, vectors = model(*given).softmax(1).numpy(), model.embed(*given).numpy()
        for filler in (np.nan, 0, np.inf, -7e8):
            batch, sizes = padded(sized, filler)
            found, embedding = session.run(None, {"landmarks": batch, "lengths": sizes})
            np.testing.assert_allclose(embedding, vectors, atol=2e-3)
            assert np.abs(found - expected).max() < 1e-4


@pytest.mark.parametrize("preset", LANDMARK_PRESETS)
def test_every_preset_trains_exports_and_matches(cli, synthetic, tmp_path, preset):
    cli(
        "fit",
        "--config",
        preset,
        *TINY,
        "--trainer.max_steps",
        3,
        "--data.root",
        synthetic,
        "--out",
        tmp_path,
    )
    cli("export", tmp_path, "--out", tmp_path / "m.onnx")
    assert_matches_torch(
        tmp_path, tmp_path / "m.onnx", [landmarks(p) for p in sorted(synthetic.glob("*/s*_1.npz"))]
    )


def test_a_kinect_model_matches_on_real_skeletons(cli, real_data, tmp_path):
    paths = sorted((real_data / "isl30/skeletons").glob("[a-c]*_s0[12]_1.npy"))
    (tmp_path / "clips.csv").write_text(
        "path,label\n" + "".join(f"{p},{p.name.split('_')[0]}\n" for p in paths)
    )
    cli("fit", "--config", "bilstm", *TINY, "--data.root", tmp_path / "clips.csv", "--out", tmp_path)
    cli("export", tmp_path)
    assert_matches_torch(tmp_path, tmp_path / "model.onnx", [np.load(path) for path in paths * 3])


def test_visibility_is_used_where_files_have_it_and_is_optional(cli, tmp_path):
    root = write_synthetic(tmp_path / "data", signs=2, signers=2, repeats=2)
    random = np.random.default_rng(0)
    for path in sorted(root.glob("*/*.npz")):
        clip = landmarks(path)
        np.savez(path, landmarks=clip, visibility=random.uniform(0.2, 0.8, clip.shape[:2]))
    cli("fit", "--config", "cnn_lstm_paper", *TINY, "--data.root", root, "--out", tmp_path / "run")
    cli("export", tmp_path / "run")
    source, exported = slrzoo.load(tmp_path / "run"), slrzoo.load(tmp_path / "run/model.onnx")
    assert abs(source.predict(path).confidence - source.predict(clip).confidence) > 1e-5
    assert exported.predict(path).confidence == pytest.approx(source.predict(path).confidence, abs=1e-6)
    assert_matches_torch(tmp_path / "run", tmp_path / "run/model.onnx", [clip] * 11)


def test_metadata_is_whole_and_names_no_local_path(exported):
    metadata = onnxruntime.InferenceSession(exported).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["labels"]) == [f"synthetic_{n}" for n in (1, 2, 3, 4)]
    assert (json.loads(metadata["layout"])["name"], metadata["format_version"]) == ("holistic", str(FORMAT))
    for path in (sys.prefix, slrzoo.__path__[0]):
        assert path.encode() not in exported.read_bytes()


def test_exporting_keeps_the_licence_and_leaves_the_model_as_it_was(run, tmp_path):
    model = SignModel.load_from_checkpoint(run / "best.ckpt").train()
    model.provenance["licence"] = ["Non-commercial"]
    network.export_onnx(model, tmp_path / "m.onnx")
    assert all(module.training for module in model.modules())
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["licence"]) == ["Non-commercial"]
    assert [(tensor.name, tensor.shape) for tensor in session.get_outputs()] == [
        ("probabilities", ["batch", 4]),
        ("embedding", ["batch", model.classifier.in_features]),
    ]


def test_a_file_that_disagrees_is_not_left(cli, run, exported, tmp_path, monkeypatch):
    import onnx

    def stale_trace(source):
        source.model.model.classifier.bias.data[0] += 1
        return onnx.load(exported)

    monkeypatch.setattr(network, "_trace", stale_trace)
    assert "differs from its source" in cli.error("export", run, "--out", tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
