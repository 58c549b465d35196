"""Score and time live recognition on one 640 x 480 video, joined from labelled clips with rests between.

In a rest, one clip's last frame and the next one's first stand still for half a second each. The video
runs once as fast as it can, and its first minute again as a camera would give it.

    python tools/live_scores.py wlasl100 VIDEOS [--clips N]
"""

import argparse
import resource
import tempfile
import time
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import slrzoo
from slrzoo.apps.camera import open_source
from slrzoo.evaluation.intervals import top1_interval
from slrzoo.io.clip import Source
from slrzoo.io.clip_table import read_manifest
from slrzoo.io.video import read_frames, write_video
from slrzoo.runtime.live import Live
from slrzoo.runtime.recordings import FILE_LEAD

RATE, SIZE = 25, (640, 480)


def join(paths: list[Path], out: Path) -> list[float]:
    """Gives the time at which each clip's part ends."""
    ends = [0]

    def frames():
        for path in paths:
            own = [
                np.asarray(ImageOps.pad(Image.fromarray(f.pixels), SIZE)) for f in read_frames(Source(path))
            ]
            own = own[:1] * (RATE // 2) + own + own[-1:] * (RATE - RATE // 2)
            yield from ((number / RATE, pixels) for number, pixels in enumerate(own, ends[-1]))
            ends.append(ends[-1] + len(own))

    write_video(out, frames())
    return [end / RATE for end in ends[1:]]


def megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def share(hits) -> str:
    low, high = top1_interval(np.array(hits), None)
    return f"{sum(hits)} of {len(hits)}, {np.mean(hits):.3f} ({low:.3f} to {high:.3f})"


def whole(live: Live, video: Path) -> list:
    signs, memory, began, cpu = [], [], time.perf_counter(), time.process_time()
    for count, seen in enumerate(live.watch(open_source(str(video)), FILE_LEAD), 1):
        signs.append(seen.sign)
        if count % (60 * RATE) == 0:
            memory.append(round(megabytes()))
    seconds = time.perf_counter() - began
    print(f"{count} frames in {seconds:.0f} s: {count / seconds:.1f} frames/s")
    print(f"{1000 * (time.process_time() - cpu) / count:.1f} ms of CPU a frame")
    print(f"MB in use after each minute of video: {memory}")
    return list(filter(None, [*signs, *iter(live.finish, None)]))


def as_camera(live: Live, video: Path) -> None:
    delays, began = [], []

    def first_minute(frames):
        for frame in takewhile(lambda frame: frame[0] < 60, frames):
            began.append(time.perf_counter() - frame[0])
            yield frame

    with closing(open_source(str(video), realtime=True)) as frames:
        for seen in live.watch(first_minute(frames)):
            if seen.sign:
                delays.append(time.perf_counter() - min(began) - seen.sign.end)
    print(
        f"As a camera: {len(began) / (seen.seconds * RATE + 1):.0%} of frames used. "
        f"From a sign's end to its label: median {np.median(delays):.2f} s, longest {max(delays):.2f} s, "
        f"{sum(delay <= 0.6 for delay in delays)} of {len(delays)} within 0.6 s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("videos", type=Path, help="a folder with a manifest.csv")
    parser.add_argument("--clips", type=int)
    args = parser.parse_args()
    clips = read_manifest(args.videos / "manifest.csv", {}).sample(frac=1, random_state=0)[: args.clips]
    paths, labels = [args.videos / path for path in clips["path"]], clips["label"].tolist()
    live = Live(model := slrzoo.load(args.model))
    right_alone = [
        getattr(a, "label", None) == b for a, b in zip(model.predict_all(paths), labels, strict=True)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        ends = join(paths, video := Path(scratch, "joined.mp4"))
        signs = whole(live, video)
        as_camera(live, video)
    said = [[] for _ in paths]
    for sign in signs:
        said[np.searchsorted(ends, (sign.start + sign.end) / 2)].append(sign.label)
    right = [label in own for label, own in zip(labels, said, strict=True)]
    print("Right, of those that predict gets right alone:", share(np.array(right)[right_alone]))
    print("Spurious labels, beyond one a clip:", share([n > 0 for own in said for n in range(len(own))]))
    print(
        "Clips with a label, but no right one:",
        share([not r for r, own in zip(right, said, strict=True) if own]),
    )


if __name__ == "__main__":
    main()
