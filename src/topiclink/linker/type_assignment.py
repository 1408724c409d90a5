"""Assigns each mention its type."""

import numpy as np

from topiclink.kb.schema import WIKI_TYPES, EntityFlag
from topiclink.linker.selection import LinkBatch, RankedCandidates

_MIN_PROBABILITY = 0.005  # The types of less probable candidates are not read.


def assign_types(links: LinkBatch) -> list[str | None]:
    """Return the type of each mention's entity. For NIL, or a wiki entity without a type, it is predicted."""
    kb = links.ranked.mentions.passages.kb
    linked_indices = [index for index, row in enumerate(links.rows) if row is not None]
    linked_rows = np.array([links.rows[index] for index in linked_indices], np.int64)
    custom_mask = (kb.columns.take(linked_rows, "flags")[0] & EntityFlag.WIKI.value == 0).tolist()
    entity_types = {
        index: type_name
        for index, type_name, is_custom in zip(
            linked_indices, kb.types.get_names(linked_rows), custom_mask, strict=True
        )
        if type_name or is_custom
    }
    if len(entity_types) == len(links.rows):
        return list(entity_types.values())
    predictions = _compute_type_probabilities(links.ranked).argmax(1).tolist()
    return [entity_types.get(index, WIKI_TYPES[prediction]) for index, prediction in enumerate(predictions)]


def _compute_type_probabilities(ranked: RankedCandidates) -> np.ndarray:
    """Return the shape (mention_count, type_count): a mixture of the candidates' types and, for NIL, the text's."""
    table = ranked.unfiltered
    pair_probabilities = table.scores * table.multiplicities
    (pair_indices,) = ((pair_probabilities > _MIN_PROBABILITY) & table.is_calibrated[table.mention_indices]).nonzero()
    mention_indices = table.mention_indices[pair_indices]
    weights = pair_probabilities[pair_indices]
    nil_probabilities = 1 - np.bincount(mention_indices, weights, len(ranked.candidate_lists))

    probabilities = ranked.mentions.types.probabilities * ranked.label_likelihoods
    probabilities *= (nil_probabilities / probabilities.sum(1))[:, None]
    entity_types = ranked.mentions.passages.kb.types.probabilities(table.rows[pair_indices])
    np.add.at(probabilities, mention_indices, entity_types * weights[:, None])
    return ranked.mentions.types.pool_over_coreferences(probabilities)
