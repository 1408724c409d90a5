"""A wiki's categories as a directed acyclic graph (Baumartz 2020, section 4.2.1)."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from topiclink.errors import InputError
from topiclink.ml.sparse import count_row_entries

# The categories that Wikidata's Q1281 links to, in the two languages with a manual mapping.
DEFAULT_ROOTS = ("!Hauptkategorie", "Contents")


@dataclass(frozen=True, slots=True)
class CategoryGraph:
    """Categories and the links to their parents.

    Attributes:
        index_by_name: Each category's index, in the order of the indices.
        parents: Shape (category_count, category_count). `parents[child, parent]` is true for a link.
        depths: Shape (category_count,). The length of the shortest path from a root.
        dropped_link_count: The number of links that were dropped to break cycles.
    """

    index_by_name: dict[str, int]
    parents: csr_array
    depths: np.ndarray
    dropped_link_count: int

    @classmethod
    def build(cls, links: Iterable[tuple[str, str]] = (), *, root: str | None = None) -> "CategoryGraph":
        """Build from (subcategory, parent) names. In a cycle, the links that lead back towards `root` are dropped."""
        arrival_ids: dict[str, int] = {}
        link_ends = array("i", (arrival_ids.setdefault(name, len(arrival_ids)) for link in links for name in link))
        if root is not None and root not in arrival_ids:
            raise InputError(f"The category graph has no {root!r}. Give the root's name without its namespace.")
        # Sorted indices make the result independent of the order of `links`.
        index_by_name = {name: index for index, name in enumerate(sorted(arrival_ids))}
        index_by_arrival = np.array([index_by_name[name] for name in arrival_ids], dtype=np.int32)
        children, parents = index_by_arrival[link_ends].reshape(-1, 2).T
        child_matrix = _build_adjacency_matrix(parents, children, len(index_by_name))
        _, components = connected_components(child_matrix, connection="strong")
        is_outside_cycle = components[children] != components[parents]

        root_names = [root] if root else DEFAULT_ROOTS
        depths = _compute_distances(child_matrix, [index_by_name[name] for name in root_names if name in index_by_name])
        # A category that no root reaches is measured from the strongly connected components without a parent.
        component_ids, first_members = np.unique(components, return_index=True)
        fallback_roots = first_members[~np.isin(component_ids, components[children[is_outside_cycle]])]
        fallback_depths = _compute_distances(child_matrix, list(fallback_roots))
        depths = np.where(np.isfinite(depths), depths, fallback_depths).astype(np.int32)

        wins_tie = (depths[parents] == depths[children]) & (parents < children)
        keep_mask = is_outside_cycle | (depths[parents] < depths[children]) | wins_tie
        parent_matrix = _build_adjacency_matrix(children[keep_mask], parents[keep_mask], len(index_by_name))
        return cls(index_by_name, parent_matrix, depths, int((~keep_mask).sum()))

    def with_categories(self, names: Iterable[str]) -> "CategoryGraph":
        """Return a copy to which the unknown `names` are appended, without links."""
        index_by_name = dict(self.index_by_name)
        for name in names:
            index_by_name.setdefault(name, len(index_by_name))
        category_count = len(index_by_name)
        parents = self.parents.copy()
        parents.resize((category_count, category_count))
        depths = np.pad(self.depths, (0, category_count - len(self.depths)))
        return CategoryGraph(index_by_name, parents, depths, self.dropped_link_count)

    def propagate_labels(self, labels: csr_array, *, max_depth: int | None) -> csr_array:
        """Add to each category the `labels` of its ancestors within `max_depth` links, or of all if that is None.

        `labels` and the Boolean result have the shape (category_count, topic_count).
        """
        result = labels.astype(bool)
        frontier = result
        for _ in range(len(self.index_by_name) if max_depth is None else max_depth):
            frontier = (self.parents @ frontier) > result
            if not frontier.nnz:
                break
            result = result + frontier
        return result

    def inherit_weights(self, weights: csr_array, *, max_depth: int | None, decay: float = 1.0) -> csr_array:
        """Fill each empty row with the mean `weights` of the nearest ancestors, multiplied by `decay` for each link.

        `weights` and the result have the shape (category_count, topic_count).
        """
        result = weights
        frontier = weights
        for _ in range(len(self.index_by_name) if max_depth is None else max_depth):
            parent_counts = self.parents @ (count_row_entries(frontier) > 0).astype(np.float32)
            is_empty = count_row_entries(result) == 0
            factors = np.where(is_empty, decay / np.maximum(parent_counts, 1), 0).astype(np.float32)
            frontier = (self.parents @ frontier).multiply(factors[:, None]).tocsr()
            frontier.eliminate_zeros()
            if not frontier.nnz:
                break
            result = result + frontier
        return result


def _build_adjacency_matrix(sources: np.ndarray, targets: np.ndarray, node_count: int) -> csr_array:
    return csr_array((np.ones(len(sources), dtype=bool), (sources, targets)), shape=(node_count, node_count))


def _compute_distances(adjacency: csr_array, start_nodes: list[int]) -> np.ndarray:
    """Return each node's distance from the nearest of `start_nodes`, or infinity, of shape (node_count,)."""
    if not start_nodes:
        return np.full(adjacency.shape[0], np.inf)
    return dijkstra(adjacency, indices=start_nodes, unweighted=True, min_only=True)
