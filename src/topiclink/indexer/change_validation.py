"""Detects the data that a change to a KB would lose.

Each check runs before the commit. It compares the `previous` generation with the `pending` one, and its error names the
parameter that confirms the loss.
"""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from rapidfuzz import fuzz

from topiclink.data_loss import MAX_EXAMPLES, DataLoss, check_data_loss, format_count, format_examples
from topiclink.errors import StoreError
from topiclink.indexer.database import Database, create_parquet_view, open_database, query_batches, query_scalar
from topiclink.indexer.edits import Edit, load_edits, resolve_edit_rows
from topiclink.indexer.ingest.user_pairs import USER_PAIR_SCHEMA
from topiclink.indexer.stages.pairs import list_pair_files
from topiclink.indexer.stages.tables.stage import REPLACEMENTS_FILE
from topiclink.kb.artifact_types import SOURCE, TABLES, USER_PAIRS, is_unpacked
from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag
from topiclink.kb.shards import SCHEMAS, list_shards, read_parquet
from topiclink.progress import log
from topiclink.records import EntityRecord
from topiclink.resources import Resources
from topiclink.storage.generations import Artifact, Generation
from topiclink.text.titles import remove_qualifier, to_direct_order
from topiclink.text.words import normalize_name

# Two names with at least this `token_set_ratio`, which ranges from 0 to 100, are taken for names of the same entity.
_MIN_NAME_SIMILARITY = 75
# A newer dump lacks the pages and items that were deleted upstream. A user's file has no such tolerance.
_MAX_UPSTREAM_DELETED_FRACTION = 0.1
_UPSTREAM_KINDS = ("export", "wikidata")
# The kinds of source that are compared row by row. Other kinds are compared by their number of files.
_ROW_NOUNS = {"export": "pages", "wikidata": "items", "entities": "entities", "documents": "documents"}
# For each shard table, the expression that identifies a row. A linked document has no title, but a hash of its text.
_ROW_KEYS = {"pages": "if(title = '', key::TEXT, title)", "records": "id", "items": "id"}


def format_entity_count(count: int) -> str:
    return format_count(count, "entity", "entities")


def verify_artifacts(generation: Generation) -> None:
    """Verify the checksums of artifacts that a rebuild cannot recreate.

    Raises:
        StoreError: An artifact of `generation` is damaged.
    """
    for artifact in generation.artifacts.values():
        if damage := artifact.find_damage(thorough=True):
            advice = "Restore it, or build in a new directory."
            raise StoreError(f"The KB in {generation.root} is damaged: {damage}. {advice}")


class Replacement(NamedTuple):
    """A new `record`, and the title, other names and description of the entity that it replaces."""

    record: EntityRecord
    title: str
    names: Sequence[str]
    description: str = ""

    @property
    def is_update(self) -> bool:
        """Whether the record seems to describe the same entity, by a shared or similar name or the same description."""
        record = self.record
        if _normalize_names([record.name, *record.aliases]) & _normalize_names([self.title, *self.names]):
            return True
        if record.description and record.description == self.description:
            return True
        similarity = fuzz.token_set_ratio(_remove_numbers(record.name), _remove_numbers(self.title))
        return similarity >= _MIN_NAME_SIMILARITY


def _normalize_names(names: Sequence[str]) -> set[str]:
    variants = (variant for name in names for variant in (name, remove_qualifier(name), to_direct_order(name)))
    return {normalize_name(variant) for variant in variants if variant}


def _remove_numbers(name: str) -> str:
    """Normalize `name` without its qualifier and numbers, so that `Order 1984` is not similar to `1984`."""
    return " ".join(word for word in normalize_name(remove_qualifier(name)).split() if not word.isdigit())


def get_entity_names(kb: KB, rows: Sequence[int], flag_mask: int) -> list[list[str]]:
    """Return, for each of `rows`, the names that have one of the `AliasFlag` bits in `flag_mask`."""
    names: list[list[str]] = [[] for _ in rows]
    for index, text, flags in zip(*kb.names.find(np.array(rows, np.int64), "text", "flags"), strict=True):
        if flags & flag_mask:
            names[index].append(text)
    return names


