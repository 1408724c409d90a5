"""Reading and writing subject headings in the 6XX fields."""

import re
from collections.abc import Iterable, Sequence

from pymarc import Field, Indicators, Subfield

from topiclink.formats.marc.provenance import (
    NONE_DECISION,
    CataloguingStyle,
    FieldEntry,
    FieldGroup,
    Prediction,
    RejectionFilter,
    exclude_fields,
    write_entries,
)
from topiclink.formats.marc.records import MarcRecord, get_subfield_values
from topiclink.identifiers import GND, identify_scheme
from topiclink.records import Entity, Subject
from topiclink.text.titles import split_qualifier

_GENRE_TAG = "655"
_WRITTEN_CODES = frozenset("80ag2")


def _has_heading(field: Field, value: str) -> bool:
    """Whether `field` has the id `value` and no added subfield. Only an LCSH heading is written with $x."""
    other_codes = {subfield.code for subfield in field.subfields} - _WRITTEN_CODES
    if field.indicator2 == _THESAURUS_INDICATORS["lcsh"]:
        other_codes.discard("x")
    return not other_codes and field.get("0") == value


FIELD_GROUP = FieldGroup(
    tags=("600", "610", "611", "630", "648", "650", "651", _GENRE_TAG, "689"),
    has_value=_has_heading,
    empty_decision="no new heading",
)

# Pairs of a tag and its first indicator.
_TOPICAL_TERM = ("650", " ")
_SURNAME_FIRST = ("600", "1")
_FORENAME_FIRST = ("600", "0")
_TAG_AND_INDICATOR_BY_TYPE = {
    "person": _SURNAME_FIRST,
    "family": ("600", "3"),
    "body": ("610", "2"),
    "organisation": ("610", "2"),
    "event": ("611", "2"),
    "work": ("630", "0"),
    "place": ("651", " "),
}
# The second indicator identifies these vocabularies. For any other it is 7, and $2 has the vocabulary's code.
_THESAURUS_INDICATORS = {"lcsh": "0", "mesh": "2"}
_OTHER_THESAURUS_INDICATOR = "7"

_ANGLE_BRACKET_QUALIFIER = re.compile(r"<([^<>]+)>$")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def get_catalogued_headings(record: MarcRecord) -> tuple[str, ...]:
    """Return the id, or else the name, of each manually assigned heading. Genre and form terms are excluded."""
    fields = (field for field in FIELD_GROUP.get_manual_fields(record.fields) if field.tag != _GENRE_TAG)
    return tuple(dict.fromkeys(filter(None, map(_get_id_or_name, fields))))


def get_existing_headings(record: MarcRecord) -> tuple[str, ...]:
    """Return the distinct names of all headings, except for topiclink's predictions."""
    names = map(_get_name, FIELD_GROUP.get_unpredicted_fields(record.fields))
    return tuple(dict.fromkeys(filter(None, names)))


def get_reviewed_headings(record: MarcRecord) -> tuple[str, ...]:
    """Return the headings that a reviewer chose, `(NONE_DECISION,)` if they chose none, or `()` without a review."""
    headings = tuple(map(_get_id_or_name, FIELD_GROUP.get_decided_fields(record.fields)))
    if not headings and FIELD_GROUP.has_empty_decision(record.fields):
        return (NONE_DECISION,)
    return headings


def get_full_name(field: Field) -> str:
    """Return a heading's name with its qualifier and subdivisions."""
    qualifiers = "".join(f" ({qualifier})" for qualifier in get_subfield_values(field, "g"))
    return "--".join([_get_name(field) + qualifiers, *get_subfield_values(field, "x")])


def write_predictions(record: MarcRecord, subjects: Iterable[Subject], style: CataloguingStyle) -> None:
    """Replace topiclink's earlier predictions with `subjects`, skipping those that `record` already has."""
    replaced_indices = FIELD_GROUP.get_predicted_indices(record.fields)
    write_entries(record, replaced_indices, _build_entries(record, replaced_indices, subjects, style), style)


