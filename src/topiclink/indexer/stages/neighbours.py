"""The `neighbours` stage: an HNSW index of the wiki's entities, and the points of the custom entities.

An entity's point combines the embedding of its names, its vector and its popularity. Custom and edited entities are
searched exhaustively: inserting them into the graph would take most of their build time, and only `nn` would gain.
"""

import errno
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from topiclink.arrays import normalize_vectors, sum_groups
from topiclink.indexer.job import Job, UpdateJob, split_into_batches
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.stage import Stage
from topiclink.kb.artifact_types import NEIGHBOURS, TABLES, VECTORS, CountMetadata
from topiclink.kb.kb import KB
from topiclink.kb.neighbours import CUSTOM_DIRECTORY, INDEX_FILE, build_entity_points
from topiclink.kb.schema import ROWS, AliasFlag, EntityFlag
from topiclink.kb.vectors import NGRAM_EMBEDDING, compute_reliability
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import write_table

# In a KB with up to this many entities, all are indexed. In a larger one, only those with `_MIN_SENTENCES`.
_SMALL_KB_SIZE = 50_000
# hnswlib loads the whole index into memory, and in a complete Wikipedia nearly every article has enough sentences.
_MAX_INDEXED_ENTITIES = 500_000
# These two are tuned on the news sentences and the NIF sets.
_MIN_SENTENCES = 4
_HALF_RELIABLE_SENTENCE_COUNT = 2
_MAX_EMBEDDED_NAMES = 8
_HNSW_M = 24
# The build time is proportional to this. A higher value makes queries faster at the same recall.
_HNSW_EF_CONSTRUCTION = 128
# The size of the header that hnswlib's `saveIndex` writes.
_HNSW_HEADER_BYTES = 96


def build_neighbours(job: Job) -> CountMetadata:
    import hnswlib

    rows = _select_indexed_rows(job.kb)
    index = hnswlib.Index("ip", _get_point_dimensions(job.kb))
    index.init_index(len(rows), M=_HNSW_M, ef_construction=_HNSW_EF_CONSTRUCTION)
    index_job = job.with_rows(rows)
    point_batches = index_job.map_row_batches(_compute_points, "Indexing vectors")
    for batch_rows, points in zip(index_job.row_batches, point_batches, strict=True):
        index.add_items(points, batch_rows, num_threads=job.resources.thread_count)
    index_path = job.output_directory / INDEX_FILE
    index.save_index(str(index_path))
    if index_path.stat().st_size != index.index_file_size():  # hnswlib ignores write errors.
        raise OSError(errno.ENOSPC, "No space left on device")
    np.save(job.output_directory / "rows.npy", rows)
    custom_count = _write_custom_points(job)
    return CountMetadata(len(rows) + custom_count)


def update_neighbours(job: UpdateJob) -> None:
    if job.base_kb.has_vectors:
        _write_points(job, job.output_directory)


def compact_neighbours(job: CompactionJob) -> PackedArtifact | None:
    """Pack the graph without its points, which are most of its size and can be recomputed.

    A new graph would be slow to build, and would not find exactly the same neighbours. Edits change the rows, though,
    so an edited KB's graph is omitted and built again.
    """
    if job.has_edits:
        return None
    index_path = job.output_directory / INDEX_FILE
    shutil.copyfile(job.artifact.path / INDEX_FILE, index_path)
    for stored_bytes, computed_bytes in _iterate_point_bytes(job.kb, index_path):
        # A point stays if an earlier release has computed it differently.
        is_reproducible = np.isclose(stored_bytes.copy().view("<f4"), computed_bytes.view("<f4"), atol=1e-6).all(axis=1)
        stored_bytes[is_reproducible] = 0
    return job.to_packed_artifact(file_filter=lambda name: not name.startswith(f"{CUSTOM_DIRECTORY}/"))


def restore_neighbours(job: Job) -> None:
    index_path = job.output_directory / INDEX_FILE
    for stored_bytes, computed_bytes in _iterate_point_bytes(job.kb, index_path):
        is_missing = ~stored_bytes.any(axis=1)
        stored_bytes[is_missing] = computed_bytes[is_missing]
    indexed_rows, _ = _map_index_elements(index_path)
    (flags,) = job.kb.columns.take(indexed_rows, "flags")
    if not (flags & EntityFlag.CUSTOM).any():  # A graph from format 1 includes the custom entities.
        _write_custom_points(job)


