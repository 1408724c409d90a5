"""Provenance of the fields that topiclink adds to a record, stored in field 883.

An added field and its 883 share a link number in $8. The 883 states whether the field is a model's prediction or a
reviewer's decision, and repeats the value that was written. A field that no longer has this value, or has a subfield
that topiclink does not write, has been edited by a cataloguer and is never replaced. A decision that adds no field is
recorded as an 883 without a link number.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from pymarc import Field, Indicators, Subfield

from topiclink.errors import InputError
from topiclink.formats.marc.records import MarcRecord

NONE_DECISION = "none"
"""A reviewer's decision that no suggestion is correct."""

_PROVENANCE_TAG = "883"
# The first indicator of an 883: the method of assignment.
_MACHINE_GENERATED = "0"
_PARTIALLY_MACHINE_GENERATED = "1"
_NOT_MACHINE_GENERATED = "2"
# $a, the creation process, is one of these prefixes followed by the written value.
_PROCESS_PREFIX = "topiclink "
_REVIEW_PROCESS_PREFIX = "topiclink review "

_SCORE = re.compile(r"[01](?:\.[0-9]+)?")
_LINK_NUMBER = re.compile(r"[0-9]{1,9}")
_VALID_CODE = re.compile(r"[A-Za-z0-9][A-Za-z0-9/:._-]{0,31}")


@dataclass(frozen=True, slots=True)
class CataloguingStyle:
    """A library's conventions for the fields that topiclink writes.

    Attributes:
        agency: The code of the assigning agency, for $q.
        edition: The DDC edition, for $2 of 082 and 083.
        use_subject_groups: Whether to write the German National Library's subject groups instead of Dewey numbers.
        heading_source: The vocabulary code of subject headings. If None, it is inferred from each heading's id.
    """

    agency: str | None = None
    edition: str = "23"
    use_subject_groups: bool = False
    heading_source: str | None = None

    def __post_init__(self) -> None:
        for value, example in ((self.agency, "DE-101"), (self.edition, "23/ger"), (self.heading_source, "gnd")):
            if value is not None and not _VALID_CODE.fullmatch(value):
                raise InputError(f"{value[:40]!r} is no code that MARC can hold. Give one such as {example}.")

    @property
    def agency_subfields(self) -> list[Subfield]:
        """$q with the agency, or an empty list without one."""
        return [Subfield("q", self.agency)] if self.agency else []


class FieldEntry(NamedTuple):
    """A field to add, and the `value` for its 883. `score` is None for a reviewer's decision."""

    field: Field
    value: str
    score: float | None = None


class Prediction(NamedTuple):
    """A field that a model added, the `value` and `score` in its 883, and the `indices` of both in the record."""

    field: Field
    value: str
    score: float
    indices: set[int]


RejectionFilter = Callable[[Prediction], bool]
"""Returns whether a reviewer's decision replaces a prediction."""


