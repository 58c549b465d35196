"""Start a run from a trained model's weights."""

import logging

import torch

from slrzoo.data import SignData
from slrzoo.errors import UserError, some
from slrzoo.models import SignModel
from slrzoo.training.scoring import fitted_on

log = logging.getLogger(__name__)


def take_weights(model: SignModel, source: SignModel, data: SignData) -> None:
    """All of them. The classifier is new but for the labels that both know."""
    tested = data.clips_in("test")
    if (leaked := fitted_on(source, tested) != "").any():
        raise UserError(
            f"The --init model was fitted on {leaked.sum()} of the test clips "
            f"({some(tested['path'][leaked], 3)}), so the score would be too high. Use its own split."
        )
    weights, theirs = model.state_dict(), source.state_dict()
    shared = [label for label in model.labels if label in source.labels]
    for name, own in weights.items():
        if name.startswith("classifier.") and own.shape[1:] == theirs[name].shape[1:]:
            own[[model.labels.index(label) for label in shared]] = theirs[name][
                list(map(source.labels.index, shared))
            ]
        elif name in theirs and theirs[name].shape == own.shape:
            own.copy_(theirs[name])
        else:
            raise UserError(f"These --model settings do not fit the weights of the --init model, at {name}.")
    log.info("Fine-tuning. The model knows %d of the %d labels already.", len(shared), len(model.labels))
    # What the first model learnt from is no fair test of this one either.
    for split, contents in source.provenance.get("contents", {}).items():
        model.provenance["contents"][split] = torch.cat([model.provenance["contents"][split], contents])
