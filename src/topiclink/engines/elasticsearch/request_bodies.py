"""Converts entities and name queries to the server's JSON. mappings/entities.json defines the fields."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from elasticsearch.dsl import Q, Search
from elasticsearch.dsl.query import Query as DslQuery

from topiclink.engines.protocol import (
    EXACT_ALIAS_BOOST,
    EXACT_TITLE_BOOST,
    EntityDocument,
    Query,
    normalize_indexed_name,
)
from topiclink.filters import EntityFilter
from topiclink.notation import format_decimal_prefix

# The subfield of `ddc` for each length of a Dewey prefix. Longer prefixes are in `ddc.number`.
DDC_LEVEL_FIELDS = {1: "class", 2: "division", 3: "section"}
# Collect term statistics from all shards, so that the number of shards does not change a score.
SEARCH_TYPE = "dfs_query_then_fetch"
# It cannot collide with a type in a filter, since those are in lower case.
_NAME_PLACEHOLDER = "<NAME>"


def build_ddc_fields(prefixes: Iterable[str]) -> dict[str, list[str]]:
    """Return the classes, divisions and sections that contain the Dewey `prefixes`, each padded to three digits."""
    prefixes = list(prefixes)
    return {
        field: sorted({prefix[:level].ljust(3, "0") for prefix in prefixes if len(prefix) >= level})
        for level, field in DDC_LEVEL_FIELDS.items()
    }


def build_entity_source(entity: EntityDocument) -> dict[str, Any]:
    """Return the `_source` of `entity` in an entity index."""
    source = {
        "row": entity.row,
        "id": entity.id,
        "title": entity.title,
        "aliases": entity.aliases,
        "description": entity.description,
        "popularity": entity.popularity,
        "name": entity.normalized_title,
        "names": entity.normalized_aliases,
        "type": next(iter(entity.type_terms), None),
    }
    if entity.topics:
        source["ddc"] = build_ddc_fields(entity.topics) | {"number": _format_long_prefixes(entity.topic_levels)}
    return source


def build_search_body(query: Query, entity_filter: EntityFilter | None) -> str | None:
    """Return the request as one line of JSON, or None if nothing can match. A hit's `sort` has its score and row."""
    name = normalize_indexed_name(query.text)
    if not name or query.limit < 1:
        return None
    template = _build_search_template(query.match, query.limit, query.weight_by_popularity, entity_filter)
    return template.replace(f'"{_NAME_PLACEHOLDER}"', json.dumps(name))


# Building a request with the DSL takes longer than the server takes to run it.
@lru_cache(maxsize=256)
def _build_search_template(
    match: str, limit: int, weight_by_popularity: bool, entity_filter: EntityFilter | None
) -> str:
    query = _build_name_query(match)
    if entity_filter and entity_filter.topics:
        query = Q("bool", must=query, filter=_build_topic_filter(entity_filter.topics.prefixes))
    if entity_filter and entity_filter.types:
        query = Q("bool", must=query, filter=Q("terms", type=list(entity_filter.types)))
    if weight_by_popularity:
        log2_popularity = {"field_value_factor": {"field": "popularity", "modifier": "ln2p"}, "weight": 1 / math.log(2)}
        query = Q("function_score", query=query, functions=[log2_popularity])
    search: Search = Search().query(query).sort("_score", "row")
    return json.dumps(search.extra(size=limit, track_total_hits=False, stored_fields="_none_").to_dict())


def _build_name_query(match: str) -> DslQuery:
    if match == "prefix":
        return Q("constant_score", filter=Q("prefix", name=_NAME_PLACEHOLDER))
    operator = "and" if match == "all" else "or"
    word_match = {"query": _NAME_PLACEHOLDER, "analyzer": "normal_words", "operator": operator}
    exact_matches = [
        Q("constant_score", filter=Q("term", names=_NAME_PLACEHOLDER), boost=EXACT_ALIAS_BOOST),
        Q("constant_score", filter=Q("term", name=_NAME_PLACEHOLDER), boost=EXACT_TITLE_BOOST),
    ]
    return Q("bool", must=Q("match", names__words=word_match), should=exact_matches)


def _build_topic_filter(prefixes: Sequence[str]) -> DslQuery:
    values_by_field = {
        f"ddc.{field}": [prefix.ljust(3, "0") for prefix in prefixes if len(prefix) == level]
        for level, field in DDC_LEVEL_FIELDS.items()
    }
    values_by_field["ddc.number"] = _format_long_prefixes(prefixes)
    return Q("bool", should=[Q("terms", **{field: values}) for field, values in values_by_field.items() if values])


def _format_long_prefixes(prefixes: Iterable[str]) -> list[str]:
    """Return the values of `ddc.number`: the prefixes that are longer than a section, with a decimal point."""
    return [format_decimal_prefix(prefix) for prefix in prefixes if len(prefix) > 3]
