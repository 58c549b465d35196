"""The examples in the docs, run as they stand."""

import re
import shutil
from pathlib import Path

import pytest

from slrzoo.data import SignData
from slrzoo.experiments.config import parse_config
from slrzoo.experiments.grid import variants
from slrzoo.experiments.space import SearchSpace
from slrzoo.export import export_onnx
from slrzoo.layouts import get_layout

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], (
                    page,
                    anchor,
                )


def test_yaml_examples():
    def saved(page, number=0):
        Path("example.yaml").write_text(blocks(page, "yaml")[number])
        return "example.yaml"

    config = parse_config(["--config", saved("training.md")])
    assert (config["data"]["init_args"]["test_signers"], config["model"]["init_args"]["lr"]) == (
        ["03", "08"],
        0.001,
    )
    assert get_layout(saved("layouts.md")).mirrored["left_wrist"] == "right_wrist"
    assert len(variants([], saved("benchmark.md"), [])) == 4
    assert len(SearchSpace(saved("benchmark.md", 1), parse_config(["--config", "gru"])).settings) == 3


def test_the_onnx_example(exported, synthetic, capsys):
    shutil.copy(exported, "signs.onnx")
    shutil.copy(synthetic / "synthetic_2/s1_1.npz", "clip.npz")
    exec(blocks("export.md", "python")[1], {})
    assert capsys.readouterr().out == "synthetic_2\n"


def test_the_example_of_a_new_model_exports():
    exec(blocks("architecture.md", "python")[0], names := {})
    assert export_onnx(names["Flat"](labels=["a", "b"], layout="kinect_v2"), "flat.onnx") < 1e-4


@pytest.mark.parametrize(
    ("number", "path", "signer"),
    [(0, "videos/1-NULL.mp4", "P1"), (1, "train/signer0_sample1_color.mp4", "signer0")],
)
def test_the_manifest_recipes(number, path, signer):
    Path("splits").mkdir()
    for split in ("train", "val", "test"):
        Path(f"splits/{split}.csv").write_text(
            "Participant ID,Video file,Gloss,ASL-LEX Code\nP1,1-NULL.mp4,NULL,A_1\n"
        )
        Path(f"{split}_labels.csv").write_text("signer0_sample1,41\n")
    exec(blocks("datasets.md", "python")[number], {})
    clips = SignData(".").listed
    assert (clips["path"][0], clips["signer"][0], clips["split"].tolist()) == (
        path,
        signer,
        ["train", "val", "test"],
    )