STAGE = Stage(
    artifact_type=NEIGHBOURS,
    version=3,
    inputs=(TABLES, VECTORS),
    is_enabled=lambda generation, settings: settings.vectors is not None,
    message="Indexing vectors",
    build=build_neighbours,
    update=update_neighbours,
    compact=compact_neighbours,
    restore=restore_neighbours,
)


def _select_indexed_rows(kb: KB) -> np.ndarray:
    """Return the ascending rows of the entities that the graph holds."""
    sentence_counts = kb.get_table(VECTORS, "vectors")["sentences"]
    flags = kb.get_table(TABLES, "entities")["flags"]
    is_eligible = (sentence_counts >= _MIN_SENTENCES) | (len(flags) <= _SMALL_KB_SIZE)
    rows = np.flatnonzero(is_eligible)[:_MAX_INDEXED_ENTITIES]
    if not len(rows):
        rows = np.arange(_SMALL_KB_SIZE)
    return rows[flags[rows] & EntityFlag.CUSTOM == 0]


def _get_point_dimensions(kb: KB) -> int:
    return NGRAM_EMBEDDING.dimensions + kb.embedding.dimensions + 1


def _compute_points(kb: KB, rows: np.ndarray) -> np.ndarray:
    """Return the entities' points, of shape (len(rows), point_dimensions)."""
    # The name embedding is the mean over an entity's most frequent aliases, weighted by their link counts.
    row_indices, names, counts, alias_flags = kb.names.find(rows, "text", "count", "flags", limit=_MAX_EMBEDDED_NAMES)
    name_weights = np.cbrt(counts + (alias_flags & AliasFlag.BASE > 0)).astype(np.float32)
    weighted_embeddings = NGRAM_EMBEDDING.embed_texts(names.tolist()) * name_weights[:, None]
    name_vectors = normalize_vectors(sum_groups(weighted_embeddings, np.bincount(row_indices, minlength=len(rows))))

    vectors, sentence_counts = kb.vectors.take(rows, "vector", "sentences")
    link_counts, entity_flags = kb.columns.take(rows, "links", "flags")
    wiki_reliability = compute_reliability(sentence_counts, _HALF_RELIABLE_SENTENCE_COUNT)
    reliability = np.where(entity_flags & EntityFlag.CUSTOM, 1, wiki_reliability)
    return build_entity_points(name_vectors, vectors * reliability[:, None], link_counts)


def _write_points(job: Job, output_directory: Path) -> None:
    """Write the table `points` for the job's rows."""
    batches = ({"point": points} for points in job.map_row_batches(_compute_points, "Embedding entities"))
    write_table(output_directory / "points", {"point": f"({_get_point_dimensions(job.kb)},)<f4"}, batches)


def _write_custom_points(job: Job) -> int:
    """Write the points and the rows of the custom entities, and return their number."""
    rows = np.flatnonzero(job.kb.get_table(TABLES, "entities")["flags"] & EntityFlag.CUSTOM)
    directory = job.output_directory / CUSTOM_DIRECTORY
    _write_points(job.with_rows(rows), directory)
    return write_table(directory / "rows", ROWS, [{"key": rows}])


def _map_index_elements(index_path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in an hnswlib file, of shape (n,), and a writable map of their points, (n, point_bytes)."""
    _, _, element_count, element_bytes, label_offset, point_offset = np.fromfile(index_path, "<u8", 6).tolist()
    content = np.memmap(index_path, np.uint8, "r+")[_HNSW_HEADER_BYTES:]
    elements = content[: element_count * element_bytes].reshape(element_count, element_bytes)
    rows = elements[:, label_offset:].copy().view("<i8").ravel()
    return rows, elements[:, point_offset:label_offset]


def _iterate_point_bytes(kb: KB, index_path: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of points as the file has them, which are writable, and as they are computed from `kb`."""
    rows, point_bytes = _map_index_elements(index_path)
    for batch_rows, stored_bytes in zip(split_into_batches(rows), split_into_batches(point_bytes), strict=True):
        yield stored_bytes, _compute_points(kb, batch_rows).view(np.uint8)
