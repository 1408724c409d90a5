"""Reads and writes NIF, the NLP Interchange Format, as GERBIL and the public gold sets use it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from pyoxigraph import Literal, NamedNode, RdfFormat, Triple, serialize

from topiclink.errors import InputError, LimitError
from topiclink.formats.detection import Format
from topiclink.formats.documents.validation import parse_document
from topiclink.formats.entities.rdf_authority import parse_gnd_id
from topiclink.formats.inputs import InputFile
from topiclink.formats.rdf import parse_triples
from topiclink.records import Document, Entity, Failure, LinkedDocument, Mention, Span

_NIF = "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#"
_ITS = "http://www.w3.org/2005/11/its/rdf#"
_DC_IDENTIFIER = "http://purl.org/dc/terms/identifier"
_RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_STRUCTURE_CLASSES = {f"{_NIF}{name}" for name in ("Context", "Sentence", "Paragraph", "Section", "Title", "Word")}
_XSD = "http://www.w3.org/2001/XMLSchema#"
_PREFIXES = {"nif": _NIF, "itsrdf": _ITS, "xsd": _XSD}
_PREFIX_DECLARATIONS = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in _PREFIXES.items())
# Limits the size of the expanded IRIs, because a long prefix that is used often would exhaust memory.
_MAX_EXPANSION_RATIO = 100

_NIL_PREFIX = "http://aksw.org/notInWiki/"
_CUSTOM_ENTITY_PREFIX = "urn:topiclink:entity:"
_CUSTOM_TYPE_PREFIX = "urn:topiclink:type:"
_DOCUMENT_PREFIX = "urn:topiclink:document:"
_DBPEDIA = "http://dbpedia.org/ontology/"
_CLASS_IRIS_BY_TYPE = {
    **{name: _DBPEDIA + name.title() for name in ("person", "place", "organisation", "work", "event")},
    "subject": "http://www.w3.org/2004/02/skos/core#Concept",
}
_TITLE_IRI = re.compile(r"https?://(?:[\w-]+\.)*(?:dbpedia\.org/(?:resource|page)|wikipedia\.org/wiki)/([^#]+)")
_WIKIPEDIA_URL = re.compile(r"(https?://[\w-]+\.wikipedia\.org/wiki/)([^#]+)")
_WIKIDATA_IRI = re.compile(r"https?://(?:www\.)?wikidata\.org/(?:entity|wiki)/(Q\d+)")
_SUPPLEMENTARY_CHARACTER = re.compile("[\U00010000-\U0010ffff]")
_OFFSET_FRAGMENT = re.compile("#(?:char=|offset_)")
_INVALID_IRI_CHARACTER = re.compile(r'[\x00-\x20<>"{}|^`\\]')
_NIL_IRI = re.compile(r"/(?:notInWiki|unknown_entity)(?:/|$)", re.IGNORECASE)

_Properties = dict[str, list[str]]
"""The values of one subject by predicate. It is a `defaultdict`, so a missing predicate gives an empty list."""


@dataclass(frozen=True, slots=True)
class NifPhrase:
    """An annotated span. `span` is None without usable offsets; `entities` holds ids or titles, and None for NIL."""

    iri: str
    span: Span | None
    anchor: str | None
    entities: tuple[str | None, ...]


class _Utf16Offsets:
    """Converts between offsets in code points and in UTF-16 code units, which Java and JavaScript count."""

    def __init__(self, text: str) -> None:
        # The offsets of the characters that take two code units, in each of the two systems.
        self._code_point_offsets = [match.start() for match in _SUPPLEMENTARY_CHARACTER.finditer(text)]
        self._code_unit_offsets = [offset + index for index, offset in enumerate(self._code_point_offsets)]

    def to_code_points(self, span: Span) -> Span:
        return Span(*(offset - bisect_left(self._code_unit_offsets, offset) for offset in span))

    def to_code_units(self, span: Span) -> Span:
        return Span(*(offset + bisect_left(self._code_point_offsets, offset) for offset in span))


@dataclass(slots=True)
class NifContext:
    """A text and its phrases.

    The spans of `phrases` count code points. `utf16_offsets` is set if the file counts UTF-16 code units.
    """

    iri: str
    id: str
    text: str
    phrases: list[NifPhrase] = field(default_factory=list)
    utf16_offsets: _Utf16Offsets | None = None


class NifGraph:
    """The annotated texts of a NIF graph.

    Attributes:
        contexts: The texts in file order, each with its phrases sorted by offset.
        orphan_phrase_count: The number of phrases whose context is not in the graph.
    """

    def __init__(self, content: bytes, format: Format, source: str) -> None:
        self._source = source
        nodes = _group_by_subject(content, format, source)
        contexts = {iri: _parse_context(iri, node) for iri, node in nodes.items() if node[f"{_NIF}isString"]}
        if not contexts:
            raise InputError("There is no text. NIF needs a nif:Context with nif:isString.", source)
        self.contexts = list(contexts.values())
        self.orphan_phrase_count = 0
        for iri, node in nodes.items():
            context_iris = node[f"{_NIF}referenceContext"]
            is_structure = iri in contexts or not _STRUCTURE_CLASSES.isdisjoint(node[_RDF_TYPE])
            if not context_iris or (is_structure and not node[f"{_ITS}taIdentRef"]):
                continue
            if context_iris[0] in contexts:
                contexts[context_iris[0]].phrases.append(_parse_phrase(iri, node))
            else:
                self.orphan_phrase_count += 1
        for context in self.contexts:
            context.phrases.sort(key=lambda phrase: phrase.span or (0, 0))
            _convert_utf16_offsets(context, nodes[context.iri][f"{_NIF}endIndex"])

    @classmethod
    def read(cls, file: InputFile) -> "NifGraph":
        return cls(file.read_bytes(), file.format, file.name)

    @classmethod
    def parse(cls, turtle: bytes, source: str = "request") -> "NifGraph":
        return cls(turtle, Format.TURTLE, source)

    @property
    def documents(self) -> list[Document | Failure]:
        """One document for each context. Its mentions are the spans of the phrases, or None if there is no phrase."""
        return [self._build_document(context) for context in self.contexts]

    def serialize_results(self, results: Iterable[LinkedDocument | Failure]) -> bytes:
        """Return the `results` of `documents`, in the same order, as Turtle with this graph's IRIs and offset unit."""
        blocks = [_PREFIX_DECLARATIONS]
        for context, result in zip(self.contexts, results, strict=True):
            phrase_iris = {phrase.span: phrase.iri for phrase in context.phrases}
            blocks.append(_serialize_result(result, context.iri, phrase_iris, context.utf16_offsets))
        return "".join(blocks).encode()

    def _build_document(self, context: NifContext) -> Document | Failure:
        anchors = {phrase.span: phrase.anchor for phrase in context.phrases}
        # A phrase without offsets becomes an empty mention, which validation reports.
        mentions = [{**span._asdict(), "text": anchor} if span else {} for span, anchor in anchors.items()]
        try:
            return parse_document({"id": context.id, "text": context.text, "mentions": mentions or None})
        except InputError as error:
            return Failure(context.id, f"{self._source}, {context.iri}: {error}")


