"""The resolution of catalogues' references to entities: a number with its agency in brackets, or an IRI."""

from collections.abc import Callable, Sequence
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from topiclink.identifiers import WIKIDATA, get_identifier_variants, identify_scheme
from topiclink.kb.kb import KB
from topiclink.kb.schema import EntityFlag, IdKind
from topiclink.records import Entity

T = TypeVar("T")

ID_KINDS = (IdKind.ID, IdKind.FORMER_ID)
_SAMPLE_SIZE = 200


def cache_per_kb(function: Callable[[KB], T]) -> Callable[[KB], T]:
    """Cache `function` by weak reference, so that the cache does not keep an old generation open."""
    results: WeakKeyDictionary[KB, T] = WeakKeyDictionary()
    return lambda kb: results[kb] if kb in results else results.setdefault(kb, function(kb))


def sample_evenly(rows: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` evenly spaced `rows`, including the first and the last."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


@cache_per_kb
def get_identifier_namespace(kb: KB) -> str | None:
    """Return the IRI prefix that a sample of the KB's ids have or imply, or None if they have no common one."""
    rows = sample_evenly(kb.get_live_rows(), _SAMPLE_SIZE)
    namespaces = set(map(_get_namespace, kb.entities(rows), kb.columns.take(rows, "flags")[0]))
    return namespaces.pop() if len(namespaces) == 1 else None


def _get_namespace(entity: Entity, flags: int) -> str | None:
    if flags & EntityFlag.WIKI:
        return WIKIDATA.namespace if entity.id[:1] == "Q" and entity.id[1:].isdecimal() else None
    if "://" in entity.id:
        last_separator_index = max(map(entity.id.rstrip("/").rfind, "/#"))
        return entity.id[: last_separator_index + 1]
    if scheme := identify_scheme(entity.id, entity.url)[0]:
        return scheme.namespace
    return entity.url.removesuffix(entity.id) if entity.url and entity.url.endswith(entity.id) else None


def resolve_references(kb: KB, references: Sequence[str], kinds: Sequence[IdKind] = tuple(IdKind)) -> list[int | None]:
    """`KB.resolve`, but an id may also have or lack its namespace or agency prefix."""
    rows = kb.resolve(references, kinds)
    variants_by_index = {
        index: get_identifier_variants(reference) for index, reference in enumerate(references) if rows[index] is None
    }
    namespace = get_identifier_namespace(kb) if variants_by_index else None
    if namespace:
        for variants in variants_by_index.values():
            bare_ids = [variant.removeprefix(namespace) for variant in variants if variant.startswith(namespace)]
            variants += [namespace + variants[0], *bare_ids]
    candidates = [(index, variant) for index, variants in variants_by_index.items() for variant in variants]
    for (index, _), row in zip(candidates, kb.resolve([variant for _, variant in candidates], ID_KINDS), strict=True):
        if rows[index] is None:
            rows[index] = row
    return rows


def get_referenced_entities(kb: KB, references: Sequence[str]) -> list[Entity | None]:
    return [None if row is None else kb.entities([row])[0] for row in resolve_references(kb, references)]
