"""String similarity between a name in a text and a name variant of a custom entity."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, Prefix

from topiclink.arrays import compute_group_max, expand_ranges, find_group_members, normalize_vectors, sum_groups
from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.kb.name_variants import NameVariantIndex
from topiclink.ml.mlp import Features
from topiclink.text.hashing import hash_word, to_key_array
from topiclink.text.lemmas import is_in_dictionary, lemmatize_word
from topiclink.text.ngrams import NGrams, extract_ngrams
from topiclink.text.stemming import fold_umlauts, get_stem_hash_step, hash_stems
from topiclink.text.words import fold_word, split_words

_MAX_ALIGNED_WORDS = 12
_INITIAL_SIMILARITY = 0.7  # Of a single letter and a word that starts with it.
# A common prefix within these lengths gives two words a similarity of a tenth of its length.
_MIN_PREFIX_LENGTH = 3
_MAX_PREFIX_LENGTH = 8


class SpellingDifferences(NamedTuple):
    """How a name differs from a variant that has the same stems. All fields are 0 if the stems differ.

    The field names are stored feature names. `..._added` means that the name has it and the variant does not, and
    `..._dropped` the reverse.
    """

    same_stems: float = 0
    identical: float = 0  # Ignoring what separates the words.
    same_letters: float = 0  # Also ignoring case.
    same_but_accents: float = 0
    accents_added: float = 0
    accents_dropped: float = 0
    ending_added: float = 0
    ending_dropped: float = 0
    same_lemmas: float = 0
    other_word: float = 0  # Two dictionary words share a stem but not a lemma.
    capitals_added: float = 0  # A fraction of the words.
    capitals_dropped: float = 0
    acronym_lowered: float = 0  # The variant has a word in capitals that the name does not: `WHO` and `who`.
    punctuation_added: float = 0


# Model files store these names, in which `spelling` means the variant. `NameComparison` explains them.
SIMILARITY_FEATURES = (
    *SpellingDifferences._fields, "cosine", "name_covered", "spelling_covered", "edits", "name_words", "spelling_words",
    "name_words_matched", "spelling_words_matched", "worst_name_word", "worst_spelling_word", "first_words",
    "last_words", "odd_frequency", "odd_proper_share", "odd_first_name", "odd_last_name", "odd_number",
    "missing_frequency", "missing_first_name", "missing_number", "initials", "related_words",
    "spelling_lower", "spelling_upper", "spelling_digits",
)  # fmt: skip


@lru_cache(maxsize=1 << 16)
def compare_spellings(name: str, spelling: str, language: str) -> SpellingDifferences:
    """Compare `name`, from a text, with `spelling`, a name variant of an entity."""
    name_words = split_words(name)
    variant_words = split_words(spelling)
    if hash_stems(name_words, language) != hash_stems(variant_words, language):
        return SpellingDifferences()
    joined_name = "".join(name_words)
    joined_variant = "".join(variant_words)
    if len(name_words) == len(variant_words):
        word_pairs = list(zip(name_words, variant_words, strict=True))
    else:
        word_pairs = [(joined_name, joined_variant)]
    differing_pairs = [(word, variant) for word, variant in word_pairs if word.casefold() != variant.casefold()]
    folded_name = fold_umlauts(joined_name)
    folded_variant = fold_umlauts(joined_variant)
    length_change = len(folded_name) - len(folded_variant)
    accent_change = _count_accents(joined_name) - _count_accents(joined_variant)
    has_same_lemma = [
        lemmatize_word(word, (language,)).lower() == lemmatize_word(variant, (language,)).lower()
        for word, variant in differing_pairs
    ]
    return SpellingDifferences(
        same_stems=1,
        identical=joined_name == joined_variant,
        same_letters=not differing_pairs,
        same_but_accents=folded_name == folded_variant,
        accents_added=accent_change > 0 and not all(has_same_lemma),
        accents_dropped=accent_change < 0,
        ending_added=length_change >= 0 and folded_name != folded_variant,
        ending_dropped=length_change < 0,
        same_lemmas=all(has_same_lemma),
        other_word=any(
            is_in_dictionary(word, language) and is_in_dictionary(variant, language) and not is_same_lemma
            for (word, variant), is_same_lemma in zip(differing_pairs, has_same_lemma, strict=True)
        ),
        capitals_added=sum(word[0].isupper() and variant[0].islower() for word, variant in word_pairs)
        / len(word_pairs),
        capitals_dropped=sum(word[0].islower() and variant[0].isupper() for word, variant in word_pairs)
        / len(word_pairs),
        acronym_lowered=any(
            len(variant) > 1 and variant.isupper() and variant.isalpha() and not word[:2].isupper()
            for word, variant in word_pairs
        ),
        punctuation_added=_count_punctuation(name) > _count_punctuation(spelling),
    )


def _count_accents(text: str) -> int:
    return sum(letter.lower() != fold_word(letter) for letter in text)


def _count_punctuation(name: str) -> int:
    return sum(map(name.count, ',;:()[]"!?/')) + name.count(". ")


class _WordTable:
    """The words of `texts`, concatenated. Arrays have shape (word_count,), except `counts_by_text` (text_count,)."""

    def __init__(
        self, texts: Sequence[str], name_variants: NameVariantIndex, language_stats: LanguageStats, language: str
    ) -> None:
        word_lists = [split_words(text)[:_MAX_ALIGNED_WORDS] or ["-"] for text in texts]
        words = [word for word_list in word_lists for word in word_list]
        self.counts_by_text = np.array(list(map(len, word_lists)))
        self.text_indices = np.repeat(np.arange(len(texts)), self.counts_by_text)
        self.folded = np.array(list(map(fold_umlauts, words)), object)
        self.keys = to_key_array(map(hash_word, words))
        self.stems = to_key_array(get_stem_hash_step(word, language)[0] for word in words)
        self.usage = language_stats.get_word_usage(self.keys, words)
        self.idf = name_variants.get_idf(self.stems.astype(np.uint32))
        self.is_code = np.array([not word.isalpha() for word in words])
        self.is_single_character = np.array([len(word) == 1 for word in words])

    def compare_words(self, left_indices: np.ndarray, right_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the similarity of two words, from 0 to 1, and whether one is the other's initial.

        Both arguments are word indices. All arrays have the shape (comparison_count,).
        """
        left_words = self.folded[left_indices]
        right_words = self.folded[right_indices]
        prefix_lengths = process.cpdist(left_words, right_words, scorer=Prefix.similarity)
        edit_similarities = (process.cpdist(left_words, right_words, scorer=fuzz.ratio) / 100) ** 2
        is_initial = self.is_single_character[left_indices] ^ self.is_single_character[right_indices]
        is_initial &= prefix_lengths > 0
        prefix_similarities = prefix_lengths.clip(max=_MAX_PREFIX_LENGTH) / 10 * (prefix_lengths >= _MIN_PREFIX_LENGTH)
        similarities = np.maximum(edit_similarities, np.where(is_initial, _INITIAL_SIMILARITY, prefix_similarities))
        # Codes, such as `B12` and `B13`, match exactly or not at all.
        has_code = self.is_code[left_indices] | self.is_code[right_indices]
        has_same_stem = self.stems[left_indices] == self.stems[right_indices]
        return np.where(has_same_stem, 1, similarities * ~has_code), is_initial

    def embed_texts(self, language_stats: LanguageStats) -> np.ndarray:
        """Return the normalised weighted sum of each text's word vectors, of shape (text_count, dimensions)."""
        weights = language_stats.get_word_weights(self.usage.total)
        weighted_vectors = language_stats.get_word_vectors(self.keys) * weights[:, None]
        return normalize_vectors(sum_groups(weighted_vectors, self.counts_by_text))


