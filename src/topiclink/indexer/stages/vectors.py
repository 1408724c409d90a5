"""The `vectors` stage: a paragraph vector for each entity, and the word vectors that embed a query.

An entity without sentences gets the embedding of its title and description.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from topiclink.arrays import normalize_vectors
from topiclink.indexer.job import Job, UpdateJob, split_into_batches
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.packs.table_merging import TableMerger
from topiclink.indexer.settings import VectorSettings
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.pairs import COUNTS_FILE
from topiclink.indexer.stages.vector_training import train_paragraph_vectors
from topiclink.kb.artifact_types import PAIRS, TABLES, TRAINING_PAIRS, VECTORS, VectorMetadata
from topiclink.kb.kb import KB
from topiclink.kb.vectors import NGRAM_EMBEDDING, Embedding, TrainedEmbedding
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import write_table

# With fewer pairs, nothing is trained, and texts are embedded by their character n-grams.
_MIN_TRAINING_PAIRS = 2000
# Entity vectors are rounded to multiples of the reciprocal. Finer digits are noise, which a pack cannot compress.
_QUANTIZATION_SCALE = 256


def build_vectors(job: Job, *, vectors: VectorSettings) -> VectorMetadata:
    pairs = job.generation[TRAINING_PAIRS if TRAINING_PAIRS in job.generation else PAIRS]
    sentence_counts = np.load(pairs.path / COUNTS_FILE)
    embedding: Embedding = NGRAM_EMBEDDING
    trained_vectors = np.zeros((0, embedding.dimensions), np.float32)
    if sentence_counts.sum() >= _MIN_TRAINING_PAIRS:
        # This sets the count to 0 for an entity of which no sentence was sampled.
        trained_vectors = train_paragraph_vectors(job, pairs, sentence_counts, vectors)
        for batch in split_into_batches(trained_vectors):  # In place, as the array can take gigabytes.
            batch[:] = normalize_vectors(batch)
        embedding = TrainedEmbedding(job.output_directory / "words", vars(vectors))
    _write_vectors(job, embedding, sentence_counts, trained_vectors)
    return VectorMetadata(embedding.dimensions, embedding.is_trained, vars(vectors))


def update_vectors(job: UpdateJob) -> None:
    """An updated entity keeps its trained vector, if it has one."""
    base_kb = job.base_kb
    if not base_kb.has_vectors:
        return
    updated_rows = job.rows[job.rows < base_kb.overlay_metadata.rows]  # A prefix of `job.rows`, which are ascending.
    previous_vectors, previous_counts = base_kb.vectors.take(updated_rows, "vector", "sentences")
    sentence_counts = np.zeros(len(job.rows), np.uint32)
    sentence_counts[: len(updated_rows)] = previous_counts
    _write_vectors(job, base_kb.embedding, sentence_counts, previous_vectors)


def compact_vectors(job: CompactionJob) -> PackedArtifact:
    job.merge_table("vectors", TableMerger.merge_by_row)
    if job.kb.embedding.is_trained:
        job.merge_table("words", TableMerger.merge_by_hash, from_running_text=True)
    return job.to_packed_artifact()


STAGE = Stage(
    artifact_type=VECTORS,
    # Raising this makes the next edit of every existing KB train its vectors again, which can take hours.
    version=3,
    inputs=(TABLES, PAIRS, TRAINING_PAIRS),
    setting_names=("vectors",),
    is_enabled=lambda generation, settings: settings.vectors is not None,
    message="Training vectors",
    build=build_vectors,
    update=update_vectors,
    compact=compact_vectors,
)


def _write_vectors(job: Job, embedding: Embedding, sentence_counts: np.ndarray, trained_vectors: np.ndarray) -> None:
    """Write the table `vectors`.

    Args:
        job: The job, whose rows index both arrays by their position.
        embedding: Embeds the entities that have no trained vector.
        sentence_counts: Of shape (row_count,).
        trained_vectors: Of shape (n, dimensions). It is read only where the count is above 0 and `embedding` is
            trained, so it may end after the last such position.
    """
    is_trained = (sentence_counts > 0) & embedding.is_trained
    position_batches = split_into_batches(np.arange(len(sentence_counts)))
    untrained_row_batches = [
        rows[~is_trained[positions]] for rows, positions in zip(job.row_batches, position_batches, strict=True)
    ]
    embed = partial(_embed_descriptions, embedding)
    description_batches = job.map_with_kb(embed, untrained_row_batches, "Describing entities")

    def generate_batches() -> Iterator[dict[str, np.ndarray]]:
        for positions, description_vectors in zip(position_batches, description_batches, strict=True):
            mask = is_trained[positions]
            vectors = np.empty((len(positions), embedding.dimensions), np.float32)
            vectors[mask] = trained_vectors[positions[mask]]
            vectors[~mask] = description_vectors
            quantized_vectors = np.rint(vectors * _QUANTIZATION_SCALE) / _QUANTIZATION_SCALE
            yield {"vector": quantized_vectors, "sentences": sentence_counts[positions]}

    table_schema = {"vector": f"({embedding.dimensions},)<f2", "sentences": "<u4"}
    write_table(job.output_directory / "vectors", table_schema, generate_batches())


def _embed_descriptions(embedding: Embedding, kb: KB, rows: np.ndarray) -> np.ndarray:
    """Return the embeddings of the entities' titles and descriptions, of shape (len(rows), dimensions)."""
    texts = zip(*kb.columns.take(rows, "title", "description"), strict=True)
    return embedding.embed_texts([f"{title} {description}" for title, description in texts])
