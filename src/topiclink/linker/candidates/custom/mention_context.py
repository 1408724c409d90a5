"""The context vectors, nearby stems and life dates of mentions, for narrowing homonyms and for scoring."""

import numpy as np

from topiclink.arrays import normalize_vectors
from topiclink.linker.batches import MentionTable
from topiclink.linker.candidates.custom.homonyms import ContextQuery
from topiclink.linker.candidates.custom.token_stats import TokenStats
from topiclink.text.hashing import hash_phrases
from topiclink.text.titles import parse_life_years

WINDOW_TOKENS = 20  # On each side of a mention.
_DATE_CHARACTERS = 32  # Life dates after a name end within this many.
_MAX_PARSED_CHARACTERS = 300


class MentionContext:
    """The context of each mention.

    `_text_starts` and `_text_ends`, the token range of its text, and `_keys`, its name's hash, have the shape
    (mention_count,). The vectors have the shape (mention_count, dimensions).
    """

    def __init__(self, stats: TokenStats, mentions: MentionTable) -> None:
        self._stats = stats
        self._mentions = mentions
        self._text_starts = stats.passages.token_offsets[mentions.text_indices]
        self._text_ends = stats.passages.token_offsets[mentions.text_indices + 1]
        self._keys = hash_phrases(stats.tokens.keys, mentions.tokens.starts, mentions.tokens.ends)
        self._name_vectors = stats.language_stats.get_name_context_vectors(self._keys)
        prefix_sums = compute_prefix_sums(stats.vectors * stats.weights[:, None])
        mention_sums = prefix_sums[mentions.tokens.ends] - prefix_sums[mentions.tokens.starts]
        self._nearby_vectors = normalize_vectors(self._sum_window(prefix_sums, WINDOW_TOKENS))
        self._text_vectors = normalize_vectors(
            prefix_sums[self._text_ends] - prefix_sums[self._text_starts] - mention_sums
        )

    def _sum_window(self, prefix_sums: np.ndarray, window: int) -> np.ndarray:
        """Sum over the `window` tokens on each side of a mention: (token_count + 1, ...) to (mention_count, ...)."""
        token_starts = self._mentions.tokens.starts
        token_ends = self._mentions.tokens.ends
        window_starts = np.maximum(token_starts - window, self._text_starts)
        window_ends = np.minimum(token_ends + window, self._text_ends)
        window_sums = prefix_sums[window_ends] - prefix_sums[window_starts]
        return window_sums - (prefix_sums[token_ends] - prefix_sums[token_starts])

    def build_query(self, mention_index: int) -> ContextQuery:
        """Return the context of one mention, for a `HomonymIndex`."""
        token_start = self._mentions.tokens.starts[mention_index]
        token_end = self._mentions.tokens.ends[mention_index]
        stems = self._stats.stems
        window_start = max(token_start - WINDOW_TOKENS, self._text_starts[mention_index])
        window_end = min(token_end + WINDOW_TOKENS, self._text_ends[mention_index])
        years = np.array(self._parse_years(mention_index), np.uint64)
        terms = np.concatenate([stems[window_start:token_start], stems[token_end:window_end], years])
        return ContextQuery(terms, self._nearby_vectors[mention_index], self._text_vectors[mention_index])

    def _parse_years(self, mention_index: int) -> tuple[int, ...]:
        """Return the life years in the mention, or after it in brackets or after a comma."""
        mentions = self._mentions
        text = self._stats.texts[mentions.text_indices[mention_index]]
        end = mentions.ends[mention_index]
        if text[end : end + 2].lstrip()[:1] in ("(", ","):
            end += _DATE_CHARACTERS
        name_with_dates = text[mentions.starts[mention_index] : end][-_MAX_PARSED_CHARACTERS:]
        return parse_life_years(name_with_dates.partition(")")[0])


def compute_prefix_sums(values: np.ndarray) -> np.ndarray:
    """Return the shape (len(values) + 1, ...), in float64 so that a text's sums do not depend on its batch."""
    return np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0, dtype=float)])
