"""topiclink's entity table: one entity per row of a CSV, TSV, xlsx or JSON file."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from topiclink.errors import check_known_names
from topiclink.formats.decoding import LONE_SURROGATE
from topiclink.formats.inputs import InputFile
from topiclink.formats.tables.reading import iter_rows, require_valid_rows, warn_about_unknown_columns
from topiclink.formats.tables.row import Row, normalize_field_name
from topiclink.notation import MISSING_LEADING_ZEROS, parse_notation
from topiclink.records import EntityRecord

_REQUIRED_COLUMNS = ("id", "name")
_OPTIONAL_COLUMNS = (
    "aliases", "description", "url", "type", "ddc", "count", "former_ids", "match", "broader", "related",
)  # fmt: skip
_STANDARD_COLUMNS = _REQUIRED_COLUMNS + _OPTIONAL_COLUMNS
_EXTRA_COLUMN_TREATMENT = "are stored but not used for linking, and stay private unless named with `public_columns`"
_MATCH_MODES = ("exact", "any-case", "context")
# A column of names in another language, such as `name_fr`. The group is the language code.
_LABEL_COLUMN = re.compile(r"(?:name|label|aliases)_([a-z]{2})(?:[_-]\w+)?")
# An integer with thousands separators of any locale, or plain digits with optional zero decimals.
_INTEGER = re.compile(r"([1-9]\d{0,2}(?:[,.'’\s]\d{3}){1,4})|(\d{1,15})(?:[.,]0+)?")
# The form in which a spreadsheet saves a long number.
_SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")


def read_entity_table(file: InputFile) -> Iterator[EntityRecord]:
    """Stream the entities of a table, and then warn about its non-empty extra columns."""
    non_empty_columns: dict[str, None] = {}  # An ordered set.
    for row in require_valid_rows(iter_rows(file, required=_REQUIRED_COLUMNS)):
        non_empty_columns |= dict.fromkeys(column for column, value in row.fields.items() if value not in ("", None))
        yield parse_entity_row(row)
    non_label_columns = (column for column in non_empty_columns if not _match_label_column(column))
    warn_about_unknown_columns(file.name, non_label_columns, _STANDARD_COLUMNS, _EXTRA_COLUMN_TREATMENT)


def check_column_names(names: Iterable[str]) -> None:
    """Raise an error if one of `names` is neither a standard column nor a label column."""
    check_known_names([name for name in names if not _LABEL_COLUMN.fullmatch(name)], _STANDARD_COLUMNS, "column")


def parse_entity_row(row: Row) -> EntityRecord:
    """Convert `row` to an entity, or raise an `InputError` that names the invalid cell."""
    entity_id = row.get_text("id")
    name = row.get_text("name")
    notations = row.get_list("ddc")
    if not entity_id or not name:
        empty_column = "name" if entity_id else "id"
        raise row.create_error(f"The {empty_column} is empty. Give every entity an id and a name.")
    if _SCIENTIFIC_NOTATION.fullmatch(entity_id):
        raise row.create_error(
            f"A spreadsheet has rounded the id {entity_id}. Format the column as text and enter it again."
        )
    for notation in notations:
        if parse_notation(notation) is MISSING_LEADING_ZEROS:
            raise row.create_error(
                f"The Dewey number {notation} needs three digits before the point, as in 004.6. "
                "A spreadsheet drops leading zeros unless the column is formatted as text."
            )
    return EntityRecord(
        id=entity_id,
        name=name,
        aliases=row.get_list("aliases"),
        description=row.get_text("description"),
        url=row.get_text("url") or None,
        type=row.get_text("type"),
        ddc=notations,
        count=_parse_count(row),
        former_ids=row.get_list("former_ids"),
        labels=tuple(_iter_labels(row)),
        broader=row.get_list("broader"),
        related=row.get_list("related"),
        columns=tuple(_iter_extra_values(row)),
        match=_parse_match_mode(row),
        source_location=row.source_location,
        absent_fields=frozenset(column for column in _OPTIONAL_COLUMNS if row.find_key(column) is None),
    )


def _match_label_column(column: str) -> re.Match[str] | None:
    """Match `name_fr` and the like. The underscore is required, so that `Name of spouse` stays an extra column."""
    return _LABEL_COLUMN.fullmatch(column.strip().casefold())


def _iter_labels(row: Row) -> Iterator[tuple[str, str]]:
    """Yield (language code, name) pairs. An empty cell yields an empty name, so that an update can clear a label."""
    for column in row.fields:
        if match := _match_label_column(column):
            for name in row.get_list(column) or [""]:
                yield match[1], name


def _iter_extra_values(row: Row) -> Iterator[tuple[str, str]]:
    """Yield (column, value) pairs of the extra columns. A JSON list yields one pair per item."""
    for column, cell in row.fields.items():
        normalized_column = normalize_field_name(column)
        if not normalized_column or normalized_column in _STANDARD_COLUMNS or _match_label_column(column):
            continue
        values = cell if isinstance(cell, list) else [cell]
        for value in values or [""]:
            yield column.strip(), _format_extra_value(value)


def _format_extra_value(value: Any) -> str:
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)
    return LONE_SURROGATE.sub("\ufffd", text.strip())


def _parse_match_mode(row: Row) -> str:
    text = row.get_text("match")
    match_mode = re.sub(r"[ _]", "-", text.lower())
    if match_mode and match_mode not in _MATCH_MODES:
        raise row.create_error(f"The match is {text[:30]!r}. Give {', '.join(_MATCH_MODES)}, or leave it empty.")
    return match_mode


def _parse_count(row: Row) -> int:
    text = row.get_text("count")
    if _SCIENTIFIC_NOTATION.fullmatch(text):
        return round(float(text.replace(",", ".")))
    match = _INTEGER.fullmatch(text or "0")
    if not match:
        raise row.create_error(f"The count is {text[:30]!r}. Give a whole number, 0 or more, or leave it empty.")
    return int(re.sub(r"\D", "", match[1] or match[2]))
