"""Linking to custom vocabularies, against a baseline: `python -m benchmarks.vocabularies DATA WORK [SET...]`.

The baseline selects the nearest name by TF-IDF over character 2- to 4-grams, after expanding defined acronyms.
"""

import json
import lzma
import sys
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from topiclink import Document, Linker
from topiclink.formats.gold import read_gold
from topiclink.indexer import operations
from topiclink.kb.schema import IdKind
from topiclink.records import Span
from topiclink.text.acronyms import find_acronym_definitions


def read_jsonl(path: Path) -> list[dict]:
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def build_linker(source: Path, work_directory: Path) -> Linker:
    kb = work_directory / source.name.partition(".")[0]
    operations.index([source], kb, vectors=False)
    return Linker.open(kb)


def predict_with_baseline(entities: list[dict], queries: list[str]) -> list[str]:
    """Return the id of the entity with the nearest name or alias, for each query."""
    names = [(name, entity["id"]) for entity in entities for name in (entity["name"], *entity["aliases"])]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4))
    name_vectors = vectorizer.fit_transform([name for name, _ in names])
    return [names[(name_vectors @ query_vector.T).argmax()][1] for query_vector in vectorizer.transform(queries)]


def predict_top_ids(linker: Linker, documents: list[Document]) -> list[str | None]:
    """Return the id of each mention's top candidate, or None if it has no candidate."""
    results = linker.using(threshold=0).link_many(documents)
    return [mention.entity.id if mention.entity else None for result in results for mention in result.mentions]


def compute_percentage(is_correct: list[bool]) -> float:
    return round(100 * float(np.mean(is_correct)), 1)


def compute_f1_scores(correct_count: int, predicted_count: int, gold_count: int) -> dict[str, float]:
    fractions = {
        "f1": 2 * correct_count / (predicted_count + gold_count),
        "precision": correct_count / max(predicted_count, 1),
        "recall": correct_count / gold_count,
    }
    return {name: round(100 * fraction, 1) for name, fraction in fractions.items()}


def evaluate_melo(data_directory: Path, work_directory: Path, language: str) -> dict:
    source = data_directory / "vocabularies" / f"melo-{language}-kb.jsonl.xz"
    queries = read_jsonl(data_directory / "vocabularies" / f"melo-{language}-queries.jsonl.xz")
    texts = [query["text"] for query in queries]
    documents = [Document(text, mentions=(Span(0, len(text)),)) for text in texts]
    predictions: dict[str, list] = {
        "topiclink": predict_top_ids(build_linker(source, work_directory), documents),
        "baseline": predict_with_baseline(read_jsonl(source), texts),
    }
    return {
        name: compute_percentage([entity_id in query["ids"] for entity_id, query in zip(ids, queries, strict=True)])
        for name, ids in predictions.items()
    }


class DiseaseVocabulary:
    """The MEDIC vocabulary, which evaluates links on the records of the NCBI disease corpus."""

    def __init__(self, path: Path) -> None:
        self.entities = read_jsonl(path)
        self.equivalent_ids = {entity["id"]: {entity["id"], *entity["alt_ids"]} for entity in self.entities}

    def is_correct(self, entity_id: str | None, gold_mention: dict | None) -> bool:
        """A link is correct if its id, or one of its alternative ids, is among those of the gold mention."""
        return bool(entity_id and gold_mention and self.equivalent_ids[entity_id].intersection(gold_mention["ids"]))

    def evaluate_linker(self, linker: Linker, records: list[dict]) -> dict:
        """Return the accuracy on the gold spans, and the F1 scores on raw text."""
        is_link_correct = []
        for record, result in zip(records, linker.link_many([record["text"] for record in records]), strict=True):
            gold_by_span = {(gold["start"], gold["end"]): gold for gold in record["mentions"]}
            is_link_correct += [
                self.is_correct(mention.entity.id, gold_by_span.get((mention.start, mention.end)))
                for mention in result.mentions
                if mention.entity
            ]
        documents = [
            Document(record["text"], mentions=tuple(Span(gold["start"], gold["end"]) for gold in record["mentions"]))
            for record in records
        ]
        gold_count = sum(len(record["mentions"]) for record in records)
        return {
            "top-1": self._compute_accuracy(predict_top_ids(linker, documents), records),
            "raw text": compute_f1_scores(sum(is_link_correct), len(is_link_correct), gold_count),
        }

    def evaluate_baseline(self, records: list[dict]) -> float:
        queries = []
        for record in records:
            text = record["text"]
            long_forms = {
                text[slice(*definition.short)]: text[slice(*definition.long)]
                for definition in find_acronym_definitions(text)
            }
            queries += [long_forms.get(gold["text"], gold["text"]) for gold in record["mentions"]]
        return self._compute_accuracy(predict_with_baseline(self.entities, queries), records)

    def write_gold(self, records: list[dict], path: Path) -> Path:
        """Write `records` as a gold file, with the primary id of each mention's first id."""
        primary_ids = {other_id: entity_id for entity_id, ids in self.equivalent_ids.items() for other_id in ids}
        # An id that is primary for one entity and alternative for another stays primary.
        primary_ids |= {entity_id: entity_id for entity_id in self.equivalent_ids}
        with path.open("w") as stream:
            for record in records:
                mentions = [
                    {"start": gold["start"], "end": gold["end"], "gold": primary_ids.get(gold["ids"][0])}
                    for gold in record["mentions"]
                ]
                stream.write(json.dumps({"text": record["text"], "mentions": mentions}) + "\n")
        return path

    def _compute_accuracy(self, predicted_ids: list, records: list[dict]) -> float:
        gold_mentions = [gold for record in records for gold in record["mentions"]]
        return compute_percentage(list(map(self.is_correct, predicted_ids, gold_mentions)))


