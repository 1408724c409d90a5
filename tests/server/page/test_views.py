"""Searching entities, suggested subjects, and the API's documentation."""

import httpx


def test_entity_search_is_stored_in_the_url(page):
    page.expect_texts("nav a:not([hidden])", "Editor", "Entities", "API")
    page.type("My notes")
    page.click("nav a", "Entities")
    page.expect_focus("[name=query]")
    page.type("Mercury")
    page.press("Enter")
    page.expect_substring("#entity-hits", "The planet nearest to the sun")
    page.click("[name=topic]")
    page.type("540")
    page.press("Enter")
    page.expect_texts("#entity-hits article:first-of-type :is(b, .type)", "Mercury (element)", "substance")
    page.reload()
    page.expect_substring("#entity-hits", "A liquid metal")
    assert "nearest to the sun" not in page.get_element_texts("#entity-hits")[0]
    page.go_back()
    page.expect_substring("#entity-hits", "The planet nearest to the sun")
    page.click("nav a", "Editor")
    page.expect_visible(".cm-line")
    assert page.get_text() == "My notes"


def test_subjects_are_suggested_for_the_text(page, page_server):
    text = "The Analytical Engine was a mechanical computer."
    page.set_text(text)
    page.click("#subject-suggestions summary")
    response = httpx.post(f"{page_server.url}subjects", json={"text": text}, timeout=300, trust_env=False)
    expected = response.json()["subjects"]
    assert expected
    page.expect_texts("#subjects bdi", *(subject["title"] for subject in expected))


def test_docs_reconciliation_example_works_and_docs_link_back_to_the_editor(page):
    page.type("Oslo")
    page.follow_link("nav a:last-child")
    route = "#operations-OpenRefine-reconcile_reconcile_post"
    for control in (".opblock-summary-control", ".try-out__btn", ".execute"):
        page.click(f"{route} {control}")
    page.expect_texts(f"{route} .live-responses-table tbody .response-col_status", "200")
    page.expect_substring(f"{route} .live-responses-table", '"q0"')
    page.evaluate("() => scrollTo(0, 0)")
    page.follow_link("body > p a")
    page.expect_texts("mark.linked", "Oslo")
