"""Merging of a reviewer's decisions into the annotated records."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from topiclink.data_loss import DataLoss, check_data_loss, format_count
from topiclink.errors import InputError
from topiclink.formats.documents.validation import get_record_title, rename_conflicting_fields
from topiclink.formats.marc import dewey_fields, heading_fields
from topiclink.formats.marc.content_fields import to_labelled_record
from topiclink.formats.marc.files import is_marc, write_marc
from topiclink.formats.marc.provenance import NONE_DECISION, CataloguingStyle
from topiclink.formats.marc.records import MarcRecord
from topiclink.formats.tables.escaping import read_unescaped_rows
from topiclink.formats.tables.row import InvalidRow
from topiclink.notation import Topic, notations_to_prefixes
from topiclink.progress import log
from topiclink.records import Entity, Failure, Subject
from topiclink.review.columns import HEADING_COLUMNS, NUMBER_COLUMNS, RecordKeyGenerator, ReviewColumns
from topiclink.review.decisions import Decision, read_decisions
from topiclink.review.marc_losses import find_marc_losses, get_record_name, read_keyed_records

HeadingLookup = Callable[[Sequence[str]], Sequence[Entity | None]]
"""Resolves each id or name to its heading, or to None if it is unknown or ambiguous."""

_MergedRows = Iterator[Mapping[str, Any] | Failure]


def merge_review(
    sheet: Path,
    results: Path,
    *,
    marc: Path | None = None,
    style: CataloguingStyle | None = None,
    lookup: HeadingLookup | None = None,
    overwrite: bool = False,
) -> _MergedRows:
    """Apply the decisions in a review sheet.

    Args:
        sheet: The filled-in review sheet.
        results: The records from which the sheet was made: MARC, JSON Lines or CSV.
        marc: Where to write the merged records. It must be set if and only if `results` is a MARC file.
        style: How MARC fields are written.
        lookup: Required if the sheet chooses headings.
        overwrite: Whether to proceed even if data is lost.

    Yields:
        A row for each record of a table or each decided MARC record, and a `Failure` for each unreadable record and
        each decision without a record.

    Raises:
        InputError: `marc` or `lookup` is missing, or an answer in the sheet is invalid.
        DataLossError: The merge would lose data in `marc` or an earlier review's decision, and `overwrite` is false.
    """
    if is_marc(results) != bool(marc):
        raise InputError("Set `marc`, the file for the merged records, if and only if the input is a MARC file.")
    pending = read_decisions(sheet)
    decision_count = len(pending)
    entities = _resolve_headings(pending.values(), lookup)
    if marc:
        style = style or CataloguingStyle()
        find_losses = partial(find_marc_losses, results, dict(pending))
        writer = write_marc(marc, source_path=results, find_losses=find_losses, overwrite=overwrite, inputs=[sheet])
        with writer as write_record:
            check_data_loss(
                _find_replaced_decisions(results, pending, entities, style),
                confirmed=overwrite,
                parameter="overwrite",
                alternative="To keep an earlier decision, repeat it in the sheet beside the new one.",
                path=results,
            )
            yield from _merge_into_marc(results, pending, entities, style, write_record)
    else:
        yield from _merge_into_rows(results, pending, entities)
    if not decision_count:
        log.warning(f"{sheet} has no decisions. Fill in `decision` or `headings`, save it, and run this again.")
    log.info(f"Merged {decision_count - len(pending):,} of {decision_count:,} decisions.")
    for decision in pending.values():
        message = f"No record of {results} has this key. Give the results from which the sheet was made."
        yield Failure(decision.row.get_text("id") or None, str(decision.row.create_error(message)))


def _merge_into_marc(
    results: Path,
    pending: dict[str, Decision],
    entities: Mapping[str, Entity],
    style: CataloguingStyle,
    write_record: Callable[[MarcRecord], object],
) -> _MergedRows:
    """Write every record of `results`. Applied decisions are removed from `pending`."""
    for key, marc_record in read_keyed_records(results):
        if marc_record.error:
            yield Failure(None, str(marc_record.error))
        elif decision := pending.pop(key, None):
            record = to_labelled_record(marc_record)
            _apply_decision(marc_record, decision, entities, style)
            yield _merge_decision({"id": record.id, "title": record.title}, decision, entities)
        write_record(marc_record)


def _merge_into_rows(results: Path, pending: dict[str, Decision], entities: Mapping[str, Entity]) -> _MergedRows:
    """Yield every row of `results`. Applied decisions are removed from `pending`."""
    key_generator = RecordKeyGenerator()
    for row in read_unescaped_rows(results, required=["id"]):
        if isinstance(row, InvalidRow):
            yield Failure(None, str(row.error))
            continue
        key = ""  # The row of a failed record has no key in the sheet.
        if not row.get_value("error"):
            key = key_generator.generate_key(row.get_value("id"), get_record_title(row.fields))
        yield _merge_decision(row.fields, pending.pop(key, None), entities)


def _resolve_headings(decisions: Iterable[Decision], lookup: HeadingLookup | None) -> dict[str, Entity]:
    """Return the entity for each id or name in `decisions`. An unknown one raises before anything is written."""
    row_by_reference = {reference: decision.row for decision in decisions for reference in decision.headings or ()}
    if not row_by_reference:
        return {}
    if not lookup:
        raise InputError(
            "The sheet has decisions on headings, which need their knowledge base: "
            "topiclink subjects review SHEET --input FILE --kb DIR"
        )
    entities = {}
    for (reference, row), entity in zip(row_by_reference.items(), lookup(list(row_by_reference)), strict=True):
        if entity is None:
            raise row.create_error(f"{reference!r} names no heading, or several. Find its id with `topiclink search`.")
        entities[reference] = entity
    return entities


def _list_headings(decision: Decision, entities: Mapping[str, Entity]) -> list[Entity]:
    return list(dict.fromkeys(entities[reference] for reference in decision.headings or ()))


def _apply_decision(
    record: MarcRecord, decision: Decision, entities: Mapping[str, Entity], style: CataloguingStyle
) -> None:
    """Edit `record` in place. A prediction is removed only if the reviewer's row showed it."""
    if decision.numbers is not None:
        dewey_fields.write_decision(record, decision.numbers, style, decision.shows_number)
    if decision.headings is not None:
        heading_fields.write_decision(record, _list_headings(decision, entities), style, decision.shows_heading)


