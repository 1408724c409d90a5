"""`index --wiki`, against a local mirror."""

import json

import pytest

from tests.support.kbs import search_top_id
from tests.support.mirror import Mirror
from tests.support.sparql import serve_endpoint
from tests.support.wiki import make_sql_dump
from topiclink import Linker

FIELDS = {
    "astronomy": "A planet with moons in orbit of a star. [[Category:Planets]]",
    "music": "An opera for orchestra by a composer. [[Category:Operas]]",
}
PAGES = {
    f"{field} {number}".title(): f"Number {number}. {text} [[Oslo]]"
    for field, text in FIELDS.items()
    for number in range(30)
}
PROPS = [(number, "wikibase_item", f"Q{number}", None) for number in range(1, 62)]


@pytest.fixture
def mirror():
    with Mirror() as server:
        props = make_sql_dump("page_props", "pp_page pp_propname pp_value pp_sortkey", PROPS)
        server.add_run("simplewiki", "20260201", [PAGES, {"Oslo": "Oslo is a city."}], {"page_props": props})
        yield server


def test_one_command_gives_a_kb_with_qids_topics_and_a_model(mirror, tmp_path, cli):
    kb, labels = tmp_path / "kb", tmp_path / "labels.csv"
    labels.write_text("id,ddc\nQ61,914.821\n")
    mirror.fail("pages-articles", "drop")
    result = cli("index", "--wiki", "simplewiki", "--mirror", mirror.url, "--labels", labels, "--kb", kb)
    assert result.stderr.index("Expect a download") < result.stderr.index("Reading")
    assert search_top_id(Linker.open(kb), "Oslo", "914") == "Q61"
    classification = json.loads(cli("ddc", "classify", "The orbit of a planet", "--level", "2", "--kb", kb).stdout)
    assert classification["topics"][0]["ddc"] == "520"


def test_without_its_dewey_sources_a_partial_kb_links_and_says_how_to_add_them(mirror, tmp_path, cli):
    kb, broken_url = tmp_path / "kb", f"{mirror.url}/no-sparql-here"
    options = ["--parts", "1", "--no-vectors", "--labels", broken_url, "--workers", "1"]
    result = cli("index", "--wiki", "simplewiki", "--mirror", mirror.url, "--kb", kb, *options)
    assert f"topiclink ddc apply --kb {kb} --labels {broken_url}" in result.stderr
    assert search_top_id(Linker.open(kb), "Oslo") == "Oslo"


def test_one_endpoints_numbers_are_kept_when_another_fails(mirror, tmp_path, cli):
    kb, broken_url, items = tmp_path / "kb", f"{mirror.url}/no-sparql-here", tmp_path / "items.nt"
    items.write_text('<http://www.wikidata.org/entity/Q61> <http://www.wikidata.org/prop/direct/P1036> "914.8" .\n')
    with serve_endpoint(items) as working_url:
        options = ["--no-vectors", "--labels", f"{broken_url}?key=secret", "--labels", working_url, "--workers", "1"]
        result = cli("index", "--wiki", "simplewiki", "--mirror", mirror.url, "--kb", kb, *options)
    assert f"topiclink ddc apply --kb {kb} --labels {broken_url} --labels {working_url}" in result.stderr
    assert "secret" not in result.stderr
    assert search_top_id(Linker.open(kb), "Oslo", "914") == "Q61"


def test_a_newer_dump_deletes_only_earlier_downloads(mirror, tmp_path, cli):
    kb, labels = tmp_path / "kb", tmp_path / "labels.csv"
    labels.write_text("id,ddc\nOslo,914.821\n")
    options = ["--labels", labels, "--no-vectors", "--workers", "1", "--kb", kb]
    cli("index", "--wiki", "simplewiki", "--mirror", mirror.url, *options)
    downloads = kb / "downloads"
    replaced_dump, *earlier_downloads = sorted(downloads.glob("*/simplewiki*"))
    user_files = [
        replaced_dump,
        replaced_dump.with_name("notes.txt"),
        downloads / ".DS_Store",
        downloads / "dewiki-2020-01-01" / "dewiki.xml",
        downloads / "simplewiki-2026-03-01" / "simplewiki-20260301-pages-articles.xml.bz2",
    ]
    for path in user_files:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    props = make_sql_dump("page_props", "pp_page pp_propname pp_value pp_sortkey", PROPS)
    mirror.add_run("simplewiki", "20260301", [PAGES | {"Oslo": "A city.", "Bergen": "A port."}], {"page_props": props})
    cli("index", "--wiki", "simplewiki", "--mirror", mirror.url, *options)
    assert search_top_id(Linker.open(kb), "Bergen") == "Bergen"
    assert [path.read_text() for path in user_files] == ["mine"] * 5
    assert [path.exists() for path in earlier_downloads] == [False, False]


def test_the_mirror_gets_the_contact_and_its_password_is_not_shown(mirror, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("TOPICLINK_CONTACT", "kb@example.org")
    url = mirror.url.replace("//", "//anna:secret@")
    result = cli("index", "--wiki", "dewiki", "--mirror", url, "--kb", tmp_path / "kb", status=1)
    assert f"{mirror.url} has no complete dump" in result.stderr and "secret" not in result.stderr
    assert "kb@example.org" in mirror.requests[0].headers["User-Agent"]


def test_a_contact_is_asked_for_before_the_first_request(mirror, tmp_path, cli, monkeypatch):
    command = ["index", "--wiki", "simplewiki", "--mirror", mirror.url, "--dry-run", "--kb", tmp_path / "kb"]
    monkeypatch.delenv("TOPICLINK_CONTACT", raising=False)
    assert "TOPICLINK_CONTACT" in cli(*command).stderr.splitlines()[0]
    monkeypatch.setenv("TOPICLINK_CONTACT", "kb@example.org")
    assert "TOPICLINK_CONTACT" not in cli(*command).stderr


def test_a_dry_run_downloads_and_writes_nothing(mirror, tmp_path, cli):
    result = cli("index", "--wiki", "simplewiki", "--mirror", mirror.url, "--dry-run", "--kb", tmp_path / "kb")
    assert "GB of memory" in result.stderr
    assert not (tmp_path / "kb").exists()
    assert not mirror.get_requests("pages-articles")
