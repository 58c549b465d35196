"""Landmarks of videos, extracted once and kept under a key that covers all that shapes them."""

import logging
import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from slrzoo.errors import ClipError, EnvironmentFailure, blaming
from slrzoo.extract.recipes import LandmarkRecipe, Plan, engine, richer
from slrzoo.io.clip import Clip, Source
from slrzoo.io.discovery import IMAGE_SUFFIXES, members
from slrzoo.io.files import cache_folder, digest, file_hash
from slrzoo.io.landmarks import read_landmarks
from slrzoo.io.numpy_files import write_npz
from slrzoo.io.progress import progress
from slrzoo.workers import Executor, WorkerDied

log = logging.getLogger(__name__)
# Cuts within so many seconds of each other are tracked in one pass, which ends once it is so long.
_GAP, _PASS = 1, 20
# When this many workers die before any clip is done, the clips are not to blame.
_DEATHS = 3


class _Job(NamedTuple):
    sources: dict[Path, Source]
    recipe: LandmarkRecipe
    weights: Path
    device: str


def _content(source: Source) -> tuple[list[str], float | None, float | None]:
    path = Path(source.path)
    files = members(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    return list(map(file_hash, files)), source.start, source.end


def _entry(source: Source, recipe: LandmarkRecipe) -> Path | ClipError:
    """By content, so that a moved or copied video is not extracted again. Richer landmarks serve too."""
    try:
        with blaming(source.path):
            content = _content(source)
    except ClipError as error:
        return error
    keys = [digest(*content, form) for form in (recipe, *richer(recipe))]
    entries = [cache_folder("landmarks").absolute() / key[:2] / f"{key}.npz" for key in keys]
    return next(filter(Path.exists, entries), entries[0])


def _passes(cuts: dict[Path, Source]) -> list[tuple[Source, dict[Path, Source]]]:
    """Stretches of each recording with the cuts in them, so that neighbouring cuts share their frames."""
    from slrzoo.io.video import cut_bounds  # which loads FFmpeg

    recordings: dict[str | Path, list[Path]] = {}
    for entry, cut in cuts.items():
        recordings.setdefault(cut.path, []).append(entry)
    passes: list[tuple[Source, dict[Path, Source]]] = []
    for entries in recordings.values():
        begin = reach = -math.inf
        for entry in sorted(entries, key=lambda entry: (cuts[entry].start or 0, -cut_bounds(cuts[entry])[1])):
            start, end = cut_bounds(cut := cuts[entry])
            if start > reach + _GAP or end > max(reach, begin + _PASS):
                passes.append((cut, {}))
                begin, reach = start, end
            elif end > reach:
                passes[-1], reach = (passes[-1][0]._replace(end=cut.end), passes[-1][1]), end
            passes[-1][1][entry] = cut
    # An engine may pass over frames of a whole file, but not of a cut.
    return [(s._replace(start=s.start or 0.0) if len(held) > 1 else s, held) for s, held in passes]


def _write(entry: Path, cut: Source, clip: Clip, recipe: LandmarkRecipe) -> None:
    from slrzoo.io.video import cut_bounds

    start, end = cut_bounds(cut)
    kept = (clip.seconds >= start) & (clip.seconds < end)
    with blaming(cut.path):
        clip = clip if kept.all() else clip.frames(kept, clip.seconds[kept])
        clip = replace(clip.evenly_spaced(), recipe=dict(recipe), origin=digest(*_content(cut)))
    write_npz(entry, clip)


def _extract(job: _Job, together: bool = True) -> dict[Path, ClipError]:
    """In a worker: write each entry, and say why where one could not be."""
    # Another process may have been quicker.
    cuts = {entry: cut for entry, cut in job.sources.items() if not entry.exists()}
    passes = _passes(cuts) if together else [(cut, {entry: cut}) for entry, cut in cuts.items()]
    failures, extract = {}, engine(job.recipe["engine"]).extract
    for number, clip in extract([stretch for stretch, _ in passes], job.recipe, job.weights, job.device):
        shared = len(held := passes[number][1]) > 1
        for entry, cut in held.items():
            try:
                if isinstance(clip, ClipError):
                    raise clip
                if not (shared and clip.several_signers):
                    _write(entry, cut, clip, job.recipe)
            except ClipError as error:
                failures[entry] = error
    # Damage, the frame limit and who signs are each cut's own, so these are tracked again alone.
    alone = {e: cut for _, held in passes if len(held) > 1 for e, cut in held.items() if not e.exists()}
    failures = {entry: error for entry, error in failures.items() if entry not in alone}
    return failures | (_extract(job._replace(sources=alone), together=False) if alone else {})


def _outcomes(
    lacking: dict[Path, Source], recipe: LandmarkRecipe, plan: Plan
) -> Generator[ClipError | None, None, None]:
    """For each entry in the order of its pass, None once it is written, or why it is not."""
    groups, size = [held for _, held in _passes(lacking)], plan.clips_a_job
    batches = (
        {e: cut for held in groups[n : n + size] for e, cut in held.items()}
        for n in range(0, len(groups), size)
    )
    jobs = [_Job(batch, recipe, plan.weights, plan.device) for batch in batches]
    deaths: float = 0
    with closing(plan.executor.map(_extract, jobs)) as outcomes:
        for job, failures in zip(jobs, outcomes, strict=True):
            if not isinstance(failures, WorkerDied):
                deaths = -math.inf
                yield from map(failures.get, job.sources)
            elif size > 1:  # find the clip that killed it, and spare the others
                yield from _outcomes(job.sources, recipe, plan._replace(clips_a_job=1))
            elif (deaths := deaths + 1) == _DEATHS:
                raise EnvironmentFailure(f"No video can be extracted on this machine: for each, {failures}.")
            else:
                yield from (ClipError("", str(failures), transient=True) for _ in job.sources)


def _read_entry(entry: Path, source: Source) -> Clip | ClipError:
    try:
        return read_landmarks(Source(entry))
    except ClipError:
        entry.unlink(missing_ok=True)
        return ClipError(source.path, "its cache entry was damaged; run the command again", transient=True)


def landmark_entries(
    sources: Sequence[Source], recipe: LandmarkRecipe, executor: Executor
) -> Generator[Path | ClipError, None, None]:
    """Each video's landmark file, or why it has none, in order. Only what the cache lacks is extracted."""
    entries = [_entry(source, recipe) for source in progress(sources, "Checking the cache", "clip")]
    lacking: dict[Path, Source] = {}
    for source, entry in zip(sources, entries, strict=True):
        if isinstance(entry, Path) and not entry.exists():
            lacking.setdefault(entry, Source(Path(source.path).absolute(), source.start, source.end))
    passes = _passes(lacking) if lacking else []
    plan = engine(recipe["engine"]).plan(recipe, len(passes), executor) if lacking else Plan(Path(), executor)
    if lacking and len(sources) > 1:
        wanted, listed = (len({source.path for source in group}) for group in (lacking.values(), sources))
        log.info("Extracting landmarks from %d of %d videos, on %s.", wanted, listed, plan.device)
    order = (entry for _, held in passes for entry in held)
    failures: dict[Path, ClipError | None] = {}
    with closing(_outcomes(lacking, recipe, plan)) as outcomes:
        for source, entry in zip(sources, entries, strict=True):
            if isinstance(entry, ClipError):
                yield entry
                continue
            while entry in lacking and entry not in failures:
                failures[next(order)] = next(outcomes)
            failure = failures.get(entry)
            yield ClipError(source.path, failure.reason, failure.transient) if failure else entry


def video_landmarks(
    sources: Sequence[Source], recipe: LandmarkRecipe, executor: Executor
) -> Iterator[Clip | ClipError]:
    with closing(landmark_entries(sources, recipe, executor)) as entries:
        for source, entry in zip(sources, entries, strict=True):
            yield entry if isinstance(entry, ClipError) else _read_entry(entry, source)
