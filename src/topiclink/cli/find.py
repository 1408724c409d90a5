"""`find`: search an index of linked documents."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from topiclink.cli import options
from topiclink.cli.engine import resolve_server_url
from topiclink.progress import log

if TYPE_CHECKING:
    from topiclink.search.finding.results import Hit

# A table or CSV shows this many of a hit's entities.
_MAX_LISTED_ENTITIES = 3


def find_documents(
    kb: options.Kb,
    index: Annotated[str, Option(metavar="NAME", help="An index, alias or pattern that `link --to-index` wrote to.")],
    query: Annotated[str, Argument(help="Names and words to search for. Without it, only the filters apply.")] = "",
    entity_ids: Annotated[
        list[str] | None,
        Option("--entity", metavar="ID", help="Only documents that mention this entity. If repeated, all must match."),
    ] = None,
    topics: Annotated[
        list[str] | None,
        Option("--topic", metavar="DDC", help="Only documents under this Dewey number. If repeated, one must match."),
    ] = None,
    entity_types: Annotated[
        list[str] | None,
        Option(
            "--type", metavar="TYPE", help="Only documents with an entity of this type. If repeated, one must match."
        ),
    ] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="The maximum number of documents to show.")] = 10,
    skip: Annotated[int, Option(min=0, metavar="N", help="The number of top hits to skip, for pagination.")] = 0,
    facets: Annotated[
        bool,
        Option(
            "--facets", help="Print the hit counts by entity, type and topic, and related entities, instead of hits."
        ),
    ] = False,
    show_query: Annotated[
        bool, Option("--show-query", help="Print the search request in Dev Tools syntax, instead of the results.")
    ] = False,
    engine: options.DocumentServer = None,
    output_format: options.OutputFormat = None,
) -> None:
    """Search linked documents by entities and words together.

    \b
    Examples:
      topiclink find "JFK airport delays" --index articles --kb kb
      topiclink find --entity Q7186 --topic 540 --facets --index articles --kb kb
    """
    from topiclink.cli.output import open_stdout, print_rows, replace_control_characters, resolve_format
    from topiclink.engines.elasticsearch.console import format_console_request
    from topiclink.linker.linker import Linker
    from topiclink.search.finding.finder import Finder

    linker = Linker.open(kb)
    finder = Finder(resolve_server_url(engine, linker.kb), index, linker)
    result_options: dict[str, Any] = {"top": 0, "facets": True} if facets else {"top": top, "skip": skip}
    if show_query:
        with open_stdout() as stream:
            request = finder.build_request(query, entity_ids, topics, entity_types, **result_options)
            stream.write(format_console_request(index, request))
        return

    result = finder.find(query, entity_ids, topics, entity_types, **result_options)
    for name in result.names:
        titles = " or ".join(entity.title for entity in name.entity_probabilities)
        log.info("%s", replace_control_characters(f"{name.text!r} is taken as {titles}."))
    log.info("%s", f"{result.total:,} {'document matches' if result.total == 1 else 'documents match'}.")
    if facets:
        rows = ({"facet": facet, **asdict(value)} for facet, values in result.facets.items() for value in values)
        print_rows(rows, output_format, columns=["facet", "value", "label", "count"])
    else:
        is_json = resolve_format(output_format) == "jsonl"
        rows = (hit.to_dict() if is_json else _build_hit_row(hit) for hit in result.hits)
        print_rows(rows, output_format, columns=["id", "score", "entities", "snippets"])


def _build_hit_row(hit: "Hit") -> dict[str, Any]:
    snippets = " … ".join(" ".join(snippet.highlight("[", "]").split()) for snippet in hit.snippets)
    entities = "|".join(entity.title for entity in hit.entities[:_MAX_LISTED_ENTITIES])
    return {"id": hit.id, "score": hit.score, "entities": entities, "snippets": snippets}
