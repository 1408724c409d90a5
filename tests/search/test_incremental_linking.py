"""Which documents are stale after an edit to the KB, and the options `link --query` and `--follow`."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import fetch_documents, index_documents
from topiclink import Linker
from topiclink.errors import InputError
from topiclink.indexer import operations
from topiclink.search import polling
from topiclink.search.polling import ChangePoller
from topiclink.search.source_index import SourceIndex
from topiclink.search.writing import stamps
from topiclink.search.writing.linked_index import LinkedIndex, WriteCounts

TEXTS = {
    "whole": "We heard that Ines Varga had left.",
    "inverted": "The list has Varga, Ines at the top.",
    "surname": "It was Varga who saw it.",
    "typo": "We met Ines Vargas today.",
    "code": "It runs on the x-200.",
    "curie": "We met Marie Curie.",
    "oslo": "We saw Oslo.",
    "other": "We met Ada Lovelace and Ines Okonkwo Whitfield.",
}


def make_sources(texts):
    return {document_id: {"body": text} for document_id, text in texts.items()}


def link_stale_documents(server, index, kb):
    """Link in place, and return the ids of the documents that were written."""
    before = fetch_documents(server, index)
    LinkedIndex(server.url, index, Linker.open(kb)).write(SourceIndex(server.url, index, "body"))
    return {
        document_id for document_id, source in fetch_documents(server, index).items() if source != before[document_id]
    }


def test_an_edit_invalidates_only_the_documents_that_it_can_affect(embedded_kb, server, index, prefix, tmp_path):
    kb = embedded_kb
    varga_document_ids = {"whole", "inverted", "surname", "typo"}
    index_documents(server, index, make_sources(TEXTS))
    assert link_stale_documents(server, index, kb) == set(TEXTS)
    operations.add({"id": "varga", "name": "Ines Varga", "type": "person"}, kb)
    assert link_stale_documents(server, index, kb) == varga_document_ids
    assert link_stale_documents(server, index, kb) == set()
    operations.add({"id": "x", "name": "X200"}, kb)
    assert link_stale_documents(server, index, kb) == {"code"}
    operations.add({"id": "oslo", "name": "Oslo", "ddc": "948"}, kb)
    assert link_stale_documents(server, index, kb) == {"oslo"}
    operations.remove(["varga", "curie"], kb)
    assert link_stale_documents(server, index, kb) == varga_document_ids | {"curie"}
    operations.correct([{"name": "Ada Lovelace", "rule": "never"}], kb)
    assert link_stale_documents(server, index, kb) == {"other"}
    operations.move(kb, {"url": server.url, "prefix": prefix})
    assert link_stale_documents(server, index, kb) == set()

    index_documents(server, f"{index}-fresh", make_sources(TEXTS))
    link_stale_documents(server, f"{index}-fresh", kb)
    incremental = fetch_documents(server, index)
    fresh = fetch_documents(server, f"{index}-fresh")
    assert all(
        incremental[document_id]["topiclink"]["entity_ids"] == fresh[document_id]["topiclink"]["entity_ids"]
        for document_id in TEXTS
    )


def test_a_large_batch_of_edits_invalidates_all_documents(embedded_kb, server, index, monkeypatch):
    monkeypatch.setattr(stamps, "_MAX_TRACKED_EDITS", 1)
    index_documents(server, index, make_sources(TEXTS))
    link_stale_documents(server, index, embedded_kb)
    operations.add([{"id": "a", "name": "Zeta One"}, {"id": "b", "name": "Zeta Two"}], embedded_kb)
    assert link_stale_documents(server, index, embedded_kb) == set(TEXTS)


def test_a_query_limits_a_run(embedded_kb, server, index, cli):
    index_documents(server, index, {str(year): {"body": "We saw Oslo.", "year": year} for year in (1, 2, 3)})
    options = ["--text-field", "body", "--query", "year:>2", "--engine", server.url, "--kb", embedded_kb]
    assert "1 linked, 0 already" in cli("link", "--from-index", index, "--to-index", index, *options).stderr
    for query in ('{"term": {"year": 2}}', {"query": {"term": {"year": 2}}}):
        assert [document.id for document in SourceIndex(server.url, index, "body", query)] == ["2"]
    with pytest.raises(InputError, match="not JSON"):
        SourceIndex(server.url, index, "body", '{"term"')


def upsert_text(server, index, document_id, text):
    server.request(
        "POST", f"/{index}/_update/{document_id}", {"doc": {"body": text}, "doc_as_upsert": True}, refresh="true"
    )


def poll_until_idle(poller):
    """Poll until a poll reads nothing. Return the total numbers of documents that were read and written."""
    read_count = 0
    written_count = 0
    while (counts := poller.poll_once()) != WriteCounts():
        read_count += counts.written + counts.current
        written_count += counts.written
    return read_count, written_count


@pytest.mark.parametrize("in_place", [True, False])
def test_polling_reads_only_new_and_changed_documents(embedded_kb, server, index, monkeypatch, in_place):
    def create_poller():
        return ChangePoller(server.url, index, target, Linker.open(embedded_kb, threshold=0), "body")

    monkeypatch.setattr(polling, "_MAX_REORDERED_WRITES", 2)
    target = index if in_place else f"{index}-linked"
    index_documents(
        server, index, make_sources(dict.fromkeys(range(100), "We saw Oslo.")), settings={"number_of_shards": 2}
    )
    first_poller = create_poller()
    assert poll_until_idle(first_poller)[1] == 100
    upsert_text(server, index, "new", "We met Ines Varga.")
    upsert_text(server, index, "7", "We met Ada Lovelace.")
    read_count, written_count = poll_until_idle(first_poller)
    assert (written_count, fetch_documents(server, target)["7"]["topiclink"]["entity_ids"]) == (2, ["ada"])
    assert read_count < 15

    upsert_text(server, index, "8", "We met Marie Curie.")
    restarted_poller = create_poller()
    read_count, written_count = poll_until_idle(restarted_poller)
    assert written_count == 1
    assert read_count < 15

    operations.add({"id": "varga", "name": "Ines Varga"}, embedded_kb)
    assert poll_until_idle(restarted_poller)[1] == 1
    assert fetch_documents(server, target)["new"]["topiclink"]["entity_ids"] == ["varga"]

    server.request("DELETE", f"/{target}")
    if in_place:
        index_documents(server, index, make_sources({"1": "We saw Oslo."}))
    assert poll_until_idle(restarted_poller)[1] == (1 if in_place else 101)


def test_polling_an_alias_detects_new_indices_and_retries_after_errors(embedded_kb, proxy, server, index):
    index_documents(server, f"{index}-1", make_sources({"1": "We saw Oslo."}), aliases={index: {}})
    polls = ChangePoller(proxy.url, index, index, Linker.open(embedded_kb), "body").poll_forever(interval_seconds=0)
    assert next(polls) == WriteCounts(written=1)
    index_documents(server, f"{index}-2", make_sources({"2": "We saw Oslo."}), aliases={index: {}})
    faults = [(503, {"error": "down"})] * 6
    proxy.tamper = lambda request, forward: faults.pop() if faults else forward(request)
    assert next(polls).written == 1
    assert not faults
    assert all("topiclink" in document for document in fetch_documents(server, index).values())


def test_the_command_polls_until_it_is_interrupted(embedded_kb, server, index):
    index_documents(server, index, make_sources({"1": "We saw Oslo."}))
    options = ["--text-field", "body", "--follow", "--engine", server.url, "--kb", embedded_kb]
    command = [
        Path(sys.executable).with_name("topiclink"),
        "link",
        "--from-index",
        index,
        "--to-index",
        index,
        *options,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("1 linked" in line for line in process.stderr)
            upsert_text(server, index, "2", "We met Marie Curie.")
            assert "1 linked" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_an_empty_query_is_an_error(embedded_kb, server, index, cli):
    index_documents(server, index, {"1": {"body": "We saw Oslo."}})
    options = ["--text-field", "body", "--query", "", "--engine", server.url, "--kb", embedded_kb]
    assert "--query is empty" in cli("link", "--from-index", index, "--to-index", index, *options, status=1).stderr
