"""Weak labels for the mention detector: which tokens of a linked page belong to names, and which to none.

Wiki editors link few of the names, so the annotation is partial: a token that no rule decides stays unlabelled.
All masks in this module have the shape (token_count,), unless a docstring says otherwise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from topiclink.arrays import compute_group_max, expand_ranges, roll_rows
from topiclink.kb.kb import KB
from topiclink.kb.pages import Page
from topiclink.linker.detection.aliases import AliasMatches, find_alias_matches, select_non_overlapping_spans
from topiclink.linker.detection.token_features import TokenFeatures
from topiclink.text.batch import TokenBatch, TokenSpans
from topiclink.text.hashing import MAX_PHRASE_TOKENS, hash_name, hash_phrases, iterate_phrases, to_key_array
from topiclink.text.languages import NAME_CONNECTORS
from topiclink.text.titles import remove_qualifier
from topiclink.text.tokens import CASELESS, COMMA, NUMBER, SPACE

_MAX_PAGE_LENGTH = 30_000  # In characters.
# A capitalised common word is a name more often than it is linked. With this probability it stays unlabelled, and so do
# the next tokens, which may continue the name.
_UNLINKED_NAME_PROBABILITY = 0.65
_CONTINUATION_TOKENS = 2


@dataclass(frozen=True)
class NameLabels:
    """The `tokens` of some pages, the spans that are certainly `names`, and a mask of the tokens in no name."""

    tokens: TokenBatch
    names: TokenSpans
    is_outside: np.ndarray


def label_names(kb: KB, pages: Sequence[Page]) -> NameLabels:
    """Label the first `_MAX_PAGE_LENGTH` characters of each of `pages`."""
    tokens = TokenBatch([page.text[:_MAX_PAGE_LENGTH] for page in pages])
    features = TokenFeatures(kb, tokens)
    matches = find_alias_matches(kb, tokens)
    links = tokens.to_token_spans([[span for span in page.links if span.end < _MAX_PAGE_LENGTH] for page in pages])
    links = links.take(links.ends > links.starts)
    is_linked = links.get_coverage_mask(len(tokens))

    linked_names = links.take(_get_proper_name_mask(features, links))
    linked_names = _split_off_regions(kb, features, linked_names)
    linked_names = _extend_over_suffixes(features, linked_names, is_linked)
    is_covered = is_linked | linked_names.get_coverage_mask(len(tokens))
    complete_names = linked_names.take(_get_complete_name_mask(features, linked_names, is_covered))

    subject_keys = to_key_array(hash_name(remove_qualifier(page.title)) for page in pages)
    unlinked_names = _find_unlinked_names(features, matches, linked_names, subject_keys, is_covered)
    names = TokenSpans.concatenate([complete_names, unlinked_names])
    return NameLabels(tokens, names, _get_outside_mask(features, matches, names, is_linked))


def _get_next_token_values(mask: np.ndarray, spans: TokenSpans) -> np.ndarray:
    """Return `mask` at the token after each span, of shape (span_count,). It is False after the last token."""
    return np.append(mask, False)[spans.ends]


def _get_date_mask(features: TokenFeatures, spans: TokenSpans) -> np.ndarray:
    """Return which `spans` have only numbers and non-name words such as months, in shape (span_count,)."""
    is_date_token = features.is_non_name_word | (features.tokens.shapes == NUMBER)
    return spans.sum_values(is_date_token) == spans.ends - spans.starts


def _get_proper_name_mask(features: TokenFeatures, links: TokenSpans) -> np.ndarray:
    """Return which `links` are proper names, and neither concepts nor dates, in shape (link_count,)."""
    tokens = features.tokens
    starts, ends = links
    is_capital_required = tokens.is_sentence_initial | features.capitalises_nouns
    is_proper_noun = tokens.is_capitalised & ((features.proper_fractions > 0.5) | ~is_capital_required)
    has_name_casing = (links.sum_values(is_proper_noun) > 0) | (links.sum_values(tokens.is_capitalised) > 1)
    is_numbered_name = (tokens.shapes[starts] == NUMBER) & tokens.is_capitalised[ends - 1]
    return (
        (tokens.is_capitalised[starts] | is_numbered_name)
        & has_name_casing
        & ~_get_date_mask(features, links)
        & (ends - starts <= MAX_PHRASE_TOKENS)
    )


def _split_off_regions(kb: KB, features: TokenFeatures, names: TokenSpans) -> TokenSpans:
    """Split a name at a comma if the remainder is linked more often than the whole.

    Thus `Portland, Oregon` is two names, and `Earth, Wind & Fire` is one.
    """
    tokens = features.tokens
    name_indices, token_indices = expand_ranges(names.starts + 1, names.ends - names.starts - 1)
    follows_comma = (tokens.gaps[token_indices] == COMMA) & ~features.is_name_suffix[token_indices]
    name_indices = name_indices[follows_comma]
    token_indices = token_indices[follows_comma]
    ends = names.ends[name_indices]
    whole_link_counts, _ = kb.get_alias_stats(hash_phrases(tokens.keys, names.starts[name_indices], ends))
    remainder_link_counts, _ = kb.get_alias_stats(hash_phrases(tokens.keys, token_indices, ends))
    split_indices = token_indices[(remainder_link_counts > whole_link_counts) & tokens.is_capitalised[token_indices]]
    return TokenSpans(np.sort(np.append(names.starts, split_indices)), np.sort(np.append(names.ends, split_indices)))


def _extend_over_suffixes(features: TokenFeatures, names: TokenSpans, is_linked: np.ndarray) -> TokenSpans:
    """Include a following `Inc.`, which wiki editors omit from a link but news annotation includes."""
    tokens = features.tokens
    is_unlinked_suffix = features.is_name_suffix & tokens.is_capitalised & (tokens.gaps <= COMMA) & ~is_linked
    return TokenSpans(names.starts, names.ends + _get_next_token_values(is_unlinked_suffix, names))


def _get_complete_name_mask(features: TokenFeatures, names: TokenSpans, is_covered: np.ndarray) -> np.ndarray:
    """Return which `names` are not part of a longer name, in shape (name_count,).

    Editors link a part if the whole has no article: the [[Maine]] State Police, the Bank of [[Maine]].
    """
    tokens = features.tokens
    is_unlinked_capital = features.has_significant_capital & ~features.is_non_name_word & ~is_covered
    is_connector = tokens.is_in_word_set(NAME_CONNECTORS) & ~is_covered & tokens.is_attached
    is_first_connector = is_connector & roll_rows(is_unlinked_capital, 1)
    is_second_connector = is_connector & roll_rows(is_first_connector, 1)
    follows_connector = roll_rows(is_first_connector | is_second_connector, 1) & tokens.is_attached
    has_continuation = _get_next_token_values(is_unlinked_capital & tokens.is_attached, names)
    return ~has_continuation & ~follows_connector[names.starts]


def _find_unlinked_names(
    features: TokenFeatures,
    matches: AliasMatches,
    linked_names: TokenSpans,
    subject_keys: np.ndarray,
    is_covered: np.ndarray,
) -> TokenSpans:
    """Find the page's subject, repetitions of a linked name or its surname, and words that are always proper nouns.

    None of them overlaps `is_covered` or may be part of a longer name. `subject_keys` has the shape (text_count,).
    """
    tokens = features.tokens
    # The text index is added to each key, so that a name matches only in its own page.
    text_salts = tokens.text_indices.astype(np.uint64)
    surname_indices = linked_names.ends[features.is_first_name[linked_names.starts]] - 1
    known_keys = np.concatenate(
        [
            hash_phrases(tokens.keys, *linked_names) + text_salts[linked_names.starts],
            tokens.keys[surname_indices] + text_salts[surname_indices],
            subject_keys + np.arange(len(subject_keys), dtype=np.uint64),
        ]
    )
    is_name_word = features.has_significant_capital & ~features.is_non_name_word
    is_boundary = _get_name_boundary_mask(features, matches, is_name_word)
    spans_by_length = []
    for length, starts, keys in iterate_phrases(tokens.keys, lambda prefix_keys: np.ones(len(prefix_keys), bool)):
        is_delimited = is_name_word[starts] & is_boundary[starts] & is_boundary[starts + length]
        delimited_starts = starts[is_delimited]
        is_known = np.isin(keys[is_delimited] + text_salts[delimited_starts], known_keys)
        is_proper_noun = (length == 1) & features.is_certain_name[delimited_starts]
        name_starts = delimited_starts[is_known | is_proper_noun]
        spans_by_length.append((name_starts, name_starts + length))
    names = TokenSpans.concatenate(spans_by_length)
    names = names.take((names.sum_values(is_covered) == 0) & (names.sum_values(features.proper_fractions > 0.3) > 0))
    return names.take(select_non_overlapping_spans(tokens, names, names.ends - names.starts))


def _get_name_boundary_mask(features: TokenFeatures, matches: AliasMatches, is_name_word: np.ndarray) -> np.ndarray:
    """Return whether no possible name crosses the start of each token, in shape (token_count + 1,)."""
    tokens = features.tokens
    may_be_in_name = features.bridge_particles(is_name_word) | (features.is_name_suffix & tokens.is_capitalised)
    continues_name = may_be_in_name & roll_rows(may_be_in_name, 1) & tokens.is_attached
    aliases = matches.spans.take(matches.is_frequently_linked & is_name_word[matches.spans.starts])
    continues_alias = TokenSpans(aliases.starts + 1, aliases.ends).get_coverage_mask(len(tokens))
    return np.append(~(continues_name | continues_alias), True)


def _get_outside_mask(
    features: TokenFeatures, matches: AliasMatches, names: TokenSpans, is_linked: np.ndarray
) -> np.ndarray:
    """Return the mask of the tokens in no name: lower-case words, and capitalised common words such as honorifics."""
    tokens = features.tokens
    is_in_name = names.get_coverage_mask(len(tokens))
    is_unlabelled_capital = features.has_significant_capital & ~is_in_name & ~features.is_non_name_word
    runs = tokens.find_runs(features.bridge_particles(is_unlabelled_capital) & ~is_in_name)
    possible_names = TokenSpans.concatenate(
        [*_select_name_like_runs(features, runs, is_in_name), _select_name_like_aliases(features, matches, is_in_name)]
    )
    single_letters = runs.take((runs.ends - runs.starts == 1) & (tokens.lengths[runs.starts] == 1))
    is_uncertain = possible_names.get_coverage_mask(len(tokens)) & ~single_letters.get_coverage_mask(len(tokens))
    return ~(is_in_name | is_uncertain | (is_unlabelled_capital & is_linked) | (tokens.shapes == CASELESS))


def _select_name_like_runs(
    features: TokenFeatures, runs: TokenSpans, is_in_name: np.ndarray
) -> tuple[TokenSpans, TokenSpans]:
    """Return the capitalised `runs` with a proper noun, and a sample of the others with their continuations."""
    tokens = features.tokens
    run_lengths = runs.ends - runs.starts
    run_count = len(run_lengths)
    run_indices, token_indices = expand_ranges(runs.starts, run_lengths)
    precedes_name = _get_next_token_values(is_in_name & (tokens.gaps == SPACE), runs)  # Probably an honorific.
    max_proper_fractions = compute_group_max(features.proper_fractions[token_indices], run_indices, run_count)
    has_proper_noun = max_proper_fractions > np.where(precedes_name, 0.8, 0.5)
    is_sampled = (run_lengths > 1) | (np.random.default_rng(0).random(run_count) < _UNLINKED_NAME_PROBABILITY)
    may_start_name = is_sampled & ~has_proper_noun & ~precedes_name & ~tokens.is_sentence_initial[runs.starts]
    extended_runs = TokenSpans(runs.starts, np.minimum(runs.ends + _CONTINUATION_TOKENS, len(tokens)))
    return runs.take(has_proper_noun), extended_runs.take(may_start_name)


def _select_name_like_aliases(features: TokenFeatures, matches: AliasMatches, is_in_name: np.ndarray) -> TokenSpans:
    """Return the capitalised, frequently linked `matches` that are no dates and overlap no labelled name."""
    tokens = features.tokens
    spans = matches.spans
    return spans.take(
        matches.is_frequently_linked
        & tokens.is_capitalised[spans.starts]
        & (spans.sum_values(features.has_significant_capital & ~tokens.is_sentence_initial) > 0)
        & (spans.sum_values(is_in_name) == 0)
        & ~_get_date_mask(features, spans)
    )
