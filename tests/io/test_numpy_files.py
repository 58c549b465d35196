import numpy as np
import pytest

from slrzoo.errors import ClipError
from slrzoo.io.clip import MAX_FRAMES, Clip, Source
from slrzoo.io.landmarks import read_landmarks
from slrzoo.io.numpy_files import write_npz
from slrzoo.layouts import Layout


def counting(frames, points=20):
    return np.broadcast_to(np.arange(1.0, frames + 1)[:, None, None], (frames, points, 3)).copy()


def test_everything_written_reads_back(tmp_path):
    clip = Clip(
        counting(3, 2),
        Layout("mine", ("a", "b")),
        np.arange(3) / 25,
        np.full((3, 2), 0.5),
        (640, 480),
        {"engine": "x"},
    )
    write_npz(tmp_path / "c.npz", clip)
    np.testing.assert_equal(vars(read_landmarks(Source(tmp_path / "c.npz"))), vars(clip))


def test_zeros_infinities_and_partial_nans_are_missing():
    array = counting(1, 4)
    array[0, 0], array[0, 1, 1], array[0, 2, 2], array[0, 3, 0] = 0, np.inf, np.nan, 0
    np.testing.assert_equal(Clip(array).landmarks[0], [[np.nan] * 3] * 3 + [[0, 1, 1]])


def test_timestamps_fill_dropped_frames_and_cut(tmp_path):
    np.savez(tmp_path / "c.npz", landmarks=counting(5), times=[0, 0.1, 0.2, 0.5, 0.6])
    assert read_landmarks(Source(tmp_path / "c.npz")).landmarks[:, 0, 0].tolist() == [1, 2, 3, 3, 4, 4, 5]
    assert read_landmarks(Source(tmp_path / "c.npz", 0.1, 0.5)).landmarks[:, 0, 0].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda f: None, "empty"),
        (lambda f: f.write(b"<html>"), "not a NumPy file"),
        (lambda f: f.write(b"PK\x03\x04 cut short"), "cannot be read"),
        (lambda f: np.save(f, np.ones((9, 20, 2))), "20 points of 2 values"),
        (lambda f: np.save(f, np.ones((0, 20, 3))), "shape is"),
        (lambda f: np.save(f, np.array([print], object)), "allow_pickle"),
        (lambda f: np.save(f, np.ones((MAX_FRAMES + 1, 1, 3))), "limit of 5,000 frames"),
        (lambda f: np.savez(f, points=counting(2)), "no array called `landmarks`"),
        (lambda f: np.savez(f, landmarks=counting(2), format=99), "Upgrade slrzoo"),
        (lambda f: np.savez(f, landmarks=counting(2), layout="holistic"), "does not fit its layout"),
    ],
)
def test_a_bad_file_names_itself_and_the_cause(tmp_path, write, cause):
    with (tmp_path / "bad.npz").open("wb") as file:
        write(file)
    with pytest.raises(ClipError, match=f"bad.npz: .*{cause}"):
        read_landmarks(Source(tmp_path / "bad.npz"))
