"""Creates, clones and deletes a KB's entity indices on Elasticsearch or OpenSearch.

With the prefix P, each build is an index `P-entities-TIME-RANDOM`. The alias `P-entities` points to the current one,
for use in a console. Copies of a KB directory share their index, so it is reference-counted: each directory adds a
reference alias `P-held-HASH`, and the index is deleted with its last reference.
"""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from topiclink import mappings
from topiclink.engines.elasticsearch import allocation
from topiclink.engines.elasticsearch.bulk import BulkAction, send_bulk
from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.engines.elasticsearch.engine import ElasticsearchEngine
from topiclink.engines.elasticsearch.request_bodies import build_entity_source
from topiclink.engines.elasticsearch.server_errors import ServerError
from topiclink.engines.protocol import DEFAULT_PREFIX, EntityDocument
from topiclink.errors import EngineError, InputError, StoreError
from topiclink.progress import log
from topiclink.servers import SERVERS_VARIABLE, is_trusted_server, normalize_server_url
from topiclink.storage.generations import ARTIFACT_MANIFEST, MARKER_FILE, Artifact

_PREFIX_PATTERN = r"[a-z0-9][a-z0-9_.-]{0,99}"
_FORCE_MERGE_TIMEOUT_SECONDS = 6 * 3600


class ElasticsearchBackend:
    """Implements `Backend`. `settings` has the server's `url`, and may have `prefix`, `shards` and `replicas`."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._prefix = settings.get("prefix", DEFAULT_PREFIX)
        if not re.fullmatch(_PREFIX_PATTERN, self._prefix):
            raise InputError(f"{self._prefix!r} is not a valid index prefix. Use lower-case letters, digits, - and _.")
        self._current_alias = f"{self._prefix}-entities"
        self._url = normalize_server_url(settings["url"])

    @cached_property
    def client(self) -> SearchClient:
        """The client for all of a KB's requests. It exists only if the user trusts the server in the KB's settings."""
        if not is_trusted_server(self._url):
            raise EngineError(
                f"This KB is on a server that you have not named, {self._url}, so nothing was sent to it. If it may "
                f"have your credentials and the names in your texts, run `topiclink move --engine {self._url}` on "
                f"the KB once, or list it in {SERVERS_VARIABLE}. Otherwise run `topiclink move --engine embedded`."
            )
        return SearchClient(self._url, f"{self._prefix}-*")

    def create_index(self, directory: Path, documents: Iterable[EntityDocument]) -> dict[str, Any]:
        with self._prepare_new_index(directory) as (index, body):
            definition = mappings.load_index_definition("entities")
            body["settings"] |= definition["settings"] | {"number_of_shards": self._settings.get("shards", 1)}
            self._create_with_classic_bm25(index, definition | body)
            sent_count = self._write_documents(index, documents)
            # One segment per shard is faster to search, and the index will not change.
            self.client.request(
                "POST", f"/{index}/_forcemerge", max_num_segments=1, timeout_seconds=_FORCE_MERGE_TIMEOUT_SECONDS
            )
            stored_count = self._block_writes(index)
            if stored_count != sent_count:
                raise EngineError(
                    f"The server at {self.client.url} has {stored_count:,} of the {sent_count:,} entities that it "
                    "accepted. The KB is unchanged. Check the cluster's health, and run this again."
                )
        return {"engine": {**self._settings, "index": index}}

    def derive_index(
        self, base: Artifact, directory: Path, documents: Sequence[EntityDocument], removed_rows: Sequence[int]
    ) -> dict[str, Any]:
        with self._prepare_new_index(directory) as (index, body):
            body["settings"]["index.blocks.write"] = False
            allocation.create_index(self.client, index, body, clone_of=_get_index_name(base))
            self._write_documents(index, documents, set(removed_rows) - {document.row for document in documents})
            self._block_writes(index)
        return {"engine": {**self._settings, "index": index}}

    def check_connection(self) -> None:
        """Raise an `EngineError` unless the server is reachable and accepts the credentials."""
        self._get_aliases_by_index()

    def has_index(self, artifact: Artifact) -> bool:
        return self._add_reference(artifact)

    def open_index(self, artifact: Artifact) -> ElasticsearchEngine:
        with suppress(ServerError):  # Read-only credentials cannot add an alias.
            self._add_reference(artifact)
        return ElasticsearchEngine(self.client, _get_index_name(artifact), _get_kb_directory(artifact.path))

    def publish_index(self, artifact: Artifact) -> None:
        index = _get_index_name(artifact)
        alias = self._current_alias
        try:
            aliased_mappings = self.client.get_mappings(alias)
            for name, mapping in aliased_mappings.items():
                if mappings.get_index_kind(mapping) != "entities":
                    raise EngineError(f"The name is in use for {name}, which topiclink did not create.")
            actions = [{"remove": {"index": name, "alias": alias}} for name in aliased_mappings if name != index]
            actions.append({"add": {"index": index, "alias": alias}})
            self.client.request("POST", "/_aliases", {"actions": actions})
        except EngineError as error:
            log.warning("The KB is ready, but the alias %s does not name %s: %s", alias, index, error)

    def drop_index(self, artifact: Artifact) -> None:
        index = _get_index_name(artifact)
        if is_trusted_server(self._url):
            aliases = self._get_aliases_by_index().get(index, set())
            self._remove_reference(index, aliases, self._get_reference_alias(artifact.path))
        else:
            log.info("%s stays on %s, which you have not named.", index, self._url)

    def _get_reference_alias(self, artifact_directory: Path) -> str:
        """Return the alias that identifies this copy of the KB.

        A directory keeps its inode when it is renamed, and a copy gets another. A new KB may reuse the inode of a
        deleted one, so the marker file's modification time is hashed too.
        """
        kb_directory = _get_kb_directory(artifact_directory)
        identity = f"{kb_directory.stat().st_ino} {(kb_directory / MARKER_FILE).stat().st_mtime_ns}"
        return f"{self._prefix}-held-{xxh3_64_hexdigest(identity.encode())}"

    def _get_aliases_by_index(self) -> dict[str, set[str]]:
        """Return the aliases of each index whose name matches `P-entities-*`."""
        response = self.client.request("GET", f"/{self._current_alias}-*/_alias")
        return {index: set(entry["aliases"]) for index, entry in response.items()}

    def _add_reference(self, artifact: Artifact) -> bool:
        """Add this KB's reference alias to the index of `artifact`, and return whether that index exists."""
        index = _get_index_name(artifact)
        reference_alias = self._get_reference_alias(artifact.path)
        aliases = self._get_aliases_by_index().get(index)
        if aliases is None:
            return False
        if reference_alias not in aliases:
            self.client.request("PUT", f"/{index}/_alias/{reference_alias}")
        return True

    def _remove_reference(self, index: str, aliases: set[str], reference_alias: str) -> None:
        """Remove `reference_alias` from `index`, or delete the index if none of its `aliases` still needs it."""
        references = {alias for alias in aliases if alias.startswith(f"{self._prefix}-held-")}
        user_aliases = aliases - references - {self._current_alias}
        if references == {reference_alias} and user_aliases:
            self.client.request("DELETE", f"/{index}/_alias/{reference_alias}")
            log.info("%s stays on the server for its alias %s. Delete it when you wish.", index, min(user_aliases))
        elif references == {reference_alias}:
            self._delete_entity_index(index)
        elif references:
            if reference_alias in references:
                self.client.request("DELETE", f"/{index}/_alias/{reference_alias}")
            log.info("%s stays on the server for another copy of this KB. If there is none now, delete it.", index)

    def _delete_entity_index(self, index: str) -> None:
        """Delete `index`, but only if its mapping shows that topiclink created it."""
        if mappings.get_index_kind(self.client.get_mappings(index).get(index, {})) == "entities":
            self.client.request("DELETE", f"/{index}", ignore_unavailable="true")

    @contextmanager
    def _prepare_new_index(self, directory: Path) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield a new index name and the common part of the request that creates it. An error deletes the index."""
        reference_alias = self._get_reference_alias(directory)
        self._release_orphaned_indices(_get_kb_directory(directory), reference_alias)
        index = f"{self._current_alias}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        index_settings: dict[str, Any] = {"refresh_interval": -1}
        if self._settings.get("replicas") is None:
            index_settings["auto_expand_replicas"] = "0-1"
        else:
            index_settings["number_of_replicas"] = self._settings["replicas"]
        try:
            yield index, {"settings": index_settings, "aliases": {reference_alias: {}}}
        except Exception:
            with suppress(EngineError):
                self._delete_entity_index(index)
            raise

    def _release_orphaned_indices(self, kb_directory: Path, reference_alias: str) -> None:
        """Release the indices that killed builds have left: those with `reference_alias` that no artifact lists."""
        manifests = b"".join(path.read_bytes() for path in kb_directory.glob(f"parts/*/{ARTIFACT_MANIFEST}"))
        for index, aliases in self._get_aliases_by_index().items():
            if reference_alias in aliases and index.encode() not in manifests:
                self._remove_reference(index, aliases, reference_alias)

    def _create_with_classic_bm25(self, index: str, body: dict[str, Any]) -> None:
        """Create `index` with the BM25 formula of the embedded engine.

        OpenSearch 3 calls that formula `LegacyBM25`, and its default scores are 2.2 times smaller. Other servers reject
        the name, and use the formula by default.
        """
        legacy_settings = body["settings"] | {"similarity.default.type": "LegacyBM25"}
        try:
            allocation.create_index(self.client, index, body | {"settings": legacy_settings})
        except ServerError as error:
            if error.status != 400:
                raise
            allocation.create_index(self.client, index, body)

    def _write_documents(
        self, index: str, documents: Iterable[EntityDocument], removed_rows: Iterable[int] = ()
    ) -> int:
        """Delete `removed_rows`, index `documents`, and return the number of `documents`."""
        document_count = 0

        def iterate_actions() -> Iterator[BulkAction]:
            nonlocal document_count
            for row in removed_rows:
                yield BulkAction("delete", {"_index": index, "_id": str(row)})
            for entity in documents:
                document_count += 1
                yield BulkAction("index", {"_index": index, "_id": str(entity.row)}, build_entity_source(entity))

        for address, error in send_bulk(self.client, iterate_actions()):
            raise EngineError(f"The entity in row {address['_id']} was not indexed, and the KB is unchanged. {error}")
        self.client.request("POST", f"/{index}/_refresh")
        return document_count

    def _block_writes(self, index: str) -> int:
        """Make `index` read-only, and return its number of documents."""
        self.client.request("PUT", f"/{index}/_settings", {"index.blocks.write": True})
        self.client.request("POST", f"/{index}/_refresh")
        return self.client.request("GET", f"/{index}/_count")["count"]


def _get_index_name(artifact: Artifact) -> str:
    """Return the index name in the untrusted metadata. It is validated, since it becomes part of request paths."""
    index = artifact.metadata["engine"]["index"]
    if not re.fullmatch(rf"{_PREFIX_PATTERN}-entities-[0-9a-f-]+", index):
        raise StoreError(
            f"The KB in {_get_kb_directory(artifact.path)} is damaged: {index!r} is not the name of an entity index. "
            "Restore it."
        )
    return index


def _get_kb_directory(artifact_directory: Path) -> Path:
    return artifact_directory.parents[1]
