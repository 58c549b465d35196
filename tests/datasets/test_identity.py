"""A clip stays the same clip, so that no score counts one that a model has learnt."""

import shutil

import numpy as np
import pandas as pd
import pytest

from slrzoo.datasets import Corpus
from slrzoo.datasets.copies import occur_in
from slrzoo.datasets.identity import identify
from slrzoo.datasets.lineage import Lineage
from slrzoo.datasets.synthetic import write_synthetic
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.io.clip import Source
from slrzoo.io.csv_files import write_csv
from tests.helpers import SHORT, TINY, absolute_rows, decode, encode, landmarks, metrics, rows, write_rows


def groups_on_both_sides(dataset, origin):
    used = dataset.splits[dataset.splits["split"] != "unused"]
    assert (used["split"] == "test").any()
    return int((used.groupby(origin[used.index])["split"].nunique() > 1).sum())


def test_overlapping_cuts_stay_on_one_side_and_others_do_not(synthetic):
    clips = pd.DataFrame(absolute_rows(synthetic)).drop(columns="signer")
    sliding = pd.concat([clips.assign(start=s, end=s + 0.4) for s in (0, 0.1, 0.2, 0.3)], ignore_index=True)
    apart = pd.concat([clips.assign(start=s, end=s + 0.3) for s in (0, 0.3)], ignore_index=True)
    assert groups_on_both_sides(Corpus(sliding).open(), sliding["path"]) == 0
    assert groups_on_both_sides(Corpus(apart).open(), apart["path"]) > 0


def test_overlapping_windows_in_files_of_their_own_stay_on_one_side(synthetic, tmp_path):
    for path in synthetic.glob("*/*.npz"):
        (folder := tmp_path / path.parent.name).mkdir(exist_ok=True)
        for start in (0, 4, 8):
            np.save(folder / f"{path.stem}-{start}.npy", landmarks(path)[start : start + 16])
    dataset = Corpus(tmp_path).open()
    origins = dataset.clips["path"].str.replace(r"-\d+\.npy", "", regex=True)
    assert groups_on_both_sides(dataset, origins) == 0 and dataset.clips["group"].nunique() == 48


def test_takes_that_follow_one_smooth_path_are_no_copies(tmp_path):
    assert Corpus(write_synthetic(tmp_path)).open().clips["group"].is_unique


def test_an_official_split_does_not_train_on_a_copy_of_a_test_clip(synthetic):
    clips = pd.DataFrame(absolute_rows(synthetic))
    clips["split"] = np.where(clips["signer"] == "s1", "test", "train")
    dataset = Corpus(pd.concat([clips, clips[:1].assign(split="train")])).open()
    assert (dataset.splits["split"].iloc[-1], len(dataset.clips_in("test"))) == ("unused", 8)


def test_a_re_encoded_video_is_a_copy_and_another_take_is_not(networks, real_data, tmp_path):
    takes = sorted((real_data / "karsl6/01/train/0071").glob("*.mp4"))[:2]
    copy = encode(tmp_path / "copy.avi", decode(takes[0]), rate=15, codec="mjpeg")
    sources = [Source(path) for path in (*takes, copy)]
    first, *others = map(identify, sources, LandmarkReader().read_all(sources))
    assert occur_in(np.array(others), np.array([first])).tolist() == [False, True]


def test_videos_are_known_from_another_trackers_landmarks(networks, real_data):
    videos = sorted((real_data / "wlasl100_test_videos/videos").glob("*.mp4"))[3:40:6]
    files = [real_data / f"wlasl100/landmarks/{video.stem}.npz" for video in videos[:5]]
    reader = LandmarkReader(recipe={"face": False, "rate": 12})
    ours, theirs = (
        np.array([identify(Source(path), reader.read(Source(path))) for path in paths])
        for paths in (videos, files)
    )
    found = Lineage(theirs).fitted_on(ours).tolist()
    assert found[:5].count("train") >= 3 and found[5:] == ["", ""]


@pytest.mark.parametrize("form", ["aspect", "csv"])
def test_training_clips_are_known_however_they_are_read(cli, run, synthetic, tmp_path, form):
    for row in rows(synthetic / "manifest.csv"):
        clip, path = LandmarkReader().read(Source(synthetic / row["path"])), tmp_path / row["path"]
        path.parent.mkdir(exist_ok=True)
        if form == "csv":
            write_csv(path.with_suffix(".csv"), clip)
        else:
            np.save(path.with_suffix(".npy"), clip.landmarks * [0.6, 1, 0.6])
    (result,) = cli("test", run, "--data.root", tmp_path, "--json").json
    assert (result["left_out_as_seen"], result["test"]["clips"]) == (40, 8)


def test_a_clip_is_the_same_in_another_layout(synthetic):
    whole, hands = (Corpus(synthetic, layout=name).open() for name in ("holistic", "hands"))
    lineage = Lineage(whole.identities(whole.clips[:10]))
    for stored in (lineage, Lineage.from_json(lineage.to_json())):
        assert stored.fitted_on(hands.identities(hands.clips)).tolist() == ["train"] * 10 + [""] * 38


def test_fine_tuning_remembers_the_first_models_signers(cli, run, tmp_path):
    trained = next(row["signer"] for row in rows(run / "splits.csv") if row["split"] == "train")
    root = write_synthetic(tmp_path / "more", signs=3, signers=6, repeats=1, seed=5)
    options = ["--data.root", root, "--data.test_signers", f"[{trained}]", *TINY]
    err = cli("fit", "--init", run, *options, "--out", tmp_path / "run").err
    assert metrics(tmp_path / "run")["test"]["clips_of_seen_signers"] == 3
    assert err.index("forget the other 1 (synthetic_4)") < err.index("slrzoo teach") < err.index("Epoch 1")


def test_one_known_test_clip_is_left_out_and_counted(cli, run, synthetic, tmp_path):
    trained = next(row for row in rows(run / "splits.csv") if row["split"] == "train")
    root = write_synthetic(tmp_path / "more", signs=4, signers=2, repeats=2, seed=5)
    records = [row | {"split": "test" if row["signer"] == "s1" else "train"} for row in absolute_rows(root)]
    records.append(trained | {"path": shutil.copy(synthetic / trained["path"], tmp_path), "split": "test"})
    manifest = write_rows(tmp_path / "clips.csv", records)
    out = cli("fit", "--init", run, *TINY, "--data.root", manifest, "--out", tmp_path / "run").out
    result = metrics(tmp_path / "run")
    assert (result["left_out_as_seen"], result["test"]["clips"]) == (
        1,
        8,
    ) and "1 held-out clips are left out" in out


def test_an_exported_file_is_scored_without_its_training_clips(cli, run, exported, synthetic):
    (result,) = cli("test", exported, "--data.root", synthetic, "--json").json
    assert (result["left_out_as_seen"], result["test"]["top1"]) == (40, metrics(run)["test"]["top1"])


def test_a_class_with_no_test_clip_stands_beside_the_score(cli, synthetic, tmp_path):
    records = [r for r in absolute_rows(synthetic) if (r["label"], r["signer"]) != ("synthetic_4", "s2")]
    options = ["--data.root", write_rows(tmp_path / "clips.csv", records), "--data.test_signers", "[s2]"]
    assert (
        "1 classes with no clip here: synthetic_4"
        in cli("fit", *SHORT, *options, "--out", tmp_path / "run").out
    )
