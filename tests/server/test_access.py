"""Host and origin checks."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fastapi.testclient import TestClient

from tests.support.server import get_url, serve_kb
from topiclink.server.access import AccessPolicy
from topiclink.server.app import create_app

SUGGEST_PATH = "/reconcile/suggest/entity?prefix=Ada"
OPENREFINE_ORIGIN = "http://127.0.0.1:3333"


def allows_cors(client, origin, method="GET", path=SUGGEST_PATH, **headers):
    response = client.request(method, path, headers={"Origin": origin, **headers})
    return response.headers.get("access-control-allow-origin") in (origin, "*")


def test_only_reconciliation_routes_allow_cors(server):
    paths = server.get("/openapi.json").json()["paths"]
    operations = [(method, path) for path in paths for method in paths[path]]
    for method, path in [("GET", "/"), ("GET", "/reconciled"), *operations]:
        expected = path.split("/")[1] == "reconcile"
        preflight_headers = {"Access-Control-Request-Method": method.upper()}
        assert allows_cors(server, OPENREFINE_ORIGIN, method, path) == expected, path
        assert allows_cors(server, OPENREFINE_ORIGIN, "OPTIONS", path, **preflight_headers) == expected, path
        assert not allows_cors(server, "https://site.example", "OPTIONS", path, **preflight_headers), path


@pytest.mark.parametrize("origin", ["http://localhost:3333", "http://[::1]:3333", "https://127.0.0.2"])
def test_loopback_origin_is_allowed(server, origin):
    assert allows_cors(server, origin)
    assert server.get(SUGGEST_PATH, headers={"Origin": origin}).json()["result"]


@pytest.mark.parametrize(
    "origin", ["https://site.example", "null", "http://localhost.site.example", "http://127.0.0.1.site.example:3333"]
)
def test_third_party_origin_is_rejected(server, origin):
    assert not allows_cors(server, origin)
    for method, path in [("GET", SUGGEST_PATH), ("GET", "/reconcile"), ("POST", "/reconcile")]:
        response = server.request(method, path, headers={"Origin": origin})
        assert response.status_code == 403 and "--allow-origin" in response.json()["error"]


def test_allow_origin_adds_a_normalized_origin(kb, cli):
    with serve_kb(kb, "--allow-origin", "https://Refine.example:443/project") as client:
        assert client.get(SUGGEST_PATH, headers={"Origin": "https://refine.example"}).json()["result"]
        origins = ["https://refine.example", OPENREFINE_ORIGIN, "http://refine.example", "https://refine.example:8443"]
        assert [allows_cors(client, origin) for origin in origins] == [True, True, False, False]
    assert "is no origin" in cli("serve", "--kb", kb, "--port", 0, "--allow-origin", "refine.example", status=1).stderr


def test_third_party_site_cannot_read_or_probe_in_a_browser(browser, server):
    class NotFoundHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        def log_message(self, *_):
            pass

    fetch_script = (
        "url => fetch(url).then(response => response.json()).then(json => json.result.length > 0, () => false)"
    )
    probe_script = """url => new Promise(resolve => document.body.append(Object.assign(
        document.createElement("script"), {src: url, onload: () => resolve(true), onerror: () => resolve(false)})))"""
    with ThreadingHTTPServer(("127.0.0.1", 0), NotFoundHandler) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        page = browser.new_page()
        results_by_host = {}
        for host in ("127.0.0.1", "site.example"):
            page.goto(f"http://{host}:{site.server_port}/")
            results_by_host[host] = [
                page.evaluate(fetch_script, get_url(server, SUGGEST_PATH)),
                page.evaluate(probe_script, get_url(server, "/entity?id=ada")),
            ]
        page.close()
        site.shutdown()
    assert results_by_host["127.0.0.1"][0]
    assert results_by_host["site.example"] == [False, False]


def test_cross_site_subresource_and_form_requests_are_rejected(server):
    subresource_headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}
    assert [
        server.get(f"/entity?id={entity_id}", headers=subresource_headers).status_code for entity_id in ("ada", "none")
    ] == [403, 403]
    form_headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert server.post("/link", json={"text": "Oslo"}, headers=form_headers).status_code == 403


def test_default_server_accepts_only_loopback_hosts(server):
    assert server.base_url.host == "127.0.0.1"
    assert server.get("/health", headers={"Host": f"localhost:{server.base_url.port}"}).status_code == 200
    for host in ("library.example", "library"):
        response = server.get("/health", headers={"Host": host})
        assert response.status_code == 403 and "--allow-host" in response.json()["error"]


def test_network_server_rejects_unlisted_public_hosts(kb):
    client = TestClient(create_app(kb, AccessPolicy(["library.example"], allow_private_hosts=True)))
    private_hosts = ["192.0.2.7:8000", "[2001:db8::7]:8000", "linker", "host.docker.internal", "Library.example"]
    public_hosts = ["site.example", "192.0.2.7.site.example", "local.site.example"]
    statuses = {
        host: client.get("/health", headers={"Host": host}).status_code for host in private_hosts + public_hosts
    }
    assert statuses == dict.fromkeys(private_hosts, 200) | dict.fromkeys(public_hosts, 403)
