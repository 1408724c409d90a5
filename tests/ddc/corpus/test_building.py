import bz2
import csv
import json
import lzma
import re
from collections import defaultdict

import pytest

from tests.support import smallwiki
from tests.support.sparql import serve_endpoint
from tests.support.wiki import write_dump
from topiclink.ddc.corpus.building import build_corpus, expand_corpus
from topiclink.ddc.corpus.expansion import CorpusExpander
from topiclink.errors import DataLossError, InputError


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_labels(path):
    return {record["title"]: record["ddc"] for record in read_jsonl(path) if record["ddc"]}


@pytest.fixture
def sources(tmp_path):
    return [write(tmp_path) for write in (smallwiki.write_export, smallwiki.write_wikidata_json, smallwiki.write_gnd)]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "corpus.jsonl"


@pytest.mark.parametrize("wikidata", [smallwiki.write_wikidata_json, smallwiki.write_wikidata_triples])
@pytest.mark.parametrize(
    "gnd", [smallwiki.write_crisscross, smallwiki.write_gnd, lambda directory: smallwiki.write_gnd(directory, "g.ttl")]
)
def test_all_source_formats_give_the_same_labels(tmp_path, output, wikidata, gnd):
    build_corpus([wikidata(tmp_path), smallwiki.write_export(tmp_path), gnd(tmp_path)], output)
    assert read_labels(output) == smallwiki.LABELS


def test_the_command_reads_an_endpoint_and_reports_by_class(tmp_path, output, cli):
    with serve_endpoint(smallwiki.write_wikidata_triples(tmp_path), smallwiki.write_gnd(tmp_path)) as url:
        result = cli("ddc", "corpus", smallwiki.write_export(tmp_path), url, "--output", output)
    assert read_labels(output) == smallwiki.LABELS
    rows = {row["range"]: (row["kept"], row["dropped"]) for row in map(json.loads, result.stdout.splitlines())}
    assert (rows["520-529"], rows["510-519"], len(rows)) == ((2, 0), (0, 1), 7)
    assert "1 × notation: an auxiliary" in result.stderr
    assert "1 × item: no article" in result.stderr


def test_gnd_ids_in_the_wikitext_need_no_wikidata(tmp_path, output):
    build_corpus([smallwiki.write_export(tmp_path), smallwiki.write_crisscross(tmp_path)], output)
    assert [(record["id"], record["ddc"]) for record in read_jsonl(output)] == [("Eisen", ["546.621", "669.1"])]


@pytest.mark.parametrize(
    ("options", "expected_numbers"),
    [
        ({"level": 1}, ["500-599", "600-699"]),
        ({"level": 2}, ["540", "660"]),
        ({"level": 3}, ["546", "669"]),
        ({"min_degree": 3}, ["546.621"]),
        ({"min_degree": 4}, None),
    ],
)
def test_levels_and_degrees(sources, output, options, expected_numbers):
    report = build_corpus(sources, output, **options)
    assert read_labels(output).get("Eisen") == expected_numbers
    assert report.totals["dropped"] == (1 if expected_numbers else 2)


def test_labels_transfer_by_qid_and_the_test_split_is_shared_by_languages(tmp_path, sources, output):
    test, expanded, english, english_test = (tmp_path / f"{name}.jsonl" for name in ("test", "more", "en", "en-test"))
    build_corpus(sources, output, test=test, test_share=0.5, unlabelled=True)
    held_out = {record["id"] for record in read_jsonl(test)}
    assert 0 < len(held_out) < 4
    assert read_labels(output) | read_labels(test) == smallwiki.LABELS
    expand_corpus([output], expanded, CorpusExpander(method="simple"))
    assert not held_out & {record["id"] for record in read_jsonl(expanded)}

    export = write_dump(tmp_path / "enwiki.xml", {f"Page {number}": f"Text {number}." for number in range(1, 13)})
    rows = [(number, "wikibase_item", f"Q{number}") for number in range(1, 13)]
    properties = smallwiki.write_table(tmp_path, "page_props", "pp_page pp_propname pp_value", rows)
    build_corpus([export, properties, expanded, test], english, test=english_test, test_share=0.5)
    assert {record["id"] for record in read_jsonl(english_test)} == held_out
    german = [(record["id"], record["ddc"], record.get("origin")) for record in read_jsonl(expanded) if record["ddc"]]
    assert [(record["id"], record["ddc"], record.get("origin")) for record in read_jsonl(english)] == german
    assert any(origin for *_, origin in german)


