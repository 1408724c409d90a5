"""Prediction of Dewey classes, divisions and sections with a trained model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from topiclink.batching import batched
from topiclink.ddc.model.calibration import Calibration
from topiclink.ddc.model.linear import LinearScorer
from topiclink.ddc.model.storage import DEWEY_STORE
from topiclink.ddc.model.taxonomy import Taxonomy
from topiclink.errors import InputError
from topiclink.notation import CONFIDENT_PROBABILITY, LEVELS, Topic, get_topic_label, load_topic_labels

_BATCH_SIZE = 128


class Scorer(Protocol):
    """The part of a model that depends on its training method."""

    def score_texts(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Score `texts` for all topics of the `Taxonomy`.

        Returns:
            Uncalibrated probabilities, of shape (text_count, topic_count), and the number of each text's features
            that the model knows, of shape (text_count,).
        """


def create_scorer(method: str, arrays: Mapping[str, np.ndarray], languages: Sequence[str]) -> Scorer:
    if method == "linear":
        return LinearScorer(arrays)
    from topiclink.ddc.model.fasttext import FastTextScorer

    return FastTextScorer(arrays, languages)


class Classifier:
    """A trained Dewey model. A text's first line counts as its title, and only its first 10,000 characters are read.

    Attributes:
        method: The training method: "linear", "fasttext" or "text2ddc".
        languages: The language codes that were given for training.
        support: The number of training examples, by digit prefix.
        keywords: Characteristic title words, by digit prefix, for the sections without a caption.
    """

    def __init__(
        self, metadata: Mapping[str, Any], arrays: Mapping[str, np.ndarray], captions: Mapping[str, str] | None = None
    ) -> None:
        captions = captions or {}
        self.method: str = metadata["method"]
        self.languages: list[str] = metadata["languages"]
        self.support: dict[str, int] = metadata["support"]
        keywords = metadata.get("words", {})  # Models of the first release have none.
        self.keywords: dict[str, list[str]] = {topic: keywords[topic] for topic in keywords if topic not in captions}
        self._taxonomy = Taxonomy(self.support)
        self._scorer = create_scorer(self.method, arrays, self.languages)
        self._calibration = Calibration(self._taxonomy, self.support, arrays["calibration"])
        scores, _ = self._scorer.score_texts([""])
        if scores.shape[1] != len(self._taxonomy.topics):
            raise ValueError("its topics do not match its weights")
        label_by_prefix = {**load_topic_labels(self.languages[0] if self.languages else "en"), **captions}
        self._labels = [get_topic_label(topic, label_by_prefix) for topic in self._taxonomy.topics]

    @classmethod
    def open(cls, path: Path | str, *, captions: Mapping[str, str] | None = None) -> "Classifier":
        """Load a model.

        Args:
            path: The model's directory.
            captions: Labels that replace the built-in ones, by digit prefix.

        Returns:
            The classifier, whose weights are memory-mapped.

        Raises:
            StoreError: `path` holds no Dewey model, a damaged one or one of a newer format.
        """
        try:
            metadata, arrays = DEWEY_STORE.load(Path(path))
            return cls(metadata, arrays, captions)
        except (KeyError, TypeError, ValueError) as error:
            raise DEWEY_STORE.create_corruption_error(Path(path), error) from error

    @property
    def levels(self) -> list[int]:
        """The levels for which the model had training examples."""
        return self._taxonomy.levels

    def list_classes(self, level: int) -> list[str]:
        """Return the digit prefixes that the model can predict at `level`."""
        return self._taxonomy.topics[self._get_level_slice(level)]

    def predict_probabilities(self, texts: Iterable[str], level: int) -> np.ndarray:
        """Return calibrated probabilities of shape (text_count, class_count), in the order of `list_classes(level)`.

        A text may have several correct topics, so a row need not sum to 1.
        """
        columns = self._get_level_slice(level)
        batches = [np.empty((0, columns.stop - columns.start), np.float32)]
        for probabilities, _ in self._predict_batches(texts, [level]):
            batches.append(probabilities[:, columns].copy())  # A view would keep all levels in memory.
        return np.concatenate(batches)

    def classify(
        self, text: str, level: int | None = None, top: int = 1, *, sure: float = CONFIDENT_PROBABILITY
    ) -> tuple[Topic, ...]:
        """Predict the topics of one text.

        Args:
            text: The text, with its title on the first line.
            level: 1 for classes, 2 for divisions or 3 for sections. By default, the deepest level whose best topic
                has a probability of at least `sure`.
            top: The maximum number of topics.
            sure: The confidence threshold. It is ignored if `level` is set.

        Returns:
            Topics of one level, most probable first. There are none if `level` is None and no level reaches `sure`.

        Raises:
            InputError: `top` is below 1, or the model has no topics at `level`.
        """
        return self.classify_many([text], level, top, sure=sure)[0]

    def classify_many(
        self, texts: Iterable[str], level: int | None = None, top: int = 1, *, sure: float = CONFIDENT_PROBABILITY
    ) -> list[tuple[Topic, ...]]:
        """Predict the topics of many texts, in batches.

        Args:
            texts: The texts. The other arguments are those of `classify`.

        Returns:
            The result of `classify` for each text, in order.

        Raises:
            InputError: `top` is below 1, or the model has no topics at `level`.
        """
        if top < 1:
            raise InputError(f"`top`, the number of topics, is {top}. Give 1 or more.")
        if level is not None and not self.list_classes(level):
            raise InputError(f"The model has no examples at level {level}. Set `level={self.levels[-1]}`.")
        results = []
        for probabilities, feature_counts in self._predict_batches(texts):
            if level:
                text_levels = [level] * len(probabilities)
            else:
                text_levels = self._find_deepest_confident_levels(probabilities, feature_counts, sure)
            for row, text_level in zip(probabilities, text_levels, strict=True):
                results.append(self._select_top_topics(row, text_level, top) if text_level else ())
        return results

    def _find_deepest_confident_levels(
        self, probabilities: np.ndarray, feature_counts: np.ndarray, threshold: float
    ) -> list[int]:
        """Return a level for each text, or 0 if it reaches `threshold` at none or has no known feature."""
        text_levels = np.zeros(len(probabilities), int)
        for level in self.levels:
            is_confident = probabilities[:, self._get_level_slice(level)].max(axis=1) >= threshold
            text_levels[is_confident & (feature_counts > 0)] = level
        return text_levels.tolist()

    def _select_top_topics(self, probabilities: np.ndarray, level: int, top: int) -> tuple[Topic, ...]:
        """`probabilities` has the shape (topic_count,)."""
        level_slice = self._get_level_slice(level)
        level_probabilities = probabilities[level_slice]
        indices = [level_probabilities.argmax()] if top == 1 else np.argsort(-level_probabilities, kind="stable")[:top]
        columns = (level_slice.start + int(index) for index in indices)
        return tuple(
            Topic(self._taxonomy.topics[column], float(probabilities[column]), "predicted", self._labels[column])
            for column in columns
        )

    def _predict_batches(
        self, texts: Iterable[str], levels: Sequence[int] = LEVELS
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield probabilities, of shape (batch_size, topic_count), and known-feature counts, of (batch_size,)."""
        for batch in batched(texts, _BATCH_SIZE):
            scores, feature_counts = self._scorer.score_texts(batch)
            yield self._calibration.predict_probabilities(scores, feature_counts, levels), feature_counts

    def _get_level_slice(self, level: int) -> slice:
        if level not in LEVELS:
            raise InputError(f"There is no level {level}. Give 1 (classes), 2 (divisions) or 3 (sections).")
        return self._taxonomy.level_slices[level]