def check_replacements(replacements: Sequence[Replacement], *, confirmed: bool) -> None:
    """Refuse the `replacements` that are not updates of the same entity, unless `confirmed`. Log the updates."""
    updated_titles = [replacement.title for replacement in replacements if replacement.is_update]
    if unrelated := [replacement for replacement in replacements if not replacement.is_update]:
        examples = [f"{replacement.title!r} by {replacement.record.name!r}" for replacement in unrelated]
        check_data_loss(
            [DataLoss(f"replace {format_entity_count(len(unrelated))} with something of another name", examples)],
            confirmed=confirmed,
            parameter="replace",
            alternative="For new entities, give the ids a prefix of your own.",
            path=unrelated[0].record.source_location,
        )
    if updated_titles:
        log.info("Updating %s: %s", format_entity_count(len(updated_titles)), format_examples(updated_titles))


def check_replaced_wiki_entities(previous: Generation, pending: Generation, *, confirmed: bool) -> None:
    """Check the records that replace a wiki's entities in the `pending` build, and did not in the `previous` one."""
    previous_entries = _read_replacements(previous) if _has_intact_tables(previous) else []
    accepted = {(entry["id"], entry["title"]) for entry in previous_entries}
    entries = [entry for entry in _read_replacements(pending) if (entry["id"], entry["title"]) not in accepted]
    kb = KB(pending.select(TABLES))
    rows = [entry["row"] for entry in entries]
    wiki_names = get_entity_names(kb, rows, AliasFlag.REDIRECT | AliasFlag.LISTED)
    replacements = []
    for entry, record, names in zip(entries, kb.get_records(rows), wiki_names, strict=True):
        if record:
            located_record = dataclasses.replace(record, source_location=entry["origin"])
            other_names = [name for name in names if name != entry["title"]]
            replacements.append(Replacement(located_record, entry["title"], other_names))
    check_replacements(replacements, confirmed=confirmed)


def _read_replacements(generation: Generation) -> list[dict[str, Any]]:
    return read_parquet(generation[TABLES].path / REPLACEMENTS_FILE, "row", "id", "title", "origin")


def _has_intact_tables(generation: Generation) -> bool:
    return TABLES in generation and not generation[TABLES].find_damage(thorough=True)


def check_unpacked_rebuild(generation: Generation, *, confirmed: bool) -> None:
    """Refuse to rebuild a KB that came from a pack, whose entities are in no source, unless `confirmed`."""
    if is_unpacked(generation):
        entity_count = format_entity_count(generation.get_metadata(TABLES).entities)
        check_data_loss(
            [DataLoss(f"drop the {entity_count} of a KB that came from a pack")],
            confirmed=confirmed,
            parameter="drop_sources",
            alternative="Use `topiclink add` for more entities.",
            path=generation.root,
        )


def check_sources(
    previous: Generation,
    pending: Generation,
    scratch_directory: Path,
    resources: Resources,
    *,
    drop_sources: bool,
    replace: bool,
) -> None:
    """Refuse new sources that drop or replace what the sources of `previous` held.

    A source may be omitted if others have its rows, as a newer dump or a renamed file does. `drop_sources` confirms any
    loss, and `replace` confirms that ids now stand for entities of unrelated names.
    """
    pending_digests = {source.digest for source in pending.get_all(SOURCE)}
    dropped_sources = [
        source
        for source in previous.get_all(SOURCE)
        if source.digest not in pending_digests and not source.find_damage(thorough=True)
    ]
    edits = load_edits(pending)
    with open_database(scratch_directory, resources) as db:
        for table in _ROW_KEYS:
            create_parquet_view(db, table, list_shards(pending, table), SCHEMAS[table])
        _create_present_keys_view(db, removed_ids=[edit.id for edit in edits if not edit.record])
        losses = [loss for source in dropped_sources for loss in _find_lost_rows(db, source)]
        check_data_loss(
            [*losses, *_find_lost_files(previous, pending)],
            confirmed=drop_sources,
            parameter="drop_sources",
            alternative="Give those sources too, or use `topiclink add` and `topiclink remove` to edit the KB.",
            path=pending.root,
        )
        # An edit overrides the source's record, so `find_conflicting_edits` checks the edited entities.
        edited_ids = {edit.id for edit in edits}
        replacements = [
            replacement
            for replacement in _find_renamed_records(db, dropped_sources)
            if replacement.record.id not in edited_ids
        ]
    check_replacements(replacements, confirmed=replace or drop_sources)


