"""Score and time transcription on synthetic sentences, spliced from a dataset's isolated clips.

A sign is the part of its clip in which a hand is raised, resampled to 15 to 23 frames at 25 frames a second
and moved onto one pair of shoulders. Four blended frames join two signs, and four signs make a sentence.

    python tools/transcription_scores.py MODEL DATA [--split val] [--minutes 60]
"""

import argparse
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

import slrzoo
from slrzoo.errors import ClipError
from slrzoo.evaluation.word_errors import word_errors
from slrzoo.io.clip import Clip
from slrzoo.io.clip_table import list_clips, sources
from slrzoo.runtime.decoder import Sign

RATE, SIGNS, BLEND = 25, 4, 4
# A hand is raised if it is less than so many shoulder widths below the shoulders.
RAISED = 0.6


def raised_part(clip: Clip, frames: int) -> np.ndarray:
    centre, width = clip.shoulders()
    points = (clip.landmarks - [*centre, 0]) / width
    tops = np.fmin.reduce(points[:, clip.layout.indices(clip.layout.part("hands")), 1], 1)
    raised = np.flatnonzero(tops < RAISED)
    first, last = raised[[0, -1]] if len(raised) > 3 else (0, len(points) - 1)
    return points[np.linspace(first, last, frames).round().astype(int)] * 0.3 + [0.5, 0.5, 0]


def spliced(parts: list[np.ndarray]) -> np.ndarray:
    shares = np.linspace(0, 1, BLEND + 2)[1:-1, None, None]
    joins = ([before[-1] + shares * (after[0] - before[-1]), after] for before, after in pairwise(parts))
    return np.concatenate([parts[0], *(frames for join in joins for frames in join)]).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--minutes", type=int, default=0, help="also time a recording of this length")
    args = parser.parse_args()
    model, rng = slrzoo.load(args.model), np.random.default_rng(0)
    clips = list_clips(args.data).query("split == @args.split").sample(frac=1, random_state=0)
    signs = [
        (label, raised_part(clip, rng.integers(15, 24)))
        for label, clip in zip(
            clips["label"], model.reader().read_all(sources(args.data, clips)), strict=True
        )
        if not isinstance(clip, ClipError)
    ]

    def as_clip(frames: np.ndarray) -> Clip:
        return Clip(frames, model.layout, np.arange(len(frames)) / RATE, frame_size=(1, 1))

    sentences = []
    for first in range(0, len(signs) - SIGNS + 1, SIGNS):
        labels, parts = zip(*signs[first : first + SIGNS], strict=True)
        truth = [Sign(label, 0, 0, 1) for label in labels]  # a short sentence's times play no part
        sentences.append((truth, model.transcribe(as_clip(spliced(list(parts))))))
    scores = word_errors(sentences)
    print(
        "Word error rate {word_error_rate:.3f} ({interval[0]:.3f} to {interval[1]:.3f}) of {signs}".format(
            **scores
        )
    )
    print(
        f"With known bounds: {np.mean([model.predict(as_clip(x)).label != label for label, x in signs]):.3f}"
    )
    if not args.minutes:
        return
    with tempfile.TemporaryDirectory() as scratch:
        once, count = spliced([part for _, part in signs]).astype(np.float16), args.minutes * 60 * RATE
        path = Path(scratch, "long.npz")
        np.savez(path, landmarks=np.resize(once, (count, *once.shape[1:])), times=np.arange(count) / RATE)
        began, cpu = time.perf_counter(), time.process_time()
        found = model.transcribe(path)
        print(
            f"{args.minutes} minutes with no pause, {len(found)} signs: {time.perf_counter() - began:.0f} s, "
            f"{time.process_time() - cpu:.0f} s of CPU"
        )


if __name__ == "__main__":
    main()
