"""Proposes the spans that might be names, and extracts the features by which the detector classifies them."""

from dataclasses import dataclass

import numpy as np

from topiclink.arrays import compute_group_max, expand_ranges, factorize_array, find_group_members, roll_rows
from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag
from topiclink.linker.detection.aliases import AliasMatches
from topiclink.linker.detection.token_features import CASING_FEATURES, MAX_PARTICLE_LENGTH, WORD_FEATURES, TokenFeatures
from topiclink.ml.mlp import Features
from topiclink.text.batch import TokenSpans
from topiclink.text.hashing import hash_phrases
from topiclink.text.languages import NAME_CONNECTORS
from topiclink.text.tokens import BREAK, COMMA, JOINER, LINE, LOWER, NUMBER, OPENING, STOP

_SIDES = ("first", "last", "previous", "next")
_SIDE_FEATURES = (*WORD_FEATURES, "strength")
_EDGE_FEATURES = [f"{side}_{name}" for name in _SIDE_FEATURES for side in _SIDES]
_OVERLAP_FEATURES = ("opening_alias", "closing_alias", "crossed_start", "crossed_end")
DETECTOR_FEATURES = (
    *_EDGE_FEATURES, *CASING_FEATURES,
    "length", "lower_words", "loose_words", "hyphens", "initials", "common_head",
    "common_words", "no_names", "commas", "stops", "breaks", "first_names", "whole_run",
    "run_elsewhere", "ends_run_elsewhere", "fame", "common_pair", "known", "links", "link_probability", "pages",
    "proper_share", "titled", "corpus", "entity_links", "entity_share", "entity_lower", "strength", *_OVERLAP_FEATURES,
)  # fmt: skip
_MAX_UNKNOWN_NAME_TOKENS = 8
_GAP_KINDS = {"hyphens": [JOINER], "commas": [COMMA], "stops": [STOP, LINE], "breaks": [BREAK, OPENING]}
# Shape (feature_count, gap_kind_count): whether each feature of `_GAP_KINDS` counts a kind of gap.
_GAP_KIND_MASKS = np.array([np.isin(np.arange(OPENING + 1), kinds) for kinds in _GAP_KINDS.values()])


@dataclass(frozen=True)
class Proposals:
    """Distinct `spans`, of which the first are those of `matches`."""

    kb: KB
    token_features: TokenFeatures
    matches: AliasMatches
    spans: TokenSpans

    def extract_features(self) -> Features:
        """Return `DETECTOR_FEATURES`, each of shape (proposal_count,)."""
        token_features = self.token_features
        matches = self.matches
        spans = self.spans
        # Shape (match_count,). The strength of an alias combines its link count and its link probability.
        strengths = (np.log1p(matches.link_counts) + 1) * np.sqrt(matches.link_probability + 0.01)
        return {
            **_extract_edge_features(token_features, spans, matches, strengths),
            **token_features.extract_casing_features(spans.starts),
            **_extract_inner_features(token_features, spans),
            **_pad_features(_extract_alias_features(self.kb, matches, strengths), len(spans.starts)),
            **_extract_overlap_features(spans, matches.spans, strengths, len(token_features.tokens)),
            # The size of the KB's corpus, on which the reliability of its counts depends.
            "corpus": np.full(len(spans.starts), np.log1p(matches.corpus_page_count)),
        }


def propose_spans(kb: KB, token_features: TokenFeatures, matches: AliasMatches) -> Proposals:
    """Propose aliases and runs of name-like tokens. The thresholds only save time, and are lenient."""
    tokens = token_features.tokens
    is_common_initial_word = tokens.is_sentence_initial & (token_features.proper_fractions < 0.05)
    # An unknown word has a proper fraction of 0.6, so in lower case it is name-like only in a text without capitals.
    text_has_capitals = np.bincount(tokens.text_indices, tokens.is_capitalised) > 0
    min_proper_fractions = np.where(text_has_capitals, 0.65, 0.5)[tokens.text_indices]
    is_lower_case_name = (tokens.shapes == LOWER) & (token_features.proper_fractions > min_proper_fractions)
    is_namelike = (tokens.is_capitalised & ~is_common_initial_word) | is_lower_case_name

    has_namelike_token = matches.spans.sum_values(is_namelike) > 0
    is_multiword = matches.spans.ends - matches.spans.starts > 1
    matches = matches.take(has_namelike_token | (is_multiword & (matches.proper_fractions > 0.3)))
    starts, ends = TokenSpans.concatenate([matches.spans, _find_namelike_spans(token_features, is_namelike)])
    # Deduplication keeps the order of first occurrence, so the spans of `matches` stay first.
    span_keys, _ = factorize_array(starts << 32 | ends)
    return Proposals(kb, token_features, matches, TokenSpans(*np.divmod(span_keys, 1 << 32)))


