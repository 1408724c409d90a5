"""The entry point for reading a user's file. A file is opened once, so readers that make one pass accept a pipe."""

import io
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TextIO

from topiclink.errors import InputError, LimitError
from topiclink.formats.decoding import LONE_SURROGATE, UNDECODABLE_MESSAGE, check_decoded_text, decode_blocks
from topiclink.formats.detection import Format, detect_format
from topiclink.formats.streams import create_block_stream, get_format_extension, get_source_name, open_binary

MAX_IN_MEMORY_BYTES = 500_000_000
_FILE_BLOCK_BYTES = 1 << 18
_PIPE_BLOCK_BYTES = 1 << 13  # A read waits for a full block, so small blocks keep the latency of a pipeline low.


@dataclass
class InputFile:
    """An open file. Its content can be consumed once, through one of its streams or `read_` and `iter_` methods.

    Attributes:
        name: The path, or "stdin", for messages.
        format: The detected format.
        head: The first block. Inspecting it consumes nothing.
        blocks: The decompressed content, including `head`.
    """

    name: str
    format: Format
    head: bytes
    blocks: Iterator[bytes]

    @cached_property
    def stream(self) -> BinaryIO:
        """The content as a binary stream."""
        return create_block_stream(self.blocks)

    @cached_property
    def text(self) -> TextIO:
        """The decoded content, with line ends unchanged and no byte-order mark. Invalid bytes are lone surrogates."""
        utf_8_blocks = (text.encode(errors="surrogatepass") for text in decode_blocks(self.blocks, self.name))
        return io.TextIOWrapper(create_block_stream(utf_8_blocks), "utf-8-sig", "surrogatepass", newline="")

    @cached_property
    def first_lines(self) -> list[str]:
        """The ASCII characters of the lines at the start of `head`, for recognising a header in any encoding."""
        return self.head[:_PIPE_BLOCK_BYTES].replace(b"\0", b"").decode("ascii", "ignore").splitlines()

    def read_bytes(self) -> bytes:
        """Read the whole content, for a format that cannot be streamed. Raise `LimitError` if it is too large."""
        content = io.BytesIO()
        for block in self.blocks:
            content.write(block)
            if content.tell() > MAX_IN_MEMORY_BYTES:
                message = f"The file is over {MAX_IN_MEMORY_BYTES // 1_000_000} MB. Split it into parts."
                raise LimitError(message, self.name)
        return content.getvalue()

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines of `text`. Raise `InputError` at the first line with an undecodable byte."""
        for line_number, line in enumerate(self.text, 1):
            if LONE_SURROGATE.search(line):
                raise InputError(UNDECODABLE_MESSAGE, self.name, line_number)
            yield line

    def read_text(self, max_characters: int) -> str:
        """Read up to `max_characters` of `text`. Raise `InputError` if they include an undecodable byte."""
        text = self.text.read(max_characters)
        check_decoded_text(text, self.name)
        return text

    def require_format(self, formats: Collection[Format], expected_description: str) -> None:
        """Raise an `InputError` that asks for `expected_description`, unless the format is one of `formats`."""
        if self.format not in formats:
            raise InputError(f"This is {self.format.value}. Give {expected_description}.", self.name)


@contextmanager
def open_input(path: Path | str) -> Iterator[InputFile]:
    """Open a file, compressed or not, or stdin for `-`, and detect its format.

    Raises:
        InputError: The file is unreadable, has an unsupported format, or is the file that stdout is redirected to.
    """
    source = get_source_name(path)
    path = Path(path)
    with open_binary(path) as stream:
        if is_stdout_target(path):
            raise InputError("The results go to this file too, and would be read back. Send them to another.", source)
        block_size = _FILE_BLOCK_BYTES if path.is_file() else _PIPE_BLOCK_BYTES
        head = stream.read(block_size)
        file_format = detect_format(get_format_extension(path), head, source)
        remaining_blocks = iter(partial(stream.read, block_size), b"")
        yield InputFile(source, file_format, head, chain([head], remaining_blocks))


@contextmanager
def open_text_lines(path: Path | str) -> Iterator[Iterator[str]]:
    """Open a plain text file that lists one item on each line, as an iterator over its lines."""
    with open_input(path) as file:
        file.require_format({Format.TEXT, Format.TABLE, Format.ANNIF_VOCABULARY}, "plain text")
        yield file.iter_lines()


def detect_file_format(path: Path | str) -> Format:
    with open_input(path) as file:
        return file.format


def is_stdout_target(path: Path) -> bool:
    """Whether `path`, or stdin for `-`, is the regular file that stdout is redirected to."""
    with suppress(OSError):
        status = os.fstat(0) if str(path) == "-" else path.stat()
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.fstat(1))
    return False
