"""A pack holds no private column, no name of a source file and no reference to a removed entity."""

import logging
import shutil
from pathlib import Path

import pytest

from tests.support.kbs import ONE_CORE, write_entities
from topiclink.ddc.model.classifier import Classifier
from topiclink.indexer import operations
from topiclink.kb.kb import KB
from topiclink.records import EntityRecord

STAFF, RELATED = (Path(__file__).with_name(name) for name in ("staff.csv", "pack-related.csv"))


def pack_and_unpack(directory):
    operations.pack(directory / "kb.pack", directory / "kb")
    operations.unpack(directory / "kb.pack", directory / "unpacked", resources=ONE_CORE)
    return KB.open(directory / "unpacked")


def find_traces(directory, texts):
    """Return the `texts` that occur in any file under `directory`."""
    content = b"\n".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())
    return {text for text in texts if text.encode() in content}


def get_record(kb, entity_id):
    return kb.get_records(kb.resolve([entity_id]))[0]


@pytest.mark.parametrize("command", ["index", "add"])
@pytest.mark.parametrize("public_columns", [(), ("home_address",)])
def test_only_public_columns_are_packed(tmp_path, caplog, command, public_columns):
    source = STAFF if command == "index" else write_entities(tmp_path / "confidential.csv", [("c1", "Oslo")])
    if command == "add":
        operations.index(source, tmp_path / "kb", resources=ONE_CORE)
        operations.add(STAFF, tmp_path / "kb", public_columns=public_columns)
    else:
        operations.index(source, tmp_path / "kb", public_columns=public_columns, resources=ONE_CORE)
    caplog.set_level(logging.INFO)
    unpacked = pack_and_unpack(tmp_path)
    private_texts = {"salary", "71000", "52000", source.name, *(() if public_columns else ("home_address", "Secret"))}
    assert find_traces(tmp_path / "kb", private_texts) == private_texts
    assert find_traces(tmp_path / "unpacked", [*private_texts, str(source.parent), str(tmp_path)]) == set()
    assert get_record(unpacked, "p1").columns == ((("home_address", "12 Secret Lane"),) if public_columns else ())
    assert get_record(unpacked, "p3").aliases == ("Zeb Quarrington",)
    assert tuple(unpacked.public_columns) == public_columns
    expected_names = "'salary'" if public_columns else "'home_address', 'salary'"
    assert f"Left out these private columns: {expected_names}." in caplog.text


def test_other_files_in_the_directory_of_a_model_are_not_packed(demo_kb, tmp_path):
    model = shutil.copytree(KB.open(demo_kb).model_path, tmp_path / "model")
    (model / "notes.txt").write_text("confidential notes")
    operations.index(RELATED, tmp_path / "kb", resources=ONE_CORE)
    operations.apply_topics(tmp_path / "kb", model=model, resources=ONE_CORE)
    Classifier.open(pack_and_unpack(tmp_path).model_path)
    assert find_traces(tmp_path / "unpacked", ["notes.txt", "confidential notes", str(tmp_path)]) == set()


def test_records_without_extra_columns_are_not_parsed(tmp_path, monkeypatch):
    operations.index(RELATED, tmp_path / "kb", resources=ONE_CORE)
    with monkeypatch.context() as patch:
        patch.delattr(EntityRecord, "from_json")
        operations.pack(tmp_path / "kb.pack", tmp_path / "kb")
    assert get_record(pack_and_unpack(tmp_path), "p1").related == ("zq77", "Zebulon Quarrington")


def test_a_removed_entity_leaves_no_trace_in_related(tmp_path):
    operations.index(RELATED, tmp_path / "kb", resources=ONE_CORE)
    operations.remove("zq77", tmp_path / "kb")
    assert get_record(pack_and_unpack(tmp_path), "p1").related == ()
    assert find_traces(tmp_path / "unpacked", ["zq77", "Zebulon", "Quarrington", "Lindqvist"]) == {"Lindqvist"}


def test_only_references_to_removed_or_renamed_entities_are_left_out(tmp_path, caplog):
    columns = ("id", "name", "aliases", "broader", "related", "Manager", "floor")
    related = "zeb quarrington|Project Nightjar|Bo Ek|Bosse|p3|42|Not In The KB"
    rows = [
        ("p1", "Anna Lindqvist", "", "zq77|p2", related, "zq77|p2", "42"),
        ("p2", "Bo Ek", "Bosse"),
        ("p3", "Project Nightjar"),
        ("42", "Bo Ek"),
        ("zq77", "Zebulon Quarrington", "Zeb Quarrington"),
    ]
    source = write_entities(tmp_path / "staff.csv", [(*row, *[""] * (7 - len(row))) for row in rows], columns)
    operations.index(source, tmp_path / "kb", public_columns=("manager", "floor"), resources=ONE_CORE)
    updates = [{"id": "p2", "name": "Bo Ek", "description": "a clerk"}, {"id": "p3", "name": "Harbour"}]
    operations.add(updates, tmp_path / "kb", replace=True)
    operations.remove(["zq77", "42"], tmp_path / "kb")
    caplog.set_level(logging.INFO)
    record = get_record(pack_and_unpack(tmp_path), "p1")
    assert (record.broader, record.related) == (("p2",), ("Bo Ek", "Bosse", "p3", "Not In The KB"))
    assert record.columns == (("Manager", "p2"), ("floor", "42"))
    assert find_traces(tmp_path / "unpacked", ["zq77", "uarrington", "Nightjar"]) == set()
    assert "Left out 5 references" in caplog.text


def test_an_entity_that_was_added_and_then_removed_leaves_no_trace(tmp_path):
    operations.index(write_entities(tmp_path / "cities.csv", [("c1", "Oslo")]), tmp_path / "kb", resources=ONE_CORE)
    operations.add(RELATED, tmp_path / "kb")
    rules = [{"name": "Zebulon", "id": "zq77", "rule": "always"}, {"name": "Anna", "id": "p1", "rule": "always"}]
    operations.correct(rules, tmp_path / "kb")
    operations.remove("zq77", tmp_path / "kb")
    pack_and_unpack(tmp_path)
    assert find_traces(tmp_path / "unpacked", ["zq77", "Zebulon", '"Anna", "p1"']) == {'"Anna", "p1"'}