def _pad_features(features: Features, span_count: int) -> Features:
    """Pad `features` (match_count,) with zeros for the proposals that are not aliases."""
    values = np.array(list(features.values()), np.float32)
    padded_values = np.zeros((len(features), span_count), np.float32)
    padded_values[:, : values.shape[1]] = values
    return dict(zip(features, padded_values, strict=True))


def _find_namelike_spans(token_features: TokenFeatures, is_namelike: np.ndarray) -> TokenSpans:
    """Return the spans from a name-like token to another or a number, with at most two short words in a row inside."""
    tokens = token_features.tokens
    is_attached = tokens.is_attached | (tokens.gaps == LINE) | ((tokens.gaps <= COMMA) & token_features.is_name_suffix)
    can_end = is_namelike | (tokens.shapes == NUMBER)
    is_particle = (tokens.lengths <= MAX_PARTICLE_LENGTH) & (roll_rows(can_end, 1) | roll_rows(can_end, 2))
    can_continue = np.concatenate((is_attached & (can_end | is_particle), [False]))
    starts = is_namelike.nonzero()[0]
    spans_by_length = []
    for length in range(1, _MAX_UNKNOWN_NAME_TOKENS + 1):
        complete_starts = starts[can_end[starts + length - 1]]
        spans_by_length.append((complete_starts, complete_starts + length))
        starts = starts[can_continue[starts + length]]
        if not len(starts):
            break
    return TokenSpans.concatenate(spans_by_length)


def _extract_edge_features(
    token_features: TokenFeatures, spans: TokenSpans, matches: AliasMatches, strengths: np.ndarray
) -> Features:
    """Return the token features (span_count,) of each span's first and last token, and of their neighbours."""
    tokens = token_features.tokens
    is_single_token = matches.spans.ends - matches.spans.starts == 1
    # Shape (side_count, span_count), in the order of `_SIDES`.
    token_indices = np.array([spans.starts, spans.ends - 1, spans.starts - 1, spans.ends])
    wrapped_indices = token_indices % len(tokens)
    is_in_sentence = (wrapped_indices == token_indices) & (
        tokens.sentence_ids[wrapped_indices] == tokens.sentence_ids[spans.starts]
    )
    distinct_indices, inverse = factorize_array(wrapped_indices.ravel())
    features = token_features.extract_features(distinct_indices)
    token_strengths = compute_group_max(strengths[is_single_token], matches.spans.starts[is_single_token], len(tokens))
    features["strength"] = token_strengths[distinct_indices]
    # The last column stays 0, for the neighbours that are outside the sentence.
    table = np.zeros((len(_SIDE_FEATURES), len(distinct_indices) + 1), np.float32)
    table[:, :-1] = [features[name] for name in _SIDE_FEATURES]
    # Shape (feature_count, side_count, span_count).
    edge_values = table.take(np.where(is_in_sentence, inverse.reshape(is_in_sentence.shape), -1), axis=1)
    return dict(zip(_EDGE_FEATURES, edge_values.reshape(len(_EDGE_FEATURES), -1), strict=True))


