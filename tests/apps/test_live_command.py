import signal
import subprocess
import time

import av
import numpy as np
import pytest

from slrzoo.apps import camera, text
from slrzoo.apps.subtitles import write_subtitles
from slrzoo.io import clip
from slrzoo.runtime.live import Sign
from tests.helpers import COMMAND, decode, encode, modules_imported_by, numbered, wait_for


def cues(path):
    """As FFmpeg reads them."""
    with av.open(str(path)) as file:
        return [
            (float(packet.pts * packet.time_base), cue.ass.decode().split(",", 8)[-1].replace("\u2060", ""))
            for packet in file.demux()
            for cue in packet.decode()
        ]


def orange(pixels):
    return (np.abs(np.asarray(pixels, int) - [255, 127, 14]).max(2) < 50).sum()


def test_two_signs_give_two_timed_labels_a_video_and_subtitles(
    cli, networks, two_signs, tmp_path, monkeypatch
):
    video, clips = two_signs
    alone = [answer["label"] for answer in cli("predict", "wlasl100", *clips, "--json").json]
    monkeypatch.setattr(clip, "MAX_FRAMES", 60)  # the limit of one clip does not bind a stream
    outputs = ["--save", tmp_path / "seen.mp4", "--subtitles", tmp_path / "seen.srt"]
    first, second = cli("live", "wlasl100", "--source", video, "--json", *outputs).json
    assert [first["label"], second["label"]] == alone and set(first) == {
        "label",
        "start",
        "end",
        "confidence",
    }
    assert first["start"] < first["end"] < len(decode(clips[0])) / 25 < second["start"] < second["end"]
    assert cues(tmp_path / "seen.srt") == [(sign["start"], sign["label"]) for sign in (first, second)]
    before, after = decode(video), decode(tmp_path / "seen.mp4")
    captioned = round((first["end"] + 0.5) * 25)
    assert len(after) == len(before) > 60
    assert np.abs(after[captioned][-20:, :60].astype(int) - before[captioned][-20:, :60]).mean() > 20
    assert "never overwritten" in cli.error("live", "wlasl100", "--source", video, *outputs)


def test_a_blank_video_gives_nothing_and_loads_no_torch(cli, networks, tmp_path):
    blank = encode(tmp_path / "blank.mp4", numbered(12))
    assert not cli("live", "wlasl100", "--source", blank, "--subtitles", tmp_path / "a.srt").out
    assert (tmp_path / "a.srt").read_text() == ""
    assert "torch" not in modules_imported_by("live", "wlasl100", "--source", blank)


def test_a_landmark_file_is_a_source(cli, exported, synthetic, tmp_path):
    said = cli(
        "live", exported, "--source", synthetic / "synthetic_2/s1_1.npz", "--save", tmp_path / "a.mp4"
    ).out
    assert said.split("\t")[2] == "synthetic_2" and orange(decode(tmp_path / "a.mp4")[10]) > 50


def test_bad_sources_are_named(cli, networks, tmp_path, monkeypatch):
    (tmp_path / "page.mp4").write_text("<html>")
    assert "web page" in cli.error("live", "wlasl100", "--source", tmp_path / "page.mp4")
    assert "does not exist" in cli.error("live", "wlasl100", "--source", tmp_path / "none.mp4")
    capture = camera.cv2.VideoCapture
    monkeypatch.setattr(camera.cv2, "VideoCapture", lambda number: capture())
    assert "Camera 3 gives no picture" in cli.error("live", "wlasl100", "--source", 3)


def test_a_camera_gives_rgb_and_drops_what_a_slow_reader_misses(tmp_path, monkeypatch):
    video = encode(tmp_path / "a.mp4", [frame + np.uint8([100, 0, 0]) for frame in numbered(40)])
    device = camera.cv2.VideoCapture(str(video))
    monkeypatch.setattr(camera.cv2, "VideoCapture", lambda number: device)
    frames = camera.open_source("0")
    next(frames)
    deadline = time.monotonic() + 60
    while device.isOpened() and time.monotonic() < deadline:
        time.sleep(0.01)
    rest = [pixels[0, 0] for _, pixels in frames]
    assert len(rest) <= 1 and all(np.allclose(colour, [178, 78, 78], atol=4) for colour in rest)
    paced = camera.open_source(str(video), realtime=True)
    assert next(paced)[0] < 1.56 and (time.sleep(0.5) or next(paced)[0]) > 0.1
    paced.close()


@pytest.mark.parametrize("ending", ["key", "interrupt"])
def test_the_window_shows_the_skeleton_and_ending_keeps_the_video(
    networks, two_signs, screen, tmp_path, ending
):
    video = encode(tmp_path / "long.mp4", decode(two_signs[1][0])[::5] * 12, rate=1)
    command = [*COMMAND, "live", "wlasl100", "--source", video, "--realtime", "--save", tmp_path / "seen.mp4"]
    # Under load, about one start in ten of OpenCV's Qt on a new Xvfb takes keys and paints nothing at all.
    for _ in range(6):
        live = subprocess.Popen(command)
        wait_for(lambda: screen.windows("slrzoo live"), live)
        if screen.picture().any():
            break
        live.kill()
        live.wait()
        screen.stop()
        screen.start()
    wait_for(lambda: orange(screen.picture()) > 30, live)
    screen.press("slrzoo live", "q") if ending == "key" else live.send_signal(signal.SIGINT)
    assert live.wait(60) == 0
    assert 0 < len(decode(tmp_path / "seen.mp4")) < 60


def test_subtitles_keep_labels_as_text(tmp_path):
    labels = ["<b>x</b>", "{\\an8}", "a\n\n2\n00:00:01,000 --> 00:00:02,000", "مرحبا"]
    write_subtitles(
        tmp_path / "a.srt", [Sign(label, 3599.9996 + n, 3600.5 + n, 1) for n, label in enumerate(labels)]
    )
    assert cues(tmp_path / "a.srt") == [(3600 + n, " ".join(label.split())) for n, label in enumerate(labels)]


def test_arabic_is_joined_and_runs_from_the_right():
    # Unicode's presentation forms are the joined shapes of the same letters.
    np.testing.assert_allclose(text.ink("سلم", 40), text.ink("\ufeb3\ufee0\ufee2", 40), atol=0.05)
    tall = text.ink("اـــــ", 40)[:20].any(0)  # an alef, then a line along the ground
    assert np.flatnonzero(tall).min() > 0.7 * len(tall)


def test_amharic_letters_are_not_boxes():
    if not text._family("ሰ"):
        pytest.skip("no Ethiopic font is installed")
    letters = [text.ink(letter, 40) for letter in "ሰላም"]
    assert (
        len({letter.tobytes() for letter in letters}) == 3
        and text._family("ሰ") != "Last Resort High-Efficiency"
    )
    assert text.captioned(np.zeros((90, 60, 3), np.uint8), "ሰላም $x$ " * 9, "90%").any()
