"""Own KBs with the shipped weights. The files are made up and model-labelled, and nothing was trained on them."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest

from tests.support.kbs import build_entity_kb, build_kb
from topiclink import Linker
from topiclink.indexer.operations import add

CASES = Path(__file__).with_name("cases")
COMPANY = list(map(json.loads, (CASES / "company-texts.jsonl").read_text(encoding="utf-8").splitlines()))
# The gold links of these company texts are checked in tests/scored/cases/custom-entities.jsonl.
SCORED_TEXT_IDS = {"16", "28", "60", "62"}


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    return cache(
        lambda name, language=None: build_kb(
            tmp_path_factory.mktemp("custom"), CASES / name, vectors=False, language=language
        )
    )


@pytest.fixture(scope="module")
def on_wiki(tmp_path_factory, demo_kb):
    directory = shutil.copytree(demo_kb, tmp_path_factory.mktemp("custom") / "kb")
    add([CASES / "company.csv"], directory)
    return Linker.open(directory)


def get_links(linker, text, prefix=""):
    mentions = linker.link(text).mentions
    return [
        (mention.text, mention.entity.id)
        for mention in mentions
        if mention.entity and mention.entity.id.startswith(prefix)
    ]


@pytest.mark.parametrize(
    "case", [case for case in COMPANY if case["id"] not in SCORED_TEXT_IDS], ids=lambda case: case["text"]
)
def test_a_companys_texts_get_their_gold_and_no_other_link(kb, case):
    gold = [(case["text"][mention["start"] : mention["end"]], mention["gold"]) for mention in case["mentions"]]
    assert get_links(kb("company.csv"), case["text"]) == gold


def test_a_companys_list_works_as_well_on_a_wiki_as_alone(kb, on_wiki):
    texts = [case["text"] for case in COMPANY]
    assert [get_links(on_wiki, text, "co:") for text in texts] == [get_links(kb("company.csv"), text) for text in texts]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("company.csv", "Mercury is the closest planet."),
        ("company.csv", "X2 Pro"),
        ("company.csv", "F# SDK"),
        ("staff.csv", "Linda Lovelace was there. So was Daniela Weber."),
        ("staff.csv", "Maria Rossi"),
        ("acronyms.csv", "He was told that all hearing aids suit his pet."),
        ("dated-names.csv", "Tomas Reed (1850-1911) wrote it."),
        ("life-dates.ttl", "Johann Strauss (1866–1939)"),
        ("german-authorities.csv", "Martin Luther King"),
        ("german-authorities.csv", "Clara Schiller"),
        ("german-authorities.csv", "Robert Koch (geb. 1986)"),
        ("german-authorities.csv", "Das Essen war kalt."),
        ("german-subjects.csv", "Die Förderung im Nahen Osten, z. B. in diesem Band. Ein Stück."),
    ],
)
def test_what_only_looks_like_an_own_entity_is_no_link(kb, name, text):
    assert get_links(kb(name), text) == []


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("company.csv", "We run dbt on k8s for the A320 and the a-320.", ["co:dbt", "co:k8s", "co:a320", "co:a320"]),
        ("namesakes13.csv", "The astronomer John Smith studies comets.", ["zz"]),
        ("acronyms.csv", "She has MS and had a CT scan.", ["c4", "c7"]),
        ("acronyms.csv", "We grew human induced pluripotent stem cells (hiPSC) and froze the hiPSC.", ["c6"] * 3),
        ("dated-names.csv", "Reed, Tomas, 1702-1768", ["p3"]),
        ("dated-names.csv", "A letter by Karl Lind (1912-1999).", ["p6"]),
        ("life-dates.ttl", "Johann Strauss (1804–1849)", ["118619098"]),
        ("german-authorities.csv", "Johann Strauss (1804–1849)", ["p4"]),
        ("german-authorities.csv", "Goethes Faust", ["p1"]),
        ("german-authorities.csv", "Berlins Museen", ["g10"]),
        ("german-authorities.csv", "des Rheins", ["g9"]),
        ("german-authorities.csv", "Im Bayerischen Wald", ["g8"]),
        ("german-authorities.csv", "Schiller schrieb Die Räuber.", ["p3"]),
        ("german-authorities.csv", "J. S. Bach", ["p20"]),
        ("german-authorities.csv", "Frankfurt a. M.", ["g1"]),
        ("german-authorities.csv", "Koeln", ["g13"]),
        ("german-subjects.csv", "Er nannte seine Forderungen.", ["1"]),
    ],
)
def test_the_forms_of_a_name_link(kb, name, text, ids):
    assert [id_ for _, id_ in get_links(kb(name), text)] == ids


def test_there_is_no_limit_on_namesakes(tmp_path):
    farmers = [(f"j{number}", "John Smith", f"Farmer in village number{number}") for number in range(200)]
    linker = build_entity_kb(
        tmp_path, [*farmers, ("zz", "John Smith", "Astronomer who studies comets with a telescope")]
    )
    assert get_links(linker, "The astronomer John Smith studies comets.") == [("John Smith", "zz")]


@pytest.mark.parametrize(
    ("language", "line", "ids"),
    [
        ("ja", 0, "toyota tokyo"),
        ("zh", 1, "huawei beijing"),
        ("zh", 2, "huawei"),
        ("ko", 3, "samsung seoul"),
        ("ru", 5, "moskva gazprom gazprom"),
        ("ar", 6, "cairo"),
        ("hi", 7, "delhi"),
        ("pl", 10, "war war"),
        ("fi", 11, "hel"),
        ("tr", 12, "ist"),
        ("de", 13, "siemens mue db mue"),
        ("de", 14, "siemens"),
    ],
)
def test_names_link_in_other_languages(kb, language, line, ids):
    text = (CASES / "languages.txt").read_text(encoding="utf-8").splitlines()[line]
    assert [id_ for _, id_ in get_links(kb("languages.csv", language), text)] == [f"co:{id_}" for id_ in ids.split()]
