"""The artifacts that a KB can have, and the metadata of each. `indexer/stages` builds them.

The names of the types and the metadata's fields are stored, so they cannot change without a migration.
"""

from dataclasses import dataclass, field
from typing import Any

from topiclink.errors import InputError
from topiclink.storage.generations import ArtifactType, Generation


@dataclass(frozen=True)
class EmptyMetadata:
    pass


@dataclass(frozen=True)
class CountMetadata:
    count: int


@dataclass(frozen=True)
class SourceMetadata:
    """`site` holds the fields of the wiki's `Site`, if the KB has a wiki."""

    name: str
    kind: str
    language: str
    site: dict[str, Any] | None


@dataclass(frozen=True)
class TableMetadata:
    language: str
    site: dict[str, Any] | None
    complete: bool
    entities: int
    aliases: int
    links: int
    articles: int
    held_out: int


@dataclass(frozen=True)
class PhraseMetadata:
    pages: int
    words: int


@dataclass(frozen=True)
class VectorMetadata:
    """`settings` are those of `VectorSettings`. Vectors that are not `trained` are character n-gram hashes."""

    dimensions: int
    trained: bool
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TopicMetadata:
    """How many entities have a topic of each origin."""

    known: int
    categories: int
    predicted: int


@dataclass(frozen=True)
class TypeMetadata:
    """`stated` counts the types that rules gave. `right` is the held-out accuracy of the KB's model, if it has one."""

    stated: int = 0
    right: float | None = None


@dataclass(frozen=True)
class IndexMetadata:
    """The settings of the engine that holds a text index, with the index's name if that is a server."""

    engine: dict[str, Any]


@dataclass(frozen=True)
class OverlayMetadata:
    """Totals including lower layers: `rows` counts all rows ever used, and `own` the custom entities."""

    rows: int
    own: int


SOURCE = ArtifactType("source", SourceMetadata, is_series=True)
EDITS = ArtifactType("edits", CountMetadata, is_series=True)
LABELS = ArtifactType("labels", CountMetadata)
GOLD = ArtifactType("gold", CountMetadata)
USER_PAIRS = ArtifactType("given-pairs", EmptyMetadata)
USER_MODEL = ArtifactType("given-model", EmptyMetadata)
CORRECTIONS = ArtifactType("corrections", CountMetadata)
# These come from the user, and cannot be rebuilt.
USER_PROVIDED = (EDITS, CORRECTIONS, LABELS, GOLD, USER_PAIRS, USER_MODEL)

TABLES = ArtifactType("tables", TableMetadata)
PHRASES = ArtifactType("phrases", PhraseMetadata)
TYPOS = ArtifactType("typos", EmptyMetadata)
NAME_VARIANTS = ArtifactType("spellings", CountMetadata)
PAIRS = ArtifactType("pairs", CountMetadata)
PROFILES = ArtifactType("profiles", EmptyMetadata)
TRAINING_PAIRS = ArtifactType("training-pairs", CountMetadata)
VECTORS = ArtifactType("vectors", VectorMetadata)
NEIGHBOURS = ArtifactType("neighbours", CountMetadata)
EXPLICIT_TOPICS = ArtifactType("stated-topics", TopicMetadata)
TOPIC_MODEL = ArtifactType("model", CountMetadata)
TOPICS = ArtifactType("topics", TopicMetadata)
TYPES = ArtifactType("types", TypeMetadata)
TEXT = ArtifactType("text", IndexMetadata)
OVERLAY = ArtifactType("overlay", OverlayMetadata, is_series=True)
EDITED_TEXT = ArtifactType("edited-text", IndexMetadata, is_series=True)
GOLD_NAMES = ArtifactType("gold-names", CountMetadata)
GOLD_ALIASES = ArtifactType("taught", CountMetadata)
CONTEXT_EMBEDDINGS = ArtifactType("cues", CountMetadata)
MENTION_DETECTOR = ArtifactType("spotter", CountMetadata)
RANKER = ArtifactType("ranker", CountMetadata)
CUSTOM_SCORER = ArtifactType("own-ranker", CountMetadata)


def is_unpacked(generation: Generation) -> bool:
    """Whether the KB came from a pack, and so has the derived artifacts but not the sources."""
    return TABLES in generation and SOURCE not in generation


def make_missing_sources_error(generation: Generation, purpose: str) -> InputError:
    return InputError(
        f"The KB in {generation.root} came from a pack, and lacks the sources {purpose}. Nothing was changed. "
        "It can be linked with, edited, moved and served. Do this in the KB that was packed, and pack that again."
    )
