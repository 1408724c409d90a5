"""Recognises the ids and names of the records that edits have removed or replaced."""

from collections.abc import Iterable
from functools import cached_property
from itertools import compress

import numpy as np

from topiclink.indexer.edits import load_edits
from topiclink.kb.kb import KB
from topiclink.kb.overlay import get_visible_mask
from topiclink.kb.references import resolve_references
from topiclink.text.hashing import hash_name, to_key_array


class RemovedEntities:
    """The custom records and wiki entities that the overlays of a KB hide."""

    def __init__(self, kb: KB) -> None:
        self._kb = kb
        self._removed_ids = [edit.id for edit in load_edits(kb.generation) if not edit.record]
        self._previous_states = [kb.truncate_overlays(depth) for depth in range(len(kb.overlays))]

    def __bool__(self) -> bool:
        """Whether any record was removed or replaced."""
        return bool(self._removed_ids) or any(overlay["hidden"].row_count for overlay in self._kb.overlays)

    def find_references(self, references: Iterable[str]) -> set[str]:
        """Return the `references`, each an id, IRI, title or name, that stand for a removed or replaced record only.

        The KB keeps no name of an entity that was added and then removed, so after such a removal these are all the
        `references` that name no present entity.
        """
        dangling = _select_unresolved(self._kb, references) if self else []
        if self._has_nameless_removal:
            return set(dangling)
        never_resolved = dangling
        for state in self._previous_states:
            never_resolved = _select_unresolved(state, never_resolved)
        return set(dangling).difference(never_resolved) | self.find_names(never_resolved)

    def find_names(self, values: Iterable[str]) -> set[str]:
        """Return the `values` that are an id, name, alias or URL that only a removed or replaced record had."""
        matches = [value for value in set(values) if _normalize_term(value) in self._obsolete_terms]
        present_aliases = self._kb.find_aliases(to_key_array(map(hash_name, matches)), limit=1).group_indices
        return set(_select_unresolved(self._kb, matches)) - {matches[index] for index in present_aliases}

    @cached_property
    def _has_nameless_removal(self) -> bool:
        unknown_ids = self._removed_ids
        for state in self._previous_states:
            unknown_ids = _select_unresolved(state, unknown_ids)
        return bool(unknown_ids)

    @cached_property
    def _obsolete_terms(self) -> set[str]:
        overlays = self._kb.overlays
        terms = set(map(_normalize_term, self._removed_ids))
        for state, overlay in zip(self._previous_states, overlays, strict=True):
            terms |= _collect_terms(state, overlay["hidden"]["key"])
        for depth, overlay in enumerate(overlays, 1):
            terms -= _collect_terms(self._kb, overlay.rows[get_visible_mask(overlay.rows, overlays[depth:])])
        return terms


def _normalize_term(value: str) -> str:
    return " ".join(value.casefold().split())


def _collect_terms(kb: KB, rows: np.ndarray) -> set[str]:
    """Return the normalized ids, names and URLs of the entities in `rows`. A wiki's entity has only id and title."""
    terms = [term for column in kb.columns.take(rows.astype(np.int64), "id", "title") for term in column]
    for record in filter(None, kb.get_records(rows)):
        terms += [*record.former_ids, *record.aliases, *(label for _, label in record.labels), record.url or ""]
    return set(map(_normalize_term, terms)) - {""}


def _select_unresolved(kb: KB, references: Iterable[str]) -> list[str]:
    """Return the distinct, non-empty `references` that name no entity of `kb`, however an id is spelt."""
    distinct = list(set(references) - {""})
    unmatched = list(compress(distinct, (not rows for rows in kb.lookup(distinct))))
    return list(compress(unmatched, (row is None for row in resolve_references(kb, unmatched))))
