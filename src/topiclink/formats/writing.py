"""Writes output files atomically, and refuses to replace a file whose data would be lost."""

import fcntl
import io
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from topiclink.data_loss import DataLoss, check_data_loss
from topiclink.errors import InputError
from topiclink.formats.write_errors import translate_write_errors

LossFinder = Callable[[Path], Iterable[DataLoss]]
"""Returns what would be lost if the existing, non-empty file at a path were replaced."""


@contextmanager
def write_output(
    path: Path, *, find_losses: LossFinder, overwrite: bool, binary: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[IO[Any]]:
    """Open an output file that the user has named: `write_atomically`, guarded by `check_data_loss`.

    The check runs on entry, so enter the block before any long work. It runs again before the rename if the file
    was modified in the meantime.

    Args:
        path: The output file.
        find_losses: Describes what replacing an existing file at `path` would lose.
        overwrite: Whether the user has confirmed such a loss.
        binary: Whether to open a binary stream instead of a UTF-8 text stream.
        inputs: The input files of the operation, which `path` must not be.

    Raises:
        DataLossError: `find_losses` reports a loss for the existing file, and `overwrite` is false.
    """
    with write_atomically(path, binary=binary, inputs=inputs) as stream:
        checked_version = _get_file_version(path)
        check_overwrite(path, find_losses, overwrite=overwrite)
        yield stream
        if _get_file_version(path) != checked_version:
            check_overwrite(path, find_losses, overwrite=overwrite)


def check_overwrite(path: Path, find_losses: LossFinder, *, overwrite: bool) -> None:
    """Raise `DataLossError` if replacing the file at `path` loses data and `overwrite` is false."""
    if path.is_file() and path.stat().st_size:
        alternative = "Choose another name for the output."
        check_data_loss(
            find_losses(path), confirmed=overwrite, parameter="overwrite", alternative=alternative, path=path
        )


def describe_unrelated_file(path: Path, expected_content: str) -> DataLoss:
    """Return the loss of a whole file that does not hold `expected_content`, such as "a review sheet"."""
    return DataLoss(f"overwrite a file of {path.stat().st_size:,} bytes that is not {expected_content}")


@contextmanager
def write_atomically(path: Path, *, binary: bool = False, inputs: Iterable[Path] = ()) -> Iterator[IO[Any]]:
    """Write to a temporary file beside `path`, in UTF-8 unless `binary`, and rename it on success.

    This replaces whatever is at `path`, so use `write_output` unless you call `check_data_loss` yourself. Temporary
    files that killed writers of `path` left behind are deleted first.

    Raises:
        InputError: `path` is one of `inputs`, is not a regular file, or has no parent directory.
        WriteError: The operating system failed to write the file, which is then unchanged.
    """
    if path.exists() and any(input_path.exists() and path.samefile(input_path) for input_path in inputs):
        raise InputError("This is also an input. Choose another name for the output.", path)
    if path.exists() and not path.is_file():
        raise InputError("This is a directory or a device. Name a file for the output.", path)
    if not path.parent.is_dir():
        raise InputError(f"There is no directory {path.parent}. Create it first.", path)
    target_path = path.resolve()
    _delete_stale_temporary_files(target_path)
    with translate_write_errors(path):
        file = _create_temporary_file(target_path, path)
    temporary_path = Path(file.name)
    buffer = io.BufferedWriter(file)
    stream: IO[Any] = buffer if binary else io.TextIOWrapper(buffer, encoding="utf-8", newline="")
    try:
        if target_path.exists():
            temporary_path.chmod(target_path.stat().st_mode)
        yield stream
        with translate_write_errors(path):
            stream.flush()
            os.fsync(file.fileno())
            temporary_path.replace(target_path)
    finally:
        temporary_path.unlink(missing_ok=True)
        file.close()  # Closing the raw file discards buffered data, whose flush could mask the first error.


class _TemporaryFile(io.FileIO):
    """A new file whose write errors name `output_path`. Other errors in a writer's block keep their own cause."""

    def __init__(self, temporary_path: Path, output_path: Path) -> None:
        super().__init__(str(temporary_path), "xb")
        self._output_path = output_path

    def write(self, data: Any) -> int:
        with translate_write_errors(self._output_path):
            return super().write(data)


def _create_temporary_file(target_path: Path, output_path: Path) -> _TemporaryFile:
    """Create and lock a file beside `target_path`. The lock marks its writer as alive, and ends with the process."""
    while True:
        file = _TemporaryFile(target_path.with_name(f".{target_path.name}.{secrets.token_hex(4)}.part"), output_path)
        with suppress(OSError):  # On a file system without locks, no other writer can lock and delete it either.
            fcntl.flock(file, fcntl.LOCK_EX)
        if Path(file.name).exists():
            return file
        file.close()  # Another writer deleted it as stale before it was locked.


def _delete_stale_temporary_files(target_path: Path) -> None:
    name_pattern = re.compile(rf"\.{re.escape(target_path.name)}\.[0-9a-f]{{8}}\.part")
    for temporary_path in target_path.parent.glob(".*.part"):
        if name_pattern.fullmatch(temporary_path.name) and temporary_path.is_file():
            with suppress(OSError), temporary_path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                temporary_path.unlink()


def _get_file_version(path: Path) -> tuple[int, int, int] | None:
    """Return a value that changes when the file is modified or replaced, or None if there is no file."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
