"""`find`, in Python, on the command line and over HTTP."""

import json

import pytest

from tests.engines.console_requests import parse_console_requests
from tests.support.cluster import fetch_documents, index_documents, reserve_index_prefix
from tests.support.kbs import build_entity_kb
from tests.support.server import serve_kb
from topiclink import Finder
from topiclink.errors import EngineError, InputError, LimitError
from topiclink.search.source_index import SourceIndex
from topiclink.search.writing.linked_index import LinkedIndex, WriteCounts

ENTITIES = [
    ("airport", "John F. Kennedy International Airport", "An airport for flights", "387.7",
     "JFK|Kennedy International", "place"),
    ("president", "John F. Kennedy", "A president, elected in 1960", "973.922", "JFK|President Kennedy", "person"),
    ("curie", "Marie Curie", "A physicist and chemist", "530.092", "", "person"),
    ("oslo", "Oslo", "The capital of Norway", "914.81", "", "place"),
    ("bergen", "Bergen", "A port in Norway", "914.83", "", "place"),
]  # fmt: skip
FILLER = "Nothing else of note took place that day, and so we all went home to our dinners. " * 5
ARTICLES = {
    "fog": {"title": "Fog at Kennedy International", "body": "Flights from Oslo were late at Kennedy International."},
    "trip": {"title": "A trip",
             "body": f"We left Bergen and Oslo. {FILLER}<b>📚 We</b> had delays at Kennedy International."},
    "elected": {"title": "An election",
                "body": "John F. Kennedy was elected president. JFK is still admired, and an airport has his name."},
    "lab": {"title": "Marie Curie", "body": ["She studied radium.", "Then Marie Curie went to Bergen."]},
    "words": {"title": None, "body": "The radium was cheap."},
}  # fmt: skip
TEXT_FIELDS = ["title", "body"]


@pytest.fixture(scope="module")
def finder(server, tmp_path_factory):
    linker = build_entity_kb(tmp_path_factory.mktemp("find"), ENTITIES, vectors=False, language="en")
    with reserve_index_prefix(server) as prefix:
        index = f"{prefix}-articles"
        index_documents(server, index, ARTICLES, settings={"number_of_shards": 2})
        LinkedIndex(server.url, index, linker).write(SourceIndex(server.url, index, TEXT_FIELDS))
        yield Finder(server.url, index, linker)


def get_hit_ids(results):
    return [hit.id for hit in results.hits]


def get_marks(hit):
    return {
        (snippet.field, snippet.text[start:end], entity)
        for snippet in hit.snippets
        for start, end, entity in snippet.marks
    }


def test_the_annotation_has_entity_and_topic_scores(finder, server):
    stored = fetch_documents(server, finder.index)["fog"]["topiclink"]
    airport, oslo = stored["entity_scores"]
    assert airport.items() >= {"id": "airport", "type": "place", "count": 2, "fields": TEXT_FIELDS}.items()
    assert 1 > airport["salience"] > oslo["salience"] > 0
    assert airport["confidence"] == max(
        mention["confidence"] for mention in stored["mentions"] if mention["entity"] == "airport"
    )
    topic_scores = {topic["range"]: topic["score"] for topic in stored["topic_scores"]}
    assert topic_scores["387-387"] == topic_scores["300-399"] == pytest.approx(1 - topic_scores["910-919"], abs=1e-3)


@pytest.mark.parametrize("query", ["JFK airport", "jfk airport"])
def test_a_query_matches_its_entity_and_ranks_by_salience(finder, query):
    assert get_hit_ids(finder.find(query)) == ["fog", "trip"]


def test_words_affect_ranking_and_match_alone_without_a_name(finder):
    assert get_hit_ids(finder.find("Bergen radium")) == ["lab", "trip"]
    assert get_hit_ids(finder.find("Bergen delays")) == ["trip", "lab"]
    assert set(get_hit_ids(finder.find("radium"))) == {"lab", "words"}
    assert get_hit_ids(finder.find('radium" OR *:* {')) == get_hit_ids(finder.find("radium"))


def test_filters_and_pagination(finder):
    assert get_hit_ids(finder.find(entity="airport")) == ["fog", "trip"]
    assert get_hit_ids(finder.find(entity=["airport", "Bergen"])) == ["trip"]
    assert (
        get_hit_ids(finder.find("Bergen", type="Person")) == get_hit_ids(finder.find("radium", topic="530")) == ["lab"]
    )
    assert get_hit_ids(finder.find(topic="380")) == ["fog", "trip"]
    second_page = finder.find(entity="airport", top=1, skip=1)
    assert (get_hit_ids(second_page), second_page.total) == (["trip"], 2)
    assert finder.find().total == len(ARTICLES)


