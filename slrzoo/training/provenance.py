"""What a model records of its data, and its calibration on that data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import torch

from slrzoo.datasets import SignDataset
from slrzoo.datasets.lineage import Lineage
from slrzoo.errors import UserError
from slrzoo.evaluation.calibration import calibrate, tempered
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.scoring import placements, run_on_clips
from slrzoo.models import SignModel, TorchRecognizer
from slrzoo.runtime import Calibration
from slrzoo.runtime.reference import teaching_reference
from slrzoo.runtime.sequences import sequence_statistics


def provenance(section: Mapping[str, Any] | None, dataset: SignDataset, licence: list[str]) -> dict[str, Any]:
    """What a checkpoint needs to find its held-out clips again, and to know its training clips anywhere.

    `section` is the config's `data`.
    """
    train, val = (dataset.fitted_clips(split) for split in ("train", "val"))
    own = Lineage(dataset.identities(train), dataset.identities(val), tuple(train["signer"].unique()))
    split = {
        "protocol": dataset.splitter.protocol,
        "fold": dataset.corpus.split_settings.fold,
        "folds": len(dataset.splitter),
        "left_out_as_seen": len(dataset.clips_in("seen")),
    }
    return {
        "data": section,
        "split": split,
        "lineage": (own + dataset.inherited).to_dict(),
        "held_out": {name: torch.tensor(placements(dataset.clips_in(name))) for name in ("val", "test")},
        "licence": licence,
        "statistics": {"sequences": sequence_statistics(train)},
    }


def calibrate_model(model: SignModel, dataset: SignDataset, clips: pd.DataFrame) -> None:
    """Set the model's temperature and threshold from held-out clips, and note its answers for `teach`."""
    model.calibration = Calibration()
    if not len(clips):
        return
    outputs = run_on_clips(TorchRecognizer(model), model.reads, dataset, clips)
    predictions = Predictions(clips, model.labels, outputs["probabilities"])
    model.calibration = calibrate(predictions)
    probabilities = tempered(predictions, model.calibration.temperature).probabilities
    reference = teaching_reference(outputs["embedding"], probabilities, predictions.targets)
    model.provenance.setdefault("statistics", {})["reference"] = reference


def calibrate_in_place(model: SignModel, dataset: SignDataset) -> None:
    """For a model that was trained outside `fit`. It keeps what it had recorded of earlier data."""
    if (clips := dataset.clips_in("val")).empty:
        raise UserError(
            "Calibration needs validation clips, and this split has none. Raise `data.val_fraction`."
        )
    earlier, was_training = Lineage.from_provenance(model.provenance), model.training
    model.recipes.setdefault("landmarks", dataset.recipes["landmarks"])
    model.provenance |= provenance(None, dataset, model.provenance.get("licence", []))
    model.provenance["lineage"] = (Lineage.from_provenance(model.provenance) + earlier).to_dict()
    calibrate_model(model, dataset, clips)
    model.train(was_training)
