"""How often a model names a sign beside a bystander, of the signs that it names alone.

The videos are synthetic: a clip, and the first frame of another, which sways. In `both`, the other signs too.

    python tools/two_people.py wlasl100 VIDEOS --clips 24
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

import slrzoo
from slrzoo.io.clip import Source
from slrzoo.io.discovery import clips_at
from slrzoo.io.video import read_frames, write_video

# The picture's width and height, then the left, top and side of the other's square and of the signer's.
SCENES = {
    "left": ((512, 256), (256, 0, 256), (0, 0, 256)),
    "right": ((512, 256), (0, 0, 256), (256, 0, 256)),
    "larger": ((640, 400), (0, 0, 400), (400, 160, 240)),
    "smaller": ((560, 360), (0, 160, 200), (200, 0, 360)),
    "inset": ((512, 512), (0, 0, 512), (0, 0, 200)),
    "corner": ((1280, 720), (200, 0, 720), (1024, 464, 256)),
    "both": ((512, 256), (0, 0, 256), (256, 0, 256)),
}


def composite(signer: Path, other: Path, scene: str) -> Iterator[tuple[float, np.ndarray]]:
    (width, height), *places = SCENES[scene]
    others = [frame.pixels for frame in read_frames(Source(other))]
    for frame, beside in zip(read_frames(Source(signer)), cycle(others if scene == "both" else others[:1])):
        rows, columns = beside.shape[:2]
        sway = cv2.getRotationMatrix2D((columns / 2, rows), 1.5 * np.sin(2 * frame.time), 1)
        beside = cv2.warpAffine(beside, sway, (columns, rows), borderMode=cv2.BORDER_REPLICATE)
        picture = np.full((height, width, 3), 110, np.uint8)
        for pixels, (left, top, side) in zip((beside, frame.pixels), places, strict=True):
            picture[top : top + side, left : left + side] = cv2.resize(pixels, (side, side))
        yield frame.time, picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("videos", type=Path)
    parser.add_argument("--clips", type=int, default=24)
    args = parser.parse_args()
    model, found = slrzoo.load(args.model), clips_at(args.videos)
    videos = found[:: max(len(found) // args.clips, 1)][: args.clips]
    alone = dict(zip(videos, model.predict_all(videos), strict=True))
    videos = [video for video in videos if getattr(alone[video], "sure", False)]
    counts: dict[str, Counter[str]] = {scene: Counter() for scene in SCENES}
    with tempfile.TemporaryDirectory() as scratch:
        for number, (video, scene) in enumerate(zip(videos, cycle(SCENES))):
            write_video(path := Path(scratch, f"{number}.mp4"), composite(video, videos[number - 3], scene))
            answer = model.predict(path)
            same = "the same" if answer.label == alone[video].label else "another"
            counts[scene][f"{same} label, {'sure' if answer.sure else 'unsure'}"] += 1
    print(f"{len(videos)} clips that the model is sure of alone")
    for scene, outcomes in counts.items():
        print(f"{scene}: {dict(outcomes)}")


if __name__ == "__main__":
    main()
