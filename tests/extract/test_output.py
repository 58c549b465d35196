import shutil

import numpy as np
import pytest

from slrzoo import UserError
from slrzoo.io.files import replacing
from tests.helpers import landmarks, modules_imported_by, rows, write_rows


@pytest.fixture
def dataset(synthetic, tmp_path):
    root = shutil.copytree(synthetic, tmp_path / "signs")
    listed = [{"path": row["path"], "label": row["label"]} for row in rows(root / "manifest.csv")[::8]]
    write_rows(root / "manifest.csv", listed[:5])
    return root, listed


@pytest.mark.parametrize("first_release", [False, True])
def test_extracting_again_keeps_the_users_edits(cli, dataset, tmp_path, first_release):
    (root, listed), out = dataset, tmp_path / "out"
    cli("extract", root, "--out", out)
    edited = [row | {"signer": f"00{n}"} for n, row in enumerate(rows(out / "manifest.csv"))]
    edited[0]["label"] = "mine"
    if first_release:
        for path in out.glob(".extracted.*"):
            path.unlink()
    else:
        del edited[4]
    saved = write_rows(out / "manifest.csv", edited).read_bytes()
    cli("extract", root, "--out", out)
    assert (out / "manifest.csv").read_bytes() == saved

    listed[0]["label"] = listed[1]["label"] = edited[1]["label"] = "corrected"
    write_rows(root / "manifest.csv", listed)
    cli("extract", root, "--out", out)
    assert rows(out / "manifest.csv") == [*edited, listed[5] | {"signer": ""}]


def test_a_dataset_is_extracted_without_torch(dataset, tmp_path):
    assert "torch" not in modules_imported_by(
        "extract", dataset[0], "--data.aspect=1", "--out", tmp_path / "a"
    )


def test_a_dataset_in_one_file_becomes_a_file_a_clip(cli, synthetic, tmp_path):
    clips = np.stack([landmarks(synthetic / f"synthetic_{n}/s1_1.npz")[:9] for n in (1, 2)])
    (root := tmp_path / "stacked").mkdir()
    np.save(root / "X.npy", clips)
    np.save(root / "y.npy", ["yes", "no"])
    cli("extract", root, "--data.aspect=1", "--out", tmp_path / "out")
    assert rows(tmp_path / "out/manifest.csv")[1] == {"path": "X/1.npz", "label": "no"}
    np.testing.assert_allclose(landmarks(tmp_path / "out/X/1.npz"), clips[1], atol=1e-3)


def test_an_edited_clip_is_not_replaced(cli, dataset, tmp_path):
    arguments = ["extract", dataset[0], "--out", tmp_path / "out", "--format", "csv"]
    cli(*arguments)
    (clip := tmp_path / "out" / rows(tmp_path / "out/manifest.csv")[2]["path"]).write_text("mine")
    assert "is not as slrzoo wrote it" in cli.error(*arguments) and clip.read_text() == "mine"


def test_only_unchanged_output_is_replaced(tmp_path, empty_cache):
    def write(text, **options):
        with replacing("`out`", path := tmp_path / "a.html", **options):
            path.write_text(text)

    write("first")
    write("second", unique=True)
    with pytest.raises(UserError, match="work found nowhere else"):
        write("third")
    write("fourth", disposable=lambda path: path.read_text() == "second")
    (tmp_path / "a.html").write_text("fourth, with a note")
    with pytest.raises(UserError, match="work found nowhere else"):
        write("fifth")