def _group_by_subject(content: bytes, format: Format, source: str) -> dict[str, _Properties]:
    nodes: dict[str, _Properties] = defaultdict(lambda: defaultdict(list))
    remaining_characters = _MAX_EXPANSION_RATIO * len(content)
    for triple in parse_triples([content], format, source):
        subject = getattr(triple.subject, "value", "")  # A nested triple has no value.
        predicate = triple.predicate.value
        value = getattr(triple.object, "value", "")
        nodes[subject][predicate].append(value)
        remaining_characters -= len(subject) + len(predicate) + len(value)
        if remaining_characters < 0:
            raise LimitError(f"The IRIs expand it over {_MAX_EXPANSION_RATIO} times. Use shorter prefixes.", source)
    return nodes


def _parse_context(iri: str, node: _Properties) -> NifContext:
    document_id = next(iter(node[_DC_IDENTIFIER]), iri)
    return NifContext(iri, document_id, node[f"{_NIF}isString"][0])


def _parse_phrase(iri: str, node: _Properties) -> NifPhrase:
    try:
        span = Span(int(node[f"{_NIF}beginIndex"][0]), int(node[f"{_NIF}endIndex"][0]))
    except (IndexError, ValueError):
        span = None
    anchor = next(iter(node[f"{_NIF}anchorOf"]), None)
    entities = dict.fromkeys(map(parse_entity_iri, node[f"{_ITS}taIdentRef"]))
    return NifPhrase(iri, span, anchor, tuple(entities))


