"""A client for Elasticsearch and OpenSearch. Both receive the same requests, each through its official library."""

import json
import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlencode

import elasticsearch

from topiclink.engines.elasticsearch.decimals import VerbatimFloatSerializer
from topiclink.engines.elasticsearch.security import create_tls_context, get_auth_headers, may_send_credentials
from topiclink.engines.elasticsearch.server_errors import ServerError, retry_request
from topiclink.errors import EngineError
from topiclink.servers import (
    API_KEY_VARIABLE,
    CA_FILE_VARIABLE,
    PASSWORD_VARIABLE,
    PLAIN_HTTP_VARIABLE,
    USER_VARIABLE,
    normalize_server_url,
)

_TIMEOUT_SECONDS = 120
_MAX_REASON_LENGTH = 300
_FULL_DISK_PATTERN = re.compile("No space left on device|Disk quota exceeded")

_Transport = Callable[[str, str, str | None, str, float], Any]
"""Takes a method, a path with its query string, a body, its content type and a timeout. Returns the parsed response."""


class SearchClient:
    """A connection to a search server, which is opened by the first request.

    Args:
        url: One node, or several separated by commas.
        index_pattern: Indices that the credentials may read. It is used to detect the server's product, and in errors.
    """

    def __init__(self, url: str, index_pattern: str) -> None:
        self.url = normalize_server_url(url)
        self._index_pattern = index_pattern

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """Call `request_once`, and retry after temporary errors. The request must be idempotent."""
        return retry_request(partial(self.request_once, method, path, body, **options))

    def request_once(
        self, method: str, path: str, body: Any = None, *, timeout_seconds: float = _TIMEOUT_SECONDS, **params: Any
    ) -> Any:
        """Send a request with the query parameters `params`, and return the parsed response.

        `body` is a JSON value, or a list of NDJSON lines.

        Raises:
            ServerError: The server responds with an error.
            EngineError: The server is unreachable, or is not a search server.
        """
        target = f"{path}?{urlencode(params)}" if params else path
        if isinstance(body, list):
            return self._transport(method, target, "\n".join([*body, ""]), "application/x-ndjson", timeout_seconds)
        content = None if body is None else json.dumps(body)
        return self._transport(method, target, content, "application/json", timeout_seconds)

    def search(self, name: str, body: dict[str, Any], **params: Any) -> dict[str, Any]:
        """Search the index, alias or pattern `name`. A partial response is retried, and never returned."""

        def request_complete_response() -> dict[str, Any]:
            response = self.request_once("POST", f"/{name}/_search", body, **params)
            if error := self.find_search_error(response):
                raise error
            return response

        return retry_request(request_complete_response)

    def get_mappings(self, name: str) -> dict[str, dict[str, Any]]:
        """Return the mapping of each index that the name, alias or pattern `name` resolves to."""
        response = self.request("GET", f"/{name}/_mapping", ignore_unavailable="true")
        return {index: entry["mappings"] for index, entry in response.items()}

    def get_settings(self, name: str, *keys: str) -> dict[str, dict[str, str]]:
        """Return the settings `index.KEY` of each index that `name` resolves to and that has any of them."""
        path = f"/{name}/_settings/{','.join(f'index.{key}' for key in keys)}"
        response = self.request("GET", path, ignore_unavailable="true")
        return {index: entry["settings"]["index"] for index, entry in response.items() if entry.get("settings")}

    def count_documents(self, name: str, query: dict[str, Any]) -> int:
        return self.search(name, {"size": 0, "query": query, "track_total_hits": True})["hits"]["total"]["value"]

    def get_documents(self, addresses: list[dict[str, Any]], **params: Any) -> list[dict[str, Any]]:
        """Return the `_mget` item for each of `addresses`. Raise if a shard cannot tell whether one exists."""

        def request_documents() -> list[dict[str, Any]]:
            items = self.request_once("POST", "/_mget", {"docs": addresses}, **params)["docs"]
            if error := next((item["error"] for item in items if "error" in item), None):
                raise self.build_error(503, error)
            return items

        return retry_request(request_documents) if addresses else []

    def build_error(self, status: int, details: Any) -> ServerError:
        """Build the exception for an HTTP `status`. `details` is the response's `error` object, or a string."""
        cause = details if isinstance(details, dict) else {"reason": details}
        root_cause = (cause.get("root_cause") or [cause])[0]
        error_type = root_cause.get("type", f"status {status}")
        reason = " ".join(str(root_cause.get("reason")).split())[:_MAX_REASON_LENGTH]
        error = ServerError(f"The server at {self.url} {self._describe_error(status, error_type, reason, details)}")
        error.status = status
        error.error_type = error_type
        error.reason = reason
        return error

    def find_search_error(self, response: dict[str, Any]) -> ServerError | None:
        """Return an error if a search `response` failed, timed out or lacks a shard, and otherwise None."""
        if "error" in response:
            return self.build_error(response["status"], response["error"])
        if response["timed_out"]:
            return self.build_error(504, "the search timed out")
        shard_count = response["_shards"]["total"]
        if missing_count := shard_count - response["_shards"]["successful"]:
            return self.build_error(503, f"{missing_count} of {shard_count} shards did not respond")
        return None

    def _describe_error(self, status: int, error_type: str, reason: str, details: Any) -> str:
        """Return the cause and its remedy, to follow "The server at URL"."""
        if status >= 500 and _FULL_DISK_PATTERN.search(str(details)):  # The text may be in a nested `caused_by`.
            # The errno text is not quoted, since a KB's writer takes it to mean that the local disk is full.
            return f"has no disk space left ({error_type}). Free some space on it, and run this again."
        if error_type.endswith("_block_exception"):
            return f"has blocked the request ({reason}). {_explain_block(str(details))}"
        if status in (401, 403) and not may_send_credentials(self.url):
            return (
                "requires credentials, which are not sent to another machine over plain HTTP. "
                f"Use https, or on a network that you trust, set {PLAIN_HTTP_VARIABLE}=1."
            )
        if status == 401:
            return f"requires valid credentials. Set {API_KEY_VARIABLE}, or {USER_VARIABLE} and {PASSWORD_VARIABLE}."
        if status == 403:
            return (
                f"forbids the request ({reason}). "
                f"Use credentials with rights on {self._index_pattern}, or another name."
            )
        if status == 429 or status >= 500:
            return f"cannot serve the request ({error_type}: {reason}). Check the cluster's health, and run this again."
        return f"refused the request ({error_type}: {reason}). Fix that, and run this again."

    @cached_property
    def _transport(self) -> _Transport:
        """The Elasticsearch library, or the OpenSearch library if the former rejects the server."""
        node_urls = self.url.split(",")
        options: dict[str, Any] = {
            # The libraries only fail over to the next node. `retry_request` handles error statuses and backoff.
            "max_retries": len(node_urls),
            "retry_on_timeout": len(node_urls) > 1,
            "retry_on_status": (),
            "serializer": VerbatimFloatSerializer(),
            "headers": get_auth_headers() if may_send_credentials(self.url) else {},
        }
        if self.url.startswith("https"):
            options["ssl_context"] = create_tls_context()
        transport = partial(self._send_to_elasticsearch, elasticsearch.Elasticsearch(node_urls, **options))
        # A key that is limited to some indices may not read the server's version, but may count in an empty pattern.
        probe_path = f"/{self._index_pattern.partition(',')[0]}-probe*/_count"
        try:
            transport("GET", probe_path, None, "", _TIMEOUT_SECONDS)
        except elasticsearch.UnsupportedProductError:
            from opensearchpy import OpenSearch

            return partial(self._send_to_opensearch, OpenSearch(node_urls, pool_maxsize=10, **options))
        return transport

    def _send_to_elasticsearch(
        self, client: Any, method: str, target: str, body: str | None, content_type: str, timeout_seconds: float
    ) -> Any:
        headers = {"accept": "application/json"}
        if body:
            headers["content-type"] = content_type
        try:
            client = client.options(request_timeout=timeout_seconds)
            response = client.perform_request(method, target, headers=headers, body=body)
        except elasticsearch.UnsupportedProductError:
            raise
        except elasticsearch.ApiError as error:
            raise self._build_response_error(error.meta.status, error.body) from None
        except elasticsearch.TransportError as error:
            raise self._build_connection_error(error, is_tls_error=isinstance(error, elasticsearch.SSLError)) from None
        return self._validate_response(response.body)

    def _send_to_opensearch(
        self, client: Any, method: str, target: str, body: str | None, content_type: str, timeout_seconds: float
    ) -> Any:
        from opensearchpy import exceptions

        headers = {"content-type": content_type}
        try:
            response = client.transport.perform_request(
                method, target, body=body, timeout=timeout_seconds, headers=headers
            )
        except (exceptions.ConnectionError, exceptions.SerializationError, elasticsearch.SerializationError) as error:
            raise self._build_connection_error(error, is_tls_error=isinstance(error, exceptions.SSLError)) from None
        except exceptions.TransportError as error:
            raise self._build_response_error(int(error.status_code), error.info) from None
        return self._validate_response(response)

    def _validate_response(self, response: Any) -> dict[str, Any]:
        if not isinstance(response, dict):
            raise self._build_wrong_product_error()
        return response

    def _build_response_error(self, status: int, response: Any) -> EngineError:
        if isinstance(response, dict) and "error" in response:
            return self.build_error(status, response["error"])
        if status in (404, 405, 501):
            return self._build_wrong_product_error()
        return self.build_error(status, "no reason given")

    def _build_wrong_product_error(self) -> EngineError:
        return EngineError(f"{self.url} is not Elasticsearch or OpenSearch. Check the URL; the usual port is 9200.")

    def _build_connection_error(self, error: Exception, *, is_tls_error: bool) -> EngineError:
        if is_tls_error:
            return EngineError(
                f"No trusted TLS connection to {self.url} ({error}). Set {CA_FILE_VARIABLE} to the certificate of the "
                "cluster's CA, and use a host name that is in the server's certificate."
            )
        return EngineError(
            f"The server at {self.url} does not answer ({type(error).__name__}). Start it, or check the URL and its "
            "scheme. To use a KB without its server, run `topiclink move --engine embedded`."
        )


def _explain_block(details: str) -> str:
    if "flood-stage watermark" in details:
        return "Its disk is full. Free some space on it or raise the disk watermarks, and run this again."
    if "create-index blocked" in details:
        return (
            "OpenSearch sets this block when the disks of all nodes are full, and an administrator can set it too. "
            "Free some space or remove cluster.blocks.create_index, and run this again."
        )
    return "Remove the block or wait until it ends, and run this again."
