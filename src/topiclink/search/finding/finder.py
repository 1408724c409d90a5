"""The public API for searching linked documents."""

from collections.abc import Collection
from contextlib import suppress
from itertools import compress
from typing import Any

from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.elasticsearch.request_bodies import SEARCH_TYPE
from topiclink.errors import EngineError, InputError, LimitError
from topiclink.filters import FilterValues
from topiclink.formats.documents.validation import parse_document
from topiclink.linker.linker import Linker
from topiclink.notation import format_range
from topiclink.progress import warn_once
from topiclink.records import Entity
from topiclink.search.fields import ANNOTATION_FIELD, get_annotation_mappings, get_field_value, iterate_field_types
from topiclink.search.finding.query_parsing import ParsedQuery, get_content_word_mask, parse_search_query
from topiclink.search.finding.request_body import SearchCriteria, build_aggregations, build_query
from topiclink.search.finding.results import EntityScore, FacetValue, Hit, SearchResults
from topiclink.search.finding.snippets import build_snippets
from topiclink.search.source_index import get_field_text, validate_index_name
from topiclink.text.tokens import Tokens
from topiclink.text.words import fold_word, split_words

# These limit the size of a query, since a server allows 1,024 clauses.
MAX_QUERY_WORDS = 50
MAX_QUERY_CHARACTERS = 1000
MAX_REQUIRED_ENTITIES = 50
_MAX_TEXT_FIELDS = 20
# The largest page.
MAX_HITS = 1000
# A server returns only its first 10,000 hits.
MAX_RESULT_WINDOW = 10_000
# A hit has more only if the search has more.
_MAX_ENTITIES_PER_HIT = 10


