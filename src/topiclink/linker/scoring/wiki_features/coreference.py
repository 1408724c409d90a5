"""Whether the text probably names a candidate in other ways too, such as by a long form of this name."""

import numpy as np

from topiclink.arrays import compute_group_max, get_run_start_mask
from topiclink.linker.candidates.wiki.retrieval import GroupedRows
from topiclink.linker.candidates.wiki.short_forms import Shortening, compute_person_scores
from topiclink.linker.candidates.wiki.source import WikiCandidates
from topiclink.ml.mlp import Features

_SHORTENINGS = {shortening.name.lower(): shortening for shortening in Shortening}
COREFERENCE_FEATURES = (
    *(f"{part}_{label}" for part in ("long_forms", "inherited") for label in _SHORTENINGS), "surname",
    "after_long_form", "inherited_first_named", "other_names", "other_mentions", "recency",
)  # fmt: skip


def extract_coreference_features(candidates: WikiCandidates) -> Features:
    """Return `COREFERENCE_FEATURES`, each of shape (pair_count,)."""
    probabilities = candidates.top_probabilities
    _, entity_indices = candidates.text_entities

    def sum_over_other_names(values: np.ndarray) -> np.ndarray:
        """Sum `values` (top_count,) over the other top candidates with the same text and entity."""
        return np.bincount(entity_indices, values)[entity_indices] - values

    expected_mention_counts = probabilities * candidates.groups.sizes[candidates.top.pairs.group_indices]
    # The expected numbers of other names of the entity in the text, and of their mentions.
    top_features = {
        "other_names": np.minimum(sum_over_other_names(probabilities), 1.5),
        "other_mentions": np.log1p(sum_over_other_names(expected_mention_counts)),
    }
    features = dict.fromkeys(COREFERENCE_FEATURES, np.zeros(len(candidates), np.float32))
    if len(candidates.short_forms.long_groups):
        top_features |= _extract_inherited_features(candidates)
        features |= _extract_long_form_features(candidates)
    features |= {name: values[candidates.top_indices] for name, values in top_features.items()}
    features["recency"] = _compute_recency(candidates)
    return features


def _extract_long_form_features(candidates: WikiCandidates) -> Features:
    """Return features (pair_count,) of the long forms that the mention's name has in its text."""
    mention_groups = candidates.groups
    short_groups, long_groups, shortenings = candidates.short_forms
    group_count = len(mention_groups.names)
    pair_groups = mention_groups.group_indices[candidates.mention_indices]
    # The number of long forms of each kind.
    features = {
        f"long_forms_{label}": np.sqrt(np.bincount(short_groups, shortenings == shortening, group_count))[pair_groups]
        for label, shortening in _SHORTENINGS.items()
    }
    # Whether the name is the end of a long form that resembles a person's full name.
    surname_scores = compute_person_scores(mention_groups)[long_groups] * (shortenings == Shortening.LAST)
    features["surname"] = compute_group_max(surname_scores, short_groups, group_count)[pair_groups]

    first_long_mentions = np.full(group_count, len(mention_groups.group_indices))
    np.minimum.at(first_long_mentions, short_groups, mention_groups.first_mentions[long_groups])
    features["after_long_form"] = first_long_mentions[pair_groups] < candidates.mention_indices
    return features


def _extract_inherited_features(candidates: WikiCandidates) -> Features:
    """Return each top candidate's maximum probability under the long forms of its name, of shape (top_count,).

    There is a feature for each `Shortening`, and `inherited_first_named` for the earliest long form.
    """
    pairs = candidates.top.pairs
    forms = candidates.short_forms
    # Each top candidate of a long form, and the same entity among the top candidates of the short form, or -1.
    form_indices, long_top_indices = pairs.find_members(forms.long_groups)
    short_top_indices = pairs.find_indices(GroupedRows(forms.short_groups[form_indices], pairs.rows[long_top_indices]))
    is_shared = short_top_indices >= 0
    form_indices = form_indices[is_shared]
    short_top_indices = short_top_indices[is_shared]
    probabilities = candidates.top_probabilities[long_top_indices[is_shared]]

    form_masks = {label: forms.shortening == shortening for label, shortening in _SHORTENINGS.items()}
    form_masks["first_named"] = get_run_start_mask(forms.short_groups)
    return {
        f"inherited_{label}": compute_group_max(probabilities * mask[form_indices], short_top_indices, len(pairs.rows))
        for label, mask in form_masks.items()
    }


def _compute_recency(candidates: WikiCandidates) -> np.ndarray:
    """Return a score (pair_count,) that decays with the distance from the entity's last probable multiword mention.

    It is 0 if the text has no such mention before this one.
    """
    spans = candidates.mentions.tokens.take(candidates.mention_indices)
    entity_indices = candidates.text_entities[1][candidates.top_indices]
    # The keys sort by entity, and then by token index. -1 is a sentinel.
    keys = entity_indices << 32 | spans.starts
    is_antecedent = (candidates.top_probabilities[candidates.top_indices] > 0.5) & (spans.ends - spans.starts > 1)
    antecedent_keys = np.append(-1, np.sort(keys[is_antecedent]))
    previous_keys = antecedent_keys[np.searchsorted(antecedent_keys, keys) - 1]
    has_antecedent = previous_keys >> 32 == entity_indices
    token_distances = np.maximum(keys - previous_keys, 1)
    return has_antecedent / np.log2(1 + token_distances**0.5)
