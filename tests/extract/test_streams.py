"""Models that read video, through the command line, on a few real clips and with random I3D weights."""

import json

import numpy as np
import onnxruntime
import pytest
import torch

import slrzoo
from slrzoo.extract import boxes, crops
from slrzoo.extract.streams import new_recipe
from slrzoo.io.clip import Clip, Source
from slrzoo.layouts import HOLISTIC
from slrzoo.presets import presets
from tests.helpers import LANDMARK_PRESETS, decode, encode, metrics, rows, write_rows

BRIEF = ["--data.batch_size", 2, "--data.min_batches", 2, "--trainer.max_epochs", 1]
pytestmark = pytest.mark.xdist_group("streams")  # they share the clips' extraction


@pytest.fixture(scope="module")
def videos(real_data, tmp_path_factory):
    """A manifest of six short clips: two signs by three signers."""
    root, listed = tmp_path_factory.mktemp("videos"), []
    for signer, split in [("01", "train"), ("02", "train"), ("03", "test")]:
        for sign in ("0071", "0074"):
            frames = decode(min((real_data / "karsl6" / signer / "train" / sign).glob("*.mp4")))
            path = encode(root / f"{signer}_{sign}.mp4", frames[4:14:2], rate=8)
            listed.append({"path": path.name, "label": sign, "signer": signer, "split": split})
    return write_rows(root / "manifest.csv", listed).parent


@pytest.fixture(scope="module")
def backbone_file(tmp_path_factory):
    import timm

    torch.manual_seed(0)
    torch.save(
        timm.create_model("test_resnet").state_dict(), path := tmp_path_factory.mktemp("timm") / "a.pth"
    )
    return path


@pytest.fixture
def small(resnet_file, backbone_file):
    weights = ["--model.weights", resnet_file, "--model.backbone_weights", backbone_file]
    sizes = ["--model.video_size", 32, "--model.hand_size", 32, "--model.video_frames", 4]
    return [*weights, "--model.backbone", "test_resnet", *sizes]


def assert_exports(cli, run, clip, inputs):
    cli("export", run)
    assert [tensor.name for tensor in onnxruntime.InferenceSession(run / "model.onnx").get_inputs()] == inputs
    source, exported = (slrzoo.load(model).predict(clip) for model in (run, run / "model.onnx"))
    assert source.label == exported.label and source.confidence == pytest.approx(
        exported.confidence, abs=1e-3
    )


@pytest.mark.parametrize("preset", sorted(set(presets("model")) - set(LANDMARK_PRESETS)))
def test_every_video_preset_trains_predicts_and_exports(cli, mediapipe, videos, small, tmp_path, preset):
    inputs, table = {
        "i3d": (["rgb"], None),
        "cnn_lstm_video": (["hand_crops"], None),
        "fusion": (["landmarks", "lengths", "rgb", "flow"], "Weight of each stream"),
    }.get(preset, (["hand_shape", "hand_shape_lengths"], "Attention over time"))
    settings = [
        "--config",
        preset,
        *BRIEF,
        *small * ("hand_shape" not in inputs),
        "--data.root",
        videos,
        "--data.val_fraction",
        0,
    ]
    cli("fit", *settings, "--out", tmp_path / "run")
    assert metrics(tmp_path / "run")["test"]["clips"] == 2
    if table:
        shares = [
            float(row["share"]) for row in rows(tmp_path / "run/explanations.csv") if row["table"] == table
        ]
        assert (
            sum(shares) == pytest.approx(1, abs=1e-4) and table in (tmp_path / "run/report.html").read_text()
        )
    assert_exports(cli, tmp_path / "run", videos / "03_0071.mp4", inputs)
    if preset == "attention_lstm":
        assert "Extracting" not in cli("fit", *settings, "--out", tmp_path / "again").err
        blank = encode(tmp_path / "blank.mp4", [np.zeros((64, 64, 3), np.uint8)] * 2)
        assert "no signer" in cli.error("predict", tmp_path / "run", blank)


