"""The training records as a searchable index: nearest neighbors, heading centroids and co-occurrence counts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array, vstack

from topiclink.arrays import get_positions_in_groups
from topiclink.batching import batched
from topiclink.ddc.model.features import FeatureVocabulary
from topiclink.ml.sparse import (
    build_from_coordinates,
    compute_row_norms,
    divide_rows,
    get_row_indices,
    keep_top_k,
    normalize_rows,
    replace_values,
)
from topiclink.notation import notations_to_prefixes
from topiclink.progress import track_progress
from topiclink.records import LabelledRecord
from topiclink.subjects.headings import build_dewey_matrix
from topiclink.subjects.matching import HeadingMatcher, TokenizedRecords

_BATCH_SIZE = 256
_MAX_VOCABULARY_SIZE = 500_000
_EMPTY_VOCABULARY = FeatureVocabulary(np.empty(0, np.uint32), np.empty(0, np.float32))
_MAX_RECORD_FEATURES = 200
_MAX_CENTROID_FEATURES = 200
_MAX_CENTROID_QUERY_FEATURES = 100
_MAX_CENTROID_VOTES = 200
_NEIGHBOR_COUNT = 100
_REGRESSION_NEIGHBOR_COUNT = 64
_RIDGE_PENALTY = 0.8
_MAX_COOCCURRING_HEADINGS = 30  # For each mention.
_MAX_COOCCURRENCE_VOTES = 100
_COOCCURRENCE_SMOOTHING = 5


def vectorize_records(vocabulary: FeatureVocabulary, records: Sequence[LabelledRecord]) -> csr_array:
    """Return the Dewey classifier's TF-IDF vectors, of shape (record_count, feature_count), pruned to the largest."""
    feature_count = len(vocabulary.keys)
    if not feature_count or not records:
        return csr_array((len(records), feature_count), dtype=np.float32)

    def vectorize_batch(texts: list[str]) -> csr_array:
        vectors = vocabulary.encode_texts(texts)
        arrays = (vectors.values.astype(np.float32), vectors.columns.astype(np.int32), vectors.offsets.astype(np.int32))
        return keep_top_k(csr_array(arrays, (len(texts), feature_count)), _MAX_RECORD_FEATURES)

    batches = batched((record.full_text for record in records), _BATCH_SIZE)
    return vstack(list(map(vectorize_batch, batches)))


@dataclass(frozen=True)
class RecordMatrices:
    """Binary matrices with a row for each training record.

    Attributes:
        subjects: Shape (record_count, heading_count). The assigned headings.
        dewey: Shape (record_count, 1100). See `build_dewey_matrix`.
        mentions: Shape (record_count, 2 * heading_count). See `HeadingMentions.to_matrix`.
    """

    subjects: csr_array
    dewey: csr_array
    mentions: csr_array

    def __len__(self) -> int:
        return self.subjects.shape[0]

    def __getitem__(self, selection: np.ndarray | slice) -> "RecordMatrices":
        return RecordMatrices(self.subjects[selection], self.dewey[selection], self.mentions[selection])

    @classmethod
    def build(
        cls, records: Sequence[LabelledRecord], heading_indices: Sequence[Collection[int]], matcher: HeadingMatcher
    ) -> "RecordMatrices":
        """`heading_indices` has the assigned headings of each of `records`."""
        heading_count = len(matcher.headings)
        batches = list(batched(records, _BATCH_SIZE))
        mention_blocks = [csr_array((0, 2 * heading_count), dtype=np.float32)]
        for batch in track_progress(batches, "Finding headings", len(batches)):
            mention_blocks.append(matcher.find_mentions(TokenizedRecords(batch)).to_matrix(len(batch), heading_count))
        rows = np.repeat(np.arange(len(records)), list(map(len, heading_indices)))
        columns = np.fromiter(chain.from_iterable(heading_indices), int)
        return cls(
            subjects=build_from_coordinates(rows, columns, (len(records), heading_count)),
            dewey=build_dewey_matrix([notations_to_prefixes(record.ddc) for record in records]),
            mentions=vstack(mention_blocks),
        )


