"""Listing a dataset: manifests, whole datasets in one file, and photos."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from slrzoo import UserError
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.io import landmarks
from slrzoo.io.clip_table import is_dataset, list_clips, sources, unused_files
from slrzoo.io.discovery import clips_at
from slrzoo.layouts import Layout
from tests.io.signers import PARTS, signer

HANDS = np.stack([signer(seed, 4)[:, PARTS["right_hand"]] for seed in range(3)]).astype(np.float32)


def listed(tmp_path, text, **columns):
    (tmp_path / "manifest.csv").write_text(text)
    return list_clips(tmp_path, columns)


def read_all(root, layout=None):
    return [clip.landmarks for clip in LandmarkReader(layout).read_all(sources(root, list_clips(root)))]


@pytest.mark.parametrize(
    ("header", "cut", "columns", "seconds"),
    [
        ("start,end", "01:02,1:03.5", {}, [62, 63.5]),
        ("start,end", '01:00:02.250,"01:00:03,5"', {}, [3602.25, 3603.5]),
        ("start,end", "400ms,1.5 s", {}, [0.4, 1.5]),
        ("start,end", "0,0", {}, [np.nan, np.nan]),
        ("start,end", "2,-1", {}, [2, np.nan]),
        ("Start (ms),End (ms)", "400,1500", {"start": "Start (ms)", "end": "End (ms)"}, [0.4, 1.5]),
        ("start_ms,end_ms", "400,1500", {}, [0.4, 1.5]),
        ("start,end", "400,1500", {"start_ms": "start", "end_ms": "end"}, [0.4, 1.5]),
        ("start_time,end_time", "1,2", {}, [1, 2]),
        ("start_time,end_time", "1,2", {"start": "", "end": ""}, [np.nan, np.nan]),
    ],
)
def test_times(tmp_path, header, cut, columns, seconds):
    clips = listed(tmp_path, f"path,label,{header}\na.mp4,yes,{cut}\n", **columns)
    np.testing.assert_equal(clips[["start", "end"]].to_numpy(), [seconds])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.mp4,yes,0,1000\nb.mp4,no,400,1500\n", "milliseconds.*{start_ms: start, end_ms: end}"),
        ("a.mp4,yes,2,1\n", "line 2: the end is not after the start"),
        ("a.mp4,yes,soon,\n", "line 2: the start 'soon' is not a time"),
        ('a.mp4,"yes,,\nb.mp4,no,,\n', "line 2: a quote .* is not closed"),
        ('a.mp4,"yes,,\nb.mp4,no",,\nc.mp4,no,,\n', "line 2: a quote .* is not closed"),
        ('a.mp4,yes,,\nb.mp4,"no,1,2', "line 3: a quote .* is not closed"),
    ],
)
def test_a_bad_manifest_names_the_cause(tmp_path, rows, cause):
    with pytest.raises(UserError, match=cause):
        listed(tmp_path, "path,label,start,end\n" + rows)


def test_a_cut_far_past_the_end_is_not_taken_for_the_whole_clip(tmp_path):
    np.savez(tmp_path / "a.npz", landmarks=HANDS[0], times=np.arange(4) / 25)
    (error,) = LandmarkReader().read_all(
        sources(tmp_path, listed(tmp_path, "path,label,end\na.npz,yes,40\n"))
    )
    assert "milliseconds" in error.reason


def test_likely_columns_are_used_or_named(tmp_path, caplog):
    text = 'Video,Gloss,Signer ID,subset,start_frame,note\na.mp4,yes,007,asl100,12,"two\nlines, one note"\n'
    with caplog.at_level(logging.WARNING, "slrzoo"):
        assert listed(tmp_path, text).iloc[0, :4].tolist() == ["a.mp4", "yes", "007", ""]
    assert "'subset' is not used" in caplog.text
    assert "'start_frame' is not used" in caplog.text


def test_a_dataframe_is_checked_as_a_manifest(tmp_path):
    frame = pd.DataFrame(
        {"path": [tmp_path / "a", "b"], "label": [1, 2], "signer": [7, None], "split": "Dev"}
    )
    assert list_clips(frame).iloc[:, 1:4].to_numpy().tolist() == [["1", "7", "val"], ["2", "", "val"]]
    with pytest.raises(UserError, match="line 3: the label is empty"):
        list_clips(frame.assign(label=["yes", None]))


@pytest.mark.parametrize("labels", [[2, 0, 1], np.eye(3)[[2, 0, 1]], ["c", "a", "b"], [[2.0], [0.0], [1.0]]])
@pytest.mark.parametrize("shape", [(3, 4, 63), (3, 4, 21, 3)])
def test_x_with_y(tmp_path, labels, shape):
    for split in ("train", "test"):
        np.save(tmp_path / f"X_{split}.npy", HANDS.reshape(shape))
        np.save(tmp_path / f"y_{split}.npy", labels)
    (tmp_path / "label_map.json").write_text(json.dumps({"a": 0, "b": 1, "c": 2}))
    clips = list_clips(tmp_path)
    assert clips.iloc[0, :4].tolist() == ["X_test.npy#0", "c", "", "test"]
    assert clips["label"].tolist() == list("cabcab")
    np.testing.assert_equal(read_all(tmp_path), [*HANDS, *HANDS])
    assert is_dataset(tmp_path)
    assert not unused_files(tmp_path, clips)


def test_one_npz_of_poses_in_a_layout_of_the_users(tmp_path):
    poses = HANDS[:, 0, :5, :2]
    np.savez_compressed(tmp_path / "all.npz", X=poses.reshape(3, 10), y=[5, 6, 7])
    found = read_all(tmp_path / "all.npz", Layout("mine", tuple("abcde")))
    np.testing.assert_equal(np.concatenate(found)[..., :2], poses)
    np.savez(tmp_path / "all.npz", X=poses, y=[5, 6])
    with pytest.raises(UserError, match=r"3 clips, and the labels in all.npz have shape \[2\]"):
        list_clips(tmp_path)


@pytest.mark.parametrize(
    ("columns", "header", "frames"),
    [
        ({"label": np.repeat([2, 0, 1], 4)}, False, 1),
        ({"label": np.repeat(list("cab"), 4)}, False, 1),
        ({"class": np.repeat(list("cab"), 4), "id": range(12)}, True, 1),
        ({"label": np.repeat(list("caa"), 4), "frame": [0, 1, 2, 3] * 3}, True, 4),
        ({"sign": np.repeat(list("caa"), 4), "sequence_id": np.repeat([0, 0, 1], 4)}, True, 4),
    ],
)
def test_a_table_with_labels_is_parsed_once(tmp_path, monkeypatch, columns, header, frames):
    values = pd.DataFrame(HANDS.reshape(12, 63), columns=[f"{axis}{n}" for n in range(21) for axis in "xyz"])
    pd.DataFrame(columns).join(values).to_csv(tmp_path / "all.csv", index=False, header=header)
    assert list_clips(tmp_path)["label"].tolist() == list(map(str, next(iter(columns.values()))[::frames]))
    opens, opened = [], landmarks.opened
    monkeypatch.setattr(landmarks, "opened", lambda *args: opens.append(args) or opened(*args))
    np.testing.assert_equal(read_all(tmp_path / "all.csv"), HANDS.reshape(-1, frames, 21, 3))
    assert len(opens) == 1


def write_pictures(root, folders, alike):
    random = np.random.default_rng(0)
    for folder in folders:
        (root / folder).mkdir(parents=True)
        scene = random.integers(0, 250, (8, 8, 3))
        for number in range(3):
            pixels = scene + number if alike else random.integers(0, 250, (8, 8, 3))
            Image.fromarray(pixels.astype(np.uint8)).resize((32, 32)).save(root / folder / f"{number}.png")


@pytest.mark.parametrize("above", ["", "train/", "archive/archive/train/"])
def test_unlike_pictures_under_a_label_are_photos(tmp_path, above):
    write_pictures(tmp_path, [f"{above}1", f"{above}2"], alike=False)
    assert list_clips(tmp_path)["label"].tolist() == list("111222")
    assert len(clips_at(tmp_path)) == 6


def test_photos_in_folders_of_signers_are_not_taken_for_clips(tmp_path):
    write_pictures(tmp_path, ["ana/1", "ana/2", "bo/1"], alike=False)
    with pytest.raises(UserError, match="signer_pattern"):
        list_clips(tmp_path)
    assert list_clips(tmp_path, any_depth=True)["label"].tolist() == list("111222111")


def test_like_pictures_are_frames_below_a_label_and_a_question_at_it(tmp_path):
    write_pictures(tmp_path, ["yes/0", "yes/1", "no/0"], alike=True)
    assert list_clips(tmp_path)["path"].tolist() == ["no/0", "yes/0", "yes/1"]
    assert len(clips_at(tmp_path)) == 3
    with pytest.raises(UserError, match=r"`data.pictures` frames or photos"):
        list_clips(tmp_path / "yes")
    assert list_clips(tmp_path / "yes", pictures="frames")["label"].tolist() == ["0", "1"]
    assert list_clips(tmp_path / "yes", pictures="photos")["label"].tolist() == list("000111")


def test_no_file_vanishes(tmp_path):
    for name in ("a/1.MTS", "a/2.ts", "b/1.flv", "b/2.ogv", "c/1.heic"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert unused_files(tmp_path, list_clips(tmp_path)) == ["c/1.heic"]
    assert unused_files(tmp_path, listed(tmp_path, "path,label\n./a/1.MTS,a\nb,b\n")) == [
        "a/2.ts",
        "c/1.heic",
    ]
