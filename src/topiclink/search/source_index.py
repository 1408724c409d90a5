"""Reads the documents of an index on a search server, as input for linking."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.elasticsearch.server_errors import ServerError
from topiclink.errors import EngineError, InputError
from topiclink.formats.documents.validation import join_fields, parse_document, rename_conflicting_fields
from topiclink.progress import warn_once
from topiclink.records import Document, Failure
from topiclink.search.fields import (
    ANNOTATION_FIELD,
    UNINDEXED_FIELD,
    get_field_value,
    get_vector_mappings,
    iterate_field_types,
    list_text_fields,
    strip_annotation,
)

_SCROLL_PAGE_SIZE = 200
_SCROLL_KEEP_ALIVE = "30m"
# The number of documents in which to look for a text field that the mapping lacks.
_SAMPLE_SIZE = 20
_MAX_SUGGESTED_FIELDS = 20

Address = dict[str, Any]
"""A document's `_id`, its `_index` and any `routing`."""
_SourceFilter = dict[str, Any] | bool
"""The `_source` parameter of a search."""


class BrokenScanError(EngineError):
    """A scroll ended before its last document, for example because the node with its context died."""


class ShardChanges(NamedTuple):
    """Selects the documents of a shard that were written after a sequence number. Each write gets the next `_seq_no`.

    Attributes:
        index_name: A concrete index.
        shard: The shard's number.
        after_seq_no: The highest `_seq_no` to exclude.
        node_id: The node whose copy of the shard is preferred, or an empty string for any.
    """

    index_name: str
    shard: int
    after_seq_no: int
    node_id: str = ""

    @property
    def query(self) -> dict[str, Any]:
        filters = [{"term": {"_index": self.index_name}}, {"range": {"_seq_no": {"gt": self.after_seq_no}}}]
        return {"bool": {"filter": filters}}

    @property
    def preference(self) -> str:
        """The search parameter that selects the shard. It prefers one node, since replicas refresh independently."""
        return f"_shards:{self.shard}|_prefer_nodes:{self.node_id or 'any'}"


def parse_query(query: str | dict[str, Any] | None) -> dict[str, Any]:
    """Convert `query` to the query DSL. A string is JSON, or has the query string syntax, as in `section:science`."""
    if query is None:
        return {"match_all": {}}
    if isinstance(query, str):
        if not query.strip():
            raise InputError("`query` is empty. Give a query, or omit it to link every document.")
        if not query.lstrip().startswith("{"):
            return {"query_string": {"query": query}}
        try:
            query = dict(json.loads(query))
        except (ValueError, RecursionError) as error:
            raise InputError(f"`query` is not JSON ({error}). Fix it, or write it as field:value.") from None
    return query["query"] if query.keys() == {"query"} else query


def validate_index_name(name: str) -> str:
    """Return `name` if it is an index name, alias or pattern that is safe in a request's path."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.+@*,-]*", name):
        raise InputError(
            f"{name!r} is not a valid index name. Use lower-case letters, digits, - and _, starting with a letter."
        )
    return name


def get_address(hit: dict[str, Any]) -> Address:
    return {"_index": hit["_index"], "_id": hit["_id"]} | ({"routing": hit["_routing"]} if "_routing" in hit else {})


def get_qualified_id(hit: dict[str, Any]) -> str:
    """Return `INDEX/ID`, since two indices may use the same `_id`."""
    return f"{hit['_index']}/{hit['_id']}"


def build_failure(address: Address, problem: object) -> Failure:
    return Failure(address["_id"], f"{address['_index']}, document {address['_id']}: {problem}")


def get_field_text(value: Any, field_name: str) -> str:
    """Return a field's `value` as text. On a server, any field may be absent or have several values."""
    if isinstance(value, list):
        return "\n\n".join(get_field_text(item, field_name) for item in value if item is not None)
    if not isinstance(value, str | None):
        raise InputError(f"The field {field_name!r} is not text. Fix the document, or check `text_field`.")
    return value or ""


