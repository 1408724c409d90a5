"""Views of a base table through the overlays that hold a user's edits.

An overlay has the same tables as the base, for the `rows` that its edits add or replace. Its table `hidden` lists those
rows and the removed ones, whose records in lower layers are ignored. Overlays are ordered from oldest to newest.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from topiclink.arrays import get_positions_in_groups
from topiclink.kb.schema import NO_ROW, IdKind
from topiclink.storage.tables import Table


class Overlay:
    """The tables in `directory`, which open on first use."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._tables: dict[str, Table] = {}

    def __contains__(self, name: str) -> bool:
        return (self._directory / name).is_dir()

    def __getitem__(self, name: str) -> Table:
        if name not in self._tables:
            self._tables[name] = Table(self._directory / name)
        return self._tables[name]

    @cached_property
    def rows(self) -> np.ndarray:
        return self["rows"]["key"]


def get_visible_mask(rows: np.ndarray, overlays: Sequence[Overlay]) -> np.ndarray:
    """Return which of `rows` none of the `overlays` hides."""
    mask = np.ones(len(rows), bool)
    for overlay in overlays:
        hidden_indices, _ = overlay["hidden"].locate(rows)
        mask[hidden_indices] = False
    return mask


class RowTableView:
    """A table with one record for each entity, addressed by its row."""

    def __init__(self, name: str, base: Table, overlays: Sequence[Overlay]) -> None:
        self._name = name
        self._base = base
        self._overlays = overlays

    def take(self, rows: np.ndarray, *columns: str) -> list[np.ndarray]:
        """Return an array for each of `columns`, with the newest value for each of `rows`."""
        base_rows = np.minimum(rows, self._base.row_count - 1) if self._overlays else rows
        arrays = [self._base.columns[column].take(base_rows, 0) for column in columns]
        for overlay in self._overlays:
            row_indices, positions = overlay["rows"].locate(rows)
            if len(row_indices):
                for column, values in zip(columns, arrays, strict=True):
                    values[row_indices] = overlay[self._name][column].take(positions, axis=0)
        return arrays


class KeyTableView:
    """A table with any number of records for each key. `row_column` names the column with each record's entity."""

    def __init__(self, name: str, base: Table, overlays: Sequence[Overlay], row_column: str) -> None:
        self._tables = [base, *(overlay[name] for overlay in overlays)]
        self._overlays = overlays
        self._row_column = row_column

    def find(self, keys: np.ndarray, *columns: str, limit: int | None = None) -> list[np.ndarray]:
        """Return the records of `keys`, up to `limit` for each, with those of newer layers first.

        Returns:
            The index of each record's key, ascending, and then each of `columns`. All have the shape (record_count,).
        """
        if not self._overlays:
            return self._find_in_layer(0, keys, columns, limit)
        layers = [self._find_in_layer(depth, keys, columns, limit) for depth in reversed(range(len(self._tables)))]
        arrays = [np.concatenate(layer_arrays) for layer_arrays in zip(*layers, strict=True)]
        key_indices = arrays[0]
        order = np.argsort(key_indices, kind="stable")
        if limit is not None:
            order = order[get_positions_in_groups(key_indices[order]) < limit]
        return [values[order] for values in arrays]

    def _find_in_layer(
        self, depth: int, keys: np.ndarray, columns: Sequence[str], limit: int | None
    ) -> list[np.ndarray]:
        table = self._tables[depth]
        newer_overlays = self._overlays[depth:]
        for overlay in newer_overlays:
            limit = limit and limit + overlay["hidden"].row_count  # Hidden records must not use up the limit.
        key_indices, positions = table.find(keys, limit)
        if newer_overlays:
            is_visible = get_visible_mask(table[self._row_column][positions], newer_overlays)
            key_indices = key_indices[is_visible]
            positions = positions[is_visible]
        return [key_indices] + [table.columns[column].take(positions) for column in columns]


def get_newest_values(
    name: str, base: Table, overlays: Sequence[Overlay], keys: np.ndarray, *columns: str
) -> list[np.ndarray]:
    """`Table.get` for the table `name`, in which an overlay's record replaces an older one with the same key."""
    arrays = base.get(keys, *columns)
    for overlay in overlays:
        table = overlay[name]
        key_indices, positions = table.locate(keys)
        for column, values in zip(columns, arrays, strict=True):
            values[key_indices] = table[column][positions]
    return arrays


def find_ids(base: Table, overlays: Sequence[Overlay], keys: np.ndarray) -> list[np.ndarray]:
    """Look `keys` up in the table `ids`. An id or title of a superseded entity leads to its successor.

    Returns:
        The index of the key, the row and the `IdKind` of each match, each of shape (match_count,).
    """

    def find_in_table(table: Table) -> np.ndarray:
        key_indices, positions = table.find(keys)
        return np.array([key_indices, table["row"][positions], table["kind"][positions]], np.int64)

    matches = find_in_table(base)
    for overlay in overlays:
        _, rows, kinds = matches
        hidden_indices, positions = overlay["hidden"].locate(rows)
        follows_successor = kinds[hidden_indices] <= IdKind.TITLE
        rows[hidden_indices] = np.where(follows_successor, overlay["hidden"]["successor"][positions], NO_ROW)
        matches = np.hstack([matches[:, rows != NO_ROW], find_in_table(overlay["ids"])])
    return list(matches)
