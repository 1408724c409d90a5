"""Reading and writing Dewey numbers: the main number in field 082, and additional numbers in 083."""

import re
from collections.abc import Iterable, Sequence

from pymarc import Field, Indicators, Subfield

from topiclink.formats.marc import subject_groups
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
from topiclink.formats.marc.records import MarcRecord
from topiclink.notation import Topic, notations_to_prefixes

_MAIN_NUMBER_TAG = "082"
_ADDITIONAL_NUMBER_TAG = "083"
_WRITTEN_CODES = frozenset("8acq2")
_FULL_EDITION = re.compile(r"(?:1[6-9]|2\d)(?:/.*)?")
_ABRIDGED_EDITION = re.compile(r"1[0-5](?:/.*)?")


def _has_number(field: Field, value: str) -> bool:
    """Whether `field` has `value` and no added subfield. Of a range such as 520-529, $a holds the start."""
    has_only_written_codes = all(subfield.code in _WRITTEN_CODES for subfield in field.subfields)
    return has_only_written_codes and field.get_subfields("a") == [value.partition("-")[0]]


FIELD_GROUP = FieldGroup((_MAIN_NUMBER_TAG, _ADDITIONAL_NUMBER_TAG), _has_number, empty_decision="no number")


def get_catalogued_numbers(record: MarcRecord) -> tuple[str, ...]:
    """Return the manually assigned numbers. A subject group is converted to the Dewey range that it stands for."""
    return _get_notations(FIELD_GROUP.get_manual_fields(record.fields))


def get_existing_numbers(record: MarcRecord) -> tuple[str, ...]:
    """Return all distinct numbers verbatim, except for topiclink's predictions."""
    fields = _exclude_auxiliary_numbers(FIELD_GROUP.get_unpredicted_fields(record.fields))
    return tuple(dict.fromkeys(number for field in fields for number in field.get_subfields("a")))


def get_reviewed_numbers(record: MarcRecord) -> tuple[str, ...]:
    """Return the numbers that a reviewer chose, `(NONE_DECISION,)` if they chose none, or `()` without a review."""
    decided_fields = FIELD_GROUP.get_decided_fields(record.fields)
    numbers = tuple(number for field in decided_fields for number in field.get_subfields("a"))
    if not numbers and FIELD_GROUP.has_empty_decision(record.fields):
        return (NONE_DECISION,)
    return numbers


def is_informative_prediction(record: MarcRecord, topic: Topic) -> bool:
    """Return whether `topic` is worth adding to `record`.

    It is not if the record has a manually assigned Dewey number, if `topic` lies outside the manually assigned subject
    groups, or if a number from another system already lies within `topic`.
    """
    manual_fields = FIELD_GROUP.get_manual_fields(record.fields)
    if _get_prefixes(field for field in manual_fields if not _is_subject_group(field)):
        return False
    group_prefixes = _get_prefixes(filter(_is_subject_group, manual_fields))
    if group_prefixes and not topic.prefix.startswith(group_prefixes):
        return False
    existing_prefixes = _get_prefixes(FIELD_GROUP.get_unpredicted_fields(record.fields))
    return not any(prefix.startswith(topic.prefix) for prefix in existing_prefixes)


def has_subject_group(record: MarcRecord) -> bool:
    """Return whether `record` has a subject group that is not a prediction of topiclink."""
    fields = _exclude_auxiliary_numbers(FIELD_GROUP.get_unpredicted_fields(record.fields))
    return any(map(_is_subject_group, fields))


def write_prediction(record: MarcRecord, topic: Topic | None, style: CataloguingStyle) -> None:
    """Remove topiclink's earlier prediction from `record`, and add `topic` unless it is None."""
    replaced_indices = FIELD_GROUP.get_predicted_indices(record.fields)
    entries = []
    if topic:
        entries.append(_build_prediction_entry(topic, _has_main_number(record, replaced_indices), style))
    write_entries(record, replaced_indices, entries, style)


def write_decision(
    record: MarcRecord, numbers: Sequence[str], style: CataloguingStyle, is_rejected: RejectionFilter = lambda _: True
) -> None:
    """Write a reviewer's `numbers`, which may be empty, to `record`.

    They replace the numbers of an earlier review, and a prediction that `is_rejected` or is among `numbers`.
    """
    if style.use_subject_groups:
        numbers = list(dict.fromkeys(map(subject_groups.get_group_for_number, numbers)))

    def is_replaced(prediction: Prediction) -> bool:
        return is_rejected(prediction) or prediction.field["a"] in numbers

    replaced_indices = FIELD_GROUP.get_replaced_indices(record.fields, is_replaced)
    if not numbers:
        FIELD_GROUP.write_empty_decision(record, replaced_indices, style)
        return
    has_main_number = _has_main_number(record, replaced_indices)
    entries = [
        FieldEntry(_build_field(number, has_main_number or index > 0, style), number)
        for index, number in enumerate(numbers)
    ]
    write_entries(record, replaced_indices, entries, style)


def _build_prediction_entry(topic: Topic, is_additional: bool, style: CataloguingStyle) -> FieldEntry:
    group = subject_groups.find_group_for_prefix(topic.prefix) if style.use_subject_groups else None
    if group:
        return FieldEntry(_build_field(group, is_additional, style), group, topic.score)
    # A main class is written as a span, since a bare 600 means technology in general. Only 083 can hold a span.
    is_span = topic.level == 1
    field = _build_field(topic.ddc, is_additional or is_span, style)
    if is_span:
        field.add_subfield("c", topic.range[-3:], pos=1)
    return FieldEntry(field, topic.range, topic.score)


def _build_field(number: str, is_additional: bool, style: CataloguingStyle) -> Field:
    edition = subject_groups.SUBJECT_GROUP_EDITION if style.use_subject_groups else style.edition
    edition_indicator = _get_edition_indicator(edition)
    subfields = [Subfield("a", number), *style.agency_subfields, Subfield("2", edition)]
    if is_additional:
        return Field(_ADDITIONAL_NUMBER_TAG, Indicators(edition_indicator, " "), subfields)
    # The second indicator 4 means "assigned by an agency other than the Library of Congress".
    return Field(_MAIN_NUMBER_TAG, Indicators(edition_indicator, "4"), subfields)


def _get_edition_indicator(edition: str) -> str:
    if _FULL_EDITION.fullmatch(edition):
        return "0"
    if _ABRIDGED_EDITION.fullmatch(edition):
        return "1"
    return "7"  # Another edition, specified in $2.


def _has_main_number(record: MarcRecord, replaced_indices: set[int]) -> bool:
    return any(field.tag == _MAIN_NUMBER_TAG for field in exclude_fields(record.fields, replaced_indices))


def _exclude_auxiliary_numbers(fields: Iterable[Field]) -> list[Field]:
    """$z marks a number from an auxiliary table, which denotes no topic."""
    return [field for field in fields if not field.get("z")]


def _is_subject_group(field: Field) -> bool:
    return "sdnb" in field.get("2", "")


def _get_notations(fields: Iterable[Field]) -> tuple[str, ...]:
    notations = []
    for field in _exclude_auxiliary_numbers(fields):
        for number in field.get_subfields("a"):
            if _is_subject_group(field):
                notations.append(subject_groups.get_group_notation(number))
            else:
                span_end = field.get_subfields("c")[:1]
                notations.append("-".join([number, *span_end]))
    return tuple(notations)


def _get_prefixes(fields: Iterable[Field]) -> tuple[str, ...]:
    return notations_to_prefixes(_get_notations(fields))
