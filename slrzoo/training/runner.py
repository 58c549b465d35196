"""Where a command's many runs train: in workers, or in this process if that is sooner."""

import logging
import math
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from pytorch_lightning.utilities.seed import isolate_rng

from slrzoo.classical import Classical
from slrzoo.classical.embeddings import EmbeddedDataset
from slrzoo.datasets import SignDataset
from slrzoo.devices import gpu_count
from slrzoo.models import STGCN, ConvTransformer, GeneralEncoder, Recurrent
from slrzoo.training.config import Config, model_class
from slrzoo.training.jobs import RunJob, run_jobs
from slrzoo.training.tracking import Tracking
from slrzoo.workers import Executor, LocalExecutor, cores, environment

# A worker takes about 5 s to import torch, so it cannot speed up runs that add up to less than this.
_SHORT_SECONDS = 6
# Rough costs on one core: of a run's checkpoints and report, of a training clip, and of a head's clip.
_RUN_SECONDS, _NETWORK_SECONDS, _HEAD_SECONDS = 0.7, 0.002, 0.005


def _seconds(config: Config, dataset: SignDataset) -> float:
    """About how long a run takes. It is infinite for video models and for the user's own classes."""
    family, clips = model_class(config["model"]), len(dataset.clips)
    model, data, trainer = config["model"]["init_args"], config["data"]["init_args"], config["trainer"]
    if family is Classical and isinstance(dataset, EmbeddedDataset):
        searches = model["tuned"] or model["combine"].startswith("stack")
        return _RUN_SECONDS + _HEAD_SECONDS * clips * len(model["classifiers"]) * (30 if searches else 1)
    if "class_path" in str(trainer):
        return math.inf
    if family in (ConvTransformer, GeneralEncoder, Recurrent, STGCN) and (trainer["max_epochs"] or 0) > 0:
        an_epoch = max(clips, data["min_batches"] * data["batch_size"])
        return _RUN_SECONDS + _NETWORK_SECONDS * an_epoch * trainer["max_epochs"]
    return math.inf


@contextmanager
def _as_in_a_worker() -> Iterator[None]:
    """A run's notes go to its log alone, and it leaves the state of the process as it was."""
    notes, threads = logging.getLogger("slrzoo"), torch.get_num_threads()
    handlers, level, propagate = notes.handlers, notes.level, notes.propagate
    notes.handlers, notes.propagate = [], False
    try:
        with isolate_rng(), environment({}), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        notes.handlers, notes.propagate = handlers, propagate
        notes.setLevel(level)
        torch.set_num_threads(threads)


class _ThisProcess:
    def slots(self) -> int:
        return 1

    def map(self, function: Callable[[Any], Any], jobs: Sequence[Any]) -> Generator[Any, None, None]:
        for job in jobs:
            with _as_in_a_worker():
                result = function(job)
            yield result


@dataclass(frozen=True)
class Runner:
    """`executor` trains each run on `threads` CPU threads, and `extractor` fills the cache beforehand."""

    executor: Executor
    extractor: Executor
    threads: int = 1
    tracking: Tracking | None = None

    def with_workers(self, gpus: bool = True) -> Self:
        """Unless their number was given, one worker for each GPU, or for each run's share of the cores."""
        if self.executor != LocalExecutor():
            return self
        workers = (gpu_count() if gpus else 0) or max(cores() // self.threads, 1)
        return replace(self, executor=LocalExecutor(workers))

    def suited_to(self, configs: Sequence[Config], dataset: SignDataset) -> Self:
        """With no workers at all, if these runs are short and the user has not said where they go."""
        free = self.executor == LocalExecutor() and not self.tracking  # W&B keeps state in its process
        if free and sum(_seconds(config, dataset) for config in configs) <= _SHORT_SECONDS:
            return replace(self, executor=_ThisProcess())
        return self.with_workers(gpus=not isinstance(dataset, EmbeddedDataset))

    def in_group(self, group: str, job: str = "fit") -> Self:
        return replace(self, tracking=self.tracking and replace(self.tracking, group=group, job=job))

    def job(self, title: str, config: Config, folder: Path, **more: Any) -> RunJob:
        return RunJob(title, config, folder, self.threads, self.tracking, **more)

    def run(self, jobs: Sequence[RunJob]) -> Iterator[dict[str, Any] | str]:
        return run_jobs(jobs, self.executor)
