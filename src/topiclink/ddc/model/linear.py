"""The default method: one linear support vector machine for each class, division and section."""

from collections.abc import Mapping, Sequence

import numpy as np

from topiclink.ddc.model.examples import ExampleFile
from topiclink.ddc.model.features import FeatureVocabulary
from topiclink.ddc.model.taxonomy import Taxonomy
from topiclink.progress import track_progress

_MAX_FEATURES = 200_000
_SVM_COST = 0.5
_EPOCHS = 3
_SOFTPLUS_WIDTH = 0.02
_MAX_INT8 = 127


class LinearScorer:
    """A `Scorer` for the arrays that `fit_linear` returns."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._vocabulary = FeatureVocabulary(keys=arrays["keys"], idf=arrays["rarity"])
        self._weights = arrays["weights"]
        self._scales = arrays["scales"]
        self._bias = arrays["bias"]

    def score_texts(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """See `Scorer.score_texts`."""
        vectors = self._vocabulary.encode_texts(texts)
        values = vectors.values * self._scales[vectors.columns]
        products = np.empty((len(texts), len(self._bias)), np.float32)
        for row, row_slice in zip(products, vectors.iter_row_slices(), strict=True):
            weights = self._weights.take(vectors.columns[row_slice], axis=0).astype(np.float32)
            np.dot(values[row_slice], weights, out=row)
        feature_counts = vectors.offsets[1:] - vectors.offsets[:-1]
        return _margins_to_probabilities(products + self._bias), feature_counts


def _margins_to_probabilities(margins: np.ndarray) -> np.ndarray:
    """Under the squared hinge loss, a margin estimates 2p - 1. A softplus keeps the order of the margins below -1."""
    scaled = (margins + 1) / _SOFTPLUS_WIDTH
    softplus = np.maximum(scaled, 0) + np.log1p(np.exp(-np.minimum(np.abs(scaled), 20)))
    return softplus * (_SOFTPLUS_WIDTH / 2)


def fit_linear(examples: ExampleFile, taxonomy: Taxonomy) -> dict[str, np.ndarray]:
    """Train the SVMs, and return the arrays to store.

    "weights" has the shape (feature_count, topic_count) and is quantized to int8, with one of "scales" for each row.
    "bias" has the shape (topic_count,). "keys" and "rarity" are the `FeatureVocabulary`.
    """
    # Only training may import SciPy, which is slow to load.
    from scipy.sparse import csr_array

    from topiclink.ml.svm import LinearSvmTrainer

    text_batches = ([example.full_text for example in batch] for batch in examples.iter_batches())
    vocabulary = FeatureVocabulary.build(text_batches, _MAX_FEATURES)
    feature_count = len(vocabulary.keys)
    trainer = LinearSvmTrainer(feature_count, len(taxonomy.topics), _SVM_COST)
    rng = np.random.default_rng(0)
    batch_order = np.concatenate([rng.permutation(examples.batch_count) for _ in range(_EPOCHS)]).tolist()
    for batch_index in track_progress(batch_order, "Training", len(batch_order)):
        batch = examples.read_batch(batch_index)
        vectors = vocabulary.encode_texts([example.full_text for example in batch])
        features = csr_array((vectors.values, vectors.columns, vectors.offsets), (len(batch), feature_count))
        trainer.fit_batch(batch_index, features, taxonomy.encode_targets([example.prefixes for example in batch]))
    weights, scales = _quantize_rows(trainer.weights)
    return {
        "keys": vocabulary.keys,
        "rarity": vocabulary.idf,
        "weights": weights,
        "scales": scales,
        "bias": trainer.bias,
    }


def _quantize_rows(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `weights` as int8, and the scale of each row. To save memory, `weights` is overwritten."""
    scales = np.maximum(weights.max(axis=1), -weights.min(axis=1)) / _MAX_INT8 + np.float32(1e-12)
    weights /= scales[:, None]
    return np.rint(weights, out=weights).astype(np.int8), scales
