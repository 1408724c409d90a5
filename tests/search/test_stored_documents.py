"""Indices that earlier releases wrote are searched and continued.

Each `tests/stored/documents-FORMAT.json` has the made-up `records` of a file, and the mapping and documents of three
indices: `from_file` has those records, `in_place` was linked in place, and `from_pattern` is a copy of `in_place` that
was read through a pattern.
"""

import json
from pathlib import Path

import pytest

from tests.support.cluster import fetch_documents, index_documents
from topiclink import Finder
from topiclink.formats.documents.reading import read_documents
from topiclink.search.source_index import SourceIndex
from topiclink.search.writing.linked_index import LinkedIndex, WriteCounts

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def sample(request):
    return json.loads((STORED_DIRECTORY / f"documents-{request.param}.json").read_bytes())


def load_index(server, index, stored):
    index_documents(server, index, stored["documents"], mappings=stored["mappings"])


def find_ids(server, index, linker, query):
    return [hit.id for hit in Finder(server.url, index, linker).find(query).hits]


def get_user_fields(documents):
    return {document_id: source | {"topiclink": None} for document_id, source in documents.items()}


def test_an_index_of_a_file_is_searched_and_linked_again(sample, server, prefix, linker, tmp_path):
    index = f"{prefix}-articles"
    path = tmp_path / "articles.jsonl"
    load_index(server, index, sample["from_file"])
    assert find_ids(server, index, linker, "Marie Curie") == ["a1"]
    records = sample["records"]
    records[0]["text"] = "We met Ada Lovelace and Marie Curie in Oslo."
    path.write_text("\n".join(map(json.dumps, records)))
    for expected in (WriteCounts(written=3), WriteCounts(current=3)):
        assert (
            LinkedIndex(server.url, index, linker).write(read_documents(path, generate_ids=False), path=path)
            == expected
        )
    documents = sample["from_file"]["documents"]
    documents["a1"]["text"] = records[0]["text"]
    assert get_user_fields(fetch_documents(server, index)) == get_user_fields(documents)
    assert sorted(find_ids(server, index, linker, "Ada Lovelace")) == ["2", "a1"]


def test_an_index_that_was_linked_in_place_is_searched_and_linked_again(sample, server, prefix, linker):
    index = f"{prefix}-logs"
    load_index(server, index, sample["in_place"])
    assert find_ids(server, index, linker, "Ada Lovelace") == ["2"]
    assert LinkedIndex(server.url, index, linker).write(SourceIndex(server.url, index)) == WriteCounts(written=3)
    assert get_user_fields(fetch_documents(server, index)) == get_user_fields(sample["in_place"]["documents"])
    assert Finder(server.url, index, linker).find(entity="ada").hits[0].entities[0].salience > 0


@pytest.mark.parametrize("has_second_index", [False, True])
def test_a_copy_of_a_pattern_is_continued_without_duplicates(sample, server, prefix, linker, has_second_index):
    def link_pattern():
        return LinkedIndex(server.url, target, linker).write(SourceIndex(server.url, f"{prefix}-logs-*"))

    source = f"{prefix}-logs-1"
    target = f"{prefix}-linked"
    load_index(server, source, sample["in_place"])
    load_index(server, target, sample["from_pattern"])
    expected = sample["from_pattern"]["documents"]
    if has_second_index:  # It sorts first, and one of its documents equals that of the first index.
        index_documents(
            server, f"{prefix}-logs-0", {"1": {"text": "Marie Curie signed out."}, "2": {"text": expected["2"]["text"]}}
        )
        for document_id, document in fetch_documents(server, f"{prefix}-logs-0").items():
            expected[f"{prefix}-logs-0/{document_id}"] = {"id": f"{prefix}-logs-0/{document_id}"} | document
    assert link_pattern() == WriteCounts(written=len(expected))
    assert get_user_fields(fetch_documents(server, target)) == get_user_fields(expected)
    server.request("PUT", f"/{source}/_doc/3", {"text": "Something else."}, refresh="true")
    assert link_pattern() == WriteCounts(written=1, current=len(expected) - 1)
    expected["3"]["text"] = "Something else."
    assert get_user_fields(fetch_documents(server, target)) == get_user_fields(expected)
