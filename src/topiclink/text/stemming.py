"""Stems, and hashes of stemmed names that ignore inflection, accents, and hyphens or spaces in codes."""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce
from itertools import accumulate

from topiclink.text.hashing import HASH_MASK, HASH_MULTIPLIER, hash_text
from topiclink.text.lemmas import lemmatize_word
from topiclink.text.words import fold_word

_MAX_WORD_LENGTH = 40
_UMLAUT_E = re.compile(r"(?<=[aou])e")
_DIGITS_OR_LETTERS = re.compile(r"\d+|\D+")


def _compile_suffix_pattern(suffixes: str, min_stem_length: int = 3) -> re.Pattern[str]:
    """Match up to three of the space-separated `suffixes` at the end of a word."""
    return re.compile(rf"(?<=.{{{min_stem_length}}})(?:{suffixes.replace(' ', '|')}){{1,3}}$")


# Model-written. Overstemming does little harm, since the scorer also compares the full words.
_SUFFIXES_BY_LANGUAGE = {
    "en": _compile_suffix_pattern("e s y i"),
    "de": _compile_suffix_pattern("e n s er em"),
    "fr": _compile_suffix_pattern("e s x ux l"),
    "es": _compile_suffix_pattern("a e o s"),
    "pt": _compile_suffix_pattern("a e o s"),
    "it": _compile_suffix_pattern("a e i o"),
    "nl": _compile_suffix_pattern("e n s"),
    "pl": _compile_suffix_pattern("a e i o u y em om ow owi ami ach iej ego emu ym"),
    "cs": _compile_suffix_pattern("a e i o u y em ovi ech ich ho mu"),
    "fi": _compile_suffix_pattern("a e i o n ssa sta lla lta lle ksi na"),
}
# These apply in any language, since the script identifies them.
_SUFFIXES_BY_SCRIPT = (
    (re.compile("[а-яіїєґ]"), _compile_suffix_pattern("а е и і о у ы ь ю я й ом ем ам ям ах ях ов ев го му")),
    (
        re.compile("[가-힣]"),
        _compile_suffix_pattern("은 는 이 가 을 를 의 에 에서 에게 와 과 로 으로 도 만 부터 까지 보다 처럼", 2),
    ),
)
# Other languages inflect too much for suffix stripping alone, and are lemmatised first.
_LANGUAGES_WITHOUT_LEMMATIZATION = ("en", "de", "fr")


def fold_umlauts(word: str) -> str:
    """`fold_word`, with the same result for `Köln` and `Koeln`."""
    return _UMLAUT_E.sub("", fold_word(word))


@lru_cache(maxsize=1 << 18)
def stem_word(word: str, language: str) -> str:
    if not word.isalpha() or len(word) > _MAX_WORD_LENGTH:
        return fold_word(word)
    if language not in _LANGUAGES_WITHOUT_LEMMATIZATION:
        word = lemmatize_word(word.title(), (language,))
    folded = fold_umlauts(word)
    script_suffixes = (pattern for script, pattern in _SUFFIXES_BY_SCRIPT if script.match(folded))
    suffix_pattern = next(script_suffixes, _SUFFIXES_BY_LANGUAGE.get(language))
    return suffix_pattern.sub("", folded) if suffix_pattern else folded


def _hash_segments(word: str, language: str) -> list[int]:
    """Hash each run of digits or of letters, so that `A320` has the segments of `A-320`."""
    return [hash_text(stem_word(segment, language)) for segment in _DIGITS_OR_LETTERS.findall(word)]


def _extend_hash(key: int, segment_key: int) -> int:
    return (key * HASH_MULTIPLIER + segment_key) & HASH_MASK


@lru_cache(maxsize=1 << 18)
def get_stem_hash_step(word: str, language: str) -> tuple[int, int]:
    """Return (addend, factor), such that `key * factor + addend` appends `word` to the phrase with that key."""
    segment_keys = _hash_segments(word, language)
    return reduce(_extend_hash, segment_keys, 0), pow(HASH_MULTIPLIER, len(segment_keys), HASH_MASK + 1)


def hash_stem_prefixes(words: Iterable[str], language: str) -> list[int]:
    """Return the keys of a name's first segment, its first two, and so on to the whole name."""
    return list(accumulate((key for word in words for key in _hash_segments(word, language)), _extend_hash))


def hash_stems(words: Iterable[str], language: str) -> int:
    key = 0
    for word in words:
        addend, factor = get_stem_hash_step(word, language)
        key = (key * factor + addend) & HASH_MASK
    return key
