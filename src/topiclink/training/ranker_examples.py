"""Training examples for the ranker. Wiki articles are augmented to resemble news: short, with names in many forms."""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topiclink.engines.protocol import Query
from topiclink.kb.kb import KB
from topiclink.kb.pages import Page, resolve_link_targets
from topiclink.kb.schema import EntityFlag
from topiclink.linker.passage import split_text
from topiclink.records import Span
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.languages import COMPANY_SUFFIXES, FORMS_OF_ADDRESS, NON_NAME_WORDS
from topiclink.text.sentences import split_sentences
from topiclink.text.titles import remove_qualifier
from topiclink.training.ranker_labels import NIL_ROW, Excerpt, infer_labels, resolve_probable_redirects

_EXCERPT_LENGTHS = (1, 1, 1, 200, 600, 1500, 3000, 3000, 6000, 12000)  # In characters, rounded up to a sentence end.
_MAX_EXCERPT_START = 16_000
_MAX_EXCERPT_LENGTH = 32_000

_SUBJECT_PREFIX_PROBABILITY = 0.7
_LOWERCASE_PROBABILITY = 0.03
_TYPO_PROBABILITY = 0.03
_AFFIX_PROBABILITY = 0.04
_SHORTENING_PROBABILITY = 0.4
_HARD_NEGATIVE_PROBABILITY = 0.08
_MIN_TYPO_NAME_LENGTH = 8
_MIN_SHORT_FORM_LINKS = 2

# These limit the mentions of one name for one entity in one text.
_MAX_SAMPLED_REPEATS = 3
_MAX_WEIGHTED_REPEATS = 9
_DATE_WEIGHT = 0.1
_POSSIBLE_REDIRECT_WEIGHT = 0.5


@dataclass(frozen=True)
class RankerExample:
    """A text with labelled mentions. `spans`, their gold KB `rows` (or `NIL_ROW`) and `weights` are parallel."""

    text: str
    spans: list[Span]
    rows: list[int]
    weights: list[float]


class _LinkedText(NamedTuple):
    text: str
    row_by_span: dict[Span, int]


def build_ranker_examples(kb: KB, pages: Sequence[Page]) -> list[RankerExample]:
    """Return the examples for `pages`, which must not be empty. The result is deterministic.

    A user's document is only split into passages. An article is split into excerpts, which are weakly labelled beyond
    their links and then augmented.
    """
    rng = random.Random(pages[0].key)
    linked_texts = []
    excerpts: list[Excerpt] = []
    for page in pages:
        row_by_title = {
            title: NIL_ROW if row is None else row for title, row in resolve_link_targets(kb, [page]).items()
        }
        links = {span: row_by_title[target] for span, target in page.links.items()}
        if page.kind == "document":
            for passage in split_text(page.text):
                linked_texts.append(_LinkedText(page.text[slice(*passage)], _crop_labels(links, passage)))
        else:
            excerpts += _sample_excerpts(page, resolve_probable_redirects(kb, links), row_by_title[page.title], rng)
    for excerpt, row_by_span in zip(excerpts, infer_labels(kb, excerpts), strict=True):
        linked_texts.append(_augment_names(kb, excerpt.text, row_by_span, rng))
        linked_texts += _generate_coreference_negatives(kb, excerpt, row_by_span, rng)
    return [_build_example(kb, text, row_by_span, rng) for text, row_by_span in linked_texts if row_by_span]


def _crop_labels(row_by_span: dict[Span, int], window: Span, prefix_length: int = 0) -> dict[Span, int]:
    """Return the labels inside `window`, with offsets into a text that consists of a prefix and the window."""
    shift = prefix_length - window.start
    return {
        Span(start + shift, end + shift): row
        for (start, end), row in row_by_span.items()
        if window.start <= start < end <= window.end
    }


