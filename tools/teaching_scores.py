"""Score and time teaching. Each dataset is a folder with a manifest.csv that names the signers.

    python tools/teaching_scores.py new MODEL DATA [--shots 1 5]    signs that MODEL never saw, alone
    python tools/teaching_scores.py foreign MODEL DATA [--old OLD]  one clip a sign from one signer
    python tools/teaching_scores.py speed MODEL DATA

`new` takes examples from the train split, and queries from the other splits by other signers than the sign's
examples. `foreign` asks the other signers. With OLD, which holds MODEL's own signs, it adds to those.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import slrzoo
from slrzoo.errors import ClipError
from slrzoo.io.clip_table import list_clips, sources
from slrzoo.runtime.gallery import OWN_PROBABILITIES, Gallery, head
from slrzoo.runtime.onnx_file import open_session
from slrzoo.runtime.reference import Reference
from slrzoo.runtime.taught import THRESHOLD, TaughtRecognizer


def embedded(model, root: Path) -> pd.DataFrame:
    """Every draw reuses these outputs. A clip with no hand is left out."""
    clips, rows = list_clips(root), {}

    def outputs(**inputs):
        own = model.outputs(**inputs)
        return (dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True))

    for row, found in enumerate(model.run_all(outputs, sources(root, clips))):
        if not isinstance(found, ClipError) and not model.lacks_hands(found[0].clip):
            rows[row] = found[1]
    print(f"{root.name}: {len(rows)} of {len(clips)} clips show a hand")
    return clips.join(pd.DataFrame.from_dict(rows, "index"), how="inner")


def answers(model, examples: pd.DataFrame, queries: pd.DataFrame, own_labels: list[str]) -> pd.DataFrame:
    embeddings = np.stack(examples["embedding"])
    gallery = Gallery(own_labels, [], np.zeros(0)).with_examples(examples["label"].tolist(), embeddings)
    graph = head(gallery, Reference.from_dict(model.statistics.get("reference"), embeddings.shape[1]))
    given = {
        "embedding": np.stack(queries["embedding"]),
        OWN_PROBABILITIES: np.stack(queries["probabilities"]),
    }
    (chances,) = open_session(graph.SerializeToString()).run(None, given)
    said, confidence = np.array(gallery.labels)[chances.argmax(1)], chances.max(1)
    sure = confidence >= (model.threshold if own_labels else THRESHOLD)
    return pd.DataFrame({"right": said == queries["label"], "confidence": confidence, "sure": sure})


def report(title: str, draws: list[pd.DataFrame]) -> None:
    top1, all_draws = [draw["right"].mean() for draw in draws], pd.concat(draws)
    print(
        f"{title}: top-1 {np.mean(top1):.3f} (draws from {min(top1):.3f} to {max(top1):.3f}), "
        f"mean confidence {all_draws['confidence'].mean():.3f}, sure of {all_draws['sure'].mean():.3f} "
        f"with top-1 {all_draws['right'][all_draws['sure']].mean():.3f}"
    )


def new(model, args) -> None:
    clips = embedded(model, args.data)
    train, others = clips[clips["split"] == "train"], clips[clips["split"] != "train"]
    for shots in args.shots:
        draws, unknown = [], []
        for seed in range(args.draws):
            examples = train.sample(frac=1, random_state=seed).groupby("label").head(shots)
            pairs = [pd.MultiIndex.from_frame(own[["label", "signer"]]) for own in (others, examples)]
            draws.append(answers(model, examples, others[~pairs[0].isin(pairs[1])], []))
            half = examples["label"].unique()[::2]
            unknown.append(
                answers(
                    model, examples[examples["label"].isin(half)], others[~others["label"].isin(half)], []
                )
            )
        report(f"{shots} a sign", draws)
        print(f"With half taught, sure of {pd.concat(unknown)['sure'].mean():.3f} of the others' clips")


def foreign(model, args) -> None:
    clips, own_labels = embedded(model, args.data), model.labels if args.old else []
    old = embedded(model, args.old).query("split == 'test'") if args.old else None
    draws, old_draws = [], []
    for signer, own in clips.groupby("signer"):
        for seed in range(args.draws):
            examples = own.sample(frac=1, random_state=seed).groupby("label").head(1)
            draws.append(answers(model, examples, clips[clips["signer"] != signer], own_labels))
            old_draws += [answers(model, examples, old, own_labels)] if args.old else []
    report("The taught signs", draws)
    if args.old:
        before = np.array(model.labels)[np.stack(old["probabilities"]).argmax(1)] == old["label"]
        report(f"The old signs' test clips, from {before.mean():.3f}", old_draws)


def speed(model, args) -> None:
    clips = list_clips(args.data).groupby("label").head(1)
    examples = {
        label: [source] for label, source in zip(clips["label"], sources(args.data, clips), strict=True)
    }
    clock, began = time.perf_counter(), time.process_time()
    model.teach(examples, forget=True, skip_bad=True).to_bytes()
    print(f"Teaching {len(examples)} clips: {time.perf_counter() - clock:.1f} s", end=", ")
    print(f"{time.process_time() - began:.1f} s of CPU")
    clip = model.reader().read(next(iter(examples.values()))[0])
    made_up = np.random.default_rng(0).normal(size=(10_000, len(model.embed(clip))))
    gallery = Gallery([], [], np.zeros(0)).with_examples(list(map(str, range(len(made_up)))), made_up)
    dictionary, began = TaughtRecognizer(model, gallery).exported(), time.process_time()
    for _ in range(100):
        dictionary.predict(clip, 10)
    print(f"The best 10 of 10,000 made-up signs: {10 * (time.process_time() - began):.1f} ms of CPU")


def main() -> None:
    measures = {measure.__name__: measure for measure in (new, foreign, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--old", type=Path)
    parser.add_argument("--shots", type=int, nargs="+", default=[1, 5])
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args()
    measures[args.measure](slrzoo.load(args.model).exported(), args)


if __name__ == "__main__":
    main()
