"""One vector a clip, from fixed encoders or from a trained model."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import torch

from slrzoo.classical.embeddings import Embeddings
from slrzoo.data.batches import ClipBatches
from slrzoo.datasets import SignDataset
from slrzoo.datasets.lineage import Lineage
from slrzoo.evaluation.scoring import own_clips
from slrzoo.extract.streams import CROPS
from slrzoo.models import SignModel
from slrzoo.models.checkpoint import class_path
from slrzoo.models.traits import traits_of

_BATCH = 64


@torch.inference_mode()
def embed_clips(model: SignModel, dataset: SignDataset, clips: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each block as `[clips, width]`, with NaN for what a clip never shows."""
    order = np.argsort(dataset.lengths(clips), kind="stable")  # batches of like lengths hold little padding
    blocks: dict[str, np.ndarray] = {}
    size = _BATCH // 8 if CROPS.keys() & set(model.inputs) else _BATCH
    batches = ClipBatches(dataset, clips.iloc[order], model.reads, model.labels)
    for number, batch in enumerate(batches.in_order(size, model.eval().device, "Embedding")):
        for name, values in model.embed_blocks(batch).items():
            if name not in blocks:
                blocks[name] = np.empty((len(order), values.shape[1]), np.float32)
            blocks[name][order[number * size : (number + 1) * size]] = values.float().cpu().numpy()
    return blocks


def embed(model: SignModel, dataset: SignDataset) -> Embeddings:
    """Every usable clip of the dataset. No split has a say."""
    clips, lineage = dataset.clips, Lineage.from_provenance(model.provenance)
    identities = dataset.identities(clips)
    recipe = {
        "slrzoo": version("slrzoo"),
        "class_path": class_path(type(model)),
        "settings": dict(model.hparams),
        "synthetic": dataset.synthetic,
        "skipped": dataset.skipped[["path", "reason"]].to_numpy().tolist(),
        "lineage": Lineage(lineage.train, lineage.val, tuple(lineage.signers_among(identities))).to_dict(),
        "licence": model.provenance.get("licence", []),
    }
    clips = clips.assign(encoder_split=lineage.fitted_on(identities))
    # A run of format 1 may have had copies on both sides of its split. Its test clips stay test clips.
    if tested := own_clips(model.provenance, dataset, "test"):
        clips.loc[tested.clips.index, "encoder_split"] = ""
    weights = {name: values.cpu().numpy() for name, values in model.state_dict().items()}
    points = np.arange(len(dataset.layout))
    _, traits = traits_of(
        dataset.layout,
        (("", dataset.store.gather(row, points)[0]) for row in clips.index.to_numpy()[:, None]),
    )
    return Embeddings(clips, identities, embed_clips(model, dataset, dataset.clips), recipe, weights, traits)
