"""Infers the fields `subject` and `in_capitals` of entity records from their file as a whole."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from topiclink.records import EntityRecord
from topiclink.text.languages import capitalises_nouns
from topiclink.text.lemmas import is_common_word
from topiclink.text.titles import remove_qualifier
from topiclink.text.words import split_words

# The number of records of each type that are examined.
_SAMPLE_SIZE = 1000
# A file may be sorted so that its terms come first, so the sample is spread over this many records.
_LOOKAHEAD_RECORDS = 100_000
_SUBJECT_TYPES = re.compile(r"(?i)\b(?:subject|concept|topic(?:al)?|term|keyword|sachbegriff|schlagwort)s?\b")
_NAME_TYPES = re.compile(r"(?i)\b(?:name|family|place|body|organi[sz]ation|company|event|work|product|project)s?\b")
# The records of one type are a vocabulary of subjects if there are this many, and more than this fraction are terms.
_MIN_VOCABULARY_SIZE = 20
_MIN_TERM_FRACTION = 0.6
# A file is in capitals if more than this fraction of its names are, and one of those is too long for an acronym.
_MIN_UPPERCASE_FRACTION = 0.9
_MAX_ACRONYM_LENGTH = 7


def infer_record_flags(records: Iterable[EntityRecord], language: str) -> Iterator[EntityRecord]:
    """Yield the `records` of one file with `subject` and `in_capitals` set."""
    records = iter(records)
    lookahead = list(islice(records, _LOOKAHEAD_RECORDS))
    vocabulary_types = _find_vocabulary_types(lookahead, language)
    in_capitals = _is_in_capitals(lookahead)
    for record in chain(lookahead, records):
        is_explicit_subject = bool(_SUBJECT_TYPES.search(record.type)) if record.type else record.name.islower()
        is_subject = is_explicit_subject or record.type in vocabulary_types
        is_unchanged = (is_subject, in_capitals) == (record.subject, record.in_capitals)
        yield record if is_unchanged else replace(record, subject=is_subject, in_capitals=in_capitals)


def _is_in_capitals(records: Sequence[EntityRecord]) -> bool:
    lengths = [len(record.name) for record in records if record.name.isupper()]
    return len(lengths) > _MIN_UPPERCASE_FRACTION * len(records) and max(lengths) > _MAX_ACRONYM_LENGTH


def _find_vocabulary_types(records: Sequence[EntityRecord], language: str) -> set[str]:
    """Return the values of `type` whose records are mostly terms and not proper names."""
    records_by_type = defaultdict(list)
    for record in records:
        records_by_type[record.type].append(record)
    return {
        type_name
        for type_name, group in records_by_type.items()
        if _is_vocabulary(group[:: len(group) // _SAMPLE_SIZE + 1], language)
    }


def _is_vocabulary(sample: Sequence[EntityRecord], language: str) -> bool:
    if len(sample) < _MIN_VOCABULARY_SIZE or sample[0].is_person or _NAME_TYPES.search(sample[0].type):
        return False
    return bool(np.mean([_is_term(record, language) for record in sample]) > _MIN_TERM_FRACTION)


def _is_term(record: EntityRecord, language: str) -> bool:
    """Return whether one of the record's first names has a lower-case word, or consists mostly of common words."""
    for name in (record.name, *record.aliases[:3]):
        words = [word for word in split_words(remove_qualifier(name)) if word.isalpha() and len(word) > 3]
        if any(map(str.islower, words)):
            return True
        if capitalises_nouns(language):
            if len(words) == 1:
                return True
        elif sum(is_common_word(word, language) for word in words) > len(words) / 2:
            return True
    return False
