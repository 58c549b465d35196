import pytest
import timm
import torch

from slrzoo.errors import UserError
from slrzoo.extract.streams import new_recipe
from slrzoo.extract.weights import choose, i3d_net
from slrzoo.models import I3D, Fusion
from slrzoo.nn.encoders.frozen_i3d import FrozenI3D, changes_by_quarter
from slrzoo.nn.encoders.fusion import FusionNet
from slrzoo.nn.transforms.video import RandomView


def video(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def kinetics(tmp_path_factory):
    """Random weights, in the form of pytorchvideo's Kinetics file."""
    from pytorchvideo.models.hub import i3d_r50

    net, path = i3d_r50().eval(), tmp_path_factory.mktemp("kinetics") / "I3D_8x8_R50.pyth"
    for name, parameter in net.named_parameters():
        if "norm_c.weight" in name:
            torch.nn.init.constant_(parameter, 0.2)
    torch.save({"model_state": net.state_dict(), "epoch": 195}, path)
    return net, path


@torch.no_grad()
@pytest.mark.parametrize("channels", [3, 2])
def test_a_still_video_gives_the_2d_networks_features(resnet_file, channels):
    flat = timm.create_model("resnet50", checkpoint_path=str(resnet_file)).eval()
    inflated, image = i3d_net(choose(str(resnet_file)), channels).eval(), video(2, 1, 64, 64, channels)
    pixels = inflated.normalise(image)[:, 0].permute(0, 3, 1, 2)
    if channels == 2:  # averaged colours answer each flow axis as they would a grey of a third of it
        pixels = pixels.sum(1, keepdim=True).expand(-1, 3, -1, -1) / 3
    expected = flat.forward_features(pixels).mean((2, 3))
    assert expected.std() > 0.01
    torch.testing.assert_close(
        inflated(image.repeat(1, 6, 1, 1, 1)), expected[:, None].expand(-1, 3, -1), atol=1e-4, rtol=1e-3
    )


@torch.no_grad()
def test_kinetics_weights_give_pytorchvideos_features(kinetics):
    (theirs, path), clip = kinetics, video(1, 4, 48, 48, 3)
    values = ((clip / 255 - 0.45) / 0.225).permute(0, 4, 1, 2, 3)
    for block in theirs.blocks[:-1]:
        values = block(values)
    torch.testing.assert_close(
        i3d_net(choose(str(path)), 3).eval()(clip), values.mean((3, 4)).mT, atol=1e-4, rtol=1e-3
    )


@torch.no_grad()
@pytest.mark.parametrize("inflated", [True, False])
def test_the_frozen_form_gives_the_same_features(resnet_file, kinetics, inflated):
    net, clips = (
        i3d_net(choose(str(resnet_file if inflated else kinetics[1])), 3).eval(),
        video(2, 6, 48, 48, 3),
    )
    torch.testing.assert_close(FrozenI3D(net, 6)(clips), net(clips), atol=1e-4, rtol=1e-3)


def test_changes_leave_out_what_is_still_and_keep_place_and_direction():
    maps = torch.rand(1, 1, 2, 4, 4).repeat(1, 4, 1, 1, 1)
    maps[0, 3, 1, :2, 2:] += 4  # in the last step, the second channel rises in the top right quarter
    expected = torch.zeros(2, 2, 2, 2)
    expected[:, 1, 0, 1] = torch.tensor([0.75**0.5, 2])
    torch.testing.assert_close(changes_by_quarter(maps)[0, 0], expected.flatten(), atol=1e-3, rtol=0)


def test_only_frozen_inflated_weights_on_colour_give_changes(resnet_file, kinetics):
    def width(weights, **settings):
        return I3D(labels=["a", "b"], layout="hands", weights=str(weights), **settings).classifier.in_features

    assert width(resnet_file, frozen=True) == 4096
    assert {
        width(resnet_file),
        width(resnet_file, frozen=True, stream="flow"),
        width(kinetics[1], frozen=True),
    } == {2048}
    # A checkpoint or an extracted file of version 1 holds this recipe.
    assert set(new_recipe("i3d_rgb", {"weights": str(resnet_file), "i3d_features": "last"})) == {
        "version",
        "video",
        "weights",
    }


def test_missing_weights_are_an_error(tmp_path):
    (tmp_path / "text.pth").write_text("<html>")
    torch.save({"fc.weight": torch.ones(1)}, tmp_path / "other.pth")
    for name, cause in [("text.pth", "damaged"), ("other.pth", "neither"), ("gone.pth", "do not exist")]:
        with pytest.raises(UserError, match=cause):
            choose(str(tmp_path / name))
    with pytest.raises(UserError, match=r"I3D_8x8_R50\.pyth"):
        choose("kinetics")


def test_mirrored_flow_points_the_other_way():
    flow = torch.tensor([148, 138], dtype=torch.uint8).expand(4, 2, 16, 16, 2)
    seen = RandomView(1.0)(flow) - 128
    assert (seen[..., 0] < -15).all() and (seen[..., 1] > 7).all()


def test_an_absent_stream_gets_no_weight():
    net, a, b = FusionNet({"a": 3, "b": 5}, 8, 0.9, 0.0).eval(), torch.randn(200, 3), torch.randn(200, 5)
    b[0] = torch.nan
    fused, weights = net({"a": a, "b": b})
    assert weights[0].tolist() == [1, 0] and (weights[1:] > 0).all()
    torch.testing.assert_close(fused[0], net({"a": a})[0][0])
    weights = net.train()({"a": a, "b": b})[1]
    assert 0.9 < (weights.amax(1) == 1).float().mean() < 1 and weights[0, 0] == 1


def test_gradients_reach_unfrozen_encoders(resnet_file):
    settings = {"weights": str(resnet_file), "video_size": 32, "video_frames": 2, "stream_dropout": 0.0}
    model = Fusion(["landmarks", "i3d_flow"], frozen=False, labels=["a", "b"], layout="hands", **settings)
    assert model.inputs == ("landmarks", "lengths", "flow")
    model(torch.rand(3, 9, 42, 3), torch.tensor([9, 4, 2]), video(3, 2, 32, 32, 2))[:, 0].sum().backward()
    for first in (next(model.videos.parameters()), next(model.net.parameters())):
        assert 0 < first.grad.abs().sum() < torch.inf
