"""CPU seconds of `slrzoo predict` against the MediaPipe loop that users write, with each one's top-1.

Every run is a new process, and slrzoo's cache holds no landmarks. The videos are also remade at 720p.

    SLRZOO_HOLISTIC_MODEL=lite.task python tools/predict_speed.py wlasl100 DATASET --clips 24
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from engine_speed import at_720p
from extraction_speed import PLAIN_LOOP

import slrzoo
from slrzoo.datasets import Corpus
from slrzoo.extract.batched.networks import converted
from slrzoo.extract.recipes import HOLISTIC_BUNDLE


def cpu_seconds(out: Path, *arguments: object, **environment: str) -> float:
    """Of a Python process and its workers. Nobody waits for the workers, so their clocks are polled."""
    spent = {}
    with out.open("w") as stdout:
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(
            command, stdout=stdout, stderr=subprocess.DEVNULL, env=os.environ | environment
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                for member in [process, *process.children(recursive=True)]:
                    spent[member.pid] = sum(member.cpu_times()[:2])
            time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return sum(spent.values())


def side_by_side(
    args: argparse.Namespace, videos: list[Path], labels: list[str], aspect: float, scratch: Path
) -> None:
    bundle, out = HOLISTIC_BUNDLE.fetch(HOLISTIC_BUNDLE.chosen_hash()), scratch / "out"
    shutil.copytree(converted(), scratch / "cache/models" / converted().name)
    ours = cpu_seconds(
        out, "-m", "slrzoo", "predict", args.model, *videos, "--json", SLRZOO_CACHE=f"{scratch}/cache"
    )
    answers = [json.loads(line).get("label") for line in out.read_text().splitlines()]
    print(f"  slrzoo predict: {ours:.1f} s, {sum(map(str.__eq__, labels, map(str, answers)))} right")
    for stride in args.strides:
        theirs = cpu_seconds(out, "-c", PLAIN_LOOP, bundle, scratch, stride, *videos)
        clips = [np.load(scratch / f"{number}.npy") for number in range(len(videos))]
        answers = [answer.label for answer in slrzoo.load(args.model).predict_all(clips, aspect=aspect)]
        print(
            f"  MediaPipe on one frame in {stride}, {sum(map(len, clips))} in all: {theirs:.1f} s, "
            f"{sum(map(str.__eq__, labels, map(str, answers)))} right, {theirs / ours:.2f} times the time"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset", help="square videos with labels")
    parser.add_argument("--clips", type=int, default=24)
    parser.add_argument("--sizes", nargs="+", choices=["own", "720p"], default=["own", "720p"])
    parser.add_argument("--strides", nargs="*", type=int, default=[1, 3], help="of MediaPipe's runs")
    args = parser.parse_args()
    corpus = Corpus(args.dataset)
    chosen = slice(0, None, max(len(corpus.sources) // args.clips, 1))
    videos = [Path(source.path) for source in corpus.sources[chosen]][: args.clips]
    labels = corpus.listed["label"][chosen].tolist()
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            if size == "720p":
                videos = [at_720p((video, Path(scratch, f"{n}.mp4"))) for n, video in enumerate(videos)]
            print(f"{len(videos)} videos at {size} size", flush=True)
            side_by_side(args, videos, labels, 16 / 9 if size == "720p" else 1, Path(scratch))


if __name__ == "__main__":
    main()
