"""What makes landmark training fast and general: condensed clips, the graph."""

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from slrzoo.data import module
from slrzoo.layouts import HOLISTIC, Layout
from slrzoo.models import ConvTransformer, Fusion, Recurrent
from slrzoo.models.muon import MuonAdamW
from slrzoo.nn.encoders.stgcn import adjacency
from slrzoo.nn.transforms.pipeline import LandmarkPipeline
from slrzoo.nn.transforms.timing import FillGaps
from slrzoo.training.callbacks import RunRecorder
from slrzoo.training.config import parse_config
from slrzoo.training.trainer import build_trainer
from tests.helpers import SHORT, landmarks, metrics, padded


def test_condensing_keeps_what_the_model_would_read(synthetic):
    clips = [landmarks(path) for path in sorted(synthetic.glob("*/s[14]_1.npz"))]
    batch = list(map(torch.from_numpy, padded([*clips, clips[0][:1]])))
    pipeline = LandmarkPipeline(HOLISTIC, frames=32).eval()
    condensed = pipeline.condense(*batch)
    assert condensed["landmarks"].shape == (9, 64, len(pipeline.reads), 3)
    with pipeline.trim.skipped():
        found = pipeline(**condensed)
    torch.testing.assert_close(found, pipeline(*batch), atol=1e-3, rtol=0)


def test_a_long_clip_is_thinned_evenly():
    clip = torch.arange(1.0, 302)[None, :, None, None].expand(1, -1, 543, 3)
    condensed = LandmarkPipeline(HOLISTIC, frames=2, trim=False).condense(clip, torch.tensor([301]))
    assert condensed["landmarks"][0, :, 0, 0].tolist() == [1, 101, 201, 301] and condensed["lengths"] == 4


def test_clips_that_do_not_fit_in_memory_train_alike(cli, synthetic, tmp_path, monkeypatch):
    cli("fit", *SHORT, "--data.root", synthetic, "--out", tmp_path / "held")
    monkeypatch.setattr(module, "HELD_BYTES", 0)
    cli("fit", *SHORT, "--data.root", synthetic, "--out", tmp_path / "streamed")
    assert metrics(tmp_path / "held")["test"]["log_loss"] == pytest.approx(
        metrics(tmp_path / "streamed")["test"]["log_loss"], abs=1e-3
    )


def test_the_leading_hand_is_put_on_the_right_so_a_mirror_image_reads_alike(synthetic):
    pipeline = LandmarkPipeline(HOLISTIC, frames=8, lead_right=True).eval()
    clips = [landmarks(synthetic / f"synthetic_{n}/s3_1.npz") for n in (1, 2, 3, 4)]  # s3 is left-handed
    other_side = HOLISTIC.indices(HOLISTIC.mirrored[name] for name in HOLISTIC.points)
    mirrored = [clip[:, other_side] * [-1, 1, 1] for clip in clips]
    own, others = (pipeline(*map(torch.from_numpy, padded(each))) for each in (clips, mirrored))
    torch.testing.assert_close(own, others, atol=1e-3, rtol=0)
    left, right = own[..., -2 * pipeline.features.hand_width :].chunk(2, 2)
    assert right.any(2).any(1).all() and not left.any(2).any(1).all()


def test_the_frame_loss_is_added_to_that_of_the_clip():
    still = dict.fromkeys(["mirror", "affine", "time_warp", "drop_frames", "drop_path", "head_dropout"], 0.0)
    model = ConvTransformer(
        labels="abc", layout="hands", frames=4, frame_loss=True, label_smoothing=0, **still
    )
    batch = {
        "landmarks": torch.rand(2, 4, 42, 3),
        "lengths": torch.tensor([4, 4]),
        "target": torch.tensor([2, 0]),
    }
    frames = model.encode(batch["landmarks"], batch["lengths"])
    clip, *each = (
        torch.nn.functional.cross_entropy(model.classifier(vectors), batch["target"])
        for vectors in (frames.mean(1), *frames.unbind(1))
    )
    torch.testing.assert_close(model.training_loss(batch)[0], clip + sum(each) / 4)


