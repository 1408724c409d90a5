"""Finds the names in a text that are short forms of other names in it."""

from collections import defaultdict
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from topiclink.linker.candidates.wiki.mention_groups import MentionGroups
from topiclink.text.languages import NAME_SUFFIXES, NON_NAME_WORDS
from topiclink.text.tokens import CAPITAL
from topiclink.text.words import split_words

_MAX_LONG_FORM_WORDS = 8
_MAX_LONG_FORMS = 4  # For each short form.


class Shortening(IntEnum):
    """The part of a long form that a short form keeps."""

    LAST = 0  # Ford, after Henry Ford.
    FIRST = 1  # Ford, after Ford Motor Company.
    INITIALS = 2  # FMC


class ShortForms(NamedTuple):
    """Pairs of mention groups, and the `Shortening` that relates them. Arrays have the shape (form_count,)."""

    short_groups: np.ndarray
    long_groups: np.ndarray
    shortening: np.ndarray


@lru_cache(maxsize=1 << 15)
def _generate_short_forms(name: str) -> dict[str, Shortening]:
    words = split_words(name)
    if not 1 < len(words) <= _MAX_LONG_FORM_WORDS:
        return {}
    unsuffixed_words = words[:-1] if words[-1].lower() in NAME_SUFFIXES else words
    capital_initials = "".join(word[0] for word in words if word[0].isupper())
    all_initials = "".join(word[0] for word in words).upper()
    return {
        **{" ".join(words[:length]): Shortening.FIRST for length in range(1, len(words))},
        **{" ".join(unsuffixed_words[-length:]): Shortening.LAST for length in range(1, len(unsuffixed_words))},
        **{initials: Shortening.INITIALS for initials in (capital_initials, all_initials) if len(initials) > 1},
    }


def _strip_name(name: str) -> str:
    """Remove the title, the possessive and full stops: `Mr. Ford's` gives `Ford`."""
    stripped_name = name.removesuffix("'s").replace(".", "")
    first_word, _, other_words = stripped_name.partition(" ")
    return other_words if other_words and first_word.lower() in NON_NAME_WORDS else stripped_name


def find_short_forms(mention_groups: MentionGroups) -> ShortForms:
    """Return the pairs of a short and a long form within each text, sorted by the short form's group."""
    groups_by_name: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    named_groups = list(enumerate(zip(mention_groups.text_indices.tolist(), mention_groups.names, strict=True)))
    for group, (text_index, name) in named_groups:
        groups_by_name[text_index, _strip_name(name)].append(group)
    forms_by_group: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for long_group, (text_index, name) in named_groups:
        for form, shortening in _generate_short_forms(name).items():
            for short_group in groups_by_name.get((text_index, form), ()):
                if short_group != long_group:
                    forms_by_group[short_group].append((short_group, long_group, shortening))
    selected_forms = [
        form for short_group in sorted(forms_by_group) for form in forms_by_group[short_group][:_MAX_LONG_FORMS]
    ]
    return ShortForms(*np.array(selected_forms, np.int64).reshape(-1, 3).T)


def compute_person_scores(mention_groups: MentionGroups) -> np.ndarray:
    """Return how much each group's name looks like a person's full name, from 0 to 1, of shape (group_count,)."""
    spans = mention_groups.nonempty_tokens.take(mention_groups.first_mentions)
    token_features = mention_groups.passages.token_features
    token_counts = spans.ends - spans.starts
    capitalised_counts = spans.sum_values(mention_groups.passages.tokens.shapes == CAPITAL)
    has_name_shape = (token_counts > 1) & (token_counts <= 3) & (capitalised_counts == token_counts)
    first_word_scores = np.maximum(
        token_features.proper_fractions[spans.starts] / 2, token_features.is_first_name[spans.starts]
    )
    return has_name_shape * first_word_scores
