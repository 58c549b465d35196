"""Errors that a user can put right. The command line prints them with no traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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


class StorageError(OSError):
    """A file cannot be written. No clip or run is to blame, so the whole command stops."""

    def __str__(self) -> str:
        return f"{self.filename} cannot be written: {self.strerror}. Make room, or write elsewhere."


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Turn whatever a damaged file makes a parser raise into an error that names the clip."""
    try:
        yield
    except (ClipError, StorageError):
        raise
    except FileNotFoundError:
        raise ClipError(source, "the file does not exist") from None
    except UserError as error:
        raise ClipError(source, str(error)) from None
    except Exception as error:
        transient = isinstance(error, MemoryError | ImportError) or bool(
            isinstance(error, OSError) and error.errno
        )
        raise ClipError(source, f"it cannot be read ({type(error).__name__}: {error})", transient) from error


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
