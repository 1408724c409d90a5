"""Training of the context embeddings (see `kb/context_embeddings.py`) on the links of all counted pages."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from topiclink.arrays import get_positions_in_groups
from topiclink.batching import batched
from topiclink.kb.artifact_types import TABLES
from topiclink.kb.context_embeddings import (
    ASPECTS,
    CONTEXT_QUANTIZATION_SCALE,
    DIMENSIONS,
    ENTITY_QUANTIZATION_SCALE,
    ContextAspect,
    hash_columns,
)
from topiclink.kb.kb import KB
from topiclink.kb.pages import read_counted_keys, read_pages, resolve_link_targets
from topiclink.kb.shards import list_shards
from topiclink.ml.activations import softmax
from topiclink.ml.embedding_bag import EmbeddingBag
from topiclink.records import Span
from topiclink.resources import Resources
from topiclink.storage.generations import Generation
from topiclink.text.batch import TokenBatch, TokenSpans
from topiclink.text.hashing import hash_word, to_key_array
from topiclink.text.titles import remove_qualifier
from topiclink.text.words import split_words

MIN_TRAINING_LINKS = 100_000  # With fewer links in the KB, the models learn nothing.
_MAX_LINKS_PER_ENTITY = 100  # An entity with more links is subsampled to about this many.
_MAX_SURNAMES_PER_PAGE = 8
_LINKS_PER_BUCKET = 5
_MAX_BUCKETS = 1 << 21
_SHUFFLE_BUFFER_SHARDS = 150
_BATCH_SIZE = 4096
_CONTRAST_GROUP_SIZE = 64  # The entities of the other examples in a group are an example's negatives.
_CONTEXT_LEARNING_RATE = 0.7
_ENTITY_LEARNING_RATE = 1.5
_L2_PENALTY = 0.02
_ENTITY_BAG_SCALE = 0.5
_NO_ROW = -1


@dataclass(frozen=True)
class _LinkExamples:
    """The training examples of one shard of pages.

    Attributes:
        rows: Shape (example_count,). The KB row of the linked entity.
        context_features: For each of `ASPECTS`, hashes of shape (example_count, feature_count).
    """

    rows: np.ndarray
    context_features: list[np.ndarray]


class ContextEmbeddingModel:
    """A dual encoder of contexts and entities for one `aspect`, trained by a softmax with in-batch negatives.

    Args:
        aspect: The type of context that the model reads.
        bucket_count: The size of the hashed feature tables.
        entity_features: Shape (kb_row_count, feature_count). Indices into the entity table, by KB row.
        rng: The source of the initial context embeddings.
    """

    def __init__(
        self, aspect: ContextAspect, bucket_count: int, entity_features: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.aspect = aspect
        self._bucket_count = bucket_count
        self._entity_features = entity_features
        context_weights = rng.standard_normal((bucket_count, DIMENSIONS), np.float32) / 50
        self._context_encoder = EmbeddingBag(context_weights, _CONTEXT_LEARNING_RATE, aspect.weight)
        entity_weights = np.zeros((bucket_count + len(entity_features), DIMENSIONS), np.float32)
        self._entity_encoder = EmbeddingBag(entity_weights, _ENTITY_LEARNING_RATE, _ENTITY_BAG_SCALE)

    def fit(self, context_features: np.ndarray, rows: np.ndarray, batches: list[np.ndarray]) -> None:
        """Take a gradient step for each of `batches`.

        Args:
            context_features: Hashes of shape (example_count, feature_count).
            rows: Shape (example_count,). The KB row of each example's entity.
            batches: Example indices. The length of each batch is a multiple of `_CONTRAST_GROUP_SIZE`.
        """
        for batch in batches:
            self._fit_batch(context_features[batch], rows[batch])

    def _fit_batch(self, context_features: np.ndarray, rows: np.ndarray) -> None:
        context_bags = context_features.reshape(-1, _CONTRAST_GROUP_SIZE, context_features.shape[1])
        contexts, update_contexts = self._context_encoder.forward(context_bags % self._bucket_count)
        entity_bags = self._entity_features[rows.reshape(-1, _CONTRAST_GROUP_SIZE)]
        entities, update_entities = self._entity_encoder.forward(entity_bags)
        logits = contexts @ entities.transpose(0, 2, 1)  # Indexed by group, context and entity.
        logit_gradients = softmax(logits) - np.eye(_CONTRAST_GROUP_SIZE, dtype=np.float32)
        update_contexts(logit_gradients @ entities + _L2_PENALTY * contexts)
        update_entities(logit_gradients.transpose(0, 2, 1) @ contexts + _L2_PENALTY * entities)

    def quantize_context_embeddings(self) -> np.ndarray:
        """Return the quantized embeddings of the context features, of shape (bucket_count, DIMENSIONS)."""
        return _round_to_int8_range(self._context_encoder.weights * self.aspect.weight * CONTEXT_QUANTIZATION_SCALE)

    def quantize_entity_embeddings(self, rows: np.ndarray) -> np.ndarray:
        """Return the quantized embeddings of the entities in the KB's `rows`, of shape (len(rows), DIMENSIONS)."""
        sums = self._entity_encoder.weights[self._entity_features[rows]].sum(1)
        return _round_to_int8_range(sums * _ENTITY_BAG_SCALE * ENTITY_QUANTIZATION_SCALE)


