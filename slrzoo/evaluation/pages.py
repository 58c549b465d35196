"""Write self-contained HTML pages, and the cards on them that play clips side by side."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from slrzoo.datasets.dataset import SignDataset
from slrzoo.evaluation.drawing import animation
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


class Shown(NamedTuple):
    role: str
    label: str
    path: str
    picture: str


class Card(NamedTuple):
    """Clips side by side. The card is about the clip in `row`, if any, whose label may be `likely`."""

    title: str
    note: str
    shown: list[Shown]
    row: int | None = None
    likely: str = ""


class Cards:
    """Makes the cards of a dataset. The first of a sign's `examples` stands for it."""

    def __init__(self, dataset: SignDataset, examples: pd.DataFrame) -> None:
        self.clips, firsts = dataset.corpus.listed, examples.drop_duplicates("label")
        self._examples = dict(zip(firsts["label"], firsts.index, strict=True))
        self._picture = cache(lambda row: animation(dataset.clip(row)))

    def name(self, row: int) -> str:
        path, start = self.clips.loc[row, ["path", "start"]]
        return str(path) if pd.isna(start) else f"{path}, from {start:g} s"

    def shown(self, row: int, role: str = "") -> Shown:
        return Shown(role, self.clips.loc[row, "label"], self.name(row), self._picture(row))

    def example(self, label: str) -> list[Shown]:
        return [self.shown(self._examples[label], "An example of")] if label in self._examples else []

    def between(self, row: int, likely: str, note: str) -> Card:
        """A clip beside its own sign and the likelier one."""
        own = self.shown(row, "This clip, labelled")
        shown = [own, *self.example(own.label), *self.example(likely)]
        return Card(own.path, f"{likely}: {note}", shown, row, likely)
