"""MARC 21 authority records, such as those of the GND and the Library of Congress."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pymarc import Field

from topiclink.errors import InputError
from topiclink.formats.entities.values import deduplicate, extract_gnd_ids, get_direct_order_names, is_http_url
from topiclink.formats.inputs import InputFile
from topiclink.formats.marc.files import read_marc_records, read_valid_marc_records
from topiclink.formats.marc.records import MarcRecord, get_subfield_values
from topiclink.identifiers import GND
from topiclink.records import EntityRecord


class _HeadingType(NamedTuple):
    entity_type: str
    name_subfield_codes: str


# The first digit of a heading's tag is its function in the record.
_PREFERRED_HEADING = "1"
_VARIANT_HEADING = "4"
_SEE_ALSO_HEADING = "5"
_EQUIVALENT_HEADING = "7"  # In another vocabulary or language.
# The last two digits are its type.
_HEADING_TYPES = {
    "00": _HeadingType("person", "ab"),
    "10": _HeadingType("body", "ab"),
    "11": _HeadingType("event", "ae"),
    "30": _HeadingType("work", "anp"),
    "47": _HeadingType("event", "a"),
    "48": _HeadingType("subject", "a"),
    "50": _HeadingType("subject", "ab"),
    "51": _HeadingType("place", "a"),
    "55": _HeadingType("subject", "a"),
}
# The values of leader position 05 for a deleted, obsolete, split or replaced heading.
_DELETED_STATUSES = ("d", "o", "s", "x")
# The relation codes of a see-also heading: MARC's single letters in $w, and the GND's codes in $4.
_BROADER_CODES = ("g", "obal", "obge", "obin", "obpa")
_RELATED_CODES = ("n", "vbal")
# The second indicators of LCSH, its children's headings and MeSH.
_ENGLISH_THESAURUS_INDICATORS = ("0", "1", "2")
_ISO_LANGUAGES_BY_MARC_CODE = {
    "ger": "de", "eng": "en", "fre": "fr", "spa": "es", "ita": "it", "dut": "nl", "por": "pt", "pol": "pl",
    "cze": "cs", "swe": "sv", "fin": "fi", "dan": "da", "nor": "no", "nob": "no", "rus": "ru", "cat": "ca",
}  # fmt: skip
# Cataloguing rules end a subfield in punctuation. The period of an initial or a short abbreviation is not matched.
_TRAILING_PUNCTUATION = re.compile(r"[ ,;:/]$|(?<=\w{4})\.$|(?<=\))\.$")


def read_marc_authority(file: InputFile) -> Iterator[EntityRecord]:
    """Stream an entity for each record that has a supported heading and is not deleted.

    Raises:
        InputError: A record is damaged or bibliographic, or lacks an id or a name.
    """
    for record in read_valid_marc_records(file):
        if not record.is_authority:
            raise InputError("This is a bibliographic MARC record. Give authority records.", record.source_location)
        preferred_headings = _get_headings(record, _PREFERRED_HEADING)
        if preferred_headings and record.leader[5] not in _DELETED_STATUSES:
            yield _build_entity_record(record, preferred_headings[0])


def detect_cataloguing_language(file: InputFile) -> str | None:
    """Return the ISO 639-1 code of the language in 040 $b of the first record, or None if it is missing or unknown."""
    marc_codes = next(read_marc_records(file)).get_values(["040"], "b")
    return _ISO_LANGUAGES_BY_MARC_CODE.get(marc_codes[0]) if marc_codes else None


def _build_entity_record(record: MarcRecord, heading: Field) -> EntityRecord:
    gnd_ids = extract_gnd_ids(record.get_values(["035"], "a"))
    entity_id = gnd_ids[0] if gnd_ids else record.get_control_value("001")
    name = _get_name(heading)
    if not entity_id or not name:
        raise InputError("The record lacks its number (001) or its heading. Export it again.", record.source_location)
    entity_type = _get_entity_type(heading)
    names = [name, *map(_get_name, _get_headings(record, _VARIANT_HEADING))]
    if entity_type == "person":
        names += get_direct_order_names(names)
    urls = filter(is_http_url, record.get_values(["024"], "a0"))
    equivalent_headings = _get_headings(record, _EQUIVALENT_HEADING)
    see_also_headings = _get_headings(record, _SEE_ALSO_HEADING)
    return EntityRecord(
        id=entity_id,
        name=name,
        aliases=deduplicate(filter(None, names), excluded=name),
        description=_build_description(record, heading),
        url=GND.namespace + entity_id if gnd_ids else next(urls, None),
        type=entity_type,
        ddc=_get_dewey_numbers(record),
        former_ids=deduplicate(extract_gnd_ids(record.get_values(["035"], "z")), excluded=entity_id),
        labels=deduplicate((_get_language(field), _get_name(field)) for field in equivalent_headings),
        broader=_get_relation_targets(see_also_headings, _BROADER_CODES),
        related=_get_relation_targets(see_also_headings, _RELATED_CODES),
        source_location=record.source_location,
    )


def _get_headings(record: MarcRecord, first_digit: str) -> list[Field]:
    return [field for field in record.fields if field.tag[:1] == first_digit and field.tag[1:] in _HEADING_TYPES]


def _build_description(record: MarcRecord, heading: Field) -> str:
    """Join the heading's titles and dates with the definition (677), history (678) and public note (680)."""
    # In the heading of a work, $c and $d describe the author.
    titles_and_dates = [] if _is_work(heading) else _get_clean_values(heading, "cd")
    notes = record.get_values(["677"], "a") + record.get_values(["678"], "ab") + record.get_values(["680"], "ia")
    return ". ".join(filter(None, [", ".join(titles_and_dates), " ".join(notes)]))


