"""MARC-in-JSON. A record's `source` is its JSON object, or the raw line if that is invalid. Output is JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from pymarc import Field, Indicators, Subfield

from topiclink.formats.decoding import LONE_SURROGATE
from topiclink.formats.inputs import InputFile
from topiclink.formats.marc.records import EditPlan, MarcRecord, MarcSyntax
from topiclink.formats.tables.json_rows import parse_json_rows
from topiclink.formats.tables.row import InvalidRow


def _read_records(file: InputFile) -> Iterator[MarcRecord]:
    for row in parse_json_rows(file.text, file.name, required=["fields"]):
        location = f"{file.name}, line {row.line}"
        if isinstance(row, InvalidRow):
            yield MarcRecord(SYNTAX, row.fields or row.raw_line, location, leader="", fields=[], error=row.error)
            continue
        try:
            fields = list(map(_parse_field, row.fields["fields"]))
        except (AttributeError, KeyError, TypeError, ValueError):
            yield MarcRecord.create_damaged(SYNTAX, row.fields, location, "a field is not valid MARC-in-JSON")
        else:
            yield MarcRecord(SYNTAX, row.fields, location, str(row.get_value("leader") or ""), fields)


def _parse_field(field_object: dict[str, Any]) -> Field:
    ((tag, content),) = field_object.items()
    if isinstance(content, str):
        return Field(tag, data=_validate_text(content))
    subfields = [
        Subfield(code, _validate_text(value))
        for subfield_object in content["subfields"]
        for code, value in subfield_object.items()
    ]
    indicators = Indicators(content.get("ind1", " "), content.get("ind2", " "))
    return Field(tag, indicators, subfields, data="")


def _validate_text(value: str) -> str:
    if LONE_SURROGATE.search(value):
        raise ValueError(value)
    return value


def _edit_source(record_object: dict[str, Any], plan: EditPlan) -> dict[str, Any]:
    old_fields = record_object["fields"]
    new_fields = [old_fields[item] if isinstance(item, int) else _build_field_object(item) for item in plan]
    return {**record_object, "fields": new_fields}


def _build_field_object(field: Field) -> dict[str, Any]:
    subfields = [{code: value} for code, value in field.subfields]
    return {field.tag: {"ind1": field.indicator1, "ind2": field.indicator2, "subfields": subfields}}


def _serialize_source(source: dict[str, Any] | str) -> bytes:
    line = source.rstrip() if isinstance(source, str) else json.dumps(source, ensure_ascii=False)
    return line.encode(errors="backslashreplace") + b"\n"


SYNTAX = MarcSyntax(".jsonl", _read_records, _edit_source, _serialize_source)
