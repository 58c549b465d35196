"""Answer uploads in worker processes, so that a file which crashes a decoder costs one request."""

import asyncio
import re
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

from fastapi import HTTPException, Request, UploadFile

from slrzoo.apps.server.gate import busy
from slrzoo.apps.server.jobs import Job, answer, warm_up
from slrzoo.io.files import suffix
from slrzoo.runtime import Recognizer
from slrzoo.workers import Worker, WorkerDied

_WAIT_SECONDS = 30


def _store(upload: BinaryIO, job: Job, taught: Recognizer | None) -> None:
    with job.clip.open("wb") as file:
        shutil.copyfileobj(upload, file)
    if taught:
        job.model.write_bytes(taught.to_bytes())


class Uploads:
    def __init__(self, model: Path, workers: int) -> None:
        self.model, self.team = model.absolute(), [Worker(n, idle_seconds=None) for n in range(workers)]
        self.threads, self.free = ThreadPoolExecutor(workers), asyncio.Queue[Worker]()
        # A recording may take long, so one worker is kept from them where there are several.
        self.recordings = asyncio.Semaphore(max(workers - 1, 1))

    def __enter__(self) -> Self:
        list(self.threads.map(lambda worker: worker.run(warm_up, self.model, threading.Event()), self.team))
        for worker in self.team:
            self.free.put_nowait(worker)
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.team:
            worker.kill(wait=True)

    async def _run(self, worker: Worker, job: Job, request: Request) -> Any:
        stopped = threading.Event()
        running = asyncio.wrap_future(self.threads.submit(worker.run, answer, job, stopped))
        try:
            while not (await asyncio.wait([running], timeout=1))[0]:
                if await request.is_disconnected():
                    raise HTTPException(400, "The client has gone.")
            return running.result()
        finally:
            if not running.done():
                stopped.set()
                worker.kill()
                with suppress(Exception):  # whatever the kill makes it raise
                    await running

    async def answer(
        self, request: Request, upload: UploadFile, job: dict[str, Any], taught: Recognizer | None
    ) -> Any:
        """The job's answer for the upload, by the served model or a `taught` one. Nothing of it is kept."""
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(_WAIT_SECONDS):
                    if job["transcribe"]:
                        await held.enter_async_context(self.recordings)
                    held.callback(self.free.put_nowait, worker := await self.free.get())
            except TimeoutError:
                raise busy() from None
            if await request.is_disconnected():
                raise HTTPException(400, "The client has gone.")
            folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="slrzoo-")))
            ending = suffix(upload.filename or "")
            clip = folder / f"upload{ending if re.fullmatch(r'[.][a-z0-9]{1,10}', ending) else ''}"
            whole = Job(folder / "taught.onnx" if taught else self.model, clip, **job)
            await asyncio.to_thread(_store, upload.file, whole, taught)
            if isinstance(found := await self._run(worker, whole, request), WorkerDied):
                raise found
            return found
