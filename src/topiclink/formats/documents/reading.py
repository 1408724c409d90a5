"""Reads the documents to link or classify from a file, a directory or stdin, in any supported format."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.decoding import LONE_SURROGATE, UNDECODABLE_MESSAGE
from topiclink.formats.detection import MARC_FORMATS, RDF_FORMATS, ROW_FORMATS, Format
from topiclink.formats.documents.text_extraction import SINGLE_DOCUMENT_FORMATS, extract_text
from topiclink.formats.documents.validation import (
    append_title,
    get_failure_id,
    join_fields,
    parse_document,
    rename_conflicting_fields,
    replace_lone_surrogates,
)
from topiclink.formats.inputs import InputFile, is_stdout_target, open_input
from topiclink.formats.tables.reading import iter_rows
from topiclink.formats.tables.row import (
    InvalidRow,
    RequiredFields,
    Row,
    find_field_key,
    format_field_names,
    get_field_value,
)
from topiclink.progress import warn_once
from topiclink.records import MAX_CHARACTERS, Document, Failure

_MAX_HEADER_SEARCH_LINES = 5  # In plain text. A longer search would mistake more prose for a table.
_DOCUMENT_FORMATS = ROW_FORMATS | SINGLE_DOCUMENT_FORMATS | MARC_FORMATS | RDF_FORMATS | {Format.JATS, Format.PUBMED}
_EXPECTED_INPUT = (
    "documents: text, HTML, Markdown, e-mail, PDF, DOCX, JATS, PubMed XML, TEI, ALTO, CSV, xlsx, JSON, MARC or NIF"
)


@dataclass(frozen=True)
class _ReadOptions:
    """The keyword parameters of `read_documents`."""

    text_fields: Sequence[str] = ()
    id_field: str = "id"
    include_title: bool = True
    generate_ids: bool = True


def read_documents(
    path: Path,
    *,
    text_fields: Sequence[str] = (),
    id_field: str = "id",
    include_title: bool = True,
    generate_ids: bool = True,
) -> Iterator[Document | Failure]:
    """Stream the documents at `path`.

    Args:
        path: A file, a directory that is read recursively in sorted order, or `-` for stdin.
        text_fields: The fields of a record that are joined into its text. By default, a record has `text`, `title`
            or both.
        id_field: The field of a record that holds its id.
        include_title: Whether to append a record's title to its text. It applies only without `text_fields`.
        generate_ids: Whether a record without an id gets its position in the file, counted from 1.

    Returns:
        A `Document` for each record, or a `Failure` for an invalid record or an unreadable file in a directory.

    Raises:
        InputError: `path` is an empty directory, or a file that is unreadable or holds no documents.
    """
    path = Path(path)
    options = _ReadOptions(tuple(dict.fromkeys(text_fields)), id_field, include_title, generate_ids)
    if path.is_dir():
        yield from _read_directory(path, options)
    else:
        file_id = None if str(path) == "-" else replace_lone_surrogates(path.name)
        yield from _read_path(path, file_id, options)


def iter_documents(file: InputFile) -> Iterator[Document | Failure]:
    """`read_documents` with the default options, for a file that is already open."""
    return _read_file(file, Path(file.name).name, _ReadOptions())


def _read_directory(directory: Path, options: _ReadOptions) -> Iterator[Document | Failure]:
    paths = [path for path in sorted(directory.rglob("*")) if _is_input_file(path, directory)]
    if not paths:
        raise InputError("The directory has no files. Name one that holds the documents.", directory)
    for path in paths:
        file_id = replace_lone_surrogates(path.relative_to(directory).as_posix())
        try:
            yield from _read_path(path, file_id, options)
        except InputError as error:
            yield _create_failure(file_id, error)


def _is_input_file(path: Path, directory: Path) -> bool:
    """Exclude hidden files, Office's lock files and the file that receives the results."""
    is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(directory).parts)
    return not is_hidden and path.is_file() and not is_stdout_target(path)


def _read_path(path: Path, file_id: str | None, options: _ReadOptions) -> Iterator[Document | Failure]:
    with open_input(path) as file:
        yield from _read_file(file, file_id, options)


