"""Token statistics and dictionary matching for custom entities."""

from functools import cached_property

import numpy as np

from topiclink.arrays import roll_rows
from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.kb.name_variants import NameVariantIndex
from topiclink.linker.batches import MentionTable, PassageBatch
from topiclink.records import Span
from topiclink.text.acronyms import find_acronym_definitions
from topiclink.text.languages import capitalises_nouns
from topiclink.text.lemmas import is_inflected_noun
from topiclink.text.stemming import get_stem_hash_step
from topiclink.text.tokens import CAPITAL, CASELESS, JOINER, LOWER, STOP, UPPER

_MAX_NAME_TOKENS = 24
_MAX_ABBREVIATION_LENGTH = 3  # A full stop after a longer word ends a sentence.
_MIN_NAME_FRACTION = 0.9  # A word that is a proper noun less often counts as a common noun.


class TokenStats:
    """The stems, corpus statistics and effective case of a batch's tokens. Arrays have the shape (token_count,).

    The exceptions are `vectors` (token_count, dimensions) and `is_uncased_text` (text_count,).

    Attributes:
        stems: The hash of the token's stem.
        lengths: The number of characters.
        weights: The rarity of the word in the language.
        is_capitalised_noun: A common noun that has a capital because the language, like German, capitalises nouns.
        is_lower: Lower case, or such a noun after a determiner and outside a run of capitalised words.
        is_case_uninformative: The token's case says nothing about whether it is a name.
        is_uncased_text: The text is entirely in lower case.
    """

    def __init__(self, passages: PassageBatch, language_stats: LanguageStats) -> None:
        self.passages = passages
        self.language_stats = language_stats
        tokens = passages.tokens
        language = passages.kb.language
        self.tokens = tokens
        self.language = language
        self.texts = tokens.texts
        distinct_words, word_indices = tokens.distinct_words
        # The hash of a phrase is extended by a word as `hash * factor + stem`.
        hash_steps = np.array([get_stem_hash_step(word, language) for word in distinct_words], np.uint64).reshape(-1, 2)
        self.stems, self._hash_factors = hash_steps[word_indices].T
        self.lengths = np.fromiter(map(len, distinct_words), np.intp, len(distinct_words))[word_indices]
        word_keys = np.zeros(len(distinct_words), np.uint64)
        word_keys[word_indices] = tokens.keys
        usage = language_stats.get_word_usage(word_keys, distinct_words)
        self.usage = type(usage)(*(column[word_indices] for column in usage))
        self.weights = language_stats.get_word_weights(self.usage.total)
        self.vectors = language_stats.get_word_vectors(word_keys)[word_indices]

        is_common_noun = self._find_capitalised_common_nouns()
        self.is_capitalised_noun = is_common_noun & ~tokens.is_sentence_initial
        follows_capital = roll_rows(tokens.is_capitalised & ~tokens.is_sentence_initial, 1)
        is_in_capitalised_run = follows_capital & tokens.is_capitalised & (tokens.gaps <= JOINER)
        is_in_capitalised_run |= roll_rows(is_in_capitalised_run, -1)  # Add the first token of each run.
        is_lowered_noun = is_common_noun & tokens.get_determined_noun_mask(language) & ~is_in_capitalised_run
        self.is_lower = (tokens.shapes == LOWER) | is_lowered_noun
        self.is_capitalised = tokens.is_capitalised & ~self.is_lower
        self.is_upper = tokens.shapes == UPPER
        is_ambiguous_noun = self.is_capitalised_noun & self.is_capitalised & ~is_in_capitalised_run
        is_caseless = tokens.shapes == CASELESS  # In a script without capitals.
        self.is_case_uninformative = tokens.is_sentence_initial | is_ambiguous_noun | is_caseless
        self.is_uncased_text = (
            np.bincount(tokens.text_indices, tokens.is_capitalised | is_caseless, len(self.texts)) == 0
        )

    def _find_capitalised_common_nouns(self) -> np.ndarray:
        """Return a mask (token_count,), which is all False unless the language capitalises every noun."""
        if not capitalises_nouns(self.language):
            return np.zeros(len(self.tokens), bool)
        is_common_noun = (self.tokens.shapes == CAPITAL) & (self.usage.proper_noun_fraction < _MIN_NAME_FRACTION)
        # The corpus statistics count a plural as a proper noun, since neither needs an article.
        distinct_words, word_indices = self.tokens.distinct_words
        is_inflected = [word.istitle() and is_inflected_noun(word, self.language) for word in distinct_words]
        return is_common_noun | np.array(is_inflected, bool)[word_indices]

    def resolve_acronyms(self, mentions: MentionTable) -> MentionTable:
        """Move each defined acronym to its long form, so that it does not matter that `WHO` is also a word."""
        text_indices = mentions.text_indices.tolist()
        spans = [
            self.long_forms[text_index].get(self.texts[text_index][span.start : span.end], span)
            for text_index, span in zip(text_indices, mentions.spans, strict=True)
        ]
        return MentionTable.from_spans(self.tokens, mentions.text_indices, spans).clip_to_passages(self.passages)

    def get_names(self, mentions: MentionTable) -> list[str]:
        """Return the name of each mention. A capitalised common noun is lower-cased."""
        names = map(self.passages.get_name, mentions.text_indices.tolist(), mentions.spans)
        ends_with_noun = (self.is_lower & self.is_capitalised_noun)[mentions.tokens.ends - 1]
        lower_mask = ends_with_noun & self.is_lower[mentions.tokens.starts]
        return [name.lower() if is_lower else name for name, is_lower in zip(names, lower_mask, strict=True)]

    def find_matches(self, name_variants: NameVariantIndex) -> list[tuple[int, Span]]:
        """Return the text index and span of each phrase with the stems of a name variant, even if they overlap."""
        tokens = self.tokens
        token_starts, token_ends = self._match_token_ranges(name_variants)
        text_indices = tokens.text_indices[token_starts]
        starts = tokens.starts[token_starts] - tokens.text_offsets[text_indices]
        ends = tokens.ends[token_ends - 1] - tokens.text_offsets[text_indices]
        return [
            (text_index, _include_closing_punctuation(self.texts[text_index], start, end))
            for text_index, start, end in zip(text_indices.tolist(), starts.tolist(), ends.tolist(), strict=True)
            if "\n\n" not in self.texts[text_index][start:end]
        ]

    def _match_token_ranges(self, name_variants: NameVariantIndex) -> np.ndarray:
        """Return the start and end token of each match, of shape (2, match_count).

        A phrase starts at every token, and grows by one token at a time while it is a prefix of a name variant.
        """
        tokens = self.tokens
        follows_sentence_end = (tokens.gaps == STOP) & (roll_rows(self.lengths, 1) > _MAX_ABBREVIATION_LENGTH)
        is_boundary = np.append(follows_sentence_end | (tokens.positions == 0), True)
        token_ranges = [np.empty((2, 0), np.intp)]
        starts = np.arange(len(tokens))
        phrase_keys = self.stems
        for length in range(1, _MAX_NAME_TOKENS):
            prefix_indices = np.flatnonzero(name_variants.is_prefix(phrase_keys))
            starts = starts[prefix_indices]
            phrase_keys = phrase_keys[prefix_indices]
            match_starts = starts[name_variants.contains(phrase_keys)]
            token_ranges.append(np.array([match_starts, match_starts + length]))
            can_extend = ~is_boundary[starts + length]
            starts = starts[can_extend]
            if not len(starts):
                break
            next_tokens = starts + length
            phrase_keys = phrase_keys[can_extend] * self._hash_factors[next_tokens] + self.stems[next_tokens]
        return np.hstack(token_ranges)

    @cached_property
    def long_forms(self) -> list[dict[str, Span]]:
        """For each text, the long form of each acronym that it defines."""
        definitions_by_text = (find_acronym_definitions(text) if "(" in text else () for text in self.texts)
        return [
            {
                text[definition.short.start : definition.short.end]: definition.long
                for definition in reversed(definitions)
            }
            for text, definitions in zip(self.texts, definitions_by_text, strict=True)
        ]


def _include_closing_punctuation(text: str, start: int, end: int) -> Span:
    """Extend the span by the `)` of a bracket that it opens, or by the full stop after its last initial."""
    name = text[start:end]
    next_character = text[end : end + 1]
    closes_bracket = next_character == ")" and name.count("(") > name.count(")")
    closes_initial = next_character == "." and "." in name[-3:-1] and not name[-2].isalnum()
    return Span(start, end + 1 if closes_bracket or closes_initial else end)
