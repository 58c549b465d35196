"""Find clips in folders, and read a landmark file of any format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from slrzoo.errors import ClipError, UserError
from slrzoo.io.clip import Clip, Source
from slrzoo.io.files import entries, suffix
from slrzoo.io.numpy_files import read_numpy

_READERS = {".npy": read_numpy, ".npz": read_numpy}
CLIP_SUFFIXES = tuple(_READERS)


def find_clips(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """The path of every clip below `folder`, relative to it, in natural order."""
    if (real := folder.resolve()) in _above:
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from (f"{entry.name}/{path}" for path in find_clips(Path(entry), _above | {real}))
        elif suffix(entry.name) in CLIP_SUFFIXES:
            yield entry.name


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Turn whatever a damaged file makes a parser raise into an error that names the clip."""
    try:
        yield
    except ClipError:
        raise
    except FileNotFoundError:
        raise ClipError(source, "the file does not exist") from None
    except UserError as error:
        raise ClipError(source, str(error)) from None
    except Exception as error:
        raise ClipError(source, f"it cannot be read ({type(error).__name__}: {error})") from error


def read_landmarks(source: Source) -> Clip:
    path = Path(source.path)
    with blaming(path):
        if not path.stat().st_size:
            raise UserError("the file is empty")
        if suffix(path) not in _READERS:
            raise UserError(f"it is not a kind of file that slrzoo reads ({', '.join(CLIP_SUFFIXES)})")
        return _READERS[suffix(path)](path).cut(source.start, source.end).evenly_spaced()


def clips_at(path: Path) -> list[Path]:
    """The clip that `path` is, or all the clips below it."""
    if not path.is_dir():
        return [path]
    if not (found := [path / name for name in find_clips(path)]):
        raise UserError(f"{path} holds no clips ({', '.join(CLIP_SUFFIXES)}).")
    return found
