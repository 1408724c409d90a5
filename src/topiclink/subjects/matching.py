"""Lexical matching of headings in records: as a phrase, as a bag of stems, inside compounds and by n-grams.

A record has two fields. In a batch, field `2 * i` is the title of record i, and field `2 * i + 1` is its text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from topiclink.arrays import compute_group_max, expand_ranges
from topiclink.ddc.model.features import MAX_TEXT_LENGTH
from topiclink.ml.mlp import Features
from topiclink.ml.sparse import (
    build_from_coordinates,
    get_cells,
    get_row_indices,
    keep_top_k,
    normalize_rows,
    replace_values,
)
from topiclink.records import LabelledRecord
from topiclink.subjects.headings import HeadingVocabulary, NameKind
from topiclink.subjects.word_forms import NGRAM_KEY_COUNT, analyze_word, hash_ngrams, strip_inflection
from topiclink.text.hashing import iterate_phrases, to_key_array
from topiclink.text.words import split_words

_MAX_TITLE_WORDS = 40  # In a record without a title, a longer first line is no title.
_MAX_HOMONYMS = 20
_MAX_COMPARED_NAMES = 12  # For each heading.
_MAX_UNORDERED_MATCHES = 40
_MIN_COMPOUND_PART_LENGTH = 4
_MAX_COMPOUND_LENGTH = 39
_COMPOUND_PART_WEIGHT = 0.6  # A whole word has the weight 1.
_TITLE_STEM_WEIGHT = 3
_FULL_COVERAGE = 0.99  # 1, with a tolerance for rounding.


class TokenizedRecords:
    """The words of a batch of records.

    Attributes:
        words: The words of all fields, concatenated.
        field_lengths: Shape (2 * record_count,). The number of words in each field.
        field_indices: Shape (word_count,). Each word's field.
        positions: Shape (word_count,). Each word's index within its field.
    """

    def __init__(self, records: Sequence[LabelledRecord]) -> None:
        self.record_count = len(records)
        field_texts = chain.from_iterable(map(_split_title_and_text, records))
        fields = [list(map(analyze_word, split_words(text))) for text in field_texts]
        self.words = list(chain.from_iterable(fields))
        self.field_lengths = np.array(list(map(len, fields)))
        self.field_indices, self.positions = expand_ranges(np.zeros_like(self.field_lengths), self.field_lengths)
        self._folded_fields = [" ".join([word.folded for word in field]) for field in fields]

    @cached_property
    def ngram_flags(self) -> np.ndarray:
        """Shape (record_count, `NGRAM_KEY_COUNT`). Bit 0 marks an n-gram of the title, and bit 1 one of the text."""
        is_present = np.zeros((2 * self.record_count, NGRAM_KEY_COUNT), np.uint8)
        is_present[hash_ngrams(self._folded_fields)] = 1
        return is_present[::2] | is_present[1::2] * np.uint8(2)


def _split_title_and_text(record: LabelledRecord) -> tuple[str, str]:
    full_text = record.full_text[:MAX_TEXT_LENGTH].strip()
    first_line, _, remainder = full_text.partition("\n")
    if record.title or len(first_line.split()) <= _MAX_TITLE_WORDS:
        return first_line, remainder
    return "", full_text


@dataclass(frozen=True)
class HeadingMentions:
    """The occurrences of a name's stems in sequence. Every array has the shape (mention_count,).

    Attributes:
        positions: The index of the first word within its field.
        is_exact: Whether the words also match without stemming.
        is_nested: Whether the first and the last word are both part of longer mentions.
        is_capitalized: Whether the last word is.
        homonym_counts: The number of names with the same stems, including this one.
    """

    record_indices: np.ndarray
    heading_indices: np.ndarray
    name_indices: np.ndarray
    is_in_title: np.ndarray
    positions: np.ndarray
    word_counts: np.ndarray
    is_exact: np.ndarray
    is_nested: np.ndarray
    is_capitalized: np.ndarray
    homonym_counts: np.ndarray

    def to_matrix(self, record_count: int, heading_count: int) -> csr_array:
        """Return a binary matrix of shape (record_count, 2 * heading_count): title mentions, then text mentions."""
        columns = self.heading_indices + heading_count * ~self.is_in_title
        return build_from_coordinates(self.record_indices, columns, (record_count, 2 * heading_count)).sign()


class HeadingMatcher:
    """Lookup structures for the names in a `HeadingVocabulary`."""

    def __init__(self, headings: HeadingVocabulary) -> None:
        self.headings = headings
        self._names_in_key_order = np.argsort(headings.stem_keys, kind="stable")
        self._sorted_keys = headings.stem_keys[self._names_in_key_order]
        stem_list = headings.stem_text.tobytes().decode().split("\n")
        self._index_by_stem = {stem: index for index, stem in enumerate(stem_list)}
        self._get_stem_codes = lru_cache(1 << 17)(self._compute_stem_codes)

        stems = headings.stems
        name_count, stem_count = stems.shape
        self._stem_frequencies = np.bincount(stems.indices, minlength=stem_count)
        idf = replace_values(stems, np.log(1 + (name_count + 1) / self._stem_frequencies[stems.indices]))
        self._stem_weights = normalize_rows(idf)
        # The inverted index lists a name only under its rarest stem.
        rarest_entries = np.lexsort((-idf.data, get_row_indices(idf)))[idf.indptr[:-1]]
        self._rarest_stems = stems.indices[rarest_entries]
        self._inverted_index = build_from_coordinates(
            self._rarest_stems, np.arange(name_count), (stem_count, name_count)
        )

    def find_mentions(self, tokens: TokenizedRecords) -> HeadingMentions:
        """Find all phrases whose stems are those of a name, including overlapping ones."""
        starts, word_counts, name_indices, homonym_counts = self._match_phrases(tokens)
        ends = starts + word_counts
        key_sums = np.append(np.uint64(0), to_key_array(word.exact_key for word in tokens.words).cumsum())
        # By word, the length of the longest mention that covers it.
        max_lengths = np.zeros(len(tokens.words), word_counts.dtype)
        mention_indices, word_indices = expand_ranges(starts, word_counts)
        np.maximum.at(max_lengths, word_indices, word_counts[mention_indices])
        return HeadingMentions(
            record_indices=tokens.field_indices[starts] // 2,
            heading_indices=self.headings.name_headings[name_indices],
            name_indices=name_indices,
            is_in_title=tokens.field_indices[starts] % 2 == 0,
            positions=tokens.positions[starts],
            word_counts=word_counts,
            is_exact=key_sums[ends] - key_sums[starts] == self.headings.exact_key_sums[name_indices],
            is_nested=np.minimum(max_lengths[starts], max_lengths[ends - 1]) > word_counts,
            is_capitalized=np.array([word.is_capitalized for word in tokens.words], bool)[ends - 1],
            homonym_counts=homonym_counts,
        )

    def _match_phrases(self, tokens: TokenizedRecords) -> list[np.ndarray]:
        """Return each match's first word index, word count, name index and homonym count."""
        stem_keys = to_key_array(word.stem_key for word in tokens.words)
        matches_by_length = []
        for length, starts, keys in iterate_phrases(stem_keys, self._is_name_prefix):
            key_starts = np.searchsorted(self._sorted_keys, keys, "left")
            key_ends = np.searchsorted(self._sorted_keys, keys, "right")
            is_in_one_field = tokens.field_indices[starts] == tokens.field_indices[starts + length - 1]
            name_counts = (key_ends - key_starts) * is_in_one_field
            phrase_indices, key_indices = expand_ranges(key_starts, name_counts.clip(max=_MAX_HOMONYMS))
            lengths = np.full(len(phrase_indices), length)
            name_indices = self._names_in_key_order[key_indices]
            matches_by_length.append((starts[phrase_indices], lengths, name_indices, name_counts[phrase_indices]))
        return [np.concatenate(column) for column in zip(*matches_by_length, strict=True)]

    def _is_name_prefix(self, keys: np.ndarray) -> np.ndarray:
        prefix_keys = self.headings.prefix_keys
        return np.searchsorted(prefix_keys, keys, "right") > np.searchsorted(prefix_keys, keys)

    def count_stems(self, tokens: TokenizedRecords) -> csr_array:
        """Count the vocabulary's stems in each field, of shape (2 * record_count, stem_count), with compound parts."""
        codes_by_word = [self._get_stem_codes(word.folded) for word in tokens.words]
        field_indices = np.repeat(tokens.field_indices, list(map(len, codes_by_word)))
        codes = np.fromiter(chain.from_iterable(codes_by_word), np.int32)
        is_compound_part = codes < 0
        stem_indices = np.where(is_compound_part, ~codes, codes)
        weights = np.where(is_compound_part, _COMPOUND_PART_WEIGHT, 1)
        shape = (2 * tokens.record_count, self.headings.stems.shape[1])
        return build_from_coordinates(field_indices, stem_indices, shape, weights)

    def _compute_stem_codes(self, folded_word: str) -> tuple[int, ...]:
        """Return the index of the word's stem, and `~index` for the longest stems that are its prefix and suffix."""
        indices = self._index_by_stem
        stem = strip_inflection(folded_word)
        codes = [indices[stem]] if stem in indices else []
        if len(folded_word) <= _MAX_COMPOUND_LENGTH:
            for end in range(len(folded_word) - _MIN_COMPOUND_PART_LENGTH, _MIN_COMPOUND_PART_LENGTH - 1, -1):
                if folded_word[:end] in indices:
                    codes.append(~indices[folded_word[:end]])
                    break
            for start in range(_MIN_COMPOUND_PART_LENGTH, len(stem) - _MIN_COMPOUND_PART_LENGTH + 1):
                if stem[start:] in indices:
                    codes.append(~indices[stem[start:]])
                    break
        return tuple(codes)

    def find_unordered_matches(self, field_stems: csr_array) -> csr_array:
        """Score the headings with a name whose stems all occur in a record, in any order.

        Args:
            field_stems: The result of `count_stems`.

        Returns:
            Shape (record_count, heading_count). Long names, and stems in the title, score highest.
        """
        record_stems = field_stems[::2] * _TITLE_STEM_WEIGHT + field_stems[1::2]
        candidates = record_stems @ self._inverted_index
        record_indices = get_row_indices(candidates)
        name_indices = candidates.indices
        is_complete = self._compute_stem_coverage(record_stems.sign(), record_indices, name_indices) > _FULL_COVERAGE
        scores = candidates.data * np.diff(self.headings.ngram_offsets)[name_indices]
        heading_indices = self.headings.name_headings[name_indices[is_complete]]
        shape = (record_stems.shape[0], len(self.headings))
        matches = build_from_coordinates(record_indices[is_complete], heading_indices, shape, scores[is_complete])
        return keep_top_k(matches, _MAX_UNORDERED_MATCHES)

    def _compute_stem_coverage(self, stem_counts: csr_array, rows: np.ndarray, name_indices: np.ndarray) -> np.ndarray:
        """For each pair of a row of `stem_counts` and a name, return the IDF-weighted fraction of the name's stems."""
        weights = self._stem_weights[name_indices]
        pair_indices = get_row_indices(weights)
        presence = get_cells(stem_counts, rows[pair_indices], weights.indices).clip(max=1)
        return np.bincount(pair_indices, weights.data * presence, len(name_indices))

    def compute_name_features(
        self, tokens: TokenizedRecords, field_stems: csr_array, record_indices: np.ndarray, heading_indices: np.ndarray
    ) -> Features:
        """Measure how much of a heading's name a record contains. Each feature is the maximum over the names.

        `field_stems` is the result of `count_stems`. The indices and the features have the shape (candidate_count,).
        """
        headings = self.headings
        name_counts = np.diff(headings.name_offsets)[heading_indices]
        candidate_indices, name_indices = expand_ranges(
            headings.name_offsets[heading_indices], name_counts.clip(max=_MAX_COMPARED_NAMES)
        )
        # These have an element for each pair of a candidate and one of its names.
        pair_records = record_indices[candidate_indices]
        is_preferred = headings.name_kinds[name_indices] == NameKind.PREFERRED
        rarest_stems = self._rarest_stems[name_indices]
        ngram_counts = headings.ngram_offsets[name_indices + 1] - headings.ngram_offsets[name_indices]

        pair_indices, ngram_indices = expand_ranges(headings.ngram_offsets[name_indices], ngram_counts)
        flags = tokens.ngram_flags[pair_records[pair_indices], headings.ngram_keys[ngram_indices]]
        title_ngram_counts = np.bincount(pair_indices, flags & 1, len(name_indices))
        record_ngram_fractions = np.bincount(pair_indices, flags > 0, len(name_indices)) / (ngram_counts + 1)
        record_stems = field_stems[::2] + field_stems[1::2]
        pair_features = {
            "title_stems": self._compute_stem_coverage(field_stems, 2 * pair_records, name_indices),
            "record_stems": self._compute_stem_coverage(record_stems, pair_records, name_indices),
            "rarest_stem": np.log1p(get_cells(record_stems, pair_records, rarest_stems)),
            "title_runs": title_ngram_counts / (ngram_counts + 1),
            "record_runs": record_ngram_fractions,
            "preferred_runs": record_ngram_fractions * is_preferred,
            # The fraction of the title that the name covers, at about six n-grams a word.
            "title_share": title_ngram_counts / (6 * tokens.field_lengths[2 * pair_records] + 6),
            "name_letters": np.log1p(ngram_counts) * is_preferred,
            "stem_uses": np.log(self._stem_frequencies[rarest_stems]) * is_preferred,
        }
        features = {
            name: compute_group_max(values, candidate_indices, len(heading_indices))
            for name, values in pair_features.items()
        }
        return features | {"names": np.log1p(name_counts)}
