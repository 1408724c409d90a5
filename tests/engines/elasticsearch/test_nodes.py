"""Tests that start their own cluster: one whose disk is full, and one in which a node dies."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from tests.support.cluster import INSTALLED, fetch_documents, index_documents, skip_unless_in_ci, start_local_nodes
from tests.support.kbs import search_top_id, write_entities
from topiclink import Linker
from topiclink.engines.elasticsearch import allocation
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.errors import EngineError
from topiclink.indexer import operations
from topiclink.records import Document
from topiclink.search.source_index import SourceIndex
from topiclink.search.writing.linked_index import LinkedIndex
from topiclink.servers import trust_server

IDS_BY_NAME = {"Marie Curie": "curie", "Ada Lovelace": "ada", "Freddie Mercury": "freddie"}


COMPOSE_FILE = Path(__file__).parents[3] / "docker-compose.yml"


@pytest.fixture(autouse=True)
def _require_opensearch():
    if not INSTALLED:
        skip_unless_in_ci("needs OpenSearch: run .ci/opensearch install")


def test_a_full_disk_is_reported_before_anything_is_written(embedded_kb, tmp_path, monkeypatch):
    def update_cluster_settings(settings):
        server.request("PUT", "/_cluster/settings", {"persistent": settings})

    disk_setting = "cluster.routing.allocation.disk"
    entity_file = write_entities(tmp_path / "more.csv", [("cafe", "Blue Cafe")])
    watermarks = [
        f"{name}={size}" for name, size in re.findall(rf"({disk_setting}\.\S+): (\w+)", COMPOSE_FILE.read_text())
    ]
    assert len(watermarks) == 3
    elasticsearch_defaults = [
        f"{disk_setting}.watermark.enable_for_single_data_node=true",
        "cluster.info.update.interval=10s",
    ]
    monkeypatch.setattr(allocation, "ALLOCATION_TIMEOUT", "3s")
    with start_local_nodes(1, settings=[*watermarks, *elasticsearch_defaults]) as (url,):
        trust_server(url)
        server = SearchClient(url, "topiclink-*")
        update_cluster_settings({f"{disk_setting}.threshold_enabled": True})
        operations.move(embedded_kb, {"url": url})
        full_watermarks = {"low": "1000tb", "high": "1000tb", "flood_stage": "1b"}
        linker = Linker.open(embedded_kb)
        before = server.get_mappings("*")
        update_cluster_settings(
            {f"{disk_setting}.watermark.{watermark}": size for watermark, size in full_watermarks.items()}
        )
        wait_until_disk_is_reported_full(server)
        for change in (
            lambda: operations.add([entity_file], embedded_kb),
            lambda: operations.move(embedded_kb, {"url": url, "shards": 2}),
            lambda: LinkedIndex(url, "articles", linker).write([Document("Oslo", "1")]),
        ):
            with pytest.raises(EngineError, match=r"disk is full \(.*watermark|blocked.*disks of all nodes are full"):
                change()
        assert server.get_mappings("*") == before
        assert search_top_id(Linker.open(embedded_kb), "Lovelace") == "ada"


def wait_until_disk_is_reported_full(server):
    (index,) = server.get_mappings("topiclink-entities")
    for _ in range(200):
        explanation = server.request(
            "POST", "/_cluster/allocation/explain", {"index": index, "shard": 0, "primary": True}
        )
        if explanation["can_remain_on_current_node"] == "no":
            return
        time.sleep(0.5)
    pytest.fail("The server did not report a full disk before the timeout.")


def test_killing_a_node_during_a_batch_loses_no_document(embedded_kb):
    # Each text has a unique name, so that every batch queries the server.
    names_by_document_id = {str(number): list(IDS_BY_NAME)[number % 3] for number in range(1500)}
    documents = {
        document_id: {"text": f"We met {name}. We saw Zork{document_id} too."}
        for document_id, name in names_by_document_id.items()
    }
    with start_local_nodes(3) as nodes:
        url = ",".join(nodes)
        trust_server(url)
        server = SearchClient(url, "articles")
        operations.move(embedded_kb, {"url": url, "shards": 3, "replicas": 1})
        index_documents(server, "articles", documents, settings={"number_of_shards": 3, "number_of_replicas": 1})
        server.request("GET", "/_cluster/health", wait_for_status="green")
        state = server.request("GET", "/_cluster/state/cluster_manager_node,nodes")
        master_port = state["nodes"][state["cluster_manager_node"]]["name"].removeprefix("node")
        linker = Linker.open(embedded_kb, strategy="bm25")
        batches = []
        search = linker.kb.engine.search

        def search_and_kill_master(queries, entity_filter=None):
            batches.append(queries)
            if len(batches) == 4:
                os.kill(nodes[f"http://127.0.0.1:{master_port}"], signal.SIGKILL)
            return search(queries, entity_filter)

        linker.kb.engine.search = search_and_kill_master
        counts = LinkedIndex(url, "articles", linker).write(SourceIndex(url, "articles"))
        assert len(batches) > 6
        assert (counts.written + counts.current, counts.failed) == (1500, 0)
        assert server.request("GET", "/_cluster/health")["number_of_nodes"] == 2
        after = fetch_documents(server, "articles")
    linked = {document_id: source.pop("topiclink")["entity_ids"] for document_id, source in after.items()}
    assert linked == {document_id: [IDS_BY_NAME[name]] for document_id, name in names_by_document_id.items()}
    assert after == documents
