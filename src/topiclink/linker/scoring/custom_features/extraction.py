"""Assembles all features of the pairs of a mention and a custom entity."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from topiclink.arrays import compute_group_max, get_run_start_mask
from topiclink.kb.schema import VariantKind
from topiclink.linker.batches import MentionTable
from topiclink.linker.candidates.custom.descriptions import load_descriptions
from topiclink.linker.candidates.custom.lookup import CUSTOM_NAME_FEATURES, MAX_SCORED_HOMONYMS
from topiclink.linker.candidates.custom.source import CustomCandidates
from topiclink.linker.scoring.custom_features.context import (
    FIT_FEATURES,
    MENTION_FEATURES,
    POPULARITY_FEATURES,
    ContextFeatureExtractor,
)
from topiclink.ml.mlp import Features
from topiclink.records import EntityRecord

# These are the names in the stored weights. Those of the last group mean:
#   given: the span is fixed.
#   defined, by_definition: the text defines an acronym in the span, and the entity matched its expansion.
#   long_form: the span is the long form in the definition of an acronym.
#   namesakes, short_namesakes: the log count of the entities that have the span as a full name, and as a short form.
#   named_elsewhere, named_before: the text has a longer name of the entity, and has a multiword one earlier.
#   rival_named: `named_elsewhere` holds for another candidate of the mention.
#   inside_match, overlapping_match: the span is nested in another match, or crosses one.
#   entities: the log count of the custom entities.
#   needs_context: the entity has the `match` rule `context`.
#   stated_share: the log ratio of the record's `count` to the largest one among the mention's candidates.
#   synonyms: the log count of a subject's aliases.
CUSTOM_FEATURES = (
    *CUSTOM_NAME_FEATURES, *MENTION_FEATURES, *FIT_FEATURES, *POPULARITY_FEATURES, "given", "defined", "by_definition",
    "long_form", "namesakes", "short_namesakes", "named_elsewhere", "named_before", "rival_named", "inside_match",
    "overlapping_match", "matches_in_text", "entities", "subject", "person", "needs_context", "stated_share",
    "synonyms",
)  # fmt: skip
_SMALL_KB_LOG_SIZE = np.log(1000)
_CHUNK_PAIRS = 20_000  # The features of a pair take about 3 KB while they are computed.


@dataclass(frozen=True)
class CandidateFeatures:
    """A chunk of `CustomCandidates` with all `CUSTOM_FEATURES`. Everything but `mentions` has an item for each pair."""

    mentions: MentionTable
    mention_indices: np.ndarray
    rows: np.ndarray
    multiplicities: np.ndarray
    records: list[EntityRecord]
    features: Features


def extract_custom_features(candidates: CustomCandidates) -> Iterator[CandidateFeatures]:
    """Yield the features in chunks of whole mentions, which bounds the memory."""
    mentions = candidates.mentions
    stats = candidates.token_stats
    context = ContextFeatureExtractor(stats, stats.resolve_acronyms(mentions))
    long_forms = {(text_index, span) for text_index, spans in enumerate(stats.long_forms) for span in spans.values()}
    locations = zip(mentions.text_indices.tolist(), mentions.spans, strict=True)
    mention_features = context.extract_mention_features() | candidates.mention_features
    mention_features["long_form"] = np.array([location in long_forms for location in locations])
    mention_starts = np.flatnonzero(get_run_start_mask(candidates.mention_indices))
    # A chunk starts at the first mention in each block of `_CHUNK_PAIRS` pairs.
    chunk_starts = mention_starts[get_run_start_mask(mention_starts // _CHUNK_PAIRS)].tolist()
    for start, end in pairwise([*chunk_starts, len(candidates)]):
        yield _extract_chunk(candidates, slice(start, end), context, mention_features)


def _extract_chunk(
    candidates: CustomCandidates, pairs: slice, context: ContextFeatureExtractor, mention_features: Features
) -> CandidateFeatures:
    mention_indices = candidates.mention_indices[pairs]
    rows = candidates.rows[pairs]
    multiplicities = candidates.multiplicities[pairs]
    features = candidates.get_name_features(CUSTOM_NAME_FEATURES, pairs)
    features |= {name: values[mention_indices] for name, values in mention_features.items()}
    features |= {name: values[pairs] for name, values in candidates.pair_features.items()}

    distinct_rows, entity_indices = np.unique(rows, return_inverse=True)
    descriptions = load_descriptions(candidates.passages.kb, candidates.token_stats.language_stats, distinct_rows)
    records = descriptions.records
    entity_features = {
        "subject": np.array([record.subject for record in records]),
        "person": np.array([record.is_person for record in records]),
        "needs_context": np.array([record.match == "context" for record in records]),
        "synonyms": np.log1p([len(record.aliases) * record.subject for record in records]),
    }
    features |= {name: values[entity_indices] for name, values in entity_features.items()}
    features |= context.extract_fit_features(mention_indices, entity_indices, descriptions)

    is_full_name = candidates.variant_kinds[pairs] < VariantKind.HEAD
    homonym_counts = np.bincount(mention_indices, features["same_stems"] * is_full_name * multiplicities)
    # The network extrapolates badly to larger counts. The softmax still counts every homonym.
    features["namesakes"] = np.log1p(homonym_counts.clip(max=MAX_SCORED_HOMONYMS))[mention_indices]
    user_counts = np.array([record.count for record in records], float)[entity_indices] * features["same_stems"] + 0.5
    max_user_counts = compute_group_max(user_counts, mention_indices, len(candidates.mentions))
    features["stated_share"] = np.log(user_counts / max_user_counts[mention_indices]).clip(-8)

    # Popularity counts only where the text names no candidate in full. In a small KB, obscure entities matter as much.
    is_unresolved = ~(features["named_elsewhere"] | features["rival_named"])
    popularity_weights = is_unresolved * (features["entities"] - _SMALL_KB_LOG_SIZE).clip(0, 1)
    popularity = context.extract_popularity_features(mention_indices, entity_indices, descriptions.name_keys)
    features |= {name: values * popularity_weights for name, values in popularity.items()}

    mentions = candidates.mentions.take(np.arange(mention_indices[0], mention_indices[-1] + 1))
    pair_records = [records[index] for index in entity_indices.tolist()]
    return CandidateFeatures(
        mentions, mention_indices - mention_indices[0], rows, multiplicities, pair_records, features
    )
