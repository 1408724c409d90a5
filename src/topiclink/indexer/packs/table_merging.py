"""Merges a built table with its overlays, as though the edits had been part of the build.

Each method implements one table layout of `kb.schema`, and yields batches of columns for `write_table`. `layers` are
the built table followed by the table of the same name in each overlay that has one. No hidden record is in the output.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from topiclink.indexer.job import split_into_batches
from topiclink.kb.kb import KB
from topiclink.kb.overlay import RowTableView, find_ids, get_visible_mask
from topiclink.storage.tables import Table
from topiclink.text.hashing import hash_batch_prefixes
from topiclink.text.tokens import ConcatenatedTokens

_BATCH_SIZE = 100_000

Batch = dict[str, Any]
"""Consecutive records of a table, as a sequence of values for each column name."""


class TableMerger:
    """Merges the tables of a KB that has overlays.

    Attributes:
        remaining_rows: The rows of the entities that are not removed, ascending, of shape (entity_count,). An entity's
            index in this array is its row in the merged tables.
    """

    def __init__(self, kb: KB) -> None:
        self._kb = kb
        layer_rows = [np.arange(kb.metadata.entities), *(overlay.rows for overlay in kb.overlays)]
        visible_rows = [rows[get_visible_mask(rows, kb.overlays[depth:])] for depth, rows in enumerate(layer_rows)]
        self.remaining_rows = np.unique(np.concatenate(visible_rows))

    def merge_by_row(self, name: str, base: Table) -> Iterator[Batch]:
        """Merge a table with one record for each entity, at the position of its row."""
        view = RowTableView(name, base, [overlay for overlay in self._kb.overlays if name in overlay])
        for rows in split_into_batches(self.remaining_rows, _BATCH_SIZE):
            yield dict(zip(base.schema, view.take(rows, *base.schema), strict=True))

    def merge_by_entity(self, name: str, base: Table, row_column: str) -> Iterator[Batch]:
        """Merge a table that is sorted by `key`, and whose `row_column` has the entity that a record belongs to.

        Among records with the same key, those of newer layers come first, as they do for a reader. If the overlays lack
        the table, an updated entity keeps its built records, and only those of removed entities are dropped.
        """
        layers = self._get_layers(name, base)
        if len(layers) > 1:
            overlays = self._kb.overlays
            keep_masks = [get_visible_mask(layer[row_column], overlays[depth:]) for depth, layer in enumerate(layers)]
        else:
            keep_masks = [np.isin(base[row_column], self.remaining_rows)]
        newest_first = layers[::-1]
        keep_mask = np.concatenate(keep_masks[::-1])
        order = np.argsort(np.concatenate([layer["key"] for layer in newest_first]), kind="stable")
        for batch in _take_records(newest_first, order[keep_mask[order]]):
            yield batch | {row_column: np.searchsorted(self.remaining_rows, batch[row_column])}

    def merge_ids(self, name: str, base: Table) -> Iterator[Batch]:
        """Merge the table of ids, in which the ids and titles of a superseded entity lead to its successor."""
        all_keys = np.unique(np.concatenate([layer["key"] for layer in self._get_layers(name, base)]))
        for keys in split_into_batches(all_keys, _BATCH_SIZE):
            key_indices, rows, kinds = find_ids(base, self._kb.overlays, keys)
            key_indices, kinds, rows = np.unique([key_indices, kinds, rows], axis=1)
            yield {"key": keys[key_indices], "row": np.searchsorted(self.remaining_rows, rows), "kind": kinds}

    def merge_by_hash(self, name: str, base: Table, *, from_running_text: bool) -> Iterator[Batch]:
        """Merge a table with one record for each hash in `key`, by keeping the newest.

        The hashes of names and words that only hidden records had are dropped. A table that is `from_running_text`
        keeps them if the KB has linked text, since its counts then belong to that text and not to an entity.
        """
        newest_first = self._get_layers(name, base)[::-1]
        keys, positions = np.unique(np.concatenate([layer["key"] for layer in newest_first]), return_index=True)
        if not (from_running_text and self._kb.metadata.links):
            positions = positions[~np.isin(keys, self._obsolete_hashes)]
        for batch in _take_records(newest_first, positions):
            if "flags" in batch:  # A record without flags is a tombstone: the phrase is no longer an alias.
                batch = {column: values[batch["flags"] > 0] for column, values in batch.items()}
            yield batch

    def merge_counts(self, name: str, base: Table) -> Iterator[Batch]:
        """Merge a table in which each overlay has its difference to the column `count`. Only positive totals remain."""
        layers = self._get_layers(name, base)
        key_columns = [column for column in base.schema if column != "count"]
        totals: Counter[tuple] = Counter()
        for batch in _take_records(layers, np.arange(sum(layer.row_count for layer in layers))):
            for count, *key in zip(batch["count"], *(batch[column] for column in key_columns), strict=True):
                totals[tuple(key)] += count
        for values, count in totals.items():
            if count > 0:
                yield {"count": [count], **{column: [value] for column, value in zip(key_columns, values, strict=True)}}

    def _get_layers(self, name: str, base: Table) -> list[Table]:
        return [base, *(overlay[name] for overlay in self._kb.overlays if name in overlay)]

    @cached_property
    def _obsolete_hashes(self) -> np.ndarray:
        """The hashes of the names and words that hidden records had, and no remaining entity has."""
        hidden_hashes = [
            _hash_entity_phrases(self._kb.truncate_overlays(depth), overlay["hidden"]["key"].astype(np.int64))
            for depth, overlay in enumerate(self._kb.overlays)
        ]
        hashes = np.concatenate(hidden_hashes)
        if len(hashes):
            for rows in split_into_batches(self.remaining_rows, _BATCH_SIZE):
                hashes = np.setdiff1d(hashes, _hash_entity_phrases(self._kb, rows))
        return hashes


def _hash_entity_phrases(kb: KB, rows: np.ndarray) -> np.ndarray:
    """Return the hashes of the entities' names, of their prefixes, and of each word of the names and descriptions."""
    names = ConcatenatedTokens(kb.names.find(rows, "text")[1].tolist())
    descriptions = ConcatenatedTokens(kb.columns.take(rows, "description")[0].tolist())
    return np.concatenate([hash_batch_prefixes(names.keys, names.positions), names.keys, descriptions.keys])


def _take_records(tables: Sequence[Table], positions: np.ndarray) -> Iterator[Batch]:
    """Yield the records at `positions` of the concatenation of `tables`, in the order of `positions`."""
    offsets = np.cumsum([0, *(table.row_count for table in tables)])
    for batch_positions in split_into_batches(positions, _BATCH_SIZE):
        table_indices = np.searchsorted(offsets, batch_positions, "right") - 1
        local_positions = [batch_positions[table_indices == index] - offsets[index] for index in range(len(tables))]
        # The records are read table by table, and this permutation restores their order.
        inverse_order = np.argsort(np.argsort(table_indices, kind="stable"))
        batch = {}
        for column in tables[0].schema:
            values = [table[column].take(local, axis=0) for table, local in zip(tables, local_positions, strict=True)]
            batch[column] = np.concatenate(values)[inverse_order]
        yield batch
