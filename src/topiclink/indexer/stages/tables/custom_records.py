"""Converts the user's records into the rows of `custom_records`, from which `sql/entities.sql` builds entities."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from topiclink.errors import InputError
from topiclink.indexer.database import Database
from topiclink.indexer.job import Job
from topiclink.kb.schema import DEFAULT_CUSTOM_LINK_COUNT, NAMES, AliasFlag
from topiclink.kb.shards import list_shards, read_parquet, write_parquet
from topiclink.notation import MAX_DIGITS, notations_to_prefixes
from topiclink.records import EntityRecord
from topiclink.text.lemmas import lemmatize_name
from topiclink.text.titles import remove_qualifier, to_direct_order
from topiclink.text.words import normalize_name

_TEXT = pa.string()
_TEXT_LIST = pa.list_(pa.string())
_NAME = pa.struct([(column, _TEXT if column == "text" else pa.int64()) for column in NAMES if column != "key"])
# `origin` is the record's source location. `fixed_row` is the row of an edited entity, and null in a build.
CUSTOM_RECORD_SCHEMA = pa.schema({
    "id": _TEXT, "name": _TEXT, "description": _TEXT, "url": _TEXT, "links": pa.int64(), "subject": pa.bool_(),
    "topics": _TEXT_LIST, "former_ids": _TEXT_LIST, "names": pa.list_(_NAME), "record_json": _TEXT, "origin": _TEXT,
    "fixed_row": pa.uint32(),
})  # fmt: skip
# Leaves room for real links in a 32-bit count.
_MAX_PSEUDO_LINK_COUNT = 1_000_000_000
# Selects the records that share an id, supersede another or are superseded. Upstream records come first.
_CONFLICTING_RECORDS_QUERY = """
    WITH former AS (SELECT id, unnest(former_ids) AS former_id FROM records),
         superseding AS (FROM former SEMI JOIN records ON records.id = former_id WHERE former_id != former.id)
    SELECT record, origin, upstream FROM records
    WHERE id IN (SELECT id FROM records GROUP BY id HAVING count(*) > 1
                 UNION SELECT id FROM superseding UNION SELECT former_id FROM superseding)
    ORDER BY upstream DESC, ordinal
