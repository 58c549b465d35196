"""Which frames are tracked, with an engine that reports each frame's grey level."""

from types import SimpleNamespace

import numpy as np
import pytest

from slrzoo.errors import ClipError, EnvironmentFailure, blaming
from slrzoo.extract import cache
from slrzoo.extract.recipes import Plan
from slrzoo.io.clip import Clip, Source
from slrzoo.io.video import read_frames
from slrzoo.layouts import HOLISTIC
from slrzoo.workers import WorkerDied
from tests.helpers import encode, numbered

HERE = SimpleNamespace(map=lambda function, jobs: (function(job) for job in jobs))


@pytest.fixture
def engine(monkeypatch, empty_cache):
    def extract(sources, *_):
        for number, source in enumerate(sources):
            try:
                with blaming(source.path):
                    frames = list(read_frames(source))
            except ClipError as error:
                yield number, error
                continue
            fake.tracked += [round(frame.time * 25) for frame in frames]
            points = np.array([np.full((543, 3), 1 + frame.pixels.mean() / 2) for frame in frames])
            times = np.array([frame.time for frame in frames])
            yield number, Clip(points, HOLISTIC, times, several_signers=len(frames) > fake.crowded)

    fake = SimpleNamespace(extract=extract, plan=lambda _, __, by: Plan("", by), tracked=[], crowded=np.inf)
    monkeypatch.setattr(cache, "engine", lambda name: fake)
    return fake


def extracted(path, cuts, executor=HERE):
    sources = [Source(path, first / 25, last / 25) for first, last in cuts]
    return list(cache.video_landmarks(sources, {"engine": "batched"}, executor))


def test_no_frame_is_tracked_twice_and_each_cut_gets_its_own(engine, tmp_path):
    path, cuts = encode(tmp_path / "a.mp4", numbered(120)), [(100, 110), (8, 20), (0, 10), (5, 7), (25, 30)]
    for (first, last), clip in zip(cuts, extracted(path, cuts), strict=True):
        assert clip.landmarks[:, 0, 0] - 1 == pytest.approx(range(first, last), abs=0.9)
    assert engine.tracked == [*range(30), *range(100, 110)]
    extracted(path, cuts[::-1])
    assert len(engine.tracked) == 40


def test_the_frame_limit_and_other_faults_are_each_cuts_own(engine, tmp_path):
    path = encode(tmp_path / "long.mkv", numbered(1, 16, 16) * 5100)
    whole, inner, last, past = extracted(path, [(0, 5050), (10, 20), (5090, 5100), (5100, 5110)])
    assert "limit of 5,000 frames" in str(whole) and "no frames between" in str(past)
    assert len(inner.landmarks) == len(last.landmarks) == 10


def test_people_who_take_turns_are_followed_cut_by_cut(engine, tmp_path):
    engine.crowded = 10
    clips = extracted(encode(tmp_path / "a.mp4", numbered(20)), [(0, 10), (10, 20)])
    assert [clip.several_signers for clip in clips] == [False, False]


def test_workers_that_always_die_stop_the_command_with_their_cause(engine, tmp_path):
    dying = SimpleNamespace(map=lambda _, jobs: (WorkerDied("SIGILL") for _ in jobs))
    with pytest.raises(EnvironmentFailure, match="SIGILL"):
        extracted(encode(tmp_path / "a.mp4", numbered(2)), [(0, 1), (50, 51), (100, 101)], dying)
