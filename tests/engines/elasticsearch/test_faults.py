"""Servers that are unreachable, secured, overloaded or partly failing."""

import json
import socket
import threading
from dataclasses import replace
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.support.cluster import fetch_documents
from tests.support.kbs import search_top_id, write_entities
from tests.support.secured import KEY, PASSWORD, READING_KEY, error
from topiclink import Linker, servers
from topiclink.cli.engine import resolve_engine_settings
from topiclink.engines.elasticsearch import allocation
from topiclink.errors import EngineError, InputError
from topiclink.indexer import operations
from topiclink.kb.kb import KB

with_both_products = pytest.mark.parametrize("proxy", [True, False], ids=["Elasticsearch", "OpenSearch"], indirect=True)


def move_to_proxy(kb, proxy):
    operations.move(kb, {"url": proxy.url, "prefix": proxy.prefix})


def is_searchable(kb):
    """Return whether a search through the KB's engine gives the expected entity."""
    return search_top_id(Linker.open(kb), "Lovelace") == "ada"


@with_both_products
def test_a_key_for_one_prefix_suffices_and_is_not_stored(embedded_kb, proxy, server, tmp_path):
    move_to_proxy(embedded_kb, proxy)
    operations.add([write_entities(tmp_path / "more.csv", [("cafe", "Oslo Cafe")])], embedded_kb)
    assert is_searchable(embedded_kb)
    assert len(fetch_documents(server, f"{proxy.prefix}-entities")) == 8
    assert not any(KEY.encode() in file.read_bytes() for file in embedded_kb.rglob("*") if file.is_file())
    with pytest.raises(EngineError, match=r"forbids the request.*rights on other-\*"):
        operations.move(embedded_kb, {"url": proxy.url, "prefix": "other"})
    operations.move(embedded_kb, {"url": "embedded"})
    assert server.get_mappings(f"{proxy.prefix}-*") == {}
    assert proxy.agents == {"elasticsearch-py" if proxy.elasticsearch else "opensearch-py"}


@with_both_products
def test_credentials_come_from_the_environment_and_are_not_quoted(embedded_kb, proxy, monkeypatch):
    move_to_proxy(embedded_kb, proxy)
    monkeypatch.setenv(servers.API_KEY_VARIABLE, f"{READING_KEY}\n")
    assert is_searchable(embedded_kb)
    for name, value in [
        (servers.API_KEY_VARIABLE, "s3cret"),
        (servers.API_KEY_VARIABLE, "s3cret\nline"),
        (servers.PASSWORD_VARIABLE, "s3cret"),
    ]:
        monkeypatch.delenv(servers.API_KEY_VARIABLE)
        monkeypatch.setenv(name, value)
        with pytest.raises(EngineError, match=servers.API_KEY_VARIABLE) as raised:
            is_searchable(embedded_kb)
        assert "s3cret" not in str(raised.value)
    monkeypatch.setenv(servers.PASSWORD_VARIABLE, PASSWORD)
    assert is_searchable(embedded_kb)


def test_tls_is_verified(embedded_kb, proxy, monkeypatch, tmp_path):
    with pytest.raises(EngineError, match="No trusted TLS connection"):
        resolve_engine_settings(proxy.url.replace("127.0.0.1", "localhost"), proxy.prefix, None, None)
    for value, message in [("", "No trusted TLS connection"), (tmp_path / "none.pem", "Cannot read")]:
        monkeypatch.setenv(servers.CA_FILE_VARIABLE, str(value))
        with pytest.raises(EngineError, match=f"{message}.*{servers.CA_FILE_VARIABLE}"):
            move_to_proxy(embedded_kb, proxy)


