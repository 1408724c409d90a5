"""Finds every span that may name a custom entity, and its candidates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.kb.name_variants import NameVariantIndex
from topiclink.kb.schema import VariantKind
from topiclink.linker.batches import CandidateBatch, MentionBatch, MentionTable
from topiclink.linker.candidates.custom.lookup import NameLookup, SearchDepth
from topiclink.linker.candidates.custom.narrowing import HomonymIndexCache, HomonymNarrower
from topiclink.linker.candidates.custom.pairs import MatchPairs, MatchTable
from topiclink.linker.candidates.custom.token_stats import TokenStats
from topiclink.linker.candidates.source import CandidateRequest, CandidateSource
from topiclink.ml.mlp import Features
from topiclink.records import Span

# A first or last name that more entities share refers only to those that the text also names in full.
_MAX_SHORT_FORM_HOMONYMS = 6


@dataclass(frozen=True)
class CustomCandidates(CandidateBatch):
    """Every mention has at least one pair.

    Attributes:
        variant_kinds: Shape (pair_count,). The `VariantKind` of the name that matched.
        multiplicities: Shape (pair_count,). The number of homonyms that each entity represents, itself included.
        mention_features: The features that generation computes anyway, each of shape (mention_count,).
        pair_features: The same, of shape (pair_count,).
    """

    token_stats: TokenStats
    variant_kinds: np.ndarray
    multiplicities: np.ndarray
    mention_features: Features
    pair_features: Features


class _Spans(NamedTuple):
    """The spans to look up. The arrays have the shape (span_count,).

    Attributes:
        depths: The `SearchDepth` of each span.
        is_fixed: Whether the user provided the spans of the span's passage.
        is_requested: Whether the user provided this span.
    """

    table: MentionTable
    names: list[str]
    depths: np.ndarray
    is_fixed: np.ndarray
    is_requested: np.ndarray


class CustomCandidateSource(CandidateSource[CustomCandidates | None]):
    """Collects spans, looks up their names, narrows large groups of homonyms, and drops implausible pairs."""

    def __init__(self, kb: KB, name_variants: NameVariantIndex, language_stats: LanguageStats) -> None:
        self.kb = kb
        self._name_variants = name_variants
        self._language_stats = language_stats
        self._lookup = NameLookup(kb, name_variants, language_stats)
        self._homonym_indexes = HomonymIndexCache(kb, language_stats)

    def generate_candidates(
        self, mentions: MentionBatch, request: CandidateRequest, gold_ids: Sequence[Mapping[Span, str]] = ()
    ) -> CustomCandidates | None:
        """Return the candidates of fixed spans, and in other passages those of all matching spans, which may overlap.

        For training, `gold_ids` has each passage's correct ids by span. They survive the narrowing of homonyms.
        """
        stats = TokenStats(mentions.passages, self._language_stats)
        spans = self._collect_spans(stats, mentions, request)
        if spans is None:
            return None
        matches, is_expanded = self._match_spans(stats, spans, request)
        narrower = HomonymNarrower(self._homonym_indexes, matches, request, spans.is_requested, gold_ids)
        pairs = MatchPairs.merge([matches.pairs, *narrower.select_pairs()])
        if not len(pairs.rows):
            return None

        homonym_counts = _count_short_form_homonyms(pairs, len(spans.table))
        pair_features = matches.compute_relations(pairs) | {
            # Whether the entity matched the long form of an acronym in the mention.
            "by_definition": pairs.by_definition,
            # The number of entities that have the mention as a short form of their names.
            "short_namesakes": np.log1p(homonym_counts),
        }
        keep_mask = _find_plausible_pairs(spans, matches, pairs, homonym_counts, pair_features["named_elsewhere"])
        if not keep_mask.any():
            return None

        pairs = pairs.take(keep_mask)
        kept_mentions, mention_indices = np.unique(pairs.mention_indices, return_inverse=True)
        return CustomCandidates(
            passages=mentions.passages,
            mentions=spans.table.take(kept_mentions),
            mention_indices=mention_indices,
            rows=pairs.rows,
            name_feature_matrix=matches.feature_matrix,
            name_feature_indices=pairs.feature_indices,
            token_stats=stats,
            variant_kinds=pairs.variant_kinds,
            multiplicities=pairs.multiplicities,
            mention_features={
                # Whether the user provided the span.
                "given": spans.is_fixed[kept_mentions],
                # Whether it contains an acronym that its text defines.
                "defined": is_expanded[kept_mentions],
                # The number of custom entities in the KB.
                "entities": np.full(len(kept_mentions), np.log(self._name_variants.entity_count + 20)),
            },
            pair_features={name: values[keep_mask] for name, values in pair_features.items()},
        )

    def _collect_spans(self, stats: TokenStats, mentions: MentionBatch, request: CandidateRequest) -> _Spans | None:
        """Return the dictionary matches, the defined acronyms and `mentions`, or None if there are no spans."""
        dictionary_matches = stats.find_matches(self._name_variants)
        depth_by_span: dict[tuple[int, Span], int] = dict.fromkeys(dictionary_matches, SearchDepth.STEMS)
        for text_index, (spans, has_fixed_spans) in enumerate(zip(mentions.spans, mentions.is_fixed, strict=True)):
            acronym_spans = _find_acronym_spans(stats.texts[text_index], stats.long_forms[text_index])
            depth_by_span |= {(text_index, span): SearchDepth.TYPOS for span in acronym_spans}
            depth = max(SearchDepth.NEAREST, request.min_candidates) if has_fixed_spans else SearchDepth.TYPOS
            depth_by_span |= {(text_index, span): depth for span in spans}
        text_indices = np.array([text_index for text_index, _ in depth_by_span], np.intp)
        table = MentionTable.from_spans(stats.tokens, text_indices, [span for _, span in depth_by_span])
        table = table.clip_to_passages(mentions.passages)
        has_tokens = table.token_counts > 0
        table = table.take(has_tokens)
        if not len(table):
            return None
        depths = np.fromiter(depth_by_span.values(), int)[has_tokens]
        is_fixed = np.array(mentions.is_fixed)[table.text_indices]
        is_requested = is_fixed & (depths >= SearchDepth.NEAREST)
        return _Spans(table, stats.get_names(table), depths, is_fixed, is_requested)

    def _match_spans(
        self, stats: TokenStats, spans: _Spans, request: CandidateRequest
    ) -> tuple[MatchTable, np.ndarray]:
        """Look up each name as written, and again with the long forms of the acronyms that its text defines.

        Returns the matches, and a mask (span_count,) of the names that contain such an acronym.
        """
        expanded_names = [
            _expand_acronyms(stats, text_index, name)
            for text_index, name in zip(spans.table.text_indices.tolist(), spans.names, strict=True)
        ]
        is_expanded = np.array([expanded != name for expanded, name in zip(expanded_names, spans.names, strict=True)])
        expanded_indices = np.flatnonzero(is_expanded)
        queries = list(zip(spans.names, spans.depths.tolist(), strict=True))
        queries += [(expanded_names[index], max(spans.depths[index], SearchDepth.TYPOS)) for index in expanded_indices]
        name_candidates = self._lookup.find_candidates(queries, always_fuzzy=request.min_candidates > 0)
        return MatchTable(stats, spans.table, name_candidates, expanded_indices), is_expanded


def _count_short_form_homonyms(pairs: MatchPairs, span_count: int) -> np.ndarray:
    """Return for each pair (pair_count,) how many entities its mention matches by a short form, such as a last name."""
    is_short_form = pairs.variant_kinds >= VariantKind.HEAD
    return np.bincount(pairs.mention_indices, is_short_form * pairs.multiplicities, span_count)[pairs.mention_indices]


def _find_plausible_pairs(
    spans: _Spans, matches: MatchTable, pairs: MatchPairs, homonym_counts: np.ndarray, is_named_elsewhere: np.ndarray
) -> np.ndarray:
    """Return a mask of the `pairs` to score. It, `homonym_counts` and `is_named_elsewhere` have shape (pair_count,)."""
    stats = matches.stats
    span_indices = pairs.mention_indices
    first_tokens = spans.table.tokens.starts
    ignores_case = stats.is_uncased_text[spans.table.text_indices] | spans.is_fixed

    # A short form needs a capital, and must be nearly unambiguous or refer to a full name in the text.
    is_short_form = pairs.variant_kinds >= VariantKind.HEAD
    has_name_case = ~stats.is_lower[first_tokens] | ignores_case
    is_resolvable = (homonym_counts <= _MAX_SHORT_FORM_HOMONYMS) | is_named_elsewhere
    keep_mask = ~is_short_form | (has_name_case[span_indices] & (is_resolvable | spans.is_fixed[span_indices]))

    # Initials count only as the whole of a detected or fixed span in capitals.
    may_be_initials = np.array(list(map(str.isupper, spans.names))) & (spans.depths > SearchDepth.STEMS)
    keep_mask &= (pairs.variant_kinds != VariantKind.INITIALS) | may_be_initials[span_indices]

    # A single lower-case word does not match an acronym: `who` is not `WHO`.
    is_lower_word = ~(stats.tokens.is_capitalised[first_tokens] | ignores_case) & (spans.table.token_counts == 1)
    keep_mask &= ~is_lower_word[span_indices] | (matches.get_feature(pairs, "acronym_lowered") == 0)

    # In a passage with fixed spans, the other matches served only as context.
    keep_mask &= (~spans.is_fixed | spans.is_requested)[span_indices]
    return keep_mask


def _find_acronym_spans(text: str, long_forms: dict[str, Span]) -> list[Span]:
    """Return the spans of `long_forms` and of all occurrences of their acronyms."""
    if not long_forms:
        return []
    acronyms = "|".join(map(re.escape, sorted(long_forms, key=len, reverse=True)))
    return [
        *long_forms.values(),
        *(Span(*match.span()) for match in re.finditer(rf"(?<!\w)(?:{acronyms})(?!\w)", text)),
    ]


def _expand_acronyms(stats: TokenStats, text_index: int, name: str) -> str:
    """Replace each acronym in `name` that its text defines, or the acronym's plural, by the long form."""
    long_forms = stats.long_forms[text_index]
    if not long_forms or name.islower() or "(" in name:
        return name
    parts = [name] if name in long_forms else re.split(r"(\W)", name)
    spans = (long_forms.get(part) or long_forms.get(part.removesuffix("s")) for part in parts)
    return "".join(
        stats.passages.get_name(text_index, span) if span else part for part, span in zip(parts, spans, strict=True)
    )
