"""The `text` stage: the engine's full-text index of the entities. For a server, the artifact has only its name.

Edits reach the index through the stage in `edited_text_index`, since an engine cannot read an overlay.
"""

from itertools import chain
from typing import Any

import numpy as np

from topiclink.arrays import get_positions_in_groups, split_groups
from topiclink.engines.backends import create_backend
from topiclink.engines.protocol import EntityDocument
from topiclink.errors import EngineError
from topiclink.indexer.job import Job
from topiclink.indexer.stage import Stage
from topiclink.kb.artifact_types import EDITED_TEXT, EXPLICIT_TOPICS, TABLES, TEXT, TOPICS, TYPES, IndexMetadata
from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag
from topiclink.progress import log
from topiclink.storage.generations import Artifact

# An anchor text is indexed only if it is among this many most frequent names of its entity. Rare ones are often wrong.
_MAX_ANCHOR_RANK = 200
# The names that are always indexed: titles, redirects, labels and custom names, but not generated acronyms.
_CURATED_NAME_FLAGS = sum(AliasFlag) - AliasFlag.ACRONYM - AliasFlag.WIKI


def build_text_index(job: Job, *, engine: dict[str, Any]) -> IndexMetadata:
    documents = chain.from_iterable(job.map_row_batches(create_entity_documents, "Indexing names"))
    return IndexMetadata(**create_backend(engine).create_index(job.output_directory, documents))


def has_index(artifact: Artifact) -> bool:
    """Return whether the engine still has the index that `artifact` refers to."""
    return create_backend(TEXT.get_metadata(artifact).engine).has_index(artifact)


STAGE = Stage(
    artifact_type=TEXT,
    version=2,
    inputs=(TABLES, TYPES, EXPLICIT_TOPICS, TOPICS),
    setting_names=("engine",),
    is_usable=has_index,
    message="Indexing names",
    build=build_text_index,
)


def create_entity_documents(kb: KB, rows: np.ndarray) -> list[EntityDocument]:
    row_indices, names, counts, flags = kb.names.find(rows, "text", "count", "flags")
    is_frequent_anchor = (counts > 0) & (get_positions_in_groups(row_indices) < _MAX_ANCHOR_RANK)
    keep_mask = (flags & _CURATED_NAME_FLAGS > 0) | is_frequent_anchor
    aliases = map(np.ndarray.tolist, split_groups(names[keep_mask], row_indices[keep_mask], len(rows)))
    row_indices, prefixes = kb.topics.find(rows, "prefix")
    topics = map(np.ndarray.tolist, split_groups(prefixes.astype(str), row_indices, len(rows)))
    ids, titles, descriptions, link_counts = kb.columns.take(rows, "id", "title", "description", "links")
    type_names = kb.types.get_names(rows)
    columns = (rows.tolist(), ids, titles, aliases, descriptions, link_counts.tolist(), topics, type_names)
    return list(map(EntityDocument.from_entity_fields, *columns))


def publish_index(kb: KB) -> None:
    """Tell the engine which index belongs to the committed generation."""
    create_backend(kb.engine_settings).publish_index(kb.text_index)


def release_index(artifact: Artifact) -> bool:
    """Drop the engine's index if the unused `artifact` refers to one. Return whether the artifact may be deleted."""
    try:
        if artifact.path.name.startswith((f"{TEXT.name}-", f"{EDITED_TEXT.name}-")):
            create_backend(TEXT.get_metadata(artifact).engine).drop_index(artifact)
    except EngineError as error:
        log.warning("An old index stays on its server until the next change to the KB: %s", error)
        return False
    return True
