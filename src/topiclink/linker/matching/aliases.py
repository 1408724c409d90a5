"""Reads the aliases and entity names that the matching rule compares.

An alias array has the shape (3, alias_count). Its rows are the entity's row in the KB, the alias's link count and its
`AliasFlag` bits.
"""

from collections import Counter, defaultdict

import numpy as np

from topiclink.filters import EntityFilter
from topiclink.kb.kb import KB
from topiclink.kb.references import cache_per_kb
from topiclink.kb.schema import AliasFlag, EntityFlag
from topiclink.linker.matching.headings import normalize_spelling
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.titles import parse_life_years, remove_qualifier

# Maps each name of one entity to its `AliasFlag` bits.
EntityNames = dict[str, int]

FULL_NAME_FLAGS = AliasFlag.TITLE | AliasFlag.REDIRECT | AliasFlag.LABEL
# An alias with none of these is only the anchor text of links.
_NAME_FLAGS = FULL_NAME_FLAGS | AliasFlag.BASE | AliasFlag.LISTED
# A key with more aliases gets an `_AliasIndex`, so that a query need not read the names of all its entities.
_MAX_UNINDEXED_ALIASES = 100
# Bounds the memory of the cached indexes of one KB.
_MAX_CACHED_INDEXES = 1000
# Two custom entities with the same spellings and years already prevent a match, so a third changes nothing.
_MAX_INDISTINGUISHABLE_ENTITIES = 2
# The keys of `_AliasIndex` besides years: for queries without life years, and for entities without them.
_UNDATED_QUERY = "undated query"
_UNDATED_ENTITY = "undated entity"


def find_aliases(kb: KB, key: int, life_years: set[str], entity_filter: EntityFilter | None) -> np.ndarray:
    """Return the alias array for the name hash `key`. If it is large, only the aliases that can affect the match."""
    indexes = _get_index_cache(kb)
    index = indexes.get((key, entity_filter))
    if index is None:
        _, *columns = kb.aliases.find(to_key_array([key]), "row", "count", "flags")
        aliases = np.array(columns, np.int64)
        if aliases.shape[1] <= _MAX_UNINDEXED_ALIASES:
            return aliases
        if len(indexes) >= _MAX_CACHED_INDEXES:
            indexes.clear()
        index = _AliasIndex(kb, key, aliases, entity_filter)
        indexes[key, entity_filter] = index
    return index.select_aliases(life_years)


def get_eligible_mask(kb: KB, aliases: np.ndarray, entity_filter: EntityFilter | None) -> np.ndarray:
    """Return a mask (alias_count,) of the `aliases` that are names of entities that `entity_filter` may include.

    An entity without a topic or a type is not ruled out by that part of the filter, so it still counts as a homonym.
    """
    rows, _, alias_flags = aliases
    entity_filter = entity_filter or EntityFilter()
    has_no_topic = ~np.isin(rows, kb.topics.find(rows, "key")[1])
    has_no_type = np.array([name is None for name in kb.types.get_names(rows)], bool)
    may_match_topics = kb.matches_filter(rows, EntityFilter(entity_filter.topics)) | has_no_topic
    may_match_types = kb.matches_filter(rows, EntityFilter(types=entity_filter.types)) | has_no_type
    return may_match_topics & may_match_types & (alias_flags & _NAME_FLAGS > 0)


def read_entity_names(kb: KB, rows: np.ndarray) -> dict[int, EntityNames]:
    """Return the names, without anchor texts, for each distinct entity in `rows` (row_count,)."""
    rows = np.unique(rows)
    names_by_row: dict[int, EntityNames] = {row: {} for row in rows.tolist()}
    _, *columns = kb.names.find(rows, "key", "text", "flags")
    for row, text, flags in zip(*(column.tolist() for column in columns), strict=True):
        if flags & _NAME_FLAGS:
            names_by_row[row][text] = flags
    (titles,) = kb.columns.take(rows, "title")
    for names, title in zip(names_by_row.values(), titles, strict=True):
        # The KB stores one spelling for each key, which need not be the title's.
        names[remove_qualifier(title)] = AliasFlag.BASE
        names[title] = AliasFlag.TITLE
    return names_by_row


def extract_life_years(names: EntityNames, description: str) -> frozenset[str]:
    """Return the birth and death years from the first of `names` that has them, or else from `description`."""
    for text in (*names, description):
        if years := parse_life_years(text):
            return frozenset(map(str, years))
    return frozenset()


class _AliasIndex:
    """Indexes the alias array of one key by life years, without the aliases that cannot affect a match."""

    def __init__(self, kb: KB, key: int, aliases: np.ndarray, entity_filter: EntityFilter | None) -> None:
        self._aliases = aliases[:, get_eligible_mask(kb, aliases, entity_filter)]
        self._positions_by_year: dict[str, list[int]] = defaultdict(list)
        rows = self._aliases[0]
        names_by_row = read_entity_names(kb, rows)
        entity_flags, descriptions = kb.columns.take(rows, "flags", "description")
        custom_counts: Counter[object] = Counter()
        for position, row in enumerate(rows.tolist()):
            names = names_by_row[row]
            spellings = frozenset(normalize_spelling(name) for name in names if hash_name(name) == key)
            years = extract_life_years(names, descriptions[position])
            is_custom = bool(entity_flags[position] & EntityFlag.CUSTOM)
            # An undated query distinguishes entities by spelling only, and a dated one by their years too.
            custom_counts[spellings] += is_custom
            if custom_counts[spellings] <= _MAX_INDISTINGUISHABLE_ENTITIES:
                self._positions_by_year[_UNDATED_QUERY].append(position)
            custom_counts[spellings, years] += is_custom
            if custom_counts[spellings, years] <= _MAX_INDISTINGUISHABLE_ENTITIES:
                for year in years or [_UNDATED_ENTITY]:
                    self._positions_by_year[year].append(position)

    def select_aliases(self, life_years: set[str]) -> np.ndarray:
        """Return the alias array that can affect the match of a name with `life_years`."""
        years = [*life_years, _UNDATED_ENTITY] if life_years else [_UNDATED_QUERY]
        positions = {position for year in years for position in self._positions_by_year.get(year, ())}
        return self._aliases[:, sorted(positions)]


@cache_per_kb
def _get_index_cache(kb: KB) -> dict[tuple[int, EntityFilter | None], _AliasIndex]:
    return {}
