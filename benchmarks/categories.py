"""Corpus expansion: its gain in precision on a library catalogue, and its cost on a graph of a million categories."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.inputs import get_tibkat_path
from benchmarks.measure import build_row, call_with_cpu_time, get_process_peak_mb
from topiclink.ddc.corpus.category_graph import CategoryGraph
from topiclink.ddc.corpus.category_mapping import AutomaticMappingOptions
from topiclink.ddc.corpus.expansion import CorpusExpander
from topiclink.ddc.corpus.forest import predict_with_forest
from topiclink.ddc.model.classifier import Classifier
from topiclink.ddc.model.training import train_classifier
from topiclink.ddc.rules.category_topics import infer_topics_from_categories
from topiclink.formats.labelled import read_labelled
from topiclink.ml.sparse import build_incidence_matrix
from topiclink.notation import format_range, notations_to_prefixes
from topiclink.records import LabelledRecord

CATEGORY_COUNT = 1_000_000
RECORD_COUNT = 1_000_000
LABELLED_RECORD_COUNT = 250_000
TREE_COUNT = 30
EXPANDER_FACTORIES = {
    "automatic mapping, all subcategories, simple": partial(
        CorpusExpander,
        method="simple",
        mapping=AutomaticMappingOptions(parent_layers=1, limit="count"),
        subcategories="all",
    ),
    "all subcategories, heuristic": partial(CorpusExpander, method="heuristic", subcategories="all"),
    "forest": partial(CorpusExpander, method="forest"),
}


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    tasks = [
        partial(measure_expansion_gains, data_directory, work_directory),
        partial(compare_forests, data_directory),
        *(partial(measure_on_large_graph, step) for step in ("graph", "KB topics", *EXPANDER_FACTORIES)),
    ]
    # Each task runs in a new process, so that the peak memory is that of the task.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor:
        return [result for task in tasks for result in executor.submit(task).result()]


def measure_expansion_gains(data_directory: Path, work_directory: Path) -> list[dict]:
    """Evaluate fastText on the German dev records, trained on a tenth of the labels and on each expansion of them."""
    records = keep_every_tenth_label(read_records(data_directory, "train"))
    dev_records = read_records(data_directory, "dev")
    baseline = train_and_evaluate(records, dev_records, work_directory)
    rows = []
    for method in ("simple", "heuristic", "forest"):
        expanded_records = expand_labels(records, CorpusExpander(method=method))
        precision = train_and_evaluate(expanded_records, dev_records, work_directory)
        job = f"fastText at level 2 after the {method} expansion"
        rows.append(build_row(job, "a tenth of the labels", precision, baseline, "%"))
    return rows


def compare_forests(data_directory: Path) -> list[dict]:
    """Let both forests predict the nine tenths of the training labels that are hidden."""
    records = read_records(data_directory, "train")
    topic_indices: dict[str, int] = {}
    # Both have the shape (records, topics).
    all_labels = build_incidence_matrix(map(get_divisions, records), topic_indices)
    visible_labels = build_incidence_matrix(map(get_divisions, keep_every_tenth_label(records)), topic_indices)
    training_rows, training_topics = visible_labels.nonzero()
    # Shape (records, categories), with only the categories that occur in a training record.
    features = build_incidence_matrix((record.categories for record in records), {})
    features = features[:, np.unique(features[training_rows].indices)]
    test_rows = np.setdiff1d(features.nonzero()[0], training_rows)

    def predict_with_topiclink() -> np.ndarray:
        return predict_with_forest(features, visible_labels, tree_count=TREE_COUNT)[test_rows].argmax(axis=1)

    def predict_with_peer() -> np.ndarray:
        forest = RandomForestClassifier(TREE_COUNT, random_state=0).fit(features[training_rows], training_topics)
        return forest.predict(features[test_rows])

    predictions, seconds = call_with_cpu_time(predict_with_topiclink)
    peer_predictions, peer_seconds = call_with_cpu_time(predict_with_peer)
    accuracy = 100 * float(all_labels[test_rows, predictions].mean())
    peer_accuracy = 100 * float(all_labels[test_rows, peer_predictions].mean())
    return [
        build_row("Forest: hidden labels found", "scikit-learn", accuracy, peer_accuracy, "%"),
        build_row("Forest: time", "scikit-learn", seconds, peer_seconds, "s"),
    ]


def measure_on_large_graph(step: str) -> list[dict]:
    """Time `step`, which is "graph", "KB topics" or a key of `EXPANDER_FACTORIES`."""
    graph, seconds = call_with_cpu_time(lambda: CategoryGraph.build(generate_category_links()))
    if step != "graph":
        rng = np.random.default_rng(1)
        # A record has four categories within 100 of its base category, which also determines its label.
        base_categories = rng.integers(CATEGORY_COUNT - 100, size=RECORD_COUNT)
        category_ids = base_categories[:, None] + rng.integers(100, size=(RECORD_COUNT, 4))
        categories = (list(map(str, ids.tolist())) for ids in category_ids)
        labels = (
            (f"{base_category // 1000 % 100:02}",) if index < LABELLED_RECORD_COUNT else ()
            for index, base_category in enumerate(base_categories)
        )
        if step == "KB topics":
            _, seconds = call_with_cpu_time(lambda: infer_topics_from_categories(graph, categories, labels))
        else:
            expander = EXPANDER_FACTORIES[step](graph=graph)
            records = zip(categories, labels, strict=True)
            _, seconds = call_with_cpu_time(lambda: sum(map(len, expander.infer_topics(records))))
    return [build_row(f"A million synthetic categories: {step}", None, seconds, None, "s", get_process_peak_mb())]


def generate_category_links() -> Iterator[tuple[str, str]]:
    """Yield (child, parent) pairs. A category has two nearby parents, and 1% a random third, which adds cycles."""
    rng = np.random.default_rng(0)
    children = np.arange(1, CATEGORY_COUNT)
    random_children = rng.choice(children, CATEGORY_COUNT // 100)
    first_parents = children // 4
    second_parents = np.maximum(first_parents - rng.integers(1, 20, len(children)), 0)
    random_parents = rng.choice(children, len(random_children))
    for child_ids, parent_ids in (
        (children, first_parents),
        (children, second_parents),
        (random_children, random_parents),
    ):
        yield from zip(map(str, child_ids.tolist()), map(str, parent_ids.tolist()), strict=True)


def read_records(data_directory: Path, split: str) -> list[LabelledRecord]:
    return list(read_labelled(get_tibkat_path(data_directory, "de", split)))


def keep_every_tenth_label(records: list[LabelledRecord]) -> list[LabelledRecord]:
    return [replace(record, ddc=()) if index % 10 else record for index, record in enumerate(records)]


def get_divisions(record: LabelledRecord) -> set[str]:
    return {prefix[:2] for prefix in notations_to_prefixes(record.ddc)}


def expand_labels(records: list[LabelledRecord], expander: CorpusExpander) -> list[LabelledRecord]:
    inferred_topics = expander.infer_topics(
        (record.categories, notations_to_prefixes(record.ddc)) for record in records
    )
    return [
        replace(record, ddc=record.ddc or tuple(map(format_range, topics)))
        for record, topics in zip(records, inferred_topics, strict=True)
    ]


def train_and_evaluate(records: list[LabelledRecord], dev_records: list[LabelledRecord], work_directory: Path) -> float:
    """Return the precision at 1 of the divisions, in percent."""
    model_path = work_directory / "expanded-model"
    train_classifier(records, model_path, language="de", method="fasttext", overwrite=True)
    predictions = Classifier.open(model_path).classify_many((record.full_text for record in dev_records), level=2)
    is_correct = [
        topic.prefix in get_divisions(record) for (topic,), record in zip(predictions, dev_records, strict=True)
    ]
    return 100 * float(np.mean(is_correct))
