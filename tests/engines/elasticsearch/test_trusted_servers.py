"""No request is sent to an untrusted server, and no credentials cross a network without TLS."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.kbs import search_top_id, write_entities
from tests.support.rights import UNPRIVILEGED_COMMAND, make_read_only
from tests.support.secured import KEY, READING_KEY
from topiclink import Linker, servers
from topiclink.engines.backends import create_backend
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.errors import EngineError, StoreError
from topiclink.indexer import operations
from topiclink.storage.generations import ARTIFACT_MANIFEST, Artifact

TEXT = "We met Ada Lovelace."


@pytest.fixture
def untrusted_kb(embedded_kb, proxy, tmp_path, monkeypatch):
    """A KB that another user has moved to the proxy. Later requests are recorded in `proxy.received_requests`."""
    operations.move(embedded_kb, {"url": proxy.url, "prefix": proxy.prefix})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another user"))
    proxy.received_requests = []
    respond = proxy.answer

    def record_and_respond(request, headers):
        proxy.received_requests.append(request)
        return respond(request, headers)

    proxy.answer = record_and_respond
    return embedded_kb


def test_no_command_contacts_an_untrusted_server(untrusted_kb, proxy, cli, tmp_path):
    entity_file = write_entities(tmp_path / "more.csv", [("cafe", "Blue Cafe")])
    for command in (
        ["link", TEXT, "--strategy", "bm25"],
        ["link", TEXT, "--to-index", f"{proxy.prefix}-texts"],
        ["link", "--from-index", f"{proxy.prefix}-texts"],
        ["serve", "--port", 0],
        ["add", entity_file],
        ["move"],
        ["move", "--shards", 2],
    ):
        assert f"you have not named, {proxy.url}" in cli(*command, "--kb", untrusted_kb, status=1, timeout=300).stderr
    with pytest.raises(EngineError, match="move --engine embedded"):
        Linker.open(untrusted_kb, strategy="bm25").link(TEXT)
    assert proxy.received_requests == []


def test_a_kb_moves_off_an_untrusted_server_without_a_request(untrusted_kb, proxy, cli):
    assert f"stays on {proxy.url}" in cli("move", "--engine", "embedded", "--kb", untrusted_kb).stderr
    assert search_top_id(Linker.open(untrusted_kb), "Lovelace") == "ada"
    assert not any(proxy.url in manifest.read_text() for manifest in untrusted_kb.glob(f"parts/*/{ARTIFACT_MANIFEST}"))
    assert proxy.received_requests == []


def test_trusting_a_server_needs_no_write_permission(untrusted_kb, proxy, cli, monkeypatch):
    monkeypatch.setenv(servers.API_KEY_VARIABLE, READING_KEY)
    with make_read_only(untrusted_kb):
        cli("move", "--engine", proxy.url, "--kb", untrusted_kb, through=UNPRIVILEGED_COMMAND)
        assert search_top_id(Linker.open(untrusted_kb), "Lovelace") == "ada"


def test_the_environment_variable_trusts_individual_nodes(untrusted_kb, proxy, monkeypatch):
    monkeypatch.setenv(servers.SERVERS_VARIABLE, f"no address, {proxy.url}/")
    assert search_top_id(Linker.open(untrusted_kb), "Lovelace") == "ada"
    for other_url in (f"{proxy.url},https://127.0.0.1:1", f"{proxy.url}/path", proxy.url.replace("https", "http")):
        assert not servers.is_trusted_server(other_url)


def test_a_user_without_a_home_directory_can_move_a_kb(embedded_kb, proxy, cli, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "a file"))
    result = cli("move", "--engine", proxy.url, "--index-prefix", proxy.prefix, "--kb", embedded_kb)
    assert f"set {servers.SERVERS_VARIABLE}={proxy.url}" in result.stderr


def test_remote_workers_inherit_the_trusted_servers(untrusted_kb, proxy, tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster_options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    worker_environment = {"XDG_CONFIG_HOME": str(tmp_path / "a worker")}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, env=worker_environment, **cluster_options
    ) as cluster:
        os.environ["XDG_CONFIG_HOME"] = str(tmp_path / "us")  # The fixture restores it.
        servers.trust_server(proxy.url)
        (linked,) = Linker.open(untrusted_kb, strategy="bm25").link_many([TEXT], scheduler=cluster.scheduler_address)
    assert linked.mentions[0].entity.id == "ada"
    assert proxy.received_requests


def test_an_index_name_in_a_kb_cannot_inject_a_request_path(server, tmp_path):
    engine = {"url": server.url, "index": "topiclink-test-articles/_close?"}
    (tmp_path / ARTIFACT_MANIFEST).write_text(json.dumps({"facts": {"engine": engine}}))
    with pytest.raises(StoreError, match="not the name of an entity index"):
        create_backend(engine).open_index(Artifact(tmp_path, ""))


def test_credentials_go_to_another_machine_over_plain_http_only_if_allowed(monkeypatch):
    class UnauthorizedHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            authorization_headers.append(self.headers["authorization"])
            self.send_error(401)

        def log_message(self, *_):
            pass

    def assert_request_fails(host, message):
        with pytest.raises(EngineError, match=message):
            SearchClient(f"http://{host}:{http_server.server_port}", "topiclink-*").get_mappings("topiclink-*")

    authorization_headers = []
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *args, **kwargs: resolve("127.0.0.1", *args, **kwargs))
    monkeypatch.setenv(servers.API_KEY_VARIABLE, KEY)
    monkeypatch.delenv(servers.PLAIN_HTTP_VARIABLE, raising=False)
    with HTTPServer(("127.0.0.1", 0), UnauthorizedHandler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.02,), daemon=True).start()
        assert_request_fails("search.example", f"plain HTTP.*{servers.PLAIN_HTTP_VARIABLE}=1")
        assert_request_fails("localhost", "valid credentials")
        monkeypatch.setenv(servers.PLAIN_HTTP_VARIABLE, "1")
        assert_request_fails("search.example", "valid credentials")
        http_server.shutdown()
    assert authorization_headers == [None, f"ApiKey {KEY}", f"ApiKey {KEY}"]
