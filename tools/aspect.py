"""Fit the proportions in slrzoo/io/proportions.py, and score a model on fractions of other frames.

python tools/aspect.py fit WLASL100
python tools/aspect.py score WLASL100 [--split test]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import slrzoo
from slrzoo.io import proportions
from slrzoo.io.aspect import AUTO, stretch_of
from slrzoo.io.clip_table import list_clips, sources
from slrzoo.io.landmarks import read_each
from slrzoo.layouts import BUILTIN


def fit(clips):
    spans = np.array([proportions.body_spans(clip) for clip in clips], float)
    print(
        "BODY",
        dict(zip(proportions.BODY, np.nanmedian(spans - spans[:, :1], 0).round(2).tolist(), strict=True)),
    )
    bones = np.concatenate([proportions.hand_bones(clip, np.ones(1))[0] for clip in clips])
    print("_HAND_MEAN", bones.mean(0).round(2).tolist())
    whitening = np.linalg.cholesky(np.linalg.inv(np.cov(bones.T)))
    print("_HAND_WHITENING", *(row[: n + 1].round(1).tolist() for n, row in enumerate(whitening)), sep=",\n")


def score(clips, labels):
    model = slrzoo.load("wlasl100")
    print("frame  as-is  estimated  aspect right: with body  hands alone")
    for width, height in [(1, 1), (4, 3), (16, 9), (3, 4), (9, 16)]:
        aspect = width / height
        # The square picture lies in the middle of the wider or taller frame.
        scale = np.array([1 / aspect, 1, 1 / aspect]) * min(aspect, 1)
        fractions = [
            replace(c, landmarks=(c.landmarks - [0.5, 0.5, 0]) * scale + [0.5, 0.5, 0]) for c in clips
        ]
        scores = [
            np.mean(
                [
                    model.predict(c, aspect=given).top[0][0] == y
                    for c, y in zip(fractions, labels, strict=True)
                ]
            )
            for given in (1, AUTO)
        ]
        for layout in ("holistic", "hands"):
            found = [stretch_of(clip.in_layout(BUILTIN[layout]), AUTO) or 1 for clip in fractions]
            scores.append(np.isclose(found, aspect).mean())
        print(f"{width}:{height}", *(f"{value:.3f}" for value in scores), sep="\t")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["fit", "score"])
    parser.add_argument("root", type=Path)
    parser.add_argument("--split", default="val")
    args = parser.parse_args()
    table = list_clips(args.root)
    table = table[table["split"] == ("train" if args.task == "fit" else args.split)]
    read = list(read_each(sources(args.root, table)))
    fit(read) if args.task == "fit" else score(read, table["label"])
