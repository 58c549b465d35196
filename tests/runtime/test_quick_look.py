"""`predict` tracks a few frames of a video first, and looks more closely when in doubt."""

import numpy as np
import pytest

import slrzoo
from slrzoo.errors import ClipError
from slrzoo.io.clip import Source
from slrzoo.io.landmarks import read_landmarks
from slrzoo.io.video import write_video
from tests.helpers import decode, encode
from tools.two_people import composite

pytestmark = pytest.mark.usefixtures("networks")


@pytest.fixture
def video(real_data):
    return real_data / "wlasl100_test_videos/videos/00634.mp4"


@pytest.fixture
def tracked_rates(tmp_path, monkeypatch):
    """Gives the rate of each extraction so far, in a cache that holds only the networks."""
    from slrzoo.extract.batched.networks import converted

    models = converted().parent
    (cache := tmp_path / "cache").mkdir()
    (cache / "models").symlink_to(models)
    monkeypatch.setenv("SLRZOO_CACHE", str(cache))
    return lambda: sorted(
        read_landmarks(Source(entry)).recipe.get("rate", 0) for entry in cache.glob("landmarks/*/*.npz")
    )


def test_a_plain_sign_is_named_from_a_few_frames_unless_all_are_asked_for(cli, video, tracked_rates):
    (quick,) = cli("predict", "wlasl100", video, "--json").json
    assert quick["label"] == "accident" and quick["sure"] and tracked_rates() == [8]
    (whole,) = cli("predict", "wlasl100", video, "--json", "--every-frame").json
    assert whole["label"] == "accident" and tracked_rates() == [0, 8]
    assert whole["confidence"] != quick["confidence"]


def test_doubt_gives_the_answer_of_a_closer_look_and_keeps_the_order(
    real_data, video, tracked_rates, tmp_path
):
    unknown = min((real_data / "karsl6/01/test/0073").iterdir())
    (tmp_path / "bad.mp4").write_bytes(b"\0" * 100)
    clips = [unknown, real_data / "wlasl100/landmarks/65086.npz", tmp_path / "bad.mp4", video]
    model = slrzoo.load("wlasl100")
    doubted, from_file, bad, plain = model.predict_all(clips)
    assert (from_file.label, plain.label) == ("apple", "accident") and isinstance(bad, ClipError)
    assert tracked_rates() == [8, 8, 15]
    assert doubted == model.predict(model.reader(look={"rate": 15}).read(Source(unknown)))


def test_a_very_fast_sign_and_an_uncalibrated_model_get_more_than_a_quick_look(
    video, tracked_rates, tmp_path
):
    frames = decode(video)
    fast = encode(tmp_path / "fast.mp4", np.array(frames[:: len(frames) // 9]))
    model = slrzoo.load("wlasl100")
    model.threshold = 1e-6
    model.predict(fast)
    assert tracked_rates() == [8, 15]
    model.threshold = 0
    model.predict(video)
    assert tracked_rates() == [0, 8, 15]


def test_a_bystander_gets_a_video_tracked_in_full(video, tracked_rates, tmp_path):
    write_video(tmp_path / "two.mp4", composite(video, video.with_stem("00625"), "left"))
    beside, alone = slrzoo.load("wlasl100").predict_all([tmp_path / "two.mp4", video])
    assert (beside.label, beside.sure) == (alone.label, True) and tracked_rates() == [0, 8, 8]
