"""The edit log: the user's additions and removals, which persist across rebuilds.

The log is a series of `EDITS` artifacts, the batches. `stages.overlay` builds one overlay from each.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from topiclink.kb.artifact_types import EDITS, CountMetadata
from topiclink.kb.kb import KB
from topiclink.kb.schema import IdKind
from topiclink.records import EntityRecord
from topiclink.storage.generations import Artifact, Generation
from topiclink.storage.writer import GenerationWriter

# The strings by which an edit identifies an entity. A custom entity's name is not among them, as it need not be unique.
CURRENT_ID_KINDS = (IdKind.ID, IdKind.TITLE)
EDIT_ID_KINDS = (*CURRENT_ID_KINDS, IdKind.FORMER_ID)  # An update, unlike a removal, also follows a former id.
_LOG_FILE = "edits.jsonl"
# As in a log-structured merge tree, a new batch absorbs the previous one unless that is more than this many times as
# large. An edit is then rebuilt only a few times, and a reader has only a few overlays to search.
_BATCH_SIZE_RATIO = 4
# A batch of up to this many edits is always absorbed.
_SMALL_BATCH_SIZE = 100


@dataclass(frozen=True, slots=True)
class Edit:
    """The insertion, update or removal of one entity.

    Attributes:
        id: The id of the entity.
        record: The new record, or None to remove the entity.
        is_complete: If true, the fields that `record` lacks are cleared. Otherwise they keep their previous values.
    """

    id: str
    record: EntityRecord | None = None
    is_complete: bool = False

    def merge_over(self, previous: "Edit | None") -> "Edit":
        """Return one edit with the effect of `previous` followed by this one."""
        if not previous or not self.record or self.is_complete:
            return self
        if not previous.record:
            return replace(self, is_complete=True)
        return replace(self, record=self.record.merge_over(previous.record), is_complete=previous.is_complete)

    def to_json(self) -> str:
        return json.dumps([self.id, self.record and self.record.to_json(), self.is_complete])

    @classmethod
    def from_json(cls, line: str) -> "Edit":
        entity_id, record_json, is_complete = json.loads(line)
        return cls(entity_id, record_json and EntityRecord.from_json(record_json), is_complete)


def resolve_edit_rows(kb: KB, edits: Sequence[Edit]) -> list[int | None]:
    """Return the row of the entity that each edit applies to, or None if `kb` has no such entity.

    A removal does not follow a former id, since that would remove the successor.
    """
    ids = [edit.id for edit in edits]
    matches = zip(edits, kb.resolve(ids, EDIT_ID_KINDS), kb.resolve(ids, CURRENT_ID_KINDS), strict=True)
    return [row_by_any_id if edit.record else row_by_current_id for edit, row_by_any_id, row_by_current_id in matches]


def read_edit_batch(batch: Artifact) -> list[Edit]:
    lines = (batch.path / _LOG_FILE).read_text(encoding="utf-8").splitlines()
    return [Edit.from_json(line) for line in lines]


def load_edits(generation: Generation) -> list[Edit]:
    """Return the net effect of the whole log, as one edit for each id."""
    return _merge_edits(edit for batch in generation.get_all(EDITS) for edit in read_edit_batch(batch))


def append_edits(writer: GenerationWriter, edits: Sequence[Edit], *, merge_all: bool = False) -> None:
    """Append `edits` to the log as one batch, which absorbs the small batches before it, or all with `merge_all`."""
    batches = writer.pending_generation.get_all(EDITS)
    retained_count = 0 if merge_all else _count_retained_batches(batches, len(edits))
    absorbed_edits = [edit for batch in batches[retained_count:] for edit in read_edit_batch(batch)]
    lines = [edit.to_json() for edit in _merge_edits([*absorbed_edits, *edits])]
    writer.pending_generation.drop(EDITS, keep=retained_count)
    if lines:
        writer.ensure_artifact(EDITS, lines, partial(_write_batch, lines))


def _count_retained_batches(batches: Sequence[Artifact], new_batch_size: int) -> int:
    """Return how many of the oldest `batches` are too large to be absorbed by a new one."""
    for index in reversed(range(len(batches))):
        batch_size = EDITS.get_metadata(batches[index]).count
        if batch_size > max(_BATCH_SIZE_RATIO * new_batch_size, _SMALL_BATCH_SIZE):
            return index + 1
        new_batch_size += batch_size
    return 0


def _merge_edits(edits: Iterable[Edit]) -> list[Edit]:
    """Return one edit for each id, ordered by the id's last edit."""
    edits_by_id: dict[str, Edit] = {}
    for edit in edits:
        edits_by_id[edit.id] = edit.merge_over(edits_by_id.pop(edit.id, None))
    return list(edits_by_id.values())


def _write_batch(lines: list[str], output_directory: Path) -> CountMetadata:
    (output_directory / _LOG_FILE).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return CountMetadata(len(lines))
