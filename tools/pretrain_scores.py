"""Score a pretrained model on what other trackers give, on unknown signs, and on photos of held shapes.

    python tools/pretrain_scores.py trackers MODEL DATA         DATA's validation clips, changed
    python tools/pretrain_scores.py unknown MODEL DATA OTHER    OTHER holds signs that MODEL does not know
    python tools/pretrain_scores.py photos MODEL DATA           one photo a class, from a folder a class

tools/teaching_scores.py scores the teaching of new signs.
"""

import argparse
from pathlib import Path

import numpy as np

import slrzoo
from slrzoo.errors import ClipError
from slrzoo.io.clip import Source
from slrzoo.io.clip_table import list_clips, sources

PHOTOS_A_CLASS, DRAWS = 30, 10


def held_out(model, root: Path, split: str) -> tuple[list[np.ndarray], np.ndarray]:
    clips = list_clips(root).query("split == @split")
    return [clip.landmarks for clip in model.reader().read_all(sources(root, clips))], clips[
        "label"
    ].to_numpy()


def trackers(model, args) -> None:
    clips, labels = held_out(model, args.data, "val")

    def without(*parts: str):
        lost = np.isin(model.layout.points, model.layout.part(*parts))[:, None]
        return lambda clip: np.where(lost, np.nan, clip)

    def one_hand(clip: np.ndarray) -> np.ndarray:
        left, right = (
            np.isfinite(clip[:, model.layout.index[hand[0]], 0]).sum() for hand in model.layout.hands
        )
        return without("body", "face", "left_hand" if left < right else "right_hand")(clip)

    for name, change in {
        "as they are": lambda clip: clip,
        "no head": without("head", "face"),
        "no depth": lambda clip: clip * [1, 1, 0],
        "hands alone": without("body", "face"),
        "one hand alone": one_hand,
        "every third frame": lambda clip: clip[::3],
        "16:9 fractions, uncorrected": lambda clip: clip * [9 / 16, 1, 9 / 16],
        "9:16 fractions, uncorrected": lambda clip: clip * [16 / 9, 1, 16 / 9],
    }.items():
        said = [getattr(answer, "label", None) for answer in model.predict_all(map(change, clips), aspect=1)]
        print(f"{name}: top-1 {np.mean(said == labels):.3f} of {len(labels)} validation clips")


def unknown(model, args) -> None:
    clips, labels = held_out(model, args.data, "test")
    right = [a for a, label in zip(model.predict_all(clips), labels, strict=True) if a.label == label]
    others = [
        a
        for a in model.predict_all(sources(args.other, list_clips(args.other)))
        if not isinstance(a, ClipError)
    ]
    bar = np.quantile([answer.confidence for answer in right], 0.05)
    print(
        f"Unsure of {np.mean([not answer.sure for answer in others]):.3f} of {len(others)} unknown clips, "
        f"and sure of {np.mean([answer.sure for answer in right]):.3f} of its right answers on test clips.\n"
        f"Keeping 0.95 of those, unsure of {np.mean([answer.confidence < bar for answer in others]):.3f}."
    )


def photos(model, args) -> None:
    files = {folder.name: sorted(folder.iterdir())[:PHOTOS_A_CLASS] for folder in sorted(args.data.iterdir())}
    read = {label: model.reader().read_all(list(map(Source, own))) for label, own in files.items()}
    clips = {label: [clip for clip in own if not isinstance(clip, ClipError)] for label, own in read.items()}
    random, scores = np.random.default_rng(0), []
    for _ in range(DRAWS):
        chosen = {label: [own[random.integers(len(own))]] for label, own in clips.items()}
        taught = model.teach(chosen, forget=True)
        asked = [
            (label, clip) for label, own in clips.items() for clip in own if clip is not chosen[label][0]
        ]
        answers = taught.predict_all(clip for _, clip in asked)
        scores.append(np.mean([a.label == label for a, (label, _) in zip(answers, asked, strict=True)]))
    print(f"Top-1 {np.mean(scores):.3f} (draws from {min(scores):.3f} to {max(scores):.3f}) of {len(asked)}")


def main() -> None:
    measures = {measure.__name__: measure for measure in (trackers, unknown, photos)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("other", type=Path, nargs="?")
    args = parser.parse_args()
    measures[args.measure](slrzoo.load(args.model), args)


if __name__ == "__main__":
    main()
