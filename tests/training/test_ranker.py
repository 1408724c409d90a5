import json

from tests.support.kbs import ONE_CORE, build_entity_kb, build_kb, get_linked_ids, write_entities
from tests.support.wiki import write_dump
from topiclink import Linker
from topiclink.indexer.operations import train_ranker
from topiclink.kb.artifact_types import RANKER


def test_held_out_pages_train_the_ranker_and_are_excluded_from_the_counts(tmp_path):
    pages = {f"Trip {index}": "We saw [[Oslo]], [[Bergen]] and [[Molde]]." for index in range(20)}
    kb = build_kb(tmp_path, write_dump(tmp_path / "wiki.xml", pages), held_out=5).kb
    assert (kb.metadata.links, kb.generation.get_metadata(RANKER).count) == (45, 15)


def test_fine_tuning_on_gold_changes_the_link_and_persists_after_a_rebuild(tmp_path):
    prefixes = ("Nor", "Sud", "Val", "Kel", "Bru")
    towns = [f"{prefix}{suffix}" for prefix in prefixes for suffix in ("vik", "berg", "dal", "holm")]
    test_town, *training_towns = towns
    entities = [(f"{town}{suffix}", f"{town}{suffix}") for town in towns for suffix in ("", " Rovers")]
    format_text = "Yesterday {} won again.".format
    test_text = format_text(test_town)
    linker = build_entity_kb(tmp_path, entities)
    assert get_linked_ids(linker, test_text) == [(test_town, test_town)]

    documents = [
        {"text": format_text(town), "mentions": [{"start": 10, "end": 10 + len(town), "gold": f"{town} Rovers"}]}
        for town in training_towns
    ]
    (tmp_path / "gold.jsonl").write_text("\n".join(map(json.dumps, documents)))
    train_ranker([tmp_path / "gold.jsonl"], tmp_path / "kb", resources=ONE_CORE)
    expected = [(test_town, f"{test_town} Rovers")]
    assert get_linked_ids(Linker.open(tmp_path / "kb"), test_text) == expected

    rebuilt_linker = build_kb(tmp_path, write_entities(tmp_path / "entities.csv", [*entities, ("x", "Oslo")]))
    assert get_linked_ids(rebuilt_linker, test_text) == expected
