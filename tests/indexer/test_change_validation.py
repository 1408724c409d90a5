"""A change that would lose data is refused, and the error says how to confirm it."""

import json

import pytest

from tests.support.headings import write_jsonl
from tests.support.kbs import build_entity_kb, build_kb, build_wiki_kb, get_entity_ids, search_top_id, write_entities
from tests.support.wiki import make_sql_dump, write_dump
from topiclink import Linker
from topiclink.errors import DataLossError, InputError
from topiclink.indexer.operations import add, remove

YEARS = {str(year): f"{year} was a year after [[{year - 1}]]." for year in range(1990, 2000)}
CITIES = {"Oslo": "A city near [[Bergen]].", "Bergen": "A port near [[Oslo]].", "Bjørgvin": "#REDIRECT [[Bergen]]"}


def get_generation_name(directory):
    return Linker.open(directory / "kb").kb.generation.name


@pytest.mark.parametrize("operation", ["index", "add"])
@pytest.mark.parametrize("ids", [("p1", "p1"), ("Bergen", "Bjørgvin")])
def test_two_rows_for_one_entity_are_an_error_that_names_both_lines(tmp_path, operation, ids):
    build_wiki_kb(tmp_path, CITIES)
    files = [
        write_entities(tmp_path / "a.csv", [(ids[0], "Bergen")]),
        write_entities(tmp_path / "b.csv", [("p2", "Molde"), (ids[1], "Bergen")]),
    ]
    with pytest.raises(InputError, match=r"b\.csv, line 3: .* same entity as .*a\.csv, line 2"):
        if operation == "add":
            add(files, tmp_path / "kb")
        else:
            build_kb(tmp_path, tmp_path / "wiki.xml", *files)


@pytest.mark.parametrize("operation", ["index", "add"])
def test_numbered_rows_do_not_replace_a_wikis_years_unless_asked_to(tmp_path, cli, operation):
    initial_generation = build_wiki_kb(tmp_path, YEARS, complete=True).kb.generation.name
    orders = write_entities(tmp_path / "orders.csv", [(number, f"Order {number}") for number in range(1, 2001)])
    command = [operation, *([tmp_path / "wiki.xml"] if operation == "index" else []), orders, "--kb", tmp_path / "kb"]
    message = cli(*command, status=1).stderr
    assert all(phrase in message for phrase in ("10 entities", "'1990' by 'Order 1990'", "--replace", "line 1991"))
    assert get_generation_name(tmp_path) == initial_generation
    cli(*command, "--replace")
    assert Linker.open(tmp_path / "kb").entity("1990").title == "Order 1990"


def test_a_confirmed_replacement_needs_no_confirmation_in_a_rebuild(tmp_path):
    dump_path = write_dump(tmp_path / "wiki.xml", CITIES)
    custom_file = write_entities(tmp_path / "custom.csv", [("Oslo", "HQ")])
    build_kb(tmp_path, dump_path, custom_file, replace=True)
    assert build_kb(tmp_path, dump_path, custom_file, held_out=0).entity("Oslo").title == "HQ"


@pytest.mark.parametrize(
    "row",
    [
        {"name": "Ines Vargas"},
        {"name": "Varga, Ines"},
        {"name": "Dr. Ines Varga (astronomer)"},
        {"name": "I. V."},
        {"name": "Ines Kovac", "aliases": ["Ines Varga"]},
        {"name": "Ines Kovac", "description": "Astronomer"},
    ],
)
def test_an_update_needs_no_confirmation_but_an_unrelated_name_does(tmp_path, row):
    build_entity_kb(tmp_path, [("p1", "Ines Varga", "Astronomer", "", "I. V.")], vectors=False)
    with pytest.raises(InputError, match="'Ines Varga' by 'Tidewater Bank'"):
        add({"id": "p1", "name": "Tidewater Bank"}, tmp_path / "kb")
    add({"id": "p1", **row}, tmp_path / "kb")
    assert Linker.open(tmp_path / "kb").entity("p1").title == row["name"]


def test_a_source_is_dropped_only_on_request(tmp_path, cli):
    people = write_entities(tmp_path / "people.csv", [("p1", "Ada Lovelace")])
    places = write_entities(tmp_path / "places.csv", [("c1", "Oslo"), ("c2", "Bergen")])
    initial_generation = build_kb(tmp_path, people, places).kb.generation.name
    message = cli("index", people, "--kb", tmp_path / "kb", status=1).stderr
    assert "2 of the 2 entities of places.csv (c1, c2)" in message
    assert get_generation_name(tmp_path) == initial_generation
    assert get_entity_ids(build_kb(tmp_path, people, places.rename(tmp_path / "towns.csv"))) == {"p1", "c1", "c2"}
    cli("index", people, "--kb", tmp_path / "kb", "--drop-sources")
    assert get_entity_ids(Linker.open(tmp_path / "kb")) == {"p1"}


def test_a_newer_dump_replaces_the_older_only_with_all_its_files(tmp_path):
    def write_dump_files(month):
        props = tmp_path / f"{month}-page_props.sql"
        props.write_text(make_sql_dump("page_props", "pp_page pp_propname pp_value", [(1, "wikibase_item", "Q585")]))
        return [write_dump(tmp_path / f"{month}-1.xml", CITIES), write_dump(tmp_path / f"{month}-2.xml", YEARS), props]

    build_kb(tmp_path, *write_dump_files("january"), vectors=False)
    first, second, props = write_dump_files("february")
    for sources, expected_message in (
        ((first, props), "10 pages of january-2.xml"),
        ((first, second), "january-page_props.sql"),
    ):
        with pytest.raises(InputError, match=expected_message):
            build_kb(tmp_path, *sources)
    assert build_kb(tmp_path, first, second, props).kb.generation.sources[0]["name"] == "february-1.xml"


