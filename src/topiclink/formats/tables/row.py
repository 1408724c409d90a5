"""`Row`, a record of a user's file, and field lookup that ignores the case and whitespace of names."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any

from topiclink.errors import InputError
from topiclink.formats.decoding import LONE_SURROGATE

RequiredFields = Sequence[str | tuple[str, ...]]
"""The field names that a record must have. A tuple lists alternatives, of which one is enough."""

MAX_SHOWN_NAME_LENGTH = 30
_MAX_SHOWN_NAMES = 8
# The cache retains its arguments, and the keys of a document in a request to the server can be of any size.
_MAX_CACHED_KEY_CHARACTERS = 100_000


def normalize_field_name(name: str) -> str:
    """Normalise a field name for comparison: `Former IDs` gives `former_ids`."""
    return "_".join(name.casefold().split())


def find_field_key(fields: Collection[str], name: str) -> str | None:
    """Return the key of `fields` that equals `name`, exactly or else after normalisation, or None."""
    if name in fields:
        return name
    keys = tuple(fields)
    if len("".join(keys)) > _MAX_CACHED_KEY_CHARACTERS:
        return _find_normalized_key.__wrapped__(keys, name)
    return _find_normalized_key(keys, name)


@lru_cache(maxsize=256)  # The records of a file have the same keys.
def _find_normalized_key(keys: tuple[str, ...], name: str) -> str | None:
    normalized_name = normalize_field_name(name)
    return next((key for key in keys if normalize_field_name(key) == normalized_name), None)


def get_field_value(fields: dict[str, Any], name: str) -> Any:
    """Return the raw value of the field `name`, which is matched as in `find_field_key`, or None."""
    key = name if name in fields else find_field_key(fields, name)
    return None if key is None else fields[key]


@dataclass(frozen=True, slots=True)
class Row:
    """A record that starts at `line` of the file `source`. `fields` has the keys as they are written in the file."""

    source: str
    line: int
    fields: dict[str, Any]

    @property
    def source_location(self) -> str:
        return f"{self.source}, line {self.line}"

    def find_key(self, name: str) -> str | None:
        return find_field_key(self.fields, name)

    def get_value(self, name: str) -> Any:
        return get_field_value(self.fields, name)

    def get_text(self, name: str) -> str:
        """Return the field as stripped text, which is empty if the field is missing."""
        return self._convert_to_text(name, get_field_value(self.fields, name))

    def get_list(self, name: str) -> tuple[str, ...]:
        """Return the non-empty items of a JSON list, or of a text that is separated by `|`."""
        value = get_field_value(self.fields, name)
        items = value if isinstance(value, list) else self._convert_to_text(name, value).split("|")
        return tuple(filter(None, (self._convert_to_text(name, item) for item in items)))

    def create_error(self, message: str) -> InputError:
        """Return an error that names the file and the line of this row."""
        return InputError(message, self.source, self.line)

    def _convert_to_text(self, name: str, value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, list | dict):
            raise self.create_error(f'"{name}" holds a list or an object. Give text.')
        if isinstance(value, str) and LONE_SURROGATE.search(value):
            raise self.create_error(f'"{name}" holds half of a surrogate pair. Write whole characters.')
        return str(value).strip()


@dataclass(frozen=True, slots=True)
class InvalidRow:
    """A record that cannot be read.

    Attributes:
        line: The line number at which the record starts.
        error: The error to report or raise. It names the file and the line.
        fields: The fields of a JSON object that was parsed but lacks a required field.
        raw_line: The text of a line of JSON Lines that could not be parsed.
    """

    line: int
    error: InputError
    fields: dict[str, Any] = field(default_factory=dict)
    raw_line: str = ""


def create_invalid_row(message: str, source: str, line: int) -> InvalidRow:
    return InvalidRow(line, InputError(message, source, line))


def find_missing_fields(names: Iterable[str], required: RequiredFields) -> list[str]:
    """Return the `required` fields that are not among `names`. Alternatives are represented by the first one."""
    present_names = set(map(normalize_field_name, names))
    missing_names = []
    for requirement in required:
        alternatives = (requirement,) if isinstance(requirement, str) else requirement
        if present_names.isdisjoint(map(normalize_field_name, alternatives)):
            missing_names.append(alternatives[0])
    return missing_names


def format_field_names(names: Iterable[str]) -> str:
    """Return the first few `names`, quoted and truncated, for a message."""
    return ", ".join(repr(name[:MAX_SHOWN_NAME_LENGTH]) for name in islice(names, _MAX_SHOWN_NAMES)) or "none"
