"""The `stated-topics` stage: the Dewey numbers that follow from labels, or by rules from an entity's texts.

A known number takes precedence over the rules, and an entity gets no number if the rules are not confident. An overlay
has one table for this stage and the `topics` stage, which `topics.update_topics` writes.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq

from topiclink.ddc.rules.word_rules import infer_topic_by_rules
from topiclink.indexer.ingest.labels import Labels, load_labels
from topiclink.indexer.job import Job
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.packs.table_merging import TableMerger
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.tables.stage import ENTITY_DETAILS_FILE
from topiclink.kb import schema
from topiclink.kb.artifact_types import EXPLICIT_TOPICS, LABELS, SOURCE, TABLES, TopicMetadata
from topiclink.kb.kb import KB
from topiclink.kb.schema import ORIGINS
from topiclink.kb.shards import list_shards, read_parquet
from topiclink.storage.generations import Generation
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import write_table

# An inferred topic needs at least this fraction of the votes.
MIN_VOTE_FRACTION = 0.5
# The prefix and the score of an entity for which the rules give no topic.
NO_VOTE = ("", 0.0)


class TopicAssignment(NamedTuple):
    """One Dewey prefix of the entity in `row`. `origin` is one of `ORIGINS`."""

    row: int
    prefix: str
    score: float
    origin: str


def build_explicit_topics(job: Job, *, guess_topics: bool) -> TopicMetadata:
    """Assign the known topics and, with `guess_topics`, those that titles, descriptions and categories imply."""
    kb = job.kb
    known_topics = read_known_topics(kb, job.generation[TABLES].path, load_labels(job.generation))
    prefixes = np.zeros(kb.metadata.entities, "U3")
    scores = np.zeros(kb.metadata.entities, np.float32)
    if guess_topics:
        vote_batches = job.map_row_batches(vote_by_rules, "Reading categories")
        for rows, votes in zip(job.row_batches, vote_batches, strict=True):
            prefixes[rows], scores[rows] = zip(*votes, strict=True)
        _propagate_over_categories(job, known_topics, prefixes, scores)
    batches = (
        assign_explicit_topics(kb, rows, known_topics, zip(prefixes[rows], scores[rows], strict=True))
        for rows in job.row_batches
    )
    return write_topics(job.output_directory / "topics", batches)


def compact_explicit_topics(job: CompactionJob) -> PackedArtifact:
    job.merge_table("topics", TableMerger.merge_by_entity, row_column="key")
    return job.to_packed_artifact()


STAGE = Stage(
    artifact_type=EXPLICIT_TOPICS,
    version=2,
    inputs=(TABLES, SOURCE, LABELS),
    setting_names=("guess_topics",),
    message="Assigning topics",
    build=build_explicit_topics,
    compact=compact_explicit_topics,
)


def write_topics(table_directory: Path, batches: Iterable[Sequence[TopicAssignment]]) -> TopicMetadata:
    """Write assignments that are sorted by row, and return the number of entities of each origin."""
    entity_counts: Counter[str] = Counter()

    def to_columns(assignments: Sequence[TopicAssignment]) -> dict[str, Any]:
        rows, prefixes, scores, origins = zip(*assignments, strict=True)
        origins_by_row = dict(zip(rows, origins, strict=True))
        entity_counts.update(origins_by_row.values())
        return {"key": rows, "prefix": prefixes, "score": scores, "origin": list(map(ORIGINS.index, origins))}

    write_table(table_directory, schema.TOPICS, map(to_columns, filter(None, batches)))
    return TopicMetadata(*(entity_counts[origin] for origin in ORIGINS))


def assign_explicit_topics(
    kb: KB, rows: np.ndarray, known_topics: Mapping[int, Sequence[str]], votes: Iterable[tuple[str, float]]
) -> list[TopicAssignment]:
    """Return each row's known topics, or else its vote. `votes` has a prefix and a score for each of `rows`."""
    assignments = []
    for row, categories, (prefix, score) in zip(rows.tolist(), kb.get_categories(rows), votes, strict=True):
        if row in known_topics:
            assignments += [TopicAssignment(row, known_prefix, 1, "known") for known_prefix in known_topics[row]]
        elif prefix:
            assignments.append(TopicAssignment(row, prefix, score, "categories" if categories else "predicted"))
    return assignments


def read_known_topics(kb: KB, tables_directory: Path, labels: Labels) -> dict[int, Sequence[str]]:
    """Return Dewey prefixes by row, from `labels` and from the records and Wikidata items in `tables_directory`."""
    labelled_rows = zip(kb.resolve(list(labels)), labels.values(), strict=True)
    topics_by_row = {row: topics for row, topics in labelled_rows if row is not None}
    details = pq.ParquetFile(tables_directory / ENTITY_DETAILS_FILE)
    for batch in details.iter_batches(columns=["row", "topics", "gnd"]):
        for row, topics, gnd_ids in zip(*batch.to_pydict().values(), strict=True):
            if topics or gnd_ids:
                all_topics = chain(topics, topics_by_row.get(row, ()), *(labels.get(gnd_id, ()) for gnd_id in gnd_ids))
                topics_by_row[row] = list(dict.fromkeys(all_topics))
    return {row: topics for row, topics in topics_by_row.items() if topics}


def vote_by_rules(kb: KB, rows: np.ndarray) -> list[tuple[str, float]]:
    """Return a Dewey prefix and its score for each of `rows`, or `NO_VOTE` if the word rules are not confident."""
    titles, descriptions = kb.columns.take(rows, "title", "description")
    votes = map(partial(infer_topic_by_rules, language=kb.language), titles, descriptions, kb.get_categories(rows))
    return [vote if vote and vote[1] >= MIN_VOTE_FRACTION else NO_VOTE for vote in votes]


def _propagate_over_categories(
    job: Job, known_topics: Mapping[int, Sequence[str]], prefixes: np.ndarray, scores: np.ndarray
) -> None:
    """Give an entity without a two-digit prefix the topic of the other members of its categories.

    `prefixes` and `scores` have the shape (entity_count,), and are changed in place.
    """
    from topiclink.ddc.corpus.category_graph import CategoryGraph
    from topiclink.ddc.rules.category_topics import infer_topics_from_categories

    entity_categories = (categories for rows in job.row_batches for categories in job.kb.get_categories(rows))
    seed_topics = (
        known_topics.get(row) or ([prefix] if len(prefix) > 1 else []) for row, prefix in enumerate(prefixes.tolist())
    )
    graph = CategoryGraph.build(_read_category_edges(job.generation))
    for row, vote in enumerate(infer_topics_from_categories(graph, entity_categories, seed_topics, job.kb.language)):
        if vote and len(prefixes[row]) < 2 and vote[0].startswith(prefixes[row]):
            prefixes[row], scores[row] = vote


def _read_category_edges(generation: Generation) -> Iterator[tuple[str, str]]:
    """Yield (category, parent) from the SQL tables and from the category pages."""
    for shard in list_shards(generation, "subcategories"):
        yield from ((link["category"], link["parent"]) for link in read_parquet(shard, "category", "parent"))
    for shard in list_shards(generation, "pages"):
        for page in read_parquet(shard, "title", "categories", filters=[("kind", "=", "category")]):
            yield from ((page["title"], parent) for parent in page["categories"])
