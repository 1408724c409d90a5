"""The tree of the topics that a model knows, mapped to the columns of its score matrices."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from topiclink.notation import LEVELS


def include_ancestors(prefixes: Iterable[str]) -> set[str]:
    """Return `prefixes` together with all their ancestors: "523" gives "5", "52" and "523"."""
    return {prefix[:level] for prefix in prefixes for level in LEVELS}


class Taxonomy:
    """Topics in column order: first the classes, then the divisions, then the sections.

    Attributes:
        topics: The digit prefix of each column.
        column_by_topic: The inverse of `topics`.
        parent_columns: Shape (topic_count,). The column of each topic's parent. A class is its own parent.
        level_slices: The columns of each level.
        levels: The levels that have at least one topic.
    """

    def __init__(self, prefixes: Iterable[str]) -> None:
        self.topics = sorted(include_ancestors(prefixes), key=lambda prefix: (len(prefix), prefix))
        self.column_by_topic = {prefix: column for column, prefix in enumerate(self.topics)}
        self.parent_columns = np.array([self.column_by_topic[prefix[:-1] or prefix] for prefix in self.topics])
        offsets = np.searchsorted([len(prefix) for prefix in self.topics], [*LEVELS, LEVELS[-1] + 1]).tolist()
        self.level_slices = {level: slice(offsets[level - 1], offsets[level]) for level in LEVELS}
        self.levels = [level for level in LEVELS if offsets[level - 1] < offsets[level]]

    @cached_property
    def ancestor_matrix(self) -> np.ndarray:
        """Shape (topic_count, topic_count). Cell [i, j] is true if topic j is topic i or one of its ancestors."""
        matrix = np.eye(len(self.topics), dtype=bool)
        rows = np.arange(len(self.topics))
        matrix[rows, self.parent_columns] = True
        matrix[rows, self.parent_columns[self.parent_columns]] = True
        return matrix

    def encode_targets(self, prefixes_by_record: Sequence[Sequence[str]]) -> np.ndarray:
        """Return the training targets, of shape (record_count, topic_count).

        A target is 1 for a record's topics and their ancestors, 0 (unknown) for their descendants, and -1 otherwise.
        """
        columns = self.column_by_topic
        targets = np.full((len(prefixes_by_record), len(self.topics)), -1, np.float32)
        for row, prefixes in zip(targets, prefixes_by_record, strict=True):
            for prefix in prefixes:
                if len(prefix) < LEVELS[-1] and prefix in columns:
                    row[self.ancestor_matrix[:, columns[prefix]]] = 0
            row[[columns[topic] for topic in include_ancestors(prefixes) if topic in columns]] = 1
        return targets
