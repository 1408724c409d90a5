"""The type probabilities of mentions, from their text and from the caller's labels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from topiclink.arrays import compute_group_max
from topiclink.kb.schema import WIKI_TYPES
from topiclink.linker.entity_types.features import TypeFeatureExtractor
from topiclink.linker.entity_types.labels import label_to_type
from topiclink.linker.entity_types.model import TypeModel
from topiclink.ml.activations import softmax
from topiclink.text.batch import TokenBatch, TokenSpans

_PERSON = WIKI_TYPES.index("person")
# No training text has callers' labels, so their accuracy is assumed.
_LABEL_ACCURACY = 0.85
# Both are tuned on GUM. Outside a wiki, context words say less, and works, events and subjects are rarer.
_CONTEXT_WEIGHT = 0.7
_LOG_PRIOR = np.log([0.5 if name in ("work", "event", "subject") else 1 for name in WIKI_TYPES], dtype=np.float32)


class MentionTypes:
    """Type probabilities of `spans`, of shape (span_count, 6). `text_indices` has each span's text."""

    def __init__(
        self, model: TypeModel, extractor: TypeFeatureExtractor, spans: TokenSpans, text_indices: np.ndarray
    ) -> None:
        self._model = model
        self._extractor = extractor
        self._text_indices = text_indices
        has_tokens = spans.ends > spans.starts
        starts = np.where(has_tokens, spans.starts, extractor.padding_index)
        ends = np.where(has_tokens, spans.ends, extractor.padding_index)
        head_starts, self._head_ends = extractor.find_heads(starts, ends)
        self._core = extractor.find_name_tokens(head_starts, self._head_ends)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """From the name and its context. The caller's labels are not included."""
        name_logits = self._model.compute_logits(self._extractor.extract_name_features(*self._core, self._head_ends))
        return softmax(name_logits + _CONTEXT_WEIGHT * self._context_logits + _LOG_PRIOR)

    @property
    def by_context(self) -> np.ndarray:
        """From the context alone, under a uniform prior."""
        return softmax(self._context_logits)

    @cached_property
    def _context_logits(self) -> np.ndarray:
        return self._model.compute_logits(self._extractor.extract_context_features(*self._core))

    def pool_over_coreferences(self, probabilities: np.ndarray) -> np.ndarray:
        """Return `probabilities` in which each one-word name has the mean of its occurrences in the text.

        If the word also ends a person's name there, as `Rack` does in `Frank Rack`, it moves towards `person`.
        """
        first_indices, last_indices = self._core
        term_ids = TokenBatch.assign_term_ids(self._extractor.keys[last_indices], self._text_indices)
        is_single_word = first_indices == last_indices
        single_term_ids = term_ids[is_single_word]
        sums = np.zeros_like(probabilities)
        np.add.at(sums, single_term_ids, probabilities[is_single_word])
        means = sums[single_term_ids] / np.bincount(single_term_ids)[single_term_ids, None]
        is_full_name = ~is_single_word & (probabilities.argmax(1) == _PERSON)
        person_by_term = compute_group_max(probabilities[is_full_name, _PERSON], term_ids[is_full_name], len(term_ids))
        surname_probabilities = person_by_term[single_term_ids]
        pooled = probabilities.copy()
        pooled[is_single_word] = means * (1 - surname_probabilities[:, None])
        pooled[is_single_word, _PERSON] += surname_probabilities
        return pooled


def get_label_likelihoods(labels: Sequence[str]) -> np.ndarray:
    """Return P(label | type), of shape (len(labels), len(WIKI_TYPES)). An uninformative label has 1 throughout."""
    label_types = np.array([label_to_type(label) or "" for label in labels], str)[:, None]
    mismatch_likelihoods = np.where(label_types == "", 1, (1 - _LABEL_ACCURACY) / (len(WIKI_TYPES) - 1))
    return np.where(label_types == np.array(WIKI_TYPES), _LABEL_ACCURACY, mismatch_likelihoods)
