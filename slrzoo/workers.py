"""Run jobs in worker processes, so that a crash in native code costs one job and not the command."""

import atexit
import gc
import importlib
import os
import re
import shutil
import sys
import tempfile
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

ATTEMPTS = 2
# Set in each local worker, which picks its GPU by it.
WORKER_NUMBER = "SLRZOO_WORKER"
_IDLE_SECONDS = 120
# Jobs that nobody waits for any more get so long to end, which is cheaper than starting their workers again.
_START_SECONDS = 1
# Jobs that a worker may run ahead of the reader, so that their results cannot fill the memory.
AHEAD = 32
_YOUNG_OBJECTS = 20_000
Item = TypeVar("Item")


class WorkerDied(Exception):
    """Its argument, if it has one, is the cause."""

    def __str__(self) -> str:
        cause = f" ({self.args[0]})" if self.args else ", from a crash or for lack of memory"
        return f"its worker process died {ATTEMPTS} times{cause}"


class Executor(Protocol):
    def map(self, function: Callable[[Any], Any], jobs: Sequence[Any]) -> Generator[Any, None, None]:
        """Each job's result in order, or a `WorkerDied`. What `function` raises is raised here."""

    def slots(self) -> int:
        """How many jobs run at once."""


def cores() -> int:
    """The cores that this process may use, within any container's quota."""
    import loky

    return int(loky.cpu_count())


def ahead(items: Iterable[Item], count: int) -> Generator[Item, None, None]:
    """The same items, made by another thread up to `count` ahead of their use. None may be None."""
    source, thread = iter(items), ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, source, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, source, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """These variables hold within the block, as does any change that it makes."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def collect_less_often() -> None:
    """For processes of our own. A quarter of the time to load and unload torch goes to the collector."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)


def preload(module: str) -> None:
    """In a process of our own, import a large module now, and spare the collector all that it makes."""
    if gc.get_threshold()[0] != _YOUNG_OBJECTS or module in sys.modules:
        return
    gc.disable()
    try:
        importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def _prepare_worker(parent: int, number: int, output: Path) -> None:
    import psutil

    collect_less_often()
    os.environ[WORKER_NUMBER] = str(number)

    def leave_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):  # on Windows, getppid() outlives the parent
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        shutil.rmtree(output.parent, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    # Native libraries log straight to these. The parent reads them only after a crash.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)


def _cause_of_death(error: BrokenProcessPool, output: str) -> str:
    """How the process ended, its last words, and the line that it was running."""
    words, _, stack = output.partition("Fatal Python error")
    causes = re.findall(r"SIG[A-Z]+|EXIT\(\d+\)", str(error))[:1]
    if causes == ["SIGKILL"]:
        causes = ["SIGKILL, as when memory runs out"]
    causes += [line.strip()[:300] for line in words.strip().splitlines()[-2:]]
    causes += re.findall(r'File ".*', stack.partition("Current thread")[2])[:1]
    return "; ".join(causes) or str(error.__cause__ or error).strip("\n'\"").splitlines()[-1]


class Worker:
    """One process with a pool to itself, so that its death names the job and spares the others."""

    def __init__(self, number: int, idle_seconds: float | None = _IDLE_SECONDS) -> None:
        self.number, self.idle_seconds = number, idle_seconds
        self.pool: Any = None
        self.output = Path(tempfile.mkdtemp(prefix="slrzoo-"), "stderr")
        weakref.finalize(self, shutil.rmtree, self.output.parent, ignore_errors=True)

    def run(self, function: Callable[[Any], Any], job: Any, stopped: threading.Event) -> Any:
        # Unlike multiprocessing, loky neither forks threads nor runs the user's script again.
        import loky

        output, death = self.output, WorkerDied()
        for _ in range(ATTEMPTS):
            if stopped.is_set():
                break
            output.write_bytes(b"")
            self.pool = self.pool or loky.ProcessPoolExecutor(
                1,
                timeout=self.idle_seconds,
                initializer=_prepare_worker,
                initargs=(os.getpid(), self.number, output),
                env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"},  # or loaded models would count as a leak
            )
            try:
                return self.pool.submit(function, job).result()
            except BrokenProcessPool as error:
                self.pool = None
                death = WorkerDied(_cause_of_death(error, output.read_text(errors="replace")))
        return death

    def kill(self, wait: bool = False) -> None:
        if pool := self.pool:
            self.pool = None
            pool.shutdown(wait=wait, kill_workers=True)


# Workers outlive a call, so that predicting clip after clip starts one process and not one each.
_idle: dict[tuple[int, str], Worker] = {}
_here = threading.Event()


def start_no_workers() -> None:
    """For a worker whose crash costs only its own job: `LocalExecutor` now runs jobs in this process."""
    _here.set()


def _setting() -> str:
    """A process keeps the environment that it started in, so it is reused only while that holds."""
    return repr((Path.cwd(), sorted(os.environ.items())))


@dataclass(frozen=True)
class LocalExecutor:
    """`workers` processes on this machine; by default one a core."""

    workers: int | None = None
    setting: str | None = field(default=None, repr=False)

    def keeping_workers(self) -> "LocalExecutor":
        """One whose workers go on serving it when the environment changes, as importing torch changes it."""
        return replace(self, setting=_setting())

    def slots(self) -> int:
        return self.workers or cores()

    def map(self, function: Callable[[Any], Any], jobs: Sequence[Any]) -> Generator[Any, None, None]:
        if _here.is_set() or not jobs:
            yield from map(function, jobs)
            return
        setting = self.setting or _setting()
        team = [
            _idle.pop((n, setting)) if (n, setting) in _idle else Worker(n)
            for n in range(min(self.slots(), len(jobs)))
        ]
        while _idle and next(iter(_idle))[1] != setting:
            _idle.pop(next(iter(_idle))).kill()
        free: SimpleQueue[Worker] = SimpleQueue()
        for worker in team:
            free.put(worker)
        stopped = threading.Event()

        def run(job: Any) -> Any:
            worker = free.get()
            try:
                return worker.run(function, job, stopped)
            finally:
                free.put(worker)

        threads = ThreadPoolExecutor(len(team))
        pending: deque[Future[Any]] = deque()
        try:
            for job in jobs:
                pending.append(threads.submit(run, job))
                if len(pending) > AHEAD * len(team):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except GeneratorExit:
            stopped.set()
            futures.wait(pending, _START_SECONDS)
            raise
        finally:
            stopped.set()
            if free.qsize() < len(team):  # abandoned midway
                for worker in team:
                    worker.kill()
            threads.shutdown(cancel_futures=True)
            _idle.update({(worker.number, setting): worker for worker in team})
