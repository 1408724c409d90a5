"""Detects mentions: names, whether the KB has them or not, with an MLP, and other phrases with the alias dictionary."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from topiclink.kb.artifact_types import MENTION_DETECTOR
from topiclink.kb.kb import KB
from topiclink.linker.batches import NO_TOKEN_SPANS, MentionBatch, PassageBatch
from topiclink.linker.detection.aliases import AliasMatches, find_alias_matches, select_non_overlapping_spans
from topiclink.linker.detection.proposals import DETECTOR_FEATURES, propose_spans
from topiclink.ml.mlp import MLP
from topiclink.records import Span
from topiclink.text.batch import TokenSpans
from topiclink.text.tokens import CASELESS, COMMA, LINE, NUMBER, UPPER

DETECTOR_FILE = "spotter.json"
PRETRAINED_DETECTOR_PATH = Path(__file__).parents[1] / "pretrained" / "default_spotter.json"

# For a span with a capital. A false positive is mostly linked to NIL, which costs less than a missed name.
_MIN_CAPITALISED_LOGIT = -1
_MAX_ABBREVIATED_SUFFIX_LENGTH = 4


@lru_cache(maxsize=4)
def load_detector(path: Path) -> MLP:
    return MLP.load(path, DETECTOR_FEATURES)


@lru_cache(maxsize=4)
def _load_trained_detector(artifact_directory: Path) -> MLP:
    return load_detector(artifact_directory / DETECTOR_FILE)


def _get_detector(kb: KB) -> MLP:
    if MENTION_DETECTOR in kb.generation:
        return _load_trained_detector(kb.generation[MENTION_DETECTOR].path)
    return load_detector(PRETRAINED_DETECTOR_PATH)


def detect_mentions(
    passages: PassageBatch, *, use_dictionary: bool = False, include_concepts: bool = False, detect_context: bool = True
) -> MentionBatch:
    """Find non-overlapping mentions in the passages for which the caller provided no spans.

    Args:
        passages: The tokenised passages.
        use_dictionary: Take only the KB's aliases as mentions, and not the network's names.
        include_concepts: Also take the aliases that are not names.
        detect_context: Fill `detected_spans` and `name_tokens` even if they do not determine the spans to link.
    """
    detected_spans: list[list[Span]] = [[] for _ in passages.inputs]
    name_tokens = NO_TOKEN_SPANS
    if len(passages.tokens) and (detect_context or any(passage.spans is None for passage in passages.inputs)):
        matches = find_alias_matches(passages.kb, passages.tokens)
        if detect_context or not use_dictionary:
            name_tokens = _detect_names(passages, matches)
        if use_dictionary:
            token_spans = _add_aliases(passages, matches, None, include_concepts=True)
        else:
            token_spans = _add_aliases(passages, matches, name_tokens, include_concepts=include_concepts)
        detected_spans = passages.tokens.to_character_spans(token_spans, _includes_full_stop(passages, token_spans))
    span_lists = [
        spans if passage.spans is None else passage.spans
        for passage, spans in zip(passages.inputs, detected_spans, strict=True)
    ]
    is_fixed = [use_dictionary or passage.spans is not None for passage in passages.inputs]
    return MentionBatch(passages, span_lists, is_fixed, detected_spans, name_tokens)


def _detect_names(passages: PassageBatch, matches: AliasMatches) -> TokenSpans:
    """Return the proposals that the network classifies as names. Of overlapping ones, the highest logit wins."""
    token_features = passages.token_features
    proposals = propose_spans(passages.kb, token_features, matches)
    spans = proposals.spans
    if not len(spans.starts):
        return spans
    network = _get_detector(passages.kb)
    logits = network(network.stack_features(proposals.extract_features()))
    # A span of only `is_certain_name` tokens is exempt from the threshold: training ranks such spans against each
    # other, but never against the class "no name".
    certain_token_counts = spans.sum_values(token_features.is_certain_name & ~token_features.is_name_suffix)
    min_logits = np.where(spans.sum_values(passages.tokens.is_capitalised) > 0, _MIN_CAPITALISED_LOGIT, 0)
    keep_mask = (certain_token_counts == spans.ends - spans.starts) | (logits > min_logits)
    spans = spans.take(keep_mask)
    return spans.take(select_non_overlapping_spans(passages.tokens, spans, logits[keep_mask]))


def _add_aliases(
    passages: PassageBatch, matches: AliasMatches, names: TokenSpans | None, *, include_concepts: bool
) -> TokenSpans:
    """Add the longest frequently linked aliases to `names`, which is None for the dictionary detector.

    Without `include_concepts`, only aliases in a caseless script are added, where they substitute for names.
    """
    tokens = passages.tokens
    shapes = tokens.shapes
    supplements_names = names is not None
    if names is None:
        names = NO_TOKEN_SPANS
    is_eligible = include_concepts | (shapes[matches.spans.starts] == CASELESS)
    if not is_eligible.any():
        return names
    matches = matches.take(matches.is_frequently_linked & is_eligible)
    starts, ends = matches.spans
    # The dictionary detector also accepts aliases with a comma, and words of two characters.
    max_gap_kind = LINE if supplements_names else COMMA
    min_word_length = 3 if supplements_names else 2
    is_unbroken = TokenSpans(starts + 1, ends).sum_values(tokens.gaps > max_gap_kind) == 0
    is_long_enough = (ends - starts > 1) | (tokens.lengths[starts] >= min_word_length) | (shapes[starts] == CASELESS)
    keep_mask = is_unbroken & is_long_enough & (shapes[starts] != NUMBER) & (shapes[ends - 1] != NUMBER)
    keep_mask &= ~(passages.token_features.is_non_name_word[starts] & (ends - starts == 1) & supplements_names)
    if not keep_mask.any():
        return names
    spans = TokenSpans.concatenate([names, matches.spans.take(keep_mask)])
    # Among spans of one length, names come first, and then the most linked aliases.
    link_counts = matches.link_counts[keep_mask]
    tie_breakers = np.append(np.ones(len(names.starts)), link_counts / (link_counts + 1.0))
    return spans.take(select_non_overlapping_spans(tokens, spans, spans.ends - spans.starts + tie_breakers / 2))


def _includes_full_stop(passages: PassageBatch, spans: TokenSpans) -> np.ndarray:
    """Return a mask (span_count,) of the spans that include the next full stop, as `U.S.`, `Inc.` and `Calif.,` do."""
    tokens = passages.tokens
    last_tokens = spans.ends - 1
    if not len(last_tokens):
        return last_tokens
    end_offsets = tokens.ends[last_tokens]
    lengths = tokens.lengths[last_tokens]
    is_initial = (
        (lengths == 1) & (tokens.code_points[tokens.starts[last_tokens] - 1] == ord(".")) & (last_tokens > spans.starts)
    )
    is_suffix = passages.token_features.is_name_suffix[last_tokens] & (lengths <= _MAX_ABBREVIATED_SUFFIX_LENGTH)
    is_suffix &= tokens.shapes[last_tokens] != UPPER
    next_code_points = tokens.code_points[end_offsets + 1]
    sentence_continues = (next_code_points == ord(",")) | (next_code_points == ord(")"))
    return (tokens.code_points[end_offsets] == ord(".")) & (is_initial | is_suffix | sentence_continues)
