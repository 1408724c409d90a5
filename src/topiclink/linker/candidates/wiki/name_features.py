"""The first stage's features. They depend only on the name and the entity, so they can be cached."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from topiclink.arrays import compute_group_max, factorize_array
from topiclink.kb.kb import KB, AliasHits
from topiclink.kb.schema import TITLE_WORDS, AliasFlag, EntityFlag
from topiclink.linker.candidates.wiki.retrieval import GroupedRows, NameAliases
from topiclink.linker.detection.aliases import compute_link_probability, compute_proper_fraction
from topiclink.ml.mlp import Features
from topiclink.text.hashing import hash_word
from topiclink.text.titles import remove_qualifier

# Model files store these names. Each is explained where it is computed.
NAME_FEATURES = (
    "prior", "alias_links", "name_links", "rival_links", "namesakes", "variant_links", "variant_prior", "entity_links",
    "piped_links", "alias_share", "has_page", "link_probability", "proper_share", "exact", "variant",
    "variant_title", "is_title", "is_base", "is_redirect", "is_listed", "is_label", "is_acronym", "name_is_a_title",
    "same_case", "common_entity", "lower_case", "upper_case", "name_words", "title_words", "name_in_title",
    "title_in_name", "first_word", "last_word", "qualified", "spelling", "one_edit", "same_title", "starts_title",
    "shortened",
)  # fmt: skip

# Each is the `AliasFlag` of the same name, for the alias that equals the name.
_FLAG_FEATURES = ("is_title", "is_base", "is_redirect", "is_listed", "is_label", "is_acronym")
_FLAG_BITS = np.array([[AliasFlag[name.removeprefix("is_").upper()]] for name in _FLAG_FEATURES])
_TITLE_OR_REDIRECT = AliasFlag.TITLE | AliasFlag.REDIRECT
_ONE_EDIT_SIMILARITY = 0.6  # The edit distance is computed only above this similarity.


class _AliasStats(NamedTuple):
    """Whether each pair is an alias hit, and that hit's `AliasHits` columns, or 0. Shapes: (pair_count,)."""

    is_hit: np.ndarray
    link_counts: np.ndarray
    lower_counts: np.ndarray
    upper_counts: np.ndarray
    flags: np.ndarray


def _get_alias_stats(hits: AliasHits, pairs: GroupedRows) -> _AliasStats:
    hit_indices = GroupedRows(hits.group_indices, hits.rows).find_indices(pairs)
    # The index -1, of a pair without a hit, selects the extra column of zeros.
    columns = np.zeros((4, len(hits.rows) + 1), np.int64)
    columns[:, :-1] = hits.counts, hits.lower, hits.upper, hits.flags
    return _AliasStats(hit_indices >= 0, *columns.take(hit_indices, axis=1))


def extract_name_features(kb: KB, aliases: NameAliases, pairs: GroupedRows) -> Features:
    """Return `NAME_FEATURES`, each of shape (pair_count,). `pairs` are grouped by index in `aliases.names`."""
    return (
        _extract_prior_features(kb, aliases, pairs)
        | _extract_word_overlap_features(kb, aliases, pairs)
        | _extract_string_similarity_features(kb, aliases, pairs)
    )


def _extract_prior_features(kb: KB, aliases: NameAliases, pairs: GroupedRows) -> Features:
    """Return the features from link statistics. Counts are logarithmic, and fractions are smoothed."""
    names = aliases.names
    name_indices = pairs.group_indices
    hits = aliases.exact_hits
    exact = _get_alias_stats(hits, pairs)
    variant = _get_alias_stats(aliases.variant_hits, pairs)

    # Shape (name_count,).
    name_totals, variant_totals = aliases.totals
    max_link_counts = compute_group_max(hits.counts, hits.group_indices, len(names))
    page_counts, common_noun_counts, proper_noun_counts = kb.get_phrase_counts(aliases.keys)
    is_any_title = np.bincount(hits.group_indices, hits.flags & _TITLE_OR_REDIRECT > 0, len(names)) > 0

    # Shape (pair_count,).
    entity_links, piped_links, lower_links, entity_flags = kb.columns.take(
        pairs.rows, "links", "piped", "lower", "flags"
    )
    name_links = name_totals[name_indices]
    log_alias_links = np.log1p(exact.link_counts)
    is_lower = np.array([name.islower() for name in names], bool)[name_indices]
    is_upper = np.array([name.isupper() for name in names], bool)[name_indices]
    mixed_case_counts = exact.link_counts - exact.lower_counts - exact.upper_counts
    same_case_counts = np.where(is_lower, exact.lower_counts, np.where(is_upper, exact.upper_counts, mixed_case_counts))
    return {
        # P(entity | name), the number of links from the name to the entity, and the number of all the name's links.
        "prior": exact.link_counts / (name_links + 1),
        "alias_links": log_alias_links,
        "name_links": np.log1p(name_links),
        # The margin of `alias_links` to the name's most linked entity.
        "rival_links": np.log1p(np.maximum(max_link_counts[name_indices], exact.link_counts)) - log_alias_links,
        # The number of homonyms: the entities retrieved with the name as an alias.
        "namesakes": np.log1p(np.bincount(hits.group_indices, minlength=len(names)))[name_indices],
        # `alias_links` and `prior` for the name's variant in `NameAliases.variants`.
        "variant_links": np.log1p(variant.link_counts),
        "variant_prior": variant.link_counts / (variant_totals[name_indices] + 1),
        # The number of all links to the entity, and of those whose anchor is not its title.
        "entity_links": np.log1p(entity_links),
        "piped_links": np.log1p(piped_links),
        # P(name | entity).
        "alias_share": exact.link_counts / (entity_links + 1),
        "has_page": entity_flags & EntityFlag.PAGE.value > 0,
        "link_probability": compute_link_probability(name_totals, page_counts)[name_indices],
        # The fraction of the name's uses that are as a proper noun.
        "proper_share": compute_proper_fraction(common_noun_counts, proper_noun_counts)[name_indices],
        # Whether the name is an alias of the entity, whether its variant is, and whether that is a title or redirect.
        "exact": exact.is_hit,
        "variant": variant.is_hit,
        "variant_title": variant.is_hit & (variant.flags & _TITLE_OR_REDIRECT > 0),
        **dict(zip(_FLAG_FEATURES, exact.flags & _FLAG_BITS > 0, strict=True)),
        # Whether the name is a title or redirect of any entity.
        "name_is_a_title": is_any_title[name_indices],
        # The fraction of the alias's links to the entity that have the name's case.
        "same_case": (same_case_counts + 0.25) / (exact.link_counts + 0.5),
        # The fraction of the entity's links in lower case, which is high for a common noun.
        "common_entity": (lower_links + 0.25) / (entity_links + 1),
        "lower_case": is_lower,
        "upper_case": is_upper,
    }


