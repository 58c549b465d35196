"""A classical head on every fold of a protocol, and then on all clips, for `predict`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slrzoo.classical import Classical, EmbeddedClips
from slrzoo.classical.fit_fold import check_size
from slrzoo.datasets import SignDataset
from slrzoo.errors import UserError
from slrzoo.evaluation.calibration import typical
from slrzoo.evaluation.leaderboard import Entry, Leaderboard
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.report import write_run_report
from slrzoo.evaluation.summary import summarise
from slrzoo.io.files import digest, file_hash, write_json
from slrzoo.io.tables import write_frame
from slrzoo.models.checkpoint import copy_calibrated
from slrzoo.runtime import Calibration
from slrzoo.training.config import Config, build_data, build_model, flat_config, with_data, write_config
from slrzoo.training.jobs import (
    RunJob,
    agree_with_plan,
    require_test_clips,
    settings_key,
    split_key,
)
from slrzoo.training.output_lock import claimed
from slrzoo.training.run_folder import refuse_finished, split_table, write_inputs
from slrzoo.training.runner import Runner

log = logging.getLogger(__name__)


def _members(
    name: str, folders: Sequence[Path], results: list[dict[str, Any]], pooled: Predictions
) -> list[Entry]:
    """The ensemble and its members. A stacked model that only some folds chose is not compared."""
    entries = [Entry(name, [pooled], results)]
    names = [{path.name: path for path in sorted(folder.glob("members/*"))} for folder in folders]
    for member in [member for member in names[0] if all(member in others for others in names)]:
        folds = [Predictions.load(paths[member]) for paths in names]
        own = [{**r, "test": r["test"] | fold.scores()} for r, fold in zip(results, folds, strict=True)]
        entries.append(Entry(member, [Predictions.pooled(folds)], own))
    return entries


def _pool(
    config: Config, folder: Path, jobs: Sequence[RunJob], results: list[dict[str, Any]], data: SignDataset
) -> tuple[dict[str, Any], Predictions, Leaderboard]:
    folders = [job.folder for job in jobs]
    pooled = Predictions.pooled(list(map(Predictions.load, folders)))
    board = Leaderboard(data.splitter.protocol, _members(config["name"], folders, results, pooled))
    calibrations = [Calibration(**r["calibration"]) for r in results]
    thresholds = np.repeat([c.threshold for c in calibrations], [r["test"]["clips"] for r in results])
    scores = summarise(pooled, [] if board.seen == 0 else None, thresholds)
    scores["clips_of_seen_signers"] = board.seen
    scores["classes_not_trained"] = sorted(
        {name for r in results for name in r["test"]["classes_not_trained"]}
    )
    result = {key: value for key, value in results[0].items() if key not in ("fold", "val")}
    result |= {"test": scores, "train_seconds": round(sum(r["train_seconds"] for r in results), 2)}
    result["calibration"] = typical(calibrations)._asdict()
    if all("val" in r for r in results):
        result["val_top1_by_fold"] = [r["val"]["top1"] for r in results]
    pooled.save(folder)
    write_frame(
        folder / "leaderboard.csv", board.table.drop(columns=["parameters", "train_seconds", "onnx_ms"])
    )
    write_run_report(folder, result, [], pooled, data.skipped, board=board)
    return result, pooled, board


def heads(config: Config, folder: Path, runner: Runner) -> tuple[dict[str, Any], Leaderboard | None]:
    """Gives what `metrics.json` holds: the scores of the pooled held-out predictions."""
    files, folder = build_data(config["data"]), folder.absolute()
    if not isinstance(files, EmbeddedClips):
        raise UserError("The embedding files hold the clips. Give the dataset's preset to `slrzoo embed`.")
    with claimed(folder):
        refuse_finished(folder)
        data = files.open()
        if not isinstance(build_model(config["model"], data), Classical):
            raise UserError(f"{config['name']} is no classical head. See `slrzoo list heads`.")
        check_size(data.clips)  # the final fit takes them all
        data.refuse_leaks()
        if data.splitter.protocol != "all":
            require_test_clips(data)
        keys = {
            "settings": settings_key(config),
            "splits": split_key(data),
            "embeddings": digest(list(map(file_hash, files.files))),
        }
        plan = agree_with_plan(folder / "heads.json", keys)
        runner = runner.in_group(plan["group"])
        write_config(folder / "config.yaml", config)
        folds = [
            runner.job(f"{config['name']} fold {n}", with_data(config, fold=n), folder / "folds" / str(n))
            for n in range(len(data.splitter) * (data.splitter.protocol != "all"))
        ]
        everything = with_data(config, protocol="all", fold=0, test_signers=None, val_fraction=0.0)
        jobs, results = (
            [*folds, RunJob("all clips", everything, folder / "folds" / "all", runner.threads)],
            [],
        )
        runner = runner.suited_to([job.config for job in jobs], data)
        for job, outcome in zip(jobs, runner.run(jobs), strict=True):
            if isinstance(outcome, str):
                raise UserError(f"Fitting {job.title} failed: {outcome}")
            results.append(outcome)
            log.info("[%d/%d] Fitted %s.", len(results), len(jobs), job.title)

        tables = [split_table(data, data.splitter.split(n)).assign(fold=n) for n in range(len(data.splitter))]
        write_inputs(folder, config, data, pd.concat(tables))
        result, board = results[-1], None
        if folds:
            result, pooled, board = _pool(config, folder, folds, results[:-1], data)
            if runner.tracking:
                with runner.tracking.summary(folder, flat_config(config)) as run_log:
                    run_log.results(result, pooled)
                    run_log.table("leaderboard", board.table)
        else:
            write_run_report(folder, result, [], None, data.skipped)
        calibration = Calibration(**result["calibration"])
        copy_calibrated(jobs[-1].folder / "best.ckpt", folder / "best.ckpt", calibration)
        write_json(folder / "metrics.json", result)
        return result, board
