import os
import signal
import time
from contextlib import closing

import pytest

from slrzoo import UserError
from slrzoo.workers import LocalExecutor, WorkerDied


def test_a_death_is_retried_and_then_costs_only_its_job(tmp_path):
    def work(job):
        first_try = job == "once" and not (tmp_path / "tried").exists()
        if job == "always" or first_try:
            (tmp_path / "tried").touch() if first_try else None
            os.kill(os.getpid(), signal.SIGKILL)
        return job.upper()

    a, once, always, b = LocalExecutor(2).map(work, ["a", "once", "always", "b"])
    assert (a, once, b) == ("A", "ONCE", "B") and isinstance(always, WorkerDied)


def test_an_error_reaches_the_caller_and_later_calls_work():
    def refuse(job):
        raise UserError(f"no {job}")

    with pytest.raises(UserError, match="no 1"):
        list(LocalExecutor(2).map(refuse, range(1, 50)))
    assert list(LocalExecutor(2).map(abs, [-1, -2])) == [1, 2]


def test_a_crash_leaves_its_cause():
    def crash(job):
        os.write(2, b"libfoo: no such instruction\n")
        os.abort()

    (death,) = LocalExecutor(1).map(crash, [1])
    assert "SIGABRT; libfoo: no such instruction" in str(death) and "in crash" in str(death)


def test_workers_are_kept_across_an_abandoned_call_and_a_new_environment(monkeypatch):
    def process(seconds):
        time.sleep(seconds)
        return os.getpid()

    executor = LocalExecutor(1).keeping_workers()
    with closing(executor.map(process, [0, *[0.05] * 20])) as results:
        first = next(results)
    monkeypatch.setenv("SLRZOO_TEST_CHANGE", "1")
    assert list(executor.map(process, [0])) == [first]
    assert list(LocalExecutor(1).map(process, [0])) != [first]
