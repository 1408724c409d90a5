"""Dictionary matching of the aliases that a wiki or linked documents provide."""

from dataclasses import dataclass

import numpy as np

from topiclink.arrays import compute_group_max, expand_ranges, factorize_array
from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag
from topiclink.text.batch import TokenBatch, TokenSpans
from topiclink.text.hashing import iterate_phrases

# A phrase with at least this link probability is a mention wherever it occurs.
MIN_LINK_PROBABILITY = 0.1
_TIE_BREAK_PERIOD = 64


def compute_proper_fraction(common: np.ndarray, proper: np.ndarray) -> np.ndarray:
    """Return the smoothed fraction of uses as a proper noun, elementwise."""
    return (proper + 0.6) / (common + proper + 1.0)


def compute_link_probability(links: np.ndarray, pages: np.ndarray) -> np.ndarray:
    """Divide the link counts by the counts of pages that contain the phrase, since editors link it once a page."""
    return np.minimum(links / (pages + 1.0), 1)


@dataclass(frozen=True)
class AliasMatches:
    """Matches, including nested and overlapping ones, with their aliases' statistics.

    Arrays have the shape (match_count,). `page_counts` count the pages that contain the phrase, out of
    `corpus_page_count`.
    """

    spans: TokenSpans
    keys: np.ndarray
    link_counts: np.ndarray
    flags: np.ndarray
    page_counts: np.ndarray
    proper_fractions: np.ndarray
    corpus_page_count: float

    @property
    def link_probability(self) -> np.ndarray:
        return compute_link_probability(self.link_counts, self.page_counts)

    @property
    def is_frequently_linked(self) -> np.ndarray:
        return (self.link_probability >= MIN_LINK_PROBABILITY) & (self.link_counts >= 2)

    def take(self, selection: np.ndarray) -> "AliasMatches":
        """Select matches by a mask or by indices."""
        return AliasMatches(
            spans=self.spans.take(selection),
            keys=self.keys[selection],
            link_counts=self.link_counts[selection],
            flags=self.flags[selection],
            page_counts=self.page_counts[selection],
            proper_fractions=self.proper_fractions[selection],
            corpus_page_count=self.corpus_page_count,
        )


def find_alias_matches(kb: KB, tokens: TokenBatch) -> AliasMatches:
    """Return every phrase of `tokens` that is a wiki alias and lies within one sentence."""

    def is_prefix(keys: np.ndarray) -> np.ndarray:
        # Single words are looked up once for each distinct word.
        if keys is tokens.keys:
            word_keys, vocabulary_indices = tokens.vocabulary
            return kb.is_alias_prefix(word_keys)[vocabulary_indices]
        return kb.is_alias_prefix(keys)

    phrases_by_length = [
        (starts, starts + length, keys) for length, starts, keys in iterate_phrases(tokens.keys, is_prefix)
    ]
    starts, ends, keys = map(np.concatenate, zip(*phrases_by_length, strict=True))
    distinct_keys, key_indices = factorize_array(keys)
    link_counts, flags = kb.get_alias_stats(distinct_keys)
    # The keys of phrases that are no aliases are zeroed, since their counts are not needed.
    page_counts, common_counts, proper_counts = kb.get_phrase_counts(distinct_keys * (flags > 0))
    is_wiki_alias = (flags & AliasFlag.WIKI.value > 0)[key_indices]
    keep_mask = is_wiki_alias & (tokens.sentence_ids[starts] == tokens.sentence_ids[ends - 1])
    key_indices = key_indices[keep_mask]
    return AliasMatches(
        spans=TokenSpans(starts[keep_mask], ends[keep_mask]),
        keys=distinct_keys[key_indices],
        link_counts=link_counts[key_indices],
        flags=flags[key_indices],
        page_counts=page_counts[key_indices],
        proper_fractions=compute_proper_fraction(common_counts, proper_counts)[key_indices],
        corpus_page_count=kb.phrase_metadata.pages,
    )


def select_non_overlapping_spans(tokens: TokenBatch, phrases: TokenSpans, scores: np.ndarray) -> np.ndarray:
    """Select `phrases` greedily by `scores` (span_count,), and return their indices in text order."""
    if len(scores) < 2:
        return np.arange(len(scores))
    # Ties are broken by position modulo a period. In plain order, a chain of n ties would take n iterations.
    tie_breakers = tokens.positions[phrases.starts] % _TIE_BREAK_PERIOD
    priorities = np.empty(len(scores), np.int64)
    priorities[np.lexsort((-phrases.starts, -tie_breakers, scores))] = np.arange(1, len(scores) + 1)
    lengths = phrases.ends - phrases.starts
    token_count = phrases.ends.max(initial=0)
    remaining = np.arange(len(scores))
    is_selected = np.zeros(len(scores), bool)
    # Each iteration selects the spans that have the highest priority at all their tokens, and drops their overlaps.
    while len(remaining):
        # An item for each token of each remaining span.
        span_indices, token_indices = expand_ranges(phrases.starts[remaining], lengths[remaining])
        span_priorities = priorities[remaining][span_indices]
        max_priorities = compute_group_max(span_priorities, token_indices, token_count)
        is_outranked = max_priorities[token_indices] > span_priorities
        is_best = np.bincount(span_indices, is_outranked) == 0
        is_selected[remaining[is_best]] = True
        coverage = np.bincount(token_indices[is_best[span_indices]], minlength=token_count)
        remaining = remaining[np.bincount(span_indices, coverage[token_indices]) == 0]
    return is_selected.nonzero()[0][phrases.starts[is_selected].argsort()]
