"""The `spotter` stage: fine-tunes mention detection on the held-out pages."""

from topiclink.indexer.job import Job
from topiclink.indexer.packs.compaction import pack_unchanged
from topiclink.indexer.stage import Stage
from topiclink.kb.artifact_types import MENTION_DETECTOR, PHRASES, SOURCE, TABLES, CountMetadata
from topiclink.kb.pages import read_held_out_pages
from topiclink.linker.detection.detector import DETECTOR_FILE
from topiclink.training.detector import fine_tune_detector


def build_mention_detector(job: Job) -> CountMetadata:
    model, word_count = fine_tune_detector(job.kb, read_held_out_pages(job.kb), job.resources)
    model.save(job.output_directory / DETECTOR_FILE)
    return CountMetadata(word_count)


STAGE = Stage(
    artifact_type=MENTION_DETECTOR,
    version=1,
    inputs=(TABLES, SOURCE, PHRASES),
    is_enabled=lambda generation, settings: generation.get_metadata(TABLES).held_out > 0,
    message="Training the spotter",
    build=build_mention_detector,
    compact=pack_unchanged,
)
