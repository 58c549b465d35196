import tracemalloc

import av
import numpy as np
import pytest
from PIL import Image

from slrzoo import UserError
from slrzoo.errors import EnvironmentFailure, blaming
from slrzoo.io import video
from slrzoo.io.clip import Source
from slrzoo.io.video import read_frames
from tests.helpers import encode, numbered


def numbers(source):
    return [round(frame.pixels.mean() / 2) for frame in read_frames(source)]


def scene():
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[:16, :32], pixels[32:, 48:] = (255, 0, 0), (0, 0, 255)
    return pixels


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("ب%d.MOV", "libx264"),
        ("a.webm", "libvpx-vp9"),
        ("a.avi", "mjpeg"),
        ("b.avi", "libx264"),
        ("a.gif", "gif"),
    ],
)
def test_each_container_gives_every_frame_in_time(tmp_path, name, codec):
    frames = list(read_frames(Source(encode(tmp_path / name, [scene()] * 12, codec=codec))))
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(12) / 25, atol=1e-3)
    assert np.abs(frames[-1].pixels.astype(int) - scene()).mean() < 8


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation_tags_give_the_scene_upright(tmp_path, degrees):
    """The tag says how far to turn the stored frame anticlockwise, as FFmpeg's display.h defines it."""
    path = encode(tmp_path / "a.mp4", [np.rot90(scene(), -degrees // 90)] * 2, rotation=degrees)
    frame = next(read_frames(Source(path)))
    assert frame.size == (64, 48)
    assert np.abs(frame.pixels.astype(int) - scene()).mean() < 8


def test_a_mirror_tag_is_not_taken_for_a_half_turn(tmp_path):
    frame = next(read_frames(Source(encode(tmp_path / "a.mp4", [scene()[:, ::-1]] * 2, mirrored=True))))
    assert np.abs(frame.pixels.astype(int) - scene()).mean() < 8


def test_a_browsers_webm_is_timed_by_its_timestamps(tmp_path):
    times = [0, 0.033, 0.07, 0.1, 0.3, 0.333, 0.41]
    path = encode(tmp_path / "a.webm", numbered(7), codec="libvpx", times=times, options={"live": "1"})
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.guessed_rate, stream.frames, stream.duration) == (1000, 0, None)
    assert [frame.time for frame in read_frames(Source(path))] == pytest.approx(times)


def test_cuts_are_by_time(tmp_path):
    path = encode(tmp_path / "a.mp4", numbered(125), rate=30)
    cut = list(read_frames(Source(path, 2.0, 4.0)))
    assert [frame.time for frame in cut] == pytest.approx(np.arange(60, 120) / 30)
    assert numbers(Source(path, 2.0, 4.0)) == pytest.approx(range(60, 120), abs=1)
    with pytest.raises(UserError, match=r"no frames between start 9\.0"):
        numbers(Source(path, 9.0))


def test_a_folder_of_frames_is_read_in_numeric_order(tmp_path):
    for number in (10, 2, 1, 33):
        Image.fromarray(numbered(34)[number]).save(tmp_path / f"f_{number}.PNG")
    (tmp_path / "._f_1.PNG").write_text("x")
    assert numbers(Source(tmp_path)) == [1, 2, 10, 33]


def test_large_frames_are_streamed_and_scaled(tmp_path):
    path = encode(tmp_path / "4k.avi", numbered(1, 2160, 3840) * 24, codec="mjpeg")
    tracemalloc.start()
    shapes = [(frame.pixels.shape, frame.size) for frame in read_frames(Source(path), max_side=1280)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert shapes == [((720, 1280, 3), (3840, 2160))] * 24
    assert peak < 4 * 720 * 1280 * 3


@pytest.mark.parametrize("name", ["long.mp4", "long.mkv", "long.ts"])
def test_limits_refuse_before_the_first_frame(tmp_path, monkeypatch, name):
    path = encode(tmp_path / name, numbered(1, 16, 16) * 5001)
    with pytest.raises(UserError, match="limit of 5,000 frames"):
        next(read_frames(Source(path)))
    assert len(numbers(Source(path, 100, 101))) == 25
    monkeypatch.setattr(video, "MAX_PIXELS", 100)
    with pytest.raises(UserError, match="16 x 16"):
        next(read_frames(Source(path, 0, 1)))


def test_a_download_that_stopped_halfway_is_refused(tmp_path):
    noise = list(np.random.default_rng(0).integers(0, 255, (50, 48, 64, 3), np.uint8))
    path = encode(tmp_path / "a.mp4", noise, options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match="cut short"):
        numbers(Source(path))


def test_a_playlist_cannot_pose_as_a_video(tmp_path):
    encode(tmp_path / "other.mp4", numbered(3))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UserError, match="not a video"):
        numbers(Source(tmp_path / "a.mp4"))


def noisy(count):
    """Numbered frames with enough detail to fill many packets."""
    grain = np.random.default_rng(0).integers(0, 6, (count, 96, 128, 1), np.uint8)
    return [frame + own for frame, own in zip(numbered(count, 96, 128), grain, strict=True)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mpg", "mpeg2video"),
        ("a.mpeg", "mpeg1video"),
        ("a.ts", "mpeg2video"),
        ("b.ts", "mpeg4"),
        ("a.MTS", "libx264"),
        ("a.flv", "flv"),
        ("b.flv", "libx264"),
        ("a.swf", "flv"),
        ("a.ogv", "libvpx"),
        ("a.wmv", "wmv2"),
        ("a.mkv", "libx264"),
        ("a.avi", "libx264"),
        ("a.mxf", "mpeg2video"),
        ("a.y4m", "wrapped_avframe"),
    ],
)
def test_a_cut_is_that_part_of_the_whole(tmp_path, name, codec):
    path = encode(tmp_path / name, noisy(120), codec=codec)
    whole = list(read_frames(Source(path)))
    np.testing.assert_allclose([frame.time for frame in whole], np.arange(120) / 25, atol=1e-3)
    for first in (1, 13, 24, 40, 77, 110):
        cut = list(read_frames(Source(path, first / 25, (first + 10) / 25)))
        np.testing.assert_array_equal([f.pixels for f in cut], [f.pixels for f in whole[first : first + 10]])


@pytest.mark.parametrize(
    ("name", "codec", "kept"),
    [("a.mkv", "libx264", 0.5), ("a.mkv", "mjpeg", 0.93), ("a.webm", "libvpx", 0.7), ("a.flv", "flv", 0.5)],
)
def test_a_truncated_file_is_refused(tmp_path, name, codec, kept):
    noise = list(np.random.default_rng(0).integers(0, 255, (50, 48, 64, 3), np.uint8))
    path = encode(tmp_path / name, noise, codec=codec)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(UserError, match="cut short"):
        numbers(Source(path))


def test_sound_that_outlasts_the_picture_and_a_foreign_title_are_no_damage(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        container.metadata["title"] = "####"
        picture, sound = container.add_stream("mjpeg", 25), container.add_stream("pcm_s16le", 8000)
        picture.width, picture.height, picture.pix_fmt = 64, 48, "yuvj420p"
        for pixels in numbered(5):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux([*picture.encode(), *sound.encode(silence), *sound.encode()])
    path.write_bytes(path.read_bytes().replace(b"####", "знак".encode("cp1251")))
    assert len(numbers(Source(path))) == 5


def test_a_photo_is_one_upright_frame(tmp_path):
    (exif := Image.Exif())[0x0112] = 6  # stored a quarter turn anticlockwise
    Image.fromarray(np.rot90(scene())).save(tmp_path / "a.JPG", exif=exif)
    (frame,) = read_frames(Source(tmp_path / "a.JPG"))
    assert (frame.time, frame.size) == (0, (64, 48))
    assert np.abs(frame.pixels.astype(int) - scene()).mean() < 8


def test_a_broken_decoder_is_no_fault_of_the_clip(tmp_path, monkeypatch):
    def broken(*args, **options):
        raise TypeError("an integer is required")

    path = encode(tmp_path / "a.mp4", numbered(2))
    monkeypatch.setattr(av, "open", broken)
    with pytest.raises(EnvironmentFailure, match=r"A library failed.*an integer is required"), blaming(path):
        numbers(Source(path))


def test_frames_that_are_not_wanted_keep_their_time_and_size(tmp_path):
    source = Source(encode(tmp_path / "a.mp4", numbered(4), rotation=90))
    frames = list(read_frames(source, wanted=lambda time: time == 0.08))
    assert [(frame.time, frame.size, frame.pixels.any()) for frame in frames] == [
        (n / 25, (48, 64), n == 2) for n in range(4)
    ]
