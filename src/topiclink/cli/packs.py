"""`pack` and `unpack`: distribute a KB as one file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from topiclink.cli import options
from topiclink.cli.engine import EngineUrl, IndexPrefix, Replicas, Shards, resolve_engine_settings


def pack_kb(
    file: Annotated[Path, Argument(help="The pack file to write.")],
    kb: options.Kb,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Replace a file that is not a pack of this KB. By default that is refused."),
    ] = False,
) -> None:
    """Write a KB as one checksummed file.

    The pack contains what linking, editing and serving need. It contains no sources or source names, no removed or
    replaced records, and no server address. Of the extra columns of entity files, it contains only those named with
    --public-column.

    \b
    Example:
      topiclink pack company.pack --kb kb
    """
    from topiclink.indexer import operations

    operations.pack(file, kb, overwrite=overwrite)


def unpack_kb(
    source: Annotated[str, Argument(metavar="FILE|URL", help="The path or URL of the pack.")],
    kb: options.Kb,
    replace: Annotated[
        bool,
        Option("--replace", help="Replace an existing KB in --kb, and lose its edits. By default that is refused."),
    ] = False,
    no_size_limit: Annotated[
        bool, Option("--no-size-limit", help="Accept a pack that unpacks to more than 50 MB plus 200 times its size.")
    ] = False,
    engine: EngineUrl = None,
    index_prefix: IndexPrefix = None,
    shards: Shards = None,
    replicas: Replicas = None,
    workers: options.Workers = None,
) -> None:
    """Create a KB from a pack.

    If the command is interrupted, run it again to resume.

    \b
    Example:
      topiclink unpack https://example.org/company.pack --kb kb
    """
    from topiclink.indexer import operations
    from topiclink.resources import Resources

    settings = resolve_engine_settings(engine, index_prefix, shards, replicas, kb)
    operations.unpack(
        source, kb, replace=replace, size_limit=not no_size_limit, engine=settings, resources=Resources(workers)
    )
