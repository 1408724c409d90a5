"""Stored records as a pack may hold them: without private columns, and without references to removed entities."""

import mmap
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topiclink.data_loss import format_count
from topiclink.formats.tables.row import normalize_field_name
from topiclink.indexer.packs.removed import RemovedEntities
from topiclink.progress import log
from topiclink.records import EntityRecord
from topiclink.storage.tables import TEXT, Table, write_table

_BATCH_SIZE = 50_000
# These find a non-empty list in `EntityRecord.to_json`, so that other records need no parsing.
_COLUMNS_MARKER = '"columns": [['
_REFERENCES_PATTERN = re.compile(r'"(?:broader|related)": \["')


class RecordRedactor:
    """Rewrites stored records for a pack, and counts what it omits."""

    def __init__(self, public_columns: Collection[str], removed: RemovedEntities) -> None:
        self._public_columns = frozenset(public_columns)
        self._removed = removed
        self._private_columns: set[str] = set()
        self._reference_count = 0

    def write_record_column(self, table_directory: Path, output_directory: Path) -> None:
        """Write the redacted `record` column of an unedited table of entities, unless no record has extra columns."""
        if _contains_bytes(table_directory / "record", _COLUMNS_MARKER.encode()):
            table = Table(table_directory)
            row_batches = np.split(np.arange(table.row_count), range(_BATCH_SIZE, table.row_count, _BATCH_SIZE))
            batches = ({"record": self.redact(table["record"].take(rows))} for rows in row_batches)
            write_table(output_directory, {"record": TEXT}, batches)
            (output_directory / "table.json").unlink()  # The table keeps its other columns.

    def redact(self, stored_records: Sequence[str]) -> list[str]:
        """Return each of `stored_records`, which are JSON or empty for a wiki's entity, in its redacted form."""
        has_removals = bool(self._removed)
        redacted = list(stored_records)
        records = {
            index: EntityRecord.from_json(stored)
            for index, stored in enumerate(redacted)
            if _COLUMNS_MARKER in stored or (has_removals and _REFERENCES_PATTERN.search(stored))
        }
        references, names = self._find_obsolete_values(records.values()) if has_removals else (set(), set())
        for index, record in records.items():
            self._private_columns.update(name for name, _ in record.columns if not self._is_public(name))
            public_cells = (cell for cell in record.columns if self._is_public(cell[0]))
            columns = tuple((name, "|".join(self._omit(value.split("|"), names))) for name, value in public_cells)
            broader, related = self._omit(record.broader, references), self._omit(record.related, references)
            if (columns, broader, related) != (record.columns, record.broader, record.related):
                redacted[index] = replace(record, columns=columns, broader=broader, related=related).to_json()
        return redacted

    def log_omissions(self) -> None:
        if self._private_columns:
            names = ", ".join(map(repr, sorted(self._private_columns)))
            log.info("Left out these private columns: %s. `topiclink add --public-column NAME` publishes one.", names)
        if self._reference_count:
            references = format_count(self._reference_count, "reference")
            log.info("Left out %s to entities that are not in the KB any more.", references)

    def _is_public(self, column_name: str) -> bool:
        return normalize_field_name(column_name) in self._public_columns

    def _find_obsolete_values(self, records: Collection[EntityRecord]) -> tuple[set[str], set[str]]:
        """Return the values of `broader` and `related`, and those of public columns, that name a removed record."""
        references = (value for record in records for value in (*record.broader, *record.related))
        cells = (value for record in records for name, value in record.columns if self._is_public(name))
        # In an extra column, a number that equals an id is most often a quantity.
        values = (value for cell in cells for value in cell.split("|") if not value.strip().isdecimal())
        return self._removed.find_references(references), self._removed.find_names(values)

    def _omit(self, values: Sequence[str], obsolete_values: set[str]) -> tuple[str, ...]:
        remaining = tuple(value for value in values if value not in obsolete_values)
        self._reference_count += len(values) - len(remaining)
        return remaining


def _contains_bytes(path: Path, pattern: bytes) -> bool:
    if not path.stat().st_size:  # An empty file cannot be mapped.
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(pattern) >= 0