"""


def prepare_custom_records(job: Job, db: Database, language: str, output_directory: Path) -> list[Path]:
    """Write the sources' records as Parquet files of `CUSTOM_RECORD_SCHEMA`, and return their paths.

    The few records that conflict with others are found in the view `records` of `db`, and merged in this process. The
    workers convert all others.

    Raises:
        InputError: Two of the user's records have the same id.
    """
    conflicting_records: dict[str, EntityRecord] = {}
    user_locations: dict[str, str] = {}
    for record_json, location, is_upstream in db.sql(_CONFLICTING_RECORDS_QUERY).fetchall():
        record = EntityRecord.from_json(record_json)
        if record.id in user_locations:
            raise make_duplicate_id_error(record.id, user_locations[record.id], location)
        if not is_upstream:
            user_locations[record.id] = location
        if record.id in conflicting_records:
            record = record.merge_over(conflicting_records[record.id])
        conflicting_records[record.id] = record
    merged_rows = [
        to_custom_row(replace(record, source_location=user_locations.get(record.id, "")), language)
        for record in merge_superseded_records(conflicting_records).values()
    ]
    merged_path = output_directory / "merged.parquet"
    write_parquet(merged_path, CUSTOM_RECORD_SCHEMA, merged_rows)
    convert_shard = partial(_convert_shard, frozenset(conflicting_records), language, output_directory)
    indexed_shards = list(enumerate(list_shards(job.generation, "records")))
    return [merged_path, *job.map(convert_shard, indexed_shards, "Preparing entities")]


def _convert_shard(
    skipped_ids: frozenset[str], language: str, output_directory: Path, indexed_shard: tuple[int, Path]
) -> Path:
    shard_index, shard_path = indexed_shard
    rows = [
        to_custom_row(EntityRecord.from_json(row["record"]), language) | {"origin": row["origin"]}
        for row in read_parquet(shard_path, "id", "record", "origin")
        if row["id"] not in skipped_ids
    ]
    output_path = output_directory / f"{shard_index:06}.parquet"
    write_parquet(output_path, CUSTOM_RECORD_SCHEMA, rows)
    return output_path


def make_duplicate_id_error(entity_id: str, first_location: str, second_location: str) -> InputError:
    message = f"The id {entity_id!r} names the same entity as {first_location}. Merge the rows, or change one id."
    return InputError(message, second_location)


def merge_superseded_records(records: Mapping[str, EntityRecord]) -> dict[str, EntityRecord]:
    """Return `records`, which are keyed by id, with each one merged into the record that lists it in `former_ids`."""
    remaining = dict(records)
    successor_ids: dict[str, str] = {}
    for entity_id, record in records.items():
        for former_id in record.former_ids:
            # This record may itself have been merged into another already.
            successor_id = entity_id
            while successor_id in successor_ids:
                successor_id = successor_ids[successor_id]
            if former_id in remaining and former_id != successor_id:
                successor_ids[former_id] = successor_id
                remaining[successor_id] = absorb_former_record(remaining[successor_id], remaining.pop(former_id))
    return remaining


def absorb_former_record(record: EntityRecord, former: EntityRecord) -> EntityRecord:
    """Return `record` with the names of `former` among its aliases, and the ids of `former` among its former ids."""
    aliases = (name for name in (*record.aliases, former.name, *former.aliases) if name != record.name)
    ids = (entity_id for entity_id in (*record.former_ids, former.id, *former.former_ids) if entity_id != record.id)
    return replace(
        record,
        aliases=tuple(dict.fromkeys(aliases)),
        former_ids=tuple(dict.fromkeys(ids)),
        absent_fields=record.absent_fields - {"aliases", "former_ids"},
    )


def to_custom_row(record: EntityRecord, language: str) -> dict[str, Any]:
    """Return `record` as a row of `CUSTOM_RECORD_SCHEMA`, without `fixed_row`."""
    return {
        "id": record.id,
        "name": record.name,
        "description": record.description,
        "url": record.url or "",
        "links": get_pseudo_link_count(record),
        "subject": record.subject,
        "topics": notations_to_prefixes(record.ddc, MAX_DIGITS),
        "former_ids": record.former_ids,
        "names": _derive_name_rows(record, language),
        "record_json": record.to_json(),
        "origin": record.source_location,
    }


def get_pseudo_link_count(record: EntityRecord) -> int:
    """Return the number of links that a custom entity is assumed to have, under each of its names."""
    return min(max(record.count, DEFAULT_CUSTOM_LINK_COUNT), _MAX_PSEUDO_LINK_COUNT)


def _derive_name_rows(record: EntityRecord, language: str) -> list[dict[str, Any]]:
    """Return the record's rows for the table `names`: its names, and their lemmatized or uninverted forms."""
    base_name = remove_qualifier(record.name)
    flags_by_name = {record.name: AliasFlag.TITLE | AliasFlag.BASE * (base_name == record.name)}
    flags_by_name.setdefault(base_name, AliasFlag.BASE)
    for alias in record.aliases:
        flags_by_name.setdefault(alias, AliasFlag.LABEL)
    for name, flags in list(flags_by_name.items()):
        variant = lemmatize_name(name, language) if record.subject else to_direct_order(name)
        if variant:
            flags_by_name.setdefault(variant, flags)

    counts = {"count": get_pseudo_link_count(record), "lower": 0, "upper": 0}
    rows: dict[str, dict[str, Any]] = {}
    for name, flags in flags_by_name.items():
        if normalized_name := normalize_name(name):
            row = rows.setdefault(normalized_name, {"text": name, **counts, "flags": AliasFlag.CUSTOM})
            row["flags"] |= flags
    return list(rows.values())
