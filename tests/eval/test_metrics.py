import numpy as np
import pytest
from pytest import approx

from topiclink.eval import metrics
from topiclink.eval.metrics import ConfidenceInterval, ErrorCause, MentionOutcome, ReliabilityBin
from topiclink.records import Span


def make_outcome(gold="A", document_index=0, **fields):
    return MentionOutcome(document_index, Span(0, 1), gold, **fields)


CORRECT = make_outcome(in_kb=True, gold_rank=1, candidate_count=3, confidence=0.95, is_linked=True)
RANKED_THIRD = make_outcome(in_kb=True, gold_rank=3, candidate_count=4, confidence=0.91, is_linked=True)
BELOW_THRESHOLD = make_outcome(in_kb=True, gold_rank=1, candidate_count=1, confidence=0.25)
NO_CANDIDATES = make_outcome(in_kb=True, confidence=0.0)
NOT_IN_KB = make_outcome(candidate_count=2, confidence=0.21)
NIL_LINKED = make_outcome(None, candidate_count=1, confidence=0.6, is_linked=True)
NIL_CORRECT = make_outcome(None)
NOT_DETECTED = make_outcome(in_kb=True, is_detected=False)
UNANNOTATED_LINK = make_outcome(None, is_annotated=False, candidate_count=1, confidence=0.99, is_linked=True)
UNANNOTATED_NIL = make_outcome(None, is_annotated=False)
GOLD_SPAN_OUTCOMES = [
    CORRECT,
    CORRECT,
    RANKED_THIRD,
    BELOW_THRESHOLD,
    NO_CANDIDATES,
    NOT_IN_KB,
    NIL_LINKED,
    NIL_CORRECT,
]


def test_all_disambiguation_scores():
    assert metrics.compute_disambiguation_scores(GOLD_SPAN_OUTCOMES) == approx(
        {
            "mentions": 6,
            "nil_mentions": 2,
            "precision": 2 / 3,
            "recall": 2 / 6,
            "f1": 4 / 9,
            "mrr": (1 + 1 + 1 / 3 + 1) / 6,
            "accuracy": 2 / 6,
            "candidate_recall": 4 / 6,
            "mean_candidates": 13 / 6,
            "in_kb": 5 / 6,
            "accuracy_in_kb": 2 / 5,
            "nil_precision": 2 / 4,
            "nil_recall": 2 / 3,
            "ece": (abs(0.25 + 0.21 - 1) + 0.6 + abs(0.95 + 0.95 + 0.91 - 2)) / 6,
            "confident_share": 3 / 6,
            "confident_precision": 2 / 3,
        }
    )


def test_mention_without_candidates_lowers_only_recall():
    scores = metrics.compute_disambiguation_scores([CORRECT, NO_CANDIDATES])
    assert (scores["precision"], scores["recall"]) == (1, 0.5)


def test_gold_nil_is_excluded_from_link_scores():
    scores = metrics.compute_disambiguation_scores([CORRECT, NIL_LINKED, NIL_CORRECT])
    assert [scores[name] for name in ("precision", "recall", "f1", "mrr", "accuracy")] == [1] * 5


def test_score_with_zero_denominator_is_none():
    scores = metrics.compute_disambiguation_scores([NIL_CORRECT])
    defined_scores = {name: value for name, value in scores.items() if value is not None}
    assert defined_scores == {"mentions": 0, "nil_mentions": 1, "nil_precision": 1, "nil_recall": 1}


def test_all_end_to_end_scores():
    assert metrics.compute_end_to_end_scores(
        [CORRECT, RANKED_THIRD, NOT_DETECTED, NIL_LINKED, UNANNOTATED_LINK, UNANNOTATED_NIL]
    ) == approx(
        {
            "mentions": 3,
            "nil_mentions": 1,
            "precision": 1 / 4,
            "recall": 1 / 3,
            "f1": 2 / 7,
            "span_precision": 3 / 5,
            "span_recall": 3 / 4,
            "span_f1": 2 / 3,
            "ece": (0.6 + abs(0.95 + 0.91 - 1)) / 3,
            "confident_share": 2 / 3,
            "confident_precision": 1 / 2,
        }
    )


