"""Entities from tables and JSON."""

import json

import pytest

from topiclink.errors import InputError
from topiclink.formats.entities.reading import read_entities
from topiclink.records import EntityRecord

ADA_RECORD = EntityRecord(
    "a", "Ada", ("A. L.", "Lovelace"), "Wrote", "https://example.org/a", "person", ("004", "510"), 1200
)


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, name="entities.csv"):
        (tmp_path / name).write_text(content, "utf-8")
        return list(read_entities(tmp_path / name))

    return write_and_read


def test_only_id_and_name_are_required(read_content):
    assert read_content("id,name\n007,Bond\n") == [EntityRecord("007", "Bond")]


def test_csv_and_json_yield_the_same_entity(read_content):
    header = "id,name,aliases,description,url,type,ddc,count"
    assert read_content(f"{header}\na,Ada, A. L. | Lovelace|,Wrote,https://example.org/a,person,004|510,1200") == [
        ADA_RECORD
    ]
    assert read_content(
        json.dumps({name: getattr(ADA_RECORD, name) for name in header.split(",")}), "entities.jsonl"
    ) == [ADA_RECORD]


@pytest.mark.parametrize("count_text", ["1200", "1,200", "1.200", "1 200", "1’200", "1200.0", "1200,00", "1,20E+03"])
def test_count_is_parsed_in_any_locale(read_content, count_text):
    assert read_content(f"id;name;count\na;Ada;{count_text}")[0].count == 1200


def test_count_is_parsed_in_scientific_notation_without_decimals(read_content):
    assert read_content("id,name,count\na,Ada,3E+02")[0].count == 300


def test_qualified_name_gets_an_unqualified_alias(read_content):
    assert read_content("id,name\n1,Bank <Möbel>\n")[0].aliases == ("Bank",)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",B,,", "The id is empty"),
        ("2,,,", "The name is empty"),
        ("1,B,,", "also on line 2"),
        ("1.18E+11,B,,", "rounded the id"),
        ("2,B,4.6,", "drops leading zeros"),
        ("2,B,,-1", "The count is '-1'"),
        ("2,B,,1.5", "The count is '1.5'"),
        ('2,"B,,', "quote is not closed"),
    ],
)
def test_invalid_row_is_rejected_with_its_line_number(read_content, row, message):
    with pytest.raises(InputError, match=f"entities.csv, line 3: .*{message}"):
        read_content(f"id,name,ddc,count\n1,A,,\n{row}\n")


def test_extra_columns_are_reported_as_stored_and_private(read_content, caplog):
    read_content("id,name,alias,Shelf,empty\n1,Ada,,,\n2,Bob,Bobby,B,\n")
    assert "these columns are stored" in caplog.text
    assert "private unless named with `public_columns`: 'alias' (did you mean 'aliases'?), 'Shelf'. " in caplog.text


def test_a_space_in_a_column_name_matches_an_underscore(read_content):
    (record,) = read_content("ID,Name,Former IDs,Name of spouse\n1,Ada,a|b,William\n")
    assert (record.former_ids, record.labels, record.columns) == (("a", "b"), (), (("Name of spouse", "William"),))


def test_an_annif_label_column_may_have_a_region(read_content):
    records = read_content("uri,label_pt-BR,label_en\nhttp://example.org/1,ônibus,bus\nhttp://example.org/2,trem,\n")
    assert [(record.name, record.labels) for record in records] == [("bus", (("pt", "ônibus"),)), ("trem", ())]


def test_record_has_its_source_location_and_absent_fields(read_content):
    (record,) = read_content("id,name,aliases,url,type,count\n\n1,Ada,,,,\n")
    assert record.source_location.endswith("entities.csv, line 3")
    assert record.absent_fields == {"description", "ddc", "former_ids", "match", "broader", "related"}


def test_labels_relations_and_extra_columns_are_merged_individually(read_content):
    (original,) = read_content("id,name,name_en,Aliases_FR,broader,Shelf,room\n1,Mond,Moon,Lune|Séléné,7|8,A 1,3\n")
    (update,) = read_content("id,name,name_en,room\n1,Mond,Luna,\n")
    assert original.labels == (("en", "Moon"), ("fr", "Lune"), ("fr", "Séléné"))
    merged = update.merge_over(EntityRecord.from_json(original.to_json()))
    assert merged.labels == (("fr", "Lune"), ("fr", "Séléné"), ("en", "Luna"))
    assert (merged.broader, merged.columns) == (("7", "8"), (("Shelf", "A 1"), ("room", "")))


def test_a_file_without_entities_is_an_error(read_content):
    with pytest.raises(InputError, match="no entities"):
        read_content("id,name\n")


def test_real_gnd_subject_table(data):
    records = {record.id: record for record in read_entities(data / "ddc" / "gnd-subjects.csv.xz")}
    assert len(records) == 33_320
    assert (records["4035964-5"].name, records["4035964-5"].ddc) == ("Literatur", ("800", "398.2"))
