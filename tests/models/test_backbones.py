import pytest
import timm
import torch
from safetensors.torch import save_file

from slrzoo.errors import UserError
from slrzoo.export import export_onnx
from slrzoo.extract import weights
from slrzoo.extract.i3d import frozen_net
from slrzoo.extract.streams import new_recipe
from slrzoo.models import SignModel, VideoLSTM
from slrzoo.nn.transforms.video import RandomView

SMALL = {"labels": ["a", "b"], "layout": "holistic", "hand_size": 32, "video_frames": 2}


def saved(name, folder):
    save_file((net := timm.create_model(name).eval()).state_dict(), folder / name)
    return net, {"backbone": name, "backbone_weights": str(folder / name)}


@torch.no_grad()
@pytest.mark.parametrize(("name", "size"), [("test_resnet", 48), ("test_vit", 160)])
def test_each_hand_gives_timms_own_features(name, size, tmp_path):
    theirs, settings = saved(name, tmp_path)
    recipe = new_recipe("timm_hands", settings | {"hand_size": size})
    video, config = torch.randint(256, (2, 3, size, size, 6), dtype=torch.uint8), theirs.pretrained_cfg
    images = (video[1, :, ..., 3:] / 255 - torch.tensor(config["mean"])) / torch.tensor(config["std"])
    expected = theirs.forward_head(theirs.forward_features(images.permute(0, 3, 1, 2)), pre_logits=True)
    found = frozen_net(recipe)(video)
    assert found.shape == (2, 3, recipe["width"]) and str(tmp_path) not in str(recipe)
    torch.testing.assert_close(found[1, :, recipe["width"] // 2 :], expected, atol=1e-4, rtol=1e-3)


def test_a_fine_tuned_transformer_opens_and_exports_without_its_first_weights(tmp_path, monkeypatch):
    model = VideoLSTM(frozen=False, **SMALL, **saved("test_vit", tmp_path)[1])
    model(torch.randint(256, (3, 2, 32, 32, 6), dtype=torch.uint8))[:, 0].sum().backward()
    assert model.inputs == ("hand_crops",) and all(p.grad is not None for p in model.pretrained)
    model.save(tmp_path / "a.ckpt")
    (tmp_path / "test_vit").unlink()
    monkeypatch.setenv("SLRZOO_CACHE", str(tmp_path / "elsewhere"))
    assert export_onnx(SignModel.load_from_checkpoint(tmp_path / "a.ckpt"), tmp_path / "a.onnx") < 1e-4


def test_a_frozen_model_asks_for_its_weights_on_another_machine(tmp_path, monkeypatch):
    recipe = new_recipe("timm_rgb", saved("test_resnet", tmp_path)[1])
    monkeypatch.setenv("SLRZOO_CACHE", str(tmp_path / "elsewhere"))
    with pytest.raises(UserError, match="Set SLRZOO_BACKBONE_WEIGHTS"):
        frozen_net(recipe)
    monkeypatch.setenv("SLRZOO_BACKBONE_WEIGHTS", str(tmp_path / "test_resnet"))
    assert frozen_net(recipe)(torch.zeros(1, 2, 32, 32, 3)).shape == (1, 2, recipe["width"])


def test_published_weights_are_those_that_timm_names(tmp_path, monkeypatch):
    saved("test_resnet", tmp_path)
    files = {"hf://timm/test_resnet.r160_in1k/model.safetensors": tmp_path / "test_resnet"}
    monkeypatch.setattr(weights, "hub_file", files.__getitem__)
    chosen = new_recipe("timm_rgb", {"backbone": "test_resnet"})["weights"]
    assert (chosen["backbone"], chosen["published"]) == ("test_resnet.r160_in1k", True)


def test_a_wrong_name_or_file_is_explained(cli, synthetic, tmp_path, monkeypatch):
    def unreachable(*args, **kwargs):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    other = saved("test_vit", tmp_path)[1]["backbone_weights"]
    (tmp_path / "page.pth").write_text("<html>")
    for name, file, cause in [
        ("resnet18.a1_in1", "null", "Did you mean resnet18.a1_in1k"),
        ("hf-hub:someone/model", "null", "timm has no model"),
        ("test_resnet", "null", "--model.backbone_weights"),
        ("test_resnet", tmp_path / "gone.pth", "does not exist"),
        ("test_resnet", tmp_path / "page.pth", "damaged"),
        ("test_resnet", other, "lacks conv1"),
    ]:
        settings = ["--model.backbone", name, "--model.backbone_weights", file, "--data.root", synthetic]
        assert cause in cli.error("embed", "--config", "timm_rgb", *settings, "--out", tmp_path / "a.npz")


def test_a_mirror_swaps_the_hands():
    crops = torch.zeros(4, 2, 8, 8, 6, dtype=torch.uint8)
    crops[..., :3] = 100
    assert not RandomView(1.0)(crops)[..., :3].any() and not RandomView(0.0)(crops)[..., 3:].any()
