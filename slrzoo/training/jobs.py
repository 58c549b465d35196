"""A training run as a job for a worker, and the plan that lets many of them resume."""

import json
import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from slrzoo.datasets import SignDataset
from slrzoo.devices import gpu_count, worker_gpu
from slrzoo.errors import EnvironmentFailure, UserError, check_format, some
from slrzoo.io.files import digest, write_json
from slrzoo.training.callbacks import Epoch
from slrzoo.training.config import Config, with_data
from slrzoo.training.run import fit
from slrzoo.training.run_folder import changed_settings, read_result
from slrzoo.training.tracking import Tracking, leave_sweep
from slrzoo.user_code import import_inherited_code
from slrzoo.workers import Executor

FORMAT = 2


@dataclass(frozen=True)
class RunJob:
    """`threads` is fixed, not taken from the machine, so that every executor gives the same scores."""

    title: str
    config: Config
    folder: Path
    threads: int = 1
    tracking: Tracking | None = None
    test: bool = True
    stop_when: Callable[[list[Epoch]], bool] | None = None


def _train(job: RunJob) -> str | None:
    """Why the run failed, if it did. Its notes and any traceback go to `train.log`."""
    leave_sweep()
    import_inherited_code()
    torch.set_num_threads(job.threads)
    config = job.config
    if gpu_count() > 1 and config["trainer"]["accelerator"] != "cpu":
        config = {**config, "trainer": {**config["trainer"], "devices": [worker_gpu()]}}
    job.folder.mkdir(parents=True, exist_ok=True)
    notes, handler = (
        logging.getLogger("slrzoo"),
        logging.FileHandler(job.folder / "train.log", encoding="utf-8"),
    )
    notes.setLevel(logging.INFO)
    notes.addHandler(handler)
    try:
        tracking = job.tracking and replace(job.tracking, name=job.title)
        fit(config, job.folder, True, tracking, test=job.test, stop_when=job.stop_when)
    except EnvironmentFailure:
        raise
    except Exception as error:  # one run must not end the others
        notes.exception("The run failed.")
        return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    finally:
        notes.removeHandler(handler)
        handler.close()
    return None


def run_jobs(jobs: Sequence[RunJob], executor: Executor) -> Iterator[dict[str, Any] | str]:
    """Each run's metrics, or why it failed, in order. Finished runs are only read."""
    for job in jobs:
        if job.config["trainer"]["devices"] != 1 or job.config["trainer"]["num_nodes"] != 1:
            raise UserError(
                "Here each run takes one device. Drop `trainer.devices`: runs spread over all GPUs."
            )
    finished = [read_result(job.folder) for job in jobs]
    for job in (job for job, result in zip(jobs, finished, strict=True) if result):
        if changed := changed_settings(job.folder, job.config):
            raise UserError(f"{job.folder} was run with another {some(changed, 3)}. Choose another `out`.")
    outcomes = executor.map(_train, [job for job, result in zip(jobs, finished, strict=True) if not result])
    try:
        for job, result in zip(jobs, finished, strict=True):
            failure = None if result else next(outcomes)
            yield str(failure) if failure else result or read_result(job.folder) or _unshared(job.folder)
    finally:
        outcomes.close()


def _unshared(folder: Path) -> str:
    return f"The worker finished, but {folder} has no result here. Put `out` on storage that all nodes share."


def require_test_clips(dataset: SignDataset) -> None:
    if dataset.clips_in("test").empty:
        protocol = dataset.splitter.protocol
        raise UserError(
            f"Protocol `{protocol}` gives {dataset.corpus.location} no test clips. Choose another `protocol`."
        )


def split_key(dataset: SignDataset, contents: bool = True) -> str:
    """Stands for which clips, with which labels, lie on which side of every fold."""
    clips, splitter = dataset.clips[["path", "label", "signer", *["content"] * contents]], dataset.splitter
    return digest(clips.to_dict("list"), [splitter.split(fold).tolist() for fold in range(len(splitter))])


def settings_key(config: Config) -> str:
    """Stands for a config, wherever its data now lies."""
    return digest(with_data(config, root=None))


def agree_with_plan(path: Path, keys: dict[str, str], **defaults: Any) -> dict[str, Any]:
    """Record what each name stands for, and refuse to mix in runs that were started otherwise.

    Gives the plan, in which `defaults` and the W&B `group` keep the values of the first call.
    """
    if not path.exists() and (
        others := [p.name for p in path.parent.iterdir() if not p.name.startswith(".")]
    ):
        raise UserError(f"{path.parent} already holds {some(others, 3)}. Choose another `out`.")
    fresh = {"format": FORMAT, "group": f"{path.parent.name}-{uuid.uuid4().hex[:6]}", "keys": {}, **defaults}
    plan: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else fresh
    check_format(path, plan["format"], FORMAT)
    if (
        plan["format"] == 1
    ):  # its keys cover settings that have since gone, so `run_jobs` compares the configs
        plan |= {"format": FORMAT, "keys": {n: key for n, key in plan["keys"].items() if "settings" not in n}}
    if changed := [name for name, key in keys.items() if plan["keys"].get(name, key) != key]:
        raise UserError(f"{path.parent} was started with other {some(changed, 3)}. Choose another `out`.")
    plan["keys"] |= keys
    write_json(path, plan)
    return plan
