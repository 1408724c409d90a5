"""The `pairs` stage: each sentence of the pages, with the entities that it links to or whose article it opens."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from topiclink.indexer.job import Job
from topiclink.indexer.stage import Stage
from topiclink.kb.artifact_types import PAIRS, SOURCE, TABLES, CountMetadata, is_unpacked, make_missing_sources_error
from topiclink.kb.kb import KB
from topiclink.kb.pages import Page, read_counted_keys, read_pages, resolve_link_targets
from topiclink.kb.shards import read_parquet, write_parquet
from topiclink.records import Span
from topiclink.storage.generations import Artifact
from topiclink.text.sentences import split_sentences

# `rows` are the sentence's entities, and `source` summarizes its page.
PAIR_SCHEMA = pa.schema({"rows": pa.list_(pa.uint32()), "sentence": pa.string(), "source": pa.string()})
# The number of sentences of each entity, as an array of shape (entity_count,).
COUNTS_FILE = "counts.npy"
# This many sentences at the start of an article count as sentences about its entity.
_LEAD_SENTENCE_COUNT = 5
_MAX_SENTENCE_CHARACTERS = 600
# A page without a title is summarized by this many of its first characters.
_SUMMARY_CHARACTERS = 300


def build_pairs(job: Job, *, neighbours: int = 0) -> CountMetadata:
    """Write one Parquet file for each shard of pages. A pair includes `neighbours` sentences on either side."""
    extract = partial(_extract_shard, neighbours, job.output_directory)
    deque(job.map_page_shards(extract, "Collecting sentences"), maxlen=0)  # Exhausts the lazy map.
    return write_sentence_counts(job)


STAGE = Stage(
    artifact_type=PAIRS,
    version=1,
    inputs=(TABLES, SOURCE),
    message="Collecting sentences",
    build=build_pairs,
)


def list_pair_files(artifact: Artifact) -> list[Path]:
    return sorted(artifact.path.glob("*.parquet"))


def write_sentence_counts(job: Job) -> CountMetadata:
    """Write `COUNTS_FILE` for the pairs in the job's output directory, and return their total."""
    counts = np.zeros(job.kb.metadata.entities, np.uint32)
    for file in job.output_directory.glob("*.parquet"):
        rows = pq.read_table(file, columns=["rows"])["rows"].combine_chunks().flatten().to_numpy()
        np.add.at(counts, rows, 1)
    np.save(job.output_directory / COUNTS_FILE, counts)
    return CountMetadata(int(counts.sum()))


def export_pairs(kb: KB, stream: IO[str]) -> int:
    """Write the KB's pairs to `stream` as `id<TAB>sentence` lines, and return their number.

    Raises:
        InputError: The KB came from a pack, which has no sentences.
    """
    if is_unpacked(kb.generation):
        raise make_missing_sources_error(kb.generation, "that had its sentences")
    pair_count = 0
    for file in list_pair_files(kb.generation[PAIRS]):
        pairs = [(row, pair["sentence"]) for pair in read_parquet(file, "rows", "sentence") for row in pair["rows"]]
        (ids,) = kb.columns.take(np.array([row for row, _ in pairs], np.int64), "id")
        stream.writelines(f"{entity_id}\t{sentence}\n" for entity_id, (_, sentence) in zip(ids, pairs, strict=True))
        pair_count += len(pairs)
    return pair_count


def _extract_shard(neighbours: int, output_directory: Path, kb: KB, shard_index: int, shard_path: Path) -> None:
    pages = read_pages(shard_path, read_counted_keys(kb, shard_path))
    rows_by_target = resolve_link_targets(kb, pages)
    pairs = [pair for page in pages for pair in _extract_page(page, rows_by_target, neighbours)]
    write_parquet(output_directory / f"{shard_index:06}.parquet", PAIR_SCHEMA, pairs)


def _extract_page(page: Page, rows_by_target: dict[str, int | None], neighbours: int) -> Iterator[dict[str, Any]]:
    sentences = split_sentences(page.text)
    sentence_starts = [sentence.start for sentence in sentences]
    mentions = [(start, page.title) for start in sentence_starts[:_LEAD_SENTENCE_COUNT]]
    mentions += zip(page.starts, page.targets, strict=False)  # The further targets are outside the running text.
    rows_by_span: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    for offset, target in mentions:
        row = rows_by_target[target]
        if row is not None:
            sentence_index = bisect_right(sentence_starts, offset) - 1
            rows_by_span[_get_context_span(sentences, sentence_index, offset, neighbours)].add(row)
    summary = f"{page.title}: {page.description}" if page.title else page.text[:_SUMMARY_CHARACTERS]
    for (start, end), rows in sorted(rows_by_span.items()):
        yield {"rows": sorted(rows), "sentence": " ".join(page.text[start:end].split()), "source": summary}


def _get_context_span(sentences: Sequence[Span], sentence_index: int, offset: int, neighbours: int) -> tuple[int, int]:
    """Return the character span of the sentence with the mention at `offset`, and of its `neighbours`."""
    start = sentences[max(sentence_index - neighbours, 0)].start
    end = sentences[min(sentence_index + neighbours, len(sentences) - 1)].end
    max_length = _MAX_SENTENCE_CHARACTERS * (1 + neighbours)
    if end - start <= max_length:
        return start, end
    # An overlong sentence, usually a list, is cut to a window. The offset is rounded so that nearby links share one.
    rounded_offset = offset - (offset - start) % (max_length // 2)
    return max(start, rounded_offset - max_length // 4), min(end, rounded_offset + max_length)
