"""Decode videos, photos and folders of frames, one upright frame at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps, UnidentifiedImageError

from slrzoo.errors import UserError, environment_failure
from slrzoo.io.clip import MAX_FRAMES, NOMINAL_RATE, Source, check_frames
from slrzoo.io.discovery import IMAGE_SUFFIXES, members
from slrzoo.io.files import atomic, suffix

MAX_PIXELS = 8192 * 4320
_FASTEST_RATE = 240
# Playlists name other files or hosts, and text can be drawn as a video. Neither may pose as one.
_NO_VIDEO = {"concat", "dash", "hls", "imf", "sdp", "vobsub", "image2", "tty", "bin", "xbin", "adf", "idf"}
_OPTIONS = {
    "format_whitelist": ",".join(sorted(av.formats_available - _NO_VIDEO)),
    "protocol_whitelist": "none",
}
# Before version 19, a tag that is not UTF-8 keeps PyAV from opening the file.
_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_MATROSKA = "matroska,webm"
_UNWANTED = np.empty((0, 0, 3), np.uint8)
Wanted = Callable[[float], bool] | None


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
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (TypeError, AttributeError, MemoryError) as error:  # damage raises FFmpeg's own errors
        raise environment_failure(path, error) from error
    except av.FFmpegError as error:
        raise UserError(f"it is not a video, or is damaged or cut short ({error.strerror})") from None


@contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        start = file.read(256).lstrip().lower()
        if not start or start.startswith(b"<"):
            raise UserError(
                "it is a web page, not a video; download it again" if start else "the file is empty"
            )
        file.seek(0)
        with _decoding(path), av.open(file, "r", options=_OPTIONS, **_TAGS) as container:
            if not container.streams.video:
                raise UserError("it has no video stream")
            if not container.streams.video[0].codec_context:
                raise UserError("FFmpeg has no decoder for its video")
            yield container.streams.video[0]


def _duration(stream: Any) -> float | None:
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return stream.container.duration / av.time_base if stream.container.duration else None


def probe(path: Path) -> tuple[int, int, float | None]:
    """Width, height and seconds as the container states them."""
    with _video_stream(path) as stream:
        return stream.codec_context.width, stream.codec_context.height, _duration(stream)


def _upright(pixels: np.ndarray, frame: av.VideoFrame) -> tuple[np.ndarray, bool]:
    """Apply the display matrix, which takes (x, y) to (ax + cy, bx + dy). Also says if axes swapped."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if turned := abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1], turned


def _lacks_bytes(path: Path) -> bool:
    """Whether a Matroska file is shorter than its second element, which holds everything, says."""
    with path.open("rb") as file:
        for _ in range(2):
            first = file.read(5)[-1]  # after an id of four bytes, the size begins with its own length
            more = 8 - first.bit_length()
            unknown = 2 ** (7 * (more + 1)) - 1  # as a browser's recorder leaves it
            size = int.from_bytes(bytes([first]) + file.read(more)) & unknown
            if size == unknown:
                return False
            file.seek(size, 1)
        return file.tell() > path.stat().st_size


def _check_whole(path: Path, stream: Any, reached: float, step: float) -> None:
    """Refuse a video whose last frame ends at `reached`, well before its header says."""
    kind, promised = stream.container.format.name, _duration(stream)
    if not promised:
        return
    # Without a count of frames, the stated duration may be the sound's, or a guess.
    stated = stream.frames or (kind in ("flv", "asf") and len(stream.container.streams) == 1)
    if (stated and promised - reached > max(0.25, 0.1 * promised)) or (
        kind == _MATROSKA and promised - reached > step / 2 and _lacks_bytes(path)
    ):
        raise UserError(f"it is cut short, at {reached:.1f} of {promised:.1f} s")


def _decoded(stream: Any) -> Iterator[av.VideoFrame]:
    begun = False
    for packet in stream.container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if begun:
                raise
            continue  # a broadcast, or a seek in one, may begin between key frames
        begun = begun or bool(frames)
        yield from frames


def _from_key_frame(stream: Any, sought: int, latest: int) -> Iterator[av.VideoFrame] | None:
    """The frames from a key frame stamped `latest` or before, if a seek to `sought` finds one."""
    try:
        stream.container.seek(sought, stream=stream)
        # MPEG stamps only some frames, and those just after a seek may take a neighbour's stamp.
        frames = islice(_decoded(stream), 12 * (stream.container.format.name == "mpeg"), None)
        first = next(frame for frame in frames if frame.key_frame and frame.pts is not None)
    except (av.FFmpegError, StopIteration):
        return None
    return chain([first], frames) if (first.pts or 0) <= latest else None


