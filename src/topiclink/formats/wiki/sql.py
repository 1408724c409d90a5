"""MediaWiki's SQL table dumps, as mysqldump writes them: one CREATE TABLE, then INSERT statements."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from topiclink.errors import InputError, LimitError
from topiclink.formats.streams import open_binary

# By default mysqldump limits a statement to about 1 MB.
MAX_LINE_BYTES = 64_000_000
_BLOCK_BYTES = 1 << 20
_MAX_HEADER_LINES = 1000

_CREATE_TABLE = re.compile(rb"CREATE TABLE (?:IF NOT EXISTS )?`(\w+)`")
_COLUMN_DEFINITION = re.compile(rb"\s*+`(\w+)`")
# A number, a quoted string, NULL or a hexadecimal string.
_LITERAL_PATTERN = (
    rb"(?:-?[0-9]{1,40}+(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?(?!x)|(?:_binary )?'[^'\\]*+(?:(?:\\.|'')[^'\\]*+)*+'"
    rb"|NULL|0x(?:[0-9A-Fa-f]{2})++)"
)
# The text that may occur between rows: punctuation, comments, session statements and the start of an INSERT.
_VALID_GAP = re.compile(
    rb"(?:[,;\s]++|--[^\n]*+|/\*[^\n]*+|(?i:(?:UN)?LOCK|SET|COMMIT|ALTER)\b[^;\n]*+"
    rb"|(?:INSERT|REPLACE) (?:IGNORE )?INTO `\w++` (?:\([^()]*+\) )?VALUES)*+"
)
_ESCAPE_SEQUENCE = re.compile(rb"\\(.)|''", re.DOTALL)
# Keyed by the byte after the backslash, or None for a doubled quote. Any other byte stands for itself.
_UNESCAPED_BYTES = {b"0": b"\0", b"b": b"\b", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"Z": b"\x1a", None: b"'"}


@dataclass(frozen=True, slots=True)
class _Header:
    table_name: str
    column_names: list[str]
    line_count: int


def read_table_name(path: Path) -> str:
    with open_binary(path) as stream:
        return _read_header(stream, path).table_name


def read_column_names(path: Path) -> list[str]:
    with open_binary(path) as stream:
        return _read_header(stream, path).column_names


def read_sql_rows(
    path: Path, *columns: str, progress: Callable[[int], None] | None = None
) -> Iterator[tuple[Any, ...]]:
    """Stream the values of `columns`, or of all columns if none is named, as int, float, str or None.

    Titles keep their underscores. Bytes that are not UTF-8, as in sort keys, become U+FFFD.

    Raises:
        InputError: The table lacks one of `columns`, a row is malformed, or the file is truncated.
        LimitError: A line exceeds `MAX_LINE_BYTES`.
    """
    with open_binary(path, progress=progress) as stream:
        header = _read_header(stream, path)
        columns = columns or tuple(header.column_names)
        _check_columns(header, columns, path)
        captured_columns = [name for name in header.column_names if name in columns]
        row_pattern = _compile_row_pattern(header.column_names, captured_columns)
        # `split` returns [gap, value, ..., value, gap, ...], so a slice with this stride is one column or all gaps.
        stride = len(captured_columns) + 1
        column_offsets = [captured_columns.index(name) + 1 for name in columns]
        line_number = header.line_count + 1
        trailing_text = b";"  # The text after the last row.
        while block := stream.read(_BLOCK_BYTES):
            rest_of_line = stream.readline(MAX_LINE_BYTES)
            if len(rest_of_line) == MAX_LINE_BYTES:
                message = f"a line is over {MAX_LINE_BYTES // 1_000_000} MB. Dump the table with mysqldump's defaults."
                raise LimitError(message, path, line_number + block.count(b"\n"))
            block += rest_of_line
            parts = row_pattern.split(block)
            gaps = parts[::stride]
            # A malformed row does not match `row_pattern`, so it ends up in a gap.
            if not all(map(_VALID_GAP.fullmatch, set(gaps))):
                message = f"expected a row of {len(header.column_names)} values. Download the file again."
                error_offset = _find_error_offset(block, row_pattern)
                raise InputError(message, path, line_number + block.count(b"\n", 0, error_offset))
            yield from zip(*(_parse_column(parts[offset::stride]) for offset in column_offsets), strict=True)
            line_number += block.count(b"\n")
            if len(gaps) > 1:
                trailing_text = gaps[-1]
            else:
                trailing_text += gaps[-1][:1]
        # A truncated file ends in a comma or directly after a row. A shortened sample may end in a newline instead.
        if b";" not in trailing_text and not trailing_text.isspace():
            raise InputError("the file ends in the middle of a statement. Download it again.", path, line_number)


def _read_header(stream: BinaryIO, path: Path) -> _Header:
    """Consume `stream` up to the end of the CREATE TABLE statement."""
    table_name = ""
    column_names = []
    for line_number in range(1, _MAX_HEADER_LINES):
        line = stream.readline(_BLOCK_BYTES)
        if not table_name:
            if table_match := _CREATE_TABLE.search(line):
                table_name = table_match[1].decode()
        elif column_match := _COLUMN_DEFINITION.match(line):
            column_names.append(column_match[1].decode())
        elif line.rstrip().endswith(b";") and column_names:
            return _Header(table_name, column_names, line_number)
    raise InputError("found no CREATE TABLE. Give a table dump such as enwiki-…-page_props.sql.gz.", path)


def _check_columns(header: _Header, columns: tuple[str, ...], path: Path) -> None:
    for name in columns:
        if name not in header.column_names:
            message = f"table {header.table_name} has no column {name}, only {', '.join(header.column_names)}."
            raise InputError(f"{message} Check that this is the right file.", path)


def _compile_row_pattern(all_columns: list[str], captured_columns: list[str]) -> re.Pattern[bytes]:
    literals = (b"(%b)" % _LITERAL_PATTERN if name in captured_columns else _LITERAL_PATTERN for name in all_columns)
    return re.compile(rb"\(%b\)" % b", ?".join(literals))


def _find_error_offset(block: bytes, row_pattern: re.Pattern[bytes]) -> int:
    """Return the offset of the first byte that belongs to neither a row nor a valid gap."""
    offset = 0
    while True:
        match = row_pattern.match(block, offset) or _VALID_GAP.match(block, offset)
        if not match or match.end() == offset:
            return offset
        offset = match.end()


def _parse_column(literals: list[bytes]) -> list[Any]:
    try:
        return list(map(int, literals))  # The fast path for integer columns.
    except ValueError:
        return list(map(_parse_literal, literals))


def _parse_literal(literal: bytes) -> str | int | float | None:
    if literal.endswith(b"'"):
        content = literal[literal.index(b"'") + 1 : -1]
        if b"\\" in content or b"'" in content:
            content = _ESCAPE_SEQUENCE.sub(lambda match: _UNESCAPED_BYTES.get(match[1], match[1]), content)
        return content.decode(errors="replace")
    if literal.startswith(b"0x"):
        return bytes.fromhex(literal[2:].decode()).decode(errors="replace")
    if literal == b"NULL":
        return None
    return int(literal) if literal.lstrip(b"-").isdigit() else float(literal)
