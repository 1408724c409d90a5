"""Reduce a wiki's entities to what a user's entity file has: a name, a few aliases and a short description."""

import re
from collections import Counter
from collections.abc import Sequence
from random import Random

import numpy as np

from topiclink.indexer.stages.profiles import SAMPLES_FILE, read_entity_texts
from topiclink.kb.artifact_types import PROFILES
from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag
from topiclink.records import EntityRecord
from topiclink.text.hashing import hash_name, hash_word, to_key_array
from topiclink.text.titles import remove_qualifier
from topiclink.text.words import split_words

# The start of an English or French first sentence, up to its definition: "Paris is the ".
_DEFINITION_PREFIX = re.compile(r".*?\b(?:is|was|are|were|est|était|sont|fut) (?:(?:an?|the|une?|les?|la) |l')?")
_DEFINITION_WORD_COUNTS = (3, 5, 8, 12, 25)
_KEYWORD = re.compile(r"\b[a-zà-ÿ]{4,}\b")
# An entity's keywords come from the sentences that link to it, and from the descriptions of their pages.
_MAX_LINKING_SENTENCES = 6
_MAX_LINKING_PAGES = 2
_MAX_ALIASES = 30
_MIN_ALIAS_PRIOR = 0.6  # The fraction of an alias's links that must point to the entity.
_ENTITY_BATCH_SIZE = 20_000


def reduce_entities(kb: KB, rows: np.ndarray, rng: Random) -> tuple[dict[str, EntityRecord], set[str]]:
    """Convert the entities at `rows`, of shape (entity_count,), to records whose id is the row as a string.

    Returns:
        The records by id, without those whose title has no words, and the ids that have a description in the wiki.
    """
    ids = list(map(str, rows.tolist()))
    titles, descriptions = kb.columns.take(rows, "title", "description")
    aliases = _read_aliases(kb, rows)
    keywords = _extract_keywords(kb, rows)
    type_names = kb.types.get_names(rows)
    records = {}
    for index, entity_id in enumerate(ids):
        if split_words(titles[index]):
            description, has_type = _sample_description(descriptions[index], keywords[index], rng)
            type_name = (type_names[index] or "") if has_type else ""
            records[entity_id] = EntityRecord(
                entity_id, titles[index], tuple(aliases[index]), description, type=type_name
            )
    described_ids = {entity_id for entity_id, description in zip(ids, descriptions, strict=True) if description}
    return records, described_ids


def _sample_description(wiki_description: str, keywords: list[str], rng: Random) -> tuple[str, bool]:
    """Return a short description, and whether the record states its type. A definition already implies the type."""
    if definition := _extract_definition(wiki_description, rng):
        return definition, False
    description = " ".join(keywords[: rng.randint(2, 8)])
    has_type = bool(keywords) and rng.random() < 0.7
    return description, has_type


def _extract_definition(description: str, rng: Random) -> str:
    """Return the first words after "is a" in `description`, or an empty string if it has no such phrase."""
    description = re.sub(r"\([^()]*\)", "", description)
    prefix = _DEFINITION_PREFIX.match(description)
    if not prefix:
        return ""
    words = description[prefix.end() :].split()
    return " ".join(words[: rng.choice(_DEFINITION_WORD_COUNTS)])


def _read_aliases(kb: KB, rows: np.ndarray) -> list[list[str]]:
    """Return, for each of `rows`, its labels and the names that mostly link to it, without the forms of its title."""
    entity_indices, names, link_counts, flags = kb.names.find(rows, "text", "count", "flags", limit=_MAX_ALIASES)
    total_link_counts = kb.get_alias_stats(to_key_array(map(hash_name, names)))[0]
    is_dominant = link_counts > _MIN_ALIAS_PRIOR * total_link_counts
    is_label = flags & AliasFlag.LABEL > 0
    is_title = flags & (AliasFlag.TITLE | AliasFlag.BASE) > 0
    keep_mask = (is_dominant | is_label) & ~is_title
    aliases: list[list[str]] = [[] for _ in rows]
    for entity_index, name in zip(entity_indices[keep_mask].tolist(), names[keep_mask], strict=True):
        if len(name) > 1 and name[-1].isalnum():
            aliases[entity_index].append(name)
    return aliases


def _extract_keywords(kb: KB, rows: np.ndarray) -> list[list[str]]:
    """Return, for each of `rows`, the words of the sentences that link to it, with the highest score first.

    They substitute for a description, since most entities of a partial dump have no page.
    """
    samples_path = kb.generation[PROFILES].path / SAMPLES_FILE
    keywords = []
    for batch in np.array_split(rows, len(rows) // _ENTITY_BATCH_SIZE + 1):
        entities = read_entity_texts(kb, samples_path, batch)
        word_counts = []
        for entity in entities:
            context = " ".join(entity.sentences[:_MAX_LINKING_SENTENCES] + entity.sources[:_MAX_LINKING_PAGES])
            word_counts.append(Counter(_KEYWORD.findall(context)))
        weights = _compute_keyword_weights(kb, list({word for counts in word_counts for word in counts}))
        for entity, counts in zip(entities, word_counts, strict=True):
            name = remove_qualifier(entity.title).lower()
            scores = {word: count * weights[word] for word, count in counts.items() if word not in name}
            keywords.append(sorted(scores, key=scores.__getitem__, reverse=True))
    return keywords


def _compute_keyword_weights(kb: KB, words: Sequence[str]) -> dict[str, float]:
    """Favour words of medium frequency: those of a description are informative, but not rare."""
    totals = kb.language_stats.get_word_usage(to_key_array(map(hash_word, words)), words).total
    weights = kb.language_stats.get_word_weights(totals) * np.log(3 + totals)
    return dict(zip(words, weights.tolist(), strict=True))
