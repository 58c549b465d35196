"""What makes a clip the same clip, wherever it lies and however it is read."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from slrzoo.io.clip import Clip, Source
from slrzoo.io.files import digest, entries, file_hash
from slrzoo.layouts import Layout

_STEPS, _TRACKS = 24, 4
# Of `motion`, the steps of the hands' offsets from their wrists.
FINGER_STEPS = np.arange(_TRACKS * _STEPS) // _STEPS % 2 == 1
# `content` hashes the landmarks as read, or the video that they came from. `recording` hashes the file,
# which `start` and `end` cut. The length and `motion` survive re-encoding, another tracker, aspect or layout.
HASHES = np.dtype([("content", "<i8"), ("recording", "<i8"), ("start", "<f4"), ("end", "<f4")])
IDENTITY = np.dtype(
    [*HASHES.descr, ("frames", "<i4"), ("seconds", "<f4"), ("motion", "i1", (2, _TRACKS * _STEPS))]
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


def identify(source: Source | None, clip: Clip) -> np.ndarray:
    """One record of `IDENTITY`. An array that came from no file has no `source`."""
    shown = clip.origin.encode() or clip.landmarks.transpose(1, 0, 2)[clip.present.any(0)].tobytes()
    content, frames = _number(shown), len(clip.landmarks)
    _, start, end = source or (None, None, None)
    hashes = content, _recording(source) if source else content, start or 0, np.inf if end is None else end
    return np.array((*hashes, frames, frames * clip.frame_seconds, _motion(clip)), IDENTITY)


def from_hashes(hashes: np.ndarray) -> np.ndarray:
    """Identities with no motion, from records of `HASHES` or from contents alone."""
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
