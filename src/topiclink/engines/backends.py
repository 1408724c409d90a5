"""Selects the engine backend for a KB's settings. A backend's library is imported only when it is used."""

from typing import Any

from topiclink.engines.protocol import EMBEDDED, Backend


def create_backend(settings: dict[str, Any]) -> Backend:
    """Create the backend for a KB's engine settings, which each index artifact repeats in its metadata under `engine`.

    `settings` has a `url`. For a server, it may also have `prefix`, `shards` and `replicas`.
    """
    if settings["url"] == EMBEDDED:
        from topiclink.engines.embedded import EmbeddedBackend

        return EmbeddedBackend()
    from topiclink.engines.elasticsearch.backend import ElasticsearchBackend

    return ElasticsearchBackend(settings)
