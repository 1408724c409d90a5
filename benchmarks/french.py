"""Linking in another language: `python -m benchmarks.french DATA WORK`.

A tenth of the French sample's articles is excluded from its KB. Their links with a capitalised anchor are the gold.
"""

import sys
from pathlib import Path

from topiclink.eval.runs import evaluate
from topiclink.formats.gold import GoldSet
from topiclink.formats.wiki import exports
from topiclink.indexer.operations import index
from topiclink.linker.linker import Linker
from topiclink.records import Document, Span


def read_held_out_articles(dump: Path) -> GoldSet:
    site = exports.read_site(dump)
    articles = [
        page
        for chunk in exports.read_export_chunks(dump)
        for page in exports.parse_pages(chunk, site)
        if page.kind == "article"
    ]
    documents = []
    for article in articles[::10]:
        links = [link for link in article.links if article.text[link.start].isupper()]
        spans = tuple(Span(link.start, link.end) for link in links)
        documents.append(Document(article.text, article.title, spans, tuple(link.target for link in links)))
    return GoldSet("held out", documents)


def main(data_directory: Path, work_directory: Path) -> None:
    dump = data_directory / "wikipedia-fr" / "frwiki-sample.xml.xz"
    gold_set = read_held_out_articles(dump)
    kb = work_directory / "french"
    index([dump], kb, excluded=tuple(str(document.id) for document in gold_set.documents), vectors=False)

    linker = Linker.open(kb, threshold=0)
    summary = evaluate([linker, linker.using(strategy="prior")], [gold_set]).summary
    ranker, prior = (strategy["mean"] for strategy in summary["strategies"])
    comparison = summary["comparisons"][0]["mean"]
    end_to_end = evaluate([linker], [gold_set], end_to_end=True).strategy_results[0].to_dict()["mean"]
    page_count = len(gold_set.documents)
    print(f"{ranker['mentions']:,} links on {page_count} pages, {ranker['in_kb']:.1%} to entities of the KB")
    print(f"Accuracy: ranker {ranker['accuracy']:.1%}, prior {prior['accuracy']:.1%}")
    print(f"Lead: {comparison['difference']:.1%} ({comparison['low']:.1%} to {comparison['high']:.1%})")
    print(f"Spans found: {end_to_end['span_recall']:.1%}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