@pytest.mark.parametrize("file_name", ["entities.csv", "renamed.csv"])
@pytest.mark.parametrize(("row_count", "lost_count"), [(5, 2), (100, 40), (100, 1)])
def test_a_file_loses_rows_only_on_request(tmp_path, file_name, row_count, lost_count):
    rows = [(f"p{number}", f"Person {number}") for number in range(row_count)]
    initial_generation = build_entity_kb(tmp_path, rows, vectors=False).kb.generation.name
    shorter = write_entities(tmp_path / file_name, rows[lost_count:])
    with pytest.raises(DataLossError, match=rf"drop {lost_count} of the {row_count} entities .*p0.*`drop_sources`"):
        build_kb(tmp_path, shorter)
    assert get_generation_name(tmp_path) == initial_generation
    assert len(get_entity_ids(build_kb(tmp_path, shorter, drop_sources=True))) == row_count - lost_count


def test_a_row_that_was_removed_or_merged_may_leave_its_file(tmp_path):
    build_entity_kb(tmp_path, [("c1", "Oslo"), ("c2", "Bergen"), ("c3", "Christiania")], vectors=False)
    remove(["c2"], tmp_path / "kb")
    merged = write_entities(tmp_path / "entities.csv", [("c1", "Oslo", "c3")], ("id", "name", "former_ids"))
    assert get_entity_ids(build_kb(tmp_path, merged)) == {"c1"}


@pytest.mark.parametrize("file_name", ["entities.csv", "other.csv"])
def test_a_rebuild_gives_an_id_to_an_unrelated_name_only_on_request(tmp_path, file_name):
    initial_generation = build_entity_kb(
        tmp_path, [("1", "Ines Varga"), ("2", "Ole Bull")], vectors=False
    ).kb.generation.name
    other = write_entities(tmp_path / file_name, [("1", "Varga, Ines"), ("2", "Tidewater Bank")])
    with pytest.raises(DataLossError, match=r"line 3: .* 1 entity .*'Ole Bull' by 'Tidewater Bank'.*`replace`"):
        build_kb(tmp_path, other)
    assert get_generation_name(tmp_path) == initial_generation
    assert build_kb(tmp_path, other, replace=True).entity("2").title == "Tidewater Bank"


def test_linked_documents_are_dropped_only_on_request(tmp_path):
    cities = write_entities(tmp_path / "cities.csv", [("c1", "Oslo")])
    mentions = [{"start": 0, "end": 4, "gold": "c1"}]
    documents = [{"text": text, "mentions": mentions} for text in ("Oslo is cold.", "Oslo is large.")]
    build_kb(tmp_path, cities, write_jsonl(tmp_path / "linked.jsonl", documents), vectors=False)
    with pytest.raises(DataLossError, match=r"1 of the 2 documents of linked.jsonl \(Oslo is cold.\)"):
        build_kb(tmp_path, cities, write_jsonl(tmp_path / "linked.jsonl", documents[1:]))


def test_a_rebuild_keeps_the_options_until_they_are_reset(tmp_path, cli):
    (tmp_path / "titles.txt").write_text("Oslo\n")
    command = ["index", write_dump(tmp_path / "wiki.xml", CITIES), "--kb", tmp_path / "kb"]

    def get_summary():
        summary = json.loads(cli("info", "--kb", tmp_path / "kb").stdout)
        return summary["language"], summary["links"], bool(summary["vectors"]), summary["options"]

    cli(*command, "--language", "nb", "--exclude-pages", tmp_path / "titles.txt", "--no-vectors")
    cli(*command)
    assert get_summary() == ("nb", 1, False, {"language": "nb", "excluded_pages": 1})
    cli(*command, "--reset-options")
    assert get_summary() == ("en", 2, True, {})


@pytest.mark.parametrize(("keep_edits", "expected_title"), [(True, "Edvard Grieg"), (False, "Henrik Ibsen")])
def test_the_user_chooses_between_an_old_edit_and_a_new_source(tmp_path, cli, keep_edits, expected_title):
    cities = [("c1", "Oslo"), ("c2", "Bergen")]
    build_entity_kb(tmp_path, cities, vectors=False)
    add([{"id": "p1", "name": "Edvard Grieg"}, {"id": "p2", "name": "Ole Bull"}], tmp_path / "kb")
    remove(["c2"], tmp_path / "kb")
    rows = [*cities, ("p1", "Henrik Ibsen"), ("p2", "Ole Bull")]
    with pytest.raises(InputError, match=r"1 entity .*\(p1\)\. .*`keep_edits=True`.*`keep_edits=False`"):
        build_entity_kb(tmp_path, rows)
    message = cli("index", tmp_path / "entities.csv", "--kb", tmp_path / "kb", status=1).stderr
    assert "--keep-edits" in message and "--drop-edits" in message
    linker = build_entity_kb(tmp_path, rows, keep_edits=keep_edits)
    assert (linker.entity("p1").title, search_top_id(linker, "Bergen")) == (expected_title, None)


def test_an_old_removal_does_not_silently_hide_a_new_entity_with_its_id(tmp_path):
    build_entity_kb(tmp_path, [("c1", "Oslo"), ("c2", "Bergen")], vectors=False)
    remove(["c2"], tmp_path / "kb")
    with pytest.raises(InputError, match=r"1 entity .*\(c2\)"):
        build_entity_kb(tmp_path, [("c1", "Oslo"), ("c2", "Molde")])
