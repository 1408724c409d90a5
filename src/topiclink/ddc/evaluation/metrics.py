"""A classifier's metrics. A predicted topic is correct if it contains one of the record's Dewey numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from topiclink.batching import batched
from topiclink.ddc.model.classifier import Classifier
from topiclink.ddc.model.taxonomy import include_ancestors
from topiclink.errors import InputError
from topiclink.notation import CONFIDENT_PROBABILITY, Topic, format_range, get_topic_label, notations_to_prefixes
from topiclink.records import LabelledRecord

_TARGET_PRECISION = 0.9
_BATCH_SIZE = 1024


@dataclass(slots=True)
class LevelMetrics:
    """Results at one level, over the records that have a number of at least that level.

    Attributes:
        model_topics: The topics that the model can predict.
        confidences: For each record, the probability of the best prediction.
        hits: For each record, whether that prediction is correct.
        top_3_count: The number of records with a correct topic among the best three.
        support: Record counts by catalogued topic.
        confusion: Record counts by (catalogued, predicted) topic.
    """

    level: int
    model_topics: list[str]
    confidences: list[float] = field(default_factory=list)
    hits: list[bool] = field(default_factory=list)
    top_3_count: int = 0
    support: Counter[str] = field(default_factory=Counter)
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add_prediction(self, gold_topics: Sequence[str], ranked: Sequence[Topic]) -> None:
        predicted = ranked[0].prefix
        is_correct = predicted in gold_topics
        self.confidences.append(ranked[0].score)
        self.hits.append(is_correct)
        self.top_3_count += any(topic.prefix in gold_topics for topic in ranked)
        self.support.update(gold_topics)
        self.confusion[predicted if is_correct else gold_topics[0], predicted] += 1

    def compute_class_metrics(self) -> list[dict[str, Any]]:
        """Return the precision, recall and F1 of each catalogued topic."""
        prediction_counts: Counter[str] = Counter()
        for (_, topic), count in self.confusion.items():
            prediction_counts[topic] += count
        rows = []
        for topic, support in sorted(self.support.items()):
            true_positives = self.confusion[topic, topic]
            row = {
                "level": self.level,
                "range": format_range(topic),
                "label": get_topic_label(topic),
                "support": support,
                "precision": true_positives / prediction_counts[topic] if prediction_counts[topic] else None,
                "recall": true_positives / support,
                "f1": 2 * true_positives / (support + prediction_counts[topic]),
            }
            rows.append(row)
        return rows

    def list_untested_topics(self) -> list[str]:
        return [topic for topic in self.model_topics if topic not in self.support]

    def compute_accepted_fraction(self) -> float:
        """Return the largest fraction of the records that a confidence threshold accepts at `_TARGET_PRECISION`."""
        confidences = np.array(self.confidences)
        order = np.argsort(-confidences)
        accepted_counts = np.arange(1, len(order) + 1)
        is_precise = np.cumsum(np.array(self.hits)[order]) / accepted_counts >= _TARGET_PRECISION
        is_cutoff = np.append(np.diff(confidences[order]) < 0, True)  # No threshold separates equal confidences.
        return float(accepted_counts[is_precise & is_cutoff].max(initial=0) / len(order))

    def to_dict(self) -> dict[str, Any]:
        classes = self.compute_class_metrics()
        return {
            "level": self.level,
            "records": len(self.hits),
            "p_at_1": float(np.mean(self.hits)),
            "top_3": self.top_3_count / len(self.hits),
            "macro_f1": float(np.mean([row["f1"] for row in classes])),
            "confidence": float(np.mean(self.confidences)),
            "accepted_at_90": self.compute_accepted_fraction(),
            "untested": [format_range(topic) for topic in self.list_untested_topics()],
            "classes": classes,
        }


@dataclass(slots=True)
class Evaluation:
    """`answer_counts` (by level) and `correct_count` refer to predictions at the deepest confident level."""

    levels: list[LevelMetrics]
    record_count: int = 0
    skipped_count: int = 0
    answer_counts: Counter[int] = field(default_factory=Counter)
    correct_count: int = 0

    def summarize_confident_answers(self) -> dict[str, Any]:
        answer_count = self.answer_counts.total()
        return {
            "level": "sure",
            "records": self.record_count,
            "answered": answer_count / self.record_count,
            "p_at_1": self.correct_count / answer_count if answer_count else None,
            "by_level": dict(sorted(self.answer_counts.items())),
        }


def evaluate_classifier(
    model: Classifier,
    records: Iterable[LabelledRecord],
    *,
    titles_only: bool = False,
    threshold: float = CONFIDENT_PROBABILITY,
) -> Evaluation:
    """Evaluate `model` at each level, and at the deepest that reaches `threshold`.

    Raises:
        InputError: None of `records` has both a Dewey number and a text, or a title if `titles_only` is set.
    """
    evaluation = Evaluation([LevelMetrics(level, model.list_classes(level)) for level in model.levels])
    for batch in batched(records, _BATCH_SIZE):
        texts = []
        gold_prefixes = []
        for record in batch:
            text = record.title if titles_only else record.full_text
            prefixes = notations_to_prefixes(record.ddc)
            if prefixes and text.strip():
                texts.append(text)
                gold_prefixes.append(prefixes)
        evaluation.record_count += len(texts)
        evaluation.skipped_count += len(batch) - len(texts)
        for metrics in evaluation.levels:
            level = metrics.level
            for ranked, prefixes in zip(model.classify_many(texts, level, top=3), gold_prefixes, strict=True):
                if gold_topics := [prefix[:level] for prefix in prefixes if len(prefix) >= level]:
                    metrics.add_prediction(list(dict.fromkeys(gold_topics)), ranked)
        for topics, prefixes in zip(model.classify_many(texts, sure=threshold), gold_prefixes, strict=True):
            if topics:
                evaluation.answer_counts[topics[0].level] += 1
                evaluation.correct_count += topics[0].prefix in include_ancestors(prefixes)
    if not evaluation.record_count:
        field_name = "title" if titles_only else "text"
        raise InputError(f"No record has both a Dewey number and a {field_name}. Give some that do.")
    evaluation.levels = [metrics for metrics in evaluation.levels if metrics.hits]
    return evaluation