class _Alignment:
    """Summarises how well the words of one side of each pair, the name or the variant, match the other side.

    The arguments have an item for each word of that side, in ascending order of `pair_indices`: its index in `words`,
    and its similarity to the closest word of the other side. The attributes have the shape (pair_count,).

    Attributes:
        log_word_counts: The logarithm of the number of words.
        mean_similarities: The IDF-weighted mean of `similarities`.
        worst_similarities: The minimum of `similarities`.
        worst_words: The index of the word with that minimum. The highest IDF breaks a tie.
        is_inexact: Whether that minimum is less than 1.
        has_unmatched_code: Whether a code or a single character has no similar word.
    """

    def __init__(
        self,
        words: _WordTable,
        pair_indices: np.ndarray,
        word_indices: np.ndarray,
        similarities: np.ndarray,
        pair_count: int,
    ) -> None:
        idf = words.idf[word_indices]
        order = np.lexsort((-idf, similarities, pair_indices))
        worst_indices = order[np.searchsorted(pair_indices, np.arange(pair_count))]
        is_unmatched_code = (words.is_code | words.is_single_character)[word_indices] & (similarities < 0.5)
        self.log_word_counts = np.log(np.bincount(pair_indices))
        self.mean_similarities = np.bincount(pair_indices, similarities * idf) / np.bincount(pair_indices, idf)
        self.worst_similarities = similarities[worst_indices]
        self.worst_words = word_indices[worst_indices]
        self.is_inexact = self.worst_similarities < 1
        self.has_unmatched_code = np.bincount(pair_indices, is_unmatched_code) > 0


