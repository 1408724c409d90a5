"""Request and response schemas for OpenAPI, whose class names are public. Responses come from `to_dict` methods."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Topic(BaseModel):
    ddc: str = Field(examples=["520"])
    level: int
    range: str = Field(description="Works as a topic filter.", examples=["520-529"])
    label: str
    score: float
    origin: str
    numbers: list[str] | None = Field(None, description="Known numbers with decimals.", examples=[["523.45"]])


class Entity(BaseModel):
    id: str
    title: str
    url: str | None
    description: str
    type: str | None = Field(description="One of the six wiki types, or a custom type.", examples=["person"])
    topics: list[Topic]


class Hit(Entity):
    score: float


class Candidate(BaseModel):
    entity: Entity
    score: float
    features: dict[str, float]


class Mention(BaseModel):
    start: int = Field(description="In code points, from 0.")
    end: int
    text: str
    confidence: float | None = Field(description="The probability that the top candidate is correct. Ranker only.")
    type: str | None = Field(description="The entity's type or, for NIL, the predicted one.")
    entity: Entity | None = Field(description="Null for NIL.")
    candidates: list[Candidate] = Field([], description="Present with `top`.")


class Classified(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str | int | None
    topics: list[Topic]


class Linked(Classified):
    mentions: list[Mention]


class Subject(BaseModel):
    id: str
    title: str
    score: float = Field(description="The probability that a cataloguer would assign this heading.")


class Indexed(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str | int | None
    subjects: list[Subject]


class Failure(BaseModel):
    """Replaces the result of an invalid document in a list."""

    id: str | int | None
    error: str


class Error(BaseModel):
    error: str = Field(description="What went wrong, and what to do next.")
    status: int


class Health(BaseModel):
    version: str
    generation: str = Field(description="Changes whenever the KB does.")
    created: str
    language: str
    entities: int
    types: dict[str, int] = Field(description="The most frequent types, each with its number of entities.")
    model: bool = Field(description="Whether the KB can classify.")
    strategies: list[str]
    indices: list[str] = Field(description="The indices that /find searches.")
    limits: dict[str, int]


def describe_request_body(media_type: str, schema: dict[str, Any], example: Any) -> dict[str, Any]:
    """Return `openapi_extra` for a route that parses its body itself, with the same code that validates files."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema, "example": example}}}}


_OFFSET_SCHEMA = {"type": "integer", "minimum": 0}
_LABEL_SCHEMA = {"description": "Evidence of the type, such as PERSON or ORG."}
_SPAN_SCHEMA = {
    "type": "object",
    "required": ["start", "end"],
    "properties": {"start": _OFFSET_SCHEMA, "end": _OFFSET_SCHEMA, "label": _LABEL_SCHEMA},
}
_DOCUMENT_SCHEMA = {
    "title": "Document",
    "type": "object",
    "anyOf": [{"required": ["text"]}, {"required": ["title"]}],
    "properties": {
        "id": {"type": ["string", "integer", "null"]},
        "text": {"type": "string"},
        "title": {"description": "Linked too, after the text, unless mentions are given."},
        "mentions": {
            "type": "array",
            "items": _SPAN_SCHEMA,
            "description": "The spans to link. By default, they are detected.",
        },
    },
    "additionalProperties": True,
}
DOCUMENTS_REQUEST_BODY = describe_request_body(
    "application/json",
    {"oneOf": [_DOCUMENT_SCHEMA, {"title": "Batch", "type": "array", "items": _DOCUMENT_SCHEMA}]},
    {"id": "d1", "text": "Albert Einstein never saw Apollo 11 land on the Moon."},
)
