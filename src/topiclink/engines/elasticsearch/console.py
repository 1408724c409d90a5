"""Formats search requests for the console of Kibana or OpenSearch Dashboards."""

import json
from collections.abc import Sequence
from typing import Any

from topiclink.engines.elasticsearch.request_bodies import SEARCH_TYPE, build_search_body
from topiclink.engines.protocol import DEFAULT_PREFIX, Engine, Hits, Query
from topiclink.filters import EntityFilter


class RecordingEngine:
    """Wraps `engine`, and appends each query to `requests` as a console request for the index in `settings`."""

    def __init__(self, engine: Engine, settings: dict[str, Any]) -> None:
        self._engine = engine
        self._index = settings.get("index", f"{DEFAULT_PREFIX}-entities")
        self.requests: list[str] = []

    def search(self, queries: Sequence[Query], entity_filter: EntityFilter | None = None) -> list[Hits]:
        for query in queries:
            if body_json := build_search_body(query, entity_filter):
                body = json.loads(body_json)
                del body["stored_fields"]  # The linker needs only the rows, but the console should show the entities.
                self.requests.append(format_console_request(self._index, body))
        return self._engine.search(queries, entity_filter)


def format_console_request(index: str, body: dict[str, Any]) -> str:
    return f"GET {index}/_search?search_type={SEARCH_TYPE}\n{json.dumps(body, indent=2, ensure_ascii=False)}\n"
