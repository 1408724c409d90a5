import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import httpx
import pytest

from tests.support.kbs import build_entity_kb, write_entities
from tests.support.server import serve_kb
from topiclink import Linker
from topiclink.indexer import operations
from topiclink.linker.strategies import STRATEGY_NAMES
from topiclink.server.limits import LIMITS

DOCUMENTS = [
    {"id": "d1", "text": "Albert Einstein never saw Apollo 11 land on the Moon.", "year": 1969},
    {"id": 2, "text": "Apollo, son of Zeus, had an oracle in Delphi.", "mentions": [{"start": 0, "end": 6}]},
    {"id": "emoji", "text": "📚𐤀 Ada Lovelace read <b>Aristotle</b>\r\nin Alaska."},
    {"id": "no spans", "text": "Abraham Lincoln", "mentions": []},
    *({"id": f"tiny {index}", "text": text} for index, text in enumerate(["", "  ", "a", "İzmir Straße"])),
]


def assert_ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def assert_error(response, status):
    assert (response.status_code, response.json()["status"]) == (status, status), response.text
    return response.json()["error"]


def run_json_command(cli, *arguments, options, documents=()):
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    result = cli(*arguments, *flags, input="".join(json.dumps(document) + "\n" for document in documents))
    return list(map(json.loads, result.stdout.splitlines()))


@pytest.mark.parametrize(
    "options", [{}, {"top": 3, "threshold": 0.1, "topic": "600"}, {"strategy": "concat", "top": 2}]
)
def test_api_cli_and_library_return_identical_links(server, kb, cli, options):
    api_results = assert_ok(server.post("/link", params=options, json=DOCUMENTS))
    linker = Linker.open(kb, **{name: value for name, value in options.items() if name != "topic"})

    assert any(mention["entity"] for result in api_results for mention in result["mentions"])
    assert [result["id"] for result in api_results] == [document["id"] for document in DOCUMENTS]
    assert api_results == [result.to_dict() for result in linker.link_many(DOCUMENTS, options.get("topic"))]
    assert api_results == run_json_command(
        cli, "link", "--kb", kb, "--workers", 1, options=options, documents=DOCUMENTS
    )
    assert api_results == [assert_ok(server.post("/link", params=options, json=document)) for document in DOCUMENTS]


def test_search_matches_cli(server, kb, cli):
    options = {"topic": "620", "top": 3}
    hits = assert_ok(server.get("/search", params={"query": "Apollo", **options}))
    assert hits and hits == run_json_command(cli, "search", "Apollo", "--kb", kb, options=options)
    assert_error(server.get("/search", params={"query": "a" * (LIMITS["search_characters"] + 1)}), 413)


def test_classify_matches_cli(server, kb, cli):
    documents = [
        {"id": 1, "title": "Lunar\nflight", "text": "The spacecraft's crew flew the mission to orbit."},
        {"id": 2, "Title": ["Greek philosophy", "and ethics"]},
    ]
    options = {"level": 2, "top": 2}
    results = assert_ok(server.post("/classify", params=options, json=documents))
    assert [len(result["topics"]) for result in results] == [2, 2]
    assert results == run_json_command(
        cli, "ddc", "classify", "--kb", kb, "--workers", 1, options=options, documents=documents
    )


def test_entity_lookup_by_id_or_name(server, entity_with_markup):
    by_id, by_name = (
        assert_ok(server.get("/entity", params={"id": entity_with_markup[key]})) for key in ("id", "name")
    )
    assert by_id == by_name and by_id["description"] == entity_with_markup["description"]
    assert "/search" in assert_error(server.get("/entity", params={"id": "No such thing"}), 404)


def test_health_describes_the_kb_without_leaking_paths(server, kb):
    response = server.get("/health")
    assert assert_ok(response)["strategies"] == list(STRATEGY_NAMES) and assert_ok(response)["limits"] == LIMITS
    assert str(kb.parent) not in response.text


def test_invalid_document_does_not_fail_its_batch(server):
    batch = [{"id": "a", "text": 7}, "bare", {"id": "\ud800", "text": "x"}, {"id": "b", "text": "Ada Lovelace"}]
    *failures, valid_result = assert_ok(server.post("/link", content=json.dumps(batch)))
    assert [(failure["id"], set(failure)) for failure in failures] == [
        (id_, {"id", "error"}) for id_ in ("a", None, "\ufffd")
    ]
    assert valid_result["mentions"][0]["entity"]["id"] == "ada"


