"""The word lists of the word rules, and phrase lookup in them. data/words-en.ini documents the sections."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from configparser import ConfigParser
from functools import cache
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from topiclink.text.words import fold_word

T = TypeVar("T")
Words = tuple[str, ...]

# Tokens that anchor a title pattern.
TITLE_START = "^"
TITLE_END = "$"

_TOKEN_PATTERN = re.compile(r"\w+(?:&\w+)?|[,;:&]")
_IGNORED_PATTERN = re.compile(r"['’]s\b|\.")
_MIN_COMPOUND_HEAD_LENGTH = 5  # Shorter suffixes often match by accident: "Sport" is no "Ort".


class Rule(NamedTuple):
    """`kind` is the section of the word list: "field", "head", "vague" or "none"."""

    kind: str
    topic: str


def tokenize_phrase(text: str) -> Words:
    """Return folded tokens, with "0" for any number: "St. John's F.C. 1905" gives st, john, fc, 0."""
    tokens = _TOKEN_PATTERN.findall(_IGNORED_PATTERN.sub("", text))
    return tuple("0" if token[0].isdigit() else fold_word(token) for token in tokens)


class PhraseTable(Generic[T]):
    """Values by phrase, indexed by the last word, which is the head of a noun phrase."""

    def __init__(self, values: dict[Words, T], *, compounds: bool = False) -> None:
        """With `compounds`, a word also matches a one-word phrase that is its suffix."""
        self._values = values
        self._splits_compounds = compounds
        lengths_by_word = defaultdict(set)
        for phrase in values:
            lengths_by_word[phrase[-1]].add(len(phrase))
        self._lengths_by_last_word = {word: sorted(lengths, reverse=True) for word, lengths in lengths_by_word.items()}

    def get_value(self, words: Words) -> T | None:
        return self._values.get(words)

    def find_phrases(self, words: Words) -> Iterator[tuple[int, int, T]]:
        """Yield the end index, length and value of the longest phrase that ends at each word, from right to left."""
        for end in range(len(words), 0, -1):
            last_word = words[end - 1]
            for length in self._lengths_by_last_word.get(last_word, ()):
                if length <= end and (value := self._values.get(words[end - length : end])):
                    yield end, length, value
                    break
            else:
                if self._splits_compounds and (value := self._find_compound_head(last_word)):
                    yield end, 1, value

    def _find_compound_head(self, word: str) -> T | None:
        for start in range(2, len(word) - _MIN_COMPOUND_HEAD_LENGTH + 1):
            if value := self._values.get((word[start:],)):
                return value
        return None


class Lexicon:
    """The word lists of one language.

    Attributes:
        verbs: The copulas that start a definition.
        phrase_delimiters: The prepositions and participles that end a noun phrase.
        ignored_suffixes: The endings of words that may follow a head, as in "a river flowing".
        nouns: The rule for each noun phrase, in singular and plural.
        titles: The topic for each title pattern.
        regions: For each place name and its adjectives, the divisions by main class: "4", "8" and "9".
    """

    def __init__(self, path: Path) -> None:
        config = ConfigParser(interpolation=None)
        config.read(path, encoding="utf-8")
        grammar = {key: _split_list(value) for key, value in config["grammar"].items()}
        self.verbs = frozenset(map(fold_word, grammar["verb"]))
        self.articles = frozenset(map(fold_word, grammar["article"]))
        self.conjunctions = frozenset(map(fold_word, grammar["join"]))
        self.phrase_delimiters = frozenset(map(fold_word, grammar["break"]))
        self.ignored_suffixes = tuple(grammar["tail"])
        self._inflections = [inflection.split(">") for inflection in grammar["plural"]]

        rules = {
            tokenize_phrase(phrase): Rule(kind, topic)
            for kind in ("vague", "head", "field", "none")
            for topic, phrases in config[kind].items()
            for phrase in _split_list(phrases)
        }
        self.nouns = PhraseTable(self._add_inflected_forms(rules), compounds=grammar["compounds"] == ["yes"])
        title_topics = {
            _parse_title_pattern(pattern): topic
            for topic, patterns in config["title"].items()
            for pattern in _split_list(patterns)
        }
        self.titles = PhraseTable(title_topics)
        self.regions, self.place_names = self._parse_regions(config["region"])

    def _parse_regions(self, section: Mapping[str, str]) -> tuple[PhraseTable[dict[str, str]], frozenset[Words]]:
        regions: dict[Words, dict[str, str]] = {}
        place_names = set()
        for divisions, entry in section.items():
            adjectives, names = (list(map(tokenize_phrase, _split_list(part))) for part in entry.split("|"))
            division_by_class = {division[0]: division for division in divisions.split()}
            regions |= self._add_inflected_forms(dict.fromkeys(adjectives, division_by_class))
            regions |= dict.fromkeys(names, division_by_class)
            place_names.update(names)
        return PhraseTable(regions), frozenset(place_names)

    def _add_inflected_forms(self, values: dict[Words, T]) -> dict[Words, T]:
        """Inflect the last word of each phrase. A phrase in `values` takes precedence over a generated form."""
        inflected = {
            (*words[:-1], words[-1].removesuffix(old_suffix) + new_suffix): value
            for words, value in values.items()
            for old_suffix, new_suffix in self._inflections
            if words[-1].endswith(old_suffix) and len(words[-1]) > 1
        }
        return inflected | values


@cache
def load_lexicon(language: str) -> Lexicon | None:
    return Lexicon(Path(__file__).with_name("data") / f"words-{language}.ini") if language in ("de", "en") else None


def _split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _parse_title_pattern(pattern: str) -> Words:
    """Anchor `pattern` at each end that has no "*"."""
    start = () if pattern.startswith("*") else (TITLE_START,)
    end = () if pattern.endswith("*") else (TITLE_END,)
    return (*start, *tokenize_phrase(pattern), *end)
