"""Train on a dataset to which the mirror images of some signs are added as signs of their own.

python tools/mirror_pairs.py DIR SIGN... [--config PRESET] [--signers s03 s08]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import slrzoo
from slrzoo.datasets import Corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("signs", nargs="+")
    parser.add_argument("--config", default="conv_transformer")
    parser.add_argument("--signers", nargs="+", default=["s03", "s08"], help="the test signers")
    args = parser.parse_args()
    data = Corpus(args.root).open()
    other_side = data.layout.indices(data.layout.mirrored[name] for name in data.layout.points)

    def mirrored(clip: np.ndarray) -> np.ndarray:
        return clip[:, other_side] * [-1, 1, 1]

    clips = [(data.clip(row.Index).landmarks, row.label, row.signer) for row in data.clips.itertuples()]
    clips += [(mirrored(clip), f"{label} mirrored", who) for clip, label, who in clips if label in args.signs]
    table = pd.DataFrame(clips, columns=["clip", "label", "signer"])
    with tempfile.TemporaryDirectory() as scratch:
        table["path"] = [str(Path(scratch, f"{row}.npy")) for row in table.index]
        for path, clip in zip(table["path"], table["clip"], strict=True):
            np.save(path, clip)
        out, settings = Path(scratch, "run"), {"data.protocol": "signer", "data.test_signers": args.signers}
        slrzoo.fit(args.config, data=table.drop(columns="clip"), out=out, settings=settings)
        model = slrzoo.load(out).exported()
    tested = table[table["signer"].isin(args.signers)]
    paired = tested["label"].str.removesuffix(" mirrored")

    def score(name: str, rows: pd.DataFrame, change=np.asarray) -> None:
        found = pd.Series(
            [answer.label for answer in model.predict_all(map(change, rows["clip"]))], rows.index
        )
        right, named = found == rows["label"], found.str.removesuffix(" mirrored") == paired[rows.index]
        print(f"{name}: {right.mean():.3f} of {len(rows)} clips; {named.mean():.3f} but for the side")

    for sign in args.signs:
        score(f"{sign} and its mirror image", tested[paired == sign])
    score("all pairs", tested[paired.isin(args.signs)])
    score("other signs", others := tested[~paired.isin(args.signs)])
    score("other signs, left-handed", others, mirrored)


if __name__ == "__main__":
    main()
