"""Landmark files that are longer than a clip may be."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from slrzoo.errors import ClipError
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.io import landmarks, numpy_files
from slrzoo.io.clip import Source
from slrzoo.io.landmarks import read_each, read_landmarks
from tests.io.signers import PARTS, signer

FRAMES = 6_000
HAND = (signer(frames=1)[:, PARTS["right_hand"]] + np.arange(FRAMES)[:, None, None] / 1e4).astype(np.float32)


def write_pose(path, rate):
    from pose_format import Pose
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

    from slrzoo.layouts import BUILTIN

    names = [name.removeprefix("right_hand_").upper() for name in BUILTIN["hand"].points]
    component = PoseHeaderComponent("RIGHT_HAND_LANDMARKS", names, [(0, 1)], [(0, 0, 0)], "XYZC")
    header = PoseHeader(0.2, PoseHeaderDimensions(1, 1, 0), [component])
    with path.open("wb") as file:
        Pose(header, NumPyPoseBody(rate, HAND[:, None], np.ones((FRAMES, 1, 21)))).write(file)


@pytest.fixture(params=["npz", "csv", "parquet", "pose"])
def recording(request, tmp_path):
    path, times = tmp_path / f"long.{request.param}", np.arange(FRAMES) / 25
    table = pd.DataFrame(
        HAND.reshape(FRAMES, -1), columns=[f"{axis}{n}" for n in range(21) for axis in "xyz"]
    )
    if request.param == "npz":
        np.savez_compressed(path, landmarks=HAND, times=times)
    elif request.param == "pose":
        write_pose(path, 25)
    else:
        getattr(table.assign(time=times), f"to_{request.param}")(path)
    return path


def test_the_limit_is_of_the_cut_and_each_file_is_opened_once(recording, monkeypatch, tmp_path):
    with pytest.raises(ClipError, match="limit of 5,000 frames"):
        read_landmarks(Source(recording))
    opens, opened = [], landmarks.opened
    monkeypatch.setattr(landmarks, "opened", lambda *args: opens.append(args[0]) or opened(*args))
    cuts = [
        Source(recording, 230, 231),
        Source(tmp_path / "no.npy"),
        Source(recording, 0.04, 1),
        Source(recording, 300),
    ]
    late, absent, early, beyond = read_each(cuts)
    np.testing.assert_equal((late.landmarks, early.landmarks), (HAND[5750:5775], HAND[1:25]))
    assert "does not exist" in absent.reason
    assert "no frame lies" in beyond.reason
    assert opens.count(recording) == 1
    pieces = list(LandmarkReader(aspect=1).pieces(recording))
    np.testing.assert_equal(np.concatenate([piece.landmarks for piece in pieces]), HAND)
    np.testing.assert_allclose(np.concatenate([piece.times for piece in pieces]), np.arange(FRAMES) / 25)


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(numpy_files, "HELD_BYTES", 2**20)
    np.savez(tmp_path / "a.npz", landmarks=np.tile(HAND, (15, 1, 1)))
    tracemalloc.start()
    frames = sum(len(piece.landmarks) for piece in LandmarkReader().pieces(tmp_path / "a.npz"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames == 15 * FRAMES
    assert peak < 15 * HAND.nbytes / 3


def test_a_gap_shows_nobody(tmp_path):
    np.savez(tmp_path / "a.npz", landmarks=HAND[:20], times=np.r_[:10, 40:50] / 10)
    (piece,) = LandmarkReader().pieces(tmp_path / "a.npz")
    assert np.flatnonzero(~piece.present.any(1)).tolist() == list(range(12, 38))


def test_a_rate_that_no_camera_has(tmp_path):
    write_pose(tmp_path / "a.pose", 1000)
    assert next(LandmarkReader().pieces(tmp_path / "a.pose")).frame_seconds == pytest.approx(1 / 30)
