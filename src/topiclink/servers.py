"""Search server URLs, and the list of servers that the user trusts.

Anyone may have written a KB directory, so a URL in its settings is no permission to send credentials or texts there.
The trusted servers are stored outside the KB: in the user's configuration directory and in an environment variable.
A server becomes trusted when the user names it, as in `topiclink move --engine URL`.
"""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from topiclink.errors import InputError
from topiclink.progress import log

Item = TypeVar("Item")
Result = TypeVar("Result")

API_KEY_VARIABLE = "TOPICLINK_ENGINE_API_KEY"
USER_VARIABLE = "TOPICLINK_ENGINE_USER"
PASSWORD_VARIABLE = "TOPICLINK_ENGINE_PASSWORD"
CA_FILE_VARIABLE = "TOPICLINK_ENGINE_CA_FILE"
PLAIN_HTTP_VARIABLE = "TOPICLINK_ENGINE_PLAIN_HTTP"
SERVERS_VARIABLE = "TOPICLINK_ENGINE_SERVERS"

_NODE_URL_PATTERN = re.compile(
    r"(?P<scheme>https?)://(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?(?P<path>(?:/[\w.~-]+)*)/?",
    re.ASCII,
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_PORT = 65535


def normalize_server_url(url: str) -> str:
    """Return `url`, a comma-separated list of nodes, with explicit ports. The client libraries' default ports differ.

    Raises:
        InputError: `url` is invalid or contains credentials. The message never quotes it.
    """
    if "@" in url or "?" in url:
        raise InputError(
            "Leave credentials out of the server's URL. "
            f"Set {API_KEY_VARIABLE}, or {USER_VARIABLE} and {PASSWORD_VARIABLE}."
        )
    node_urls = [_normalize_node_url(node_url) for node_url in url.split(",")]
    schemes = {node_url.partition(":")[0] for node_url in node_urls}
    if not all(node_urls) or len(schemes) > 1:
        raise InputError(
            "`engine` must be `embedded` or a URL such as http://localhost:9200. "
            "Separate several nodes with commas, and use the same scheme for all."
        )
    return ",".join(node_urls)


def _normalize_node_url(node_url: str) -> str:
    """Return `node_url` with an explicit port, or an empty string if it is invalid."""
    match = _NODE_URL_PATTERN.fullmatch(node_url.strip())
    if not match:
        return ""
    port = int(match["port"] or _DEFAULT_PORTS[match["scheme"]])
    return f"{match['scheme']}://{match['host']}:{port}{match['path']}" if port <= _MAX_PORT else ""


def trust_server(url: str) -> None:
    """Allow every KB that this user opens from now on to use the nodes in `url`."""
    new_nodes = _find_untrusted_nodes(url)
    if not new_nodes:
        return
    try:
        path = _get_trust_list_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write("".join(f"\n{node}" for node in new_nodes) + "\n")
    except (OSError, RuntimeError) as error:  # A container may have no home directory, or a read-only one.
        _add_to_environment(new_nodes)
        log.warning(
            "Cannot save this server as trusted (%s). For later commands, set %s=%s.", error, SERVERS_VARIABLE, url
        )


def is_trusted_server(url: str) -> bool:
    """Return whether the user trusts every node in `url`."""
    return not _find_untrusted_nodes(url)


def bind_trusted_servers(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Wrap `function` so that it trusts this user's servers on a remote worker, which has another home directory."""
    return partial(_call_with_trusted_nodes, _load_trusted_nodes(), function)


def _call_with_trusted_nodes(nodes: set[str], function: Callable[[Item], Result], item: Item) -> Result:
    _add_to_environment(nodes)
    return function(item)


def _add_to_environment(nodes: Iterable[str]) -> None:
    current_nodes = _parse_node_urls(os.environ.get(SERVERS_VARIABLE, ""))
    os.environ[SERVERS_VARIABLE] = ",".join(sorted(current_nodes.union(nodes)))


def _find_untrusted_nodes(url: str) -> list[str]:
    trusted_nodes = _load_trusted_nodes()
    return [node for node in normalize_server_url(url).split(",") if node not in trusted_nodes]


def _load_trusted_nodes() -> set[str]:
    nodes = _parse_node_urls(os.environ.get(SERVERS_VARIABLE, ""))
    with suppress(OSError, RuntimeError):
        nodes |= _parse_node_urls(_get_trust_list_path().read_text(encoding="utf-8", errors="replace"))
    return nodes


def _parse_node_urls(text: str) -> set[str]:
    """Return the valid URLs in `text`, which are separated by commas or newlines."""
    return set(filter(None, map(_normalize_node_url, re.split(r"[,\n]", text))))


def _get_trust_list_path() -> Path:
    config_directory = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    if not config_directory.is_absolute():
        config_directory = Path.home() / ".config"
    return config_directory / "topiclink" / "servers"
