"""Measure the leaderboards again, into docs/results/*.csv and the tables of docs/results.md.

DATA holds the folders wlasl100, isl30 and karsl6. RUNS keeps the runs, so the same command resumes them.
Each row names its hardware and versions, and the rows of models that were not asked for stay as they are.

    python tools/results.py DATA RUNS [--tables isl30-loso ...] [--models gru ...]
"""

import argparse
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
LANDMARK_MODELS = ["conv_transformer", "conv_transformer_fast", "stgcn"]
LANDMARK_MODELS += ["bilstm", "gru", "lstm", "gru_small", "cnn_lstm"]


class Table(NamedTuple):
    dataset: str
    protocol: str
    models: list[str]
    seeds: int = 1
    settings: dict = {}  # noqa: RUF012


TABLES = {
    "wlasl100-official": Table("wlasl100", "official", LANDMARK_MODELS, seeds=3),
    "wlasl100-signer_kfold": Table("wlasl100", "signer_kfold", ["conv_transformer"]),
    "isl30-loso": Table("isl30", "loso", LANDMARK_MODELS),
}


def machine() -> dict[str, str]:
    from slrzoo.models.precision import computes_bf16

    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    commit = subprocess.run(["git", "rev-parse", "--short", "HEAD"], cwd=DOCS, capture_output=True, text=True)
    libraries = [f"{name} {version(name)}" for name in ("torch", "pytorch-lightning", "scikit-learn")]
    return {
        "hardware": f"{names[0]}, {'bf16' if computes_bf16('cpu') else 'fp32'}",
        "versions": "; ".join(
            [f"slrzoo {commit.stdout.strip()}", f"Python {platform.python_version()}", *libraries]
        ),
    }


def measure(name: str, models: list[str], data: Path, runs: Path, workers: int | None) -> None:
    import slrzoo
    from slrzoo.workers import LocalExecutor

    table, path = TABLES[name], DOCS / f"results/{name}.csv"
    result = slrzoo.benchmark(
        models,
        data / table.dataset,
        out=runs / name,
        protocols=[table.protocol],
        seeds=table.seeds,
        settings={"trainer.accelerator": "cpu", **table.settings},
        executors=(LocalExecutor(workers),) * 2,
    )
    if len(result.failures):
        raise SystemExit(result.failures.to_string())
    # A p-value compares the models of one run, and these rows may join those of another.
    rows = result.boards[0].table.drop(columns="p_against_best").assign(**machine())
    kept = [pd.read_csv(path).query("model not in @models")] if path.exists() else []
    rows = pd.concat([rows, *kept]).sort_values("top1", ascending=False, kind="stable")
    rows.to_csv(path, index=False, float_format="%.4f")


def markdown(name: str) -> str:
    lines = ["| Model | Top-1 | 95% interval | Top-5 | F1 | Training, s | Processor |", "|---" * 7 + "|"]
    for row in pd.read_csv(DOCS / f"results/{name}.csv").itertuples():
        interval = "" if pd.isna(row.top1_low) else f"{row.top1_low:.3f} to {row.top1_high:.3f}"
        cells = [f"`{row.model}`", f"{row.top1:.3f}", interval, f"{row.top5:.3f}", f"{row.f1:.3f}"]
        lines.append(f"| {' | '.join([*cells, f'{row.train_seconds:.0f}', row.hardware])} |")
    return "\n".join(lines) + "\n"


def with_tables(page: str) -> str:
    """Each table follows a comment that names its CSV file."""
    pattern = r"(<!-- results/([\w-]+)\.csv -->\n)(?:\|.*\n)*"
    return re.sub(pattern, lambda found: found[1] + markdown(found[2]), page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    parser.add_argument("--models", nargs="+", help="by default, all of each table")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    for name in args.tables:
        if models := [model for model in TABLES[name].models if model in (args.models or [model])]:
            measure(name, models, args.data, args.runs, args.workers)
    for page in DOCS.glob("*.md"):
        page.write_text(with_tables(page.read_text()))


if __name__ == "__main__":
    main()
