"""Normalization of SKOS, GND and MeSH triples to one set of properties, and their grouping by resource.

Each relevant predicate maps to one of these property names:

    name:TYPE           a preferred name, which also implies the entity type
    alias               a variant name
    definition, scope_note, general_note
                        descriptions, in order of preference
    birth_date, death_date
    ddc1 ... ddc4       a Dewey notation; the digit is its determinacy
    broader, related    the IRI of another resource
    former_id           the IRI of a resource that this one replaces
    old_number          a former GND control number
    replaced_by, deprecated, active
                        whether the resource is still in use
    in_vocabulary       the resource has a scheme, narrower concepts or mappings, so this file defines it
    mapping_target      a resource in another namespace maps to this one
    excluded_class      the resource is a concept scheme or a collection
    mesh_heading        the resource is a MeSH descriptor or supplementary concept

The remaining properties are intermediate. `indirect:PROPERTY` points to a node whose `literal` is the value of
PROPERTY. A MeSH heading has a `preferred_concept` and further `concept`s, each with `term`s, each with `label`s.
`iter_statements` rewrites `narrower`, `narrow_match` and `class`.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from urllib.parse import unquote

from pyoxigraph import Literal, Quad

from topiclink.errors import InputError

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
_MESH = "http://id.nlm.nih.gov/mesh/vocab#"
_GND_PREDICATE = re.compile(r"https?://d-nb\.info/standards/elementset/(?:gnd|dnb)#(\w+)")
_DEWEY_IRI = re.compile(r"https?://dewey\.info/class/([^/]+)")
_MESH_HEADING_CLASS = re.compile(rf"{re.escape(_MESH)}(?:\w*Descriptor|SCR_\w+|PublicationType|CheckTag)")
_EXCLUDED_CLASSES = {f"{_SKOS}{name}" for name in ("ConceptScheme", "Collection", "OrderedCollection")}

_TYPES_BY_GND_CLASS = {
    "SubjectHeading": "subject",
    "Person": "person",
    "Family": "family",
    "PlaceOrGeographicName": "place",
    "CorporateBody": "body",
    "ConferenceOrEvent": "event",
    "Work": "work",
}
# GND predicates are keyed by local name, because their IRIs occur with both http and https.
_PROPERTIES_BY_PREDICATE = {
    **{f"preferredNameForThe{name}": f"name:{entity_type}" for name, entity_type in _TYPES_BY_GND_CLASS.items()},
    **{f"{form}NameForThe{name}": "alias" for form in ("variant", "abbreviated") for name in _TYPES_BY_GND_CLASS},
    **{f"relatedDdcWithDegreeOfDeterminacy{determinacy}": f"ddc{determinacy}" for determinacy in range(1, 5)},
    **{f"broaderTerm{suffix}": "broader" for suffix in ("General", "Generic", "Instantial", "Partitive")},
    "relatedTerm": "related",
    "definition": "definition",
    "biographicalOrHistoricalInformation": "scope_note",
    "dateOfBirth": "birth_date",
    "dateOfDeath": "death_date",
    "deprecatedUri": "former_id",
    "oldAuthorityNumber": "old_number",
    f"{_SKOS}prefLabel": "name:subject",
    f"{_SKOS}altLabel": "alias",
    f"{_SKOS}hiddenLabel": "alias",
    f"{_SKOS}definition": "definition",
    f"{_SKOS}scopeNote": "scope_note",
    f"{_SKOS}note": "general_note",
    f"{_SKOS}inScheme": "in_vocabulary",
    f"{_SKOS}topConceptOf": "in_vocabulary",
    f"{_SKOS}broader": "broader",
    f"{_SKOS}narrower": "narrower",
    f"{_SKOS}related": "related",
    f"{_SKOS}narrowMatch": "narrow_match",
    f"{_SKOS}exactMatch": "ddc4",
    f"{_SKOS}closeMatch": "ddc3",
    f"{_SKOS}broadMatch": "ddc2",
    f"{_SKOS}relatedMatch": "ddc1",
    f"{_SKOS_XL}prefLabel": "indirect:name:subject",
    f"{_SKOS_XL}altLabel": "indirect:alias",
    f"{_SKOS_XL}hiddenLabel": "indirect:alias",
    f"{_SKOS_XL}literalForm": "literal",
    f"{_MESH}broaderDescriptor": "broader",
    f"{_MESH}seeAlso": "related",
    f"{_MESH}prefLabel": "label",
    f"{_MESH}altLabel": "label",
    f"{_MESH}preferredConcept": "preferred_concept",
    f"{_MESH}concept": "concept",
    f"{_MESH}preferredTerm": "term",
    f"{_MESH}term": "term",
    f"{_MESH}scopeNote": "scope_note",
    f"{_MESH}active": "active",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#type": "class",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#value": "literal",
    "http://www.w3.org/2000/01/rdf-schema#label": "label",
    "http://www.w3.org/2002/07/owl#deprecated": "deprecated",
    "http://purl.org/dc/terms/replaces": "former_id",
    "http://purl.org/dc/terms/isReplacedBy": "replaced_by",
}
_DESCRIPTION_PROPERTIES = ("definition", "scope_note", "general_note")

# Covers the nodes that `_SELECT_BY_SUBJECT` looks up.
_CREATE_NODE_INDEX = """
    CREATE INDEX nodes ON statements (subject)
    WHERE property = 'literal' OR property = 'scope_note' OR property = 'term' OR property = 'label'
