"""Frames a second of `slrzoo extract` against the MediaPipe loop that users write, on the same videos.

Both start a new process, and slrzoo starts with no landmarks in its cache.

    python tools/extraction_speed.py DIR --clips 24
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from timing import seconds

from slrzoo.extract.batched.networks import converted
from slrzoo.extract.recipes import HOLISTIC_BUNDLE
from slrzoo.io.discovery import clips_at
from slrzoo.workers import cores

PLAIN_LOOP = """
import sys
import cv2, mediapipe as mp, numpy as np

bundle, out, stride, *videos = sys.argv[1:]
vision = mp.tasks.vision
for number, video in enumerate(videos):
    options = vision.HolisticLandmarkerOptions(mp.tasks.BaseOptions(bundle), vision.RunningMode.VIDEO)
    capture, rows = cv2.VideoCapture(video), []
    with vision.HolisticLandmarker.create_from_options(options) as landmarker:
        while (frame := capture.read()[1]) is not None:
            for _ in range(int(stride) - 1):
                capture.grab()
            image = mp.Image(mp.ImageFormat.SRGB, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
            r = landmarker.detect_for_video(image, 40 * int(stride) * len(rows))
            parts = [r.pose_landmarks, r.face_landmarks, r.left_hand_landmarks, r.right_hand_landmarks]
            rows.append(np.concatenate([
                [(p.x, p.y, p.z) for p in part[:n]] if part else np.zeros((n, 3))
                for part, n in zip(parts, (33, 468, 21, 21))
            ]))
    np.save(f"{out}/{number}.npy", rows)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=24)
    args = parser.parse_args()
    found = clips_at(args.folder)
    videos = found[:: max(len(found) // args.clips, 1)][: args.clips]
    bundle = HOLISTIC_BUNDLE.fetch(HOLISTIC_BUNDLE.chosen_hash())
    with tempfile.TemporaryDirectory() as scratch:
        plain = seconds("-c", PLAIN_LOOP, bundle, scratch, 1, *videos)
        frames = sum(len(np.load(path)) for path in Path(scratch).glob("*.npy"))
        fresh = {"SLRZOO_CACHE": f"{scratch}/cache", HOLISTIC_BUNDLE.variable: str(bundle)}
        shutil.copytree(converted(), Path(scratch, "cache/models", converted().name))
        ours = seconds("-m", "slrzoo", "extract", *videos, "--out", f"{scratch}/out", **fresh)
    print(f"{len(videos)} videos, {frames} frames, {cores()} cores")
    print(
        f"plain loop {frames / plain:.1f} frames/s, slrzoo {frames / ours:.1f} frames/s: {plain / ours:.2f}x"
    )


if __name__ == "__main__":
    main()
