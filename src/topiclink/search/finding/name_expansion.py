"""Query expansion: the aliases of a name in a query, which match the documents where its entity was not linked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag
from topiclink.records import Entity
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.words import split_words

_MAX_ALIASES_PER_ENTITY = 10
# An alias's prior is the fraction of its links that point to the entity. Aliases below this are not used.
_MIN_ALIAS_PRIOR = 0.05
# The other entities of an alias with a lower prior count as homonyms.
_UNAMBIGUOUS_PRIOR = 0.9
# A title counts as this many links.
_TITLE_LINK_COUNT = 0.5
# Only this many words of a name are combined into subphrases.
_MAX_NAME_WORDS = 8
_MAX_HOMONYMS_PER_PHRASE = 2


@dataclass(frozen=True, slots=True)
class NameExpansion:
    """The expansion of one name.

    Attributes:
        aliases: For each alias, the probability that it refers to the same entity as the name.
        homonym_ids: Other entities that the aliases or the name's subphrases often refer to, such as the president for
            `JFK airport`.
    """

    aliases: dict[str, float] = field(default_factory=dict)
    homonym_ids: tuple[str, ...] = ()


def expand_name(kb: KB, name: str, entity_probabilities: Mapping[Entity, float]) -> NameExpansion:
    """Expand `name`, which refers to each entity in `entity_probabilities` with that probability."""
    entity_rows = np.array(kb.resolve([entity.id for entity in entity_probabilities]), np.int64)
    # These have one item for each pair of an entity and an alias.
    entity_indices, aliases, link_counts, flags = kb.names.find(
        entity_rows, "text", "count", "flags", limit=_MAX_ALIASES_PER_ENTITY
    )
    total_link_counts = kb.get_alias_stats(to_key_array(map(hash_name, aliases)))[0]
    is_title = flags & AliasFlag.BASE > 0
    priors = (link_counts + _TITLE_LINK_COUNT * is_title) / (total_link_counts + 1)
    probabilities = priors * np.array(list(entity_probabilities.values()))[entity_indices]
    # In ascending order, so that an alias of several entities ends up with its highest probability.
    selected_indices = sorted(np.flatnonzero(priors >= _MIN_ALIAS_PRIOR), key=probabilities.__getitem__)
    ambiguous_phrases = _list_subphrases(name)
    ambiguous_phrases += [aliases[index] for index in selected_indices if priors[index] < _UNAMBIGUOUS_PRIOR]
    phrase_hits = kb.find_aliases(to_key_array(map(hash_name, ambiguous_phrases)), _MAX_HOMONYMS_PER_PHRASE)
    homonyms = kb.entities(np.setdiff1d(phrase_hits.rows, entity_rows))
    return NameExpansion(
        aliases={aliases[index]: float(probabilities[index]) for index in selected_indices},
        homonym_ids=tuple(entity.id for entity in homonyms),
    )


def _list_subphrases(name: str) -> list[str]:
    """Return the word n-grams of `name` that are shorter than it."""
    words = split_words(name)[:_MAX_NAME_WORDS]
    spans = combinations(range(len(words) + 1), 2)
    return [" ".join(words[start:end]) for start, end in spans if end - start < len(words)]
