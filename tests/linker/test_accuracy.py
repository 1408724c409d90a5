"""A floor on accuracy that needs no outside data: the links of articles that are kept out of the demo's dump."""

import pytest

from tests.support.kbs import build_kb
from topiclink.cli.demo import find_demo_dump
from topiclink.eval.runs import evaluate
from topiclink.formats.gold import GoldSet
from topiclink.formats.wiki import exports
from topiclink.records import Document, Span


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    dump = find_demo_dump()
    site = exports.read_site(dump)
    pages = [
        page
        for chunk in exports.read_export_chunks(dump)
        for page in exports.parse_pages(chunk, site)
        if page.kind == "article"
    ]
    held_out = pages[::4]
    titles = tuple(page.title for page in held_out)
    linker = build_kb(tmp_path_factory.mktemp("accuracy"), dump, complete=False, excluded=titles, vectors=False)
    documents = [
        Document(
            page.text, page.title, tuple(Span(*link[:2]) for link in page.links), tuple(e.target for e in page.links)
        )
        for page in held_out
    ]
    linkers = [linker.using(strategy=name, threshold=0) for name in ("ranker", "prior")]
    return [
        strategy_result.to_dict()
        for strategy_result in evaluate(linkers, [GoldSet("kept out", documents)]).strategy_results
    ]


def test_the_ranker_keeps_its_accuracy_and_its_lead(scores):
    ranker, prior = (result["mean"]["accuracy_in_kb"] for result in scores)
    assert ranker >= 0.845
    assert ranker >= prior + 0.03
