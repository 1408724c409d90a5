"""The `topics` stage: the explicit Dewey numbers, completed by votes of the linking pages and by the classifier."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from topiclink.ddc.model.classifier import Classifier
from topiclink.indexer.ingest.labels import load_labels
from topiclink.indexer.job import Job, UpdateJob
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.packs.table_merging import TableMerger
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.explicit_topics import (
    MIN_VOTE_FRACTION,
    NO_VOTE,
    TopicAssignment,
    assign_explicit_topics,
    read_known_topics,
    vote_by_rules,
    write_topics,
)
from topiclink.indexer.stages.profiles import SAMPLES_FILE, read_entity_texts
from topiclink.indexer.stages.tables.stage import ENTITY_DETAILS_FILE
from topiclink.kb.artifact_types import (
    EXPLICIT_TOPICS,
    PROFILES,
    TABLES,
    TOPIC_MODEL,
    TOPICS,
    USER_MODEL,
    TopicMetadata,
)
from topiclink.kb.kb import KB
from topiclink.kb.schema import ORIGINS, EntityFlag
from topiclink.storage.pack_file import PackedArtifact
from topiclink.storage.tables import Table, write_table

# The classifier reads an entity's title, its description and this many of its sentences.
_CLASSIFIED_SENTENCE_COUNT = 5
# A Dewey division is a two-digit prefix.
_DIVISION_COUNT = 100

_AssignmentsByRow = dict[int, list[TopicAssignment]]


def build_topics(job: Job) -> TopicMetadata:
    page_keys, divisions = read_page_divisions(job.kb)
    # The workers read the divisions from this table. Its 32-bit keys are those of the table `inlinks`.
    pages_directory = job.output_directory / "pages"
    columns = {"key": page_keys >> np.uint64(32), "division": divisions}
    write_table(pages_directory, {"key": "<u4", "division": "S2"}, [columns])
    batches = job.map_row_batches(partial(_predict_topics, pages_directory), "Predicting topics")
    return write_topics(job.output_directory / "topics", batches)


def update_topics(job: UpdateJob) -> None:
    """Write the explicit and the predicted topics of the edited entities. This also covers `explicit_topics`."""
    labels = load_labels(job.generation)
    names = (name for record in job.records.values() for name in (record.id, record.name, *record.former_ids))
    relevant_labels = {name: labels[name] for name in names if name in labels}
    known_topics = read_known_topics(job.kb, job.output_directory, relevant_labels)
    batches = (_assign_edited_topics(job, rows, known_topics) for rows in job.row_batches)
    write_topics(job.output_directory / "topics", batches)


def compact_topics(job: CompactionJob) -> PackedArtifact:
    job.merge_table("topics", TableMerger.merge_by_entity, row_column="key")
    job.merge_table("pages", TableMerger.merge_by_hash, from_running_text=True)
    return job.to_packed_artifact()


STAGE = Stage(
    artifact_type=TOPICS,
    version=1,
    inputs=(TABLES, PROFILES, EXPLICIT_TOPICS, USER_MODEL, TOPIC_MODEL),
    is_enabled=lambda generation, settings: settings.guess_topics,
    message="Predicting topics",
    build=build_topics,
    update=update_topics,
    compact=compact_topics,
)


def read_page_divisions(kb: KB) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending keys of the articles whose first topic has two digits or more, and that topic's prefix.

    Both arrays have the shape (article_count,). A prefix is cut to three digits.
    """
    details = pq.read_table(kb.generation[TABLES].path / ENTITY_DETAILS_FILE, columns=["row", "key"])
    articles = details.drop_null().sort_by("key")
    article_indices, prefixes = kb.topics.find(articles["row"].to_numpy(), "prefix", limit=1)
    has_division = np.char.str_len(prefixes) > 1
    return articles["key"].to_numpy()[article_indices[has_division]], prefixes[has_division].astype("S3")


