"""The filter that restricts a link or a search to entities of some topics and types."""

from collections.abc import Iterable
from dataclasses import dataclass

from topiclink.notation import TopicFilter

FilterValues = str | Iterable[str] | None
"""Topics or types as a caller gives them: one, several or none."""

_MAX_TYPE_LENGTH = 250


def normalize_type_name(name: str) -> str:
    """Return the form in which a type is compared and indexed, without case or extra spaces."""
    return " ".join(name.casefold().split())[:_MAX_TYPE_LENGTH]


@dataclass(frozen=True, slots=True)
class EntityFilter:
    """An entity matches if it is under one of `topics` and has one of `types`. An empty condition always holds."""

    topics: TopicFilter | None = None
    types: tuple[str, ...] = ()

    @classmethod
    def parse(cls, topic: FilterValues = None, type: FilterValues = None) -> "EntityFilter | None":
        """Return None if all entities match. `KB.parse_filter` also checks that the types exist."""
        if topic is None and type is None:
            return None
        type_names = [type] if isinstance(type, str) else type or ()
        terms = set(map(normalize_type_name, type_names)) - {""}
        topics = TopicFilter.parse(topic)
        return cls(topics, tuple(sorted(terms))) if topics or terms else None
