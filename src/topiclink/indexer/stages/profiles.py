"""The `profiles` stage: each entity's words with the highest TF-IDF weight, and a sample of its sentences.

The profile `near` comes from the sentences about the entity. The profile `wide` comes from its categories and from the
summaries of the pages that have those sentences.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from topiclink.arrays import expand_ranges, factorize_array, normalize_vectors
from topiclink.indexer.database import create_parquet_view, open_database
from topiclink.indexer.job import Job, UpdateJob
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.packs.table_merging import TableMerger
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.pairs import COUNTS_FILE, PAIR_SCHEMA, list_pair_files
from topiclink.indexer.stages.tables.custom_records import get_pseudo_link_count
from topiclink.kb import schema
from topiclink.kb.artifact_types import PAIRS, PHRASES, PROFILES, TABLES, EmptyMetadata
from topiclink.kb.kb import KB
from topiclink.kb.schema import PROFILE_WORDS
from topiclink.kb.shards import read_parquet
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import Table, write_table
from topiclink.text.titles import shorten_title
from topiclink.text.tokens import ConcatenatedTokens

# The sampled sentences, sorted by row. In an unpacked KB this file has no rows.
SAMPLES_FILE = "samples.parquet"
# The expected size of the sample for an entity with more sentences.
_SENTENCES_PER_ENTITY = 40


@dataclass(frozen=True, slots=True)
class EntityTexts:
    """The texts about one entity. `sources` are the distinct summaries of the pages that have its `sentences`."""

    title: str
    description: str
    categories: list[str]
    sentences: list[str]
    sources: list[str]


def build_profiles(job: Job) -> EmptyMetadata:
    samples_path = job.output_directory / SAMPLES_FILE
    _write_sentence_samples(job, samples_path)
    _write_profiles(job, samples_path)
    return EmptyMetadata()


def update_profiles(job: UpdateJob) -> None:
    """Compute the profiles of the edited entities from their new records and the sentences of the build."""
    samples_path = job.generation[PROFILES].path / SAMPLES_FILE
    _write_profiles(job, samples_path)
    if not pq.read_metadata(samples_path).num_rows:
        _merge_built_profiles(job)


def compact_profiles(job: CompactionJob) -> PackedArtifact:
    job.merge_table("profiles", TableMerger.merge_by_row)
    return job.to_packed_artifact()


STAGE = Stage(
    artifact_type=PROFILES,
    version=1,
    inputs=(TABLES, PHRASES, PAIRS),
    message="Profiling entities",
    build=build_profiles,
    update=update_profiles,
    compact=compact_profiles,
)


def read_entity_texts(kb: KB, samples_path: Path, rows: np.ndarray) -> list[EntityTexts]:
    """Return the texts about each of `rows`, which must not be empty."""
    # The bounds let Parquet skip most row groups.
    filters = [("row", ">=", int(rows.min())), ("row", "<=", int(rows.max())), ("row", "in", rows.tolist())]
    pairs_by_row = defaultdict(list)
    for pair in read_parquet(samples_path, "row", "sentence", "source", filters=filters):
        pairs_by_row[pair["row"]].append(pair)
    titles, descriptions = kb.columns.take(rows, "title", "description")
    entities = zip(rows.tolist(), titles, descriptions, kb.get_categories(rows), strict=True)
    return [
        EntityTexts(
            title,
            description,
            categories,
            sentences=[pair["sentence"] for pair in pairs_by_row[row]],
            sources=list(dict.fromkeys(pair["source"] for pair in pairs_by_row[row])),
        )
        for row, title, description, categories in entities
    ]


def _write_sentence_samples(job: Job, path: Path) -> None:
    """Sample by the hash of each pair, which is deterministic and needs no grouping."""
    counts = np.load(job.generation[PAIRS].path / COUNTS_FILE)
    with open_database(job.scratch_directory, job.resources) as db:
        create_parquet_view(db, "pairs", list_pair_files(job.generation[PAIRS]), PAIR_SCHEMA)
        db.register("counts", pa.table({"row": np.arange(len(counts)), "count": counts}))
        batches = db.sql(f"""
            SELECT row, sentence, source
            FROM (SELECT unnest(rows) AS row, sentence, source FROM pairs) JOIN counts USING (row)
            WHERE hash(sentence, row) % count < {_SENTENCES_PER_ENTITY} ORDER BY row
        """).to_arrow_reader(20_000)
        with pq.ParquetWriter(path, batches.schema, compression="zstd", use_dictionary=False) as writer:
            for batch in batches:
                writer.write_batch(batch)


def _write_profiles(job: Job, samples_path: Path) -> None:
    batches = job.map_row_batches(partial(_compute_profiles, samples_path), "Profiling entities")
    write_table(job.output_directory / "profiles", schema.PROFILES, batches)


def _compute_profiles(samples_path: Path, kb: KB, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns of `schema.PROFILES`, each of shape (len(rows), PROFILE_WORDS)."""
    entities = read_entity_texts(kb, samples_path, rows)
    # Entities share many texts, so each distinct text gets an index and is tokenized once.
    text_indices: dict[str, int] = {}

    def index_texts(texts: Iterable[str]) -> list[int]:
        return [text_indices.setdefault(text, len(text_indices)) for text in texts]

    title_texts = [index_texts([shorten_title(entity.title)]) for entity in entities]
    near_texts = [index_texts([entity.title, entity.description, *entity.sentences]) for entity in entities]
    wide_texts = [
        index_texts([entity.title, entity.description, *entity.categories, *entity.sources]) for entity in entities
    ]
    vocabulary, text_word_matrix = _build_text_word_matrix(list(text_indices))
    idf_weights = kb.get_word_weights(vocabulary)
    is_title_word = _count_words(title_texts, text_word_matrix)
    columns = {}
    for name, entity_texts in (("near", near_texts), ("wide", wide_texts)):
        counts = _count_words(entity_texts, text_word_matrix)
        # The words of the title are omitted, as every mention of the entity would match them.
        counts = counts - counts * is_title_word
        columns[name], columns[f"{name}_weights"] = _select_top_words(counts, vocabulary, idf_weights)
    return columns


