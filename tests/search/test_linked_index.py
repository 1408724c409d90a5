"""`LinkedIndex` and `SourceIndex`, and the options `link --to-index` and `--from-index`."""

import json
from dataclasses import replace

import httpx
import pytest

from tests.support.cluster import fetch_documents, index_documents
from tests.support.kbs import write_entities
from tests.support.secured import error
from topiclink import Linker, mappings
from topiclink.engines.elasticsearch import security
from topiclink.errors import EngineError, InputError
from topiclink.formats.documents.reading import read_documents
from topiclink.indexer import operations
from topiclink.records import Document
from topiclink.search.source_index import SourceIndex
from topiclink.search.writing.linked_index import LinkedIndex, WriteCounts

ARTICLES = {
    "a/1": {"body": "We met Marie Curie in Oslo.", "id": 7, "topics": ["own"], "mentions": 3, "text": "Theirs"},
    "ü 2": {
        "body": ["We met Ada Lovelace.", "Then Flann O’Brien."],
        "n": [2**62 + 1, None],
        "x": 0.1,
        "meta": {"a": {"b": []}},
    },
    "3": {"title": "No body 📚", "date": "2020-02-02", "empty": {}, "none": None},
}
EXPECTED_ENTITY_IDS = {"a/1": ["curie", "oslo"], "ü 2": ["ada", "flann"], "3": []}


def link_in_place(url, index, linker, field="body", **options):
    return LinkedIndex(url, index, linker, **options).write(SourceIndex(url, index, field))


def get_entity_ids(server, index):
    return {
        document_id: source["topiclink"]["entity_ids"] for document_id, source in fetch_documents(server, index).items()
    }


def make_articles(count):
    return {str(number): {"body": f"We met Marie Curie {number} times."} for number in range(count)}


def test_linking_in_place_changes_only_the_annotation(embedded_kb, server, index, cli):
    index_documents(server, index, ARTICLES)
    mapping = server.get_mappings(index)[index]
    command = ["link", "--from-index", index, "--to-index", index, "--text-field", "body", "--engine", server.url]
    assert "3 linked, 0 already" in cli(*command, "--threshold", 0, "--kb", embedded_kb).stderr
    assert get_entity_ids(server, index) == EXPECTED_ENTITY_IDS
    after = fetch_documents(server, index)
    new_mapping = server.get_mappings(index)[index]
    annotation = {document_id: source.pop("topiclink") for document_id, source in after.items()}["a/1"]
    assert after == ARTICLES
    assert new_mapping["properties"].pop("topiclink")["properties"]["entities"] == {"type": "keyword"}
    assert new_mapping == mapping
    assert annotation["entity_ddc"] == {"class": ["500", "900"], "division": ["530", "910"], "section": ["530", "914"]}
    assert annotation["mentions"][0].items() >= {"start": 7, "end": 18, "entity": "curie"}.items()


def test_only_stale_documents_are_linked_again(embedded_kb, linker, server, index, tmp_path):
    index_documents(server, index, ARTICLES)
    assert link_in_place(server.url, index, linker) == WriteCounts(written=3)
    assert link_in_place(server.url, index, linker) == WriteCounts(current=3)
    server.request("POST", f"/{index}/_update/3", {"doc": {"body": "We saw Oslo."}}, refresh="true")
    assert link_in_place(server.url, index, linker) == WriteCounts(written=1, current=2)
    assert get_entity_ids(server, index)["3"] == ["oslo"]
    assert link_in_place(server.url, index, linker, topic="510") == WriteCounts(written=3)
    assert get_entity_ids(server, index) == {"a/1": [], "ü 2": ["ada"], "3": []}
    assert fetch_documents(server, index)["3"]["topiclink"]["entity_ddc"]["class"] == []
    operations.add([write_entities(tmp_path / "more.csv", [("cafe", "Blue Cafe")])], embedded_kb)
    assert link_in_place(server.url, index, Linker.open(embedded_kb, threshold=0), topic="510") == WriteCounts(
        current=3
    )


