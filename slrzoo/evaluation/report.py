"""Self-contained HTML reports."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from slrzoo.datasets.dataset import SignDataset
from slrzoo.evaluation import plots
from slrzoo.evaluation.leaderboard import Leaderboard, signer_gaps
from slrzoo.evaluation.pages import Card, Cards, write_page
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.review import rows_of
from slrzoo.evaluation.summary import result_lines


def surest_errors(predictions: Predictions | None, dataset: SignDataset | None, most: int) -> list[Card]:
    """Each beside another clip of its own sign and one of the predicted sign."""
    if not predictions or not dataset:
        return []
    wrong = pd.DataFrame(
        {"likely": predictions.predicted, "confidence": predictions.confidence},
        rows_of(predictions.clips, dataset.clips),
    )
    wrong = wrong[~predictions.correct & (wrong.index >= 0)].sort_values(
        "confidence", ascending=False, kind="stable"
    )
    cards = Cards(dataset, dataset.clips.drop(index=wrong.index))
    return [
        cards.between(row, likely, f"predicted with confidence {confidence:.2f}")
        for row, likely, confidence in wrong[~wrong.index.duplicated()].head(most).itertuples()
    ]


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
    dataset: SignDataset | None = None,
) -> None:
    """`board` compares the members of an ensemble. With the `dataset`, the surest errors are played."""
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
        errors=surest_errors(predictions, dataset, 10),
        explanations=explanations or {},
        section=board and _section(board),
    )


def write_benchmark_report(
    folder: Path,
    boards: Sequence[Leaderboard],
    failures: pd.DataFrame,
    datasets: Mapping[str, SignDataset] | None = None,
) -> None:
    """`datasets` has the clips of each protocol."""
    write_page(
        folder / "report.html",
        "benchmark.html",
        title=f"Benchmark: {folder.resolve().name}",
        sections=list(map(_section, boards)),
        errors={
            (board.protocol, entry.name): surest_errors(
                entry.all_seeds, (datasets or {}).get(board.protocol), 4
            )
            for board in boards
            for entry in board.entries
        },
        gaps=signer_gaps(boards),
        failures=failures,
    )
