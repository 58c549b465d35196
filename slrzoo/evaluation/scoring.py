"""Score a trained model on its own held-out clips, or on other data."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from slrzoo.datasets import SignDataset
from slrzoo.datasets.lineage import Lineage
from slrzoo.errors import UserError, some
from slrzoo.evaluation.predictions import Predictions
from slrzoo.extract.reads import Reads
from slrzoo.extract.recipes import Recipes
from slrzoo.io.files import digest
from slrzoo.io.progress import progress
from slrzoo.runtime import Recognizer

log = logging.getLogger(__name__)


def every_point(model: Recognizer) -> Reads:
    """What an exported model reads: it chooses among the points itself."""
    return Reads(model.layout, model.layout, model.inputs, cast(Recipes, model.recipes))


def run_on_clips(
    model: Recognizer, reads: Reads, dataset: SignDataset, clips: pd.DataFrame
) -> dict[str, np.ndarray]:
    """The model's outputs by name. One process makes them, so that each clip counts exactly once."""
    rows, size = clips.index.to_numpy(), 8 if model.streams else 64
    starts = progress(range(0, len(rows), size), "Scoring", "batch")
    outputs = [model.outputs(**dataset.batch(rows[start : start + size], reads)) for start in starts]
    return {name: np.concatenate([batch[name] for batch in outputs]) for name in outputs[0]}


def predict_clips(model: Recognizer, reads: Reads, dataset: SignDataset, clips: pd.DataFrame) -> Predictions:
    return Predictions(clips, model.labels, run_on_clips(model, reads, dataset, clips)["probabilities"])


def placements(clips: pd.DataFrame) -> np.ndarray:
    """A number for each clip that survives moving the dataset, and tells copies apart."""
    names = np.array([int(digest(path)[:15], 16) for path in clips["path"]], np.int64)
    return names ^ clips["content"].to_numpy()


class HeldOut(NamedTuple):
    """Clips that a model did not train on. `signers` are those it did, where names can be compared."""

    clips: pd.DataFrame
    facts: dict[str, Any]
    signers: list[str] | None


def own_clips(provenance: Mapping[str, Any], dataset: SignDataset, split: str) -> HeldOut | None:
    """The `val` or `test` clips of the model's own run, if the dataset holds them all."""
    wanted = np.asarray(provenance.get("held_out", {}).get(split, []))
    clips = dataset.clips[np.isin(placements(dataset.clips), wanted)]
    if not (len(wanted) and np.isin(wanted, placements(clips)).all()):
        return None
    signers = Lineage.from_provenance(provenance).signers_among(dataset.identities(dataset.clips))
    return HeldOut(clips, provenance["split"], signers)


def other_clips(lineage: Lineage, dataset: SignDataset, split: str) -> HeldOut:
    """The clips to score in a dataset that is not the model's own, less those that it learnt from."""
    clips = dataset.clips
    known = pd.Series(lineage.fitted_on(dataset.identities(clips)), clips.index)
    if dataset.corpus.split_settings.protocol:
        clips = dataset.clips_in(split)
    elif (clips["split"] != "").any():
        clips = clips[clips["split"] == split]
    leaked = ~known[clips.index].isin(["", split])
    if leaked.all():
        raise UserError(f"{dataset.corpus.location} has no {split} clip that the model was not fitted on.")
    if leaked.any():
        examples = some(clips["path"][leaked], 3)
        log.warning("Left out %d clips that the model was fitted on: %s.", leaked.sum(), examples)
    # Two datasets may each have an s01, so names are compared only where clips are shared.
    signers = [*lineage.signers, *lineage.public_signers] if (known != "").any() else None
    return HeldOut(clips[~leaked], {"protocol": "external", "left_out_as_seen": int(leaked.sum())}, signers)
