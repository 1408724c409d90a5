"""The documents view, which needs a search server."""

import pytest

from tests.support.cluster import index_documents, reserve_index_prefix, server  # noqa: F401
from tests.support.page import FaultInjectingServer
from topiclink import Linker
from topiclink.search.source_index import SourceIndex
from topiclink.search.writing.linked_index import LinkedIndex
from topiclink.server.document_search import DocumentIndices

DOCUMENTS = {
    "<i>trip": {"body": "🦉 <img src=x> Marie Curie went to Oslo."},
    **{f"note{number}": {"body": "It rained in Oslo."} for number in range(11)},
}


@pytest.fixture(scope="module")
def page_server(small_kb, server):  # noqa: F811
    with reserve_index_prefix(server) as prefix:
        index_name = f"{prefix}-notes"
        index_documents(server, index_name, DOCUMENTS)
        LinkedIndex(server.url, index_name, Linker.open(small_kb)).write(SourceIndex(server.url, index_name, "body"))
        page_server = FaultInjectingServer(small_kb, DocumentIndices(server.url, [index_name]))
        page_server.start()
        yield page_server
        page_server.stop()


def test_document_search_paginates_and_filters_by_facet(page):
    page.click("nav a", "Documents")
    page.expect_focus("[name=query]")
    page.type("Oslo")
    page.press("Enter")
    page.expect_substring("#document-hits", "12 documents")
    page.click("#document-hits a", "Next")
    page.expect_texts("#document-hits mark", "Oslo", "Oslo")
    page.click("aside a", "Marie Curie")
    page.expect_texts("#document-hits article > b", "<i>trip")
    page.expect_texts("#document-hits mark", "Marie Curie", "Oslo")
    page.expect_texts("#document-hits :is(img, i)")


def test_entity_hit_links_to_its_documents(page, page_server):
    page.goto(f"{page_server.url}#entities?query=Marie+Curie")
    page.click("#entity-hits a", "Documents")
    page.expect_texts("#document-hits article > b", "<i>trip")