@pytest.mark.parametrize("graph", ["old", "new", "export"])
def test_the_commands_label_the_small_wiki(tmp_path, sources, output, cli, graph):
    files = sources[:1] if graph == "export" else smallwiki.write_tables(tmp_path, graph)
    build_corpus([*sources, *files], output, unlabelled=True)
    options = ["--method", "heuristic", "--mapping", "de", "--subcategories", "all", "--threshold", "0.5"]
    expanded = tmp_path / "more.jsonl"
    result = cli("ddc", "expand", output, "--output", expanded, *options, *(f"--graph={path}" for path in files))
    added = {"Erde": "520", "Jupiter": "520", "Sternkunde": "520", "Zinn": "540", "Die Planeten": "780"}
    added |= {"Euskara": "490", "Cockney": "420"}
    assert read_labels(expanded) == smallwiki.LABELS | {title: [number] for title, number in added.items()}
    assert "1 links dropped" in result.stderr
    assert "4 known, 1 unlabelled, 7 added" in result.stderr


def test_expansion_keeps_all_fields_and_excludes_test_records(tmp_path, output):
    catalogue, test = tmp_path / "catalogue.csv", tmp_path / "test.csv"
    catalogue.write_text(
        "id;title;ddc;categories;shelf\n1;Sterne;523.8;Stern;A\n2;Sonnen;;Stern;B\n3;Opern;782.1;Oper;C\n4;Arien;;Oper;D\n"
    )
    test.write_text("id,title,ddc\n1,OPERN,782.1\n")
    report = expand_corpus([catalogue], output, CorpusExpander(method="heuristic"), tests=[test])
    actual = [(record["id"], record["ddc"], record["shelf"], record.get("origin")) for record in read_jsonl(output)]
    assert actual == [("1", ["523.8"], "A", None), ("2", ["520"], "B", "categories"), ("4", [], "D", None)]
    assert report.totals["test"] == 1


def test_errors_leave_the_output_unchanged(tmp_path, sources, output):
    build_corpus(sources, output)
    original = output.read_bytes()
    english = write_dump(tmp_path / "enwiki.xml", {"A": "a"})
    for invalid_sources, message in [
        (sources[1:], "articles are missing"),
        (sources[:1], "No article"),
        ([*sources, english], "one wiki"),
    ]:
        with pytest.raises(InputError, match=message):
            build_corpus(invalid_sources, output)
    with pytest.raises(InputError, match="another name"):
        build_corpus(sources, output, test=output)
    with pytest.raises(InputError, match="also an input"):
        expand_corpus([output], output, CorpusExpander())
    with pytest.raises(InputError, match="JSON Lines"):
        build_corpus(sources, tmp_path / "corpus.csv")
    assert output.read_bytes() == original


def test_a_failed_endpoint_gives_status_1_and_the_numbers_of_the_other_sources(sources, output, cli):
    with serve_endpoint(tamper=lambda _: (400, b"Query is too long")) as url:
        for _ in range(2):
            result = cli("ddc", "corpus", *sources, url, "--output", output, status=1)
            assert "Query is too long" in result.stderr and "An endpoint failed" in result.stderr
            assert read_labels(output) == smallwiki.LABELS


