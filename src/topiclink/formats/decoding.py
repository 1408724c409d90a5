"""Decodes bytes to text. chardet detects the encoding, and an ambiguous result is refused unless one is explicit."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from topiclink.errors import InputError
from topiclink.formats.explicit_encoding import get_explicit_codec
from topiclink.progress import warn_once

if TYPE_CHECKING:
    from chardet import DetectionDict

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
UNDECODABLE_MESSAGE = (
    "This is not text in the file's encoding. Name the right one with `encoding`, or save the file as UTF-8."
)

_AMBIGUOUS_MESSAGE = (
    "This is not UTF-8, and its encoding is ambiguous. "
    "Name it with `encoding`, such as cp1252 for Western European Windows, or save the file as UTF-8."
)
_MIXED_MESSAGE = "This line is not UTF-8, but others are. Correct it, or name the file's encoding with `encoding`."
# The encodings of Windows, Excel's CSV and older web pages. Unrestricted, chardet selects rare ones for small files.
_CANDIDATE_ENCODINGS = """
    ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257
    cp874 cp932 cp949 gb18030 big5 euc-jp koi8-r iso8859-1 iso8859-2 iso8859-15 mac-roman cp850 cp866
"""
_MIN_CONFIDENCE = 0.04
# ASCII words raise the confidence of all Latin code pages alike, so the best must also exceed the next by a margin.
_MIN_CONFIDENCE_MARGIN = 0.01
_C1_CONTROL = re.compile("[\x80-\x9f]")


def detect_content_type(sample: bytes) -> tuple[str | None, str | None]:
    """Return chardet's best encoding (None for binary data) and media type, whatever its confidence."""
    best_result = _rank_encodings(sample)[0]
    return best_result["encoding"], best_result["mime_type"]


def is_utf_8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def select_encoding(sample: bytes, source: str, line: int | None = None) -> str:
    """Return the encoding of `sample`. Unicode overrides the explicit encoding, which applies to all files.

    Args:
        sample: The bytes of a file, from before its first non-ASCII byte.
        source: The file's name, for messages.
        line: The line number at which `sample` starts, or None if the format has no lines.

    Raises:
        InputError: `sample` is not Unicode, no encoding is explicit, and chardet's result is unreliable.
    """
    lines = sample.splitlines(keepends=True)
    non_ascii_lines = [content for content in lines if not content.isascii()]
    # ASCII lines would dilute the bytes that distinguish code pages. NUL bytes suggest UTF-16, which is not split.
    evidence = sample if b"\0" in sample else b"".join(non_ascii_lines)
    ranking = _rank_encodings(evidence)
    encoding = ranking[0]["encoding"] or ""
    if encoding.startswith("utf") and ranking[0]["confidence"] >= _MIN_CONFIDENCE:
        return encoding
    explicit_codec = get_explicit_codec()
    if explicit_codec:
        return explicit_codec
    invalid_index = next((index for index, content in enumerate(lines) if not is_utf_8(content)), None)
    if invalid_index is None:
        return "utf-8"
    # One invalid byte makes chardet exclude UTF-8, and it may then be confident of a code page.
    is_mixed = is_utf_8(non_ascii_lines[0]) or is_utf_8(non_ascii_lines[-1])
    if is_mixed or not _is_unambiguous(evidence, ranking):
        message = _MIXED_MESSAGE if is_mixed else _AMBIGUOUS_MESSAGE
        raise InputError(message, source, line + invalid_index if line else None)
    warn_once(f"{source} is not UTF-8, and is read as {encoding}. If letters come out wrong, set `encoding`.")
    return encoding


def decode_blocks(blocks: Iterable[bytes], source: str) -> Iterator[str]:
    """Stream the text of `blocks`, with line ends unchanged. An undecodable byte becomes a lone surrogate.

    ASCII does not identify an encoding, so detection is deferred to the first block with any other byte.
    """
    codec = get_explicit_codec()
    # ISO-2022 has only ASCII bytes, whereas an ASCII file without NUL bytes is never UTF-16 or UTF-32.
    decoder = _create_decoder(codec if codec and not codec.startswith("utf") else "ascii")
    blocks = iter(blocks)
    line = 1
    try:
        for index, block in enumerate(blocks):
            if not block.isascii() or (index == 0 and b"\0" in block):
                sample = block + next(blocks, b"")
                decoder = _create_decoder(select_encoding(sample, source, line))
                yield from map(decoder.decode, chain([sample], blocks))
            else:
                line += block.count(b"\n") or block.count(b"\r")
                yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except UnicodeError:
        raise InputError(UNDECODABLE_MESSAGE, source) from None


def check_decoded_text(text: str, source: str) -> None:
    """Raise an `InputError` that names the line if `text`, from `decode_blocks`, has an undecodable byte."""
    match = LONE_SURROGATE.search(text)
    if match:
        raise InputError(UNDECODABLE_MESSAGE, source, text.count("\n", 0, match.start()) + 1)


def _rank_encodings(sample: bytes) -> "list[DetectionDict]":
    import chardet

    return chardet.detect_all(
        sample,
        ignore_threshold=True,
        prefer_superset=True,
        compat_names=False,
        include_encodings=_CANDIDATE_ENCODINGS.split(),
    )


def _is_unambiguous(sample: bytes, ranking: "list[DetectionDict]") -> bool:
    """Whether the best encoding is confident, and all within the margin give the same text or control characters."""
    confidence = ranking[0]["confidence"]
    if not ranking[0]["encoding"] or confidence < _MIN_CONFIDENCE:
        return False
    best_text, *alternative_texts = (
        sample.decode(result["encoding"], "replace")
        for result in ranking
        if result["encoding"] and result["confidence"] > confidence - _MIN_CONFIDENCE_MARGIN
    )
    return all(text == best_text or _C1_CONTROL.search(text) for text in alternative_texts)


def _create_decoder(encoding: str) -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(encoding)("surrogateescape")
