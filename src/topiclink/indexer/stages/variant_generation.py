"""Generates the name variants of a custom entity: the forms in which a text may write its names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from topiclink.kb.schema import VariantKind
from topiclink.records import EntityRecord
from topiclink.text.languages import NAME_PARTICLES, NAME_SUFFIXES
from topiclink.text.titles import remove_life_dates, remove_qualifier, to_direct_order
from topiclink.text.words import split_words

MAX_NAME_LENGTH = 300
# Names with more words than this get no initials or short forms.
_MAX_SHORTENED_WORDS = 5
# A shorter name in capitals is taken for an acronym, and keeps its case.
_MIN_RECASED_LENGTH = 4
# The preposition in a place name such as `Frankfurt am Main` or `Newcastle upon Tyne`.
_PLACE_PREPOSITION = re.compile(r" (?:am|an der|im|in|bei|ob der|upon|on|sur|en) ")


class NameVariant(NamedTuple):
    """A name of the entity in `row`. `gold_count` is the number of gold passages that link it to that entity."""

    row: int
    text: str
    kind: VariantKind
    gold_count: int = 0


def generate_variants(row: int, record: EntityRecord) -> list[NameVariant]:
    """Return the distinct variants of the record's name and aliases, each with the lowest kind that produces it."""
    kinds_by_text: dict[str, VariantKind] = {}
    for name in (record.name, *record.aliases):
        name_kind = VariantKind.NAME if name == record.name else VariantKind.ALIAS
        for cased_name in _generate_cases(name, record):
            for text, kind in _generate_forms(cased_name, name_kind, record):
                kinds_by_text[text] = min(kind, kinds_by_text.get(text, kind))
    return [
        NameVariant(row, text, kind)
        for text, kind in kinds_by_text.items()
        if len(text) <= MAX_NAME_LENGTH and split_words(text)
    ]


def _generate_cases(name: str, record: EntityRecord) -> Iterator[str]:
    """Yield `name` and, if its file is in capitals, the case that running text would use."""
    yield name
    if record.in_capitals and record.match != "exact" and name.isupper() and len(name) >= _MIN_RECASED_LENGTH:
        yield name.lower() if record.subject else name.title()


def _generate_forms(name: str, kind: VariantKind, record: EntityRecord) -> Iterator[tuple[str, VariantKind]]:
    """Yield `name`, and its forms without dates and qualifier, in direct order, and shortened."""
    yield name, kind
    if record.match in ("exact", "any-case"):
        return
    undated_name = remove_life_dates(name)
    bare_name = remove_qualifier(undated_name)
    if bare_name != undated_name:
        kind = VariantKind.BARE
    yield bare_name, kind
    head, comma, _ = bare_name.partition(", ")
    if comma and bare_name.count(",") == 1 and (direct_name := to_direct_order(bare_name)):
        bare_name = direct_name
        yield bare_name, kind
    if record.subject:
        return
    if comma:
        yield head, VariantKind.LAST if record.is_person and " " not in head else VariantKind.HEAD
    # Without this condition, `Portland, Oregon` would get the variant `Oregon`.
    if not comma or record.is_person:
        yield from _generate_short_forms(bare_name, record.is_person)


def _generate_short_forms(name: str, is_person: bool) -> Iterator[tuple[str, VariantKind]]:
    words = name.split()
    if len(words) > 1 and words[-1].lower().strip(".") in NAME_SUFFIXES:
        words = name.replace(",", "").split()[:-1]
        yield " ".join(words), VariantKind.SHORTENED
    if preposition := _PLACE_PREPOSITION.search(name):
        town = name[: preposition.start()]
        location_words = name[preposition.start() :].split()
        if len(location_words) <= 3 and " " not in town and location_words[-1][0].isupper():
            yield " ".join([town, *(f"{word[0]}." for word in location_words)]), VariantKind.ALIAS  # Frankfurt a. M.
            yield town, VariantKind.HEAD
    letters = [word[0] for word in words if word.istitle()]
    if 1 < len(letters) <= _MAX_SHORTENED_WORDS and words[-1].istitle() and not is_person:
        acronym = "".join(letters) if len(letters) > 2 else f"{letters[0]}.{letters[1]}."
        yield acronym, VariantKind.INITIALS
    yield from _generate_personal_forms(words)


def _generate_personal_forms(words: list[str]) -> Iterator[tuple[str, VariantKind]]:
    """If `words` could be a person's name, yield the surname, the first name, and forms with initials."""
    given_names = [word for word in words[:-1] if word not in NAME_PARTICLES]
    if not given_names or len(words) > _MAX_SHORTENED_WORDS:
        return
    surname = words[-1]
    if not all(word[0].isupper() for word in (*given_names, surname)):
        return
    if len(surname) > 2:
        yield surname, VariantKind.LAST
    if len(given_names[0]) > 2:
        yield given_names[0], VariantKind.FIRST
    if len(given_names) <= 3:
        particles = [word for word in words[:-1] if word in NAME_PARTICLES]
        initials = [f"{word[0]}." for word in given_names]
        for leading_words in (initials, initials[:1], given_names[:1], [given_names[0], *initials[1:]]):
            yield " ".join([*leading_words, *particles, surname]), VariantKind.SHORTENED
