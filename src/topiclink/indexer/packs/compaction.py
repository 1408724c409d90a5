"""The argument of a stage's `compact` function, which prepares one artifact for a pack."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topiclink.indexer.packs.redaction import RecordRedactor
from topiclink.indexer.packs.removed import RemovedEntities
from topiclink.indexer.packs.table_merging import Batch, TableMerger
from topiclink.kb.kb import KB
from topiclink.storage.generations import Artifact, ArtifactType
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import write_table


@dataclass(frozen=True)
class CompactionJob:
    """The compaction of one artifact.

    A `compact` function writes the files that differ from the artifact's into `output_directory`, and returns
    `to_packed_artifact()`. Removals renumber the entities, so it must merge every table that refers to rows.

    Attributes:
        kb: The whole KB, with its overlays.
        artifact_type: The type of the artifact to compact.
        output_directory: A temporary directory for the changed files.
        merger: Merges tables with the overlays, or None if the KB has no edits.
        removed_entities: Recognises references to the records that edits have removed or replaced.
        redactor: Removes private columns and such references from stored records.
    """

    kb: KB
    artifact_type: ArtifactType
    output_directory: Path
    merger: TableMerger | None
    removed_entities: RemovedEntities
    redactor: RecordRedactor

    @property
    def artifact(self) -> Artifact:
        return self.kb.generation[self.artifact_type]

    @property
    def has_edits(self) -> bool:
        return self.merger is not None

    def merge_table(
        self,
        name: str,
        method: Callable[..., Iterator[Batch]],
        *,
        transform: Callable[[Batch], Batch] | None = None,
        **options: Any,
    ) -> int:
        """Write the table `name` with the overlays merged in. Without edits, the built table is packed unchanged.

        Args:
            name: The name of a table of the artifact.
            method: The method of `TableMerger` for the table's layout.
            transform: Applied to each merged batch.
            options: Further arguments of `method`.

        Returns:
            The number of records in the packed table.
        """
        base = self.kb.get_table(self.artifact_type, name)
        if not self.merger:
            return base.row_count
        batches = method(self.merger, name, base, **options)
        return write_table(self.output_directory / name, base.schema, map(transform, batches) if transform else batches)

    def to_packed_artifact(
        self, metadata_changes: Mapping[str, Any] | None = None, *, file_filter: Callable[[str], bool] | None = None
    ) -> PackedArtifact:
        """Return the artifact's files, each from `output_directory` if it was rewritten, and its updated metadata.

        Args:
            metadata_changes: New values for fields of the metadata.
            file_filter: Whether to pack a file, given its relative path. By default all are packed.
        """
        files = {}
        for name in filter(file_filter, self.artifact.files):
            rewritten_path = self.output_directory / name
            files[name] = rewritten_path if rewritten_path.exists() else self.artifact.path / name
        return PackedArtifact({**self.artifact.metadata, **(metadata_changes or {})}, files)


CompactFunction = Callable[[CompactionJob], PackedArtifact | None]
"""Returns what the pack stores of an artifact, or None to omit it, so that unpacking builds it again."""


def pack_unchanged(job: CompactionJob) -> PackedArtifact:
    """The `compact` function for an artifact without data about single entities, such as a model's weights."""
    return job.to_packed_artifact()
