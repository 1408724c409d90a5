"""Polls an index for new and changed documents, and links them. An idle poll costs one small search per shard."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from topiclink.engines.elasticsearch.client import SearchClient
from topiclink.errors import EngineError
from topiclink.formats.writing import write_atomically
from topiclink.linker.linker import Linker
from topiclink.progress import log, warn_once
from topiclink.retrying import retry_with_backoff
from topiclink.search.fields import list_text_fields
from topiclink.search.source_index import ShardChanges, SourceIndex, parse_query, validate_index_name
from topiclink.search.writing.linked_index import LinkedIndex, WriteCounts
from topiclink.search.writing.stamps import compute_digest

_CHECKPOINT_FORMAT = 1
# A write is assumed to become searchable before this many later writes to its shard do.
_MAX_REORDERED_WRITES = 1000
# After an error, the next poll waits for this many polling intervals.
_ERROR_DELAY_INTERVALS = 11


class _Checkpoint(NamedTuple):
    """How far a shard has been read. It is stored as a JSON array, so the order of the fields is part of the format.

    A write can become searchable after a later one. So `processed_seq_no` lags behind `max_seq_no`, by one poll or at
    most `_MAX_REORDERED_WRITES`, and a late write is detected by a change in `document_count`.

    Attributes:
        processed_seq_no: The writes up to this `_seq_no` are not read again.
        max_seq_no: The highest `_seq_no` that was searchable.
        document_count: The number of searchable documents after `processed_seq_no`.
        node_id: The node whose copy of the shard was searched.
    """

    processed_seq_no: int = -1
    max_seq_no: int = -1
    document_count: int = 0
    node_id: str = ""


class ChangePoller:
    """Links the new and changed documents of the index `source` into `target`, which may be the same.

    The first poll reads every document, and so does the one after a change to the KB. Checkpoints are saved in the
    user's state directory, so a restart reads only what has changed since.

    `text_field` and `query` are passed to `SourceIndex`, and `options` to `LinkedIndex`.
    """

    def __init__(
        self,
        url: str,
        source: str,
        target: str,
        linker: Linker,
        text_field: str | Sequence[str] = "text",
        query: str | dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self._client = SearchClient(url, source)
        self._source = validate_index_name(source)
        self._target = target
        self._text_fields = list_text_fields(text_field)
        self._query = parse_query(query)
        self._options = options
        self._set_linker(linker)
        self._job_id = compute_digest([self._client.url, source, target, self._text_fields, self._query])
        # The result of `_compute_state_digest` when the checkpoints were taken. It is empty before the first poll.
        self._state_digest = ""
        self._checkpoints: dict[str, _Checkpoint] = {}
        self._load_checkpoints()

    def poll_forever(self, interval_seconds: float = 1) -> Iterator[WriteCounts]:
        """Yield the counts of the first poll, and of each later one in which a document is written or fails.

        An `EngineError` is raised by the first poll. After that, it is logged and the poll is retried without limit.
        """

        def get_retry_delay(error: EngineError, _failure_count: int) -> float:
            log.warning("%s Trying again.", error)
            return _ERROR_DELAY_INTERVALS * interval_seconds

        yield self.poll_once()
        while True:
            time.sleep(interval_seconds)
            counts = retry_with_backoff(self.poll_once, EngineError, get_retry_delay)
            if counts.written or counts.failed:
                yield counts

    def poll_once(self) -> WriteCounts:
        """Link the stale documents among those that were written since the last poll."""
        if not self._linker.kb.is_current():
            self._set_linker(Linker.open(self._linker.kb.generation.root, **vars(self._linker.options)))
        previous_checkpoints = self._checkpoints if self._state_digest == self._compute_state_digest() else {}
        checkpoints = {}
        changes = []
        for shard_key, index, shard in self._iterate_shards():
            checkpoint = previous_checkpoints.get(shard_key, _Checkpoint())
            current = self._query_checkpoint(
                ShardChanges(index, shard, checkpoint.processed_seq_no, checkpoint.node_id)
            )
            if current.document_count and current != checkpoint:
                changes.append(ShardChanges(index, shard, checkpoint.processed_seq_no, current.node_id))
                processed_seq_no = max(checkpoint.max_seq_no, current.max_seq_no - _MAX_REORDERED_WRITES)
                # Count before reading, so that a write that becomes searchable during the read changes the next count.
                checkpoint = self._query_checkpoint(ShardChanges(index, shard, processed_seq_no, current.node_id))
            checkpoints[shard_key] = checkpoint
        if not changes and self._state_digest:
            return WriteCounts()
        changed_documents = SourceIndex(self._client.url, self._source, self._text_fields, self._query, changes)
        counts = self._linked_index.write(changed_documents)
        self._state_digest = self._compute_state_digest()
        self._checkpoints = checkpoints
        self._save_checkpoints()
        return counts

    def _set_linker(self, linker: Linker) -> None:
        self._linker = linker
        self._linked_index = LinkedIndex(self._client.url, self._target, linker, skip_conflicts=True, **self._options)

    def _compute_state_digest(self) -> str:
        """Hash what invalidates the checkpoints: the KB and the options, the target's UUID, and `overwrite`."""
        target_uuids = []
        if self._target != self._source:
            target_uuids = [settings["uuid"] for settings in self._get_index_settings(self._target).values()]
        overwrite = bool(self._options.get("overwrite"))
        return compute_digest([self._linked_index.stamps.state_digest, target_uuids, overwrite])

    def _get_index_settings(self, name: str) -> dict[str, dict[str, str]]:
        return self._client.get_settings(name, "uuid", "number_of_shards")

    def _iterate_shards(self) -> Iterator[tuple[str, str, int]]:
        """Yield the key, index and number of each source shard. A recreated index has other keys."""
        settings_by_index = self._get_index_settings(self._source)
        if not settings_by_index:
            raise EngineError(f"The server at {self._client.url} has no index {self._source}. Check the name.")
        if self._target != self._source:
            target_indices = self._get_index_settings(self._target).keys()
            if target_indices < settings_by_index.keys():  # The source is a pattern that also matches the target.
                for index in target_indices:
                    del settings_by_index[index]
        for index, settings in settings_by_index.items():
            for shard in range(int(settings["number_of_shards"])):
                yield f"{settings['uuid']}/{shard}", index, shard

    def _query_checkpoint(self, changes: ShardChanges) -> _Checkpoint:
        """Return the count and the highest `_seq_no` of the documents that `changes` selects now."""
        body = {
            "size": 1,
            "query": changes.query,
            "sort": {"_seq_no": {"order": "desc", "unmapped_type": "long"}},  # An empty index has no mapping for it.
            "explain": True,  # Only an explained hit has `_node`.
            "_source": False,
            "track_total_hits": True,
        }
        result = self._client.search(changes.index_name, body, preference=changes.preference)["hits"]
        if not result["hits"]:
            return _Checkpoint(changes.after_seq_no, changes.after_seq_no, 0, changes.node_id)
        newest_hit = result["hits"][0]
        return _Checkpoint(changes.after_seq_no, newest_hit["sort"][0], result["total"]["value"], newest_hit["_node"])

    @property
    def _checkpoint_path(self) -> Path:
        state_directory = Path(os.environ.get("XDG_STATE_HOME", ""))
        if not state_directory.is_absolute():
            state_directory = Path.home() / ".local" / "state"
        return state_directory / "topiclink" / f"{self._job_id}.json"

    def _load_checkpoints(self) -> None:
        """Ignore a missing or invalid file, so that the first poll reads every document."""
        with suppress(OSError, RuntimeError, ValueError, KeyError, TypeError, AttributeError):
            stored = json.loads(self._checkpoint_path.read_bytes())
            if stored["version"] == _CHECKPOINT_FORMAT:
                checkpoints = {shard_key: _Checkpoint(*values) for shard_key, values in stored["places"].items()}
                self._state_digest = stored["state"]
                self._checkpoints = checkpoints

    def _save_checkpoints(self) -> None:
        stored = {"version": _CHECKPOINT_FORMAT, "state": self._state_digest, "places": self._checkpoints}
        try:
            self._checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(self._checkpoint_path) as stream:
                json.dump(stored, stream)
        except (OSError, RuntimeError):  # A container may have no home directory, or a read-only one.
            warn_once(
                "Cannot save the checkpoints, so a restart will read every document. "
                "Set XDG_STATE_HOME to a writable directory."
            )
