"""Reads records with subject headings: JSON Lines, tables, MARC, or a corpus in one of Annif's formats."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.detection import MARC_FORMATS, ROW_FORMATS, Format
from topiclink.formats.documents.validation import get_record_title
from topiclink.formats.inputs import InputFile, open_input, open_text_lines
from topiclink.formats.labelled import extract_notations
from topiclink.formats.marc.content_fields import to_heading_labelled_record
from topiclink.formats.marc.files import read_valid_marc_records
from topiclink.formats.tables.reading import iter_rows, require_valid_rows
from topiclink.formats.tables.row import Row
from topiclink.records import LabelledRecord

_EXPECTED_INPUT = "records with subjects: JSON, CSV, xlsx, MARC or an Annif corpus"
_SUBJECT_FIELDS = ("subjects", "categories", "subject_uris")  # In order of precedence.
_SUBJECT_REFERENCE_KEYS = ("id", "uri", "label", "name", "title")  # Of a subject object, in order of precedence.
_ANNIF_TSV_LINE = re.compile(rb"[^\t\n]*+\t<[^\s<>]++>")
_SUBJECT_FILE_EXTENSIONS = (".tsv", ".key")


def read_indexed(path: Path) -> Iterator[LabelledRecord]:
    """Stream records that have been indexed with subject headings.

    Args:
        path: A file in JSON, CSV, xlsx, MARC or Annif's TSV format, or a directory in Annif's full-text format.

    Returns:
        The records. Their `categories` are the ids or names of their subjects.

    Raises:
        InputError: The file has another format, or a record is invalid.
    """
    if path.is_dir():
        yield from _read_annif_directory(path)
        return
    with open_input(path) as file:
        file.require_format(ROW_FORMATS | MARC_FORMATS, _EXPECTED_INPUT)
        if file.format in MARC_FORMATS:
            yield from map(to_heading_labelled_record, read_valid_marc_records(file))
        elif _is_annif_tsv(file):
            yield from _read_annif_tsv(file)
        else:
            rows = require_valid_rows(iter_rows(file, required=[_SUBJECT_FIELDS]))
            yield from map(_parse_row, rows)


def is_annif_corpus(path: Path) -> bool:
    """Whether `path` is in Annif's TSV or full-text format, which `read_documents` would misread."""
    if path.is_dir():
        return any(map(_find_subject_file, path.glob("*.txt")))
    if not path.is_file():  # A pipe can be read only once.
        return False
    with open_input(path) as file:
        return _is_annif_tsv(file)


def _is_annif_tsv(file: InputFile) -> bool:
    return file.format in (Format.TABLE, Format.TEXT) and bool(_ANNIF_TSV_LINE.match(file.head))


def _read_annif_tsv(file: InputFile) -> Iterator[LabelledRecord]:
    for line_number, line in enumerate(file.iter_lines(), 1):
        text, tab, uris = line.partition("\t")
        if tab:
            yield LabelledRecord(text, categories=_split_uris(uris))
        elif line.strip():
            raise InputError("Expected a text, a tab and the <URI> of each subject.", file.name, line_number)


def _read_annif_directory(directory: Path) -> Iterator[LabelledRecord]:
    """Read each .txt file with the subject file of the same name, and then each .json file."""
    text_paths = sorted(directory.glob("*.txt"))
    json_paths = sorted(directory.glob("*.json"))
    if not json_paths and not any(map(_find_subject_file, text_paths)):
        message = f"The directory has no .txt files with a .tsv or .key beside them. Give {_EXPECTED_INPUT}."
        raise InputError(message, directory)
    for text_path in text_paths:
        with open_input(text_path) as file:
            text = "".join(file.iter_lines())
        subject_path = _find_subject_file(text_path)
        subjects = _read_subject_file(subject_path) if subject_path else ()
        yield LabelledRecord(text, id=text_path.name, categories=subjects)
    for json_path in json_paths:
        yield from read_indexed(json_path)


def _find_subject_file(text_path: Path) -> Path | None:
    paths = map(text_path.with_suffix, _SUBJECT_FILE_EXTENSIONS)
    return next(filter(Path.is_file, paths), None)


def _read_subject_file(path: Path) -> tuple[str, ...]:
    """Return the first column. A line has a <URI>, optionally followed by a tab and a label, or only a label."""
    with open_text_lines(path) as lines:
        return tuple(line.strip().partition("\t")[0].strip("<>") for line in lines if line.strip())


def _split_uris(text: str) -> tuple[str, ...]:
    return tuple(uri.strip("<>") for uri in text.split())


def _parse_row(row: Row) -> LabelledRecord:
    title = get_record_title(row.fields)
    metadata = row.get_value("metadata")  # Annif's JSON has the title there.
    if not title and isinstance(metadata, dict):
        title = get_record_title(metadata)
    if row.find_key("text") is None and row.find_key("title") is None and not title:
        raise row.create_error("There is no field 'text' or 'title'. Add or rename one.")
    subjects = _parse_subjects(row)
    record_id = row.get_text("id") or row.get_text("document_id") or None
    return LabelledRecord(row.get_text("text"), extract_notations(row.fields), record_id, title, subjects)


def _parse_subjects(row: Row) -> tuple[str, ...]:
    field_name = next(name for name in _SUBJECT_FIELDS if row.find_key(name) is not None)
    value = row.get_value(field_name)
    if isinstance(value, list):
        row = Row(row.source, row.line, {field_name: list(map(_get_subject_reference, value))})
    if field_name == "subject_uris":
        return _split_uris(row.get_text(field_name))
    return row.get_list(field_name)


def _get_subject_reference(subject: Any) -> Any:
    """Return the id or name of a subject object, as in Annif's JSON and our results. Other values are unchanged."""
    if not isinstance(subject, dict):
        return subject
    return next((subject[key] for key in _SUBJECT_REFERENCE_KEYS if subject.get(key)), subject)
