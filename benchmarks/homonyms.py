"""Linking a name that thousands of entities, or a thousand `near` rules, share. The entities are synthetic."""

import json
import os
import subprocess
from collections.abc import Iterable
from functools import partial
from itertools import islice, product
from pathlib import Path
from random import Random

from benchmarks.inputs import SYLLABLES, create_empty_directory
from benchmarks.measure import SINGLE_THREAD_ENVIRON, TOPICLINK_EXECUTABLE, Cost, build_row, measure_interleaved

NAME = "John Smith"
_OCCUPATIONS = """
    astronomer baker carpenter dentist engineer farmer geologist historian journalist lawyer mathematician nurse
    organist painter sculptor surgeon violinist architect botanist chemist
""".split()  # noqa: SIM905
TOWNS = ["".join(syllables).title() + "ton" for syllables in islice(product(SYLLABLES, repeat=2), 2000)]


def describe_entity(index: int) -> str:
    """Return a description whose occupation and town are each shared, and are unique together."""
    return f"{_OCCUPATIONS[index % len(_OCCUPATIONS)]} from {TOWNS[index // len(_OCCUPATIONS)]}"


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def measure_cpu(*arguments: object) -> Cost:
    """Run topiclink, and return the CPU seconds and the peak resident memory of its whole process."""
    with subprocess.Popen(
        [TOPICLINK_EXECUTABLE, *map(str, arguments)], stdout=subprocess.DEVNULL, env=SINGLE_THREAD_ENVIRON
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: topiclink {arguments}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def build_kb(directory: Path, entity_count: int, rule_count: int) -> Path:
    kb = directory / f"kb-{entity_count}-{rule_count}"
    entities = (f"e{index},{NAME},{describe_entity(index)}" for index in range(entity_count))
    entity_file = write_lines(directory / "entities.csv", ["id,name,description", *entities])
    measure_cpu("index", entity_file, "--kb", kb, "--no-vectors", "--language", "en")
    if rule_count:
        rules = (f"{NAME},e{index % entity_count},always,{TOWNS[index]}" for index in range(rule_count))
        measure_cpu("correct", write_lines(directory / "rules.csv", ["name,id,rule,near", *rules]), "--kb", kb)
    return kb


def compare_kbs(job: str, large_kb: Path, small_kb: Path, documents: Path) -> dict:
    def link_documents(kb: Path) -> Cost:
        return measure_cpu("link", "--input", documents, "--kb", kb, "--workers", 1)

    large_cost, small_cost = measure_interleaved(partial(link_documents, large_kb), partial(link_documents, small_kb))
    return build_row(job, "a tenth as many", large_cost.seconds, small_cost.seconds, "CPU s", large_cost.peak_mb)


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    directory = create_empty_directory(work_directory / "homonyms")
    sentences = [f"We met {NAME}, the {describe_entity(index)}." for index in Random(0).choices(range(500), k=1000)]
    one_document = write_lines(directory / "one.jsonl", [json.dumps({"text": " ".join(sentences)})])
    many_documents = write_lines(directory / "many.jsonl", (json.dumps({"text": text}) for text in sentences))
    homonym_kbs = build_kb(directory, 5000, 0), build_kb(directory, 500, 0)
    rule_kbs = build_kb(directory, 10, 1000), build_kb(directory, 10, 100)
    return [
        compare_kbs("5,000 homonyms, 1,000 mentions in one document", *homonym_kbs, one_document),
        compare_kbs("The same in 1,000 documents", *homonym_kbs, many_documents),
        compare_kbs("1,000 `near` rules on one name, 1,000 mentions", *rule_kbs, one_document),
    ]
