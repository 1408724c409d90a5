"""The encoding that the user has named for input files, held in a context variable so that every reader sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from topiclink.errors import InputError

MARC_8 = "marc-8"  # Not a Python codec. Only the ISO 2709 reader decodes it.

_explicit_encoding: ContextVar[str | None] = ContextVar("encoding", default=None)


@contextmanager
def use_encoding(encoding: str | None) -> Iterator[None]:
    """Within this context, decode every text file that is not Unicode with `encoding`. None restores detection.

    Raises:
        InputError: `encoding` is neither a Python text codec nor `MARC_8`.
    """
    try:
        if encoding and encoding.lower() != MARC_8:
            "".encode(encoding)
    except (LookupError, UnicodeError):
        message = f"{encoding!r} is not a known encoding. Give one such as utf-8, cp1252, cp1250 or mac-roman."
        raise InputError(message) from None
    token = _explicit_encoding.set(encoding and encoding.lower())
    try:
        yield
    finally:
        _explicit_encoding.reset(token)


def get_explicit_encoding() -> str | None:
    """Return the lower-case encoding of the innermost `use_encoding`, or None."""
    return _explicit_encoding.get()


def get_explicit_codec() -> str | None:
    """Return the explicit encoding if Python has a codec for it, or None."""
    encoding = get_explicit_encoding()
    return None if encoding == MARC_8 else encoding
