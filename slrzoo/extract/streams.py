"""The streams that come from a video and its landmarks: their recipes, and their cache."""

import importlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slrzoo.errors import ClipError, UserError, blaming, require_range, unknown
from slrzoo.extract.cache import landmark_entries
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.recipes import (
    RAFT_WEIGHTS,
    CropRecipe,
    FrozenRecipe,
    HandShapeRecipe,
    StreamRecipe,
    complete,
)
from slrzoo.io.clip import Clip, Source, check_bytes
from slrzoo.io.discovery import is_video
from slrzoo.io.files import atomic, cache_folder, digest, suffix
from slrzoo.io.landmarks import read_landmarks
from slrzoo.io.progress import progress
from slrzoo.workers import Executor, WorkerDied

log = logging.getLogger(__name__)
# A stream's version rises whenever its values change, which retires its cache entries.
VERSIONS = {"rgb": 1, "flow": 1, "hand_crops": 1, "hand_shape": 1}
VERSIONS |= {"i3d_rgb": 1, "i3d_flow": 1, "timm_rgb": 1, "timm_hands": 1}
# The streams of pixels, with their channels.
CROPS = {"rgb": 3, "flow": 2, "hand_crops": 6}
# The streams of a frozen encoder, each with the stream that it encodes.
FROZEN = {"i3d_rgb": "rgb", "i3d_flow": "flow", "timm_rgb": "rgb", "timm_hands": "hand_crops"}
DEFAULT_BACKBONE = "mobilenetv3_small_100.lamb_in1k"


def _extractor(name: str) -> Any:
    """Imported by name, so that a stream's libraries load only when it is made."""
    return importlib.import_module(f"slrzoo.extract.{name}")


def streams_among(inputs: Iterable[str]) -> list[str]:
    return [name for name in inputs if name in VERSIONS]


def _crop_recipe(name: str, settings: Mapping[str, Any]) -> CropRecipe:
    setting, usual = ("hand_size", 96) if name == "hand_crops" else ("video_size", 224)
    frames, size = settings.get("video_frames", 8), settings.get(setting, usual)
    require_range("`model.video_frames`", frames, 2, 128)
    require_range(f"`model.{setting}`", size, 32, 512)
    recipe = CropRecipe(version=VERSIONS[name], frames=frames, size=size, channels=CROPS[name])
    if name == "flow":
        recipe["method"] = settings.get("flow", "dis")
    if recipe.get("method") == "raft":
        if size % 8 or size < 128:
            raise UserError(f"RAFT needs a `model.video_size` of 128 or more in steps of 8, not {size}.")
        recipe["weights"] = RAFT_WEIGHTS.chosen_hash()
    return recipe


def _frozen_recipe(name: str, settings: Mapping[str, Any]) -> FrozenRecipe:
    video, library = _crop_recipe(FROZEN[name], settings), _extractor("weights")
    if name.startswith("timm"):
        backbone = settings.get("backbone", DEFAULT_BACKBONE)
        weights, width = library.choose_backbone(backbone, settings.get("backbone_weights"), video)
        return FrozenRecipe(version=VERSIONS[name], video=video, weights=weights, width=width)
    if (frames := video["frames"]) % 2:
        raise UserError(f"I3D halves the frames, so `model.video_frames` must be even, not {frames}.")
    weights = library.choose(settings.get("weights", "imagenet"))
    recipe = FrozenRecipe(version=VERSIONS[name], video=video, weights=weights)
    # The last stage of an image network describes the person and the room more than the sign.
    features = settings.get("i3d_features") or ("changes" if weights["inflated"] else "last")
    if name == "i3d_rgb" and features == "changes":
        require_range("`model.video_frames`, unless `model.i3d_features` is last,", frames, 4)
        recipe["changes"], recipe["width"] = True, 4096
    return recipe


def new_recipe(name: str, settings: Mapping[str, Any]) -> StreamRecipe:
    """The recipe that a model's settings ask for. Where they are silent, the defaults hold."""
    if name not in VERSIONS:
        raise unknown("stream", name, ["landmarks", *VERSIONS])
    if name in FROZEN:
        return _frozen_recipe(name, settings)
    if name == "hand_shape":
        require_range("`model.occlusion`", occlusion := settings.get("occlusion", 0.5), 0, 1)
        segmentation = settings.get("segmentation", "landmarks")
        recipe = HandShapeRecipe(version=VERSIONS[name], segmentation=segmentation, occlusion=occlusion)
        if (origin := settings.get("origin", "shoulders")) != "track":
            recipe["origin"] = origin
        return recipe
    return _crop_recipe(name, settings)


def stream_arrays(name: str, values: np.ndarray, recipe: StreamRecipe) -> dict[str, Any]:
    """A stream as an `.npz` file holds it."""
    return {name: values, f"{name}_recipe": json.dumps(recipe, sort_keys=True)}


def read_stream(path: Path, name: str) -> np.ndarray:
    try:
        with blaming(path), np.load(path) as content:
            check_bytes(content.zip.getinfo(f"{name}.npy").file_size)
            return content[name]
    except ClipError as error:
        if not path.is_relative_to(cache_folder("streams").absolute()):
            raise
        path.unlink(missing_ok=True)
        raise UserError(f"The cache entry {path} was damaged. Run the command again.") from error


