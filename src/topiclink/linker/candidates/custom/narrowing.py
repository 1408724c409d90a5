"""Replaces each match of a large group of homonyms by a bounded number of pairs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.kb.references import ID_KINDS
from topiclink.kb.schema import VariantKind
from topiclink.linker.candidates.custom.homonyms import HomonymIndex, Selection, TextMatch, find_positions
from topiclink.linker.candidates.custom.lookup import MAX_SCORED_HOMONYMS, HomonymGroup
from topiclink.linker.candidates.custom.mention_context import MentionContext
from topiclink.linker.candidates.custom.pairs import GroupMatch, MatchPairs, MatchTable
from topiclink.linker.candidates.source import CandidateRequest
from topiclink.records import Span

_MAX_CACHED_ENTITIES = 500_000


class HomonymIndexCache:
    """Builds the index of a group on first use. Names that match the same entities share one."""

    def __init__(self, kb: KB, language_stats: LanguageStats) -> None:
        self.kb = kb
        self._language_stats = language_stats
        self._indexes: dict[int, HomonymIndex] = {}

    def get_index(self, homonyms: HomonymGroup) -> HomonymIndex:
        index = self._indexes.get(homonyms.key)
        if index is None:
            if sum(len(cached.rows) for cached in list(self._indexes.values())) > _MAX_CACHED_ENTITIES:
                self._indexes = {}
            index = HomonymIndex(self.kb, self._language_stats, homonyms.rows)
            self._indexes[homonyms.key] = index
        return index


class HomonymNarrower:
    """Narrows the `group_matches` of one `table`. `is_requested` (mention_count,) marks user-provided spans."""

    def __init__(
        self,
        indexes: HomonymIndexCache,
        table: MatchTable,
        request: CandidateRequest,
        is_requested: np.ndarray,
        gold_ids: Sequence[Mapping[Span, str]],
    ) -> None:
        self._indexes = indexes
        self._table = table
        self._request = request
        self._is_requested = is_requested
        self._gold_ids = gold_ids
        self._mention_lengths = table.mentions.ends - table.mentions.starts
        self._text_matches: dict[tuple[int, int], TextMatch] = {}

    def select_pairs(self) -> Iterator[MatchPairs]:
        """Yield the pairs that replace each group match."""
        matches_by_text: dict[int, list[GroupMatch]] = defaultdict(list)
        for match in self._list_unnested_matches():
            matches_by_text[int(self._table.mentions.text_indices[match.mention_index])].append(match)
        if not matches_by_text:
            return
        strong_pairs = self._table.pairs.take(self._table.find_strong_pairs(self._table.pairs))
        pair_text_indices = self._table.mentions.text_indices[strong_pairs.mention_indices]
        for text_index, matches in matches_by_text.items():
            yield from self._narrow_text(text_index, matches, strong_pairs.take(pair_text_indices == text_index))

    def _list_unnested_matches(self) -> list[GroupMatch]:
        """Leave out a first or last name inside a narrowed full name, such as `Smith` in `John Smith`."""
        mentions = self._table.mentions
        matches = self._table.group_matches
        # For each token, the length in characters of the longest strong group match that covers it.
        covering_lengths = np.zeros(len(self._table.stats.tokens), np.intp)
        for index in (match.mention_index for match in matches if match.is_strong):
            mention_view = covering_lengths[mentions.tokens.starts[index] : mentions.tokens.ends[index]]
            np.maximum(mention_view, self._mention_lengths[index], out=mention_view)
        min_covering_lengths = np.minimum(
            covering_lengths[mentions.tokens.starts], covering_lengths[mentions.tokens.ends - 1]
        )
        is_nested = min_covering_lengths > self._mention_lengths
        return [
            match for match in matches if not (is_nested[match.mention_index] and self._is_detected_short_form(match))
        ]

    def _is_detected_short_form(self, match: GroupMatch) -> bool:
        """Return whether `match` is a short form of its entities' names, in a span that the user did not provide."""
        return match.homonyms.form >= VariantKind.HEAD and not self._is_requested[match.mention_index]

    def _narrow_text(
        self, text_index: int, matches: list[GroupMatch], strong_pairs: MatchPairs
    ) -> Iterator[MatchPairs]:
        """Narrow the longest names first, since the entities that they select are candidates for the shorter ones."""

        def get_sort_key(match: GroupMatch) -> tuple[int, int]:
            return -int(self._mention_lengths[match.mention_index]), match.homonyms.key

        strong_rows = [strong_pairs.rows]
        strong_lengths = [self._mention_lengths[strong_pairs.mention_indices]]
        max_group_length = max(
            (self._mention_lengths[match.mention_index] for match in matches if match.is_strong), default=0
        )
        for (negated_length, _), batch in groupby(sorted(matches, key=get_sort_key), get_sort_key):
            similar_matches = list(batch)
            length = -negated_length
            rows = similar_matches[0].homonyms.rows
            longer_rows = np.concatenate(strong_rows)[np.concatenate(strong_lengths) > length + 1]
            named_rows = rows[find_positions(rows, np.unique(longer_rows))]
            # `named_rows` must be few and complete. They may be incomplete if a longer name was itself narrowed.
            can_skip_index = len(named_rows) <= MAX_SCORED_HOMONYMS and max_group_length <= length + 1
            for match in similar_matches:
                if can_skip_index and self._is_detected_short_form(match):
                    selection = _select_named_rows(rows, named_rows)
                else:
                    selection = self._select_by_index(text_index, match, named_rows)
                if match.is_strong:
                    strong_rows.append(selection.rows)
                    strong_lengths.append(np.full(len(selection.rows), length))
                yield match.create_pairs(*selection)

    @cached_property
    def _context(self) -> MentionContext:
        return MentionContext(self._table.stats, self._table.stats.resolve_acronyms(self._table.mentions))

    def _select_by_index(self, text_index: int, match: GroupMatch, named_rows: np.ndarray) -> Selection:
        """`named_rows` (named_count,) are the entities of the group that the text names by a longer name."""
        index = self._indexes.get_index(match.homonyms)
        stats = self._table.stats
        mentions = self._table.mentions
        key = (text_index, match.homonyms.key)
        if key not in self._text_matches:
            start, end = stats.passages.token_offsets[text_index : text_index + 2]
            self._text_matches[key] = index.match_text(stats.stems[start:end])
        span = Span(int(mentions.starts[match.mention_index]), int(mentions.ends[match.mention_index]))
        gold_id = self._gold_ids[text_index].get(span) if self._gold_ids else None
        return index.select_candidates(
            self._context.build_query(match.mention_index),
            self._text_matches[key],
            named_rows,
            self._indexes.kb.lookup([gold_id], ID_KINDS)[0] if gold_id else [],
            self._request.entity_filter,
            self._request.min_candidates,
        )


def _select_named_rows(rows: np.ndarray, named_rows: np.ndarray) -> Selection:
    """Select `named_rows` (m,), and one other of `rows` (n,) to represent the rest. m is less than n.

    In running text a common first or last name stands only for entities that are named in full, so it needs no index.
    """
    unnamed_row = np.setdiff1d(rows[: len(named_rows) + 1], named_rows, assume_unique=True)[0]
    multiplicities = np.append(np.ones(len(named_rows)), len(rows) - len(named_rows))
    return Selection(np.append(named_rows, unnamed_row), multiplicities)
