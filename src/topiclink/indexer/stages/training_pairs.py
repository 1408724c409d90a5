"""The `training-pairs` stage: the pairs that train the vectors, if they differ from those of the `pairs` stage.

These are the user's pairs, or else the pages' sentences together with their neighbouring sentences.
"""

from topiclink.errors import InputError
from topiclink.indexer.job import Job
from topiclink.indexer.settings import Settings
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.pairs import PAIR_SCHEMA, build_pairs, list_pair_files, write_sentence_counts
from topiclink.kb.artifact_types import SOURCE, TABLES, TRAINING_PAIRS, USER_PAIRS, CountMetadata
from topiclink.kb.shards import read_parquet, write_parquet
from topiclink.progress import log
from topiclink.storage.generations import Generation


def build_training_pairs(job: Job, *, neighbours: int) -> CountMetadata:
    return _resolve_user_pairs(job) if USER_PAIRS in job.generation else build_pairs(job, neighbours=neighbours)


def _is_enabled(generation: Generation, settings: Settings) -> bool:
    return settings.vectors is not None and (USER_PAIRS in generation or bool(settings.neighbours))


STAGE = Stage(
    artifact_type=TRAINING_PAIRS,
    version=1,
    inputs=(TABLES, SOURCE, USER_PAIRS),
    setting_names=("neighbours",),
    is_enabled=_is_enabled,
    message="Choosing sentences",
    build=build_training_pairs,
)


def _resolve_user_pairs(job: Job) -> CountMetadata:
    """Write the user's pairs with rows in place of ids."""
    unresolved_count = 0
    for file in list_pair_files(job.generation[USER_PAIRS]):
        pairs = read_parquet(file, "id", "sentence")
        rows = job.kb.resolve([pair["id"] for pair in pairs])
        unresolved_count += rows.count(None)
        resolved_pairs = [{"rows": [row], **pair} for row, pair in zip(rows, pairs, strict=True) if row is not None]
        write_parquet(job.output_directory / file.name, PAIR_SCHEMA, resolved_pairs)
    metadata = write_sentence_counts(job)
    if not metadata.count:
        raise InputError("None of the given pairs starts with the id of a built entity. Write id<TAB>sentence.")
    if unresolved_count:
        log.warning("Left out %d pairs whose id is no built entity.", unresolved_count)
    return metadata