@dataclass(frozen=True, slots=True)
class FieldGroup:
    """The fields for one type of label, either Dewey numbers or subject headings, queried by their provenance.

    Methods take all `fields` of a record, and indices refer to that sequence.

    Attributes:
        tags: The tags of the group's fields.
        has_value: Returns whether a field still has the value that its 883 states, and no added subfield.
        empty_decision: The value of the 883 that records a decision without a new field.
    """

    tags: Collection[str]
    has_value: Callable[[Field, str], bool]
    empty_decision: str

    def get_manual_fields(self, fields: Sequence[Field]) -> list[Field]:
        """Return the group's fields that no 883, from any system, marks as fully or partially machine-generated."""
        machine_link_numbers = set()
        for field in fields:
            if field.tag == _PROVENANCE_TAG and field.indicator1 in (_MACHINE_GENERATED, _PARTIALLY_MACHINE_GENERATED):
                machine_link_numbers |= _get_link_numbers(field)
        return [field for field in fields if field.tag in self.tags and not _is_linked(field, machine_link_numbers)]

    def get_unpredicted_fields(self, fields: Sequence[Field]) -> list[Field]:
        """Return the group's fields, except for topiclink's unedited predictions."""
        remaining_fields = exclude_fields(fields, self.get_predicted_indices(fields))
        return [field for field in remaining_fields if field.tag in self.tags]

    def get_decided_fields(self, fields: Sequence[Field]) -> list[Field]:
        """Return the group's fields that a reviewer added, and topiclink's fields that a cataloguer has edited."""
        link_numbers = set()
        for field in fields:
            if field.tag == _PROVENANCE_TAG and field.get("a", "").startswith(_PROCESS_PREFIX):
                link_numbers |= _get_link_numbers(field)
        return [field for field in self.get_unpredicted_fields(fields) if _is_linked(field, link_numbers)]

    def get_predicted_indices(self, fields: Sequence[Field]) -> set[int]:
        """Return the indices of topiclink's unedited predictions and their 883s."""
        entries = self._find_unedited_entries(fields, _MACHINE_GENERATED, _PROCESS_PREFIX)
        return {index for _, indices in entries for index in indices}

    def get_reviewed_indices(self, fields: Sequence[Field]) -> set[int]:
        """Return the indices of the unedited fields that a review wrote, and of their 883s."""
        entries = self._find_unedited_entries(fields, _NOT_MACHINE_GENERATED, _REVIEW_PROCESS_PREFIX)
        return {index for _, indices in entries for index in indices}

    def list_predictions(self, fields: Sequence[Field]) -> list[Prediction]:
        """Return topiclink's unedited predictions. A missing or malformed score is 0."""
        predictions = []
        for provenance_field, indices in self._find_unedited_entries(fields, _MACHINE_GENERATED, _PROCESS_PREFIX):
            value = provenance_field["a"].removeprefix(_PROCESS_PREFIX)
            score_match = _SCORE.match(provenance_field.get("c", ""))
            score = float(score_match[0]) if score_match else 0
            predictions += [
                Prediction(fields[index], value, score, indices)
                for index in sorted(indices)
                if fields[index] is not provenance_field
            ]
        return predictions

    def get_replaced_indices(self, fields: Sequence[Field], is_rejected: RejectionFilter) -> set[int]:
        """Return the indices of the fields that a decision replaces: rejected predictions and an earlier review's."""
        replaced_indices = self.get_predicted_indices(fields)
        for prediction in self.list_predictions(fields):
            if not is_rejected(prediction):
                replaced_indices -= prediction.indices
        return replaced_indices | self.get_reviewed_indices(fields)

    def has_empty_decision(self, fields: Sequence[Field]) -> bool:
        process = _REVIEW_PROCESS_PREFIX + self.empty_decision
        return any(field.tag == _PROVENANCE_TAG and field.get("a") == process for field in fields)

    def write_empty_decision(
        self, record: MarcRecord, replaced_indices: Collection[int], style: CataloguingStyle
    ) -> None:
        """Delete the fields at `replaced_indices`, and record that a reviewer added no field."""
        record.edit_fields(replaced_indices, [_build_provenance_field([], self.empty_decision, None, style)])

    def _find_unedited_entries(
        self, fields: Sequence[Field], method: str, process_prefix: str
    ) -> Iterator[tuple[Field, set[int]]]:
        """Yield each 883 with `method` and `process_prefix` whose linked fields are in this group and unedited.

        The 883 is yielded with a set of its index and those of the linked fields.
        """
        for provenance_index, provenance_field in enumerate(fields):
            if provenance_field.tag != _PROVENANCE_TAG or provenance_field.indicator1 != method:
                continue
            process = provenance_field.get("a", "")
            if not process.startswith(process_prefix):
                continue
            value = process.removeprefix(process_prefix)
            link_numbers = _get_link_numbers(provenance_field)
            linked_fields = {
                index: field
                for index, field in enumerate(fields)
                if field.tag != _PROVENANCE_TAG and _is_linked(field, link_numbers)
            }
            is_unedited = all(
                field.tag in self.tags and self.has_value(field, value) for field in linked_fields.values()
            )
            if is_unedited and (link_numbers or value == self.empty_decision):
                yield provenance_field, {provenance_index, *linked_fields}


def exclude_fields(fields: Sequence[Field], indices: Collection[int]) -> list[Field]:
    """Return `fields` without those at `indices`."""
    return [field for index, field in enumerate(fields) if index not in indices]


def write_entries(
    record: MarcRecord, replaced_indices: Collection[int], entries: Iterable[FieldEntry], style: CataloguingStyle
) -> None:
    """Replace the fields at `replaced_indices` with `entries`, each linked to a new 883 by an unused link number."""
    retained_fields = exclude_fields(record.fields, replaced_indices)
    max_link_number = max((number for field in retained_fields for number in _get_link_numbers(field)), default=0)
    added_fields = []
    for link_number, (field, value, score) in enumerate(entries, max_link_number + 1):
        link = Subfield("8", f"{link_number}\\p")  # The link type "p" means metadata provenance.
        added_fields.append(Field(field.tag, field.indicators, [link, *field.subfields]))
        added_fields.append(_build_provenance_field([link], value, score, style))
    record.edit_fields(replaced_indices, added_fields)


def _build_provenance_field(links: list[Subfield], value: str, score: float | None, style: CataloguingStyle) -> Field:
    """Build the 883 of a prediction, or of a reviewer's decision if `score` is None."""
    if score is None:
        method = _NOT_MACHINE_GENERATED
        process_subfields = [Subfield("a", _REVIEW_PROCESS_PREFIX + value)]
    else:
        method = _MACHINE_GENERATED
        process_subfields = [Subfield("a", _PROCESS_PREFIX + value), Subfield("c", f"{score:.3f}")]
    creation_date = Subfield("d", f"{date.today():%Y%m%d}")
    subfields = [*links, *process_subfields, creation_date, *style.agency_subfields]
    return Field(_PROVENANCE_TAG, Indicators(method, " "), subfields)


def _get_link_numbers(field: Field) -> set[int]:
    matches = (_LINK_NUMBER.match(value.strip()) for value in field.get_subfields("8"))
    return {int(match[0]) for match in matches if match}


def _is_linked(field: Field, link_numbers: set[int]) -> bool:
    return not link_numbers.isdisjoint(_get_link_numbers(field))
