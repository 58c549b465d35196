"""What makes a clip the same clip, wherever it lies and however it is read."""

import hashlib
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from slrzoo.io.clip import Clip, Source
from slrzoo.io.discovery import is_video
from slrzoo.io.files import atomic, cache_folder, digest, entries, file_hash
from slrzoo.layouts import Layout

_STEPS, _TRACKS = 24, 4
# Of `motion`, the steps of the hands' offsets from their wrists.
FINGER_STEPS = np.arange(_TRACKS * _STEPS) // _STEPS % 2 == 1
_POSES, _HAND_POINTS, _THUMBNAILS, _SIDE, _PICTURE = 12, 6, 9, 24, 96
# `content` hashes the landmarks as read, or the video that they came from. `recording` hashes the file, which
# `start` and `end` cut. The other fields survive re-encoding, and another tracker, aspect or layout.
HASHES = np.dtype([("content", "<i8"), ("recording", "<i8"), ("start", "<f4"), ("end", "<f4")])
IDENTITY = np.dtype(
    [
        *HASHES.descr,
        ("frames", "<i4"),
        ("seconds", "<f4"),
        ("motion", "i1", (2, _TRACKS * _STEPS)),
        ("filmed", "?"),
        ("poses", "u1", (2, 2 * _POSES * _HAND_POINTS)),
        ("picture", "i1", (_PICTURE,)),
    ]
)
PASSAGES = 16
_MIXERS = np.random.default_rng(0).integers(2**63, size=9, dtype=np.uint64) * np.uint64(2) + np.uint64(1)


def _number(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)


def _recording(source: Source) -> int:
    file = Path(source.file)
    hashes = [file_hash(Path(e)) for e in entries(file) if e.is_file()] if file.is_dir() else file_hash(file)
    return _number(digest(hashes, str(source.path).removeprefix(str(source.file))).encode())


@lru_cache(maxsize=8)
def _hands(layout: Layout) -> list[list[int]]:
    hands = layout.hands or [(name,) for name in layout.pointers] or [layout.points]
    return [layout.indices(hand) for hand in hands]


def _motion(clip: Clip) -> np.ndarray:
    """For x and y, how each hand's centre and its offset from the wrist change over equal steps of time.

    Each axis has its own scale, square roots keep small steps in 8 bits, and 0 stands for unknown.
    """
    motion = np.zeros((2, _TRACKS, _STEPS))
    frames = clip.landmarks[np.linspace(0, len(clip.landmarks) - 1, _STEPS + 1).round().astype(int), :, :2]
    for number, points in enumerate(_hands(clip.own_layout())):
        centre = frames[:, points].mean(1)
        motion[:, 2 * number] = np.diff(centre, axis=0).T
        motion[:, 2 * number + 1] = np.diff(centre - frames[:, points[0]], axis=0).T
    motion = np.nan_to_num(motion.reshape(2, -1))
    shares = np.abs(motion) / np.maximum(np.abs(motion).max(1, keepdims=True), 1e-12)
    return np.sign(motion) * (127 * np.sqrt(shares)).round()


def _poses(clip: Clip) -> np.ndarray:
    """For x and y, the places of some points of each fingered hand at equal steps, from 1 to 255 or 0."""
    layout, poses = clip.own_layout(), np.full((2, _POSES, _HAND_POINTS, 2), np.nan)
    frames = clip.landmarks[np.linspace(0, len(clip.landmarks) - 1, _POSES + 2).round().astype(int)[1:-1]]
    for side, hand in zip(poses, layout.fingered_hands, strict=False):
        side[:] = frames[
            :, layout.indices(hand[n] for n in np.linspace(0, len(hand) - 1, _HAND_POINTS, dtype=int)), :2
        ]
    places = poses.reshape(-1, 2).T
    places = places - np.fmin.reduce(places, 1, keepdims=True)
    return np.nan_to_num(1.5 + 254 * places / (np.fmax.reduce(places, 1, keepdims=True) + 1e-9))


def _picture(source: Source, clip: Clip) -> np.ndarray:
    """A random projection of how a video's thumbnails change. It is cached, as it means decoding."""
    from PIL import Image

    from slrzoo.io.video import frames_at

    if (entry := cache_folder("pictures") / clip.origin[:2] / clip.origin).exists():
        return np.fromfile(entry, np.int8)
    times = clip.seconds[np.linspace(0, len(clip.landmarks) - 1, _THUMBNAILS).round().astype(int)]
    images = (Image.fromarray(frame.pixels).convert("L") for frame in frames_at(source, times, 4 * _SIDE))
    small = np.array([image.resize((_SIDE, _SIDE), Image.Resampling.BOX) for image in images], np.float32)
    values = _projection() @ np.diff(small, axis=0).ravel()
    picture = (127 * values / max(np.abs(values).max(), 1)).round().astype(np.int8)
    with atomic(entry) as partial:
        picture.tofile(partial)
    return picture


@cache
def _projection() -> np.ndarray:
    # RandomState's numbers never change, and stored models depend on these.
    signs = np.random.RandomState(0).randint(0, 2, (_PICTURE, (_THUMBNAILS - 1) * _SIDE**2))
    return (2 * signs - 1).astype(np.float32)


def identify(source: Source | None, clip: Clip) -> np.ndarray:
    """One record of `IDENTITY`. An array that came from no file has no `source`."""
    shown = clip.origin.encode() or clip.landmarks.transpose(1, 0, 2)[clip.present.any(0)].tobytes()
    content, frames = _number(shown), len(clip.landmarks)
    _, start, end = source or (None, None, None)
    hashes = content, _recording(source) if source else content, start or 0, np.inf if end is None else end
    picture = _picture(source, clip) if source and frames > 1 and is_video(source.path) else 0
    traits = frames, frames * clip.frame_seconds, _motion(clip), bool(clip.origin), _poses(clip), picture
    return np.array((*hashes, *traits), IDENTITY)


def from_hashes(hashes: np.ndarray) -> np.ndarray:
    """Identities with nothing more, from records of `HASHES` or from contents alone."""
    clips = np.zeros(len(hashes), IDENTITY)
    if hashes.dtype.names:
        clips[list(hashes.dtype.names)] = hashes
    else:
        clips["content"], clips["recording"], clips["end"] = hashes, hashes, np.inf
    return clips


def passages(clip: Clip) -> np.ndarray:
    """Hashes of some runs of three frames, chosen so that clips that share frames share a hash. 0 is none."""
    hands = clip.landmarks[:, [hand[0] for hand in _hands(clip.own_layout())]].reshape(
        len(clip.landmarks), -1
    )
    frames = np.nan_to_num(hands).view(np.uint32).astype(np.uint64) @ _MIXERS[: hands.shape[1]]
    runs = np.stack([frames[:-2], frames[1:-1], frames[2:]], 1) if len(frames) > 2 else np.zeros((0, 3), "u8")
    runs = runs[(runs != np.roll(runs, 1, 1)).all(1) & runs.all(1)]  # still or empty frames recur anywhere
    # Coordinates in whole pixels do too.
    lowest = np.unique(runs @ _MIXERS[-3:])[: PASSAGES * bool(np.nansum(hands % 1))]
    return np.pad(lowest, (0, PASSAGES - len(lowest)))
