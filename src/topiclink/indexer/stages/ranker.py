"""The `ranker` stage: fine-tunes the ranker on the held-out pages and the user's gold."""

from topiclink.indexer.ingest.gold import GOLD_FILE
from topiclink.indexer.job import Job
from topiclink.indexer.packs.compaction import pack_unchanged
from topiclink.indexer.settings import Settings
from topiclink.indexer.stage import Stage
from topiclink.kb.artifact_types import (
    CONTEXT_EMBEDDINGS,
    EDITED_TEXT,
    EXPLICIT_TOPICS,
    GOLD,
    MENTION_DETECTOR,
    NEIGHBOURS,
    OVERLAY,
    PHRASES,
    PROFILES,
    RANKER,
    SOURCE,
    TABLES,
    TEXT,
    TOPICS,
    TYPES,
    TYPOS,
    VECTORS,
    CountMetadata,
)
from topiclink.kb.kb import KB
from topiclink.kb.pages import read_held_out_pages, read_pages
from topiclink.linker.scoring.ranker_weights import RANKER_FILE
from topiclink.storage.generations import Generation
from topiclink.training.ranker import fine_tune_ranker


def build_ranker(job: Job) -> CountMetadata:
    gold_pages = read_pages(job.generation[GOLD].path / GOLD_FILE) if GOLD in job.generation else []
    weights, mention_count = fine_tune_ranker(job.kb, read_held_out_pages(job.kb), gold_pages, job.resources)
    weights.save(job.output_directory / RANKER_FILE)
    return CountMetadata(mention_count)


def _is_enabled(generation: Generation, settings: Settings) -> bool:
    return generation.get_metadata(TABLES).held_out > 0 or (GOLD in generation and KB(generation).has_links)


STAGE = Stage(
    artifact_type=RANKER,
    version=2,
    inputs=(TABLES, SOURCE, PHRASES, TYPOS, PROFILES, CONTEXT_EMBEDDINGS, MENTION_DETECTOR, GOLD),
    # Both engines give the same candidates, and an edit is too small a change to train again.
    untracked_inputs=(VECTORS, NEIGHBOURS, TYPES, EXPLICIT_TOPICS, TOPICS, TEXT, OVERLAY, EDITED_TEXT),
    is_enabled=_is_enabled,
    message="Training the ranker",
    build=build_ranker,
    compact=pack_unchanged,
)
