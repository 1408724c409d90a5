"""The Dewey classifier against Annif's Omikuji back end, on TIBKAT's train and dev splits.

As a script, it also accepts other methods: `python -m benchmarks.classifier DATA WORK [METHOD...]`.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.environments import install_annif
from benchmarks.inputs import get_tibkat_path
from benchmarks.measure import (
    SINGLE_THREAD_ENVIRON,
    TOPICLINK_EXECUTABLE,
    Cost,
    build_row,
    measure_cpu_cost,
    measure_process,
)
from topiclink import Classifier
from topiclink.formats.labelled import read_labelled
from topiclink.notation import notations_to_prefixes

PEER = "Annif Omikuji"


def run(
    data_directory: Path, work_directory: Path, method: str = "linear", languages: tuple[str, ...] = ("de", "en")
) -> list[dict]:
    return [
        result
        for language in languages
        for result in compare_with_annif(data_directory, work_directory, method, language)
    ]


def compare_with_annif(data_directory: Path, work_directory: Path, method: str, language: str) -> Iterator[dict]:
    train_path = get_tibkat_path(data_directory, language, "train")
    dev_path = get_tibkat_path(data_directory, language, "dev")
    records = list(read_labelled(dev_path))
    text_sets = {
        "abstracts": [record.full_text for record in records],
        "titles": [record.title for record in records],
    }
    model_path = work_directory / f"ddc-{method}-{language}"
    training = measure_ddc_command(
        "train", train_path, "--model", model_path, "--language", language, "--method", method
    )
    yield build_row(f"DDC training, {language}", None, training.seconds, None, "s", training.peak_mb)

    peak_mb = measure_ddc_command("classify", "--input", dev_path, "--model", model_path, "--workers", 1).peak_mb
    model = Classifier.open(model_path)
    peer_results = {
        level: run_annif(work_directory.resolve(), language, level, train_path, text_sets) for level in (2, 3)
    }
    for level, peer_result in peer_results.items():
        gold_topics = [get_topics_at_level(level, record.ddc) for record in records]
        for name, texts in text_sets.items():
            predictions = [topics[0].prefix for topics in model.classify_many(texts, level)]
            precision = compute_precision(predictions, gold_topics)
            peer_precision = compute_precision(peer_result[name]["top_labels"], gold_topics)
            yield build_row(f"DDC P@1, {language}, level {level}, {name}", PEER, precision, peer_precision, "%")

    # Speed is CPU time on one core with the model loaded, against the faster of the peer's two models.
    with threadpool_limits(1):
        seconds = measure_cpu_cost(partial(model.classify_many, text_sets["abstracts"])).seconds
    peer_seconds = min(peer_result["abstracts"]["seconds"] for peer_result in peer_results.values())
    job = f"DDC classification, {language}"
    yield build_row(job, PEER, len(records) / seconds, len(records) / peer_seconds, "documents/s", peak_mb)


def get_topics_at_level(level: int, notations: tuple[str, ...]) -> set[str]:
    return {prefix[:level] for prefix in notations_to_prefixes(notations) if len(prefix) >= level}


def compute_precision(predictions: list[str], gold_topics: list[set[str]]) -> float:
    """Return the precision at 1, in percent, over the records that have a gold topic."""
    is_correct = [prediction in topics for prediction, topics in zip(predictions, gold_topics, strict=True) if topics]
    return 100 * sum(is_correct) / len(is_correct)


def measure_ddc_command(*arguments: object) -> Cost:
    return measure_process(TOPICLINK_EXECUTABLE, "ddc", *arguments, env=SINGLE_THREAD_ENVIRON)


def run_annif(
    work_directory: Path, language: str, level: int, train_path: Path, text_sets: dict[str, list[str]]
) -> dict:
    """Return the output of `annif_peer.py`."""
    python = install_annif(work_directory)
    directory = work_directory / f"annif-{language}-{level}"
    directory.mkdir(exist_ok=True)
    if not (directory / "done").exists():
        examples = (
            {"text": record.full_text, "labels": sorted(get_topics_at_level(level, record.ddc))}
            for record in read_labelled(train_path)
        )
        lines = (json.dumps(example) for example in examples if example["labels"])
        (directory / "train.jsonl").write_text("\n".join(lines))
    (directory / "texts.json").write_text(json.dumps(text_sets))
    script = Path(__file__).with_name("annif_peer.py")
    command = [python, "-P", script, directory, language, directory / "train.jsonl", directory / "texts.json"]
    output = subprocess.check_output(list(map(str, command)), env=SINGLE_THREAD_ENVIRON)
    return json.loads(output.splitlines()[-1])


if __name__ == "__main__":
    for method_name in sys.argv[3:] or ["linear"]:
        for result_row in run(Path(sys.argv[1]), Path(sys.argv[2]), method_name):
            print(json.dumps({"method": method_name, **result_row}))