def test_an_interrupted_run_resumes(linker, proxy, server, index):
    index_documents(server, index, make_articles(450))
    allowed_bulk_requests = [True]

    def fail_after_first_bulk_request(request, forward):
        if request.path == "_bulk" and not (allowed_bulk_requests and allowed_bulk_requests.pop()):
            return error(503, "unavailable", "down")
        return forward(request)

    proxy.tamper = fail_after_first_bulk_request
    with pytest.raises(EngineError, match="down"):
        link_in_place(proxy.url, index, linker)
    linked_count = sum("topiclink" in source for source in fetch_documents(server, index).values())
    assert 0 < linked_count < 450
    proxy.tamper = lambda request, forward: forward(request)
    assert link_in_place(proxy.url, index, linker) == WriteCounts(written=450 - linked_count, current=linked_count)
    assert get_entity_ids(server, index) == {document_id: ["curie"] for document_id in make_articles(450)}


def test_a_lost_scroll_page_is_detected(linker, proxy, server, index):
    def drop_scroll_page(request, forward):
        if request.path == "_search/scroll" and request.method == "POST" and pending_drops and pending_drops.pop():
            forward(request)
        return forward(request)

    index_documents(server, index, make_articles(450))
    pending_drops = [True]
    proxy.tamper = drop_scroll_page
    with pytest.raises(EngineError, match="Read only 250 of the 450"):
        list(SourceIndex(proxy.url, index, "body"))
    pending_drops.append(True)
    link_in_place(proxy.url, index, linker)
    assert not pending_drops
    assert get_entity_ids(server, index) == {document_id: ["curie"] for document_id in make_articles(450)}


def test_an_alias_of_strict_routed_indices_with_the_text_in_an_object(linker, server, index):
    mapping = {"dynamic": "strict", "_routing": {"required": True}, "properties": {"page.body": {"type": "text"}}}
    sources = {f"{index}-1": {"page": {"body": "We saw Oslo."}}, f"{index}-2": {"page.body": "We met Ada Lovelace."}}
    for concrete_index, source in sources.items():
        server.request(
            "PUT",
            f"/{concrete_index}",
            {"mappings": mapping, "settings": {"number_of_shards": 2}, "aliases": {index: {}}},
        )
        server.request("PUT", f"/{concrete_index}/_doc/1", source, routing="x", refresh="true")
    assert link_in_place(server.url, index, linker, "page.body") == WriteCounts(written=2)
    assert [get_entity_ids(server, concrete_index) for concrete_index in sources] == [{"1": ["oslo"]}, {"1": ["ada"]}]
    LinkedIndex(server.url, f"{index}-copy", linker).write(SourceIndex(server.url, index, "page.body"))
    assert get_entity_ids(server, f"{index}-copy") == {f"{index}-1/1": ["oslo"], f"{index}-2/1": ["ada"]}
    with pytest.raises(InputError, match="not one index"):
        LinkedIndex(server.url, index, linker).write([Document("Oslo", "1")])


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"_source": {"excludes": ["vector"]}}, "an update would erase them"),
        ({"properties": {"topiclink": {"type": "keyword"}}}, "has a field topiclink of its own"),
        ({"_meta": {"topiclink": {"holds": "entities"}}}, "holds a KB's entities"),
    ],
)
def test_an_index_that_an_update_would_damage_is_refused(linker, server, index, mapping, message):
    index_documents(server, index, make_articles(1), mappings=mapping)
    before = server.get_mappings(index)
    with pytest.raises(EngineError, match=message):
        link_in_place(server.url, index, linker)
    assert (fetch_documents(server, index), server.get_mappings(index)) == (make_articles(1), before)


def test_an_invalid_document_is_reported_and_the_others_are_linked(linker, server, index):
    documents = {"number": {"body": 5}, "taken": {"body": "Oslo", "topiclink": {"note": "theirs"}}, **make_articles(1)}
    index_documents(server, index, documents, mappings={"dynamic": False, "properties": {"body": {"type": "text"}}})
    failures = []
    assert link_in_place(server.url, index, linker, report=failures.append) == WriteCounts(written=1, failed=2)
    assert [failure.id for failure in failures] == ["number", "taken"]
    after = fetch_documents(server, index)
    assert after["0"].pop("topiclink")["entity_ids"] == ["curie"]
    assert after == documents


