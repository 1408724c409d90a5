import json

import pytest

from tests.support.kbs import build_entity_kb, build_kb, get_linked_ids, search_top_id, write_entities
from topiclink import Linker
from topiclink.errors import InputError
from topiclink.indexer.operations import add, correct, remove

ROWS = [
    ("o", "Kestrel Orbital", "maker of satellites"),
    ("v", "Ines Varga", "astronomer"),
    ("b", "Ines Varga", "baker"),
]


@pytest.fixture
def kb(tmp_path):
    build_entity_kb(tmp_path, ROWS, vectors=False)
    return tmp_path / "kb"


def get_entity_ids(linker, text, mentions=None):
    return [id_ for _, id_ in get_linked_ids(linker, text, mentions) if id_]


@pytest.mark.parametrize("strategy", ["ranker", "prior", "bm25"])
def test_always_gives_a_name_its_entity_under_every_strategy(kb, strategy):
    correct({"name": "the bird", "id": "o", "rule": "always"}, kb)
    linker = Linker.open(kb, strategy=strategy)
    assert get_linked_ids(linker, "Ask The Bird about it.") == [("The Bird", "o")]
    assert (get_entity_ids(linker, "the bird", [(0, 8)]), search_top_id(linker, "the bird")) == (["o"], "o")


def test_never_forbids_one_entity_or_any(kb):
    assert get_entity_ids(Linker.open(kb), "The astronomer Ines Varga left Kestrel Orbital.") == ["v", "o"]
    correct([{"name": "ines varga", "id": "v", "rule": "never"}, {"name": "Kestrel Orbital", "rule": "NEVER"}], kb)
    assert get_entity_ids(Linker.open(kb, threshold=0), "The astronomer Ines Varga left Kestrel Orbital.") == ["b"]


def test_near_limits_a_rule_to_its_sentence_and_beats_a_rule_without(kb):
    rules = [("Ines Varga", "b", "always", "oven|loaf"), ("Ines Varga", "v", "always", "")]
    correct([dict(zip(("name", "id", "rule", "near"), rule, strict=True)) for rule in rules], kb)
    assert get_entity_ids(Linker.open(kb), "Ines Varga has two Ovens. Later Ines Varga slept.") == ["b", "v"]


def test_a_rule_keeps_the_case_of_an_acronym_and_leaves_a_longer_name_whole(kb):
    correct([{"name": "IT", "id": "o", "rule": "always"}, {"name": "Kestrel", "id": "v", "rule": "always"}], kb)
    assert get_entity_ids(Linker.open(kb), "Ask IT if it is Kestrel Orbital, a kestrel or Kestrel.") == ["o", "o", "v"]


def test_corrections_outlive_edits_and_rebuilds_and_can_be_listed_and_replaced(kb, tmp_path, cli):
    (tmp_path / "rules.csv").write_text("Name;ID;Rule\nthe boss;Kestrel Orbital;always\n")
    cli("correct", tmp_path / "rules.csv", "--kb", kb)
    add({"id": "n", "name": "Tidewater Bank"}, kb)
    rebuilt = build_kb(tmp_path, write_entities(tmp_path / "entities.csv", [("a", "Alder Clinic"), *ROWS]))
    assert get_entity_ids(rebuilt, "Ask the boss.") == ["o"]
    assert json.loads(cli("correct", "--kb", kb).stdout) == {
        "name": "the boss",
        "id": "o",
        "rule": "always",
        "near": "",
    }
    remove("o", kb)
    assert get_entity_ids(Linker.open(kb), "Ask the boss.") == []
    correct([], kb, replace=True)
    assert not cli("correct", "--kb", kb).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x,gone,always", "names no one entity"),
        ("x,,always", "needs the id"),
        ("x,o,often", "always or never"),
        (",o,never", "name is empty"),
    ],
)
def test_a_bad_rule_is_named_by_its_line(kb, tmp_path, line, message):
    (tmp_path / "rules.csv").write_text(f"name,id,rule\nfine,o,always\n{line}\n")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        correct([tmp_path / "rules.csv"], kb)
    assert get_entity_ids(Linker.open(kb), "All is fine.") == []


def test_the_match_column_is_a_rule(tmp_path):
    rows = [("m", "Monday", "exact"), ("s", "Slack", "Any-Case"), ("h", "Harriet Quimby", "exact")]
    linker = build_kb(tmp_path, write_entities(tmp_path / "own.csv", rows, ("id", "name", "match")), vectors=False)
    assert get_entity_ids(linker, "On Monday, not monday, there was slack in the rope.") == ["m", "s"]
    assert get_entity_ids(linker, "We met Harriet Quimbey and Quimby.") == []
    with pytest.raises(InputError, match="exact, any-case, context"):
        add({"id": "x", "name": "X", "match": "fuzzy"}, tmp_path / "kb")
