"""Correction files: a user's rules that a name always, or never, links to an entity."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from topiclink.formats.tables.escaping import read_unescaped_rows
from topiclink.formats.tables.reading import require_valid_rows
from topiclink.formats.tables.row import Row
from topiclink.text.words import split_words

ALWAYS_RULE = "always"
NEVER_RULE = "never"


@dataclass(frozen=True, slots=True)
class Correction:
    """One rule.

    Attributes:
        name: The mention text to which the rule applies.
        id: The entity to force or forbid. With `NEVER_RULE`, an empty id forbids every entity.
        rule: `ALWAYS_RULE` or `NEVER_RULE`.
        context_words: The column `near`. If not empty, the rule applies only in a sentence with one of these words.
        source_location: The file and line, for error messages.
    """

    name: str
    id: str
    rule: str
    context_words: tuple[str, ...] = ()
    source_location: str = field(default="", compare=False)


def read_corrections(path: Path) -> Iterator[Correction]:
    """Stream the rules of a table with the columns `name` and `rule`, and optionally `id` and `near`."""
    return map(parse_correction, require_valid_rows(read_unescaped_rows(path, required=("name", "rule"))))


def parse_correction(row: Row) -> Correction:
    """Convert `row` to a rule, or raise an `InputError` that names the invalid cell."""
    name = " ".join(row.get_text("name").split())
    entity_id = row.get_text("id")
    rule = row.get_text("rule").lower()
    if not split_words(name):
        raise row.create_error("The name is empty. Give the words that the rule is about.")
    if rule not in (ALWAYS_RULE, NEVER_RULE):
        raise row.create_error(f"The rule is {row.get_text('rule')[:30]!r}. Give {ALWAYS_RULE} or {NEVER_RULE}.")
    if rule == ALWAYS_RULE and not entity_id:
        raise row.create_error(f"The rule {ALWAYS_RULE} needs the id of the entity that {name!r} means.")
    context_words = dict.fromkeys(word for phrase in row.get_list("near") for word in split_words(phrase))
    return Correction(name, entity_id, rule, tuple(context_words), row.source_location)
