"""Every format that a release has stored must open whole.

Each KB is a made-up wiki of planets and operas, with edits. That of format 2 also has an entity file, corrections,
labels, a Dewey model, training pairs and gold. The pack was made from it. Never regenerate these files.
"""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.kbs import ONE_CORE, get_linked_ids, search_top_id, write_entities
from tests.support.server import serve_kb
from topiclink import Classifier, Linker, Suggester
from topiclink.errors import StoreError
from topiclink.indexer.operations import add, unpack, upgrade
from topiclink.linker.strategies import STRATEGY_NAMES

STORED = Path(__file__).parent


def extract_archive(name, directory):
    with tarfile.open(STORED / f"{name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")


def test_a_kb_of_format_1_links_filters_classifies_and_takes_edits(tmp_path):
    extract_archive("kb-1", tmp_path)
    with pytest.raises(StoreError, match="topiclink upgrade"):
        Linker.open(tmp_path / "kb")
    upgrade(tmp_path / "kb", resources=ONE_CORE)
    linker = Linker.open(tmp_path / "kb")
    linker.kb.generation.verify(thorough=True)
    expected = [("Ada Lovelace", "Ada Lovelace"), ("Edvard Grieg", "p1"), ("Oslo", "Oslo")]
    assert get_linked_ids(linker, "We saw Ada Lovelace and Edvard Grieg in Oslo.") == expected
    assert {search_top_id(linker.using(strategy=name), "Grieg", "780") for name in STRATEGY_NAMES} == {"p1"}
    assert search_top_id(linker, "Mercury", "520") == "Mercury (planet)"
    assert linker.kb.resolve(["Christiania", "Opera 3"]) == [*linker.kb.resolve(["Oslo"]), None]
    assert linker.link("It is a planet that orbits the Sun.").topics[0].ddc == "520"
    add([write_entities(tmp_path / "new.csv", [("p2", "Henrik Ibsen")])], tmp_path / "kb")
    assert [search_top_id(Linker.open(tmp_path / "kb"), name) for name in ("Ibsen", "Grieg")] == ["p2", "p1"]


@pytest.fixture(params=["directory", "upgraded", "pack"])
def format_2_kb(request, tmp_path):
    if request.param == "pack":
        unpack(str(STORED / "pack-1.pack"), tmp_path / "kb", resources=ONE_CORE)
    else:
        extract_archive("kb-2", tmp_path)
    if request.param == "upgraded":
        upgrade(tmp_path / "kb", resources=ONE_CORE)
    return tmp_path / "kb"


def test_a_kb_of_format_2_keeps_all_that_it_was_given_and_takes_edits(format_2_kb):
    linker = Linker.open(format_2_kb)
    linker.kb.generation.verify(thorough=True)
    text = "Old Fox and the boss met Anna Lindqvist, the software engineer, in Oslo."
    assert get_linked_ids(linker, text) == [
        ("Old Fox", "p3"),
        ("the boss", "p1"),
        ("Anna Lindqvist", "p2"),
        ("Oslo", "Oslo"),
    ]
    assert {search_top_id(linker.using(strategy=name), "Grieg", "780") for name in STRATEGY_NAMES} == {"p3"}
    assert (search_top_id(linker, "Mercury", "523.41"), search_top_id(linker, "Mercury", "780")) == (
        "Mercury (planet)",
        "Mercury (opera)",
    )
    assert (linker.entity("Christiania").id, linker.entity("Opera 3")) == ("Oslo", None)
    assert linker.link("The crater of the comet, the orbit of the asteroid and the moons.").topics[0].ddc[:2] == "52"
    add({"id": "p4", "name": "Henrik Ibsen"}, format_2_kb)
    assert [search_top_id(Linker.open(format_2_kb), name) for name in ("Ibsen", "Grieg", "Old Fox")] == [
        "p4",
        "p3",
        "p3",
    ]


def test_the_extra_columns_of_a_stored_kb_are_private_until_they_are_named(format_2_kb):
    def fetch_columns():
        request = {"ids": ["p1", "p3"], "properties": [{"id": "office"}, {"id": "salary"}]}
        with serve_kb(format_2_kb) as client:
            rows = client.post("/reconcile", data={"extend": json.dumps(request)}).json()["rows"]
        return [cell["str"] for row in rows.values() for cells in row.values() for cell in cells]

    assert fetch_columns() == []
    add([], format_2_kb, public_columns="office")
    assert fetch_columns() == ["North wing", "Music room"]


def test_models_of_format_1_classify_and_suggest(tmp_path):
    extract_archive("models-1", tmp_path)
    text = "orbit of jupiter and saturn"
    assert Classifier.open(tmp_path / "dewey").classify(text)[0].ddc == "523"
    subjects = Suggester.open(tmp_path / "vocabulary", tmp_path / "subjects").suggest(text)
    assert [(subject.entity.title, round(subject.score, 3)) for subject in subjects[:2]] == [
        ("Astronomie", 1.0),
        ("Planet", pytest.approx(0.9995, abs=0.001)),
    ]
