"""One training run, from a config to its folder."""

import json
import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import seed_everything
from pytorch_lightning.utilities.rank_zero import rank_zero_only

from slrzoo.data import SignData
from slrzoo.errors import UserError, check_format, some
from slrzoo.evaluation.calibration import calibrate
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.report import write_run_report
from slrzoo.evaluation.summary import summarise
from slrzoo.io.files import write_json
from slrzoo.io.tables import read_table, write_frame, write_table
from slrzoo.loading import model_file
from slrzoo.models import Classical, SignModel
from slrzoo.models.checkpoint import copy_calibrated
from slrzoo.presets import read_yaml
from slrzoo.runtime import Calibration
from slrzoo.training.callbacks import Epoch, RunRecorder
from slrzoo.training.config import Config, build_data, build_model, flat_config, write_config
from slrzoo.training.fine_tune import take_weights
from slrzoo.training.head_run import fit_head
from slrzoo.training.output_lock import claimed
from slrzoo.training.scoring import batches_for, predict_clips, provenance
from slrzoo.training.tracking import Tracking
from slrzoo.training.trainer import build_trainer, without_advice
from slrzoo.workers import Executor

FORMAT = 1
RUN_FILES = (
    "config.yaml",
    "splits.csv",
    "best.ckpt",
    "last.ckpt",
    "predictions.csv",
    "report.html",
    "history.csv",
    "skipped.csv",
    "explanations.csv",
    "members",
    "probabilities.npz",
)
# What may differ when a run goes on, perhaps on another machine.
_FREE = {
    "name",
    "data.root",
    "data.num_workers",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.strategy",
}
log = logging.getLogger(__name__)


def read_result(folder: Path) -> dict[str, Any] | None:
    """The metrics of a finished run. They are written last, so an unfinished run has none."""
    if not (folder / "metrics.json").exists():
        return None
    result: dict[str, Any] = json.loads((folder / "metrics.json").read_bytes())
    check_format(folder, result.get("format"), FORMAT)
    return result


def read_history(folder: Path) -> list[Epoch]:
    if not (folder / "history.csv").exists():  # a classical head has no epochs
        return []
    table = read_table(folder / "history.csv", ["epoch"])
    return [
        {name: float(cell) for name, cell in zip(table.header, row, strict=True) if cell}
        for row in table.rows
    ]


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
            _check_folder(folder, config, resume)
            if finished := read_result(folder):
                return finished
        data = build_data(config["data"])
        data.executor = executor or data.executor
        source = config["init"] and SignModel.load_from_checkpoint(model_file(config["init"]))
        if source:
            data.read_in(source.layout)
        seed_everything(config["seed_everything"], verbose=False)
        model = build_model(config["model"], data)
        model.provenance = provenance(config["data"], data)
        if source:
            take_weights(model, source, data)
        data.prepare_streams(model)
        recorder = RunRecorder(folder, stop_when)
        trainer = None if isinstance(model, Classical) else build_trainer(config, recorder)
        last = folder / "last.ckpt" if resume and (folder / "last.ckpt").exists() else None
        if last:
            _check_same_clips(last, model)
        run_log = None
        if first:
            if tracking:
                settings = {**flat_config(config), "protocol": data.protocol, "fold": data.fold}
                run_log = stack.enter_context(tracking.start(folder, settings))
                recorder.on_epoch = run_log.curves
            _write_inputs(folder, config, data)
        if trainer:
            with without_advice():
                trainer.fit(model, datamodule=data, ckpt_path=last)
            if not trainer.is_global_zero:
                return None
            if not recorder.history:
                raise UserError("No epoch was trained. Check --trainer.max_epochs and --trainer.max_steps.")
        elif isinstance(model, Classical):
            recorder.seconds = fit_head(model, data, folder, config["seed_everything"], test)
        device = trainer.strategy.root_device if trainer else "cpu"
        best = SignModel.load_from_checkpoint(folder / "best.ckpt", device)
        result, predictions = _score(config, folder, best, data, recorder, test)
        if run_log:
            run_log.curves(recorder.history)
            run_log.results(result, predictions)
            if tracking and tracking.checkpoints:
                run_log.checkpoint(folder / "best.ckpt")
        write_json(folder / "metrics.json", result)
        return result


