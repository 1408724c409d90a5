"""An edited KB must give the same results as one that was built with the same entities."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.kbs import ONE_CORE, build_entity_kb, build_wiki_kb, get_linked_ids, search_top_id, write_entities
from tests.support.wiki import write_dump
from topiclink import Linker
from topiclink.errors import InputError
from topiclink.indexer import edits
from topiclink.indexer.operations import add, index, remove
from topiclink.kb.artifact_types import OVERLAY

WIKI = {
    "Oslo": "Oslo is the capital of [[Norway]], far from [[Bergen|the port]]. [[Category:Capitals]]",
    "Bergen": "Bergen is a port in [[Norway]], far from [[Christiania|the capital]]. Edvard Grieg lived there.",
    "Norway": "Norway is a country with [[Oslo]] and [[Bergen]].",
    "Christiania": "#REDIRECT [[Oslo]]",
}
NAMES = ["Edvard Grieg", "Grieg, Nina", "Oslo", "Mercury (planet)", "Mercury", "Kestrel Orbital Works", "forest fire"]
TEXT = "Nina Grieg and Edvard Grieg saw forest fires in Oslo. Grieg left the port for Mercury and Kestrel Orbital Work."
COLUMNS = ("id", "name", "aliases", "description", "ddc", "type")
ROW_STRATEGY = st.tuples(
    st.sampled_from(NAMES),
    st.lists(st.sampled_from([*NAMES, "KOW", "Bergen"]), max_size=2).map("|".join),
    st.sampled_from(["", "a composer from the port", "a planet near the Sun"]),
    st.sampled_from(["", "780", "523.4|910"]),
    st.sampled_from(["person", "subject"]),
)
IDS = ["a", "b", "c", "d", "Bergen"]
ROWS_STRATEGY = st.dictionaries(st.sampled_from(IDS), ROW_STRATEGY, min_size=2).map(
    lambda rows: [(entity_id, *row) for entity_id, row in sorted(rows.items())]
)
FEW_EXAMPLES = settings(max_examples=12, phases=[Phase.generate])  # Each example builds two KBs.


def collect_results(kb_directory):
    """Return what a user can observe of a KB, independent of its rows and of the order of tied candidates."""
    with Linker.open(kb_directory, top=100, threshold=0) as linker:
        kb = linker.kb
        rows = [row for row in kb.resolve([*IDS, *WIKI]) if row is not None]
        ids = [entity.id for entity in kb.entities(rows)]
        row_indices, *names = kb.names.find(np.array(rows), "text", "count", "flags")
        return {
            "entities": kb.entities(rows),
            "lookups": [{entity.id for entity in kb.entities(hits)} for hits in kb.lookup([*IDS, *WIKI, *NAMES])],
            "names": {(ids[row_index], *name) for row_index, *name in zip(row_indices, *names, strict=True)},
            "links": [
                (mention.text, {candidate.entity.id: candidate.score for candidate in mention.candidates})
                for mention in linker.link(TEXT).mentions
            ],
            "search_results": [
                {hit.entity.id for hit in linker.using(strategy=strategy).search(name, topic, 100)}
                for strategy in ("bm25", "nn")
                for name in NAMES
                for topic in (None, "780")
            ],
        }


def disable_batch_merging(patch):
    """Give each operation its own overlay."""
    patch.setattr(edits, "_SMALL_BATCH_SIZE", 0)
    patch.setattr(edits, "_BATCH_SIZE_RATIO", 0)


def build_kb_with_rows(directory, name, rows):
    custom_files = [write_entities(directory / f"{name}.csv", rows, COLUMNS)] if rows else []
    index([write_dump(directory / "wiki.xml", WIKI), *custom_files], directory / name, resources=ONE_CORE, replace=True)
    return directory / name


@FEW_EXAMPLES
@given(ROWS_STRATEGY, st.integers(0, 2), st.booleans())
def test_adding_gives_the_same_results_as_building(tmp_path_factory, rows, built_count, separate_overlays):
    directory = tmp_path_factory.mktemp("add")
    edited_kb = build_kb_with_rows(directory, "edited", rows[:built_count])
    with pytest.MonkeyPatch.context() as patch:
        if separate_overlays:
            disable_batch_merging(patch)
        for row in rows[built_count:]:
            add(dict(zip(COLUMNS, row, strict=True)), edited_kb, replace=True)
    assert collect_results(edited_kb) == collect_results(build_kb_with_rows(directory, "whole", rows))


@FEW_EXAMPLES
@given(ROWS_STRATEGY.filter(lambda rows: rows[0][0] != "Bergen"), st.booleans())
def test_removing_gives_the_same_results_as_building_without_the_row(tmp_path_factory, rows, is_added_later):
    directory = tmp_path_factory.mktemp("remove")
    edited_kb = build_kb_with_rows(directory, "edited", rows[is_added_later:])
    with pytest.MonkeyPatch.context() as patch:
        disable_batch_merging(patch)
        if is_added_later:
            add(dict(zip(COLUMNS, rows[0], strict=True)), edited_kb)
        remove([rows[0][0]], edited_kb)
    assert collect_results(edited_kb) == collect_results(build_kb_with_rows(directory, "without", rows[1:]))


@pytest.fixture
def kb(tmp_path):
    build_entity_kb(
        tmp_path, [("c1", "Oslo", "capital of Norway", "914.81", "Christiania"), ("c2", "Bergen", "a port")]
    )
    return tmp_path / "kb"


def test_small_batches_are_merged_without_rebuilding_a_large_overlay(kb):
    add([{"id": f"n{number}", "name": f"Thing {number}"} for number in range(1000)], kb)
    (large_overlay,) = Linker.open(kb).kb.generation.get_all(OVERLAY)
    for number in range(3):
        add({"id": f"p{number}", "name": f"Person {number}"}, kb)
    remove("n5", kb)
    linker = Linker.open(kb)
    assert linker.kb.generation.get_all(OVERLAY)[:-1] == [large_overlay]
    assert search_top_id(linker, "Thing 7") == "n7"
    assert search_top_id(linker, "Person 2") == "p2"
    assert linker.entity("n5") is None


def test_columns_that_an_update_lacks_stay_and_empty_ones_are_cleared(kb, tmp_path):
    add([write_entities(tmp_path / "a.csv", [("c1", "Oslo", "948")], ("id", "name", "ddc"))], kb)
    linker = Linker.open(kb)
    oslo = linker.entity("c1")
    assert (oslo.description, oslo.topics[0].ddc) == ("capital of Norway", "948")
    assert search_top_id(linker, "Christiania") == "c1"
    add({"id": "c1", "name": "Oslo", "description": ""}, kb)
    oslo = Linker.open(kb).entity("c1")
    assert (oslo.description, oslo.topics[0].ddc) == ("", "948")


@pytest.mark.parametrize("operation", ["add", "index"])
def test_a_former_id_leads_to_the_successor_with_its_names(kb, tmp_path, operation):
    new_file = write_entities(tmp_path / "new.csv", [("c9", "Greater Oslo", "c1")], ("id", "name", "former_ids"))
    if operation == "add":
        add([new_file], kb)
    else:
        index([tmp_path / "entities.csv", new_file], kb, resources=ONE_CORE)
    linker = Linker.open(kb)
    assert linker.entity("c1").id == "c9"
    assert get_linked_ids(linker, "We left Christiania for Bergen.") == [("Christiania", "c9"), ("Bergen", "c2")]


@pytest.mark.parametrize("operation", ["add", "index"])
def test_a_record_can_supersede_an_entity_of_a_wiki(tmp_path, operation):
    new_file = write_entities(tmp_path / "new.csv", [("c9", "Oslo", "Oslo")], ("id", "name", "former_ids"))
    build_wiki_kb(tmp_path, WIKI)
    kb = tmp_path / "kb"
    if operation == "add":
        add([new_file], kb)
    else:
        index([tmp_path / "wiki.xml", new_file], kb, resources=ONE_CORE)
    linker = Linker.open(kb, strategy="prior")
    assert linker.entity("Oslo").id == "c9"
    assert linker.entity("Christiania").id == "c9"
    assert search_top_id(linker, "the capital") == "c9"


def test_an_entity_that_was_added_again_is_removed_by_its_name(kb):
    add({"id": "c1", "name": "Oslo"}, kb)
    remove(["Oslo"], kb)
    assert Linker.open(kb).entity("c1") is None


def test_a_typo_finds_the_only_remaining_homonym(tmp_path):
    build_entity_kb(tmp_path, [(f"s{number}", "Harriet Quimby") for number in range(3)])
    remove(["s0", "s1"], tmp_path / "kb")
    assert search_top_id(Linker.open(tmp_path / "kb"), "Harriett Qimby") == "s2"
    assert search_top_id(Linker.open(tmp_path / "kb"), "HarrietQuimby") == "s2"


def test_a_restored_entity_has_its_links_but_not_its_old_record(tmp_path, monkeypatch):
    disable_batch_merging(monkeypatch)
    kb = build_kb_with_rows(tmp_path, "kb", [("Oslo", "Oslo", "Tiger City", "our office")])
    remove(["Oslo"], kb)
    add({"id": "Oslo", "name": "Oslo"}, kb)
    linker = Linker.open(kb, strategy="prior")
    assert search_top_id(linker, "the capital") == "Oslo"
    assert search_top_id(linker, "Tiger") is None
    assert linker.entity("Oslo").description == ""


def test_a_dict_with_a_misspelt_or_missing_key_is_reported(kb):
    with pytest.raises(InputError, match="Did you mean 'aliases'"):
        add([{"id": "p1", "name": "Ada", "alias": ["A"]}], kb)
    with pytest.raises(InputError, match="entity 2: The name is empty"):
        add([{"id": "p1", "name": "Ada"}, {"id": "p2"}], kb)
