"""Downloads the newest dump of a Wikipedia and builds a KB from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.filesize import decimal as format_size

from topiclink.ddc.corpus.known_labels import PUBLIC_SOURCES
from topiclink.downloads.directory import delete_downloads, list_downloads
from topiclink.downloads.downloader import download_files, warn_if_contact_missing
from topiclink.downloads.wiki_dumps import WIKIMEDIA_DUMPS_URL, Dump, find_dump
from topiclink.errors import DownloadError
from topiclink.indexer.ingest.labels import add_labels, format_retry_advice
from topiclink.indexer.ingest.sources import SourceFile, identify_sources, read_source_encodings
from topiclink.indexer.operations import index_into
from topiclink.progress import log
from topiclink.storage.writer import open_writer
from topiclink.workers import count_usable_cores

# The cost of each gigabyte of compressed articles, as extrapolated in docs/performance.md.
_CORE_HOURS_PER_GB = 0.65
_VECTOR_CORE_HOURS_PER_GB = 0.25
_DISK_GB_PER_GB = 6
_VECTOR_MEMORY_GB_PER_GB = 0.2
# The first parts of a dump cost more, as their articles are long and every link target is an entity.
_PARTIAL_DUMP_COST_FACTOR = 3
# The estimate assumes no speed-up from further cores.
_MAX_EFFECTIVE_CORES = 8


def index_wiki(
    wiki: str,
    kb: Path | str,
    *,
    sources: Sequence[Path | str] = (),
    mirror: str | None = None,
    parts: int | None = None,
    labels: Sequence[str] = (),
    dry_run: bool = False,
    **options: Any,
) -> None:
    """Build a KB from the newest complete dump of a wiki. An interrupted run resumes.

    Args:
        wiki: The wiki's database name, such as "enwiki".
        kb: The KB's directory, which also holds the downloads.
        sources: Further local sources, such as entity files.
        mirror: The URL of a mirror of Wikimedia's dumps.
        parts: If set, only this many files of articles are used. The first files hold the oldest articles.
        labels: Files or SPARQL endpoints with the Dewey numbers of entities. By default, the public endpoints.
        dry_run: Whether to stop after logging the expected download, disk space, memory and time.
        options: The options of `operations.index`.

    Raises:
        DownloadError: The dump cannot be found or downloaded.
        InputError: A source or an option is invalid.
        DataLossError: The rebuild would lose data, and the option that confirms this is not set.
        StoreError: `kb` holds other files, is being written to, or is on a full disk.
    """
    encodings = {} if options.get("reset_options") else read_source_encodings(Path(kb))
    local_sources = identify_sources([Path(source) for source in sources], encodings)
    warn_if_contact_missing()
    dump = find_dump(wiki, mirror=mirror, parts=parts)
    tables = dump.required_tables
    _log_cost_estimate(dump, sum(file.size for file in tables), with_vectors=options.get("vectors") is not False)
    if dry_run:
        return
    if options.get("complete") is None:
        options["complete"] = dump.is_complete
    label_sources = labels or PUBLIC_SOURCES
    label_error = None
    with open_writer(Path(kb), create=True) as writer:
        dump_directory = writer.root / "downloads" / f"{wiki}-{dump.date}"
        dump_paths = download_files([*dump.articles, *tables], dump_directory, mirror or WIKIMEDIA_DUMPS_URL)
        dump_sources = identify_sources(dump_paths)
        try:
            add_labels(writer, label_sources)
        except DownloadError as error:
            label_error = error
        index_into(writer, [*dump_sources, *local_sources], guess_topics=True, **options)
        _delete_other_downloads(dump_directory, local_sources)
    if label_error:
        log.warning("The KB links, but lacks the known Dewey numbers: %s", label_error)
        log.warning("%s", format_retry_advice(kb, label_sources))


def _delete_other_downloads(dump_directory: Path, local_sources: Sequence[SourceFile]) -> None:
    """Delete the recorded downloads that are neither in `dump_directory` nor among `local_sources`."""
    download_directory = dump_directory.parent
    source_paths = {source.path.resolve() for source in local_sources}
    obsolete_paths = [
        path
        for path in list_downloads(download_directory)
        if not path.is_relative_to(dump_directory) and path.resolve() not in source_paths
    ]
    delete_downloads(obsolete_paths, download_directory)


def _log_cost_estimate(dump: Dump, table_bytes: int, *, with_vectors: bool) -> None:
    article_gb = sum(file.size for file in dump.articles) / 1e9
    download_gb = article_gb + table_bytes / 1e9
    weighted_gb = article_gb * (1 if dump.is_complete else _PARTIAL_DUMP_COST_FACTOR)
    disk_gb = 1 + download_gb + weighted_gb * _DISK_GB_PER_GB
    counting_memory_gb = min(max(2, article_gb / 2), 12)
    memory_gb = 2 + counting_memory_gb + with_vectors * article_gb * _VECTOR_MEMORY_GB_PER_GB
    core_count = count_usable_cores()
    core_hours = weighted_gb * (_CORE_HOURS_PER_GB + with_vectors * _VECTOR_CORE_HOURS_PER_GB)
    hours = core_hours / min(core_count, _MAX_EFFECTIVE_CORES)
    duration = f"{hours:.1f} hours" if hours >= 1.5 else f"{max(hours * 60, 1):.0f} minutes"
    log.info("%s of %s, %d of %d parts.", dump.wiki, dump.date, len(dump.articles), dump.part_count)
    log.info(
        "Expect a download of %s, and then about %.0f GB of disk, %.0f GB of memory and %s on %d cores.",
        format_size(round(download_gb * 1e9)),
        disk_gb,
        memory_gb,
        duration,
        core_count,
    )
    log.info("`parts`, `max_entities` and `vectors=False` make it smaller. An interrupted run resumes.")
