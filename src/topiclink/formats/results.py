"""Writes linked documents as JSON Lines, CSV or NIF, one result at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import IO, Any

from topiclink.formats.documents.validation import rename_conflicting_fields
from topiclink.formats.tables.escaping import write_csv
from topiclink.records import Document, Entity, Failure, LabelledRecord, LinkedDocument, Mention, Subject

Results = Iterable[LinkedDocument | Failure]

_RESULT_COLUMNS = (
    *("start", "end", "text", "confidence", "entity_id", "entity_title", "entity_url", "entity_description"),
    *("entity_topics", "document_topics", "candidates", "other_fields", "error", "text_field", "document_text"),
    # Not `type`, which is a field of many input documents.
    *("mention_type", "entity_type"),
)
# JSON allows these unescaped, but some readers, such as `str.splitlines`, treat them as line ends.
_UNICODE_LINE_SEPARATORS = "\x85\u2028\u2029"


def write_jsonl(stream: IO[str], rows: Iterable[Mapping[str, Any]]) -> None:
    for row in rows:
        line = json.dumps(row, ensure_ascii=False)
        for character in _UNICODE_LINE_SEPARATORS:
            line = line.replace(character, f"\\u{ord(character):04x}")
        stream.write(line + "\n")


def write_links_jsonl(stream: IO[str], results: Results) -> None:
    write_jsonl(stream, (result.to_dict() for result in results))


def write_links_nif(stream: IO[str], results: Results) -> None:
    from topiclink.formats.nif import iter_nif_blocks

    stream.writelines(iter_nif_blocks(results))


def write_links_csv(stream: IO[str], results: Results) -> None:
    """Write one row for each mention, and one for each failure or document without mentions.

    The input fields of the first document become columns. Any others are written as JSON in `other_fields`.
    """
    results = iter(results)
    buffered_results = []
    input_columns: dict[str, str] = {}
    for result in results:
        buffered_results.append(result)
        if isinstance(result, LinkedDocument):
            input_columns = _map_input_columns(result.document)
            break
    rows = (row for result in chain(buffered_results, results) for row in _iter_csv_rows(result, input_columns))
    write_csv(stream, ["id", *input_columns.values(), *_RESULT_COLUMNS], rows)


def _map_input_columns(document: Document) -> dict[str, str]:
    """Map input fields to column names. The name of a result column gets the prefix `input_`, if that is unused."""
    fields = _get_input_fields(document)
    columns = {}
    for name in fields:
        if name not in _RESULT_COLUMNS:
            columns[name] = name
        elif f"input_{name}" not in fields:
            columns[name] = f"input_{name}"
    return columns


def _iter_csv_rows(result: LinkedDocument | Failure, input_columns: dict[str, str]) -> Iterator[dict[str, Any]]:
    if isinstance(result, Failure):
        yield result.to_dict()
        return
    document = result.document
    fields = _get_input_fields(document)
    document_cells = {
        "id": result.id,
        **{column: fields.get(name) for name, column in input_columns.items()},
        "document_topics": "|".join(topic.ddc for topic in result.topics),
        "other_fields": {name: value for name, value in fields.items() if name not in input_columns} or None,
    }
    # Only the first row has the text, or the file would grow with the square of its length.
    text_cell = {"document_text": document.text} if document.includes_text_in_result else {}
    if not result.mentions:
        yield {**document_cells, **text_cell}
    for mention in result.mentions:
        text_field = document.get_field_at(mention.start)
        yield {**document_cells, **text_cell, **_get_mention_cells(mention), "text_field": text_field}
        text_cell = {}


def _get_input_fields(document: Document) -> dict[str, Any]:
    """Return the fields to copy to the output. A joined or extracted text replaces the field `text`."""
    if not document.includes_text_in_result:
        return document.fields
    return {name: value for name, value in document.fields.items() if name != "text"}


def _get_mention_cells(mention: Mention) -> dict[str, Any]:
    entity_cells = get_entity_cells(mention.entity) if mention.entity else {}
    candidates = [{"id": candidate.entity.id, "score": candidate.score} for candidate in mention.candidates or ()]
    return {
        "start": mention.start,
        "end": mention.end,
        "text": mention.text,
        "confidence": mention.confidence,
        "mention_type": mention.type,
        **{f"entity_{name}": value for name, value in entity_cells.items()},
        "candidates": candidates or None,
    }


def get_entity_cells(entity: Entity) -> dict[str, Any]:
    """Return the CSV cells of `entity`: its JSON fields, with the Dewey numbers of its topics joined by `|`."""
    return {**entity.to_dict(), "topics": "|".join(topic.ddc for topic in entity.topics)}


def build_subjects_result(record: LabelledRecord, subjects: Iterable[Subject]) -> dict[str, Any]:
    """Return the JSON result for the suggested `subjects` of `record`. An input field `subjects` is renamed."""
    return {
        "id": record.id,
        **rename_conflicting_fields(record.fields, ["subjects"]),
        "subjects": [subject.to_dict() for subject in subjects],
    }
