"""Entities' types: a wiki's six, or the words of a user's records."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from topiclink.arrays import factorize
from topiclink.errors import InputError, check_known_names
from topiclink.filters import normalize_type_name
from topiclink.kb.overlay import RowTableView
from topiclink.kb.schema import WIKI_TYPES
from topiclink.storage.tables import Table
from topiclink.text.hashing import hash_text, to_key_array

_MAX_LISTED_TYPES = 50


def hash_type_names(names: Sequence[str]) -> np.ndarray:
    """Return the key by which a filter matches each of `names`."""
    distinct_names, inverse = factorize(names)
    return to_key_array(hash_text(normalize_type_name(name)) for name in distinct_names)[inverse]


class EntityTypes:
    """The types of a KB's entities.

    `table` is None for a stage that does not read the types. `count_tables` are those of the base and each overlay.
    """

    def __init__(self, table: RowTableView | None, count_tables: Sequence[Table]) -> None:
        self._table = table
        self._count_tables = count_tables

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of entities of each type, in descending order."""
        counts: Counter[str] = Counter()
        for table in self._count_tables:
            names = table["name"].take(np.arange(table.row_count))
            counts.update(dict(zip(names, table["count"].tolist(), strict=True)))
        positive_counts = +counts
        return dict(sorted(positive_counts.items(), key=lambda item: (-item[1], item[0])))

    @cached_property
    def _names_by_key(self) -> dict[int, str]:
        """The most frequent spelling of each type."""
        keys = hash_type_names(list(self.counts)).tolist()
        return dict(reversed(list(zip(keys, self.counts, strict=True))))

    def get_names(self, rows: np.ndarray) -> list[str | None]:
        return [name or None for name in self._table.take(rows, "name")[0]] if self._table else [None] * len(rows)

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Return the probabilities of person, place, organisation, work, event and subject, of shape (len(rows), 6)."""
        if not self._table:
            return np.full((len(rows), len(WIKI_TYPES)), 1 / len(WIKI_TYPES), np.float32)
        return self._table.take(rows, "probabilities")[0].astype(np.float32)

    def has_any_type(self, rows: np.ndarray, types: Sequence[str]) -> np.ndarray:
        """Return which of `rows` have one of `types`."""
        if not self._table:
            return np.zeros(len(rows), bool)
        return np.isin(self._table.take(rows, "term")[0], hash_type_names(types))

    def check_known(self, types: Sequence[str]) -> None:
        """Raise an `InputError` if no entity has one of `types`."""
        keys = hash_type_names(types).tolist()
        unknown_types = [name for name, key in zip(types, keys, strict=True) if key not in self._names_by_key]
        if not unknown_types:
            return
        if not self._names_by_key:
            raise InputError(
                f"There is no type {unknown_types[0]!r}: no entity has a type. Give the entity file that column."
            )
        known_types = sorted(self._names_by_key.values(), key=lambda name: (-self.counts[name], name))
        omitted_count = len(known_types) - _MAX_LISTED_TYPES
        remainder = [f"and {omitted_count:,} more"] if omitted_count > 0 else []
        check_known_names(unknown_types, known_types[:_MAX_LISTED_TYPES] + remainder, "type")
