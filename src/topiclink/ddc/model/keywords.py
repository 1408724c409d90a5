"""Keywords that distinguish a section from its siblings. They replace Dewey's captions, which we may not distribute."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from topiclink.ddc.model.examples import Example
from topiclink.ddc.model.features import MAX_TITLE_LENGTH
from topiclink.text.words import split_words

_KEYWORDS_PER_SECTION = 3
_MIN_WORD_LENGTH = 4
_STEM_LENGTH = 5  # Of the words that share a prefix of this length, only the best is a keyword.
_ROOT_TOPIC = ""  # The empty prefix, which covers all examples.
# Pseudo-counts that smooth a word's frequency outside the section.
_PRIOR_WORD_COUNT = 0.5
_PRIOR_EXAMPLE_COUNT = 50


def extract_keywords(examples: Iterable[Example]) -> dict[str, list[str]]:
    """Return, by section, title words that are frequent in it, and rare in the rest of its division and overall."""
    word_counts: dict[str, Counter[str]] = defaultdict(Counter)
    example_counts: Counter[str] = Counter()
    original_spellings: dict[str, str] = {}
    for example in examples:
        title_words = split_words(example.title or example.text[:MAX_TITLE_LENGTH])
        spellings = {word.lower(): word for word in title_words if len(word) >= _MIN_WORD_LENGTH and word.isalpha()}
        for word, spelling in spellings.items():
            original_spellings.setdefault(word, spelling)
        sections = [prefix for prefix in example.prefixes if len(prefix) == 3]
        for topic in {_ROOT_TOPIC, *sections, *(section[:2] for section in sections)}:
            word_counts[topic].update(spellings.keys())
            example_counts[topic] += 1

    def score_word(section: str, word: str) -> float:
        count = word_counts[section][word]
        section_size = example_counts[section]
        outside_frequency = max(
            (word_counts[ancestor][word] - count + _PRIOR_WORD_COUNT)
            / (example_counts[ancestor] - section_size + _PRIOR_EXAMPLE_COUNT)
            for ancestor in (_ROOT_TOPIC, section[:2])
        )
        return (count - 1) * max(math.log(count / section_size / outside_frequency), 0) ** 2

    keywords = {}
    for section in sorted(topic for topic in word_counts if len(topic) == 3):
        scores = {word: score_word(section, word) for word in word_counts[section]}
        ranked_words = sorted((word for word in scores if scores[word]), key=lambda word: (-scores[word], word))
        best_by_stem: dict[str, str] = {}
        for word in ranked_words:
            best_by_stem.setdefault(word[:_STEM_LENGTH], original_spellings[word])
        keywords[section] = list(best_by_stem.values())[:_KEYWORDS_PER_SECTION]
    return keywords
