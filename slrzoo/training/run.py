"""One training run, from a config to its folder."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import seed_everything
from pytorch_lightning.utilities.rank_zero import rank_zero_only

from slrzoo.classical import Classical
from slrzoo.classical.embeddings import EmbeddedDataset
from slrzoo.classical.fit_fold import fit_head
from slrzoo.data import SignData
from slrzoo.data.batches import ClipBatches
from slrzoo.datasets import SignDataset
from slrzoo.datasets.lineage import Lineage
from slrzoo.errors import UserError
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.report import write_run_report
from slrzoo.evaluation.scoring import predict_clips
from slrzoo.evaluation.summary import summarise
from slrzoo.extract.reads import Reads
from slrzoo.io.files import write_json
from slrzoo.io.tables import write_frame, write_table
from slrzoo.models import SignModel, TorchRecognizer
from slrzoo.training.callbacks import Epoch, RunRecorder
from slrzoo.training.config import Config, build_data, build_model, extracting_what_is_read, flat_config
from slrzoo.training.fine_tune import starting_model, take_weights
from slrzoo.training.output_lock import claimed
from slrzoo.training.provenance import calibrate_model, provenance
from slrzoo.training.run_folder import FORMAT, check_folder, read_result, write_inputs
from slrzoo.training.tracking import Tracking
from slrzoo.training.trainer import build_trainer, without_advice
from slrzoo.workers import Executor

log = logging.getLogger(__name__)
# With no more clips a sign than this, each one that is held out is missed, and a pretrained encoder helps.
FEW_CLIPS = 5


def open_data(
    config: Config, executor: Executor | None = None, resumed: SignModel | None = None
) -> tuple[SignData, SignModel | None]:
    """The run's DataModule, with the model to fine-tune, if any. That model decides the layout."""
    data = build_data(extracting_what_is_read(config)["data"])
    source, seen = starting_model(config["init"]) if config["init"] else (None, None)
    reads = resumed.reads if resumed else Reads(source.layout, source.points) if source else None
    data.dataset = data.open(reads, executor, seen)
    return data, source


def fit(
    config: Config,
    folder: Path,
    resume: bool = False,
    tracking: Tracking | None = None,
    *,
    test: bool = True,
    stop_when: Callable[[list[Epoch]], bool] | None = None,
    executor: Executor | None = None,
) -> dict[str, Any] | None:
    """Train, test the best weights once and write the run folder. Gives what `metrics.json` holds.

    Without `test`, only validation clips are scored. `stop_when` sees the curves after each epoch, and
    `executor` extracts what the cache lacks. Under DDP all processes but the first get None.
    """
    first = getattr(rank_zero_only, "rank", 0) == 0
    with ExitStack() as stack:
        if first:
            stack.enter_context(claimed(folder))
            check_folder(folder, config, resume)
            if finished := read_result(folder):
                return finished
        last = folder / "last.ckpt" if resume and (folder / "last.ckpt").exists() else None
        resumed = SignModel.load_from_checkpoint(last) if last else None
        data, source = open_data(config, executor, resumed)
        dataset = data.dataset
        seed_everything(config["seed_everything"], verbose=False)
        model = build_model(config["model"], dataset)
        licence = [*(source.provenance.get("licence", []) if source else []), *dataset.licence]
        model.provenance = provenance(
            extracting_what_is_read(config)["data"], dataset, [*dict.fromkeys(licence)]
        )
        if source:
            take_weights(model, source, dataset)
        dataset.extract_streams(model.reads)
        recorder = RunRecorder(folder, stop_when, len(dataset.clips_in("val")))
        trainer = None if isinstance(model, Classical) else build_trainer(config, recorder)
        if resumed and not _same_clips(resumed, model):
            raise UserError(f"The data has changed since {folder} was started, so the run cannot go on.")
        run_log = None
        if first:
            if tracking:
                settings = {
                    **flat_config(config),
                    "protocol": dataset.splitter.protocol,
                    "fold": data.split_settings.fold,
                }
                run_log = stack.enter_context(tracking.start(folder, settings))
                recorder.on_epoch = run_log.curves
            write_inputs(folder, config, dataset)
            _announce(config, dataset)
        if trainer:
            with without_advice():
                trainer.fit(model, datamodule=data, ckpt_path=last)
            if not trainer.is_global_zero:
                return None
            if not recorder.history:
                raise UserError("No epoch was trained. Check `trainer.max_epochs` and `trainer.max_steps`.")
        elif isinstance(model, Classical):
            recorder.seconds = fit_head(model, dataset, folder, config["seed_everything"], test)
        device = trainer.strategy.root_device if trainer else "cpu"
        best = SignModel.load_from_checkpoint(folder / "best.ckpt", device)
        result, predictions = _score(config, folder, best, dataset, recorder, test)
        if run_log:
            run_log.curves(recorder.history)
            run_log.results(result, predictions)
            if tracking and tracking.checkpoints:
                run_log.checkpoint(folder / "best.ckpt")
        write_json(folder / "metrics.json", result)
        return result


