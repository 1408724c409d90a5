"""Writes a pack: the artifacts that cannot be rebuilt without the sources, with the edits merged in."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
from rich.filesize import decimal as format_size

from topiclink.engines.protocol import EMBEDDED
from topiclink.errors import InputError
from topiclink.formats.write_errors import translate_write_errors
from topiclink.formats.writing import write_output
from topiclink.indexer.ingest.labels import compact_labels
from topiclink.indexer.ingest.user_model import compact_user_model
from topiclink.indexer.packs.compaction import CompactFunction, CompactionJob
from topiclink.indexer.packs.overwriting import find_pack_losses, get_kb_id
from topiclink.indexer.packs.redaction import RecordRedactor
from topiclink.indexer.packs.removed import RemovedEntities
from topiclink.indexer.packs.scratch import create_scratch_directory
from topiclink.indexer.packs.table_merging import TableMerger
from topiclink.indexer.pipeline import STAGES
from topiclink.kb.artifact_types import CORRECTIONS, EDITS, LABELS, USER_MODEL, USER_PROVIDED
from topiclink.kb.corrections import load_corrections, write_corrections
from topiclink.kb.kb import KB
from topiclink.progress import log
from topiclink.storage.generations import ArtifactType
from topiclink.storage.pack_file import PackedArtifact, write_pack


def _compact_corrections(job: CompactionJob) -> PackedArtifact:
    """Omit the corrections that name a removed entity."""
    if not job.has_edits:
        return job.to_packed_artifact()
    corrections = load_corrections(job.kb.generation)
    removed_ids = job.removed_entities.find_references(correction.id for correction in corrections)
    remaining = [correction for correction in corrections if correction.id not in removed_ids]
    return job.to_packed_artifact(asdict(write_corrections(remaining, job.output_directory)))


COMPACT_FUNCTIONS: dict[ArtifactType, CompactFunction] = {
    # The other user-provided artifacts are omitted: the edits are merged in, and gold and pairs serve only to train.
    CORRECTIONS: _compact_corrections,
    LABELS: compact_labels,
    USER_MODEL: compact_user_model,
    # The stages that need the sources come first, as `unpack` extracts the others when their turn to run comes.
    **{stage.artifact_type: stage.compact for stage in STAGES if stage.compact and stage.needs_sources},
    **{stage.artifact_type: stage.compact for stage in STAGES if stage.compact and not stage.needs_sources},
}
"""The artifact types that a pack can hold, in the order in which they are written and extracted."""


def pack(file: Path | str, kb: Path | str, *, overwrite: bool = False) -> None:
    """Write a KB as one file. It needs only the right to read the KB, and no server.

    Args:
        file: The path of the pack.
        kb: The KB's directory.
        overwrite: Whether to replace a `file` that is not a pack of this KB.

    Raises:
        DataLossError: `file` holds something else, and `overwrite` is false.
        InputError: `file` cannot be written there, or the KB has no entities left.
        StoreError: The KB is damaged.
        WriteError: The operating system failed to write, as on a full disk.
    """
    path = Path(file)
    opened_kb = KB.open(kb)
    generation = opened_kb.generation
    if path.resolve().is_relative_to(generation.root):
        raise InputError("This path is inside the KB's directory. Write the pack elsewhere.", path)
    overlay_types = [stage.artifact_type for stage in STAGES if stage.for_each]
    generation.select(*COMPACT_FUNCTIONS, EDITS, *overlay_types).verify(thorough=True)
    compactor = _KBCompactor(opened_kb)
    # The excluded pages are those of a test set, whose titles are often the names of private files.
    settings = generation.settings | {"engine": {"url": EMBEDDED}, "excluded": []}
    find_losses = partial(find_pack_losses, kb=opened_kb)
    with (
        write_output(path, find_losses=find_losses, overwrite=overwrite, binary=True) as stream,
        translate_write_errors(path),
        create_scratch_directory(path.parent) as scratch_directory,
    ):
        header = write_pack(stream, compactor.compact_artifacts(scratch_directory), settings, get_kb_id(opened_kb))
    compactor.redactor.log_omissions()
    log.info("Wrote %s, of %s.", path, format_size(header.size))


class _KBCompactor:
    """Calls the `compact` functions of a KB's artifacts, and holds the state that they share."""

    def __init__(self, kb: KB) -> None:
        self._kb = kb
        self._merger = TableMerger(kb) if kb.overlays else None
        if self._merger and not len(self._merger.remaining_rows):
            raise InputError("Every entity has been removed, so there is nothing to pack.", kb.generation.root)
        self._removed_entities = RemovedEntities(kb)
        self.redactor = RecordRedactor(kb.public_columns, self._removed_entities)

    def compact_artifacts(self, scratch_directory: Path) -> dict[str, PackedArtifact]:
        """Return the artifacts of the pack by name. Their rewritten files are in `scratch_directory`."""
        packed_artifacts = {}
        for artifact_type, compact in COMPACT_FUNCTIONS.items():
            if artifact_type not in self._kb.generation:
                continue
            directory = scratch_directory / artifact_type.name
            directory.mkdir()
            job = CompactionJob(self._kb, artifact_type, directory, self._merger, self._removed_entities, self.redactor)
            if artifact_type not in USER_PROVIDED:
                _empty_parquet_files(job)
            if packed_artifact := compact(job):
                packed_artifacts[artifact_type.name] = packed_artifact
        return packed_artifacts


def _empty_parquet_files(job: CompactionJob) -> None:
    """Pack only the schema of a stage's Parquet files, which hold intermediate data such as sentences.

    The `update` functions open these files, but work without their rows.
    """
    for path in job.artifact.path.glob("*.parquet"):
        pq.write_table(pq.read_schema(path).empty_table(), job.output_directory / path.name)
