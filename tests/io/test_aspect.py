import numpy as np
import pytest
import yaml

from slrzoo import UserError
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.io.aspect import parse_aspect
from slrzoo.io.clip import Clip, Source
from slrzoo.io.csv_files import write_csv
from slrzoo.io.landmarks import read_landmarks
from slrzoo.layouts import BUILTIN
from tests.io.signers import signer

TRUTH = signer().astype(np.float32)
AUTO = LandmarkReader(aspect="auto")


def fractions(aspect):
    return TRUTH / np.array([aspect, 1, aspect], np.float32)


@pytest.mark.parametrize("given", ["16:9", "16/9", "1280x720", "1.7778", 1.7778, yaml.safe_load("16:9")])
def test_ways_to_give_an_aspect(given):
    assert parse_aspect(given) == pytest.approx(16 / 9, abs=1e-4)


@pytest.mark.parametrize("given", [-1, "-1", 0, 1280, "16:0", "wide", float("nan")])
def test_what_is_no_aspect(given):
    with pytest.raises(UserError, match="`aspect` must be the frame's width / height"):
        parse_aspect(given)


@pytest.mark.parametrize("aspect", [1, 4 / 3, 16 / 9, 3 / 4, 9 / 16])
def test_fractions_are_put_in_one_unit_once(aspect):
    truth = (TRUTH - [0.5, 0, 0]) * 0.8 + [aspect / 2, 0, 0]
    stored = Clip(truth / [aspect, 1, aspect])
    np.testing.assert_equal(LandmarkReader().conform(stored).landmarks, stored.landmarks)
    for reader in (AUTO, LandmarkReader(aspect=aspect)):
        np.testing.assert_allclose(reader.conform(reader.conform(stored)).landmarks, truth, atol=1e-6)


@pytest.mark.parametrize(
    "clip",
    [
        Clip(fractions(2) * 500),
        Clip(fractions(2) - [0.25, 0.45, 0]),
        Clip(TRUTH * [1.3, 1, 1] + [0.24, 0, 0]),
        Clip(fractions(2), frame_size=(2, 1)),
        Clip(fractions(2), recipe={"engine": "batched"}),
    ],
)
def test_what_is_in_one_unit_is_left_alone(clip):
    np.testing.assert_equal(AUTO.conform(clip).landmarks, clip.landmarks)


@pytest.mark.parametrize("given", ["auto", 1.5])
@pytest.mark.parametrize("stored", [fractions(1.5), TRUTH], ids=["fractions", "format 1"])
def test_a_csv_with_a_frame_size(tmp_path, stored, given):
    write_csv(tmp_path / "a.csv", Clip(stored, frame_size=(720, 480)))
    clip = LandmarkReader(aspect=given).read(Source(tmp_path / "a.csv"))
    np.testing.assert_allclose(clip.landmarks, TRUTH, atol=1e-6)


@pytest.mark.parametrize(
    "turn", [[[0, 1], [-1, 0]], [[0, -1], [1, 0]], [[-1, 0], [0, -1]], [[1, 0], [0, -1]]]
)
def test_a_signer_is_turned_upright(turn):
    stored = TRUTH.copy()
    stored[..., :2] = (stored[..., :2] - 0.5) @ turn + 0.5
    found = AUTO.conform(Clip(stored / [16 / 9, 1, 16 / 9])).landmarks
    np.testing.assert_allclose(found, TRUTH, atol=1e-6)


def test_all_cuts_of_a_recording_get_one_aspect(tmp_path):
    frames = np.concatenate([fractions(4 / 3)] * 4 + [fractions(16 / 9)])
    np.savez(tmp_path / "a.npz", landmarks=frames, times=np.arange(60) / 12)
    cuts = AUTO.read_all([Source(tmp_path / "a.npz", start, start + 1) for start in range(5)])
    for clips in (cuts, AUTO.pieces(tmp_path / "a.npz")):
        found = np.concatenate([clip.landmarks for clip in clips])
        np.testing.assert_allclose(found, frames * [4 / 3, 1, 4 / 3], atol=1e-6)


def test_hands_alone_tell_a_wide_frame_from_a_square_one(real_data):
    paths = sorted((real_data / "wlasl100/landmarks").iterdir())[::100]
    hands = [read_landmarks(Source(path)).in_layout(BUILTIN["hands"]).landmarks for path in paths]
    for aspect, size in [(1, None), (16 / 9, (1280, 720))]:
        sizes = [AUTO.conform(Clip(clip / [aspect, 1, aspect])).frame_size for clip in hands]
        assert sizes.count(size) >= 0.8 * len(sizes)
