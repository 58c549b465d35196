"""What is in a dataset, and what is wrong with it."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slrzoo.datasets.dataset import SignDataset
from slrzoo.datasets.splits import signers_of
from slrzoo.errors import some
from slrzoo.io.clip_table import spelt_alike, unused_files
from slrzoo.io.files import natural_order
from slrzoo.layouts import HANDS, Layout

_CHUNK = 64
# A clip is badly tracked when it is so many times worse than the dataset's median, and bad in itself.
_TIMES_WORSE, _FEW_HANDS, _JITTER = 4, 0.25, 0.5


def _tracking(data: SignDataset, rows: np.ndarray) -> pd.DataFrame:
    """For these clips: the share of frames that show each hand and either, and how much the hands shake."""
    layout, lengths = data.layout, data.store.lengths[rows]
    names = [hand for hand in HANDS if layout.parts.get(hand)]
    points = data.store.gather(rows, np.array(layout.indices(sum(layout.hands, ()))))
    hands = (points[..., 0] + 1j * points[..., 1]).reshape(*points.shape[:2], len(names), -1)
    seen = ~np.isnan(hands[..., 0])
    table = pd.DataFrame(seen.sum(1) / lengths[:, None], rows, names).assign(
        any_hand=seen.any(2).sum(1) / lengths
    )
    if layout.fingered_hands and lengths.max() > 4:
        shapes = hands - hands.mean(3, keepdims=True)
        # A fast sign has sudden changes of shape too, but not in its calmest quarter.
        shakes = abs(np.diff(shapes, 2, axis=1)).mean(3).reshape(len(rows), -1)
        counts = np.isfinite(shakes).sum(1)
        calm = np.sort(shakes)[np.arange(len(rows)), counts // 4]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            table["jitter"] = np.where(counts < 6, np.nan, calm / np.nanmean(abs(shapes), (1, 2, 3)))
    return table


def _span(values: pd.Series) -> str:
    return " to ".join(map(str, sorted({values.min(), values.max()})))


@dataclass
class Inspection:
    """`clips` is the clip table with `frames`, and what `_tracking` measures."""

    name: str
    layout: Layout
    synthetic: bool
    clips: pd.DataFrame
    skipped: pd.DataFrame
    unused: list[str]

    @classmethod
    def of(cls, data: SignDataset) -> "Inspection":
        clips = data.readable.assign(frames=data.lengths(data.readable))
        if data.layout.hands and len(clips):
            by_length = clips.sort_values("frames").index.to_numpy()
            chunks = np.array_split(by_length, -(-len(clips) // _CHUNK))
            clips = clips.join(pd.concat([_tracking(data, rows) for rows in chunks]))
        corpus = data.corpus
        unused = unused_files(corpus.location, corpus.listed)
        return cls(corpus.location.name, data.layout, data.synthetic, clips, data.skipped, unused)

    @property
    def hands(self) -> list[str]:
        return [hand for hand in HANDS if hand in self.clips]

    def counts(self, column: str) -> pd.DataFrame:
        """Clips by `label` or `signer`, in each split, with how often each hand is found."""
        groups = self.clips.groupby(column)
        table = groups.size().to_frame("clips")
        for split in ("train", "val", "test"):
            if (chosen := self.clips["split"] == split).any():
                table[split] = chosen.groupby(self.clips[column]).sum()
        table[self.hands] = groups[self.hands].mean().round(2)
        return table.loc[sorted(set(table.index) - {""}, key=natural_order)].reset_index()

    @property
    def duplicates(self) -> pd.DataFrame:
        """A row for each set of clips that are copies or overlapping cuts."""
        copies = self.clips[self.clips.duplicated("group", keep=False)].groupby("group", sort=False)
        joined = {
            f"{name}s": (name, lambda values: " | ".join(dict.fromkeys(values)))
            for name in ("path", "label", "split")
        }
        return copies.agg(**joined, in_splits=("split", "nunique"), with_labels=("label", "nunique"))

    @property
    def handless(self) -> pd.DataFrame:
        return self.clips[(self.clips[self.hands] == 0).all(axis=1) & bool(self.hands)]

    @property
    def badly_tracked(self) -> pd.Series:
        """What is wrong with each clip whose hands are seldom found, or shake."""
        found, jitter = (self.clips.get(name, pd.Series(dtype=float)) for name in ("any_hand", "jitter"))
        shaky = jitter[jitter > max(_JITTER, _TIMES_WORSE * jitter.median())].sort_values(ascending=False)
        rare = found[found < min(_FEW_HANDS, found.median() / _TIMES_WORSE)].sort_values()
        reasons = {row: f"a hand is found in {share:.0%} of its frames" for row, share in rare.items()}
        return pd.Series(
            reasons | dict.fromkeys(shaky.index.difference(rare.index, False), "its hands jitter"), dtype=str
        )

    def facts(self) -> list[str]:
        clips = self.clips
        if clips.empty:
            return ["No clip can be used."]
        sizes, signers, frames = (
            clips["label"].value_counts(),
            signers_of(clips),
            clips["frames"],
        )
        lines = [
            f"{len(clips)} {'synthetic ' * self.synthetic}clips in layout {self.layout}.",
            f"{len(sizes)} classes, with {_span(sizes)} clips each.",
            f"{len(signers)} signers: {some(signers)}." if signers else "The signers are not known.",
            f"Lengths: {_span(frames)} frames{f', median {frames.median():.0f}' * (frames.nunique() > 1)}.",
        ]
        if (splits := clips["split"][clips["split"] != ""].value_counts()).any():
            lines.append("Splits: " + ", ".join(f"{count} {name}" for name, count in splits.items()) + ".")
        for hand in self.hands:
            share = np.average(clips[hand], weights=frames)
            lines.append(f"The {hand.replace('_', ' ')} is found in {share:.0%} of frames.")
        return lines

    def problems(self) -> list[str]:
        lines, clips = [], self.clips
        if len(self.skipped):
            lines.append(f"Unreadable or empty clips: {len(self.skipped)} ({some(self.skipped['path'], 3)}).")
        if self.unused:
            lines.append(f"Files not used: {len(self.unused)} ({some(self.unused, 3)}).")
        if len(handless := self.handless):
            lines.append(f"Clips with no hand: {len(handless)} ({some(handless['path'], 3)}).")
        if len(bad := self.badly_tracked.index.difference(handless.index, False)):
            lines.append(f"Badly tracked clips: {len(bad)} ({some(clips['path'][bad], 3)}).")
        if len(copies := self.duplicates):
            lines.append(
                f"Sets of duplicate clips: {len(copies)}, of which {(copies['in_splits'] > 1).sum()} "
                f"straddle splits and {(copies['with_labels'] > 1).sum()} carry two labels."
            )
        training = clips[clips["split"] == "train"]
        for split in ("val", "test"):
            held = clips[clips["split"] == split]
            if len(shared := held[held["signer"].isin(set(training["signer"]) - {""})]):
                lines.append(
                    f"Signers shared between train and {split}: {shared['signer'].nunique()}, "
                    f"who sign {len(shared)} of the {len(held)} {split} clips."
                )
            if len(training) and (lacking := sorted(set(held["label"]) - set(training["label"]))):
                lines.append(f"Classes in {split} and not in train: {some(lacking)}.")
        if alike := spelt_alike(clips["label"]):
            lines.append(f"Labels that differ only in letter case, and are separate classes: {some(alike)}.")
        return lines
