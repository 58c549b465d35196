import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import interp1d
from scipy.spatial.transform import Rotation

from slrzoo.layouts import BUILTIN, HOLISTIC
from slrzoo.models import Recurrent
from slrzoo.nn.transforms.augment import RandomAffine, RandomDrop
from slrzoo.nn.transforms.features import HandShape
from slrzoo.nn.transforms.points import as_points
from slrzoo.nn.transforms.space import BodyFrame, Mirror
from slrzoo.nn.transforms.timing import ActiveSpan, SampleTimes, interpolate
from tests.helpers import landmarks

LEFT, RIGHT = (HOLISTIC.indices(hand) for hand in HOLISTIC.hands)
KINECT = BUILTIN["kinect_v1"]


def batch(clip):
    return torch.tensor(np.ascontiguousarray(clip), dtype=torch.float32)[None]


def through(module, clip):
    return module(as_points(batch(clip)))[:, :, 0].permute(2, 1, 0).numpy()


def features(clip, layout=HOLISTIC, **settings):
    model = Recurrent(labels=["a", "b"], layout=layout, units=[4], **settings).eval()
    return model.pipeline(batch(clip), torch.tensor([len(clip)]))[0].numpy()


@pytest.fixture
def clip(synthetic):
    return landmarks(synthetic / "synthetic_1/s1_1.npz")


def test_resampling_matches_scipy():
    clip = np.random.default_rng(0).random((9, 4, 3))
    times = SampleTimes(20).eval()(torch.tensor([1]), torch.tensor([7]))
    ours = interpolate(batch(clip), times)[:, :, 0].permute(2, 1, 0)
    np.testing.assert_allclose(ours, interp1d(np.arange(9), clip, axis=0)(np.linspace(1, 7, 20)), atol=1e-5)


def test_beside_a_gap_the_nearest_frame_decides():
    clip = np.array([1, np.nan, 3.0])[:, None, None] * np.ones(3)
    sampled = interpolate(batch(clip), torch.tensor([[0, 0.4, 0.6, 1.4, 1.6, 2]]))
    np.testing.assert_equal(sampled[0, 0, 0].numpy(), [1, 1, np.nan, np.nan, 3, 3])


def test_trim_finds_the_moving_frames():
    clip = np.tile(np.random.default_rng(0).random((20, 3)), (30, 1, 1))
    clip[10:20, KINECT.index["right_hand"], 1] += 1
    assert [int(end) for end in ActiveSpan(KINECT)(batch(clip), torch.tensor([30]))] == [9, 20]
    assert [int(end) for end in ActiveSpan(KINECT)(batch(clip), torch.tensor([8]))] == [0, 7]


@pytest.mark.parametrize(
    ("before", "after", "kept"), [(0, 0, [14, 25]), (-2, 0, [18, 25]), (0, -2, [14, 21])]
)
def test_the_margin_keeps_a_raised_hold_and_not_a_hand_that_hangs(before, after, kept):
    clip = np.full((40, 20, 3), np.nan)
    clip[:, KINECT.indices(KINECT.shoulders)] = [(0.5, 0, 1), (-0.5, 0, 1)]
    clip[:, KINECT.index["right_hand"]] = [(0, before, 1)] * 20 + [(1, after, 1)] * 20
    clip[19:21, KINECT.index["right_hand"], 2] = 2
    ends = [[int(end) for end in ActiveSpan(KINECT, m)(batch(clip), torch.tensor([40]))] for m in (0, 4)]
    assert ends == [[18, 21], kept]


def test_path_and_nearness_by_hand():
    clip = np.full((2, 20, 3), np.nan)
    clip[:, KINECT.indices(KINECT.shoulders)] = [(0.5, 0, 1), (-0.5, 0, 1)]
    clip[:, KINECT.index["right_hand"]] = [(-0.5, 0, 1), (-0.5, 0.3, 1)]
    path, near = (features(clip, KINECT, frames=2, trim=False, features=[k]) for k in ("path", "nearness"))
    np.testing.assert_allclose(path[:, path.any(0)], np.tanh([[-0.45], [0.45]]), atol=1e-5)
    distances = np.array([[1, 0], [np.hypot(1, 0.3), 0.3]])
    np.testing.assert_allclose(near[:, near.any(0)], np.exp(-distances / 0.3), atol=1e-5)


def test_rest_at_the_ends_changes_nothing(clip):
    rested = np.concatenate([clip[:1]] * 25 + [clip] + [clip[-1:]] * 25)
    np.testing.assert_allclose(features(rested), features(clip), atol=2e-3)


