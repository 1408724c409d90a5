"""Parallel bulk writes. Every action either succeeds, with retries if necessary, or is reported with its error."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from topiclink.engines.elasticsearch import decimals
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.elasticsearch.server_errors import ServerError, retry_batch_items

_MAX_CONCURRENT_REQUESTS = 4
# A chunk is sent as soon as it reaches this size.
_CHUNK_BYTES = 2_000_000


class BulkAction(NamedTuple):
    """One action of a `_bulk` request.

    Attributes:
        operation: "create", "index", "update" or "delete".
        address: The action's metadata. It has `_index` and `_id`, so that a retry creates no duplicate.
        body: The document or update, or None for a deletion.
        preserve_decimals: Whether to serialize the numbers that were read from a server with their original text.
    """

    operation: str
    address: dict[str, Any]
    body: dict[str, Any] | None = None
    preserve_decimals: bool = False

    def to_ndjson(self) -> str:
        """Return the action's one or two lines, without a final newline."""
        header = json.dumps({self.operation: self.address})
        if self.body is None:
            return header
        if self.preserve_decimals and decimals.contains_verbatim_float(self.body):
            return f"{header}\n{decimals.dumps(self.body)}"
        return f"{header}\n{json.dumps(self.body)}"


_Chunk = list[tuple[BulkAction, str]]
"""The actions of one request, each with its NDJSON."""
Rejection = tuple[dict[str, Any], ServerError]
"""The address of an action that failed permanently, and its error."""
AmendAction = Callable[[BulkAction, ServerError], BulkAction | None]


def send_bulk(
    client: SearchClient,
    actions: Iterable[BulkAction],
    *,
    max_chunk_actions: int = 5000,
    amend_action: AmendAction = lambda action, error: None,
) -> Iterator[Rejection]:
    """Send `actions` in chunks, and yield those that fail permanently. Nothing is sent until the result is iterated.

    `amend_action` is called for each rejected action, and may return another one to send instead.

    Raises:
        ServerError: The server stays unavailable, or rejects an action for a reason that applies to all.
    """
    pending_requests: deque[Future[list[Rejection]]] = deque()
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        for chunk in _split_into_chunks(actions, max_chunk_actions):
            pending_requests.append(pool.submit(_send_chunk, client, chunk, amend_action))
            if len(pending_requests) >= _MAX_CONCURRENT_REQUESTS:
                yield from pending_requests.popleft().result()
        for future in pending_requests:
            yield from future.result()


def _split_into_chunks(actions: Iterable[BulkAction], max_chunk_actions: int) -> Iterator[_Chunk]:
    chunk: _Chunk = []
    chunk_bytes = 0
    for action in actions:
        ndjson = action.to_ndjson()
        chunk.append((action, ndjson))
        chunk_bytes += len(ndjson)
        if chunk_bytes >= _CHUNK_BYTES or len(chunk) >= max_chunk_actions:
            yield chunk
            chunk = []
            chunk_bytes = 0
    if chunk:
        yield chunk


def _send_chunk(client: SearchClient, chunk: _Chunk, amend_action: AmendAction) -> list[Rejection]:
    def send_lines(lines: list[str]) -> Iterator[ServerError | None]:
        response = client.request_once("POST", "/_bulk", lines, filter_path="items.*.status,items.*.error")
        for item in response["items"]:
            (result,) = item.values()
            yield client.build_error(result["status"], result["error"]) if "error" in result else None

    rejections: list[Rejection] = []
    while chunk:
        errors = retry_batch_items([ndjson for _, ndjson in chunk], send_lines)
        amended_chunk: _Chunk = []
        for (action, _), error in zip(chunk, errors, strict=True):
            if error is None:
                continue
            if error.is_blocked or error.status == 403:  # Every other action would fail too.
                raise error
            if amended_action := amend_action(action, error):
                amended_chunk.append((amended_action, amended_action.to_ndjson()))
            else:
                rejections.append((action.address, error))
        chunk = amended_chunk
    return rejections
