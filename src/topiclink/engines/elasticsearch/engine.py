"""Searches a KB's entity index on Elasticsearch or OpenSearch."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.elasticsearch.request_bodies import SEARCH_TYPE, build_search_body
from topiclink.engines.elasticsearch.server_errors import ServerError, retry_batch_items
from topiclink.engines.protocol import Hits, Query
from topiclink.errors import EngineError
from topiclink.filters import EntityFilter

# The limits of one `_msearch` request.
_MAX_BATCH_QUERIES = 500
_MAX_BATCH_HITS = 100_000
_RESPONSE_FILTER = ",".join(f"responses.{key}" for key in ("status", "error", "timed_out", "_shards", "hits.hits.sort"))


class ElasticsearchEngine:
    """Implements `Engine`. `index` is a concrete index and no alias, so its rows always match the open generation."""

    def __init__(self, client: SearchClient, index: str, kb_directory: Path) -> None:
        self._client = client
        self._index = index
        self._kb_directory = kb_directory

    def search(self, queries: Sequence[Query], entity_filter: EntityFilter | None = None) -> list[Hits]:
        bodies = [build_search_body(query, entity_filter) for query in queries]
        distinct_bodies = list(dict.fromkeys(filter(None, bodies)))
        max_limit = max([1, *(query.limit for query in queries)])
        batch_size = max(1, min(_MAX_BATCH_QUERIES, _MAX_BATCH_HITS // max_limit))
        hits_by_body: dict[str | None, Hits] = {None: Hits([], [])}
        try:
            for start in range(0, len(distinct_bodies), batch_size):
                batch = distinct_bodies[start : start + batch_size]
                for body, result in zip(batch, retry_batch_items(batch, self._send_multi_search), strict=True):
                    if isinstance(result, ServerError):
                        raise result
                    hits_by_body[body] = result
        except ServerError as error:
            if error.error_type != "index_not_found_exception":
                raise
            raise EngineError(
                f"The server at {self._client.url} lacks this KB's index, {self._index}. "
                f"Restore it, without a rebuild, with `topiclink move --kb {self._kb_directory}`."
            ) from None
        return [hits_by_body[body] for body in bodies]

    def _send_multi_search(self, bodies: list[str]) -> Iterator[Hits | ServerError]:
        lines = [line for body in bodies for line in ("{}", body)]
        responses = self._client.request_once(
            "POST", f"/{self._index}/_msearch", lines, search_type=SEARCH_TYPE, filter_path=_RESPONSE_FILTER
        )["responses"]
        for response in responses:
            if error := self._client.find_search_error(response):
                yield error
            else:
                sort_values = [hit["sort"] for hit in response.get("hits", {}).get("hits", ())]
                yield Hits([row for _, row in sort_values], [score for score, _ in sort_values])
