"""The interface of a text engine: BM25 search over entity names, which returns the entities' rows in the KB."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from topiclink.filters import EntityFilter, normalize_type_name
from topiclink.storage.generations import Artifact
from topiclink.text.words import normalize_name

# The `url` in the settings of a KB that uses no server.
EMBEDDED = "embedded"
# Added to the BM25 score if the query equals one of an entity's aliases, or its title.
EXACT_ALIAS_BOOST = 10.0
EXACT_TITLE_BOOST = 10.0
# The start of the index names on a server.
DEFAULT_PREFIX = "topiclink"
# Longer names are truncated, so that both engines accept a whole name as one term.
_MAX_NAME_WORDS = 32
_MAX_NAME_CHARACTERS = 250


def normalize_indexed_name(name: str) -> str:
    """Return `name` as the engines index and search it: normalized and truncated."""
    normalized_name = normalize_name(name)
    if len(normalized_name) <= 2 * _MAX_NAME_WORDS:  # Too short to exceed either limit.
        return normalized_name
    return " ".join(normalized_name[:_MAX_NAME_CHARACTERS].split()[:_MAX_NAME_WORDS])


@dataclass(frozen=True, slots=True)
class Query:
    """A search for entities by name.

    Attributes:
        text: The name.
        match: "all" and "any" say how many of the words must match. They score by BM25, with a boost for an exact alias
            or title. "prefix" matches the titles that start with `text`, with a constant score.
        limit: The maximum number of hits.
        weight_by_popularity: Whether to multiply each score by log2(2 + popularity).
    """

    text: str
    match: Literal["all", "any", "prefix"] = "all"
    limit: int = 10
    weight_by_popularity: bool = False


class EntityDocument(NamedTuple):
    """An entity as an engine indexes it. `aliases` are distinct after normalization. `topics` are Dewey prefixes."""

    row: int
    id: str
    title: str
    aliases: list[str]
    description: str
    popularity: int
    topics: list[str]
    type: str | None
    normalized_title: str
    normalized_aliases: list[str]

    @classmethod
    def from_entity_fields(
        cls, row: int, id: str, title: str, aliases: list[str], *other_fields: Any
    ) -> "EntityDocument":
        """Create a document and normalize its names. `other_fields` are the fields from `description` to `type`.

        Worker processes call this, so that the single process that writes the index does not have to normalize.
        """
        normalized_title = normalize_indexed_name(title)
        normalized_aliases = [
            normalized_title if alias == title else normalize_indexed_name(alias) for alias in aliases
        ]
        return cls._make((row, id, title, aliases, *other_fields, normalized_title, normalized_aliases))

    @property
    def type_terms(self) -> list[str]:
        """The normalized type, or an empty list if the entity has none."""
        return [normalize_type_name(self.type)] if self.type else []

    @property
    def topic_levels(self) -> list[str]:
        """Every non-empty prefix of every topic: its class, division, section and longer numbers."""
        return sorted({topic[:level] for topic in self.topics for level in range(1, len(topic) + 1)})


@dataclass(frozen=True, slots=True)
class Hits:
    """Entity rows and their scores, in descending order of score. Ties are broken by the lower row."""

    rows: Sequence[int]
    scores: Sequence[float]


class Engine(Protocol):
    """An open index."""

    def search(self, queries: Sequence[Query], entity_filter: EntityFilter | None = None) -> list[Hits]:
        """Return the hits of each query. `entity_filter` is applied before the limit, and changes no score."""


class Backend(Protocol):
    """Manages indices. An index is immutable once it is built, and its artifact's metadata says where it is."""

    def create_index(self, directory: Path, documents: Iterable[EntityDocument]) -> dict[str, Any]:
        """Index `documents`, which are sorted by row, and return the metadata of the artifact in `directory`."""

    def derive_index(
        self, base: Artifact, directory: Path, documents: Sequence[EntityDocument], removed_rows: Sequence[int]
    ) -> dict[str, Any]:
        """Clone the index of `base`, add or replace `documents`, delete `removed_rows`, and return the metadata."""

    def has_index(self, artifact: Artifact) -> bool:
        """Return whether the index of `artifact` still exists."""

    def open_index(self, artifact: Artifact) -> Engine:
        """Open the index of `artifact` for searching."""

    def publish_index(self, artifact: Artifact) -> None:
        """Called when the index has become the KB's current one."""

    def drop_index(self, artifact: Artifact) -> None:
        """Called when no reader of this KB needs the index any more."""
