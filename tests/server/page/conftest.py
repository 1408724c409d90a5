import pytest

from tests.support.browsers import ChromiumTab, launch_firefox
from tests.support.kbs import build_kb, write_entities
from tests.support.page import EditorPage, FaultInjectingServer

# `match=exact` makes a link independent of the model. The entity without it is only used in searches.
COLUMNS = ("id", "name", "description", "ddc", "aliases", "type", "match", "url")
ENTITIES = [
    ("ada", "Ada Lovelace", "English mathematician", "510", "", "person", "exact", "https://people.example/ada"),
    ("curie", "Marie Curie", "Physicist and chemist", "540", "", "person", "exact", "https://people.example/curie"),
    ("oslo", "Oslo", "Capital of Norway", "914.8", "", "place", "exact", ""),
    ("flann", "Flann O'Brien", "Irish writer of novels", "823", "", "person", "exact", ""),
    ("planet", "Mercury (planet)", "The planet nearest to the sun", "523", "Mercury", "place", "exact", ""),
    ("metal", "Mercury (element)", "A liquid metal in thermometers", "546", "Mercury", "substance", "exact", ""),
    ("engine", "Analytical Engine", "A mechanical computer", "004", "", "work", "", ""),
]


@pytest.fixture(scope="session")
def small_kb(tmp_path_factory, entity_with_markup):
    directory = tmp_path_factory.mktemp("page")
    markup_fields = {"aliases": "Zorblatt Quux", "type": "<i>owl</i>", "match": "exact", **entity_with_markup}
    rows = [*ENTITIES, [markup_fields.get(column, "") for column in COLUMNS]]
    build_kb(directory, write_entities(directory / "entities.csv", rows, COLUMNS), language="en")
    return directory / "kb"


@pytest.fixture(scope="session")
def firefox_tab(tmp_path_factory):
    with launch_firefox(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture(scope="module")
def chromium_tab(browser):
    return ChromiumTab(browser.new_page())


@pytest.fixture(scope="module")
def page_server(small_kb):
    page_server = FaultInjectingServer(small_kb)
    page_server.start()
    yield page_server
    page_server.stop()


@pytest.fixture(params=["chromium", "firefox"])
def page(request, page_server):
    """Yield the loaded page. Afterwards, check that it has raised no error and made no request to another origin."""
    page = EditorPage(request.getfixturevalue(f"{request.param}_tab"))
    page.errors.clear()
    page.request_urls.clear()
    page.open(page_server)
    yield page
    page_server.is_paused = False
    page_server.error_message = None
    page.goto("about:blank")
    assert page.errors == []
    assert {url.startswith((page_server.url, "data:", "blob:", "about:")) for url in page.request_urls} == {True}
