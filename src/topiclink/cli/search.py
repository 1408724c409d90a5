"""`search`: look up a KB's entities by name or description."""

from typing import Annotated

from typer import Argument, Option

from topiclink.cli import options


def search_entities(
    query: Annotated[str, Argument(help="A name, or with --strategy nn, a description.")],
    kb: options.Kb,
    strategy: options.Strategy = "ranker",
    topics: options.TopicFilter = None,
    entity_types: options.TypeFilter = None,
    top: Annotated[int, Option(min=1, metavar="N", help="The maximum number of entities to show.")] = 10,
    show_query: Annotated[
        bool,
        Option("--show-query", help="Print the text engine's requests in Dev Tools syntax, instead of the results."),
    ] = False,
    output_format: options.OutputFormat = None,
) -> None:
    """Find entities by name or description.

    \b
    Examples:
      topiclink search Mercury --topic 520 --kb kb
      topiclink search "largest planet of the solar system" --strategy nn --kb kb
    """
    from topiclink.cli.output import open_stdout, print_candidates
    from topiclink.linker.linker import Linker

    linker = Linker.open(kb, strategy=strategy)
    if not show_query:
        print_candidates(linker.search(query, topics, top, entity_types), output_format)
        return

    from topiclink.engines.elasticsearch.console import RecordingEngine

    recording_engine = RecordingEngine(linker.kb.engine, linker.kb.engine_settings)
    linker.kb.engine = recording_engine
    linker.search(query, topics, top, entity_types)
    with open_stdout() as stream:
        stream.write("\n".join(recording_engine.requests) or "# This search sends nothing to the text engine.\n")
