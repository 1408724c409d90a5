"""Assembles the FastAPI application from its routers, shared state and error handlers."""

from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from topiclink.errors import InputError, LimitError, TopiclinkError
from topiclink.server import api, document_search, reconcile, schemas, web
from topiclink.server.access import AccessPolicy
from topiclink.server.batching import RequestBatcher
from topiclink.server.limits import LIMITS, check_option_count
from topiclink.server.linker_provider import LinkerProvider

# An error message may quote a request of any size. A long one keeps this many characters at either end.
_MESSAGE_END_CHARACTERS = 500
_STATUS_BY_EXCEPTION = {LimitError: 413, InputError: 400, ClientDisconnect: 400, TopiclinkError: 503}
_DESCRIPTION = (
    "Link names in text to a knowledge base, and classify by Dewey number. All requests are read-only.\n\n"
    "A request that exceeds one of these limits gets 413: "
    + ", ".join(f"{limit:,} {name.replace('_', ' ')}" for name, limit in LIMITS.items())
)


def create_app(
    kb: Path | str,
    access_policy: AccessPolicy,
    indices: document_search.DocumentIndices | None = None,
    subjects: Path | None = None,
) -> FastAPI:
    """Create the application for the KB directory `kb`.

    `indices` are the document indices that /find searches, and `subjects` is the model directory for /subjects.
    """
    app = FastAPIOffline(
        title="topiclink",
        version=version("topiclink"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        static_url=f"/{web.DOCS_STATIC_PATH}",
        dependencies=[Depends(access_policy.check_request), Depends(check_option_count)],
        responses={status: {"model": schemas.Error} for status in ("4XX", 503)},
    )
    app.state.linker_provider = LinkerProvider(kb, subjects)
    app.state.indices = indices
    app.state.batcher = RequestBatcher()

    app.include_router(api.router, tags=["Linking"])
    app.include_router(document_search.router, tags=["Documents"])
    app.include_router(reconcile.router, tags=["OpenRefine"])
    app.include_router(web.router)
    app.mount("/page", web.PageFiles())

    for exception_type, status in _STATUS_BY_EXCEPTION.items():
        app.add_exception_handler(exception_type, partial(_handle_expected_error, status))
    app.exception_handler(HTTPException)(_handle_http_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.add_exception_handler(Exception, _handle_unexpected_error)
    app.add_middleware(access_policy.add_cors_middleware)
    return app


def _build_error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    if len(message) > 2 * _MESSAGE_END_CHARACTERS:
        message = f"{message[:_MESSAGE_END_CHARACTERS]} … {message[-_MESSAGE_END_CHARACTERS:]}"
    message = message.encode(errors="replace").decode()  # It may quote a lone surrogate from the request.
    return JSONResponse({"error": message, "status": status}, status, headers)


def _handle_expected_error(status: int, request: Request, error: Exception) -> Response:
    return _build_error_response(status, str(error))


def _handle_unexpected_error(request: Request, error: Exception) -> Response:
    return _build_error_response(500, "topiclink failed. Its log has the cause.")


def _handle_http_error(request: Request, error: HTTPException) -> Response:
    # The routes' messages are full sentences. Starlette's, such as "Not Found", have no period and need advice.
    message = error.detail if error.detail.endswith(".") else f"{error.detail}. See /docs for what is served."
    return _build_error_response(error.status_code, message, error.headers)


def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    first_error = error.errors()[0]
    location = " ".join(map(str, first_error["loc"]))
    return _build_error_response(400, f"{location}: {first_error['msg']}. See /docs for what is accepted.")
