"""Formats `Evaluation.summary` as tables, each narrow enough for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from topiclink.eval.metrics import HIGH_CONFIDENCE

# Maps column headings to values.
Row = dict[str, Any]
# A title and the rows.
Table = tuple[str, list[Row]]


class _Column(NamedTuple):
    """How a score is displayed: by default, as a percentage with one decimal."""

    heading: str
    scale: int = 100
    decimals: int = 1

    def format_score(self, score: float | None) -> Decimal | str:
        """A `Decimal` keeps its trailing zeros and is still aligned as a number."""
        return "-" if score is None else Decimal(f"{score * self.scale:.{self.decimals}f}")


_COLUMNS_BY_SCORE = {
    "mentions": _Column("mentions", scale=1, decimals=0),
    "accuracy": _Column("accuracy"),
    "candidate_recall": _Column("cand. recall"),
    "in_kb": _Column("in KB"),
    "accuracy_in_kb": _Column("acc. in KB"),
    "precision": _Column("precision"),
    "recall": _Column("recall"),
    "f1": _Column("F1"),
    "mrr": _Column("MRR", scale=1, decimals=3),
    "mentions_per_second": _Column("mentions/s", scale=1, decimals=0),
    "nil_mentions": _Column("NIL gold", scale=1, decimals=0),
    "nil_precision": _Column("NIL precision"),
    "nil_recall": _Column("NIL recall"),
    "span_precision": _Column("precision"),
    "span_recall": _Column("recall"),
    "span_f1": _Column("F1"),
    "ece": _Column("ECE", scale=1, decimals=3),
    "confident_share": _Column(f"share ≥ {HIGH_CONFIDENCE}"),
    "confident_precision": _Column("right of those"),
    "difference": _Column("difference"),
    "low": _Column("95% from"),
    "high": _Column("to"),
}
# These map a table's title to its scores.
_DISAMBIGUATION_TABLES = {
    "Accuracy on given spans": ("mentions", "accuracy", "candidate_recall", "in_kb", "accuracy_in_kb"),
    "Micro precision and recall": ("precision", "recall", "f1", "mrr", "mentions_per_second"),
    "NIL answers": ("nil_mentions", "nil_precision", "nil_recall"),
}
_END_TO_END_TABLES = {
    "Links end to end: exact span and entity": ("mentions", "precision", "recall", "f1", "mentions_per_second"),
    "Spans alone": ("span_precision", "span_recall", "span_f1"),
}
_CALIBRATION_SCORES = ("ece", "confident_share", "confident_precision")


def build_score_tables(summary: Mapping[str, Any]) -> list[Table]:
    """Return the non-empty tables for `summary`, which is `Evaluation.summary`. Fractions become percentages."""
    strategies = summary["strategies"]
    thresholds = [strategy["threshold"] for strategy in strategies if strategy["threshold"]]
    threshold_note = f", threshold {thresholds[0]:g}" if thresholds else ""
    scores_by_title = _END_TO_END_TABLES if summary["end_to_end"] else _DISAMBIGUATION_TABLES
    tables = [(title + threshold_note, _build_rows(strategies, names)) for title, names in scores_by_title.items()]

    calibrated_strategies = [strategy for strategy in strategies if strategy["reliability"]]
    tables.append(("Confidence", _build_rows(calibrated_strategies, _CALIBRATION_SCORES, ("mean", "pooled"))))

    for comparison in summary["comparisons"]:
        heading = _COLUMNS_BY_SCORE[comparison["score"]].heading
        title = f"{comparison['strategy']} minus {comparison['minus']}, in points of {heading}"
        tables.append((title, _build_rows([comparison], ("difference", "low", "high"))))

    note_rows = [
        {"set": gold_set["set"], "annotations": count, "treatment": note}
        for gold_set in summary["gold"]
        for note, count in gold_set["notes"].items()
    ]
    tables.append(("Annotations not taken as written", note_rows))

    if len(strategies) > 1:  # The overview is last, so that it stays visible in a terminal.
        score_name = "f1" if summary["end_to_end"] else "accuracy"
        title = f"Overview: {_COLUMNS_BY_SCORE[score_name].heading} by set{threshold_note}"
        tables.append((title, [_build_overview_row(strategy, score_name) for strategy in strategies]))
    return [(title, rows) for title, rows in tables if rows]


def _build_overview_row(strategy: Mapping[str, Any], score_name: str) -> Row:
    """Return a row with one column for each dataset."""
    overview_row = {"strategy": strategy["strategy"]}
    for dataset_row in _build_rows([strategy], [score_name]):
        heading = dataset_row["set"]
        while heading in overview_row:  # Two datasets may have the same name.
            heading += "'"
        overview_row[heading] = dataset_row[_COLUMNS_BY_SCORE[score_name].heading]
    return overview_row


def _build_rows(
    results: Iterable[Mapping[str, Any]], score_names: Sequence[str], aggregate_names: Sequence[str] = ("mean",)
) -> list[Row]:
    """Return a row for each dataset of each strategy or comparison and, with several datasets, for each aggregate."""
    rows = []
    for result in results:
        aggregates = [{"set": name, **result[name]} for name in aggregate_names] if len(result["sets"]) > 1 else []
        for scores in result["sets"] + aggregates:
            row = {"strategy": result["strategy"], "set": scores["set"]}
            for name in score_names:
                column = _COLUMNS_BY_SCORE[name]
                row[column.heading] = column.format_score(scores[name])
            rows.append(row)
    return rows