"""
# Sorts by subject and then by file order. In SQLite, CROSS JOIN fixes the join order.
_SELECT_BY_SUBJECT = """
    WITH concepts AS (
        SELECT subject, value, property, rowid AS file_order FROM statements WHERE property LIKE '%concept'
    )
    -- Direct values.
    SELECT subject, property, value, language, rowid FROM statements
    WHERE property != 'literal' AND property NOT LIKE 'indirect:%'
    UNION ALL
    -- Labels and notes whose text is on a separate node.
    SELECT link.subject, substr(link.property, length('indirect:') + 1), node.value, node.language, link.rowid
    FROM statements AS link JOIN statements AS node ON node.subject = link.value AND node.property = 'literal'
    WHERE link.property LIKE 'indirect:%'
    UNION ALL
    -- The scope note of a MeSH heading's preferred concept.
    SELECT concepts.subject, 'definition', note.value, note.language, file_order
    FROM concepts CROSS JOIN statements AS note ON note.subject = concepts.value AND note.property = 'scope_note'
    WHERE concepts.property = 'preferred_concept'
    UNION ALL
    -- The labels of the terms of a MeSH heading's concepts.
    SELECT concepts.subject, 'alias', label.value, label.language, label.rowid
    FROM concepts CROSS JOIN statements AS term ON term.subject = concepts.value AND term.property = 'term'
    CROSS JOIN statements AS label ON label.subject = term.value AND label.property = 'label'
    ORDER BY 1, 5
"""


@dataclass(frozen=True, slots=True)
class PropertyValue:
    """A literal or an IRI. `language` is a primary language subtag, or empty."""

    text: str
    language: str


Statement = tuple[str, str, str, str]
"""A normalized triple: subject, property name, value and language."""

Properties = defaultdict[str, list[PropertyValue]]
"""The values of one resource by property name, in file order."""


def parse_dewey_notation(iri: str) -> str | None:
    """Return the notation in a dewey.info IRI, or None for any other IRI."""
    match = _DEWEY_IRI.match(iri)
    return unquote(match[1]) if match else None


def get_primary_language(language_tag: str | None) -> str:
    """Return `en` for `en-GB`, and an empty string for None."""
    return language_tag.partition("-")[0].lower() if language_tag else ""


def iter_statements(triples: Iterable[Quad]) -> Iterator[Statement]:
    """Normalize `triples`, skipping those with an irrelevant predicate. Some also yield an inverse statement."""
    property_cache: dict[str, str | None] = {}
    for triple in triples:
        predicate = triple.predicate.value
        if predicate not in property_cache:
            gnd_match = _GND_PREDICATE.fullmatch(predicate)
            property_cache[predicate] = _PROPERTIES_BY_PREDICATE.get(gnd_match[1] if gnd_match else predicate)
        property_name = property_cache[predicate]
        if not property_name:
            continue
        object_term = triple.object
        subject = getattr(triple.subject, "value", "")
        value = getattr(object_term, "value", "").strip()
        if property_name == "narrow_match" or property_name.startswith("ddc"):
            # A SKOS mapping has a Dewey class or any other concept as its target.
            notation = parse_dewey_notation(value)
            if notation:
                value = notation
            else:
                if _get_namespace(value) != _get_namespace(subject):
                    yield value, "mapping_target", "", ""
                property_name = "in_vocabulary"
        elif property_name in _DESCRIPTION_PROPERTIES and not isinstance(object_term, Literal):
            property_name = f"indirect:{property_name}"
        elif property_name == "replaced_by":
            yield value, "former_id", subject, ""
        elif property_name == "narrower":
            yield value, "broader", subject, ""
            property_name = "in_vocabulary"
        elif property_name == "class":
            if _MESH_HEADING_CLASS.fullmatch(value):
                property_name = "mesh_heading"
            elif value in _EXCLUDED_CLASSES:
                property_name = "excluded_class"
            else:
                continue
        if value:
            yield subject, property_name, value, get_primary_language(getattr(object_term, "language", None))


def group_by_subject(statements: Iterable[Statement], source_name: str) -> Iterator[tuple[str, Properties]]:
    """Yield each subject with its properties, sorted by subject, and with indirect values resolved.

    Triples may come in any order and exceed memory, so they are sorted in a temporary SQLite database.
    """
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE statements (subject, property, value, language)")
            database.executemany("INSERT INTO statements VALUES (?, ?, ?, ?)", statements)
            database.execute(_CREATE_NODE_INDEX)
            for subject, rows in groupby(database.execute(_SELECT_BY_SUBJECT), key=itemgetter(0)):
                properties: Properties = defaultdict(list)
                for _, property_name, value, language, _ in rows:
                    properties[property_name].append(PropertyValue(value, language))
                yield subject, properties
    except sqlite3.OperationalError as error:
        message = f"Sorting the triples failed ({error}). Set TMPDIR to a directory with more free space."
        raise InputError(message, source_name) from error


def _get_namespace(iri: str) -> str:
    """Return `iri` up to its last separator, ignoring a trailing slash."""
    return iri[: max(map(iri.rstrip("/").rfind, "/#:"))]
