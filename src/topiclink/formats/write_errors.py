"""Translates the operating system's write errors into messages that name the output and the remedy."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from topiclink.errors import TopiclinkError

_OUT_OF_SPACE_CAUSES = {
    errno.ENOSPC: "the disk is full. Free some space, or write to another disk",
    errno.EDQUOT: "your disk quota is used up. Free some space, or write to another disk",
    errno.EFBIG: "it exceeds the file size limit of the file system or of `ulimit -f`",
}


class WriteError(TopiclinkError, OSError):
    """An output that the operating system failed to write. `errno` is that of the failed call."""


@contextmanager
def translate_write_errors(path: Path | str) -> Iterator[None]:
    """Convert an `OSError` in the block to a `WriteError` that names `path` and the cause."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise _build_write_error(path, error) from error


@contextmanager
def translate_scratch_errors() -> Iterator[None]:
    """For a block that writes to the temporary directory: convert only out-of-space errors to a `WriteError`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, WriteError) or error.errno not in _OUT_OF_SPACE_CAUSES:
            raise
        raise _build_write_error(f"scratch files in {tempfile.gettempdir()} (TMPDIR)", error) from error


def _build_write_error(path: Path | str, error: OSError) -> WriteError:
    cause = _OUT_OF_SPACE_CAUSES.get(error.errno or 0) or error.strerror or error
    write_error = WriteError(f"Cannot write {path}: {cause}.")
    write_error.errno = error.errno
    return write_error
