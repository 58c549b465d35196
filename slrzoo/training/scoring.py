"""Score a trained model on its own held-out clips, or on other data."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from slrzoo.data import SignData
from slrzoo.data.batches import Batch
from slrzoo.errors import UserError, some
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.summary import summarise
from slrzoo.io.files import digest
from slrzoo.io.progress import progress
from slrzoo.models import SignModel
from slrzoo.training.config import Config, build_data

log = logging.getLogger(__name__)


def batches_for(model: SignModel, data: SignData, clips: pd.DataFrame, title: str) -> Iterator[Batch]:
    """In one process, so that each clip counts exactly once however many devices trained the model."""
    model.eval()
    for batch in progress(data.loader(clips, model), title, "batch"):
        yield {name: values.to(model.device) for name, values in batch.items()}


@torch.inference_mode()
def predict_clips(model: SignModel, data: SignData, clips: pd.DataFrame) -> Predictions:
    probabilities = [model.predict_step(batch).cpu() for batch in batches_for(model, data, clips, "Scoring")]
    return Predictions(clips, model.labels, torch.cat(probabilities).numpy())


def _identities(clips: pd.DataFrame) -> np.ndarray:
    """A number for each clip that survives moving the dataset, and tells copies apart."""
    names = np.array([int(digest(path)[:15], 16) for path in clips["path"]], np.int64)
    return names ^ clips["content"].to_numpy()


def provenance(section: Config, data: SignData) -> dict[str, Any]:
    """What a checkpoint needs to find its held-out clips again, and to know its training clips anywhere."""
    fitted = {name: data.fitted_clips(name) for name in ("train", "val")}
    return {
        "data": section,
        "split": {"protocol": data.protocol, "fold": data.fold, "folds": len(data.splitter)},
        "signers": fitted["train"]["signer"].unique().tolist(),
        "contents": {name: torch.tensor(rows["content"].to_numpy()) for name, rows in fitted.items()},
        "held_out": {name: torch.tensor(_identities(data.clips_in(name))) for name in ("val", "test")},
    }


def fitted_on(model: SignModel, clips: pd.DataFrame) -> np.ndarray:
    """For each clip `train` or `val` if the model was fitted on it or on a copy, else empty."""
    found = np.full(len(clips), "", object)
    if past := model.provenance:
        for split in ("val", "train"):
            found[clips["content"].isin(past["contents"][split].numpy())] = split
        # An official split may put copies on both sides. The model's own test clips stay test clips.
        found[np.isin(_identities(clips), past["held_out"]["test"].numpy())] = ""
    return found


def _other_clips(data: SignData, split: str, asked: bool, past: dict[str, Any]) -> pd.DataFrame:
    """The clips to score in a dataset that is not the model's own, less those that it learnt from."""
    if asked:
        clips = data.clips_in(split)
    else:
        clips = data.clips[data.clips["split"] == split] if (data.clips["split"] != "").any() else data.clips
    used = [c.numpy() for name, c in past.get("contents", {}).items() if name != split]
    leaked = clips["content"].isin(np.concatenate(used) if used else [])
    if leaked.any():
        log.warning(
            "Left out %d clips that the model was fitted on: %s.",
            leaked.sum(),
            some(clips["path"][leaked], 3),
        )
    if leaked.all():
        raise UserError(f"{data.location} has no {split} clip that the model was not fitted on.")
    return clips[~leaked]


class HeldOut(NamedTuple):
    """Clips that a model did not train on. `signers` are those it did, where names can be compared."""

    data: SignData
    clips: pd.DataFrame
    protocol: dict[str, Any]
    signers: list[str] | None


def held_out_clips(model: SignModel, path: Path, split: str, section: Config | None = None) -> HeldOut:
    """The `val` or `test` clips of the own data of the model at `path`, or of the data in `section`."""
    past = model.provenance
    held_out = past["held_out"][split].numpy() if past else np.empty(0)
    if section is None and not len(held_out):
        raise UserError(f"{path} has no {split} clips of its own. Give others with --data.root DIR.")
    data = build_data(section or past["data"], path)
    data.read_for(model.layout, model.recipes)
    own = data.clips[np.isin(_identities(data.clips), held_out)]
    complete = len(held_out) > 0 and np.isin(held_out, _identities(own)).all()
    asked = section is not None and any(section["init_args"][key] for key in ("protocol", "test_signers"))
    if complete and not asked:
        clips, protocol, signers = own, past["split"], past["signers"]
    elif section is None:
        raise UserError(
            f"The {split} clips in {data.location} have changed since {path} was trained. "
            "To score what is there now, give it as --data.root."
        )
    else:
        clips, protocol = _other_clips(data, split, asked, past), {"protocol": "external"}
        # Two datasets may each have an s01, so names are compared only where clips are shared.
        shared = past and data.clips["content"].isin(past["contents"]["train"].numpy()).any()
        signers = past["signers"] if shared else None
    if not set(clips["label"]) & set(model.labels):
        raise UserError(
            f"{data.location} has the labels {some(clips['label'].unique(), 4)}, "
            f"and the model knows none of them: {some(model.labels, 4)}."
        )
    return HeldOut(data, clips, protocol, signers)


def score_checkpoint(
    path: Path, split: str, section: Config | None = None
) -> tuple[dict[str, Any], Predictions]:
    model = SignModel.load_from_checkpoint(path, "cuda" if torch.cuda.is_available() else "cpu")
    data, clips, protocol, signers = held_out_clips(model, path, split, section)
    predictions = predict_clips(model, data, clips)
    facts = {"synthetic": data.synthetic, "skipped": len(data.skipped)}
    return {
        **protocol,
        **facts,
        split: summarise(predictions, signers, model.calibration.threshold),
    }, predictions