def _find_replaced_decisions(
    results: Path, decisions: Mapping[str, Decision], entities: Mapping[str, Entity], style: CataloguingStyle
) -> Iterator[DataLoss]:
    """Find the records of `results` from which `decisions` would delete what an earlier review entered."""
    names = []
    for key, record in read_keyed_records(results):
        if key in decisions and (earlier_values := _get_reviewed_values(record)):
            _apply_decision(record, decisions[key], entities, style)
            if earlier_values - _get_reviewed_values(record):
                names.append(get_record_name(record))
    if names:
        yield DataLoss(f"replace an earlier review's decisions on {format_count(len(names), 'record')}", names)


def _get_reviewed_values(record: MarcRecord) -> set[str]:
    values = {*dewey_fields.get_reviewed_numbers(record), *heading_fields.get_reviewed_headings(record)}
    return values - {NONE_DECISION}


def _merge_decision(
    fields: dict[str, Any], decision: Decision | None, entities: Mapping[str, Entity]
) -> dict[str, Any]:
    """Return a result's `fields` with `decision`. Without one, the answer field is None, so a table has its column."""
    columns = HEADING_COLUMNS if "subjects" in fields and "topics" not in fields else NUMBER_COLUMNS
    merged = {**fields, columns.answer: fields.get(columns.answer)}
    if decision and decision.numbers is not None:
        topics = [Topic(prefix, 1, "reviewed").to_dict() for prefix in notations_to_prefixes(decision.numbers)]
        merged = _merge_answer(merged, decision, NUMBER_COLUMNS, "|".join(decision.numbers), "topics", topics)
    if decision and decision.headings is not None:
        headings = _list_headings(decision, entities)
        subjects = [Subject(entity, 1).to_dict() for entity in headings]
        answer = "|".join(entity.id for entity in headings)
        merged = _merge_answer(merged, decision, HEADING_COLUMNS, answer, "subjects", subjects)
    return merged


def _merge_answer(
    fields: dict[str, Any], decision: Decision, columns: ReviewColumns, answer: str, field_name: str, values: list[Any]
) -> dict[str, Any]:
    """Set the `answer`, and replace the field `field_name` with `values`.

    Values that are replaced move to `input_NAME`, unless they are suggestions that the reviewer saw.
    """
    answer = answer or NONE_DECISION
    replacements: dict[str, Any] = {columns.answer: answer}
    conflicting_names = [] if fields.get(columns.answer) in (None, "", answer) else [columns.answer]
    if field_name in fields:
        replacements[field_name] = values
        old_values = fields[field_name]
        is_scored = isinstance(old_values, list) and all(isinstance(old, dict) and "score" in old for old in old_values)
        if old_values and old_values != values and not (is_scored and decision.list_shown(columns)):
            conflicting_names.append(field_name)
    return {**rename_conflicting_fields(fields, conflicting_names), **replacements}
