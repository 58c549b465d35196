"""Protocols: which clips train, validate and test.

The clip table needs a `group` column, equal for copies and overlapping cuts, so that they stay together.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slrzoo.errors import UserError, require_range, some, unknown
from slrzoo.io.files import natural_order

PROTOCOLS = ("official", "signer", "loso", "signer_kfold", "kfold", "random", "all")
BY_SIGNER = ("signer", "loso", "signer_kfold")
SIGNERS_TO_VALIDATE_BY = 5


def signers_of(clips: pd.DataFrame) -> list[str]:
    return sorted(set(clips["signer"].unique()) - {""}, key=natural_order)


def default_protocol(clips: pd.DataFrame) -> str:
    if clips["split"].isin(["val", "test"]).any():
        return "official"
    if not clips["label"].duplicated().any():  # with one clip a sign, none can be spared
        return "all"
    return "signer" if len(signers_of(clips)) > 1 else "random"


def without_leaks(split: np.ndarray, groups: pd.Series) -> np.ndarray:
    """The split with no training clip that is a copy of a held-out one."""
    held_out = groups[(split == "val") | (split == "test")]
    return np.where((split == "train") & groups.isin(held_out), "unused", split)


@dataclass(frozen=True)
class SplitSettings:
    """`Corpus` explains them."""

    protocol: str | None = None
    fold: int = 0
    folds: int = 5
    test_signers: Sequence[str] | None = None
    test_fraction: float = 0.2
    val_fraction: float = 0.1
    seed: int = 0
    shots: int | None = None
    draw: int = 0

    def __post_init__(self) -> None:
        if self.protocol and self.protocol not in PROTOCOLS:
            raise unknown("protocol", self.protocol, PROTOCOLS)
        require_range("`data.folds`", self.folds, 2)
        require_range("`data.test_fraction`", self.test_fraction, 0.01, 0.9)
        require_range("`data.val_fraction`", self.val_fraction, 0, 0.5)
        require_range("Each of `data.split_seed` and `data.draw`", min(self.seed, self.draw), 0)
        require_range("`data.shots`", 1 if self.shots is None else self.shots, 1)
        if self.test_signers and self.protocol != "signer":
            raise UserError(f"`data.test_signers` goes with protocol `signer`, not `{self.protocol}`.")


class Splitter:
    """The folds of one clip table. `known` says of each clip whether an earlier model was fitted on it."""

    def __init__(self, clips: pd.DataFrame, settings: SplitSettings, known: np.ndarray | None = None) -> None:
        self.clips, self.settings, self.known = clips, settings, known
        self.protocol, self.signers = settings.protocol or default_protocol(clips), signers_of(clips)
        if self.protocol == "official":
            self._require("split", "Give each a split, or choose another `data.protocol`.")
        if self.protocol in BY_SIGNER:
            self._require("signer", "Add a signer column or `data.signer_pattern`, or use protocol `random`.")
            if len(self.signers) < (least := settings.folds if self.protocol == "signer_kfold" else 2):
                raise UserError(
                    f"Protocol `{self.protocol}` needs {least} signers; there are {len(self.signers)}."
                )
        for signer in settings.test_signers or ():
            if signer not in self.signers:
                raise unknown("signer in `data.test_signers`", signer, self.signers)

    def _require(self, column: str, remedy: str) -> None:
        lacking = self.clips["path"][self.clips[column] == ""]
        if len(lacking):
            raise UserError(
                f"Protocol `{self.protocol}` needs each clip's {column}, "
                f"which {len(lacking)} lack ({some(lacking, 3)}). {remedy}"
            )

    def __len__(self) -> int:
        folds = self.settings.folds
        return {"loso": len(self.signers), "kfold": folds, "signer_kfold": folds}.get(self.protocol, 1)

    def split(self, fold: int) -> np.ndarray:
        """For each clip `train`, `val`, `test` or `unused`; or `seen`, if it is held out but `known`."""
        require_range(f"`data.fold` under protocol `{self.protocol}`", fold, 0, len(self) - 1)
        groups, settings = self.clips["group"], self.settings
        if self.protocol == "official":
            split = without_leaks(self.clips["split"].to_numpy(dtype=object), groups)
        else:
            split = np.full(len(self.clips), "train", dtype=object)
            self._hold_out(split, self._test_clips(fold), "test")
        if not (split == "train").any() or not (self.protocol in ("all", "official") or "test" in split):
            copies = f" Copies and overlapping cuts count as one, which leaves {groups.nunique()}."
            raise UserError(
                f"{len(split)} clips are too few to train and test on under protocol `{self.protocol}`."
                f"{copies * (not groups.is_unique)} Add clips, or train on all with `data.protocol all`."
            )
        if settings.shots:
            drawn = _shuffled_by_label(
                self.clips[split == "train"], np.random.default_rng([settings.draw, 2])
            )
            kept = self.clips.index.isin(drawn.groupby("label").head(settings.shots).index)
            split[(split != "test") & ~kept] = "unused"
        elif settings.val_fraction and not (split == "val").any():
            training = self.clips[split == "train"]
            chosen = self._validation_clips(training, np.random.default_rng([settings.seed, fold, 1]))
            self._hold_out(split, self.clips.index.isin(training.index[chosen]), "val")
        if self.known is not None:
            split[((split == "test") & (self.known != "")) | ((split == "val") & (self.known == "train"))] = (
                "seen"
            )
        return split

    def _hold_out(self, split: np.ndarray, chosen: np.ndarray, name: str) -> None:
        copies = self.clips["group"].isin(self.clips["group"][chosen]).to_numpy()
        split[copies & (split == "train")] = "unused"
        split[chosen] = name

    def _test_clips(self, fold: int) -> np.ndarray:
        random = np.random.default_rng(self.settings.seed)
        if self.protocol == "all":
            return np.zeros(len(self.clips), bool)
        if self.protocol == "random":
            return _stratified_share(self.clips, self.settings.test_fraction, random)
        if self.protocol == "kfold":
            dealt = _shuffled_by_label(self.clips, random)["group"]
            return self.clips["group"].isin(dealt.iloc[fold :: self.settings.folds]).to_numpy()
        shuffled = random.permutation(self.signers).tolist()
        if self.protocol == "loso":
            held = [self.signers[fold]]
        elif self.protocol == "signer":
            count = np.clip(round(self.settings.test_fraction * len(shuffled)), 1, len(shuffled) - 1)
            held = list(self.settings.test_signers or shuffled[:count])
        else:
            # Largest signer first, each to the fold that has the fewest clips.
            sizes, totals, held = self.clips["signer"].value_counts(), np.zeros(self.settings.folds), []
            for signer in sorted(shuffled, key=lambda signer: -sizes[signer]):
                if (smallest := totals.argmin()) == fold:
                    held.append(signer)
                totals[smallest] += sizes[signer]
        return self.clips["signer"].isin(held).to_numpy()

    def _validation_clips(self, training: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
        signers, chosen = signers_of(training), np.zeros(len(training), bool)
        if len(signers) >= SIGNERS_TO_VALIDATE_BY and (training["signer"] != "").all():
            target, labels = self.settings.val_fraction * len(training), pd.factorize(training["label"])[0]
            for signer in random.permutation(signers):
                wider = chosen | (training["signer"] == signer).to_numpy()
                closer = abs(wider.sum() - target) < abs(chosen.sum() - target)
                first = not chosen.any() and wider.mean() <= 0.35
                if (closer or first) and np.bincount(labels[~wider], minlength=labels.max() + 1).all():
                    chosen = wider
        return chosen if chosen.any() else _stratified_share(training, self.settings.val_fraction, random)


def _shuffled_by_label(clips: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """One row for each distinct clip, class after class, at random within each."""
    distinct = clips.drop_duplicates("group")
    return distinct.iloc[random.permutation(len(distinct))].sort_values("label", kind="stable")


def _stratified_share(clips: pd.DataFrame, fraction: float, random: np.random.Generator) -> np.ndarray:
    """About `fraction` of each class, and never the last clip that a class has."""
    ordered = _shuffled_by_label(clips, random)
    spare = ordered["group"][ordered["label"].duplicated()]
    count = min(max(round(fraction * len(ordered)), 1), len(spare))
    picks = ((np.arange(count) + 0.5) * len(spare) / max(count, 1)).astype(int)
    return clips["group"].isin(spare.iloc[picks]).to_numpy()