def test_a_corpus_with_fewer_numbers_is_saved_beside_the_existing_one(tmp_path, sources, output):
    build_corpus(sources, output)
    original = output.read_bytes()
    with pytest.raises(
        DataLossError, match=r"2 records that .*\(Venus, Eisen\).*`overwrite`.*saved as .*corpus.new.jsonl"
    ):
        build_corpus(sources, output, min_degree=3)
    assert output.read_bytes() == original
    assert read_labels(tmp_path / "corpus.new.jsonl")["Eisen"] == ["546.621"]
    build_corpus(sources, output, min_degree=3, overwrite=True)
    assert read_labels(output)["Eisen"] == ["546.621"]


def test_records_may_move_between_the_corpus_and_its_test_file(tmp_path, sources, output):
    for test_share in (0, 0.5, 1):
        build_corpus(sources, output, test=tmp_path / "test.jsonl", test_share=test_share)
    assert (read_labels(output), read_labels(tmp_path / "test.jsonl")) == ({}, smallwiki.LABELS)


def test_a_file_of_the_user_is_refused_before_an_endpoint_is_queried(sources, output):
    output.write_text('{"title": "Sterne", "ddc": "523.8"}\n')
    responses = []
    with (
        serve_endpoint(tamper=lambda body: responses.append(body) or (200, body)) as url,
        pytest.raises(DataLossError, match="36 bytes that is not a corpus"),
    ):
        build_corpus([*sources, url], output)
    assert not responses


@pytest.mark.parametrize(
    ("old", "new"), [('"Opern"', '"Arien"'), ('"ddc": []', '"ddc": ["782.1"]'), ('"shelf": "C"', '"shelf": "lost"')]
)
def test_expand_can_be_repeated_but_overwrites_no_other_record_number_or_field(tmp_path, output, old, new):
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("id;title;ddc;categories;shelf\n1;Sterne;523.8;Stern;A\n2;Sonnen;;Stern;B\n3;Opern;;Oper;C\n")
    for level in (2, 1):
        expand_corpus([catalogue], output, CorpusExpander(level, "heuristic"))
    edited = output.read_text().replace(old, new)
    output.write_text(edited)
    with pytest.raises(DataLossError, match="overwrite 1 record"):
        expand_corpus([catalogue], output, CorpusExpander(method="heuristic"))
    assert output.read_text() == edited
    expand_corpus([catalogue], output, CorpusExpander(method="heuristic"), overwrite=True)
    assert new not in output.read_text()


def test_real_files_give_the_labels_of_an_independent_count(data, tmp_path, output):
    wikidata = data / "formats" / "wikidata" / "20151109-1000-entities.json.bz2"
    crisscross = data / "ddc" / "gnd-ddc-crisscross.csv.xz"
    by_gnd = defaultdict(list)
    with lzma.open(crisscross, "rt") as lines:
        for gnd, number, _ in csv.reader(lines, delimiter=";"):
            by_gnd[gnd].append(number)
    with bz2.open(wikidata) as stream:
        items = [item for item in json.load(stream) if "dewiki" in item.get("sitelinks", ())]

    def get_claim_values(item, name):
        statements = [claim for claim in (item["claims"] or {}).get(name, ()) if claim["rank"] != "deprecated"]
        return [claim["mainsnak"]["datavalue"]["value"] for claim in statements if "datavalue" in claim["mainsnak"]]

    expected = {}
    for item in items:
        notations = get_claim_values(item, "P1036") + [
            number for gnd in get_claim_values(item, "P227") for number in by_gnd[gnd]
        ]
        if numbers := {value for value in notations if re.fullmatch(r"\d{3}(\.\d+)?", value)}:
            expected[item["id"]] = numbers

    pages = {item["sitelinks"]["dewiki"]["title"]: "Ein Text." for item in items}
    build_corpus([write_dump(tmp_path / "dewiki.xml", pages, language="de"), wikidata, crisscross], output)
    assert {record["id"]: set(record["ddc"]) for record in read_jsonl(output)} == expected
    assert (len(expected), sum(map(len, expected.values()))) == (74, 140)
