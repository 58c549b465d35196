"""Models x folds x seeds on identical splits."""

import logging
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from slrzoo.datasets import SignDataset
from slrzoo.errors import UserError, require_range
from slrzoo.evaluation.leaderboard import Entry, Leaderboard
from slrzoo.evaluation.predictions import METRICS, Predictions
from slrzoo.evaluation.report import write_benchmark_report
from slrzoo.export.latency import onnx_latency
from slrzoo.io.files import digest
from slrzoo.io.tables import write_frame, write_table
from slrzoo.training.config import Config, build_model, extracting_what_is_read, with_data
from slrzoo.training.jobs import RunJob, agree_with_plan, require_test_clips, settings_key, split_key
from slrzoo.training.output_lock import claimed
from slrzoo.training.run import open_data
from slrzoo.training.runner import Runner
from slrzoo.training.tracking import Tracking
from slrzoo.workers import Executor

log = logging.getLogger(__name__)


class _Run(NamedTuple):
    model: str
    protocol: str
    fold: int
    seed: int


@dataclass
class BenchmarkResult:
    folder: Path
    boards: list[Leaderboard]
    failures: pd.DataFrame


def folder_name(model: str) -> str:
    """A name that is no plain word gets a hash, so that it is never a path and never collides."""
    plain = re.sub(r"[^a-z0-9_]+", "-", model.lower()).strip("-")
    return model if plain == model else f"{plain[:60]}-{digest(model)[:6]}"


def _prepare(configs: Mapping[str, Config], protocol: str | None, extractor: Executor) -> SignDataset:
    """Extract once for all runs, and make sure that every competitor gets the same splits."""
    distinct: dict[str, SignDataset] = {}
    datasets = {}
    for name, config in configs.items():
        config = extracting_what_is_read(with_data(config, protocol=protocol) if protocol else config)
        if (
            key := digest(config["init"], with_data(config, batch_size=0, min_batches=0)["data"])
        ) not in distinct:
            distinct[key] = open_data(config, extractor)[0].dataset
        datasets[name] = distinct[key]
    first_name, first = next(iter(datasets.items()))
    require_test_clips(first)
    for name, dataset in datasets.items():
        _ = dataset.labels
        if dataset is not first and split_key(dataset, False) != split_key(first, False):
            raise UserError(f"'{name}' and '{first_name}' have different splits, so they cannot be compared.")
    for name, dataset in datasets.items():
        with suppress(UserError):  # that model's own runs will say so
            dataset.extract_streams(build_model(configs[name]["model"], dataset).reads)
    return first


def benchmark(
    configs: Mapping[str, Config],
    folder: Path,
    protocols: Sequence[str | None],
    seeds: int,
    runner: Runner,
) -> BenchmarkResult:
    """Run what is not finished yet, and write the tables and the report. `None` is the default protocol."""
    require_range("`seeds`", seeds, 1)
    folder = folder.absolute()
    with claimed(folder):
        datasets = {
            data.splitter.protocol: data
            for data in (_prepare(configs, name, runner.extractor) for name in protocols)
        }
        keys = {
            f"settings for {name}": settings_key(with_data(c, protocol=None)) for name, c in configs.items()
        }
        keys |= {f"clips or splits under {protocol}": split_key(data) for protocol, data in datasets.items()}
        plan = agree_with_plan(folder / "benchmark.json", keys)
        runner = runner.in_group(plan["group"])
        jobs = {}
        for (protocol, data), seed, (name, config) in product(
            datasets.items(), range(seeds), configs.items()
        ):
            for fold in range(len(data.splitter)):
                title = f"{protocol}-fold{fold}-seed{seed}"
                settings = {**with_data(config, protocol=protocol, fold=fold), "seed_everything": seed}
                place = folder / "runs" / folder_name(name) / title
                jobs[_Run(name, protocol, fold, seed)] = runner.job(f"{name} {title}", settings, place)

        runner = runner.suited_to([job.config for job in jobs.values()], next(iter(datasets.values())))
        log.info("%d runs, %d at a time, in %s.", len(jobs), min(runner.executor.slots(), len(jobs)), folder)
        outcomes: dict[_Run, dict[str, Any] | str] = {}
        for run, outcome in zip(jobs, runner.run(list(jobs.values())), strict=True):
            outcomes[run] = outcome
            news = (
                f"failed: {outcome}" if isinstance(outcome, str) else f"top-1 {outcome['test']['top1']:.3f}"
            )
            log.info("[%d/%d] %s: %s", len(outcomes), len(jobs), jobs[run].title, news)
        return _report(folder, jobs, outcomes, datasets, runner.tracking)


def _entry(
    jobs: Mapping[_Run, RunJob], outcomes: Mapping[_Run, Any], model: str, protocol: str
) -> Entry | None:
    """The seeds whose folds all finished. The others would be scored on easier or harder clips."""
    runs = [run for run in jobs if (run.model, run.protocol) == (model, protocol)]
    broken = {run.seed for run in runs if isinstance(outcomes[run], str)}
    if not (runs := [run for run in runs if run.seed not in broken]):
        return None
    seeds = [
        Predictions.pooled([Predictions.load(jobs[run].folder) for run in runs if run.seed == seed])
        for seed in sorted({run.seed for run in runs})
    ]
    entry = Entry(model, seeds, [outcomes[run] for run in runs])
    try:
        with tempfile.TemporaryDirectory() as scratch:
            entry.latency_ms = onnx_latency(jobs[runs[0]].folder / "best.ckpt", Path(scratch))
    except (UserError, RuntimeError) as error:
        log.warning("%s has no ONNX latency, since it could not be exported: %s", model, error)
    return entry


def _report(
    folder: Path,
    jobs: Mapping[_Run, RunJob],
    outcomes: Mapping[_Run, Any],
    datasets: Mapping[str, SignDataset],
    tracking: Tracking | None,
) -> BenchmarkResult:
    rows = []
    for run, outcome in outcomes.items():
        found = {"error": outcome} if isinstance(outcome, str) else {**outcome, **outcome["test"]}
        rows.append({**found, **run._asdict(), "run": jobs[run].folder.relative_to(folder).as_posix()})
    columns = [
        "model",
        "fold",
        "seed",
        "protocol",
        *METRICS,
        "clips",
        "parameters",
        "train_seconds",
        "run",
        "error",
    ]
    write_table(folder / "results.csv", columns, ([row.get(name) for name in columns] for row in rows))
    failures = pd.DataFrame([row for row in rows if "error" in row], columns=[*_Run._fields, "error"])

    boards = []
    for protocol in dict.fromkeys(run.protocol for run in jobs):
        entries = [
            _entry(jobs, outcomes, model, protocol) for model in dict.fromkeys(run.model for run in jobs)
        ]
        if finished := [entry for entry in entries if entry]:
            boards.append(Leaderboard(protocol, finished))
    write_benchmark_report(folder, boards, failures, datasets)
    if boards:
        table = pd.concat([board.table for board in boards], ignore_index=True)
        write_frame(folder / "leaderboard.csv", table)
        if tracking:
            with tracking.summary(folder, {"models": table["model"].unique().tolist()}) as run_log:
                run_log.table("leaderboard", table)
    return BenchmarkResult(folder, boards, failures)
