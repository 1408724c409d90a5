"""Guesses the language of entity records whose file does not declare one."""

import re
from collections.abc import Sequence

import numpy as np

from topiclink.kb.language_stats.stats import LANGUAGES, load_language_stats
from topiclink.records import EntityRecord
from topiclink.text.hashing import hash_word, to_key_array
from topiclink.text.lemmas import is_in_dictionary
from topiclink.text.words import split_words

# The languages without statistics that are tried. A dictionary takes a second to load, so it is tried only if the
# words match its pattern.
_DICTIONARY_LANGUAGE_PATTERNS = {
    "es": "[áéíóúñ]", "it": ".", "pt": "[ãçõ]", "nl": "ij|aa", "pl": "[ąęłśż]", "sv": "[åäö]", "cs": "[ěřšůž]",
    "fi": "ä", "ru": "[а-я]",
}  # fmt: skip
# Names alone are weak evidence, so another language must outscore English by this margin.
_ENGLISH_SCORE_BONUS = 3
# With fewer lower-case words than this, no dictionary is tried.
_MIN_LOWERCASE_WORDS = 30
# A language's dictionary must contain more than this fraction of the lower-case words.
_MIN_DICTIONARY_COVERAGE = 0.75
_MAX_DESCRIPTION_CHARACTERS = 300


def guess_language(sample: Sequence[EntityRecord]) -> str:
    """Return the language code that best fits the names and descriptions of `sample`."""
    texts = (f"{record.name} {record.description[:_MAX_DESCRIPTION_CHARACTERS]}" for record in sample)
    words = [word for text in texts for word in split_words(text) if word.isalpha()]
    best_language = max(LANGUAGES, key=lambda language: _score_language(language, words))
    lowercase_words = [word for word in words if word.islower() and len(word) > 3]
    if len(lowercase_words) < _MIN_LOWERCASE_WORDS:
        return best_language
    text = " ".join(lowercase_words)
    other_languages = [code for code, pattern in _DICTIONARY_LANGUAGE_PATTERNS.items() if re.search(pattern, text)]
    for language in (best_language, *other_languages):
        if np.mean([is_in_dictionary(word, language) for word in lowercase_words]) > _MIN_DICTIONARY_COVERAGE:
            return language
    return best_language


def _score_language(language: str, words: list[str]) -> float:
    """Sum the log frequencies of `words` as common words of `language`."""
    stats = load_language_stats(language)
    usage = stats.get_word_usage(to_key_array(map(hash_word, words)), words)
    return stats.to_log_frequency(usage.common).sum() + _ENGLISH_SCORE_BONUS * (language == "en")
