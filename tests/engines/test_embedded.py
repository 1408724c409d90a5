"""An embedded KB in a directory that is read-only or belongs to another user."""

import json
import shutil

import pytest

from tests.support.kbs import write_entities
from tests.support.rights import UNPRIVILEGED_COMMAND, make_read_only
from topiclink.indexer import operations


@pytest.fixture
def kb(demo_kb, tmp_path):
    return shutil.copytree(demo_kb, tmp_path / "kb")


def test_reading_needs_no_write_permission(kb, cli, tmp_path, monkeypatch):
    def run_unprivileged(*command):
        return json.loads(cli(*command, "--kb", kb, through=UNPRIVILEGED_COMMAND).stdout.splitlines()[0])

    operations.add([write_entities(tmp_path / "more.csv", [("ada", "Ada Lovelace")])], kb)
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    with make_read_only(kb):
        linked = run_unprivileged("link", "Albert Einstein never met Ada Lovelace.")
        assert [mention["entity"]["id"] for mention in linked["mentions"]] == ["Albert Einstein", "ada"]
        for strategy in ("bm25", "nn"):
            assert run_unprivileged("search", "Ada Lovelace", "--strategy", strategy)["id"] == "ada"
        assert run_unprivileged("info", "--check")["model"]
    assert not list(temporary_directory.glob("*/meta.json"))


def test_editing_a_read_only_kb_reports_the_cause(kb, cli, tmp_path):
    entity_file = write_entities(tmp_path / "more.csv", [("ada", "Ada Lovelace")])
    with make_read_only(kb):
        for command in (["add", entity_file], ["remove", "Albert Einstein"]):
            assert f"Cannot write to {kb}" in cli(*command, "--kb", kb, through=UNPRIVILEGED_COMMAND, status=1).stderr


def test_an_unreadable_file_is_not_reported_as_damage(kb, cli):
    for metadata_path in kb.glob("parts/*/index/meta.json"):
        metadata_path.chmod(0)
    assert "chmod -R a+rX" in cli("search", "Einstein", "--kb", kb, through=UNPRIVILEGED_COMMAND, status=1).stderr
