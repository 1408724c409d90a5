"""`index` and `upgrade`: build a KB from its sources, or from its earlier format."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from topiclink.cli import options, vector_options
from topiclink.cli.engine import EngineUrl, IndexPrefix, Replicas, Shards, resolve_engine_settings
from topiclink.errors import InputError
from topiclink.progress import log


def build_kb(
    context: Context,
    kb: options.Kb,
    sources: Annotated[
        list[Path] | None, Argument(help="Wiki dumps, entity files, authority files or linked documents.")
    ] = None,
    wiki: Annotated[
        str | None, Option(metavar="NAME", help="Download the dump of this wiki, such as simplewiki or dewiki.")
    ] = None,
    parts: Annotated[
        int | None, Option(min=1, metavar="N", help="With --wiki, use only the first N article files of the dump.")
    ] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="With --wiki, download from this mirror.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="With --wiki, only estimate the download size, disk space, memory and time.")
    ] = False,
    language: Annotated[
        str | None,
        Option(metavar="CODE", help="The KB's language, such as en. Default: declared by the sources, or detected."),
    ] = None,
    complete: Annotated[
        bool | None,
        Option(
            "--complete/--partial",
            help="Whether the dump has the whole wiki. In a partial dump, a link target without a page is an entity. "
            "Default: detected.",
        ),
    ] = None,
    exclude_pages: Annotated[
        Path | None,
        Option(
            metavar="PATH", help="Exclude these articles from the counts and training: a list of titles or a gold set."
        ),
    ] = None,
    held_out: Annotated[
        int | None,
        Option(min=0, metavar="N", help="The number of pages held out to train the ranker. Default: 4%, up to 1,000."),
    ] = None,
    max_entities: Annotated[
        int | None, Option(min=1, metavar="N", help="Keep only the N most linked entities of the wiki.")
    ] = None,
    labels: options.Labels = None,
    public_columns: options.PublicColumns = None,
    vectors: Annotated[bool | None, Option(help="Train entity vectors. Default for a new KB: on.")] = None,
    dimensions: vector_options.Dimensions = None,
    window: vector_options.Window = None,
    epochs: vector_options.Epochs = None,
    iterations: vector_options.Iterations = None,
    preprocessor: vector_options.Preprocessor = None,
    neighbours: vector_options.Neighbours = None,
    trigrams: vector_options.Trigrams = None,
    engine: EngineUrl = None,
    index_prefix: IndexPrefix = None,
    shards: Shards = None,
    replicas: Replicas = None,
    replace: options.ReplaceEntities = False,
    drop_sources: Annotated[
        bool,
        Option(
            "--drop-sources",
            help="Rebuild even if earlier sources, or some of their rows, are missing. By default that is refused.",
        ),
    ] = False,
    keep_edits: Annotated[
        bool | None,
        Option(
            "--keep-edits/--drop-edits",
            help="Keep or drop the edits that conflict with changed sources. By default a conflict is an error.",
        ),
    ] = None,
    reset_options: Annotated[
        bool, Option("--reset-options", help="Reset the options stored by earlier builds, except the engine's.")
    ] = False,
    memory: options.Memory = None,
    encoding: options.Encoding = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Build or rebuild a KB.

    A rebuild runs only the stages whose inputs have changed. The KB stores its build options, and a rebuild reuses
    those that are not set again.

    \b
    Examples:
      topiclink index --wiki simplewiki --kb kb
      topiclink index enwiki-pages-articles.xml.bz2 people.csv --kb kb
    """
    from topiclink.indexer import operations
    from topiclink.indexer.ingest.sources import read_excluded_titles
    from topiclink.resources import Resources

    if not wiki and (not sources or parts or mirror or dry_run):
        raise InputError("Give source files, or --wiki NAME. --parts, --mirror and --dry-run go with --wiki.")
    build_options: dict[str, Any] = {
        "language": language and language.lower(),
        "complete": complete,
        "excluded": read_excluded_titles(exclude_pages) if exclude_pages else None,
        "held_out": held_out,
        "max_entities": max_entities,
        "labels": labels or (),
        "public_columns": public_columns or None,
        "vectors": vectors,
        **vector_options.get_vector_settings(context),
        "engine": resolve_engine_settings(engine, index_prefix, shards, replicas, kb),
        "replace": replace,
        "drop_sources": drop_sources,
        "keep_edits": keep_edits,
        "reset_options": reset_options,
        "resources": Resources(workers, scheduler, memory),
    }
    if wiki:
        from topiclink.indexer.wiki import index_wiki

        index_wiki(wiki, kb, sources=sources or (), mirror=mirror, parts=parts, dry_run=dry_run, **build_options)
    else:
        operations.index(sources or (), kb, **build_options)
    if not dry_run:
        log_build_summary(kb)


def upgrade_kb(kb: options.Kb, memory: options.Memory = None, workers: options.Workers = None) -> None:
    """Upgrade a KB from an earlier release to the current format.

    The KB keeps all its data, and its sources are not needed.

    \b
    Example:
      topiclink upgrade --kb kb
    """
    from topiclink.indexer import operations
    from topiclink.resources import Resources

    operations.upgrade(kb, resources=Resources(workers, memory=memory))


def log_build_summary(kb_path: Path) -> None:
    """Log the entity counts of a KB that was just built, and how to add topics if it has none."""
    from topiclink.kb.kb import KB
    from topiclink.kb.summary import summarize_kb

    kb = KB.open(kb_path)
    summary = summarize_kb(kb)
    labelled_count = sum(summary["topics"].values())
    log.info(f"{kb_path} is ready. Entities: {summary['entities']:,}. With a topic: {labelled_count:,}.")
    if not labelled_count and not kb.generation.settings["guess_topics"]:
        log.info(f"To filter by topic, run: topiclink ddc apply --kb {kb_path}")
