"""The manifest's URL templates, expanded both as OpenRefine does and as the specification requires."""

import pytest

from tests.support.kbs import build_entity_kb
from tests.support.server import serve_kb

IDS = ["AT&T", "AT", "C++", "C#", "C", "F# 4#2", "50% off?", "a=b&id=C&end", "A/B ../ Köln", "%23"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("punctuated")
    build_entity_kb(directory, [(entity_id, f"Thing {index}") for index, entity_id in enumerate(IDS)], vectors=False)
    with serve_kb(directory / "kb") as client:
        yield client


@pytest.mark.parametrize(
    ("service", "expand_script"),
    [
        ("view", "encodeURI(url.replace('{{id}}', id))"),
        ("preview", "encodeURI(url.replace('{{id}}', id))"),
        ("preview", "url.replace('{{id}}', encodeURIComponent(id))"),
    ],
)
def test_url_template_works_for_ids_with_reserved_characters(browser, client, service, expand_script):
    template = client.get("/reconcile").json()[service]["url"]
    page = browser.new_page()
    displayed_ids = []
    for entity_id in IDS:
        url = page.evaluate(f"([url, id]) => {expand_script}", [template, entity_id])
        page.goto("about:blank")
        page.goto(url, wait_until="commit")
        displayed_ids.append(page.locator("small").text_content())
    page.close()
    assert displayed_ids == IDS


def test_id_is_accepted_as_a_query_parameter(client):
    assert "<small>F# 4#2</small>" in client.get("/reconcile/preview", params={"id": "F# 4#2"}).text
    assert client.get("/reconcile/preview").status_code == 400


@pytest.mark.parametrize("service", ["preview", "view"])
def test_unknown_id_returns_an_html_404(client, service):
    response = client.get(f"/reconcile/{service}", params={"id": "<b>gone"})
    assert (response.status_code, response.headers["content-type"]) == (404, "text/html; charset=utf-8")
    assert "Not in the knowledge base" in response.text and "&lt;b&gt;gone" in response.text