@dataclass(frozen=True)
class CatalogueStatistics:
    """What is precomputed from the training records. A "mention" is a column of `RecordMatrices.mentions`.

    Attributes:
        vectors: Shape (record_count, feature_count).
        postings: The transpose of `vectors`.
        centroids: Shape (feature_count, heading_count). The normalized mean vector of each heading's records.
        mention_counts: Shape (2 * heading_count,). The number of records with each mention.
        confirmed_counts: Shape (2 * heading_count,). How many of those were assigned the mentioned heading.
        cooccurrences: Shape (2 * heading_count, heading_count). The fraction of a mention's records that were assigned
            each heading. It is squared, so that common words count for little.
    """

    STORED_NAMES: ClassVar = {
        "centroids": "profiles",
        "mention_counts": "mentioned",
        "confirmed_counts": "confirmed",
        "cooccurrences": "companions",
    }

    vectors: csr_array
    postings: csr_array
    centroids: csr_array
    mention_counts: np.ndarray
    confirmed_counts: np.ndarray
    cooccurrences: csr_array


@dataclass(frozen=True)
class Catalogue:
    """The training records. A "query" is a record for which headings are suggested."""

    vocabulary: FeatureVocabulary
    records: RecordMatrices
    statistics: CatalogueStatistics

    @classmethod
    def build(cls, records: Sequence[LabelledRecord], matrices: RecordMatrices) -> "Catalogue":
        """Learn a feature vocabulary from `records`, and index them. `matrices` has a row for each."""
        batches = batched((record.full_text for record in records), _BATCH_SIZE)
        vocabulary = FeatureVocabulary.build(batches, _MAX_VOCABULARY_SIZE) if records else _EMPTY_VOCABULARY
        return cls.from_vectors(vocabulary, vectorize_records(vocabulary, records), matrices)

    @classmethod
    def from_vectors(cls, vocabulary: FeatureVocabulary, vectors: csr_array, matrices: RecordMatrices) -> "Catalogue":
        """`vectors` is the result of `vectorize_records` for the rows of `matrices`."""
        heading_sums = keep_top_k(matrices.subjects.T.tocsr() @ vectors, _MAX_CENTROID_FEATURES)
        mention_counts = matrices.mentions.sum(axis=0)
        joint_counts = matrices.mentions.T.tocsr() @ matrices.subjects
        mention_indices = get_row_indices(joint_counts)
        is_confirmed = mention_indices % joint_counts.shape[1] == joint_counts.indices
        top_joint_counts = keep_top_k(joint_counts, _MAX_COOCCURRING_HEADINGS)
        statistics = CatalogueStatistics(
            vectors=vectors,
            postings=vectors.T.tocsr(),
            centroids=divide_rows(heading_sums, compute_row_norms(heading_sums)).T.tocsr(),
            mention_counts=mention_counts,
            confirmed_counts=np.bincount(
                mention_indices[is_confirmed], joint_counts.data[is_confirmed], len(mention_counts)
            ),
            cooccurrences=divide_rows(top_joint_counts, mention_counts + _COOCCURRENCE_SMOOTHING).power(2),
        )
        return cls(vocabulary, matrices, statistics)

    @cached_property
    def assignment_counts(self) -> np.ndarray:
        """Shape (heading_count,). The number of records with each heading."""
        return self.records.subjects.sum(axis=0)

    @cached_property
    def heading_dewey(self) -> csr_array:
        """Shape (heading_count, 1100). The smoothed fraction of a heading's records in each division and section."""
        return divide_rows(self.records.subjects.T.tocsr() @ self.records.dewey, self.assignment_counts + 0.5)

    def find_neighbors(self, queries: csr_array) -> csr_array:
        """Return the similarities of `queries` to their nearest records, of shape (query_count, record_count)."""
        return keep_top_k(queries @ self.statistics.postings, _NEIGHBOR_COUNT)

    def compute_votes(self, queries: csr_array, neighbors: csr_array, mentions: csr_array) -> dict[str, csr_array]:
        """Score headings by several methods.

        Args:
            queries: The result of `vectorize_records`.
            neighbors: The result of `find_neighbors`.
            mentions: The result of `HeadingMentions.to_matrix`.

        Returns:
            Matrices of shape (query_count, heading_count), by feature name.
        """
        subjects = self.records.subjects
        centroid_similarities = keep_top_k(queries, _MAX_CENTROID_QUERY_FEATURES) @ self.statistics.centroids
        votes = {
            "near_votes": normalize_rows(neighbors.power(2)) @ subjects,
            "nearest_votes": normalize_rows(neighbors.power(5)) @ subjects,
            "regression": self._compute_regression_weights(queries, neighbors) @ subjects,
            "profile": keep_top_k(centroid_similarities, _MAX_CENTROID_VOTES),
        }
        is_in_title = mentions.indices < subjects.shape[1]
        for name, mask in (("title_companions", is_in_title), ("text_companions", ~is_in_title)):
            scores = replace_values(mentions, mask) @ self.statistics.cooccurrences
            votes[name] = keep_top_k(scores, _MAX_COOCCURRENCE_VOTES)
        return votes

    def _compute_regression_weights(self, queries: csr_array, neighbors: csr_array) -> csr_array:
        """Approximate each query by a weighted sum of its nearest records, by ridge regression.

        This is equivalent to a locally fitted linear model for each heading. Near-duplicates share their weight.

        Returns:
            Shape (query_count, record_count).
        """
        nearest = keep_top_k(neighbors, _REGRESSION_NEIGHBOR_COUNT)
        grams = self._compute_gram_matrices(queries, nearest)
        penalty = _RIDGE_PENALTY * np.eye(_REGRESSION_NEIGHBOR_COUNT)
        solutions = np.linalg.solve(grams[:, :-1, :-1] + penalty, grams[:, :-1, -1:])
        query_indices = get_row_indices(nearest)
        weights = solutions[query_indices, get_positions_in_groups(query_indices), 0]
        return build_from_coordinates(query_indices, nearest.indices, nearest.shape, weights)

    def _compute_gram_matrices(self, queries: csr_array, nearest: csr_array) -> np.ndarray:
        """Return the dot products within each group of a query's `nearest` records and, last, the query itself.

        The shape is (query_count, group_size, group_size). A group with fewer neighbors is padded with zeros.
        """
        query_count = queries.shape[0]
        group_size = _REGRESSION_NEIGHBOR_COUNT + 1
        neighbor_groups = get_row_indices(nearest)
        group_indices = np.concatenate([neighbor_groups, np.arange(query_count)])
        positions = np.concatenate([get_positions_in_groups(neighbor_groups), np.full(query_count, group_size - 1)])
        order = np.argsort(group_indices, kind="stable")
        vectors = vstack([self.statistics.vectors[nearest.indices], queries])[order]
        group_indices = group_indices[order]
        positions = positions[order]

        # Each group's features are mapped to separate columns, so that one product compares only within groups.
        columns = np.empty_like(vectors.indices)
        column_by_feature = np.empty(vectors.shape[1], vectors.indices.dtype)
        group_offsets = vectors.indptr[nearest.indptr + np.arange(query_count + 1)]
        for start, end in pairwise(group_offsets.tolist()):
            column_by_feature[vectors.indices[start:end]] = np.arange(start, end)
            columns[start:end] = column_by_feature[vectors.indices[start:end]]
        block_diagonal = csr_array((vectors.data, columns, vectors.indptr), (len(group_indices), vectors.nnz))
        products = (block_diagonal @ block_diagonal.T).tocoo()
        grams = np.zeros((query_count, group_size, group_size))
        grams[group_indices[products.row], positions[products.row], positions[products.col]] = products.data
        return grams
