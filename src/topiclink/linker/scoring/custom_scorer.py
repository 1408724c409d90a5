"""Computes the probability that a span names a custom entity."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from topiclink.kb.artifact_types import CUSTOM_SCORER, GOLD_ALIASES
from topiclink.kb.kb import KB
from topiclink.kb.overlay import Overlay
from topiclink.linker.batches import MentionScores, PassageBatch
from topiclink.linker.candidates.custom.source import CustomCandidates, CustomCandidateSource
from topiclink.linker.scored import Scored
from topiclink.linker.scoring.custom_features.extraction import (
    CUSTOM_FEATURES,
    CandidateFeatures,
    extract_custom_features,
)
from topiclink.ml.activations import grouped_softmax
from topiclink.ml.mlp import MLP, Features
from topiclink.records import Span
from topiclink.text.words import split_words

CUSTOM_SCORER_FILE = "weights.json"
PRETRAINED_SCORER_PATH = Path(__file__).parents[1] / "pretrained" / CUSTOM_SCORER_FILE
_MATCH_RULE_LOGIT = 20  # Makes NIL negligible for a name that satisfies its entity's `match` rule.
_MAX_CACHED_NAME_SETS = 10_000
# The features that a result lists for each candidate.
SHOWN_FEATURES = (
    "identical", "same_stems", "cosine", "proper_share", "fame", "shared_nearby", "fit_nearby", "sense_nearby",
    "named_elsewhere", "by_definition", "dates_agree", "dates_differ", "taught_uses",
)  # fmt: skip


class CustomEntityScorer:
    """Scores the candidates of `source` with an MLP, which is pretrained unless the KB has trained one on gold."""

    def __init__(self, kb: KB) -> None:
        generation = kb.generation
        name_variants = kb.name_variants
        if GOLD_ALIASES in generation:
            name_variants = name_variants.with_layer(Overlay(generation[GOLD_ALIASES].path))
        self.source = CustomCandidateSource(kb, name_variants, kb.language_stats)
        path = (
            generation[CUSTOM_SCORER].path / CUSTOM_SCORER_FILE
            if CUSTOM_SCORER in generation
            else PRETRAINED_SCORER_PATH
        )
        self._network = MLP.load(path, CUSTOM_FEATURES)
        self._get_listed_names = lru_cache(_MAX_CACHED_NAME_SETS)(partial(_read_listed_names, kb))

    @staticmethod
    def is_needed(kb: KB) -> bool:
        """Return whether `kb` has custom entities, or aliases from gold documents."""
        return kb.overlay_metadata.own > 0 or GOLD_ALIASES in kb.generation

    def score_candidates(
        self, candidates: CustomCandidates, *, include_subjects: bool = True, min_cosine: float = 0
    ) -> MentionScores:
        """Return calibrated scores for each span that keeps a candidate.

        Args:
            candidates: The output of `source`.
            include_subjects: Whether subjects are candidates for spans that are not fixed.
            min_cosine: The minimum character n-gram similarity between a span and a candidate's name.
        """
        scores: list[dict[Span, Scored]] = [{} for _ in candidates.passages.inputs]
        for chunk in extract_custom_features(candidates):
            features = chunk.features
            has_rule = np.array([record.match in ("exact", "any-case") for record in chunk.records])
            keep_mask = self._check_match_rules(candidates.passages, chunk, has_rule)
            # The feature `given` marks the spans that are fixed.
            keep_mask &= include_subjects | features["given"] | ~features["subject"]
            keep_mask &= features["cosine"] >= min_cosine
            logits = self._network(self._network.stack_features(features)) + _MATCH_RULE_LOGIT * has_rule
            for text_index, span, scored in _normalise_by_mention(chunk, logits, np.flatnonzero(keep_mask)):
                scores[text_index][span] = scored
        return scores

    def _check_match_rules(self, passages: PassageBatch, chunk: CandidateFeatures, has_rule: np.ndarray) -> np.ndarray:
        """Return a mask (pair_count,) of the pairs whose entity has no `match` rule, or one that the span satisfies."""
        is_allowed = ~has_rule
        spans = chunk.mentions.spans if has_rule.any() else []
        for pair_index in np.flatnonzero(has_rule).tolist():
            mention_index = chunk.mention_indices[pair_index]
            name = passages.get_name(chunk.mentions.text_indices[mention_index], spans[mention_index])
            listed_names = self._get_listed_names(int(chunk.rows[pair_index]))
            is_allowed[pair_index] = _split_name(name, chunk.records[pair_index].match) in listed_names
        return is_allowed


def _normalise_by_mention(
    chunk: CandidateFeatures, logits: np.ndarray, pair_indices: np.ndarray
) -> Iterator[tuple[int, Span, Scored]]:
    """Yield each mention's text index, span and softmax of `logits` (pair_count,), restricted to `pair_indices`."""
    mentions = chunk.mentions
    mention_indices = chunk.mention_indices[pair_indices]
    rows = chunk.rows[pair_indices]
    multiplicities = chunk.multiplicities[pair_indices]
    probabilities = grouped_softmax(logits[pair_indices], mention_indices, len(mentions), multiplicities)
    # The results outlive this chunk, so they hold copies of only the features that are shown.
    shown_features = {name: chunk.features[name].copy() for name in SHOWN_FEATURES}
    pair_ranges = pairwise(np.searchsorted(mention_indices, np.arange(len(mentions) + 1)).tolist())
    for text_index, span, (start, end) in zip(mentions.text_indices.tolist(), mentions.spans, pair_ranges, strict=True):
        if start < end:
            evidence = partial(_get_features, shown_features, pair_indices[start:end])
            scored = Scored(rows[start:end], probabilities[start:end], True, evidence, multiplicities[start:end])
            yield text_index, span, scored


def _read_listed_names(kb: KB, row: int) -> frozenset[tuple[str, ...]]:
    records = filter(None, kb.get_records([row]))
    return frozenset(_split_name(name, record.match) for record in records for name in (record.name, *record.aliases))


def _split_name(name: str, match: str) -> tuple[str, ...]:
    """Return the words of `name` as the rule `match`, which is `exact` or `any-case`, compares them."""
    return tuple(split_words(name if match == "exact" else name.casefold()))


def _get_features(features: Features, pair_indices: np.ndarray, index: int) -> dict[str, float]:
    return {name: round(float(values[pair_indices[index]]), 3) for name, values in features.items()}
