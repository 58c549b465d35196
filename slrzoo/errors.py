"""Errors that a user can put right. The command line prints them with no traceback."""

import difflib
import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

_LEFT_OUT = {"cv2": "opencv-python", "pyarrow": "pyarrow", "scipy": "scipy"}
_SYSTEM = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EIO, errno.ENOSPC, errno.EDQUOT)


class UserError(Exception):
    """Bad input. The message names the file, the cause and the remedy."""


class ClipError(UserError):
    """One clip cannot be used. Commands name it and go on with the others."""

    def __init__(self, source: object, reason: str, transient: bool = False) -> None:
        """A `transient` failure may pass though the file stays the same, so it is never remembered."""
        super().__init__(str(source), reason, transient)
        self.source, self.reason, self.transient = str(source), reason.rstrip("."), transient

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"


class EnvironmentFailure(Exception):
    """A library, the memory or the disk has failed. No clip or run is to blame, so the command stops."""


class StorageError(OSError, EnvironmentFailure):
    """A file cannot be written."""

    def __str__(self) -> str:
        return f"{self.filename} cannot be written: {self.strerror}. Make room, or write elsewhere."


def environment_failure(source: object, error: BaseException) -> EnvironmentFailure:
    """For an error that the machine or an installed library raised while `source` was read."""
    if isinstance(error, MemoryError):
        cause, remedy = "Memory ran out", "Close other programs, or use fewer `workers`."
    elif isinstance(error, OSError) and error.errno:
        cause, remedy = "The system failed", "Put that right, and run the command again."
    else:
        cause, remedy = "A library failed", install_advice(error)
    return EnvironmentFailure(f"{cause} while {source} was read ({type(error).__name__}: {error}). {remedy}")


def _runtime_only() -> bool:
    from importlib.metadata import distributions

    return any(distributions(name="slrzoo-runtime")) and not any(distributions(name="slrzoo"))


def install_advice(error: BaseException, single_library: bool = True) -> str:
    """What to install after a library failed. `single_library` says that one may be enough."""
    missing = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
    if missing and _runtime_only():
        if single_library and missing in _LEFT_OUT:
            return f"slrzoo-runtime leaves it out. Run: pip install {_LEFT_OUT[missing]}"
        return (
            "This needs the full package, slrzoo, in place of slrzoo-runtime. "
            "In a clone, run: pip uninstall slrzoo-runtime && pip install ."
        )
    if missing == "mediapipe":
        return "MediaPipe is not made for every platform. Use the batched engine."
    if re.search(r"lib\S+\.so\S*: cannot open", str(error)):
        return "On Debian, run: apt-get install libegl1 libgles2 libgl1 libglib2.0-0"
    return "Install slrzoo again, in a new environment."


def _of_the_environment(error: Exception) -> bool:
    """Whether no content of a file could have raised it."""
    if isinstance(error, AttributeError):  # a library has dropped or not yet gained a name
        return isinstance(error.obj, ModuleType | type)
    if isinstance(error, TypeError):  # or an argument
        return bool(re.search(r"\(\) (got an unexpected|missing \d+ required|takes) ", str(error)))
    if isinstance(error, OSError) and error.errno in _SYSTEM:
        return True
    return isinstance(error, MemoryError | ImportError | NameError | SystemError)


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Turn whatever a damaged file makes a parser raise into an error that names the clip."""
    try:
        yield
    except (ClipError, EnvironmentFailure):
        raise
    except FileNotFoundError:
        raise ClipError(source, "the file does not exist") from None
    except UserError as error:
        raise ClipError(source, str(error)) from None
    except Exception as error:
        if _of_the_environment(error):
            raise environment_failure(source, error) from error
        # Only a refusal in slrzoo's own words is certain to hold under another version of the parser.
        raise ClipError(source, f"it cannot be read ({type(error).__name__}: {error})", True) from error


def unknown(kind: str, name: object, choices: Iterable[str]) -> UserError:
    """The error for a name that is not among the choices."""
    options = list(choices)
    close = difflib.get_close_matches(str(name), options, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return UserError(f"Unknown {kind} '{name}'.{hint} Choose from: {some(options, 40)}.")


def some(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def require_range(name: str, value: float, low: float, high: float = float("inf")) -> None:
    if not low <= value <= high:
        allowed = f"at least {low}" if high == float("inf") else f"between {low} and {high}"
        raise UserError(f"{name} must be {allowed}, not {value}.")


def check_format(source: object, found: object, newest: int) -> None:
    """Refuse a stored file that a later release wrote."""
    if not str(found).isdecimal() or int(str(found)) > newest:
        raise UserError(
            f"{source} has format version {found}, and this slrzoo reads up to {newest}. Upgrade slrzoo."
        )