def _predict_topics(pages_directory: Path, kb: KB, rows: np.ndarray) -> list[TopicAssignment]:
    assignments = _group_by_row(rows, _read_assignments(kb, rows))
    for vote in _vote_by_inlinks(kb, Table(pages_directory), rows):
        explicit = assignments[vote.row]
        # The vote fills a gap, or refines a one-digit class that the rules have inferred.
        if not explicit or (explicit[0].origin != "known" and explicit[0].prefix == vote.prefix[0]):
            assignments[vote.row] = [vote]
    return _complete_with_classifier(kb, assignments)


def _assign_edited_topics(
    job: UpdateJob, rows: np.ndarray, known_topics: Mapping[int, Sequence[str]]
) -> list[TopicAssignment]:
    kb = job.kb
    votes = vote_by_rules(kb, rows) if job.guess_topics else [NO_VOTE] * len(rows)
    assignments = _group_by_row(rows, assign_explicit_topics(kb, rows, known_topics, votes))
    # An updated entity of the wiki keeps its previous topics, unless it now has known ones.
    is_wiki_entity = kb.columns.take(rows, "flags")[0] & EntityFlag.WIKI > 0
    inheriting_rows = rows[is_wiki_entity & ~np.isin(rows, list(known_topics))]
    previous_assignments = _group_by_row(inheriting_rows, _read_assignments(job.base_kb, inheriting_rows))
    assignments |= {row: previous for row, previous in previous_assignments.items() if previous}
    return _complete_with_classifier(kb, assignments)


def _read_assignments(kb: KB, rows: np.ndarray) -> Iterator[TopicAssignment]:
    _, *columns = kb.topics.find(rows, "key", "prefix", "score", "origin")
    for row, prefix, score, origin in zip(*(column.tolist() for column in columns), strict=True):
        yield TopicAssignment(row, prefix.decode(), score, ORIGINS[origin])


def _group_by_row(rows: np.ndarray, assignments: Iterable[TopicAssignment]) -> _AssignmentsByRow:
    groups: _AssignmentsByRow = {row: [] for row in rows.tolist()}
    for assignment in assignments:
        groups[assignment.row].append(assignment)
    return groups


def _vote_by_inlinks(kb: KB, page_divisions: Table, rows: np.ndarray) -> Iterator[TopicAssignment]:
    """Yield the majority division of the pages that link to an entity, if there is a clear one."""
    inlinks = kb.get_table(TABLES, "inlinks")
    row_indices, inlink_positions = inlinks.find(rows)
    voting_inlinks, page_positions = page_divisions.locate(inlinks["page"][inlink_positions])
    votes = np.zeros((len(rows), _DIVISION_COUNT))
    np.add.at(votes, (row_indices[voting_inlinks], page_divisions["division"][page_positions].astype(int)), 1)
    scores = votes.max(1) / (votes.sum(1) + 1)
    for index in np.flatnonzero(scores >= MIN_VOTE_FRACTION):
        yield TopicAssignment(int(rows[index]), f"{votes[index].argmax():02}", scores[index], "predicted")


def _complete_with_classifier(kb: KB, assignments: _AssignmentsByRow) -> list[TopicAssignment]:
    """Fill the empty lists of `assignments` by the KB's classifier, if it has one, and return them all as one list."""
    unassigned_rows = [row for row, topics in assignments.items() if not topics]
    if kb.model_path and unassigned_rows:
        samples_path = kb.generation[PROFILES].path / SAMPLES_FILE
        texts = [
            f"{entity.title}\n{entity.description} {' '.join(entity.sentences[:_CLASSIFIED_SENTENCE_COUNT])}"
            for entity in read_entity_texts(kb, samples_path, np.array(unassigned_rows, np.int64))
        ]
        for row, topics in zip(unassigned_rows, Classifier.open(kb.model_path).classify_many(texts), strict=True):
            assignments[row] = [TopicAssignment(row, topic.prefix, topic.score, "predicted") for topic in topics]
    return list(chain.from_iterable(assignments.values()))
