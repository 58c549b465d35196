"""Plots as SVG whose text stays text, so that the browser shapes any script."""

import io
import warnings
from collections.abc import Sequence

import matplotlib
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "slrzoo"}


def panels(count: int, width: float = 4.6, height: float = 3.0) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * count, height), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.25)
    return figure, axes


def as_svg(figure: Figure) -> Markup:
    text = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings(
            "ignore", "Glyph|Matplotlib currently does not support"
        )  # the browser draws them
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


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
