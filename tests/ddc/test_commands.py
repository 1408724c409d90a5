import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pymarc
import pytest
from lxml import etree

from tests.support.dewey import WORDS, make_field, make_marc_record, make_records, write_iso2709
from tests.support.headings import write_jsonl
from topiclink.ddc.batch import ClassificationOptions, classify_items, read_items
from topiclink.errors import DataLossError
from topiclink.formats.explicit_encoding import use_encoding
from topiclink.review.merging import merge_review


def parse_jsonl_output(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def fill_sheet(sheet, decision, encoding="utf-8-sig"):
    """Decide every row, and save as a German Excel would."""
    rows = list(csv.DictReader(io.StringIO(sheet.read_text(encoding="utf-8-sig"))))
    with sheet.open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows({**row, "id": row["id"].lstrip("0"), "decision": decision} for row in reversed(rows))
    return rows


@pytest.fixture(scope="module")
def model(cli, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ddc")
    labelled = write_jsonl(
        directory / "train.jsonl", [*map(asdict, make_records()), {"text": "sonnets", "ddc": ["821", "B"]}]
    )
    result = cli("ddc", "train", labelled, "--model", directory / "model", "--language", "en")
    assert "Fewer than 10 examples for 1 sections: 821" in result.stderr
    assert "Left out 1 × notation: a letter code" in result.stderr
    return directory / "model"


def test_custom_captions_replace_the_labels(cli, model, tmp_path):
    (tmp_path / "captions.csv").write_text("ddc,label\n520,Sky\n")
    options = ["--level", 2, "--top", 2, "--captions", tmp_path / "captions.csv"]
    [result] = parse_jsonl_output(cli("ddc", "classify", "The moons of Saturn", "--model", model, *options))
    assert len(result["topics"]) == 2
    assert result["topics"][0].items() >= {"ddc": "520", "range": "520-529", "label": "Sky"}.items()


def test_a_stream_keeps_order_ids_and_fields_on_two_workers_and_reports_a_bad_line(cli, model):
    records = make_records(1100, seed=1)
    rows = [json.dumps({"key": record.id, "body": record.text, "year": index}) for index, record in enumerate(records)]
    rows.insert(600, "{broken")
    options = ["--text-field", "body", "--id-field", "key", "--workers", 2, "--level", 2]
    result = cli("ddc", "classify", "--model", model, *options, input="\n".join(rows), status=1)
    results = parse_jsonl_output(result)
    assert "stdin, line 601" in results.pop(600)["error"] and "line 601" in result.stderr
    expected = [(record.id, index, record.ddc[0][:2] + "0") for index, record in enumerate(records)]
    assert [(row["id"], row["year"], row["topics"][0]["ddc"]) for row in results] == expected


def test_csv_output_escapes_formulas(cli, model, tmp_path):
    (tmp_path / "in.csv").write_text("ID;Title;shelf\n007;Jupiter, its moons and orbit;=1+1\n008;Zzz;b\n")
    output = cli("ddc", "classify", "--input", tmp_path / "in.csv", "--model", model, "--format", "csv").stdout
    rows = csv.DictReader(io.StringIO(output.lstrip("\ufeff")))
    assert [(row["id"], row["shelf"], row["topic1_ddc"]) for row in rows] == [("007", "'=1+1", "523"), ("008", "b", "")]


def test_a_field_that_appears_late_is_kept_in_a_table(cli, model):
    input_text = '{"text": "orbit"}\n{"title": "oven", "year": 1999}\n'
    output = cli("ddc", "classify", "--model", model, "--format", "csv", input=input_text).stdout
    assert json.loads(list(csv.DictReader(io.StringIO(output)))[1]["other_fields"]) == {"title": "oven", "year": 1999}


def test_marc_in_a_directory_of_texts_is_read_as_marc(cli, model, tmp_path):
    (tmp_path / "a.txt").write_text("Baking recipes for dough and sauce")
    write_iso2709(tmp_path / "b.mrc", make_marc_record("1", "Planets, moons and comet"))
    result = cli("ddc", "classify", "--input", tmp_path, "--model", model, "--format", "table")
    assert "a.txt" in result.stdout and "641" in result.stdout
    assert "Planets" in result.stdout and "523" in result.stdout


def test_a_missing_model_is_reported_with_the_training_command(cli, tmp_path):
    assert "ddc train" in cli("ddc", "classify", "x", "--model", tmp_path, status=1).stderr


def test_eval_reports_each_level_and_draws_the_confusions(cli, model, tmp_path):
    labelled = write_jsonl(tmp_path / "dev.jsonl", map(asdict, make_records(60, seed=2)))
    result = cli("ddc", "eval", labelled, "--model", model, "--plot", tmp_path / "plot.svg")
    rows = parse_jsonl_output(result)
    assert [(row["level"], row["records"]) for row in rows] == [(1, 60), (2, 60), (3, 50), ("sure", 60)]
    assert (rows[1]["p_at_1"], rows[1]["untested"]) == (1, ["820-829"])
    assert "000 as 000: 20 of 20" in [element.text for element in etree.parse(tmp_path / "plot.svg").iter("{*}title")]


def read_with_pymarc(path):
    xml_records = pymarc.parse_xml_to_array(str(path), strict=True) if path.suffix == ".xml" else None
    return xml_records or list(pymarc.MARCReader(path.read_bytes()))


def split_generated_fields(record):
    """Return the numbers that topiclink wrote, and the leader and all other fields."""
    links = {field["8"] for field in record.get_fields("883") if field.get("a", "").startswith("topiclink")}
    generated = [field for field in record.fields if not field.control_field and field.get("8") in links]
    other_fields = [str(field) for field in record.fields if field not in generated]
    return [field["a"] for field in generated if field.tag != "883"], [
        record.leader[5:12],
        record.leader[17:],
        *other_fields,
    ]


def check_round_trip(cli, model, source, directory, *options):
    options = ("--always", "--level", 2, *options)
    once, twice, final = (directory / f"{name}{source.suffix}" for name in ("once", "twice", "final"))
    sheet = directory / "unsure.csv"
    cli("ddc", "classify", "--input", source, "--model", model, "--marc", once, *options)
    cli("ddc", "classify", "--input", once, "--model", model, "--marc", twice, "--review", sheet, *options)
    sheet_rows = fill_sheet(sheet, "004.6")
    cli("ddc", "review", sheet, "--input", twice, "--marc", final)
    original, *results = (
        [split_generated_fields(record) for record in read_with_pymarc(path)] for path in (source, once, twice, final)
    )
    assert results[0] == results[1]
    assert [other_fields for _, other_fields in results[2]] == [other_fields for _, other_fields in original]
    assert [generated for generated, _ in results[2]] == [generated or ["004.6"] for generated, _ in results[0]]
    assert 0 < len(sheet_rows) == sum(not generated for generated, _ in results[0]) < len(original)
    return sheet_rows


def test_marc_goes_through_classify_and_review(cli, model, tmp_path):
    confident_record = make_marc_record("0001", "Planets, moons and comet", make_field("082", "04", "a611"))
    source = write_iso2709(
        tmp_path / "in.mrc", confident_record, make_marc_record("0002", "=Zzz"), make_marc_record("0002", "=Zzz")
    )
    row = check_round_trip(cli, model, source, tmp_path)[0]
    assert (row["id"], row["title"], row["decision"]) == ("0002", "'=Zzz", "")
    assert len({row["first"], row["second"], row["third"], ""}) == 4


@pytest.mark.parametrize("name", ["dnb_datadump.xml", "loc_BooksAll.2014.part01-0001.mrc"])
def test_real_marc_keeps_every_other_field(cli, model, data, tmp_path, name):
    check_round_trip(cli, model, data / "formats" / "marc" / name, tmp_path, "--threshold", 0.55)


def test_only_informative_numbers_are_written_and_the_sheet_describes_the_record(model, tmp_path):
    description_fields = (
        make_field("100", "1 ", "aKepler, Johannes,"),
        make_field("520", "  ", "aOn the orbit of planets."),
    )
    records = [
        make_marc_record("new", "Planets, moons and comet"),
        make_marc_record("agrees", "Planets, moons and comet", make_field("082", "04", "a523.45")),
        make_marc_record("differs", "Planets, moons and comet", make_field("082", "04", "a611"), *description_fields),
        make_marc_record("class", "planets orbit prime divisor moons theorem"),
    ]
    results = classify_file(
        model, write_iso2709(tmp_path / "in.mrc", *records), marc=tmp_path / "a.mrc", review=tmp_path / "a.csv"
    )
    assert results[-1][1][0].prefix == "5"
    assert [split_generated_fields(record)[0] for record in read_with_pymarc(tmp_path / "a.mrc")] == [
        ["523"],
        [],
        [],
        [],
    ]
    conflicting_row, class_row = fill_sheet(tmp_path / "a.csv", "")
    shown = conflicting_row["author"], conflicting_row["abstract"], conflicting_row["existing_numbers"], class_row["id"]
    assert shown == ("Kepler, Johannes", "On the orbit of planets.", "611", "class")
    keywords = re.fullmatch(r"523 .*: (\w+), (\w+), (\w+) \(\d+%\)", conflicting_row["first"]).groups()
    assert set(keywords) <= set(WORDS["523.4"].split())


@pytest.fixture
def reviewed_files(model, tmp_path):
    """Two uncertain records, of which the first is decided in a sheet saved as Windows-1252."""
    source = write_iso2709(tmp_path / "in.mrc", make_marc_record("1", "Zzz über Köln"), make_marc_record("2", "Yyy"))
    sheet, final = tmp_path / "unsure.csv", tmp_path / "final.mrc"
    classify_file(model, source, review=sheet)
    fill_sheet(sheet, "004.6", "cp1252")
    header, _, first = sheet.read_bytes().splitlines(keepends=True)
    sheet.write_bytes(header + first)
    with use_encoding("cp1252"):
        assert [(row["id"], row["decision"]) for row in merge_review(sheet, source, marc=final)] == [("1", "004.6")]
        yield source, sheet, final


def classify_file(model, source, **outputs):
    return list(classify_items(read_items(source), ClassificationOptions(model), source=source, workers=1, **outputs))


def test_marc_output_replaces_neither_a_filled_sheet_nor_a_reviewed_file(model, reviewed_files):
    source, sheet, final = reviewed_files
    for target, expected in [(sheet.rename(sheet.with_suffix("")), "is not MARC 21"), (final, "decisions on 1 record")]:
        original = target.read_bytes()
        with pytest.raises(DataLossError, match=expected):
            classify_file(model, source, marc=target)
        assert target.read_bytes() == original


def test_a_merge_may_be_repeated_but_drops_no_earlier_decision(reviewed_files):
    source, sheet, final = reviewed_files
    assert len(list(merge_review(sheet, source, marc=final))) == 1
    sheet.write_text("decision,key\n")
    with pytest.raises(DataLossError, match="overwrite the decisions on 1 record"):
        list(merge_review(sheet, source, marc=final))


def test_decided_records_do_not_return_to_the_sheet(model, reviewed_files, tmp_path):
    rows = [{"id": "1", "title": "Zzz", "decision": "004.6"}, {"id": "2", "title": "Yyy", "decision": None}]
    for source in (reviewed_files[2], write_jsonl(tmp_path / "merged.jsonl", rows)):
        classify_file(model, source, review=tmp_path / "again.csv")
        assert [row["id"] for row in csv.DictReader(io.StringIO((tmp_path / "again.csv").read_text("utf-8-sig")))] == [
            "2"
        ]


def test_the_marc_file_is_complete_despite_a_damaged_record_and_a_closed_pipe(model, tmp_path):
    valid_record = make_marc_record("1", "Planets, moons and comet").as_marc()
    source, target = tmp_path / "in.mrc", tmp_path / "out.mrc"
    source.write_bytes(valid_record * 5 + valid_record[:30] + valid_record[40:] + valid_record * 5)
    command = [Path(sys.executable).with_name("topiclink"), "ddc", "classify", "--input", source, "--model", model]
    with subprocess.Popen([*command, "--marc", target], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"record 6" in process.stderr.read()
    assert process.returncode == 1
    assert (
        target.read_bytes().count(b"topiclink") == 10 and valid_record[:30] + valid_record[40:] in target.read_bytes()
    )


def test_decisions_merge_into_json_results_and_are_never_overwritten(cli, model, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": "planets orbit comet"}, {"text": "zzz", "title": "Z"}])
    sheet, results = tmp_path / "unsure.csv", tmp_path / "results.jsonl"
    results.write_text(cli("ddc", "classify", "--input", source, "--model", model, "--review", sheet).stdout)
    fill_sheet(sheet, "823/.912")
    merged = [(row["decision"], row["topics"][0]["ddc"]) for row in merge_review(sheet, results)]
    assert merged == [(None, "523"), ("823.912", "823")]
    with pytest.raises(DataLossError, match="1 row with a decision"):
        list(classify_items(read_items(source), ClassificationOptions(model), source=source, review=sheet))
    other = write_jsonl(tmp_path / "other.jsonl", [{"id": 2, "title": "Another book"}])
    assert "unsure.csv, line 2: No record" in list(merge_review(sheet, other))[-1].error


def write_marc_titles(path, *titles):
    return write_iso2709(path, *(make_marc_record(title, title) for title in titles))


def test_marc_output_replaces_another_catalogue_only_with_overwrite(cli, model, tmp_path):
    catalogue = write_marc_titles(tmp_path / "catalogue.mrc", *(f"Book {number}" for number in range(300)))
    original, source = catalogue.read_bytes(), write_marc_titles(tmp_path / "new.mrc", "Book 0", "Book 1", "Book 2")
    command = "ddc", "classify", "--input", source, "--model", model, "--marc", catalogue
    result = cli(*command, status=1)
    assert "overwrite 297 records" in result.stderr and "--overwrite" in result.stderr
    assert (result.stdout, catalogue.read_bytes()) == ("", original)
    cli(*command, "--overwrite")
    assert len(read_with_pymarc(catalogue)) == 3


def test_marc_output_with_the_same_records_is_replaced_unless_it_has_other_fields(model, tmp_path):
    title, note = "Planets, moons and comet", make_field("500", "  ", "aSigned copy")
    source, target = write_iso2709(tmp_path / "in.mrc", make_marc_record("1", title)), tmp_path / "out.mrc"
    classify_file(model, source, marc=target)
    classify_file(model, source, marc=target)
    classify_file(
        model, write_iso2709(source, make_marc_record("2", "Zzz"), make_marc_record("1", title, note)), marc=target
    )
    with pytest.raises(DataLossError, match=r"overwrite fields in 1 record .* \(1\)"):
        classify_file(
            model, write_iso2709(source, make_marc_record("2", "Zzz"), make_marc_record("1", title)), marc=target
        )
    assert b"Signed copy" in target.read_bytes()


def test_classifying_reviewed_records_can_be_repeated(model, reviewed_files, tmp_path):
    for _ in range(2):
        classify_file(model, reviewed_files[2], marc=tmp_path / "again.mrc")
    assert split_generated_fields(read_with_pymarc(tmp_path / "again.mrc")[0])[0] == ["004.6"]


def test_a_merge_does_not_replace_another_catalogue(reviewed_files, tmp_path):
    source, sheet, _ = reviewed_files
    with pytest.raises(DataLossError, match="overwrite 2 records"):
        next(merge_review(sheet, source, marc=write_marc_titles(tmp_path / "catalogue.mrc", "A", "B")))


def test_a_merge_deletes_the_number_of_an_earlier_review_only_with_overwrite(reviewed_files, tmp_path):
    (_, sheet, final), target = reviewed_files, tmp_path / "second.mrc"
    original = sheet.read_bytes()
    sheet.write_bytes(original.replace(b";004.6;", b";512;"))
    with pytest.raises(DataLossError, match="earlier review's decisions on 1 record"):
        next(merge_review(sheet, final, marc=target))
    list(merge_review(sheet, final, marc=target, overwrite=True))
    assert split_generated_fields(read_with_pymarc(target)[0])[0] == ["512"]
    sheet.write_bytes(original.replace(b";004.6;", b";004.6 512;"))
    list(merge_review(sheet, final, marc=target))
    assert split_generated_fields(read_with_pymarc(target)[0])[0] == ["004.6", "512"]


def test_the_sheet_of_another_batch_is_refused_before_any_result(cli, model, tmp_path):
    sheet = tmp_path / "unsure.csv"
    for _ in range(2):
        classify_file(model, write_marc_titles(tmp_path / "first.mrc", "Xxx", "Yyy"), review=sheet)
    original, source = sheet.read_bytes(), write_marc_titles(tmp_path / "second.mrc", "Zzz")
    command = "ddc", "classify", "--input", source, "--model", model, "--review", sheet
    result = cli(*command, status=1)
    assert "overwrite 2 rows about records that are not in the input" in result.stderr
    assert (result.stdout, sheet.read_bytes()) == ("", original)
    cli(*command, "--overwrite")
    assert [row["id"] for row in fill_sheet(sheet, "")] == ["Zzz"]


def test_the_sheet_of_other_piped_texts_with_the_same_ids_is_refused(cli, model, tmp_path):
    command = "ddc", "classify", "--model", model, "--review", tmp_path / "unsure.csv"
    for _ in range(2):
        cli(*command, input='{"text": "xxx"}\n')
    assert "1 row with text that is not in" in cli(*command, input='{"text": "yyy"}\n', status=1).stderr
    assert fill_sheet(tmp_path / "unsure.csv", "")[0]["title"] == "xxx"


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r'"key"\n(.*)', r'"key","notes"\n\1,"ask Anna"'),
        (r'("k[0-9a-f]{16}")', r'\1,"ask Anna"'),
        (r'"Zzz",""', '"Zzz","ask Anna"'),
        (r"%\)", "%) ask Anna"),
        (r"\A", "ask Anna\n"),
    ],
    ids=["new column", "no header", "author", "suggestion", "above the header"],
)
def test_a_sheet_with_a_note_is_not_overwritten(model, tmp_path, pattern, replacement):
    source, sheet = write_iso2709(tmp_path / "in.mrc", make_marc_record("1", "Zzz")), tmp_path / "unsure.csv"
    classify_file(model, source, review=sheet)
    sheet.write_text(re.sub(pattern, replacement, sheet.read_text("utf-8-sig"), count=1))
    with pytest.raises(DataLossError):
        classify_file(model, source, review=sheet)
    assert "ask Anna" in sheet.read_text()


def test_a_sheet_that_a_spreadsheet_saved_without_entries_is_replaced(model, tmp_path):
    source, sheet = (
        write_iso2709(tmp_path / "in.mrc", make_marc_record("007", "=Zzz über Köln")),
        tmp_path / "unsure.csv",
    )
    classify_file(model, source, review=sheet)
    original = sheet.read_bytes()
    fill_sheet(sheet, "")
    classify_file(model, source, review=sheet)
    assert sheet.read_bytes() == original


def test_the_decision_that_no_number_fits_is_recorded(model, tmp_path):
    source, sheet, final = (
        write_marc_titles(tmp_path / "in.mrc", "Zzz"),
        tmp_path / "unsure.csv",
        tmp_path / "final.mrc",
    )
    classify_file(model, source, review=sheet)
    fill_sheet(sheet, "None")
    assert [row["decision"] for row in merge_review(sheet, source, marc=final)] == ["none"]
    classify_file(model, final, review=tmp_path / "again.csv")
    assert "Zzz" not in (tmp_path / "again.csv").read_text()


def test_existing_topics_are_kept_as_input_topics(cli, model):
    [row] = parse_jsonl_output(
        cli("ddc", "classify", "--model", model, input='{"text": "planets orbit", "topics": ["sky"]}')
    )
    assert (row["input_topics"], row["topics"][0]["ddc"]) == (["sky"], "523")


def test_a_plot_replaces_an_earlier_plot_but_no_other_drawing(cli, model, tmp_path):
    plot, labelled = tmp_path / "plot.svg", write_jsonl(tmp_path / "dev.jsonl", map(asdict, make_records(12)))
    command = "ddc", "eval", labelled, "--model", model, "--plot", plot
    plot.write_text("<svg/>")
    assert "not a plot by topiclink" in cli(*command, status=1).stderr
    assert plot.read_text() == "<svg/>"
    cli(*command, "--overwrite")
    cli(*command)
    assert "Catalogued" in plot.read_text()
