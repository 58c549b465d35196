"""Compare landmarks extracted from videos with reference landmark files of the same names.

python tools/video_parity.py VIDEOS LANDMARKS
"""

import argparse
from pathlib import Path

import numpy as np

from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.io.clip import Source
from slrzoo.io.kinds import clips_at
from slrzoo.layouts import HOLISTIC


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("landmarks", type=Path)
    args = parser.parse_args()
    videos, reader = clips_at(args.videos), LandmarkReader(HOLISTIC)
    references = {path.stem: path for path in clips_at(args.landmarks)}
    wrists = HOLISTIC.indices(hand[0] for hand in HOLISTIC.hands)
    pixels, agreements = [], []
    for video, ours in zip(videos, reader.read_all([Source(video) for video in videos]), strict=True):
        if isinstance(ours, Exception):
            raise ours
        theirs = reader.read(Source(references[video.stem]))
        pixels.append(
            np.linalg.norm((ours.landmarks - theirs.landmarks)[..., :2], axis=2) * ours.frame_size[1]
        )
        agreements.append(ours.present[:, wrists] == theirs.present[:, wrists])
    distances = np.concatenate(pixels)
    print(f"{len(videos)} videos, {len(distances)} frames")
    print(f"Median distance of all points: {np.nanmedian(distances):.2f} px")
    for part in ("body", "mouth", "hands"):
        print(f"  {part}: {np.nanmedian(distances[:, HOLISTIC.indices(HOLISTIC.part(part))]):.2f} px")
    print(f"The same present-or-absent decision for {np.concatenate(agreements).mean():.1%} of hands")


if __name__ == "__main__":
    main()
