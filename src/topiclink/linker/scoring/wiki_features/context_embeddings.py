"""How well the words around a mention fit an entity's kind and topic, by the models of `kb/context_embeddings.py`."""

import numpy as np

from topiclink.arrays import sum_groups
from topiclink.kb.artifact_types import CONTEXT_EMBEDDINGS
from topiclink.kb.context_embeddings import (
    ASPECTS,
    CONTEXT_QUANTIZATION_SCALE,
    ENTITY_QUANTIZATION_SCALE,
    TOPIC_ASPECT,
    WINDOW_WORDS,
    ContextAspect,
)
from topiclink.linker.candidates.wiki.source import WikiCandidates
from topiclink.ml.mlp import Features

# `..._fit` is the dot product of the entity's vector and that of the mention's context. `..._of_name` is its mean over
# the text's mentions of the same name, and `..._of_text` takes the whole text as the context.
EMBEDDING_FEATURES = ("kind_fit", "topic_fit", "kind_fit_of_name", "topic_fit_of_name", "topic_fit_of_text")


def load_entity_vectors(candidates: WikiCandidates) -> dict[ContextAspect, np.ndarray]:
    """Return the vectors of the top candidates, of shape (top_count, dimensions) for each aspect."""
    vectors = candidates.kb.context_embeddings.take(candidates.top.pairs.rows, *(aspect.name for aspect in ASPECTS))
    return {
        aspect: quantized / np.float32(ENTITY_QUANTIZATION_SCALE)
        for aspect, quantized in zip(ASPECTS, vectors, strict=True)
    }


def extract_embedding_features(candidates: WikiCandidates, vectors: dict[ContextAspect, np.ndarray]) -> Features:
    """Return `EMBEDDING_FEATURES`, each of shape (pair_count,). `vectors` are those of `load_entity_vectors`."""
    table = candidates.kb.get_table(CONTEXT_EMBEDDINGS, "cues")
    tokens = candidates.passages.tokens
    features: Features = {}
    for aspect in ASPECTS:
        # Shape (context_feature_count, mention_count).
        hash_buckets = aspect.extract_features(tokens, candidates.groups.nonempty_tokens).T % table.row_count
        quantized_sums = table[aspect.name].take(hash_buckets, axis=0).sum(0, np.int16)
        context_vectors = quantized_sums / np.float32(CONTEXT_QUANTIZATION_SCALE)
        similarities = np.vecdot(
            context_vectors.take(candidates.mention_indices, 0), vectors[aspect].take(candidates.top_indices, 0)
        )
        features[f"{aspect.name}_fit"] = similarities
        features[f"{aspect.name}_fit_of_name"] = candidates.average_over_group(similarities)

    token_vectors = table[TOPIC_ASPECT.name].take(tokens.keys.astype(np.uint32) % table.row_count, axis=0)
    # The sum over a long text is scaled down to that of `WINDOW_WORDS` tokens.
    text_scales = WINDOW_WORDS / CONTEXT_QUANTIZATION_SCALE / np.maximum(tokens.token_counts, WINDOW_WORDS)
    text_vectors = sum_groups(token_vectors, tokens.token_counts) * text_scales[:, None]
    text_similarities = np.vecdot(text_vectors.take(candidates.top_text_indices, 0), vectors[TOPIC_ASPECT])
    features["topic_fit_of_text"] = text_similarities[candidates.top_indices]
    return features
