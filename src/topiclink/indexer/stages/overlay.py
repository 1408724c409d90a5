"""The `overlay` stage: the tables of one batch of edits, which hide the records of the layers below.

This module decides which rows a batch affects. The tables themselves come from the `update` function of each stage.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from topiclink.indexer.edits import EDIT_ID_KINDS, Edit, read_edit_batch, resolve_edit_rows
from topiclink.indexer.job import Job, UpdateJob
from topiclink.indexer.stage import Stage
from topiclink.kb import schema
from topiclink.kb.artifact_types import (
    CONTEXT_EMBEDDINGS,
    EDITS,
    EXPLICIT_TOPICS,
    LABELS,
    NAME_VARIANTS,
    OVERLAY,
    PHRASES,
    PROFILES,
    TABLES,
    TOPIC_MODEL,
    TOPICS,
    TYPES,
    USER_MODEL,
    VECTORS,
    OverlayMetadata,
)
from topiclink.kb.kb import KB
from topiclink.records import EntityRecord
from topiclink.storage.generations import Artifact
from topiclink.storage.tables import write_table


def create_stage(base_stages: Sequence[Stage]) -> Stage:
    """Declare the stage that calls the `update` functions of `base_stages`, in order, for each batch of edits."""
    return Stage(
        artifact_type=OVERLAY,
        version=4,  # Also increment it whenever the output of an `update` function changes.
        # All that the `update` functions read. `OVERLAY` stands for the overlays of the earlier batches.
        inputs=(
            TABLES,
            PHRASES,
            NAME_VARIANTS,
            PROFILES,
            CONTEXT_EMBEDDINGS,
            VECTORS,
            LABELS,
            TYPES,
            EXPLICIT_TOPICS,
            TOPICS,
            USER_MODEL,
            TOPIC_MODEL,
            OVERLAY,
        ),
        setting_names=("guess_topics",),
        for_each=EDITS,
        build=partial(build_overlay, base_stages),
    )


def build_overlay(base_stages: Sequence[Stage], job: Job, *, guess_topics: bool) -> OverlayMetadata:
    update_job = _create_update_job(job, guess_topics)
    _write_row_tables(update_job)
    for stage in base_stages:
        if stage.update:
            stage.update(update_job)
    base_totals = job.kb.overlay_metadata
    row_count = max(base_totals.rows, int(update_job.rows.max(initial=0)) + 1)
    custom_entity_count = base_totals.own + len(update_job.records) - len(update_job.hidden_records)
    return OverlayMetadata(row_count, custom_entity_count)


def _create_update_job(job: Job, guess_topics: bool) -> UpdateJob:
    base_kb = job.kb
    edits_by_row = _assign_rows(base_kb, read_edit_batch(job.generation[EDITS]))
    hidden_rows = np.array([row for row in edits_by_row if row < base_kb.overlay_metadata.rows], np.int64)
    previous_records = dict(zip(hidden_rows.tolist(), base_kb.get_records(hidden_rows), strict=True))
    previous_ids = dict(zip(hidden_rows.tolist(), base_kb.columns.take(hidden_rows, "id")[0], strict=True))
    records = _complete_records(edits_by_row, previous_records, previous_ids)
    generation = job.generation.copy()
    generation.put(OVERLAY, Artifact(job.output_directory, ""))  # It has no digest until it is finished.
    return UpdateJob(
        generation=generation,
        output_directory=job.output_directory,
        resources=job.resources,
        rows=np.fromiter(records, np.int64),
        base_kb=base_kb,
        records=records,
        hidden_rows=hidden_rows,
        hidden_records=[record for record in previous_records.values() if record],
        successors=_find_successors(base_kb, edits_by_row, hidden_rows),
        guess_topics=guess_topics,
    )


def _assign_rows(base_kb: KB, edits: list[Edit]) -> dict[int, Edit]:
    """Return the edits by ascending row. A new entity gets the next unused row.

    After a rebuild, two ids may name the same entity, and the id of a removal may name none.
    """
    edits_by_row: dict[int, Edit] = {}
    unused_rows = count(base_kb.overlay_metadata.rows)
    for edit, row in zip(edits, resolve_edit_rows(base_kb, edits), strict=True):
        if row is None:
            if not edit.record:
                continue
            row = next(unused_rows)
        edits_by_row[row] = edit.merge_over(edits_by_row.get(row))
    return dict(sorted(edits_by_row.items()))


def _complete_records(
    edits_by_row: dict[int, Edit], previous_records: dict[int, EntityRecord | None], previous_ids: dict[int, str]
) -> dict[int, EntityRecord]:
    """Return the new record of each row that is not removed, with its absent fields taken from the previous record.

    An entity keeps its id, even if the edit has named it by a title or a former id.
    """
    records = {}
    for row, edit in edits_by_row.items():
        if edit.record:
            previous = None if edit.is_complete else previous_records.get(row)
            record = edit.record.merge_over(previous) if previous else edit.record
            records[row] = replace(record, id=previous_ids.get(row, edit.id))
    return records


def _find_successors(base_kb: KB, edits_by_row: dict[int, Edit], hidden_rows: np.ndarray) -> dict[int, int]:
    """Map each updated row to itself, and each removed row to the record that has its id among its `former_ids`."""
    former_ids: list[str] = []
    listing_rows: list[int] = []
    for row, edit in edits_by_row.items():
        if edit.record:
            former_ids += edit.record.former_ids
            listing_rows += [row] * len(edit.record.former_ids)
    superseding_rows = dict(zip(base_kb.resolve(former_ids, EDIT_ID_KINDS), listing_rows, strict=True))
    successors = {}
    for row in hidden_rows.tolist():
        if edits_by_row[row].record:
            successors[row] = row
        elif row in superseding_rows:
            successors[row] = superseding_rows[row]
    return successors


def _write_row_tables(job: UpdateJob) -> None:
    """Write `rows` and `hidden`, which tell a reader which entities the overlay has and which it hides."""
    write_table(job.output_directory / "rows", schema.ROWS, [{"key": job.rows}])
    successors = [job.successors.get(row, schema.NO_ROW) for row in job.hidden_rows.tolist()]
    write_table(job.output_directory / "hidden", schema.HIDDEN, [{"key": job.hidden_rows, "successor": successors}])
