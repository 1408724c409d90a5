"""The page's behaviour when the server hangs, fails or stops, or its KB changes."""

from topiclink.indexer import operations
from topiclink.server.limits import LIMITS


def test_table_panel_and_header_update_when_the_kb_changes(page, page_server):
    page.set_text("Tromsø is north of it.")
    page.select_text("Tromsø")
    page.expect_texts("#kb", "8 entities · en")
    operations.add([{"id": "tromso", "name": "Tromsø", "description": "A port", "match": "exact"}], page_server.kb)
    page.expect_texts("#kb", "9 entities · en")
    page.expect_links(("Tromsø", "Tromsø"))
    page.expect_texts("#mention-details h3", "Tromsø")
    page.click("[aria-label='Link to Tromsø']")
    operations.remove("tromso", page_server.kb)
    page.expect_texts("#kb", "8 entities · en")
    page.expect_links(("Tromsø", "no longer in the KB"))
    page.expect_texts("#mention-details h3", "no longer in the KB")
    page.expect_texts("[aria-label='Link to Tromsø']")


def test_unresponsive_server_is_reported(page, page_server):
    page_server.is_paused = True
    page.type("Oslo")
    page.expect_texts("#status", "Linking…")
    page.expect_substring("[role=alert]", "slow to answer")
    page.expect_visible("#error-banner")
    page.click("#retry")
    page_server.is_paused = False
    page.expect_texts("mark.linked", "Oslo")
    page.expect_texts("[role=alert]", "")


def test_page_recovers_from_a_503_at_load(page, page_server):
    page_server.error_message = "The search engine is down."
    page.reload()
    page.expect_texts("[role=alert]", page_server.error_message)
    page.type("Oslo")
    page.expect_texts("#status", "Not linked yet")
    page_server.error_message = None
    page.expect_texts("mark.linked", "Oslo")
    page.expect_texts("[role=alert]", "")
    page.expect_substring("#strategies", "bm25")
    page.click("#example")
    page.expect_substring("#links", "Ada Lovelace")


def test_marks_persist_while_the_server_is_stopped(page, page_server):
    page.set_text("Ada Lovelace")
    page_server.stop()
    try:
        page.type("In Oslo, ")
        page.expect_texts("#status", "1 link, not up to date")
        page.expect_substring("[role=alert]", "topiclink serve")
        page.expect_texts("mark.linked", "Ada Lovelace")
    finally:
        page_server.start()
    page.click("#retry")
    page.expect_texts("#status", "2 links")


def test_limit_error_is_shown_and_then_cleared(page):
    page.set_text(("." * 999 + "\n") * (LIMITS["characters"] // 1000 + 1))
    page.expect_substring("[role=alert]", f"{LIMITS['characters']:,} characters")
    page.set_text("Oslo")
    page.expect_texts("[role=alert]", "")