def _convert_utf16_offsets(context: NifContext, end_indices: list[str]) -> None:
    """Convert the spans of `context` if more anchors match in UTF-16. In a tie, the context's `end_indices` decide."""
    text = context.text
    if not _SUPPLEMENTARY_CHARACTER.search(text):
        return
    offsets = _Utf16Offsets(text)
    converted = [
        replace(phrase, span=phrase.span and offsets.to_code_points(phrase.span)) for phrase in context.phrases
    ]
    advantage = _count_matching_anchors(converted, text) - _count_matching_anchors(context.phrases, text)
    has_utf16_length = str(offsets.to_code_units(Span(0, len(text))).end) in end_indices
    if advantage > 0 or (advantage == 0 and has_utf16_length):
        context.phrases = converted
        context.utf16_offsets = offsets


def _count_matching_anchors(phrases: Iterable[NifPhrase], text: str) -> int:
    return sum(text[phrase.span.start : phrase.span.end] == phrase.anchor for phrase in phrases if phrase.span)


def parse_entity_iri(iri: str) -> str | None:
    """Return the entity id or title that `iri` identifies, or None for NIL."""
    if _NIL_IRI.search(iri):
        return None
    if match := _TITLE_IRI.match(iri):
        return unquote(match[1]).replace("_", " ")
    if match := _WIKIDATA_IRI.fullmatch(iri):
        return match[1]
    if iri.startswith(_CUSTOM_ENTITY_PREFIX):
        return unquote(iri.removeprefix(_CUSTOM_ENTITY_PREFIX))
    return parse_gnd_id(iri) or iri


def iter_nif_blocks(results: Iterable[LinkedDocument | Failure]) -> Iterator[str]:
    """Yield the prefix declarations, and then the Turtle of each of `results`."""
    yield _PREFIX_DECLARATIONS
    for document_number, result in enumerate(results, 1):
        # Document ids need not be unique, so only one that was read from NIF is reused as the context's IRI.
        is_nif_id = _OFFSET_FRAGMENT.search(str(result.id))
        context_iri = str(result.id) if is_nif_id else f"{_DOCUMENT_PREFIX}{document_number}"
        yield _serialize_result(result, context_iri, {})


def _serialize_result(
    result: LinkedDocument | Failure,
    context_iri: str,
    phrase_iris: dict[Span | None, str],
    utf16_offsets: _Utf16Offsets | None = None,
) -> str:
    """Return `result` as Turtle without prefix declarations. A failure becomes a comment."""
    if isinstance(result, Failure):
        return f"\n# Failed: {Literal(result.error)}\n"
    text = result.document.text
    if context_iri.startswith(_DOCUMENT_PREFIX) and "#" not in context_iri:
        context_iri += f"#char=0,{len(text)}"
    document_iri = context_iri.partition("#")[0]
    context = _create_node(context_iri)
    convert_span = utf16_offsets.to_code_units if utf16_offsets else lambda span: span
    triples = _build_span_triples(context, "Context", convert_span(Span(0, len(text))))
    if result.id not in (None, context_iri):
        triples.append(Triple(context, NamedNode(_DC_IDENTIFIER), Literal(str(result.id))))
    triples.append(Triple(context, _create_nif_term("isString"), Literal(text)))
    for mention in result.mentions:
        span = Span(mention.start, mention.end)
        output_span = convert_span(span)
        phrase_iri = phrase_iris.get(span) or f"{document_iri}#char={output_span.start},{output_span.end}"
        triples += _iter_phrase_triples(mention, output_span, _create_node(phrase_iri), context)
    turtle = serialize(triples, format=RdfFormat.TURTLE, prefixes=_PREFIXES) or b""
    *_declarations, statements = turtle.decode().split("\n", len(_PREFIXES))
    return "\n" + statements


