"""Weak labels for the ranker: the entities of an article's unlinked mentions.

Wiki editors link only the first mention of an entity, and rarely a well-known one, so links alone are a biased sample.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from topiclink.kb.kb import KB
from topiclink.kb.schema import AliasFlag, EntityFlag
from topiclink.linker.batches import PassageInput, tokenize_passages
from topiclink.linker.candidates.wiki.mention_groups import MentionGroups, group_mentions
from topiclink.linker.candidates.wiki.short_forms import Shortening, compute_person_scores, find_short_forms
from topiclink.linker.detection.aliases import MIN_LINK_PROBABILITY, compute_link_probability
from topiclink.linker.detection.detector import detect_mentions
from topiclink.records import Span
from topiclink.text.hashing import hash_name, to_key_array

NIL_ROW = -1  # The label of a mention that refers to no entity in the KB.
_MIN_COMMON_TITLE_LINKS = 15
_MIN_DOMINANT_FRACTION = 0.6  # Of an alias's links.
_MIN_SUPPORTING_LINKS = 3  # This many links from an alias to an entity confirm a doubtful label.
_MAX_ENTITIES_PER_ALIAS = 12
_MIN_REDIRECT_LINK_RATIO = 0.25  # Links to the redirect's target with its title as anchor text, per link to itself.


@dataclass(frozen=True)
class Excerpt:
    """A part of an article.

    Attributes:
        links: The KB row of each link in `text`.
        row_by_name: The KB row of each anchor text in the whole article, and of `subject_name`.
        subject_name: The article's title without its qualifier.
    """

    text: str
    links: dict[Span, int]
    row_by_name: dict[str, int]
    subject_name: str


def resolve_probable_redirects(kb: KB, links: dict[Span, int]) -> dict[Span, int]:
    """Return `links` with each target that is probably a redirect replaced, since a partial dump lacks most redirects.

    Such a target has no page, no QID and few piped links, and its title is a common alias of a more popular entity.
    """
    spans = list(links)
    rows = np.array(list(links.values()), np.int64)
    link_counts, piped_counts, flags, ids, titles = kb.columns.take(
        np.maximum(rows, 0), "links", "piped", "flags", "id", "title"
    )
    is_only_link_target = (flags & (EntityFlag.PAGE | EntityFlag.UNSEEN) == 0) & (ids == titles)
    is_rarely_piped = piped_counts <= link_counts // 30
    suspect_indices = np.flatnonzero((rows != NIL_ROW) & is_only_link_target & is_rarely_piped)

    title_keys = to_key_array(map(hash_name, titles[suspect_indices]))
    key_indices, target_rows, alias_counts = kb.aliases.find(title_keys, "row", "count", limit=2)
    link_indices = suspect_indices[key_indices]
    (target_link_counts,) = kb.columns.take(target_rows, "links")
    is_common_alias = alias_counts > _MIN_REDIRECT_LINK_RATIO * link_counts[link_indices]
    is_redirect = is_common_alias & (target_link_counts > link_counts[link_indices])
    # In reverse order, so that the most frequent target of a title overwrites the other.
    redirects = zip(link_indices[is_redirect][::-1], target_rows[is_redirect][::-1], strict=True)
    return links | {spans[index]: int(target_row) for index, target_row in redirects}


def infer_labels(kb: KB, excerpts: Sequence[Excerpt]) -> Iterator[dict[Span, int]]:
    """For each of `excerpts`, yield the KB rows of its links and of the detected mentions that a rule can label."""
    if not excerpts:
        return
    mentions = detect_mentions(tokenize_passages(kb, [PassageInput(excerpt.text) for excerpt in excerpts]))
    span_lists = [
        [*excerpt.links, *_select_unlinked_spans(excerpt, spans)]
        for excerpt, spans in zip(excerpts, mentions.spans, strict=True)
    ]
    groups = group_mentions(replace(mentions, spans=span_lists, detected_spans=span_lists))
    group_rows: list[int | None] = [None] * len(groups.names)
    if groups.names and len(groups.passages.tokens):
        group_rows = list(_infer_group_rows(kb, groups, excerpts))
    for excerpt, index_by_span in zip(excerpts, groups.requested_indices, strict=True):
        row_by_span = {span: group_rows[groups.group_indices[index]] for span, index in index_by_span.items()}
        yield {span: row for span, row in row_by_span.items() if row is not None} | excerpt.links


def _select_unlinked_spans(excerpt: Excerpt, spans: Sequence[Span]) -> list[Span]:
    is_linked = bytearray(len(excerpt.text))
    for start, end in excerpt.links:
        is_linked[start:end] = b"\1" * (end - start)
    return [span for span in spans if not any(is_linked[span.start : span.end])]


@dataclass(frozen=True)
class _AliasStats:
    """How the wiki uses a name as an anchor text.

    Attributes:
        link_counts: The number of links, by the target's KB row.
        is_common_title: Whether the name is a title or redirect that is often linked.
        dominant_row: The target of most links, if there is one and the name is a common title.
    """

    link_counts: dict[int, int]
    is_common_title: bool
    dominant_row: int | None

    def supports_row(self, row: int) -> bool:
        return self.link_counts.get(row, 0) >= _MIN_SUPPORTING_LINKS


class _LongForm(NamedTuple):
    """A longer name in the same excerpt. `shortening` says how the short name derives from it."""

    name: str
    shortening: Shortening
    person_score: float


def _get_alias_stats(kb: KB, names: list[str]) -> Iterator[_AliasStats]:
    keys = to_key_array(map(hash_name, names))
    name_indices, rows, counts = kb.aliases.find(keys, "row", "count", limit=_MAX_ENTITIES_PER_ALIAS)
    link_counts_by_name: list[dict[int, int]] = [{} for _ in names]
    for name_index, row, count in zip(name_indices.tolist(), rows.tolist(), counts.tolist(), strict=True):
        link_counts_by_name[name_index][row] = count
    totals, flags = kb.get_alias_stats(keys)
    common_title_mask = (
        (totals >= _MIN_COMMON_TITLE_LINKS)
        & (flags & (AliasFlag.TITLE | AliasFlag.REDIRECT) > 0)
        & (compute_link_probability(totals, kb.get_phrase_counts(keys)[0]) > MIN_LINK_PROBABILITY)
    )
    for link_counts, is_common_title, total in zip(
        link_counts_by_name, common_title_mask.tolist(), totals.tolist(), strict=True
    ):
        dominant_rows = (row for row, count in link_counts.items() if count > _MIN_DOMINANT_FRACTION * total)
        yield _AliasStats(link_counts, is_common_title, next(dominant_rows, None) if is_common_title else None)


def _infer_group_rows(kb: KB, groups: MentionGroups, excerpts: Sequence[Excerpt]) -> Iterator[int | None]:
    """Yield the KB row of each of `groups`, or None if it is uncertain."""
    person_scores = compute_person_scores(groups)
    long_forms_by_group = defaultdict(list)
    short_forms = zip(*(column.tolist() for column in find_short_forms(groups)), strict=True)
    for short_index, long_index, shortening in short_forms:
        long_form = _LongForm(groups.names[long_index], shortening, person_scores[long_index])
        long_forms_by_group[short_index].append(long_form)
    for index, (name, alias) in enumerate(zip(groups.names, _get_alias_stats(kb, groups.names), strict=True)):
        yield _infer_row(name, alias, long_forms_by_group[index], excerpts[groups.text_indices[index]])


def _infer_row(name: str, alias: _AliasStats, long_forms: list[_LongForm], excerpt: Excerpt) -> int | None:
    """Use the article's link from `name`, else that from its only long form, else the alias's dominant entity."""
    if name in excerpt.row_by_name:
        row = excerpt.row_by_name[name]
        # A link from `France` to `Elections in France` does not apply to other mentions of `France`.
        is_atypical_link = alias.dominant_row and name != excerpt.subject_name and not alias.supports_row(row)
        return None if is_atypical_link else row

    # The article's subject takes precedence over other long forms.
    long_forms = [long_form for long_form in long_forms if long_form.name == excerpt.subject_name] or long_forms
    if len(long_forms) == 1 and long_forms[0].name in excerpt.row_by_name:
        row = excerpt.row_by_name[long_forms[0].name]
        return row if _is_reliable_short_form(name, alias, long_forms[0], excerpt) or alias.supports_row(row) else None

    has_linked_homonym = any(
        row != alias.dominant_row and row in alias.link_counts for row in excerpt.row_by_name.values()
    )
    return None if long_forms or has_linked_homonym else alias.dominant_row


def _is_reliable_short_form(name: str, alias: _AliasStats, long_form: _LongForm, excerpt: Excerpt) -> bool:
    if long_form.shortening == Shortening.LAST:
        return long_form.person_score > (0.6 if alias.is_common_title else 0.3)
    if long_form.shortening == Shortening.FIRST:
        return long_form.name == excerpt.subject_name and not alias.is_common_title
    return len(name) > 2  # Two initials are too ambiguous.
