"""The exception hierarchy. The command line prints these without a traceback, so each says what to do next.

A message names a parameter in backticks, which the command line replaces by its flag.
"""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path


class TopiclinkError(Exception):
    """An error that the user can correct."""


class InputError(TopiclinkError):
    """A file, record or option that cannot be used."""

    def __init__(self, message: str, path: Path | str | None = None, line: int | None = None) -> None:
        location = f"{path}, line {line}" if line else path
        super().__init__(f"{location}: {message}" if path else message)


class LimitError(InputError):
    """Input that exceeds a documented limit."""


class DataLossError(InputError):
    """An operation that would overwrite, delete or drop a user's data, and that the user has not confirmed."""


class StoreError(TopiclinkError):
    """A KB or model that is missing, damaged, locked or of a newer format."""


class EngineError(TopiclinkError):
    """A search server that is down, refuses a request or answers only in part."""


class DownloadError(TopiclinkError):
    """An upstream file that cannot be downloaded completely."""


def check_known_names(names: Iterable[str], known_names: Sequence[str], noun: str = "option") -> None:
    """Raise an `InputError`, with the closest match, for the first of `names` that is not in `known_names`."""
    for name in names:
        if name not in known_names:
            suggestion = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known_names, 1))
            raise InputError(f"There is no {noun} {name!r}.{suggestion} The {noun}s are {', '.join(known_names)}.")
