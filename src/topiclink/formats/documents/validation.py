"""Validates a document in the public JSON schema and converts it to a `Document`."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from topiclink.errors import InputError, LimitError
from topiclink.formats.decoding import LONE_SURROGATE
from topiclink.formats.tables.row import find_field_key, get_field_value
from topiclink.records import MAX_CHARACTERS, MAX_DEPTH, MAX_MENTIONS, Document, Failure, LabelledRecord, Span

_FIELD_SEPARATOR = "\n\n"
_RESULT_FIELDS = ("id", "topics", "error")  # The keys of a result that an input field must not overwrite.
_MAX_QUOTED_CHARACTERS = 60


def parse_document(
    value: Any, *, text_field: str | None = "text", id_field: str = "id", fallback_field: str | None = None
) -> Document:
    """Validate a decoded JSON object and convert it to a `Document`.

    Args:
        value: The object. It may have `mentions`, and its other fields are kept in `Document.fields`.
        text_field: The field that holds the text. If it is None, the text is empty, for `join_fields` to fill.
        id_field: The field that holds the optional id.
        fallback_field: A field, such as the title, whose presence makes `text_field` optional.

    Raises:
        InputError: A field is missing or invalid.
        LimitError: The text is too long, there are too many mentions, or a field is nested too deeply.
    """
    if not isinstance(value, dict):
        raise InputError('A document is an object, such as {"text": "Fly into Burbank."}.')
    schema_keys = [name and find_field_key(value, name) for name in (text_field, id_field, "mentions")]
    text, document_id, mentions = map(value.get, schema_keys)
    if text_field is None or (text is None and fallback_field and get_field_value(value, fallback_field) is not None):
        text = ""
    if not isinstance(text, str):
        raise InputError(f"The field {text_field!r} is missing or is not text. Give a string.")
    _check_length(text)
    document_id = _convert_integral_float(document_id)
    if document_id is not None and type(document_id) not in (str, int):
        raise InputError(f"The field {id_field!r} is neither text nor a whole number. Give one of those.")
    fields = {key: field_value for key, field_value in value.items() if key not in schema_keys}
    if fields:
        fields = _resolve_result_field_conflicts(fields)
        _check_depth(fields)
    metadata_json = _serialize_json([document_id, fields]) if document_id or fields else ""
    if LONE_SURROGATE.search(text) or LONE_SURROGATE.search(metadata_json):
        raise InputError("The document holds half of a surrogate pair. Write whole characters.")
    if mentions is None:
        return Document(text, document_id, fields=fields)
    spans = _parse_spans(mentions, text)
    has_gold = all("gold" in mention for mention in mentions)
    gold = tuple(map(_parse_gold, mentions)) if has_gold else None
    labels = {
        span: mention["label"]
        for span, mention in zip(spans, mentions, strict=True)
        if type(mention.get("label")) is str
    }
    return Document(text, document_id, spans, gold, fields, labels=labels)


def parse_titled_document(value: Any) -> Document:
    """`parse_document` for a record with `text`, `title` or both. The title is appended to the text."""
    return append_title(parse_document(value, fallback_field="title"))


def try_parse_document(value: Any, parse: Callable[[Any], Document] = parse_titled_document) -> Document | Failure:
    """Return `parse(value)`, or a `Failure` if `value` is invalid, so that the rest of a batch is still processed."""
    try:
        return parse(value)
    except InputError as error:
        return Failure(get_failure_id(value), str(error))


def join_fields(document: Document, texts: Mapping[str, str]) -> Document:
    """Return `document` with the non-empty `texts` as its text, a blank line apart, and their spans as its `parts`."""
    parts = {}
    start = 0
    for name, text in texts.items():
        if text:
            parts[name] = Span(start, start + len(text))
            start += len(text) + len(_FIELD_SEPARATOR)
    joined_text = _FIELD_SEPARATOR.join(filter(None, texts.values()))
    _check_length(joined_text)
    # The result has the joined text under `text`, so a field of that name is renamed unless it is one of `texts`.
    fields = document.fields if "text" in texts else rename_conflicting_fields(document.fields, ["text"])
    return replace(document, text=joined_text, fields=fields, parts=parts)


def append_title(document: Document) -> Document:
    """Join the field `title` to the text, unless `document` has mentions. It goes last, so offsets do not change."""
    title = get_record_title(document.fields)
    if document.mentions is not None or not title.strip():
        return document
    if isinstance(get_field_value(document.fields, "title"), dict):
        return document
    joined_document = join_fields(document, {"text": document.text, "title": title})
    return replace(joined_document, fields={**joined_document.fields, "text": document.text})


def rename_conflicting_fields(fields: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Return a copy of `fields` in which each of `names` has the prefix `input_`, repeated until it is unique."""
    fields = dict(fields)
    for name in names:
        if name in fields:
            new_name = f"input_{name}"
            while new_name in fields:
                new_name = f"input_{new_name}"
            fields[new_name] = fields.pop(name)
    return fields


