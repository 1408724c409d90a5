"""Subject headings for whole records, each with the probability that a cataloguer would assign it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.special import expit

from topiclink.arrays import get_positions_in_groups
from topiclink.batching import batched
from topiclink.errors import InputError
from topiclink.kb.kb import KB
from topiclink.ml.mlp import MLP
from topiclink.records import LabelledRecord, Subject
from topiclink.subjects import DEFAULT_HEADING_COUNT
from topiclink.subjects.features import RECORD_BATCH_SIZE, HeadingCandidates
from topiclink.subjects.model import SubjectModel


def predict_probabilities(network: MLP, candidates: HeadingCandidates) -> np.ndarray:
    """Return an independent probability for each candidate, of shape (candidate_count,)."""
    return expit(network(network.stack_features(candidates.features)))


class Suggester:
    """Suggests a KB's headings. A text's first line counts as its title, and only 10,000 characters are read."""

    def __init__(self, kb: KB, model: Path | str | None = None) -> None:
        self.kb = kb
        self._model = SubjectModel.create_untrained(kb) if model is None else SubjectModel.load(Path(model), kb)

    @classmethod
    def open(cls, kb: Path | str, model: Path | str | None = None) -> "Suggester":
        """Open a vocabulary and, optionally, a model that was trained with it.

        Args:
            kb: The directory of the KB that holds the headings.
            model: The model's directory. Without one, suggestions come from the vocabulary alone.

        Returns:
            The suggester.

        Raises:
            StoreError: The KB or the model cannot be read, or they share no heading.
            LimitError: The KB has too many custom entities.
        """
        return cls(KB.open(kb), model)

    @property
    def rows(self) -> np.ndarray:
        """Shape (heading_count,). The KB rows of the entities that can be suggested."""
        return self._model.extractor.headings.rows

    def suggest(
        self,
        text: str = "",
        top: int = DEFAULT_HEADING_COUNT,
        threshold: float = 0,
        *,
        title: str = "",
        ddc: str | Sequence[str] = (),
    ) -> tuple[Subject, ...]:
        """Suggest headings for one record.

        Args:
            text: The record's abstract or text.
            top: The maximum number of headings.
            threshold: The minimum probability of a heading.
            title: The record's title.
            ddc: The record's Dewey numbers, which help to disambiguate headings.

        Returns:
            The headings, most probable first.

        Raises:
            InputError: `top` is below 1, or `threshold` is outside [0, 1].
        """
        record = LabelledRecord(text, (ddc,) if isinstance(ddc, str) else tuple(ddc), title=title)
        return next(self.suggest_many([record], top, threshold))

    def suggest_many(
        self, records: Iterable[str | LabelledRecord], top: int = DEFAULT_HEADING_COUNT, threshold: float = 0
    ) -> Iterator[tuple[Subject, ...]]:
        """Suggest headings for many records, in batches.

        Args:
            records: Texts or records. The other arguments are those of `suggest`.

        Returns:
            A lazy iterator with the result of `suggest` for each record, in order.

        Raises:
            InputError: `top` is below 1, or `threshold` is outside [0, 1].
        """
        if top < 1:
            raise InputError(f"`top`, the number of headings, is {top}. Give 1 or more.")
        if not 0 <= threshold <= 1:
            raise InputError(f"`threshold` is {threshold}. Give a probability, from 0 to 1.")
        labelled_records = (LabelledRecord(record) if isinstance(record, str) else record for record in records)
        batches = batched(labelled_records, RECORD_BATCH_SIZE)
        return chain.from_iterable(self._suggest_batch(batch, top, threshold) for batch in batches)

    def _suggest_batch(
        self, records: Sequence[LabelledRecord], top: int, threshold: float
    ) -> Iterator[tuple[Subject, ...]]:
        candidates = self._model.extractor.generate_candidates(records)
        scores = predict_probabilities(self._model.network, candidates)
        order = np.lexsort((-scores, candidates.record_indices))
        ranks = get_positions_in_groups(candidates.record_indices[order])
        selected = order[(ranks < top) & (scores[order] >= threshold)]
        record_indices = candidates.record_indices[selected].tolist()
        entities = self.kb.entities(self.rows[candidates.heading_indices[selected]])
        results: list[list[Subject]] = [[] for _ in records]
        for record_index, entity, score in zip(record_indices, entities, scores[selected].tolist(), strict=True):
            results[record_index].append(Subject(entity, score))
        return map(tuple, results)
