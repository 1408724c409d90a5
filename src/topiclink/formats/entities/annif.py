"""Annif's subject vocabularies: TSV with a URI and a label, or CSV with a URI and a label for each language."""

import re
from collections.abc import Iterator

from topiclink.errors import InputError
from topiclink.formats.entities.values import is_http_url
from topiclink.formats.inputs import InputFile
from topiclink.formats.tables.reading import iter_rows, require_valid_rows
from topiclink.formats.tables.row import Row
from topiclink.records import EntityRecord

_LABEL_COLUMN = re.compile(r"\blabel_([a-z]{2,3})\b")
_TSV_COLUMNS = ("uri", "label", "notation")
# A TSV line with a URI but no label is a deprecated subject.
_URI_ONLY_LINE = re.compile(r"<\S+>")
# The attributes of an `EntityRecord` for which a vocabulary has no column.
_ABSENT_FIELDS = frozenset({"aliases", "description", "ddc", "count", "former_ids", "broader", "related"})


def get_label_languages(file: InputFile) -> list[str]:
    """Return the language codes of an Annif CSV file's labels, English first, or an empty list for any other file."""
    header = next((line for line in map(str.lower, file.first_lines) if _LABEL_COLUMN.search(line)), "")
    column_names = set(re.findall(r"\w+", header))
    is_entity_table = {"id", "name"} <= column_names
    if "uri" not in column_names or is_entity_table:
        return []
    return sorted(_LABEL_COLUMN.findall(header), key=lambda code: code != "en")


def read_annif_csv(file: InputFile, language: str | None) -> Iterator[EntityRecord]:
    """Stream the subjects, each named by its label in `language`, else in English, else by its first label.

    A subject without any label is deprecated, and is skipped.
    """
    for row in require_valid_rows(iter_rows(file, required=["uri"])):
        labels = sorted(_iter_labels(row), key=lambda label: (label[0] != language, label[0] != "en"))
        if labels:
            _, name = labels[0]
            yield _build_record(row, name, other_labels=tuple(labels[1:]))


def read_annif_tsv(file: InputFile) -> Iterator[EntityRecord]:
    """Stream the subjects, skipping blank lines and deprecated subjects."""
    for line_number, line in enumerate(file.iter_lines(), 1):
        row = Row(file.name, line_number, dict(zip(_TSV_COLUMNS, line.split("\t"), strict=False)))
        name = row.get_text("label")
        if name:
            yield _build_record(row, name)
        elif line.strip() and not _URI_ONLY_LINE.fullmatch(line.strip()):
            raise InputError("Expected <URI>, a tab and a label.", file.name, line_number)


def _iter_labels(row: Row) -> Iterator[tuple[str, str]]:
    """Yield the language code and text of each non-empty label. The column `label_pt-BR` has the code `pt`."""
    for column in row.fields:
        match = _LABEL_COLUMN.match(column.lower())
        if match and (label := row.get_text(column)):
            yield match[1], label


def _build_record(row: Row, name: str, other_labels: tuple[tuple[str, str], ...] = ()) -> EntityRecord:
    uri = row.get_text("uri").strip("<>")
    if not uri:
        raise row.create_error("The URI is empty. Give every subject one.")
    notation = row.get_text("notation")
    return EntityRecord(
        id=uri,
        name=name,
        url=uri if is_http_url(uri) else None,
        type="subject",
        labels=other_labels,
        columns=(("notation", notation),) if notation else (),
        source_location=row.source_location,
        absent_fields=_ABSENT_FIELDS,
    )
