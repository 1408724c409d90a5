"""Coherence of a candidate with the probable entities of the text's other names.

Features have the shape (pair_count,).
"""

from itertools import chain

import numpy as np

from topiclink.arrays import compute_group_max, get_run_start_mask, normalize_vectors, sort_with_order, sum_groups
from topiclink.kb.artifact_types import TABLES
from topiclink.kb.context_embeddings import ASPECTS, ContextAspect
from topiclink.linker.candidates.wiki.mention_groups import MentionGroups
from topiclink.linker.candidates.wiki.source import WikiCandidates
from topiclink.ml.mlp import Features

# The maximum, mean and sum of the support from the pages that link to the candidate.
PAGE_FEATURES = ("best_shared_pages", "mean_shared_pages", "total_shared_pages")
# `..._of_others` compares the candidate with all other names of the text, `..._of_neighbours` with adjacent mentions.
SIMILARITY_FEATURES = tuple(f"{aspect.name}_of_{others}" for aspect in ASPECTS for others in ("others", "neighbours"))
_MIN_VOTING_PROBABILITY = 0.05
_NEIGHBOUR_OFFSETS = np.array([[-2], [-1], [1], [2]])


def extract_shared_page_features(candidates: WikiCandidates) -> Features:
    """Weight each page that links to a candidate by the text's other probable entities that it links to."""
    entities, entity_indices = candidates.text_entities
    entity_count = len(entities.rows)
    inlinks = candidates.kb.get_table(TABLES, "inlinks")
    # Shape (link_count,): the target of each link as an index into `entities`, and its index in `inlinks`.
    link_targets, link_indices = inlinks.find(entities.rows)
    inlink_counts = np.bincount(link_targets, minlength=entity_count)
    pages, order = sort_with_order(inlinks["page"][link_indices])
    link_targets = link_targets[order]
    link_indices = link_indices[order]
    # `entities` are ordered by text, so the links with the same page and text are now contiguous.
    page_text_ids = (get_run_start_mask(pages) | get_run_start_mask(entities.group_indices[link_targets])).cumsum()

    # An entity votes for each page that links to it. Its vote is smaller the more such pages there are.
    entity_probabilities = compute_group_max(candidates.top_probabilities, entity_indices, entity_count)
    voting_probabilities = np.where(entity_probabilities >= _MIN_VOTING_PROBABILITY, entity_probabilities, 0)
    votes = (voting_probabilities * 2 / np.log(7 + inlink_counts))[link_targets]
    # The support of a link is the sum of the other entities' votes for its page.
    support = np.bincount(page_text_ids, votes)[page_text_ids] - votes
    (supported_links,) = (support > 0).nonzero()
    link_targets = link_targets[supported_links]
    support = support[supported_links] * inlinks["weight"][link_indices[supported_links]]

    max_support = compute_group_max(support, link_targets, entity_count)
    total_support = np.bincount(link_targets, support, entity_count)
    mean_support = total_support / np.maximum(inlink_counts, 1)
    pair_entity_indices = entity_indices[candidates.top_indices]
    return {
        name: np.log1p(values)[pair_entity_indices]
        for name, values in zip(PAGE_FEATURES, (max_support, mean_support, total_support), strict=True)
    }


def extract_similarity_features(candidates: WikiCandidates, vectors: dict[ContextAspect, np.ndarray]) -> Features:
    """Compare a candidate's kind and topic vectors with those of the text's other names and adjacent mentions.

    `vectors` have the shape (top_count, dimensions).
    """
    group_indices = candidates.top.pairs.group_indices
    text_indices = candidates.groups.text_indices
    top_indices = candidates.top_indices
    # Shape (top_count, aspect_count, dimensions).
    unit_vectors = normalize_vectors(np.array([vectors[aspect] for aspect in ASPECTS]).swapaxes(0, 1))
    probabilities = candidates.top_probabilities[:, None, None].astype(np.float32)

    # Shape (group_count, aspect_count, dimensions): each name's expected vector, and the sum for the other names.
    group_vectors = sum_groups(unit_vectors * probabilities, np.bincount(group_indices, minlength=len(text_indices)))
    other_vectors = sum_groups(group_vectors, np.bincount(text_indices)).take(text_indices, 0) - group_vectors
    other_vectors /= np.sqrt(np.vecdot(other_vectors, other_vectors) + 1)[..., None]

    # Shape (mention_count, aspect_count, dimensions).
    neighbour_groups, proximities = _find_neighbours(candidates.groups)
    neighbour_vectors = np.einsum("ij,ijkl->jkl", proximities, group_vectors.take(neighbour_groups, 0))

    # Shape (pair_count, aspect_count).
    other_similarities = np.vecdot(unit_vectors, other_vectors.take(group_indices, 0)).take(top_indices, 0)
    neighbour_similarities = np.vecdot(
        unit_vectors.take(top_indices, 0), neighbour_vectors.take(candidates.mention_indices, 0)
    )
    columns = chain.from_iterable(zip(other_similarities.T, neighbour_similarities.T, strict=True))
    return dict(zip(SIMILARITY_FEATURES, columns, strict=True))


def _find_neighbours(mention_groups: MentionGroups) -> tuple[np.ndarray, np.ndarray]:
    """Return the groups of the surrounding mentions and their proximities, both of shape (4, mention_count).

    The proximity is 1 for an adjacent mention, and 0 for one in another text or of the same name.
    """
    group_indices = mention_groups.group_indices
    text_indices = mention_groups.mentions.text_indices
    starts, ends = mention_groups.mentions.tokens
    unwrapped_indices = np.arange(len(group_indices)) + _NEIGHBOUR_OFFSETS
    neighbour_indices = unwrapped_indices % len(group_indices)
    neighbour_groups = group_indices[neighbour_indices]
    token_distances = np.maximum(np.maximum(starts[neighbour_indices] - ends, starts - ends[neighbour_indices]), 0)
    is_other_name = (
        (neighbour_indices == unwrapped_indices)
        & (text_indices[neighbour_indices] == text_indices)
        & (neighbour_groups != group_indices)
    )
    return neighbour_groups, (is_other_name * 2 / (2 + token_distances)).astype(np.float32)
