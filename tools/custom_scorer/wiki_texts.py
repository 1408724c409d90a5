"""Split a wiki's held-out pages into short texts, with as many names as possible labelled with their entities."""

import re
from collections import Counter
from collections.abc import Iterator
from random import Random

import numpy as np

from tools.custom_scorer.augmentation import slice_labels
from topiclink.kb.kb import KB
from topiclink.kb.pages import Page, resolve_link_targets
from topiclink.records import Span
from topiclink.text.acronyms import find_acronym_definitions
from topiclink.text.hashing import hash_word, to_key_array
from topiclink.text.sentences import split_sentences
from topiclink.text.titles import remove_qualifier
from topiclink.training.custom_scorer import NIL, LabelledText

# All lengths are in characters.
_MAX_PAGE_LENGTH = 12_000
# A text ends with the first sentence that reaches a length drawn from these. Most texts are a single sentence.
_MIN_TEXT_LENGTHS = (*[25] * 12, 150, 150, 300, 300, 700, 1500, 3000)
_MAX_PREVIOUS_WORD_LENGTH = 25
_CAPITALISED_WORD_BEFORE = re.compile(r"\b[A-ZÀ-Ý]\w*\.?[ -]$")
_CAPITALISED_WORD_AFTER = re.compile(r"[ -][A-ZÀ-Ý]")


def split_page(kb: KB, page: Page, rng: Random) -> Iterator[LabelledText]:
    """Yield texts of whole sentences from `page`. A label is the entity's row as a string, or `NIL`.

    The first sentence is skipped, since the entity's description comes from it.
    """
    text = page.text[:_MAX_PAGE_LENGTH]
    ids_by_title = {title: NIL if row is None else str(row) for title, row in resolve_link_targets(kb, [page]).items()}
    links = {span: ids_by_title[target] for span, target in page.links.items() if span.end <= len(text)}
    page_entity = {remove_qualifier(page.title): ids_by_title[page.title]}
    labels = links | _label_unlinked_names(text, links, _collect_names(kb, text, links, page_entity))
    labels = dict(sorted(labels.items()))

    sentence_ends = [span.end for span in split_sentences(text)][:-1]  # The last sentence may be truncated.
    start = sentence_ends[0] if sentence_ends else 0
    min_length = rng.choice(_MIN_TEXT_LENGTHS)
    for end in sentence_ends[1:]:
        if end - start >= min_length:
            yield LabelledText(text[start:end].rstrip(), slice_labels(labels, start, end), has_fixed_spans=False)
            start = end
            min_length = rng.choice(_MIN_TEXT_LENGTHS)


def _collect_names(kb: KB, text: str, links: dict[Span, str], page_entity: dict[str, str]) -> dict[str, str]:
    """Return the entity id of each anchor, of its acronym, and of each person's last name that is unambiguous."""
    ids_by_name = page_entity | {text[start:end]: entity_id for (start, end), entity_id in links.items()}
    ids_by_acronym = {}
    for definition in find_acronym_definitions(text):
        long_form = text[slice(*definition.long)]
        if long_form in ids_by_name:
            ids_by_acronym[text[slice(*definition.short)]] = ids_by_name[long_form]
    ids_by_name |= ids_by_acronym

    people = {(name.split()[-1], entity_id) for name, entity_id in ids_by_name.items() if is_person_name(kb, name)}
    last_name_counts = Counter(last_name for last_name, _ in people)
    ids_by_last_name = {last_name: entity_id for last_name, entity_id in people if last_name_counts[last_name] == 1}
    return ids_by_last_name | ids_by_name


def _label_unlinked_names(text: str, links: dict[Span, str], ids_by_name: dict[str, str]) -> dict[Span, str]:
    """Label the occurrences of `ids_by_name` outside `links`, since an article links a name only once."""
    names = sorted((name for name in ids_by_name if len(name) > 1 and not name[0].isdigit()), key=len, reverse=True)
    if not names:
        return {}
    is_linked = np.zeros(len(text), bool)
    for start, end in links:
        is_linked[start:end] = True
    labels = {}
    alternatives = "|".join(map(re.escape, names))
    for match in re.finditer(rf"(?<![\w-])(?:{alternatives})(?![\w-])", text):
        span = Span(*match.span())
        may_be_partial_name = " " not in match[0] and has_capitalised_neighbour(text, span)
        if not may_be_partial_name and not is_linked[span.start : span.end].any():
            labels[span] = ids_by_name[match[0]]
    return labels


def is_person_name(kb: KB, name: str) -> bool:
    """Return whether `name` has two or three words, of which the first is often a first name."""
    words = name.split()
    if not 2 <= len(words) <= 3 or not (words[0].istitle() and words[-1].istitle()):
        return False
    usage = kb.language_stats.get_word_usage(to_key_array(map(hash_word, words)), words)
    return bool(usage.first[0] > 0.004 * usage.total[0] + 0.5 and usage.proper_noun_fraction[0] > 0.8)


def has_capitalised_neighbour(text: str, span: Span) -> bool:
    text_before = text[max(span.start - _MAX_PREVIOUS_WORD_LENGTH, 0) : span.start]
    return bool(_CAPITALISED_WORD_BEFORE.search(text_before) or _CAPITALISED_WORD_AFTER.match(text, span.end))