def _create_present_keys_view(db: Database, removed_ids: Sequence[str]) -> None:
    """`present_keys` identifies the rows of the pending sources, and those that the user has already removed."""
    db.register("removed", pa.table({"id": pa.array(removed_ids, pa.string())}))
    selections = [f"SELECT {key} FROM {table}" for table, key in _ROW_KEYS.items()]
    selections += ["SELECT unnest(former_ids) FROM records", "SELECT id FROM removed"]
    db.execute(f"CREATE VIEW present_keys(row_key) AS {' UNION ALL '.join(selections)}")


def _find_lost_rows(db: Database, dropped_source: Artifact) -> Iterator[DataLoss]:
    """Yield the rows of `dropped_source` that are not in `present_keys`."""
    source = SOURCE.get_metadata(dropped_source)
    for table, key in _ROW_KEYS.items():
        files = sorted(dropped_source.path.glob(f"*.{table}.parquet"))
        if not files:
            continue
        create_parquet_view(db, "previous", files, SCHEMAS[table])
        label = "left(text, 40)" if source.kind == "documents" else key
        ((lost_count, examples, row_count),) = db.sql(f"""
            SELECT count(*), min({label}, {MAX_EXAMPLES}), (SELECT count(*) FROM previous)
            FROM previous ANTI JOIN present_keys ON row_key = {key}
        """).fetchall()
        if not lost_count:
            continue
        lost_rows = f"{lost_count:,} of the {row_count:,} {_ROW_NOUNS[source.kind]} of {source.name}"
        if source.kind in _UPSTREAM_KINDS and lost_count <= _MAX_UPSTREAM_DELETED_FRACTION * row_count:
            log.info("The sources no longer have %s: %s", lost_rows, format_examples(examples, lost_count))
        else:
            yield DataLoss(f"drop {lost_rows}", examples, lost_count)


def _find_lost_files(previous: Generation, pending: Generation) -> Iterator[DataLoss]:
    """Yield a wiki's SQL tables that are omitted with no file of the same kind in exchange."""
    old_files = {(source["name"], source["kind"]) for source in previous.sources}
    new_files = {(source["name"], source["kind"]) for source in pending.sources}
    # A complete dump has every title and redirect in its export.
    redundant_kinds = ("titles", "redirects") if pending.settings["complete"] else ()
    for kind in sorted({kind for _, kind in old_files} - {*_ROW_NOUNS, *redundant_kinds}):
        dropped_names = sorted(name for name, source_kind in old_files - new_files if source_kind == kind)
        added_count = sum(source_kind == kind for _, source_kind in new_files - old_files)
        if len(dropped_names) > added_count:
            yield DataLoss(f"drop {format_count(len(dropped_names), 'source')}", dropped_names)


