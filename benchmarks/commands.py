"""How the remaining commands and HTTP routes scale, from one input to one ten times as large. It reads WORK/kb."""

import json
import lzma
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.http_client import open_connection, send_request, start_server
from benchmarks.inputs import (
    copy_kb_with_topics,
    create_empty_directory,
    get_tibkat_path,
    read_wned_documents,
    sample_sentences,
    write_synthetic_entities,
)
from benchmarks.measure import TOPICLINK_EXECUTABLE, Cost, build_row, measure_process

_SMALL_RECORD_COUNT = 500
_NIF_NAMESPACE = "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#"


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    wiki_kb = copy_kb_with_topics(TOPICLINK_EXECUTABLE, work_directory / "kb")
    directory = create_empty_directory(work_directory / "commands")
    gnd_kb = directory / "gnd"
    measure_process(
        TOPICLINK_EXECUTABLE, "index", data_directory / "ddc" / "gnd-subjects.csv.xz", "--kb", gnd_kb, "--no-vectors"
    )
    sentences = sample_sentences([document.text for document in read_wned_documents(data_directory)])

    def measure_all(record_count: int) -> dict[str, Cost]:
        costs = dict(measure_commands(data_directory, directory / str(record_count), wiki_kb, gnd_kb, record_count))
        costs.update(measure_routes(wiki_kb, sentences[: record_count // 5]))
        return costs

    small_costs = measure_all(_SMALL_RECORD_COUNT)
    large_costs = measure_all(10 * _SMALL_RECORD_COUNT)
    return [
        build_row(job, "a tenth", cost.seconds, small_costs[job].seconds, "s", cost.peak_mb)
        for job, cost in large_costs.items()
    ]


def measure_commands(
    data_directory: Path, directory: Path, wiki_kb: Path, gnd_kb: Path, record_count: int
) -> Iterator[tuple[str, Cost]]:
    directory.mkdir()
    records = directory / "records.jsonl"
    with lzma.open(get_tibkat_path(data_directory, "de", "train"), "rt", encoding="utf-8") as lines:
        records.write_text("".join(islice(lines, 0, 4 * record_count, 4)), encoding="utf-8")
    gold = directory / "gold.jsonl"
    with (data_directory / "gold" / "news-2025.jsonl").open(encoding="utf-8") as lines:
        gold.write_text("".join(islice(lines, record_count // 6)), encoding="utf-8")
    rules = directory / "rules.csv"
    rules.write_text("name,id,rule\n" + "".join(f"Name {index},rows{index},always\n" for index in range(record_count)))

    custom_kb = directory / "custom"
    pack = directory / "custom.pack"
    ddc_options = ("--model", directory / "dewey")
    subject_options = ("--kb", gnd_kb, "--model", directory / "headings")
    commands = {
        "index": (write_synthetic_entities(directory / "rows.csv", record_count), "--kb", custom_kb),
        "add": (write_synthetic_entities(directory / "more.csv", record_count), "--kb", custom_kb),
        "remove": (*(f"more{index}" for index in range(record_count)), "--kb", custom_kb),
        "correct": (rules, "--kb", custom_kb),
        "info": ("--check", "--kb", custom_kb),
        "pack": (pack, "--kb", custom_kb),
        "unpack": (pack, "--kb", directory / "unpacked"),
        "ddc train": (records, *ddc_options),
        "ddc classify": ("--input", records, *ddc_options),
        "ddc eval": (records, *ddc_options),
        "ddc apply": ("--kb", custom_kb, *ddc_options),
        "subjects train": (records, *subject_options),
        "subjects suggest": ("--input", records, *subject_options),
        "link": ("--input", records, "--kb", gnd_kb),
        "eval": (gold, "--kb", wiki_kb, "--strategy", "all", "--report", directory / "report.html"),
    }
    for name, arguments in commands.items():
        yield f"`{name}`", measure_process(TOPICLINK_EXECUTABLE, *name.split(), *arguments)


def measure_routes(kb: Path, texts: list[str]) -> Iterator[tuple[str, Cost]]:
    names = [" ".join(text.split()[:2]) for text in texts[: len(texts) // 10]]
    json_body = json.dumps([{"text": text} for text in texts])
    literals = (json.dumps(text, ensure_ascii=False) for text in texts)
    nif_body = "\n".join(
        f"<urn:example:{index}> a <{_NIF_NAMESPACE}Context>; <{_NIF_NAMESPACE}isString> {literal} ."
        for index, literal in enumerate(literals)
    )
    form_body = urlencode({"queries": json.dumps({f"q{index}": {"query": name} for index, name in enumerate(names)})})
    # Each request is a tuple of arguments for `send_request`.
    routes: dict[str, list[tuple[str, ...]]] = {
        "POST /link": [("/link", json_body)],
        "POST /classify": [("/classify", json_body)],
        "POST /nif": [("/nif", nif_body, "text/turtle")],
        "POST /reconcile": [("/reconcile", form_body, "application/x-www-form-urlencoded")],
        "GET /search": [(f"/search?{urlencode({'query': name})}",) for name in names],
        "GET /entity": [("/entity?id=France",)] * len(names),
    }
    with start_server(TOPICLINK_EXECUTABLE, kb) as port, open_connection(port) as connection:
        for name, requests in routes.items():
            start_time = time.perf_counter()
            for request in requests:
                send_request(connection, *request)
            yield f"`{name}`", Cost(time.perf_counter() - start_time, 0)
