"""The word overlap of a text with an entity's profiles and title, and its distance from the mention."""

from typing import NamedTuple

import numpy as np

from topiclink.arrays import counts_to_offsets, expand_ranges
from topiclink.kb.schema import PROFILE_WORDS, QUALIFIER_WORDS, TITLE_WORDS
from topiclink.linker.candidates.wiki.retrieval import GroupedRows
from topiclink.linker.candidates.wiki.source import WikiCandidates
from topiclink.ml.mlp import Features
from topiclink.text.batch import TokenBatch, TokenSpans
from topiclink.text.hashing import hash_phrases

# The profile `near` has the words of the sentences about an entity, and `wide` those of its categories and of the
# summaries of the pages with those sentences.
_FIELDS = ("near", "wide", "title", "qualifier")
_FIELD_BY_COLUMN = np.repeat(np.arange(len(_FIELDS)), (PROFILE_WORDS, PROFILE_WORDS, TITLE_WORDS, QUALIFIER_WORDS))
# `..._words` is the overlap of a field with the whole text, and `..._words_nearby` with the window around the mention.
WORD_FEATURES = (*(f"{field}_words{scope}" for field in _FIELDS for scope in ("", "_nearby")), "longer_alias")
_WINDOW_TOKENS = 15  # On each side of a mention.
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)


