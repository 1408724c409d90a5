"""What a user gives a KB stays in it until an option drops it, and the user's other files are left alone."""

import shutil
from pathlib import Path

import pytest

from tests.support import dewey
from tests.support.headings import write_jsonl
from tests.support.kbs import ONE_CORE, build_entity_kb, build_kb, get_linked_ids, write_entities
from topiclink import Linker
from topiclink.ddc.model.training import train_classifier
from topiclink.errors import DataLossError
from topiclink.indexer import operations
from topiclink.kb.artifact_types import GOLD, TRAINING_PAIRS
from topiclink.kb.kb import KB

STAFF = [("p1", "Anna Lindqvist", "Head of the map collection"), ("p3", "Zebulon Quarrington", "Accountant")]
NICKNAME_TEXT = "We asked Old Fox and Map Queen."


def write_gold(path, name, entity_id):
    mentions = [{"start": 4, "end": 4 + len(name), "gold": entity_id}]
    texts = (f"The {name} spoke about the accounts.", f"Ask {name} for the ledger.")
    return write_jsonl(path, [{"text": text, "mentions": mentions} for text in texts])


def link_nicknames(kb):
    return [entity_id for _, entity_id in get_linked_ids(Linker.open(kb), NICKNAME_TEXT, [(9, 16), (21, 30)])]


def test_gold_accumulates_until_it_is_dropped(tmp_path, cli):
    build_entity_kb(tmp_path, STAFF, vectors=False)
    kb = tmp_path / "kb"
    first_gold = write_gold(tmp_path / "gold.jsonl", "Old Fox", "p3")
    second_gold = write_gold(tmp_path / "gold2.jsonl", "Map Queen", "p1")
    for files in ([first_gold], [second_gold], [second_gold]):
        operations.train_ranker(files, kb, resources=ONE_CORE)
    cli("train", "ranker", "--kb", kb)
    assert (link_nicknames(kb), KB.open(kb).generation.get_metadata(GOLD).count) == (["p3", "p1"], 4)
    operations.train_ranker([second_gold], kb, drop_gold=True, resources=ONE_CORE)
    assert link_nicknames(kb) == [None, "p1"]
    cli("train", "ranker", "--drop-gold", "--kb", kb)
    assert link_nicknames(kb) == [None, None]


def test_corrected_gold_updates_the_documents_with_its_texts(tmp_path):
    build_entity_kb(tmp_path, STAFF, vectors=False)
    for entity_id in ("p3", "p1"):
        gold = write_gold(tmp_path / "gold.jsonl", "Old Fox", entity_id)
        operations.train_ranker(gold, tmp_path / "kb", resources=ONE_CORE)
    assert link_nicknames(tmp_path / "kb") == ["p1", None]


def test_gold_with_fewer_mentions_in_the_same_text_needs_replace(tmp_path):
    build_entity_kb(tmp_path, STAFF, vectors=False)
    mentions = [{"start": 9, "end": 16, "gold": "p3"}, {"start": 21, "end": 30, "gold": "p1"}]

    def train_on_first(mention_count, **options):
        gold = write_jsonl(tmp_path / "gold.jsonl", [{"text": NICKNAME_TEXT, "mentions": mentions[:mention_count]}])
        operations.train_ranker(gold, tmp_path / "kb", resources=ONE_CORE, **options)

    train_on_first(2)
    with pytest.raises(DataLossError, match=r"drop 1 mention .*\(Map Queen\).*`replace`"):
        train_on_first(1)
    train_on_first(1, replace=True)
    assert link_nicknames(tmp_path / "kb") == ["p3", None]


def test_training_pairs_stay_until_they_are_dropped(tmp_path, cli):
    build_entity_kb(tmp_path, STAFF)
    kb, pairs = tmp_path / "kb", tmp_path / "pairs.tsv"
    lines = ["p1\tShe keeps the maps.\n", "p3\tHe keeps the books.\n"]
    for line_count in (1, 2):
        pairs.write_text("".join(lines[:line_count]))
        operations.train_vectors(kb, pairs=pairs, resources=ONE_CORE)
    operations.train_vectors(kb, epochs=2, resources=ONE_CORE)
    pairs.write_text(lines[1])
    with pytest.raises(DataLossError, match=r"drop 1 training pair .*`drop_pairs`"):
        operations.train_vectors(kb, pairs=pairs, resources=ONE_CORE)
    assert KB.open(kb).generation.get_metadata(TRAINING_PAIRS).count == 2
    cli("train", "vectors", "--drop-pairs", "--kb", kb)
    assert TRAINING_PAIRS not in KB.open(kb).generation


def test_a_source_keeps_its_encoding(tmp_path, cli):
    kb, source = tmp_path / "kb", tmp_path / "people.csv"
    source.write_bytes("id,name\np1,José\n".encode("cp1252"))
    cli("index", source, "--encoding", "cp1252", "--no-vectors", "--kb", kb)
    assert build_kb(tmp_path, source).entity("p1").title == "José"
    source.write_bytes("id,name\np1,José\np2,Åsa\n".encode("cp1252"))
    linker = build_kb(tmp_path, source, write_entities(tmp_path / "more.csv", [("p3", "Čapek")]))
    assert [linker.entity(entity_id).title for entity_id in ("p1", "p2", "p3")] == ["José", "Åsa", "Čapek"]
    source.write_text("id,name\np1,José\np2,Åsa\np3,Čapek\n", encoding="utf-8")
    assert build_kb(tmp_path, source).entity("p2").title == "Åsa"


def test_a_change_deletes_none_of_the_users_files_in_the_kb_directory(tmp_path):
    build_entity_kb(tmp_path, STAFF, vectors=False)
    user_files = [tmp_path / "kb" / name for name in ("notes.txt", "parts/.DS_Store", "generations/notes.json")]
    for file in user_files:
        file.write_text("{}")
    operations.remove("p3", tmp_path / "kb")
    assert [file.read_text() for file in user_files] == ["{}"] * 3


def test_a_kb_copies_a_model_without_the_files_beside_it(tmp_path):
    build_entity_kb(tmp_path, STAFF, vectors=False)
    train_classifier(dewey.make_records(), tmp_path / "model")
    model_files = {file.name for file in (tmp_path / "model").iterdir()}
    shutil.copy(tmp_path / "entities.csv", tmp_path / "model")
    operations.apply_topics(tmp_path / "kb", model=tmp_path / "model", resources=ONE_CORE)
    assert {file.name for file in KB.open(tmp_path / "kb").model_path.iterdir()} == model_files


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_results_that_fill_the_disk_give_the_true_cause(tmp_path, cli):
    build_entity_kb(tmp_path, STAFF, vectors=False)
    redirect = ("sh", "-c", '"$@" > /dev/full', "sh")
    result = cli("link", "Anna Lindqvist", "--kb", tmp_path / "kb", through=redirect, status=1)
    assert "disk is full" in result.stderr
    assert "Errno" not in result.stderr