def padded(clips: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The clips as one batch, with zeros past each one's end, and their lengths."""
    lengths = np.array([len(clip) for clip in clips], np.int64)
    batch = np.zeros((len(clips), lengths.max(), *clips[0].shape[1:]), np.float32)
    for row, clip in zip(batch, clips, strict=True):
        row[: len(clip)] = clip
    return batch, lengths


def stream_batch(name: str, clips: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """A model's inputs for these clips. Only `hand_shape` varies in length."""
    if name != "hand_shape":
        return {name: np.stack(clips)}
    return dict(zip((name, f"{name}_lengths"), padded(clips), strict=True))


class _Job(NamedTuple):
    name: str
    recipe: StreamRecipe
    source: Source
    landmarks: Path
    entry: Path | None


def _write(entry: Path, name: str, values: np.ndarray, recipe: StreamRecipe) -> None:
    with atomic(entry) as partial:
        np.savez_compressed(partial, **stream_arrays(name, values, recipe))


def _derive(job: _Job) -> np.ndarray | ClipError | None:
    """In a worker: write the job's entry or, where it has none, give the values."""
    import cv2

    cv2.setNumThreads(1)  # the workers fill the cores
    derive = _extractor("crops" if job.name in CROPS else job.name).derive
    try:
        with blaming(job.source.path):
            values: np.ndarray = derive(job.source, read_landmarks(Source(job.landmarks)), job.recipe)
    except ClipError as error:
        return error
    if job.entry is None:
        return values
    _write(job.entry, job.name, values, job.recipe)
    return None


def _make(
    jobs: dict[Path, _Job], name: str, recipe: StreamRecipe, executor: Executor
) -> dict[Path, ClipError]:
    """Write each entry, and say why where one could not be."""
    failures, waiting = {}, []
    video: Any = recipe.get("video", recipe)
    if video.get("method") == "raft":
        RAFT_WEIGHTS.fetch(video["weights"])  # here, where the download can be announced

    def derived() -> Iterator[np.ndarray]:
        with closing(executor.map(_derive, list(jobs.values()))) as outcomes:
            for entry, outcome in zip(progress(jobs, f"Extracting {name}", "clip"), outcomes, strict=True):
                if isinstance(outcome, WorkerDied):
                    outcome = ClipError(jobs[entry].source.path, str(outcome), transient=True)
                if isinstance(outcome, ClipError):
                    failures[entry] = outcome
                elif outcome is not None:
                    waiting.append(entry)
                    yield outcome

    # Workers decode and this process encodes, so a GPU gets batches and the videos are never stored.
    encode: Callable[..., Iterator[np.ndarray]] = (
        _extractor("i3d").encode if name in FROZEN else lambda videos, _: videos
    )
    for features in encode(derived(), recipe):
        _write(waiting.pop(0), name, features, recipe)
    return failures


def _stored(source: Source, name: str, recipe: StreamRecipe) -> Path | ClipError:
    """A landmark file that `slrzoo extract --stream` wrote serves in place of its video."""
    if suffix(source.path) == ".npz" and source[1:] == (None, None):
        with blaming(source.path), np.load(source.path) as content:
            if f"{name}_recipe" in content:
                same = json.loads(str(content[f"{name}_recipe"])) == recipe
                return (
                    Path(source.path) if same else ClipError(source.path, f"its `{name}` has other settings")
                )
    return ClipError(source.path, f"the stream `{name}` needs a video, and this is a landmark file")


def stream_files(
    name: str, recipes: Mapping[str, Any], sources: Sequence[Source], executor: Executor
) -> list[Path | ClipError]:
    """For each source, the file that holds its stream, or why it has none. What is lacking is extracted."""
    recipe = recipes[name]
    if recipe["version"] > VERSIONS[name]:
        raise UserError(f"The model reads a newer version of the stream `{name}`. Upgrade slrzoo.")
    videos = [source for source in sources if is_video(source.path)]
    parents = landmark_entries(videos, complete(recipes.get("landmarks", {})), executor) if videos else []
    files: dict[Source, Path | ClipError] = {}
    jobs: dict[Path, _Job] = {}
    for source, parent in zip(videos, parents, strict=True):
        if isinstance(parent, ClipError):
            files[source] = parent
            continue
        key = digest(parent.stem, recipe)
        files[source] = entry = cache_folder("streams").absolute() / name / key[:2] / f"{key}.npz"
        if not entry.exists():
            located = source._replace(path=Path(source.path).absolute())
            written = None if name in FROZEN else entry
            jobs[entry] = _Job(FROZEN.get(name, name), recipe.get("video", recipe), located, parent, written)
    if len(jobs) > 1:
        log.info("Extracting %s from %d of %d videos.", name, len(jobs), len(videos))
    failures: dict[Any, ClipError] = _make(jobs, name, recipe, executor) if jobs else {}
    found = (files.get(source) or _stored(source, name, recipe) for source in sources)
    return [failures.get(file, file) for file in found]


def clips_with_streams(
    reader: LandmarkReader, sources: Sequence[Source], streams: Mapping[str, StreamRecipe]
) -> Iterator[tuple[Clip, dict[str, Path]] | ClipError]:
    """Each source's landmarks with the file of each stream, or why it lacks one of them."""
    recipes = {"landmarks": reader.recipe, **streams}
    files = [stream_files(name, recipes, sources, reader.executor) for name in streams]
    for clip, *own in zip(reader.read_all(sources), *files, strict=True):
        failure = next((found for found in (clip, *own) if isinstance(found, ClipError)), None)
        yield failure or (clip, dict(zip(streams, own, strict=True)))
