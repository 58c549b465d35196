"""Compare an engine's landmarks of videos with those of another engine, or with files of the same names.

python tools/video_parity.py VIDEOS --against mediapipe
python tools/video_parity.py VIDEOS --engine mediapipe --against LANDMARKS
"""

import argparse
from pathlib import Path

import numpy as np

from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.recipes import DEFAULT_ENGINE, ENGINE_VERSIONS
from slrzoo.io.clip import Source
from slrzoo.io.discovery import clips_at
from slrzoo.layouts import HOLISTIC


def compare(ours: np.ndarray, theirs: np.ndarray) -> dict[str, tuple[float, float]]:
    """For each part: the median distance in a frame 256 pixels high, and how often presence agrees."""
    distances = 256 * np.linalg.norm((ours - theirs)[..., :2], axis=2)
    agree = np.isnan(ours[..., 0]) == np.isnan(theirs[..., 0])
    places = {part: HOLISTIC.indices(HOLISTIC.part(part)) for part in ("body", "mouth", "hands")}
    found = {part: points for part, points in places.items() if np.isfinite(distances[:, points]).any()}
    return {
        part: (np.nanmedian(distances[:, points]), agree[:, points].mean()) for part, points in found.items()
    }


def landmarks(paths: list[Path], engine: str) -> np.ndarray:
    clips = list(LandmarkReader(HOLISTIC, recipe={"engine": engine}).read_all(list(map(Source, paths))))
    for clip in clips:
        if isinstance(clip, Exception):
            raise clip
    return np.concatenate([clip.landmarks for clip in clips])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--engine", default=DEFAULT_ENGINE)
    parser.add_argument("--against", default="mediapipe", help="an engine, or a folder of landmark files")
    args = parser.parse_args()
    ours = landmarks(videos := clips_at(args.videos), args.engine)
    if args.against in ENGINE_VERSIONS:
        theirs = landmarks(videos, args.against)
    else:
        files = {path.stem: path for path in clips_at(Path(args.against))}
        theirs = landmarks([files[video.stem] for video in videos], args.engine)
    print(f"{len(videos)} videos, {len(ours)} frames")
    for part, (pixels, same) in compare(ours, theirs).items():
        print(f"{part}: median distance {pixels:.2f} px; the same present-or-absent decision for {same:.1%}")


if __name__ == "__main__":
    main()
