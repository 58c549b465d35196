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


def write_run_report(
    folder: Path,
    result: dict[str, Any],
    history: Sequence[dict[str, float]],
    predictions: Predictions | None,
    skipped: pd.DataFrame,
) -> None:
    write_page(
        folder / "report.html",
        "run.html",
        title=f"{result['model']}: {folder.resolve().name}",
        result=result,
        lines=result_lines(result),
        curves=plots.learning_curves(history) if history else "",
        predictions=predictions,
        skipped=skipped,
    )


def write_benchmark_report(folder: Path, boards: Sequence[Leaderboard], failures: pd.DataFrame) -> None:
    sections = [
        (
            board,
            plots.fold_boxes(
                {e.name: [result["test"]["top1"] for result in e.results] for e in board.entries}
            ),
            plots.roc_curves({entry.name: entry.all_seeds.roc() for entry in board.entries[:10]}),
        )
        for board in boards
    ]
    title = f"Benchmark: {folder.resolve().name}"
    gaps = signer_gaps(boards)
    write_page(
        folder / "report.html", "benchmark.html", title=title, sections=sections, gaps=gaps, failures=failures
    )
