import json

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from slrzoo.errors import ClipError
from slrzoo.io.clip import Clip, Source
from slrzoo.io.csv_files import write_csv
from slrzoo.io.discovery import clips_at, find_clips
from slrzoo.io.landmarks import read_landmarks
from slrzoo.layouts import BUILTIN, HOLISTIC, Layout


def read(path, expected=None):
    return read_landmarks(Source(path), expected)


def at(clip, name):
    return clip.landmarks[:, clip.layout.index[name], :2]


def test_real_files_have_their_parts_in_the_right_places(real_data):
    clips = [
        path
        for name in ("holistic_1662", "asl_signs", "pose_format")
        for path in clips_at(real_data / "formats" / name)
    ]
    assert len(clips) == 14
    for clip in map(read, clips):
        left, right = at(clip, "left_shoulder"), at(clip, "right_shoulder")
        width = np.nanmedian(np.linalg.norm(left - right, axis=1))
        assert np.nanmedian(left[:, 0] - right[:, 0]) > 0
        assert 0.1 < np.nanmedian(left[:, 1] - at(clip, clip.layout.parts["mouth"][0])[:, 1]) / width < 1.2
        gaps = [
            np.linalg.norm(at(clip, f"{side}_hand_wrist") - at(clip, f"{side}_wrist"), axis=1)
            for side in ("left", "right")
        ]
        assert np.nanmedian(gaps) < 0.25 * width


def test_predict_takes_the_files_of_every_tracker(cli, real_data):
    folders = ["formats/holistic_1662", "formats/asl_signs", "formats/pose_format", "cases/coco_wholebody"]
    output = cli("predict", "wlasl100", *(real_data / folder for folder in folders), "--json")
    assert [bool(answer["top"]) for answer in output.json] == [True] * 15


def test_tutorial_frames_sort_as_numbers_and_zeros_are_missing(real_data):
    folder = real_data / "formats/holistic_1662/MP_Data/hello/0"
    clip, frame = read(folder), np.load(folder / "10.npy")
    np.testing.assert_allclose(clip.landmarks[10, 11], frame[44:47], rtol=1e-6)
    assert clip.visibility[10, 11] == pytest.approx(frame[47])
    assert (~clip.present.any(1)).sum() == 1


def test_a_pose_subset_maps_by_name_with_depth_in_the_same_unit(real_data):
    clip = read(real_data / "formats/pose_format/mediapipe.pose").in_layout(HOLISTIC)
    assert not clip.present[:, HOLISTIC.indices(["nose", "left_hand_wrist"])].any()
    hand = clip.landmarks[60, HOLISTIC.indices(HOLISTIC.parts["right_hand"])]
    assert 0.1 < np.ptp(hand[:, 2]) / np.ptp(hand[:, 1]) < 2


def test_parquet_rows_in_any_order_with_skipped_frames(tmp_path):
    rows = [
        (frame, kind, 2, frame, y, 0.5)
        for frame in (24, 20, 21, 22)
        for kind, y in [("right_hand", 1.0), ("pose", 2.0), ("face", None)]
    ]
    pd.DataFrame(rows, columns=["frame", "type", "landmark_index", "x", "y", "z"]).to_parquet(
        tmp_path / "a.parquet"
    )
    clip = read(tmp_path / "a.parquet")
    assert clip.landmarks[[0, 1, 2, 4], 2, 0].tolist() == [20, 21, 22, 24]
    assert np.flatnonzero(clip.present.any(0)).tolist() == [2, 524]


def test_openpose_takes_the_largest_person(tmp_path):
    body = np.c_[np.arange(25) * 10 + 1, np.arange(25) * 20 + 1, np.ones(25)]
    body[3, 2] = 0
    signer = {
        "pose_keypoints_2d": body.ravel().tolist(),
        "hand_right_keypoints_2d": [7, 8, 0.9] * 21,
        "face_keypoints_2d": [],
    }
    bystander = {"pose_keypoints_2d": (body * [0.1, 0.1, 1]).ravel().tolist()}
    for number, people in enumerate([[bystander, signer], []]):
        (tmp_path / f"v_{number:012d}_keypoints.json").write_text(json.dumps({"people": people}))
    clip = read(tmp_path)
    assert clip.layout.name == "openpose"
    assert (at(clip, "left_shoulder")[0].tolist(), at(clip, "right_hand_wrist")[0].tolist()) == (
        [51, 101],
        [7, 8],
    )
    assert clip.present.sum(1).tolist() == [24 + 21, 0]


