"""The server engine against the embedded engine, on the full sample's KB: speed, agreement and accuracy.

It uses the server in TOPICLINK_TEST_ENGINE, or installs and starts an OpenSearch node.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.inputs import copy_kb
from benchmarks.measure import ROUND_COUNT, build_row, compute_medians
from tests.support.cluster import SCRIPT, reserve_index_prefix, start_local_nodes
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.protocol import Engine, Hits, Query
from topiclink.eval.runs import StrategyResult, evaluate
from topiclink.filters import EntityFilter
from topiclink.formats.gold import GoldSet, read_gold
from topiclink.indexer import operations
from topiclink.linker.linker import Linker
from topiclink.linker.strategies import STRATEGY_NAMES
from topiclink.servers import SERVERS_VARIABLE

PEER = "embedded engine"
SHARD_COUNTS = {"one shard": 1, "three shards": 3}


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    """In the rows, `ours` is the server engine."""
    gold_sets = read_gold(data_directory / "gold" / "wned")
    with open_test_server(work_directory) as (client, prefix, directory):
        embedded_kb = copy_kb(work_directory / "kb", directory / "embedded")
        server_kbs = {name: copy_kb(work_directory / "kb", directory / name) for name in SHARD_COUNTS}
        for name, shard_count in SHARD_COUNTS.items():
            settings = {"url": client.url, "prefix": f"{prefix}-{shard_count}", "shards": shard_count}
            operations.move(server_kbs[name], settings)
        return [
            *compare_accuracy(embedded_kb, server_kbs, gold_sets),
            *compare_speed(embedded_kb, server_kbs, gold_sets, client),
            *compare_edits(embedded_kb, server_kbs["one shard"]),
        ]


@contextmanager
def open_test_server(work_directory: Path) -> Iterator[tuple[SearchClient, str, Path]]:
    """Yield a client, an index prefix and a temporary directory. Indices and directory are deleted afterwards."""
    with ExitStack() as stack:
        url = os.environ.get("TOPICLINK_TEST_ENGINE", "")
        if not url:
            subprocess.run([SCRIPT, "install"], check=True)
            (url,) = stack.enter_context(start_local_nodes(1, "-Xms2g -Xmx2g"))
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=work_directory)))
        os.environ[SERVERS_VARIABLE] = url
        client = SearchClient(url, "topiclink-test-*")
        yield client, stack.enter_context(reserve_index_prefix(client)), directory


class CachingEngine:
    """Caches hits by query, because six strategies request the same thousand hits for each name. No filter is used."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._cache: dict[Query, Hits] = {}

    def search(self, queries: Sequence[Query], entity_filter: EntityFilter | None = None) -> list[Hits]:
        uncached_queries = [query for query in queries if query not in self._cache]
        self._cache.update(zip(uncached_queries, self._engine.search(uncached_queries, entity_filter), strict=True))
        return [self._cache[query] for query in queries]


def evaluate_strategies(kb: Path, gold_sets: list[GoldSet]) -> list[StrategyResult]:
    """Evaluate the ranker on every document, and the other strategies on a quarter of the two large sets."""
    linker = Linker.open(kb, threshold=0)
    linker.kb.engine = CachingEngine(linker.kb.engine)
    sampled_sets = [
        replace(gold_set, documents=gold_set.documents[::4]) if len(gold_set.documents) > 100 else gold_set
        for gold_set in gold_sets
    ]
    other_linkers = [linker.using(strategy=name) for name in STRATEGY_NAMES if name != linker.strategy]
    return evaluate([linker], gold_sets).strategy_results + evaluate(other_linkers, sampled_sets).strategy_results


def compare_accuracy(embedded_kb: Path, server_kbs: dict[str, Path], gold_sets: list[GoldSet]) -> Iterator[dict]:
    embedded_results = evaluate_strategies(embedded_kb, gold_sets)
    for name, kb in server_kbs.items():
        for result, embedded_result in zip(evaluate_strategies(kb, gold_sets), embedded_results, strict=True):
            strategy = result.linker.strategy
            accuracy = 100 * result.to_dict()["mean"]["accuracy"]
            embedded_accuracy = 100 * embedded_result.to_dict()["mean"]["accuracy"]
            yield build_row(f"WNED accuracy of {strategy}, {name}", PEER, accuracy, embedded_accuracy, "%")
            outcome_pairs = zip(result.outcomes, embedded_result.outcomes, strict=True)
            equal_count = sum(outcome.top_row == expected.top_row for outcome, expected in outcome_pairs)
            yield build_row(
                f"Same link by {strategy}, {name}", PEER, 100 * equal_count / len(result.outcomes), 100, "%"
            )


def measure_wall_seconds(function: Callable, *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def compare_speed(
    embedded_kb: Path, server_kbs: dict[str, Path], gold_sets: list[GoldSet], client: SearchClient
) -> Iterator[dict]:
    """Link raw texts in one process, with the engines interleaved. Each run opens a new linker, with an empty cache."""
    texts = [document.text for gold_set in gold_sets for document in gold_set.documents][::2]

    def get_cpu_seconds(kb: Path) -> float:
        """Return the CPU time of this process and of the KB's server."""
        nodes = {} if kb == embedded_kb else client.request("GET", "/_nodes/stats/process")["nodes"]
        return time.process_time() + sum(node["process"]["cpu"]["total_in_millis"] for node in nodes.values()) / 1000

    def measure_rates(kb: Path) -> tuple[float, float]:
        """Return the documents per second of wall time and per second of CPU time."""
        linker = Linker.open(kb)
        linker.link("Marie Curie met Zyxwvut Qponmlk in Paris.")
        start_cpu_seconds = get_cpu_seconds(kb)
        wall_seconds = measure_wall_seconds(list, linker.link_many(texts))
        return len(texts) / wall_seconds, len(texts) / (get_cpu_seconds(kb) - start_cpu_seconds)

    # The server's JIT compiler needs some thousands of queries to warm up.
    measure_rates(server_kbs["one shard"])
    rates_by_kb: dict[Path, list[tuple[float, float]]] = {kb: [] for kb in (embedded_kb, *server_kbs.values())}
    for _ in range(ROUND_COUNT):
        for kb, rates in rates_by_kb.items():
            rates.append(measure_rates(kb))
    embedded_wall_rate, embedded_cpu_rate = compute_medians(rates_by_kb[embedded_kb])
    for name, kb in server_kbs.items():
        wall_rate, cpu_rate = compute_medians(rates_by_kb[kb])
        yield build_row(f"Linking, {name}", PEER, wall_rate, embedded_wall_rate, "documents/s")
        yield build_row(
            f"Linking, {name}, with the server's CPU time", PEER, cpu_rate, embedded_cpu_rate, "documents/CPU s"
        )


def compare_edits(embedded_kb: Path, server_kb: Path) -> Iterator[dict]:
    entity_file = embedded_kb.with_name("custom.csv")
    entity_file.write_text("id,name\n" + "".join(f"own{index},Own Thing {index}\n" for index in range(10)))
    edits = [("Adding ten entities", operations.add, [entity_file]), ("Removing one", operations.remove, ["Paris"])]
    for job, operation, argument in edits:
        seconds = measure_wall_seconds(operation, argument, server_kb)
        embedded_seconds = measure_wall_seconds(operation, argument, embedded_kb)
        yield build_row(job, PEER, seconds, embedded_seconds, "s")
