"""Builds from wiki dumps, entity files and linked documents."""

import json
import logging

import numpy as np
import pytest

from tests.support.kbs import (
    build_entity_kb,
    build_kb,
    build_wiki_kb,
    get_entity_ids,
    get_linked_ids,
    search_top_id,
    write_entities,
)
from tests.support.wiki import make_sql_dump, write_dump
from topiclink.errors import InputError
from topiclink.formats.detection import Format
from topiclink.formats.inputs import detect_file_format
from topiclink.formats.wiki import exports
from topiclink.kb.artifact_types import TABLES

PAGES = {
    "Liverpool F.C.": "'''Liverpool Football Club''' is a club in [[Liverpool]]. [[Category:Football clubs]]",
    "Liverpool": "Liverpool is a city with [[LFC|a club]], [[Anfield]] and [[Reds]].",
    "LFC": "#REDIRECT [[Liverpool FC]]",
    "Liverpool FC": "#REDIRECT [[Liverpool F.C.#History]]",
    "Ping": "#REDIRECT [[Pong]]",
    "Pong": "#REDIRECT [[Ping]]",
    "Dead end": "#REDIRECT [[Nowhere]]",
    "Reds": "'''Reds''' may refer to:\n* [[Liverpool F.C.]], a club\n{{disambiguation}}",
    "Empty": "",
    "Trek": "[[Ping]] [[Datei:A.png]] [[File:B.png]] [[fr:Paris]] [[Star Trek: Voyager]] and [[Liverpool]].",
}
ARTICLES = {"Liverpool F.C.", "Liverpool", "Empty", "Trek"}


def get_alias_counts(linker):
    kb = linker.kb
    rows = np.arange(kb.metadata.entities)
    row_indices, texts, counts = kb.names.find(rows, "text", "count")
    ids = [entity.id for entity in kb.entities(rows)]
    return {
        (ids[row_index], text): int(count) for row_index, text, count in zip(row_indices, texts, counts, strict=True)
    }


@pytest.fixture(scope="module")
def partial_linker(tmp_path_factory):
    return build_wiki_kb(tmp_path_factory.mktemp("partial"), PAGES, complete=False)


def test_in_a_partial_dump_link_targets_are_entities_but_loops_and_dead_ends_are_not(partial_linker):
    assert get_entity_ids(partial_linker) - {"Datei:A.png"} == ARTICLES | {"Anfield", "Star Trek: Voyager"}


def test_in_a_complete_dump_only_articles_are_entities(tmp_path):
    assert get_entity_ids(build_wiki_kb(tmp_path, PAGES, complete=True)) == ARTICLES


@pytest.mark.parametrize(("missing_link_count", "kind"), [(1, "complete"), (9, "partial")])
def test_dump_completeness_is_detected_from_links_and_logged(tmp_path, caplog, missing_link_count, kind):
    caplog.set_level(logging.INFO)
    pages = {"Oslo": "[[Bergen]] " * 9 + "[[Missing]] " * missing_link_count, "Bergen": "A city."}
    assert ("Missing" in get_entity_ids(build_wiki_kb(tmp_path, pages))) == (kind == "partial")
    assert f"taken as {kind}" in caplog.text


def test_redirects_anchors_bold_names_and_disambiguation_pages_give_aliases(partial_linker):
    club = {
        text: count for (entity, text), count in get_alias_counts(partial_linker).items() if entity == "Liverpool F.C."
    }
    assert club.items() >= {"LFC": 0, "Liverpool FC": 0, "a club": 1, "Reds": 0, "Liverpool Football Club": 0}.items()
    assert search_top_id(partial_linker, "Reds") == "Liverpool F.C."
    (club_row,) = partial_linker.kb.resolve(["Liverpool F.C."])
    assert partial_linker.kb.resolve(["LFC", "liverpool_FC", "Reds", "Ping"]) == [club_row, club_row, None, None]


def test_an_entity_has_its_description_url_and_categories(partial_linker):
    rows = partial_linker.kb.resolve(["Liverpool F.C."])
    (club,) = partial_linker.kb.entities(rows)
    assert club.description == "Liverpool Football Club is a club in Liverpool."
    assert club.url == "https://en.wikipedia.org/wiki/Liverpool_F.C."
    assert partial_linker.kb.get_categories(rows) == [["Football clubs"]]


def test_both_export_versions_give_the_same_kb(partial_linker, tmp_path):
    older = build_kb(tmp_path, write_dump(tmp_path / "old.xml.bz2", PAGES, version="0.10"), complete=False)
    assert older.kb.generation[TABLES].digest == partial_linker.kb.generation[TABLES].digest


def test_a_dump_without_articles_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no articles"):
        build_wiki_kb(tmp_path, {"LFC": "#REDIRECT [[Liverpool]]", "Talk:Liverpool": "Hello"})


