"""The requests for a server's console: those in console.txt, and those that `--show-query` prints."""

import json

import pytest

from tests.engines.console_requests import parse_console_requests
from tests.support.kbs import build_entity_kb
from topiclink import Linker, mappings
from topiclink.engines.protocol import Query
from topiclink.indexer import operations
from topiclink.records import Document
from topiclink.search.writing.linked_index import LinkedIndex

CONSOLE_TEXT = (mappings.DATA_DIRECTORY / "console.txt").read_text(encoding="utf-8")


def get_hit_ids(response):
    return [hit["_source"]["id"] for hit in response["hits"]["hits"]]


def get_bucket_counts(response, name):
    return {bucket["key"]: bucket["doc_count"] for bucket in response["aggregations"][name]["buckets"]}


def test_every_request_in_the_console_file_returns_the_expected_hits(server_kb, server, prefix):
    operations.add({"id": "curie", "name": "Marie Curie", "type": "person"}, server_kb)
    texts = {
        "brief": "In Oslo we saw radium, Ada Lovelace and Marie Curie.",
        "long": "Marie Curie was a physicist and chemist. In Oslo we met Marie Curie.",
        "none": "We met Flann O'Brien.",
    }
    LinkedIndex(server.url, f"{prefix}-documents", Linker.open(server_kb, threshold=0)).write(
        map(Document, texts.values(), texts)
    )
    server.request("PUT", f"/{prefix}-documents/_doc/new", {"id": "new"}, refresh="true")
    text = CONSOLE_TEXT.replace("GET topiclink-", f"GET {prefix}-").replace("Q7186", "curie")
    responses = {title: server.request("POST", path, body) for title, path, body in parse_console_requests(text)}
    assert set(get_hit_ids(responses.pop("Candidates"))) == {"planet", "element", "freddie"}
    assert get_hit_ids(responses.pop("Topic")) == ["planet"]
    assert get_bucket_counts(responses.pop("Entities"), "classes") == {"500": 4, "700": 1, "800": 1, "900": 1}
    assert "idf" in json.dumps(responses.pop("Explain")["hits"]["hits"][0]["_explanation"])
    assert [token["token"] for token in responses.pop("Analyse")["tokens"]] == ["flann", "o", "brien"]
    facets = responses.pop("Facets")
    assert get_bucket_counts(facets, "entities").items() >= {"Marie Curie": 2, "Ada Lovelace": 1}.items()
    assert get_bucket_counts(facets, "types") == {"person": 2}
    assert {label[:4] for label in get_bucket_counts(facets, "entity_topics")} == {"510 ", "530 ", "820 ", "910 "}
    assert get_hit_ids(responses.pop("Salience")) == get_hit_ids(responses.pop("Subject")) == ["long", "brief"]
    combined = responses.pop("Combined")
    assert get_hit_ids(combined) == ["brief", "long"]
    assert "<em>radium</em>" in combined["hits"]["hits"][0]["highlight"]["text"][0]
    assert get_hit_ids(responses.pop("Confidence")) == ["long"]
    assert get_bucket_counts(responses.pop("Related"), "related") == {"Marie Curie": 2, "Oslo": 2}
    mention_sources = {hit["_id"]: hit["_source"] for hit in responses.pop("Mentions")["hits"]["hits"]}
    assert mention_sources.keys() == {"brief", "long"}
    for document_id, expected_starts in (("brief", [40]), ("long", [0, 56])):
        source = mention_sources[document_id]
        assert source["text"] == texts[document_id]
        spans = [
            (mention["field"], mention["start"], mention["end"])
            for mention in source["topiclink"]["mentions"]
            if mention["entity"] == "curie"
        ]
        assert spans == [("text", start, start + len("Marie Curie")) for start in expected_starts]
    assert get_hit_ids(responses.pop("Pending")) == ["new"]
    assert not responses


RAW_NAMES = [
    *("Flann O’Brien", "flann o'brien", "İzmir", "IZMIR", "Straße", "strasse", "Köln", "Ko\u0308ln", "Łódź", "Bodø"),
    *("C++", "C#", "C", "AT&T", "U.S.", "(Jean-Paul)  Sartre!", "東京", "東京タワー", "भारत", "Αθήνα", "ΟΔΥΣΣΕΥΣ"),
    *(
        "Москва",
        "Йошкар-Ола",
        "Əliyev",
        "Nguyễn",
        "서울",
        "القاهرة",
        "Apollo 11",
        "📚 Ada",
        "ＮＨＫ",
        "R2_D2",
        "Köln Hbf",
    ),
]


def test_the_console_query_for_a_raw_name_equals_the_engine_query(server, prefix, tmp_path):
    rows = [(str(number), name) for number, name in enumerate(RAW_NAMES)]
    kb = build_entity_kb(tmp_path, rows, vectors=False, engine={"url": server.url, "prefix": prefix}).kb
    _, path, body = parse_console_requests(CONSOLE_TEXT.replace("GET topiclink-", f"GET {prefix}-"))[0]
    for name in RAW_NAMES:
        name_body = json.loads(json.dumps(body).replace('"Mercury"', json.dumps(name)))
        hits = server.request("POST", path, name_body)["hits"]["hits"]
        (engine_hits,) = kb.engine.search([Query(name, limit=25, weight_by_popularity=True)])
        assert [hit["_source"]["row"] for hit in hits] == engine_hits.rows != [], name
        assert [hit["_score"] / 0.693147 for hit in hits] == pytest.approx(engine_hits.scores, rel=1e-4), name


def test_show_query_prints_requests_that_run(server_kb, template_kb, server, cli):
    server_output = cli("search", "Mercury", "--topic", 540, "--show-query", "--kb", server_kb).stdout
    _, path, body = parse_console_requests(server_output)[0]
    assert get_hit_ids(server.request("POST", path, body)) == ["element"]
    embedded_output = cli("search", "Mercury", "--topic", 540, "--show-query", "--kb", template_kb).stdout
    assert parse_console_requests(embedded_output)[0][1:] == (
        "/topiclink-entities/_search?search_type=dfs_query_then_fetch",
        body,
    )
