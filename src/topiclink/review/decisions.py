"""Parsing of the answers that a reviewer has typed into a review sheet."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from topiclink.formats.marc.provenance import NONE_DECISION, Prediction
from topiclink.formats.tables.escaping import read_unescaped_rows
from topiclink.formats.tables.reading import require_valid_rows
from topiclink.formats.tables.row import Row
from topiclink.identifiers import identify_scheme
from topiclink.notation import MISSING_LEADING_ZEROS, InvalidNotation, parse_notation
from topiclink.review.columns import (
    HEADING_COLUMNS,
    KEY_COLUMN,
    NUMBER_COLUMNS,
    REQUIRED_COLUMNS,
    ReviewColumns,
    parse_heading_id,
    split_assigned_values,
)

_ASSIGNED_KEYWORD = "assigned"  # As an answer, it keeps the values that the model assigned.
_ANSWER_SEPARATOR_PATTERN = re.compile(r"[;|\n]")
_NUMBER_SEPARATOR_PATTERN = re.compile(r"(?<=[0-9]),? +(?=[0-9]{3}(?![0-9]))")  # As in "523, 524" or "523.4 629".
_LETTER_LIST_PATTERN = re.compile(r"[a-f](?:[ ,]+[a-f])*")


class Decision(NamedTuple):
    """The answers in one `row`. `headings` are ids or names. An answer is None if blank, and empty for "none"."""

    numbers: tuple[str, ...] | None
    headings: tuple[str, ...] | None
    row: Row

    def list_shown(self, columns: ReviewColumns) -> list[str]:
        """Return the assigned values and the suggestions that the reviewer saw in `columns`."""
        return _list_shown(self.row, columns)

    def shows_number(self, prediction: Prediction) -> bool:
        return any(value.split()[0] == prediction.field["a"] for value in self.list_shown(NUMBER_COLUMNS))

    def shows_heading(self, prediction: Prediction) -> bool:
        shown_ids = filter(None, map(parse_heading_id, self.list_shown(HEADING_COLUMNS)))
        _, predicted_id = identify_scheme(prediction.value)
        return any(identify_scheme(shown_id)[1] == predicted_id for shown_id in shown_ids)


def read_decisions(path: Path) -> dict[str, Decision]:
    """Return the decisions in a sheet, by record key. Rows without an answer are omitted.

    Raises:
        InputError: An answer is invalid, or two rows with one key disagree.
    """
    decisions: dict[str, Decision] = {}
    for row in require_valid_rows(read_unescaped_rows(path, required=REQUIRED_COLUMNS)):
        decision = Decision(_parse_numbers(row), _parse_headings(row), row)
        if decision.numbers is None and decision.headings is None:
            continue
        earlier = decisions.setdefault(row.get_text(KEY_COLUMN), decision)
        if (earlier.numbers, earlier.headings) != (decision.numbers, decision.headings):
            raise row.create_error("An earlier row decides this record otherwise. Put all in one row, with ; between.")
    return decisions


def _list_assigned(row: Row, columns: ReviewColumns) -> list[str]:
    return split_assigned_values(row.get_text(columns.assigned))


def _list_shown(row: Row, columns: ReviewColumns) -> list[str]:
    return [*_list_assigned(row, columns), *filter(None, map(row.get_text, columns.suggestions))]


def _is_none_decision(answers: Sequence[str]) -> bool:
    return [answer.lower() for answer in answers] == [NONE_DECISION]


def _split_answers(row: Row, columns: ReviewColumns) -> list[str]:
    """Split the answer cell into its values, and expand `_ASSIGNED_KEYWORD`."""
    text = row.get_text(columns.answer)
    # A copied suggestion may contain separators, so a placeholder replaces it during the split.
    value_by_placeholder: dict[str, str] = {}
    for value in _list_shown(row, columns):
        placeholder = f"\0{len(value_by_placeholder)}"
        value_by_placeholder[placeholder] = value
        text = text.replace(value, f";{placeholder};")
    parts = (part.strip(" ,\t\r") for part in _ANSWER_SEPARATOR_PATTERN.split(text))
    answers = []
    for part in filter(None, parts):
        assigned = _list_assigned(row, columns) if part.lower() == _ASSIGNED_KEYWORD else []
        answers += assigned or [value_by_placeholder.get(part, part)]
    return answers


def _parse_numbers(row: Row) -> tuple[str, ...] | None:
    """An answer is a Dewey number, a copied suggestion, or the name of a suggestion's column."""
    answers = _split_answers(row, NUMBER_COLUMNS)
    if _is_none_decision(answers):
        return ()
    shown_values = _list_shown(row, NUMBER_COLUMNS)
    suggestion_by_column = {name: row.get_text(name) for name in NUMBER_COLUMNS.suggestions}
    numbers = []
    for answer in answers:
        text = suggestion_by_column.get(answer.lower()) or answer
        parts = [text] if text in shown_values else _NUMBER_SEPARATOR_PATTERN.split(text)
        numbers += [_parse_number(row, part, shown_values) for part in parts]
    return tuple(dict.fromkeys(numbers)) or None


def _parse_number(row: Row, text: str, shown_values: list[str]) -> str:
    number = parse_notation(text)
    if number == MISSING_LEADING_ZEROS:
        # A spreadsheet program turns 004.6 into 4.6. The zeros are restored if a shown value confirms them.
        integer_part, point, decimals = text.replace(",", ".").partition(".")
        section = integer_part.zfill(3)
        if any(value.startswith(section) for value in shown_values):
            return section + point + decimals
    if isinstance(number, InvalidNotation):
        raise row.create_error(f"The decision {text!r} is {number.reason}. Type a Dewey number, as text: '004.6")
    has_other_digits = text not in shown_values and re.sub(r"\D", "", text) != number.replace(".", "")
    if "-" in number or has_other_digits:
        raise row.create_error(f"The decision {text!r} is not one number. Type one, or several as in 523.4; 629.4.")
    return number


def _parse_headings(row: Row) -> tuple[str, ...] | None:
    """An answer is an id, a name, a copied suggestion, or the letters of suggestions."""
    answers = _split_answers(row, HEADING_COLUMNS)
    if _is_none_decision(answers):
        return ()
    references = []
    for answer in answers:
        values = [answer]
        if _LETTER_LIST_PATTERN.fullmatch(answer):
            values = [row.get_text(f"heading_{letter}") for letter in re.findall("[a-f]", answer)]
        if not all(values):
            raise row.create_error(f"{answer!r} names a suggestion that the row lacks. Type other letters, or an id.")
        references += [parse_heading_id(value) or value for value in values]
    return tuple(dict.fromkeys(references)) or None
