"""Plots as SVG whose text stays text, so that the browser shapes any script."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from slrzoo.evaluation.predictions import Predictions

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "slrzoo"}


def panels(count: int, width: float = 4.6, height: float = 3.0) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, in inches, since a layout engine draws each figure three times."""
    figure = Figure(figsize=(width * count, height))
    places = [((n + 0.7 / width) / count, 0.5 / height) for n in range(count)]
    axes = [figure.add_axes((*place, (1 - 0.85 / width) / count, 1 - 0.8 / height)) for place in places]
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.25)
    return figure, axes


def as_svg(figure: Figure, **options: Any) -> Markup:
    text = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings(
            "ignore", "Glyph|Matplotlib currently does not support"
        )  # the browser draws them
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=metadata, **options)
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def _plain(text: str) -> str:
    """Matplotlib would read `$` as mathematics, and leave a name that starts with `_` out of a legend."""
    return "\u2068" + text.replace("$", r"\$") + "\u2069"


def fold_boxes(scores: Mapping[str, Sequence[float]]) -> Markup:
    figure, (axis,) = panels(1, 5.4, max(3.0, 0.9 + 0.32 * len(scores)))
    axis.boxplot(
        list(scores.values()),
        tick_labels=list(map(_plain, scores)),
        orientation="horizontal",
        showfliers=False,
    )
    for row, values in enumerate(scores.values(), 1):
        axis.plot(values, [row] * len(values), "o", markersize=4, alpha=0.5, color="tab:blue")
    axis.set(xlabel="top-1 of each fold and seed", ylim=(len(scores) + 0.5, 0.5))
    axis.set_position((0, 0.5 / figure.get_figheight(), 0.8, 1 - 0.6 / figure.get_figheight()))
    return as_svg(figure, bbox_inches="tight")  # the models' names may be of any length


def roc_curves(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Markup:
    figure, (axis,) = panels(1, 5.4)
    for name, (false_rate, true_rate) in curves.items():
        axis.plot(false_rate[1:], true_rate[1:], label=_plain(name))
    axis.set(xlabel="false positive rate", ylabel="true positive rate", xscale="log", ylim=(None, 1.01))
    axis.xaxis.set_major_formatter("{x:g}")  # the default loads the typesetter for mathematics
    axis.minorticks_off()
    axis.legend(frameon=False, fontsize="small")
    return as_svg(figure)


def confidence_curves(predictions: Predictions) -> Markup:
    figure, (left, right) = panels(2)
    bins = predictions.reliability
    left.plot([0, 1], [0, 1], ":", color="grey")
    left.scatter(bins.confidence, bins.top1, 8 + 200 * bins.clips / bins.clips.sum())
    left.set(title="Calibration", xlabel="confidence (area: clips)", ylabel="top-1")
    right.plot(*predictions.coverage_curve())
    right.set(title="Accuracy against coverage", xlabel="share of clips answered, surest first", xlim=(0, 1))
    return as_svg(figure)


def learning_curves(history: Sequence[dict[str, float]]) -> Markup:
    epochs = pd.DataFrame(history)
    figure, axes = panels(2)
    for axis, (metric, title) in zip(axes, [("loss", "Loss"), ("top1", "Top-1")], strict=True):
        for stage, name in [("train", "training (augmented)"), ("val", "validation")]:
            if (column := f"{stage}/{metric}") in epochs:
                rows = epochs.dropna(subset=column)
                axis.plot(rows["epoch"] + 1, rows[column], marker=".", label=name)
        axis.set(title=title, xlabel="epoch")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[1].legend(frameon=False)
    return as_svg(figure)


def shot_curves(table: pd.DataFrame) -> Markup:
    figure, (axis,) = panels(1, 6.4, 4.0)
    for method, rows in table.groupby("method", sort=False):
        (line,) = axis.plot(rows["shots"], rows["top1"], marker="o", label=_plain(str(method)))
        axis.fill_between(
            rows["shots"], rows["top1_low"], rows["top1_high"], color=line.get_color(), alpha=0.12
        )
    axis.set(xlabel="training clips a sign", ylabel="top-1", xticks=table["shots"].unique(), ylim=(0, 1.02))
    axis.legend(frameon=False)
    return as_svg(figure)
