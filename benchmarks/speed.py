"""The speed from raw text to links, against spaCy's NER and the last release's server.

It reads WORK/kb and WORK/kb-release, and adds topics to copies of them. Each run starts with an empty name cache.
"""

import json
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.environments import install_release
from benchmarks.http_client import open_connection, send_request, start_server
from benchmarks.inputs import copy_kb_with_topics, read_wned_documents, sample_sentences
from benchmarks.measure import (
    ROUND_COUNT,
    SINGLE_THREAD_ENVIRON,
    TOPICLINK_EXECUTABLE,
    Cost,
    build_row,
    compute_medians,
    measure_interleaved,
    measure_process,
)
from topiclink.batching import batched

_SINGLE_CALL_COUNT = 1000
_REQUEST_COUNT = 2000
# The servers alternate after this many requests, because a shared machine's speed drifts.
_REQUESTS_PER_BATCH = 400
_CLIENT_COUNT = 8
# The time that a server's worker processes get to start.
_SERVER_STARTUP_SECONDS = 5
# spaCy's fastest batch sizes. With its default of 256, long texts are a third slower.
_SPACY_DOCUMENT_BATCH_SIZE = 8
_SPACY_SENTENCE_BATCH_SIZE = 128

# The arguments are TEXTS SECONDS_FILE [KB]. After one warm-up text, it writes the CPU seconds for all texts.
_TIMING_SCRIPT = """
import json, sys, time
texts = [json.loads(line)["text"] for line in open(sys.argv[1])]
{setup}
process_text("Marie Curie left Qwertyuiop.")
start_time = time.process_time()
for _ in {results}:
    pass
open(sys.argv[2], "w").write(str(time.process_time() - start_time))
"""
_TOPICLINK_SETUP = """
from topiclink import Linker
linker = Linker.open(sys.argv[3])
process_text = linker.link
process_batch = linker.link_many
"""
_SPACY_SETUP = """
sys.path.insert(0, {site_packages!r})
import spacy
nlp = spacy.load("en_core_web_sm", enable=["ner"])
nlp.batch_size = {batch_size}
process_text = nlp
process_batch = nlp.pipe
"""
_BATCH_RESULTS = "process_batch(texts)"
_SINGLE_CALL_RESULTS = "map(process_text, texts)"


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    documents = [document.text for document in read_wned_documents(data_directory)]
    sentences = sample_sentences(documents)
    kb = copy_kb_with_topics(TOPICLINK_EXECUTABLE, work_directory / "kb")
    site_packages = install_spacy(work_directory)
    seconds_path = work_directory / "seconds"

    def measure_script(setup: str, results: str, texts: list[str]) -> Cost:
        """Return the CPU time without startup and loading, and the peak memory with them."""
        texts_path = write_jsonl_texts(work_directory / "texts.jsonl", texts)
        script = _TIMING_SCRIPT.format(setup=setup, results=results)
        cost = measure_process(sys.executable, "-c", script, texts_path, seconds_path, kb, env=SINGLE_THREAD_ENVIRON)
        return Cost(float(seconds_path.read_text()), cost.peak_mb)

    def compare_on_sentences(job: str, results: str, texts: list[str]) -> dict:
        spacy_setup = _SPACY_SETUP.format(site_packages=site_packages, batch_size=_SPACY_SENTENCE_BATCH_SIZE)
        cost, spacy_cost = measure_interleaved(
            partial(measure_script, _TOPICLINK_SETUP, results, texts),
            partial(measure_script, spacy_setup, results, texts),
        )
        return build_spacy_row(job, len(texts), "texts/s", cost, spacy_cost)

    def compare_on_documents() -> dict:
        texts_path = write_jsonl_texts(work_directory / "long.jsonl", documents)
        spacy_setup = _SPACY_SETUP.format(site_packages=site_packages, batch_size=_SPACY_DOCUMENT_BATCH_SIZE)
        spacy_script = _TIMING_SCRIPT.format(setup=spacy_setup, results=_BATCH_RESULTS)
        cost, spacy_cost = measure_interleaved(
            partial(
                measure_process,
                TOPICLINK_EXECUTABLE,
                "link",
                "--input",
                texts_path,
                "--kb",
                kb,
                "--workers",
                1,
                env=SINGLE_THREAD_ENVIRON,
            ),
            partial(
                measure_process, sys.executable, "-c", spacy_script, texts_path, seconds_path, env=SINGLE_THREAD_ENVIRON
            ),
        )
        word_count = sum(len(text.split()) for text in documents)
        return build_spacy_row("Long raw texts, whole process, 1 core", word_count, "words/s", cost, spacy_cost)

    return [
        compare_on_documents(),
        compare_on_sentences("Sentences in a batch", _BATCH_RESULTS, sentences),
        compare_on_sentences("One sentence a call", _SINGLE_CALL_RESULTS, sentences[:_SINGLE_CALL_COUNT]),
        compare_servers(work_directory, kb, sentences[:_REQUEST_COUNT]),
    ]