def test_each_member_of_an_ensemble_has_the_loss_that_it_would_have_alone():
    still = dict.fromkeys(["mirror", "affine", "time_warp", "drop_frames", "drop_path", "head_dropout"], 0.0)
    ensemble, alone = (
        ConvTransformer(labels="ab", layout="hands", width=8, frame_loss=True, members=count, **still)
        for count in (2, 1)
    )
    batch, losses = random_batch(), []
    for member, weight in zip(ensemble.net, ensemble.classifier.weight.chunk(2, 1), strict=True):
        alone.net, alone.classifier.weight.data = member, weight.detach()
        losses.append(alone.training_loss(batch)[0])
    torch.testing.assert_close(ensemble.training_loss(batch)[0], sum(losses) / 2)


@pytest.mark.parametrize("mirror_average", [False, True])
def test_crops_average_the_clip_with_its_cropped_self(mirror_average):
    settings = {"frames": 5, "trim": False, "mirror_average": mirror_average, "width": 8}
    cropping, plain = (
        ConvTransformer(labels="ab", layout="hands", crops=n, **settings).eval() for n in (2, 0)
    )
    plain.load_state_dict(cropping.state_dict())
    clips = torch.rand(3, 21, 42, 3)
    # Of frames 0 to 20, the two crops run from 1 to 17 and from 3 to 19.
    parts = [clips, clips[:, 1:18], clips[:, 3:20]]
    each = [plain.embed(part, torch.full((3,), part.shape[1])) for part in parts]
    torch.testing.assert_close(cropping.embed(clips, torch.full((3,), 21)), sum(each) / 3, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("layout", "given", "frames"), [("holistic", None, 16), ("kinect_v2", None, 24), ("kinect_v2", 10, 10)]
)
def test_null_reads_more_frames_of_a_skeleton_with_no_fingers(layout, given, frames):
    model = ConvTransformer(labels="ab", layout=layout, frames=given)
    assert model.pipeline(torch.rand(1, 40, len(model.layout), 3), torch.tensor([40])).shape[1] == frames
    assert model.hparams["frames"] == frames


def random_batch():
    return {
        "landmarks": torch.rand(4, 9, 42, 3),
        "lengths": torch.full((4,), 9),
        "target": torch.arange(4) % 2,
    }


def test_the_curve_shows_the_loss_without_smoothing():
    model, batch = (
        Recurrent(labels="ab", layout="hands", trim=False, label_smoothing=0.9).eval(),
        random_batch(),
    )
    model.classifier.bias.data[0] = 5
    smoothed, (summed, _, clips) = model.training_loss(batch)
    shown = summed / clips
    chances = model.predict_step(batch).detach().numpy()
    assert shown == pytest.approx(-np.log(chances[range(4), batch["target"]]).mean(), abs=1e-4)
    assert abs(shown - smoothed) > 1e-3


def test_a_family_with_its_own_embed_trains_through_it_on_condensed_clips():
    class Gained(ConvTransformer):
        def embed(self, landmarks, lengths):
            return super().embed(landmarks, lengths) * self.gains

    model = Gained(labels="ab", layout="hands", frame_loss=True)
    model.gains = torch.nn.Parameter(torch.ones(128))
    model.training_loss(model.condenser.apply(random_batch()))[0].backward()
    assert model.gains.grad.any()


@pytest.mark.parametrize("family", [Recurrent, ConvTransformer])
def test_a_reset_head_keeps_the_labels_that_it_knew(family, tmp_path):
    model, batch = family(labels="abc", layout="hands").eval(), random_batch()
    before = model.logits(batch)
    model.reset_head(["new", "c", "a", "other"])
    model.save(tmp_path / "m.ckpt")
    after = family.load_from_checkpoint(tmp_path / "m.ckpt").logits(batch)
    assert after.shape == (4, 4)
    torch.testing.assert_close(after[:, 1:3], before[:, [2, 0]])


