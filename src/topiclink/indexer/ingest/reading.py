"""Parses each source once, into the Parquet shards that the stages read. `kb.shards.SCHEMAS` lists their tables."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from topiclink.batching import batched
from topiclink.errors import InputError
from topiclink.formats.entities import wikidata
from topiclink.formats.entities.reading import read_entities
from topiclink.formats.explicit_encoding import use_encoding
from topiclink.formats.gold import read_gold
from topiclink.formats.wiki import exports, sql, titles
from topiclink.formats.wiki.category_links import read_category_links
from topiclink.formats.wiki.site import Site
from topiclink.indexer.ingest.records import infer_record_flags
from topiclink.indexer.ingest.sources import SourceFile, detect_language
from topiclink.kb.artifact_types import SOURCE, SourceMetadata
from topiclink.kb.shards import SCHEMAS, record_to_row, write_parquet, write_shards
from topiclink.notation import MAX_DIGITS, notations_to_prefixes
from topiclink.progress import progress_bar
from topiclink.records import Document, EntityRecord
from topiclink.resources import Resources
from topiclink.storage.writer import GenerationWriter
from topiclink.text.hashing import hash_text
from topiclink.workers import parallel_map

# Part of each source's cache key. Increment it whenever the code changes the shards of a source.
_VERSION = 4
_USED_PAGE_PROPERTIES = ("wikibase_item", "disambiguation", "wikibase-shortdesc")
_DOCUMENTS_PER_SHARD = 500
_RECORDS_PER_SHARD = 5000
_SQL_ROWS_PER_SHARD = 200_000
_CATEGORY_LINKS_PER_SHARD = 500_000


def ingest_sources(
    writer: GenerationWriter, sources: Sequence[SourceFile], language: str | None, resources: Resources
) -> None:
    """Replace the `SOURCE` artifacts of the pending generation. A file that has not changed is not parsed again.

    Args:
        writer: The writer of the KB.
        sources: All sources of the KB. The category tables share one artifact, and any other file gets one.
        language: The KB's language, or None to detect it.
        resources: The workers that parse an export.
    """
    export_paths = [source.path for source in sources if source.kind == "export"]
    site = exports.read_common_site(export_paths) if export_paths else None
    language = language or detect_language(sources, site)
    stored_site = {**asdict(site), "namespaces": {}} if site else None

    writer.pending_generation.drop(SOURCE)
    writer.pending_generation.sources = [source.to_dict() for source in sources]
    if any(source.kind == "categories" for source in sources):
        tables = [source for source in sources if source.kind in ("categories", "page_props")]
        metadata = SourceMetadata("categories", "categories", language, stored_site)
        _ensure_source(writer, tables, metadata, partial(_ingest_categories, [table.path for table in tables]))
    if any(source.kind == "redirects" for source in sources):
        # The redirect table needs the titles of the page table, even if that has served for the categories.
        sources = [replace(source, kind="titles") if source.is_page_table else source for source in sources]
    for source in sources:
        if source.kind != "categories":
            metadata = SourceMetadata(source.path.name, source.kind, language, stored_site)
            _ensure_source(writer, [source], metadata, partial(ingest_source, source, site, language, resources))


def _ensure_source(
    writer: GenerationWriter, files: list[SourceFile], metadata: SourceMetadata, write_files: Callable[[Path], None]
) -> None:
    def build_artifact(output_directory: Path) -> SourceMetadata:
        write_files(output_directory)
        return metadata

    cache_key = [_VERSION, metadata, [file.fingerprint for file in files]]
    writer.ensure_artifact(SOURCE, cache_key, build_artifact, message=f"Reading {metadata.name}")


def ingest_source(
    source: SourceFile, site: Site | None, language: str, resources: Resources, output_directory: Path
) -> None:
    """Parse one source other than the category tables, and write its shards into `output_directory`."""
    path = source.path
    with use_encoding(source.encoding), progress_bar(path.name, path.stat().st_size) as advance:
        if source.kind == "export":
            ingest_chunk = partial(_ingest_export_chunk, exports.read_site(path), output_directory)
            chunks = enumerate(exports.read_export_chunks(path, progress=advance))
            results = parallel_map(ingest_chunk, chunks, workers=resources.workers, scheduler=resources.scheduler)
            deque(results, maxlen=0)  # Exhausts the lazy map.
        elif source.kind == "page_props":
            rows = sql.read_sql_rows(path, "pp_page", "pp_propname", "pp_value", progress=advance)
            properties = ((page, name, str(value)) for page, name, value in rows if name in _USED_PAGE_PROPERTIES)
            _write_sql_rows(output_directory, "props", properties)
        elif source.kind in ("titles", "redirects"):
            if not site:
                raise InputError("This table only resolves the links of an export. Give the export too.", path)
            read_rows = titles.read_titles if source.kind == "titles" else titles.read_redirects
            _write_sql_rows(output_directory, source.kind, read_rows(path, site, progress=advance))
        elif source.kind == "documents":
            documents = (document for gold_set in read_gold(path) for document in gold_set.documents)
            write_shards(output_directory, "pages", map(document_to_page_row, documents), size=_DOCUMENTS_PER_SHARD)
        elif source.kind == "entities":
            records = infer_record_flags(read_entities(path, language), language)
            write_shards(output_directory, "records", map(record_to_row, records), size=_RECORDS_PER_SHARD)
        else:
            _write_wikidata(wikidata.read_wikidata_items(path, language, progress=advance), site, output_directory)


def _write_sql_rows(output_directory: Path, table: str, rows: Iterator[tuple]) -> None:
    column_names = SCHEMAS[table].names
    named_rows = (dict(zip(column_names, row, strict=True)) for row in rows)
    write_shards(output_directory, table, named_rows, size=_SQL_ROWS_PER_SHARD)


def _ingest_categories(paths: list[Path], output_directory: Path) -> None:
    """Join the SQL tables in `paths`, and write the category memberships of pages and of categories."""
    with progress_bar("Category tables", sum(path.stat().st_size for path in paths)) as advance:
        all_links = read_category_links(paths, progress=advance)
        for shard_index, links in enumerate(batched(all_links, _CATEGORY_LINKS_PER_SHARD)):
            # The member of a link is a page's id or a subcategory's name.
            for table, member_type in (("members", int), ("subcategories", str)):
                schema = SCHEMAS[table]
                rows = [dict(zip(schema.names, link, strict=True)) for link in links if type(link[0]) is member_type]
                write_parquet(output_directory / f"{shard_index:06}.{table}.parquet", schema, rows)


def _ingest_export_chunk(site: Site, output_directory: Path, indexed_chunk: tuple[int, exports.ExportChunk]) -> None:
    shard_index, chunk = indexed_chunk
    rows = [_wiki_page_to_row(page) for page in exports.parse_pages(chunk, site)]
    # The shard is renamed once complete, as a Dask worker can die while writing and its task is then retried.
    temporary_path = output_directory / f"{shard_index:06}.partial"
    write_parquet(temporary_path, SCHEMAS["pages"], rows)
    temporary_path.replace(output_directory / f"{shard_index:06}.pages.parquet")


def _wiki_page_to_row(page: exports.Page) -> dict[str, Any]:
    starts, ends, targets = zip(*page.links, strict=True) if page.links else ((), (), ())
    other_anchors, other_targets = zip(*page.other_links, strict=True) if page.other_links else ((), ())
    anchors = [page.text[start:end] for start, end in zip(starts, ends, strict=True)]
    copied_fields = ("id", "title", "kind", "redirect", "description", "categories", "names", "gnd", "text")
    return {
        "key": hash_text(page.title),
        **{name: getattr(page, name) for name in copied_fields},
        "anchors": [*anchors, *other_anchors],
        "targets": targets + other_targets,
        "starts": starts,
        "ends": ends,
    }


def document_to_page_row(document: Document) -> dict[str, Any]:
    """Return a linked document as a row of the `pages` table. A NIL mention gets an empty target.

    Raises:
        InputError: The document has no gold mentions.
    """
    if document.mentions is None or document.gold is None:
        raise InputError(f"The document {document.id!r} has no gold. Give it mentions, each with its gold.")
    return {
        "key": hash_text(document.text),
        "title": "",
        "kind": "document",
        "description": "",
        "text": document.text,
        "anchors": [document.text[start:end] for start, end in document.mentions],
        "targets": [entity_id or "" for entity_id in document.gold],
        "starts": [span.start for span in document.mentions],
        "ends": [span.end for span in document.mentions],
    }


def _write_wikidata(items: Iterable[wikidata.WikidataItem], site: Site | None, output_directory: Path) -> None:
    """With a wiki, the items add data to its pages. Without one, each labelled item becomes a custom entity."""
    if site:
        rows = (_item_to_row(item, site) for item in items if site.dbname in item.sitelinks)
        write_shards(output_directory, "items", rows)
    else:
        records = (_item_to_record(item) for item in items if item.label)
        write_shards(output_directory, "records", (record_to_row(record, upstream=True) for record in records))


def _item_to_row(item: wikidata.WikidataItem, site: Site) -> dict[str, Any]:
    return {
        "id": item.id,
        "title": item.sitelinks[site.dbname],
        "names": [item.label, *item.aliases],
        "description": item.description,
        "type": item.type,
        "topics": notations_to_prefixes(item.ddc, MAX_DIGITS),
        "gnd": item.gnd,
    }


def _item_to_record(item: wikidata.WikidataItem) -> EntityRecord:
    is_subject = item.label.islower()
    return EntityRecord(
        id=item.id,
        name=item.label,
        aliases=item.aliases,
        description=item.description,
        url=f"https://www.wikidata.org/wiki/{item.id}",
        type=item.type or ("subject" if is_subject else ""),
        ddc=item.ddc,
        count=len(item.sitelinks),
        subject=is_subject,
    )
