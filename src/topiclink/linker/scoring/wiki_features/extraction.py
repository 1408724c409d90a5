"""Assembles the second stage's features."""

import numpy as np

from topiclink.kb.artifact_types import CONTEXT_EMBEDDINGS
from topiclink.linker.candidates.wiki.name_features import NAME_FEATURES
from topiclink.linker.candidates.wiki.source import WikiCandidates
from topiclink.linker.scoring.wiki_features.coherence import (
    PAGE_FEATURES,
    SIMILARITY_FEATURES,
    extract_shared_page_features,
    extract_similarity_features,
)
from topiclink.linker.scoring.wiki_features.context_embeddings import (
    EMBEDDING_FEATURES,
    extract_embedding_features,
    load_entity_vectors,
)
from topiclink.linker.scoring.wiki_features.coreference import COREFERENCE_FEATURES, extract_coreference_features
from topiclink.linker.scoring.wiki_features.types import TYPE_FEATURES, extract_type_features
from topiclink.linker.scoring.wiki_features.words import WORD_FEATURES, extract_word_features
from topiclink.ml.mlp import Features

_MARGIN_INPUTS = (
    *WORD_FEATURES,
    *EMBEDDING_FEATURES,
    *PAGE_FEATURES,
    *SIMILARITY_FEATURES,
    "other_names",
    "other_mentions",
    "recency",
    "type_fit",
)
# `..._behind` is the margin by which a feature is below its maximum among the mention's candidates.
_MARGIN_FEATURES = [f"{name}_behind" for name in _MARGIN_INPUTS]
CONTEXT_FEATURES = (
    *NAME_FEATURES, *WORD_FEATURES, *EMBEDDING_FEATURES, *PAGE_FEATURES, *SIMILARITY_FEATURES, *COREFERENCE_FEATURES,
    *TYPE_FEATURES, *_MARGIN_FEATURES,
    "name_logit", "belief", "repeats", "passage_words", "spotted", "initial", "has_cues",
)  # fmt: skip


def extract_context_features(candidates: WikiCandidates, *, use_embeddings: bool = True) -> Features:
    """Return `CONTEXT_FEATURES`, each of shape (pair_count,).

    `use_embeddings=False` hides the context embeddings, so that the pretrained weights also serve a KB without them.
    """
    mention_groups = candidates.groups
    mention_indices = candidates.mention_indices
    tokens = candidates.passages.tokens
    has_embeddings = use_embeddings and CONTEXT_EMBEDDINGS in candidates.kb.generation
    features = (
        extract_word_features(candidates)
        | extract_shared_page_features(candidates)
        | extract_coreference_features(candidates)
        | extract_type_features(candidates)
    )
    if has_embeddings:
        vectors = load_entity_vectors(candidates)
        features |= extract_embedding_features(candidates, vectors) | extract_similarity_features(candidates, vectors)
    else:
        features |= dict.fromkeys((*EMBEDDING_FEATURES, *SIMILARITY_FEATURES), np.zeros(len(candidates)))
    margins = candidates.compute_margins(np.array([features[name] for name in _MARGIN_INPUTS], np.float32))
    return {
        **candidates.get_name_features(NAME_FEATURES),
        **features,
        **dict(zip(_MARGIN_FEATURES, margins, strict=True)),
        # The first stage's logit and probability.
        "name_logit": candidates.name_logits,
        "belief": candidates.top_probabilities[candidates.top_indices],
        # The number of mentions of the name in the text.
        "repeats": np.log(mention_groups.sizes)[mention_groups.group_indices[mention_indices]],
        "passage_words": np.log1p(tokens.token_counts)[mention_groups.mentions.text_indices[mention_indices]],
        # Whether the detector classified the mention as a name.
        "spotted": mention_groups.is_detected_name[mention_indices],
        "initial": tokens.is_sentence_initial[mention_groups.nonempty_tokens.starts[mention_indices]],
        "has_cues": np.full(len(candidates), has_embeddings),
    }
