"""The pending writes of a run. They are collected on disk, so that all are checked before the first is sent."""

import pickle
import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from topiclink.data_loss import MAX_EXAMPLES, DataLoss, format_count
from topiclink.errors import StoreError
from topiclink.records import Document
from topiclink.search.source_index import Address
from topiclink.search.writing.replacement import Change, Origin, select_destructive_changes

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE document (
    id TEXT UNIQUE, location TEXT, source TEXT, stored_source TEXT, change TEXT, is_duplicate DEFAULT 0, write BLOB
);
CREATE TABLE destructive (source TEXT, stored_source TEXT, change TEXT, PRIMARY KEY (source, stored_source, change));
CREATE VIEW valid AS
    SELECT document.rowid AS position, document.*, destructive.rowid IS NOT NULL AS is_destructive
    FROM document LEFT JOIN destructive USING (source, stored_source, change)
    WHERE NOT is_duplicate;
"""


class PendingWrite(NamedTuple):
    """A document to link. `content_digest` is the document's part of its stamp."""

    address: Address
    document: Document
    content_digest: str
    origin: Origin


class WritePlan:
    """One row for each target id of a run. Create it with `open_write_plan`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get_location(self, target_id: str) -> str | None:
        """Return the location of the input document that was added under `target_id`, if there is one."""
        row = self._database.execute("SELECT location FROM document WHERE id = ?", [target_id]).fetchone()
        return row[0] if row else None

    def add_document(
        self, write: PendingWrite, location: str, stored_origin: Origin, change: Change, *, is_stale: bool
    ) -> None:
        """Record an input document. Its content is kept only if it `is_stale`, and so must be linked."""
        payload = zlib.compress(pickle.dumps(write), 1) if is_stale else None
        self._database.execute(
            "INSERT INTO document (id, location, source, stored_source, change, write) VALUES (?, ?, ?, ?, ?, ?)",
            [write.address["_id"], location, write.origin.source or "", stored_origin.source or "", change, payload],
        )

    def mark_duplicate(self, target_id: str) -> bool:
        """Exclude the document with `target_id` from the run, and return whether it was included until now."""
        statement = "UPDATE document SET is_duplicate = 1 WHERE id = ? AND NOT is_duplicate"
        return self._database.execute(statement, [target_id]).rowcount > 0

    def count_current(self) -> int:
        """Return the number of documents that are up to date."""
        return self._database.execute("SELECT count(*) FROM valid WHERE write IS NULL").fetchone()[0]

    def find_losses(self) -> list[DataLoss]:
        """Mark and describe the writes that would destroy a stored document. Call it after the last `add_document`."""
        change_counts: defaultdict[tuple[str, str], Counter[Change]] = defaultdict(Counter)
        grouped = "SELECT source, stored_source, change, count(*) FROM valid GROUP BY 1, 2, 3"
        for source, stored_source, change, count in self._database.execute(grouped):
            change_counts[source, stored_source][Change(change)] = count
        for (source, stored_source), counts in change_counts.items():
            changes = select_destructive_changes(counts, is_same_source=source == stored_source != "")
            rows = [(source, stored_source, change) for change in changes]
            self._database.executemany("INSERT INTO destructive VALUES (?, ?, ?)", rows)
        (loss_count,) = self._database.execute("SELECT count(*) FROM valid WHERE is_destructive").fetchone()
        if not loss_count:
            return []
        examples = self._database.execute("SELECT id FROM valid WHERE is_destructive LIMIT ?", [MAX_EXAMPLES])
        return [describe_overwrite([target_id for (target_id,) in examples], loss_count)]

    def iterate_writes(self) -> Iterator[tuple[PendingWrite, bool]]:
        """Yield the writes in input order, each with whether `find_losses` marked it as destructive."""
        statement = "SELECT write, is_destructive FROM valid WHERE write IS NOT NULL ORDER BY position"
        for payload, is_destructive in self._database.execute(statement):
            yield pickle.loads(zlib.decompress(payload)), bool(is_destructive)


def describe_overwrite(target_ids: list[str], count: int) -> DataLoss:
    """Describe the loss of `count` stored documents, of which `target_ids` are examples."""
    action = f"overwrite {format_count(count, 'stored document')} with different content"
    return DataLoss(action, [f"id {target_id!r}" for target_id in target_ids], count)


@contextmanager
def open_write_plan() -> Iterator[WritePlan]:
    """Yield an empty plan in an unnamed temporary file, which does not outlive the process.

    Raises:
        StoreError: The temporary file cannot be written.
    """
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript(_SCHEMA)
            yield WritePlan(database)
    except sqlite3.OperationalError as error:
        raise StoreError(
            f"Cannot keep the pending documents in a temporary file ({error}). "
            "Set TMPDIR to a directory with enough free space for them, and run this again."
        ) from None
