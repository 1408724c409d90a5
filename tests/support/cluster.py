"""The search server that TOPICLINK_TEST_ENGINE names. Import the fixtures `server` and `prefix` to use it.

`{"url": server.url, "prefix": prefix}` are a KB's settings, and `--engine URL --index-prefix PREFIX` its options.
"""

import json
import os
import secrets
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from topiclink.engines.elasticsearch.client import SearchClient

SCRIPT = Path(__file__).parents[2] / ".ci" / "opensearch"
INSTALLED = Path(os.environ.get("TOPICLINK_OPENSEARCH", "/opt/topiclink-opensearch")).is_dir()


def skip_unless_in_ci(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def server():
    if not (url := os.environ.get("TOPICLINK_TEST_ENGINE")):
        skip_unless_in_ci("needs a search server in TOPICLINK_TEST_ENGINE; see docs/cluster.md")
    return SearchClient(url, "topiclink-test-*")


@contextmanager
def reserve_index_prefix(server):
    name = f"topiclink-test-{secrets.token_hex(4)}"
    server.get_mappings(f"{name}-*")  # Connect before a test changes the credentials.
    try:
        yield name
    finally:
        for index in server.get_mappings(f"{name}-*"):
            server.request("DELETE", f"/{index}")


@pytest.fixture
def prefix(server):
    """The start of index names that no other test has. They are deleted afterwards."""
    with reserve_index_prefix(server) as name:
        yield name


def index_documents(server, index, documents, **definition):
    """Create `index` as its owner would, with `documents`, a dict of sources by id."""
    server.request("PUT", f"/{index}", definition)
    lines = [json.dumps(line) for key, source in documents.items() for line in ({"index": {"_id": key}}, source)]
    assert not server.request("POST", f"/{index}/_bulk", lines, refresh="true")["errors"]


def fetch_documents(server, index):
    server.request("POST", f"/{index}/_refresh")
    hits = server.request("POST", f"/{index}/_search", {"size": 10_000})["hits"]["hits"]
    return {hit["_id"]: hit["_source"] for hit in hits}


def find_free_ports(count):
    """Ports that are free, as is the one after each. Each of pytest's workers has a range of its own."""
    first_port = 19_200 + 200 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    with ExitStack() as stack:
        ports = []
        for port in range(first_port, first_port + 200, 2):
            try:
                for node_port in (port, port + 1):
                    stack.enter_context(socket.create_server(("127.0.0.1", node_port)))
            except OSError:
                continue
            ports.append(port)
            if len(ports) == count:
                return ports
    raise OSError("no free ports")


@contextmanager
def start_local_nodes(count, java_options=None, settings=()):
    """Start a cluster, and yield each node's URL with its process id."""
    ports = find_free_ports(count)
    environment = os.environ | ({"OPENSEARCH_JAVA_OPTS": java_options} if java_options else {})
    with tempfile.TemporaryDirectory(prefix="topiclink-nodes-") as temporary_directory:
        Path(temporary_directory).chmod(0o755)
        directories = [Path(temporary_directory, str(port)) for port in ports]
        cluster_settings = [
            *settings,
            f"discovery.seed_hosts={','.join(f'127.0.0.1:{port + 1}' for port in ports)}",
            f"cluster.initial_cluster_manager_nodes={','.join(f'node{port}' for port in ports)}",
        ]

        def start(directory, port):
            command = [SCRIPT, "start", directory, str(port), f"node.name=node{port}", *cluster_settings]
            subprocess.run(command, env=environment, check=True)

        try:
            with ThreadPoolExecutor(count) as pool:
                list(pool.map(start, directories, ports))
            urls = [f"http://127.0.0.1:{port}" for port in ports]
            SearchClient(urls[0], "none-*").request("GET", "/_cluster/health", wait_for_nodes=count)
            yield {url: int((directory / "pid").read_text()) for url, directory in zip(urls, directories, strict=True)}
        finally:
            for directory in directories:
                subprocess.run([SCRIPT, "stop", directory])