@pytest.mark.parametrize(
    "options",
    [
        ("http://elastic:s3cret@127.0.0.1:1", None, None, None),
        ("http://127.0.0.1:1/?key=s3cret", None, None, None),
        ("127.0.0.1:1", None, None, None),
        ("http://127.0.0.1:99999", None, None, None),
        ("http://127.0.0.1:1,https://127.0.0.1:1", None, None, None),
        ("http://127.0.0.1:1", "Upper", None, None),
        ("http://127.0.0.1:1", "*", None, None),
        ("embedded", None, 3, None),
        (None, "prefix", None, None),
    ],
)
def test_invalid_options_are_rejected_without_quoting_a_secret(options):
    with pytest.raises(InputError) as raised:
        resolve_engine_settings(*options)
    assert "s3cret" not in str(raised.value)


def test_an_unreachable_server_is_an_error_and_the_kb_can_move_off_it(embedded_kb, proxy, cli):
    move_to_proxy(embedded_kb, proxy)
    proxy.__exit__()
    result = cli("search", "Ada Lovelase", "--kb", embedded_kb, status=1)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert f"{proxy.url} does not answer" in result.stderr
    operations.move(embedded_kb, {"url": "embedded"})
    assert is_searchable(embedded_kb)


def test_requests_fail_over_from_an_unreachable_node(embedded_kb, server, prefix):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        dead_url = f"{server.url.partition(':')[0]}://127.0.0.1:{closed_socket.getsockname()[1]}"
        operations.move(embedded_kb, resolve_engine_settings(f"{dead_url},{server.url}", prefix, None, None))
        assert is_searchable(embedded_kb)


def test_a_web_server_is_detected_as_the_wrong_product():
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as web_server:
        threading.Thread(target=web_server.serve_forever, args=(0.02,), daemon=True).start()
        with pytest.raises(EngineError, match="is not Elasticsearch or OpenSearch"):
            resolve_engine_settings(f"http://127.0.0.1:{web_server.server_port}", None, None, None)
        web_server.shutdown()


def make_first_item_rejector(outcome, times):
    """Return a proxy hook that drops the first action of `times` bulk requests, and responds to it with `outcome`."""
    remaining_rejections = iter(range(times))

    def tamper(request, forward):
        if request.path != "_bulk" or next(remaining_rejections, None) is None:
            return forward(request)
        other_actions = request.body.split(b"\n", 2)[2]
        items = forward(replace(request, body=other_actions))[1]["items"] if other_actions else []
        return 200, {"items": [{"index": outcome}, *items]}

    return tamper


OVERLOAD_ERROR = {"status": 429, "error": {"type": "es_rejected_execution_exception", "reason": "queue is full"}}
PARSING_ERROR = {"status": 400, "error": {"type": "document_parsing_exception", "reason": "bad field"}}


def test_a_rejected_item_is_retried(embedded_kb, proxy, server):
    proxy.tamper = make_first_item_rejector(OVERLOAD_ERROR, 3)
    move_to_proxy(embedded_kb, proxy)
    assert len(fetch_documents(server, f"{proxy.prefix}-entities")) == 7


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (OVERLOAD_ERROR, "queue is full.*run this again"),
        (PARSING_ERROR, "row 0 was not indexed.*bad field"),
        ({"status": 201}, "6 of the 7"),
    ],
)
def test_an_item_that_is_not_indexed_fails_the_build(embedded_kb, proxy, server, outcome, message):
    proxy.tamper = make_first_item_rejector(outcome, 99)
    with pytest.raises(EngineError, match=message):
        move_to_proxy(embedded_kb, proxy)
    assert KB.open(embedded_kb).generation.settings["engine"] == {"url": "embedded"}
    assert is_searchable(embedded_kb)
    assert server.get_mappings(f"{proxy.prefix}-*") == {}


def test_a_blocked_index_is_not_retried(embedded_kb, proxy):
    block_error = {"type": "cluster_block_exception", "reason": "disk usage exceeded flood-stage watermark"}
    proxy.tamper = make_first_item_rejector({"status": 429, "error": block_error}, 1)
    with pytest.raises(EngineError, match="Its disk is full"):
        move_to_proxy(embedded_kb, proxy)