class NameComparison:
    """Compares pairs of a name and a variant. `name_ids` and `variant_ids` (pair_count,) are indices into `texts`.

    `cosines` (pair_count,) are the cosine similarities of their IDF-weighted character n-grams.
    """

    def __init__(
        self, texts: Sequence[str], name_ids: np.ndarray, variant_ids: np.ndarray, name_variants: NameVariantIndex
    ) -> None:
        self._texts = texts
        self._name_ids = name_ids
        self._variant_ids = variant_ids
        self._name_variants = name_variants
        self._ngrams = extract_ngrams(texts)
        squared_idf = name_variants.get_idf(self._ngrams.keys) ** 2
        self._squared_norms = np.bincount(self._ngrams.group_indices, squared_idf, len(texts)) + 1e-9

        # Look up each n-gram of a pair's variant among those of its name. The -1 is a sentinel that matches no key.
        pair_indices, ngram_indices = find_group_members(self._ngrams.group_indices, variant_ids)
        query_keys = name_ids[pair_indices] << 32 | self._ngrams.keys[ngram_indices]
        sorted_keys = np.append(self._ngrams.packed_keys, -1)
        is_shared = sorted_keys[np.searchsorted(sorted_keys[:-1], query_keys)] == query_keys
        # Both have the shape (shared_count,), with an item for each n-gram that occurs on both sides of a pair.
        self._shared_pair_indices = pair_indices[is_shared]
        self._shared_ngram_indices = ngram_indices[is_shared]
        self._dot_products = np.bincount(
            self._shared_pair_indices, squared_idf[self._shared_ngram_indices], len(name_ids)
        )
        self.cosines = self._dot_products / np.sqrt(self._squared_norms[name_ids] * self._squared_norms[variant_ids])

    def compute_pooled_coverage(self, pair_indices: np.ndarray, group_indices: np.ndarray) -> np.ndarray:
        """Return the fraction (group_count,) of each group's name that its variants cover together.

        `pair_indices` and their `group_indices` have the shape (member_count,).
        """
        member_indices, shared_indices = find_group_members(self._shared_pair_indices, pair_indices)
        shared_keys = self._ngrams.keys[self._shared_ngram_indices[shared_indices]]
        covered_ngrams = NGrams.from_pairs(group_indices[member_indices], shared_keys)
        member_norms = self._squared_norms[self._name_ids[pair_indices]]
        squared_norms = compute_group_max(member_norms, group_indices, group_indices.max() + 1)
        squared_idf = self._name_variants.get_idf(covered_ngrams.keys) ** 2
        return np.bincount(covered_ngrams.group_indices, squared_idf, len(squared_norms)) / squared_norms

    def extract_features(self, pair_indices: np.ndarray, language_stats: LanguageStats, language: str) -> Features:
        """Return the similarity features, each in the shape of `pair_indices`."""
        name_ids = self._name_ids[pair_indices]
        variant_ids = self._variant_ids[pair_indices]
        variants = np.array(self._texts, object)[variant_ids].tolist()
        lower_texts = np.array([text.lower() for text in self._texts], object)
        return {
            "cosine": self.cosines[pair_indices],
            # The IDF-weighted fraction of one side's n-grams that the other side has too.
            "name_covered": self._dot_products[pair_indices] / self._squared_norms[name_ids],
            "spelling_covered": self._dot_products[pair_indices] / self._squared_norms[variant_ids],
            "edits": np.log1p(process.cpdist(lower_texts[name_ids], lower_texts[variant_ids], scorer=OSA.distance)),
            "spelling_lower": np.array([variant.islower() for variant in variants]),
            "spelling_upper": np.array([variant.isupper() for variant in variants]),
            "spelling_digits": np.array([any(map(str.isdigit, variant)) for variant in variants]),
            **self._extract_alignment_features(name_ids, variant_ids, language_stats, language),
        }

    def _extract_alignment_features(
        self, name_ids: np.ndarray, variant_ids: np.ndarray, language_stats: LanguageStats, language: str
    ) -> Features:
        """Align each word with the most similar word of the other side. Arguments and features: (pair_count,)."""
        pair_count = len(name_ids)
        text_ids, (name_indices, variant_indices) = np.unique([name_ids, variant_ids], return_inverse=True)
        texts = [self._texts[text_id] for text_id in text_ids.tolist()]
        words = _WordTable(texts, self._name_variants, language_stats, language)

        # For each word of each pair's name, and of its variant: the pair's index, and the word's index in `words`.
        name_pairs, name_words = find_group_members(words.text_indices, name_indices)
        variant_pairs, variant_words = find_group_members(words.text_indices, variant_indices)
        # The cross product within each pair, as indices (comparison_count,) into `name_words` and `variant_words`.
        name_positions, variant_positions = expand_ranges(
            np.searchsorted(variant_pairs, name_pairs), words.counts_by_text[variant_indices][name_pairs]
        )
        similarities, is_initial = words.compare_words(name_words[name_positions], variant_words[variant_positions])
        comparison_pairs = name_pairs[name_positions]
        comparison_offsets = np.searchsorted(comparison_pairs, np.arange(pair_count + 1))

        name_similarities = compute_group_max(similarities, name_positions, len(name_words))
        variant_similarities = compute_group_max(similarities, variant_positions, len(variant_words))
        name_alignment = _Alignment(words, name_pairs, name_words, name_similarities, pair_count)
        variant_alignment = _Alignment(words, variant_pairs, variant_words, variant_similarities, pair_count)
        embeddings = words.embed_texts(language_stats)
        return _extract_word_match_features(name_alignment, variant_alignment, words, language_stats) | {
            # The similarity of the two first words, and of the two last words.
            "first_words": similarities[comparison_offsets[:-1]],
            "last_words": similarities[comparison_offsets[1:] - 1],
            # Whether a word of one side is the initial of a word of the other.
            "initials": np.bincount(comparison_pairs, is_initial) > 0,
            # The cosine similarity of the word embeddings.
            "related_words": np.vecdot(embeddings[name_indices], embeddings[variant_indices]),
        }


