"""The options that select a KB's text engine, and `move`, which changes it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from topiclink.cli import options
from topiclink.engines.protocol import EMBEDDED, Query
from topiclink.errors import EngineError, InputError
from topiclink.progress import log
from topiclink.servers import trust_server
from topiclink.storage.generations import open_generation

if TYPE_CHECKING:
    from topiclink.kb.kb import KB

EngineUrl = Annotated[
    str | None,
    Option(
        "--engine",
        metavar="URL",
        help="The text engine: `embedded`, or the comma-separated URLs of Elasticsearch or OpenSearch nodes. "
        "Default for a new KB: embedded.",
    ),
]
IndexPrefix = Annotated[
    str | None,
    Option(
        "--index-prefix",
        metavar="NAME",
        help="The prefix of the KB's index names on the server. Default for a new KB: topiclink.",
    ),
]
Shards = Annotated[
    int | None,
    Option("--shards", min=1, metavar="N", help="The number of shards on the server. Default for a new KB: 1."),
]
Replicas = Annotated[
    int | None,
    Option(
        "--replicas",
        min=0,
        metavar="N",
        help="The number of replicas per shard. Default for a new KB: 1, or 0 on a single node.",
    ),
]


def resolve_engine_settings(
    url: str | None, prefix: str | None, shards: int | None, replicas: int | None, kb: Path | None = None
) -> dict[str, Any] | None:
    """Merge the engine options into the stored engine settings of `kb`. Return None if no option is set.

    The user has named `url` explicitly, so it is added to the trusted servers. The connection is checked here, so that
    an unreachable server is reported before a build starts.
    """
    option_values = {"url": url, "prefix": prefix, "shards": shards, "replicas": replicas}
    changes = {name: value for name, value in option_values.items() if value is not None}
    if not changes:
        return None
    stored_settings = open_generation(kb).settings["engine"] if kb and (kb / "CURRENT").exists() else {"url": EMBEDDED}
    settings = stored_settings | changes
    if settings["url"] == EMBEDDED:
        if changes.keys() - {"url"}:
            raise InputError("--index-prefix, --shards and --replicas are for a server. Give --engine URL too.")
        return {"url": EMBEDDED}
    from topiclink.engines.elasticsearch.backend import ElasticsearchBackend

    backend = ElasticsearchBackend(settings)
    if url:
        trust_server(url)
    backend.check_connection()
    return settings


def resolve_server_url(explicit_url: str | None, kb: "KB") -> str:
    """Return the URL of the server that stores the documents: `explicit_url`, which becomes trusted, or the KB's."""
    from topiclink.engines.elasticsearch.backend import ElasticsearchBackend

    settings = {"url": explicit_url} if explicit_url else kb.generation.settings["engine"]
    if settings["url"] == EMBEDDED:
        raise InputError("This KB is on no server. Name the one that has the documents with --engine URL.")
    if explicit_url:
        trust_server(explicit_url)
    return ElasticsearchBackend(settings).client.url


def move_text_index(
    kb: options.Kb,
    engine: EngineUrl = None,
    index_prefix: IndexPrefix = None,
    shards: Shards = None,
    replicas: Replicas = None,
) -> None:
    """Move a KB's text index to another engine, without a rebuild.

    With only --kb, restore a text index that is missing from its server. A KB that someone else has built connects to
    its server only after you have named that server in --engine.

    \b
    Examples:
      topiclink move --engine http://localhost:9200 --kb kb
      topiclink move --engine embedded --kb kb
    """
    from topiclink.indexer import operations

    stored_settings = open_generation(kb).settings["engine"]
    url = engine or stored_settings["url"]
    names_current_server = engine == stored_settings["url"] and engine != EMBEDDED
    changes_layout = any(value is not None for value in (index_prefix, shards, replicas))
    needs_move = True
    if names_current_server and not changes_layout:
        # Trusting the KB's current server must work without write access to the KB's directory or to the server.
        trust_server(url)
        needs_move = not _is_text_index_available(kb)
    if needs_move:
        operations.move(kb, resolve_engine_settings(engine, index_prefix, shards, replicas, kb) or stored_settings)
    log.info(f"The text index of {kb} is {'in its directory' if url == EMBEDDED else 'at ' + url}.")


def _is_text_index_available(kb: Path) -> bool:
    from topiclink.kb.kb import KB

    try:
        KB.open(kb).engine.search([Query("check", limit=1)])
    except EngineError:
        return False
    return True