class SourceIndex:
    """An iterable of the documents on a server. An unreadable document is yielded as a `Failure`.

    Args:
        url: The server.
        name: An index, alias or pattern.
        text_field: The field to link. Several fields are joined into one text.
        query: Read only the documents that match it. See `parse_query`.
        changes: Read only the documents that one of these selects.

    Raises:
        EngineError: `name` resolves to no readable index.
        InputError: An argument is invalid, or the documents lack `text_field`.
    """

    def __init__(
        self,
        url: str,
        name: str,
        text_field: str | Sequence[str] = "text",
        query: str | dict[str, Any] | None = None,
        changes: Sequence[ShardChanges] | None = None,
    ) -> None:
        self._query = parse_query(query)
        self._changes = changes
        self.name = validate_index_name(name)
        self.text_fields = list_text_fields(text_field)
        self._client = SearchClient(url, name)
        self._mappings = self._client.get_mappings(name)
        self.indices = set(self._mappings)
        if not self.indices:
            raise EngineError(f"The server at {url} has no index {name} that you may read. Check the name.")
        self.vector_mappings: dict[str, Any] = {}
        for mapping in self._mappings.values():
            self.vector_mappings |= get_vector_mappings(mapping)
        for field_name in self.text_fields:
            self._check_text_field(field_name)

    def __iter__(self) -> Iterator[Document | Failure]:
        return (self.parse_hit(hit, self.get_default_id(hit)) for hit in self.scan_hits())

    @property
    def qualifies_ids(self) -> bool:
        """Whether ids include the index. Under a pattern they always do, since it may match more indices later."""
        return "*" in self.name or len(self.indices) > 1

    def exclude_index(self, index: str) -> None:
        """Read no documents of `index`."""
        self.indices.discard(index)
        self._query = {"bool": {"filter": self._query, "must_not": {"term": {"_index": index}}}}

    def scan_hits(self, *, other_fields: bool = True) -> Iterator[dict[str, Any]]:
        """Yield the server's hits. Without `other_fields`, their `_source` has only the text fields.

        Raises:
            BrokenScanError: Some of the hits could not be read.
        """
        if other_fields:
            return self._iterate_hits(self._select_full_source_filter())
        paths = [*self.text_fields, f"{ANNOTATION_FIELD}.stamp", f"{ANNOTATION_FIELD}.{UNINDEXED_FIELD}"]
        return self._iterate_hits({"includes": paths})

    def get_default_id(self, hit: dict[str, Any]) -> str:
        return get_qualified_id(hit) if self.qualifies_ids else hit["_id"]

    def parse_hit(self, hit: dict[str, Any], document_id: str) -> Document | Failure:
        try:
            return self._parse_source(document_id, strip_annotation(hit.get("_source", {})))
        except InputError as error:
            return build_failure(hit, error)

    def _check_text_field(self, field_name: str) -> None:
        mapped_text_fields = {
            path
            for mapping in self._mappings.values()
            for path, field_type in iterate_field_types(mapping)
            if "text" in field_type or "keyword" in field_type
        }
        if field_name in mapped_text_fields:
            return
        # An unmapped field may still be in `_source`.
        sample = self._client.request("POST", f"/{self.name}/_search", {"size": _SAMPLE_SIZE})["hits"]["hits"]
        if sample and all(get_field_value(hit.get("_source"), field_name) is None for hit in sample):
            choices = ", ".join(sorted(mapped_text_fields)[:_MAX_SUGGESTED_FIELDS])
            raise InputError(f"{self.name} has no text in {field_name!r}. Set `text_field` to one of: {choices}.")

    def _parse_source(self, document_id: str, source: dict[str, Any]) -> Document:
        texts = {name: get_field_text(get_field_value(source, name), name) for name in self.text_fields}
        is_joined = len(texts) > 1
        fields = {
            key: value
            for key, value in source.items()
            if (is_joined or key not in texts) and key != "_inference_fields" and (key, value) != ("id", document_id)
        }
        # A stored field named `mentions` is the user's data, and must not be read as the spans to link.
        fields = rename_conflicting_fields(fields, [key for key in fields if key.lower() == "mentions"])
        # `_id` and `_source` are reserved by the server, so they cannot collide with `fields`.
        record = {"_id": document_id, "_source": "" if is_joined else texts[self.text_fields[0]], **fields}
        document = parse_document(record, text_field="_source", id_field="_id")
        return join_fields(document, texts) if is_joined else document

    def _select_full_source_filter(self) -> _SourceFilter:
        """From 9.2, Elasticsearch omits vectors unless `exclude_vectors` is false. Other servers reject that option."""
        if any(mapping.get("_source", {}).keys() & {"includes", "excludes"} for mapping in self._mappings.values()):
            warn_once(f"{self.name} does not store all its fields in _source, and only those that it does can be read.")
        if not self.vector_mappings:
            return True
        include_vectors = {"exclude_vectors": False}
        try:
            self._client.request("POST", f"/{self.name}/_search", {"size": 0, "_source": include_vectors})
        except ServerError as error:
            if error.status != 400:
                raise
            return True
        return include_vectors

    def _iterate_hits(self, source_filter: _SourceFilter) -> Iterator[dict[str, Any]]:
        if self._changes is None:
            yield from self._scroll_hits(self._query, source_filter)
            return
        for shard_changes in self._changes:
            query = {"bool": {"filter": [self._query, shard_changes.query]}}
            yield from self._scroll_hits(query, source_filter, preference=shard_changes.preference)

    def _scroll_hits(
        self, query: dict[str, Any], source_filter: _SourceFilter, **params: str
    ) -> Iterator[dict[str, Any]]:
        """Use the scroll API, since the point-in-time APIs of Elasticsearch and OpenSearch differ."""
        body = {"size": _SCROLL_PAGE_SIZE, "sort": ["_doc"], "query": query, "_source": source_filter}
        page = self._client.request("POST", f"/{self.name}/_search", body, scroll=_SCROLL_KEEP_ALIVE, **params)
        total_count = page["hits"]["total"]["value"]
        scroll_id = page.get("_scroll_id")
        read_count = 0
        try:
            while True:
                if search_error := self._client.find_search_error(page):
                    raise search_error
                hits = page["hits"]["hits"]
                yield from hits
                read_count += len(hits)
                if read_count == total_count:
                    return
                if not hits:
                    raise self._client.build_error(503, "a page of documents was lost")
                scroll_body = {"scroll": _SCROLL_KEEP_ALIVE, "scroll_id": scroll_id}
                page = self._client.request("POST", "/_search/scroll", scroll_body)
                scroll_id = page.get("_scroll_id", scroll_id)
        except ServerError as error:
            raise BrokenScanError(
                f"Read only {read_count:,} of the {total_count:,} documents of {self.name}. {error}"
            ) from None
        finally:
            with suppress(EngineError):  # The scroll context expires anyway.
                self._client.request("DELETE", "/_search/scroll", {"scroll_id": scroll_id})
