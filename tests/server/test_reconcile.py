import json
from urllib.parse import quote

import pandas as pd
import pytest
import reconciler

from tests.support.kbs import build_entity_kb
from tests.support.server import get_url, serve_kb
from topiclink.server.limits import LIMITS

HEADINGS = [
    (
        "4037919-X",
        "Mercury (planet)",
        "The planet nearest to the Sun, with the shortest orbit",
        "523.41",
        "",
        "subject",
    ),
    ("4176573-X", "Mercury (element)", "A liquid metal, used in thermometers", "546.663", "Quicksilver", "subject"),
    ("bank", "Bank <Möbel>", "", "684", "Sitz <Möbel>", "subject"),
    ("bear", "Bär", "", "599.78", "", "subject"),
    ("size", "Maße", "", "530.8", "", "subject"),
    ("arm", "Arm", "", "611", "", "subject"),
    ("child", "Kinder", "", "305.23", "Kleinkinder", "subject"),
    ("1984", "Organische Chemie", "", "547", "", "subject"),
    ("woolf", "Virginia Woolf", "English novelist, 1882-1941", "823", "", "person"),
    ("smith1", "John Smith", "Explorer of Virginia", "910", "", "person"),
    ("smith2", "John Smith", "Politician", "", "", "person"),
    ("father", "Strauss, Johann, 1804-1849", "", "", "", "person"),
    ("son", "Johann Strauss", "Composer (1825–1899)", "", "", "person"),
    ("paris", "Paris", "Capital of France", "914.4", "", "place"),
    ("hero", "Paris (mythology)", "Prince of Troy", "292", "", "person"),
]


@pytest.fixture(scope="module")
def headings_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("headings")
    build_entity_kb(directory, HEADINGS, language="de")
    with serve_kb(directory / "kb") as client:
        yield client


def post_queries(client, queries):
    return client.post("/reconcile", data={"queries": json.dumps(queries)})


def fetch_candidates(client, name, **query):
    result = post_queries(client, {"q0": {"query": name, **query}}).raise_for_status().json()["q0"]["result"]
    assert [candidate["score"] for candidate in result] == sorted(
        (candidate["score"] for candidate in result), reverse=True
    )
    assert not any(candidate["match"] for candidate in result[1:])
    return result


def fetch_matched_id(client, name, **query):
    return next((candidate["id"] for candidate in fetch_candidates(client, name, **query) if candidate["match"]), None)


def test_third_party_client_reconciles_a_column(headings_server):
    table = pd.DataFrame({"name": ["Bär", "Mercury", "Organische Chemien"], "note": ["", "liquid metal", ""]})
    endpoint = get_url(headings_server, "/reconcile")
    result = reconciler.reconcile(
        table["name"], property_mapping={"note": table["note"]}, reconciliation_endpoint=endpoint
    )
    assert list(zip(result["id"], result["match"], strict=True)) == [
        ("bear", True),
        ("4176573-X", False),
        ("1984", False),
    ]
    typed_result = reconciler.reconcile(table["name"][1:2], type_id="520-529", reconciliation_endpoint=endpoint)
    assert list(typed_result["id"]) == ["4037919-X"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Organische Chemie", "1984"),
        ("  ORGANISCHE\u00a0chemie. ", "1984"),
        ("Chemie, Organische", "1984"),
        ("Ba\u0308r", "bear"),
        ("Bank (Möbel)", "bank"),
        ("Quicksilver", "4176573-X"),
        ("4176573-X", "4176573-X"),
        ("Woolf, Virginia, 1882-1941", "woolf"),
        ("Paris (mythology)", "hero"),
        ("Woolf, Virginia, 1882-1941, author.", "woolf"),
        ("Woolf, Virginia [Verfasserin]", "woolf"),
        ("Woolf, Virginia <1882-1941> (Hrsg.)", "woolf"),
        ("Woolf, Virginia,$d1882-1941$eauthor$4aut", "woolf"),
        ("Virginia Woolf (1882–1941)", "woolf"),
        ("Johann Strauss (1804–1849)", "father"),
        ("Strauss, Johann, 1804-1849, composer", "father"),
        ("Strauss, Johann, 1825-", "son"),
    ],
)
def test_unambiguous_name_is_a_match(headings_server, name, expected):
    assert fetch_matched_id(headings_server, name) == expected