def write_jsonl_texts(path: Path, texts: list[str]) -> Path:
    """Write `texts` as JSON Lines documents."""
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def install_spacy(work_directory: Path) -> str:
    """Install spaCy's English model, unless it is installed, and return the site-packages directory.

    spaCy then runs on this interpreter, because builds of Python differ in speed by a tenth.
    """
    version = sysconfig.get_python_version()
    prefix = work_directory / "spacy"
    if not prefix.exists():
        packages = [f"python={version}", "spacy-model-en_core_web_sm", "click"]
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *packages], check=True)
    return str(prefix / "lib" / f"python{version}" / "site-packages")


def build_spacy_row(job: str, item_count: int, unit: str, cost: Cost, spacy_cost: Cost) -> dict:
    peer = f"spaCy NER ({spacy_cost.peak_mb:,.0f} MB)"
    return build_row(job, peer, item_count / cost.seconds, item_count / spacy_cost.seconds, unit, cost.peak_mb)


def compare_servers(work_directory: Path, kb: Path, texts: list[str]) -> dict:
    release_executable = install_release(work_directory)
    release_kb = copy_kb_with_topics(release_executable, work_directory / "kb-release")
    servers = (TOPICLINK_EXECUTABLE, kb, "--workers", "2"), (release_executable, release_kb)
    seconds, release_seconds = compute_medians(measure_servers(texts, *servers) for _ in range(ROUND_COUNT))
    job = f"Sentences over HTTP, {_CLIENT_COUNT} clients"
    return build_row(job, "the last release", len(texts) / seconds, len(texts) / release_seconds, "texts/s")


def measure_servers(texts: list[str], *servers: tuple) -> list[float]:
    """Return the wall time that each server takes to link `texts`. A server is a tuple of `start_server` arguments."""
    seconds = [0.0] * len(servers)
    with ExitStack() as stack:
        ports = [stack.enter_context(start_server(*server)) for server in servers]
        time.sleep(_SERVER_STARTUP_SECONDS)
        for batch in batched(texts, _REQUESTS_PER_BATCH):
            for index, port in enumerate(ports):
                seconds[index] += measure_requests(batch, port)
    return seconds


def measure_requests(texts: list[str], port: int) -> float:
    """Return the wall time to link `texts`. Each client keeps its connection, and has one request in flight."""
    remaining_texts = iter(texts)

    def run_client(port: int) -> None:
        with open_connection(port) as connection:
            for text in remaining_texts:
                send_request(connection, "/link", json.dumps({"text": text}))

    start_time = time.perf_counter()
    with ThreadPoolExecutor(_CLIENT_COUNT) as executor:
        list(executor.map(run_client, [port] * _CLIENT_COUNT))
    return time.perf_counter() - start_time
