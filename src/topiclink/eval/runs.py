"""Runs linkers on gold datasets, and collects their outcomes and scores."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from topiclink.eval import metrics
from topiclink.eval.metrics import MentionOutcome, Scores
from topiclink.formats.gold import GoldSet
from topiclink.progress import track_progress
from topiclink.records import Document

if TYPE_CHECKING:
    from topiclink.linker.linker import Linker
    from topiclink.linker.selection import Ranking


@dataclass(frozen=True, slots=True)
class DatasetResult:
    """The result of one strategy on one dataset."""

    gold_set: GoldSet
    outcomes: list[MentionOutcome]
    scores: Scores


@dataclass(frozen=True, slots=True)
class StrategyResult:
    """The results of one strategy on all datasets."""

    linker: "Linker"
    dataset_results: list[DatasetResult]

    @property
    def outcomes(self) -> list[MentionOutcome]:
        return [outcome for result in self.dataset_results for outcome in result.outcomes]

    @property
    def threshold(self) -> float | None:
        """The linker's threshold, or None for a strategy that has no confidence to apply it to."""
        has_confidence = any(outcome.confidence is not None for outcome in self.outcomes)
        return self.linker.threshold if has_confidence else None

    def to_dict(self) -> dict[str, Any]:
        outcomes = self.outcomes
        return {
            "strategy": self.linker.strategy,
            "threshold": self.threshold,
            "sets": [{"set": result.gold_set.name, **result.scores} for result in self.dataset_results],
            "mean": metrics.macro_average_scores([result.scores for result in self.dataset_results]),
            "pooled": metrics.compute_calibration_scores(outcomes),
            "reliability": [bin_.to_dict() for bin_ in metrics.compute_reliability_bins(outcomes)],
        }


@dataclass(frozen=True)
class Evaluation:
    """The results of all strategies on all datasets."""

    gold_sets: Sequence[GoldSet]
    strategy_results: list[StrategyResult]
    end_to_end: bool

    @cached_property
    def summary(self) -> dict[str, Any]:
        """All scores, as `topiclink eval --format json` prints them. The first strategy is compared with the others."""
        results = self.strategy_results
        return {
            "end_to_end": self.end_to_end,
            "gold": [
                {"set": gold_set.name, "documents": len(gold_set.documents), "notes": gold_set.notes}
                for gold_set in self.gold_sets
            ],
            "strategies": [result.to_dict() for result in results],
            "comparisons": [self._compare_strategies(results[0], other) for other in results[1:]],
        }

    def _compare_strategies(self, first: StrategyResult, second: StrategyResult) -> dict[str, Any]:
        count_pairs = list(zip(self._compute_counts(first), self._compute_counts(second), strict=True))
        return {
            "strategy": first.linker.strategy,
            "minus": second.linker.strategy,
            "score": "f1" if self.end_to_end else "accuracy",
            "sets": [
                {"set": gold_set.name, **asdict(metrics.bootstrap_difference([count_pair]))}
                for gold_set, count_pair in zip(self.gold_sets, count_pairs, strict=True)
            ],
            "mean": asdict(metrics.bootstrap_difference(count_pairs)),
        }

    def _compute_counts(self, strategy_result: StrategyResult) -> list[np.ndarray]:
        """Return the (document_count, 2) array of `metrics.compute_document_counts` for each dataset."""
        return [
            metrics.compute_document_counts(result.outcomes, len(result.gold_set.documents), end_to_end=self.end_to_end)
            for result in strategy_result.dataset_results
        ]


def evaluate(linkers: Sequence["Linker"], sets: Sequence[GoldSet], *, end_to_end: bool = False) -> Evaluation:
    """Score each linker on each dataset.

    Args:
        linkers: The linkers to score, typically one for each strategy. The first is compared with the others.
        sets: The datasets, as `topiclink.formats.gold.read_gold` returns them.
        end_to_end: Let the linkers detect the mentions, instead of giving them the gold spans.

    Returns:
        The evaluation, whose `summary` has all scores.

    Raises:
        TopiclinkError: A linker fails, for example because its strategy needs vectors that the KB lacks.
    """
    strategy_results = [
        StrategyResult(linker, [_evaluate_dataset(linker, gold_set, end_to_end) for gold_set in sets])
        for linker in linkers
    ]
    return Evaluation(sets, strategy_results, end_to_end)


def _evaluate_dataset(linker: "Linker", gold_set: GoldSet, end_to_end: bool) -> DatasetResult:
    documents = gold_set.documents
    # The gold entities are removed, so that they cannot leak into the predictions.
    inputs = [
        replace(document, gold=None, mentions=None if end_to_end else document.mentions) for document in documents
    ]
    gold_ids = list({gold_id for document in documents for gold_id in document.gold or () if gold_id is not None})
    rows_by_gold_id = dict(zip(gold_ids, linker.kb.resolve(gold_ids), strict=True))
    list(linker.rank(inputs[:1]))  # A warm-up, so that lazy loading does not count as linking time.

    outcomes: list[MentionOutcome] = []
    start_time = perf_counter()
    document_rankings = track_progress(linker.rank(inputs), f"{linker.strategy}, {gold_set.name}", len(inputs))
    for index, rankings in enumerate(document_rankings):
        outcomes += _build_outcomes(index, documents[index], rankings, rows_by_gold_id)
    mentions_per_second = sum(outcome.is_detected for outcome in outcomes) / (perf_counter() - start_time)

    compute_scores = metrics.compute_end_to_end_scores if end_to_end else metrics.compute_disambiguation_scores
    return DatasetResult(gold_set, outcomes, {**compute_scores(outcomes), "mentions_per_second": mentions_per_second})


def _build_outcomes(
    document_index: int, document: Document, rankings: Sequence["Ranking"], rows_by_gold_id: dict[str, int | None]
) -> Iterator[MentionOutcome]:
    """Yield an outcome for each annotation, then one for each detected span that is not annotated."""
    rankings_by_span = {ranking.span: ranking for ranking in rankings}
    gold_spans = document.mentions or ()
    for span, gold_id in zip(gold_spans, document.gold or (), strict=True):
        gold_row = None if gold_id is None else rows_by_gold_id[gold_id]
        is_detected = span in rankings_by_span
        outcome = MentionOutcome(document_index, span, gold_id, in_kb=gold_row is not None, is_detected=is_detected)
        yield _add_prediction(outcome, rankings_by_span[span], gold_row) if is_detected else outcome
    for span in sorted(rankings_by_span.keys() - set(gold_spans)):
        yield _add_prediction(MentionOutcome(document_index, span, is_annotated=False), rankings_by_span[span], None)


def _add_prediction(outcome: MentionOutcome, ranking: "Ranking", gold_row: int | None) -> MentionOutcome:
    gold_indices = [] if gold_row is None else np.flatnonzero(ranking.rows == gold_row).tolist()
    return replace(
        outcome,
        gold_rank=gold_indices[0] + 1 if gold_indices else None,
        candidate_count=len(ranking.rows),
        top_row=int(ranking.rows[0]) if len(ranking.rows) else None,
        confidence=None if ranking.confidence is None else float(ranking.confidence),
        is_linked=ranking.row is not None,
    )
