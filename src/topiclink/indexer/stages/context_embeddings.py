"""The `cues` stage: embeddings of entities and of context words, which predict an entity from the words around it.

The table `cues` has the vectors of the context features, and the table `cued` those of the entities.
"""

from collections.abc import Iterator

import numpy as np

from topiclink.indexer.job import Job, UpdateJob
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.packs.table_merging import TableMerger
from topiclink.indexer.stage import Stage
from topiclink.kb.artifact_types import CONTEXT_EMBEDDINGS, SOURCE, TABLES, CountMetadata
from topiclink.kb.context_embeddings import EMBEDDING_SCHEMA
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import write_table
from topiclink.training.context_embeddings import MIN_TRAINING_LINKS, train_context_embeddings


def build_context_embeddings(job: Job) -> CountMetadata:
    models, example_count = train_context_embeddings(job.kb, job.row_batches, job.resources)
    context_vectors = {model.aspect.name: model.quantize_context_embeddings() for model in models}
    write_table(job.output_directory / "cues", EMBEDDING_SCHEMA, [context_vectors])
    entity_batches = (
        {model.aspect.name: model.quantize_entity_embeddings(rows) for model in models} for rows in job.row_batches
    )
    write_table(job.output_directory / "cued", EMBEDDING_SCHEMA, entity_batches)
    return CountMetadata(example_count)


def update_context_embeddings(job: UpdateJob) -> None:
    """An updated entity keeps its vectors, a successor takes its predecessor's, and any other gets zeros."""
    if CONTEXT_EMBEDDINGS in job.generation:
        write_table(job.output_directory / "cued", EMBEDDING_SCHEMA, _read_inherited_vectors(job))


def compact_context_embeddings(job: CompactionJob) -> PackedArtifact:
    job.merge_table("cued", TableMerger.merge_by_row)
    return job.to_packed_artifact()


STAGE = Stage(
    artifact_type=CONTEXT_EMBEDDINGS,
    version=1,
    inputs=(TABLES, SOURCE),
    is_enabled=lambda generation, settings: generation.get_metadata(TABLES).links >= MIN_TRAINING_LINKS,
    message="Learning kinds and topics",
    build=build_context_embeddings,
    update=update_context_embeddings,
    compact=compact_context_embeddings,
)


def _read_inherited_vectors(job: UpdateJob) -> Iterator[dict[str, np.ndarray]]:
    predecessors = {successor: row for row, successor in job.successors.items()}
    predecessors |= {row: row for row, successor in job.successors.items() if row == successor}
    for rows in job.row_batches:
        predecessor_rows = np.array([predecessors.get(row, -1) for row in rows.tolist()])
        has_predecessor = (predecessor_rows >= 0)[:, None]
        columns = job.base_kb.context_embeddings.take(np.maximum(predecessor_rows, 0), *EMBEDDING_SCHEMA)
        yield {name: vectors * has_predecessor for name, vectors in zip(EMBEDDING_SCHEMA, columns, strict=True)}
