"""Start a run from a trained model."""

import logging

import pandas as pd
import torch
from torch.nn import functional

from slrzoo.datasets import SignDataset
from slrzoo.datasets.lineage import Lineage
from slrzoo.errors import UserError, some
from slrzoo.evaluation.scoring import run_on_clips
from slrzoo.loading import is_shipped, model_file
from slrzoo.models import SignModel, TorchRecognizer
from slrzoo.nn.heads import CosineClassifier

log = logging.getLogger(__name__)
# A new class starts from the mean embedding of at most so many of its clips.
_EXAMPLES = 16


def starting_model(init: str) -> tuple[SignModel, Lineage]:
    """The model to fine-tune, and the clips and signers that it has seen."""
    model = SignModel.load_from_checkpoint(path := model_file(init))
    lineage = Lineage.from_provenance(model.provenance)
    return model, lineage.as_public() if is_shipped(path) else lineage


def _say_what_changes(source: SignModel, dataset: SignDataset) -> None:
    seen, labels = dataset.clips_in("seen"), set(dataset.labels)
    if len(seen) and dataset.clips_in("test").empty and dataset.splitter.protocol != "all":
        raise UserError(
            f"The `init` model was fitted on all the test clips ({some(seen['path'], 3)}), "
            "so no honest score is possible. Use its own split, or `data.protocol all`."
        )
    if len(seen):
        examples = some(seen["path"], 3)
        log.warning(
            "Left out %d held-out clips that the `init` model was fitted on: %s.", len(seen), examples
        )
    log.info(
        "Fine-tuning. The model knows %d of the %d labels.", len(labels & set(source.labels)), len(labels)
    )
    if lost := [label for label in source.labels if label not in labels]:
        log.warning(
            "The new model will know only the %d signs of this data, and forget the other %d (%s). "
            "To add signs and keep the old ones, use `slrzoo teach`.",
            len(labels),
            len(lost),
            some(lost, 3),
        )


def take_weights(model: SignModel, source: SignModel, dataset: SignDataset) -> None:
    """All of them. Labels that both know keep their part of the classifier."""
    _say_what_changes(source, dataset)
    new = [label for label in model.labels if label not in source.labels]
    size = source.classifier.weight.norm(dim=1).mean()
    source.reset_head(model.labels)
    try:
        model.load_state_dict(source.state_dict())
    except RuntimeError as error:
        raise UserError("These `model` settings do not fit the weights of the `init` model.") from error
    if new and isinstance(model.classifier, CosineClassifier):
        clips = dataset.clips_in("train")
        clips = clips[clips["label"].isin(new)].groupby("label").head(_EXAMPLES)
        embeddings = run_on_clips(TorchRecognizer(model), model.reads, dataset, clips)["embedding"]
        means = pd.DataFrame(embeddings).groupby(clips["label"].to_numpy()).mean()
        rows = pd.Index(model.labels).get_indexer(means.index)
        model.classifier.weight.data[rows] = size.detach() * functional.normalize(
            torch.tensor(means.to_numpy(), dtype=size.dtype)
        )
        model.train()