class Finder:
    """Searches linked documents by entities and words. It needs only read access.

    Args:
        url: The Elasticsearch or OpenSearch server.
        index: An index, alias or pattern.
        linker: A linker for the KB with which the documents were linked.

    Raises:
        EngineError: The server is unreachable, or `index` resolves to no readable index.
        InputError: `url` or `index` is invalid, or the index has not been linked.
    """

    def __init__(self, url: str, index: str, linker: Linker) -> None:
        self.index = validate_index_name(index)
        self.linker = linker
        self._client = SearchClient(url, index)
        mappings = self._client.get_mappings(index).values()
        if not mappings:
            raise EngineError(f"The server at {url} has no index {index} that you may read. Check `index`.")
        advice = f"Run `topiclink link --from-index {index} --to-index {index} --text-field FIELD`."
        if not any(map(get_annotation_mappings, mappings)):
            raise InputError(f"{index} has not been linked. {advice}")
        self.text_fields = self._detect_text_fields(mappings)
        if not all("entity_scores" in get_annotation_mappings(mapping) for mapping in mappings):
            warn_once(f"Until {index} is linked again, it has no salience, types or topic scores. {advice}")

    def find(
        self,
        query: str = "",
        entity: FilterValues = None,
        topic: FilterValues = None,
        type: FilterValues = None,
        *,
        top: int = 10,
        skip: int = 0,
        facets: bool = False,
    ) -> SearchResults:
        """Find the documents that best match a query.

        Args:
            query: Names and other words. If it is empty, every document that passes the filters matches.
            entity: One or more entity ids or titles. A document must mention all of them.
            topic: One or more Dewey numbers. A document must have one of these topics.
            type: One or more entity types. A document must mention an entity of one of them.
            top: The number of hits to return, up to 1,000.
            skip: The number of best hits to skip. `top` and `skip` together may not exceed 10,000.
            facets: Whether to count the matching documents by entity, type and topic.

        Returns:
            The hits, best first, with the total count, the names in `query` and any facets.

        Raises:
            LimitError: `query` has over 50 words or 1,000 characters, or `entity` has over 50 items.
            InputError: An entity, topic or type is unknown, or `top` or `skip` is out of range.
            EngineError: The search fails on the server.
        """
        criteria = self._parse_criteria(query, entity, topic, type)
        body = self._build_body(criteria, top, skip, facets)
        response = self._client.search(self.index, body, search_type=SEARCH_TYPE)
        tokens = Tokens(query)
        query_words = set(map(fold_word, compress(tokens.words, get_content_word_mask(self.linker.kb, tokens))))
        entity_ids = set(criteria.entity_ids)
        aggregations = response.get("aggregations", {})
        return SearchResults(
            total=response["hits"]["total"]["value"],
            names=criteria.query.names,
            hits=[self._parse_hit(hit, entity_ids, query_words) for hit in response["hits"]["hits"]],
            facets={
                name: self._parse_facet(name, aggregation["buckets"]) for name, aggregation in aggregations.items()
            },
        )

    def build_request(
        self,
        query: str = "",
        entity: FilterValues = None,
        topic: FilterValues = None,
        type: FilterValues = None,
        *,
        top: int = 10,
        skip: int = 0,
        facets: bool = False,
    ) -> dict[str, Any]:
        """Return the request body that `find` would send for the same arguments."""
        return self._build_body(self._parse_criteria(query, entity, topic, type), top, skip, facets)

    def _detect_text_fields(self, mappings: Collection[dict[str, Any]]) -> list[str]:
        """Return the fields that were linked. Annotations of format 1 do not list them, so all text fields count."""
        aggregations = {"fields": {"terms": {"field": f"{ANNOTATION_FIELD}.text_fields", "size": _MAX_TEXT_FIELDS}}}
        response = self._client.search(self.index, {"size": 0, "aggs": aggregations})
        if buckets := response["aggregations"]["fields"]["buckets"]:
            return [bucket["key"] for bucket in buckets]
        mapped_text_fields = {
            path for mapping in mappings for path, field_type in iterate_field_types(mapping) if field_type == "text"
        }
        return sorted(mapped_text_fields)[:_MAX_TEXT_FIELDS] or ["text"]

    def _parse_criteria(
        self, query: str, entity: FilterValues, topic: FilterValues, type: FilterValues
    ) -> SearchCriteria:
        ids_or_titles = [entity] if isinstance(entity, str) else list(entity or ())
        if (
            len(query) > MAX_QUERY_CHARACTERS
            or len(split_words(query)) > MAX_QUERY_WORDS
            or len(ids_or_titles) > MAX_REQUIRED_ENTITIES
        ):
            raise LimitError(
                f"A search takes up to {MAX_QUERY_WORDS} words, {MAX_QUERY_CHARACTERS:,} characters and "
                f"{MAX_REQUIRED_ENTITIES} entities."
            )
        query = parse_document({"text": query}).text.strip()
        parsed_query = parse_search_query(self.linker, query) if query else ParsedQuery()
        required_entities = list(map(self._get_entity, ids_or_titles))
        return SearchCriteria(parsed_query, required_entities, self.linker.kb.parse_filter(topic, type))

    def _get_entity(self, id_or_title: str) -> Entity:
        entity = self.linker.entity(id_or_title)
        if entity is None:
            raise InputError(f"{id_or_title!r} is no id or title in the KB. Find the id with `topiclink search`.")
        return entity

    def _build_body(self, criteria: SearchCriteria, top: int, skip: int, facets: bool) -> dict[str, Any]:
        if not (0 <= top <= MAX_HITS and 0 <= skip <= MAX_RESULT_WINDOW - top):
            raise InputError(
                f"A search gives up to {MAX_HITS:,} hits at a time, of the first {MAX_RESULT_WINDOW:,}. "
                "Check `top` and `skip`."
            )
        body = {
            "query": build_query(criteria, self.text_fields),
            "size": top,
            "from": skip,
            "track_total_hits": True,
            "_source": [*self.text_fields, f"{ANNOTATION_FIELD}.entity_scores", f"{ANNOTATION_FIELD}.mentions"],
        }
        if facets:
            body["aggs"] = build_aggregations(criteria)
        return body

    def _parse_hit(self, hit: dict[str, Any], entity_ids: set[str], query_words: set[str]) -> Hit:
        """Convert a server's `hit`, and highlight `query_words` and the mentions of `entity_ids`."""
        source = hit.get("_source", {})
        annotation = source.get(ANNOTATION_FIELD) or {}
        texts = {}
        for field in self.text_fields:
            with suppress(InputError):  # The field's value is not text.
                texts[field] = get_field_text(get_field_value(source, field), field)
        # The scores are stored in descending order of salience, which the stable sort keeps.
        scores = sorted(annotation.get("entity_scores", ()), key=lambda score: score["id"] not in entity_ids)
        entities = [EntityScore(**score) for score in scores[: max(_MAX_ENTITIES_PER_HIT, len(entity_ids))]]
        mentions = [mention for mention in annotation.get("mentions", ()) if mention["entity"] in entity_ids]
        snippets = build_snippets(texts, mentions, query_words)
        return Hit(hit["_id"], hit["_index"], round(hit["_score"], 4), entities, snippets)

    def _parse_facet(self, name: str, buckets: list[dict[str, Any]]) -> list[FacetValue]:
        keys = [bucket["key"] for bucket in buckets]
        counts = [bucket["doc_count"] for bucket in buckets]
        # A topic's key is a label such as `520 Astronomy`, and an entity's is its id.
        values = [format_range(key[:2]) for key in keys] if name.endswith("topics") else keys
        labels = self._get_titles(keys) if name in ("entities", "related") else keys
        return list(map(FacetValue, values, labels, counts))

    def _get_titles(self, entity_ids: list[str]) -> list[str]:
        """Return the title of each entity, or its id if the KB no longer has it."""
        kb = self.linker.kb
        return [
            entity_id if row is None else kb.entities([row])[0].title
            for entity_id, row in zip(entity_ids, kb.resolve(entity_ids), strict=True)
        ]
