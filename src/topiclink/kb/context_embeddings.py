"""The hashed context features of a mention, whose embeddings are compared with those of its candidates.

The inner product of a context's embedding and an entity's estimates their pointwise mutual information. There are two
such models. That of an entity's `kind` reads adjacent tokens in order, and that of its `topic` a bag of words.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from topiclink.arrays import clip_values
from topiclink.text.batch import TokenBatch, TokenSpans
from topiclink.text.tokens import NUMBER

DIMENSIONS = 32
# Embeddings are multiplied by these and stored as int8.
CONTEXT_QUANTIZATION_SCALE = 160
ENTITY_QUANTIZATION_SCALE = 40
_TOPIC_DISTANCES = np.array([1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 31])
WINDOW_WORDS = 2 * len(_TOPIC_DISTANCES)

# The indices of the attributes that `extract_kind_features` stacks: three words on each side, the shapes of the two
# adjacent ones, and the adjacent punctuation.
_BEFORE = (0, 1, 2)
_AFTER = (3, 4, 5)
_SHAPES = (6, 7)
_OPENING = 8
_CLOSING = 9
_KIND_TEMPLATES = (
    (_OPENING, _BEFORE[0]), (_BEFORE[1],), (_BEFORE[2],), (_OPENING, *_BEFORE[:2]),
    (_CLOSING, _AFTER[0]), (_AFTER[1],), (_AFTER[2],), (_CLOSING, *_AFTER[:2]),
    (_OPENING, _CLOSING, *_SHAPES), (_OPENING, _CLOSING, _BEFORE[0], _AFTER[0]),
)  # fmt: skip
# The templates are padded to one length and hashed together. Each takes the hash after its last real attribute.
_PADDED_TEMPLATES = np.array(list(zip_longest(*_KIND_TEMPLATES, fillvalue=0)))
_TEMPLATE_INDICES = np.arange(len(_KIND_TEMPLATES))
_LAST_ATTRIBUTE_INDICES = np.array([len(template) - 1 for template in _KIND_TEMPLATES])


def hash_columns(salt: int, *columns: np.ndarray) -> np.ndarray:
    """Combine integer `columns` of one shape into a uint32 hash of that shape."""
    return _compute_running_hashes(salt, np.array([column.astype(np.uint32) for column in columns]))[-1]


def _compute_running_hashes(salt: int | np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Overwrite each of `columns` with the hash of itself and all before it, and return `columns`."""
    previous_hash = (np.asarray(salt) * 0x9E3779B1).astype(np.uint32)
    for column in columns:
        column ^= previous_hash
        column *= np.uint32(0x85EBCA6B)
        column ^= column >> 15
        previous_hash = column
    return columns


def _get_context_tokens(
    batch: TokenBatch, mentions: TokenSpans, distances: np.ndarray, segment_ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the tokens at `distances` before and then after each mention.

    The second result says which of them share the mention's value in `segment_ids`, such as its sentence. Both have
    the shape (2 * len(distances), mention_count).
    """
    edge_indices = np.array([mentions.starts, mentions.ends - 1]).repeat(len(distances), 0)
    unclipped_indices = edge_indices + np.concatenate((-distances, distances))[:, None]
    token_indices = clip_values(unclipped_indices, 0, len(batch) - 1)
    is_present = (token_indices == unclipped_indices) & (segment_ids[token_indices] == segment_ids[edge_indices])
    return token_indices, is_present


def extract_kind_features(batch: TokenBatch, mentions: TokenSpans) -> np.ndarray:
    """Return hashes of shape (mention_count, template_count)."""
    token_indices, is_present = _get_context_tokens(batch, mentions, np.arange(1, 4), batch.sentence_ids)
    keys = np.where(batch.shapes[token_indices] == NUMBER, 1, batch.keys[token_indices]) * is_present
    shapes = (batch.shapes[token_indices[::3]] + 1) * is_present[::3]
    punctuation = batch.punctuation_before[mentions.starts], batch.punctuation_after[mentions.ends - 1]
    attributes = np.concatenate((keys, shapes, punctuation), dtype=np.uint32, casting="unsafe")
    hashes = _compute_running_hashes(_TEMPLATE_INDICES[:, None] + 1, attributes.take(_PADDED_TEMPLATES, 0))
    return hashes[_LAST_ATTRIBUTE_INDICES, _TEMPLATE_INDICES].T


def extract_topic_features(batch: TokenBatch, mentions: TokenSpans) -> np.ndarray:
    """Return hashes of shape (mention_count, WINDOW_WORDS)."""
    token_indices, is_present = _get_context_tokens(batch, mentions, _TOPIC_DISTANCES, batch.text_indices)
    return (batch.keys[token_indices] * is_present).T.astype(np.uint32)


@dataclass(frozen=True)
class ContextAspect:
    """One of the two models. A context's embedding is `weight` times the sum of its features' embeddings."""

    name: str
    extract_features: Callable[[TokenBatch, TokenSpans], np.ndarray]
    weight: float


KIND_ASPECT = ContextAspect("kind", extract_kind_features, 0.3)
TOPIC_ASPECT = ContextAspect("topic", extract_topic_features, 0.2)
ASPECTS = (KIND_ASPECT, TOPIC_ASPECT)
EMBEDDING_SCHEMA = dict.fromkeys((aspect.name for aspect in ASPECTS), f"({DIMENSIONS},)i1")
