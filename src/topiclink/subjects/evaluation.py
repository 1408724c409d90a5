"""Ranking metrics of suggested headings against a cataloguer's. Each is a mean over records, as in Annif."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from statistics import fmean

from topiclink.progress import track_progress
from topiclink.records import LabelledRecord
from topiclink.subjects.suggester import Suggester
from topiclink.subjects.training import SubjectDataset

MAX_RANK = 20

_RANK_DISCOUNTS = [1 / math.log2(rank + 2) for rank in range(MAX_RANK)]


def compute_ranking_metrics(ranked: Sequence[Hashable], gold: Collection[Hashable]) -> dict[str, float]:
    """Compare one record's `ranked` headings, best first, with its `gold` ones."""
    hits = [heading in gold for heading in ranked]

    def compute_ndcg(k: int) -> float:
        return sum(compress(_RANK_DISCOUNTS[:k], hits)) / sum(_RANK_DISCOUNTS[: min(k, len(gold))])

    return {
        "f1_at_5": 2 * sum(hits[:5]) / (len(hits[:5]) + len(gold)),
        "precision_at_5": fmean(hits[:5] or [0]),
        **{f"recall_at_{k}": sum(hits[:k]) / len(gold) for k in (5, 10, MAX_RANK)},
        **{f"ndcg_at_{k}": compute_ndcg(k) for k in (5, 10)},
    }


def average_metrics(record_metrics: Iterable[dict[str, float]]) -> dict[str, float]:
    rows = list(record_metrics)
    return {name: round(fmean(row[name] for row in rows), 4) for name in rows[0]}


def evaluate_suggester(
    suggester: Suggester, dataset: SubjectDataset, *, titles_only: bool = False, use_ddc: bool = False
) -> dict[str, float]:
    """Return the mean metrics. "confidence", the mean of the top 5 scores, is near "precision_at_5" if calibrated."""

    def to_query(record: LabelledRecord) -> LabelledRecord:
        text = "" if titles_only and record.title else record.text
        return replace(record, ddc=record.ddc if use_ddc else (), text=text)

    queries = map(to_query, track_progress(dataset.records, "Suggesting", len(dataset.records)))
    record_metrics = []
    for subjects, gold_indices in zip(suggester.suggest_many(queries, MAX_RANK), dataset.heading_indices, strict=True):
        gold_ids = {entity.id for entity in suggester.kb.entities(suggester.rows[list(gold_indices)])}
        metrics = compute_ranking_metrics([subject.entity.id for subject in subjects], gold_ids)
        metrics["confidence"] = fmean([subject.score for subject in subjects[:5]] or [0])
        record_metrics.append(metrics)
    return {"records": len(record_metrics), **average_metrics(record_metrics)}