def _hash_title_words(words: list[str]) -> list[int]:
    """Hash the first `words` and the last, as for a stored title, but pad with 1, since titles are padded with 0."""
    title_words = words[:-1][: TITLE_WORDS - 1] + words[-1:]
    return [*map(hash_word, title_words), *[1] * (TITLE_WORDS - len(title_words))]


def _extract_word_overlap_features(kb: KB, aliases: NameAliases, pairs: GroupedRows) -> Features:
    """Compare the words of the name with those of the entity's title."""
    name_indices = pairs.group_indices
    # Word keys of shape (word_count, pair_count). With the pairs on the last axis, reductions over words are fast.
    title_words, qualifier_words = (
        np.ascontiguousarray(column.T) for column in kb.columns.take(pairs.rows, "words", "qualifier")
    )
    name_words = np.array(list(map(_hash_title_words, aliases.words)), np.uint64).astype(np.uint32).T[:, name_indices]
    name_lengths = np.maximum((name_words > 1).sum(0), 1)
    title_lengths = np.maximum((title_words > 0).sum(0), 1)
    is_same_word = name_words[:, None] == title_words  # Indexed by name word, title word and pair.
    is_in_qualifier = (name_words[:, None] == qualifier_words).any(1)
    return {
        "name_words": np.log(name_lengths),
        "title_words": np.log(title_lengths),
        # The fraction of one side's words that occur in the other.
        "name_in_title": (is_same_word.any(1) | is_in_qualifier).sum(0) / name_lengths,
        "title_in_name": is_same_word.any(0).sum(0) / title_lengths,
        # Whether the first words are equal, and whether the last are.
        "first_word": is_same_word[0, 0],
        "last_word": is_same_word[name_lengths - 1, title_lengths - 1, np.arange(len(name_indices))],
        # Whether the title has a qualifier, as in `Mercury (planet)`.
        "qualified": qualifier_words[0] > 0,
    }


def _extract_string_similarity_features(kb: KB, aliases: NameAliases, pairs: GroupedRows) -> Features:
    """Compare the characters of the name with those of the entity's title."""
    name_indices = pairs.group_indices
    names = aliases.names

    def normalise_texts(texts: Sequence[str]) -> np.ndarray:
        return np.array([text.lower().rstrip(".") for text in texts], object)[name_indices]

    distinct_rows, entity_indices = factorize_array(pairs.rows)
    (titles,) = kb.columns.take(distinct_rows, "title")
    base_titles = np.array(
        [(remove_qualifier(title) if ")" in title else title).lower() for title in titles.tolist()], object
    )[entity_indices]
    lower_names = normalise_texts(names)
    similarities = process.cpdist(lower_names, base_titles, scorer=fuzz.ratio) / 100
    has_variant = aliases.has_variant[name_indices]
    if has_variant.any():
        lower_variants = normalise_texts(aliases.variants)[has_variant]
        variant_similarities = process.cpdist(lower_variants, base_titles[has_variant], scorer=fuzz.ratio) / 100
        similarities[has_variant] = np.maximum(similarities[has_variant], variant_similarities)
    is_similar = similarities > _ONE_EDIT_SIMILARITY
    distances = process.cpdist(lower_names[is_similar], base_titles[is_similar], scorer=OSA.distance, score_cutoff=1)
    is_one_edit = np.zeros(len(name_indices), bool)
    is_one_edit[is_similar] = distances == 1
    return {
        # The edit similarity of the name, or of its variant if that is higher, to the title without its qualifier.
        "spelling": similarities,
        "one_edit": is_one_edit,
        "same_title": titles[entity_indices] == np.array(names, object)[name_indices],
        # Whether the name is a prefix of the title.
        "starts_title": np.fromiter(map(str.startswith, base_titles, lower_names), bool, len(name_indices)),
        # Whether the name is an abbreviated word, such as `Calif.`
        "shortened": np.array([name.endswith(".") and name[:-1].isalpha() for name in names], bool)[name_indices],
    }
