"""Landmarks of videos, extracted once and kept under a key that covers all that shapes them."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from slrzoo.errors import ClipError, blaming
from slrzoo.extract.recipes import Plan, Recipe, engine
from slrzoo.io.clip import Clip, Source
from slrzoo.io.discovery import IMAGE_SUFFIXES, members
from slrzoo.io.files import cache_folder, digest, file_hash
from slrzoo.io.landmarks import read_landmarks
from slrzoo.io.numpy_files import write_npz
from slrzoo.io.progress import progress
from slrzoo.workers import Executor, WorkerDied

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    sources: dict[Path, Source]
    recipe: Recipe
    weights: Path
    device: str


def _content(source: Source) -> tuple[list[str], float | None, float | None]:
    path = Path(source.path)
    files = members(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    return list(map(file_hash, files)), source.start, source.end


def _entry(source: Source, recipe: Recipe) -> Path | ClipError:
    """By content, so that a moved or copied video is not extracted again."""
    try:
        with blaming(source.path):
            key = digest(*_content(source), recipe)
    except ClipError as error:
        return error
    return cache_folder("landmarks").absolute() / key[:2] / f"{key}.npz"


def _extract(job: _Job) -> dict[Path, ClipError]:
    """In a worker: write each entry, and say why where one could not be."""
    # Another process may have been quicker.
    entries, failures = [entry for entry in job.sources if not entry.exists()], {}
    sources = [job.sources[entry] for entry in entries]
    for number, clip in engine(job.recipe["engine"]).extract(sources, job.recipe, job.weights, job.device):
        try:
            if isinstance(clip, ClipError):
                raise clip
            with blaming(sources[number].path):
                clip = replace(
                    clip.evenly_spaced(), recipe=job.recipe, origin=digest(*_content(sources[number]))
                )
        except ClipError as error:
            failures[entries[number]] = error
        else:
            write_npz(entries[number], clip)
    return failures


def _outcomes(
    lacking: dict[Path, Source], recipe: Recipe, plan: Plan
) -> Generator[ClipError | None, None, None]:
    """For each entry in turn, None once it is written, or why it is not."""
    items, size = list(lacking.items()), plan.clips_a_job
    jobs = [
        _Job(dict(items[n : n + size]), recipe, plan.weights, plan.device) for n in range(0, len(items), size)
    ]
    with closing(plan.executor.map(_extract, jobs)) as outcomes:
        for job, failures in zip(jobs, outcomes, strict=True):
            if not isinstance(failures, WorkerDied):
                yield from map(failures.get, job.sources)
            elif size > 1:  # find the clip that killed it, and spare the others
                yield from _outcomes(job.sources, recipe, plan._replace(clips_a_job=1))
            else:
                yield ClipError("", str(failures), transient=True)


def _read_entry(entry: Path, source: Source) -> Clip | ClipError:
    try:
        return read_landmarks(Source(entry))
    except ClipError:
        entry.unlink(missing_ok=True)
        return ClipError(source.path, "its cache entry was damaged; run the command again", transient=True)


def landmark_entries(
    sources: Sequence[Source], recipe: Recipe, executor: Executor
) -> Generator[Path | ClipError, None, None]:
    """Each video's landmark file, or why it has none, in order. Only what the cache lacks is extracted."""
    entries = [_entry(source, recipe) for source in progress(sources, "Checking the cache", "clip")]
    lacking: dict[Path, Source] = {}
    for source, entry in zip(sources, entries, strict=True):
        if isinstance(entry, Path) and not entry.exists():
            lacking.setdefault(entry, Source(Path(source.path).absolute(), source.start, source.end))
    plan = (
        engine(recipe["engine"]).plan(recipe, len(lacking), executor) if lacking else Plan(Path(), executor)
    )
    if lacking and len(sources) > 1:
        log.info("Extracting landmarks from %d of %d videos, on %s.", len(lacking), len(sources), plan.device)
    failures: dict[Path, ClipError | None] = {}
    with closing(_outcomes(lacking, recipe, plan)) as outcomes:
        for source, entry in zip(sources, entries, strict=True):
            if isinstance(entry, ClipError):
                yield entry
                continue
            if entry in lacking and entry not in failures:
                failures[entry] = next(outcomes)
            failure = failures.get(entry)
            yield ClipError(source.path, failure.reason, failure.transient) if failure else entry


def video_landmarks(
    sources: Sequence[Source], recipe: Recipe, executor: Executor
) -> Iterator[Clip | ClipError]:
    with closing(landmark_entries(sources, recipe, executor)) as entries:
        for source, entry in zip(sources, entries, strict=True):
            yield entry if isinstance(entry, ClipError) else _read_entry(entry, source)
