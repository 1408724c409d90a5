"""Finds the head noun of a definition, title or category, and looks up its type. `data/en.ini` explains the format."""

import re
from configparser import ConfigParser, SectionProxy
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path

from topiclink.ddc.rules.lexicon import PhraseTable, Words, tokenize_phrase

_DATA_DIRECTORY = Path(__file__).with_name("data")
_PARENTHESIZED = re.compile(r"\([^()]*\)")
# The head is searched within this many words.
_MAX_PHRASE_WORDS = 12
_CATEGORY_CACHE_SIZE = 1 << 17


class TypeLexicon:
    """The type nouns and the grammar of one language. Each `classify_` method returns one of `WIKI_TYPES`, or None.

    Attributes:
        place_prepositions: The strings that precede the name of a place at the end of a title, such as " in ".
    """

    def __init__(self, path: Path) -> None:
        config = ConfigParser(interpolation=None)
        config.read(path, encoding="utf-8")
        grammar = config["grammar"]
        self._is_head_initial = grammar["head"] == "first"
        self._skipped_phrases = _parse_phrases(grammar["skip"])
        self._copulas = _parse_words(grammar["verb"])
        self._conjunctions = _parse_words(grammar["join"])
        self._boundary_words = _parse_words(grammar["break"])
        self.place_prepositions = [f" {preposition.strip()} " for preposition in grammar["place"].split(",")]

        nouns = _parse_typed_phrases(config["nouns"])
        plurals = _inflect_nouns(nouns, grammar["plural"])
        has_compounds = grammar.getboolean("compounds", False)
        self._nouns = PhraseTable(plurals | nouns, compounds=has_compounds)
        self._title_nouns = PhraseTable(_parse_typed_phrases(config["titles"]), compounds=has_compounds)
        self._category_nouns = PhraseTable(plurals) if grammar.getboolean("plural categories") else self._nouns
        self.classify_category = lru_cache(maxsize=_CATEGORY_CACHE_SIZE)(self._classify_category)

    def classify_definition(self, description: str) -> str | None:
        """Classify the phrase after the copula or, without one, all of `description`, as in `American rock band`."""
        words = tokenize_phrase(_PARENTHESIZED.sub("", description))
        start = next((index + 1 for index, word in enumerate(words) if word in self._copulas), 0)
        words = words[start:]
        while skipped := next((phrase for phrase in self._skipped_phrases if words[: len(phrase)] == phrase), None):
            words = words[len(skipped) :]
        return self._classify_head(words, self._nouns)

    def classify_title(self, title: str) -> str | None:
        words = tokenize_phrase(title)
        if len(words) < 2:  # A single noun, such as `University`, names the concept and not an instance.
            return None
        if words[0] == "0":  # The token of a leading number, such as a year.
            words = words[1:]
        return self._classify_head(words, self._title_nouns, allow_conjuncts=False)

    def _classify_category(self, name: str) -> str | None:
        return self._classify_head(tokenize_phrase(_PARENTHESIZED.sub("", name)), self._category_nouns)

    def _classify_head(self, words: Words, nouns: PhraseTable[str], *, allow_conjuncts: bool = True) -> str | None:
        """Return the type of the first noun phrase's head. With `allow_conjuncts`, of its last conjunct in `nouns`."""
        leading_words = words[:_MAX_PHRASE_WORDS]
        phrase = tuple(takewhile(lambda word: word not in self._boundary_words and word not in ";:", leading_words))
        if self._is_head_initial:
            return next(filter(None, (nouns.get_value(phrase[:length]) for length in (3, 2, 1))), None)
        head_ends = {len(phrase)}
        if allow_conjuncts:
            head_ends.update(index for index, word in enumerate(phrase) if word in self._conjunctions or word == ",")
        types_by_end = {end: type_name for end, _, type_name in nouns.find_phrases(phrase) if end in head_ends}
        return types_by_end[max(types_by_end)] if types_by_end else None


@cache
def load_type_lexicon(language: str) -> TypeLexicon | None:
    """Return the lexicon of `language`, or None if there is none."""
    paths = {path.stem: path for path in _DATA_DIRECTORY.iterdir()}
    return TypeLexicon(paths[language]) if language in paths else None


def _parse_phrases(comma_separated: str) -> list[Words]:
    return [tokenize_phrase(phrase) for phrase in comma_separated.split(",")]


def _parse_words(comma_separated: str) -> set[str]:
    return {word for (word,) in _parse_phrases(comma_separated)}


def _parse_typed_phrases(section: SectionProxy) -> dict[Words, str]:
    return {phrase: type_name for type_name, phrases in section.items() for phrase in _parse_phrases(phrases)}


def _inflect_nouns(nouns: dict[Words, str], rules: str) -> dict[Words, str]:
    """Apply each of the comma-separated suffix `rules`, such as `y>ies`, to the last word of each noun."""
    suffix_pairs = [[" ".join(tokenize_phrase(suffix)) for suffix in rule.split(">")] for rule in rules.split(",")]
    return {
        (*words[:-1], words[-1].removesuffix(old_suffix) + new_suffix): type_name
        for words, type_name in nouns.items()
        for old_suffix, new_suffix in suffix_pairs
        if words[-1].endswith(old_suffix)
    }
