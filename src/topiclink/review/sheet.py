"""Writing of the review sheet, without overwriting a reviewer's entries or the rows of other records."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from topiclink.data_loss import DataLoss, format_count
from topiclink.errors import InputError
from topiclink.formats.inputs import open_input
from topiclink.formats.marc import dewey_fields, heading_fields
from topiclink.formats.marc.content_fields import get_authors, get_summaries, to_labelled_record
from topiclink.formats.marc.records import MarcRecord
from topiclink.formats.tables.escaping import write_csv
from topiclink.formats.tables.reading import iter_rows, require_valid_rows
from topiclink.formats.tables.row import Row, get_field_value, normalize_field_name
from topiclink.formats.writing import check_overwrite, describe_unrelated_file, write_output
from topiclink.records import LabelledRecord
from topiclink.review.columns import (
    COLUMN_GROUPS,
    HEADING_COLUMNS,
    KEY_COLUMN,
    NUMBER_COLUMNS,
    RECORD_COLUMNS,
    REQUIRED_COLUMNS,
    ModelCells,
    RecordKeyGenerator,
    ReviewColumns,
    ends_with_score,
)

_MAX_CELL_LENGTH = 300
_GENERATED_COLUMNS = (*NUMBER_COLUMNS.generated_columns, *HEADING_COLUMNS.generated_columns)
_ALL_COLUMNS = {*RECORD_COLUMNS, *_GENERATED_COLUMNS, NUMBER_COLUMNS.answer, HEADING_COLUMNS.answer, KEY_COLUMN}

SheetRecord = tuple[LabelledRecord, MarcRecord | None]
_RecordCells = dict[str, Any]  # The values of the `RECORD_COLUMNS`.


class ReviewSheet:
    """The rows for one model's `columns`. The other model's cells are copied from `earlier_rows`.

    Attributes:
        rows: The rows to write.
        matched_records: The record cells, by key, of the added records that have one of `earlier_rows`.
    """

    def __init__(self, columns: ReviewColumns, earlier_rows: Sequence[Row]) -> None:
        self._columns = columns
        self._other_columns = HEADING_COLUMNS if columns is NUMBER_COLUMNS else NUMBER_COLUMNS
        self._key_generator = RecordKeyGenerator()
        self._earlier_rows = {row.get_text(KEY_COLUMN): row for row in earlier_rows}
        self.rows: list[dict[str, Any]] = []
        self.matched_records: dict[str, _RecordCells] = {}

    def add_record(self, record: LabelledRecord, marc_record: MarcRecord | None, model_cells: ModelCells) -> None:
        """Call this for every record in order, after editing `marc_record`. Only one that needs review gets a row."""
        key = self._key_generator.generate_key(record.id, record.title)
        cells: dict[str, str] = {}
        if earlier_row := self._earlier_rows.get(key):
            self.matched_records[key] = _build_record_cells(record, marc_record)
            cells = {name: earlier_row.get_text(name) for name in self._other_columns.generated_columns}
        if model_cells.suggestions is None and not any(map(cells.get, self._other_columns.suggestions)):
            return
        cells |= zip(self._columns.suggestions, model_cells.suggestions or (), strict=False)
        cells[self._columns.assigned] = "; ".join(model_cells.assigned)
        if marc_record:
            cells |= {column: cell for column, cell in _format_predictions(marc_record).items() if cell}
        self.rows.append({**_build_record_cells(record, marc_record), **cells, KEY_COLUMN: key})

    def list_columns(self) -> list[str]:
        """Return the header. The other model's columns, and the "assigned" ones, are omitted if they are empty."""
        filled_columns = {name for row in self.rows for name in _GENERATED_COLUMNS if row.get(name)}
        header = list(RECORD_COLUMNS)
        for group in COLUMN_GROUPS:
            has_assigned = group.assigned in filled_columns
            has_suggestions = group is self._columns or not filled_columns.isdisjoint(group.suggestions)
            if has_assigned:
                header.append(group.assigned)
            if has_suggestions:
                header += group.suggestions
            if has_assigned or has_suggestions:
                header.append(group.answer)
        return [*header, KEY_COLUMN]


def _format_predictions(marc_record: MarcRecord) -> dict[str, str]:
    """Return the cells, by column, that show the predicted fields of `marc_record`."""
    number_cells = (
        f"{prediction.field['a']} ({prediction.score:.0%})"
        for prediction in dewey_fields.FIELD_GROUP.list_predictions(marc_record.fields)
    )
    heading_cells = (
        f"{heading_fields.get_full_name(prediction.field)} [{prediction.value}] ({prediction.score:.0%})"
        for prediction in heading_fields.FIELD_GROUP.list_predictions(marc_record.fields)
    )
    return {NUMBER_COLUMNS.assigned: "; ".join(number_cells), HEADING_COLUMNS.assigned: "; ".join(heading_cells)}


