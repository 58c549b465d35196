import tracemalloc

import numpy as np
import pytest

import slrzoo
from slrzoo.layouts import BUILTIN, HOLISTIC
from slrzoo.runtime import Recognizer
from slrzoo.runtime.live import Live
from slrzoo.runtime.rest import Rest
from tests.helpers import landmarks, rows

RATE = 25


def fed(live, frames, times=None):
    times = np.arange(len(frames)) / RATE if times is None else times
    signs = [live.add_landmarks(points, time) for points, time in zip(frames, times, strict=True)]
    return list(filter(None, [*signs, *iter(live.finish, None)]))


def rest(clip, seconds):
    return clip[-1:].repeat(round(seconds * RATE), 0)


class AlwaysSure(Recognizer):
    """Calls every span the same sign, so that the hands alone decide where signs are."""

    needs_hands, exported = True, None

    def outputs(self, landmarks, lengths):
        return {"probabilities": np.tile([0.95, 0.05], (len(lengths), 1))}


def acted(*moves, layout="kinect_v1", shoulders=True, model=None):
    """Each sign and when it was given, as a hand goes through (seconds, x, y) from the shoulders, y up."""
    layout = BUILTIN[layout]
    live, found = Live(model or AlwaysSure(["a", "b"], layout, {}, ["landmarks", "lengths"], 0.5)), []
    times, xs, ys = np.array(moves, float).T
    for time in np.arange(0, times[-1], 1 / RATE):
        points = np.full((len(layout), 3), np.nan)
        if layout.shoulders and shoulders:
            points[layout.indices(layout.shoulders)] = [[0.5, 0, 0], [-0.5, 0, 0]]
        hand = layout.indices(layout.hands[0])
        points[hand] = [np.interp(time, times, xs), np.interp(time, times, ys), 0.1]
        points[hand[1:], 0] += 0.1 if layout.shoulders and shoulders else 0.4
        if sign := live.add_landmarks(points * [1, -1 if layout.up == "-y" else 1, 1], time):
            found.append((sign, time))
    return found


@pytest.mark.parametrize("layout", ["kinect_v1", "kinect_v2", "holistic", "openpose"])
def test_a_sign_lasts_while_the_hand_is_up(layout):
    # The hand passes 1.2 below the shoulders at 1.18 s and at 2.22 s.
    ((sign, given),) = acted(
        (0, 0, -2.2), (1, 0, -2.2), (1.4, 0, 0), (2, 1, 0), (2.4, 1, -2.2), (4, 1, -2.2), layout=layout
    )
    assert (sign.start, sign.end) == pytest.approx((1.2, 2.2), abs=0.15) and given - sign.end < 0.6


@pytest.mark.parametrize(("layout", "shoulders"), [("holistic", True), ("holistic", False), ("hands", False)])
def test_hands_may_rest_in_view(layout, shoulders):
    moves = [(0, 0, -0.8), (2, 0, -0.8), (2.5, 1, 0.2), (3, 0, -0.8), (5, 0, -0.8)]
    ((sign, given),) = acted(*moves, layout=layout, shoulders=shoulders)
    assert (sign.start, sign.end) == pytest.approx((2, 3), abs=0.15) and given < 3.9


def test_a_repeated_sign_counts_again_only_after_a_pause():
    once = [(0, 0, -2), (0.4, 0, 0), (1, 1, 0), (1.3, 1, 0), (2, 0, 0), (2.4, 0, -2), (3, 0, -2)]
    assert len(acted(*once)) == 1
    assert len(acted(*once, *((time + 3.1, x, y) for time, x, y in once))) == 2


def test_no_span_reaches_across_a_cut(synthetic):
    class Watchful(AlwaysSure):
        def outputs(self, landmarks, lengths):
            shoulders = landmarks[:, :, HOLISTIC.index["left_shoulder"], 0]
            assert (np.ptp(shoulders, axis=1) < 1).all()
            return super().outputs(landmarks, lengths)

    clip = landmarks(synthetic / "synthetic_1/s1_1.npz")
    half, model = (
        clip[: len(clip) // 2 + 1],
        Watchful(["a", "b"], HOLISTIC, {}, ["landmarks", "lengths"], 0.5),
    )
    assert len(fed(Live(model), np.concatenate([half, half + np.float32([3, 0, 0])]))) == 2


def test_stillness_and_a_twitch_are_no_signs():
    assert not acted((0, 0, 0), (5, 0, 0))
    assert not acted((0, 0, -2), (1, 0, -2), (1.1, 0, -0.8), (1.2, 0, -2), (3, 0, -2))


def test_a_twitch_does_not_swallow_the_sign_that_follows_it():
    model = AlwaysSure(["a", "b"], BUILTIN["kinect_v1"], {}, ["landmarks", "lengths"], 0.5)
    model.rest = Rest(model.layout, least_travel={})
    moves = [(0, 0, 0), (0.5, 0, 0), (0.55, 0.07, 0), (1.3, 0.07, 0), (2, 1, 0), (4, 1, 0)]
    ((sign, _),) = acted(*moves, model=model)
    assert sign.end == pytest.approx(2, abs=0.15)


def test_a_model_that_was_never_calibrated_still_gives_signs(exported, synthetic):
    model = slrzoo.load(exported)
    model.threshold = 0
    assert [sign.label for sign in fed(Live(model), landmarks(synthetic / "synthetic_2/s1_1.npz"))] == [
        "synthetic_2"
    ]


def test_a_file_that_claims_an_impossible_rate_still_gives_its_sign(cli, exported, synthetic, tmp_path):
    clip = landmarks(synthetic / "synthetic_1/s1_1.npz")
    np.savez(tmp_path / "fast.npz", landmarks=clip, times=np.arange(len(clip)) / 1000)
    said = cli("live", exported, "--source", tmp_path / "fast.npz")
    assert "synthetic_1" in said.out and "1,000 frames a second" in said.err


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
    said = [(label, [sign.label for sign in fed(Live(model), clip)]) for clip, label in sure]
    assert len(said) > 25 and np.mean([label in own for label, own in said]) > 0.93
    assert np.mean([len(own) for _, own in said]) < 1.25


def test_memory_is_flat(exported, synthetic):
    live, clip, sizes = Live(slrzoo.load(exported)), landmarks(synthetic / "synthetic_1/s1_1.npz"), []
    tracemalloc.start()
    for number in range(24 * len(clip)):
        live.add_landmarks(clip[number % len(clip)], number / RATE)
        if number % (8 * len(clip)) == 8 * len(clip) - 1:
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[0] < 20 * clip[0].nbytes


def test_bad_frames_are_named(exported):
    live, frame = Live(slrzoo.load(exported)), np.ones((len(HOLISTIC), 3))
    with pytest.raises(slrzoo.UserError, match="kinect_v1"):
        live.add_landmarks(frame[:20], 0)
    live.add_landmarks(frame, 1)
    with pytest.raises(slrzoo.UserError, match="Times must rise"):
        live.add_landmarks(frame, 1)