def _sample_excerpts(page: Page, links: dict[Span, int], subject_row: int, rng: random.Random) -> Iterator[Excerpt]:
    subject_name = remove_qualifier(page.title)
    row_by_name = {page.text[start:end]: row for (start, end), row in links.items()} | {subject_name: subject_row}
    for window in _sample_windows(page.text, rng):
        # A news report gives its subject's full name first, and short forms afterwards.
        has_prefix = window.start > 0 and rng.random() < _SUBJECT_PREFIX_PROBABILITY
        prefix = f"{subject_name}: " if has_prefix else ""
        text = prefix + page.text[slice(*window)]
        yield Excerpt(text, _crop_labels(links, window, len(prefix)), row_by_name, subject_name)


def _sample_windows(text: str, rng: random.Random) -> Iterator[Span]:
    """Split the beginning of `text` at sentence ends into consecutive windows of random lengths."""
    start = 0
    min_length = rng.choice(_EXCERPT_LENGTHS)
    for _, end in split_sentences(text):
        if end - start >= min_length or end == len(text):
            yield Span(start, min(end, start + _MAX_EXCERPT_LENGTH))
            start = end
            min_length = rng.choice(_EXCERPT_LENGTHS)
            if start > _MAX_EXCERPT_START:
                return


def _generate_coreference_negatives(
    kb: KB, excerpt: Excerpt, row_by_span: dict[Span, int], rng: random.Random
) -> Iterator[_LinkedText]:
    """Yield sentences with a one-word mention, each prefixed by the full name of another entity with that surname.

    An example is `Michael Jordan: ` before a sentence that links the country or has `President Jordan`. The weak label
    of a surname always agrees with the full name, so without these the ranker would learn that they always corefer.
    """
    text = excerpt.text
    for span, row in row_by_span.items():
        name = text[slice(*span)]
        if not (name.istitle() and name.isalpha()):
            continue
        is_selected = _is_identified_by_honorific(kb, text, span, row) or (
            span in excerpt.links and rng.random() < _HARD_NEGATIVE_PROBABILITY
        )
        if not is_selected:
            continue
        full_names = _find_full_names(kb, name, excluded_row=row)
        if full_names:
            sentences = split_sentences(text)
            start, end = sentences[bisect_right(sentences, (span.start, len(text))) - 1]
            prefix = f"{rng.choice(full_names[:3])}: "
            yield _LinkedText(prefix + text[start:end], _crop_labels({span: row}, Span(start, end), len(prefix)))


def _is_identified_by_honorific(kb: KB, text: str, span: Span, row: int) -> bool:
    """Return whether a word such as `President` precedes `span`, and the two together are an alias of `row`."""
    previous_words = text[max(span.start - 20, 0) : span.start].split()
    if not previous_words or previous_words[-1].lower() not in NON_NAME_WORDS:
        return False
    alias = f"{previous_words[-1]} {text[slice(*span)]}"
    return row in kb.find_aliases(to_key_array([hash_name(alias)]), 2).rows


def _find_full_names(kb: KB, surname: str, excluded_row: int) -> list[str]:
    """Return the two-word titles of popular entities that end in `surname`."""
    (hits,) = kb.engine.search([Query(surname, "all", 20, weight_by_popularity=True)])
    (titles,) = kb.columns.take(np.setdiff1d(hits.rows, excluded_row).astype(np.int64), "title")
    return [title for title in titles if title.split()[1:] == [surname]]


