"""Suggestion of headings for a whole file: the policy with which the review driver assigns them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from topiclink.ddc.model.features import MAX_TEXT_LENGTH
from topiclink.formats.indexed import is_annif_corpus, read_indexed
from topiclink.formats.labelled import extract_notations
from topiclink.formats.marc import heading_fields
from topiclink.formats.marc.content_fields import to_heading_labelled_record
from topiclink.formats.marc.provenance import CataloguingStyle
from topiclink.formats.marc.records import MarcRecord
from topiclink.formats.tables.row import get_field_value
from topiclink.kb.kb import KB
from topiclink.progress import log
from topiclink.records import Failure, LabelledRecord, Subject
from topiclink.review.columns import HEADING_COLUMNS, ModelCells, format_heading
from topiclink.review.driver import Annotation, AnnotationTask, Outcome, annotate_items, log_review_counts
from topiclink.review.items import Item, iter_items, make_rereadable
from topiclink.subjects import DEFAULT_HEADING_COUNT
from topiclink.subjects.suggester import Suggester

DEFAULT_ASSIGNMENT_THRESHOLD = 0.5

_Subjects = tuple[Subject, ...]


@dataclass(frozen=True, slots=True)
class SuggestionOptions:
    """The settings of `suggest_items`.

    Attributes:
        kb: The directory of the KB that holds the headings.
        model: The model's directory, or None for the vocabulary alone.
        top: The maximum number of headings for each record.
        threshold: The minimum probability. If it is None, all `top` headings are returned, and those that reach
            `DEFAULT_ASSIGNMENT_THRESHOLD` are assigned.
        use_ddc: Whether the model sees the records' Dewey numbers.
        style: How MARC fields are written.
    """

    kb: Path
    model: Path | None = None
    top: int = DEFAULT_HEADING_COUNT
    threshold: float | None = None
    use_ddc: bool = False
    style: CataloguingStyle = field(default_factory=CataloguingStyle)


def read_items(path: Path, *, text_fields: Sequence[str] = (), id_field: str = "id") -> Iterable[Item]:
    """Read MARC records, documents or an Annif corpus. Existing headings are no part of a record's text."""
    return make_rereadable(path, partial(_iter_items, path, text_fields, id_field))


def _iter_items(path: Path, text_fields: Sequence[str], id_field: str) -> Iterator[Item]:
    if is_annif_corpus(path):
        return ((replace(record, id=record.id or number), None) for number, record in enumerate(read_indexed(path), 1))
    return map(_prepare_item, iter_items(path, text_fields, id_field, MAX_TEXT_LENGTH))


def _prepare_item(item: Item) -> Item:
    """Remove a MARC record's headings from its text, and give a document the Dewey numbers in its fields."""
    record, marc_record = item
    if isinstance(record, Failure):
        return item
    if marc_record:
        return replace(to_heading_labelled_record(marc_record), fields=record.fields), marc_record
    return replace(record, ddc=extract_notations(record.fields)), None


def suggest_items(
    items: Iterable[Item],
    options: SuggestionOptions,
    *,
    source: Path,
    marc: Path | None = None,
    review: Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Iterator[tuple[LabelledRecord, _Subjects] | Failure]:
    """Yield each record with its headings, in order. See `annotate_items` for the other arguments and the errors."""
    kb = KB.open(options.kb)  # While it is open, its generation is not deleted, so all workers can open that one.
    task = AnnotationTask(
        columns=HEADING_COLUMNS,
        max_text_length=MAX_TEXT_LENGTH,
        predict_batch=partial(_predict_batch, options, kb.generation.name),
        annotate_record=partial(_annotate_record, options),
    )
    counts = yield from annotate_items(
        items, task, source=source, marc=marc, review=review, workers=workers, overwrite=overwrite
    )
    if marc:
        log.info(f"Found likely headings for {counts[Outcome.ASSIGNED]:,} of {counts.total():,} records in {marc}.")
    log_review_counts(counts, marc, review, awaited="headings")


@lru_cache(1)
def _open_suggester(options: SuggestionOptions, generation: str) -> Suggester:
    return Suggester(KB.open(options.kb, generation), options.model)


def _predict_batch(options: SuggestionOptions, generation: str, records: list[LabelledRecord]) -> list[_Subjects]:
    """Return enough headings for both the result and the review sheet."""
    if not options.use_ddc:
        records = [replace(record, ddc=()) for record in records]
    heading_count = max(options.top, len(HEADING_COLUMNS.suggestions))
    return list(_open_suggester(options, generation).suggest_many(records, heading_count))


def _annotate_record(
    options: SuggestionOptions, record: LabelledRecord, marc_record: MarcRecord | None, ranked: _Subjects
) -> Annotation[_Subjects]:
    subjects = tuple(subject for subject in ranked[: options.top] if subject.score >= (options.threshold or 0))
    if _is_reviewed(record, marc_record):
        assigned = []
        outcome = Outcome.REVIEWED
    else:
        threshold = DEFAULT_ASSIGNMENT_THRESHOLD if options.threshold is None else options.threshold
        assigned = [subject for subject in subjects if subject.score >= threshold]
        outcome = Outcome.ASSIGNED if assigned else Outcome.NEEDS_REVIEW
    cells = ModelCells(
        suggestions=[format_heading(*subject) for subject in ranked] if outcome is Outcome.NEEDS_REVIEW else None,
        assigned=[format_heading(*subject) for subject in assigned],
    )
    edit_marc = partial(heading_fields.write_predictions, subjects=assigned, style=options.style)
    return Annotation(subjects, outcome, edit_marc, cells)


def _is_reviewed(record: LabelledRecord, marc_record: MarcRecord | None) -> bool:
    if marc_record:
        return bool(heading_fields.get_reviewed_headings(marc_record))
    return bool(get_field_value(record.fields, HEADING_COLUMNS.answer))
