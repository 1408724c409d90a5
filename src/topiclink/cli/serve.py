"""`serve`: run the HTTP API and the web page."""

from pathlib import Path
from typing import Annotated

from typer import Option

from topiclink.cli import options
from topiclink.cli.engine import resolve_server_url
from topiclink.errors import InputError, TopiclinkError


def serve_kb(
    kb: options.Kb,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port to listen on. 0 selects a free port.")
    ] = 8000,
    host: Annotated[
        str,
        Option(
            metavar="ADDRESS", help="The address to listen on. 0.0.0.0 admits other machines, without authentication."
        ),
    ] = "127.0.0.1",
    allowed_hosts: Annotated[
        list[str] | None,
        Option(
            "--allow-host",
            metavar="NAME",
            help="Also accept requests for this host name, such as that of a reverse proxy. May be repeated.",
        ),
    ] = None,
    allowed_origins: Annotated[
        list[str] | None,
        Option(
            "--allow-origin",
            metavar="URL",
            help="Allow cross-origin requests to /reconcile from this origin, such as a remote OpenRefine. "
            "May be repeated.",
        ),
    ] = None,
    index_names: Annotated[
        list[str] | None,
        Option("--index", metavar="NAME", help="Let /find search this index of linked documents. May be repeated."),
    ] = None,
    engine: options.DocumentServer = None,
    subjects: Annotated[
        Path | None, Option(metavar="DIR", help="The directory of the subject model that /subjects uses.")
    ] = None,
    workers: Annotated[int, Option(min=1, metavar="N", help="The number of server processes. Each uses one core.")] = 1,
) -> None:
    """Serve a KB to browsers, programs, OpenRefine and GERBIL.

    \b
    Example:
      topiclink serve --kb kb --port 8000
    """
    try:
        from topiclink.server.runner import run_server
    except ModuleNotFoundError as error:
        raise TopiclinkError(f"The server needs {error.name}. Add it with: pip install 'topiclink[server]'") from error

    from topiclink.kb.kb import KB
    from topiclink.server.document_search import DocumentIndices

    if engine and not index_names:
        raise InputError("--engine goes with --index.")
    indices = DocumentIndices(resolve_server_url(engine, KB.open(kb)), index_names) if index_names else None
    run_server(kb, host, port, allowed_hosts or (), allowed_origins or (), indices, subjects, workers)
