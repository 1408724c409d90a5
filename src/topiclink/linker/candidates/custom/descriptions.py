"""The descriptions, life dates and types of custom entities, as arrays."""

from typing import NamedTuple

import numpy as np

from topiclink.arrays import get_positions_in_groups, normalize_vectors
from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.records import EntityRecord
from topiclink.text.hashing import hash_name, hash_word, to_key_array
from topiclink.text.stemming import get_stem_hash_step
from topiclink.text.titles import (
    parse_life_years,
    remove_life_dates,
    remove_qualifier,
    split_qualifier,
    to_direct_order,
)
from topiclink.text.words import split_words

_MAX_KEPT_WORDS = 16
_MAX_READ_WORDS = 80
_MAX_READ_CHARACTERS = 2000
_MAX_DATE_OFFSET = 40  # Life dates in a description must end within this many characters.


class Descriptions(NamedTuple):
    """The highest-weighted words of each entity's qualifier and description, padded with weights of 0.

    Shapes, with n entities: `stems` and `weights` (n, 16), `vectors` (n, 16, dimensions), their normalised weighted
    sum `mean_vectors` (n, dimensions), `years` (n, 2), `types` (n, type_count) and `name_keys` (n,). `years` are the
    life years, with 0 for an unknown one. `name_keys` are the hashes of the names as running text writes them.
    """

    records: list[EntityRecord]
    stems: np.ndarray
    weights: np.ndarray
    vectors: np.ndarray
    mean_vectors: np.ndarray
    years: np.ndarray
    types: np.ndarray
    name_keys: np.ndarray


def load_descriptions(kb: KB, language_stats: LanguageStats, rows: np.ndarray) -> Descriptions:
    """Read `rows` (n,). A wiki entity, to which a user's gold may give an alias, is treated like a custom one."""
    records = [
        record or EntityRecord(id_, title, description=description)
        for record, id_, title, description in zip(
            kb.get_records(rows), *kb.columns.take(rows, "id", "title", "description"), strict=True
        )
    ]
    stems, weights, vectors = _select_top_words(records, language_stats, kb.language)
    life_years = (
        parse_life_years(record.name) or parse_life_years(record.description[:_MAX_DATE_OFFSET]) for record in records
    )
    return Descriptions(
        records=records,
        stems=stems,
        weights=weights,
        vectors=vectors,
        mean_vectors=normalize_vectors(np.einsum("ij,ijk->ik", weights, vectors)),
        years=np.array([(*years, 0, 0)[:2] for years in life_years], np.int32).reshape(-1, 2),
        types=kb.types.probabilities(rows),
        name_keys=to_key_array(hash_name(_get_prose_name(record)) for record in records),
    )


def _select_top_words(
    records: list[EntityRecord], language_stats: LanguageStats, language: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `stems`, `weights` and `vectors` of `Descriptions`."""
    word_lists = [_extract_description_words(record) for record in records]
    words = [word for word_list in word_lists for word in word_list]
    word_keys = to_key_array(map(hash_word, words))
    stems = to_key_array(get_stem_hash_step(word, language)[0] for word in words)
    weights = language_stats.get_word_weights(language_stats.get_word_usage(word_keys, words).total)
    record_indices = np.repeat(np.arange(len(records)), list(map(len, word_lists)))
    order = np.lexsort((-weights, record_indices))
    ranks = get_positions_in_groups(record_indices)
    is_kept = ranks < _MAX_KEPT_WORDS
    # Unused slots get the index of the padding, which is appended to each array below.
    word_indices = np.full((len(records), _MAX_KEPT_WORDS), len(words))
    word_indices[record_indices[is_kept], ranks[is_kept]] = order[is_kept]
    return (
        np.append(stems, np.uint64(0))[word_indices],
        np.append(weights, np.float32(0))[word_indices],
        language_stats.get_word_vectors(np.append(word_keys, np.uint64(0)))[word_indices],
    )


def _get_prose_name(record: EntityRecord) -> str:
    name = remove_qualifier(remove_life_dates(record.name))
    return (record.is_person and to_direct_order(name)) or name


def _extract_description_words(record: EntityRecord) -> list[str]:
    """Return the distinct words, except those of the name itself, which every mention would match."""
    name, qualifier = split_qualifier(record.name.replace("<", "(").replace(">", ")"))
    # Text after a comma describes the entity, as in `Paris, Texas`, unless it is a person's first name.
    name_suffix = ""
    if not record.is_person or name.count(",") >= 2:
        name, _, name_suffix = name.partition(", ")
    name_words = set(map(str.lower, split_words(name)))
    words = split_words(f"{qualifier} {name_suffix} {record.description[:_MAX_READ_CHARACTERS]}")[:_MAX_READ_WORDS]
    return list({word.lower(): word for word in words if word.lower() not in name_words}.values())
