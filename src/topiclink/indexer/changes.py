"""Resolves the user's records, ids and rules against a KB, and returns the edits or corrections to store."""

from collections.abc import Sequence
from dataclasses import replace

from topiclink.data_loss import format_count, format_examples
from topiclink.errors import InputError
from topiclink.formats.entities.corrections import Correction
from topiclink.indexer.change_validation import Replacement, check_replacements, format_entity_count, get_entity_names
from topiclink.indexer.edits import CURRENT_ID_KINDS, EDIT_ID_KINDS, Edit
from topiclink.indexer.stages.tables.custom_records import (
    absorb_former_record,
    make_duplicate_id_error,
    merge_superseded_records,
)
from topiclink.kb.artifact_types import TABLES
from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag
from topiclink.progress import log
from topiclink.records import EntityRecord

_MAX_LISTED_HOMONYMS = 10


def plan_additions(kb: KB, new_records: Sequence[EntityRecord], *, allow_replacement: bool) -> list[Edit]:
    """Return the edits that insert `new_records`, or update the entities that their ids name.

    An entity that a record lists among its `former_ids` is superseded: the edits remove it, and the record takes over
    its names and ids.

    Raises:
        InputError: Two records name the same entity.
        DataLossError: A record would replace an entity of an unrelated name, and `allow_replacement` is false.
    """
    records, updated_ids = _index_by_canonical_id(kb, new_records)
    replacing_records = {row: records[entity_id] for row, entity_id in updated_ids.items()}
    successors = _find_superseded_rows(kb, list(records.values()), updated_ids)

    # As in a build, a successor absorbs a superseded custom record, and replaces a superseded entity of the wiki.
    stored_records = dict(zip(updated_ids.values(), kb.get_records(list(updated_ids)), strict=True))
    for (row, successor_id), former_record in zip(successors.items(), kb.get_records(list(successors)), strict=True):
        successor = records[successor_id]
        if former_record:
            complete_successor = successor.merge_over(stored_records.get(successor_id) or successor)
            records[successor_id] = absorb_former_record(complete_successor, former_record)
        else:
            replacing_records[row] = successor
    _check_replaced_entities(kb, replacing_records, allow_replacement)

    # New records may also supersede each other.
    records = merge_superseded_records(records)
    superseded_ids = [entity.id for entity in kb.entities(list(successors))]
    superseded_ids += [entity_id for entity_id in updated_ids.values() if entity_id not in records]
    if superseded_ids:
        entity_count = format_entity_count(len(superseded_ids))
        log.info("Merging %s into their successors: %s", entity_count, format_examples(superseded_ids))
    inserted_count = len(records.keys() - set(updated_ids.values()))
    log.info("Adding %s.", format_count(inserted_count, "new entity", "new entities"))
    removals = [Edit(entity_id) for entity_id in superseded_ids]
    return [*removals, *(Edit(entity_id, record) for entity_id, record in records.items())]


def _index_by_canonical_id(
    kb: KB, new_records: Sequence[EntityRecord]
) -> tuple[dict[str, EntityRecord], dict[int, str]]:
    """Return the records by id, and the id of each row that they update.

    A record that names an existing entity by a title or a former id gets that entity's id.
    """
    rows = kb.resolve([record.id for record in new_records], EDIT_ID_KINDS)
    updated_rows = [row for row in rows if row is not None]
    updated_ids = {row: entity.id for row, entity in zip(updated_rows, kb.entities(updated_rows), strict=True)}
    records: dict[str, EntityRecord] = {}
    for record, row in zip(new_records, rows, strict=True):
        entity_id = record.id if row is None else updated_ids[row]
        if entity_id in records:
            raise make_duplicate_id_error(record.id, records[entity_id].source_location, record.source_location)
        records[entity_id] = replace(record, id=entity_id)
    return records, updated_ids


def _find_superseded_rows(kb: KB, records: Sequence[EntityRecord], updated_ids: dict[int, str]) -> dict[int, str]:
    """Return the successor's id for each row that a record's `former_ids` name, unless that row is updated too."""
    former_ids = [former_id for record in records for former_id in record.former_ids]
    successor_ids = [record.id for record in records for _ in record.former_ids]
    matches = zip(kb.resolve(former_ids, CURRENT_ID_KINDS), successor_ids, strict=True)
    return {row: successor_id for row, successor_id in matches if row is not None and row not in updated_ids}


def _check_replaced_entities(kb: KB, replacing_records: dict[int, EntityRecord], allow_replacement: bool) -> None:
    rows = list(replacing_records)
    names = get_entity_names(kb, rows, AliasFlag.CUSTOM | AliasFlag.REDIRECT | AliasFlag.LISTED)
    replacements = [
        Replacement(record, entity.title, entity_names, entity.description)
        for record, entity, entity_names in zip(replacing_records.values(), kb.entities(rows), names, strict=True)
    ]
    check_replacements(replacements, confirmed=allow_replacement)


def restores_removed_entity(kb: KB, edits: Sequence[Edit]) -> bool:
    """Return whether one of `edits` names an entity that the build has and an earlier edit has removed."""
    ids = [edit.id for edit in edits]
    current_rows = kb.resolve(ids, EDIT_ID_KINDS)
    built_rows = KB(kb.generation.select(TABLES)).resolve(ids, EDIT_ID_KINDS)
    return any(current is None and built is not None for current, built in zip(current_rows, built_rows, strict=True))


def plan_removals(kb: KB, names: Sequence[str]) -> list[Edit]:
    """Return the edits that remove the entities with these ids, titles or custom names.

    Raises:
        InputError: One of `names` matches no entity, or several.
    """
    entities = []
    for name, rows in zip(names, kb.lookup(names), strict=True):
        if len(rows) > 1:
            homonyms = ", ".join(entity.id for entity in kb.entities(rows[:_MAX_LISTED_HOMONYMS]))
            raise InputError(f"{name!r} is the name of {homonyms}. Give one of those ids. Nothing was removed.")
        if not rows:
            advice = "Find the id with `topiclink search`. Nothing was removed."
            raise InputError(f"{name!r} is no id or title in the KB. {advice}")
        entities += kb.entities(rows)
    log.info("Removing %s.", format_examples(list(dict.fromkeys(entity.title for entity in entities))))
    return [Edit(entity.id) for entity in entities]


def merge_corrections(kb: KB, stored: Sequence[Correction], new: Sequence[Correction]) -> list[Correction]:
    """Return the `stored` corrections followed by the `new` ones, which get their entities' canonical ids.

    Of several with the same name, id and context words, only the last is kept.

    Raises:
        InputError: The id of a new correction matches no entity, or several.
    """
    corrections = list(stored)
    for correction, row in zip(new, kb.resolve([correction.id for correction in new]), strict=True):
        if correction.id and row is None:
            message = f"{correction.id!r} names no one entity in the KB. Find the id with `topiclink search`."
            raise InputError(f"{message} Nothing was changed.", correction.source_location)
        entity_id = "" if row is None else kb.entities([row])[0].id
        corrections.append(replace(correction, id=entity_id, source_location=""))
    last_indices = {(rule.name, rule.id, rule.context_words): index for index, rule in enumerate(corrections)}
    return [corrections[index] for index in sorted(last_indices.values())]
