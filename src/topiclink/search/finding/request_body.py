"""Builds the query and aggregations of a search of linked documents. mappings/documents.json defines the fields."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from topiclink.filters import EntityFilter
from topiclink.notation import format_range
from topiclink.records import Entity
from topiclink.search.fields import ANNOTATION_FIELD
from topiclink.search.finding.query_parsing import ParsedQuery, QueryName

# These three boosts were tuned on held-out pages, news sentences and the N3 sets.
# The boost of an entity's inverse document frequency, which is on the scale of BM25, in a document that mentions it.
_PRESENCE_BOOST = 4
# The boost of that inverse document frequency multiplied by the entity's salience.
_SALIENCE_BOOST = 8
# The boost of the BM25 score of the name as it was typed.
_NAME_TEXT_BOOST = 0.3
# A document is about an entity with at least this salience.
_MIN_CENTRAL_SALIENCE = 0.35
# The limit for all names and fields together, since a server allows 1,024 clauses in a query.
_MAX_ALIAS_CLAUSES = 60
_MAX_FACET_VALUES = 10
# The annotation's subfield for each facet.
_FACET_FIELDS = {
    "entities": "entity_ids",
    "types": "entity_types",
    "topics": "topics",
    "entity_topics": "entity_topics",
}
_ENTITY_IDS_PATH = f"{ANNOTATION_FIELD}.entity_ids"
_ENTITY_SCORES_PATH = f"{ANNOTATION_FIELD}.entity_scores"
_TOPIC_SCORES_PATH = f"{ANNOTATION_FIELD}.topic_scores"

Clause = dict[str, Any]


@dataclass(frozen=True, slots=True)
class SearchCriteria:
    """A document must match `query`, mention all `required_entities`, and have a topic and type of `entity_filter`."""

    query: ParsedQuery
    required_entities: Sequence[Entity] = ()
    entity_filter: EntityFilter | None = None

    @property
    def entity_ids(self) -> list[str]:
        """The distinct ids of the entities in `query` and `required_entities`."""
        query_entities = (entity for name in self.query.names for entity in name.entity_probabilities)
        return list(dict.fromkeys(entity.id for entity in (*query_entities, *self.required_entities)))


def build_query(criteria: SearchCriteria, text_fields: Sequence[str]) -> Clause:
    """Build the `query` of a search.

    A document must match one of the names, as an entity or as text, and the remaining words only add to its score. If
    the query has no names, a document must match one of its words.
    """
    names = criteria.query.names
    must: list[Clause] = []
    should: list[Clause] = []
    filters: list[Clause] = []
    if names:
        max_aliases = _MAX_ALIAS_CLAUSES // max(len(names) * len(text_fields), 1)
        must.append(_match_any([_match_name(name, text_fields, max_aliases) for name in names]))
    if criteria.query.remaining_text:
        (should if names else must).append(_match_text(criteria.query.remaining_text, text_fields))
    must += [_match_any(_build_entity_clauses({entity: 1})) for entity in criteria.required_entities]
    entity_filter = criteria.entity_filter
    if entity_filter and entity_filter.types:
        filters.append({"terms": {f"{ANNOTATION_FIELD}.entity_types": list(entity_filter.types)}})
    if entity_filter and entity_filter.topics:
        # A document's topics have at most three digits.
        ranges = [format_range(prefix[:3]) for prefix in entity_filter.topics.prefixes]
        topic_clause = _weight_by_field(_TOPIC_SCORES_PATH, "score", {"terms": {f"{_TOPIC_SCORES_PATH}.range": ranges}})
        # The topic's score ranks the documents if nothing else does.
        (filters if must else must).append(topic_clause)
    clauses_by_occurrence = {"must": must or [{"match_all": {}}], "should": should, "filter": filters}
    return {"bool": {occurrence: clauses for occurrence, clauses in clauses_by_occurrence.items() if clauses}}


def build_aggregations(criteria: SearchCriteria) -> dict[str, Clause]:
    """Build the facets, and `related`: the entities that are more frequent in the hits than in the whole index."""
    facets = {
        name: {"terms": {"field": f"{ANNOTATION_FIELD}.{field}", "size": _MAX_FACET_VALUES}}
        for name, field in _FACET_FIELDS.items()
    }
    related = {"field": _ENTITY_IDS_PATH, "size": _MAX_FACET_VALUES, "min_doc_count": 2, "exclude": criteria.entity_ids}
    return facets | {"related": {"significant_terms": related}}


def _match_any(clauses: list[Clause]) -> Clause:
    return clauses[0] if len(clauses) == 1 else {"bool": {"should": clauses}}


def _match_name(name: QueryName, text_fields: Sequence[str], max_aliases: int) -> Clause:
    """Match the entities or the phrase of `name`. Its aliases and single words match too, except under a homonym."""
    phrase_clause = _match_text(name.text, text_fields, _NAME_TEXT_BOOST, "phrase")
    exact_clause = _match_any([*_build_entity_clauses(name.entity_probabilities), phrase_clause])
    loose_clauses = [_match_text(name.text, text_fields, _NAME_TEXT_BOOST)]
    if top_aliases := Counter(name.expansion.aliases).most_common(max_aliases):
        alias_clauses = [_match_text(alias, text_fields, probability, "phrase") for alias, probability in top_aliases]
        loose_clauses.append({"dis_max": {"queries": alias_clauses}})
    if not name.expansion.homonym_ids:
        return _match_any([exact_clause, *loose_clauses])
    homonym_filters = [
        {"terms": {f"{_ENTITY_SCORES_PATH}.id": list(name.expansion.homonym_ids)}},
        {"range": {f"{_ENTITY_SCORES_PATH}.salience": {"gte": _MIN_CENTRAL_SALIENCE}}},
    ]
    is_about_homonym = _match_nested(_ENTITY_SCORES_PATH, {"bool": {"filter": homonym_filters}})
    return _match_any([exact_clause, {"bool": {"should": loose_clauses, "must_not": is_about_homonym}}])


def _match_text(text: str, text_fields: Sequence[str], boost: float = 1, match_type: str = "best_fields") -> Clause:
    options = {"query": text, "fields": list(text_fields), "type": match_type, "tie_breaker": 0.3, "lenient": True}
    return {"multi_match": options | {"boost": round(boost, 3)}}


def _build_entity_clauses(entity_probabilities: Mapping[Entity, float]) -> list[Clause]:
    """Return a clause for the presence of each entity, and one for their salience."""

    def build_term_clauses(field: str, boost: float) -> list[Clause]:
        return [
            {"term": {field: {"value": entity.id, "boost": round(boost * probability, 3)}}}
            for entity, probability in entity_probabilities.items()
        ]

    score_clause = _match_any(build_term_clauses(f"{_ENTITY_SCORES_PATH}.id", _SALIENCE_BOOST))
    salience_clause = _weight_by_field(_ENTITY_SCORES_PATH, "salience", score_clause)
    return [*build_term_clauses(_ENTITY_IDS_PATH, _PRESENCE_BOOST), salience_clause]


def _weight_by_field(path: str, field: str, query: Clause) -> Clause:
    """Match the nested objects at `path` with `query`, and multiply the score of each by its numeric `field`."""
    return _match_nested(path, {"function_score": {"query": query, "field_value_factor": {"field": f"{path}.{field}"}}})


def _match_nested(path: str, query: Clause) -> Clause:
    return {"nested": {"path": path, "query": query, "score_mode": "sum", "ignore_unmapped": True}}