def test_an_entity_file_with_only_ids_and_names_links_by_name(tmp_path):
    linker = build_entity_kb(tmp_path, [("p1", "Ada Lovelace"), ("c1", "Zürich")])
    assert get_linked_ids(linker, "Zurich never saw Ada Lovelace.") == [("Zurich", "c1"), ("Ada Lovelace", "p1")]


def test_qids_come_from_page_props_and_wikidata(tmp_path):
    props = tmp_path / "page_props.sql"
    props.write_text(
        make_sql_dump("page_props", "pp_page pp_propname pp_value pp_sortkey", [(1, "wikibase_item", "Q1130849", None)])
    )
    item = {
        "id": "Q24826",
        "labels": {"en": {"value": "Liverpool"}},
        "aliases": {"en": [{"value": "The Pool"}]},
        "sitelinks": {"enwiki": {"title": "Liverpool"}},
        "claims": {"P1036": [{"mainsnak": {"datavalue": {"value": "914.2753"}}, "rank": "normal"}]},
    }
    (tmp_path / "wikidata.json").write_text(f"[\n{json.dumps(item)}\n]\n")
    linker = build_kb(
        tmp_path, write_dump(tmp_path / "wiki.xml", PAGES), props, tmp_path / "wikidata.json", complete=True
    )
    assert get_entity_ids(linker) == {"Q1130849", "Q24826", "Empty", "Trek"}
    assert search_top_id(linker, "The Pool", "910") == "Q24826"
    assert linker.kb.resolve(["Q1130849"]) == linker.kb.resolve(["LFC"])


def test_a_custom_record_replaces_the_wiki_entity_with_its_id_and_keeps_its_links(tmp_path):
    custom_file = write_entities(
        tmp_path / "custom.csv", [("LFC", "The Mighty Reds", "Our club"), ("x1", "Kop Choir", "Singers")]
    )
    linker = build_kb(tmp_path, write_dump(tmp_path / "wiki.xml", PAGES), custom_file, complete=True, replace=True)
    assert get_entity_ids(linker) == ARTICLES | {"x1"}
    club = linker.search("a club")[0].entity
    assert (club.id, club.title, club.description) == ("Liverpool F.C.", "The Mighty Reds", "Our club")


def test_excluded_pages_give_no_counts_pairs_or_entities(tmp_path, cli):
    (tmp_path / "titles.txt").write_text("liverpool\n")
    dump = write_dump(tmp_path / "wiki.xml", PAGES)
    cli("index", dump, "--kb", tmp_path / "kb", "--partial", "--exclude-pages", tmp_path / "titles.txt")
    pairs = cli("pairs", "--kb", tmp_path / "kb").stdout
    assert "Liverpool\tLiverpool Football Club is a club in Liverpool." in pairs
    assert "Anfield" not in pairs
    assert not cli("search", "Anfield", "--strategy", "bm25", "--kb", tmp_path / "kb").stdout


def test_a_language_must_be_a_code(tmp_path):
    with pytest.raises(InputError, match="no language code"):
        build_entity_kb(tmp_path, [("c1", "Köln")], language="german")


def test_max_entities_keeps_the_most_linked(tmp_path):
    assert get_entity_ids(build_wiki_kb(tmp_path, PAGES, complete=False, max_entities=1)) == {"Liverpool"}


def test_linked_documents_add_aliases_and_counts(tmp_path):
    people = write_entities(tmp_path / "people.csv", [("p1", "Augusta King"), ("p2", "Charles Babbage")])
    document = {"text": "The Enchantress wrote.", "mentions": [{"start": 4, "end": 15, "gold": "p1"}]}
    (tmp_path / "linked.jsonl").write_text(json.dumps(document))
    assert get_alias_counts(build_kb(tmp_path, people, tmp_path / "linked.jsonl"))["p1", "Enchantress"] == 1


def test_a_second_build_reruns_no_stage(tmp_path, caplog):
    dump = write_dump(tmp_path / "wiki.xml", PAGES)
    first = build_kb(tmp_path, dump)
    caplog.set_level(logging.INFO)
    assert build_kb(tmp_path, dump).kb.generation.name == first.kb.generation.name
    assert not caplog.text


def test_every_real_export_with_articles_builds(data, tmp_path):
    paths = [path for path in (data / "formats/mediawiki").rglob("*.*") if detect_file_format(path) is Format.MEDIAWIKI]
    assert len(paths) >= 9
    for index, path in enumerate(paths):
        site = exports.read_site(path)
        pages = [page for chunk in exports.read_export_chunks(path) for page in exports.parse_pages(chunk, site)]
        if titles := [page.title for page in pages if page.kind == "article"]:
            linker = build_kb(tmp_path / str(index), path, vectors=False, complete=True)
            assert None not in linker.kb.resolve(titles)
