"""Builds a linked document's annotation: its mentions, and its entities and topics for faceting and ranking.

mappings/documents.json defines the fields.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from topiclink.engines.elasticsearch.request_bodies import build_ddc_fields
from topiclink.filters import normalize_type_name
from topiclink.notation import LEVELS, Topic, format_range, get_topic_label
from topiclink.records import Document, Entity, LinkedDocument, Mention

ANNOTATION_FORMAT = 2
# A mention at the start of its field has this much extra weight.
_POSITION_BONUS = 2.0
# The bonus decays by a factor of e over this distance.
_POSITION_DECAY_CHARACTERS = 100
# It keeps the total weight positive.
_MIN_MENTION_CONFIDENCE = 0.001
# A server accepts up to 10,000 nested objects in a document.
_MAX_SCORED_ENTITIES = 5000
# A topic with a smaller fraction of the entities' weight gets no score.
_MIN_TOPIC_FRACTION = 0.1

_StoredMention = dict[str, Any]


def build_annotation(linked: LinkedDocument, text_field: str) -> dict[str, Any]:
    """Build the annotation of `linked`. `text_field` is the field of its text, unless that was joined from several.

    Every key is always present, since a partial update merges objects and would keep the old value of a missing key.
    """
    stored_mentions = [_serialize_mention(mention, linked.document, text_field) for mention in linked.mentions]
    mentions_by_entity = defaultdict(list)
    for mention, stored_mention in zip(linked.mentions, stored_mentions, strict=True):
        if mention.entity:
            mentions_by_entity[mention.entity].append(stored_mention)
    entities = list(mentions_by_entity)
    weights = {entity: sum(map(_compute_mention_weight, mentions)) for entity, mentions in mentions_by_entity.items()}
    # Salience saturates like BM25's term frequency, and more slowly in a document with more mentions.
    saturation = math.sqrt(sum(weights.values()))
    entity_scores = [
        _build_entity_score(entity, mentions_by_entity[entity], salience=weight / (weight + saturation))
        for entity, weight in Counter(weights).most_common(_MAX_SCORED_ENTITIES)
    ]
    entity_topics = [topic for entity in entities for topic in entity.topics]
    return {
        "format": ANNOTATION_FORMAT,
        "text_fields": list(linked.document.parts) or [text_field],
        "entity_ids": [entity.id for entity in entities],
        "entities": list(dict.fromkeys(entity.title for entity in entities)),
        "entity_types": sorted({normalize_type_name(entity.type) for entity in entities if entity.type}),
        "entity_scores": entity_scores,
        "topic_scores": list(_iterate_topic_scores(linked.topics, weights)),
        "topics": _format_division_labels(linked.topics),
        "entity_topics": _format_division_labels(entity_topics),
        "ddc": build_ddc_fields(topic.prefix for topic in linked.topics),
        "entity_ddc": build_ddc_fields(topic.prefix for topic in entity_topics),
        "mentions": stored_mentions,
    }


def _serialize_mention(mention: Mention, document: Document, text_field: str) -> _StoredMention:
    """The offsets are relative to the mention's field, since an index stores the fields and not their joined text."""
    field = document.get_field_at(mention.start)
    field_offset = 0 if field is None else document.parts[field].start
    return {
        "field": field or text_field,
        "start": mention.start - field_offset,
        "end": mention.end - field_offset,
        "text": mention.text,
        "confidence": mention.confidence,
        "entity": mention.entity and mention.entity.id,
    }


def _compute_mention_weight(mention: _StoredMention) -> float:
    # Strategies other than the ranker give no confidence.
    confidence = 1 if mention["confidence"] is None else max(mention["confidence"], _MIN_MENTION_CONFIDENCE)
    return confidence * (1 + _POSITION_BONUS * math.exp(-mention["start"] / _POSITION_DECAY_CHARACTERS))


def _build_entity_score(entity: Entity, mentions: list[_StoredMention], salience: float) -> dict[str, Any]:
    confidences = [mention["confidence"] for mention in mentions if mention["confidence"] is not None]
    return {
        "id": entity.id,
        "title": entity.title,
        "type": entity.type,
        "count": len(mentions),
        "salience": round(salience, 4),
        "confidence": max(confidences, default=None),
        "fields": list(dict.fromkeys(mention["field"] for mention in mentions)),
    }


def _iterate_topic_scores(
    text_topics: Iterable[Topic], entity_weights: Mapping[Entity, float]
) -> Iterator[dict[str, Any]]:
    """Yield two kinds of score for classes, divisions and sections.

    The origin "text" has the classifier's probability. The origin "entities" has the topic's fraction of the weight of
    all entities that have any topic.
    """
    probabilities: defaultdict[str, float] = defaultdict(float)
    for topic in text_topics:
        for prefix in _collect_level_prefixes([topic]):
            probabilities[prefix] += topic.score
    fractions: defaultdict[str, float] = defaultdict(float)
    total_weight = sum(weight for entity, weight in entity_weights.items() if entity.topics)
    for entity, weight in entity_weights.items():
        for prefix in _collect_level_prefixes(entity.topics):
            fractions[prefix] += weight / total_weight
    large_fractions = {prefix: fraction for prefix, fraction in fractions.items() if fraction >= _MIN_TOPIC_FRACTION}
    for origin, scores in (("text", probabilities), ("entities", large_fractions)):
        for prefix, score in sorted(scores.items()):
            yield {"range": format_range(prefix), "origin": origin, "score": round(float(score), 4)}


def _collect_level_prefixes(topics: Iterable[Topic]) -> set[str]:
    return {topic.prefix[:level] for topic in topics for level in LEVELS}


def _format_division_labels(topics: Iterable[Topic]) -> list[str]:
    """Return labels such as `520 Astronomy`. A topic that is only a class gets the label of the class."""
    return sorted({f"{topic.prefix[:2]:0<3} {get_topic_label(topic.prefix[:2])}".strip() for topic in topics})
