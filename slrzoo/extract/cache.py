"""Landmarks of videos, extracted once and kept under a key that covers all that shapes them."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from slrzoo.errors import ClipError, blaming
from slrzoo.extract.recipes import HOLISTIC_BUNDLE, Recipe, engine
from slrzoo.io.clip import Clip, Source
from slrzoo.io.files import cache_folder, digest, file_hash
from slrzoo.io.kinds import IMAGE_SUFFIXES, members
from slrzoo.io.landmarks import read_landmarks
from slrzoo.io.numpy_files import write_npz
from slrzoo.io.progress import progress
from slrzoo.workers import Executor, WorkerDied

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    source: Source
    recipe: Recipe
    weights: Path
    entry: Path


def _entry(source: Source, recipe: Recipe) -> Path | ClipError:
    """By content, so that a moved or copied video is not extracted again."""
    try:
        with blaming(source.path):
            path = Path(source.path)
            content = [
                file_hash(file) for file in (members(path, IMAGE_SUFFIXES) if path.is_dir() else [path])
            ]
    except ClipError as error:
        return error
    key = digest(content, source.start, source.end, recipe)
    return cache_folder("landmarks").absolute() / key[:2] / f"{key}.npz"


def _extract(job: _Job) -> ClipError | None:
    from slrzoo.io.video import read_frames

    if job.entry.exists():  # another process was quicker
        return None
    with engine(job.recipe).start(job.weights) as tracker:
        try:
            with blaming(job.source.path):
                clip = tracker.track(read_frames(job.source, job.recipe["max_side"])).evenly_spaced()
        except ClipError as error:
            return error
    clip.recipe = job.recipe
    write_npz(job.entry, clip)
    return None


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
    jobs = []
    if lacking:
        weights = HOLISTIC_BUNDLE.fetch(recipe["weights"]).absolute()
        jobs = [_Job(source, recipe, weights, entry) for entry, source in lacking.items()]
        if len(sources) > 1:
            log.info("Extracting landmarks from %d of %d videos.", len(jobs), len(sources))
    failures: dict[Path, ClipError | WorkerDied | None] = {}
    with closing(executor.map(_extract, jobs)) as outcomes:
        for source, entry in zip(sources, entries, strict=True):
            if isinstance(entry, ClipError):
                yield entry
                continue
            if entry in lacking and entry not in failures:
                failures[entry] = next(outcomes)
            failure = failures.get(entry)
            if isinstance(failure, ClipError):
                yield ClipError(source.path, failure.reason, failure.transient)
            elif failure:
                yield ClipError(source.path, str(failure), transient=True)
            else:
                yield entry


def video_landmarks(
    sources: Sequence[Source], recipe: Recipe, executor: Executor
) -> Iterator[Clip | ClipError]:
    with closing(landmark_entries(sources, recipe, executor)) as entries:
        for source, entry in zip(sources, entries, strict=True):
            yield entry if isinstance(entry, ClipError) else _read_entry(entry, source)
