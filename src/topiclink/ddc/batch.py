"""Classification of a whole file: the policy with which the review driver assigns Dewey numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from topiclink.ddc.model.classifier import Classifier
from topiclink.ddc.model.features import MAX_TEXT_LENGTH
from topiclink.formats.marc import dewey_fields
from topiclink.formats.marc.provenance import CataloguingStyle
from topiclink.formats.marc.records import MarcRecord
from topiclink.formats.marc.subject_groups import find_group_for_prefix
from topiclink.formats.tables.row import get_field_value
from topiclink.notation import CONFIDENT_PROBABILITY, Topic, notations_to_prefixes
from topiclink.progress import log
from topiclink.records import Failure, LabelledRecord
from topiclink.review.columns import NUMBER_COLUMNS, ModelCells, format_number
from topiclink.review.driver import Annotation, AnnotationTask, Outcome, annotate_items, log_review_counts
from topiclink.review.items import Item, iter_items, make_rereadable


@dataclass(frozen=True, slots=True)
class ClassificationOptions:
    """The settings of `classify_items`.

    Attributes:
        model: The model's directory.
        level: The level of the topics, or None for the deepest that reaches `threshold`.
        top: The maximum number of topics for each record.
        threshold: The minimum probability of an assigned number.
        captions: Pairs of a digit prefix and its custom label.
        style: How MARC fields are written.
        always: Whether to assign a number to a MARC record that already has one.
    """

    model: Path
    level: int | None = None
    top: int = 1
    threshold: float = CONFIDENT_PROBABILITY
    captions: tuple[tuple[str, str], ...] = ()
    style: CataloguingStyle = field(default_factory=CataloguingStyle)
    always: bool = False


class _Prediction(NamedTuple):
    """A record's `topics`, and the formatted `suggestions` for the review sheet."""

    topics: tuple[Topic, ...]
    suggestions: list[str]


def read_items(path: Path, *, text_fields: Sequence[str] = (), id_field: str = "id") -> Iterable[Item]:
    """Read MARC records or documents."""
    return make_rereadable(path, partial(iter_items, path, text_fields, id_field, MAX_TEXT_LENGTH))


def classify_items(
    items: Iterable[Item],
    options: ClassificationOptions,
    *,
    source: Path,
    marc: Path | None = None,
    review: Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Iterator[tuple[LabelledRecord, tuple[Topic, ...]] | Failure]:
    """Yield each record with its topics, in order. See `annotate_items` for the other arguments and the errors."""
    _open_classifier(options).classify("", options.level)  # Refuse an invalid model or level before any file is read.
    task = AnnotationTask(
        columns=NUMBER_COLUMNS,
        max_text_length=MAX_TEXT_LENGTH,
        predict_batch=partial(_predict_batch, options, bool(review)),
        annotate_record=partial(_annotate_record, options),
    )
    counts = yield from annotate_items(
        items, task, source=source, marc=marc, review=review, workers=workers, overwrite=overwrite
    )
    if marc:
        log.info(f"Gave a number to {counts[Outcome.ASSIGNED]:,} of {counts.total():,} records in {marc}.")
    if marc and counts[Outcome.CONFIRMED]:
        log.info(f"{counts[Outcome.CONFIRMED]:,} records have a number that the model agrees with. See `always`.")
    log_review_counts(counts, marc, review, awaited="a decision")


@lru_cache(1)
def _open_classifier(options: ClassificationOptions) -> Classifier:
    return Classifier.open(options.model, captions=dict(options.captions))


def _predict_batch(
    options: ClassificationOptions, with_suggestions: bool, records: list[LabelledRecord]
) -> list[_Prediction]:
    model = _open_classifier(options)
    texts = [record.full_text for record in records]
    results = model.classify_many(texts, options.level, options.top, sure=options.threshold)
    if not with_suggestions:
        return [_Prediction(topics, []) for topics in results]
    rankings = model.classify_many(texts, options.level or model.levels[-1], len(NUMBER_COLUMNS.suggestions))
    return [
        _Prediction(topics, [format_number(topic, model.keywords.get(topic.prefix, ())) for topic in ranking])
        for topics, ranking in zip(results, rankings, strict=True)
    ]


def _annotate_record(
    options: ClassificationOptions, record: LabelledRecord, marc_record: MarcRecord | None, prediction: _Prediction
) -> Annotation[tuple[Topic, ...]]:
    outcome = _decide_outcome(options, record, marc_record, prediction.topics)
    assigned_topic = prediction.topics[0] if outcome is Outcome.ASSIGNED else None
    cells = ModelCells(
        suggestions=prediction.suggestions if outcome is Outcome.NEEDS_REVIEW else None,
        assigned=[format_number(assigned_topic)] if assigned_topic else [],
    )
    edit_marc = partial(dewey_fields.write_prediction, topic=assigned_topic, style=options.style)
    return Annotation(prediction.topics, outcome, edit_marc, cells)


def _decide_outcome(
    options: ClassificationOptions, record: LabelledRecord, marc_record: MarcRecord | None, topics: tuple[Topic, ...]
) -> Outcome:
    if _is_reviewed(record, marc_record):
        return Outcome.REVIEWED
    if not topics or topics[0].score < options.threshold:
        return Outcome.NEEDS_REVIEW
    best_topic = topics[0]
    if marc_record and not options.always and _is_redundant(best_topic, marc_record, options.style):
        return Outcome.CONFIRMED if _agrees_with_record(best_topic, record) else Outcome.NEEDS_REVIEW
    if options.style.use_subject_groups:
        is_assignable = bool(find_group_for_prefix(best_topic.prefix))
    else:
        # A class is too broad for shelving, unless level 1 was requested.
        is_assignable = best_topic.level > 1 or options.level == 1
    return Outcome.ASSIGNED if is_assignable else Outcome.NEEDS_REVIEW


def _is_reviewed(record: LabelledRecord, marc_record: MarcRecord | None) -> bool:
    if marc_record:
        return bool(dewey_fields.get_reviewed_numbers(marc_record))
    return bool(get_field_value(record.fields, NUMBER_COLUMNS.answer))


def _is_redundant(topic: Topic, marc_record: MarcRecord, style: CataloguingStyle) -> bool:
    """Whether `marc_record` already has a number or subject group that makes `topic` unnecessary."""
    if not dewey_fields.is_informative_prediction(marc_record, topic):
        return True
    return style.use_subject_groups and dewey_fields.has_subject_group(marc_record)


def _agrees_with_record(topic: Topic, record: LabelledRecord) -> bool:
    prefixes = notations_to_prefixes(record.ddc)
    return not prefixes or any(
        prefix.startswith(topic.prefix) or topic.prefix.startswith(prefix) for prefix in prefixes
    )