def _read_file(file: InputFile, file_id: str | None, options: _ReadOptions) -> Iterator[Document | Failure]:
    """Dispatch on the format of `file`. `file_id` is the id of a document that is the whole file."""
    file.require_format(_DOCUMENT_FORMATS, _EXPECTED_INPUT)
    if file.format in RDF_FORMATS:
        from topiclink.formats.nif import NifGraph

        yield from NifGraph.read(file).documents
    elif file.format in MARC_FORMATS:
        yield from _read_marc(file, options)
    elif file.format is Format.JATS:
        yield from _read_jats(file, file_id, options)
    elif file.format is Format.PUBMED:
        yield from _read_pubmed(file, options)
    elif file.format in SINGLE_DOCUMENT_FORMATS:
        yield _build_document(file_id, extract_text(file), file.name, extracted=True)
    elif file.format is Format.TEXT and not _is_table(file, options):
        yield _read_plain_text(file, file_id)
    else:
        rows = iter_rows(file, required=_get_required_fields(options, file.format))
        yield from _parse_rows(rows, options, file.name)


def _is_table(file: InputFile, options: _ReadOptions) -> bool:
    """Whether a plain text file is a table of records, and not one document."""
    if options.text_fields not in ((), ("text",)):
        return True
    for line in file.first_lines[:_MAX_HEADER_SEARCH_LINES]:
        cells = {cell.strip('" ') for cell in re.split("[,;\t|]", line.lower())}
        if options.id_field.lower() in cells and cells & {"text", "title"}:
            return True
    return False


def _get_required_fields(options: _ReadOptions, file_format: Format) -> RequiredFields:
    required: RequiredFields
    if not options.text_fields:
        required = [("text", "title")]
    elif file_format is Format.JSON:  # JSON may omit an empty field, whereas a header lists every column.
        required = [tuple(options.text_fields)]
    else:
        required = options.text_fields
    return required if options.id_field == "id" else [*required, options.id_field]


def _read_plain_text(file: InputFile, file_id: str | None) -> Document | Failure:
    try:
        text = file.read_text(MAX_CHARACTERS + 1)  # One more than the limit, so that validation refuses it.
    except InputError as error:
        return _create_failure(file_id, error)
    return _build_document(file_id, text, file.name, extracted=False)


def _build_document(document_id: str | int | None, text: str, source: str, *, extracted: bool) -> Document | Failure:
    try:
        if LONE_SURROGATE.search(text):
            raise InputError(UNDECODABLE_MESSAGE)
        document = parse_document({"id": document_id, "text": text})
    except InputError as error:
        return _create_failure(document_id, f"{source}: {error}")
    return replace(document, extracted=extracted, source_location=source)


def _create_failure(document_id: str | int | None, error: InputError | str) -> Failure:
    return Failure(document_id, replace_lone_surrogates(str(error)))


def _read_jats(file: InputFile, file_id: str | None, options: _ReadOptions) -> Iterator[Document | Failure]:
    from topiclink.formats.documents.text_extraction.jats import iter_articles

    for record_number, article in enumerate(iter_articles(file), 1):
        generated_id = record_number if options.generate_ids else None
        document_id = file_id if article.is_root else (article.id or generated_id)
        yield _build_document(document_id, article.text, f"{file.name}, line {article.line}", extracted=True)


def _read_pubmed(file: InputFile, options: _ReadOptions) -> Iterator[Document | Failure]:
    from topiclink.formats.documents.text_extraction.pubmed import iter_citation_rows

    for document in _parse_rows(iter_citation_rows(file), replace(options, id_field="id"), file.name):
        yield document if isinstance(document, Failure) else replace(document, extracted=True)


