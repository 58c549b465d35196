import tracemalloc

import numpy as np
import pytest

import slrzoo
from slrzoo.layouts import BUILTIN, HOLISTIC
from slrzoo.runtime.live import Live
from slrzoo.runtime.segmenter import Segmenter
from tests.helpers import landmarks, rows

RATE = 25


def fed(live, frames, times=None):
    times = np.arange(len(frames)) / RATE if times is None else times
    signs = [live.add_landmarks(points, time) for points, time in zip(frames, times, strict=True)]
    return list(filter(None, [*signs, live.finish()]))


def rest(clip, seconds):
    return clip[-1:].repeat(round(seconds * RATE), 0)


def acted(*moves, layout="kinect_v1", confidence=1.0, label=None):
    """Each sign and when it was given, as a hand goes through (seconds, x, y) from the shoulders, y up."""
    layout, calls = BUILTIN[layout], []
    segmenter = Segmenter(
        layout, lambda times, _: (calls.append(times) or label or str(len(calls)), confidence)
    )
    times, xs, ys = np.array(moves, float).T
    found = []
    for time in np.arange(0, times[-1], 1 / RATE):
        points = np.full((len(layout), 3), np.nan)
        points[layout.indices(layout.shoulders)] = np.array([[0.5, 0, 0], [-0.5, 0, 0]])[
            : len(layout.shoulders)
        ]
        hand = layout.indices(layout.hands[0])
        points[hand] = [np.interp(time, times, xs), np.interp(time, times, ys), 0]
        points[hand[1:], 0] += 0.1 if layout.shoulders else 0.4
        if sign := segmenter.add(points * [1, -1 if layout.up == "-y" else 1, 1], time):
            found.append((sign, time))
    return found


@pytest.mark.parametrize("layout", ["kinect_v1", "kinect_v2", "holistic", "openpose"])
def test_a_sign_lasts_while_the_hand_is_up(layout):
    # The hand passes 1.1 below the shoulders at 1.2 s and at 2.2 s.
    ((sign, given),) = acted(
        (0, 0, -2.2), (1, 0, -2.2), (1.4, 0, 0), (2, 1, 0), (2.4, 1, -2.2), (4, 1, -2.2), layout=layout
    )
    assert (sign.start, sign.end) == pytest.approx((1.2, 2.2), abs=0.05) and given - sign.end < 0.35


@pytest.mark.parametrize(("layout", "height"), [("holistic", -0.8), ("hands", 0)])
def test_hands_that_rest_in_view_end_a_sign_as_soon(layout, height):
    moves = [(0, 0, height), (2, 0, height), (2.5, 1, height + 1), (3, 0, height), (5, 0, height)]
    ((sign, given),) = acted(*moves, layout=layout, confidence=0.5)
    assert (sign.start, sign.end) == pytest.approx((2, 3), abs=0.15) and given < 3.3


def test_a_pause_ends_only_a_sign_that_is_known_and_it_is_said_once():
    moves = [(0, 0, -2), (0.4, 0, 0), (1, 1, 0), (1.6, 1, 0), (2.2, 0, 0), (2.4, 0, -2), (3, 0, -2)]
    ((sign, _),) = acted(*moves, confidence=0.6)
    assert sign.end > 2.2
    ((sign, given),) = acted(*moves, label="a")
    assert sign.end < 1.1 and given < 1.5
    assert len(acted(*moves)) == 2


def test_lowering_the_hands_after_a_sign_is_no_sign():
    assert len(acted((0, 0, -2), (0.4, 0, 0), (1, 1, 0), (2, 1, 0), (2.7, 1, -2), (4, 1, -2))) == 1


def test_stillness_a_twitch_and_endless_movement_are_no_signs():
    assert not acted((0, 0, 0), (5, 0, 0))
    assert not acted((0, 0, -2), (1, 0, -2), (1.1, 0, -0.8), (1.2, 0, -2), (3, 0, -2))
    assert not acted(*((n / 2, n % 2, 0) for n in range(30)), (15, 0, -2), (17, 0, -2))


def test_sign_rest_sign_gives_two_timed_labels_even_with_frames_dropped(exported, synthetic):
    first, second = (landmarks(synthetic / f"synthetic_{n}/s1_1.npz") for n in (1, 3))
    frames = np.concatenate([first, rest(first, 1), second, rest(second, 1)])
    live = Live(slrzoo.load(exported))
    a, b = fed(live, frames)
    assert (a.label, b.label) == ("synthetic_1", "synthetic_3")
    assert 0 < a.start < a.end < len(first) / RATE < len(first) / RATE + 1 < b.start < b.end
    kept = np.flatnonzero(np.random.default_rng(0).random(len(frames)) < 0.7)
    assert [sign.label for sign in fed(live, frames[kept], kept / RATE)] == [a.label, b.label]
    assert not fed(Live(live.model, threshold=1), frames)


def test_a_clip_fed_whole_and_frame_by_frame_gives_the_same_label(real_data):
    model = slrzoo.load("wlasl100")
    clips = [row["path"] for row in rows(real_data / "wlasl100/manifest.csv") if row["split"] == "val"][::8]
    clips = [landmarks(real_data / "wlasl100" / path) for path in clips]
    sure = [(clip, answer.label) for clip in clips if (answer := model.predict(clip)).sure]
    same = [[sign.label for sign in fed(Live(model), clip)] == [label] for clip, label in sure]
    assert len(same) > 30 and np.mean(same) > 0.9


def test_memory_is_flat(exported, synthetic):
    live, clip, sizes = Live(slrzoo.load(exported)), landmarks(synthetic / "synthetic_1/s1_1.npz"), []
    tracemalloc.start()
    for number in range(24 * len(clip)):
        live.add_landmarks(clip[number % len(clip)], number / RATE)
        if number % (8 * len(clip)) == 8 * len(clip) - 1:
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[0] < 10 * clip[0].nbytes


def test_bad_frames_are_named(exported):
    live, frame = Live(slrzoo.load(exported)), np.ones((len(HOLISTIC), 3))
    with pytest.raises(slrzoo.UserError, match="kinect_v1"):
        live.add_landmarks(frame[:20], 0)
    live.add_landmarks(frame, 1)
    with pytest.raises(slrzoo.UserError, match="Times must rise"):
        live.add_landmarks(frame, 1)
