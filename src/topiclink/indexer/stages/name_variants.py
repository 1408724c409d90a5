"""The `spellings` stage: the name variants of custom entities, indexed by their stems and character trigrams."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from topiclink.indexer.database import Database, open_database, query_batches
from topiclink.indexer.job import Job, UpdateJob
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.variant_generation import NameVariant, generate_variants
from topiclink.kb import schema
from topiclink.kb.artifact_types import NAME_VARIANTS, TABLES, CountMetadata
from topiclink.kb.kb import KB
from topiclink.kb.schema import EntityFlag, VariantKind
from topiclink.storage.tables import write_table
from topiclink.text.hashing import to_key_array
from topiclink.text.ngrams import NGrams, extract_ngrams
from topiclink.text.stemming import get_stem_hash_step, hash_stem_prefixes
from topiclink.text.words import split_words


class IndexSegment(NamedTuple):
    """The index of a batch of variants. The column `spelling` is the position of a variant within the batch.

    Attributes:
        variants: The columns of `schema.NAME_VARIANTS`.
        stems: The key of each variant's stems.
        prefixes: The keys of all prefixes of those stem sequences.
        trigrams: The postings of the character trigrams.
        frequencies: The number of entities that have each n-gram or stem.
    """

    variants: dict[str, Sequence]
    stems: pa.Table
    prefixes: pa.Table
    trigrams: pa.Table
    frequencies: pa.Table


def build_name_variants(job: Job) -> CountMetadata:
    custom_rows = np.flatnonzero(job.kb.get_table(TABLES, "entities")["flags"] & EntityFlag.CUSTOM)
    segments = job.with_rows(custom_rows).map_row_batches(_index_entities, "Indexing custom names")
    write_variant_index(job, job.output_directory, segments)
    return CountMetadata(len(custom_rows))


def update_name_variants(job: UpdateJob) -> None:
    """Index the edited records, and subtract the frequencies of the hidden ones."""
    hidden_variants = [
        variant for index, record in enumerate(job.hidden_records) for variant in generate_variants(index, record)
    ]
    hidden_frequencies = index_variants(hidden_variants, job.kb.language).frequencies
    segments = job.map_row_batches(_index_entities, "Indexing custom names")
    write_variant_index(job, job.output_directory, segments, hidden_frequencies)


STAGE = Stage(
    artifact_type=NAME_VARIANTS,
    version=1,
    inputs=(TABLES,),
    build=build_name_variants,
    update=update_name_variants,
)


def _index_entities(kb: KB, rows: np.ndarray) -> IndexSegment:
    records = zip(rows.tolist(), kb.get_records(rows), strict=True)
    variants = [variant for row, record in records if record for variant in generate_variants(row, record)]
    return index_variants(variants, kb.language)


def index_variants(variants: Sequence[NameVariant], language: str) -> IndexSegment:
    rows, texts, kinds, gold_counts = zip(*variants, strict=True) if variants else ((),) * 4
    words = list(map(split_words, texts))
    prefix_keys = [hash_stem_prefixes(variant_words, language) for variant_words in words]

    # Only full names take part in fuzzy matching, and not their short forms.
    full_indices = np.flatnonzero(np.array(kinds, int) <= VariantKind.BARE)
    full_names = [texts[index] for index in full_indices]
    full_name_rows = np.array(rows, np.int64)[full_indices]
    trigrams = extract_ngrams(full_names, (3,))
    trigram_variants = full_indices[trigrams.group_indices]
    trigram_counts = np.bincount(trigram_variants, minlength=len(rows)).clip(max=255)
    frequencies = _count_entities_by_term(
        full_names, [words[index] for index in full_indices], full_name_rows, language
    )

    return IndexSegment(
        variants={"row": rows, "text": texts, "form": kinds, "count": gold_counts, "trigrams": trigram_counts.tolist()},
        stems=pa.table({"key": to_key_array(keys[-1] for keys in prefix_keys), "spelling": np.arange(len(rows))}),
        prefixes=pa.table({"key": to_key_array({key for keys in prefix_keys for key in keys})}),
        trigrams=pa.table({"key": trigrams.keys, "spelling": trigram_variants}),
        frequencies=frequencies,
    )


def _count_entities_by_term(names: list[str], words: list[list[str]], rows: np.ndarray, language: str) -> pa.Table:
    """Count the distinct entities with each n-gram and stem. `names`, their `words` and their `rows` are parallel."""
    ngrams = extract_ngrams(names)
    stem_keys = to_key_array(get_stem_hash_step(word, language)[0] for name_words in words for word in name_words)
    stem_rows = np.repeat(rows, [len(name_words) for name_words in words])
    term_rows = np.append(rows[ngrams.group_indices], stem_rows)
    term_keys = np.append(ngrams.keys, stem_keys.astype(np.uint32))
    keys, entity_counts = np.unique(NGrams.from_pairs(term_rows, term_keys).keys, return_counts=True)
    return pa.table({"key": keys, "entities": entity_counts})


def write_variant_index(
    job: Job, output_directory: Path, segments: Iterable[IndexSegment], hidden_frequencies: pa.Table | None = None
) -> None:
    """Merge `segments` into the tables that `kb.name_variants` reads, with `hidden_frequencies` subtracted."""
    with open_database(job.scratch_directory, job.resources) as db:
        db.execute("""
            CREATE TABLE stems (key UBIGINT, spelling UINTEGER);
            CREATE TABLE prefixes (key UBIGINT);
            CREATE TABLE trigrams (key UINTEGER, spelling UINTEGER);
            CREATE TABLE frequencies (key UINTEGER, entities INT)
        """)
        write_table(output_directory / "spellings", schema.NAME_VARIANTS, _insert_segments(db, segments))
        if hidden_frequencies is not None:
            db.from_arrow(hidden_frequencies).project("key, -entities").insert_into("frequencies")
        frequency_query = "SELECT key, sum(entities)::INT AS entities FROM frequencies GROUP BY key ORDER BY key"
        for name, table_schema, query in (
            ("stems", schema.STEMS, "FROM stems ORDER BY ALL"),
            ("stem_prefixes", schema.PREFIXES, "SELECT DISTINCT key FROM prefixes ORDER BY key"),
            ("trigrams", schema.TRIGRAMS, "FROM trigrams ORDER BY ALL"),
            ("frequencies", schema.FREQUENCIES, frequency_query),
        ):
            write_table(output_directory / name, table_schema, query_batches(db, query, batch_size=1_000_000))


def _insert_segments(db: Database, segments: Iterable[IndexSegment]) -> Iterator[dict[str, Sequence]]:
    """Insert each segment's keys into `db`, with positions that count across segments, and yield its variants."""
    offset = 0
    for segment in segments:
        db.from_arrow(segment.stems).project(f"key, spelling + {offset}").insert_into("stems")
        db.from_arrow(segment.trigrams).project(f"key, spelling + {offset}").insert_into("trigrams")
        db.from_arrow(segment.prefixes).insert_into("prefixes")
        db.from_arrow(segment.frequencies).insert_into("frequencies")
        offset += len(segment.variants["row"])
        yield segment.variants
