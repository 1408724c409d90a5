"""Trains the word and entity vectors of the `vectors` stage by PV-DBOW (Dziuba 2017, section 3.2)."""

from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from topiclink.arrays import counts_to_offsets, expand_ranges, factorize_array
from topiclink.batching import batched
from topiclink.indexer.database import open_database
from topiclink.indexer.job import Job
from topiclink.indexer.settings import VectorSettings
from topiclink.indexer.stages.pairs import COUNTS_FILE, list_pair_files
from topiclink.kb.vectors import make_unit_splitter
from topiclink.progress import track_progress
from topiclink.storage.generations import Artifact
from topiclink.storage.tables import write_table
from topiclink.text.hashing import hash_text, to_key_array
from topiclink.text.tokens import ConcatenatedTokens
from topiclink.training.paragraphs import ParagraphVectorTrainer, Sentences, require_gensim

# More sentences than this do not improve an entity's vector.
_MAX_SENTENCES_PER_ENTITY = 300
# A corpus with fewer pairs gets more epochs, since after few updates all vectors still point the same way.
_SMALL_CORPUS_PAIRS = 100_000
_MAX_EPOCH_FACTOR = 5
_MIN_WORD_COUNT = 5  # Except in a small corpus.
_MAX_VOCABULARY_SIZE = 1_000_000
_SHARDS_PER_CHUNK = 40
_SUBSAMPLING_THRESHOLD = 1e-4


