"""Parses CSV and TSV, including the variants that Excel saves: detects the dialect and splits records into cells."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from topiclink.formats.tables.header import MAX_HEADER_SEARCH_ROWS, NumberedCells, apply_header, is_header
from topiclink.formats.tables.row import InvalidRow, RequiredFields, Row, create_invalid_row
from topiclink.records import MAX_CHARACTERS

_SINGLE_COLUMN_DELIMITER = "\x1f"  # Does not occur in text, so each line is one cell.
_DELIMITERS = (_SINGLE_COLUMN_DELIMITER, ",", ";", "\t", "|")
_DELIMITER_DECLARATION = re.compile(r'"?sep=(.)', re.IGNORECASE)  # Excel's optional first line.
_OVERSIZED_CELL_MESSAGE = f"A cell has over {MAX_CHARACTERS:,} characters. Split it, or close its quote."
_UNCLOSED_QUOTE_MESSAGE = 'A quote is not closed. Put the cell in quotes and double those inside ("").'

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARACTERS))


class _Dialect(NamedTuple):
    delimiter: str
    # True only if the header has a space after a delimiter. Otherwise a leading space is text, and offsets count it.
    skip_initial_space: bool


def parse_delimited_rows(lines: Iterator[str], source: str, *, required: RequiredFields) -> Iterator[Row | InvalidRow]:
    """Stream the rows below the header in `lines`, which must keep their line ends. Errors name `source`."""
    first_lines = list(islice(lines, MAX_HEADER_SEARCH_ROWS))
    dialect = _detect_dialect(first_lines, required)
    records = _split_records(chain(first_lines, lines), dialect, source)
    return apply_header(records, source, required)


def _detect_dialect(first_lines: list[str], required: RequiredFields) -> _Dialect:
    """Select the delimiter that gives the widest header.

    The first header would not do, because a quoted cell with a line break can look like a header of one column.
    """
    declaration = _DELIMITER_DECLARATION.match(first_lines[0]) if first_lines else None
    delimiters = (declaration[1],) if declaration else _DELIMITERS
    headers = {delimiter: _measure_header(first_lines, delimiter, required) for delimiter in delimiters}
    delimiter = max(delimiters, key=headers.__getitem__)
    column_count, has_initial_space = headers[delimiter]
    if not column_count:  # The most frequent delimiter gives the most useful message about the missing header.
        delimiter = max(delimiters, key="".join(first_lines[:3]).count)
    return _Dialect(delimiter, has_initial_space)


def _measure_header(lines: list[str], delimiter: str, required: RequiredFields) -> tuple[int, bool]:
    """Return the header's column count, or 0 if there is no header, and whether a space follows a `delimiter` in it."""
    for record in _split_records(lines, _Dialect(delimiter, skip_initial_space=True), source=""):
        if isinstance(record, InvalidRow):
            continue
        line_number, cells = record
        if is_header(cells, required):
            return len(cells), f"{delimiter} " in lines[line_number - 1]
    return 0, False


def _split_records(lines: Iterable[str], dialect: _Dialect, source: str) -> Iterator[NumberedCells | InvalidRow]:
    """Split `lines` into records. An unclosed quote invalidates only its line: the lines after it are parsed again."""
    lines = iter(lines)
    delimiter, skip_initial_space = dialect
    is_tsv = delimiter == "\t"
    line_number = 1
    column_count = 0
    retry_lines: deque[str] = deque()
    record_lines: list[str] = []  # The lines that `csv.reader` has consumed for the current record.

    def feed_lines() -> Iterator[str]:
        while True:
            line = retry_lines.popleft() if retry_lines else next(lines, "")
            if not line:
                return
            record_lines.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(
                feed_lines(), delimiter=delimiter, strict=True, skipinitialspace=skip_initial_space
            ):
                if is_tsv and len(record_lines) > 1 and _are_complete_tsv_rows(record_lines, column_count):
                    yield from enumerate(map(_split_unquoted_tsv, record_lines), line_number)
                else:
                    yield line_number, cells
                    column_count = max(column_count, len(cells))
                line_number += len(record_lines)
                record_lines.clear()
            return
        except csv.Error as error:
            if "field limit" in str(error):
                yield create_invalid_row(_OVERSIZED_CELL_MESSAGE, source, line_number)
            elif is_tsv:  # Most programs write TSV without any quoting.
                yield line_number, _split_unquoted_tsv(record_lines[0])
            else:
                yield create_invalid_row(_UNCLOSED_QUOTE_MESSAGE, source, line_number)
            retry_lines.extendleft(reversed(record_lines[1:]))
            line_number += 1
            record_lines.clear()


def _split_unquoted_tsv(line: str) -> list[str]:
    return line.rstrip("\r\n").split("\t")


def _are_complete_tsv_rows(lines: list[str], column_count: int) -> bool:
    """In TSV without quoting, a quotation over several rows parses as one cell, but each line has every column."""
    return column_count > 1 and all(line.count("\t") == column_count - 1 for line in lines if line.strip())