def _read_marc(file: InputFile, options: _ReadOptions) -> Iterator[Document | Failure]:
    from topiclink.formats.marc.content_fields import to_labelled_record
    from topiclink.formats.marc.files import read_marc_records

    options = replace(options, id_field="id")
    for record_number, marc_record in enumerate(read_marc_records(file), 1):
        if marc_record.error:
            yield _create_failure(None, marc_record.error)
            continue
        source_location = marc_record.source_location
        if marc_record.is_authority:
            message = "This is a MARC authority record. Give its file to `topiclink index` or `topiclink add`."
            raise InputError(message, source_location)
        record = to_labelled_record(marc_record)
        document_id = record_number if record.id is None and options.generate_ids else record.id
        try:
            document = _parse_record({"id": document_id, "title": record.title, "text": record.text}, options)
        except InputError as error:
            yield _create_failure(document_id, f"{source_location}: {error}")
        else:
            yield replace(document, extracted=True, source_location=source_location)


def _parse_rows(rows: Iterable[Row | InvalidRow], options: _ReadOptions, source: str) -> Iterator[Document | Failure]:
    unseen_fields = list(options.text_fields)
    for record_number, row in enumerate(rows, 1):
        if isinstance(row, InvalidRow):
            yield _create_failure(get_failure_id(row.fields, options.id_field), row.error)
            continue
        unseen_fields = [name for name in unseen_fields if row.find_key(name) is None]
        if record_number == 1 and not options.text_fields:
            _warn_if_text_is_missing(row)
        try:
            document = _parse_record(_decode_mentions_field(row), options)
        except InputError as error:
            yield _create_failure(get_failure_id(row.fields, options.id_field), row.create_error(str(error)))
        else:
            needs_id = options.generate_ids and row.find_key(options.id_field) is None
            document_id = record_number if needs_id else document.id
            yield replace(document, id=document_id, source_location=row.source_location)
    if 0 < len(unseen_fields) < len(options.text_fields):
        names = format_field_names(unseen_fields)
        warn_once(f"{source}: no record has the field {names}. Check the spelling of `text_fields`.")


def _warn_if_text_is_missing(row: Row) -> None:
    """A row with more than an id and a title probably has its text under another name."""
    if row.find_key("text") is None and len(row.fields) > 2:
        warn_once(
            f"{row.source_location} has no field 'text', so its title alone is read. Name others with `text_fields`."
        )


def _parse_record(record: dict[str, Any], options: _ReadOptions) -> Document:
    if not options.text_fields:
        document = parse_document(record, id_field=options.id_field, fallback_field="title")
        return append_title(document) if options.include_title else document
    if len(options.text_fields) == 1:
        return parse_document(record, text_field=options.text_fields[0], id_field=options.id_field)
    return _parse_multi_field_record(record, options.text_fields, options.id_field)


def _parse_multi_field_record(record: dict[str, Any], text_fields: Sequence[str], id_field: str) -> Document:
    texts = {}
    for name in text_fields:
        key = find_field_key(record, name) or name
        value = record.get(key) or ""
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = "\n\n".join(value)
        if not isinstance(value, str):
            raise InputError(f"The field {name!r} is not text. Give a string.")
        texts[key] = value
    if get_field_value(record, "mentions") is not None:
        raise InputError('"mentions" count in one field. Name only one with `text_fields`, or leave them out.')
    return join_fields(parse_document(record, text_field=None, id_field=id_field), texts)


def _decode_mentions_field(row: Row) -> dict[str, Any]:
    """Return the fields of `row`, with `mentions` decoded if a table holds it as JSON in a cell.

    A field `mentions` that holds no spans is the user's data, and is renamed to `input_mentions`.
    """
    key = row.find_key("mentions")
    if key is None:
        return row.fields
    value = row.fields[key]
    if isinstance(value, str):
        try:
            value = json.loads(value.strip() or "null")
        except (ValueError, RecursionError):
            if re.search("[\"']start[\"']", value):  # Malformed spans, which validation reports.
                return row.fields
    items = value if isinstance(value, list) else [value]
    if value in (None, []) or any(map(_resembles_span, items)):
        return {**row.fields, key: value}
    return rename_conflicting_fields(row.fields, [key])


def _resembles_span(value: Any) -> bool:
    """Also true for a malformed span, so that validation reports it."""
    if isinstance(value, list):
        return len(value) >= 2 and type(value[0]) is int and type(value[1]) is int
    return isinstance(value, dict) and ("start" in value or "end" in value)