def test_kinect_structs_and_arrays(tmp_path):
    joints = np.random.default_rng(0).random((4, 25, 3))
    body = np.array(
        [[(frame.T, np.ones((4, 25))) for frame in joints]], [("Position", "O"), ("Orientation", "O")]
    )
    savemat(tmp_path / "array.mat", {"skeleton": joints.transpose(1, 2, 0)})
    np.testing.assert_allclose(read(tmp_path / "array.mat").landmarks, joints, rtol=1e-6)
    body[0, 2]["Position"], joints[2] = np.empty((0, 0)), np.nan
    savemat(tmp_path / "structs.mat", {"body": body})
    np.testing.assert_allclose(read(tmp_path / "structs.mat").landmarks, joints, rtol=1e-6)
    assert read(tmp_path / "structs.mat").layout.name == "kinect_v2"
    savemat(tmp_path / "other.mat", {"notes": "x"})
    with pytest.raises(ClipError, match=r"variables \(notes\)"):
        read(tmp_path / "other.mat")


@pytest.mark.parametrize("layout", [*BUILTIN.values(), Layout("mine", ("tip", "يد", "base_2"))], ids=str)
def test_csv_reads_back_even_with_its_columns_shuffled(tmp_path, layout):
    random = np.random.default_rng(0)
    clip = Clip(
        random.normal(size=(3, len(layout), 3)),
        layout,
        np.arange(3) / 25,
        random.random((3, len(layout)), np.float32),
        (4, 3),
        origin="0e12 1.5 None",
        several_signers=True,
    )
    clip.landmarks[1, 1] = np.nan
    write_csv(tmp_path / "a.csv", clip)
    table = pd.read_csv(tmp_path / "a.csv", dtype=str)
    table.sample(frac=1, axis=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
    np.testing.assert_equal(
        vars(read(tmp_path / "a.csv", layout if layout.name == "mine" else None)), vars(clip)
    )


def test_csv_as_people_save_it(tmp_path):
    joints = np.random.default_rng(0).normal(size=(3, 20, 3)).astype(np.float32)
    names = [
        "".join(word.title() for word in reversed(name.split("_"))) for name in BUILTIN["kinect_v1"].points
    ]
    table = pd.DataFrame(joints.reshape(3, -1), columns=[f"{name}{axis}" for name in names for axis in "XYZ"])
    (tmp_path / "european.csv").write_text("Take one\n\n" + table.to_csv(sep=";", decimal=","))
    np.savetxt(tmp_path / "bare.csv", joints.reshape(3, -1), delimiter=",")
    for name in ("european.csv", "bare.csv"):
        np.testing.assert_allclose(read(tmp_path / name).landmarks, joints, rtol=1e-6)
    (tmp_path / "bad.csv").write_text("a0_x,a0_y,a0_z\n1,2,3\n1,two,3\n")
    with pytest.raises(ClipError, match="line 3, column a0_y: 'two' is not a number"):
        read(tmp_path / "bad.csv")


def test_csv_points_are_placed_by_name_or_number_and_never_by_chance(tmp_path):
    def written(*names):
        table = pd.DataFrame({f"{name}_{axis}": [n + 1] for n, name in enumerate(names) for axis in "xyz"})
        table.to_csv(tmp_path / "a.csv", index=False)
        return tmp_path / "a.csv"

    assert read(written("j10", "j2")).landmarks[0, :, 0].tolist() == [2, 1]
    assert read(written("right_hand_4", "pose_11")).layout.points == ("left_shoulder", "right_hand_thumb_tip")
    with pytest.raises(ClipError, match="no layout has its points"):
        read(written("tail", "fin"))


def test_folders_that_are_clips_are_told_from_folders_of_clips(tmp_path):
    for path in (
        "a/seq/0.npy",
        "b/1.npy",
        "b/thumb.jpg",
        "c/frames/1.jpg",
        "c/x.MP4",
        "c/pose/v_0_keypoints.json",
        "list.csv",
    ):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        with (tmp_path / path).open("wb") as file:
            np.save(file, np.ones(1662 if "seq" in path else (2, 20, 3)))
    (tmp_path / "c/loop").symlink_to(tmp_path)
    assert find_clips(tmp_path) == ["a/seq", "b/1.npy", "c/frames", "c/pose", "c/x.MP4"]