def _find_renamed_records(db: Database, dropped_sources: Sequence[Artifact]) -> Iterator[Replacement]:
    """Yield the user's records whose id had another name in one of `dropped_sources`."""
    files = [file for source in dropped_sources for file in sorted(source.path.glob("*.records.parquet"))]
    create_parquet_view(db, "previous", files, SCHEMAS["records"])
    query = """
        SELECT previous.record AS old, records.record AS new, records.origin
        FROM records JOIN previous USING (id)
        WHERE NOT (previous.upstream AND records.upstream) AND previous.record <> records.record
        ORDER BY records.ordinal
    """
    for batch in query_batches(db, query):
        for row in batch.to_pylist():
            old_record = EntityRecord.from_json(row["old"])
            new_record = EntityRecord.from_json(row["new"])
            if old_record.name != new_record.name:
                located_record = dataclasses.replace(new_record, source_location=row["origin"])
                yield Replacement(located_record, old_record.name, old_record.aliases, old_record.description)


def check_user_pairs(
    previous: Generation, pending: Generation, scratch_directory: Path, resources: Resources, *, confirmed: bool
) -> None:
    """Refuse a `pending` generation that lacks some of the user's training pairs in `previous`, unless `confirmed`."""
    if previous.get_all(USER_PAIRS) in ([], pending.get_all(USER_PAIRS)):
        return
    with open_database(scratch_directory, resources) as db:
        for view_name, generation in (("old", previous), ("new", pending)):
            files = [file for artifact in generation.get_all(USER_PAIRS) for file in list_pair_files(artifact)]
            create_parquet_view(db, view_name, files, USER_PAIR_SCHEMA)
        lost_count = query_scalar(db, "SELECT count(*) FROM old ANTI JOIN new USING (id, sentence)")
    if lost_count:
        check_data_loss(
            [DataLoss(f"drop {format_count(lost_count, 'training pair')} that an earlier `pairs` gave")],
            confirmed=confirmed,
            parameter="drop_pairs",
            alternative="To keep them, give one file with all the pairs.",
            path=pending.root,
        )


def check_dropped_edits(entity_ids: Collection[str], *, confirmed: bool) -> None:
    """Refuse to drop the edits of `entity_ids`, which conflict with new sources, unless `confirmed`."""
    entity_count = format_entity_count(len(entity_ids))
    check_data_loss(
        [DataLoss(f"drop your edits of {entity_count} that the sources have changed", sorted(entity_ids))],
        confirmed=confirmed,
        parameter="keep_edits=False",
        alternative="To keep the edits and hide what the sources now say, set `keep_edits=True`.",
    )


def find_conflicting_edits(previous: Generation, pending: Generation) -> list[Edit]:
    """Return the edits that would hide an entity, or a field's value, that is new in the `pending` sources."""
    if not _has_intact_tables(previous) or previous[TABLES] == pending[TABLES]:
        return []
    edits = load_edits(pending)
    old_records = _get_built_records(previous, edits)
    new_records = _get_built_records(pending, edits)
    return [
        edits[index]
        for index, new_record in new_records.items()
        if _hides_new_data(edits[index], old_records.get(index), new_record, existed=index in old_records)
    ]


def _get_built_records(generation: Generation, edits: list[Edit]) -> dict[int, EntityRecord | None]:
    """Map the index of each edit that names an entity of the build to its record, which is None for a wiki's entity."""
    kb = KB(generation.select(TABLES))
    rows_by_index = {index: row for index, row in enumerate(resolve_edit_rows(kb, edits)) if row is not None}
    return dict(zip(rows_by_index, kb.get_records(list(rows_by_index.values())), strict=True))


def _hides_new_data(edit: Edit, old: EntityRecord | None, new: EntityRecord | None, *, existed: bool) -> bool:
    """`old` and `new` are the entity's records in the two builds, and `existed` says whether the old build had it."""
    if not edit.record:
        # A removed entity stays removed, unless its id now stands for another entity.
        return not existed or bool(new and old and not Replacement(new, old.name, old.aliases).is_update)
    if not new:
        return not existed
    edited = edit.record if edit.is_complete else edit.record.merge_over(new)
    for field in dataclasses.fields(new):
        if not field.compare or field.name in ("id", "subject"):
            continue
        value = getattr(new, field.name)
        if value and value != getattr(old, field.name, None) and value != getattr(edited, field.name):
            return True
    return False