def _extract_word_match_features(
    name: _Alignment, variant: _Alignment, words: _WordTable, language_stats: LanguageStats
) -> Features:
    """Return the features (pair_count,) that describe each side's alignment."""
    usage = words.usage
    return {
        "name_words": name.log_word_counts,
        "name_words_matched": name.mean_similarities,
        "worst_name_word": name.worst_similarities,
        "spelling_words": variant.log_word_counts,
        "spelling_words_matched": variant.mean_similarities,
        "worst_spelling_word": variant.worst_similarities,
        # `odd_...`: corpus statistics of the name's worst-matched word, or 0 if all its words match.
        "odd_frequency": language_stats.to_log_frequency(usage.total[name.worst_words]) * name.is_inexact,
        "odd_proper_share": usage.proper_noun_fraction[name.worst_words] * name.is_inexact,
        "odd_first_name": usage.first_name_score[name.worst_words] * name.is_inexact,
        "odd_last_name": usage.last_name_score[name.worst_words] * name.is_inexact,
        # `missing_...`: the same for the variant.
        "missing_frequency": language_stats.to_log_frequency(usage.total[variant.worst_words]) * variant.is_inexact,
        "missing_first_name": usage.first_name_score[variant.worst_words] * variant.is_inexact,
        # Whether the name, or the variant, has a code or a single character that the other side lacks.
        "odd_number": name.has_unmatched_code,
        "missing_number": variant.has_unmatched_code,
    }
