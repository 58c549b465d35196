"""Frames a second of the `hand_shape` stream against a plain serial OpenCV loop, and a profile.

Both start from the same landmarks and take the same steps. The loop reads with cv2.VideoCapture, makes its
detectors once, runs each on the whole 400 x 400 region, and may use OpenCV's own threads.

    python tools/hand_shape_speed.py DIR --clips 24
"""

import argparse
import cProfile
import pstats
import time
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

from slrzoo.extract import hand_shape
from slrzoo.extract.hand_shape.detectors import Keypoints, detector
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.streams import new_recipe, stream_files
from slrzoo.io.clip import Source
from slrzoo.io.discovery import clips_at
from slrzoo.workers import LocalExecutor, cores

STEPS = ("frames_at", "hands", "detect", "agreeing", "shape_values", "fingertips")


def detect_plainly(name, region, windows) -> Keypoints:
    points, descriptors = detector(name).detectAndCompute(region.grey, None)
    best = sorted(range(len(points)), key=lambda n: -points[n].response)[:200]
    places = region.to_frame(np.array([points[n].pt for n in best]).reshape(-1, 2))
    return Keypoints(
        places, np.radians([points[n].angle for n in best]), descriptors[best] if best else np.empty((0, 0))
    )


def plain_loop(sources, clips, recipe) -> None:
    with mock.patch.object(hand_shape, "detect", detect_plainly):
        for source, clip in zip(sources, clips, strict=True):
            capture, analyser = (
                cv2.VideoCapture(str(source.path)),
                hand_shape.HandAnalyser(clip, clip.frame_size[1], recipe),
            )
            for landmarks in clip.landmarks:
                analyser(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB), landmarks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=24)
    parser.add_argument("--engine", default="batched", help="where the landmarks come from")
    args = parser.parse_args()
    found, reader = clips_at(args.folder), LandmarkReader(recipe={"engine": args.engine})
    sources = [Source(path) for path in found[:: max(len(found) // args.clips, 1)][: args.clips]]
    clips = list(reader.read_all(sources))
    frames = sum(len(clip.landmarks) for clip in clips)

    def ours(chosen) -> list[Path]:
        # A setting that nothing reads gives these entries a key of their own.
        recipes = {"landmarks": reader.recipe, "hand_shape": recipe | {"timed at": time.time()}}
        return stream_files("hand_shape", recipes, chosen, LocalExecutor())

    recipe = new_recipe("hand_shape", {})
    plain_loop(sources[:1], clips[:1], recipe)
    warm_up, began = ours(sources[: cores()]), time.perf_counter()
    files = ours(sources)
    seconds, began = time.perf_counter() - began, time.perf_counter()
    plain_loop(sources, clips, recipe)
    plain = time.perf_counter() - began
    print(f"{len(sources)} videos, {frames} frames, {cores()} cores")
    print(f"plain loop {frames / plain:.1f} frames/s, slrzoo {frames / seconds:.1f}: {plain / seconds:.2f}x")
    print(f"cache: {sum(file.stat().st_size for file in files) / frames / 1000:.1f} kB a frame")
    for file in files + warm_up:
        file.unlink()

    cv2.setNumThreads(1)
    with cProfile.Profile() as profile:
        for source, clip in list(zip(sources, clips, strict=True))[::4]:
            hand_shape.derive(source, clip, recipe)
    functions = pstats.Stats(profile).get_stats_profile()
    print(
        *(f"{step} {functions.func_profiles[step].cumtime / functions.total_tt:.0%}" for step in STEPS),
        sep=", ",
    )


if __name__ == "__main__":
    main()
