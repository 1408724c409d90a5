"""Regenerate the pretrained weights of the logistic model that assigns topics to documents.

The training documents are excerpts of a KB's held-out pages, labelled with their page's Dewey division. The KB needs no
topics: they are assigned here to the linked entities, with a classifier that has not seen the held-out pages.
"""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from topiclink.indexer.job import Job
from topiclink.indexer.stages.explicit_topics import build_explicit_topics
from topiclink.indexer.stages.topic_model import build_topic_model
from topiclink.indexer.stages.topics import build_topics, read_page_divisions
from topiclink.kb.artifact_types import EXPLICIT_TOPICS, TOPIC_MODEL, TOPICS
from topiclink.kb.kb import KB
from topiclink.kb.pages import Page, read_held_out_pages
from topiclink.linker.linker import Linker
from topiclink.linker.topics import (
    MIN_TOPIC_PROBABILITY,
    PRETRAINED_TOPIC_WEIGHTS_PATH,
    TopicFeatures,
    extract_topic_features,
)
from topiclink.records import LinkedDocument, Mention
from topiclink.resources import Resources
from topiclink.storage.generations import Artifact, ArtifactType
from topiclink.text.sentences import split_sentences

_DIVISION_COUNT = 100


def train_topic_weights(kb: KB) -> dict[str, list[float]]:
    """Return the weights for the features with and without a text classifier, by `TopicFeatures.name`."""
    pages = read_held_out_pages(kb)
    rng = np.random.default_rng(0)
    linker = Linker(kb)
    examples = [(page, linker.link(text)) for page in pages if page.text for text in _sample_excerpts(page, rng)]
    linked_rows = _resolve_linked_rows(kb, [document for _, document in examples])

    with TemporaryDirectory() as scratch_directory:
        explicit_topics_kb, all_topics_kb = _build_topic_kbs(kb, linked_rows, pages, Path(scratch_directory))
        page_keys, prefixes = read_page_divisions(explicit_topics_kb)
        divisions_by_key = {
            key: int(prefix[:2]) for key, prefix in zip(page_keys.tolist(), prefixes.tolist(), strict=True)
        }
        examples = [(page, document) for page, document in examples if page.key in divisions_by_key]
        topic_linker = Linker(all_topics_kb)
        texts = [document.document.text for _, document in examples]
        # The page's own entity is excluded, since it would leak the label.
        mention_lists = [_reload_entities(topic_linker, document, page.title) for page, document in examples]
        features = extract_topic_features(texts, mention_lists, topic_linker.classifier)

    divisions = np.array([divisions_by_key[page.key] for page, _ in examples])
    feature_sets = (features, features._replace(text=None))
    return {feature_set.name: _fit_weights(feature_set, divisions).round(4).tolist() for feature_set in feature_sets}


def _sample_excerpts(page: Page, rng: np.random.Generator) -> Iterator[str]:
    """Yield the first sentence, then random runs of 1 and 4 sentences and, for a quarter of the pages, of 30."""
    sentences = split_sentences(page.text)
    yield page.text[: sentences[0].end]
    for sentence_count in (1, 4, 30) if page.key % 4 == 0 else (1, 4):
        first_index = int(rng.integers(max(len(sentences) - sentence_count, 0) + 1))
        excerpt = sentences[first_index : first_index + sentence_count]
        yield page.text[excerpt[0].start : excerpt[-1].end]


def _resolve_linked_rows(kb: KB, documents: Sequence[LinkedDocument]) -> np.ndarray:
    """Return the distinct rows of the entities in `documents`, ascending, of shape (entity_count,)."""
    ids = {mention.entity.id for document in documents for mention in document.mentions if mention.entity}
    return np.unique([row for row in kb.resolve(list(ids)) if row is not None])


def _build_topic_kbs(
    kb: KB, rows: np.ndarray, held_out_pages: Sequence[Page], scratch_directory: Path
) -> tuple[KB, KB]:
    """Run the topic stages in `scratch_directory`, and leave the stored KB unchanged.

    Returns:
        `kb` with only explicit topics, and `kb` with explicit and predicted topics for the entities at `rows`.
    """
    generation = kb.generation.copy()
    generation.drop(TOPICS)

    def run_stage(artifact_type: ArtifactType, build: Callable[[Job], object], rows: np.ndarray | None = None) -> None:
        output_directory = scratch_directory / artifact_type.name
        output_directory.mkdir()
        build(Job(generation.copy(), output_directory, Resources(), rows))
        generation.put(artifact_type, Artifact(output_directory, digest=""))

    run_stage(EXPLICIT_TOPICS, partial(build_explicit_topics, guess_topics=True))
    run_stage(
        TOPIC_MODEL, partial(build_topic_model, excluded_page_keys=frozenset(page.key for page in held_out_pages))
    )
    explicit_topics_kb = KB(generation.copy())
    run_stage(TOPICS, build_topics, rows)
    return explicit_topics_kb, KB(generation)


def _reload_entities(linker: Linker, document: LinkedDocument, excluded_title: str) -> list[Mention]:
    """Return the linked mentions of `document`, with their entities read from the KB of `linker`."""
    return [
        replace(mention, entity=linker.entity(mention.entity.id))
        for mention in document.mentions
        if mention.entity and mention.entity.title != excluded_title
    ]


def _fit_weights(features: TopicFeatures, divisions: np.ndarray) -> np.ndarray:
    """Fit a logistic regression over all (document, division) pairs, and print its precision on them.

    `divisions` has the shape (document_count,), and the result (feature_count,).
    """
    feature_matrix = features.concatenated.reshape(-1, features.concatenated.shape[2])
    labels = np.eye(_DIVISION_COUNT)[divisions].ravel()

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = feature_matrix @ weights
        loss = (np.logaddexp(0, logits) - labels * logits).sum()
        return loss, (expit(logits) - labels) @ feature_matrix

    weights = minimize(compute_loss_and_gradient, np.zeros(feature_matrix.shape[1]), jac=True, method="L-BFGS-B").x
    is_predicted = expit(feature_matrix @ weights) >= MIN_TOPIC_PROBABILITY
    precision = labels[is_predicted].sum() / max(is_predicted.sum(), 1)
    print(f"{features.name}: {is_predicted.sum()} topics for {len(divisions)} texts, precision {precision:.1%}")
    return weights


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.train_topic_weights", description=__doc__)
    parser.add_argument("kb", type=Path, help="the KB of a wiki, with held-out pages")
    parser.add_argument(
        "--output", type=Path, default=PRETRAINED_TOPIC_WEIGHTS_PATH, help="the file to write (default: %(default)s)"
    )
    arguments = parser.parse_args(argv)
    weights = train_topic_weights(KB.open(arguments.kb))
    arguments.output.write_text(json.dumps(weights) + "\n")


if __name__ == "__main__":
    main()