def _build_record_cells(record: LabelledRecord, marc_record: MarcRecord | None) -> _RecordCells:
    values_by_column: dict[str, Sequence[Any]]
    if marc_record:
        record = to_labelled_record(marc_record)
        values_by_column = {
            "author": get_authors(marc_record),
            "abstract": get_summaries(marc_record),
            "existing_numbers": dewey_fields.get_existing_numbers(marc_record),
            "existing_headings": heading_fields.get_existing_headings(marc_record),
        }
    else:
        values_by_column = {
            "author": _get_first_field(record, "author", "authors", "creator"),
            "abstract": [record.text] if record.title else [],
            "existing_numbers": _get_first_field(record, "ddc"),
            "existing_headings": _get_first_field(record, "subjects", "categories"),
        }
    values_by_column["title"] = [record.title or record.text]
    return {"id": record.id, **{column: _format_cell(values) for column, values in values_by_column.items()}}


def _get_first_field(record: LabelledRecord, *names: str) -> list[Any]:
    """Return the first non-empty field among `names`, as a list."""
    for name in names:
        if value := get_field_value(record.fields, name):
            return value if isinstance(value, list) else [value]
    return []


def _format_cell(values: Sequence[Any]) -> str:
    text = "; ".join(map(str, values))
    return " ".join(text[:_MAX_CELL_LENGTH].split())


@contextmanager
def write_sheet(
    path: Path,
    columns: ReviewColumns,
    *,
    preview: Iterable[SheetRecord] | None = None,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> Iterator[ReviewSheet]:
    """Yield the sheet to add records to, and write it when the block ends.

    Args:
        preview: The records that will be added. With it, a sheet of other records is refused on entry. Without it,
            as for a pipe, that is known only when the block ends.

    Raises:
        DataLossError: `path` holds a user's entries, rows of other records or no sheet, and `overwrite` is false.
    """
    if path.suffix.lower() != ".csv":
        raise InputError("The review sheet is written as CSV. End its name in .csv.", path)
    earlier_rows = (_read_sheet(path) if path.is_file() else None) or []
    matched_records = None if preview is None else _match_records(earlier_rows, preview)
    find_losses = partial(_find_sheet_losses, matched_records)
    with write_output(path, find_losses=find_losses, overwrite=overwrite, inputs=inputs) as stream:
        sheet = ReviewSheet(columns, earlier_rows)
        yield sheet
        if preview is None and not overwrite:
            check_overwrite(path, partial(_find_sheet_losses, sheet.matched_records), overwrite=False)
        write_csv(stream, sheet.list_columns(), sheet.rows)


def _read_sheet(path: Path) -> list[Row] | None:
    """Return the rows, or None unless the file is a review sheet with its header on the first line."""
    with suppress(InputError), open_input(path) as file:
        header_line = "".join(file.first_lines[:1])
        if all(name in header_line for name in RECORD_COLUMNS):
            return list(require_valid_rows(iter_rows(file, required=REQUIRED_COLUMNS)))
    return None


def _match_records(rows: Sequence[Row], records: Iterable[SheetRecord]) -> dict[str, _RecordCells]:
    """Return the record cells, by key, of the `records` that have one of `rows`. Reading stops at the last match."""
    if not rows:
        return {}
    expected_keys = {row.get_text(KEY_COLUMN) for row in rows}
    key_generator = RecordKeyGenerator()
    matched_records = {}
    for record, marc_record in records:
        key = key_generator.generate_key(record.id, record.title)
        if key in expected_keys:
            matched_records[key] = _build_record_cells(record, marc_record)
            if len(matched_records) == len(expected_keys):
                break
    return matched_records


def _find_sheet_losses(matched_records: dict[str, _RecordCells] | None, path: Path) -> Iterator[DataLoss]:
    """`matched_records` is the result of `_match_records`, or None if the records are not known yet."""
    rows = _read_sheet(path)
    if rows is None:
        yield describe_unrelated_file(path, "a review sheet")
        return
    lines_by_reason: dict[str, list[str]] = {}
    for row in rows:
        if reason := _find_row_loss(row, matched_records):
            lines_by_reason.setdefault(reason, []).append(f"line {row.line}")
    for reason, lines in lines_by_reason.items():
        yield DataLoss(f"overwrite {format_count(len(lines), 'row')} {reason}", lines)


def _find_row_loss(row: Row, matched_records: dict[str, _RecordCells] | None) -> str | None:
    """Return the reason why `row` cannot be regenerated, as a phrase that follows "rows", or None if it can."""
    if any(row.get_text(group.answer) for group in COLUMN_GROUPS):
        return "with a decision"
    has_extra_cell = any(value for name, value in row.fields.items() if normalize_field_name(name) not in _ALL_COLUMNS)
    has_edited_cell = any(cell and not ends_with_score(cell) for cell in map(row.get_text, _GENERATED_COLUMNS))
    if has_extra_cell or has_edited_cell:
        return "with notes"
    if matched_records is None:
        return None
    new_cells = matched_records.get(row.get_text(KEY_COLUMN))
    if new_cells is None:
        return "about records that are not in the input"
    # A spreadsheet program may drop the zeros of an id or a number, so the new cell need only contain the old one.
    for name, new_cell in new_cells.items():
        if name != "id" and _strip_punctuation(row.get_text(name)) not in _strip_punctuation(new_cell):
            return "with text that is not in the input"
    return None


def _strip_punctuation(text: str) -> str:
    return "".join(filter(str.isalnum, text))