class _TermIndex:
    """A positional index of the terms of a batch. A term is a distinct word of one text.

    `counts` and `keys` have the shape (term_count,).
    """

    def __init__(self, tokens: TokenBatch) -> None:
        self._token_count = len(tokens)
        self.counts = np.bincount(tokens.term_ids)
        # Shape (token_count,), sorted by term and then by token index.
        self._postings = np.sort(tokens.term_ids * len(tokens) + np.arange(len(tokens)))
        last_occurrences = self._postings[self.counts.cumsum() - 1] % len(tokens)
        self.keys = tokens.keys[last_occurrences]
        # The KB stores only the low 32 bits of a word's key.
        self._truncated_keys = GroupedRows(tokens.text_indices[last_occurrences], self.keys.astype(np.uint32))

    def find_terms(self, keys: np.ndarray, text_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Look up `keys` (count, width) in `text_indices` (count,). Return the row, column and term id of each hit."""
        # A Bloom filter rejects most keys before the exact search.
        hash_mask = np.uint32((16 << len(self.keys).bit_length()) - 1)
        term_text_indices, term_keys = self._truncated_keys
        bloom_filter = np.zeros(int(hash_mask) + 1, bool)
        bloom_filter[(term_keys + term_text_indices.astype(np.uint32) * _HASH_MULTIPLIER) & hash_mask] = True
        text_hashes = text_indices.astype(np.uint32)[:, None] * _HASH_MULTIPLIER
        may_occur = bloom_filter.take((keys + text_hashes) & hash_mask) & (keys > 0)
        key_rows, columns = np.divmod(may_occur.ravel().nonzero()[0], keys.shape[1])
        term_ids = self._truncated_keys.find_indices(GroupedRows(text_indices[key_rows], keys[key_rows, columns]))
        is_hit = term_ids >= 0
        return key_rows[is_hit], columns[is_hit], term_ids[is_hit]

    def compute_distances(self, term_ids: np.ndarray, spans: TokenSpans) -> np.ndarray:
        """Return the token distance (count,) from each span to its term's nearest occurrence, or 0 if it has one."""
        term_offsets = term_ids * self._token_count
        indices = self._postings.searchsorted(term_offsets + spans.starts)
        # These token indices are out of range if the posting belongs to another term.
        previous_tokens = self._postings[indices - 1] - term_offsets
        next_tokens = self._postings[indices % len(self._postings)] - term_offsets
        has_previous = (previous_tokens >= 0) & (previous_tokens < spans.starts)
        has_next = (next_tokens >= spans.starts) & (next_tokens < self._token_count)
        return np.minimum(
            np.where(has_previous, spans.starts - previous_tokens, np.inf),
            np.where(has_next, np.maximum(next_tokens - spans.ends + 1, 0), np.inf),
        )


class _SharedWords(NamedTuple):
    """The words of the top candidates' fields that occur in their texts, as arrays of shape (word_count,)."""

    top_indices: np.ndarray
    field_indices: np.ndarray
    term_ids: np.ndarray
    weights: np.ndarray
    is_profile_word: np.ndarray


def extract_word_features(candidates: WikiCandidates) -> Features:
    """Return `WORD_FEATURES`, each of shape (pair_count,)."""
    term_index = _TermIndex(candidates.passages.tokens)
    shared_words = _find_shared_words(candidates, term_index)
    text_overlaps = np.sqrt(_compute_text_overlaps(candidates, term_index, shared_words).T)
    window_overlaps = np.sqrt(_compute_window_overlaps(candidates, term_index, shared_words).T)
    return {
        **{f"{field}_words": values for field, values in zip(_FIELDS, text_overlaps, strict=True)},
        **{f"{field}_words_nearby": values for field, values in zip(_FIELDS, window_overlaps, strict=True)},
        "longer_alias": _count_longer_alias_links(candidates),
    }


def _find_shared_words(candidates: WikiCandidates, term_index: _TermIndex) -> _SharedWords:
    kb = candidates.kb
    mention_groups = candidates.groups
    pairs = candidates.top.pairs
    near_keys, wide_keys, *profile_weights = kb.profiles.take(
        pairs.rows, "near", "wide", "near_weights", "wide_weights"
    )
    title_keys, qualifier_keys = kb.columns.take(pairs.rows, "words", "qualifier")
    word_keys = np.concatenate((near_keys, wide_keys, title_keys, qualifier_keys), axis=1)
    top_indices, columns, term_ids = term_index.find_terms(word_keys, candidates.top_text_indices)
    field_indices = _FIELD_BY_COLUMN[columns]

    # The words of the mention itself count neither as shared nor towards the length of a field.
    name_spans = mention_groups.mentions.tokens.take(mention_groups.first_mentions[pairs.group_indices[top_indices]])
    is_in_name = term_index.compute_distances(term_ids, name_spans) == 0
    # Shape (top_count, field_count). Profiles are not normalised by their length.
    field_lengths = np.ones((len(pairs.rows), len(_FIELDS)))
    field_lengths[:, _FIELDS.index("title")] = (title_keys > 0).sum(1)
    field_lengths[:, _FIELDS.index("qualifier")] = (qualifier_keys > 0).sum(1)
    name_word_counts = _sum_by_field(top_indices, field_indices, is_in_name, len(pairs.rows))
    field_lengths = np.maximum(field_lengths - name_word_counts, 1)
    is_context_word = ~is_in_name
    top_indices = top_indices[is_context_word]
    columns = columns[is_context_word]
    term_ids = term_ids[is_context_word]
    field_indices = field_indices[is_context_word]

    rarities = kb.get_word_weights(term_index.keys)[term_ids]
    is_profile_word = columns < 2 * PROFILE_WORDS
    stored_weights = np.concatenate(profile_weights, axis=1)[top_indices, columns * is_profile_word]
    weights = np.where(is_profile_word, stored_weights * rarities, np.sqrt(rarities))
    normalised_weights = weights / field_lengths[top_indices, field_indices]
    return _SharedWords(top_indices, field_indices, term_ids, normalised_weights, is_profile_word)


def _compute_text_overlaps(candidates: WikiCandidates, term_index: _TermIndex, words: _SharedWords) -> np.ndarray:
    """Return the summed weights (pair_count, field_count) of `words`. A profile word counts more if it is repeated."""
    frequency_factors = 1 + 0.5 * np.log(term_index.counts[words.term_ids]) * words.is_profile_word
    top_count = len(candidates.top.pairs.rows)
    overlaps = _sum_by_field(words.top_indices, words.field_indices, words.weights * frequency_factors, top_count)
    return overlaps.take(candidates.top_indices, 0)


def _compute_window_overlaps(candidates: WikiCandidates, term_index: _TermIndex, words: _SharedWords) -> np.ndarray:
    """Return the summed weights (pair_count, field_count) of the `words` near the mention, scaled by proximity."""
    word_counts = np.bincount(words.top_indices, minlength=len(candidates.top.pairs.rows))
    pair_indices, word_indices = expand_ranges(
        counts_to_offsets(word_counts)[candidates.top_indices], word_counts[candidates.top_indices]
    )
    mention_spans = candidates.groups.mentions.tokens.take(candidates.mention_indices[pair_indices])
    distances = term_index.compute_distances(words.term_ids[word_indices], mention_spans)
    proximities = (distances <= _WINDOW_TOKENS) * (0.5 + 2 / np.maximum(distances, 1))
    weights = words.weights[word_indices] * proximities
    return _sum_by_field(pair_indices, words.field_indices[word_indices], weights, len(candidates))


def _sum_by_field(row_indices: np.ndarray, field_indices: np.ndarray, values: np.ndarray, row_count: int) -> np.ndarray:
    """Sum `values` into a matrix (row_count, field_count). The three arrays have the same shape."""
    field_count = len(_FIELDS)
    sums = np.bincount(row_indices * field_count + field_indices, values, row_count * field_count)
    return sums.reshape(-1, field_count)


def _count_longer_alias_links(candidates: WikiCandidates) -> np.ndarray:
    """Return the log count (pair_count,) of the entity's links by the name plus one adjacent word: President Obama."""
    tokens = candidates.passages.tokens
    starts, ends = candidates.groups.nonempty_tokens
    # Shape (2 * mention_count,): all mentions extended to the left, and then all extended to the right.
    extended = TokenSpans.concatenate([(np.maximum(starts - 1, 0), ends), (starts, np.minimum(ends + 1, len(tokens)))])
    mention_indices = np.arange(len(extended.starts)) % len(starts)
    is_valid = tokens.sentence_ids[extended.starts] == tokens.sentence_ids[extended.ends - 1]
    is_valid &= extended.ends - extended.starts > (ends - starts)[mention_indices]
    alias_keys = hash_phrases(tokens.keys, *extended) * is_valid
    span_indices, rows, link_counts = candidates.kb.aliases.find(alias_keys, "row", "count", limit=4)
    pairs = GroupedRows(candidates.mention_indices, candidates.rows)
    pair_indices = pairs.find_indices(GroupedRows(mention_indices[span_indices], rows))
    # Bin 0 collects the entities that are not candidates, whose index is -1.
    return np.log1p(np.bincount(pair_indices + 1, link_counts + 1.0, len(candidates) + 1)[1:])
