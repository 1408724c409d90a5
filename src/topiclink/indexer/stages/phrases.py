"""The `phrases` stage: how often each word and alias occurs in the pages, and in which case.

These counts give link probabilities and word weights. Edits do not change them.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from topiclink.arrays import factorize_array
from topiclink.indexer.database import open_database, query_batches
from topiclink.indexer.job import Job
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.packs.table_merging import TableMerger
from topiclink.indexer.stage import Stage
from topiclink.kb import schema
from topiclink.kb.artifact_types import PHRASES, SOURCE, TABLES, PhraseMetadata
from topiclink.kb.kb import KB
from topiclink.kb.pages import read_counted_texts
from topiclink.kb.schema import AliasFlag
from topiclink.kb.shards import list_shards
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import write_table
from topiclink.text.hashing import iterate_phrases
from topiclink.text.tokens import LOWER, ConcatenatedTokens


def build_phrases(job: Job) -> PhraseMetadata:
    table_directory = job.output_directory / "phrases"
    if not list_shards(job.generation, "pages"):
        write_table(table_directory, schema.PHRASES, [])
        return PhraseMetadata(0, 0)
    with (
        TemporaryDirectory(dir=job.scratch_directory) as count_directory,
        open_database(job.scratch_directory, job.resources) as db,
    ):
        shard_totals = list(job.map_page_shards(partial(_count_shard, Path(count_directory)), "Counting phrases"))
        page_count, word_count = np.sum(shard_totals, axis=0).tolist()
        db.read_parquet([str(file) for file in Path(count_directory).iterdir()]).create_view("counts")
        sums = ", ".join(f"least(sum({name}), 4e9)::UINTEGER AS {name}" for name in schema.PHRASES if name != "key")
        query = f"SELECT key, {sums} FROM counts GROUP BY key ORDER BY key"
        write_table(table_directory, schema.PHRASES, query_batches(db, query))
    return PhraseMetadata(page_count, word_count)


def compact_phrases(job: CompactionJob) -> PackedArtifact:
    job.merge_table("phrases", TableMerger.merge_by_hash, from_running_text=True)
    return job.to_packed_artifact()


STAGE = Stage(
    artifact_type=PHRASES,
    version=1,
    inputs=(TABLES, SOURCE),
    message="Counting phrases",
    build=build_phrases,
    compact=compact_phrases,
)


def _count_shard(output_directory: Path, kb: KB, shard_index: int, shard_path: Path) -> tuple[int, int]:
    """Write the counts of one shard as a Parquet file, and return its numbers of pages and of words."""
    texts = read_counted_texts(kb, shard_path)
    tokens = ConcatenatedTokens(texts)
    keys, page_indices, is_common, is_proper = _find_occurrences(kb, tokens)
    unique_keys, key_indices = factorize_array(keys)
    # Each (phrase, page) pair is encoded as one integer, so that sorting finds the distinct pairs.
    pair_codes = np.sort(key_indices * np.int64(len(texts)) + page_indices)
    distinct_codes = pair_codes[np.diff(pair_codes, prepend=-1) > 0]
    counted_indices = {
        "pages": distinct_codes // max(len(texts), 1),
        "common": key_indices[is_common],
        "proper": key_indices[is_proper],
    }
    counts = {name: np.bincount(indices, minlength=len(unique_keys)) for name, indices in counted_indices.items()}
    table = pa.table({"key": unique_keys, **counts})
    pq.write_table(table, output_directory / f"{shard_index}.parquet", use_dictionary=list(counts))
    return len(texts), len(tokens)


def _find_occurrences(kb: KB, tokens: ConcatenatedTokens) -> list[np.ndarray]:
    """Find all words and multi-word aliases.

    Returns:
        Four arrays of shape (occurrence_count,): the phrase's key, the index of its page, whether it is written as a
        common noun, and whether it is written as a proper noun. At the start of a sentence it may be neither.
    """
    is_mid_sentence = ~tokens.is_sentence_initial
    is_capitalised = tokens.is_capitalised
    is_common_word = (tokens.shapes == LOWER) | tokens.get_determined_noun_mask(kb.language)
    occurrences = []
    for length, starts, keys in iterate_phrases(tokens.keys, partial(_apply_to_distinct, kb.is_alias_prefix)):
        if length > 1:
            # Names that only custom records have are not counted, so that `index` and `add` give the same result.
            keep_mask = _apply_to_distinct(lambda keys: kb.get_alias_stats(keys)[1] & AliasFlag.WIKI > 0, keys)
            starts = starts[keep_mask]
            keys = keys[keep_mask]
        # The last word shows a phrase's case even at the start of a sentence.
        last = starts + length - 1
        is_common = is_common_word[last] & (is_common_word[starts] | ~is_mid_sentence[starts])
        is_proper = is_mid_sentence[last] & is_capitalised[last] & ~is_common
        occurrences.append((keys, tokens.text_indices[starts], is_common, is_proper))
    return [np.concatenate(column) for column in zip(*occurrences, strict=True)]


def _apply_to_distinct(predicate: Callable[[np.ndarray], np.ndarray], keys: np.ndarray) -> np.ndarray:
    """Return `predicate(keys)`, but look up each distinct key only once."""
    unique_keys, key_indices = factorize_array(keys)
    return predicate(unique_keys)[key_indices]
