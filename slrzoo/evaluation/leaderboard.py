"""Models side by side under one protocol, scored on their pooled held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from slrzoo.errors import some
from slrzoo.evaluation.intervals import SIGNERS_FOR_AN_INTERVAL, top1_interval
from slrzoo.evaluation.paired import against_first
from slrzoo.evaluation.predictions import METRICS, Predictions
from slrzoo.evaluation.summary import SYNTHETIC, protocol_line, signers_line


@dataclass
class Entry:
    """One model: each seed's folds pooled, and the `metrics.json` of every run."""

    name: str
    seeds: list[Predictions]
    results: list[dict[str, Any]]
    latency_ms: float | None = None

    @cached_property
    def correct(self) -> np.ndarray:
        """For each clip, the share of seeds that got it right."""
        return np.mean([predictions.correct for predictions in self.seeds], 0)

    @cached_property
    def all_seeds(self) -> Predictions:
        return Predictions.pooled(self.seeds)

    def scores(self) -> dict[str, Any]:
        by_seed = pd.DataFrame([predictions.scores() for predictions in self.seeds], dtype=float)
        return {
            **by_seed[list(METRICS)].mean().to_dict(),
            "top1_seed_sd": by_seed["top1"].std(),
            "seeds": len(self.seeds),
            "parameters": max(result["parameters"] for result in self.results),
            "train_seconds": np.mean([result["train_seconds"] for result in self.results]),
            "onnx_ms": self.latency_ms,
        }


class Leaderboard:
    def __init__(self, protocol: str, entries: Sequence[Entry]) -> None:
        self.protocol = protocol
        self.entries = sorted(entries, key=lambda entry: -entry.correct.mean())
        best = self.entries[0]
        self.clips = best.seeds[0].clips
        self.folds = list({result["fold"]: result for result in best.results}.values())
        seen = [result["test"]["clips_of_seen_signers"] for result in self.folds]
        self.seen: int | None = None if None in seen else sum(seen)
        # Clips of one held-out signer succeed and fail together, so the signer is the unit.
        self.groups = self.clips["signer"].to_numpy() if self.seen == 0 else None
        self.too_few_signers = self.groups is not None and len(set(self.groups)) < SIGNERS_FOR_AN_INTERVAL

    @cached_property
    def table(self) -> pd.DataFrame:
        correct = [entry.correct for entry in self.entries]
        p_values = (
            [np.nan] * len(correct)
            if self.too_few_signers
            else [np.nan, *against_first(correct, self.groups)]
        )
        rows = []
        for entry, p_value in zip(self.entries, p_values, strict=True):
            low, high = top1_interval(entry.correct, self.groups) or (np.nan, np.nan)
            scores = entry.scores()
            uncertainty = {
                "top1": scores["top1"],
                "top1_low": low,
                "top1_high": high,
                "p_against_best": p_value,
            }
            rows.append({"model": entry.name, "protocol": self.protocol, **uncertainty, **scores})
        return pd.DataFrame(rows).astype({"onnx_ms": float})

    @cached_property
    def by_signer(self) -> pd.DataFrame:
        """Top-1 with a row a signer and a column a model."""
        return pd.DataFrame({entry.name: entry.all_seeds.by_signer()["top1"] for entry in self.entries})

    @cached_property
    def f1_by_class(self) -> pd.DataFrame:
        """A row a class, hardest first, and a column a model."""
        scores = pd.DataFrame({entry.name: entry.all_seeds.per_class["f1"] for entry in self.entries})
        return scores.loc[scores.mean(axis=1).sort_values(kind="stable").index]

    def lines(self) -> list[str]:
        """The protocol and the statistics in plain words."""
        first = self.folds[0]
        left_out = (
            f", with {first['skipped']} unusable clips of the dataset left out" if first["skipped"] else ""
        )
        pooled = f", pooled over {len(self.folds)} folds" if len(self.folds) > 1 else ""
        lines = [
            f"{protocol_line({'protocol': self.protocol})} {len(self.clips)} test clips{pooled}{left_out}.",
            signers_line({"clips_of_seen_signers": self.seen, "clips": len(self.clips)}),
        ]
        if self.too_few_signers:
            lines.append("Under five held-out signers give no intervals or tests. See each signer's score.")
        else:
            unit = "clips" if self.groups is None else f"{len(set(self.groups))} signers"
            lines.append(f"Intervals (95%) and p (paired with the best, Holm-corrected) are over {unit}.")
            if len(alike := self.table["model"][self.table["p_against_best"] >= 0.05]):
                lines.append(f"Not shown to differ from {self.entries[0].name} (p >= 0.05): {some(alike)}.")
        if lacking := sorted(
            {name for result in self.folds for name in result["test"]["classes_not_trained"]}
        ):
            lines.append(f"A training fold had no clip of {some(lacking)}, so those clips count as errors.")
        if untested := sorted(set(self.entries[0].seeds[0].labels) - set(self.clips["label"])):
            lines.append(
                f"The scores say nothing of {len(untested)} classes with no test clip: {some(untested)}."
            )
        return lines + [SYNTHETIC] * first["synthetic"]

    def text(self) -> str:
        table = (
            self.table.drop(columns=["protocol", "seeds", "top1_seed_sd"])
            .set_index("model")
            .rename_axis(None)
        )
        table = table.rename(columns={"top1_low": "low", "top1_high": "high", "p_against_best": "p"})
        table = table.assign(train_seconds=table["train_seconds"].round().astype(int))
        shown = [table.dropna(axis=1, how="all"), *[self.by_signer.T] * self.too_few_signers]
        return "\n".join(
            [*self.lines(), *(t.to_string(float_format="{:.3f}".format, na_rep="-") for t in shown)]
        )


def signer_gaps(boards: Sequence[Leaderboard]) -> pd.DataFrame:
    """How much each model's top-1 falls from seen signers to unseen ones, where both were run."""
    rows = [
        (entry.name, seen.protocol, entry.correct.mean(), unseen.protocol, other.correct.mean())
        for seen in boards
        for unseen in boards
        if seen.seen != 0 and unseen.seen == 0
        for entry in seen.entries
        for other in unseen.entries
        if other.name == entry.name
    ]
    gaps = pd.DataFrame(
        rows, columns=["model", "seen_protocol", "seen_top1", "unseen_protocol", "unseen_top1"]
    )
    return gaps.assign(gap=gaps["seen_top1"] - gaps["unseen_top1"])
