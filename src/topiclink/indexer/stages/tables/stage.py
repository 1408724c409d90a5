"""The `tables` stage: entities, aliases, ids and link counts, computed from the sources' shards.

`sql/pages.sql` resolves pages and links, and `sql/entities.sql` derives the entities and their names. An update runs
the same scripts without pages, so that an added entity gets the same tables as a built one.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from topiclink.errors import InputError
from topiclink.formats.wiki.constants import DISAMBIGUATION_MARKERS
from topiclink.formats.wiki.site import Site
from topiclink.indexer.database import Database, create_parquet_view, open_database, query_scalar
from topiclink.indexer.job import Job, UpdateJob
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.packs.table_merging import Batch, TableMerger
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.tables import export
from topiclink.indexer.stages.tables.custom_records import (
    CUSTOM_RECORD_SCHEMA,
    make_duplicate_id_error,
    prepare_custom_records,
    to_custom_row,
)
from topiclink.indexer.stages.tables.inheritance import InheritedData, collect_inherited_data
from topiclink.kb import schema
from topiclink.kb.artifact_types import SOURCE, TABLES, TableMetadata
from topiclink.kb.schema import AliasFlag, EntityFlag, IdKind
from topiclink.kb.shards import SCHEMAS, list_shards
from topiclink.progress import log
from topiclink.storage.generations import Generation
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import Table, write_table
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.titles import QUALIFIED_TITLE

# Each entity's page key, explicit Dewey prefixes and GND ids, for the topic stages.
ENTITY_DETAILS_FILE = "entities.parquet"
# The wiki's entities that custom records replace or supersede, for `change_validation`.
REPLACEMENTS_FILE = "claims.parquet"
# In a whole Wikipedia, about 90% of links lead to a page. In its first parts, which have the oldest pages, about 50%.
_MIN_RESOLVED_LINK_FRACTION = 0.7
# Finds a wiki's entity that two of the user's records name by different ids.
_DUPLICATE_ID_QUERY = """
    SELECT max_by(id, ordinal), min_by(origin, ordinal), max_by(origin, ordinal)
    FROM custom_records JOIN replacement USING (ordinal)
    WHERE NOT by_former_id AND origin != '' GROUP BY title HAVING count(*) > 1
"""
_MACROS = rf"""
CREATE MACRO unqualified(title) AS regexp_replace(title, '{QUALIFIED_TITLE.pattern}', '\1');
CREATE MACRO qualifier(title) AS regexp_extract(title, '{QUALIFIED_TITLE.pattern}', 2);
CREATE MACRO initials(name) AS regexp_replace(name, '(\p{{Lu}})[^ -]*|.', '\1', 'g');
"""


def build_tables(
    job: Job, *, complete: bool | None, excluded: Sequence[str], held_out: int | None, max_entities: int | None
) -> TableMetadata:
    source = job.generation.get_metadata(SOURCE)
    site = Site(**source.site) if source.site else None
    excluded_titles = [site.normalize_title(title) for title in excluded] if site else []
    output_directory = job.output_directory
    with (
        open_database(job.scratch_directory, job.resources) as db,
        TemporaryDirectory(dir=job.scratch_directory) as record_directory,
    ):
        _resolve_pages(db, job.generation, excluded_titles, held_out)
        complete = _detect_complete_dump(db, complete) if site else True
        record_files = prepare_custom_records(job, db, source.language, Path(record_directory))
        create_parquet_view(db, "custom_records", record_files, CUSTOM_RECORD_SCHEMA)
        _derive_entities(db, InheritedData(), complete=complete, max_entities=max_entities)
        entity_count, alias_count = _write_entity_tables(db, output_directory, site)
        if not entity_count:
            raise InputError("The sources hold no entities. Give a dump with articles, or an entity file.")
        export.write_inlinks(db, output_directory)
        export.write_replacements(db, output_directory / REPLACEMENTS_FILE)
        export.write_skipped_pages(db, output_directory)
        _log_unmatched_input(db, excluded)
        return TableMetadata(
            language=source.language,
            site=source.site,
            complete=complete,
            entities=entity_count,
            aliases=alias_count,
            links=query_scalar(db, "SELECT coalesce(sum(count), 0) FROM entity_anchor"),
            articles=query_scalar(db, "SELECT count(*) FROM page WHERE kind = 'article'"),
            held_out=query_scalar(db, "SELECT count(*) FROM skipped WHERE reason = 'held out'"),
        )


def update_tables(job: UpdateJob) -> None:
    """Write the tables of the edited records, with the links and names that they inherit from the hidden entities."""
    language = job.base_kb.language
    rows = [to_custom_row(record, language) | {"fixed_row": row} for row, record in job.records.items()]
    inherited = collect_inherited_data(job.base_kb, job.successors)
    with open_database(job.scratch_directory, job.resources) as db:
        _resolve_pages(db, job.generation.select(), excluded_titles=[], held_out=0)  # Creates empty tables.
        records = db.from_arrow(pa.Table.from_pylist(rows, CUSTOM_RECORD_SCHEMA))
        records.project("*, fixed_row::BIGINT AS ordinal").create("custom_records")
        _derive_entities(db, inherited, complete=True, max_entities=None)
        _write_entity_tables(db, job.output_directory, site=None)
    _rewrite_dictionary_with_totals(job)


def compact_tables(job: CompactionJob) -> PackedArtifact:
    """Merge the overlays into all tables, and redact the stored records."""
    if not job.has_edits:
        job.redactor.write_record_column(job.artifact.path / "entities", job.output_directory / "entities")
        return job.to_packed_artifact()

    def redact_records(batch: Batch) -> Batch:
        return batch | {"record": job.redactor.redact(batch["record"])}

    entity_count = job.merge_table("entities", TableMerger.merge_by_row, transform=redact_records)
    alias_count = job.merge_table("aliases", TableMerger.merge_by_entity, row_column="row")
    job.merge_table("names", TableMerger.merge_by_entity, row_column="key")
    job.merge_table("inlinks", TableMerger.merge_by_entity, row_column="key")
    job.merge_table("ids", TableMerger.merge_ids)
    for name in ("dictionary", "prefixes", "skipped"):
        job.merge_table(name, TableMerger.merge_by_hash, from_running_text=False)
    return job.to_packed_artifact({"entities": entity_count, "aliases": alias_count})


STAGE = Stage(
    artifact_type=TABLES,
    version=2,
    inputs=(SOURCE,),
    setting_names=("complete", "excluded", "held_out", "max_entities"),
    message="Counting links",
    build=build_tables,
    update=update_tables,
    compact=compact_tables,
)


def _resolve_pages(db: Database, generation: Generation, excluded_titles: list[str], held_out: int | None) -> None:
    """Create a view for each table of the sources' shards, and run `pages.sql`."""
    for table, table_schema in SCHEMAS.items():
        create_parquet_view(db, table, list_shards(generation, table), table_schema)
    db.from_arrow(pa.table({"title": pa.array(excluded_titles, pa.string())})).create("excluded")
    enums = (IdKind, AliasFlag, EntityFlag)
    constants = {f"{enum.__name__}.{member.name}": member.value for enum in enums for member in enum}
    _set_variables(db, held_out=held_out, **constants)
    db.execute(_MACROS + _read_script("pages"))