def test_normalising_by_hand():
    clip = np.full((1, 543, 3), np.nan)
    clip[0, [11, 12, 0]] = [(0.6, 0.5, 0), (0.4, 0.5, 0), (0.5, 0.3, 0)]
    np.testing.assert_allclose(
        through(BodyFrame(HOLISTIC), clip)[0, [11, 12, 0]], [(0.5, 0, 0), (-0.5, 0, 0), (0, 1, 0)], atol=1e-6
    )


@given(st.floats(-180, 180), st.floats(0.2, 50), st.floats(-3, 3))
def test_a_skeleton_is_the_same_wherever_it_stands_and_faces(degrees, size, shift):
    clip = np.random.default_rng(0).random((6, 20, 3))
    turned = Rotation.from_euler("y", degrees, degrees=True).apply(clip.reshape(-1, 3)).reshape(clip.shape)
    np.testing.assert_allclose(
        through(BodyFrame(KINECT), turned * size + shift), through(BodyFrame(KINECT), clip), atol=1e-3
    )


@pytest.mark.parametrize("shoulders", [np.nan, 0.0, 0.5])
def test_unknown_or_coinciding_shoulders_give_usable_features(clip, shoulders):
    clip[:, [11, 12]] = shoulders
    assert 0.5 < np.abs(features(clip)).max() < 50


@pytest.mark.parametrize("absent", [slice(8, 11), slice(None)])
def test_a_lost_hand_makes_no_velocity_spike(absent):
    still = np.tile(np.random.default_rng(0).random((543, 3)), (24, 1, 1))
    still[absent, RIGHT] = np.nan
    values = features(still, features=["position", "distance", "motion"])
    assert np.isfinite(values).all()
    assert np.abs(values[:, values.shape[1] // 2 :]).max() < 1e-4


@pytest.mark.parametrize("layout", BUILTIN.values(), ids=str)
def test_mirroring_twice_restores_the_input(layout):
    clip = np.random.default_rng(0).random((4, len(layout), 3))
    clip[1, 3] = np.nan
    np.testing.assert_allclose(through(Mirror(layout), through(Mirror(layout), clip)), clip, atol=1e-5)


def test_mirroring_swaps_the_hands(clip):
    clip[:, LEFT] = np.nan
    mirrored = through(Mirror(HOLISTIC), clip)
    assert np.isnan(mirrored[:, RIGHT]).all()
    expected = clip[:, RIGHT] * [-1, 1, 1] + [2 * np.nanmean(clip[..., 0]), 0, 0]
    np.testing.assert_allclose(mirrored[:, LEFT], expected, atol=1e-5)


def test_hand_shape_is_the_same_for_either_hand_at_any_place_and_size():
    clip = np.random.default_rng(0).random((2, 543, 3))
    clip[:, LEFT] = clip[:, RIGHT] * [-3, 3, 3] + 5
    left, right = (HandShape(HOLISTIC, hand)(as_points(batch(clip))) for hand in HOLISTIC.hands)
    np.testing.assert_allclose(left, right, atol=1e-4)


def test_only_the_chosen_parts_are_read(clip):
    changed = clip.copy()
    changed[:, HOLISTIC.indices(HOLISTIC.part("face", "head"))] += 0.01
    np.testing.assert_array_equal(features(changed, parts=["hands"]), features(clip, parts=["hands"]))
    assert not np.allclose(features(changed), features(clip))


def test_augmentation_acts_in_training_only():
    torch.manual_seed(0)
    points = torch.rand(3, 543, 200, 10)
    drop, affine = RandomDrop(HOLISTIC, 0.1, {"face": 0.3}), RandomAffine(HOLISTIC, 1.0)
    lost = drop(points)[0].isnan().float()
    assert lost[LEFT].mean() == pytest.approx(0.1, abs=0.03)
    assert lost[HOLISTIC.index["face_0"]].mean() == pytest.approx(0.3, abs=0.1)
    assert not lost[11].any()
    assert 0.02 < (affine(points) - points).abs().mean() < 0.3
    times = SampleTimes(10, warp=1.0)(torch.full((200,), 5), torch.full((200,), 25))
    assert times.min() >= 5 and times.max() <= 25 and (times.diff() > 0).all() and times.std(0).min() > 0.5
    assert drop.eval()(points) is points and affine.eval()(points) is points