def evaluate_ncbi(data_directory: Path, work_directory: Path) -> dict:
    directory = data_directory / "vocabularies"
    source = directory / "medic-2012.jsonl.xz"
    vocabulary = DiseaseVocabulary(source)
    dev_records = read_jsonl(directory / "ncbi-disease-dev.jsonl.xz")
    untrained_scores = vocabulary.evaluate_linker(build_linker(source, work_directory), dev_records)

    trained_kb = work_directory / "medic-trained"
    operations.index([source], trained_kb, vectors=False)
    train_records = read_jsonl(directory / "ncbi-disease-train.jsonl.xz")
    operations.train_ranker([vocabulary.write_gold(train_records, work_directory / "ncbi-train.jsonl")], trained_kb)
    return {
        "topiclink": untrained_scores,
        "after train ranker": vocabulary.evaluate_linker(Linker.open(trained_kb), dev_records),
        "baseline": vocabulary.evaluate_baseline(dev_records),
    }


def evaluate_described_entities(data_directory: Path, work_directory: Path) -> dict:
    """Micro-average over WNED's gold spans. Recall counts only the mentions whose entity is in the KB."""
    linker = build_linker(data_directory / "vocabularies" / "described-entities.jsonl.xz", work_directory)
    gold_sets = [gold_set for gold_set in read_gold(data_directory / "gold" / "wned") if gold_set.name != "wikipedia"]
    documents = [document for gold_set in gold_sets for document in gold_set.documents]
    gold_ids = [gold_id for document in documents for gold_id in document.gold or ()]
    mentions = [mention for result in linker.link_many(documents) for mention in result.mentions]
    links = [
        (mention.confidence, mention.entity.id == gold_id)
        for mention, gold_id in zip(mentions, gold_ids, strict=True)
        if mention.entity
    ]
    gold_rows = linker.kb.resolve(list(filter(None, gold_ids)), [IdKind.ID])
    in_kb_count = sum(row is not None for row in gold_rows)
    correct_count = sum(is_correct for _, is_correct in links)
    is_confident_link_correct = [is_correct for confidence, is_correct in links if confidence >= 0.9]
    return {
        **compute_f1_scores(correct_count, len(links), in_kb_count),
        "at 0.9": len(is_confident_link_correct),
        "right of those": compute_percentage(is_confident_link_correct),
    }


def main(data_directory: Path, work_directory: Path, *set_names: str) -> None:
    work_directory.mkdir(parents=True, exist_ok=True)
    evaluations: dict = {
        "ncbi": evaluate_ncbi,
        **{f"melo-{language}": partial(evaluate_melo, language=language) for language in ("de", "en", "es", "fr")},
        "described": evaluate_described_entities,
    }
    for name in set_names or evaluations:
        print(name, json.dumps(evaluations[name](data_directory, work_directory)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
