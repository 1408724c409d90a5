"""Opens a file, compressed or not, as a binary stream whose read errors name the file."""

import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from topiclink.errors import InputError

COMPRESSION_EXTENSIONS = (".bz2", ".gz", ".xz")
_BUFFER_BYTES = 1 << 18
# One thread decompresses about as fast as two cores parse, so more threads would only use memory.
_MAX_BZIP2_THREADS = 8


def get_format_extension(path: Path) -> str:
    """Return the lower-case extension before any compression extension: `Names.CSV.gz` gives `.csv`."""
    name = Path(Path(path).name.lower())
    return name.with_suffix("").suffix if name.suffix in COMPRESSION_EXTENSIONS else name.suffix


def get_source_name(path: Path | str) -> str:
    """Return the name of `path` for messages."""
    return "stdin" if str(path) == "-" else str(path)


@contextmanager
def open_binary(path: Path, *, progress: Callable[[int], None] | None = None) -> Iterator[BinaryIO]:
    """Open a file as a stream of decompressed bytes.

    Args:
        path: The file, or `-` for stdin. Its extension selects the decompressor.
        progress: Called with the number of compressed bytes consumed since its last call.

    Raises:
        InputError: The file is missing, unreadable or damaged. Reading the stream may raise this too.
    """
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
            stream, get_position = _open_decompressor(file, Path(path).suffix.lower(), stack)
        except FileNotFoundError:
            raise InputError("no such file. Check the path.", path) from None
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror}). Give a file that you may read.", path) from None
        except (ValueError, RuntimeError) as error:
            raise _create_damaged_file_error(path, error) from None
        reader = _ErrorTranslatingReader(stream, path, get_position, progress)
        yield stack.enter_context(io.BufferedReader(reader, _BUFFER_BYTES))


def create_block_stream(blocks: Iterable[bytes]) -> BinaryIO:
    """Return a binary stream that reads from `blocks` lazily."""
    return io.BufferedReader(_BlockReader(iter(blocks)))


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)  # An empty block would signal the end of the stream.
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(next(self._blocks, b""))
        byte_count = min(len(buffer), len(self._unread))
        buffer[:byte_count] = self._unread[:byte_count]
        self._unread = self._unread[byte_count:]
        return byte_count


def _open_decompressor(file: Any, extension: str, stack: ExitStack) -> tuple[Any, Callable[[], int] | None]:
    """Return the stream to read and, for a compressed file, a function that gives the byte offset in `file`."""
    if extension not in COMPRESSION_EXTENSIONS:
        return file, None
    if extension == ".bz2":
        import indexed_bzip2

        thread_count = min(os.cpu_count() or 1, _MAX_BZIP2_THREADS)
        stream = stack.enter_context(indexed_bzip2.IndexedBzip2FileRaw(file.fileno(), parallelization=thread_count))
        return stream, lambda: stream.bz2reader.tell_compressed() // 8  # It counts bits.
    return stack.enter_context(gzip.open(file) if extension == ".gz" else lzma.open(file)), file.tell


def _create_damaged_file_error(path: Path, cause: Exception) -> InputError:
    return InputError(f"the file is truncated or damaged ({cause}). Download or copy it again.", path)


class _ErrorTranslatingReader(io.RawIOBase):
    """Reports progress, and translates errors in each read, so that a caller's error is not attributed to the file."""

    def __init__(
        self, stream: Any, path: Path, get_position: Callable[[], int] | None, progress: Callable[[int], None] | None
    ) -> None:
        self._stream = stream
        self._path = path
        self._get_position = get_position
        self._progress = progress
        self._reported_position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            # readinto1 returns what a pipe holds without waiting for more.
            byte_count: int = getattr(self._stream, "readinto1", self._stream.readinto)(buffer)
        except (OSError, EOFError, ValueError, RuntimeError, lzma.LZMAError, zlib.error) as error:
            raise _create_damaged_file_error(self._path, error) from None
        if self._progress:
            position = self._get_position() if self._get_position else self._reported_position + byte_count
            self._progress(position - self._reported_position)
            self._reported_position = position
        return byte_count