def _augment_names(kb: KB, text: str, row_by_span: dict[Span, int], rng: random.Random) -> _LinkedText:
    """Rewrite a random sample of the labelled names, and shift the spans accordingly."""
    labels = sorted(row_by_span.items())
    entity_types = kb.types.get_names(np.array([max(row, 0) for _, row in labels], np.int64))
    output_text = ""
    output_labels = {}
    copied_end = 0
    for ((start, end), row), entity_type in zip(labels, entity_types, strict=True):
        name = text[start:end]
        preceding_text = text[copied_end:start]
        variant = _perturb_name(name, row, entity_type, rng)
        if variant is None:
            variant = _sample_short_form(kb, name, row, rng)
            # `the Boston Celtics` becomes `Boston`, or `the Celtics`.
            if variant and name.startswith(variant) and preceding_text.endswith(" the "):
                preceding_text = preceding_text.removesuffix("the ")
        output_name = name if variant is None else variant
        output_text += preceding_text + output_name
        output_labels[Span(len(output_text) - len(output_name), len(output_text))] = row
        copied_end = end
    return _LinkedText(output_text + text[copied_end:], output_labels)


def _perturb_name(name: str, row: int, entity_type: str | None, rng: random.Random) -> str | None:
    """Return `name` in lower case, with a typo, or with an affix such as `Mr.` or `Inc.`, or None if not sampled."""
    draw = rng.random()
    if " " in name and draw < _LOWERCASE_PROBABILITY:
        return name.lower()
    if len(name) >= _MIN_TYPO_NAME_LENGTH and draw > 1 - _TYPO_PROBABILITY:
        index = rng.randrange(1, len(name))
        if name[index].islower():
            return name[:index] + rng.choice("aeilnorst") + name[index + 1 :]
    if row != NIL_ROW and name[0].isupper() and rng.random() < _AFFIX_PROBABILITY:
        if entity_type == "person":
            return f"{rng.choice(FORMS_OF_ADDRESS)} {name}"
        if entity_type == "organisation":
            return f"{name} {rng.choice(COMPANY_SUFFIXES)}"
        return name
    return None


def _sample_short_form(kb: KB, name: str, row: int, rng: random.Random) -> str | None:
    """Return the start or the last word of `name`, if it is sampled and is also an anchor text of links to `row`."""
    if rng.random() >= _SHORTENING_PROBABILITY:
        return None
    words = name.split()
    if len(words) not in (2, 3) or not name.istitle() or not name.replace(" ", "").isalpha():
        return None
    short_form = rng.choice([words[0], " ".join(words[:-1]), words[-1]])
    hits = kb.find_aliases(to_key_array([hash_name(short_form)]), 20)
    return short_form if hits.counts[hits.rows == row].sum() >= _MIN_SHORT_FORM_LINKS else None


def _build_example(kb: KB, text: str, row_by_span: dict[Span, int], rng: random.Random) -> RankerExample:
    """For each pair of a name and an entity, keep the first mention and a sample of the others, and weight them."""
    spans_by_name_and_row = defaultdict(list)
    for span, row in sorted(row_by_span.items()):
        spans_by_name_and_row[text[slice(*span)], row].append(span)
    rows = np.array([max(row, 0) for _, row in spans_by_name_and_row], np.int64)
    titles, entity_flags = kb.columns.take(rows, "title", "flags")
    example = RankerExample(text, [], [], [])
    for ((name, row), spans), title, flags in zip(spans_by_name_and_row.items(), titles, entity_flags, strict=True):
        weight = min(len(spans), _MAX_WEIGHTED_REPEATS) ** 0.5 * _get_label_weight(name, row, title, flags)
        sample_size = min(len(spans), _MAX_SAMPLED_REPEATS)
        example.spans.extend([spans[0], *rng.sample(spans[1:], sample_size - 1)])
        example.rows.extend([NIL_ROW if flags & EntityFlag.UNSEEN else row] * sample_size)
        example.weights.extend([weight / sample_size] * sample_size)
    return example


def _get_label_weight(name: str, row: int, title: str, flags: int) -> float:
    if name[0].isdigit() or name[-1].isdigit():
        return _DATE_WEIGHT
    # The target of an unpiped link that has no page may be a redirect, and thus a duplicate of the correct entity.
    if row != NIL_ROW and not flags & EntityFlag.PAGE and name.lower().startswith(title.lower()):
        return _POSSIBLE_REDIRECT_WEIGHT
    return 1
