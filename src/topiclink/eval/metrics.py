"""Computes scores from the outcomes of mentions. A ratio is a fraction, or None if its denominator is 0."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

import numpy as np

from topiclink.records import Span

# The keys are those of the JSON output.
Scores = dict[str, float | None]

# The minimum confidence of the predictions that `confident_share` and `confident_precision` cover.
HIGH_CONFIDENCE = 0.9
_RELIABILITY_BIN_COUNT = 10
_BOOTSTRAP_RESAMPLES = 2000
# Scores that are summed over datasets, not averaged.
_COUNT_SCORES = ("mentions", "nil_mentions")


class ErrorCause(StrEnum):
    """The values are headings in the report."""

    NOT_IN_KB = "not in KB"
    NOT_DETECTED = "span not found"
    NOT_A_CANDIDATE = "not a candidate"
    OUTRANKED = "outranked"
    WRONGLY_NIL = "wrongly NIL"
    WRONGLY_LINKED = "should be NIL"
    NOT_ANNOTATED = "span not annotated"


@dataclass(frozen=True, slots=True)
class MentionOutcome:
    """The gold annotation and the prediction for one span that is annotated, detected or both."""

    document_index: int
    span: Span
    gold: str | None = None  # The gold id or title. None for NIL, and for a span that is not annotated.
    in_kb: bool = False  # Whether the KB has the gold entity.
    gold_rank: int | None = None  # The 1-based rank of the gold entity, or None if it is not a candidate.
    candidate_count: int = 0
    top_row: int | None = None  # The top candidate's row in the KB.
    confidence: float | None = None
    is_linked: bool = False  # Whether the top candidate reached the threshold.
    is_annotated: bool = True
    is_detected: bool = True  # Always true if the linker is given the gold spans.

    @property
    def is_correct(self) -> bool:
        return self.is_linked and self.gold_rank == 1

    @property
    def error_cause(self) -> ErrorCause | None:
        """The first pipeline step that failed, or None if the prediction is correct."""
        if self.gold is None:
            if not self.is_linked:
                return None
            return ErrorCause.WRONGLY_LINKED if self.is_annotated else ErrorCause.NOT_ANNOTATED
        if not self.in_kb:
            return ErrorCause.NOT_IN_KB
        if self.gold_rank is None:
            return ErrorCause.NOT_A_CANDIDATE if self.is_detected else ErrorCause.NOT_DETECTED
        if self.gold_rank > 1:
            return ErrorCause.OUTRANKED
        return None if self.is_linked else ErrorCause.WRONGLY_NIL


@dataclass(frozen=True, slots=True)
class ReliabilityBin:
    """The number, mean confidence and accuracy of the top candidates in one confidence interval."""

    count: int
    confidence: float
    accuracy: float

    def to_dict(self) -> dict[str, float]:
        return {"count": self.count, "confidence": self.confidence, "right": self.accuracy}


@dataclass(frozen=True, slots=True)
class ConfidenceInterval:
    """The observed difference between two scores, and the bounds of its 95% interval. The fields are JSON keys."""

    difference: float
    low: float
    high: float


def compute_disambiguation_scores(outcomes: Sequence[MentionOutcome]) -> Scores:
    """Score predictions on the gold spans. Gold NIL mentions count only in the NIL and calibration scores."""
    non_nil = [outcome for outcome in outcomes if outcome.gold is not None]
    correct_count = sum(outcome.is_correct for outcome in non_nil)
    in_kb_count = sum(outcome.in_kb for outcome in non_nil)
    # NIL is the best possible prediction for an entity that the KB lacks, as it is for a gold NIL.
    correct_nil_count = sum(not outcome.is_linked and not outcome.in_kb for outcome in outcomes)
    return {
        "mentions": len(non_nil),
        "nil_mentions": len(outcomes) - len(non_nil),
        **_compute_precision_recall(correct_count, sum(outcome.is_linked for outcome in non_nil), len(non_nil)),
        "mrr": _divide_or_none(sum(1 / outcome.gold_rank for outcome in non_nil if outcome.gold_rank), len(non_nil)),
        "accuracy": _divide_or_none(correct_count, len(non_nil)),
        "candidate_recall": _divide_or_none(sum(outcome.gold_rank is not None for outcome in non_nil), len(non_nil)),
        "mean_candidates": _divide_or_none(sum(outcome.candidate_count for outcome in non_nil), len(non_nil)),
        "in_kb": _divide_or_none(in_kb_count, len(non_nil)),
        "accuracy_in_kb": _divide_or_none(correct_count, in_kb_count),
        "nil_precision": _divide_or_none(correct_nil_count, sum(not outcome.is_linked for outcome in outcomes)),
        "nil_recall": _divide_or_none(correct_nil_count, len(outcomes) - in_kb_count),
        **compute_calibration_scores(outcomes),
    }


def compute_end_to_end_scores(outcomes: Sequence[MentionOutcome]) -> Scores:
    """Score predictions on detected spans. A link needs the exact span and entity; `span_` scores only the span."""
    non_nil_count = sum(outcome.gold is not None for outcome in outcomes)
    annotated_count = sum(outcome.is_annotated for outcome in outcomes)
    link_scores = _compute_precision_recall(
        correct_count=sum(outcome.is_correct for outcome in outcomes),
        predicted_count=sum(outcome.is_linked for outcome in outcomes),
        gold_count=non_nil_count,
    )
    span_scores = _compute_precision_recall(
        correct_count=sum(outcome.is_annotated and outcome.is_detected for outcome in outcomes),
        predicted_count=sum(outcome.is_detected for outcome in outcomes),
        gold_count=annotated_count,
    )
    return {
        "mentions": non_nil_count,
        "nil_mentions": annotated_count - non_nil_count,
        **link_scores,
        **{f"span_{name}": value for name, value in span_scores.items()},
        **compute_calibration_scores(outcomes),
    }


def compute_calibration_scores(outcomes: Sequence[MentionOutcome]) -> Scores:
    """Return the expected calibration error, and the fraction and precision of high-confidence top candidates."""
    predictions = _collect_top_predictions(outcomes)
    confident_labels = [is_correct for confidence, is_correct in predictions if confidence >= HIGH_CONFIDENCE]
    bins = compute_reliability_bins(outcomes)
    total_error = sum(bin_.count * abs(bin_.confidence - bin_.accuracy) for bin_ in bins)
    return {
        "ece": _divide_or_none(total_error, len(predictions)),
        "confident_share": _divide_or_none(len(confident_labels), len(predictions)),
        "confident_precision": _divide_or_none(sum(confident_labels), len(confident_labels)),
    }


def compute_reliability_bins(outcomes: Sequence[MentionOutcome]) -> list[ReliabilityBin]:
    """Return the non-empty bins of equal width, by ascending confidence."""
    predictions_by_bin = defaultdict(list)
    for confidence, is_correct in _collect_top_predictions(outcomes):
        bin_index = min(int(confidence * _RELIABILITY_BIN_COUNT), _RELIABILITY_BIN_COUNT - 1)
        predictions_by_bin[bin_index].append((confidence, is_correct))
    bins = []
    for _, predictions in sorted(predictions_by_bin.items()):
        confidences, labels = zip(*predictions, strict=True)
        bins.append(ReliabilityBin(len(predictions), fmean(confidences), fmean(labels)))
    return bins


def _collect_top_predictions(outcomes: Sequence[MentionOutcome]) -> list[tuple[float, bool]]:
    """Return the confidence of each annotated mention's top candidate, and whether that is the gold entity.

    Confidence refers to the top candidate, so the threshold is ignored and gold NIL mentions are included.
    """
    return [
        (outcome.confidence, outcome.gold_rank == 1)
        for outcome in outcomes
        if outcome.is_annotated and outcome.candidate_count and outcome.confidence is not None
    ]


def macro_average_scores(dataset_scores: Sequence[Mapping[str, float | None]]) -> Scores:
    """Average each score over the datasets in which it is not None. Counts are summed."""
    averages: Scores = {}
    for name in dataset_scores[0]:
        values = [value for scores in dataset_scores if (value := scores[name]) is not None]
        averages[name] = sum(values) if name in _COUNT_SCORES else _divide_or_none(sum(values), len(values))
    return averages


def compute_document_counts(outcomes: Iterable[MentionOutcome], document_count: int, *, end_to_end: bool) -> np.ndarray:
    """Return each document's numerator and denominator, with the shape (document_count, 2).

    The ratio of the column sums is the accuracy, or the F1 score if `end_to_end`.
    """
    counts = np.zeros((document_count, 2))
    for outcome in outcomes:
        has_gold_entity = outcome.gold is not None
        if end_to_end:
            counts[outcome.document_index] += (2 * outcome.is_correct, has_gold_entity + outcome.is_linked)
        else:
            counts[outcome.document_index] += (outcome.is_correct, has_gold_entity)
    return counts


def bootstrap_difference(count_pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> ConfidenceInterval:
    """Estimate the first strategy's score minus the second's, averaged over datasets, by a paired bootstrap.

    `count_pairs` has, for each dataset, both strategies' (document_count, 2) arrays from `compute_document_counts`.
    Whole documents are resampled, since the occurrences of a name in one document are not independent.
    """
    rng = np.random.default_rng(0)
    observed_differences = []
    resampled_differences = []
    for count_pair in count_pairs:
        counts = np.stack(count_pair, axis=1)  # (document, strategy, numerator or denominator)
        document_count = len(counts)
        resampled_totals = [
            counts[rng.integers(document_count, size=document_count)].sum(axis=0) for _ in range(_BOOTSTRAP_RESAMPLES)
        ]
        observed_differences.append(_compute_score_difference(counts.sum(axis=0)))
        resampled_differences.append(_compute_score_difference(np.array(resampled_totals)))
    low, high = np.quantile(np.mean(resampled_differences, axis=0), [0.025, 0.975])
    return ConfidenceInterval(float(np.mean(observed_differences)), float(low), float(high))


def _compute_score_difference(totals: np.ndarray) -> np.ndarray:
    """Reduce `totals` (..., 2 strategies, numerator and denominator) to the first score minus the second (...)."""
    scores = totals[..., 0] / np.maximum(totals[..., 1], 1)
    return scores[..., 0] - scores[..., 1]


def _compute_precision_recall(correct_count: int, predicted_count: int, gold_count: int) -> Scores:
    return {
        "precision": _divide_or_none(correct_count, predicted_count),
        "recall": _divide_or_none(correct_count, gold_count),
        "f1": _divide_or_none(2 * correct_count, predicted_count + gold_count),
    }


def _divide_or_none(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