def test_snippets_mark_mentions_and_words_and_escape_html(finder):
    hits = {hit.id: hit for hit in finder.find("JFK airport delays").hits}
    assert get_marks(hits["fog"]) == {(field, "Kennedy International", "airport") for field in TEXT_FIELDS}
    assert get_marks(hits["trip"]) == {("body", "Kennedy International", "airport"), ("body", "delays", None)}
    (snippet,) = hits["trip"].to_dict()["snippets"]
    assert ARTICLES["trip"]["body"][snippet["start"] :] == snippet["text"]
    assert "&lt;b&gt;📚 We&lt;/b&gt; had <mark>delays</mark> at <mark>Kennedy International</mark>" in snippet["html"]
    assert [entity.id for entity in hits["trip"].entities] == ["airport", "bergen", "oslo"]
    assert get_marks(finder.find(entity="curie").hits[0]) == {(field, "Marie Curie", "curie") for field in TEXT_FIELDS}


def test_facets_and_related_entities(finder):
    facets = finder.find("JFK airport", facets=True).facets
    counts = {facet: {bucket.value: bucket.count for bucket in values} for facet, values in facets.items()}
    assert counts["entities"] == {"airport": 2, "oslo": 2, "bergen": 1}
    assert (counts["types"], counts["entity_topics"]) == ({"place": 2}, {"380-389": 2, "910-919": 2})
    assert [bucket.label for bucket in facets["related"]] == ["Oslo"]
    assert all(finder.find(topic=bucket.value).total for bucket in facets["entity_topics"])


def test_invalid_requests_are_reported(finder, server, prefix):
    for arguments in ({"entity": "nobody"}, {"type": "ship"}, {"topic": "x"}, {"top": 5, "skip": 9999}):
        with pytest.raises(InputError):
            finder.find(**arguments)
    with pytest.raises(LimitError):
        finder.find("Oslo " * 51)
    assert finder.find("JFK, Oslo, " * 25).total
    with pytest.raises(EngineError, match="has no index"):
        Finder(server.url, f"{prefix}-none", finder.linker)
    index_documents(server, f"{prefix}-plain", ARTICLES)
    with pytest.raises(InputError, match="has not been linked"):
        Finder(server.url, f"{prefix}-plain", finder.linker)


def test_an_index_of_format_1_is_searched_and_upgraded_by_linking(finder, server, prefix):
    mention = {"start": 7, "end": 28, "text": "Kennedy International", "confidence": 0.9, "entity": "airport"}
    annotation = {"format": 1, "stamp": "old", "entity_ids": ["airport"], "mentions": [mention]}
    annotation_mappings = {
        "stamp": {"type": "keyword", "index": False, "doc_values": False},
        "entity_ids": {"type": "keyword"},
    }
    annotation_mappings |= {"format": {"type": "short"}, "mentions": {"type": "object", "enabled": False}}
    documents = {"1": {"body": "We saw Kennedy International.", "topiclink": annotation}}
    index = f"{prefix}-old"
    index_documents(
        server, index, documents, mappings={"properties": {"topiclink": {"properties": annotation_mappings}}}
    )
    (hit,) = Finder(server.url, index, finder.linker).find("JFK airport", facets=True).hits
    assert (get_marks(hit), hit.entities) == ({("body", "Kennedy International", "airport")}, [])
    assert LinkedIndex(server.url, index, finder.linker).write(SourceIndex(server.url, index, "body")) == WriteCounts(
        written=1
    )
    assert Finder(server.url, index, finder.linker).find("JFK airport").hits[0].entities[0].count == 1


def test_the_command_prints_hits_and_its_request(finder, server, cli):
    command = ["find", "JFK airport", "--index", finder.index, "--engine", server.url]
    command += ["--kb", finder.linker.kb.generation.root]
    expected = [hit.to_dict() for hit in finder.find("JFK airport").hits]
    assert list(map(json.loads, cli(*command).stdout.splitlines())) == expected
    assert "Fog at [Kennedy International]" in cli(*command, "--format", "csv").stdout
    ((_, path, body),) = parse_console_requests(cli(*command, "--show-query").stdout)
    assert [hit["_id"] for hit in server.request("POST", path, body)["hits"]["hits"]] == ["fog", "trip"]


def test_the_http_api_searches_only_the_configured_indices(finder, server):
    with serve_kb(finder.linker.kb.generation.root, "--index", finder.index, "--engine", server.url) as client:
        response = client.get("/find", params={"query": "JFK airport", "facets": True})
        assert response.json() == finder.find("JFK airport", facets=True).to_dict()
        for other_index in (f"{finder.index}*", f"{finder.index},other", "_all", f"../{finder.index}"):
            assert client.get("/find", params={"index": other_index}).status_code == 404
        assert client.get("/find", params={"engine": server.url}).status_code == 400
        assert client.get("/find", params={"query": "a " * 100}).status_code == 413
