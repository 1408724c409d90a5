"""The Dewey numbers of entities, and the filters on them."""

import pytest

from tests.support.kbs import (
    ONE_CORE,
    build_entity_kb,
    build_kb,
    build_wiki_kb,
    get_linked_ids,
    search_top_id,
    write_entities,
)
from tests.support.wiki import make_sql_dump, write_dump
from topiclink import Linker
from topiclink.indexer.operations import add, apply_topics
from topiclink.linker.strategies import STRATEGY_NAMES

PAGES = {
    "Mercury (planet)": "Mercury is a planet near [[Zorblax]]. [[Category:Planets]]",
    "Mercury (element)": "Mercury is a chemical element. [[Category:Chemical elements]]",
    "Venus": "Venus is a planet beside [[Mercury (planet)|Mercury]] and [[Zorblax]]. [[Category:Planets]]",
    "Paris": "Paris is a city in France.",
    "3317 Paris": "3317 Paris is an asteroid. [[Category:Asteroids]]",
    "Quux": "[[Paris]] " * 200 + "[[Mercury (element)|Mercury]] [[3317 Paris|Paris]] [[Xyzzy]]",
}


def get_topics(linker, name):
    (entity,) = linker.kb.entities(linker.kb.resolve([name]))
    return [(topic.ddc, topic.origin) for topic in entity.topics]


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    directory = tmp_path_factory.mktemp("topics")
    assert get_topics(build_wiki_kb(directory, PAGES, complete=False), "Venus") == []
    (directory / "labels.csv").write_text("id;DDC\nVenus;523.42|292.2\n")
    apply_topics(directory / "kb", labels=[str(directory / "labels.csv")], resources=ONE_CORE)
    return Linker.open(directory / "kb")


def test_known_numbers_come_first_then_categories_then_predictions_and_else_none(linker):
    assert get_topics(linker, "Venus") == [("523", "known"), ("292", "known")]
    assert get_topics(linker, "Mercury (element)") == [("540", "categories")]
    assert get_topics(linker, "Zorblax") == [("520", "predicted")]
    assert get_topics(linker, "Xyzzy") == []


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_a_filter_chooses_among_homonyms(linker, strategy):
    strategy_linker = linker.using(strategy=strategy)
    assert search_top_id(strategy_linker, "Mercury", "520") == "Mercury (planet)"
    assert search_top_id(strategy_linker, "Mercury", ["54", "700"]) == "Mercury (element)"
    assert search_top_id(strategy_linker, "Mercury", "700") is None
    assert get_linked_ids(strategy_linker, "We studied Mercury.", [(11, 18)], topic="540") == [
        ("Mercury", "Mercury (element)")
    ]


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_a_mention_is_nil_if_the_filter_rejects_its_entity(linker, strategy):
    assert get_linked_ids(linker.using(strategy=strategy), "She flew to Paris.", topic="520") == [("Paris", None)]


def test_a_filter_finds_an_entity_far_down_the_unfiltered_list(tmp_path):
    rows = [(f"s{number:04}", "Smith", "", "920") for number in range(1500)] + [
        ("z", "Smith of the Stars", "", "520.9")
    ]
    linker = build_entity_kb(tmp_path, rows)
    assert {search_top_id(linker.using(strategy=strategy), "Smith", "520") for strategy in STRATEGY_NAMES} == {"z"}


def test_categories_come_from_sql_tables_too(tmp_path):
    pages = make_sql_dump("page", "page_id page_namespace page_title page_is_redirect", [(1, 0, "Zorblax", 0)])
    members = make_sql_dump("categorylinks", "cl_from cl_to cl_type", [(1, "Dwarf_planets", "page")])
    (tmp_path / "page.sql").write_text(pages)
    (tmp_path / "categorylinks.sql").write_text(members)
    dump = write_dump(tmp_path / "wiki.xml", {"Zorblax": "Far away."})
    linker = build_kb(tmp_path, dump, tmp_path / "page.sql", tmp_path / "categorylinks.sql", guess_topics=True)
    assert get_topics(linker, "Zorblax") == [("520", "categories")]


def test_a_kb_keeps_the_users_model_and_uses_it_for_documents_and_additions(demo_kb, tmp_path):
    build_wiki_kb(tmp_path, PAGES)
    apply_topics(tmp_path / "kb", model=Linker.open(demo_kb).kb.model_path, resources=ONE_CORE)
    add([write_entities(tmp_path / "new.csv", [("x", "Blorp", "Blorp is a comet.")])], tmp_path / "kb")
    rebuilt = build_wiki_kb(tmp_path, {**PAGES, "Oslo": "A city."})
    assert get_topics(rebuilt, "x") == [("520", "predicted")]
    assert rebuilt.link("The astronauts of Apollo 11 flew their spacecraft into lunar orbit.").topics


def test_real_subject_headings_link_with_their_inflections_and_filters(data, tmp_path):
    linker = build_kb(tmp_path, data / "ddc" / "gnd-subjects.csv.xz", vectors=False)
    linked = linker.link("Nach den Verkehrsunfällen sprachen wir über Vektorräume und die Architektur.")
    titles = [(mention.text, mention.entity.title) for mention in linked.mentions if mention.entity]
    assert titles == [
        ("Verkehrsunfällen", "Verkehrsunfall"),
        ("Vektorräume", "Vektorraum"),
        ("Architektur", "Architektur"),
    ]
    assert [entity for _, entity in get_linked_ids(linker, linked.document.text, topic="51") if entity] == ["4130622-3"]


def test_a_known_number_keeps_its_decimals_through_index_and_add(tmp_path):
    rows = [("planet", "Jupiter", "", "523.45|523.98"), ("vague", "Jupiter", "", "523")]
    build_entity_kb(tmp_path, rows, vectors=False)
    add([write_entities(tmp_path / "more.csv", [("crater", "Jupiter", "", "523.3")])], tmp_path / "kb")
    linker = Linker.open(tmp_path / "kb")
    ids_by_topic = {
        topic: {hit.entity.id for hit in linker.search("Jupiter", topic)} for topic in ("523.4", "523.3", "523")
    }
    assert ids_by_topic == {"523.4": {"planet"}, "523.3": {"crater"}, "523": {"planet", "vague", "crater"}}
    (topic,) = linker.search("Jupiter", "523.45")[0].entity.to_dict()["topics"]
    assert (topic["ddc"], topic["numbers"]) == ("523", ["523.45", "523.98"])
