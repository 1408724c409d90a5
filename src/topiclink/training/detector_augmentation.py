"""Data augmentation for the mention detector: labelled pages are cut and recased like queries, tweets and headlines."""

import random
import re
from collections.abc import Iterator
from zlib import crc32

import numpy as np

from topiclink.arrays import expand_ranges, roll_rows
from topiclink.text.batch import TokenBatch
from topiclink.text.languages import COMPANY_SUFFIXES
from topiclink.training.detector_labels import NameLabels

# A token's label is the index of its name, or one of these.
OUTSIDE = -1
UNLABELLED = -2

_SEGMENT_LENGTHS = (2, 3, 4, 6, 8, 12, 12, 20, 20, 40, 100, 400)  # In tokens.
_MAX_UNPUNCTUATED_TOKENS = 8  # A longer segment keeps the character after its last token, such as a full stop.
_LOWERCASE_PROBABILITY = 0.01
_SUFFIX_PROBABILITY = 0.015
_MAX_SHORT_SEGMENT_TOKENS = 25
# For the original case, sentence case, lower case, headline case, title case and upper case.
_SHORT_SEGMENT_CASING_WEIGHTS = (3, 4, 5, 1.5, 1, 1)
_LONG_SEGMENT_CASING_WEIGHTS = (10, 0, 0.5, 0, 0, 0)
_LONG_WORD_PATTERN = re.compile(r"\b\w{4,}")


def augment_texts(
    name_labels: NameLabels, rng: random.Random, *, capitalise_nouns: bool
) -> tuple[TokenBatch, np.ndarray]:
    """Split the labelled texts into segments of random lengths, and vary their names and their case.

    Args:
        name_labels: The texts and their labels.
        rng: The source of all random choices.
        capitalise_nouns: Whether to imitate a language that capitalises common nouns, as German does.

    Returns:
        The tokens of the segments, and their labels, of shape (token_count,).
    """
    names = name_labels.names
    labels = np.where(name_labels.is_outside, OUTSIDE, UNLABELLED)
    name_indices, token_indices = expand_ranges(names.starts, names.ends - names.starts)
    labels[token_indices] = name_indices

    texts = []
    labels_by_text = []
    for start, end in _sample_segments(name_labels.tokens, labels, rng):
        text, text_labels = _augment_names(name_labels.tokens, start, labels[start:end], rng)
        texts.append(_sample_casing(text, end - start, rng, capitalise_nouns=capitalise_nouns))
        labels_by_text.append(text_labels)

    tokens = TokenBatch(texts)
    # In rare cases recasing splits or merges tokens, so that the labels are no longer aligned.
    aligned_labels = [
        text_labels if len(text_labels) == token_count else np.full(token_count, UNLABELLED)
        for text_labels, token_count in zip(labels_by_text, tokens.token_counts, strict=True)
    ]
    return tokens, np.concatenate([np.empty(0, np.intp), *aligned_labels])


def _sample_segments(tokens: TokenBatch, labels: np.ndarray, rng: random.Random) -> Iterator[tuple[int, int]]:
    """Yield consecutive ranges of token indices that cross no text boundary and split no name."""
    may_start_segment = (labels == OUTSIDE) | (labels != roll_rows(labels, 1)) | (tokens.positions == 0)
    boundaries = np.flatnonzero(np.append(may_start_segment, True))
    start = 0
    for text_end in np.cumsum(tokens.token_counts).tolist():
        while start < text_end:
            min_end = min(start + rng.choice(_SEGMENT_LENGTHS), text_end)
            end = int(boundaries[np.searchsorted(boundaries, min_end)])
            yield start, end
            start = end


def _augment_names(
    tokens: TokenBatch, first_token: int, labels: np.ndarray, rng: random.Random
) -> tuple[str, np.ndarray]:
    """Return the text and the labels of a segment, with a few names in lower case or followed by a company suffix.

    The segment starts at the index `first_token`, and has a token for each of `labels`.
    """
    segment = slice(first_token, first_token + len(labels))
    batch_offset = tokens.starts[first_token]
    token_starts = tokens.starts[segment] - batch_offset
    token_ends = tokens.ends[segment] - batch_offset
    text_index = tokens.text_indices[first_token]
    text_start = batch_offset - tokens.text_offsets[text_index]
    text_length = token_ends[-1] + (len(labels) > _MAX_UNPUNCTUATED_TOKENS)
    text = tokens.texts[text_index][text_start : text_start + text_length]

    is_last_in_name = (labels >= 0) & (labels != np.append(labels[1:], OUTSIDE))
    # From right to left, so that an insertion does not shift the remaining names.
    for last_index in np.flatnonzero(is_last_in_name)[::-1].tolist():
        name_end = token_ends[last_index]
        draw = rng.random()
        if draw < _LOWERCASE_PROBABILITY:
            name_start = token_starts[np.argmax(labels == labels[last_index])]
            text = text[:name_start] + text[name_start:name_end].lower() + text[name_end:]
        elif draw > 1 - _SUFFIX_PROBABILITY:
            text = f"{text[:name_end]} {rng.choice(COMPANY_SUFFIXES)}{text[name_end:]}"
            labels = np.insert(labels, last_index, labels[last_index])
    return text, labels


def _sample_casing(text: str, token_count: int, rng: random.Random, *, capitalise_nouns: bool) -> str:
    to_prose_case = _capitalise_pseudo_nouns if capitalise_nouns else str

    def to_sentence_case(text: str) -> str:
        return to_prose_case(text[:1].upper() + text[1:])

    casings = (to_prose_case, to_sentence_case, str.lower, _to_headline_case, str.title, str.upper)
    is_short = token_count <= _MAX_SHORT_SEGMENT_TOKENS
    (apply_casing,) = rng.choices(casings, _SHORT_SEGMENT_CASING_WEIGHTS if is_short else _LONG_SEGMENT_CASING_WEIGHTS)
    return apply_casing(text)


def _to_headline_case(text: str) -> str:
    return _LONG_WORD_PATTERN.sub(lambda match: match[0][0].upper() + match[0][1:], text)


def _capitalise_pseudo_nouns(text: str) -> str:
    """Capitalise half of the long words. A hash selects them, so that a word has the same case everywhere."""
    return _LONG_WORD_PATTERN.sub(
        lambda match: _to_headline_case(match[0]) if crc32(match[0].encode()) % 2 else match[0], text
    )
