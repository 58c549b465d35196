"""What `slrzoo inspect` finds in a dataset: as lines, as JSON, and as a page on which to correct it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slrzoo.datasets.dataset import SignDataset
from slrzoo.datasets.inspection import Inspection
from slrzoo.errors import some
from slrzoo.evaluation.pages import Card, Cards, write_page
from slrzoo.evaluation.review import Review, by_encoder, by_runs
from slrzoo.io.manifests import COLUMNS

_EXAMPLES, _SUSPECTS, _OTHERS = 10, 60, 20


def _histogram(
    title: str, values: pd.Series, shares: bool = False
) -> tuple[str, list[int], list[float], int]:
    bins = np.linspace(0, 1, 21) if shares else np.unique(np.linspace(0, values.max() + 1, 25).round())
    counts, edges = np.histogram(values, bins)
    return title, counts.tolist(), edges.tolist(), 2 * shares


@dataclass
class Findings:
    dataset: SignDataset
    inspection: Inspection
    review: Review

    @classmethod
    def of(cls, dataset: SignDataset, runs: Path | None = None) -> "Findings":
        """With `runs`, their held-out predictions judge the labels, in the encoder's place."""
        inspection = Inspection.of(dataset)
        clips = inspection.clips.drop(index=inspection.handless.index)
        if runs:
            review = by_runs(runs, inspection.clips)
        else:
            review = by_encoder(dataset, clips if len(clips) else inspection.clips)
        return cls(dataset, inspection, review)

    def facts(self) -> list[str]:
        return [*self.inspection.facts(), *[self.review.basis] * bool(len(self.inspection.clips))]

    def problems(self) -> list[str]:
        lines, review, paths = self.inspection.problems(), self.review, self.inspection.clips["path"]
        if len(suspects := review.suspects):
            named = (f"{paths[row]} looks like {likely}" for row, likely in suspects["likely"].items())
            lines.append(f"Suspect labels: {len(suspects)} ({some(named, 3)}).")
        if len(pairs := review.near_copies):
            named = (
                f"{paths[first]} and {paths[second]}" for first, second, _ in pairs.itertuples(index=False)
            )
            lines.append(f"Pairs of near-copies: {len(pairs)} ({some(named, 2)}).")
        if len(pairs := review.alike):
            both = pairs["first"] + " and " + pairs["second"]
            lines.append(f"Pairs of signs that look alike: {len(pairs)} ({some(both, 3)}).")
        return lines

    def _named(self, rows: Any, **more: Any) -> list[dict[str, Any]]:
        """Each clip's path and label, its cut if it has one, and these further columns."""
        clips = self.inspection.clips.loc[list(rows), ["path", "label", "start", "end"]]
        records = clips.assign(**{name: list(values) for name, values in more.items()}).to_dict("records")
        return [{name: value for name, value in record.items() if not pd.isna(value)} for record in records]

    def to_dict(self) -> dict[str, Any]:
        inspection, review, clips = self.inspection, self.review, self.inspection.clips
        suspects, badly_tracked = review.suspects, inspection.badly_tracked
        copies = clips[clips.duplicated("group", keep=False)].groupby("group", sort=False).groups
        return {
            "clips": len(clips),
            "classes": clips["label"].nunique(),
            "layout": inspection.layout.name,
            "facts": self.facts(),
            "problems": self.problems(),
            "suspects": self._named(
                suspects.index, likely=suspects["likely"], margin=(round(m, 4) for m in suspects["margin"])
            ),
            "badly_tracked": self._named(badly_tracked.index, reason=badly_tracked),
            "duplicates": [self._named(rows) for rows in copies.values()],
            "near_copies": [self._named(pair[:2]) for pair in review.near_copies.itertuples(index=False)],
            "alike": review.alike[["first", "second"]].to_numpy().tolist(),
            "skipped": inspection.skipped[["path", "reason"]].to_dict("records"),
            "unused": inspection.unused,
        }

    def _sections(self, cards: Cards) -> list[tuple[str, list[Card], int]]:
        """Each section's title, its cards, and how many there could be."""
        review, badly_tracked, clips = self.review, self.inspection.badly_tracked, self.inspection.clips
        suspects = [
            cards.between(row, likely, f"likelier than its label, by {margin:.2f}")
            for row, likely, margin in review.suspects.head(_SUSPECTS).itertuples()
        ]
        tracked = [
            Card(
                cards.name(row),
                reason,
                [cards.shown(row, "This clip, labelled"), *cards.example(clips["label"][row])],
                row,
            )
            for row, reason in badly_tracked.head(_OTHERS).items()
        ]
        copies = [
            Card(
                cards.name(row),
                f"repeats {cards.name(other)}",
                [cards.shown(row, "This clip, labelled"), cards.shown(other, "The other, labelled")],
                row,
            )
            for other, row, _ in review.near_copies.head(_OTHERS).itertuples(index=False)
        ]
        alike = [
            Card(
                f"{first} and {second}",
                f"similarity {similarity:.2f}",
                cards.example(first) + cards.example(second),
            )
            for first, second, similarity in review.alike.head(_OTHERS).itertuples(index=False)
        ]
        return [
            ("Suspect labels", suspects, len(review.suspects)),
            ("Badly tracked clips", tracked, len(badly_tracked)),
            ("Near-copies", copies, len(review.near_copies)),
            ("Signs that look alike", alike, len(review.alike)),
        ]

    def _manifest(self) -> dict[str, Any]:
        """Every listed clip, by its full path, so that the file works wherever the browser saves it."""
        corpus = self.dataset.corpus
        table = corpus.listed[list(COLUMNS)].assign(path=[str(source.path) for source in corpus.sources])
        table = table.astype(object).fillna("")
        table = table.loc[:, (table != "").any()]
        name = f"{Path(self.inspection.name).stem or 'dataset'}-corrected.csv"
        return {"name": name, "columns": list(table.columns), "data": table.to_numpy().tolist()}

    def write_page(self, path: Path) -> None:
        inspection, clips = self.inspection, self.inspection.clips
        examples, histograms, sections = [], [], []
        if len(clips):
            doubtful = self.review.suspects.index.union(inspection.badly_tracked.index)
            typicality = self.review.typicality.reindex(clips.index).fillna(-1) - 2 * clips.index.isin(
                doubtful
            )
            cards = Cards(
                self.dataset, clips.loc[typicality.sort_values(ascending=False, kind="stable").index]
            )
            labels = clips["label"].drop_duplicates().sample(frac=1, random_state=0).head(_EXAMPLES)
            examples = [cards.example(label)[0]._replace(role="") for label in labels]
            sections = self._sections(cards)
            histograms = [
                _histogram("Clips by their number of frames", clips["frames"]),
                _histogram("Classes by their number of clips", clips["label"].value_counts()),
            ]
            if inspection.hands:
                histograms.append(
                    _histogram("Clips by their share of frames with a hand", clips["any_hand"], True)
                )
        editable = any(card.row is not None for _, found, _ in sections for card in found)
        write_page(
            path,
            "dataset.html",
            title=inspection.name,
            inspection=inspection,
            facts=self.facts(),
            unused=pd.DataFrame({"path": inspection.unused}),
            problems=self.problems(),
            examples=examples,
            histograms=histograms,
            sections=sections,
            manifest=self._manifest() if editable else None,
        )