def _build_text_word_matrix(texts: list[str]) -> tuple[np.ndarray, csr_array]:
    """Return the sorted keys of the words, and a boolean matrix of shape (len(texts), word_count)."""
    tokens = ConcatenatedTokens(texts)
    keys, key_indices = factorize_array(tokens.keys)
    # With a sorted vocabulary, ties between words are broken the same way in any batch.
    word_indices = keys.argsort().argsort()[key_indices]
    matrix = csr_array((np.ones(len(tokens), bool), (tokens.text_indices, word_indices)), (len(texts), len(keys)))
    return np.sort(keys), matrix


def _count_words(entity_texts: list[list[int]], text_word_matrix: csr_array) -> csr_array:
    """Return how many of each entity's texts have each word, as a matrix of shape (entity_count, word_count)."""
    entity_indices = np.repeat(np.arange(len(entity_texts)), list(map(len, entity_texts)))
    text_indices = list(chain.from_iterable(entity_texts))
    shape = (len(entity_texts), text_word_matrix.shape[0])
    return csr_array((np.ones(len(text_indices)), (entity_indices, text_indices)), shape) @ text_word_matrix


def _select_top_words(
    counts: csr_array, vocabulary: np.ndarray, idf_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the 32-bit keys and the L2-normalized weights of each entity's top words.

    Both have the shape (entity_count, PROFILE_WORDS), are ordered by descending weight, and are padded with 0.
    """
    counts.sort_indices()
    word_counts = np.diff(counts.indptr)
    entity_indices, ranks = expand_ranges(np.zeros_like(word_counts), word_counts)
    weights = counts.data * idf_weights[counts.indices]
    # One integer sort, by entity and descending weight: the bit patterns of positive floats are ordered like them.
    sort_keys = entity_indices << 32 | ~weights.astype(np.float32).view(np.uint32)
    is_top = ranks < PROFILE_WORDS
    top_entries = sort_keys.argsort(kind="stable")[is_top]
    cells = (entity_indices[is_top], ranks[is_top])
    top_words = np.zeros((len(word_counts), PROFILE_WORDS), np.uint32)
    top_words[cells] = vocabulary[counts.indices[top_entries]].astype(np.uint32)
    top_weights = np.zeros((len(word_counts), PROFILE_WORDS))
    top_weights[cells] = weights[top_entries]
    return top_words, normalize_vectors(top_weights)


def _merge_built_profiles(job: UpdateJob) -> None:
    """Add the words of the built profiles to the overlay's, which lack the sentences' words in an unpacked KB."""
    built_kb = KB(job.generation.select(TABLES, PROFILES))
    rows = job.rows[job.rows < built_kb.metadata.entities]  # A prefix of `job.rows`, which are ascending.
    if not len(rows):
        return
    table_directory = job.output_directory / "profiles"
    table = Table(table_directory)
    columns = {name: np.array(table[name]) for name in table.schema}
    (link_counts,) = built_kb.columns.take(rows, "links")
    for index, (record, link_count) in enumerate(zip(built_kb.get_records(rows), link_counts, strict=True)):
        sentence_count = int(link_count) - get_pseudo_link_count(record) if record else max(link_count, 1)
        # A stored profile has unit length. The sum of n nearly orthogonal sentences has the length sqrt(n).
        scale = min(sentence_count, _SENTENCES_PER_ENTITY) ** 0.5
        if not scale:
            continue
        old_record_texts = [record.name, record.description] if record else [""]
        old_record_words = ConcatenatedTokens(old_record_texts).keys.astype(np.uint32)
        for name in ("near", "wide"):
            (words,), (weights,) = built_kb.profiles.take(rows[index : index + 1], name, f"{name}_weights")
            scaled_weights = scale * weights.astype(np.float32) * ~np.isin(words, old_record_words)
            _add_words(columns[name][index], columns[f"{name}_weights"][index], words, scaled_weights)
    shutil.rmtree(table_directory)
    write_table(table_directory, table.schema, [columns])


def _add_words(words: np.ndarray, weights: np.ndarray, extra_words: np.ndarray, extra_weights: np.ndarray) -> None:
    """Add one profile to another in place, and keep the top words. All arrays have the shape (PROFILE_WORDS,)."""
    totals: Counter[int] = Counter(dict(zip(words.tolist(), weights.tolist(), strict=True)))
    totals.update(dict(zip(extra_words.tolist(), extra_weights.tolist(), strict=True)))
    top_items = [(word, weight) for word, weight in totals.most_common(len(words)) if weight > 0]
    top_items += [(0, 0)] * (len(words) - len(top_items))
    words[:] = [word for word, _ in top_items]
    weights[:] = normalize_vectors(np.array([weight for _, weight in top_items]))
