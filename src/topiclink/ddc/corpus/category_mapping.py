"""Mappings from categories to topics (Baumartz 2020, section 4.2.1).

A mapping is a matrix of shape (category_count, topic_count). Its rows are the indices of a `CategoryGraph`, and
`column_by_topic` gives its columns.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from topiclink.arrays import get_positions_in_groups
from topiclink.ddc.corpus.category_graph import CategoryGraph
from topiclink.formats.tables.reading import read_valid_rows
from topiclink.ml.sparse import build_from_entries, drop_below, keep_row_maxima
from topiclink.notation import notation_to_prefix
from topiclink.text.words import normalize_name

_STOP_WORDS = frozenset(
    "a and by for general in its of on other the allgemein allgemeine andere das der die im nach und von".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class AutomaticMappingOptions:
    """The options of the thesis's algorithm 1.

    Attributes:
        min_records: The minimum number of labelled records for a pair of a category and a topic.
        keep_empty: Whether to waive `min_records` for a topic that would have no category.
        parent_layers: How many layers of parent categories to add.
        skip_top: Parents at a depth below this are never added.
        names: The names of topics, by digit prefix at any level.
        name_boost: The relative gain in count for a category that has exactly a topic's name.
        unique: Whether a category is mapped to only one topic.
        limit: Which of a topic's categories to keep: all, the `per_topic` most frequent ("count") or shallowest
            ("depth"), or those that reach the topic's "mean" count or the "overall-mean".
    """

    min_records: int = 2
    keep_empty: bool = True
    parent_layers: int = 0
    skip_top: int = 3
    names: Mapping[str, str] = field(default_factory=dict)
    name_boost: float = 2.0
    unique: bool = True
    limit: Literal["none", "count", "depth", "mean", "overall-mean"] = "none"
    per_topic: int = 50


def get_builtin_mapping_path(language: str) -> Path | None:
    return Path(__file__).with_name("data") / f"categories-{language}.tsv" if language in ("de", "en") else None


def read_manual_mapping(path: Path, graph: CategoryGraph, column_by_topic: dict[str, int], *, level: int) -> csr_array:
    """Read a table with the columns "ddc" and "categories". New topics are added to `column_by_topic`.

    `{Name}` means the subcategories of Name, except those that the table lists explicitly for any topic.
    """
    pairs: set[tuple[int, str]] = set()
    parent_pairs: set[tuple[int, str]] = set()
    for row in read_valid_rows(path, required=("ddc", "categories")):
        number = row.get_text("ddc")
        prefix = notation_to_prefix(number)
        if not prefix:
            raise row.create_error(f"{number[:30]!r} is no Dewey number. Give three digits or more, as in 004 or 520.")
        if len(prefix) < level:
            continue
        for entry in row.get_list("categories"):
            is_parent = entry.startswith("{") and entry.endswith("}")
            name = entry[1:-1].strip() if is_parent else entry
            category = graph.index_by_name.get(name, graph.index_by_name.get(name.replace("_", " ")))
            if category is not None:
                (parent_pairs if is_parent else pairs).add((category, prefix[:level]))
    explicit_categories = {category for category, _ in pairs}
    for parent, topic in parent_pairs:
        children = graph.parents[:, [parent]].nonzero()[0].tolist()
        pairs |= {(child, topic) for child in children if child not in explicit_categories}
    entries = [(row, column_by_topic.setdefault(topic, len(column_by_topic)), 1.0) for row, topic in sorted(pairs)]
    return build_from_entries(entries, (len(graph.index_by_name), len(column_by_topic)))


def build_automatic_mapping(
    counts: csr_array, graph: CategoryGraph, column_by_topic: dict[str, int], options: AutomaticMappingOptions
) -> csr_array:
    """Derive a mapping from `counts`, the labelled records of each category and topic, which has the same shape."""
    mapping = drop_below(counts, options.min_records)
    if options.keep_empty:
        is_empty_topic = mapping.sum(axis=0) == 0
        mapping = mapping + csr_array(counts.multiply(is_empty_topic[None, :]))
    is_deep_enough = graph.depths >= options.skip_top
    layer = mapping
    for _ in range(options.parent_layers):
        layer = csr_array((graph.parents.T @ layer).multiply(is_deep_enough[:, None]))
        mapping = mapping + layer
    mapping = _boost_similar_names(mapping, graph, column_by_topic, options)
    if options.unique:
        mapping = _assign_unique_topics(mapping)
    return _limit_categories(mapping, graph, options)


def _boost_similar_names(
    counts: csr_array, graph: CategoryGraph, column_by_topic: dict[str, int], options: AutomaticMappingOptions
) -> csr_array:
    """Raise each count by the Jaccard similarity of the category's name to that of the topic or of a subtopic."""
    names_by_column = defaultdict(list)
    for prefix, name in options.names.items():
        for level in range(1, len(prefix) + 1):
            names_by_column[column_by_topic.get(prefix[:level])].append(_get_content_words(name))
    cells = counts.tocoo(copy=True)
    category_names = list(graph.index_by_name)
    for cell_index, (row, column) in enumerate(zip(cells.row.tolist(), cells.col.tolist(), strict=True)):
        if column in names_by_column and (words := _get_content_words(category_names[row])):
            similarity = max(len(words & name) / len(words | name) for name in names_by_column[column])
            cells.data[cell_index] *= 1 + options.name_boost * similarity
    return cells.tocsr()


def _get_content_words(name: str) -> set[str]:
    return set(normalize_name(name).split()) - _STOP_WORDS


def _assign_unique_topics(counts: csr_array) -> csr_array:
    """Map each category to its most frequent topic. A topic without any takes its best from a topic with several."""
    maxima = keep_row_maxima(counts).tocoo()
    assignments = {row: (column, count) for row, column, count in zip(maxima.row, maxima.col, maxima.data, strict=True)}
    category_counts = np.bincount(maxima.col, minlength=counts.shape[1])
    by_column = counts.tocsc()
    for column in np.flatnonzero(category_counts == 0):
        entries = slice(by_column.indptr[column], by_column.indptr[column + 1])
        for count, row in sorted(zip(by_column.data[entries], by_column.indices[entries], strict=True), reverse=True):
            current_column, _ = assignments[row]
            if count and category_counts[current_column] > 1:
                category_counts[current_column] -= 1
                assignments[row] = column, count
                break
    return build_from_entries(((row, column, count) for row, (column, count) in assignments.items()), counts.shape)


def _limit_categories(counts: csr_array, graph: CategoryGraph, options: AutomaticMappingOptions) -> csr_array:
    counts.eliminate_zeros()
    if options.limit == "none" or not counts.nnz:
        return counts
    cells = counts.tocoo()
    if options.limit == "overall-mean":
        selection = cells.data >= cells.data.mean()
    elif options.limit == "mean":
        topic_sizes = np.bincount(cells.col)[cells.col]
        topic_sums = np.bincount(cells.col, cells.data)[cells.col]
        selection = cells.data * topic_sizes >= topic_sums
    else:
        depths = graph.depths[cells.row] if options.limit == "depth" else np.zeros_like(cells.row)
        order = np.lexsort((-cells.data, depths, cells.col))
        selection = order[get_positions_in_groups(cells.col[order]) < options.per_topic]
    return csr_array((cells.data[selection], (cells.row[selection], cells.col[selection])), shape=counts.shape)
