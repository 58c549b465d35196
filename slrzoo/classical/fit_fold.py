"""Fit a classical head on one fold."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from slrzoo.classical.embed import embed_clips
from slrzoo.classical.embeddings import EmbeddedDataset
from slrzoo.classical.model import Classical
from slrzoo.datasets import SignDataset
from slrzoo.errors import UserError
from slrzoo.evaluation.predictions import Predictions

# An SVM's kernel, and its time, grow with the square of the clips.
MAX_CLIPS = 20_000


def check_size(training: pd.DataFrame) -> None:
    if (clips := len(training)) > MAX_CLIPS:
        raise UserError(f"Classical heads fit up to {MAX_CLIPS:,} clips, not {clips:,}. Use a network.")


def _vectors(model: Classical, data: SignDataset, clips: pd.DataFrame) -> np.ndarray:
    vectors = np.hstack(list(embed_clips(model, data, clips).values()))
    vectors[np.isinf(vectors)] = np.nan
    return vectors


def fit_head(model: Classical, data: SignDataset, folder: Path, seed: int, test: bool) -> float:
    """Write `best.ckpt`, and each member's own test predictions. Gives the seconds of fitting."""
    # These load scikit-learn, which a network's run does not need.
    from slrzoo.classical.pipeline import fit_pipeline, member_probabilities
    from slrzoo.classical.tensors import as_tensors

    check_size(train := data.clips_in("train"))
    if isinstance(data, EmbeddedDataset):
        data.refuse_leaks()
        for encoder, part in zip(model.encoders, data.parts, strict=True):
            encoder.load_state_dict({name: torch.from_numpy(values) for name, values in part.weights.items()})
        if traits := data.traits(train.index.to_numpy()):
            model.study_traits(list(train["label"]), traits)
    else:
        model.study(data.training_landmarks())
    began = time.perf_counter()
    targets, signers = pd.Index(model.labels).get_indexer(train["label"]), train["signer"].to_numpy()
    pipeline = fit_pipeline(
        model.hparams, _vectors(model, data, train), targets, signers, seed, torch.get_num_threads()
    )
    seconds = time.perf_counter() - began
    if test and len(clips := data.clips_in("test")):
        for name, probabilities in member_probabilities(pipeline, _vectors(model, data, clips)).items():
            Predictions(clips, model.labels, probabilities).save(folder / "members" / name)
    model.set_fitted(as_tensors(pipeline))
    model.save(folder / "best.ckpt")
    return seconds