def train_paragraph_vectors(
    job: Job, pairs: Artifact, sentence_counts: np.ndarray, settings: VectorSettings
) -> np.ndarray:
    """Write the table `words`, and return the entity vectors, of shape (entity_count, dimensions). Both are centred.

    `sentence_counts`, of shape (entity_count,), is set to 0 for an entity of which no sentence was sampled.
    """
    require_gensim()
    pair_count = int(sentence_counts.sum())
    epochs = settings.epochs * min(max(_SMALL_CORPUS_PAIRS // pair_count, 1), _MAX_EPOCH_FACTOR)
    with TemporaryDirectory(dir=job.scratch_directory) as corpus_directory:
        encode = partial(_encode_shard, pairs.path, settings, Path(corpus_directory))
        shard_paths = list(job.map(encode, list(enumerate(list_pair_files(pairs))), "Preparing sentences"))
        min_count = _MIN_WORD_COUNT if pair_count > _SMALL_CORPUS_PAIRS else 1
        vocabulary, word_counts = _build_vocabulary(job, shard_paths, min_count)
        frequencies = word_counts / word_counts.sum()
        # word2vec's subsampling of frequent words. A word has the same weight in a query.
        relative_threshold = _SUBSAMPLING_THRESHOLD / frequencies
        keep_probabilities = np.minimum(np.sqrt(relative_threshold) + relative_threshold, 1)
        trainer = ParagraphVectorTrainer(
            np.minimum(sentence_counts, _MAX_SENTENCES_PER_ENTITY),
            word_counts * keep_probabilities,
            dimensions=settings.dimensions,
            window=settings.window,
            workers=job.resources.thread_count,
            corpus_path=Path(corpus_directory) / "corpus.txt",
        )
        _run_epochs(trainer, shard_paths, vocabulary, keep_probabilities, epochs, settings.iterations)

    mean_word_vector = np.average(trainer.word_vectors, axis=0, weights=frequencies * keep_probabilities)
    word_vectors = (trainer.word_vectors - mean_word_vector) * keep_probabilities[:, None]
    schema = {"key": "<u8", "vector": f"({settings.dimensions},)<f2"}
    write_table(job.output_directory / "words", schema, [{"key": vocabulary, "vector": word_vectors}])

    entity_vectors = trainer.entity_vectors
    norms = np.sqrt(np.vecdot(entity_vectors, entity_vectors))
    sentence_counts[norms == 0] = 0
    entity_vectors /= np.maximum(norms, 1e-12)[:, None]
    entity_vectors -= entity_vectors.sum(axis=0, dtype=np.float64) / max(np.count_nonzero(sentence_counts), 1)
    return entity_vectors


def _run_epochs(
    trainer: ParagraphVectorTrainer,
    shard_paths: list[Path],
    vocabulary: np.ndarray,
    keep_probabilities: np.ndarray,
    epochs: int,
    iterations: int,
) -> None:
    """Train on chunks of shuffled shards, `iterations` times on each chunk with its words subsampled anew."""
    rng = np.random.default_rng(0)
    shuffled_paths = [shard_paths[index] for _ in range(epochs) for index in rng.permutation(len(shard_paths))]
    chunks = list(batched(shuffled_paths, min(len(shard_paths), _SHARDS_PER_CHUNK)))
    progress_intervals = pairwise(np.linspace(0, 1, len(chunks) * iterations + 1))
    keep_probabilities = np.append(keep_probabilities, 0)  # For the index -1 of a word outside the vocabulary.
    with threadpool_limits(1):
        for chunk in track_progress(chunks, "Training vectors", len(chunks)):
            sentences = Sentences.concatenate([_load_shard(vocabulary, path) for path in chunk])
            for _ in range(iterations):
                keep_mask = rng.random(len(sentences.words), np.float32) < keep_probabilities[sentences.words]
                trainer.train_chunk(sentences.filter_words(keep_mask), *next(progress_intervals))


def _encode_shard(
    pairs_directory: Path, settings: VectorSettings, output_directory: Path, indexed_shard: tuple[int, Path]
) -> Path:
    """Sample a shard's pairs, and save them as `Sentences` over the shard's own vocabulary, with its word counts."""
    shard_index, shard_path = indexed_shard
    rng = np.random.default_rng(shard_index)
    sentence_counts = np.load(pairs_directory / COUNTS_FILE, mmap_mode="r")
    table = pq.read_table(shard_path, columns=["rows", "sentence"])
    row_lists = table["rows"].combine_chunks()
    pair_rows = row_lists.flatten().to_numpy()
    pair_sentences = row_lists.value_parent_indices().to_numpy()
    keep_mask = sentence_counts[pair_rows] * rng.random(len(pair_rows)) < _MAX_SENTENCES_PER_ENTITY
    sentence_indices, row_counts = np.unique(pair_sentences[keep_mask], return_counts=True)

    # A unit is a word or one of its trigrams. Each distinct word is split once.
    tokens = ConcatenatedTokens(table["sentence"].take(sentence_indices).to_pylist())
    distinct_words, word_ids = tokens.distinct_words
    unit_lists = list(map(make_unit_splitter(settings.preprocessor, settings.trigrams), distinct_words))
    unit_keys, unit_ids = factorize_array(to_key_array(map(hash_text, chain.from_iterable(unit_lists))))
    unit_counts = np.fromiter(map(len, unit_lists), np.intp, len(unit_lists))
    token_indices, unit_positions = expand_ranges(counts_to_offsets(unit_counts)[word_ids], unit_counts[word_ids])
    corpus_ids = unit_ids[unit_positions]
    lengths = np.bincount(tokens.text_indices[token_indices], minlength=len(sentence_indices))

    output_path = output_directory / f"{shard_index}.npz"
    np.savez(output_path, unit_keys, *Sentences(corpus_ids.astype(np.int32), lengths, pair_rows[keep_mask], row_counts))
    count_table = pa.table({"key": unit_keys, "count": np.bincount(corpus_ids, minlength=len(unit_keys))})
    pq.write_table(count_table, output_path.with_suffix(".parquet"), use_dictionary=False)
    return output_path


def _build_vocabulary(job: Job, shard_paths: list[Path], min_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted keys of the words that get a vector, and the count of each."""
    with open_database(job.scratch_directory, job.resources) as db:
        db.read_parquet([str(path.with_suffix(".parquet")) for path in shard_paths]).create_view("shard_counts")
        columns = db.sql(f"""
            WITH totals AS (SELECT key, sum(count)::BIGINT AS total FROM shard_counts GROUP BY key)
            FROM (FROM totals WHERE total >= {min_count} ORDER BY total DESC, key LIMIT {_MAX_VOCABULARY_SIZE})
            ORDER BY key
        """).fetchnumpy()
    return columns["key"], columns["total"]


def _load_shard(vocabulary: np.ndarray, path: Path) -> Sentences:
    """Load an encoded shard, with its words as indices into `vocabulary`, or -1 for those outside it."""
    with np.load(path) as arrays:
        shard_keys, shard_word_ids, *other_arrays = arrays.values()
    positions = np.searchsorted(vocabulary, shard_keys) % len(vocabulary)
    vocabulary_indices = np.where(vocabulary[positions] == shard_keys, positions, -1).astype(np.int32)
    return Sentences(vocabulary_indices[shard_word_ids], *other_arrays)
