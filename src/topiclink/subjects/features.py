"""Candidate headings for a batch of records, and the features by which the network scores them.

The names of the features are stored with the network's weights, so they cannot change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from topiclink.arrays import compute_group_max
from topiclink.ml.mlp import Features
from topiclink.ml.sparse import (
    build_from_coordinates,
    compute_row_dot_products,
    count_row_entries,
    get_cells,
    get_row_indices,
    keep_top_k,
    normalize_rows,
)
from topiclink.notation import notations_to_prefixes
from topiclink.records import LabelledRecord
from topiclink.subjects.catalogue import Catalogue, vectorize_records
from topiclink.subjects.headings import (
    DIVISION_COLUMNS,
    SECTION_COLUMNS,
    HeadingVocabulary,
    NameKind,
    build_dewey_matrix,
)
from topiclink.subjects.matching import HeadingMatcher, HeadingMentions, TokenizedRecords

RECORD_BATCH_SIZE = 64

# The number of candidates that each source contributes for a record.
_MAX_MENTIONED_CANDIDATES = 80
_MAX_BROADER_CANDIDATES = 5
_MAX_CANDIDATES_BY_VOTE = {
    "near_votes": 40,
    "regression": 20,
    "profile": 30,
    "title_companions": 15,
    "text_companions": 15,
}


@dataclass(frozen=True)
class HeadingCandidates:
    """(record, heading) pairs, sorted. The indices and each feature have the shape (candidate_count,)."""

    record_indices: np.ndarray
    heading_indices: np.ndarray
    features: Features


@dataclass(frozen=True)
class HeadingFeatureExtractor:
    """In all methods, `record_indices` and `heading_indices` are those of `HeadingCandidates`."""

    matcher: HeadingMatcher
    catalogue: Catalogue

    @property
    def headings(self) -> HeadingVocabulary:
        return self.matcher.headings

    @cached_property
    def _narrower(self) -> csr_array:
        return self.headings.broader.T.tocsr()

    def generate_candidates(self, records: Sequence[LabelledRecord]) -> HeadingCandidates:
        """Return the candidates of `records` with their features. A record's `ddc` is used, if it has any."""
        record_count = len(records)
        heading_count = len(self.headings)
        tokens = TokenizedRecords(records)
        mentions = self.matcher.find_mentions(tokens)
        field_stems = self.matcher.count_stems(tokens)
        vectors = vectorize_records(self.catalogue.vocabulary, records)
        neighbors = self.catalogue.find_neighbors(vectors)
        votes = self.catalogue.compute_votes(vectors, neighbors, mentions.to_matrix(record_count, heading_count))
        name_lengths = np.diff(self.headings.ngram_offsets)[mentions.name_indices] + 1  # In bytes.
        salience = self._compute_salience(mentions, name_lengths, record_count)

        sources = [
            salience,
            self.matcher.find_unordered_matches(field_stems),
            keep_top_k(salience @ self.headings.broader, _MAX_BROADER_CANDIDATES),
            *(keep_top_k(votes[name], count) for name, count in _MAX_CANDIDATES_BY_VOTE.items()),
        ]
        source_keys = [get_row_indices(source) * heading_count + source.indices for source in sources]
        candidate_keys = np.unique(np.concatenate(source_keys))
        record_indices, heading_indices = np.divmod(candidate_keys, heading_count)

        nearest_similarities = compute_group_max(neighbors.data, get_row_indices(neighbors), record_count)
        features = {
            **self._compute_vote_features(votes, salience, record_indices, heading_indices),
            **self.matcher.compute_name_features(tokens, field_stems, record_indices, heading_indices),
            **self._compute_mention_features(mentions, name_lengths, candidate_keys),
            **self._compute_prior_features(heading_indices),
            **self._compute_dewey_features(records, neighbors, salience, record_indices, heading_indices),
            "title_words": np.log1p(tokens.field_lengths[2 * record_indices]),
            "text_words": np.log1p(tokens.field_lengths[2 * record_indices + 1]),
            "nearest_record": nearest_similarities[record_indices],
            "headings_mentioned": np.log1p(count_row_entries(salience)[record_indices]),
            "vocabulary_size": np.full(len(candidate_keys), np.log(heading_count)),
            "narrower_terms": np.log1p(count_row_entries(self._narrower)[heading_indices]),
        }
        return HeadingCandidates(record_indices, heading_indices, features)

    def _compute_salience(self, mentions: HeadingMentions, name_lengths: np.ndarray, record_count: int) -> csr_array:
        """Sum the mentions as (record_count, heading_count). Long, unambiguous names in the title weigh most."""
        weights = name_lengths / 10 * (1 + 2 * mentions.is_in_title) / mentions.homonym_counts
        shape = (record_count, len(self.headings))
        salience = build_from_coordinates(mentions.record_indices, mentions.heading_indices, shape, weights)
        return keep_top_k(salience, _MAX_MENTIONED_CANDIDATES)

    def _compute_vote_features(
        self, votes: dict[str, csr_array], salience: csr_array, record_indices: np.ndarray, heading_indices: np.ndarray
    ) -> Features:
        """Return each candidate's votes and salience, also relative to the best candidate of its record."""
        scores_by_name = {
            **votes,
            "narrower_mentioned": salience @ self.headings.broader,
            "broader_mentioned": salience @ self._narrower,
            "related_mentioned": salience @ self.headings.related,
        }
        features = {
            name: np.sqrt(get_cells(scores, record_indices, heading_indices).clip(min=0))
            for name, scores in scores_by_name.items()
        }
        features["stress"] = np.log1p(get_cells(salience, record_indices, heading_indices))
        for name in (*votes, "stress"):
            record_maxima = compute_group_max(features[name], record_indices, salience.shape[0])[record_indices]
            features[f"best_{name}"] = record_maxima
            features[f"relative_{name}"] = features[name] / (record_maxima + 1e-6)
        return features

    def _compute_mention_features(
        self, mentions: HeadingMentions, name_lengths: np.ndarray, candidate_keys: np.ndarray
    ) -> Features:
        """Aggregate each candidate's mentions. `candidate_keys` are `record_index * heading_count + heading_index`."""
        mention_keys = mentions.record_indices * len(self.headings) + mentions.heading_indices
        is_candidate = np.isin(mention_keys, candidate_keys)
        candidate_indices = np.searchsorted(candidate_keys, mention_keys[is_candidate])
        candidate_count = len(candidate_keys)
        is_outermost = ~mentions.is_nested
        name_kinds = self.headings.name_kinds[mentions.name_indices]
        values_to_maximize = {
            "mentioned": np.ones(len(mention_keys)),
            "in_title": mentions.is_in_title,
            "free_in_title": mentions.is_in_title & is_outermost,
            "exact_in_title": mentions.is_in_title & mentions.is_exact,
            "early_in_title": mentions.is_in_title / np.sqrt(1 + mentions.positions),
            "early_in_text": ~mentions.is_in_title / np.log(3 + mentions.positions),
            "exact": mentions.is_exact,
            "preferred": name_kinds == NameKind.PREFERRED,
            "translated": name_kinds == NameKind.TRANSLATED,
            "mention_words": np.log1p(mentions.word_counts),
            "mention_letters": np.log1p(name_lengths),
            "unambiguous": 1 / mentions.homonym_counts,
        }
        masks_to_count = {
            "mentions": ~mentions.is_in_title,
            "free_mentions": is_outermost,
            "capitalised": mentions.is_capitalized,
        }
        features = {}
        for name, values in values_to_maximize.items():
            candidate_values = values[is_candidate].astype(np.float32)
            features[name] = compute_group_max(candidate_values, candidate_indices, candidate_count)
        for name, mask in masks_to_count.items():
            features[name] = np.log1p(np.bincount(candidate_indices, mask[is_candidate], candidate_count))
        return features

    def _compute_prior_features(self, heading_indices: np.ndarray) -> Features:
        """Return how often the training records have each heading, and the precision and recall of its mentions."""
        statistics = self.catalogue.statistics
        assignment_counts = self.catalogue.assignment_counts[heading_indices]
        features = {
            "assigned": np.log1p(assignment_counts),
            "catalogue_size": np.full(len(heading_indices), np.log1p(len(self.catalogue.records))),
        }
        for field, columns in (("title", heading_indices), ("text", heading_indices + len(self.headings))):
            mention_counts = statistics.mention_counts[columns]
            confirmed_counts = statistics.confirmed_counts[columns]
            features[f"{field}_mentioned"] = np.log1p(mention_counts)
            features[f"{field}_confirmed"] = np.log((confirmed_counts + 0.2) / (mention_counts + 2))
            features[f"{field}_explains"] = (confirmed_counts + 0.5) / (assignment_counts + 1)
        return features

    def _compute_dewey_features(
        self,
        records: Sequence[LabelledRecord],
        neighbors: csr_array,
        salience: csr_array,
        record_indices: np.ndarray,
        heading_indices: np.ndarray,
    ) -> Features:
        """Measure the agreement between the Dewey numbers of a heading and of a record.

        The record's numbers are its explicit ones or, without any, its neighbors'. "usual" compares them with those of
        the heading's training records, and "stated" with the heading's in the KB. "mentioned" compares the heading's
        in the KB with those of the other headings that the record mentions.
        """
        explicit_dewey = build_dewey_matrix([notations_to_prefixes(record.ddc) for record in records]).toarray()
        neighbor_dewey = (normalize_rows(neighbors.power(2)) @ self.catalogue.records.dewey).toarray()
        has_explicit_dewey = explicit_dewey.any(axis=1)
        record_dewey = np.where(has_explicit_dewey[:, None], explicit_dewey, neighbor_dewey)
        kb_dewey = self.headings.dewey
        mentioned_dewey = (salience @ kb_dewey).toarray()
        candidate_salience = get_cells(salience, record_indices, heading_indices)
        total_salience = salience.sum(axis=1)[record_indices] + 1

        def compute_agreement(by_record: np.ndarray, by_heading: csr_array) -> np.ndarray:
            return compute_row_dot_products(by_record, record_indices, by_heading, heading_indices)

        features = {
            "has_dewey": has_explicit_dewey[record_indices],
            "states_dewey": count_row_entries(kb_dewey)[heading_indices] > 0,
        }
        for level, columns in (("division", DIVISION_COLUMNS), ("section", SECTION_COLUMNS)):
            level_mask = np.zeros(SECTION_COLUMNS.stop, np.float32)
            level_mask[columns] = 1
            level_dewey = record_dewey * level_mask
            features[f"usual_{level}"] = np.sqrt(compute_agreement(level_dewey, self.catalogue.heading_dewey))
            features[f"stated_{level}"] = np.sqrt(compute_agreement(level_dewey, kb_dewey))
            self_agreement = candidate_salience * (kb_dewey[heading_indices] @ level_mask)
            other_agreement = compute_agreement(mentioned_dewey * level_mask, kb_dewey) - self_agreement
            features[f"mentioned_{level}"] = np.sqrt(other_agreement.clip(min=0) / total_salience)
        return features
