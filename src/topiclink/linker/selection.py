"""Orders each mention's scored candidates, and selects its link or NIL."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from topiclink.arrays import expand_ranges
from topiclink.filters import EntityFilter
from topiclink.kb.kb import KB
from topiclink.linker.batches import MentionBatch, MentionScores
from topiclink.linker.entity_types.mentions import get_label_likelihoods
from topiclink.linker.passage import MAX_CANDIDATES
from topiclink.linker.scored import Scored
from topiclink.records import Span
from topiclink.text.hashing import hash_name, to_key_array

# With calibrated scores, a filter is evidence and not proof: it multiplies the odds of the entities that pass by this.
_FILTER_ODDS = 20
# With other scores, an entity that passes a filter is linked only if it has this fraction of the name's links.
_MIN_FILTERED_PRIOR = 0.02


class CandidateList(NamedTuple):
    """A mention's candidates that pass the filter, best first. Arrays have the shape (candidate_count,).

    `scored_indices` has the index of each candidate in `scored`, the strategy's output.
    """

    rows: np.ndarray
    scores: np.ndarray
    scored: Scored
    scored_indices: np.ndarray

    def get_features(self, rank: int) -> dict[str, float]:
        return self.scored.evidence(int(self.scored_indices[rank])) if self.scored.evidence else {}


class Ranking(NamedTuple):
    """The result for one mention. `row` is the linked entity, or None for NIL, and `type` is the mention's."""

    span: Span
    candidates: CandidateList
    confidence: float | None
    row: int | None
    type: str | None

    @property
    def rows(self) -> np.ndarray:
        """The candidates' rows, best first, of shape (candidate_count,)."""
        return self.candidates.rows

    def shift_span(self, offset: int) -> "Ranking":
        return self._replace(span=Span(self.span.start + offset, self.span.end + offset)) if offset else self


@dataclass(frozen=True)
class ScoreTable:
    """The scored candidates of all mentions, concatenated.

    `is_calibrated` has the shape (mention_count,), and the other arrays (pair_count,). `mention_indices` ascend.
    """

    mention_indices: np.ndarray
    rows: np.ndarray
    scores: np.ndarray
    multiplicities: np.ndarray
    is_calibrated: np.ndarray

    def multiply_odds(self, factors: np.ndarray, mention_mask: np.ndarray) -> np.ndarray:
        """Return the scores after multiplying each candidate's odds against NIL by `factors` (pair_count,).

        Only the mentions in `mention_mask` (mention_count,) change. Their scores must be probabilities.
        """
        mention_indices = self.mention_indices
        weighted_scores = self.scores * factors
        nil_probabilities = np.maximum(1 - np.bincount(mention_indices, self.scores * self.multiplicities), 0)
        totals = np.bincount(mention_indices, weighted_scores * self.multiplicities) + nil_probabilities
        return np.divide(
            weighted_scores, totals[mention_indices], out=self.scores.copy(), where=mention_mask[mention_indices]
        )


@dataclass(frozen=True)
class RankedCandidates:
    """The candidates of all mentions of a batch, in the order of `mentions.spans`.

    Attributes:
        candidate_lists: An item for each mention.
        unfiltered: The scores with the caller's labels applied, but not the filter.
        label_likelihoods: P(label | type), which broadcasts to the shape (mention_count, type_count).
    """

    mentions: MentionBatch
    candidate_lists: list[CandidateList]
    unfiltered: ScoreTable
    label_likelihoods: np.ndarray


@dataclass(frozen=True)
class LinkBatch:
    """For each mention of `ranked`, the linked row or None for NIL, and the confidence if its scores are calibrated."""

    ranked: RankedCandidates
    rows: list[int | None]
    confidences: list[float | None]