def test_reliability_bin_boundaries():
    outcomes = [make_outcome(gold_rank=1, candidate_count=1, confidence=value) for value in (0.0, 0.8999, 0.9, 1.0)]
    assert metrics.compute_reliability_bins(outcomes) == [
        ReliabilityBin(1, 0, 1),
        ReliabilityBin(1, 0.8999, 1),
        ReliabilityBin(2, 0.95, 1),
    ]
    assert metrics.compute_calibration_scores(outcomes)["confident_share"] == 0.5


@pytest.mark.parametrize(
    ("outcome", "expected_cause"),
    [
        (CORRECT, None),
        (NIL_CORRECT, None),
        (UNANNOTATED_NIL, None),
        (NOT_IN_KB, ErrorCause.NOT_IN_KB),
        (NOT_DETECTED, ErrorCause.NOT_DETECTED),
        (NO_CANDIDATES, ErrorCause.NOT_A_CANDIDATE),
        (RANKED_THIRD, ErrorCause.OUTRANKED),
        (BELOW_THRESHOLD, ErrorCause.WRONGLY_NIL),
        (NIL_LINKED, ErrorCause.WRONGLY_LINKED),
        (UNANNOTATED_LINK, ErrorCause.NOT_ANNOTATED),
    ],
)
def test_error_cause(outcome, expected_cause):
    assert outcome.error_cause == expected_cause


def test_macro_average_weights_datasets_equally_and_sums_counts():
    dataset_scores = [
        {"mentions": 10, "f1": 1.0, "ece": None, "mrr": None},
        {"mentions": 990, "f1": 0.0, "ece": 0.2, "mrr": None},
    ]
    assert metrics.macro_average_scores(dataset_scores) == {"mentions": 1000, "f1": 0.5, "ece": 0.2, "mrr": None}


def test_document_counts_sum_to_the_scores():
    correct_count, gold_count = metrics.compute_document_counts(GOLD_SPAN_OUTCOMES, 2, end_to_end=False).sum(axis=0)
    assert (correct_count, gold_count) == (2, 6)
    outcomes = [
        CORRECT,
        RANKED_THIRD,
        NOT_DETECTED,
        make_outcome(None, document_index=1, is_annotated=False, is_linked=True),
    ]
    assert metrics.compute_document_counts(outcomes, 2, end_to_end=True).tolist() == [[2, 5], [0, 1]]


def make_counts(correct_counts, gold_count=1):
    return np.array([(correct_count, gold_count) for correct_count in correct_counts], float)


def test_bootstrap_interval_matches_the_normal_approximation():
    interval = metrics.bootstrap_difference([(make_counts([1] * 400), make_counts([0, 1] * 200))])
    assert (interval.difference, interval.low, interval.high) == approx((0.5, 0.451, 0.549), abs=0.005)


def test_bootstrap_is_paired():
    counts = make_counts([0, 1, 1, 0, 1])
    assert metrics.bootstrap_difference([(counts, counts)]) == ConfidenceInterval(0, 0, 0)


def test_repeats_within_a_document_do_not_narrow_the_interval():
    expected = metrics.bootstrap_difference([(make_counts([1, 0] * 10), make_counts([0] * 20))])
    assert metrics.bootstrap_difference([(make_counts([50, 0] * 10, 50), make_counts([0] * 20, 50))]) == expected


def test_bootstrap_interval_is_for_the_mean_over_datasets():
    small, large = (make_counts([1]), make_counts([0])), (make_counts([0] * 99), make_counts([0] * 99))
    assert metrics.bootstrap_difference([small, large]) == ConfidenceInterval(0.5, 0.5, 0.5)
