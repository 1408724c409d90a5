"""Inference of records' topics from their categories, to enlarge a corpus (Baumartz 2020, section 4.2).

`memberships` has the shape (record_count, category_count), a `mapping` (category_count, topic_count), and `labels`
and `scores` (record_count, topic_count).
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from topiclink.ddc.corpus.category_graph import CategoryGraph
from topiclink.ddc.corpus.category_mapping import AutomaticMappingOptions, build_automatic_mapping, read_manual_mapping
from topiclink.ddc.corpus.forest import predict_with_forest
from topiclink.errors import InputError
from topiclink.ml.sparse import (
    build_from_entries,
    build_incidence_matrix,
    count_row_entries,
    drop_below,
    iter_named_rows,
    keep_row_maxima,
    normalize_rows,
)

_MAX_DEPTHS = {"none": 0, "direct": 1, "all": None}


@dataclass(frozen=True, slots=True)
class CorpusExpander:
    """A method for inferring topics, with its settings.

    Attributes:
        level: The level of the inferred topics.
        method: "simple" assigns every topic of a record's categories, "heuristic" lets the categories vote, and
            "forest" trains a random forest on the labelled records.
        mapping: A manual mapping's file, or the automatic one's options. If it is None, a category is mapped to the
            topics of its labelled records.
        subcategories: Which descendants inherit a category's topics.
        threshold: The minimum score of a topic. The "simple" method ignores it.
        cluster: Whether the topics of each main class pool their scores.
        tree_count: The size of the forest.
        graph: The category graph, which is empty by default.
    """

    level: int = 2
    method: Literal["simple", "heuristic", "forest"] = "forest"
    mapping: Path | AutomaticMappingOptions | None = None
    subcategories: Literal["none", "direct", "all"] = "none"
    threshold: float = 0.3
    cluster: bool = False
    tree_count: int = 30
    graph: CategoryGraph = field(default_factory=CategoryGraph.build)

    def infer_topics(self, records: Iterable[tuple[Iterable[str], Sequence[str]]]) -> Iterator[Mapping[str, float]]:
        """Return the scores by topic for each of `records`, which are pairs of category names and known prefixes."""
        topics_by_record = []

        def iter_categories() -> Iterator[Iterable[str]]:
            for categories, prefixes in records:
                topics_by_record.append(tuple(prefix[: self.level] for prefix in prefixes if len(prefix) >= self.level))
                yield categories

        index_by_category = dict(self.graph.index_by_name)
        column_by_topic: dict[str, int] = {}
        memberships = build_incidence_matrix(iter_categories(), index_by_category)
        labels = build_incidence_matrix(topics_by_record, column_by_topic)
        graph = self.graph.with_categories(index_by_category)
        mapping = self._build_mapping(csr_array(memberships.T @ labels), graph, column_by_topic)
        labels.resize((len(topics_by_record), len(column_by_topic)))  # A manual mapping may have added topics.
        topics = list(column_by_topic)

        if self.method == "simple":
            propagated = graph.propagate_labels(mapping, max_depth=_MAX_DEPTHS[self.subcategories])
            scores = normalize_rows(memberships @ propagated.astype(np.float32))
        elif self.method == "heuristic":
            scores = self._select_topics(self._compute_votes(memberships, mapping, graph), topics)
        else:
            if self.mapping or self.subcategories != "none":
                # The forest also learns from the heuristic's labels for the unlabelled records.
                pseudo_labels = drop_below(self._compute_votes(memberships, mapping, graph), self.threshold)
                is_unlabelled = count_row_entries(labels) == 0
                labels = labels + csr_array(pseudo_labels.multiply(is_unlabelled[:, None]))
                labels.eliminate_zeros()
            scores = self._select_topics(predict_with_forest(memberships, labels, tree_count=self.tree_count), topics)
        scores.eliminate_zeros()
        return iter_named_rows(scores, topics)

    def _build_mapping(self, counts: csr_array, graph: CategoryGraph, column_by_topic: dict[str, int]) -> csr_array:
        """`counts`, of the shape of a mapping, has the number of labelled records for each category and topic."""
        if isinstance(self.mapping, Path):
            mapping = read_manual_mapping(self.mapping, graph, column_by_topic, level=self.level)
            if not mapping.nnz:
                raise InputError(
                    f"It maps none of the categories to a topic of level {self.level}. "
                    "Check the language and the level, or give the category graph.",
                    self.mapping,
                )
            return mapping
        if not counts.nnz:
            raise InputError(
                f"No record has both categories and a Dewey number of level {self.level}. "
                "Label some, or use a manual mapping."
            )
        return build_automatic_mapping(counts, graph, column_by_topic, self.mapping) if self.mapping else counts

    def _compute_votes(self, memberships: csr_array, mapping: csr_array, graph: CategoryGraph) -> csr_array:
        """Algorithm 2: each category has one vote, for its topics or those of its nearest mapped ancestors."""
        category_votes = graph.inherit_weights(normalize_rows(mapping), max_depth=_MAX_DEPTHS[self.subcategories])
        return normalize_rows(memberships @ category_votes)

    def _select_topics(self, scores: csr_array, topics: list[str]) -> csr_array:
        return drop_below(_pool_main_classes(scores, topics) if self.cluster else scores, self.threshold)


def _pool_main_classes(scores: csr_array, topics: list[str]) -> csr_array:
    """Give the sum of each main class's scores to its best topic. `topics` names the columns."""
    main_classes = np.array([int(topic[0]) for topic in topics])
    pooled = build_from_entries((), scores.shape)
    for main_class in np.unique(main_classes):
        class_scores = csr_array(scores.multiply((main_classes == main_class)[None, :]))
        class_scores.eliminate_zeros()
        pooled += csr_array(keep_row_maxima(class_scores).sign().multiply(class_scores.sum(axis=1)[:, None]))
    return pooled
