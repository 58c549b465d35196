import shutil

import numpy as np
import pytest
import torch

import slrzoo
from slrzoo.loading import PRETRAINED
from slrzoo.models import SignModel
from tests.helpers import TINY, absolute_rows, landmarks, metrics, modules_imported_by, rows, write_rows

FROZEN = ["--model.lr", 0, *TINY, "--trainer.max_epochs", 1]


def test_the_shipped_files_are_small_agree_and_name_no_local_path(cli, synthetic):
    card = PRETRAINED["wlasl100"].file(".md")
    files = [card.with_suffix(suffix) for suffix in (".ckpt", ".onnx")]
    assert sum(file.stat().st_size for file in files) < 12e6 and "wlasl100" in cli("list", "pretrained").out
    assert SignModel.load_from_checkpoint(files[0]).provenance["data"]["init_args"]["root"] is None
    first, second = (slrzoo.load(file).predict(synthetic / "synthetic_1/s1_1.npz") for file in files)
    assert first.label == second.label and first.confidence == pytest.approx(second.confidence, abs=1e-4)


def test_it_scores_what_its_card_says(cli, real_data):
    scores = cli("test", "wlasl100", "--data.root", real_data / "wlasl100", "--json").json[0]
    card, test = PRETRAINED["wlasl100"].file(".md").read_text(), scores["test"]
    (row,) = [line for line in card.splitlines() if line.startswith("| `official`, test")]
    assert scores["protocol"] == "official"
    assert [cell.strip() for cell in row.split("|")[2:6]] == [
        str(test["clips"]),
        f"{test['top1']:.3f}",
        "{:.3f} to {:.3f}".format(*test["top1_interval"]),
        f"{test['top5']:.3f}",
    ]


def test_it_reads_a_video_with_no_torch(cli, networks, real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wlasl100").mkdir()  # a dataset of that name does not hide the model
    row = rows(real_data / "wlasl100_test_videos/manifest.csv")[0]
    video = real_data / "wlasl100_test_videos" / row["path"]
    assert "torch" not in modules_imported_by("predict", "wlasl100", video)
    assert row["label"] in [
        entry["label"] for entry in cli("predict", "wlasl100", video, "--json").json[0]["top"]
    ]


def test_fine_tuning_on_other_signs_repeats_and_exports(cli, synthetic, tmp_path):
    cli(
        "fit",
        "--init",
        "wlasl100",
        *TINY,
        "--trainer.max_epochs",
        4,
        "--data.root",
        synthetic,
        "--out",
        tmp_path / "run",
    )
    assert metrics(tmp_path / "run")["test"]["top1"] > 0.7 and len(slrzoo.load(tmp_path / "run").labels) == 4
    cli("fit", "--config", tmp_path / "run/config.yaml", "--out", tmp_path / "again")
    assert metrics(tmp_path / "again")["test"] == metrics(tmp_path / "run")["test"]
    cli("export", tmp_path / "run")


def test_known_labels_keep_their_classifier(cli, run, synthetic, tmp_path):
    renamed = [
        {**row, "label": row["label"].replace("synthetic_4", "new")} for row in absolute_rows(synthetic)
    ]
    cli(
        "fit",
        "--init",
        run,
        *FROZEN,
        "--data.root",
        write_rows(tmp_path / "m.csv", renamed),
        "--out",
        tmp_path / "run",
    )
    before, after = (
        SignModel.load_from_checkpoint(folder / "best.ckpt") for folder in (run, tmp_path / "run")
    )
    for own, old in zip(after.net.parameters(), before.net.parameters(), strict=True):
        assert torch.equal(own, old)
    assert after.labels[-1] == "synthetic_3" and torch.equal(
        after.classifier.weight[1:], before.classifier.weight[:3]
    )


def test_what_cannot_be_fine_tuned(cli, run, synthetic, tmp_path):
    common = ["--data.root", synthetic, "--out", tmp_path / "run"]
    assert "fitted on all the test clips" in cli.error(
        "fit", "--init", run, "--data.test_signers", "[s1]", *common
    )
    assert "do not fit the weights" in cli.error("fit", "--init", run, "--config", "lstm", *common)
    shutil.copytree(synthetic, tmp_path / "kinect")
    for path in (tmp_path / "kinect").glob("*/*.npz"):
        np.savez(path, landmarks=landmarks(path)[:, :20])
    assert "kinect_v1" in cli.error(
        "fit", "--init", "wlasl100", "--data.root", tmp_path / "kinect", "--out", tmp_path / "run"
    )


def test_a_card_gives_the_score_and_the_inherited_licence(cli, synthetic, tmp_path):
    records = [row | {"label": f"<b>{row['label']}"} for row in absolute_rows(synthetic)]
    manifest = write_rows(tmp_path / "clips.csv", records)
    cli("fit", "--init", "wlasl100", *FROZEN, "--data.root", manifest, "--out", tmp_path / "run")
    cli("export", tmp_path / "run", "--card")
    card = (tmp_path / "run/model.md").read_text()
    assert (
        f"- Protocol signer: held-out signers.\n- Test top-1 {metrics(tmp_path / 'run')['test']['top1']:.3f}"
        in card
    )
    assert "non-commercial" in card.partition("## Licence")[2] and "<b>" not in card and r"\<b\>" in card
    (tmp_path / "run/model.md").write_text(card + "My own notes.")
    assert "model.md exists" in cli.error("export", tmp_path / "run", "--card")
