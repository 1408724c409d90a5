"""MeSH in NLM's XML format. `rdf_authority` reads the RDF edition, and yields the same ids."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.entities.values import deduplicate
from topiclink.formats.inputs import InputFile
from topiclink.formats.xml import iter_elements
from topiclink.records import EntityRecord

_IRI_PREFIX = "http://id.nlm.nih.gov/mesh/"


def read_mesh(file: InputFile) -> Iterator[EntityRecord]:
    """Stream the descriptors and supplementary concepts.

    Broader terms are derived from the tree numbers of the whole file, so records with tree numbers are yielded last.
    """
    deferred_records: list[tuple[EntityRecord, list[str]]] = []
    for element in iter_elements(file, "DescriptorRecord", "SupplementalRecord"):
        record = _parse_record(element, file.name)
        tree_numbers = _find_texts(element, "TreeNumberList/TreeNumber")
        if tree_numbers:
            deferred_records.append((record, tree_numbers))
        else:
            yield record
    ids_by_tree_number = {number: record.id for record, tree_numbers in deferred_records for number in tree_numbers}
    for record, tree_numbers in deferred_records:
        parent_ids = (ids_by_tree_number.get(number.rpartition(".")[0]) for number in tree_numbers)
        yield replace(record, broader=deduplicate(filter(None, parent_ids)))


def _parse_record(element: Any, file_name: str) -> EntityRecord:
    tag_prefix = "Descriptor" if element.tag == "DescriptorRecord" else element.tag
    mesh_id = element.findtext(f"{tag_prefix}UI", "").strip()
    name = element.findtext(f"{tag_prefix}Name/String", "").strip()
    if not mesh_id or not name:
        message = f"The record lacks {tag_prefix}UI or {tag_prefix}Name. Download it again."
        raise InputError(message, file_name, element.sourceline)
    terms = map(str.strip, _find_texts(element, "ConceptList/*/TermList/Term/String"))
    scope_note = element.findtext("ConceptList/Concept[@PreferredConceptYN='Y']/ScopeNote")
    related_ids = _find_texts(element, "SeeRelatedList//DescriptorUI")
    iri = _IRI_PREFIX + mesh_id
    return EntityRecord(
        id=iri,
        name=name,
        aliases=deduplicate(filter(None, terms), excluded=name),
        description=(scope_note or element.findtext("Note", "")).strip(),
        url=iri,
        type="subject",
        related=tuple(_IRI_PREFIX + related_id for related_id in related_ids),
        source_location=f"{file_name}, line {element.sourceline}",
    )


def _find_texts(element: Any, path: str) -> list[str]:
    return [descendant.text for descendant in element.iterfind(path) if descendant.text]
