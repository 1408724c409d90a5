import json

import pytest
from lxml import html
from pytest import approx

from tests.support.kbs import build_kb, write_entities

MARKUP = "<script>alert(1)</script>"
CITIES = [("oslo", "Oslo"), ("1", "Köln", "Cologne"), ("2", "Paris", "", 900), ("texas", "Paris, Texas", "Paris", 100)]


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cities")
    build_kb(directory, write_entities(directory / "cities.csv", CITIES, ("id", "name", "aliases", "count")))
    return directory / "kb"


@pytest.fixture
def gold_paths(tmp_path):
    """Under `prior`, the first set has five mentions: correct, outranked, no candidate, not in the KB, NIL."""

    def make_gold_line(text, **entities_by_name):
        spans = ((text.index(name), name, entity) for name, entity in entities_by_name.items())
        mentions = [{"start": start, "end": start + len(name), "gold": entity} for start, name, entity in spans]
        return json.dumps({"id": MARKUP, "text": text, "mentions": mentions}) + "\n"

    text = f"From Cologne to Paris {MARKUP} and from Kristiania to Lima with Bob."
    entities_by_name = {"Cologne": "Köln", "Paris": "texas", "Kristiania": "oslo", "Lima": MARKUP, "Bob": None}
    (tmp_path / "hard.jsonl").write_text(make_gold_line(text, **entities_by_name))
    easy = json.loads(make_gold_line("We went from Oslo to Paris.", Oslo="oslo"))
    (tmp_path / "easy.jsonl").write_text(json.dumps({**easy, "mentions": easy["mentions"] * 2}))
    return tmp_path / "hard.jsonl", tmp_path / "easy.jsonl"


def test_scores_on_gold_spans(cli, kb, gold_paths):
    summary = json.loads(cli("eval", *gold_paths, "--kb", kb, "--strategy", "prior", "--strategy", "ranker").stdout)
    prior, ranker = summary["strategies"]
    hard, easy = prior["sets"]
    expected = {"mentions": 4, "nil_mentions": 1, "accuracy": 1 / 4, "precision": 1 / 2, "mrr": 1.5 / 4, "ece": None}
    expected |= {"candidate_recall": 2 / 4, "in_kb": 3 / 4, "nil_precision": 2 / 3, "nil_recall": 1}
    assert {name: hard[name] for name in expected} == approx(expected)
    assert (easy["accuracy"], prior["mean"]["accuracy"]) == (1, 5 / 8)
    assert summary["gold"][1] == {"set": "easy", "documents": 1, "notes": {"repeated: counted once": 1}}
    assert ranker["strategy"] == "ranker"
    assert 0 <= ranker["pooled"]["ece"] <= 1
    assert summary["comparisons"][0]["mean"]["difference"] == approx(5 / 8 - ranker["mean"]["accuracy"])


def test_unannotated_link_lowers_end_to_end_precision(cli, kb, gold_paths):
    output = cli("eval", gold_paths[1], "--kb", kb, "--strategy", "prior", "--end-to-end", "--format", "table").stdout
    title, _, _, row, *_ = output.splitlines()
    assert title.startswith("Links end to end")
    assert row.split()[:6] == ["prior", "easy", "1", "50.0", "100.0", "66.7"]
    assert "repeated: counted once" in output


def test_report_is_self_contained_and_escapes_errors(cli, kb, gold_paths, tmp_path):
    strategies = "--strategy", "prior", "--strategy", "ranker"
    cli("eval", *gold_paths, "--kb", kb, *strategies, "--threshold", 1, "--report", tmp_path / "report.html")
    page = html.parse(tmp_path / "report.html")
    assert not page.xpath("//script | //*[@src or @href]")
    assert page.xpath("//svg/@aria-label") == ["Bar chart of the strategies", "Calibration plot"]
    errors = [(section.findtext("summary"), section.xpath(".//mark/text()")) for section in page.xpath("//details")]
    assert errors[:3] == [("not in KB: ", ["Lima"]), ("not a candidate: ", ["Kristiania"]), ("outranked: ", ["Paris"])]
    assert {"Cologne", "Oslo"} <= set(dict(errors[3:])["wrongly NIL: "])
    assert f"Paris {MARKUP} and" in page.xpath("//details")[0].text_content()


def test_report_never_overwrites_a_gold_file(cli, kb, gold_paths):
    original_content = gold_paths[0].read_bytes()
    assert "ends in .html" in cli("eval", "--kb", kb, "--report", *gold_paths, status=1).stderr
    assert gold_paths[0].read_bytes() == original_content


def test_report_overwrites_an_earlier_report_but_no_other_page(cli, kb, gold_paths, tmp_path):
    report = tmp_path / "index.html"
    command = "eval", gold_paths[1], "--kb", kb, "--strategy", "prior", "--report", report
    report.write_text("<h1>Home</h1>")
    assert "not a report by topiclink" in cli(*command, status=1).stderr
    assert report.read_text() == "<h1>Home</h1>"
    cli(*command, "--overwrite")
    cli(*command)
    assert "topiclink evaluation" in report.read_text()
