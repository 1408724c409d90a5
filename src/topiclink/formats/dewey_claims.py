"""Claims that connect items to Dewey numbers, read from Wikidata (JSON or RDF), the GND (RDF) or a CrissCross table."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from topiclink.formats.detection import RDF_FORMATS, ROW_FORMATS, Format
from topiclink.formats.entities.rdf_authority import parse_gnd_id, read_gnd_notations
from topiclink.formats.entities.wikidata import DDC_PROPERTY, GND_PROPERTY, read_wikidata_items
from topiclink.formats.inputs import open_input
from topiclink.formats.rdf import read_triples
from topiclink.formats.tables.reading import read_valid_rows
from topiclink.formats.wiki.site import Site
from topiclink.notation import MISSING_LEADING_ZEROS, parse_notation

ClaimSourceKind = Literal["crisscross", "gnd", "wikidata-json", "wikidata-rdf"]

EXACT_DETERMINACY = 4
WIKIDATA_ENTITY_PREFIX = "http://www.wikidata.org/entity/"
WIKIDATA_PROPERTY_PREFIX = "http://www.wikidata.org/prop/"
DEPRECATED_RANK_IRI = "http://wikiba.se/ontology#DeprecatedRank"
SCHEMA_ABOUT_IRI = "http://schema.org/about"

_DETECTION_SAMPLE_BYTES = 1 << 20
_DETERMINACY_BY_MATCH_TYPE = {"exact": EXACT_DETERMINACY, "close": 3, "broad": 2, "related": 1}
# The subject of a `direct/` predicate is an item, and that of a `statement/` predicate is a statement node.
_CLAIM_PROPERTIES_BY_PREDICATE: dict[str, Literal["ddc", "gnd"]] = {
    f"{WIKIDATA_PROPERTY_PREFIX}direct/{DDC_PROPERTY}": "ddc",
    f"{WIKIDATA_PROPERTY_PREFIX}statement/{DDC_PROPERTY}": "ddc",
    f"{WIKIDATA_PROPERTY_PREFIX}direct/{GND_PROPERTY}": "gnd",
    f"{WIKIDATA_PROPERTY_PREFIX}statement/{GND_PROPERTY}": "gnd",
}
_ITEM_OR_STATEMENT_IRI = re.compile(rf"{re.escape(WIKIDATA_ENTITY_PREFIX)}(?:statement/)?([Qq]\d+)(?:[-$].*)?")
_GND_ID = re.compile(r"\d{1,8}-[\dX]|\d{8,9}[\dX]")


class Claim(NamedTuple):
    """One statement about a Wikidata item or a GND record.

    Attributes:
        subject: A QID or, if `property` is "ddc", possibly a GND id.
        property: Whether `value` is an unparsed Dewey notation, a GND id or an article title.
        determinacy: How closely a Dewey notation fits the subject, from 1 (slightly) to 4 (exactly).
    """

    subject: str
    property: Literal["ddc", "gnd", "title"]
    value: str
    determinacy: int = EXACT_DETERMINACY


def detect_claim_source_kind(path: Path) -> ClaimSourceKind | None:
    """Detect the kind of a file from its first megabyte. Return None if it is not a source of claims."""
    with open_input(path) as file:
        sample = file.stream.read(_DETECTION_SAMPLE_BYTES)
    if file.format in RDF_FORMATS:
        if WIKIDATA_PROPERTY_PREFIX.encode() in sample or b"wikiba.se/ontology#Dump" in sample:
            return "wikidata-rdf"
        if b"d-nb.info/gnd/" in sample and b"dewey.info/class/" in sample:
            return "gnd"
    elif file.format is Format.WIKIDATA:
        return "wikidata-json"
    elif file.format in ROW_FORMATS and "fromnotation" in "".join(file.first_lines).lower():
        return "crisscross"
    return None


def read_claims(path: Path, kind: ClaimSourceKind, site: Site | None = None) -> Iterator[Claim]:
    """Stream the claims of a file, skipping deprecated statements. With `site`, include its article titles."""
    if kind == "crisscross":
        return _read_crisscross_claims(path)
    if kind == "gnd":
        return (Claim(entry.id, "ddc", entry.notation, entry.determinacy) for entry in read_gnd_notations(path))
    if kind == "wikidata-json":
        return _read_wikidata_json_claims(path, site)
    return _read_wikidata_rdf_claims(path, site)


def parse_qid(iri: str) -> str | None:
    """Return the QID in the IRI of an item or of one of its statements, or None for any other IRI."""
    match = _ITEM_OR_STATEMENT_IRI.fullmatch(iri)
    return match[1].upper() if match else None


def parse_article_title(iri: str, site: Site) -> str | None:
    """Return the title in the URL of an article of `site`, or None for any other IRI."""
    # The scheme is ignored, because Wikidata uses https and an old export's base URL uses http.
    url_prefix = site.build_url("").partition(":")[2]
    url = iri.partition(":")[2]
    if not url_prefix or not url.startswith(url_prefix):
        return None
    return unquote(url[len(url_prefix) :]).replace("_", " ")


def _read_crisscross_claims(path: Path) -> Iterator[Claim]:
    for row in read_valid_rows(path, required=("fromNotation", "toNotation")):
        id_or_iri = row.get_text("fromNotation")
        match_type = row.get_text("type").lower() or "exact"
        gnd_id = parse_gnd_id(id_or_iri) or id_or_iri.upper()
        if not _GND_ID.fullmatch(gnd_id):
            raise row.create_error(f"{id_or_iri[:30]!r} is no GND id. Give a table from GND ids to Dewey numbers.")
        if match_type not in _DETERMINACY_BY_MATCH_TYPE:
            valid_types = ", ".join(_DETERMINACY_BY_MATCH_TYPE)
            raise row.create_error(f"The type is {match_type[:30]!r}. Give one of {valid_types}.")
        notation = row.get_text("toNotation")
        if parse_notation(notation) is MISSING_LEADING_ZEROS:
            reason = MISSING_LEADING_ZEROS.reason
            raise row.create_error(f"{notation} has {reason}. Give the table as it was downloaded.")
        yield Claim(gnd_id, "ddc", notation, _DETERMINACY_BY_MATCH_TYPE[match_type])


def _read_wikidata_json_claims(path: Path, site: Site | None) -> Iterator[Claim]:
    for item in read_wikidata_items(path, "en"):
        yield from (Claim(item.id, "ddc", notation) for notation in item.ddc)
        yield from (Claim(item.id, "gnd", gnd_id) for gnd_id in item.gnd)
        if site and site.dbname in item.sitelinks:
            yield Claim(item.id, "title", item.sitelinks[site.dbname])


def _read_wikidata_rdf_claims(path: Path, site: Site | None) -> Iterator[Claim]:
    # A statement's rank may follow its value, so the claims of statement nodes are yielded at the end of the file.
    claims_by_statement: dict[str, Claim] = {}
    deprecated_statements = set()
    for triple in read_triples(path):
        predicate = triple.predicate.value
        object_term = triple.object
        if predicate in _CLAIM_PROPERTIES_BY_PREDICATE:
            subject = _get_term_value(triple.subject)
            qid = parse_qid(subject)
            # Only a literal has a datatype. "Unknown value" is a node.
            if qid and hasattr(object_term, "datatype"):
                claim = Claim(qid, _CLAIM_PROPERTIES_BY_PREDICATE[predicate], _get_term_value(object_term))
                if "/direct/" in predicate:
                    yield claim
                else:
                    claims_by_statement[subject] = claim
        elif predicate == SCHEMA_ABOUT_IRI and site:
            title = parse_article_title(_get_term_value(triple.subject), site)
            if title and (qid := parse_qid(_get_term_value(object_term))):
                yield Claim(qid, "title", title)
        elif predicate.endswith("#rank") and _get_term_value(object_term) == DEPRECATED_RANK_IRI:
            deprecated_statements.add(_get_term_value(triple.subject))
    yield from (claim for statement, claim in claims_by_statement.items() if statement not in deprecated_statements)


def _get_term_value(term: object) -> str:
    """Return the IRI, blank node id or literal text of an RDF term. A quoted triple has none."""
    return getattr(term, "value", "")
