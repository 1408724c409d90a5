"""The interface of a candidate source, and the per-name cache that each source uses."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from topiclink.filters import EntityFilter
from topiclink.linker.batches import CandidateBatch, MentionBatch

Name = TypeVar("Name", bound=Hashable)
Value = TypeVar("Value")
Candidates_co = TypeVar("Candidates_co", bound=CandidateBatch | None, covariant=True)


class CandidateRequest(NamedTuple):
    """What a caller requires of each mention's candidates.

    Attributes:
        entity_filter: The candidates must include entities that pass it. Others are not removed at this step.
        min_candidates: Retrieve this many where they exist, even for a name with an exact match. With 0, a source
            retrieves only what it needs to find the best entity.
    """

    entity_filter: EntityFilter | None = None
    min_candidates: int = 0


class CandidateSource(Protocol[Candidates_co]):
    def generate_candidates(self, mentions: MentionBatch, request: CandidateRequest) -> Candidates_co:
        """Return the candidates of `mentions`. A source may return None if it has none."""


class NameCache(Generic[Value]):
    """Caches what depends only on a name. It is emptied when it exceeds `max_size`, and threads may share it."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._values: dict[tuple[Hashable, Hashable], Value] = {}

    def get_or_compute(
        self, names: Sequence[Name], options: Hashable, compute: Callable[[list[Name]], Iterable[Value]]
    ) -> list[Value]:
        """Return a value for each of `names`. `compute` gets the distinct names that are not cached for `options`."""
        if len(self._values) > self._max_size:
            self._values = {}
        values = self._values  # Another thread may replace the attribute, but never removes a key.
        missing_names = [name for name in dict.fromkeys(names) if (name, options) not in values]
        if missing_names:
            for name, value in zip(missing_names, compute(missing_names), strict=True):
                values[name, options] = value
        return [values[name, options] for name in names]
