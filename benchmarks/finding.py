"""`find` against plain BM25 on WNED's texts, and the fraction of documents that an edit of the KB makes stale.

It reads WORK/kb. It uses the server in TOPICLINK_TEST_ENGINE, or installs and starts an OpenSearch node.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.cluster import open_test_server
from benchmarks.inputs import copy_kb, read_wned_documents
from benchmarks.measure import build_row
from tests.support.cluster import fetch_documents
from topiclink import Document, Finder, Linker
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.indexer import operations
from topiclink.search.writing.linked_index import LinkedIndex
from topiclink.text.sentences import split_sentences

CHUNK_COUNT = 10_000
NDCG_CUTOFF = 10
# Model-written hard cases: a common name, a name of common words, and a homonym of a much linked entity.
ADDED_ENTITIES = [
    {"id": "own-1", "name": "John Smith", "description": "Head of sales", "type": "person"},
    {"id": "own-2", "name": "New York Water Company", "description": "A public utility", "type": "organisation"},
    {"id": "own-3", "name": "Mercury", "description": "Our software for payments", "type": "product"},
]


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    documents = read_wned_documents(data_directory)
    kb = work_directory / "kb"
    with open_test_server(work_directory) as (client, prefix, directory):
        return [
            compare_ranking(client, f"{prefix}-texts", Linker.open(kb), documents),
            *measure_relinking(client, f"{prefix}-chunks", copy_kb(kb, directory / "kb"), documents),
        ]


def collect_relevant_ids(linker: Linker, documents: Sequence[Document]) -> dict[str, set[str]]:
    """Map the title of each entity that is gold in two or more documents to their indices, as strings."""
    ids_by_title = defaultdict(set)
    for index, document in enumerate(documents):
        entity_rows = linker.kb.resolve(list(filter(None, document.gold or ())))
        for entity in linker.kb.entities([entity_row for entity_row in entity_rows if entity_row is not None]):
            ids_by_title[entity.title].add(str(index))
    return {title: ids for title, ids in ids_by_title.items() if len(ids) >= 2}


def compute_ndcg(search: Callable[[str], list[str]], relevant_ids: dict[str, set[str]]) -> float:
    """Return the mean nDCG, in percent, of `search` over the titles in `relevant_ids`."""
    discounts = 1 / np.log2(np.arange(NDCG_CUTOFF) + 2)
    scores = []
    for title, ids in relevant_ids.items():
        is_relevant = [hit_id in ids for hit_id in search(title)]
        scores.append(discounts[: len(is_relevant)] @ is_relevant / discounts[: len(ids)].sum())
    return 100 * float(np.mean(scores))


def compare_ranking(client: SearchClient, index_name: str, linker: Linker, documents: Sequence[Document]) -> dict:
    """The documents are linked without their gold spans, and both searches get only an entity's title."""
    raw_documents = (Document(document.text, index) for index, document in enumerate(documents))
    LinkedIndex(client.url, index_name, linker).write(raw_documents)
    finder = Finder(client.url, index_name, linker)
    relevant_ids = collect_relevant_ids(linker, documents)

    def search_with_finder(title: str) -> list[str]:
        return [hit.id for hit in finder.find(title, top=NDCG_CUTOFF).hits]

    def search_with_bm25(title: str) -> list[str]:
        body = {"query": {"match": {"text": title}}, "size": NDCG_CUTOFF, "_source": False}
        return [hit["_id"] for hit in client.search(index_name, body)["hits"]["hits"]]

    ndcg = compute_ndcg(search_with_finder, relevant_ids)
    bm25_ndcg = compute_ndcg(search_with_bm25, relevant_ids)
    return build_row(
        f"find, {len(relevant_ids):,} titles in {len(documents)} texts", "BM25", ndcg, bm25_ndcg, "nDCG@10"
    )


def split_into_chunks(documents: Sequence[Document]) -> Iterator[str]:
    """Yield runs of whole sentences, about as long as they can be while there are `CHUNK_COUNT` of them."""
    min_length = sum(len(document.text) for document in documents) / CHUNK_COUNT * 0.55
    for document in documents:
        start = 0
        for _, end in split_sentences(document.text):
            if end - start >= min_length:
                yield document.text[start:end]
                start = end


def measure_relinking(client: SearchClient, index_name: str, kb: Path, documents: Sequence[Document]) -> Iterator[dict]:
    """Count the documents that are relinked after each edit, and those that should have been but were not."""
    chunks = [Document(text, index) for index, text in enumerate(islice(split_into_chunks(documents), CHUNK_COUNT))]

    def update_index() -> float:
        """Return the percentage of the documents that were written."""
        return 100 * LinkedIndex(client.url, index_name, Linker.open(kb)).write(chunks).written / len(chunks)

    update_index()
    for entity in ADDED_ENTITIES:
        operations.add(entity, kb)
        yield build_row(
            f"Of {len(chunks):,} documents, due after adding {entity['name']}", "all", update_index(), 100, "%"
        )

    stored_documents = fetch_documents(client, index_name)
    stale_count = 0
    for result in Linker.open(kb).link_many(chunks):
        entity_ids = list(dict.fromkeys(mention.entity.id for mention in result.mentions if mention.entity))
        stale_count += stored_documents[str(result.id)]["topiclink"]["entity_ids"] != entity_ids
    yield build_row("Not due, though linking them again gives other entities", None, stale_count, None, "documents")
