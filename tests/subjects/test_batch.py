import csv
import json
from functools import partial
from pathlib import Path

import pymarc
import pytest

from tests.support import dewey, headings
from tests.support.kbs import build_kb
from topiclink.ddc import batch as ddc_batch
from topiclink.ddc.model.training import train_classifier
from topiclink.errors import DataLossError, InputError
from topiclink.formats.marc.files import read_marc
from topiclink.kb.kb import KB
from topiclink.kb.references import get_referenced_entities
from topiclink.review.merging import merge_review
from topiclink.subjects.batch import SuggestionOptions, read_items, suggest_items
from topiclink.subjects.training import train as train_subjects

CASES = Path(__file__).with_name("cases")


def suggest_for_file(kb, model, source, **outputs):
    return list(suggest_items(read_items(source), SuggestionOptions(kb, model), source=source, workers=1, **outputs))


def read_sheet(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def fill_sheet(sheet, **cells):
    rows = read_sheet(sheet)
    with sheet.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([{**rows[0], **cells}, *({**row, **cells}.values() for row in rows)])


def test_a_stream_on_two_workers_keeps_order_and_fields_and_reports_a_bad_line(cli, kb, model):
    records = headings.make_indexed_records(600, seed=1)
    lines = [json.dumps({"id": record.id, "text": record.text, "subjects": ["old"]}) for record in records]
    arguments = "--kb", kb, "--model", model, "--workers", 2, "--top", 1
    stdout = cli("subjects", "suggest", *arguments, input="\n".join([*lines, "{broken"]), status=1).stdout
    *results, failure = map(json.loads, stdout.splitlines())
    assert "line 601" in failure["error"]
    assert [row["id"] for row in results] == [record.id for record in records]
    assert all(row["subjects"][0]["id"] in record.categories for row, record in zip(results, records, strict=True))
    assert (list(results[0]["subjects"][0]), results[0]["input_subjects"]) == (["id", "title", "score"], ["old"])


def test_an_annif_corpus_is_accepted_as_input(kb, model, tmp_path):
    (tmp_path / "a.tsv").write_text("prime integers\t<urn:1>\nbaking dough\t<urn:2>\n")
    actual = [
        (record.id, subjects[0].entity.title) for record, subjects in suggest_for_file(kb, model, tmp_path / "a.tsv")
    ]
    assert actual == [(1, "Zahlentheorie"), (2, "Kochen")]


def test_one_sheet_decides_a_records_numbers_and_headings(kb, model, tmp_path):
    records = (
        dewey.make_marc_record("sure", "prime integers and congruence theorem"),
        dewey.make_marc_record("open", "Zzz"),
    )
    source, sheet = dewey.write_iso2709(tmp_path / "in.mrc", *records), tmp_path / "unsure.csv"
    numbered, indexed, final = (tmp_path / f"{name}.mrc" for name in ("numbered", "indexed", "final"))
    train_classifier(dewey.make_records(), tmp_path / "dewey")
    options = ddc_batch.ClassificationOptions(tmp_path / "dewey")
    list(ddc_batch.classify_items(read_items(source), options, source=source, marc=numbered, review=sheet, workers=1))
    suggest_for_file(kb, model, numbered, marc=indexed, review=sheet)
    (row,) = read_sheet(sheet)
    assert row["id"] == "open" and row["first"] and row["headings"] == ""

    fill_sheet(sheet, decision="523.4; 627.9", headings="Leuchtturm; (DE-588)4046212-2")
    with pytest.raises(InputError, match="--kb"):
        list(merge_review(sheet, indexed, marc=final))
    list(merge_review(sheet, indexed, marc=final, lookup=partial(get_referenced_entities, KB.open(kb))))
    values = [
        [field["a"] for field in record.get_fields("082", "083", "650")]
        for record in pymarc.MARCReader(final.read_bytes())
    ]
    assert values == [["512", "Zahlentheorie"], ["523.4", "627.9", "Leuchtturm", "Planet"]]

    with pytest.raises(DataLossError, match="the decisions on 1 record"):
        suggest_for_file(kb, model, source, marc=final)
    suggest_for_file(kb, model, final, review=tmp_path / "again.csv")
    assert read_sheet(tmp_path / "again.csv") == []


def test_decisions_merge_into_json_and_an_unknown_heading_stops_the_merge(kb, tmp_path):
    results = headings.write_jsonl(tmp_path / "a.jsonl", [{"id": 1, "title": "Zzz", "subjects": []}])
    sheet = tmp_path / "a.csv"
    lookup = partial(get_referenced_entities, KB.open(kb))
    suggest_for_file(kb, None, results, review=sheet)
    fill_sheet(sheet, headings="Kochen")
    (merged,) = merge_review(sheet, results, lookup=lookup)
    assert (merged["headings"], merged["subjects"]) == (
        "4031445-5",
        [{"id": "4031445-5", "title": "Kochen", "score": 1}],
    )
    fill_sheet(sheet, headings="Kochn")
    with pytest.raises(InputError, match="line 2: 'Kochn' names no heading"):
        list(merge_review(sheet, results, lookup=lookup))


@pytest.fixture(scope="module")
def review_kb(tmp_path_factory):
    directory = tmp_path_factory.mktemp("review")
    build_kb(directory, CASES / "review-vocab.csv", language="de", vectors=False)
    train_classifier(dewey.make_records(), directory / "dewey")
    return directory / "kb"


def classify_file(review_kb, source, **outputs):
    options = ddc_batch.ClassificationOptions(review_kb.parent / "dewey")
    list(ddc_batch.classify_items(read_items(source), options, source=source, workers=1, **outputs))


def merge_into_marc(kb, sheet, source, target):
    list(merge_review(sheet, source, marc=target, lookup=partial(get_referenced_entities, KB.open(kb))))


def get_values(path, *tags):
    return [field["a"] for record in read_marc(path) for field in record.fields if field.tag in tags]


@pytest.mark.parametrize(
    ("is_shown", "answer", "expected"),
    [
        (True, "Demonstration", ["Demonstration"]),
        (True, "assigned; Demonstration", ["Studentenbewegung", "Demonstration"]),
        (True, "none", []),
        (False, "Demonstration", ["Studentenbewegung", "Demonstration"]),
        (False, "none", ["Studentenbewegung"]),
    ],
)
def test_only_an_assigned_heading_that_the_sheet_shows_is_rejected(review_kb, tmp_path, is_shown, answer, expected):
    sheet, numbered, indexed, final = (tmp_path / name for name in ("a.csv", "b.xml", "c.xml", "d.xml"))
    classify_file(review_kb, CASES / "review-record.xml", marc=numbered, review=sheet)
    suggest_for_file(review_kb, None, numbered, marc=indexed, review=sheet if is_shown else None)
    assert get_values(indexed, "650") == ["Studentenbewegung"]
    (row,) = read_sheet(sheet)
    assert row.get("assigned_headings", "").startswith("Studentenbewegung [s2] (") == is_shown
    fill_sheet(sheet, headings=answer)
    merge_into_marc(review_kb, sheet, indexed, final)
    assert get_values(final, "650") == expected


@pytest.mark.parametrize(("answer", "expected"), [("512", ["512"]), ("assigned; 512", ["523", "512"]), ("none", [])])
def test_the_sheet_for_headings_shows_an_assigned_number(review_kb, tmp_path, answer, expected):
    source = dewey.write_iso2709(tmp_path / "in.mrc", dewey.make_marc_record("1", "Planets, moons and comet"))
    sheet, numbered, final = (tmp_path / name for name in ("a.csv", "b.mrc", "c.mrc"))
    classify_file(review_kb, source, marc=numbered, review=sheet)
    suggest_for_file(review_kb, None, numbered, review=sheet)
    assert read_sheet(sheet)[0]["assigned_number"].startswith("523 (")
    fill_sheet(sheet, decision=answer)
    merge_into_marc(review_kb, sheet, numbered, final)
    assert get_values(final, "082", "083") == expected


def test_the_decision_none_is_recorded_and_does_not_return_to_a_sheet(review_kb, tmp_path):
    sheet, next_sheet, final, numbered = (tmp_path / name for name in ("a.csv", "b.csv", "c.mrc", "d.mrc"))
    suggest_for_file(review_kb, None, CASES / "none.mrc", review=sheet)
    assert len(read_sheet(sheet)) == 2
    fill_sheet(sheet, headings="none")
    for _ in range(2):
        merge_into_marc(review_kb, sheet, CASES / "none.mrc", final)
    classify_file(review_kb, final, marc=numbered)
    suggest_for_file(review_kb, None, numbered, review=next_sheet)
    assert read_sheet(next_sheet) == []
    with pytest.raises(DataLossError, match="the decisions on 2 records"):
        suggest_for_file(review_kb, None, CASES / "none.mrc", marc=final)

    fill_sheet(sheet, headings="Demonstration")
    merge_into_marc(review_kb, sheet, final, tmp_path / "revised.mrc")
    assert get_values(tmp_path / "revised.mrc", "650", "883") == ["Demonstration", "topiclink review s3"] * 2


def test_the_choice_of_a_heading_that_the_record_has_is_recorded(review_kb, tmp_path):
    record = dewey.make_marc_record("1", "Zzz", dewey.make_field("650", " 7", "aDemonstration"))
    source, sheet, final = dewey.write_iso2709(tmp_path / "in.mrc", record), tmp_path / "a.csv", tmp_path / "final.mrc"
    suggest_for_file(review_kb, None, source, review=sheet)
    fill_sheet(sheet, headings="Demonstration")
    merge_into_marc(review_kb, sheet, source, final)
    suggest_for_file(review_kb, None, final, review=tmp_path / "again.csv")
    assert (get_values(final, "650"), read_sheet(tmp_path / "again.csv")) == (["Demonstration"], [])


def test_a_merge_into_json_keeps_subjects_that_are_no_suggestions(review_kb, tmp_path):
    results = headings.write_jsonl(tmp_path / "a.jsonl", [{"id": 1, "title": "Zzz", "subjects": ["Protest"]}])
    suggest_for_file(review_kb, None, results, review=tmp_path / "a.csv")
    fill_sheet(tmp_path / "a.csv", headings="none")
    (merged,) = merge_review(tmp_path / "a.csv", results)
    assert (merged["headings"], merged["subjects"], merged["input_subjects"]) == ("none", [], ["Protest"])


def test_training_on_fewer_records_replaces_a_model_only_with_overwrite(kb, tmp_path):
    for _ in range(2):
        train_subjects(headings.make_indexed_records(60), kb, tmp_path)
    with pytest.raises(DataLossError, match="drop 63 of the model's 70 training examples, for 7 headings"):
        train_subjects(headings.make_indexed_records(6), kb, tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["records"] == 60
    train_subjects(headings.make_indexed_records(6), kb, tmp_path, overwrite=True)
    assert json.loads((tmp_path / "model.json").read_text())["records"] == 6
