"""Creates an index and verifies that its shards are allocated. A server with a full disk reports success regardless."""

from contextlib import suppress
from typing import Any

from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.elasticsearch.server_errors import ServerError
from topiclink.errors import EngineError

ALLOCATION_TIMEOUT = "10s"
_FULL_DISK_ADVICE = "Free some space or raise cluster.routing.allocation.disk.watermark, and run this again."


def create_index(client: SearchClient, index: str, body: dict[str, Any], *, clone_of: str | None = None) -> None:
    """Create `index` from the request `body`, either empty or as a clone of the index `clone_of`.

    Raises:
        EngineError: The server rejects the request, or cannot allocate the shards. The index is then deleted.
    """
    path = f"/{clone_of}/_clone/{index}" if clone_of else f"/{index}"
    response = client.request("PUT", path, body, timeout=ALLOCATION_TIMEOUT)
    if response["shards_acknowledged"]:
        return
    if not response["acknowledged"] or _are_shards_starting(client, index):
        return  # The server is only slow, and the first write will wait for it.
    explanation = _explain_unassigned_shard(client, index)
    with suppress(EngineError):
        client.request("DELETE", f"/{index}")
    raise EngineError(f"The server at {client.url} cannot allocate the shards of a new index. {explanation}")


def _are_shards_starting(client: SearchClient, index: str) -> bool:
    copies_by_shard = client.request("GET", f"/{index}/_search_shards")["shards"]
    return all(copies_by_shard) or any(copy["state"] == "INITIALIZING" for copies in copies_by_shard for copy in copies)


def _explain_unassigned_shard(client: SearchClient, index: str) -> str:
    """Return the cause and its remedy. Only credentials with a cluster privilege may query the cause."""
    with suppress(ServerError, LookupError):
        body = {"index": index, "shard": 0, "primary": True}
        response = client.request_once("POST", "/_cluster/allocation/explain", body)
        deciders = (decider for node in response["node_allocation_decisions"] for decider in node["deciders"])
        reasons = {decider["decider"]: decider["explanation"] for decider in deciders if decider["decision"] == "NO"}
        if "disk_threshold" in reasons:
            return f"Its disk is full ({reasons['disk_threshold']}). {_FULL_DISK_ADVICE}"
        if reasons:
            return f"Its reason is: {next(iter(reasons.values()))}. Change that setting, and run this again."
    return f"It reports no reason, but the usual cause is a full disk. {_FULL_DISK_ADVICE}"
