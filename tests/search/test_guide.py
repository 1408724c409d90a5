"""Runs the commands of the search engineer's guide."""

import json

from tests.engines.console_requests import parse_console_requests
from tests.support.cluster import find_free_ports, index_documents
from tests.support.guides import DOCS, run_guide
from tests.support.wiki import write_dump

AIRPORT = "John F. Kennedy International Airport"
PAGES = {
    AIRPORT: f"'''{AIRPORT}''' is an airport in [[Queens]], named after [[John F. Kennedy]].",
    "John F. Kennedy": "'''John F. Kennedy''' was an American politician and president.",
    "Queens": f"'''Queens''' is a borough. Flights land at [[{AIRPORT}|Kennedy International]], or [[{AIRPORT}|JFK]].",
    "Dallas": "'''Dallas''' is a city, where the president [[John F. Kennedy|JFK]] died.",
    "Saturn": "'''Saturn''' is a planet of the Solar System, beyond [[Jupiter]].",
    "Jupiter": "'''Jupiter''' is a planet of the Solar System, larger than [[Saturn]].",
}
ARTICLES = {
    "fog": {"title": "Fog at Kennedy International", "body": "No flights landed in Queens.", "section": "travel"},
    "trip": {"body": "We flew from Dallas to Queens, and after many hours our flights ended at Kennedy International."},
    "elected": {"title": "An election", "body": "John F. Kennedy became president, and JFK stayed so."},
    "stars": {"body": "At the Larkfield Observatory, the astronomer Ines Varga watched the planet Saturn."},
    "match": {"body": "The football club Northgate Rovers won again."},
}


def test_the_search_engineers_guide(server, prefix, tmp_path):
    def read_json_lines(name):
        return list(map(json.loads, (tmp_path / name).read_text().splitlines()))

    write_dump(tmp_path / "pages-articles.xml.bz2", PAGES)
    index_documents(server, f"{prefix}-articles", ARTICLES)
    variables = {
        "ENGINE": server.url,
        "ARTICLES": f"{prefix}-articles",
        "PREFIX": prefix,
        "PORT": str(find_free_ports(1)[0]),
    }
    run_guide(DOCS / "guides" / "search-engineer.md", tmp_path, variables | {"XDG_STATE_HOME": str(tmp_path)})

    assert [hit["id"] for hit in read_json_lines("airport.jsonl")] == ["fog", "trip"]
    assert read_json_lines("airport.jsonl")[0]["snippets"][0]["html"] == "Fog at <mark>Kennedy International</mark>"
    assert [row["label"] for row in read_json_lines("facets.jsonl") if row["facet"] == "related"] == ["Queens"]
    ((_, path, body),) = parse_console_requests((tmp_path / "request.txt").read_text())
    assert [hit["_id"] for hit in server.request("POST", path, body)["hits"]["hits"]] == ["fog", "trip"]
    assert "2 linked, 3 already up to date" in (tmp_path / "relinked.txt").read_text()
    assert [hit["id"] for hit in read_json_lines("filtered.jsonl")] == ["stars"]
    assert [hit["id"] for hit in read_json_lines("served.json")[0]["hits"]] == ["new"]
    facets = {
        topic["key"][:3]: {entity["key"] for entity in topic["entities"]["buckets"]}
        for topic in read_json_lines("topics.json")[0]["aggregations"]["topics"]["buckets"]
    }
    assert (facets["520"], facets["790"]) == ({"Larkfield Observatory", "Ines Varga", "Saturn"}, {"Northgate Rovers"})
