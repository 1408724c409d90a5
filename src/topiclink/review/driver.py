"""The loop that runs a model over a file's records on several workers, and writes the outputs as results arrive."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, Generic, TypeVar

from topiclink.batching import batched
from topiclink.formats.marc.records import MarcRecord
from topiclink.progress import log
from topiclink.records import Failure, LabelledRecord
from topiclink.review.columns import ModelCells, ReviewColumns
from topiclink.review.items import Item
from topiclink.review.outputs import open_outputs
from topiclink.workers import parallel_map

PredictionT = TypeVar("PredictionT")
ResultT = TypeVar("ResultT")

_WORKER_BATCH_SIZE = 512


class Outcome(Enum):
    REVIEWED = auto()  # The record keeps the decision of an earlier review.
    ASSIGNED = auto()  # The prediction is written into the record.
    CONFIRMED = auto()  # The record has a value with which the model agrees.
    NEEDS_REVIEW = auto()


@dataclass(frozen=True, slots=True)
class Annotation(Generic[ResultT]):
    """What a prediction means for one record.

    Attributes:
        result: What the caller receives.
        outcome: What is counted.
        edit_marc: Replaces the predicted fields of the MARC record, in place.
        cells: What the review sheet shows.
    """

    result: ResultT
    outcome: Outcome
    edit_marc: Callable[[MarcRecord], None]
    cells: ModelCells


@dataclass(frozen=True, slots=True)
class AnnotationTask(Generic[PredictionT, ResultT]):
    """The parts of `annotate_items` that depend on the model.

    Attributes:
        columns: The model's columns in the review sheet.
        max_text_length: The number of characters that the model reads. Workers are sent no more.
        predict_batch: Returns a prediction for each record. It runs in the workers, so it must be picklable.
        annotate_record: Takes a record, its MARC record and its prediction. It runs in the calling process.
    """

    columns: ReviewColumns
    max_text_length: int
    predict_batch: Callable[[list[LabelledRecord]], list[PredictionT]]
    annotate_record: Callable[[LabelledRecord, MarcRecord | None, PredictionT], Annotation[ResultT]]


def annotate_items(
    items: Iterable[Item],
    task: AnnotationTask[Any, ResultT],
    *,
    source: Path,
    marc: Path | None,
    review: Path | None,
    workers: int | None,
    overwrite: bool,
) -> Generator[tuple[LabelledRecord, ResultT] | Failure, None, Counter[Outcome]]:
    """Yield each record with its result, in order. The output files appear when the generator is exhausted.

    Args:
        items: The records of `source`.
        task: The model and its policy.
        source: The input path.
        marc: Where to write the edited MARC records.
        review: Where to write the review sheet.
        workers: The number of processes, or None for the default.
        overwrite: Whether to replace `marc` and `review` even if that loses data.

    Returns:
        The number of records with each outcome.

    Raises:
        InputError: `marc` is set and `source` is no MARC file, or `marc` and `review` are the same file.
        DataLossError: Writing `marc` or `review` would lose data, and `overwrite` is false.
    """
    counts = Counter[Outcome]()
    with open_outputs(items, source, marc, review, task.columns, overwrite=overwrite) as outputs:
        for (record, marc_record), prediction in _predict_in_parallel(items, task, workers):
            if isinstance(record, Failure):
                outputs.copy_unreadable_record(marc_record)
                yield record
                continue
            annotation = task.annotate_record(record, marc_record, prediction)
            counts[annotation.outcome] += 1
            failure = outputs.write_record(record, marc_record, annotation.edit_marc, annotation.cells)
            yield (record, annotation.result) if failure is None else failure
    return counts


def log_review_counts(counts: Counter[Outcome], marc: Path | None, review: Path | None, *, awaited: str) -> None:
    """Log how many records were reviewed earlier, and how many await `awaited`, such as "a decision"."""
    if counts[Outcome.REVIEWED] and (marc or review):
        log.info(f"{counts[Outcome.REVIEWED]:,} records keep the decision that they have.")
    if review:
        log.info(f"{counts[Outcome.NEEDS_REVIEW]:,} of {counts.total():,} records await {awaited} in {review}.")


def _predict_in_parallel(
    items: Iterable[Item], task: AnnotationTask[PredictionT, Any], workers: int | None
) -> Iterator[tuple[Item, PredictionT]]:
    pending_batches = deque[list[Item]]()

    def iter_worker_batches() -> Iterator[list[LabelledRecord]]:
        for batch in batched(items, _WORKER_BATCH_SIZE):
            pending_batches.append(batch)
            yield [_to_worker_record(record, task.max_text_length) for record, _ in batch]

    for predictions in parallel_map(task.predict_batch, iter_worker_batches(), workers=workers):
        yield from zip(pending_batches.popleft(), predictions, strict=True)


def _to_worker_record(record: LabelledRecord | Failure, max_text_length: int) -> LabelledRecord:
    """Drop what the model does not read. A failure becomes an empty record, which keeps the predictions aligned."""
    if isinstance(record, Failure):
        return LabelledRecord("")
    return replace(record, text=record.text[:max_text_length], fields={})
