"""What a worker process does with an upload."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from slrzoo.errors import ClipError
from slrzoo.io.files import private_cache
from slrzoo.loading import load
from slrzoo.runtime import Recognizer, answer_fields
from slrzoo.user_code import import_inherited_code
from slrzoo.workers import start_no_workers


class Job(NamedTuple):
    """`clip` lies in a folder that is deleted afterwards. So does `model`, if a visitor taught it."""

    model: Path
    clip: Path
    transcribe: bool
    aspect: str | None
    top: int = 5


@cache
def _served(model: Path) -> Recognizer:
    import_inherited_code()
    return load(model)


def warm_up(model: Path) -> None:
    _served(model)


def answer(job: Job) -> dict[str, Any]:
    """The JSON object of the answer, with an `error` where the clip is at fault."""
    start_no_workers()
    model = load(job.model) if job.model.parent == job.clip.parent else _served(job.model)
    try:
        with private_cache(job.clip.parent):
            if job.transcribe:
                return {"signs": [sign.to_json() for sign in model.transcribe(job.clip, aspect=job.aspect)]}
            return answer_fields(model.predict(job.clip, job.top, job.aspect))
    except ClipError as error:
        error.reason = error.reason.replace(str(job.clip), "the upload")
        return {"signs": [], "error": error.reason} if job.transcribe else answer_fields(error)
