"""Items from Wikidata's JSON dumps."""

import json

import pytest

from tests.support.wiki import write_compressed
from topiclink.errors import InputError
from topiclink.formats.detection import Format
from topiclink.formats.entities.wikidata import WikidataItem, read_wikidata_items
from topiclink.formats.inputs import detect_file_format


def make_statement(value, rank="normal"):
    return {"rank": rank, "mainsnak": {"datavalue": {"value": value}} if value else {"snaktype": "novalue"}}


OSLO_ENTITY = {
    "id": "Q585",
    "labels": {"mul": {"value": "Oslo"}, "ru": {"value": "Осло"}},
    "aliases": {"en": [{"value": "Christiania"}], "mul": [{"value": "Christiania"}, {"value": "Kristiania"}]},
    "descriptions": {"en": {"value": "capital of Norway"}},
    "sitelinks": {"enwiki": {"title": "Oslo"}},
    "claims": {
        "P1036": [
            make_statement("914"),
            make_statement("1", "deprecated"),
            make_statement(None),
            make_statement("948", "preferred"),
        ],
        "P227": [make_statement("4043968-9")],
    },
}
JSON_LINES = [json.dumps(entity) for entity in (OSLO_ENTITY, {"id": "P31"}, {"id": "Q2", "labels": [], "claims": []})]
JSON_ARRAY = "[\n" + ",\n".join(JSON_LINES) + "\n]\n"


@pytest.mark.parametrize(
    "content", [JSON_ARRAY, "\n".join(JSON_LINES), "\ufeff" + JSON_ARRAY.replace("\n", "\r\n")], ids=range(3)
)
def test_items_are_read_from_an_array_or_json_lines(tmp_path, content):
    path = write_compressed(tmp_path / "all.json.gz", content)
    text_fields = ("Oslo", ("Christiania", "Kristiania"), "capital of Norway", {"enwiki": "Oslo"})
    assert detect_file_format(path) is Format.WIKIDATA
    assert list(read_wikidata_items(path, "en")) == [
        WikidataItem("Q585", *text_fields, ("948", "914"), ("4043968-9",)),
        WikidataItem("Q2"),
    ]


def test_language_specific_label_overrides_the_multilingual_one(tmp_path):
    oslo, _ = read_wikidata_items(write_compressed(tmp_path / "all.json", JSON_ARRAY), "ru")
    assert (oslo.label, oslo.description) == ("Осло", "")


def test_entity_file_with_qids_is_not_detected_as_a_dump(tmp_path):
    path = write_compressed(tmp_path / "a.jsonl", '{"id": "Q585", "name": "Oslo", "aliases": ["Christiania"]}\n')
    assert detect_file_format(path) is Format.JSON


@pytest.mark.parametrize(
    "content, line_number", [(JSON_ARRAY[:50], 2), (JSON_ARRAY[:-2], 4), ("[\n[1],\n]", 2)], ids=range(3)
)
def test_truncated_or_invalid_file_is_rejected_with_its_line_number(tmp_path, content, line_number):
    with pytest.raises(InputError, match=rf"all\.json, line {line_number}: "):
        list(read_wikidata_items(write_compressed(tmp_path / "all.json", content), "en"))


def test_real_dump_of_2015(data):
    items = list(read_wikidata_items(data / "formats/wikidata/20151109-1000-entities.json.bz2", "en"))
    # Of its 1,000 entities 458 are properties, and 29 of the 152 with a Dewey number have only a deprecated one.
    assert (len(items), sum(bool(item.ddc) for item in items), sum(bool(item.gnd) for item in items)) == (542, 123, 320)
    assert (items[0].id, items[0].sitelinks["enwiki"], items[0].ddc) == ("Q1", "Universe", ("113", "523.1"))


def test_real_dump_of_2021(data):
    path = data / "formats/mediawiki/enwiki-20210701-mini/wikidata-20210705-all.json.bz2"
    assert detect_file_format(path) is Format.WIKIDATA
    assert {item.id: item.label for item in read_wikidata_items(path, "en")}["Q177499"] == "Gandalf"
