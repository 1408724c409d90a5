"""The tokens of many texts as one sequence, so that one array operation serves them all."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from topiclink.arrays import counts_to_offsets, expand_ranges, factorize_array, roll_rows, to_code_points
from topiclink.records import Span
from topiclink.text.hashing import hash_word, to_key_array
from topiclink.text.tokens import JOINER, OPENING, STOP, TEXT_SEPARATOR, ConcatenatedTokens

_MAX_INITIAL_LENGTH = 2
_MAX_ABBREVIATION_LENGTH = 3


class TokenSpans(NamedTuple):
    """Ranges of token indices in a `TokenBatch`. `starts` and the exclusive `ends` have the shape (span_count,)."""

    starts: np.ndarray
    ends: np.ndarray

    def take(self, selection: np.ndarray) -> "TokenSpans":
        """Select spans by a mask or by indices."""
        return TokenSpans(self.starts[selection], self.ends[selection])

    def sum_values(self, values: np.ndarray) -> np.ndarray:
        """Sum integer or boolean `values`, of shape (token_count,), over each span."""
        cumulative_sums = counts_to_offsets(values)
        return cumulative_sums[self.ends] - cumulative_sums[self.starts]

    def sum_columns(self, *columns: np.ndarray) -> np.ndarray:
        """Return `sum_values` of each of `columns`, of shape (column_count, span_count)."""
        cumulative_sums = counts_to_offsets(np.concatenate(columns))
        offsets = np.arange(len(columns))[:, None] * len(columns[0])
        return cumulative_sums[offsets + self.ends] - cumulative_sums[offsets + self.starts]

    def get_coverage_mask(self, token_count: int) -> np.ndarray:
        """Return which tokens are in a span, of shape (token_count,)."""
        _, token_indices = expand_ranges(self.starts, self.ends - self.starts)
        return np.bincount(token_indices, minlength=token_count) > 0

    @classmethod
    def concatenate(cls, span_sets: Sequence[tuple[np.ndarray, np.ndarray]]) -> "TokenSpans":
        return cls(*map(np.concatenate, zip(*span_sets, strict=True)))


@cache
def _get_sorted_keys(words: frozenset[str]) -> np.ndarray:
    return np.sort(to_key_array(map(hash_word, words)))


class TokenBatch(ConcatenatedTokens):
    """Token features of `texts`. None of them depends on another text. Arrays have the shape (token_count,)."""

    def __init__(self, texts: Sequence[str]) -> None:
        super().__init__(texts)
        self.texts = texts
        self.lengths = self.ends - self.starts
        self.gaps[self.positions == 0] = OPENING

    @cached_property
    def code_points(self) -> np.ndarray:
        """The characters of the concatenated texts, by offset. Those just outside a text are line breaks."""
        return to_code_points(TEXT_SEPARATOR.join([*self.texts, ""]))

    @cached_property
    def vocabulary(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct keys, and the index of each token's key among them."""
        return factorize_array(self.keys)

    @cached_property
    def term_ids(self) -> np.ndarray:
        """An id that all occurrences of a word in one text share."""
        return self.assign_term_ids(self.keys, self.text_indices)

    @staticmethod
    def assign_term_ids(keys: np.ndarray, text_indices: np.ndarray) -> np.ndarray:
        """Return a dense id for each distinct pair of `keys` and `text_indices`, which have the same shape."""
        return factorize_array(keys + text_indices.astype(np.uint64))[1]

    def is_in_word_set(self, words: frozenset[str]) -> np.ndarray:
        distinct_keys, inverse = self.vocabulary
        set_keys = _get_sorted_keys(words)
        return (set_keys.take(set_keys.searchsorted(distinct_keys), mode="clip") == distinct_keys)[inverse]

    @cached_property
    def punctuation_before(self) -> np.ndarray:
        """The code point of the nearest punctuation in the gap before each token, or of a space."""
        gap_lengths = self.starts - roll_rows(self.ends, 1)
        return self._find_punctuation(self.starts - 1, -1, gap_lengths, self.positions == 0)

    @cached_property
    def punctuation_after(self) -> np.ndarray:
        gap_lengths = roll_rows(self.starts, -1) - self.ends
        return self._find_punctuation(self.ends, 1, gap_lengths, roll_rows(self.positions, -1) == 0)

    def _find_punctuation(
        self, offsets: np.ndarray, direction: int, gap_lengths: np.ndarray, is_text_edge: np.ndarray
    ) -> np.ndarray:
        """Return the characters at `offsets`. A space is skipped in `direction`, unless a token comes after it."""
        skips_space = (self.code_points[offsets] == ord(" ")) & (is_text_edge | (gap_lengths > 1))
        return self.code_points[offsets + direction * skips_space]

    @cached_property
    def sentence_ids(self) -> np.ndarray:
        """The index of each token's sentence, by a heuristic that is faster than `split_sentences`."""
        follows_full_stop = (self.gaps == STOP) & (roll_rows(self.lengths, 1) > _MAX_ABBREVIATION_LENGTH)
        follows_terminator = (self.punctuation_before == ord("\n")) | (roll_rows(self.punctuation_after, 1) == ord("."))
        return (follows_full_stop | ((self.gaps == OPENING) & follows_terminator) | (self.positions == 0)).cumsum()

    @cached_property
    def is_attached(self) -> np.ndarray:
        """Whether a token follows its predecessor as it would in a name: after a space, a hyphen or an initial."""
        follows_initial = (self.gaps == STOP) & (roll_rows(self.lengths, 1) <= _MAX_INITIAL_LENGTH)
        return (self.gaps <= JOINER) | follows_initial

    def find_runs(self, mask: np.ndarray) -> TokenSpans:
        """Return the maximal runs of attached tokens in `mask`."""
        continues_run = mask & roll_rows(mask, 1) & self.is_attached
        (starts,) = (mask & ~continues_run).nonzero()
        (last_indices,) = (mask & ~roll_rows(continues_run, -1)).nonzero()
        return TokenSpans(starts, last_indices + 1)

    def to_token_spans(self, spans: Sequence[Sequence[Span]]) -> TokenSpans:
        """Return the tokens that each character span overlaps. `spans` has a list for each text."""
        offsets = np.fromiter(chain.from_iterable(chain.from_iterable(spans)), np.int64).reshape(-1, 2)
        starts, ends = offsets.T + self.text_offsets[:-1].repeat(list(map(len, spans)))
        first_indices = self.ends.searchsorted(starts, "right")
        return TokenSpans(first_indices, np.maximum(self.starts.searchsorted(ends), first_indices))

    def to_character_spans(self, token_spans: TokenSpans, extra_characters: np.ndarray | int = 0) -> list[list[Span]]:
        """Invert `to_token_spans` for `token_spans` in text order. `extra_characters` extend each span's end."""
        text_indices = self.text_indices[token_spans.starts]
        starts = self.starts[token_spans.starts] - self.text_offsets[text_indices]
        ends = self.ends[token_spans.ends - 1] + extra_characters - self.text_offsets[text_indices]
        spans = list(map(Span, starts.tolist(), ends.tolist()))
        offsets = text_indices.searchsorted(np.arange(len(self.texts) + 1)).tolist()
        return [spans[start:end] for start, end in pairwise(offsets)]
