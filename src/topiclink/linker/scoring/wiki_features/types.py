"""An entity's type, and how well the words beside a mention fit it."""

import numpy as np

from topiclink.kb.schema import WIKI_TYPES
from topiclink.linker.candidates.wiki.source import WikiCandidates
from topiclink.linker.entity_types.model import TypeModel
from topiclink.ml.activations import softmax
from topiclink.ml.mlp import Features

# `type_fit` is the log probability that the entity has the type that the context predicts. `type_fit_of_name` is its
# mean over the text's mentions of the same name.
TYPE_FEATURES = (*(f"type_{name}" for name in WIKI_TYPES), "type_fit", "type_fit_of_name")
# Only the first templates of the type model's context features are used. The others are punctuation and token shapes.
_WORD_TEMPLATE_COUNT = 9


def extract_type_features(candidates: WikiCandidates) -> Features:
    """Return `TYPE_FEATURES`, each of shape (pair_count,)."""
    extractor = candidates.passages.type_extractor
    model = TypeModel.from_kb(candidates.kb)
    # Shape (pair_count, type_count).
    entity_types = candidates.kb.types.probabilities(candidates.top.pairs.rows).take(candidates.top_indices, 0)
    first_tokens, last_tokens = extractor.find_name_tokens(*candidates.groups.nonempty_tokens)
    context_features = extractor.extract_context_features(first_tokens, last_tokens)[:, :_WORD_TEMPLATE_COUNT]
    context_types = softmax(model.compute_logits(context_features)).take(candidates.mention_indices, 0)
    log_agreement = np.log(np.vecdot(context_types, entity_types) + 0.01)
    columns = *entity_types.T, log_agreement, candidates.average_over_group(log_agreement)
    return dict(zip(TYPE_FEATURES, columns, strict=True))
