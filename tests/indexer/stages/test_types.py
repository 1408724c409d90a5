"""The types of entities, from the lexicon, Wikidata and the trained model."""

import json
import random

import pytest

from tests.support.kbs import build_kb, build_wiki_kb
from tests.support.wiki import write_compressed, write_dump
from topiclink import Linker
from topiclink.formats.entities.wikidata import read_wikidata_items
from topiclink.indexer import operations
from topiclink.indexer.stages.types import stage
from topiclink.indexer.stages.types.lexicon import load_type_lexicon
from topiclink.kb.artifact_types import TYPES


@pytest.mark.parametrize(
    ("language", "description", "expected"),
    [
        ("en", "Ada Quill (born 1950) is an English novelist and beekeeper who lives in a town.", "person"),
        ("en", "Wend is one of the longest rivers in Mercia.", "place"),
        ("en", "Actor is a 1999 film about a city.", "work"),
        ("en", "Wend Rovers is a football club based in Wend.", "organisation"),
        ("en", "Rover is a football club mascot.", None),
        ("en", "Species of moth", "subject"),
        ("fr", "Vendeville est une ancienne commune française du département du Nord.", "place"),
        ("fr", "Ada Plume, née en 1950, est une chanteuse de la ville de Lyon.", "person"),
        ("de", "Ada Feder (* 1950) ist eine deutsche Handballspielerin aus der Stadt Kiel.", "person"),
        ("de", "Die Schlacht am Wend war eine Seeschlacht des Königs.", "event"),
    ],
)
def test_the_head_of_a_definition_gives_the_type(language, description, expected):
    assert load_type_lexicon(language).classify_definition(description) == expected


def test_only_a_plural_english_category_gives_its_members_type():
    assert [load_type_lexicon("en").classify_category(name) for name in ("Lakes of Oregon", "Film in Oregon")] == [
        "place",
        None,
    ]


PAGES = {
    "Wend": "'''Wend''' is a market town near the [[Kestle River]]. It makes [[cheese]], and [[Margaret Holloway]] "
    "was born there. [[Ost (album)|Ost]] was made by [[Zorb]].",
    "Zorb": "'''Zorb''' formed in 1990. [[Category:English rock bands]]",
}
EXPECTED_TYPES = {
    "Wend": "place",
    "Zorb": "organisation",
    "Ost (album)": "work",
    "Cheese": "subject",
    "Kestle River": "place",
    "Margaret Holloway": "person",
}


def test_a_small_wiki_gets_types_from_rules_and_the_pretrained_model(tmp_path):
    linker = build_wiki_kb(tmp_path, PAGES, vectors=False, complete=False)
    assert {title: linker.entity(title).type for title in EXPECTED_TYPES} == EXPECTED_TYPES

    edits = [{"id": "Zorb", "name": "Zorb", "aliases": "The Zorbs"}, {"id": "Wend", "name": "Wend", "type": "branch"}]
    operations.add([*edits, {"id": "c1", "name": "Peter Ames"}], tmp_path / "kb")
    edited = Linker.open(tmp_path / "kb")
    assert [edited.entity(name).type for name in ("Zorb", "Wend", "c1")] == ["organisation", "branch", None]
    assert edited.kb.types.counts["place"] == 1


def test_a_class_in_wikidata_outweighs_the_definition(tmp_path):
    statement = {"mainsnak": {"datavalue": {"value": {"entity-type": "item", "numeric-id": 11424}}}}
    item = {"type": "item", "id": "Q1", "sitelinks": {"enwiki": {"title": "Wend"}}, "claims": {"P31": [statement]}}
    items = write_compressed(tmp_path / "wikidata.json", f"[\n{json.dumps(item)}\n]\n")
    linker = build_kb(tmp_path, write_dump(tmp_path / "wiki.xml", PAGES), items, vectors=False)
    assert linker.entity("Q1").type == "work"


def test_real_wikidata_items_get_types_from_their_classes(data):
    types = {
        item.label: item.type
        for path in (data / "formats/wikidata").iterdir()
        for item in read_wikidata_items(path, "en")
    }
    names = ("Albert Einstein", "Elbe", "12 Angry Men", "whisky")
    assert [types[name] for name in names] == ["person", "place", "work", "subject"]


def test_the_model_is_trained_on_wikidata_types_in_a_language_without_rules(tmp_path, monkeypatch):
    """In this made-up language, only the words beside a name tell a person from a place."""
    monkeypatch.setattr(stage, "MIN_TRAINING_ENTITIES", 100)
    rng = random.Random(0)
    names = list({"".join(rng.choices("bdgkmrstaeiou", k=8)).title() for _ in range(700)})
    types = {name: ("person", "place")[number % 2] for number, name in enumerate(names)}
    templates = {"person": "zuvo {} plimet", "place": "krenu {} dolsk"}
    pages = {
        f"Pagina {number}": " ".join(
            f"Ta {templates[types[name]].format(f'[[{name}]]')} ne." for name in names[number::9]
        )
        for number in range(9)
    }
    classes = {"person": 5, "place": 515}
    items = (
        {
            "type": "item",
            "id": f"Q{number}",
            "sitelinks": {"xxwiki": {"title": name}},
            "claims": {"P31": [{"mainsnak": {"datavalue": {"value": {"numeric-id": classes[types[name]]}}}}]},
        }
        for number, name in enumerate(names[:600], 1)
    )
    wikidata = write_compressed(tmp_path / "wikidata.json", "[\n" + ",\n".join(map(json.dumps, items)) + "\n]\n")
    linker = build_kb(tmp_path, write_dump(tmp_path / "wiki.xml", pages, language="xx"), wikidata, vectors=False)
    assert linker.kb.generation.get_metadata(TYPES).right > 0.9
    assert sum(linker.entity(name).type == types[name] for name in names[600:]) >= 90
    for expected, template in templates.items():
        text = f"Ta {template.format('Xqwyzzlp')} ne."
        start = text.index("Xqwyzzlp")
        (mention,) = linker.link(text, [(start, start + len("Xqwyzzlp"))]).mentions
        assert (mention.entity, mention.type) == (None, expected)
