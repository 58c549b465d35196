"""Run jobs on a Ray cluster. Its nodes must share the data, the output folder and the cache."""

import logging
import os
import secrets
import site
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from slrzoo.errors import UserError
from slrzoo.io.files import cache_folder, write_text
from slrzoo.workers import ATTEMPTS, WorkerDied, environment

_QUEUED = 2_000


def private_environment() -> dict[str, str]:
    """What a Ray node must start with to stay on loopback and to contact nobody."""
    # With usage statistics off, a head node still asks cloud metadata services where it is,
    # unless it finds this file in its home.
    home = cache_folder("ray").absolute()
    write_text(home / "ray_bootstrap_config.yaml", "{}\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every platform, this means loopback only
    }


def _call(function: Callable[[Any], Any], job: Any) -> Any:
    return function(job)


@dataclass(frozen=True)
class RayExecutor:
    """With no `address`, Ray is started on this machine. With `gpus`, a job takes one if there are any."""

    address: str | None = None
    workers: int | None = None
    cpus: int = 1
    gpus: bool = False

    def _connect(self) -> Any:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        shared = {name: value for name, value in os.environ.items() if name.startswith(("WANDB_", "SLRZOO_"))}
        shared["SLRZOO_CACHE"] = str(cache_folder("").absolute())
        if not self.address:
            # Jobs get the real home back, so Ray's token cannot lie in a home, as it does by default.
            shared["HOME"] = str(Path.home())
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        with environment({} if self.address else private_environment()):
            try:
                import ray
            except ImportError:
                raise UserError(
                    '`executor ray` needs Ray. In the slrzoo checkout: pip install ".[ray]"'
                ) from None
            local: dict[str, Any] = (
                {}
                if self.address
                else {"include_dashboard": False, "num_cpus": self.workers and self.workers * self.cpus}
            )
            try:
                if not ray.is_initialized():
                    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
                    ray.init(self.address or "local", runtime_env={"env_vars": shared}, **quiet, **local)
            except (ConnectionError, ValueError) as error:
                raise UserError(f"No Ray cluster answers at {self.address}: {error}") from None
        return ray

    def slots(self) -> int:
        resources = self._connect().cluster_resources()
        by_cpu = int(resources.get("CPU", 0) // self.cpus)
        by_gpu = int(resources.get("GPU", 0)) if self.gpus else 0
        return max(min(by_cpu, by_gpu or by_cpu, self.workers or by_cpu), 1)

    def map(self, function: Callable[[Any], Any], jobs: Sequence[Any]) -> Generator[Any, None, None]:
        if not jobs:
            return
        ray = self._connect()
        gpus = int(self.gpus and ray.cluster_resources().get("GPU", 0) > 0)
        # Unless max_calls is 0, Ray starts a process for each GPU task, which imports torch again.
        task = ray.remote(num_cpus=self.cpus, num_gpus=gpus, max_retries=ATTEMPTS - 1, max_calls=0)(_call)
        submitted = (task.remote(function, job) for job in jobs)
        pending = deque(islice(submitted, self.workers or _QUEUED))
        errors = ray.exceptions
        try:
            while pending:
                try:
                    result = ray.get(pending[0])
                except errors.RayTaskError as error:
                    raise error.cause from error
                except (errors.WorkerCrashedError, errors.NodeDiedError, errors.OutOfMemoryError) as error:
                    result = WorkerDied(str(error).partition("\n")[0])
                pending.popleft()
                pending.extend(islice(submitted, 1))
                yield result
        finally:
            for reference in pending:
                ray.cancel(reference, force=True)