def _timed(path: Path, start: float) -> Generator[tuple[float, av.VideoFrame, Any], None, None]:
    """Frames with seconds from the start of the video and their stream, from a key frame before `start`."""
    # In MPEG and MPEG-TS a seek can land after its target, so ever earlier ones are tried.
    for sought in [*(start - back for back in (0, 1, 4, 16, 64) if back < start), 0]:
        with _video_stream(path) as stream:
            _fit(stream.codec_context.width, stream.codec_context.height, None)
            stream.codec_context.thread_count = 1  # workers fill the cores, and hold dozens of videos open
            # AVI stores no display times: its stamps follow the packets, which B-frames reorder.
            by_count = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
            origin, rate = stream.start_time or 0, float(stream.average_rate or 0)
            if by_count and sought:
                origin = next((frame.pts or 0 for frame in _decoded(stream)), 0)
            stamps = (origin + int(seconds / stream.time_base) for seconds in (sought, start))
            if (frames := _from_key_frame(stream, *stamps) if sought else _decoded(stream)) is None:
                continue
            step = 1 / (rate if 0 < rate <= _FASTEST_RATE else NOMINAL_RATE)  # browsers claim 1,000
            time, shown = None, 0.0
            for frame in frames:
                stamp = None if frame.pts is None else float((frame.pts - origin) * stream.time_base)
                if time is None:
                    time = 0.0 if by_count and not sought else stamp or 0.0
                else:
                    time = time + step if by_count or stamp is None or stamp <= time else stamp
                shown = float((frame.duration or 0) * stream.time_base)
                yield time, frame, stream
            if time is not None:
                _check_whole(path, stream, time + max(shown, step), step)
            return


def _check_length(path: Path, start: float, end: float) -> None:
    """Refuse a cut that has too many frames, without decoding any."""
    with _video_stream(path) as stream:
        seconds = _duration(stream)
        if stream.frames and seconds:
            check_frames(stream.frames * (min(end, seconds) - start) / seconds)
        elif (min(end, seconds or np.inf) - start) * _FASTEST_RATE > MAX_FRAMES:
            origin, packets = stream.start_time or 0, stream.container.demux(stream)
            times = (float(((p.pts or origin) - origin) * stream.time_base) for p in packets if p.size)
            check_frames(sum(1 for _ in islice((t for t in times if start <= t < end), MAX_FRAMES + 1)))


def _video_frames(
    path: Path, start: float, end: float, max_side: int | None, wanted: Wanted = None
) -> Iterator[Frame]:
    size, scaled, converter = None, None, VideoReformatter()
    last: Frame | None = None
    with _decoding(path), closing(_timed(path, start)) as frames:
        for time, frame, stream in frames:
            if time >= end:
                return
            if time < start:
                continue
            if (unwanted := wanted and not wanted(time)) and last:
                yield last._replace(time=time, pixels=_UNWANTED)
            else:
                # Later frames take the first one's size: browsers change it mid-stream.
                size = size or (round(frame.width * float(stream.sample_aspect_ratio or 1)), frame.height)
                scaled = scaled or _fit(*size, max_side)
                method = "AREA" if scaled != size else None
                rgb = converter.reformat(frame, *scaled, "rgb24", interpolation=method, threads=1)
                pixels, turned = _upright(rgb.to_ndarray(), frame)
                last = Frame(time, np.ascontiguousarray(pixels), (size[1], size[0]) if turned else size)
                yield last._replace(pixels=_UNWANTED) if unwanted else last


def _photo(path: Path) -> Image.Image:
    try:
        with Image.open(path) as file:
            _fit(*file.size, None)
            image = ImageOps.exif_transpose(file)
    except UnidentifiedImageError:
        raise UserError(f"{path.name} is not a picture") from None
    if image.mode.startswith("I;16"):  # Pillow would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def _photo_frames(
    path: Path, start: float, end: float, max_side: int | None, wanted: Wanted = None
) -> Iterator[Frame]:
    photos = members(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    size = None
    for number, photo in enumerate(photos):
        if start <= (time := number / NOMINAL_RATE) < end:
            if wanted and not wanted(time):
                yield Frame(time, _UNWANTED, size := size or _photo(photo).size)
                continue
            image = _photo(photo)
            size = size or image.size
            yield Frame(time, np.asarray(image.resize(_fit(*size, max_side))), size)


def _is_stills(path: Path) -> bool:
    return suffix(path) in IMAGE_SUFFIXES or path.is_dir()


def stated_seconds(path: Path) -> float | None:
    """How long a video or a folder of frames lasts, if that can be told without decoding it."""
    if path.is_dir():
        return len(members(path, IMAGE_SUFFIXES)) / NOMINAL_RATE
    return None if _is_stills(path) else probe(path)[2]


def cut_bounds(source: Source) -> tuple[float, float]:
    """A cut holds the times from the first up to the second. Timestamps may be rounded to a millisecond."""
    return max((source.start or 0) - 1e-3, 0), np.inf if source.end is None else source.end - 1e-3


def read_frames(source: Source, max_side: int | None = None, wanted: Wanted = None) -> Iterator[Frame]:
    """The frames from `start` up to `end`, each timed by its timestamp. A photo is one frame.

    `wanted` is asked each frame's time in turn. A frame that it declines has no pixels, which is faster.
    """
    path, count, (start, end) = Path(source.path), 0, cut_bounds(source)
    if path.is_dir():
        check_frames(min(len(members(path, IMAGE_SUFFIXES)), end * NOMINAL_RATE) - start * NOMINAL_RATE)
    elif not _is_stills(path):
        _check_length(path, start, end)
    frames = (_photo_frames if _is_stills(path) else _video_frames)(path, start, end, max_side, wanted)
    for count, frame in enumerate(frames, 1):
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
    return (_photo_frames if _is_stills(path) else _video_frames)(path, 0, np.inf, max_side)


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
                codec = stream.codec_context
                codec.height, codec.width = (side // 2 * 2 for side in pixels.shape[:2])
                codec.time_base = Fraction(1, 1000)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            stamp = max(round((time - first) * 1000), stamp + 1)  # a camera may hand over two frames at once
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        if stream:
            container.mux(stream.encode())
