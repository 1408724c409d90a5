"""A loopback proxy that plays a secured Elasticsearch 8, or a secured OpenSearch, in front of the tests' server."""

import json
import ssl
import threading
from base64 import b64encode
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import httpx
import trustme

from topiclink.engines.elasticsearch import decimals, security
from topiclink.servers import trust_server

KEY, READING_KEY, PASSWORD = "d3JpdGVyOnMzY3IzdA==", "cmVhZGVyOnMzY3IzdA==", "pässword-1"
VENDOR = "application/vnd.elasticsearch+{}; compatible-with=8"
# The requests outside any index that index privileges cover. Their bodies name the indices.
UNSCOPED = ("_bulk", "_mget", "_aliases", "_search/scroll")
READING = ("_search", "_msearch", "_count")


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    body: bytes

    @property
    def path(self):
        return unquote(self.target.partition("?")[0]).strip("/")

    def names(self):
        """The indices and aliases that it touches."""
        first, *rest = self.path.split("/")
        names = [] if first.startswith("_") else first.split(",")
        names += rest[1:] if rest[:1] in (["_clone"], ["_alias"]) else []
        for line in map(json.loads, self.body.splitlines()):
            items = [*line.get("docs", ()), *(item for action in line.get("actions", ()) for item in action.values())]
            items += [line[verb] for verb in ("index", "update", "delete") if verb in line]
            names += [item[key] for item in items for key in ("_index", "index", "alias") if key in item]
            names += line["aliases"] if isinstance(line.get("aliases"), dict) else ()
        return names


def error(status, kind, reason):
    return status, {"error": {"root_cause": [{"type": kind, "reason": reason}], "type": kind}, "status": status}


class SecuredProxy(ThreadingHTTPServer):
    """`tamper(request, forward)` may be replaced to play a fault. Both give a status and a JSON value."""

    def __init__(self, upstream, prefix, ca_file, *, elasticsearch=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.prefix, self.elasticsearch = f"https://127.0.0.1:{self.server_port}", prefix, elasticsearch
        self.tamper, self.agents = lambda request, forward: forward(request), set()
        self._upstream = httpx.Client(
            base_url=upstream.split(",")[0],
            headers=security.get_auth_headers(),
            verify=security.create_tls_context(),
            timeout=120,
        )
        self._on_opensearch = "x-elastic-product" not in self._upstream.get(f"/{prefix}-*/_count").headers
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(ca_file)
        self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        trust_server(self.url)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._upstream.close()

    def answer(self, request, headers):
        basic = f"Basic {b64encode(f'elastic:{PASSWORD}'.encode()).decode()}"
        if headers["authorization"] not in (f"ApiKey {KEY}", f"ApiKey {READING_KEY}", basic):
            return error(401, "security_exception", "unable to authenticate with provided credentials")
        media = "x-ndjson" if request.path.endswith(("_bulk", "_msearch")) else "json"
        expected = VENDOR.format(media) if self.elasticsearch else f"application/{media}"
        if request.body and headers["content-type"] != expected:
            return 406, {"error": f"Content-Type header [{headers['content-type']}] is not supported", "status": 406}
        if self.elasticsearch and headers["accept"] != VENDOR.format("json"):
            return error(400, "media_type_header_exception", "Invalid media-type value on headers [Accept]")
        outside = [name for name in request.names() if not name.startswith(f"{self.prefix}-")]
        unscoped = request.path.startswith("_") and request.path not in UNSCOPED
        if outside or unscoped or (READING_KEY in headers["authorization"] and not request.path.endswith(READING)):
            return error(403, "security_exception", f"action is unauthorized for this key on indices {outside}")
        if "-probe*" not in request.path:  # The Elasticsearch client always asks first.
            self.agents.add(headers["user-agent"].partition("/")[0])
        return self.tamper(request, self._forward)

    def _forward(self, request):
        if self.elasticsearch and self._on_opensearch and b'"analysis"' in request.body:
            # Elasticsearch knows no LegacyBM25, and its default is what OpenSearch 3 means by that.
            if b"LegacyBM25" in request.body:
                return error(400, "illegal_argument_exception", "Unknown Similarity type [LegacyBM25] for [default]")
            body = json.loads(request.body)
            body["settings"]["similarity.default.type"] = "LegacyBM25"
            request = replace(request, body=json.dumps(body).encode())
        headers = {"content-type": "application/json"}
        response = self._upstream.request(request.method, request.target, content=request.body, headers=headers)
        return response.status_code, decimals.VerbatimFloatSerializer().loads(response.content)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        request = Request(self.command, self.path, self.rfile.read(int(self.headers["content-length"] or 0)))
        status, value = self.server.answer(request, self.headers)
        body = decimals.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.send_header("content-type", VENDOR.format("json") if self.server.elasticsearch else "application/json")
        if self.server.elasticsearch and status != 401:
            self.send_header("x-elastic-product", "Elasticsearch")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass
