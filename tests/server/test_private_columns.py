"""An entity file's extra columns reach HTTP clients only if the user has made them public."""

import json

import pytest

from tests.support.kbs import build_kb, write_entities
from tests.support.server import serve_kb
from topiclink.errors import InputError
from topiclink.indexer.operations import add
from topiclink.kb.kb import KB

COLUMNS = ("id", "name", "description", "Office", "salary", "home_address")
STAFF = [("p1", "Anna Lindqvist", "Head of the map collection", "North wing", "71000", "12 Secret Lane")]
EXTRA_VALUES = {"North wing", "71000", "12 Secret Lane"}


@pytest.fixture
def staff_file(tmp_path):
    return write_entities(tmp_path / "staff.csv", STAFF, COLUMNS)


def fetch_exposed_data(kb):
    """Return the extra values in any response about the entity, and the extra columns that the server offers."""
    extend = {"ids": ["p1"], "properties": [{"id": name} for name in (*COLUMNS, "office")]}
    with serve_kb(kb) as client:
        proposal_path = client.get("/reconcile").json()["extend"]["propose_properties"]["service_path"]
        proposal = client.get(f"/reconcile{proposal_path}")
        responses = [
            client.post("/reconcile", data={"extend": json.dumps(extend)}),
            client.post("/reconcile", data={"queries": json.dumps({"q": {"query": "Anna Lindqvist"}})}),
            client.get("/reconcile/preview", params={"id": "p1"}),
            client.get("/search", params={"query": "Anna Lindqvist"}),
            client.post("/link", json={"text": "Anna Lindqvist keeps the maps."}, params={"top": 3}),
        ]
    assert [response.status_code for response in responses] == [200] * len(responses)
    values = {value for value in EXTRA_VALUES if any(value in response.text for response in responses)}
    return values, {column["id"] for column in proposal.json()["properties"]} & set(COLUMNS[3:])


def test_extra_columns_are_stored_but_not_served(tmp_path, staff_file):
    kb = build_kb(tmp_path, staff_file, vectors=False).kb
    assert {value for _, value in kb.get_records([0])[0].columns} == EXTRA_VALUES
    assert fetch_exposed_data(tmp_path / "kb") == (set(), set())


def test_public_column_is_served_until_it_is_made_private(tmp_path, staff_file, cli):
    kb = tmp_path / "kb"
    cli("index", staff_file, "--public-column", "OFFICE", "--no-vectors", "--kb", kb)
    build_kb(tmp_path, staff_file)
    assert fetch_exposed_data(kb) == ({"North wing"}, {"Office"})
    cli("add", "--public-column", "salary", "--private-column", "office", "--kb", kb)
    assert fetch_exposed_data(kb) == ({"71000"}, {"salary"})
    assert build_kb(tmp_path, staff_file, public_columns=["office"]).kb.public_columns == ["office"]
    assert build_kb(tmp_path, staff_file, reset_options=True).kb.public_columns == []


def test_add_accepts_a_public_column_and_rejects_a_misspelt_one(tmp_path, staff_file):
    build_kb(tmp_path, write_entities(tmp_path / "cities.csv", [("c1", "Oslo")]), vectors=False)
    with pytest.raises(InputError, match=r"no extra column 'ofice'.* 'home_address', 'office', 'salary'"):
        add(staff_file, tmp_path / "kb", public_columns="ofice")
    assert KB.open(tmp_path / "kb").resolve(["p1"]) == [None]
    add(staff_file, tmp_path / "kb", public_columns="office")
    assert fetch_exposed_data(tmp_path / "kb") == ({"North wing"}, {"Office"})
