"""Arrays of MediaPipe's parts in any order, read with no setting."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slrzoo
from slrzoo.errors import ClipError
from slrzoo.io.clip import Source
from slrzoo.io.landmarks import read_landmarks
from slrzoo.io.numpy_files import clip_from_array
from slrzoo.layouts import BUILTIN, HOLISTIC, get_layout
from tests.io.signers import PARTS, arranged, signer

HANDS = ["left_hand", "right_hand"]
BODY = ["pose", *HANDS]


def saved(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    return Source(tmp_path / "a.npy")


@settings(max_examples=150)
@given(
    order=st.sampled_from([BODY, [*BODY, "face"]]).flatmap(st.permutations),
    form=st.sampled_from(["xy", "xyz", "xyzv", "tutorial", "by axis"]),
    flat=st.booleans(),
    absent=st.sampled_from([None, *HANDS, "face"]),
    filler=st.sampled_from([0, np.nan]),
    scale=st.sampled_from([(1, 1, 1), (0.56, 1, 0.56), (640, 480, 1)]),
    seed=st.integers(0, 99),
)
def test_any_order_and_width_gives_the_same_points(order, form, flat, absent, filler, scale, seed):
    truth = signer(seed) * scale
    if absent:
        truth[:, PARTS[absent]] = np.nan
    clip = clip_from_array(np.nan_to_num(arranged(truth, order, form, flat), nan=filler)).in_layout(HOLISTIC)
    if "face" not in order:
        truth[:, PARTS["face"]] = np.nan
    np.testing.assert_allclose(clip.landmarks, truth * [1, 1, form != "xy"], rtol=1e-6)


@pytest.mark.parametrize(
    ("parts", "form", "shape", "layout"),
    [
        (HANDS[1:], "xy", (-1, 42), "hand without depth"),
        (HANDS[1:], "xyz", (-1, 63), "hand"),
        (HANDS[1:], "xyzv", (-1, 84), "hand"),
        (HANDS[1:], "by axis", (-1, 3, 21), "hand"),
        (HANDS, "xy", (-1, 84), "hands without depth"),
        (HANDS, "xyz", (-1, 126), "hands"),
        (HANDS, "xyz", (-1, 2, 21, 3), "hands"),
    ],
)
def test_hands_alone(tmp_path, parts, form, shape, layout):
    truth = signer()
    array = np.asfortranarray(arranged(truth, parts, form).reshape(shape))
    clip = read_landmarks(saved(tmp_path, array))
    assert clip.layout.name == layout
    np.testing.assert_allclose(clip.landmarks[..., :2], arranged(truth, parts, "xy", flat=False), rtol=1e-6)


def test_a_face_with_irises_and_one_file_a_frame(tmp_path):
    truth = signer()
    points = np.concatenate([truth[:, :501], truth[:, 33:43], truth[:, 501:]], 1)
    for number, frame in enumerate(points):
        np.save(tmp_path / f"{number}.npy", frame)
    np.testing.assert_allclose(read_landmarks(Source(tmp_path)).landmarks, truth, rtol=1e-6)


def test_a_wrist_at_the_origin_is_there_and_a_hand_of_minus_ones_is_not():
    hands = arranged(signer(), HANDS, flat=False).reshape(-1, 2, 21, 3)
    hands = hands - hands[:, :, :1]
    hands[:, 0] = -1
    assert clip_from_array(hands).present.all(0).tolist() == [False] * 21 + [True] * 21


def test_what_the_geometry_cannot_tell_is_refused_until_a_layout_says(tmp_path):
    noise = np.random.default_rng(0).random((9, 225))
    with pytest.raises(ClipError, match=r"`data.layout` their order, such as pose\+left_hand"):
        read_landmarks(saved(tmp_path, noise), HOLISTIC)
    clip = read_landmarks(saved(tmp_path, noise), get_layout("right_hand+pose+left_hand")).in_layout(HOLISTIC)
    np.testing.assert_allclose(clip.landmarks[:, 0], noise[:, 63:66], rtol=1e-6)
    for shape in [(9, 50), (9, 25, 2)]:
        with pytest.raises(ClipError, match=r"give `data.layout` a YAML file"):
            read_landmarks(saved(tmp_path, np.ones(shape)))


def test_coco_scores_are_no_depth_and_hide_guessed_hands():
    points = np.random.default_rng(0).uniform(0.5, 1, (4, 133, 3)) * [300, 200, 1]
    points[:, 91:112, 2] = 0.1
    clip = clip_from_array(points).in_layout(HOLISTIC)
    assert not clip.present[:, PARTS["left_hand"]].any()
    np.testing.assert_allclose(clip.landmarks[:, PARTS["right_hand"]], points[:, 112:] * [1, 1, 0], rtol=1e-6)


def test_a_model_of_one_hand_gets_the_hand_that_signs():
    truth = signer()
    truth[:, PARTS["right_hand"], 1] += 1
    clip = clip_from_array(truth).in_layout(BUILTIN["hand"])
    np.testing.assert_allclose(clip.landmarks, truth[:, PARTS["left_hand"]], rtol=1e-6)


def test_a_pose_of_arms_alone_stays_in_holistics_order(real_data):
    with np.load(real_data / "dgs/1413451.npz") as content:
        landmarks = content["landmarks"][:4000:20]
    np.testing.assert_equal(clip_from_array(landmarks).present, ~np.isnan(landmarks[..., 0]))


def test_real_clips_keep_their_label_in_other_forms_and_frames(real_data):
    model, root = slrzoo.load("wlasl100"), real_data / "wlasl100"
    paths = pd.read_csv(root / "manifest.csv").query("split == 'val'")["path"][::17]
    agreed = []
    for clip in (read_landmarks(Source(root / path)) for path in paths):
        label = model.predict(clip, aspect=1).top[0][0]
        others = [
            arranged(clip.landmarks, ["face", "left_hand", "pose", "right_hand"], flat=False),
            np.nan_to_num(arranged(clip.landmarks, ["right_hand", "left_hand", "pose"], "tutorial")),
            replace(clip, landmarks=clip.landmarks * [9 / 16, 1, 9 / 16]),
            replace(clip, landmarks=clip.landmarks[..., [1, 0, 2]] * [-1, 1, 1] + [1, 0, 0]),
        ]
        agreed.append([model.predict(other, aspect="auto").top[0][0] == label for other in others])
    assert (np.mean(agreed, 0) >= 0.85).all()