def rank_candidates(
    mentions: MentionBatch, scores: MentionScores, entity_filter: EntityFilter | None
) -> RankedCandidates:
    """Apply the caller's labels and the filter, and sort each mention's candidates. `mentions` must not be empty."""
    scored_lists = [by_span[span] for spans, by_span in zip(mentions.spans, scores, strict=True) for span in spans]
    candidate_counts = np.array([len(scored.rows) for scored in scored_lists])
    mention_indices, scored_indices = expand_ranges(np.zeros(len(scored_lists), np.intp), candidate_counts)
    table = ScoreTable(
        mention_indices=mention_indices,
        rows=np.concatenate([scored.rows for scored in scored_lists], dtype=np.int64, casting="unsafe"),
        scores=np.concatenate([scored.scores for scored in scored_lists], dtype=np.float64),
        multiplicities=np.concatenate([scored.get_multiplicities() for scored in scored_lists]),
        is_calibrated=np.array([scored.calibrated for scored in scored_lists]),
    )
    label_likelihoods = np.ones((1, 1))
    if any(passage.labels for passage in mentions.passages.inputs):
        passages = zip(mentions.passages.inputs, mentions.spans, strict=True)
        labels = [passage.labels.get(span, "") for passage, spans in passages for span in spans]
        label_likelihoods = get_label_likelihoods(labels)
        table = _apply_labels(mentions, table, label_likelihoods)

    final_scores = table.scores
    order = np.lexsort((-final_scores, mention_indices))
    if entity_filter:
        passes_filter = mentions.passages.kb.matches_filter(table.rows, entity_filter)
        order = order[passes_filter[order]]
        final_scores = table.multiply_odds(get_filter_odds(passes_filter), table.is_calibrated)
    sorted_rows = table.rows[order]
    sorted_scores = final_scores[order]
    sorted_indices = scored_indices[order]
    offsets = mention_indices[order].searchsorted(np.arange(len(scored_lists) + 1)).tolist()
    candidate_lists = [
        CandidateList(sorted_rows[start:end], sorted_scores[start:end], scored, sorted_indices[start:end])
        for (start, end), scored in zip(pairwise(offsets), scored_lists, strict=True)
    ]
    return RankedCandidates(mentions, candidate_lists, table, label_likelihoods)


def _apply_labels(mentions: MentionBatch, table: ScoreTable, label_likelihoods: np.ndarray) -> ScoreTable:
    """Update the probabilities by Bayes' rule. NIL counts as an entity of the type that the text suggests."""
    nil_likelihoods = (mentions.types.probabilities * label_likelihoods).sum(1)
    entity_types = mentions.passages.kb.types.probabilities(table.rows)
    entity_likelihoods = (entity_types * label_likelihoods[table.mention_indices]).sum(1)
    has_informative_label = label_likelihoods[:, 0] < 1
    likelihood_ratios = entity_likelihoods / nil_likelihoods[table.mention_indices]
    return replace(table, scores=table.multiply_odds(likelihood_ratios, table.is_calibrated & has_informative_label))


def get_filter_odds(passes_filter: np.ndarray) -> np.ndarray:
    """Return the factor on each candidate's odds, in the shape of the mask `passes_filter`."""
    return np.where(passes_filter, _FILTER_ODDS, 1)


def select_links(ranked: RankedCandidates, threshold: float, entity_filter: EntityFilter | None) -> LinkBatch:
    """Link each mention to its best candidate, unless that has a calibrated score below `threshold`."""
    passages = ranked.mentions.passages
    locations = ((text_index, span) for text_index, spans in enumerate(ranked.mentions.spans) for span in spans)
    rows: list[int | None] = []
    confidences: list[float | None] = []
    for location, candidates in zip(locations, ranked.candidate_lists, strict=True):
        if not len(candidates.rows):
            confidences.append(0.0 if candidates.scored.calibrated else None)
            rows.append(None)
            continue
        best_row = candidates.rows.item(0)
        if candidates.scored.calibrated:
            confidence = round(candidates.scores.item(0), 4)
            is_linked = confidence >= threshold
        else:
            confidence = None
            is_linked = not entity_filter or _has_min_prior(passages.kb, passages.get_name(*location), best_row)
        confidences.append(confidence)
        rows.append(best_row if is_linked else None)
    return LinkBatch(ranked, rows, confidences)


def _has_min_prior(kb: KB, name: str, row: int) -> bool:
    hits = kb.find_aliases(to_key_array([hash_name(name)]), MAX_CANDIDATES)
    return bool(hits.counts[hits.rows == row].sum() >= _MIN_FILTERED_PRIOR * hits.counts.sum())


def build_rankings(links: LinkBatch, type_names: Sequence[str | None]) -> list[list[Ranking]]:
    """Return the rankings of each passage. `type_names` has an item for each mention."""
    span_lists = links.ranked.mentions.spans
    all_spans = chain.from_iterable(span_lists)
    rankings = map(Ranking, all_spans, links.ranked.candidate_lists, links.confidences, links.rows, type_names)
    return [list(islice(rankings, len(spans))) for spans in span_lists]