def _same_clips(then: SignModel, now: SignModel) -> bool:
    held_out = [{name: c.tolist() for name, c in m.provenance["held_out"].items()} for m in (then, now)]
    trained = [set(Lineage.from_provenance(m.provenance).train["content"]) for m in (then, now)]
    return held_out[0] == held_out[1] and trained[0] == trained[1] and then.labels == now.labels


def _announce(config: Config, dataset: SignDataset) -> None:
    sizes = {split: len(dataset.clips_in(split)) for split in ("train", "val", "test")}
    counts = ", ".join(f"{size} {split}" for split, size in sizes.items())
    protocol, classes = dataset.splitter.protocol, len(dataset.labels)
    log.info("Training %s on %d classes, protocol %s: %s clips.", config["name"], classes, protocol, counts)
    if dataset.corpus.split_settings.shots:
        return
    if copies := len(dataset.clips_in("unused")):
        log.info("%d copies of held-out clips are not trained on.", copies)
    if dataset.clips["label"].value_counts().median() > FEW_CLIPS:
        return
    if held_out := sizes["val"] + sizes["test"]:
        log.warning(
            "Clips are few, and %d of the %d are held out for the score and calibration. "
            "To learn from them all, with no score, set `data.protocol all` and `data.val_fraction 0`.",
            held_out,
            len(dataset.clips),
        )
    else:
        log.warning(
            "Clips are few and all of them train, so there is no score, and no answer is marked sure."
        )
    if not config["init"] and dataset.layout.fingered_hands:
        log.warning(
            "With so few clips a sign, `init wlasl2000` or `slrzoo teach wlasl2000` does much better. "
            "That model is for non-commercial use."
        )


def _score(
    config: Config, folder: Path, model: SignModel, dataset: SignDataset, recorder: RunRecorder, test: bool
) -> tuple[dict[str, Any], Predictions | None]:
    calibrate_model(model, dataset, dataset.clips_in("val"))
    model.save(folder / "best.ckpt")
    held_out = {
        split: predict_clips(TorchRecognizer(model), model.reads, dataset, clips)
        for split in ("val", "test")[: 1 + test]
        if len(clips := dataset.clips_in(split))
    }
    result = {
        "format": FORMAT,
        "model": config["name"],
        "seed": config["seed_everything"],
        **model.provenance["split"],
        "synthetic": dataset.synthetic,
        "skipped": len(dataset.skipped),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "train_seconds": round(recorder.seconds, 2),
        "best_epoch": recorder.best_epoch,
        "calibration": model.calibration._asdict(),
    }
    signers = Lineage.from_provenance(model.provenance).signers_among(dataset.identities(dataset.clips))
    result |= {split: summarise(own, signers, model.calibration.threshold) for split, own in held_out.items()}
    predictions = held_out.get("test") or held_out.get("val")
    if predictions and "test" in result:
        predictions.save(folder)
    with torch.inference_mode():
        shown = predictions.clips if predictions else dataset.clips_in("train")
        batches = ClipBatches(dataset, shown, model.reads, model.labels)
        explanations = model.explain(batches.in_order(8, model.device, "Explaining"))
    if shares := [(title, *item) for title, named in explanations.items() for item in named.items()]:
        write_table(folder / "explanations.csv", ("table", "name", "share"), shares)
    if recorder.history:
        write_frame(folder / "history.csv", pd.DataFrame(recorder.history))
    played = None if isinstance(dataset, EmbeddedDataset) else dataset
    write_run_report(
        folder, result, recorder.history, predictions, dataset.skipped, explanations, dataset=played
    )
    return result, predictions
