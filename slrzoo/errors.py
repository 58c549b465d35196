"""Errors that a user can put right. The command line prints them with no traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Bad input. The message names the file, the cause and the remedy."""


class ClipError(UserError):
    """One clip cannot be used. Commands name it and go on with the others."""

    def __init__(self, source: object, reason: str) -> None:
        super().__init__(str(source), reason)
        self.source, self.reason = str(source), reason

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"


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
