"""Kills, full disks, concurrent writers and damaged files must leave a usable KB or a clear error."""

import json
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from tests.support.kbs import build_wiki_kb, get_linked_ids, search_top_id, write_entities
from tests.support.wiki import write_dump
from topiclink import Linker
from topiclink.errors import StoreError
from topiclink.storage.writer import open_writer

OLD_PAGES = {"Oslo": "Oslo is a city near [[Bergen]].", "Bergen": "Bergen is a port far from [[Oslo]]."}
NEW_PAGES = {**OLD_PAGES, "Edvard Grieg": "Edvard Grieg was a composer from [[Bergen]]."}


@pytest.fixture
def kb(tmp_path):
    build_wiki_kb(tmp_path, OLD_PAGES)
    return tmp_path / "kb"


def make_commands(directory):
    return {
        "index": ["index", write_dump(directory / "new.xml", NEW_PAGES), "--workers", "1"],
        "add": ["add", write_entities(directory / "new.csv", [("Edvard Grieg", "Edvard Grieg")])],
        "remove": ["remove", "Bergen"],
        "apply": ["ddc", "apply", "--workers", "1"],
    }


def verify_and_query(kb):
    linker = Linker.open(kb)
    linker.kb.generation.verify(thorough=True)
    assert search_top_id(linker.using(strategy="nn"), "Oslo") == "Oslo"
    return get_linked_ids(linker, "We met Edvard Grieg in Bergen."), search_top_id(linker, "Oslo", "910")


@pytest.mark.parametrize("operation", ["index", "add", "remove", "apply"])
def test_a_kill_at_any_stage_leaves_a_consistent_kb_and_the_next_run_finishes(kb, tmp_path, operation):
    command = make_commands(tmp_path)[operation]
    initial_state = verify_and_query(kb)
    states = []
    original = shutil.copytree(kb, tmp_path / "original")
    for kill_point in count():
        shutil.rmtree(kb)
        shutil.copytree(original, kb)
        arguments = [sys.executable, "-m", "tests.support.kill", str(kill_point), *command, "--kb", kb]
        status = subprocess.run(arguments, cwd=Path(__file__).parents[2], capture_output=True).returncode
        states.append(verify_and_query(kb))
        if status != -9:
            break
        if kill_point == 1:
            interrupted = shutil.copytree(kb, tmp_path / "interrupted")
    assert status == 0
    assert len(states) >= 5
    assert states[-1] != initial_state
    assert states == [initial_state] * (len(states) - 2) + [states[-1]] * 2
    resumed = subprocess.run([*arguments[:3], "-1", *command, "--kb", interrupted], cwd=Path(__file__).parents[2])
    assert resumed.returncode == 0
    assert verify_and_query(interrupted) == states[-1]


@pytest.mark.parametrize("operation", ["index", "add", "remove", "apply"])
def test_a_full_disk_is_reported_and_loses_nothing(kb, tmp_path, small_disk, cli, operation):
    command = make_commands(tmp_path)[operation]
    initial_state = verify_and_query(kb)
    kb = shutil.copytree(kb, small_disk / "kb")
    for free_bytes in (0, 20_000):
        (small_disk / "filler").unlink(missing_ok=True)
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - free_bytes))
        assert "is full" in cli(*command, "--kb", kb, status=1).stderr
        assert verify_and_query(kb) == initial_state
    (small_disk / "filler").unlink()
    cli(*command, "--kb", kb)
    assert verify_and_query(kb) != initial_state


def test_a_truncated_dump_is_reported_and_the_old_kb_still_works(kb, tmp_path, cli):
    initial_state = verify_and_query(kb)
    dump = write_dump(tmp_path / "new.xml.bz2", NEW_PAGES)
    dump.write_bytes(dump.read_bytes()[:-30])
    assert "new.xml.bz2" in cli("index", dump, "--kb", kb, status=1).stderr
    assert verify_and_query(kb) == initial_state


def test_a_second_writer_is_refused_while_readers_continue(kb, cli):
    with open_writer(kb):
        assert "Another command is writing" in cli("remove", "Bergen", "--kb", kb, status=1).stderr
        assert search_top_id(Linker.open(kb), "Bergen") == "Bergen"


def test_a_directory_with_other_files_is_never_written_to(tmp_path, cli):
    dump = write_dump(tmp_path / "wiki.xml", OLD_PAGES)
    assert "not a KB" in cli("index", dump, "--kb", tmp_path, status=1).stderr
    assert list(tmp_path.iterdir()) == [dump]


def test_an_entity_file_alone_does_not_replace_a_wiki(kb, tmp_path, cli):
    initial_state = verify_and_query(kb)
    people = write_entities(tmp_path / "people.csv", [("p1", "Edvard Grieg")])
    assert "topiclink add" in cli("index", people, "--kb", kb, status=1).stderr
    assert verify_and_query(kb) == initial_state


def test_a_rebuild_does_not_drop_damaged_edits_silently(kb, tmp_path, cli):
    cli("remove", "Bergen", "--kb", kb)
    next(kb.glob("parts/edits-*/edits.jsonl")).write_text("")
    assert "edits.jsonl has changed" in cli("index", tmp_path / "wiki.xml", "--kb", kb, status=1).stderr


def test_a_copied_kb_works_without_the_original_or_its_sources(kb, tmp_path, cli):
    initial_state = verify_and_query(kb)
    copy = shutil.copytree(kb, tmp_path / "elsewhere" / "copy")
    shutil.rmtree(kb)
    (tmp_path / "wiki.xml").unlink()
    assert verify_and_query(copy) == initial_state
    cli("train", "vectors", "--epochs", "3", "--kb", copy)


def test_a_damaged_file_is_reported_and_index_repairs_it(kb, tmp_path, cli):
    initial_state = verify_and_query(kb)
    file = next(kb.glob("parts/tables-*/aliases/row"))
    file.write_bytes(file.read_bytes()[::-1])
    assert f"{file} has changed" in cli("info", "--check", "--kb", kb, status=1).stderr
    file.write_bytes(b"")
    with pytest.raises(StoreError, match="has changed"):
        Linker.open(kb)
    cli("index", tmp_path / "wiki.xml", "--kb", kb)
    assert verify_and_query(kb) == initial_state


def test_an_artifact_of_another_kb_is_refused(kb, tmp_path):
    (tmp_path / "other").mkdir()
    other = build_wiki_kb(tmp_path / "other", NEW_PAGES)
    shutil.copytree(other.kb.generation.artifacts["vectors"].path, next(kb.glob("parts/vectors-*")), dirs_exist_ok=True)
    with pytest.raises(StoreError, match="another build"):
        Linker.open(kb)


def test_a_newer_format_is_refused(kb):
    (manifest,) = kb.glob("generations/*.json")
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 99}))
    with pytest.raises(StoreError, match="format 99"):
        Linker.open(kb)
