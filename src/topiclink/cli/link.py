"""`link`: link a text, the documents of a file, or those of an index on a search server."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from topiclink.cli import options
from topiclink.cli.engine import resolve_server_url
from topiclink.errors import InputError
from topiclink.progress import log
from topiclink.records import Document, Failure

_STDIN_PATH = Path("-")


def link_documents(
    kb: options.Kb,
    text: Annotated[
        str | None, Argument(help="The text to link. Without it, --input or --from-index, stdin is read.")
    ] = None,
    input_path: options.InputPath = None,
    strategy: options.Strategy = "ranker",
    topics: options.TopicFilter = None,
    entity_types: options.TypeFilter = None,
    top: Annotated[
        int, Option(min=0, metavar="N", help="Also show this many candidates per mention, with their features.")
    ] = 0,
    threshold: options.Threshold = None,
    concepts: Annotated[
        bool | None,
        Option(help="Also link concepts such as photosynthesis. Default: only the custom entities that are subjects."),
    ] = None,
    spotter: options.Spotter = options.SpotterName.NAMES,
    attested: options.Attested = True,
    text_fields: options.TextFields = None,
    id_field: options.IdField = "id",
    encoding: options.Encoding = None,
    from_index: Annotated[
        str | None, Option(metavar="NAME", help="Read the documents from this index, alias or pattern on the server.")
    ] = None,
    to_index: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Write the results to this index. In an index that topiclink did not create, only the field "
            "`topiclink` changes.",
        ),
    ] = None,
    query: Annotated[
        str | None,
        Option(
            "--query",  # Without an explicit flag, Typer 0.27 takes the metavar's case and makes it --QUERY.
            metavar="QUERY",
            help="With --from-index, read only the documents that match: a query string such as year:2024, or a "
            "query in JSON.",
        ),
    ] = None,
    follow: Annotated[
        bool,
        Option(
            "--follow", help="With --from-index and --to-index, poll for new and changed documents until interrupted."
        ),
    ] = False,
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="With --to-index, write even if that replaces a different document or may change other fields. "
            "By default that is refused.",
        ),
    ] = False,
    engine: options.DocumentServer = None,
    output_format: options.LinkOutputFormat = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Link the names in a text or in many documents.

    \b
    Examples:
      topiclink link "Marie Curie left Warsaw to study in Paris." --kb kb
      topiclink link --input articles.csv --text-field body --kb kb > links.jsonl
      topiclink link --from-index articles --to-index articles --text-field body --kb kb
    """
    from topiclink.cli.output import log_failure, print_links
    from topiclink.formats.documents.reading import read_documents
    from topiclink.formats.documents.validation import parse_document
    from topiclink.linker.linker import Linker

    source_count = sum(source is not None for source in (text, input_path, from_index))
    reads_index = from_index is not None
    writes_index = to_index is not None
    if source_count > 1 or (source_count == 0 and sys.stdin.isatty()):
        raise InputError("Give either a text, --input FILE or --from-index NAME.")
    if (engine and not (reads_index or writes_index)) or (writes_index and (top or output_format)):
        raise InputError("--engine goes with --from-index or --to-index, and --top and --format without --to-index.")
    if (query is not None and not reads_index) or (follow and not (reads_index and writes_index)):
        raise InputError("--query goes with --from-index, and --follow with both --from-index and --to-index.")
    if overwrite and not writes_index:
        raise InputError("--overwrite goes with --to-index.")

    linker = Linker.open(
        kb, strategy=strategy, top=top, threshold=threshold, concepts=concepts, spotter=spotter.value, attested=attested
    )
    text_fields = text_fields or []
    write_options: dict[str, Any] = {
        "topic": topics,
        "type": entity_types,
        "report": log_failure,
        "overwrite": overwrite,
        "workers": workers,
        "scheduler": scheduler,
    }
    if follow and from_index and to_index:
        from topiclink.search.polling import ChangePoller

        url = resolve_server_url(engine, linker.kb)
        poller = ChangePoller(url, from_index, to_index, linker, text_fields, query, **write_options)
        log.info("Following %s. Stop with Ctrl+C.", from_index)
        with suppress(KeyboardInterrupt):
            for counts in poller.poll_forever():
                log.info("%s: %s.", to_index, counts)
        return

    documents: Iterable[Document | Failure]
    if from_index is not None:
        from topiclink.search.source_index import SourceIndex

        documents = SourceIndex(resolve_server_url(engine, linker.kb), from_index, text_fields, query)
    elif text is not None:
        documents = [parse_document({"text": text})]
    else:
        documents = read_documents(
            input_path or _STDIN_PATH, text_fields=text_fields, id_field=id_field, generate_ids=not to_index
        )

    if to_index is None:
        results = linker.link_many(documents, topics, entity_types, workers=workers, scheduler=scheduler)
        print_links(results, output_format)
        return

    from topiclink.search.writing.linked_index import LinkedIndex

    target_index = LinkedIndex(resolve_server_url(engine, linker.kb), to_index, linker, **write_options)
    counts = target_index.write(documents, text_fields, None if input_path == _STDIN_PATH else input_path)
    log.info("%s: %s.", to_index, counts)
    raise Exit(1 if counts.failed else 0)