@pytest.mark.parametrize(
    "name", ["Mercury", "John Smith", "Smith, John", "Paris", "Smith, John, editor.", "Strauss, Johann"]
)
def test_ambiguous_name_is_never_a_match(headings_server, name):
    assert len(fetch_candidates(headings_server, name)) >= 2
    assert fetch_matched_id(headings_server, name) is None
    assert fetch_matched_id(headings_server, name, limit=1) is None
    assert (
        fetch_matched_id(
            headings_server, name, properties=[{"pid": "context", "v": "planet, explorer, capital of France"}]
        )
        is None
    )


@pytest.mark.parametrize(
    "name",
    [
        *("Anorganische Chemie", "Chemie", "Bank", "Bank (Geld)", "Sitz", "Bar", "Masse", "ARM", "Kind", "Kleinkind"),
        *("Virginia Woolf (author)", "Woolf, Virginia, 1882-1950, author", "Johann Strauss (1866-1939)", ", author"),
        *("Virginia Wolf", "Woolf, Virginia, 1950-", "Woolf, Virginia, Jr.", "Virginia", "1984", "", "?", "x" * 20_000),
    ],
    ids=lambda name: name[:30],
)
def test_near_miss_is_never_a_match(headings_server, name):
    assert fetch_matched_id(headings_server, name) is None


def test_topic_filter_excludes_only_homonyms_with_another_known_topic(headings_server):
    assert fetch_matched_id(headings_server, "Paris", type="900-999") == "paris"
    assert fetch_matched_id(headings_server, "Paris", type=["910", "290"]) is None
    assert fetch_matched_id(headings_server, "John Smith", type="900-999") is None
    assert fetch_matched_id(headings_server, "Bär", type="200-299") is None


def test_type_filter_disambiguates_like_a_topic_filter(headings_server):
    assert [
        fetch_matched_id(headings_server, "Paris", type=type_) for type_ in ("place", "person", ["place", "290"])
    ] == ["paris", None, None]
    assert [candidate["id"] for candidate in fetch_candidates(headings_server, "Paris", type="Person")] == ["hero"]


def test_context_properties_order_the_candidates(headings_server):
    for value, expected in [("orbit of the Sun", "4037919-X"), ([7, {"id": "x", "name": "liquid metal"}], "4176573-X")]:
        assert (
            fetch_candidates(headings_server, "Mercury", properties=[{"pid": "any", "v": value}])[0]["id"] == expected
        )


def test_any_type_keeps_every_candidate(headings_server):
    result = fetch_candidates(headings_server, "Mercury", type="any")
    assert result == fetch_candidates(headings_server, "Mercury")
    assert {tuple(type_["id"] for type_ in candidate["type"]) for candidate in result} == {
        ("any", "subject", "500-599", "520-529"),
        ("any", "subject", "500-599", "540-549"),
    }


def test_wiki_entity_matches_only_without_significant_homonyms(server):
    assert (
        fetch_matched_id(server, "Einstein, Albert") == fetch_matched_id(server, "Albert Einstein") == "Albert Einstein"
    )
    for name in ("Georgia", "Einstein", "Albert Einsten", "Apollo 111"):
        assert fetch_candidates(server, name) and fetch_matched_id(server, name) is None


def test_queries_in_a_batch_are_independent(headings_server):
    queries = {f"q{index}": {"query": name} for index, name in enumerate(["Virginia Woolf", "Woolf", "Mercury", 1984])}
    queries["bare"] = {"properties": [{"pid": "context", "v": "planet"}]}
    batch_results = post_queries(headings_server, queries).json()
    assert batch_results == {
        key: post_queries(headings_server, {key: query}).json()[key] for key, query in queries.items()
    }
    assert batch_results == headings_server.get("/reconcile/", params={"queries": json.dumps(queries)}).json()


