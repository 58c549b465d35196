"""Self-contained HTML reports."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from slrzoo.evaluation import plots
from slrzoo.evaluation.leaderboard import Leaderboard, signer_gaps
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.summary import result_lines
from slrzoo.io.files import write_text


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("slrzoo.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["fixed"] = lambda value, digits=3: "–" if pd.isna(value) else f"{value:.{digits}f}"
    return environment


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, _templates().get_template(template).render(**values))


def _section(board: Leaderboard) -> tuple[Leaderboard, str, str]:
    folds = {entry.name: [result["test"]["top1"] for result in entry.results] for entry in board.entries}
    curves = {entry.name: entry.all_seeds.roc() for entry in board.entries[:12]}
    return board, plots.fold_boxes(folds), plots.roc_curves(curves)


def write_run_report(
    folder: Path,
    result: dict[str, Any],
    history: Sequence[dict[str, float]],
    predictions: Predictions | None,
    skipped: pd.DataFrame,
    explanations: dict[str, dict[str, float]] | None = None,
    board: Leaderboard | None = None,
) -> None:
    """`board` compares the members of an ensemble."""
    write_page(
        folder / "report.html",
        "run.html",
        title=f"{result['model']}: {folder.resolve().name}",
        result=result,
        lines=result_lines(result),
        curves=plots.learning_curves(history) if history else "",
        predictions=predictions,
        confidence=predictions and plots.confidence_curves(predictions),
        skipped=skipped,
        explanations=explanations or {},
        section=board and _section(board),
    )


def write_benchmark_report(folder: Path, boards: Sequence[Leaderboard], failures: pd.DataFrame) -> None:
    write_page(
        folder / "report.html",
        "benchmark.html",
        title=f"Benchmark: {folder.resolve().name}",
        sections=list(map(_section, boards)),
        gaps=signer_gaps(boards),
        failures=failures,
    )