def write_decision(
    record: MarcRecord,
    subjects: Sequence[Entity],
    style: CataloguingStyle,
    is_rejected: RejectionFilter = lambda _: True,
) -> None:
    """Write a reviewer's `subjects`, which may be empty, to `record`.

    They replace the headings of an earlier review, and each prediction that `is_rejected` or is among `subjects`.
    """
    chosen_ids = {_build_field(entity, style)["0"] for entity in subjects}

    def is_replaced(prediction: Prediction) -> bool:
        return is_rejected(prediction) or prediction.value in chosen_ids

    replaced_indices = FIELD_GROUP.get_replaced_indices(record.fields, is_replaced)
    entries = _build_entries(record, replaced_indices, ((entity, None) for entity in subjects), style)
    if entries:
        write_entries(record, replaced_indices, entries, style)
    else:
        FIELD_GROUP.write_empty_decision(record, replaced_indices, style)


def _build_entries(
    record: MarcRecord,
    replaced_indices: set[int],
    subjects: Iterable[tuple[Entity, float | None]],
    style: CataloguingStyle,
) -> list[FieldEntry]:
    """Return an entry for each of `subjects` that `record` lacks once the fields at `replaced_indices` are deleted."""
    existing_ids_and_names: set[str] = set()
    for field in exclude_fields(record.fields, replaced_indices):
        if field.tag in FIELD_GROUP.tags:
            existing_ids_and_names.update(field.get_subfields("0") or [_get_name(field)])
    entries = []
    for entity, score in subjects:
        field = _build_field(entity, style)
        if existing_ids_and_names.isdisjoint([*field.get_subfields("0"), _get_name(field)]):
            entries.append(FieldEntry(field, field["0"], score))
    return entries


def _build_field(entity: Entity, style: CataloguingStyle) -> Field:
    scheme, local_id = identify_scheme(entity.id, entity.url)
    if scheme is None:
        ids = [entity.id, entity.url or ""]
    elif scheme.agency:
        ids = [f"({scheme.agency}){local_id}", scheme.namespace + local_id]
    else:
        ids = [scheme.namespace + local_id]
    vocabulary_code = style.heading_source or (scheme.code if scheme else "local")
    thesaurus_indicator = _THESAURUS_INDICATORS.get(vocabulary_code, _OTHER_THESAURUS_INDICATOR)

    name = entity.title
    subdivisions: list[str] = []
    qualifier = ""
    if vocabulary_code == "lcsh":
        name, *subdivisions = name.split("--")
    if scheme is GND:
        name, qualifier = split_qualifier(_ANGLE_BRACKET_QUALIFIER.sub(r"(\1)", name))

    code_value_pairs = [("0", identifier) for identifier in dict.fromkeys(ids)]
    code_value_pairs += [("a", name), ("g", qualifier)]
    code_value_pairs += [("x", subdivision) for subdivision in subdivisions]
    if thesaurus_indicator == _OTHER_THESAURUS_INDICATOR:
        code_value_pairs.append(("2", vocabulary_code))
    subfields = [Subfield(code, _CONTROL_CHARACTER.sub(" ", value)) for code, value in code_value_pairs if value]
    tag, first_indicator = _get_tag_and_indicator(entity.type or "", name)
    return Field(tag, Indicators(first_indicator, thesaurus_indicator), subfields)


def _get_tag_and_indicator(entity_type: str, name: str) -> tuple[str, str]:
    tag_and_indicator = _TAG_AND_INDICATOR_BY_TYPE.get(entity_type.lower(), _TOPICAL_TERM)
    if tag_and_indicator == _SURNAME_FIRST and "," not in name:
        return _FORENAME_FIRST
    return tag_and_indicator


def _get_id_or_name(field: Field) -> str:
    """Prefer a known vocabulary's id or a URI, since a library may list its local id first."""
    ids = get_subfield_values(field, "0")
    for identifier in ids:
        scheme, _ = identify_scheme(identifier)
        if scheme or "://" in identifier:
            return identifier
    return ids[0] if ids else _get_name(field)


def _get_name(field: Field) -> str:
    names = get_subfield_values(field, "a")
    return names[0].rstrip(" .,") if names else ""
