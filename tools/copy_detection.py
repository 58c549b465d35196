"""How often a video is known as a copy of another tracker's landmarks of it, and of its own re-encoding.

Also counts the clips of DATASETs that are tied to a clip that is not the same file, to look through.

    python tools/copy_detection.py WLASL_VIDEOS WLASL_LANDMARKS DATASET...
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from slrzoo.datasets import Corpus
from slrzoo.datasets.copies import occur_in
from slrzoo.datasets.identity import identify
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.recipes import LIVE_RATE
from slrzoo.io.clip import Source
from slrzoo.io.discovery import clips_at
from slrzoo.io.video import read_frames, write_video


def identities(paths: list[Path]) -> np.ndarray:
    sources = list(map(Source, paths))
    return np.array(
        list(
            map(
                identify,
                sources,
                LandmarkReader(recipe={"face": False, "rate": LIVE_RATE}).read_all(sources),
            )
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("landmarks", type=Path, help="a .npz file for each video, by its stem")
    parser.add_argument("datasets", nargs="*")
    parser.add_argument("--every", type=int, default=6, help="take every so many videos, from the fourth")
    args = parser.parse_args()
    videos = clips_at(args.videos)[3 :: args.every]
    own = identities(videos)
    with tempfile.TemporaryDirectory() as scratch:
        for video in videos:
            write_video(Path(scratch, video.name), (frame[:2] for frame in read_frames(Source(video), 192)))
        copies = {
            "another tracker's landmarks": identities([args.landmarks / f"{v.stem}.npz" for v in videos]),
            "a smaller re-encoding": identities([Path(scratch, video.name) for video in videos]),
        }
    for name, theirs in copies.items():
        print(f"{occur_in(own, theirs).sum()} of {len(videos)} videos are known from {name}")
    for root in args.datasets:
        clips = Corpus(root).open().clips
        tied = [list(c["path"]) for _, c in clips.groupby("group") if c["content"].nunique() > 1]
        print(f"{root}: {len(tied)} sets among {len(clips)} clips: {tied}")


if __name__ == "__main__":
    main()