def test_records_from_a_file_are_written_once(server_kb, server, index, cli, tmp_path):
    def link_records(records, status=0):
        (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
        options = ["--to-index", index, "--threshold", 0, "--workers", 1, "--kb", server_kb]
        return cli("link", "--input", tmp_path / "in.jsonl", *options, status=status).stderr

    first_records = [{"text": "We saw Oslo."}, {"id": "d1", "text": "We met Marie Curie.", "year": 1903}]
    assert "2 linked" in link_records(first_records)
    invalid_records = [{"id": "d" * 600, "text": "Oslo"}, {"id": "d3"}]
    report = link_records([{"text": "We met Ada Lovelace."}, *first_records, *invalid_records], status=1)
    assert "1 linked, 2 already up to date, 2 failed" in report
    assert "line 5" in report
    assert sorted(get_entity_ids(server, index).values()) == [["ada"], ["curie"], ["oslo"]]
    assert fetch_documents(server, index)["d1"].items() >= first_records[1].items()


def test_records_update_a_user_index_but_add_no_documents(linker, server, index):
    index_documents(server, index, make_articles(1))
    documents = [Document("We saw Oslo.", 0, fields={"extra": 1}), Document("Oslo", "absent")]
    assert LinkedIndex(server.url, index, linker).write(documents) == WriteCounts(written=1, failed=1)
    after = fetch_documents(server, index)
    assert after["0"].pop("topiclink")["entity_ids"] == ["oslo"]
    assert after == make_articles(1)


def test_a_source_index_is_not_changed(server_kb, linker, server, index, cli):
    index_documents(server, index, ARTICLES)
    stdout = cli("link", "--from-index", index, "--text-field", "body", "--threshold", 0, "--kb", server_kb).stdout
    results = [json.loads(line) for line in stdout.splitlines()]
    assert {
        result["id"]: [mention["entity"]["id"] for mention in result["mentions"]] for result in results
    } == EXPECTED_ENTITY_IDS
    assert results[0].items() >= {"input_id": 7, "input_topics": ["own"], "input_mentions": 3, "text": "Theirs"}.items()
    LinkedIndex(server.url, f"{index}-linked", linker).write(SourceIndex(server.url, index, "body"))
    assert get_entity_ids(server, f"{index}-linked") == EXPECTED_ENTITY_IDS
    assert fetch_documents(server, index) == ARTICLES


def test_invalid_index_and_field_names_are_reported(linker, server, index):
    with pytest.raises(EngineError, match="has no index"):
        SourceIndex(server.url, index)
    with pytest.raises(InputError, match="is not a valid index name"):
        LinkedIndex(server.url, f"{index}/_doc", linker)
    index_documents(server, index, make_articles(1))
    before = server.get_mappings(index)
    with pytest.raises(InputError, match=r"no text in 'text'\. Set `text_field` to one of: body"):
        link_in_place(server.url, index, linker, "text")
    assert (fetch_documents(server, index), server.get_mappings(index)) == (make_articles(1), before)


MIXED_TYPE_RECORDS = [
    {"id": "a", "text": "We saw Oslo.", "year": 2020, "date": "2020-05-01", "author": "Kim Ash"},
    {"id": "b", "text": "We met Marie Curie.", "year": "n.d.", "date": "", "author": {"name": "Lee Oak"}},
    {"id": "c", "text": "We met Ada Lovelace.", "year": 2.5, "date": "spring 2020", "author": ["A", "B"]},
]


def search_ids(server, index, **query):
    return sorted(hit["_id"] for hit in server.request("POST", f"/{index}/_search", {"query": query})["hits"]["hits"])


def read_records(server, index):
    return [
        {"id": document.id, "text": document.text, **document.fields} for document in SourceIndex(server.url, index)
    ]


def write_records(server, index, linker, tmp_path, records, fields=()):
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    return LinkedIndex(server.url, index, linker).write(
        read_documents(tmp_path / "in.jsonl", text_fields=fields), fields
    )


def test_records_whose_fields_differ_in_type_are_all_written_and_searchable(linker, server, index, tmp_path):
    assert write_records(server, index, linker, tmp_path, MIXED_TYPE_RECORDS) == WriteCounts(written=3)
    assert get_entity_ids(server, index) == {"a": ["oslo"], "b": ["curie"], "c": ["ada"]}
    assert search_ids(server, index, term={"topiclink.entity_ids": "curie"}) == ["b"]
    assert sorted(read_records(server, index), key=lambda record: record["id"]) == MIXED_TYPE_RECORDS
    assert search_ids(server, index, range={"year": {"gt": 2.2}}) == ["a", "c"]
    assert (
        search_ids(server, index, term={"year.keyword": "n.d."})
        == search_ids(server, index, match={"text": "Curie"})
        == ["b"]
    )
    assert write_records(server, index, linker, tmp_path, MIXED_TYPE_RECORDS) == WriteCounts(current=3)


@pytest.mark.parametrize(
    "extra_fields",
    [
        {"author": "Kim Ash", "year": "n.d.", "sure": "maybe"},
        {"author": {"name": {"first": "Lee"}}},
        {"list": [1, "two", {"three": 3}, [4]]},
        {"": 1, "a..b": 2, "_id": 3},
        {"wide": {f"field {number}": number for number in range(1100)}},
    ],
    ids=["types", "inner", "list", "names", "wide"],
)
def test_unmappable_fields_are_stored_unindexed_in_an_index_of_an_earlier_release(
    linker, server, index, tmp_path, extra_fields
):
    current_mapping = mappings.load_index_definition("documents")["mappings"]
    old_mapping = {key: value for key, value in current_mapping.items() if "templates" not in key}
    del old_mapping["properties"]["topiclink"]["properties"]["unindexed"]
    index_documents(
        server, index, {"0": {"author": {"name": "Lee Oak"}, "year": 2020, "sure": True}}, mappings=old_mapping
    )
    record = {"id": "odd", "text": "We saw Oslo.", **extra_fields}
    assert write_records(server, index, linker, tmp_path, [record]) == WriteCounts(written=1)
    assert search_ids(server, index, match={"text": "Oslo"}) == ["odd"]
    stored = fetch_documents(server, index)["odd"]
    annotation = stored.pop("topiclink")
    assert stored | annotation["unindexed"] == record


def test_decimals_keep_their_text(linker, server, index):
    numbers = '"price": 1.10, "rates": [{"exact": 0.12345678901234567890123}]'
    server.request("PUT", f"/_ingest/pipeline/{index}", {"processors": [{"append": {"field": "runs", "value": 1}}]})
    index_documents(server, index, make_articles(1))
    source = '{"body": "We saw Oslo.", ' + numbers + "}"
    server.request("POST", f"/{index}/_bulk", ['{"index": {"_id": "1"}}', source], refresh="true")
    server.request("PUT", f"/{index}/_settings", {"default_pipeline": index})
    try:
        assert link_in_place(server.url, index, linker) == WriteCounts(written=2)
    finally:
        server.request("PUT", f"/{index}/_settings", {"default_pipeline": None})
        server.request("DELETE", f"/_ingest/pipeline/{index}")
    LinkedIndex(server.url, f"{index}-copy", linker).write(SourceIndex(server.url, index, "body"))
    with httpx.Client(
        base_url=server.url, headers=security.get_auth_headers(), verify=security.create_tls_context()
    ) as client:
        for concrete_index in (index, f"{index}-copy"):
            stored = client.get(f"/{concrete_index}/_source/1")
            assert numbers in stored.text
            assert stored.json()["topiclink"]["entity_ids"] == ["oslo"] and "runs" not in stored.json()


def test_a_concurrent_update_is_not_overwritten(linker, proxy, server, index):
    def update_concurrently(request, forward):
        if request.path == "_bulk":
            server.request("POST", f"/{index}/_update/0", {"doc": {"price": 2}})
        return forward(request)

    server.request(
        "POST", f"/{index}/_bulk", ['{"index": {"_id": "0"}}', '{"body": "", "price": 1.10}'], refresh="true"
    )
    proxy.tamper = update_concurrently
    assert link_in_place(proxy.url, index, linker) == WriteCounts(failed=1)
    assert fetch_documents(server, index)["0"]["price"] == 2


def hide_vectors(request, forward):
    """Omit vectors from `_source` unless they are requested, as Elasticsearch does from 9.2."""
    requests_vectors = b'{"exclude_vectors": false}' in request.body
    status, response = forward(replace(request, body=request.body.replace(b'{"exclude_vectors": false}', b"true")))
    for hit in () if requests_vectors else [*response.get("hits", {}).get("hits", ()), *response.get("docs", ())]:
        hit.get("_source", {}).get("page", {}).pop("vector", None)
    return status, response


@pytest.mark.parametrize("hides_vectors", [True, False])
def test_vectors_survive_a_copy_and_an_update(linker, proxy, server, index, hides_vectors):
    mapping = {"properties": {"page": {"properties": {"vector": {"type": "rank_features"}}}}}
    source = '{"body": "We saw Oslo.", "price": 1.10, "page": {"vector": {"city": 2.5}}}'
    server.request("PUT", f"/{index}", {"mappings": mapping})
    server.request("POST", f"/{index}/_bulk", ['{"index": {"_id": "1"}}', source], refresh="true")
    if hides_vectors:
        proxy.tamper = hide_vectors
    assert LinkedIndex(proxy.url, f"{index}-copy", linker).write(SourceIndex(proxy.url, index, "body")) == WriteCounts(
        written=1
    )
    assert link_in_place(proxy.url, index, linker) == WriteCounts(written=1)
    for concrete_index in (index, f"{index}-copy"):
        assert fetch_documents(server, concrete_index)["1"]["page"] == {"vector": {"city": 2.5}}
        assert search_ids(server, concrete_index, rank_feature={"field": "page.vector.city"}) == ["1"]
    assert hides_vectors or fetch_documents(server, index)["1"]["price"].text == "1.10"


def test_several_text_fields_are_linked_each_with_its_own_offsets(linker, server, index, tmp_path):
    records = {
        "1": {"title": "On Marie Curie", "body": "We saw Oslo."},
        "2": {"title": None, "body": ["We met Ada Lovelace."]},
    }
    fields = ["title", "body"]
    index_documents(server, index, records)
    assert LinkedIndex(server.url, f"{index}-copy", linker).write(
        SourceIndex(server.url, index, fields)
    ) == WriteCounts(written=2)
    assert link_in_place(server.url, index, linker, fields) == WriteCounts(written=2)
    assert link_in_place(server.url, index, linker, fields) == WriteCounts(current=2)
    write_records(
        server,
        f"{index}-file",
        linker,
        tmp_path,
        [{"id": document_id} | records[document_id] for document_id in records],
        fields,
    )
    for concrete_index in (index, f"{index}-copy", f"{index}-file"):
        stored = fetch_documents(server, concrete_index)
        mentions = {document_id: source.pop("topiclink")["mentions"] for document_id, source in stored.items()}
        spans = [
            (mention["field"], mention["start"], mention["end"], mention["entity"])
            for document_id in "12"
            for mention in mentions[document_id]
        ]
        assert spans == [("title", 3, 14, "curie"), ("body", 7, 11, "oslo"), ("body", 7, 19, "ada")]
        assert stored == {
            document_id: record | ({} if concrete_index == index else {"id": document_id})
            for document_id, record in records.items()
        }
    with pytest.raises(InputError, match="no text in 'abstract'"):
        SourceIndex(server.url, index, ["title", "abstract"])
