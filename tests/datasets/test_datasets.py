import json
import shutil

import numpy as np
import pytest
from scipy.io import savemat

from slrzoo.datasets import WLASL, ArabSign, AslSigns, Corpus, KArSL
from slrzoo.io.video import read_frames
from slrzoo.presets import presets
from tests.helpers import SHORT, absolute_rows, encode, metrics, numbered, rows, write_rows


def touch(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return str(root)


def skeletons(root, folders):
    random = np.random.default_rng(0)
    for folder in folders:
        (root / folder).mkdir(parents=True)
        for take in range(2):
            body = np.array([[(frame,) for frame in random.random((6, 3, 25))]], [("Position", "O")])
            savemat(root / folder / f"{take}.mat", {"body": body})


@pytest.mark.parametrize("preset", sorted(set(presets("data")) - {"synthetic"}))
def test_absent_data_gives_the_layout_and_the_source(cli, tmp_path, preset):
    for root in (tmp_path, tmp_path / "gone"):
        message = cli.error("fit", "--config", preset, "--data.root", root, "--out", tmp_path / "run")
        assert "Expected: DIR/" in message and "The data comes from" in message


def test_real_karsl_videos_and_frames(real_data):
    clips = KArSL(signs=100, root=str(real_data / "karsl6")).listed
    assert (len(clips), sorted(set(clips["signer"])), clips["label"].nunique()) == (
        776,
        ["01", "02", "03"],
        6,
    )
    assert set(clips["label"][clips["path"].str.contains("/0071/")]) == {"Skeleton"}
    frames = KArSL(root=str(real_data / "formats/karsl_frames")).listed
    assert len(frames) == 2 and set(frames["label"]) == {"0071"}


def test_karsl_subsets_and_the_real_label_sheet(real_data, tmp_path):
    root = touch(
        tmp_path / "k",
        *(f"01/01/train/0001-0502/{n:04d}/a_c.mp4" for n in range(1, 503)),
        "01/train/0071/a_d.mp4",
    )
    shutil.copy(real_data / "formats/karsl_labels/KARSL-502_Labels.xlsx", root)
    assert [len(KArSL(signs=n, root=root).listed) for n in (100, 190, 502)] == [100, 190, 502]
    english, arabic = (KArSL(language=name, root=root).listed["label"] for name in ("english", "arabic"))
    assert english.nunique() == arabic.nunique() == 502
    assert (english[0], english[30], arabic[70]) == ("0", "10000000", "هيكل عظمي")
    assert english.str.match(r"nephew \(\d{4}\)").sum() == 2 and arabic.str.contains("/").sum() == 19


def test_karsl_skeletons_train(cli, tmp_path):
    skeletons(
        tmp_path / "k",
        [
            f"{s}/{split}/{n}"
            for s in ("01", "02")
            for split in ("train", "test")
            for n in ("0001", "0190", "0191")
        ],
    )
    cli("fit", "--config", "karsl190", *SHORT, "--data.root", tmp_path / "k", "--out", tmp_path / "run")
    assert {row["label"] for row in rows(tmp_path / "run/predictions.csv")} == {"0001", "0190"}


def test_arabsign(cli, tmp_path):
    root = tmp_path / "a"
    skeletons(
        root / "Skeleton",
        [f"{s}/{split}/{n}" for s in ("01", "06") for split in ("train", "test") for n in ("0001", "0050")],
    )
    touch(root, "RGB/01/train/0001/01_0001_(16_02_21_19_36_11)_c.mp4", "Depth/01/train/0001/a.mp4")
    text = "SentenceID\tSentence\tSign Language Sentence\n0001\tاسم  الله\tاسم الله\n"
    text += "0050\tشكرا, لكم\tشكرا انتم\n"
    (root / "RGB/ArabSignGroundTruth.txt").write_text(text, encoding="utf-16")
    assert ArabSign(root=str(root)).listed["label"].tolist() == ["اسم الله"]
    cli(
        "fit",
        "--config",
        "arabsign",
        *SHORT,
        "--data.modality",
        "skeleton",
        "--data.root",
        root,
        "--out",
        tmp_path / "run",
    )
    assert {row["label"] for row in rows(tmp_path / "run/predictions.csv")} == {"اسم الله", "شكرا, لكم"}


def test_ethsl_tests_on_two_of_seven_signers(cli, tmp_path):
    random = np.random.default_rng(0)
    for signer, label in np.ndindex(7, 2):
        (folder := tmp_path / f"e/p{signer}/{['ሰላም', 'እናት'][label]}/0").mkdir(parents=True)
        np.save(folder.with_name("1.npy"), random.random((30, 1662)))
        for frame in range(30):
            np.save(folder / f"{frame}.npy", random.random(1662))
    cli("fit", "--config", "ethsl", *SHORT, "--data.root", tmp_path / "e", "--out", tmp_path / "run")
    scores = metrics(tmp_path / "run")["test"]
    assert (len(scores["top1_by_signer"]), scores["clips"], scores["clips_of_seen_signers"]) == (2, 8, 0)


def test_real_kaggle_and_tutorial_folders(real_data):
    kaggle = AslSigns(str(real_data / "formats/asl_signs")).open()
    assert (len(kaggle.clips), kaggle.splitter.protocol, kaggle.labels) == (
        6,
        "signer",
        ["hello", "thankyou"],
    )
    for root in ("formats/holistic_1662", "formats/holistic_1662/MP_Data"):
        tutorial = Corpus(real_data / root).open()
        assert (tutorial.labels, set(tutorial.store.lengths)) == (["hello", "iloveyou", "thanks"], {30})


def wlasl(root, *instances):
    base = {"bbox": [0, 0, 60, 40], "signer_id": 1, "split": "train", "url": ""}
    glosses = [{"gloss": f"g{n}", "instances": [base | instance]} for n, instance in enumerate(instances)]
    (root / "WLASL_v0.3.json").write_text(
        json.dumps([*glosses, {"gloss": "beyond the subset", "instances": [{}]}])
    )
    return WLASL(signs=len(instances), root=str(root))


def test_wlasl_bounds_are_cut_by_time(tmp_path):
    encode(tmp_path / "raw_videos/abcdefghijk.mp4", numbered(125), rate=30)
    encode(tmp_path / "videos/00001.mp4", numbered(125), rate=30)
    encode(tmp_path / "videos/00002.mp4", numbered(50))
    data = wlasl(
        tmp_path,
        {"video_id": "00000", "frame_start": 51, "frame_end": 100, "url": "watch?v=abcdefghijk"},
        {"video_id": "00001", "frame_start": 51, "frame_end": 100},
        {"video_id": "00002", "frame_start": 11, "frame_end": -1},
    )
    assert [source[1:] for source in data.sources] == [(2.0, 4.0), (2.0, 4.0), (0.4, None)]
    assert [len(list(read_frames(source))) for source in data.sources] == [60, 60, 40]


def test_wlasl_clips_that_are_already_cut_stay_whole(tmp_path):
    encode(tmp_path / "videos/00001.mp4", numbered(50))
    encode(tmp_path / "videos/00002.mp4", numbered(40, 256, 256))
    data = wlasl(
        tmp_path,
        {"video_id": "00001", "frame_start": 11, "frame_end": 60},
        {"video_id": "00002", "frame_start": 11, "frame_end": -1},
    )
    assert [len(list(read_frames(source))) for source in data.sources] == [50, 40]


def test_the_real_wlasl_mirror(real_data):
    clips = WLASL(signs=100, root=str(real_data / "wlasl100_test_videos")).listed
    assert clips["split"].value_counts().to_dict() == {"train": 1442, "val": 338, "test": 258}
    assert clips[["start", "end"]].isna().all(axis=None)
    assert set(clips["path"][clips["split"] == "test"]) == {
        row["path"] for row in rows(real_data / "wlasl100_test_videos/manifest.csv")
    }


def test_inspect_finds_wlasls_duplicates_and_shared_signers(cli, real_data, tmp_path):
    out = cli("inspect", real_data / "wlasl100", "--out", tmp_path / "page.html").out
    # 18 pairs are the same file, and two more are one take encoded twice.
    assert "duplicate clips: 20, of which 9 straddle splits and 6 carry two labels" in out
    assert "253 of the 258 test clips" in out and "Clips with no hand: 1 " in out


def test_the_inspection_page(cli, synthetic, tmp_path):
    records = absolute_rows(synthetic)
    records += [{**records[0], "label": "<b>Copy"}, {**records[1], "path": "gone.npy"}]
    out = cli("inspect", write_rows(tmp_path / "clips.csv", records), "--out", tmp_path / "page.html").out
    assert (
        "49 synthetic clips" in out
        and "Unreadable or empty clips: 1 (gone.npy)" in out
        and "1 carry two labels" in out
    )
    page = (tmp_path / "page.html").read_text()
    assert page.count("data:image/svg") >= 5 and "<b>" not in page and "&lt;b&gt;Copy" in page
