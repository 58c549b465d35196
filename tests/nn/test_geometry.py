import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from slrzoo.errors import UserError
from slrzoo.layouts import BUILTIN, HOLISTIC
from slrzoo.nn.transforms.geometry import BLOCKS, ClipGeometry
from slrzoo.nn.transforms.pooling import Pooling
from slrzoo.nn.transforms.spline import spline
from tests.helpers import padded
from tools.geometry_loop import pooled_by_loop

KINECT = BUILTIN["kinect_v2"]


def blocks(geometry, clips, filler=np.nan):
    found = geometry.eval()(*map(torch.from_numpy, padded(clips, filler)))
    return {name: values.numpy() for name, values in found.items()}


def test_geometry_matches_a_loop_over_the_equations():
    statistics, random = ["mean", "sum", "min", "max", "std"], np.random.default_rng(0)
    clips = [random.normal(size=(frames, 25, 3)).astype(np.float32) for frames in (9, 1, 30)]
    geometry = ClipGeometry(
        KINECT, ["distances", "angles", "bones"], Pooling(statistics), ["all"], 0, False, False, True
    )
    found = blocks(geometry, clips, filler=5.0)
    assert found["distances"].shape == (3, 300 * 5)
    for number, clip in enumerate(clips):
        for name, expected in pooled_by_loop(clip, KINECT).items():
            np.testing.assert_allclose(found[name][number], expected, atol=2e-4, rtol=1e-5)


def test_a_right_angle_by_hand():
    clip = np.ones((1, 25, 3))
    arm = ["left_shoulder", "left_elbow", "left_wrist"]
    clip[0, KINECT.indices(arm)] = [(1, 4, 2), (1, 1, 2), (5, 1, 2)]
    found = blocks(ClipGeometry(KINECT, BLOCKS, Pooling(["mean"]), arm, 0, False, False, True), [clip])
    np.testing.assert_allclose(found["distances"], [[3, 5, 4]], atol=1e-5)
    np.testing.assert_allclose(found["angles"], [[-math.pi / 2]], atol=1e-5)
    np.testing.assert_allclose(found["bends"], [[0]], atol=1e-5)


@given(st.integers(2, 60), st.integers(0, 5), st.integers(0, 99))
def test_the_spline_is_scipys_natural_one(count, first, seed):
    random = np.random.default_rng(seed)
    values, times = random.normal(size=(first + count + 2, 2)), first + random.random(9) * (count - 1)
    knots = np.arange(first, first + count)
    found = spline(
        torch.tensor(values).float()[None],
        *torch.tensor([[first], [knots[-1]]]),
        torch.tensor(times).float()[None],
    )
    np.testing.assert_allclose(
        found[0], CubicSpline(knots, values[knots], bc_type="natural")(times), atol=1e-4
    )


def test_a_gap_does_not_spread_or_ring():
    values = torch.full((1, 20, 1), 7.0)
    values[0, 10] = torch.nan
    found = spline(values, torch.tensor([0]), torch.tensor([19]), torch.tensor([[3.3, 8.7, 10.2, 11.4]]))
    np.testing.assert_allclose(found.flatten(), [7, 7, np.nan, 7], atol=1e-3)


@pytest.mark.parametrize(("segments", "same"), [(0, True), (4, False)])
def test_only_segments_keep_the_order_of_movement(segments, same):
    clip = np.random.default_rng(0).normal(size=(24, 25, 3))
    geometry = ClipGeometry(KINECT, ["distances"], Pooling(["mean", "std"], segments), trim=False)
    forwards, backwards = blocks(geometry, [clip, clip[::-1]])["distances"]
    assert np.allclose(forwards, backwards, atol=1e-4) == same


@pytest.mark.parametrize("layout", BUILTIN.values(), ids=str)
def test_every_layout_ignores_place_size_and_padding(layout):
    random = np.random.default_rng(0)
    clip, other = (random.random((frames, len(layout), 3)) + 1 for frames in (15, 40))
    geometry = ClipGeometry(layout, BLOCKS, Pooling(["mean", "max"], 3))
    alone, together = blocks(geometry, [clip]), blocks(geometry, [other, 3 * clip + 2], filler=9.0)
    for name, values in alone.items():
        assert np.isfinite(values).all()
        np.testing.assert_allclose(together[name][1], values[0], atol=5e-3)


def test_too_many_joints_are_refused():
    with pytest.raises(UserError, match="not 468"):
        ClipGeometry(HOLISTIC, ["distances"], Pooling(["mean"]), ["face"])
