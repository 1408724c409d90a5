"""The ranker's first stage: it scores the candidates of a name once, without context, and keeps the top ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from topiclink.arrays import factorize_array, get_positions_in_groups, split_groups
from topiclink.kb.kb import KB
from topiclink.linker.candidates.source import CandidateRequest, NameCache
from topiclink.linker.candidates.wiki.name_features import extract_name_features
from topiclink.linker.candidates.wiki.retrieval import GroupedRows, NameAliases, retrieve_candidates
from topiclink.linker.candidates.wiki.short_forms import ShortForms
from topiclink.linker.selection import get_filter_odds
from topiclink.ml.mlp import MLP

_MAX_TOP_CANDIDATES = 12
_MAX_LOGIT_MARGIN = 6.0  # Below the name's best candidate.
# A short form inherits this many candidates from each of its long forms, if their logits are high enough.
_MAX_INHERITED = 2
_MIN_INHERITED_LOGIT = -3
_MAX_CACHED_NAMES = 40_000

Retriever = Callable[[KB, NameAliases, CandidateRequest], GroupedRows]


@dataclass(frozen=True, slots=True)
class _RankedName:
    """The candidates of one name, best first. The shapes are those of `TopCandidates`."""

    rows: np.ndarray
    logits: np.ndarray
    feature_matrix: np.ndarray
    pruned_rows: np.ndarray


@dataclass(frozen=True)
class TopCandidates:
    """The top candidates of each mention group, including those inherited from a long form of its name.

    `logits` has the shape (top_count,) and `feature_matrix` (top_count, feature_count). `pruned` are the other
    candidates, which are listed in a result but get no probability.
    """

    pairs: GroupedRows
    logits: np.ndarray
    feature_matrix: np.ndarray
    pruned: GroupedRows


class FirstStageRanker:
    """Retrieves and scores the candidates of a name, and caches the result."""

    def __init__(self, kb: KB, network: MLP, retrieve: Retriever = retrieve_candidates) -> None:
        self._kb = kb
        self._network = network
        self._retrieve = retrieve
        self._cache: NameCache[_RankedName] = NameCache(_MAX_CACHED_NAMES)

    def select_top_candidates(
        self, names: list[str], short_forms: ShortForms, request: CandidateRequest
    ) -> TopCandidates:
        """Return the top candidates of each mention group. `names` has the name of each group."""
        ranked_names = self._cache.get_or_compute(names, request, partial(self._rank_names, request=request))
        top = TopCandidates(
            pairs=GroupedRows.from_arrays([ranked.rows for ranked in ranked_names]),
            logits=np.concatenate([ranked.logits for ranked in ranked_names]),
            feature_matrix=np.concatenate([ranked.feature_matrix for ranked in ranked_names]),
            pruned=GroupedRows.from_arrays([ranked.pruned_rows for ranked in ranked_names]),
        )
        return self._add_inherited(top, names, short_forms) if len(short_forms.long_groups) else top

    def _rank_names(self, names: list[str], request: CandidateRequest) -> Iterator[_RankedName]:
        aliases = NameAliases(self._kb, names)
        pairs = self._retrieve(self._kb, aliases, request)
        feature_matrix = self._network.stack_features(extract_name_features(self._kb, aliases, pairs))
        logits = self._network(feature_matrix)
        # A filter changes which candidates are kept, but not their logits.
        priorities = logits
        if request.entity_filter:
            priorities = logits + np.log(get_filter_odds(self._kb.matches_filter(pairs.rows, request.entity_filter)))
        order = np.lexsort((pairs.rows, -priorities, pairs.group_indices))
        priorities = priorities[order]
        ranks = get_positions_in_groups(pairs.group_indices)
        best_priorities = priorities[np.arange(len(order)) - ranks]
        is_top = (ranks < _MAX_TOP_CANDIDATES) & (priorities > best_priorities - _MAX_LOGIT_MARGIN)

        def split_by_name(values: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
            return split_groups(values[order[mask]], pairs.group_indices[mask], len(names))

        return map(
            _RankedName,
            split_by_name(pairs.rows, is_top),
            split_by_name(logits, is_top),
            split_by_name(feature_matrix, is_top),
            split_by_name(pairs.rows, ~is_top),
        )

    def _add_inherited(self, top: TopCandidates, names: list[str], short_forms: ShortForms) -> TopCandidates:
        """Add the best candidates of each long form to its short forms, scored against the short name."""
        form_indices, top_indices = top.pairs.find_members(short_forms.long_groups)
        is_inherited = get_positions_in_groups(form_indices) < _MAX_INHERITED
        is_inherited &= top.logits[top_indices] > _MIN_INHERITED_LOGIT
        inherited = GroupedRows(short_forms.short_groups[form_indices], top.pairs.rows[top_indices]).take(is_inherited)
        # Remove duplicates, and the entities that are top candidates of the short form already.
        distinct_keys, _ = factorize_array(inherited.keys)
        inherited = GroupedRows.from_keys(np.sort(distinct_keys))
        inherited = inherited.take(top.pairs.find_indices(inherited) < 0)
        if not len(inherited.rows):
            return top
        short_groups, name_indices = np.unique(inherited.group_indices, return_inverse=True)
        aliases = NameAliases(self._kb, [names[group] for group in short_groups.tolist()])
        features = extract_name_features(self._kb, aliases, GroupedRows(name_indices, inherited.rows))
        feature_matrix = self._network.stack_features(features)
        pairs = GroupedRows(*map(np.concatenate, zip(top.pairs, inherited, strict=True)))
        order = np.argsort(pairs.group_indices, kind="stable")
        return TopCandidates(
            pairs=pairs.take(order),
            logits=np.concatenate((top.logits, self._network(feature_matrix)))[order],
            feature_matrix=np.concatenate((top.feature_matrix, feature_matrix))[order],
            pruned=top.pruned.take(inherited.find_indices(top.pruned) < 0),
        )