def test_every_kind_of_stream_fuses(cli, mediapipe, videos, small, tmp_path):
    streams = ["--model.streams", "[geometry,hand_shape,landmarks,timm_rgb]", *small]
    cli("fit", "--config", "fusion", *streams, *BRIEF, "--data.root", videos, "--out", tmp_path)
    assert [row["name"] for row in rows(tmp_path / "explanations.csv")] == [
        "geometry",
        "hand_shape",
        "landmarks",
        "timm_rgb",
    ]
    assert_exports(
        cli,
        tmp_path,
        videos / "03_0071.mp4",
        ["landmarks", "lengths", "hand_shape", "hand_shape_lengths", "rgb"],
    )


def test_heads_on_skeleton_and_video_predict_from_a_video(cli, mediapipe, videos, small, synthetic, tmp_path):
    cli("embed", "--config", "i3d_flow", *small, "--data.root", videos, "--out", tmp_path / "flow.npz")
    cli("extract", videos, "--out", tmp_path / "landmarks")
    cli("embed", "--config", "bones", "--data.root", tmp_path / "landmarks", "--out", tmp_path / "bones.npz")
    cli(
        "heads",
        tmp_path / "bones.npz",
        tmp_path / "flow.npz",
        "--config",
        "linear_svm",
        "--out",
        tmp_path / "run",
    )
    assert cli("predict", tmp_path / "run", videos / "01_0074.mp4", "--json").json[0]["label"] == "0074"
    assert_exports(cli, tmp_path / "run", videos / "03_0071.mp4", ["landmarks", "lengths", "flow"])
    assert "needs a video" in cli.error("predict", tmp_path / "run", synthetic / "synthetic_1/s1_1.npz")


def test_hand_crops_embed_and_their_head_predicts_from_a_video(cli, mediapipe, videos, small, tmp_path):
    said = cli(
        "embed", "--config", "timm_hands", *small, "--data.root", videos, "--out", tmp_path / "hands.npz"
    )
    assert "timm_hands (192)" in said.out
    cli("heads", tmp_path / "hands.npz", "--config", "linear_svm", "--out", tmp_path / "run")
    assert cli("predict", tmp_path / "run", videos / "01_0074.mp4", "--json").json[0]["label"] == "0074"
    assert_exports(cli, tmp_path / "run", videos / "03_0071.mp4", ["hand_crops"])


def test_an_extracted_stream_is_a_dataset(cli, mediapipe, videos, tmp_path):
    cli("extract", videos, "--stream", "hand_shape", "--out", tmp_path / "data")
    with np.load(tmp_path / "data/01_0071.npz") as file:
        assert file["hand_shape"].shape == (5, 6454) and file["hand_shape"].any()
        assert json.loads(str(file["hand_shape_recipe"]))["segmentation"] == "landmarks"
    settings = ["--model.landmarks", "true", *BRIEF]
    for name, root in [("videos", videos), ("files", tmp_path / "data")]:
        cli("fit", "--config", "attention_lstm", *settings, "--data.root", root, "--out", tmp_path / name)
    assert metrics(tmp_path / "files")["test"] == metrics(tmp_path / "videos")["test"]
    assert_exports(
        cli,
        tmp_path / "files",
        videos / "03_0071.mp4",
        ["hand_shape", "hand_shape_lengths", "landmarks", "lengths"],
    )
    paper = [
        "--config",
        "attention_lstm_paper",
        "--data.root",
        tmp_path / "data",
        "--out",
        tmp_path / "paper",
    ]
    assert "other settings" in cli.error("fit", *paper)


def test_the_attention_lstm_tunes(cli, mediapipe, videos, tmp_path):
    cli(
        "tune",
        "--config",
        "attention_lstm",
        *BRIEF,
        "--data.root",
        videos,
        "--trials",
        2,
        "--workers",
        1,
        "--out",
        tmp_path,
    )
    assert (
        len({row["model.jitter"] for row in rows(tmp_path / "trials.csv") if row["state"] == "complete"}) == 2
    )


