"""How linking scales with text length and workers, and how `nn` compares with exact search. Reads WORK/kb."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import (
    SINGLE_THREAD_ENVIRON,
    TOPICLINK_EXECUTABLE,
    Cost,
    build_row,
    measure_cpu_cost,
    measure_interleaved,
    measure_process,
)
from benchmarks.speed import write_jsonl_texts
from topiclink.formats.gold import read_gold
from topiclink.kb.kb import KB
from topiclink.kb.neighbours import DEFAULT_EF_SEARCH
from topiclink.kb.shards import list_shards, read_parquet
from topiclink.linker.batches import PassageInput, tokenize_passages
from topiclink.linker.passage import Passage
from topiclink.linker.strategies import build_neighbour_queries

QUERY_COUNT = 2000
QUERY_BATCH_SIZE = 200
NEIGHBOUR_COUNT = 10
TARGET_RECALL = 0.95


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    documents = [document for gold in read_gold(data_directory / "gold" / "wned") for document in gold.documents]
    inputs = [PassageInput(document.text, document.mentions) for document in documents if document.mentions]
    return [*measure_scaling(work_directory), *compare_with_exact_search(KB.open(work_directory / "kb"), inputs)]


def measure_scaling(work_directory: Path) -> list[dict]:
    """Link the KB's pages as one long text and as a batch. No text is repeated, which would favour the caches."""
    kb_directory = work_directory / "kb"
    prose = sample_prose(KB.open(kb_directory), 10_000_000)

    def measure_linking(texts: list[str], worker_count: int) -> Cost:
        input_path = write_jsonl_texts(work_directory / "texts.jsonl", texts)
        options = ("--input", input_path, "--kb", kb_directory, "--workers", worker_count)
        return measure_process(TOPICLINK_EXECUTABLE, "link", *options, env=SINGLE_THREAD_ENVIRON)

    short_cost, long_cost = measure_interleaved(
        *(partial(measure_linking, [prose[:length]], 1) for length in (500_000, 5_000_000))
    )
    batch = [prose[start : start + 5000] for start in range(0, len(prose), 5000)]
    serial_cost, parallel_cost = measure_interleaved(
        *(partial(measure_linking, batch, worker_count) for worker_count in (1, 2))
    )
    word_count = len(prose.split())
    serial_rate = word_count / serial_cost.seconds
    parallel_rate = word_count / parallel_cost.seconds
    return [
        build_row("Batch linking on 2 cores", "1 core", parallel_rate, serial_rate, "words/s", parallel_cost.peak_mb),
        build_row(
            "Linking a book of 5 MB", "one of 0.5 MB", long_cost.seconds, short_cost.seconds, "s", long_cost.peak_mb
        ),
    ]


def sample_prose(kb: KB, length: int) -> str:
    """Return the first `length` characters of the text of the KB's pages."""
    prose = ""
    for shard in list_shards(kb.generation, "pages"):
        prose += "\n\n".join(page["text"] for page in read_parquet(shard, "text"))
        if len(prose) >= length:
            break
    return prose[:length]


def sample_queries(kb: KB, inputs: Sequence[PassageInput]) -> np.ndarray:
    """Return the query vectors of a sample of the mentions in `inputs`, of shape (QUERY_COUNT, dimensions)."""
    batch = tokenize_passages(kb, inputs)
    passages = (Passage(batch, index, passage_input.spans) for index, passage_input in enumerate(inputs))
    queries = np.vstack([build_neighbour_queries(passage) for passage in passages])
    return queries[np.random.default_rng(0).choice(len(queries), QUERY_COUNT, replace=False)]


def compare_with_exact_search(kb: KB, inputs: Sequence[PassageInput]) -> list[dict]:
    """Search the same points with the HNSW index and with numpy, on one core."""
    queries = sample_queries(kb, inputs)
    hnsw_index = kb.neighbour_index.index
    rows = kb.neighbour_index.rows
    points = kb.neighbour_index.get_points(rows)

    def search_exact() -> np.ndarray:
        return rows[[np.argpartition(points @ -query, NEIGHBOUR_COUNT)[:NEIGHBOUR_COUNT] for query in queries]]

    def search_exact_in_batches() -> list[np.ndarray]:
        return [
            np.argpartition(-batch @ points.T, NEIGHBOUR_COUNT)[:, :NEIGHBOUR_COUNT].copy()
            for batch in np.split(queries, QUERY_COUNT // QUERY_BATCH_SIZE)
        ]

    def search_approximate(ef_search: int) -> np.ndarray:
        hnsw_index.set_ef(ef_search)
        return hnsw_index.knn_query(queries, NEIGHBOUR_COUNT, num_threads=1)[0]

    expected_rows = rows[np.vstack(search_exact_in_batches())]

    def compute_recall(ef_search: int) -> float:
        results = zip(expected_rows, search_approximate(ef_search), strict=True)
        return float(np.mean([np.isin(expected, actual).mean() for expected, actual in results]))

    min_ef_search = next(ef_search for ef_search in range(40, 1000, 2) if compute_recall(ef_search) >= TARGET_RECALL)
    searches = (partial(search_approximate, min_ef_search), search_exact, search_exact_in_batches)
    with threadpool_limits(1):
        costs = measure_interleaved(*(partial(measure_cpu_cost, search) for search in searches), round_count=5)
    hnsw_rate, exact_rate, batched_rate = (QUERY_COUNT / cost.seconds for cost in costs)
    return [
        build_row("`nn` search at recall@10 of 0.95", "numpy, a query at a time", hnsw_rate, exact_rate, "queries/s"),
        build_row("The same", "numpy, 200 queries at a time", hnsw_rate, batched_rate, "queries/s"),
        build_row("`nn` recall@10 by default", "exact search", compute_recall(DEFAULT_EF_SEARCH), 1, ""),
    ]
