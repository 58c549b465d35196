"""Write each clip's landmarks to a folder, as `slrzoo extract` does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from slrzoo.errors import ClipError, UserError
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.manifest import MANIFEST
from slrzoo.extract.recipes import StreamRecipe
from slrzoo.extract.streams import clips_with_streams, read_stream, stream_arrays
from slrzoo.io.clip import Source
from slrzoo.io.csv_files import write_csv
from slrzoo.io.discovery import IMAGE_SUFFIXES, LANDMARK_SUFFIXES, VIDEO_SUFFIXES
from slrzoo.io.files import atomic, digest, file_hash, suffix, write_text
from slrzoo.io.numpy_files import write_npz
from slrzoo.io.progress import progress

WRITERS: dict[str, Callable[..., None]] = {"npz": write_npz, "csv": write_csv}
# Hidden files in the folder: which inputs were extracted to it, and the hash of each file written.
_INPUTS, _HASHES = ".extracted", ".extracted.sha256"


def output_names(paths: Sequence[str], extension: str) -> list[str]:
    """A distinct relative name for each clip, in the folders that it came in."""
    taken: dict[str, int] = {"manifest": 1}
    names = []
    for path in paths:
        given = PurePosixPath(path)
        parts = [given.name] if given.is_absolute() or ".." in given.parts or ":" in path else given.parts
        stem = "/".join(parts)
        if (source := Source(stem)).item is not None:
            stem = f"{source.file.rpartition('.')[0]}/{source.item}"
        elif suffix(stem) in VIDEO_SUFFIXES + LANDMARK_SUFFIXES + IMAGE_SUFFIXES:
            stem = stem.rpartition(".")[0]
        name = stem
        while name.lower() in taken:  # cuts of one video, or a.mp4 beside a.mov
            taken[stem.lower()] += 1
            name = f"{stem}-{taken[stem.lower()]}"
        taken[name.lower()] = 1
        names.append(f"{name}.{extension}")
    return names


def reserve(out: Path, inputs: Sequence[Path], names: Sequence[str]) -> None:
    """Refuse to replace files that the same inputs did not make, or that were changed since.

    The manifest is merged, not replaced.
    """
    for given in inputs:
        if out.resolve().is_relative_to(given.resolve()):
            raise UserError(f"`out` {out} lies inside {given}, where its files would count as clips.")
    record, mark = out / _INPUTS, digest([given.resolve() for given in inputs], Path(names[0]).suffix)
    marks = record.read_text().split() if record.exists() else []
    if mark not in marks:
        if taken := next((name for name in names if (out / name).exists()), None):
            raise UserError(
                f"{out / taken} exists, and did not come from these inputs. Choose another `out`."
            )
        write_text(record, "\n".join([*marks, mark]))
    there = {name: file_hash(out / name) for name in names if name != MANIFEST and (out / name).is_file()}
    if not (out / _HASHES).exists():  # as the first release left it
        write_text(out / _HASHES, "".join(f"{sha256}\n" for sha256 in there.values()))
    written = set((out / _HASHES).read_text().split())
    if changed := next((name for name, sha256 in there.items() if sha256 not in written), None):
        raise UserError(f"{out / changed} is not as slrzoo wrote it. Delete it, or choose another `out`.")


def write_clips(
    reader: LandmarkReader,
    sources: Sequence[Source],
    out: Path,
    names: Sequence[str],
    streams: Mapping[str, StreamRecipe],
) -> Iterator[ClipError | None]:
    """Write each clip under its name, with these streams, and yield why where one could not be."""
    clips = progress(clips_with_streams(reader, sources, streams), "Extracting", "clip", len(sources))
    for found, name in zip(clips, names, strict=True):
        if isinstance(found, ClipError):
            yield found
            continue
        clip, files = found
        arrays: dict[str, Any] = {}
        for stream, file in files.items():
            arrays |= stream_arrays(stream, read_stream(file, stream), streams[stream])
        with atomic(out / name) as partial:
            WRITERS[suffix(name)[1:]](partial, clip, **arrays)
            with (out / _HASHES).open("a") as hashes:
                print(file_hash(partial), file=hashes)
        yield None
