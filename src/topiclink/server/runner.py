"""Runs the application in uvicorn, in this process or in several workers."""

import os
import socket
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from ipaddress import ip_address
from multiprocessing import get_context
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits
from uvicorn.supervisors import Multiprocess

from topiclink.engines.protocol import Query
from topiclink.errors import InputError
from topiclink.memory import raise_gc_threshold
from topiclink.progress import log
from topiclink.server.access import AccessPolicy
from topiclink.server.app import create_app
from topiclink.server.document_search import DocumentIndices
from topiclink.workers import SINGLE_THREAD_ENVIRONMENT, exit_with_parent

_AppFactory = Callable[[], FastAPI]


def run_server(
    kb: Path,
    host: str,
    port: int,
    allow_host: Iterable[str] = (),
    allow_origin: Iterable[str] = (),
    indices: DocumentIndices | None = None,
    subjects: Path | None = None,
    workers: int = 1,
) -> None:
    """Serve a KB until the process is interrupted.

    Args:
        kb: The KB directory.
        host: The address to listen on.
        port: The port to listen on, or 0 for any free one.
        allow_host: Additional values of the Host header to accept.
        allow_origin: URLs of additional web sites that may use the reconciliation service.
        indices: The document indices that /find searches.
        subjects: The model directory for /subjects.
        workers: The number of server processes.

    Raises:
        InputError: The address cannot be bound, or `allow_origin` is invalid.
        TopiclinkError: The KB, the model or an index cannot be opened.
    """
    with _create_listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        is_loopback = ip_address(address).is_loopback
        server_names = [host, address if is_loopback else socket.gethostname()]
        access_policy = AccessPolicy([*allow_host, *server_names], allow_origin, allow_private_hosts=not is_loopback)
        app_factory = partial(_create_warm_app, kb, access_policy, indices, subjects)
        if workers == 1:
            app = app_factory()
            _log_startup(kb, host, port, is_loopback)
            with threadpool_limits(1):  # The matrices are so small that further BLAS threads would only spin.
                uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
        else:
            _check_startup_in_subprocess(app_factory)
            _log_startup(kb, host, port, is_loopback)
            os.environ.update(SINGLE_THREAD_ENVIRONMENT)
            worker_factory = partial(_create_worker_app, os.getpid(), app_factory)
            config = uvicorn.Config(worker_factory, factory=True, workers=workers, log_level="warning")
            Multiprocess(config, [listener]).run()


def _log_startup(kb: Path, host: str, port: int, is_loopback: bool) -> None:
    if not is_loopback:
        log.warning("There is no login: whoever can reach this port can read the KB and any served document index.")
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("Serving %s at %s (API at /docs, OpenRefine at /reconcile). Stop with Ctrl+C.", kb, url)


def _create_warm_app(
    kb: Path, access_policy: AccessPolicy, indices: DocumentIndices | None, subjects: Path | None
) -> FastAPI:
    """Create the app and load its models, so that a broken KB fails at startup and the first request is not slow."""
    app = create_app(kb, access_policy, indices, subjects)
    linker = app.state.linker_provider.get_linker()
    linker.kb.engine.search([Query("warm", limit=1)])
    linker.link("Mr. Qwertyuiop warms up in Oslo.")  # The unknown name loads the nearest-neighbour index.
    if indices:
        for name in indices.names:
            indices.get_finder(name, linker)
    return app


def _check_startup_in_subprocess(app_factory: _AppFactory) -> None:
    """The supervisor must not open the KB: its lock and mapped files would keep that generation on disk."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        executor.submit(_check_startup, app_factory).result()


def _check_startup(app_factory: _AppFactory) -> None:
    app_factory()  # The app is not returned, since it cannot be pickled.


def _create_worker_app(parent_pid: int, app_factory: _AppFactory) -> FastAPI:
    raise_gc_threshold()
    exit_with_parent(parent_pid)
    return app_factory()


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen: {error.strerror}. Set another `port` or `host`.") from None
    # asyncio sets this only on sockets that it creates. Without it, each keep-alive response is delayed by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