def _extract_inner_features(token_features: TokenFeatures, spans: TokenSpans) -> Features:
    """Return features (span_count,) that aggregate the tokens of each span. A run is one of capitalised tokens."""
    tokens = token_features.tokens
    language_stats = token_features.language_stats
    keys = hash_phrases(tokens.keys, *spans)
    lengths = spans.ends - spans.starts

    runs = tokens.find_runs(token_features.has_significant_capital)
    run_end_by_start = np.zeros(len(tokens), np.intp)
    run_end_by_start[runs.starts] = runs.ends
    run_ends = run_end_by_start[spans.starts]  # 0 for a span that starts no run.
    is_whole_run = run_ends == spans.ends
    head_tokens = np.where(run_ends > 0, np.minimum(run_ends, spans.ends) - 1, spans.starts)
    phrase_ids = tokens.assign_term_ids(keys, tokens.text_indices[spans.starts])
    run_final_terms = tokens.term_ids[runs.ends[runs.ends - runs.starts > 1] - 1]
    run_final_counts = np.bincount(run_final_terms, minlength=len(tokens))[tokens.term_ids[spans.ends - 1]]

    is_lower = tokens.shapes == LOWER
    lower_counts, non_connector_counts, initial_counts, common_counts, non_name_counts = spans.sum_columns(
        is_lower,
        is_lower & ~tokens.is_in_word_set(NAME_CONNECTORS),
        (tokens.lengths == 1) & tokens.is_capitalised,
        token_features.proper_fractions < 0.5,
        token_features.is_non_name_word,
    )
    # A token's gap precedes it, so the gaps inside a span are those of all its tokens but the first.
    tails = TokenSpans(spans.starts + 1, spans.ends)
    gap_masks = _GAP_KIND_MASKS.take(tokens.gaps, 1)
    *has_gap_kinds, has_inner_first_name = tails.sum_columns(*gap_masks, token_features.is_first_name) > 0
    return {
        "length": np.log(lengths),
        "lower_words": lower_counts,
        # The number of lower-case words that are not `NAME_CONNECTORS`.
        "loose_words": non_connector_counts,
        "initials": initial_counts > 0,
        # The proper fraction of the last token of the span's leading run: `Bank` in `Royal Bank of Canada`.
        "common_head": token_features.proper_fractions[head_tokens],
        "common_words": common_counts / lengths,
        "no_names": non_name_counts,
        **dict(zip(_GAP_KINDS, has_gap_kinds, strict=True)),
        "first_names": has_inner_first_name,
        "whole_run": is_whole_run,
        # Whether the phrase is a whole run elsewhere in its text, and whether its last word ends a multiword run there.
        "run_elsewhere": np.bincount(phrase_ids, is_whole_run)[phrase_ids] > is_whole_run,
        "ends_run_elsewhere": run_final_counts > (lengths > 1),
        # The pretrained frequency of the phrase as a name, and as a lower-case bigram.
        "fame": language_stats.to_log_frequency(language_stats.get_name_counts(keys)),
        "common_pair": language_stats.to_log_frequency(language_stats.get_bigram_counts(keys)),
    }


def _extract_alias_features(kb: KB, matches: AliasMatches, strengths: np.ndarray) -> Features:
    """Return features (match_count,) of each alias and of its most frequent entity."""
    keys, key_indices = factorize_array(matches.keys)
    hits = kb.find_aliases(keys, 1)
    counts = np.zeros((3, len(keys)), np.float32)
    counts[:, hits.group_indices] = hits.counts, hits.lower, *kb.columns.take(hits.rows, "links")
    pair_links, lower_case_links, entity_links = counts.take(key_indices, 1) * (matches.link_counts > 0)
    return {
        # Padding makes this 0 for a proposal that is not an alias.
        "known": np.ones(len(key_indices)),
        "links": np.log1p(matches.link_counts),
        "link_probability": np.sqrt(matches.link_probability),
        "pages": np.log1p(matches.page_counts),
        "proper_share": matches.proper_fractions,
        # Whether the alias comes from a title or a redirect.
        "titled": matches.flags & (AliasFlag.BASE | AliasFlag.REDIRECT) > 0,
        # The entity's links against those through this alias, as a log ratio and as a fraction.
        "entity_links": np.log1p(entity_links) - np.log1p(pair_links),
        "entity_share": pair_links / (entity_links + 1),
        # The fraction of the links from this alias to the entity that are in lower case.
        "entity_lower": lower_case_links / (pair_links + 0.5),
        "strength": strengths,
    }


def _extract_overlap_features(
    spans: TokenSpans, aliases: TokenSpans, strengths: np.ndarray, token_count: int
) -> Features:
    """Return the strength (span_count,) of the best multiword alias that starts, ends or crosses each span."""
    lengths = aliases.ends - aliases.starts
    span_lengths = spans.ends - spans.starts
    (multiword_indices,) = (lengths > 1).nonzero()
    if not len(multiword_indices):
        return dict.fromkeys(_OVERLAP_FEATURES, np.zeros(len(spans.starts)))
    aliases = aliases.take(multiword_indices)
    strengths = strengths[multiword_indices]
    lengths = lengths[multiword_indices]

    def find_strongest_shorter(alias_edges: np.ndarray, span_edges: np.ndarray) -> np.ndarray:
        """Return the strength (span_count,) of the best shorter alias that shares each span's start or end."""
        order = alias_edges.argsort()
        span_indices, alias_indices = find_group_members(alias_edges[order], span_edges)
        alias_indices = order[alias_indices]
        return compute_group_max(
            strengths[alias_indices] * (lengths[alias_indices] < span_lengths[span_indices]),
            span_indices,
            len(span_edges),
        )

    crossing_aliases, inner_boundaries = expand_ranges(aliases.starts + 1, lengths - 1)
    boundary_strengths = compute_group_max(strengths[crossing_aliases], inner_boundaries, token_count + 1)
    return {
        "opening_alias": find_strongest_shorter(aliases.starts, spans.starts),
        "closing_alias": find_strongest_shorter(aliases.ends, spans.ends),
        "crossed_start": boundary_strengths[spans.starts],
        "crossed_end": boundary_strengths[spans.ends],
    }
