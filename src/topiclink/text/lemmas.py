"""Lemmas, from simplemma's dictionaries."""

from functools import cache, lru_cache

from topiclink.text.languages import get_dictionary_code
from topiclink.text.words import split_words

_MAX_ABBREVIATION_LENGTH = 3


@lru_cache(maxsize=1 << 18)
def lemmatize_word(word: str, languages: tuple[str, ...]) -> str:
    """Return the lemma of `word`, or `word` itself if none of `languages` has a dictionary."""
    import simplemma

    codes = _get_dictionary_codes(languages)
    return simplemma.lemmatize(word, codes) if codes else word


@lru_cache(maxsize=1 << 18)
def is_in_dictionary(word: str, language: str) -> bool:
    import simplemma

    codes = _get_dictionary_codes((language,))
    return bool(word and codes and simplemma.is_known(word, codes))


def is_common_word(word: str, language: str) -> bool:
    """Whether the dictionary has `word`, and not as a proper noun."""
    return is_in_dictionary(word, language) and lemmatize_word(word.title(), (language,)).islower()


def is_inflected_noun(word: str, language: str) -> bool:
    """Whether the dictionary has `word` as a capitalised noun with a suffix other than `s`, which names take too."""
    if word.endswith("s") or not is_in_dictionary(word, language):
        return False
    lemma = lemmatize_word(word, (language,))
    return lemma != word and lemma.istitle()


@cache
def _get_dictionary_codes(languages: tuple[str, ...]) -> tuple[str, ...]:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return tuple(code for code in map(get_dictionary_code, languages) if code in SUPPORTED_LANGUAGES)


def lemmatize_name_word(word: str, language: str) -> str:
    """`lemmatize_word`, except for short words: in a name, `US` is no form of `we`."""
    return lemmatize_word(word, (language,)) if len(word) > _MAX_ABBREVIATION_LENGTH else word


def lemmatize_name(name: str, language: str) -> str:
    return " ".join(lemmatize_name_word(word, language) for word in split_words(name))
