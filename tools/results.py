"""Measure the leaderboards again, into docs/results/*.csv and the tables that the docs make of them.

DATA holds the folders wlasl100, isl30 and karsl6. RUNS keeps the runs, so the same command resumes them.
It trains on a GPU if there is one. Each row names its hardware and versions, and
the rows of models that were not asked for stay as they are.

    python tools/results.py DATA RUNS [--tables isl30-loso ...] [--models gru ...]
"""

import argparse
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
LANDMARK_MODELS = ["conv_transformer", "conv_transformer_fast", "stgcn"]
LANDMARK_MODELS += ["bilstm", "gru", "lstm", "gru_small", "cnn_lstm"]
PAPER_NETWORKS = ["lstm_paper", "bilstm_paper", "gru_paper", "cnn_lstm_paper"]
VIDEO_MODELS = [
    "conv_transformer",
    "geometry+vote",
    "geometry_timm_hands+vote",
    "geometry_i3d+vote",
    "fusion",
]
VIDEO_MODELS += ["i3d", "i3d_rgb+vote", "i3d_flow+vote", "timm_hands+vote", "timm_rgb+vote", "cnn_lstm_video"]
VIDEO_MODELS += ["attention_lstm", "attention_lstm_paper"]
HEADS = ["geometry+vote", "geometry_paper+vote_paper", "bones_paper+stack_paper"]
KARSL = ("--config=karsl100",)


class Table(NamedTuple):
    dataset: str
    protocol: str
    models: list[str]
    seeds: int = 1
    options: tuple[str, ...] = ()
    grid: str | None = None


TABLES = {
    "wlasl100-official": Table("wlasl100", "official", LANDMARK_MODELS, seeds=3),
    "wlasl100-signer_kfold": Table("wlasl100", "signer_kfold", LANDMARK_MODELS[:2]),
    "wlasl100-paper": Table("wlasl100", "official", PAPER_NETWORKS),
    "isl30-loso": Table("isl30", "loso", LANDMARK_MODELS),
    "isl30-paper": Table("isl30", "signer", PAPER_NETWORKS, options=("--data.test_signers=[s03,s08]",)),
    "isl30-heads": Table("isl30", "loso", HEADS),
    "karsl6-loso": Table("karsl6", "loso", VIDEO_MODELS, options=KARSL),
    "karsl6-hand_shape": Table("karsl6", "loso", ["attention_lstm"], options=KARSL, grid="hand_shape"),
}


def machine() -> dict[str, str]:
    import torch

    import slrzoo
    from slrzoo.devices import default_device
    from slrzoo.models.precision import computes_bf16

    device, processors = (
        default_device(),
        re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()),
    )
    name = torch.cuda.get_device_name() if device == "cuda" else processors[0]
    versions = {"slrzoo": slrzoo.__version__, "Python": platform.python_version()}
    versions |= {library: version(library) for library in ("torch", "pytorch-lightning", "scikit-learn")}
    return {
        "hardware": f"{name}, {'bf16' if computes_bf16(device) else 'fp32'}",
        "versions": "; ".join(map(" ".join, versions.items())),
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
        grid=table.grid,
        settings=table.options,
        executors=(LocalExecutor(workers), LocalExecutor()),
    )
    if len(result.failures):
        raise SystemExit(result.failures.to_string())
    (board,) = result.boards
    # P-values and times compare the models of one run, and these rows may join those of another.
    rows = board.table.drop(columns=["p_against_best", "train_seconds", "onnx_ms"]).assign(**machine())
    if board.too_few_signers:
        rows["each_signer"] = [
            ", ".join(f"{x:.3f}" for x in board.by_signer[model]) for model in rows["model"]
        ]
    rows = pd.concat([rows, pd.read_csv(path)] if path.exists() else [rows]).drop_duplicates("model")
    rows.sort_values("top1", ascending=False, kind="stable").to_csv(path, index=False, float_format="%.4f")


def markdown(name: str) -> str:
    rows = pd.read_csv(DOCS / f"results/{name}.csv")
    spread = "Each signer" if "each_signer" in rows else "95% interval"
    lines = [f"| Model | Top-1 | {spread} | Top-5 | F1 |", "|---" * 5 + "|"]
    for row in rows.itertuples():
        cell = getattr(row, "each_signer", f"{row.top1_low:.3f} to {row.top1_high:.3f}")
        lines.append(f"| `{row.model}` | {row.top1:.3f} | {cell} | {row.top5:.3f} | {row.f1:.3f} |")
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
