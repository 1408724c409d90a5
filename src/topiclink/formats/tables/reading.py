"""Reads a delimited table, a workbook or a JSON file as a stream of rows."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from topiclink.formats.detection import ROW_FORMATS, Format
from topiclink.formats.inputs import InputFile, open_input
from topiclink.formats.tables.delimited import parse_delimited_rows
from topiclink.formats.tables.header import NoHeaderError, apply_header
from topiclink.formats.tables.json_rows import parse_json_rows
from topiclink.formats.tables.row import MAX_SHOWN_NAME_LENGTH, InvalidRow, RequiredFields, Row, normalize_field_name
from topiclink.progress import warn_once

_MAX_LISTED_COLUMNS = 50


def read_rows(path: Path | str, *, required: RequiredFields) -> Iterator[Row | InvalidRow]:
    """Stream the records of a file.

    Args:
        path: A CSV, TSV, xlsx or JSON file, or `-` for stdin.
        required: The fields that a record must have. A table's header is the first row that has them.

    Returns:
        A `Row` for each record, or an `InvalidRow` if it is malformed or is a JSON object without a `required` field.

    Raises:
        InputError: The file cannot be read, has another format, or is a table without such a header.
    """
    with open_input(path) as file:
        yield from iter_rows(file, required=required)


def iter_rows(file: InputFile, *, required: RequiredFields) -> Iterator[Row | InvalidRow]:
    """`read_rows` for a file that is already open."""
    file.require_format(ROW_FORMATS, "CSV, TSV, xlsx or JSON")
    if file.format is Format.WORKBOOK:
        return _iter_workbook_rows(file, required)
    if file.format is Format.JSON:
        return parse_json_rows(file.text, file.name, required=required)
    return parse_delimited_rows(file.text, file.name, required=required)


def read_valid_rows(path: Path | str, *, required: RequiredFields) -> Iterator[Row]:
    """Like `read_rows`, but raise the error of the first invalid row."""
    return require_valid_rows(read_rows(path, required=required))


def require_valid_rows(rows: Iterable[Row | InvalidRow]) -> Iterator[Row]:
    """Yield `rows`, and raise the error of the first invalid one."""
    for row in rows:
        if isinstance(row, InvalidRow):
            raise row.error
        yield row


def warn_about_unknown_columns(
    source: str, columns: Iterable[str], known_columns: Sequence[str], treatment: str = "are ignored"
) -> None:
    """Log the `columns` that are not in `known_columns`. `treatment` completes the phrase "these columns"."""
    unknown_columns = [column for column in columns if normalize_field_name(column) not in known_columns]
    if not unknown_columns:
        return
    listing = ", ".join(_describe_column(column, known_columns) for column in unknown_columns[:_MAX_LISTED_COLUMNS])
    if len(unknown_columns) > _MAX_LISTED_COLUMNS:
        listing += f" and {len(unknown_columns) - _MAX_LISTED_COLUMNS:,} more"
    warn_once(f"{source}: these columns {treatment}: {listing}. Those read are {', '.join(known_columns)}.")


def _describe_column(column: str, known_columns: Sequence[str]) -> str:
    quoted_name = repr(column[:MAX_SHOWN_NAME_LENGTH])
    close_matches = get_close_matches(normalize_field_name(column), known_columns, 1)
    return f"{quoted_name} (did you mean {close_matches[0]!r}?)" if close_matches else quoted_name


def _iter_workbook_rows(file: InputFile, required: RequiredFields) -> Iterator[Row | InvalidRow]:
    """Yield the rows of every visible sheet that has a header. It is an error only if no sheet has one."""
    from topiclink.formats.tables.workbook import iter_sheets

    header_errors = []
    sheet_count = 0
    for title, cell_rows in iter_sheets(file):
        sheet_count += 1
        source = f"{file.name}, sheet {title}" if sheet_count > 1 else file.name
        try:
            yield from apply_header(enumerate(cell_rows, 1), source, required)
        except NoHeaderError as error:
            header_errors.append(error)
    if header_errors and len(header_errors) == sheet_count:
        raise header_errors[0]
