"""One generation of a KB, read through memory maps."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from topiclink.engines.backends import create_backend
from topiclink.engines.protocol import Engine
from topiclink.errors import InputError
from topiclink.filters import EntityFilter, FilterValues
from topiclink.formats.wiki.site import Site
from topiclink.kb import artifact_types
from topiclink.kb.language_stats.stats import LanguageStats, load_language_stats
from topiclink.kb.name_variants import NameVariantIndex
from topiclink.kb.neighbours import NeighbourIndex
from topiclink.kb.overlay import KeyTableView, Overlay, RowTableView, find_ids, get_newest_values
from topiclink.kb.schema import ORIGINS, EntityFlag, IdKind
from topiclink.kb.types import EntityTypes
from topiclink.kb.vectors import NGRAM_EMBEDDING, Embedding, TrainedEmbedding
from topiclink.notation import Topic, TopicFilter, format_decimal_prefix, get_topic_label, load_topic_labels
from topiclink.records import Entity, EntityRecord
from topiclink.storage.generations import Artifact, ArtifactType, Generation, open_generation, read_current_name
from topiclink.storage.tables import Table
from topiclink.text.hashing import hash_text, to_key_array

_MAX_CACHED_ENTITIES = 50_000


class AliasHits(NamedTuple):
    """The entities that have some aliases. All arrays have the shape (hit_count,).

    Attributes:
        group_indices: The index of the alias, ascending.
        rows: The entity.
        counts: How often the alias links to it.
        lower: How many of those links are in lower case.
        upper: How many of them are in capitals.
        flags: `AliasFlag` bits.
    """

    group_indices: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    flags: np.ndarray


class KB:
    """An entity is addressed by its row. Artifacts open on first use, and every look-up takes a batch."""

    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.overlays = [Overlay(artifact.path) for artifact in generation.get_all(artifact_types.OVERLAY)]
        self._tables: dict[tuple[str, str], Table] = {}
        self._entity_cache: dict[int, Entity] = {}

    @classmethod
    def open(cls, path: Path | str, generation: str | None = None) -> "KB":
        """Open the current generation of the KB in `path`, or that with the name `generation`."""
        locked_generation = open_generation(Path(path).resolve(), generation)
        locked_generation.verify()
        return cls(locked_generation)

    def is_current(self) -> bool:
        """Whether this is still the KB's current generation."""
        return read_current_name(self.generation.root) == self.generation.name

    def truncate_overlays(self, count: int) -> "KB":
        """Return this KB with only its first `count` overlays."""
        generation = self.generation.copy()
        generation.drop(artifact_types.OVERLAY, keep=count)
        return KB(generation)

    def get_table(self, artifact_type: ArtifactType, name: str) -> Table:
        """Return a base table, without overlays."""
        if (artifact_type.name, name) not in self._tables:
            self._tables[artifact_type.name, name] = Table(self.generation[artifact_type].path / name)
        return self._tables[artifact_type.name, name]

    @cached_property
    def metadata(self) -> artifact_types.TableMetadata:
        return self.generation.get_metadata(artifact_types.TABLES)

    @cached_property
    def overlay_metadata(self) -> artifact_types.OverlayMetadata:
        """The row counts including all overlays."""
        if self.overlays:
            return self.generation.get_metadata(artifact_types.OVERLAY)
        return artifact_types.OverlayMetadata(
            self.metadata.entities, self.generation.get_metadata(artifact_types.NAME_VARIANTS).count
        )

    @cached_property
    def phrase_metadata(self) -> artifact_types.PhraseMetadata:
        return self.generation.get_metadata(artifact_types.PHRASES)

    @property
    def language(self) -> str:
        return self.metadata.language

    @property
    def public_columns(self) -> Sequence[str]:
        """The case-folded names of the extra columns that HTTP responses and packs may contain."""
        return self.generation.settings.get("public_columns", ())

    @cached_property
    def language_stats(self) -> LanguageStats:
        return load_language_stats(self.language)

    @cached_property
    def site(self) -> Site | None:
        return Site(**self.metadata.site) if self.metadata.site else None

    @property
    def has_links(self) -> bool:
        """Whether it was built from a wiki or from linked documents, and not from entity files alone."""
        return self.metadata.articles > 0 or self.metadata.links > 0

    @cached_property
    def model_path(self) -> Path | None:
        """The directory of the KB's Dewey classifier, if it has one."""
        artifacts = (
            *self.generation.get_all(artifact_types.USER_MODEL),
            *self.generation.get_all(artifact_types.TOPIC_MODEL),
        )
        return next(filter(Path.is_dir, (artifact.path / "model" for artifact in artifacts)), None)

    def _open_row_view(self, artifact_type: ArtifactType, name: str) -> RowTableView:
        return RowTableView(name, self.get_table(artifact_type, name), self.overlays)

    def _open_key_view(self, artifact_type: ArtifactType, name: str, row_column: str) -> KeyTableView:
        return KeyTableView(name, self.get_table(artifact_type, name), self.overlays, row_column)

    @cached_property
    def columns(self) -> RowTableView:
        """The table of entities, with columns such as `id`, `title`, `description` and `links`."""
        return self._open_row_view(artifact_types.TABLES, "entities")

    @cached_property
    def profiles(self) -> RowTableView:
        return self._open_row_view(artifact_types.PROFILES, "profiles")

    @cached_property
    def vectors(self) -> RowTableView:
        """The table of each entity's `vector`, and the number of `sentences` that it was trained on."""
        return self._open_row_view(self._vectors_artifact_type, "vectors")

    @cached_property
    def context_embeddings(self) -> RowTableView:
        return self._open_row_view(artifact_types.CONTEXT_EMBEDDINGS, "cued")

    @cached_property
    def aliases(self) -> KeyTableView:
        return self._open_key_view(artifact_types.TABLES, "aliases", "row")

    def find_aliases(self, keys: np.ndarray, limit: int | None = None) -> AliasHits:
        """Return up to `limit` entities for each alias key: custom entities first, and then the most linked."""
        return AliasHits(*self.aliases.find(keys, "row", "count", "lower", "upper", "flags", limit=limit))

    @cached_property
    def typos(self) -> KeyTableView:
        return self._open_key_view(artifact_types.TYPOS, "typos", "row")

    @cached_property
    def name_variants(self) -> NameVariantIndex:
        """The variants of custom entities, without the aliases that come from gold."""
        layers = [Overlay(self.generation[artifact_types.NAME_VARIANTS].path), *self.overlays]
        return NameVariantIndex(
            [(layer, self.overlays[depth:]) for depth, layer in enumerate(layers)], self.overlay_metadata.own
        )

    @cached_property
    def names(self) -> KeyTableView:
        return self._open_key_view(artifact_types.TABLES, "names", "key")

    @cached_property
    def topics(self) -> KeyTableView:
        return self._open_key_view(
            artifact_types.TOPICS if artifact_types.TOPICS in self.generation else artifact_types.EXPLICIT_TOPICS,
            "topics",
            "key",
        )

    @cached_property
    def types(self) -> EntityTypes:
        if artifact_types.TYPES not in self.generation:
            return EntityTypes(None, [])
        count_tables = [self.get_table(artifact_types.TYPES, "tally"), *(overlay["tally"] for overlay in self.overlays)]
        return EntityTypes(self._open_row_view(artifact_types.TYPES, "types"), count_tables)

    @property
    def text_index(self) -> Artifact:
        """The newest text index, which includes any edits."""
        return self.generation[
            artifact_types.EDITED_TEXT if artifact_types.EDITED_TEXT in self.generation else artifact_types.TEXT
        ]

    @property
    def engine_settings(self) -> dict[str, Any]:
        return artifact_types.TEXT.get_metadata(self.text_index).engine

    @cached_property
    def engine(self) -> Engine:
        return create_backend(self.engine_settings).open_index(self.text_index)

    @cached_property
    def has_vectors(self) -> bool:
        return artifact_types.VECTORS in self.generation

    @property
    def _vectors_artifact_type(self) -> ArtifactType[artifact_types.VectorMetadata]:
        if not self.has_vectors:
            raise InputError(
                f"The KB has no vectors. Add them with `topiclink train vectors --kb {self.generation.root}`."
            )
        return artifact_types.VECTORS

    @cached_property
    def embedding(self) -> Embedding:
        metadata = self.generation.get_metadata(self._vectors_artifact_type)
        word_directory = self.generation[artifact_types.VECTORS].path / "words"
        return TrainedEmbedding(word_directory, metadata.settings) if metadata.trained else NGRAM_EMBEDDING

    @cached_property
    def neighbour_index(self) -> NeighbourIndex:
        dimensions = NGRAM_EMBEDDING.dimensions + self.embedding.dimensions + 1
        return NeighbourIndex(
            self.generation[artifact_types.NEIGHBOURS].path, dimensions, self.overlays, self.matches_filter
        )

    def is_alias_prefix(self, keys: np.ndarray) -> np.ndarray:
        """Return which phrase `keys` may be the start of a longer alias."""
        is_prefix = self.get_table(artifact_types.TABLES, "prefixes").contains(keys)
        for overlay in self.overlays:
            is_prefix |= overlay["prefixes"].contains(keys)
        return is_prefix

    def get_alias_stats(self, keys: np.ndarray) -> list[np.ndarray]:
        """Return the link count and the `AliasFlag` bits of each phrase key. Both are 0 if it is no alias."""
        base_table = self.get_table(artifact_types.TABLES, "dictionary")
        return get_newest_values("dictionary", base_table, self.overlays, keys, "links", "flags")

    def get_phrase_counts(self, keys: np.ndarray) -> list[np.ndarray]:
        """Return, for each word or alias key, its page count and its counts as a common and as a proper noun."""
        return self.get_table(artifact_types.PHRASES, "phrases").get(keys, "pages", "common", "proper")

    def get_word_weights(self, keys: np.ndarray) -> np.ndarray:
        """Return a squared IDF: 0 for a word that is on every page, up to 1 for one on a page in a thousand."""
        (page_counts,) = self.get_table(artifact_types.PHRASES, "phrases").get(keys, "pages")
        total_pages = self.phrase_metadata.pages
        idf = np.log((total_pages + 2) / (page_counts + 1.0))
        return np.minimum(idf / math.log(min(total_pages + 2, 1000)), 1) ** 2

    def lookup(self, names: Sequence[str], kinds: Sequence[IdKind] = tuple(IdKind)) -> list[list[int]]:
        """Return the rows of each id, title or redirect in `names`. Only a custom entity's name can have several."""
        matches = self._find_rows(names, kinds)
        unmatched_indices = [index for index, rows in enumerate(matches) if not rows]
        if self.site and unmatched_indices:
            titles = [self.site.normalize_title(names[index]) for index in unmatched_indices]
            for index, rows in zip(unmatched_indices, self._find_rows(titles, {*kinds} & {IdKind.TITLE}), strict=True):
                matches[index] = rows
        return matches

    def _find_rows(self, names: Sequence[str], kinds: Collection[IdKind]) -> list[list[int]]:
        """Return the rows of each name, for the lowest of `kinds` that it matches."""
        keys = to_key_array(map(hash_text, names))
        id_matches = find_ids(self.get_table(artifact_types.TABLES, "ids"), self.overlays, keys)
        order_by_kind_and_row = np.lexsort(id_matches[1:])
        lowest_kinds: list[int | None] = [None] * len(names)
        matches: list[list[int]] = [[] for _ in names]
        for index, row, kind in np.array(id_matches).T[order_by_kind_and_row].tolist():
            if kind in kinds and lowest_kinds[index] in (None, kind) and row not in matches[index][-1:]:
                lowest_kinds[index] = kind
                matches[index].append(row)
        return matches

    def resolve(self, names: Sequence[str], kinds: Sequence[IdKind] = tuple(IdKind)) -> list[int | None]:
        """Return the row of each id, title or redirect in `names`, or None if it names no entity or several."""
        return [rows[0] if len(rows) == 1 else None for rows in self.lookup(names, kinds)]

    def get_live_rows(self) -> np.ndarray:
        """Return the sorted rows of all entities that have not been removed."""
        is_live = np.ones(self.overlay_metadata.rows, bool)
        for overlay in self.overlays:
            is_live[overlay["hidden"]["key"]] = False
            is_live[overlay.rows] = True
        return np.flatnonzero(is_live)

    def get_records(self, rows: Sequence[int] | np.ndarray) -> list[EntityRecord | None]:
        """Return the record of each custom entity as the user gave it, and None for a wiki's entity."""
        (stored_records,) = self.columns.take(np.asarray(rows, np.int64), "record")
        return [EntityRecord.from_json(stored) if stored else None for stored in stored_records]

    def parse_filter(self, topic: FilterValues = None, type: FilterValues = None) -> EntityFilter | None:
        """`EntityFilter.parse`, but a type that no entity has raises an `InputError`."""
        entity_filter = EntityFilter.parse(topic, type)
        if entity_filter:
            self.types.check_known(entity_filter.types)
        return entity_filter

    def matches_filter(self, rows: np.ndarray, entity_filter: EntityFilter | None) -> np.ndarray:
        """Return which of `rows` match `entity_filter`. All match None."""
        mask = np.ones(len(rows), bool)
        if entity_filter and entity_filter.types:
            mask &= self.types.has_any_type(rows, entity_filter.types)
        if entity_filter and entity_filter.topics:
            mask &= self._matches_topics(rows, entity_filter.topics)
        return mask

    def _matches_topics(self, rows: np.ndarray, topic_filter: TopicFilter) -> np.ndarray:
        row_indices, prefixes = self.topics.find(rows, "prefix")
        distinct_prefixes, inverse = np.unique(prefixes, return_inverse=True)
        is_accepted = np.array([topic_filter.accepts(prefix.decode()) for prefix in distinct_prefixes], bool)
        return np.bincount(row_indices[is_accepted[inverse]], minlength=len(rows)) > 0

    def entities(self, rows: Sequence[int] | np.ndarray) -> list[Entity]:
        """Return the entity of each of `rows`, with its id, title, description, type and topics."""
        rows = np.asarray(rows, np.int64).tolist()
        if len(self._entity_cache) > _MAX_CACHED_ENTITIES:
            self._entity_cache = {}
        cache = self._entity_cache  # Another thread may replace the attribute.
        uncached_rows = [row for row in dict.fromkeys(rows) if row not in cache]
        if uncached_rows:
            cache.update(zip(uncached_rows, self._read_entities(np.array(uncached_rows)), strict=True))
        return [cache[row] for row in rows]

    def _read_entities(self, rows: np.ndarray) -> list[Entity]:
        columns = map(np.ndarray.tolist, self.columns.take(rows, "id", "title", "url", "description", "flags"))
        entity_fields = zip(*columns, self._read_topics(rows), self.types.get_names(rows), strict=True)
        return [
            Entity(id_, title, url or self._get_wiki_url(title, flags), description, tuple(topics.values()), type_)
            for id_, title, url, description, flags, topics, type_ in entity_fields
        ]

    def _read_topics(self, rows: np.ndarray) -> list[dict[str, Topic]]:
        """Return each entity's topics by prefix. Its numbers within one section make one topic."""
        topics_by_entity: list[dict[str, Topic]] = [{} for _ in rows]
        labels = load_topic_labels(self.language)
        columns = self.topics.find(rows, "prefix", "score", "origin")
        for index, digits, score, origin in zip(*(column.tolist() for column in columns), strict=True):
            topics = topics_by_entity[index]
            prefix = digits[:3].decode()
            numbers = topics[prefix].numbers if prefix in topics else ()
            if digits[3:]:
                numbers += (format_decimal_prefix(digits.decode()),)
            topics[prefix] = Topic(prefix, round(score, 4), ORIGINS[origin], get_topic_label(prefix, labels), numbers)
        return topics_by_entity

    def _get_wiki_url(self, title: str, flags: int) -> str | None:
        return (self.site.build_url(title) or None) if self.site and flags & EntityFlag.WIKI else None

    def get_categories(self, rows: Sequence[int] | np.ndarray) -> list[list[str]]:
        (category_lines,) = self.columns.take(np.asarray(rows, np.int64), "categories")
        return [lines.splitlines() for lines in category_lines]
