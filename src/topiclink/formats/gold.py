"""Reads gold sets in WNED's layout, NIF or JSON Lines, and counts every annotation that is repaired or dropped."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path

from lxml import etree

from topiclink.errors import InputError
from topiclink.formats.detection import RDF_FORMATS, ROW_FORMATS, Format, get_format_by_extension
from topiclink.formats.documents.reading import iter_documents
from topiclink.formats.inputs import InputFile, open_input
from topiclink.formats.nif import NifGraph
from topiclink.formats.streams import get_format_extension
from topiclink.records import Document, Failure, Span

_MAX_OFFSET_SHIFT = 10  # The distance in characters within which a misplaced annotation is repaired.
_OFFSET_SHIFTS = sorted(range(-_MAX_OFFSET_SHIFT, _MAX_OFFSET_SHIFT + 1), key=abs)
_DIRECTORY_FORMATS = (Format.JSON, Format.TURTLE, Format.N_TRIPLES)  # Selected by extension in a directory.
_WNED_TEXT_DIRECTORY = "RawText"
_EXPECTED_INPUT = f"NIF, JSON Lines, or WNED's XML beside its {_WNED_TEXT_DIRECTORY} directory"
_MISSING_TEXT_NOTE = "dropped: the text is missing"


@dataclass(slots=True)
class GoldSet:
    """An annotated data set.

    Attributes:
        name: The name of its file, without the extension.
        documents: Its documents, whose `mentions` and `gold` are set.
        notes: The number of annotations that were repaired or dropped, by reason.
    """

    name: str
    documents: list[Document] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)

    def add_note(self, reason: str, count: int = 1) -> None:
        if count:
            self.notes[reason] += count


@dataclass(frozen=True, slots=True)
class _Annotation:
    span: Span | None  # None if the offsets are missing or invalid.
    mention_text: str | None
    entity: str | None  # An id or a title, or None for NIL.


def read_gold(path: Path) -> list[GoldSet]:
    """Read gold sets for evaluation or training.

    Args:
        path: A file of annotated documents, or a directory. In a directory and its direct subdirectories, every file
            in NIF, JSON Lines or WNED's layout is read.

    Returns:
        One set for each file, sorted by path.

    Raises:
        InputError: There is no gold file, or a file is invalid or has no gold mentions.
    """
    path = Path(path)
    if not path.is_dir():
        return [_read_gold_set(path)]
    gold_paths = sorted(filter(_is_gold_file, [*path.glob("*"), *path.glob("*/*")]))
    if not gold_paths:
        raise InputError(f"No gold here. Give {_EXPECTED_INPUT}.", path)
    return [_read_gold_set(gold_path) for gold_path in gold_paths]


def _is_gold_file(path: Path) -> bool:
    if path.name.startswith("."):
        return False
    if path.suffix == ".xml":
        return (path.parent / _WNED_TEXT_DIRECTORY).is_dir()
    return get_format_by_extension(get_format_extension(path)) in _DIRECTORY_FORMATS


def _read_gold_set(path: Path) -> GoldSet:
    extension = get_format_extension(path)
    name = path.name[: path.name.lower().rfind(extension)] if extension else path.name
    gold_set = GoldSet(name)
    with open_input(path) as file:
        file.require_format({*ROW_FORMATS, *RDF_FORMATS, Format.XML}, f"gold: {_EXPECTED_INPUT}")
        if file.format is Format.XML:
            _read_wned(file, gold_set)
        elif file.format in RDF_FORMATS:
            _read_nif(file, gold_set)
        else:
            _read_records(file, gold_set)
    if not any(document.mentions for document in gold_set.documents):
        notes = "".join(f" {count} {reason}." for reason, count in gold_set.notes.items())
        raise InputError(f"There are no gold mentions.{notes} Give a file of annotated documents.", path)
    return gold_set


def _read_records(file: InputFile, gold_set: GoldSet) -> None:
    for document in iter_documents(file):
        if isinstance(document, Failure):
            raise InputError(document.error)
        if document.mentions is None or document.gold is None:
            message = f'Document {document.id!r} lacks gold. It needs "mentions", each with "gold" (null for NIL).'
            raise InputError(message, file.name)
        pairs = zip(document.mentions, document.gold, strict=True)
        _add_document(gold_set, document, (_Annotation(span, None, entity) for span, entity in pairs))


def _read_nif(file: InputFile, gold_set: GoldSet) -> None:
    graph = NifGraph.read(file)
    gold_set.add_note(_MISSING_TEXT_NOTE, graph.orphan_phrase_count)
    for context in graph.contexts:
        annotations = []
        for phrase in context.phrases:
            if not phrase.entities:
                gold_set.add_note("dropped: no itsrdf:taIdentRef")
                continue
            non_nil_entities = [entity for entity in phrase.entities if entity]
            if len(non_nil_entities) > 1:
                gold_set.add_note("repaired: the first of several entities taken")
            entity = non_nil_entities[0] if non_nil_entities else None
            annotations.append(_Annotation(phrase.span, phrase.anchor, entity))
        _add_document(gold_set, Document(context.text, context.id), annotations)


def _read_wned(file: InputFile, gold_set: GoldSet) -> None:
    """Read the annotations from the XML `file`, and each text from a file in the directory beside it."""
    path = Path(file.name)
    try:
        root = etree.fromstring(file.read_bytes(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise InputError(f"Not valid XML ({error.msg}). Copy the file again.", path, error.lineno) from None
    text_directory = path.parent / _WNED_TEXT_DIRECTORY
    if not text_directory.is_dir():
        raise InputError(f"There is no {_WNED_TEXT_DIRECTORY} directory beside it. Keep WNED's layout.", path)
    # File systems differ in their Unicode normalisation of names.
    text_paths = {unicodedata.normalize("NFC", text_path.name): text_path for text_path in text_directory.iterdir()}
    annotations_by_name: dict[str, list[_Annotation]] = defaultdict(list)
    for element in root.iter("document"):
        name = unicodedata.normalize("NFC", element.get("docName", ""))
        annotations_by_name[name] += map(_parse_wned_annotation, element.iter("annotation"))
    for name, annotations in annotations_by_name.items():
        if name not in text_paths:
            gold_set.add_note(_MISSING_TEXT_NOTE, len(annotations))
            continue
        try:
            text = text_paths[name].read_bytes().decode()  # WNED's offsets count a byte-order mark.
        except UnicodeDecodeError:
            raise InputError("This is not UTF-8. Copy the file again.", text_paths[name]) from None
        _add_document(gold_set, Document(text, name), annotations)


def _parse_wned_annotation(element: etree._Element) -> _Annotation:
    title = element.findtext("wikiName", "").strip()
    try:
        start = int(element.findtext("offset", ""))
        span = Span(start, start + int(element.findtext("length", "")))
    except ValueError:
        span = None
    return _Annotation(span, element.findtext("mention"), None if title in ("", "NIL") else title)


def _add_document(gold_set: GoldSet, document: Document, annotations: Iterable[_Annotation]) -> None:
    """Add `document` with its distinct, locatable `annotations`, and count the others in the notes."""
    links: dict[tuple[Span, str | None], None] = {}  # An ordered set of (span, entity).
    for annotation in annotations:
        span = _locate_annotation(annotation, document.text)
        if span is None:
            gold_set.add_note("dropped: the mention is not at its offsets")
        elif (span, annotation.entity) in links:
            gold_set.add_note("repeated: counted once")
        else:
            links[span, annotation.entity] = None
            if span != annotation.span:
                gold_set.add_note("repaired: span moved onto the mention")
    spans = tuple(span for span, _ in links)
    entities = tuple(entity for _, entity in links)
    gold_set.add_note("kept: a second entity for the same span", len(spans) - len(set(spans)))
    gold_set.documents.append(replace(document, mentions=spans, gold=entities))


def _locate_annotation(annotation: _Annotation, text: str) -> Span | None:
    """Return the occurrence of the mention text that is nearest to the annotated offset, or None.

    `text` may have the mention in its HTML-escaped form. Without a mention text, only the bounds are checked.
    """
    span = annotation.span
    if span is None:
        return None
    if not annotation.mention_text:
        return span if 0 <= span.start < span.end <= len(text) else None
    variants = (annotation.mention_text, escape(annotation.mention_text, quote=False))
    for shift in _OFFSET_SHIFTS:
        start = span.start + shift
        for variant in variants:
            if start >= 0 and text.startswith(variant, start):
                return Span(start, start + len(variant))
    return None
