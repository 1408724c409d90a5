"""Reconciliation against a vocabulary with custom ids and extra columns."""

import json

import pytest

from tests.support.headings import write_jsonl
from tests.support.kbs import build_entity_kb, build_kb
from tests.support.server import serve_kb
from topiclink.kb.references import get_identifier_namespace, resolve_references

PLANET = "4046212-2"
ASTRONOMY = "4003311-9"
VOCABULARY = [
    {"id": PLANET, "name": "Planet", "ddc": "523.4|523.24", "broader": [ASTRONOMY, "gone"], "Shelf": ["A 1", 2]},
    {"id": ASTRONOMY, "name": "Astronomie", "name_en": "Astronomy", "Shelf": None},
]


@pytest.fixture(scope="module")
def gnd_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("gnd")
    build_kb(
        directory,
        write_jsonl(directory / "gnd.jsonl", VOCABULARY),
        language="de",
        vectors=False,
        public_columns="Shelf",
    )
    with serve_kb(directory / "kb") as client:
        yield client


def post_extension(client, ids, *properties):
    return client.post(
        "/reconcile", data={"extend": json.dumps({"ids": ids, "properties": [{"id": name} for name in properties]})}
    )


def test_manifest_has_the_identifier_namespace_and_proposes_columns(gnd_server):
    manifest = gnd_server.get("/reconcile").json()
    assert manifest["identifierSpace"] == "https://d-nb.info/gnd/"
    service = manifest["extend"]["propose_properties"]
    proposed = gnd_server.get(service["service_url"] + service["service_path"], params={"type": "any"}).json()[
        "properties"
    ]
    assert {column["id"] for column in proposed} == {"ddc", "description", "type", "url", "broader", "Shelf", "name_en"}
    assert gnd_server.get("/reconcile/suggest/property", params={"prefix": "sh"}).json()["result"][0]["id"] == "Shelf"


def test_extension_returns_columns_dewey_numbers_and_broader_terms(gnd_server):
    extension = post_extension(
        gnd_server, [PLANET, f"(DE-588){ASTRONOMY}", "unknown"], "ddc", "Shelf", "broader"
    ).json()
    assert [column["id"] for column in extension["meta"]] == ["ddc", "Shelf", "broader"]
    assert extension["rows"].pop(PLANET) == {
        "ddc": [{"str": "523.4"}, {"str": "523.24"}],
        "Shelf": [{"str": "A 1"}, {"str": "2"}],
        "broader": [{"id": ASTRONOMY, "name": "Astronomie"}, {"str": "gone"}],
    }
    assert list(extension["rows"].values()) == [{"ddc": [], "Shelf": [], "broader": []}] * 2


def test_invalid_or_oversized_extension_query_is_rejected(gnd_server):
    assert (
        post_extension(gnd_server, [PLANET] * 1001, "ddc").status_code
        == post_extension(gnd_server, [PLANET], *["ddc"] * 101).status_code
        == 413
    )
    assert gnd_server.get("/reconcile", params={"extend": '{"ids": 1}'}).status_code == 400


@pytest.mark.parametrize(
    ("cell", "is_match"),
    [(f"(DE-588){PLANET}", True), (f"http://d-nb.info/gnd/{PLANET}", True), (f"(DE-101){PLANET}", False)],
)
def test_id_matches_in_catalogue_notations(gnd_server, cell, is_match):
    result = gnd_server.post("/reconcile", data={"queries": json.dumps({"q": {"query": cell}})}).json()["q"]["result"]
    assert [candidate["id"] for candidate in result if candidate["match"]] == [PLANET] * is_match


def test_iri_vocabulary_has_a_namespace_that_resolves_local_ids(tmp_path):
    kb = build_entity_kb(
        tmp_path, [("http://ours.example/c/1", "Oars"), ("http://ours.example/c/2", "Sails")], vectors=False
    ).kb
    assert get_identifier_namespace(kb) == "http://ours.example/c/"
    rows = resolve_references(kb, ["2", "<https://ours.example/c/2>", "http://theirs.example/c/2"])
    assert rows == [*kb.resolve(["Sails"]) * 2, None]
