"""A MARC record, and the interface that each MARC syntax implements."""

import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pymarc import Field

from topiclink.errors import InputError
from topiclink.formats.inputs import InputFile

# Deletes the delimiters of non-sorting words, such as a title's initial article.
_NON_SORTING_DELIMITERS = str.maketrans("", "", "\x98\x9c\x88\x89¬")

EditPlan = list[int | Field]
"""A record's fields after an edit, in order. An item is the old index of a retained field, or a new field."""


@dataclass(frozen=True)
class MarcSyntax:
    """The operations of one MARC serialization.

    Attributes:
        suffix: The usual file extension.
        read_records: Streams the records of a file.
        edit_source: Applies an edit plan to a record's `source`, and returns the new source.
        serialize_source: Converts a record's `source` to the bytes to write.
        header: The bytes before the first record of a file.
        footer: The bytes after the last record.
    """

    suffix: str
    read_records: Callable[[InputFile], Iterator["MarcRecord"]]
    edit_source: Callable[[Any, EditPlan], Any]
    serialize_source: Callable[[Any], bytes]
    header: bytes = b""
    footer: bytes = b""


@dataclass(slots=True)
class MarcRecord:
    """A parsed record, together with its original form.

    Attributes:
        syntax: The syntax that can edit and serialize `source`.
        source: The record in the representation of `syntax`: bytes, an XML element, a JSON object or lines.
        source_location: The file and the line or record number, for error messages.
        leader: The 24-character leader.
        fields: The control and data fields, in record order. Empty if `error` is set.
        error: Why the record could not be parsed, or None.
    """

    syntax: MarcSyntax
    source: Any
    source_location: str
    leader: str
    fields: list[Field]
    error: InputError | None = None

    @classmethod
    def create_damaged(cls, syntax: MarcSyntax, source: Any, source_location: str, cause: object) -> "MarcRecord":
        """Create a record without fields, whose `error` states `cause`."""
        error = InputError(f"The record is damaged ({cause}). Export it again.", source_location)
        return cls(syntax, source, source_location, leader="", fields=[], error=error)

    @property
    def is_authority(self) -> bool:
        """Whether leader position 06, the record type, marks an authority record."""
        return self.leader[6:7] == "z"

    def get_values(self, tags: Collection[str], codes: str) -> list[str]:
        """Return the normalized values of the subfields `codes`, one character each, in the fields with `tags`."""
        return [value for field in self.fields if field.tag in tags for value in get_subfield_values(field, codes)]

    def get_alternate_script_values(self, tags: Collection[str], codes: str) -> list[str]:
        """Like `get_values`, but from the 880 fields whose $6 links them to one of `tags`."""
        linked_fields = (field for field in self.fields if field.tag == "880" and field.get("6", "")[:3] in tags)
        return [value for field in linked_fields for value in get_subfield_values(field, codes)]

    def get_control_value(self, tag: str) -> str | None:
        """Return the value of the first field with `tag`, or None if there is no such field."""
        return next((field.value().strip() for field in self.fields if field.tag == tag), None)

    def edit_fields(self, removed_indices: Collection[int], added_fields: Sequence[Field]) -> None:
        """Remove the fields at `removed_indices` and insert `added_fields`, in both `fields` and `source`.

        A new field is inserted after the last field whose tag is less than or equal to its tag.
        """
        if not removed_indices and not added_fields:
            return
        plan: EditPlan = [index for index in range(len(self.fields)) if index not in removed_indices]
        for field in added_fields:
            tags = [planned_field.tag for planned_field in self._resolve_plan(plan)]
            insertion_index = max((index + 1 for index, tag in enumerate(tags) if tag <= field.tag), default=0)
            plan.insert(insertion_index, field)
        self.source = self.syntax.edit_source(self.source, plan)
        self.fields = self._resolve_plan(plan)

    def _resolve_plan(self, plan: EditPlan) -> list[Field]:
        return [self.fields[item] if isinstance(item, int) else item for item in plan]


def get_subfield_values(field: Field, codes: str) -> list[str]:
    """Return the values of the subfields `codes` in Unicode NFC, without non-sorting delimiters or padding."""
    return [
        unicodedata.normalize("NFC", value.translate(_NON_SORTING_DELIMITERS)).strip()
        for value in field.get_subfields(*codes)
    ]
