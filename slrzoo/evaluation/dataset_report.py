"""The page that `slrzoo inspect` writes."""

from pathlib import Path

import numpy as np
from markupsafe import Markup

from slrzoo.datasets.inspection import Inspection
from slrzoo.datasets.store import LandmarkStore
from slrzoo.evaluation import plots
from slrzoo.evaluation.drawing import LEFT, RIGHT, animation
from slrzoo.evaluation.report import write_page
from slrzoo.io.clip import Clip

EXAMPLES = 10


def _histograms(inspection: Inspection) -> Markup:
    figure, (lengths, sizes, hands) = plots.panels(3, width=3.7, height=2.7)
    lengths.hist(inspection.clips["frames"], 30)
    lengths.set(xlabel="frames", ylabel="clips")
    sizes.hist(inspection.clips["label"].value_counts(), 20)
    sizes.set(xlabel="clips of a class", ylabel="classes")
    for hand, colour in zip(inspection.hands, (LEFT, RIGHT), strict=False):
        hands.hist(
            inspection.clips[hand],
            20,
            range=(0, 1),
            histtype="step",
            color=colour,
            label=hand.replace("_", " "),
        )
        hands.legend(frameon=False)
    hands.set(xlabel="share of frames that show the hand", ylabel="clips")
    return plots.as_svg(figure)


def write_dataset_report(path: Path, inspection: Inspection, store: LandmarkStore) -> None:
    distinct, points = (
        inspection.clips.sample(frac=1, random_state=0).drop_duplicates("label"),
        np.arange(len(inspection.layout)),
    )
    examples = [
        (
            clip.label,
            clip.path,
            animation(Clip(store.gather(np.array([clip.Index]), points)[0], inspection.layout)),
        )
        for clip in distinct.head(EXAMPLES).itertuples()
    ]
    histograms = _histograms(inspection) if examples else ""
    write_page(
        path,
        "dataset.html",
        title=inspection.name,
        inspection=inspection,
        histograms=histograms,
        examples=examples,
    )
