"""One vector a clip, from fixed encoders or from a trained model."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from slrzoo import __version__
from slrzoo.data import SignData
from slrzoo.data.embeddings import Embeddings
from slrzoo.errors import UserError
from slrzoo.models import Classical, SignModel
from slrzoo.models.checkpoint import class_path, trusted_class
from slrzoo.training.config import Config, build_data, build_model
from slrzoo.training.scoring import batches_for, fitted_on
from slrzoo.workers import Executor


@torch.inference_mode()
def embed_clips(model: SignModel, data: SignData, clips: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each block as `[clips, width]`, with NaN for what a clip never shows."""
    order = np.argsort(data.lengths(clips), kind="stable")  # batches of like lengths hold little padding
    blocks: dict[str, np.ndarray] = {}
    batches = batches_for(model, data, clips.iloc[order], "Embedding")
    for start, batch in zip(range(0, len(order), data.batch_size), batches, strict=True):
        for name, values in model.embed_blocks(batch).items():
            if name not in blocks:
                blocks[name] = np.empty((len(order), values.shape[1]), np.float32)
            blocks[name][order[start : start + data.batch_size]] = values.float().cpu().numpy()
    return blocks


def embed(config: Config, checkpoint: Path | None, executor: Executor) -> Embeddings:
    """Every usable clip of the config's data. No split has a say."""
    data = build_data(config["data"])
    data.executor = executor
    if checkpoint:
        model = SignModel.load_from_checkpoint(checkpoint, "cuda" if torch.cuda.is_available() else "cpu")
        if isinstance(model, Classical):
            raise UserError(
                f"{checkpoint} is a classical head, which learns no embedding. Embed with its encoders."
            )
        data.read_for(model.layout, model.recipes)
    elif issubclass(trusted_class(config["model"]["class_path"], SignModel, "The config"), Classical):
        model = build_model(config["model"], data, sorted(set(data.clips["label"])))
    else:
        raise UserError(
            f"The model {config['name']} must be trained before it can embed. Give its run as --ckpt."
        )
    recipe = {
        "slrzoo": __version__,
        "class_path": class_path(type(model)),
        "settings": dict(model.hparams),
        "synthetic": data.synthetic,
        "skipped": data.skipped[["path", "reason"]].to_numpy().tolist(),
    }
    weights = {name: values.cpu().numpy() for name, values in model.state_dict().items()}
    clips = data.clips.assign(encoder_split=fitted_on(model, data.clips))
    return Embeddings(clips, embed_clips(model, data, data.clips), recipe, weights)
