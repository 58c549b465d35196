"""Read a landmark file of any format."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile

from slrzoo.errors import ClipError, UserError, blaming
from slrzoo.io import numpy_files, tracker_files
from slrzoo.io.clip import Clip, Source, check_bytes
from slrzoo.io.discovery import CLIP_KINDS, TABLE_SUFFIXES, folder_kind
from slrzoo.io.files import suffix
from slrzoo.io.landmark_tables import open_landmark_table
from slrzoo.io.recording import HELD_BYTES, Recording, Request
from slrzoo.layouts import Layout

# From a sample of a file's frames, and whether it is a dataset: what to do to each of its clips.
Correction = Callable[[Clip, bool], Callable[[Clip], Clip] | None]


@contextmanager
def opened(path: Path, request: Request) -> Iterator[Recording]:
    kind = folder_kind(path) if path.is_dir() else suffix(path)
    if not path.is_dir():
        if not (size := path.stat().st_size):
            raise UserError("the file is empty")
        request.check(0, size)
    with ExitStack() as files:
        if kind in (".npy", ".npz"):
            yield numpy_files.open_numpy(path, request, files)
        elif kind in TABLE_SUFFIXES:
            yield open_landmark_table(path, request, files)
        elif kind == ".pose":
            yield tracker_files.open_pose(path, request)
        elif kind == ".mat":
            check_bytes(size)
            yield Recording.of(tracker_files.read_kinect_mat(path))
        elif kind == "arrays":
            yield Recording.of(numpy_files.read_frame_arrays(path, request.layout))
        elif kind == "openpose":
            yield Recording.of(tracker_files.read_openpose(path))
        else:
            raise UserError(f"it is not a clip that slrzoo reads: {CLIP_KINDS}")


def _of_one_file(
    sources: Sequence[Source], expected: Layout | None, correction: Correction | None = None
) -> Generator[Clip | ClipError, None, None]:
    items = sources[0].item is not None
    one_clip = not items and all(source[1:] == (None, None) for source in sources)
    with ExitStack() as files:
        try:
            with blaming(sources[0].file):
                recording = files.enter_context(
                    opened(Path(sources[0].file), Request(expected, items, one_clip))
                )
                correct = correction(recording.sample(), items) if correction and not one_clip else None
        except ClipError as error:
            yield from (ClipError(source.path, error.reason, error.transient) for source in sources)
            return
        for source in sources:
            clip: Clip | ClipError
            try:
                with blaming(source.path):
                    clip = recording.clip(source)
                    clip = correct(clip) if correct else clip
            except ClipError as error:
                clip = error
            yield clip


def read_each(
    sources: Sequence[Source], expected: Layout | None = None, correction: Correction | None = None
) -> Generator[Clip | ClipError, None, None]:
    """Each source's clip, cut and evenly spaced, or why it has none. `expected` helps to place its points.

    A file is opened once. Those of its clips whose turn has not come wait in a temporary file.
    """
    keys = [(source.file, source.item is None) for source in sources]
    turns, turn = defaultdict(list), 0
    places: dict[int, int] = {}
    for number, key in enumerate(keys):
        turns[key].append(number)
    with SpooledTemporaryFile(HELD_BYTES) as waiting:
        while turn < len(sources):
            if turn in places:
                waiting.seek(places.pop(turn))
                yield pickle.load(waiting)
                turn += 1
                continue
            numbers = turns.pop(keys[turn])
            with closing(
                _of_one_file([sources[number] for number in numbers], expected, correction)
            ) as clips:
                for number, clip in zip(numbers, clips, strict=True):
                    if number == turn:
                        yield clip
                        turn += 1
                    else:
                        places[number] = waiting.seek(0, 2)
                        pickle.dump(clip, waiting)


def read_landmarks(source: Source, expected: Layout | None = None) -> Clip:
    """As `read_each`, for one source."""
    (clip,) = _of_one_file([source], expected)
    if isinstance(clip, ClipError):
        raise clip
    return clip
