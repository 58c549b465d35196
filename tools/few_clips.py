"""Train on two clips a sign from one KArSL signer and test on the others, with --init and without.

Each signer takes a turn, with another seed. There are no validation clips, so the last weights count.

    python tools/few_clips.py DIR --data.engine mediapipe
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from slrzoo.data import KArSL
from slrzoo.io.tables import write_frame
from slrzoo.training.config import parse_config
from slrzoo.training.run import fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--init", default="wlasl100")
    args, settings = parser.parse_known_args()
    clips = KArSL(root=str(args.root)).listed[["path", "label", "signer"]]
    clips = clips.assign(path=[str(args.root.absolute() / path) for path in clips["path"]])
    scores = {"from scratch": [], f"--init {args.init}": []}
    with tempfile.TemporaryDirectory() as scratch:
        for seed, (signer, own) in enumerate(clips.groupby("signer")):
            training = own.groupby("label").sample(2, random_state=seed).index
            used = clips[clips.index.isin(training) | (clips["signer"] != signer)]
            write_frame(
                manifest := Path(scratch, "clips.csv"),
                used.assign(split=np.where(used["signer"] == signer, "train", "test")),
            )
            for number, (name, start) in enumerate(zip(scores, ([], [f"--init={args.init}"]), strict=True)):
                options = [
                    *start,
                    *settings,
                    f"--data.root={manifest}",
                    "--data.val_fraction=0",
                    f"--seed={seed}",
                ]
                scores[name].append(
                    fit(parse_config(options), Path(scratch, f"{seed}-{number}"))["test"]["top1"]
                )
    for name, values in scores.items():
        each = ", ".join(f"{value:.3f}" for value in values)
        print(f"{name}: top-1 {np.mean(values):.3f} on unseen signers ({each})")


if __name__ == "__main__":
    main()
