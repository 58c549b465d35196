"""Whom the engine follows: hands with no body, and the signer among several people."""

import numpy as np
import pytest
from PIL import Image

from slrzoo.extract.batched.people import Person, signer_in
from slrzoo.extract.batched.smoothing import filled
from slrzoo.extract.batched.stream import LandmarkStream
from slrzoo.extract.recipes import complete, richer
from slrzoo.io.clip import Source
from slrzoo.io.video import write_video
from slrzoo.layouts import HOLISTIC
from tests.extract.test_batched import tracked
from tests.helpers import decode, encode
from tools.two_people import SCENES, composite
from tools.video_parity import compare

pytestmark = pytest.mark.usefixtures("networks")
BODY, LEFT, RIGHT = (HOLISTIC.indices(HOLISTIC.parts[part]) for part in ("body", "left_hand", "right_hand"))


@pytest.fixture
def videos(real_data):
    return [real_data / f"wlasl100_test_videos/videos/{name}.mp4" for name in ("00625", "00634")]


def parts(clip):
    return [bool(clip.present[:, part].any()) for part in (BODY, LEFT, RIGHT)]


def test_a_photo_of_a_hand_gives_that_hand_and_no_body(real_data, tmp_path):
    # The pose network sees a body in the first two. All are right hands, with one finger or more raised.
    photos = [real_data / f"digits/{name}.JPG" for name in ("1/IMG_4194", "7/IMG_4631", "5/IMG_1123")]
    Image.open(photos[2]).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "left.png")
    *rights, left = tracked([*map(Source, photos), Source(tmp_path / "left.png")])
    assert [parts(clip) for clip in rights] == [[False, False, True]] * 3
    # No hand is found in this one, and the pose network sees a body.
    assert not tracked([Source(real_data / "digits/8/IMG_4484.JPG")])[0].present.any()
    assert parts(left) == [False, True, False]
    assert HOLISTIC.points[np.nanargmin(rights[0].landmarks[0, :, 1])] == "right_hand_index_finger_tip"


def test_two_hands_are_followed_through_a_close_up_until_a_person_appears(real_data, videos, tmp_path):
    hand = np.asarray(Image.open(real_data / "digits/5/IMG_1123.JPG"))
    pair = np.pad(np.hstack([hand, hand[:, ::-1]]), [(78, 78), (28, 28), (0, 0)], "edge")
    frames = [np.roll(pair, 4 * n, 0) for n in range(5)] + list(decode(videos[0])[14:18])
    (clip,) = tracked([Source(encode(tmp_path / "a.mp4", np.array(frames)))])
    assert not clip.present[:5, BODY].any() and clip.present[-2:, BODY].all() and not clip.several_signers
    for side in (LEFT, RIGHT):
        rise = 256 * (clip.landmarks[4] - clip.landmarks[0])[side, :2].mean(0)
        np.testing.assert_allclose(rise, [0, 16], atol=2.5)
    stream = LandmarkStream()
    assert all(np.isfinite(stream(f, n / 10)[[LEFT, RIGHT], 0]).all() for n, f in enumerate(frames[:3]))


def test_a_body_whose_face_is_hidden_is_kept(videos, tmp_path):
    frames = np.array(decode(videos[0])[14:17])
    (clear,) = tracked([Source(encode(tmp_path / "a.mp4", frames))])
    x, y = (256 * clear.landmarks[0, 0, :2]).astype(int)
    frames[:, y - 4 : y + 22, x - 16 : x + 16] = 200
    (masked,) = tracked([Source(encode(tmp_path / "b.mp4", frames))])
    assert masked.present[:, BODY].all()


@pytest.mark.parametrize(("scene", "left", "right"), [("right", 1, 2), ("inset", 0, 0.4)])
def test_the_signer_is_followed_beside_a_bystander(scene, left, right, videos, tmp_path):
    write_video(tmp_path / "two.mp4", composite(*videos, scene))
    (clip,) = tracked([Source(tmp_path / "two.mp4")], rate=12, face=False)
    noses = clip.landmarks[:, 0, 0]
    assert ((left < noses) & (noses < right)).all() and not clip.several_signers
    (alone,) = tracked([Source(videos[0])], rate=12, face=False)
    (_, height), _, (x, y, side) = SCENES[scene]
    moved_back = (clip.landmarks * height - [x, y, 0]) / side
    pixels, agreement = compare(moved_back, alone.landmarks)["hands"]
    assert pixels < 2 and agreement > 0.85


def test_two_signers_are_told_of(videos, tmp_path):
    frames = list(composite(*videos, "both"))[10:35]
    write_video(tmp_path / "two.mp4", frames)
    assert tracked([Source(tmp_path / "two.mp4")], rate=12, face=False)[0].several_signers
    for scene, several in [("both", True), ("left", False)]:
        stream = LandmarkStream(face=False)
        noses = [stream(pixels, time)[0, 0] for time, pixels in list(composite(*videos, scene))[10:35]]
        assert stream.several_signers(0, 9) == several
    assert max(noses[10:]) < 1


def test_a_signer_found_anew_after_a_cut_is_one_person():
    first, second, bystander = Person(travel=3), Person(travel=2), Person(travel=0.1)
    rows = {person: np.full((543, 4), n) for n, person in enumerate((first, second, bystander))}
    spans = {first: range(11), second: range(10, 20), bystander: range(20)}
    signer = signer_in([{p: rows[p] for p in spans if n in spans[p]} for n in range(20)])
    assert signer.rows[:, 0, 0].tolist() == [0] * 11 + [1] * 9 and not signer.several


def test_an_onlooker_who_made_room_is_not_taken_for_the_signer():
    signer, left, stays = Person(0, np.ones(1), travel=3), Person(has_face=True), Person(has_face=True)
    signer.has_face, row = True, np.ones((543, 4))
    found = signer_in([{left: row, stays: row}] * 5 + [{signer: row, stays: row}] * 5)
    assert np.isnan(found.rows[:5]).all() and found.missed is signer.detection


def test_what_a_model_asks_for_and_what_may_stand_in():
    dense = complete({})
    assert "rate" not in dense and complete({"rate": 0}) == dense
    assert richer(dense | {"rate": 12, "face": False}) == [
        dense | {"rate": 12},
        dense | {"face": False},
        dense,
    ]
    assert richer(dense) == []


def test_filling_by_hand():
    rows = np.array([0, 4, np.nan, np.nan, 8])[:, None, None]
    found = filled(rows, np.arange(0.0, 10, 2), np.arange(10.0)).ravel()
    np.testing.assert_array_equal(found, [0, 2, 4, 4, np.nan, np.nan, np.nan, 8, 8, 8])


def test_a_sparse_clip_has_every_frame_and_a_short_one_is_looked_at_whole(videos, tmp_path):
    brief = encode(tmp_path / "a.mp4", np.array(decode(videos[0])[12:22]))
    long, short, cut = tracked([Source(videos[0]), Source(brief), Source(videos[0], 0.1)], rate=12)
    assert len(long.landmarks) == len(decode(videos[0])) and len(short.landmarks) == 10

    def interpolated(clip):
        wrists = clip.landmarks[:, RIGHT[0], :2]
        bends = np.abs(np.diff(wrists, 2, axis=0)).max(1)
        return np.mean(bends[np.isfinite(bends)] < 1e-5) > 0.4

    assert interpolated(long) and not interpolated(short) and not interpolated(cut)
