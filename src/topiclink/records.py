"""The values that pass between packages. `to_dict` gives the public JSON."""

import json
import re
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from topiclink.notation import Topic

MAX_CHARACTERS = 20_000_000
MAX_MENTIONS = 1_000_000
MAX_DEPTH = 100
_PERSON = re.compile(r"(?i)\b(?:person(?:ne|en)?|people|human|author|autor|employee|staff)s?\b")


class Span(NamedTuple):
    """Offsets in code points."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Document:
    """A text to link. `gold` runs parallel to `mentions`: an id or title, or None for NIL.

    `labels` are the caller's for some of the mentions, such as PERSON.

    A text that was joined from fields has the span of each in `parts`. One that was `extracted` from HTML, a PDF or
    the like does not occur in the user's file. The result of either includes the text.
    """

    text: str
    id: str | int | None = None
    mentions: tuple[Span, ...] | None = None
    gold: tuple[str | None, ...] | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    parts: dict[str, Span] = field(default_factory=dict)
    extracted: bool = False
    labels: dict[Span, str] = field(default_factory=dict)
    source_location: str = field(default="", compare=False)  # The file and line, for error messages.

    @property
    def includes_text_in_result(self) -> bool:
        return self.extracted or bool(self.parts)

    def get_field_at(self, offset: int) -> str | None:
        """Return the name of the field that the character at `offset` of a joined text came from."""
        return next((name for name, span in self.parts.items() if offset < span.end), None)


@dataclass(frozen=True, slots=True)
class Failure:
    """A record that could not be processed. It is returned instead of the result."""

    id: str | int | None
    error: str

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, "error": self.error}


@dataclass(frozen=True, slots=True)
class Entity:
    """An entity of a KB, as results show it."""

    id: str
    title: str
    url: str | None = None
    description: str = ""
    topics: tuple[Topic, ...] = ()
    type: str | None = None

    def to_dict(self) -> dict[str, Any]:
        result = {"id": self.id, "title": self.title, "url": self.url, "description": self.description}
        return {**result, "type": self.type, "topics": [topic.to_dict() for topic in self.topics]}


@dataclass(frozen=True, slots=True)
class Candidate:
    """An entity that is ranked for a mention or a search, with the main features behind its score."""

    entity: Entity
    score: float
    features: dict[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"entity": self.entity.to_dict(), "score": self.score, "features": self.features}


class Subject(NamedTuple):
    """A heading for a whole record, with the probability that a cataloguer would give it."""

    entity: Entity
    score: float

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.entity.id, "title": self.entity.title, "score": round(self.score, 4)}


@dataclass(frozen=True, slots=True)
class Mention:
    """A span with its link. `entity` is None for NIL, and `candidates` is None unless `top` is set."""

    start: int
    end: int
    text: str
    confidence: float | None
    entity: Entity | None
    candidates: tuple[Candidate, ...] | None = None
    type: str | None = None

    def to_dict(self) -> dict[str, Any]:
        entity = self.entity.to_dict() if self.entity else None
        result: dict[str, Any] = {
            "start": self.start,
            "end": self.end,
            "text": self.text,
            "confidence": self.confidence,
        }
        result |= {"type": self.type, "entity": entity}
        if self.candidates is not None:
            result["candidates"] = [candidate.to_dict() for candidate in self.candidates]
        return result


@dataclass(frozen=True, slots=True)
class LinkedDocument:
    """The result of linking: the input `document`, its `topics`, and its `mentions`."""

    document: Document
    topics: tuple[Topic, ...]
    mentions: tuple[Mention, ...]

    @property
    def id(self) -> str | int | None:
        return self.document.id

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `topiclink link` prints it in JSON Lines."""
        document = self.document
        mentions = [mention.to_dict() for mention in self.mentions]
        if document.parts:
            mentions = [{**mention, "field": document.get_field_at(mention["start"])} for mention in mentions]
        return {
            "id": self.id,
            **document.fields,
            **({"text": document.text} if document.includes_text_in_result else {}),
            "topics": [topic.to_dict() for topic in self.topics],
            "mentions": mentions,
        }


@dataclass(frozen=True, slots=True)
class EntityRecord:
    """A row of an entity file or an authority record. `ddc` holds notations as written.

    Attributes:
        subject: Whether it is a subject heading rather than a name.
        in_capitals: Whether its whole file is in capitals, which then mark no acronym.
        labels: Pairs of a language and a name in that language.
        broader: Ids or names of other entities, as is `related`.
        columns: Pairs of an extra column's name and a value.
        source_location: The file, and the line or record if there is one.
        absent_fields: The fields that the row has no column for, as opposed to an empty cell.
    """

    id: str
    name: str
    aliases: tuple[str, ...] = ()
    description: str = ""
    url: str | None = None
    type: str = ""
    ddc: tuple[str, ...] = ()
    count: int = 0
    former_ids: tuple[str, ...] = ()
    match: str = ""
    subject: bool = False
    in_capitals: bool = False
    labels: tuple[tuple[str, str], ...] = ()
    broader: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    columns: tuple[tuple[str, str], ...] = ()
    source_location: str = field(default="", compare=False)
    absent_fields: frozenset[str] = field(default=frozenset(), compare=False)

    @property
    def is_person(self) -> bool:
        return bool(_PERSON.search(self.type))

    def merge_over(self, earlier: "EntityRecord") -> "EntityRecord":
        """Return this record as an update of `earlier`, whose values remain in the columns that this one lacks."""
        merged_values = {name: getattr(earlier, name) for name in self.absent_fields}
        for name in _PAIR_FIELDS:
            new_keys = dict(getattr(self, name))
            earlier_pairs = (pair for pair in getattr(earlier, name) if pair[0] not in new_keys)
            merged_values[name] = (*earlier_pairs, *getattr(self, name))
        return replace(
            self,
            **merged_values,
            subject=earlier.subject if "type" in self.absent_fields else self.subject,
            in_capitals=self.in_capitals or (earlier.in_capitals and self.name == earlier.name),
            absent_fields=self.absent_fields & earlier.absent_fields,
        )

    def to_json(self) -> str:
        return json.dumps(
            {name: getattr(self, name) for name in _STORED_FIELDS if name not in self.absent_fields}, ensure_ascii=False
        )

    @classmethod
    def from_json(cls, stored: str) -> "EntityRecord":
        values: dict[str, Any] = json.loads(stored)
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        values |= {name: tuple(map(tuple, values[name])) for name in _PAIR_FIELDS if values.get(name)}
        return cls(**values, absent_fields=frozenset(_STORED_FIELDS).difference(values))


_STORED_FIELDS = [record_field.name for record_field in fields(EntityRecord) if record_field.compare]
_PAIR_FIELDS = ("labels", "columns")


@dataclass(frozen=True, slots=True)
class LabelledRecord:
    """A text to classify or learn from. `ddc` holds notations as written, and is empty where there is no label."""

    text: str
    ddc: tuple[str, ...] = ()
    id: str | int | None = None
    title: str = ""
    categories: tuple[str, ...] = ()
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def full_text(self) -> str:
        """The text with the title as its first line, which is how a model identifies the title."""
        return f"{' '.join(self.title.split())}\n{self.text}"
