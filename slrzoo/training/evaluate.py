"""Score a stored model, as `slrzoo test` does."""

from pathlib import Path
from typing import Any, NamedTuple

from slrzoo.datasets import SignDataset
from slrzoo.datasets.lineage import Lineage
from slrzoo.devices import default_device
from slrzoo.errors import UserError, some
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.scoring import HeldOut, every_point, other_clips, own_clips, predict_clips
from slrzoo.evaluation.summary import summarise
from slrzoo.evaluation.word_errors import score_recordings
from slrzoo.extract.reads import Reads
from slrzoo.loading import PRETRAINED, load
from slrzoo.models import SignModel, TorchRecognizer
from slrzoo.models.checkpoint import read_checkpoint
from slrzoo.runtime import Recognizer
from slrzoo.training.config import Config, build_data


class Examined(NamedTuple):
    model: Recognizer
    reads: Reads
    dataset: SignDataset
    held_out: HeldOut


def _exported_lineage(path: Path, model: Recognizer) -> Lineage:
    if not model.fitted_on:
        raise UserError(f"{path} does not record its training clips. Score its run folder or checkpoint.")
    lineage = Lineage.from_json(model.fitted_on)
    # An ONNX file holds hashes alone. If it began as a shipped model, that one's checkpoint knows copies too.
    for entry in PRETRAINED.values():
        shipped = Lineage.from_provenance(read_checkpoint(entry.file(".ckpt"))["slrzoo"]["provenance"])
        if set(shipped.train["content"]) <= set(lineage.train["content"]):
            lineage += shipped
    return lineage


def examine(path: Path, split: str, section: Config | None = None) -> Examined:
    """The model at `path`, with the `val` or `test` clips of its own data or of the data in `section`."""
    past: dict[str, Any] = {}
    if path.suffix.lower() == ".onnx":
        model = load(path)
        reads, lineage = every_point(model), _exported_lineage(path, model)
    else:
        module = SignModel.load_from_checkpoint(path, default_device())
        model, reads, past = TorchRecognizer(module), module.reads, module.provenance
        lineage = Lineage.from_provenance(past)
    if section is None and not (past.get("data") and len(past["held_out"][split])):
        raise UserError(f"{path} has no {split} clips of its own. Give others with `data.root DIR`.")
    dataset = build_data(section or past["data"], path).open(reads)
    asked = section is not None and dataset.corpus.split_settings.protocol
    held_out = None if asked else own_clips(past, dataset, split)
    if held_out is None and section is None:
        raise UserError(
            f"The {split} clips in {dataset.corpus.location} have changed since {path} was trained. "
            "To score what is there now, give it as `data.root`."
        )
    held_out = held_out or other_clips(lineage, dataset, split)
    if not set(labels := held_out.clips["label"].unique()) & set(model.labels):
        raise UserError(
            f"{dataset.corpus.location} has the labels {some(labels, 4)}, "
            f"and the model knows none of them: {some(model.labels, 4)}."
        )
    return Examined(model, reads, dataset, held_out)


def score_model(path: Path, split: str, section: Config | None = None) -> tuple[dict[str, Any], Predictions]:
    model, reads, dataset, (clips, facts, signers) = examine(path, split, section)
    predictions = predict_clips(model, reads, dataset, clips)
    facts = {**facts, "synthetic": dataset.synthetic, "skipped": len(dataset.skipped)}
    scores, cuts = summarise(predictions, signers, model.threshold), dataset.clips
    sources = [dataset.corpus.sources[row] for row in cuts.index]
    if whole := score_recordings(model, cuts, sources, cuts.index.isin(clips.index), dataset.corpus.aspect):
        scores["recordings"] = whole
    return facts | {split: scores}, predictions
