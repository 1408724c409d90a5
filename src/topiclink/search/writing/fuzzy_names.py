"""Finds the names that a text might be linked to. It favours recall, and is much faster than linking the text."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from topiclink.kb.kb import KB
from topiclink.text.hashing import hash_word, to_key_array
from topiclink.text.lemmas import lemmatize_name_word
from topiclink.text.words import fold_word, split_words

Value = TypeVar("Value")

# A word's stems are its prefixes that lack at most `_MAX_SUFFIX_LENGTH` letters and keep at least `_MIN_STEM_LENGTH`.
_MIN_STEM_LENGTH = 4
_MAX_SUFFIX_LENGTH = 3
# Shorter words tolerate no typo.
_MIN_TYPO_WORD_LENGTH = 6
# Longer words must match exactly.
_MAX_FUZZY_WORD_LENGTH = 40
# A link with this confidence is affected only by names that are very similar to its mention.
_HIGH_CONFIDENCE = 0.9
# One shared word with this weight makes a name similar to a mention.
_MIN_RARE_WORD_WEIGHT = 0.9


class _Entry(NamedTuple, Generic[Value]):
    words: frozenset[str]
    value: Value


class FuzzyNameIndex(Generic[Value]):
    """Maps names to values. Lookups ignore word order, inflection and typos.

    Add all names before the first lookup, since the word matches are cached.
    """

    def __init__(self, kb: KB) -> None:
        self._kb = kb
        self._entries_by_word: defaultdict[str, list[_Entry[Value]]] = defaultdict(list)
        self._words_by_variant: defaultdict[str, set[str]] = defaultdict(set)
        self._get_similar_words = lru_cache(maxsize=1 << 18)(self._find_similar_words)
        self._get_word_weight = lru_cache(maxsize=None)(self._read_word_weight)

    def add(self, name: str, value: Value) -> None:
        """Index `name` by its words, and also by their concatenation, so that `A-320` matches `A320`."""
        words = list(map(fold_word, split_words(name)))
        if not words:
            return
        for word_set in {frozenset(words), frozenset(["".join(words)])}:
            for word in word_set:
                if word not in self._entries_by_word:
                    for variant in self._generate_variants(word):
                        self._words_by_variant[variant].add(word)
                self._entries_by_word[word].append(_Entry(word_set, value))

    def find_in_text(self, text: str) -> Iterator[Value]:
        """Yield the values of the names whose words are adjacent in `text`, in any order and with at most one gap."""
        text_words = split_words(text) if self._entries_by_word else []
        # For each position in the text, the indexed words that match there.
        matches = list(map(self._get_similar_words, text_words))
        for position, word_pair in enumerate(map(str.__add__, text_words, text_words[1:])):
            joined_word = fold_word(word_pair)
            if joined_word in self._entries_by_word:
                matches[position] |= {joined_word}
        all_matches = frozenset().union(*matches)
        candidates_by_word = {
            word: [entry for entry in self._entries_by_word[word] if entry.words <= all_matches] for word in all_matches
        }
        for position, matched_words in enumerate(matches):
            for word in matched_words:
                for entry in candidates_by_word[word]:
                    if entry.words <= frozenset().union(*matches[position : position + len(entry.words) + 1]):
                        yield entry.value

    def find_similar(self, mention: str, confidence: float) -> Iterator[Value]:
        """Yield the values of the names that have a rare word of `mention`, or most of its words.

        In the second case, a mention that is linked with high `confidence` must also have most of the name's words.
        """
        mention_words = [word for word in split_words(mention) if len(word) > 1]
        shared_word_counts: Counter[_Entry[Value]] = Counter()
        for similar_words in map(self._get_similar_words, mention_words):
            shared_word_counts.update({entry for word in similar_words for entry in self._entries_by_word[word]})
            for word in similar_words:
                if self._get_word_weight(word) >= _MIN_RARE_WORD_WEIGHT and self._kb.metadata.links:
                    yield from (entry.value for entry in self._entries_by_word[word])
        for entry, count in shared_word_counts.items():
            if 2 * count > len(mention_words) and (confidence < _HIGH_CONFIDENCE or 2 * count > len(entry.words)):
                yield entry.value

    def _generate_variants(self, word: str) -> set[str]:
        """Return `word`, its lemma, stems and one-letter deletions. Two words are similar if they share a variant."""
        if not word.isalpha() or len(word) > _MAX_FUZZY_WORD_LENGTH:
            return {word}
        variants = {word, fold_word(lemmatize_name_word(word, self._kb.language))}
        variants.update(word[:end] for end in range(max(len(word) - _MAX_SUFFIX_LENGTH, _MIN_STEM_LENGTH), len(word)))
        if len(word) >= _MIN_TYPO_WORD_LENGTH:
            variants.update(word[:index] + word[index + 1 :] for index in range(len(word)))
        return variants

    def _find_similar_words(self, word: str) -> frozenset[str]:
        variants = self._generate_variants(fold_word(word))
        return frozenset(match for variant in variants for match in self._words_by_variant.get(variant, ()))

    def _read_word_weight(self, word: str) -> float:
        return float(self._kb.get_word_weights(to_key_array([hash_word(word)]))[0])