def _round_to_int8_range(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(-127, 127)


def train_context_embeddings(
    kb: KB, row_batches: Sequence[np.ndarray], resources: Resources
) -> tuple[list[ContextEmbeddingModel], int]:
    """Train for one epoch. `row_batches` must cover all rows of `kb`, in order.

    Returns:
        A model for each of `ASPECTS`, and the number of training examples.
    """
    rng = np.random.default_rng(0)
    bucket_count = min(kb.metadata.links // _LINKS_PER_BUCKET, _MAX_BUCKETS)
    entity_features = np.vstack([_extract_entity_features(kb, rows, bucket_count) for rows in row_batches])
    models = [ContextEmbeddingModel(aspect, bucket_count, entity_features, rng) for aspect in ASPECTS]
    shards = list_shards(kb.generation, "pages")
    shuffled_shards = [shards[index] for index in rng.permutation(len(shards))]
    read_examples = partial(_read_link_examples, kb.generation.select(TABLES))
    example_count = 0
    for buffer in batched(resources.map(read_examples, shuffled_shards, "Reading links"), _SHUFFLE_BUFFER_SHARDS):
        rows = np.concatenate([examples.rows for examples in buffer])
        example_count += len(rows)
        fit_model = partial(ContextEmbeddingModel.fit, rows=rows, batches=_sample_batches(len(rows), rng))
        features_by_aspect = map(np.vstack, zip(*(examples.context_features for examples in buffer), strict=True))
        with ThreadPoolExecutor(resources.thread_count) as executor, threadpool_limits(1):
            list(executor.map(fit_model, models, features_by_aspect))
    return models, example_count


def _sample_batches(example_count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Shuffle the example indices and split them into batches. Those that do not fill a contrast group are dropped."""
    example_indices = rng.permutation(example_count)[example_count % _CONTRAST_GROUP_SIZE :]
    return np.split(example_indices, range(_BATCH_SIZE, example_count - _CONTRAST_GROUP_SIZE, _BATCH_SIZE))


def _extract_entity_features(kb: KB, rows: np.ndarray, bucket_count: int) -> np.ndarray:
    """Return indices into the entity table, of shape (len(rows), feature_count).

    The last is the entity's own, and the others are hashed features of its title. Those dominate for a rare entity.
    """
    title_keys, qualifier_keys, link_counts, lowercase_counts = kb.columns.take(
        rows, "words", "qualifier", "links", "lower"
    )
    title_lengths = (title_keys > 0).sum(1)
    qualifier_lengths = (qualifier_keys > 0).sum(1)
    indices = np.arange(len(rows))
    title_hashes = (
        hash_columns(1, title_keys[indices, title_lengths - 1], title_lengths > 1),
        hash_columns(2, title_keys[:, 0], title_lengths > 1),
        hash_columns(3, title_keys[indices, title_lengths - 2] * (title_lengths > 2)),
        hash_columns(4, qualifier_keys[:, 0]),
        hash_columns(4, qualifier_keys[indices, qualifier_lengths - 1]),
        hash_columns(5, title_lengths, 2 * lowercase_counts > link_counts, qualifier_keys[:, 0] > 0),
    )
    title_buckets = [hashes % bucket_count for hashes in title_hashes]
    return np.stack([*title_buckets, bucket_count + rows], axis=1).astype(np.int32)


def _read_link_examples(generation: Generation, shard: Path) -> _LinkExamples:
    """Return a subsample of the links in `shard`, and the mentions of each page's subject by its surname."""
    kb = KB(generation)
    pages = read_pages(shard, read_counted_keys(kb, shard))
    tokens = TokenBatch([page.text for page in pages])
    row_by_title = resolve_link_targets(kb, pages)

    def get_rows(titles: Iterable[str]) -> np.ndarray:
        return np.array([_NO_ROW if row_by_title[title] is None else row_by_title[title] for title in titles], np.int64)

    links = tokens.to_token_spans([list(map(Span, page.starts, page.ends)) for page in pages])
    link_rows = get_rows(target for page in pages for target in page.targets[: len(page.starts)])
    (link_counts,) = kb.columns.take(np.maximum(link_rows, 0), "links")
    rng = np.random.default_rng(len(link_rows))
    is_sampled = rng.random(len(link_rows)) * link_counts < _MAX_LINKS_PER_ENTITY

    surname_indices = _find_surname_tokens(tokens, [page.title for page in pages])
    surname_rows = get_rows(page.title for page in pages)[tokens.text_indices[surname_indices]]

    starts = np.append(links.starts[is_sampled], surname_indices)
    ends = np.append(links.ends[is_sampled], surname_indices + 1)
    rows = np.append(link_rows[is_sampled], surname_rows)
    is_valid = (rows >= 0) & (ends > starts)
    mentions = TokenSpans(starts, ends).take(is_valid)
    return _LinkExamples(rows[is_valid], [aspect.extract_features(tokens, mentions) for aspect in ASPECTS])


def _find_surname_tokens(tokens: TokenBatch, titles: list[str]) -> np.ndarray:
    """Return the indices of the tokens where the last word of a text's title occurs with no capitalised neighbour.

    Such mentions are common in news, but are never linked in a wiki.
    """
    last_word_keys = to_key_array(hash_word(["", *split_words(remove_qualifier(title))][-1]) for title in titles)
    starts, ends = tokens.find_runs(tokens.is_capitalised)
    is_surname = (ends - starts == 1) & (tokens.keys[starts] == last_word_keys[tokens.text_indices[starts]])
    token_indices = starts[is_surname]
    return token_indices[get_positions_in_groups(tokens.text_indices[token_indices]) < _MAX_SURNAMES_PER_PAGE]
