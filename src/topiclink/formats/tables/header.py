"""Finds the header of a delimited table or a sheet, and names the cells below it."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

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

MAX_HEADER_SEARCH_ROWS = 50  # An export may have a title and notes above its header.
_IGNORED_ROW_TEXTS = ("", "```")  # A table that was copied from a chat ends in a Markdown code fence.

NumberedCells = tuple[int, list[str]]
"""The line number at which a record starts, and its cells."""


class NoHeaderError(InputError):
    """A table in which no row has the required column names."""


def is_header(cells: list[str], required: RequiredFields) -> bool:
    return bool("".join(cells).strip()) and not find_missing_fields(cells, required)


def apply_header(
    records: Iterator[NumberedCells | InvalidRow], source: str, required: RequiredFields
) -> Iterator[Row | InvalidRow]:
    """Yield a row for each of `records` below the header. Blank records and repetitions of the header are skipped.

    Raises:
        NoHeaderError: None of the first `MAX_HEADER_SEARCH_ROWS` records has the `required` names.
        InputError: The header is undecodable or repeats a name.
    """
    header_line, header_cells = _find_header(records, source, required)
    column_names = [cell.strip() for cell in header_cells]
    _check_column_names(column_names, source, header_line)
    for record in records:
        if isinstance(record, InvalidRow):
            yield record
            continue
        line, cells = record
        row_text = "".join(cells).strip()
        if cells == header_cells or row_text in _IGNORED_ROW_TEXTS:
            continue
        if LONE_SURROGATE.search(row_text):
            yield create_invalid_row(UNDECODABLE_MESSAGE, source, line)
        else:
            yield _build_row(column_names, cells, source, line)


def _find_header(records: Iterator[NumberedCells | InvalidRow], source: str, required: RequiredFields) -> NumberedCells:
    """Consume `records` up to and including the header, and return it."""
    skipped_rows: list[list[str]] = []
    for record in islice(records, MAX_HEADER_SEARCH_ROWS):
        if isinstance(record, InvalidRow):
            continue
        _, cells = record
        if is_header(cells, required):
            return record
        skipped_rows.append([cell for cell in cells if cell.strip()])
    if any(map(LONE_SURROGATE.search, chain.from_iterable(skipped_rows))):
        raise InputError(UNDECODABLE_MESSAGE, source)
    widest_row = max(skipped_rows, key=len, default=[])
    actual = f"The widest row starts {format_field_names(widest_row)}" if widest_row else "The file is empty"
    expected = format_field_names(find_missing_fields([], required))
    raise NoHeaderError(f"No header row with {expected}. {actual}. Name the columns in the first row.", source)


def _check_column_names(column_names: list[str], source: str, line: int) -> None:
    if any(map(LONE_SURROGATE.search, column_names)):
        raise InputError(UNDECODABLE_MESSAGE, source, line)
    name_counts = Counter(map(str.casefold, column_names))
    duplicate_names = [name for name, count in name_counts.items() if name and count > 1]
    if duplicate_names:
        message = f"The header repeats {format_field_names(duplicate_names)}. Rename or merge those columns."
        raise InputError(message, source, line)


def _build_row(column_names: list[str], cells: list[str], source: str, line: int) -> Row | InvalidRow:
    """Missing cells are empty. A non-empty cell in an unnamed column gets a key such as "column 3"."""
    column_count = len(column_names)
    if "".join(cells[column_count:]).strip():
        message = f"{len(cells)} cells under {column_count} columns. Put a cell that holds the separator in quotes."
        return create_invalid_row(message, source, line)
    padded_cells = chain(cells, [""] * column_count)
    columns = enumerate(zip(column_names, padded_cells, strict=False), 1)
    return Row(source, line, {name or f"column {number}": cell for number, (name, cell) in columns if name or cell})
