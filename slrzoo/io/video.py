"""Decode videos and folders of frames, one upright frame at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from slrzoo.errors import UserError
from slrzoo.io.clip import NOMINAL_RATE, Source, check_frames
from slrzoo.io.discovery import IMAGE_SUFFIXES, members
from slrzoo.io.files import atomic

MAX_PIXELS = 8192 * 4320
# Playlists can pose as videos and name other files or hosts, so only these containers are opened.
_OPTIONS = {"format_whitelist": "mov,mp4,matroska,webm,avi,gif,mpeg,mpegts,asf,flv,swf,ogg"}


class Frame(NamedTuple):
    """`pixels` is RGB `[height, width, 3]`, perhaps scaled down from `size`, the upright (width, height)."""

    time: float
    pixels: np.ndarray
    size: tuple[int, int]


def _fit(width: int, height: int, max_side: int | None) -> tuple[int, int]:
    if width * height > MAX_PIXELS:
        raise UserError(f"its frames of {width} x {height} are past the limit of {MAX_PIXELS:,} pixels")
    scale = min(1, (max_side or np.inf) / max(width, height, 1))
    return max(round(width * scale), 1), max(round(height * scale), 1)


@contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        start = file.read(256).lstrip().lower()
        if not start or start.startswith(b"<"):
            raise UserError(
                "it is a web page, not a video; download it again" if start else "the file is empty"
            )
        file.seek(0)
        try:
            container = av.open(file, "r", options=_OPTIONS, metadata_errors="ignore")
        except av.FFmpegError as error:
            raise UserError(f"it is not a video, or is cut short ({error.strerror})") from None
        with container:
            if not container.streams.video:
                raise UserError("it has no video stream")
            yield container.streams.video[0]


def _duration(stream: Any) -> float | None:
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return stream.container.duration / av.time_base if stream.container.duration else None


def probe(path: Path) -> tuple[int, int, float | None]:
    """Width, height and seconds as the container states them."""
    with _video_stream(path) as stream:
        return stream.width, stream.height, _duration(stream)


def _upright(pixels: np.ndarray, frame: av.VideoFrame) -> tuple[np.ndarray, bool]:
    """Apply the display matrix, which takes (x, y) to (ax + cy, bx + dy). Also says if axes swapped."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if turned := abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1], turned


def _timed(stream: Any, start: float) -> Iterator[tuple[float, av.VideoFrame]]:
    """Frames with seconds from the start of the video, from the key frame before `start`."""
    origin = stream.start_time or 0
    if start:
        stream.container.seek(origin + int(start / stream.time_base), stream=stream)
    rate = float(stream.average_rate or 0)
    step = 1 / (rate if 0 < rate <= 240 else NOMINAL_RATE)  # browsers claim 1,000 frames a second
    time, shown = None, 0.0
    # AVI stores no display times: its stamps follow the packets, which B-frames reorder.
    by_count = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
    for frame in stream.container.decode(stream):
        stamp = None if frame.pts is None else float((frame.pts - origin) * stream.time_base)
        if time is None:
            time = 0.0 if by_count and not start else stamp or 0.0
        else:
            time = time + step if by_count or stamp is None or stamp <= time else stamp
        shown = float((frame.duration or 0) * stream.time_base)
        yield time, frame
    promised = _duration(stream) if stream.frames else None
    if promised and time is not None and promised - (time + max(shown, step)) > max(0.25, 0.1 * promised):
        raise UserError(f"it is cut short, at {time:.1f} of {promised:.1f} s")


def _video_frames(
    path: Path, start: float, end: float, max_side: int | None, one_clip: bool = True
) -> Iterator[Frame]:
    with _video_stream(path) as stream:
        _fit(stream.width, stream.height, None)
        if one_clip and stream.frames and (seconds := _duration(stream)):
            check_frames(stream.frames * (min(end, seconds) - start) / seconds)
        size = scaled = None
        # Workers fill the cores, and may each hold dozens of videos open.
        stream.codec_context.thread_count, converter = 1, VideoReformatter()
        for time, frame in _timed(stream, start):
            if time >= end:
                return
            if time >= start:
                # Later frames take the first one's size: browsers change it mid-stream.
                size = size or (round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height)
                scaled = scaled or _fit(*size, max_side)
                method = "AREA" if scaled != size else None
                rgb = converter.reformat(frame, *scaled, "rgb24", interpolation=method, threads=1)
                pixels, turned = _upright(rgb.to_ndarray(), frame)
                yield Frame(time, np.ascontiguousarray(pixels), (size[1], size[0]) if turned else size)


def _folder_frames(folder: Path, start: float, end: float, max_side: int | None) -> Iterator[Frame]:
    paths = [(n / NOMINAL_RATE, path) for n, path in enumerate(members(folder, IMAGE_SUFFIXES))]
    paths = [(time, path) for time, path in paths if start <= time < end]
    check_frames(len(paths))
    size = None
    for time, path in paths:
        with Image.open(path) as file:
            _fit(*file.size, None)
            image = ImageOps.exif_transpose(file).convert("RGB")
        size = size or image.size
        yield Frame(time, np.asarray(image.resize(_fit(*size, max_side))), size)


def read_frames(source: Source, max_side: int | None = None) -> Iterator[Frame]:
    """The frames from `start` up to `end`, each timed by its timestamp."""
    path, count = Path(source.path), 0
    # Timestamps may be rounded to a millisecond.
    start, end = max((source.start or 0) - 1e-3, 0), np.inf if source.end is None else source.end - 1e-3
    for count, frame in enumerate(
        (_folder_frames if path.is_dir() else _video_frames)(path, start, end, max_side), 1
    ):
        check_frames(count)
        yield frame
    if not count:
        cut = (
            f" between start {source.start} and end {source.end} (seconds)"
            if source[1:] != (None, None)
            else ""
        )
        raise UserError(f"it has no frames{cut}")


def stream_frames(path: Path, max_side: int) -> Iterator[Frame]:
    """The frames of a recording of any length."""
    if path.is_dir():
        return read_frames(Source(path), max_side)
    return _video_frames(path, 0, np.inf, max_side, one_clip=False)


def frames_at(source: Source, times: Iterable[float], max_side: int | None = None) -> Iterator[Frame]:
    """The frame nearest to each of these rising times."""
    frames = read_frames(source, max_side)
    current, following = next(frames), next(frames, None)
    for time in times:
        while following and abs(following.time - time) < abs(current.time - time):
            current, following = following, next(frames, None)
        yield current


def write_video(path: Path, frames: Iterable[tuple[float, np.ndarray]]) -> None:
    """Encode timed RGB frames as H.264."""
    with atomic(path) as partial, av.open(str(partial), "w") as container:
        stream, first, stamp = None, 0.0, -1
        for time, pixels in frames:
            if stream is None:
                stream, first = container.add_stream("libx264", NOMINAL_RATE, {"preset": "veryfast"}), time
                stream.height, stream.width = (side // 2 * 2 for side in pixels.shape[:2])
                stream.codec_context.time_base = Fraction(1, 1000)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            stamp = max(round((time - first) * 1000), stamp + 1)  # a camera may hand over two frames at once
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        if stream:
            container.mux(stream.encode())