def _iter_phrase_triples(mention: Mention, span: Span, phrase: NamedNode, context: NamedNode) -> Iterator[Triple]:
    yield from _build_span_triples(phrase, "Phrase", span)
    yield Triple(phrase, _create_nif_term("referenceContext"), context)
    yield Triple(phrase, _create_nif_term("anchorOf"), Literal(mention.text))
    # The confidence is that of the best candidate, so it does not apply to NIL.
    if mention.entity and mention.confidence is not None:
        yield Triple(phrase, NamedNode(f"{_ITS}taConfidence"), Literal(float(mention.confidence)))
    if mention.entity:
        entity_iri = _get_entity_iri(mention.entity)
    else:
        entity_iri = _NIL_PREFIX + quote(mention.text.replace(" ", "_"))
    yield Triple(phrase, NamedNode(f"{_ITS}taIdentRef"), _create_node(entity_iri))
    if mention.type:
        class_iri = _CLASS_IRIS_BY_TYPE.get(mention.type) or _CUSTOM_TYPE_PREFIX + quote(mention.type, safe="")
        yield Triple(phrase, NamedNode(f"{_ITS}taClassRef"), _create_node(class_iri))


def _build_span_triples(node: NamedNode, class_name: str, span: Span) -> list[Triple]:
    """Return the classes and the offsets of a context or a phrase."""
    class_names = (class_name, "String", "RFC5147String")
    triples = [Triple(node, NamedNode(_RDF_TYPE), _create_nif_term(name)) for name in class_names]
    for predicate, offset in (("beginIndex", span.start), ("endIndex", span.end)):
        literal = Literal(str(offset), datatype=NamedNode(f"{_XSD}nonNegativeInteger"))
        triples.append(Triple(node, _create_nif_term(predicate), literal))
    return triples


def _get_entity_iri(entity: Entity) -> str:
    """Return the IRI in the form that GERBIL, which compares IRIs as strings, recognises.

    GERBIL maps Wikipedia URLs to DBpedia, has the GND under `http:`, and does not resolve QIDs.
    """
    url = entity.url or ""
    if match := _WIKIPEDIA_URL.fullmatch(url):
        return match[1] + _minimize_percent_encoding(match[2])
    gnd_id = parse_gnd_id(entity.id) or parse_gnd_id(url)
    if gnd_id:
        return f"http://d-nb.info/gnd/{gnd_id}"
    if match := _WIKIDATA_IRI.fullmatch(url):
        return f"http://www.wikidata.org/entity/{match[1]}"
    if entity.id.startswith(("http://", "https://")):
        return entity.id
    if url.startswith(("http://", "https://")):
        return url
    return _CUSTOM_ENTITY_PREFIX + quote(entity.id, safe="")


def _minimize_percent_encoding(title: str) -> str:
    """GERBIL copies the title into a DBpedia IRI, and those encode only the reserved characters."""
    return re.sub("[%?#]", lambda match: quote(match[0]), unquote(title))


def _create_nif_term(name: str) -> NamedNode:
    return NamedNode(_NIF + name)


def _create_node(iri: str) -> NamedNode:
    """Percent-encode the characters that no IRI may have. If `iri` is still invalid, wrap it in a URN."""
    try:
        return NamedNode(_INVALID_IRI_CHARACTER.sub(lambda match: quote(match[0]), iri))
    except ValueError:
        return NamedNode(f"urn:topiclink:iri:{quote(iri, safe='')}")