def test_invalid_batches_are_rejected(headings_server):
    batch_size = headings_server.get("/reconcile").json()["batchSize"]
    assert batch_size == LIMITS["queries"]
    assert post_queries(headings_server, {key: {"query": "Arm"} for key in range(batch_size)}).status_code == 200
    assert post_queries(headings_server, {key: {"query": "Arm"} for key in range(batch_size + 1)}).status_code == 413
    for response, message_part in [
        (post_queries(headings_server, {"q0": {"query": "Arm", "limit": 0}}), "q0 limit"),
        (post_queries(headings_server, {"q0": {"query": "Arm", "type": "Q5"}}), "no type 'q5'"),
        (post_queries(headings_server, {"q0": {"query": "Arm", "type": "5200"}}), "is no topic"),
        (post_queries(headings_server, {"q0": {"query": "\ud800"}}), "Invalid JSON"),
        (headings_server.post("/reconcile", json={"q0": {"query": "Arm"}}), "URL-encoded"),
    ]:
        assert response.status_code == 400 and message_part in response.json()["error"]


def test_batch_with_too_many_elements_is_rejected(headings_server):
    def post_with_types(count):
        return post_queries(
            headings_server, {"a": {"query": "Arm", "type": ["610"] * (count - 1)}, "b": {"type": "610"}}
        )

    assert post_with_types(LIMITS["types"]).json()["a"]["result"][0]["id"] == "arm"
    for response, message_part in [
        (post_with_types(LIMITS["types"] + 1), "2,000 types"),
        (post_queries(headings_server, {"q0": {"query": "Arm", "type": ["000-999"] * 300_000}}), "20,000 JSON values"),
        (post_queries(headings_server, {"q0": {"query": "Arm", "properties": [[]] * 300_000}}), "20,000 JSON values"),
    ]:
        assert response.status_code == 413 and message_part in response.json()["error"]


def test_suggest_services_in_the_manifest_work(headings_server):
    manifest = headings_server.get("/reconcile").json()
    assert manifest["versions"] == ["0.2"]
    assert [type_["id"] for type_ in manifest["defaultTypes"][:5]] == ["any", "subject", "person", "place", "000-099"]

    def fetch_suggested_ids(kind, prefix, **params):
        url = manifest["suggest"][kind]["service_url"] + manifest["suggest"][kind]["service_path"]
        response = headings_server.get(url, params={"prefix": prefix, **params})
        return [suggestion["id"] for suggestion in response.json()["result"]]

    assert fetch_suggested_ids("entity", "Organische Ch")[0] == fetch_suggested_ids("entity", "1984")[0] == "1984"
    assert fetch_suggested_ids("entity", "quicksilver")[0] == "4176573-X"
    assert fetch_suggested_ids("entity", "merc", cursor=1) == fetch_suggested_ids("entity", "merc")[1:] != []
    assert fetch_suggested_ids("entity", "") == []
    assert fetch_suggested_ids("type", "52") == ["520-529"]
    assert fetch_suggested_ids("type", "pers")[0] == "person"
    assert "020-029" in fetch_suggested_ids("type", "biblioth")
    assert fetch_suggested_ids("property", "year") == ["context"]


def test_preview_and_view_escape_markup(server, entity_with_markup):
    manifest = server.get("/reconcile").json()

    def fetch_page(service, entity_id):
        return server.get(manifest[service]["url"].replace("{{id}}", quote(entity_id, safe="")))

    for service in ("preview", "view"):
        page = fetch_page(service, entity_with_markup["id"]).raise_for_status().text
        assert "&lt;b&gt;owls&lt;/b&gt; {id}" in page and "🦉 &amp; Sons" in page
        assert not any(tag in page for tag in ("<img", "<script", "<i>", "javascript:"))
    assert fetch_page("view", "oslo").headers["location"] == "https://oslo.example/%C3%B8"
