"""Host and origin checks. There is no authentication, so other web sites in the user's browser must be kept out."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from topiclink.errors import InputError
from topiclink.server import reconcile

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
_LOOPBACK_ORIGIN = r"https?://(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?"
# Hosts that no web site can register: IP addresses, names without a dot, and suffixes reserved for private networks.
_PRIVATE_HOST = re.compile(r"[\d.]+|[^.]+|.+\.(internal|local|localhost|home\.arpa)")
_HTTP_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(/.*)?")


class AccessPolicy:
    """Decides which requests are served.

    Args:
        allow_host: Values of the Host header to accept, besides loopback's.
        allow_origin: URLs of the web sites that may use the reconciliation service, besides those on loopback.
        allow_private_hosts: Also accept any IP address or private name as the host, for a server on a network.

    Raises:
        InputError: An element of `allow_origin` is neither an HTTP(S) URL nor `*`.
    """

    def __init__(
        self, allow_host: Iterable[str] = (), allow_origin: Iterable[str] = (), *, allow_private_hosts: bool = False
    ) -> None:
        self._allowed_hosts = {*_LOOPBACK_HOSTS, *(host.lower() for host in allow_host)}
        self._allowed_origins = [_normalize_origin(url) for url in allow_origin]
        self._allow_private_hosts = allow_private_hosts

    async def check_request(self, request: Request) -> None:
        """Raise a 403 error for a forbidden request. It goes to an HTTP client, so it names the flags of `serve`."""
        # Prevents DNS rebinding: a site can point its name at this address, and a browser then lets it read responses.
        if not self._is_allowed_host(request.url.hostname or ""):
            raise HTTPException(403, "This server does not answer under that name. Add it with --allow-host NAME.")
        is_reconciliation = _is_reconciliation_request(request.scope)
        if is_reconciliation and not self._has_allowed_origin(request):
            raise HTTPException(403, "This web site may not use the service. Allow it with --allow-origin URL.")
        # A site that cannot read a response could still probe whether it loads as a script, or cause load with POSTs.
        is_subresource = request.headers.get("sec-fetch-mode") == "no-cors"
        is_api_post = request.method == "POST" and not is_reconciliation
        if request.headers.get("sec-fetch-site") == "cross-site" and (is_subresource or is_api_post):
            raise HTTPException(403, "Other web sites may not use this server.")

    def add_cors_middleware(self, app: ASGIApp) -> ASGIApp:
        """Wrap `app` so that the reconciliation service, and no other route, sends CORS headers."""
        cors_app = CORSMiddleware(
            app,
            self._allowed_origins,
            allow_origin_regex=_LOOPBACK_ORIGIN,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
        )

        async def dispatch_request(scope: Scope, receive: Receive, send: Send) -> None:
            handler = cors_app if _is_reconciliation_request(scope) else app
            await handler(scope, receive, send)

        return dispatch_request

    def _is_allowed_host(self, host: str) -> bool:
        return host in self._allowed_hosts or (self._allow_private_hosts and bool(_PRIVATE_HOST.fullmatch(host)))

    def _has_allowed_origin(self, request: Request) -> bool:
        origin = request.headers.get("origin")
        server_origin = f"{request.url.scheme}://{request.url.netloc}"
        if origin is None or origin == server_origin or request.headers.get("sec-fetch-site") == "same-origin":
            return True
        if "*" in self._allowed_origins or origin in self._allowed_origins:
            return True
        return bool(re.fullmatch(_LOOPBACK_ORIGIN, origin))


def _is_reconciliation_request(scope: Scope) -> bool:
    return f"{scope.get('path')}/".startswith(f"{reconcile.router.prefix}/")


def _normalize_origin(url: str) -> str:
    """Return `url` as a browser's Origin header has it: in lower case, without a path or the default port."""
    if url == "*":
        return url
    if not _HTTP_URL.fullmatch(url.lower()):
        raise InputError(f"{url!r} is no origin. Set `allow_origin` to a URL such as https://refine.example.org.")
    parts = urlsplit(url.lower())
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.removesuffix(default_port)}"
