"""Subject headings against Annif's ensemble of MLLM and Omikuji, trained on TIBKAT's German and English records."""

import json
import lzma
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.environments import REPOSITORY_ROOT, install_annif
from benchmarks.inputs import get_tibkat_path
from benchmarks.measure import (
    SINGLE_THREAD_ENVIRON,
    TOPICLINK_EXECUTABLE,
    build_row,
    call_with_cpu_time,
    measure_process,
)
from topiclink import Suggester
from topiclink.formats.indexed import read_indexed
from topiclink.subjects.evaluation import MAX_RANK, average_metrics, compute_ranking_metrics

GND_NAMESPACE = "https://d-nb.info/gnd/"
PEER = "Annif MLLM + Omikuji"
LANGUAGES = ("de", "en")
METRIC_LABELS = {"f1_at_5": "F1@5", "recall_at_10": "recall@10", "ndcg_at_10": "nDCG@10"}
# Only every eighth dev record is used, because the peer processes a few dozen records a second.
SAMPLING_STEP = 8


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    vocabulary = work_directory / "gnd.ttl"
    kb = work_directory / "gnd-kb"
    model = work_directory / "gnd-subjects"
    if not vocabulary.exists():
        write_skos(data_directory, vocabulary)
    measure_process(TOPICLINK_EXECUTABLE, "index", vocabulary, "--kb", kb, "--language", "de", "--no-vectors")
    train_paths = [get_tibkat_path(data_directory, language, "train") for language in LANGUAGES]
    training = measure_process(
        TOPICLINK_EXECUTABLE, "subjects", "train", *train_paths, "--kb", kb, "--model", model, env=SINGLE_THREAD_ENVIRON
    )
    rows = [build_row("Subjects training", None, training.seconds, None, "s", training.peak_mb)]
    suggester = Suggester.open(kb, model)
    for language in LANGUAGES:
        rows += compare_with_annif(data_directory, work_directory, suggester, language)
    return rows


def compare_with_annif(
    data_directory: Path, work_directory: Path, suggester: Suggester, language: str
) -> Iterator[dict]:
    """Speed is CPU time on one core with the models loaded."""
    dev_records = read_indexed(get_tibkat_path(data_directory, language, "dev"))
    records = [replace(record, ddc=()) for record in dev_records][::SAMPLING_STEP]
    peer_result = run_annif(data_directory, work_directory, language, [record.full_text for record in records])
    peer_rankings = [[uri.removeprefix(GND_NAMESPACE) for uri in uris] for uris in peer_result["subjects"]]

    def suggest_ids() -> list[list[str]]:
        return [[subject.entity.id for subject in subjects] for subjects in suggester.suggest_many(records, MAX_RANK)]

    with threadpool_limits(1):
        rankings, seconds = call_with_cpu_time(suggest_ids)

    gold_ids = [set(record.categories) for record in records]
    metrics = average_metrics(map(compute_ranking_metrics, rankings, gold_ids))
    peer_metrics = average_metrics(map(compute_ranking_metrics, peer_rankings, gold_ids))
    for name, label in METRIC_LABELS.items():
        yield build_row(f"Subjects {label}, {language}", PEER, metrics[name], peer_metrics[name], "")
    peer_rate = len(records) / peer_result["seconds"]
    yield build_row(f"Subject suggestions, {language}", PEER, len(records) / seconds, peer_rate, "records/s")


def run_annif(data_directory: Path, work_directory: Path, language: str, texts: list[str]) -> dict:
    """Return the output of `annif_ensemble.py`."""
    python = install_annif(work_directory)
    directory = work_directory / "annif-subjects"
    directory.mkdir(exist_ok=True)
    for corpus_language in LANGUAGES:
        train_path = get_tibkat_path(data_directory, corpus_language, "train")
        write_annif_corpus(train_path, directory / f"{corpus_language}.tsv")
    texts_path = directory / "texts.json"
    texts_path.write_text(json.dumps(texts))
    command = [python, "-m", "benchmarks.annif_ensemble", directory, work_directory / "gnd.ttl", language, texts_path]
    output = subprocess.check_output(list(map(str, command)), env=SINGLE_THREAD_ENVIRON, cwd=REPOSITORY_ROOT)
    return json.loads(output.splitlines()[-1])


def write_skos(data_directory: Path, output_path: Path) -> None:
    """Write the GND vocabulary as SKOS, the only format from which both programs read synonyms and relations."""
    with (
        lzma.open(data_directory / "ddc" / "gnd-vocab.jsonl.xz") as lines,
        output_path.open("w", encoding="utf-8") as stream,
    ):
        stream.write("@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n")
        for subject in map(json.loads, lines):
            properties = " ; ".join(format_skos_properties(subject))
            stream.write(f"<{GND_NAMESPACE}{subject['id']}> a s:Concept ; {properties} .\n")


def format_skos_properties(subject: dict) -> Iterator[str]:
    labels = {
        ("prefLabel", "de"): [subject["name"]],
        ("prefLabel", "en"): [subject.get("name_en_mt") or subject.get("stw_en", [subject["name"]])[0]],
        ("altLabel", "de"): subject.get("variants_gnd", []) + subject.get("stw_de", []),
        ("altLabel", "en"): subject.get("stw_en", []),
    }
    for (predicate, language), names in labels.items():
        for name in names:
            yield f"s:{predicate} {json.dumps(name, ensure_ascii=False)}@{language}"
    for predicate in ("broader", "related"):
        for target_id in subject.get(f"stw_{predicate}", []):
            yield f"s:{predicate} <{GND_NAMESPACE}{target_id}>"


def write_annif_corpus(records_path: Path, output_path: Path) -> None:
    with output_path.open("w", encoding="utf-8") as stream:
        for record in read_indexed(records_path):
            text = " ".join(record.full_text.split())
            uris = " ".join(f"<{GND_NAMESPACE}{subject_id}>" for subject_id in record.categories)
            stream.write(f"{text}\t{uris}\n")
