"""The `model` stage: a Dewey classifier trained on the articles with an explicit topic, unless the user gave one."""

from collections.abc import Container, Iterator, Mapping

from topiclink.indexer.job import Job
from topiclink.indexer.packs.compaction import pack_unchanged
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.topics import read_page_divisions
from topiclink.kb.artifact_types import EXPLICIT_TOPICS, SOURCE, TABLES, TOPIC_MODEL, USER_MODEL, CountMetadata
from topiclink.kb.shards import list_shards, read_parquet
from topiclink.notation import format_range
from topiclink.progress import log
from topiclink.records import LabelledRecord

_MIN_ARTICLES = 10
_MAX_ARTICLES = 200_000
# The classifier is trained on this many of an article's first characters.
_LEAD_CHARACTERS = 2000


def build_topic_model(job: Job, excluded_page_keys: Container[int] = ()) -> CountMetadata:
    """Train on the labelled articles, except `excluded_page_keys`. With too few of them, the artifact has no model."""
    from topiclink.ddc.model.training import train_classifier

    page_keys, prefixes = read_page_divisions(job.kb)
    # The keys are hashes, so the lowest are a random sample.
    prefixes_by_key = dict(zip(page_keys[:_MAX_ARTICLES].tolist(), prefixes.astype(str).tolist(), strict=False))
    if len(prefixes_by_key) < _MIN_ARTICLES or len(set(prefixes_by_key.values())) < 2:
        return CountMetadata(0)
    log.info("Training the Dewey classifier")
    records = _read_training_records(job, prefixes_by_key, excluded_page_keys)
    train_classifier(records, job.output_directory / "model", language=job.kb.language)
    return CountMetadata(len(prefixes_by_key))


STAGE = Stage(
    artifact_type=TOPIC_MODEL,
    version=1,
    inputs=(TABLES, SOURCE, EXPLICIT_TOPICS),
    is_enabled=lambda generation, settings: settings.guess_topics and USER_MODEL not in generation,
    build=build_topic_model,
    compact=pack_unchanged,
)


def _read_training_records(
    job: Job, prefixes_by_key: Mapping[int, str], excluded_page_keys: Container[int]
) -> Iterator[LabelledRecord]:
    for shard in list_shards(job.generation, "pages"):
        for page in read_parquet(shard, "key", "title", "text", filters=[("kind", "=", "article")]):
            prefix = prefixes_by_key.get(page["key"])
            if prefix and page["key"] not in excluded_page_keys:
                yield LabelledRecord(page["text"][:_LEAD_CHARACTERS], (format_range(prefix),), title=page["title"])
