"""A KB on a server: moving, rebuilding, editing, copying and being killed."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from tests.support.cluster import fetch_documents, index_documents
from tests.support.kbs import ONE_CORE, get_linked_ids, search_top_id, write_entities
from topiclink import Linker
from topiclink.engines.protocol import Query
from topiclink.errors import EngineError
from topiclink.indexer import operations
from topiclink.kb.kb import KB


def get_index_name(kb):
    return KB.open(kb).engine_settings["index"]


def search_engine_ids(kb, name):
    """Search only the text engine of `kb`, which is a `KB` or its directory."""
    kb = KB.open(kb) if isinstance(kb, Path) else kb
    return [entity.id for entity in kb.entities(kb.engine.search([Query(name)])[0].rows)]


def add_entities(kb, *rows):
    operations.add([write_entities(kb.parent / "more.csv", rows)], kb, replace=True)


def test_moving_to_a_server_and_back_rebuilds_only_the_text_index(embedded_kb, server, prefix, cli):
    def get_other_artifacts():
        return {
            name: artifact for name, artifact in KB.open(embedded_kb).generation.artifacts.items() if name != "text"
        }

    before = get_other_artifacts()
    text = "Marie Curie met Ada Lovelase and Flann O’Brien in Oslo."
    expected = get_linked_ids(Linker.open(embedded_kb, threshold=0), text)
    cli("move", "--kb", embedded_kb, "--engine", server.url, "--index-prefix", prefix, "--replicas", 0)
    cli("move", "--kb", embedded_kb, "--shards", 2)
    (settings,) = server.request("GET", f"/{prefix}-*/_settings").values()
    assert [settings["settings"]["index"][f"number_of_{name}"] for name in ("shards", "replicas")] == ["2", "0"]
    assert get_other_artifacts() == before
    assert get_linked_ids(Linker.open(embedded_kb, threshold=0), text) == expected
    assert [search_top_id(Linker.open(embedded_kb), "Mercury", topic) for topic in ("520", "540")] == [
        "planet",
        "element",
    ]
    operations.move(embedded_kb, {"url": "embedded"})
    assert server.get_mappings(f"{prefix}-*") == {}
    assert get_linked_ids(Linker.open(embedded_kb, threshold=0), text) == expected


def test_edits_update_the_index_and_alias_and_leave_one_clone(server_kb, server, prefix):
    add_entities(server_kb, ("cafe", "Mercury Cafe", "A cafe", "647"), ("freddie", "Farrokh Bulsara"))
    operations.remove(["planet"], server_kb)
    assert search_engine_ids(server_kb, "Mercury") == ["element", "cafe"]
    assert search_top_id(Linker.open(server_kb), "Mercury", "640") == "cafe"
    titles = {source["id"]: source["title"] for source in fetch_documents(server, f"{prefix}-entities").values()}
    assert (titles["cafe"], titles["freddie"], titles.get("planet")) == ("Mercury Cafe", "Farrokh Bulsara", None)
    assert len(server.get_mappings(f"{prefix}-*")) == 2


def test_a_rebuild_under_load_gives_no_failed_or_wrong_result(server_kb, server, prefix, tmp_path):
    old_kb = KB.open(server_kb)
    stop_event = threading.Event()

    def search_until_stopped(search):
        for search_count in count(1):
            assert search() == ["curie"]
            if stop_event.wait(0.02):
                return search_count

    def search_alias():
        hits = server.request("GET", f"/{prefix}-entities/_search", q="Curie")["hits"]["hits"]
        return [hit["_source"]["id"] for hit in hits]

    with ThreadPoolExecutor() as pool:
        readers = [
            pool.submit(search_until_stopped, search)
            for search in (
                lambda: search_engine_ids(old_kb, "Curie"),
                lambda: search_engine_ids(server_kb, "Curie"),
                search_alias,
            )
        ]
        try:
            for size in (10, 20):  # Each build gives "curie" another row.
                rows = [*((f"a{number}", f"Aaron {number}") for number in range(size)), ("curie", "Marie Curie")]
                source = write_entities(tmp_path / f"{size}.csv", rows)
                operations.index([source], server_kb, vectors=False, drop_sources=True, resources=ONE_CORE)
        finally:
            stop_event.set()
        assert all(reader.result() > 5 for reader in readers)
    assert old_kb.resolve(["curie"]) != KB.open(server_kb).resolve(["curie"])
    assert (search_engine_ids(old_kb, "Oslo"), search_engine_ids(server_kb, "Oslo")) == (["oslo"], [])
    old_kb.generation.close()
    operations.move(server_kb, KB.open(server_kb).generation.settings["engine"])
    assert (
        set(server.get_mappings(f"{prefix}-*"))
        == set(server.get_mappings(f"{prefix}-entities"))
        == {get_index_name(server_kb)}
    )


def test_an_index_stays_until_its_last_reference_is_removed(server_kb, server, prefix, tmp_path):
    shared_index = get_index_name(server_kb)
    unused, used = (shutil.copytree(server_kb, tmp_path / name, copy_function=os.link) for name in ("unused", "used"))
    operations.move(unused, {"url": "embedded"})
    assert search_engine_ids(server_kb, "Oslo") == search_engine_ids(used, "Oslo") == ["oslo"]
    operations.move(server_kb, {"url": "embedded"})
    renamed = used.rename(tmp_path / "renamed")
    assert (get_index_name(renamed), search_engine_ids(renamed, "Oslo")) == (shared_index, ["oslo"])
    operations.move(renamed, {"url": "embedded"})
    assert server.get_mappings(f"{prefix}-*") == {}


def test_user_indices_are_not_changed(embedded_kb, server, prefix, caplog):
    user_indices = [f"{prefix}-entities", f"{prefix}-entities-20200101-000000-0000"]
    for name in user_indices:
        index_documents(server, name, {"1": {"kept": True}})
    operations.move(embedded_kb, {"url": server.url, "prefix": prefix})
    assert "does not name" in caplog.text
    assert search_engine_ids(embedded_kb, "Oslo") == ["oslo"]
    # A user replaces the entity index by another index with the same name and aliases.
    entity_index = get_index_name(embedded_kb)
    user_indices.append(entity_index)
    aliases = server.request("GET", f"/{entity_index}/_alias")[entity_index]["aliases"]
    server.request("DELETE", f"/{entity_index}")
    index_documents(server, entity_index, {"1": {"kept": True}}, aliases=aliases)
    operations.move(embedded_kb, {"url": "embedded"})
    assert [fetch_documents(server, name) for name in user_indices] == [{"1": {"kept": True}}] * 3


def test_a_lost_index_is_reported_and_restored(server_kb, server, cli):
    add_entities(server_kb, ("cafe", "Oslo Cafe"))
    server.request("DELETE", f"/{get_index_name(server_kb)}")
    with pytest.raises(EngineError, match=f"lacks this KB's index.*topiclink move --kb {server_kb}"):
        Linker.open(server_kb).search("Oslo")
    cli("move", "--kb", server_kb)
    assert search_engine_ids(server_kb, "Oslo") == ["oslo", "cafe"]


@pytest.mark.parametrize(
    ("kill_point", "expected"), [(2, ["oslo"]), (4, ["oslo", "cafe"])], ids=["cloned", "committed"]
)
def test_a_killed_add_leaves_a_consistent_kb_and_the_next_run_finishes(
    server_kb, server, prefix, tmp_path, kill_point, expected
):
    entity_file = write_entities(tmp_path / "more.csv", [("cafe", "Oslo Cafe")])
    command = [sys.executable, "-m", "tests.support.kill", str(kill_point), "add", entity_file, "--kb", server_kb]
    assert subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True).returncode == -9
    assert len(server.get_mappings(f"{prefix}-*")) == 2
    assert search_engine_ids(server_kb, "Oslo") == expected
    operations.add([entity_file], server_kb)
    assert search_engine_ids(server_kb, "Oslo") == ["oslo", "cafe"]
    assert set(server.get_mappings(f"{prefix}-entities")) == {get_index_name(server_kb)}
    assert len(server.get_mappings(f"{prefix}-*")) == 2


def test_info_shows_the_concrete_index(server_kb, cli, prefix):
    engine = json.loads(cli("info", "--check", "--kb", server_kb).stdout)["engine"]
    assert engine["index"].startswith(f"{prefix}-entities-2")
