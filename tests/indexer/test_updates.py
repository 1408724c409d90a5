"""The effect of `add` and `remove` on linking and searching."""

import json
import shutil

import pytest

from tests.support.kbs import build_entity_kb, build_wiki_kb, get_linked_ids, search_top_id, write_entities
from topiclink import Linker
from topiclink.errors import InputError
from topiclink.indexer.operations import add, remove

CITIES = [("c1", "Oslo", "capital of Norway", "914.81"), ("c2", "Bergen", "port in Norway", "914.83")]


@pytest.fixture
def kb(tmp_path):
    build_entity_kb(tmp_path, CITIES)
    return tmp_path / "kb"


@pytest.mark.parametrize("strategy", ["ranker", "prior", "bm25", "concat", "nn"])
def test_edits_apply_to_every_strategy_but_not_to_open_linkers(kb, tmp_path, strategy):
    old_linker = Linker.open(kb, strategy=strategy)
    rows = [("p1", "Edvard Grieg", "composer", "780.92"), ("c1", "Christiania", "", "914")]
    add([write_entities(tmp_path / "new.csv", rows)], kb, replace=True)
    remove(["Bergen"], kb)
    new_linker = Linker.open(kb, strategy=strategy)
    assert search_top_id(new_linker, "Edvard Grieg") == "p1"
    assert search_top_id(new_linker, "Grieg", "780") == "p1"
    assert search_top_id(new_linker, "Christiania", "910") == "c1"
    assert "c2" not in [hit.entity.id for hit in new_linker.search("Bergen")]
    assert search_top_id(old_linker, "Bergen") == "c2"


def test_an_added_entity_is_found_in_text_and_can_be_replaced_and_removed(kb, tmp_path):
    add([write_entities(tmp_path / "a.csv", [("p1", "Edvard Grieg")])], kb)
    assert get_linked_ids(Linker.open(kb), "We heard Edvard Grieg in Oslo.") == [("Edvard Grieg", "p1"), ("Oslo", "c1")]
    add([write_entities(tmp_path / "b.csv", [("p1", "Henrik Ibsen")])], kb, replace=True)
    assert get_linked_ids(Linker.open(kb), "We saw Edvard Grieg and Henrik Ibsen.") == [
        ("Edvard Grieg", None),
        ("Henrik Ibsen", "p1"),
    ]
    remove(["p1"], kb)
    assert Linker.open(kb).kb.resolve(["p1", "Henrik Ibsen"]) == [None, None]


def test_edits_survive_a_rebuild_from_a_newer_dump(tmp_path):
    build_wiki_kb(tmp_path, {"Oslo": "A city.", "Bergen": "A port."})
    add([write_entities(tmp_path / "new.csv", [("p1", "Edvard Grieg")])], tmp_path / "kb")
    remove(["Bergen"], tmp_path / "kb")
    linker = build_wiki_kb(
        tmp_path, {"Tromsø": "A town.", "Oslo": "A city.", "Bergen": "#REDIRECT [[Bjørgvin]]", "Bjørgvin": "A port."}
    )
    top_ids = [search_top_id(linker.using(strategy="bm25"), name) for name in ("Grieg", "Tromso", "Bergen")]
    assert top_ids == ["p1", "Tromsø", None]


def test_removing_an_unknown_or_ambiguous_name_removes_nothing(kb, tmp_path):
    add([write_entities(tmp_path / "new.csv", [("s1", "Oslo", "a ship")])], kb)
    for name, message in (("Nowhere", "no id or title"), ("Oslo", "c1, s1")):
        with pytest.raises(InputError, match=message):
            remove(["c2", name], kb)
    assert search_top_id(Linker.open(kb), "Bergen") == "c2"


def test_an_added_entity_outranks_a_popular_homonym_only_where_its_description_fits(demo_kb, tmp_path):
    kb = shutil.copytree(demo_kb, tmp_path / "kb")
    rows = [("cafe", "Aristotle", "Espresso bar and bakery that roasts its own coffee")]
    add([write_entities(tmp_path / "custom.csv", rows)], kb)
    linker = Linker.open(kb)
    cafe_text = "We had an espresso at Aristotle, a bakery with fine coffee."
    assert get_linked_ids(linker, cafe_text) == [("Aristotle", "cafe")]
    philosopher_text = "Plato taught Aristotle philosophy and logic in Athens."
    assert ("Aristotle", "Aristotle") in get_linked_ids(linker, philosopher_text)


def test_info_counts_the_edits(kb, tmp_path, cli):
    cli("add", write_entities(tmp_path / "new.csv", [("p1", "Edvard Grieg"), ("p2", "Ole Bull")]), "--kb", kb)
    cli("remove", "c2", "--kb", kb)
    summary = json.loads(cli("info", "--check", "--kb", kb).stdout)
    assert summary["edits"] == {"added": 2, "replaced": 0, "removed": 1}
    assert (summary["entities"], summary["format"], summary["sources"]) == (3, 2, ["entities.csv"])