def _check_folder(folder: Path, config: Config, resume: bool) -> None:
    if not (resume and (folder / "config.yaml").exists()):
        if (folder / "metrics.json").exists():
            raise UserError(
                f"{folder} holds a finished run, which is never overwritten. Choose another --out."
            )
        if taken := [name for name in RUN_FILES if (folder / name).exists()]:
            raise UserError(
                f"{folder} already holds {some(taken)}. Add --resume to go on, or choose another --out."
            )
    else:
        then, now = flat_config(read_yaml(folder / "config.yaml")), flat_config(config)
        if changed := [key for key in {**then, **now} if then.get(key) != now.get(key) and key not in _FREE]:
            raise UserError(f"{folder} was started with another {some(changed)}. Resume it as it was.")


def _check_same_clips(last: Path, model: SignModel) -> None:
    then = SignModel.load_from_checkpoint(last)
    clips = [{name: c.tolist() for name, c in m.provenance["contents"].items()} for m in (then, model)]
    if clips[0] != clips[1] or then.labels != model.labels:
        raise UserError(f"The data has changed since {last.parent} was started, so the run cannot go on.")


def split_table(data: SignData, split: Any) -> pd.DataFrame:
    unset = [name for name in ("start", "end") if data.clips[name].isna().all()]
    return data.clips.assign(split=split).drop(columns=["content", *unset])


def _write_inputs(folder: Path, config: Config, data: SignData) -> None:
    write_config(folder / "config.yaml", config)
    write_frame(folder / "splits.csv", split_table(data, data.splits["split"]))
    if len(data.skipped):
        write_frame(folder / "skipped.csv", data.skipped[["path", "reason"]])
    sizes = ", ".join(f"{len(data.clips_in(split))} {split}" for split in ("train", "val", "test"))
    log.info(
        "Training %s on %d classes, protocol %s: %s clips.",
        config["name"],
        len(data.labels),
        data.protocol,
        sizes,
    )


def _calibrate(checkpoint: Path, model: SignModel, data: SignData) -> Predictions | None:
    """Calibrate the model and its checkpoint. Gives its validation predictions."""
    if not len(clips := data.clips_in("val")):
        return None
    model.calibration = Calibration()  # a run may have been killed just after this step
    model.calibration = calibrate(predict_clips(model, data, clips))
    copy_calibrated(checkpoint, checkpoint, model.calibration)
    return predict_clips(model, data, clips)


def _score(
    config: Config, folder: Path, model: SignModel, data: SignData, recorder: RunRecorder, test: bool
) -> tuple[dict[str, Any], Predictions | None]:
    held_out = {"val": _calibrate(folder / "best.ckpt", model, data)}
    if test and len(clips := data.clips_in("test")):
        held_out["test"] = predict_clips(model, data, clips)
    result = {
        "format": FORMAT,
        "model": config["name"],
        "seed": config["seed_everything"],
        **model.provenance["split"],
        "synthetic": data.synthetic,
        "skipped": len(data.skipped),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "train_seconds": round(recorder.seconds, 2),
        "best_epoch": recorder.best_epoch,
        "calibration": model.calibration._asdict(),
    }
    for split, own in held_out.items():
        if own:
            result[split] = summarise(own, model.provenance["signers"], model.calibration.threshold)
    predictions = held_out.get("test") or held_out["val"]
    if predictions and "test" in result:
        predictions.save(folder)
    with torch.inference_mode():
        shown = predictions.clips if predictions else data.clips_in("train")
        explanations = model.explain(batches_for(model, data, shown, "Explaining"))
    if shares := [(title, *item) for title, named in explanations.items() for item in named.items()]:
        write_table(folder / "explanations.csv", ("table", "name", "share"), shares)
    if recorder.history:
        write_frame(folder / "history.csv", pd.DataFrame(recorder.history))
    write_run_report(folder, result, recorder.history, predictions, data.skipped, explanations)
    return result, predictions