def _derive_entities(db: Database, inherited: InheritedData, *, complete: bool, max_entities: int | None) -> None:
    """Run `entities.sql`, which needs the results of `pages.sql` and the table `custom_records`."""
    db.from_arrow(inherited.entities).create("inherited")
    db.from_arrow(inherited.names).create("inherited_names")
    _set_variables(db, complete=complete, max_entities=max_entities, disambiguation=sorted(DISAMBIGUATION_MARKERS))
    db.execute(_read_script("entities"))
    if duplicates := db.sql(_DUPLICATE_ID_QUERY).fetchall():
        raise make_duplicate_id_error(*duplicates[0])


def _write_entity_tables(db: Database, output_directory: Path, site: Site | None) -> tuple[int, int]:
    """Write the tables that a build and an overlay both have. Return the numbers of entities and of aliases."""
    entity_count = export.write_entities(db, output_directory, site)
    alias_count = export.write_aliases(db, output_directory)
    export.write_ids(db, output_directory)
    export.write_entity_details(db, output_directory / ENTITY_DETAILS_FILE)
    return entity_count, alias_count


def _rewrite_dictionary_with_totals(job: UpdateJob) -> None:
    """Give each new or hidden name its totals over all layers, since a reader uses only the newest record of a key."""
    directory = job.output_directory / "dictionary"
    _, hidden_names = job.base_kb.names.find(job.hidden_rows, "text")
    keys = np.union1d(Table(directory)["key"], to_key_array(map(hash_name, hidden_names)))
    matches = job.kb.find_aliases(keys)
    is_attested = matches.flags != AliasFlag.ACRONYM
    flags = np.zeros(len(keys), np.uint16)
    np.bitwise_or.at(flags, matches.group_indices[is_attested], matches.flags[is_attested])
    link_counts = np.minimum(np.bincount(matches.group_indices, matches.counts, len(keys)), 4e9)  # Fits 32 bits.
    shutil.rmtree(directory)
    write_table(directory, schema.DICTIONARY, [{"key": keys, "links": link_counts, "flags": flags}])


def _read_script(name: str) -> str:
    return (Path(__file__).with_name("sql") / f"{name}.sql").read_text(encoding="utf-8")


def _set_variables(db: Database, **variables: Any) -> None:
    for name, value in variables.items():
        db.execute(f'SET VARIABLE "{name}" = ?', [value])


def _detect_complete_dump(db: Database, complete: bool | None) -> bool:
    """Return the setting `complete` or, if that is None, whether most links lead to a page of the dump."""
    if not query_scalar(db, "SELECT count(*) FROM page WHERE kind = 'article'"):
        raise InputError("The export holds no articles. Give a pages-articles dump.")
    if complete is not None:
        return complete
    query = """
        SELECT coalesce(sum(count * (target IN (SELECT title FROM page))::INT) / sum(count), 1)
        FROM anchor WHERE NOT in_document AND count > 0
    """
    resolved_fraction = query_scalar(db, query)
    complete = resolved_fraction >= _MIN_RESOLVED_LINK_FRACTION
    log.info(
        "%.0f%% of links lead to a page, so the dump is taken as %s. `complete=%s` overrides that.",
        100 * resolved_fraction,
        "complete: a link to a missing page is no entity" if complete else "partial: every link target is an entity",
        not complete,
    )
    return complete


def _log_unmatched_input(db: Database, excluded: Sequence[str]) -> None:
    """Report the excluded titles and the gold ids that the sources lack."""
    if excluded:
        matched_count = query_scalar(db, "SELECT count(*) FROM skipped WHERE reason = 'excluded'")
        log.info("Left out %d of the %d excluded titles; the sources lack the others.", matched_count, len(excluded))
    query = """
        SELECT count(DISTINCT target)
        FROM (FROM anchor WHERE in_document) ANTI JOIN target_row USING (target, in_document)
    """
    if unknown_count := query_scalar(db, query):
        log.warning("%d gold ids of the linked documents are no entity, and count as NIL.", unknown_count)
