"""Reading of the records to annotate, from MARC or document files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from topiclink.formats.documents.reading import read_documents
from topiclink.formats.documents.validation import to_labelled_record
from topiclink.formats.marc import content_fields
from topiclink.formats.marc.files import is_marc, read_marc
from topiclink.formats.marc.records import MarcRecord
from topiclink.records import Document, Failure, LabelledRecord

Item = tuple[LabelledRecord | Failure, MarcRecord | None]
"""A record or the failure to read it, and the MARC record that it came from, if any."""


def iter_items(path: Path, text_fields: Sequence[str], id_field: str, max_text_length: int) -> Iterator[Item]:
    """Read `path` once. The other arguments apply only to documents, not to MARC records."""
    if is_marc(path):
        return map(_convert_marc_record, read_marc(path))
    # A model always reads the title, so naming only "text" is the same as the default.
    if list(text_fields) == ["text"]:
        text_fields = ()
    documents = read_documents(path, text_fields=text_fields, id_field=id_field, include_title=False)
    return (_convert_document(document, max_text_length) for document in documents)


def _convert_marc_record(marc_record: MarcRecord) -> Item:
    if marc_record.error:
        return Failure(None, str(marc_record.error)), marc_record
    record = content_fields.to_labelled_record(marc_record)
    return replace(record, fields={"title": record.title}), marc_record


def _convert_document(document: Document | Failure, max_text_length: int) -> Item:
    if isinstance(document, Failure):
        return document, None
    record = to_labelled_record(document)
    return replace(record, text=record.text[:max_text_length]), None


@dataclass(frozen=True)
class _RereadableItems:
    read_items: Callable[[], Iterator[Item]]

    def __iter__(self) -> Iterator[Item]:
        return self.read_items()


def make_rereadable(path: Path, read_items: Callable[[], Iterator[Item]]) -> Iterable[Item]:
    """Return an iterable that calls `read_items` for each iteration, or a one-time iterator if `path` is a pipe."""
    is_rereadable = str(path) != "-" and (path.is_file() or path.is_dir())
    return _RereadableItems(read_items) if is_rereadable else read_items()