@pytest.mark.parametrize(("precision", "bf16"), [("32-true", False), ("bf16-mixed", True)])
def test_muon_follows_the_trainers_precision(precision, bf16):
    model = Recurrent(labels="ab", layout="hands", muon=True, schedule="constant")
    model.trainer = Trainer(accelerator="cpu", precision=precision, logger=False)
    assert model.configure_optimizers().bf16 == bf16


def test_the_graph_of_an_arm_by_hand():
    itself, parents, children = adjacency(
        Layout("arm", ("wrist", "a", "b"), bones=(("wrist", "a"), ("wrist", "b")))
    )
    np.testing.assert_array_equal(itself, np.eye(3))
    assert parents.tolist() == [[0, 0, 0], [1, 0, 0], [1, 0, 0]] and children[0].tolist() == [0, 0.5, 0.5]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_cuda_graph_gives_the_eager_gradients():
    from slrzoo.models.graphed import GraphedStep

    still = dict.fromkeys(
        ["mirror", "affine", "time_warp", "drop_frames", "drop_parts", "drop_path", "head_dropout"], 0.0
    )
    model = ConvTransformer(labels=["a", "b"], layout="hands", **still).cuda()

    def batch():
        clips = {
            "landmarks": torch.rand(8, 20, 42, 3),
            "lengths": torch.full((8,), 20),
            "target": torch.arange(8) % 2,
        }
        return model.condense({name: values.cuda() for name, values in clips.items()})

    graphed, other, gradients = GraphedStep(model, model._step), batch(), []
    for step in (graphed, model._step):
        model.zero_grad()
        with model.pipeline.trim.skipped():
            step(other)[0].backward()
        gradients.append([parameter.grad.clone() for parameter in model.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-2)


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    ours = [torch.nn.Parameter(torch.randn(shape)) for shape in [(6, 10), (10, 6), (4, 4), (5,)]]
    theirs = [torch.nn.Parameter(parameter.detach().clone()) for parameter in ours]
    groups = [{"params": ours[:3], "muon": True}, {"params": ours[3:], "muon": False}]
    optimisers = [
        MuonAdamW(groups, 0.1, weight_decay=0.2),
        torch.optim.Muon(theirs[:3], 0.1, weight_decay=0.2, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[3:], 0.1, weight_decay=0.2),
    ]
    for _ in range(3):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = other.grad = torch.randn_like(own)
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours, theirs, atol=5e-3, rtol=0)  # theirs computes in bf16


def test_short_gaps_are_filled_and_long_ones_stay():
    points = torch.tensor([2, np.nan, 4, np.nan, np.nan, np.nan]).expand(3, 1, 1, 6)
    np.testing.assert_allclose(FillGaps(6, 1)(points)[0, 0, 0], [2, 3, 4, 4, np.nan, np.nan])


@pytest.mark.parametrize(("has_bf16", "precision"), [(True, "bf16-mixed"), (False, "32-true")])
def test_bf16_is_chosen_only_where_the_processor_has_it(has_bf16, precision, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bf16})
    for options, expected in [([], precision), (["--trainer.precision=32"], "32-true")]:
        config = parse_config(["--trainer.accelerator=cpu", *options])
        assert build_trainer(config, RunRecorder(tmp_path)).precision == expected


def test_fused_geometry_keeps_full_precision_under_autocast():
    model = Fusion(streams=["geometry"], labels="ab", layout="kinect_v1").eval()
    clips = torch.rand(2, 9, 20, 3), torch.tensor([9, 7])
    with torch.autocast("cpu", torch.bfloat16):
        mixed = model._vector("geometry", *clips)
    torch.testing.assert_close(mixed, model._vector("geometry", *clips), atol=0, rtol=0, equal_nan=True)
