"""Parses JSON Lines, a JSON array or a sequence of indented JSON objects into rows."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.decoding import LONE_SURROGATE, UNDECODABLE_MESSAGE
from topiclink.formats.tables.row import (
    InvalidRow,
    RequiredFields,
    Row,
    create_invalid_row,
    find_missing_fields,
    format_field_names,
)

_MULTILINE_JSON_START = re.compile(r"\s*+(?:\[|\{\s*+$)")
_OBJECT_START = re.compile(r"[^\s,\[\]]")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # Python programs write NaN for a missing value.


def parse_json_rows(lines: Iterator[str], source: str, *, required: RequiredFields) -> Iterator[Row | InvalidRow]:
    """Yield a row for each object in `lines`. JSON Lines is streamed, and the other layouts are held in memory.

    Raises:
        InputError: An array or a sequence of indented objects has a syntax error. In JSON Lines, a syntax error gives
            an `InvalidRow`.
    """
    non_blank_lines = ((line_number, line) for line_number, line in enumerate(lines, 1) if not line.isspace())
    first_line_number, first_line = next(non_blank_lines, (1, ""))
    if not first_line:
        return
    second_line = next(lines, "")
    lines = chain([first_line, second_line], lines)
    if _is_multiline_json(first_line, second_line):
        yield from _parse_multiline_json("".join(lines), source, first_line_number, required)
        return
    for line_number, line in enumerate(lines, first_line_number):
        if line.strip():
            yield _parse_json_line(line, source, line_number, required)


def _is_multiline_json(first_line: str, second_line: str) -> bool:
    """`second_line` distinguishes JSON Lines with a malformed first line, whose other lines must still be read."""
    if not _MULTILINE_JSON_START.match(first_line):
        return False
    return first_line.rstrip().endswith(("[", ",")) or not second_line.startswith("{")


def _parse_json_line(line: str, source: str, line_number: int, required: RequiredFields) -> Row | InvalidRow:
    if LONE_SURROGATE.search(line):
        return InvalidRow(line_number, InputError(UNDECODABLE_MESSAGE, source, line_number), raw_line=line)
    try:
        return _build_row(_DECODER.decode(line.lstrip("\ufeff")), source, line_number, required)
    except (ValueError, RecursionError) as error:
        return InvalidRow(line_number, _create_syntax_error(error, source, line_number), raw_line=line)


def _parse_multiline_json(
    text: str, source: str, first_line_number: int, required: RequiredFields
) -> Iterator[Row | InvalidRow]:
    line_number = first_line_number
    start = end = 0  # The offsets of the current object in `text`.
    while match := _OBJECT_START.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _create_syntax_error(error, source, first_line_number + error.lineno - 1) from None
        except (ValueError, RecursionError) as error:
            raise _create_syntax_error(error, source, line_number) from None
        if LONE_SURROGATE.search(text, start, end):
            yield create_invalid_row(UNDECODABLE_MESSAGE, source, line_number)
        else:
            yield _build_row(value, source, line_number, required)
    if text.lstrip().startswith("[") and not text.rstrip().endswith("]"):
        raise InputError("The JSON list ends before its closing ]. Export it again.", source, line_number)


def _create_syntax_error(error: Exception, source: str, line_number: int) -> InputError:
    reason = getattr(error, "msg", "too large")  # Excessive nesting and oversized integers have no `msg`.
    return InputError(f"Not valid JSON ({reason}). Write one object a line.", source, line_number)


def _build_row(value: Any, source: str, line_number: int, required: RequiredFields) -> Row | InvalidRow:
    if not isinstance(value, dict):
        return create_invalid_row("This is not a JSON object. Write one object a line.", source, line_number)
    row = Row(source, line_number, value)
    missing_names = find_missing_fields(value, required)
    if missing_names:
        message = f"No field {format_field_names(missing_names)} among {format_field_names(value)}. Add or rename it."
        return InvalidRow(line_number, row.create_error(message), value)
    return row
