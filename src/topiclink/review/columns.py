"""The format of the review sheet: its columns, the keys of its rows, and the text of a model's cells.

The sheet is a CSV file with one row for each uncertain record. A row may ask for both Dewey numbers and headings.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh64_hexdigest

from topiclink.notation import Topic
from topiclink.records import Entity


class ReviewColumns(NamedTuple):
    """The columns for the values that a model has assigned, for its suggestions and for the reviewer's answer."""

    assigned: str
    suggestions: tuple[str, ...]
    answer: str

    @property
    def generated_columns(self) -> tuple[str, ...]:
        return (self.assigned, *self.suggestions)


NUMBER_COLUMNS = ReviewColumns("assigned_number", ("first", "second", "third"), "decision")
HEADING_COLUMNS = ReviewColumns("assigned_headings", tuple(f"heading_{letter}" for letter in "abcdef"), "headings")
COLUMN_GROUPS = (NUMBER_COLUMNS, HEADING_COLUMNS)

RECORD_COLUMNS = ("id", "title", "author", "abstract", "existing_numbers", "existing_headings")
KEY_COLUMN = "key"
REQUIRED_COLUMNS = ((NUMBER_COLUMNS.answer, HEADING_COLUMNS.answer), KEY_COLUMN)  # Either answer column suffices.

_HEADING_CELL_PATTERN = re.compile(r".* \[(.+)\] \(\d+%\)")
_TRAILING_SCORE_PATTERN = re.compile(r"\(\d+%\)$")
_VALUE_SEPARATOR_PATTERN = re.compile(r"(?<=%\)); ")  # A label may contain "; " too, but not after a score.


class ModelCells(NamedTuple):
    """A model's formatted results for a record. `suggestions` is None unless the record needs a review."""

    suggestions: Sequence[str] | None
    assigned: Sequence[str]


class RecordKeyGenerator:
    """Keys for a file's records, in order. A spreadsheet program preserves them, unlike ids such as 00000002."""

    def __init__(self) -> None:
        self._key_counts: Counter[str] = Counter()

    def generate_key(self, identifier: object, title: str) -> str:
        """Hash `identifier` and `title`. A repeated key gets a running number."""
        # CSV output escapes what looks like a formula with an apostrophe, so apostrophes are ignored.
        identity = f"{'' if identifier is None else identifier}|{title}".replace("'", "")
        key = "k" + xxh64_hexdigest("".join(identity.split()).encode())
        self._key_counts[key] += 1
        count = self._key_counts[key]
        return key if count == 1 else f"{key}-{count}"


def format_number(topic: Topic, keywords: Sequence[str] = ()) -> str:
    """Return "004 LABEL: KEYWORDS (62%)". With text beside it, a spreadsheet program keeps the leading zeros."""
    keyword_text = f": {', '.join(keywords)}" if keywords else ""
    return f"{topic.ddc} {topic.label}{keyword_text} ({topic.score:.0%})"


def format_heading(entity: Entity, score: float) -> str:
    return f"{entity.title} [{entity.id}] ({score:.0%})"


def parse_heading_id(text: str) -> str | None:
    """Return the id in a result of `format_heading`, or None for any other `text`."""
    match = _HEADING_CELL_PATTERN.fullmatch(text)
    return match[1] if match else None


def ends_with_score(text: str) -> bool:
    return bool(_TRAILING_SCORE_PATTERN.search(text))


def split_assigned_values(cell: str) -> list[str]:
    return list(filter(None, _VALUE_SEPARATOR_PATTERN.split(cell)))
