"""The `edited-text` stage: for each overlay, a cheap copy of the previous text index with that overlay applied."""

from topiclink.engines.backends import create_backend
from topiclink.indexer.job import Job
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.text_index import create_entity_documents, has_index
from topiclink.kb.artifact_types import (
    EDITED_TEXT,
    EXPLICIT_TOPICS,
    OVERLAY,
    TABLES,
    TEXT,
    TOPICS,
    TYPES,
    IndexMetadata,
)


def build_edited_text_index(job: Job) -> IndexMetadata:
    kb = job.kb
    (overlay,) = kb.overlays
    documents = create_entity_documents(kb, overlay.rows)
    hidden_rows = overlay["hidden"]["key"].tolist()
    backend = create_backend(kb.engine_settings)
    return IndexMetadata(**backend.derive_index(kb.text_index, job.output_directory, documents, hidden_rows))


STAGE = Stage(
    artifact_type=EDITED_TEXT,
    version=2,
    inputs=(TABLES, TYPES, EXPLICIT_TOPICS, TOPICS, TEXT, EDITED_TEXT),
    for_each=OVERLAY,
    is_usable=has_index,
    build=build_edited_text_index,
)