def test_a_failed_write_reports_the_full_disk_in_its_nested_cause(embedded_kb, proxy):
    cause = {"type": "i_o_exception", "reason": "No space left on device"}
    failure = {"type": "translog_exception", "reason": "Failed to write operation", "caused_by": cause}
    proxy.tamper = make_first_item_rejector({"status": 500, "error": failure}, 99)
    with pytest.raises(EngineError, match=r"The server at .* has no disk space left"):
        move_to_proxy(embedded_kb, proxy)


@pytest.mark.parametrize(
    ("block", "cause"), [("read_only_allow_delete", "Its disk is full"), ("write", "Remove the block")]
)
def test_only_the_flood_stage_block_is_reported_as_a_full_disk(server, prefix, block, cause):
    server.request("PUT", f"/{prefix}-blocked", {"settings": {f"index.blocks.{block}": True}})
    with pytest.raises(EngineError, match=cause) as raised:
        server.request("PUT", f"/{prefix}-blocked/_doc/1", {})
    assert ("disk" in str(raised.value)) == (block != "write")


def test_an_allocation_rule_is_not_reported_as_a_full_disk(server, prefix, monkeypatch):
    monkeypatch.setattr(allocation, "ALLOCATION_TIMEOUT", "2s")
    with pytest.raises(EngineError, match="no such node") as raised:
        allocation.create_index(
            server, f"{prefix}-a", {"settings": {"routing.allocation.require._name": "no such node"}}
        )
    assert "disk" not in str(raised.value)


def test_unallocated_shards_are_reported_without_cluster_privileges(embedded_kb, proxy, server, monkeypatch):
    def prevent_allocation(request, forward):
        requested_paths.append(request.path)
        if b'"analysis"' not in request.body:
            return forward(request)
        body = json.loads(request.body)
        body["settings"]["routing.allocation.require._name"] = "no such node"
        return forward(replace(request, body=json.dumps(body).encode()))

    monkeypatch.setattr(allocation, "ALLOCATION_TIMEOUT", "2s")
    requested_paths = []
    proxy.tamper = prevent_allocation
    with pytest.raises(EngineError, match=r"cannot allocate .* the usual cause is a full disk"):
        move_to_proxy(embedded_kb, proxy)
    assert "_bulk" not in requested_paths
    assert server.get_mappings(f"{proxy.prefix}-*") == {}
    assert is_searchable(embedded_kb)


def test_the_index_of_an_interrupted_build_is_deleted_by_the_next(embedded_kb, proxy, server, monkeypatch):
    def interrupt(entity):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("topiclink.engines.elasticsearch.backend.build_entity_source", interrupt)
        move_to_proxy(embedded_kb, proxy)
    (orphaned_index,) = server.get_mappings(f"{proxy.prefix}-*")
    move_to_proxy(embedded_kb, proxy)
    (current_index,) = server.get_mappings(f"{proxy.prefix}-*")
    assert current_index != orphaned_index


@with_both_products
def test_a_partial_search_response_is_retried_or_raises(embedded_kb, proxy):
    move_to_proxy(embedded_kb, proxy)
    empty_response = {"status": 200, "timed_out": False, "_shards": {"total": 3, "successful": 3}}
    faults = {
        "timed out": empty_response | {"timed_out": True},
        "1 of 3 shards": empty_response | {"_shards": {"total": 3, "successful": 2}},
        "queue is full": OVERLOAD_ERROR,
        "too many requests": None,
    }
    pending_faults = []
    for message, fault in faults.items():

        def tamper(request, forward, fault=fault):
            if not request.path.endswith("_msearch") or not (pending_faults and pending_faults.pop()):
                return forward(request)
            if fault is None:
                return error(429, "circuit_breaking_exception", "too many requests")
            return 200, {"responses": [fault, *forward(request)[1]["responses"][1:]]}

        proxy.tamper = tamper
        pending_faults[:] = [True] * 2
        assert is_searchable(embedded_kb)
        assert not pending_faults
        pending_faults[:] = [True] * 99
        with pytest.raises(EngineError, match=message):
            is_searchable(embedded_kb)