def test_inspect_draws_each_detector(cli, mediapipe, videos, tmp_path):
    cli("inspect", videos / "01_0071.mp4", "--stream", "hand_shape", "--out", tmp_path / "out.mp4")
    frames = decode(tmp_path / "out.mp4")
    assert len(frames) == 5 and frames[0].shape == (768, 1152, 3)
    for (row, column), colour in {
        (0, 1): (255, 0, 0),
        (0, 2): (255, 225, 25),
        (1, 1): (240, 50, 230),
    }.items():
        panel = frames[3][384 * row : 384 * row + 384, 384 * column : 384 * column + 384].astype(int)
        assert (np.abs(panel - colour).max(2) < 70).sum() > 10


def test_a_landmark_dataset_cannot_feed_a_video_model(cli, synthetic, tmp_path):
    message = cli.error(
        "fit", "--config", "attention_lstm", "--data.root", synthetic, "--out", tmp_path / "run"
    )
    assert "48 of 48 clips give no `hand_shape`" in message and "needs a video" in message


@pytest.fixture
def sliding(tmp_path):
    """A texture that slides right at 30 pixels a second behind a red dot between the shoulders."""
    texture = np.kron(
        np.random.default_rng(0).integers(0, 200, (30, 50, 1), np.uint8), np.ones((8, 8, 3), np.uint8)
    )
    frames = [np.roll(texture, number, 1) for number in range(12)]
    for frame in frames:
        frame[96:104, 246:254] = 255, 0, 0
    landmarks = np.full((12, 543, 3), np.nan)
    landmarks[:, HOLISTIC.indices(HOLISTIC.shoulders)] = np.array([[280, 100, 1], [220, 100, 1]]) / 240
    return Source(encode(tmp_path / "a.mp4", frames, rate=30)), Clip(
        landmarks, HOLISTIC, np.arange(12) / 30, frame_size=(400, 240)
    )


def test_the_crop_is_on_the_signer_and_flow_has_its_stated_scale(sliding):
    rgb, flow = (crops.derive(*sliding, new_recipe(name, {"video_size": 128})) for name in ("rgb", "flow"))
    red = np.argwhere(rgb[0, ..., 0].astype(int) - rgb[0, ..., 1] > 150)
    assert rgb.shape == (8, 128, 128, 3) and np.allclose(red.mean(0), 63.5, atol=1)
    crop_sides = 30 * crops.FLOW_SECONDS / (boxes.SIDE * 60)
    np.testing.assert_allclose(
        np.median(flow, (0, 1, 2)), [128 + 127 * crop_sides / crops.FLOW_RANGE, 128], atol=2
    )


def test_each_hands_crop_is_on_its_landmarks_or_else_on_the_bodys(sliding):
    source, clip = sliding
    dot, hand = np.array([250, 100, 1]) / 240, HOLISTIC.indices(HOLISTIC.hands[1])
    clip.landmarks[:4, hand] = dot + np.linspace(-0.05, 0.05, 21)[:, None]
    clip.landmarks[8:, hand] = dot + np.array([12 / 240, 0, 0])
    clip.landmarks[:, HOLISTIC.indices(["left_index", "right_index"])] = dot
    clip.visibility = np.zeros((12, 543))
    clip.visibility[4:, HOLISTIC.index["right_index"]] = 1
    pixels = crops.derive(source, clip, new_recipe("hand_crops", {"hand_size": 48, "video_frames": 3}))
    assert pixels.shape == (3, 48, 48, 6) and not pixels[..., :3].any()
    red = [np.argwhere(frame[..., 3].astype(int) - frame[..., 4] > 150).mean(0) for frame in pixels]
    np.testing.assert_allclose(red, [[23.5, 23.5], [23.5, 23.5], [23.5, 11.5]], atol=1)


def test_raft_runs_from_a_local_file(sliding, tmp_path, monkeypatch):
    from torchvision.models.optical_flow import raft_small

    torch.manual_seed(0)
    torch.save(raft_small().state_dict(), tmp_path / "raft.pth")
    monkeypatch.setenv("SLRZOO_RAFT_WEIGHTS", str(tmp_path / "raft.pth"))
    raft, dis = (
        new_recipe("flow", {"flow": method, "video_size": 128, "video_frames": 2})
        for method in ("raft", "dis")
    )
    flow = crops.derive(*sliding, raft)
    assert (
        flow.shape == (2, 128, 128, 2)
        and flow.std() > 0
        and not np.array_equal(flow, crops.derive(*sliding, dis))
    )
