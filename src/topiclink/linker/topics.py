"""A document's topics, from its whole text and the entities that it links to."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from topiclink.arrays import clip_values, sum_groups
from topiclink.ml.activations import sigmoid
from topiclink.notation import Topic, get_topic_label, load_topic_labels
from topiclink.records import Mention

if TYPE_CHECKING:
    from topiclink.ddc.model.classifier import Classifier

PRETRAINED_TOPIC_WEIGHTS_PATH = Path(__file__).parent / "pretrained" / "topic_weights.json"
MIN_TOPIC_PROBABILITY = 0.5
_MAX_TOPICS = 5
# The classifier is calibrated on titles and abstracts, so a longer text is classified in chunks of that size.
_CHUNK_CHARACTERS = 3000


class TopicFeatures(NamedTuple):
    """Inputs of the logistic model, of shape (document_count, topic_count, feature_count).

    `links` come from the topics of the linked entities, and `text` from the classifier, or is None without one.
    """

    links: np.ndarray
    text: np.ndarray | None

    @property
    def name(self) -> str:
        """The key of the pretrained weights for these features."""
        return "links" if self.text is None else "links and text"

    @property
    def concatenated(self) -> np.ndarray:
        return self.links if self.text is None else np.concatenate([self.links, self.text], axis=2)


def assign_topics(
    texts: Sequence[str], mentions: Sequence[Iterable[Mention]], classifier: "Classifier | None", language: str
) -> list[tuple[Topic, ...]]:
    """Return the probable Dewey divisions of each text, best first, or main classes if `classifier` has only those."""
    features = extract_topic_features(texts, mentions, classifier)
    probabilities = sigmoid(features.concatenated @ _load_weights()[features.name])
    level = _get_level(classifier)
    labels = load_topic_labels(language)
    topics: list[list[Topic]] = [[] for _ in texts]
    for text_index, class_number in zip(*(probabilities >= MIN_TOPIC_PROBABILITY).nonzero(), strict=True):
        prefix = f"{class_number:0{level}}"
        score = float(probabilities[text_index, class_number])
        topics[text_index].append(Topic(prefix, score, "predicted", get_topic_label(prefix, labels)))
    return [tuple(sorted(text_topics, key=lambda topic: -topic.score)[:_MAX_TOPICS]) for text_topics in topics]


def extract_topic_features(
    texts: Sequence[str], mentions: Sequence[Iterable[Mention]], classifier: "Classifier | None"
) -> TopicFeatures:
    """`mentions` has the linked mentions of each of `texts`. A topic's index is its Dewey prefix as an integer."""
    level = _get_level(classifier)
    topic_count = 10**level
    votes = np.array([_count_votes(text_mentions, level) for text_mentions in mentions])
    votes = votes.reshape(len(texts), topic_count, 2)
    vote_fractions = votes / (votes.sum((1, 2), keepdims=True) + 1)
    intercepts = np.ones((len(texts), topic_count, 1))
    link_features = np.concatenate([intercepts, np.log(vote_fractions + 0.01), vote_fractions], axis=2)
    if not classifier:
        return TopicFeatures(link_features, None)
    probabilities = clip_values(_classify_texts(texts, classifier, level), 1e-4, 1 - 1e-4)
    logits = np.log(probabilities / (1 - probabilities))
    # Shape (text_count, 1): the log length, scaled to about -1 for one word and 1 for a whole chunk.
    log_lengths = np.log([min(max(len(text), 3), _CHUNK_CHARACTERS) for text in texts])[:, None] / 3.5 - 1.3
    text_features = np.array([logits, logits * log_lengths, log_lengths.repeat(topic_count, 1)])
    return TopicFeatures(link_features, text_features.transpose(1, 2, 0))


def _get_level(classifier: "Classifier | None") -> int:
    """Return the number of digits of the predicted topics."""
    return min(2, classifier.levels[-1]) if classifier else 2


def _count_votes(mentions: Iterable[Mention], level: int) -> np.ndarray:
    """Return votes (topic_count, 2): of the entities of type `place`, which are weaker evidence, and of the others."""
    # By entity id. A mention counts in proportion to its confidence.
    mention_counts: defaultdict[str, float] = defaultdict(float)
    entities = {}
    for mention in mentions:
        entity = mention.entity
        if entity and entity.topics:
            mention_counts[entity.id] += 1 if mention.confidence is None else mention.confidence
            entities[entity.id] = entity
    votes = np.zeros((10**level, 2))
    for entity, mention_count in zip(entities.values(), mention_counts.values(), strict=True):
        for topic in (topic for topic in entity.topics if topic.level >= level):
            weight = min(mention_count, mention_count**0.5) * topic.score / len(entity.topics)
            votes[int(topic.prefix[:level]), int(entity.type != "place")] += weight
    return votes


def _classify_texts(texts: Sequence[str], classifier: "Classifier", level: int) -> np.ndarray:
    """Return probabilities (text_count, topic_count), averaged over equal chunks of each text."""
    chunk_counts = np.array([max(1, round(len(text) / _CHUNK_CHARACTERS)) for text in texts], np.intp)
    chunks = (
        text[len(text) * chunk_index // chunk_count : len(text) * (chunk_index + 1) // chunk_count]
        for text, chunk_count in zip(texts, chunk_counts.tolist(), strict=True)
        for chunk_index in range(chunk_count)
    )
    probability_sums = sum_groups(classifier.predict_probabilities(chunks, level), chunk_counts)
    probabilities = np.zeros((len(texts), 10**level))
    probabilities[:, _get_class_numbers(classifier, level)] = probability_sums / chunk_counts[:, None]
    # For an almost empty text, the classifier would only return its class priors.
    return probabilities * np.array([len(text.strip()) > 2 for text in texts])[:, None]


@lru_cache(maxsize=2)
def _get_class_numbers(classifier: "Classifier", level: int) -> np.ndarray:
    return np.array(classifier.list_classes(level), np.intp)


@cache
def _load_weights() -> dict[str, np.ndarray]:
    return {name: np.array(values) for name, values in json.loads(PRETRAINED_TOPIC_WEIGHTS_PATH.read_text()).items()}
