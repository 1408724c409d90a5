"""Reads data that is labelled with Dewey numbers: records in JSON, tables, MARC or plain lines, and captions."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.detection import MARC_FORMATS, ROW_FORMATS, Format
from topiclink.formats.inputs import InputFile, open_input
from topiclink.formats.marc.content_fields import to_labelled_record
from topiclink.formats.marc.files import read_valid_marc_records
from topiclink.formats.tables.reading import iter_rows, read_valid_rows, warn_about_unknown_columns
from topiclink.formats.tables.row import InvalidRow, Row, format_field_names, get_field_value
from topiclink.notation import MISSING_LEADING_ZEROS, TopicFilter, parse_notation
from topiclink.records import LabelledRecord

_EXPECTED_INPUT = "labelled records: JSON, CSV, xlsx, MARC, or lines that start with a Dewey number"
_RECORD_FIELDS = ("text", "ddc", "id", "title", "categories")
_EXPANSION_FIELDS = ("origin", "score")  # Corpus expansion adds these, so they cause no warning.
# fastText's labels or plain Dewey numbers, and then the text.
_LABELLED_LINE = re.compile(r"((?:__label__\S+\s+)+|[0-9]{3}[0-9./'|]*\s+)(.*)", re.DOTALL)
_NOTATIONS_ONLY = re.compile(r"[0-9]{3}[0-9.,/'|; ]*")
_WORD = re.compile(r"[^\W\d]{3}")
_NOTATION_SEPARATOR = re.compile(r"(?:\s*;\s*|,\s+|(?<=\.[0-9]),|\s+)(?=[0-9]{3}(?![0-9]))")
_CAPTION_NOTATION = re.compile(r"[0-9]{3}(?:-[0-9]{3})?")
_LEADING_ZEROS_ADVICE = "Format the column as text, and write numbers with their zeros, as in 004.6."


def read_labelled(path: Path) -> Iterator[LabelledRecord]:
    """Stream the records of the file at `path`. A record without a Dewey number has an empty `ddc`.

    Raises:
        InputError: The file has another format, a record is invalid, or a spreadsheet has removed the leading zeros
            of the numbers. The last is raised only after all records.
    """
    with open_input(path) as file:
        file.require_format(ROW_FORMATS | MARC_FORMATS, _EXPECTED_INPUT)
        if file.format in MARC_FORMATS:
            yield from map(to_labelled_record, read_valid_marc_records(file))
        elif _has_labelled_lines(file):
            yield from _read_labelled_lines(file)
        else:
            yield from _read_labelled_rows(file)


def read_training_records(path: Path) -> Iterator[LabelledRecord]:
    """Like `read_labelled`, and finally warn about the non-empty fields that a model does not use."""
    unused_fields: dict[str, None] = {}  # An ordered set.
    for record in read_labelled(path):
        unused_fields |= dict.fromkeys(name for name, value in record.fields.items() if value not in ("", None))
        yield record
    columns = [name for name in unused_fields if name not in _EXPANSION_FIELDS]
    warn_about_unknown_columns(str(path), columns, _RECORD_FIELDS)


def extract_notations(fields: dict[str, Any]) -> tuple[str, ...]:
    """Return the Dewey numbers in the field `ddc`, as they are written. The field may be missing, text or a list."""
    value = get_field_value(fields, "ddc")
    notations = []
    for item in value if isinstance(value, list) else [value]:
        if item is not None:
            for segment in str(item).split("|"):
                notations += _NOTATION_SEPARATOR.split(segment.strip())
    return tuple(filter(None, notations))


def read_captions(path: Path) -> dict[str, str]:
    """Map digit prefixes to captions, from the columns `ddc` and `label`. Numbers are parsed as in `TopicFilter`."""
    captions: dict[str, str] = {}
    for row in read_valid_rows(path, required=["ddc", "label"]):
        notation = row.get_text("ddc")
        is_reversed_range = notation[:3] > notation[-3:]
        if not _CAPTION_NOTATION.fullmatch(notation) or is_reversed_range:
            message = f"{notation!r} is no topic. Write three digits (004, 520) or a range (500-509), as text."
            raise row.create_error(message)
        topic_filter = TopicFilter.parse(notation)
        for prefix in topic_filter.prefixes if topic_filter else ():
            if prefix in captions:
                message = f"{notation} has a caption already. Tell levels apart as 500-599, 500-509 and 500-500."
                raise row.create_error(message)
            captions[prefix] = row.get_text("label")
    return captions


def _has_labelled_lines(file: InputFile) -> bool:
    if file.format is not Format.TEXT:
        return False
    first_line = next(filter(str.strip, file.first_lines), "")
    return bool(_LABELLED_LINE.match(first_line + "\n"))


def _read_labelled_lines(file: InputFile) -> Iterator[LabelledRecord]:
    for line_number, line in enumerate(file.iter_lines(), 1):
        match = _LABELLED_LINE.match(line)
        if match:
            notations = match[1].replace("__label__", "").replace("|", " ").split()
            yield LabelledRecord(match[2].strip(), tuple(notations))
        elif line.strip():
            message = "Expected a Dewey number and then the text, as in: 523.4 The planets"
            raise InputError(message, file.name, line_number)


def _read_labelled_rows(file: InputFile) -> Iterator[LabelledRecord]:
    missing_zeros_error = None
    has_leading_zeros = False
    for row in iter_rows(file, required=["ddc"]):
        if isinstance(row, InvalidRow):
            if not row.fields:
                raise row.error
            row = Row(file.name, row.line, row.fields)  # A JSON object without `ddc` is an unlabelled record.
        record = _parse_row(row)
        for notation in record.ddc:
            digits = parse_notation(notation)
            if isinstance(digits, str) and digits.startswith("0"):
                has_leading_zeros = True
            if digits == MISSING_LEADING_ZEROS and not missing_zeros_error:
                message = f"The number {notation} has {MISSING_LEADING_ZEROS.reason}. {_LEADING_ZEROS_ADVICE}"
                missing_zeros_error = row.create_error(message)
        yield record
    # Every catalogue has a few typos. Short numbers and none that starts with 0 mean that the class 000 is corrupted.
    if missing_zeros_error and not has_leading_zeros:
        raise missing_zeros_error


def _parse_row(row: Row) -> LabelledRecord:
    if row.find_key("text") is None and row.find_key("title") is None:
        raise row.create_error(f"No field 'text' or 'title' among {format_field_names(row.fields)}. Add or rename it.")
    _check_for_swapped_columns(row)
    record_id = row.get_value("id")
    if type(record_id) is not int:
        record_id = row.get_text("id") or None
    record_keys = set(map(row.find_key, _RECORD_FIELDS))
    return LabelledRecord(
        text=row.get_text("text"),
        ddc=extract_notations(row.fields),
        id=record_id,
        title=row.get_text("title"),
        categories=row.get_list("categories"),
        fields={key: value for key, value in row.fields.items() if key not in record_keys},
    )


def _check_for_swapped_columns(row: Row) -> None:
    """Raise `InputError` if `ddc` holds words and the text holds only Dewey numbers."""
    ddc_values = row.get_list("ddc")
    if not any(map(_WORD.search, ddc_values)) or not (row.get_value("text") or row.get_value("title")):
        return
    if isinstance(row.get_value("text"), list):
        texts = row.get_list("text")
    else:
        texts = (row.get_text("text") or row.get_text("title"),)
    if all(map(_NOTATIONS_ONLY.fullmatch, texts)):
        raise row.create_error(
            f"Expected a Dewey number under 'ddc' and words under 'text', but found {ddc_values[0][:40]!r} and "
            f"{texts[0][:40]!r}. Swap the two columns' names."
        )