def get_failure_id(value: Any, id_field: str = "id") -> str | int | None:
    """Return the id of the invalid record `value` in a form that can be written, or None."""
    document_id = get_field_value(value, id_field) if isinstance(value, dict) else None
    if isinstance(document_id, str):
        return replace_lone_surrogates(document_id)
    return document_id if type(document_id) is int else None


def replace_lone_surrogates(text: str) -> str:
    """Make `text` encodable as UTF-8."""
    return LONE_SURROGATE.sub("\ufffd", text)


def to_labelled_record(document: Document) -> LabelledRecord:
    """Convert `document` to the input of a classifier."""
    title = get_record_title(document.fields)
    return LabelledRecord(document.text.lstrip(), id=document.id, title=title, fields=document.fields)


def get_record_title(fields: dict[str, Any]) -> str:
    """Return the field `title` as text, with the items of a list joined, or an empty string."""
    title = get_field_value(fields, "title")
    if title is None:
        return ""
    return " ".join(map(str, title)) if isinstance(title, list) else str(title)


def _check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"The text has more than {MAX_CHARACTERS:,} characters. Split it into parts.")


def _check_depth(fields: dict[str, Any]) -> None:
    """Limit the nesting of `fields`, because pickling them for a worker process is recursive."""
    containers: list[Any] = [fields]
    for _ in range(MAX_DEPTH + 1):
        nested_containers = {}  # By identity, because a Python caller's value may contain itself.
        for container in containers:
            for child in container.values() if isinstance(container, dict) else container:
                if isinstance(child, dict | list | tuple):
                    nested_containers[id(child)] = child
        if not nested_containers:
            return
        containers = list(nested_containers.values())
    raise LimitError(f"A field is nested more than {MAX_DEPTH} deep. Flatten or remove it.")


def _convert_integral_float(value: Any) -> Any:
    """pandas writes 12 as 12.0 in a column that has missing values."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _parse_spans(mentions: Any, text: str) -> tuple[Span, ...]:
    if not isinstance(mentions, list):
        raise InputError('"mentions" is not a list. Write it as [{"start": 9, "end": 16}], or leave it out.')
    if len(mentions) > MAX_MENTIONS:
        raise LimitError(f"The document has more than {MAX_MENTIONS:,} mentions. Split it into parts.")
    return tuple(_parse_span(mention, text, number) for number, mention in enumerate(mentions, 1))


def _parse_span(mention: Any, text: str, mention_number: int) -> Span:
    offsets = mention if isinstance(mention, dict) else {}
    start = _convert_integral_float(offsets.get("start"))
    end = _convert_integral_float(offsets.get("end"))
    if type(start) is not int or type(end) is not int:
        raise InputError(f'Mention {mention_number} lacks whole-number offsets. Write it as {{"start": 9, "end": 16}}.')
    if not 0 <= start < end <= len(text):
        raise InputError(
            f"Mention {mention_number} spans {start}-{end}, which is empty or outside the text of {len(text)} "
            "characters. Count code points from 0, with the end exclusive."
        )
    expected_text = mention.get("text")
    if isinstance(expected_text, str) and expected_text != text[start:end]:
        raise InputError(
            f"Mention {mention_number} says {expected_text[:_MAX_QUOTED_CHARACTERS]!r}, but {start}-{end} is "
            f"{text[start:end][:_MAX_QUOTED_CHARACTERS]!r}. Count code points, not bytes or UTF-16 units."
        )
    return Span(start, end)


def _parse_gold(mention: dict[str, Any]) -> str | None:
    """Return the id or title of the gold entity, or None for NIL."""
    gold = _convert_integral_float(mention["gold"])
    if gold is None:
        return None
    if type(gold) not in (str, int) or LONE_SURROGATE.search(str(gold)):
        raise InputError('A "gold" value is not an id or a title. Give one of those, or null for NIL.')
    return str(gold).strip() or None


def _resolve_result_field_conflicts(fields: dict[str, Any]) -> dict[str, Any]:
    """Rename the fields that a result would overwrite. The `topics` of an earlier result are deleted instead."""
    topics = fields.get("topics")
    if isinstance(topics, list) and all(isinstance(topic, dict) and "ddc" in topic for topic in topics):
        del fields["topics"]
    return rename_conflicting_fields(fields, _RESULT_FIELDS)


def _serialize_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"A field cannot be written as JSON ({error}). Remove it.") from None
