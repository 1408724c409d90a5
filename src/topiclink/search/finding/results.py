"""The results of a search of linked documents. `to_dict` returns the public JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any

from topiclink.search.finding.query_parsing import QueryName
from topiclink.search.finding.snippets import Snippet


@dataclass(frozen=True, slots=True)
class EntityScore:
    """An entity in a document. The attributes are the keys of the annotation's `entity_scores`.

    Attributes:
        count: The number of its mentions.
        salience: How central it is to the document, between 0 and 1.
        confidence: The highest confidence of its mentions, or None if the strategy gives none.
        fields: The text fields that mention it.
    """

    id: str
    title: str
    type: str | None
    count: int
    salience: float
    confidence: float | None
    fields: list[str]


@dataclass(frozen=True, slots=True)
class Hit:
    """A matching document. `entities` starts with the entities of the search, followed by the most salient others."""

    id: str
    index: str
    score: float
    entities: list[EntityScore]
    snippets: list[Snippet]

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "score": self.score,
            "entities": list(map(asdict, self.entities)),
            "snippets": [snippet.to_dict() for snippet in self.snippets],
            "index": self.index,
        }


@dataclass(frozen=True, slots=True)
class FacetValue:
    """One bucket of a facet. `value` can be passed as a filter, `label` is for display, and `count` counts hits."""

    value: str
    label: str
    count: int


@dataclass(frozen=True, slots=True)
class SearchResults:
    """The result of `Finder.find`.

    Attributes:
        total: The number of matching documents.
        names: The names that were found in the query.
        hits: The requested page of documents, best first.
        facets: If requested, the most frequent `entities`, `types`, `topics` and `entity_topics` of all matching
            documents, and the `related` entities, which are more frequent in them than in the whole index.
    """

    total: int
    names: tuple[QueryName, ...]
    hits: list[Hit]
    facets: dict[str, list[FacetValue]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {
            "total": self.total,
            "names": list(map(_serialize_name, self.names)),
            "hits": [hit.to_dict() for hit in self.hits],
            "facets": {name: list(map(asdict, values)) for name, values in self.facets.items()},
        }


def _serialize_name(name: QueryName) -> dict[str, Any]:
    entities = [entity.to_dict() | {"score": probability} for entity, probability in name.entity_probabilities.items()]
    return {"text": name.text, "entities": entities}
