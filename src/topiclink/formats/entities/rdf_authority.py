"""Entities from authority files in RDF: SKOS vocabularies, the GND and MeSH.

`rdf_resources` defines the property names that are used here.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from topiclink.formats.entities.rdf_resources import (
    Properties,
    PropertyValue,
    Statement,
    get_primary_language,
    group_by_subject,
    iter_statements,
)
from topiclink.formats.entities.values import deduplicate, extract_gnd_ids, get_direct_order_names, is_http_url
from topiclink.formats.inputs import InputFile
from topiclink.formats.rdf import iter_triples, read_triples
from topiclink.progress import warn_once
from topiclink.records import EntityRecord

_GND_IRI = re.compile(r"https?://d-nb\.info/gnd/([\dX-]+)/?")
_YEAR = re.compile(r"\d{3,4}")
# Language detection reads this many statements from the start of a file.
_LANGUAGE_SAMPLE_SIZE = 100_000
# English is chosen if it has at least this fraction of the names of the most frequent language.
_MIN_ENGLISH_FRACTION = 0.9
# A resource with one of these is defined by the file, and not merely labelled as the target of a mapping.
_DEFINING_PROPERTIES = ("in_vocabulary", "broader", "mesh_heading", "ddc1", "ddc2", "ddc3", "ddc4")


@dataclass(frozen=True, slots=True)
class GndNotation:
    """An unparsed Dewey `notation` of the GND record `id`, with its `determinacy` from 1 (slight) to 4 (exact)."""

    id: str
    notation: str
    determinacy: int


def parse_gnd_id(iri: str) -> str | None:
    """Return the id in a GND IRI, or None for any other IRI."""
    match = _GND_IRI.fullmatch(iri)
    return match[1] if match else None


def read_gnd_notations(path: Path) -> Iterator[GndNotation]:
    """Stream the Dewey notations of GND records, from a GND dump or from a SKOS mapping such as CrissCross."""
    for iri, property_name, value, _ in iter_statements(read_triples(path)):
        if property_name.startswith("ddc") and (gnd_id := parse_gnd_id(iri)):
            yield GndNotation(gnd_id, value, determinacy=int(property_name[-1]))


def read_rdf_authority(file: InputFile, language: str | None) -> Iterator[EntityRecord]:
    """Stream an entity for each named resource, sorted by IRI. `language` selects its name and description."""
    primary_language = get_primary_language(language)
    external_count = 0
    for iri, properties in _iter_named_resources(iter_statements(iter_triples(file)), file.name):
        if _is_external_concept(properties):
            external_count += 1
        else:
            yield _build_entity_record(iri, properties, primary_language, file.name)
    if external_count:
        warn_once(f"{file.name}: left out {external_count:,} concepts of other vocabularies, to which it only maps.")


def detect_label_language(file: InputFile) -> str | None:
    """Return the most frequent language of the names near the start of `file`, or None if most are untagged.

    English is preferred if it is almost as frequent.
    """
    sampled_statements = islice(iter_statements(iter_triples(file)), _LANGUAGE_SAMPLE_SIZE)
    language_counts: Counter[str] = Counter()
    for iri, properties in _iter_named_resources(sampled_statements, file.name):
        if not _is_external_concept(properties):
            default_language = "de" if parse_gnd_id(iri) else ""  # The GND's names have no language tags.
            names = properties[_find_name_property(properties)]
            language_counts.update({name.language or default_language for name in names})
    if not language_counts:
        return None
    most_frequent_language = max(sorted(language_counts), key=language_counts.__getitem__)
    if language_counts["en"] >= _MIN_ENGLISH_FRACTION * language_counts[most_frequent_language]:
        return "en"
    return most_frequent_language or None


def _iter_named_resources(statements: Iterable[Statement], source_name: str) -> Iterator[tuple[str, Properties]]:
    """Yield the resources that have an IRI and a preferred name, and are neither deprecated nor of excluded classes."""
    for iri, properties in group_by_subject(statements, source_name):
        if properties["mesh_heading"] and properties["label"]:
            properties.setdefault("name:subject", properties["label"])
        is_blank_node = ":" not in iri
        if is_blank_node or not _find_name_property(properties):
            continue
        if not properties["excluded_class"] and not _is_deprecated(properties):
            yield iri, properties


def _find_name_property(properties: Properties) -> str:
    """Return the first property of the form `name:TYPE`, or an empty string."""
    return next((property_name for property_name in properties if property_name.startswith("name:")), "")


def _is_deprecated(properties: Properties) -> bool:
    return (
        bool(properties["replaced_by"])
        or any(flag.text in ("false", "0") for flag in properties["active"])
        or any(flag.text in ("true", "1") for flag in properties["deprecated"])
    )


def _is_external_concept(properties: Properties) -> bool:
    """A publisher may label the targets of its mappings, but gives them no scheme, hierarchy or mappings."""
    return (
        bool(properties["mapping_target"])
        and not any(properties[property_name] for property_name in _DEFINING_PROPERTIES)
        and _find_name_property(properties) == "name:subject"
    )


def _build_entity_record(iri: str, properties: Properties, language: str, source_name: str) -> EntityRecord:
    entity_id = parse_gnd_id(iri) or iri
    name_property = _find_name_property(properties)
    entity_type = name_property.removeprefix("name:")
    name = _select_by_language(properties[name_property], language)

    # Labels in other languages are not aliases: German "Gift" does not mean poison in an English text.
    all_labels = properties[name_property] + properties["alias"]
    alias_languages = (language, name.language, "")
    aliases = [label.text for label in all_labels if not language or label.language in alias_languages]
    alias_set = set(aliases)
    other_labels = [(label.language, label.text) for label in all_labels if label.text not in alias_set]
    if entity_type == "person":
        aliases += get_direct_order_names(aliases)

    # Determinacy 1 would put the entity under topics that it is not about, so it is only a fallback.
    notations = (properties["ddc4"] + properties["ddc3"] + properties["ddc2"]) or properties["ddc1"]
    former_ids = _get_ids(properties["former_id"]) + extract_gnd_ids(value.text for value in properties["old_number"])
    return EntityRecord(
        id=entity_id,
        name=name.text,
        aliases=deduplicate(aliases, excluded=name.text),
        description=_build_description(properties, language),
        url=iri if is_http_url(iri) else None,
        type=entity_type,
        ddc=deduplicate(notation.text for notation in notations),
        former_ids=deduplicate(former_ids, excluded=entity_id),
        labels=deduplicate(other_labels),
        broader=deduplicate(_get_ids(properties["broader"])),
        related=deduplicate(_get_ids(properties["related"])),
        source_location=source_name,
    )


def _select_by_language(values: list[PropertyValue], language: str) -> PropertyValue:
    """Return the first value in `language`, else the first untagged one, else the first in English, else the first."""
    return min(values, key=lambda value: (value.language != language, value.language != "", value.language != "en"))


def _build_description(properties: Properties, language: str) -> str:
    """Join the years of birth and death, if there are any, with a definition or note."""
    parts = []
    birth_year = _get_year(properties["birth_date"])
    death_year = _get_year(properties["death_date"])
    if birth_year or death_year:
        parts.append(f"{birth_year}-{death_year}")
    notes = (properties["definition"] + properties["scope_note"]) or properties["general_note"]
    if notes:
        parts.append(_select_by_language(notes, language).text)
    return ". ".join(parts)


def _get_year(dates: list[PropertyValue]) -> str:
    match = _YEAR.match(dates[0].text) if dates else None
    return match[0] if match else ""


def _get_ids(iris: list[PropertyValue]) -> list[str]:
    return [parse_gnd_id(iri.text) or iri.text for iri in iris]