def _get_dewey_numbers(record: MarcRecord) -> tuple[str, ...]:
    """Exclude numbers from auxiliary tables, which have $z."""
    fields = (field for field in record.fields if field.tag in ("082", "083") and not field.get("z"))
    return deduplicate(number for field in fields for number in get_subfield_values(field, "a"))


def _get_language(equivalent_heading: Field) -> str:
    """The GND states the language in $9. Otherwise it is inferred from the thesaurus, or is undetermined."""
    marc_codes = (value[2:] for value in equivalent_heading.get_subfields("9") if value.startswith("L:"))
    default_language = "en" if equivalent_heading.indicator2 in _ENGLISH_THESAURUS_INDICATORS else "und"
    return _ISO_LANGUAGES_BY_MARC_CODE.get(next(marc_codes, ""), default_language)


def _get_relation_targets(see_also_headings: list[Field], relation_codes: Collection[str]) -> tuple[str, ...]:
    """Return each target's GND id, or else its name: the Library of Congress refers to headings by name only."""
    targets = []
    for heading in see_also_headings:
        relation_code = heading.get("4") or heading.get("w", "n")[:1]
        if relation_code in relation_codes:
            gnd_ids = extract_gnd_ids(heading.get_subfields("0"))
            targets.append(gnd_ids[0] if gnd_ids else _get_name(heading))
    return tuple(targets)


def _is_work(heading: Field) -> bool:
    """Return whether `heading` is a name/title heading, which has the author in $a and the title in $t."""
    return bool(heading.get("t"))


def _get_entity_type(heading: Field) -> str:
    if _is_work(heading):
        return "work"
    if get_subfield_values(heading, "vxy"):  # Form, general or chronological subdivisions.
        return "subject"
    if heading.tag == "100" and heading.indicator1 == "3":
        return "family"
    return _HEADING_TYPES[heading.tag[1:]].entity_type


def _get_name(heading: Field) -> str:
    """Format a heading as `Name <qualifier>--Subdivision`. A work is named by its title, without its author."""
    name_codes = "tnp" if _is_work(heading) else _HEADING_TYPES[heading.tag[1:]].name_subfield_codes
    name = " ".join(_get_clean_values(heading, name_codes))
    qualifier = ", ".join(_get_clean_values(heading, "g"))
    if qualifier:
        name = f"{name} <{qualifier}>"
    return "--".join([name, *_get_clean_values(heading, "vxyz")])


def _get_clean_values(heading: Field, codes: str) -> list[str]:
    """Return subfield values without trailing punctuation and the non-sorting delimiters << and >>."""
    return [
        _TRAILING_PUNCTUATION.sub("", value.replace("<<", "").replace(">>", "")).strip()
        for value in get_subfield_values(heading, codes)
    ]