@pytest.mark.parametrize(
    ("path", "body", "message_part"),
    [
        ("/link", "Oslo", "not JSON"),
        ("/link", '{"text": "Köln"}'.encode("cp1252"), "UTF-8"),
        ("/link", "[" * 100_000, "not JSON"),
        ("/link", '{"text": "\\ud83d"}', "surrogate"),
        ("/link", '{"text": "a", "size": NaN}', "cannot be written as JSON"),
        ("/link", '{"text": "Oslo", "mentions": [{"start": 0, "end": 9}]}', "outside the text"),
        ("/link?strategy=json:dumps", '{"text": "Oslo"}', "'ranker'"),
        ("/link?topic=astronomy", "[]", "is no topic"),
        ("/link?treshold=0.5", '{"text": "Oslo"}', "treshold"),
        ("/link?threshold=nan", '{"text": "Oslo"}', "threshold"),
        ("/classify?level=4", '{"text": "Oslo"}', "level"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_invalid_input_returns_400_with_the_cause(server, path, body, message_part):
    assert message_part in assert_error(server.post(path, content=body), 400)


def test_unknown_route_error_refers_to_docs(server):
    assert "/docs" in assert_error(server.get("/nothing"), 404)
    assert "/docs" in assert_error(server.get("/link"), 405)


def make_document_with_spans(count, end=1):
    return {"text": "." * end, "mentions": [{"start": 0, "end": end}] * count}


@pytest.mark.parametrize(
    ("limit", "path", "make_body"),
    [
        ("documents", "/link", lambda size: [{"text": ""}] * size),
        ("characters", "/classify", lambda size: [{"text": " " * (size - 1)}, {"text": " "}]),
        (
            "characters",
            "/link",
            lambda size: [make_document_with_spans(size // 1000, 1000), make_document_with_spans(size % 1000)],
        ),
        ("mentions", "/link", make_document_with_spans),
        ("characters_with_top", "/link?top=1", lambda size: {"text": " " * size}),
        ("mentions_with_top", "/link?top=1", make_document_with_spans),
    ],
)
def test_limits_are_inclusive(server, limit, path, make_body):
    assert_ok(server.post(path, json=make_body(LIMITS[limit])))
    assert f"{LIMITS[limit]:,}" in assert_error(server.post(path, json=make_body(LIMITS[limit] + 1)), 413)


@pytest.mark.parametrize("path", ["/link", "/nif", "/reconcile"])
def test_large_body_is_rejected_with_or_without_content_length(server, path):
    body = b" " * (LIMITS["bytes"] + 1)
    for content in (body, iter([body])):
        assert "bytes" in assert_error(server.post(path, content=content), 413)


def test_json_value_limit_is_checked_before_parsing(server):
    def make_document(count):
        return '{"text": "[{,\\",", "numbers": [' + "0," * (count - 3) + "0]}"

    assert_ok(server.post("/link", content=make_document(LIMITS["values"])))
    for path, body in [
        ("/link", make_document(LIMITS["values"] + 1)),
        ("/link", "[" + "[]," * 5_000_000 + "[]]"),
        ("/classify", '{"text": "", "more": [' + "{}," * 5_000_000 + "{}]}"),
    ]:
        assert "1,000,000 JSON values" in assert_error(server.post(path, content=body), 413)
    assert_ok(server.post("/classify", json={"text": "[,{" * 600_000}))


def test_triple_limits_are_checked_while_streaming(server):
    for body, message_part in [
        ("<a:s> <a:p> " + "[]," * 5_000_000 + "[] .", "500,000 triples"),
        ("<a:s> <a:p> (" + "1 " * 7_000_000 + ") .", "500,000 triples"),
        (f"@prefix : <a:{'x' * 8_000_000}> . :s :p " + ":o," * 100_000 + ":o .", "characters in its triples"),
        ("@base <a:/> ." + "@base <x/> ." * 1_000_000, "declarations stand in a row"),
    ]:
        assert message_part in assert_error(server.post("/nif", content=body), 413)


def test_option_count_is_limited_and_error_messages_are_truncated(server):
    topics = [("topic", "520")] * (LIMITS["options"] - 1)
    assert_ok(server.get("/search", params=[("query", "Apollo"), *topics]))
    for path in ("/search", "/entity", "/reconcile/suggest/type"):
        assert "1,000 options" in assert_error(server.get(path, params=[("a", ""), ("b", ""), *topics]), 413)
    message = assert_error(server.get("/search", params={"query": "Apollo", "topic": "x" * 30_000}), 400)
    assert "is no topic" in message and len(message) < 1100


def test_startup_errors_state_the_cause(server, kb, cli, tmp_path):
    assert "--port" in cli("serve", "--kb", kb, "--port", server.base_url.port, status=1).stderr
    assert "is not a KB" in cli("serve", "--kb", tmp_path, "--port", 0, status=1).stderr


@pytest.mark.parametrize("workers", ["1", "2"])
def test_concurrent_clients_get_the_same_results_as_a_single_client(server, kb, workers):
    titles = [entity.title for entity in Linker.open(kb).kb.entities(range(120))]
    requests = []
    for index in range(0, len(titles), 4):
        name = titles[index]
        strategy = STRATEGY_NAMES[index // 4 % len(STRATEGY_NAMES)]
        document = {"text": "He wrote on {} and {}, then on {} in {}.".format(*titles[index : index + 4])}
        requests += [
            ("POST", "/link?top=3", {"json": document}),
            ("POST", f"/link?strategy={strategy}&topic={index % 10}00", {"json": [document, DOCUMENTS[0]]}),
            ("POST", "/classify?level=1", {"json": document}),
            ("GET", "/search", {"params": {"query": name, "strategy": strategy}}),
            ("POST", "/reconcile", {"data": {"queries": json.dumps({"q": {"query": name}})}}),
        ]

    def send_request(client, method, path, options):
        return assert_ok(client.request(method, path, **options))

    expected = [send_request(server, *request) for request in requests]
    barrier = Barrier(16)

    def run_client(client_index):
        indices = [(client_index * 9 + step) % len(requests) for step in range(20)]
        with httpx.Client(base_url=cold_server.base_url, timeout=300, trust_env=False) as client:
            barrier.wait()
            return [(index, send_request(client, *requests[index])) for index in indices]

    # A new server, so that the clients also race to fill its caches.
    with serve_kb(kb, "--workers", workers) as cold_server, ThreadPoolExecutor(16) as pool:
        results = [result for results in pool.map(run_client, range(16)) for result in results]
    assert len(results) == 320
    assert [requests[index] for index, result in results if result != expected[index]] == []


def test_server_picks_up_edits_and_rebuilds_without_a_restart(tmp_path):
    build_entity_kb(tmp_path, [("oslo", "Oslo")], vectors=False)
    with serve_kb(tmp_path / "kb", "--allow-host", "Library.example") as client:

        def fetch_linked_ids():
            response = client.post("/link?threshold=0", json={"text": "From Oslo to Bergen and Tromsø."})
            mentions = assert_ok(response)["mentions"]
            return [mention["entity"]["id"] for mention in mentions if mention["entity"]]

        assert fetch_linked_ids() == ["oslo"]
        initial_health = assert_ok(client.get("/health", headers={"Host": "library.example"}))
        assert (initial_health["strategies"], initial_health["model"]) == (["ranker", "prior", "bm25"], False)
        assert "ddc apply" in assert_error(client.post("/classify", json={"text": "Oslo"}), 404)
        assert "train vectors" in assert_error(client.post("/link?strategy=sum", json={"text": "To Oslo."}), 400)

        operations.add([write_entities(tmp_path / "more.csv", [("bergen", "Bergen")])], tmp_path / "kb")
        assert fetch_linked_ids() == ["oslo", "bergen"]
        with ThreadPoolExecutor(1) as pool:
            rebuild = pool.submit(build_entity_kb, tmp_path, [("tromso", "Tromsø")], vectors=False, drop_sources=True)
            observed_links = set()
            while not rebuild.done():
                observed_links.add(tuple(fetch_linked_ids()))
        rebuild.result()
        assert observed_links <= {("oslo", "bergen"), ("bergen", "tromso")}
        assert fetch_linked_ids() == ["bergen", "tromso"]
        assert assert_ok(client.get("/health"))["generation"] != initial_health["generation"]

        shutil.rmtree(tmp_path / "kb")
        assert "topiclink index" in assert_error(client.get("/health"), 503)
        build_entity_kb(tmp_path, [("again", "Oslo")], vectors=False)
        assert fetch_linked_ids() == ["again"]


def test_title_field_is_linked_as_in_the_cli(server, kb, cli):
    records = [{"id": 1, "title": "Marie Curie", "text": "We saw Oslo."}, {"id": 2, "title": "Ada Lovelace"}]
    output = cli("link", "--input", "-", "--kb", kb, input="\n".join(map(json.dumps, records))).stdout
    expected = list(map(json.loads, output.splitlines()))
    assert [[mention["field"] for mention in result["mentions"]] for result in expected] == [
        ["text", "title"],
        ["title"],
    ]
    assert server.post("/link", json=records).json() == expected
    assert server.post("/link", json=records[1]).json() == expected[1]
    assert [result.to_dict() for result in Linker.open(kb).link_many(records)] == expected


def test_find_returns_404_without_a_served_index(server):
    assert "--index" in assert_error(server.get("/find", params={"query": "Oslo", "index": "articles"}), 404)
