"""`slrzoo benchmark` against the same short runs as a shell loop over `slrzoo fit`.

python tools/benchmark_speed.py DIR
"""

import argparse
import tempfile

from timing import seconds

SLRZOO = ("-m", "slrzoo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("--models", default="gru,bilstm")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    settings = [f"--data.root={args.root}", "--data.protocol=signer_kfold", f"--data.folds={args.folds}"]
    settings.append(f"--trainer.max_epochs={args.epochs}")
    runs = [(model, fold) for model in args.models.split(",") for fold in range(args.folds)]
    with tempfile.TemporaryDirectory() as scratch:
        seconds(
            *SLRZOO, "inspect", args.root, f"--out={scratch}/page.html"
        )  # so that neither pays for reading the clips
        loop = sum(
            seconds(
                *SLRZOO,
                "fit",
                f"--config={model}",
                *settings,
                f"--data.fold={fold}",
                f"--out={scratch}/{model}{fold}",
            )
            for model, fold in runs
        )
        ours = seconds(
            *SLRZOO, "benchmark", f"--models={args.models}", *settings, f"--out={scratch}/benchmark"
        )
    print(f"{len(runs)} runs: loop {loop:.0f} s, benchmark {ours:.0f} s: {loop / ours:.2f}x")


if __name__ == "__main__":
    main()
