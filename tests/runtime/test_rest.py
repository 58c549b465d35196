"""What counts as a person at rest, on clips whose movement is known."""

import json

import numpy as np
import pytest

from slrzoo.layouts import HOLISTIC
from slrzoo.runtime.rest import AT_REST, NO_HAND, Rest, activity

HAND = HOLISTIC.indices(HOLISTIC.parts["right_hand"])
SHAPE = np.random.default_rng(0).uniform(0, 0.04, (21, 3)) * np.arange(21).astype(bool)[:, None]


def clip(height=0.0, travel=0.0, frames=40, jitter=0.0, body=True):
    """Shoulders a quarter of the picture wide, and a hand whose wrist and top are at `height`."""
    points = np.full((frames, 543, 3), np.nan)
    if body:
        points[:, HOLISTIC.indices(HOLISTIC.shoulders)] = [[0.625, 0.5, 0], [0.375, 0.5, 0]]
    points[:, HAND] = SHAPE + np.array([0.4, 0.5 - height / 4, 0])
    points[:, HAND, 0] += np.linspace(-0.2, 1.2, frames).clip(0, 1)[:, None] * travel / 4
    return points + np.random.default_rng(1).normal(0, jitter, points.shape)


@pytest.fixture
def rest():
    return Rest.blank(HOLISTIC).knowing([("wave", clip(0.3, 1.0)), ("push", clip(-0.1, 0.6))])


def test_travel_and_height_are_in_shoulder_widths():
    assert activity(HOLISTIC, clip(0.3, 0.8)) == [pytest.approx((0.8, 0.3))]


def test_moving_signs_pass_and_each_kind_of_rest_does_not(rest):
    assert rest.why_no_sign(clip(0.2, 0.4, jitter=0.003), "wave") == ""
    flickering, glitching = clip(jitter=0.003), clip()
    flickering[np.ix_(np.arange(40) % 3 > 0, HAND)] = np.nan
    glitching[20, HAND] += 0.3
    swaying = clip() + 0.1 * np.sin(np.arange(40))[:, None, None]
    for still in (
        clip(frames=1),
        clip(jitter=0.01, frames=300),
        flickering,
        glitching,
        swaying,
        clip(-1, 0.8),
    ):
        assert rest.why_no_sign(still, "wave") == rest.why_no_sign(still) == AT_REST


@pytest.mark.parametrize("example", [clip(jitter=0.002), clip(frames=1, body=False)], ids=["video", "photo"])
def test_a_held_shape_is_a_sign_once_known_and_only_under_its_label(rest, example):
    stored = json.dumps(rest.knowing([("A", example)]).to_dict())
    taught = Rest.from_dict(HOLISTIC, json.loads(stored))
    for held in (clip(jitter=0.002), clip(frames=1, body=False)):
        assert (taught.why_no_sign(held, "A"), taught.why_no_sign(held, "wave")) == ("", AT_REST)
    assert taught.why_no_sign(clip(-1), "A") == AT_REST


def test_a_low_sign_lowers_the_line(rest):
    assert rest.knowing([("belt", clip(-0.9, 0.8))]).why_no_sign(clip(-1, 0.8), "belt") == ""


def test_hands_are_needed_unless_a_sign_has_none(rest):
    handless = clip()
    handless[:, HAND] = np.nan
    assert rest.why_no_sign(handless) == NO_HAND
    assert rest.knowing([("nod", handless)]).why_no_sign(handless, "nod") == ""


def test_a_file_with_no_record_of_rest_refuses_only_hanging_hands():
    unknown = Rest.from_dict(HOLISTIC, None).knowing([("wave", clip(0.3, 1.0))])
    assert (unknown.why_no_sign(clip(), "A"), unknown.why_no_sign(clip(-1.5), "A")) == ("", AT_REST)
