"""The Reconciliation Service API 0.2, which OpenRefine uses. `linker.matching` decides the matches.

A reconciliation "type" is an entity type, a Dewey range or `any`.
"""

from importlib.metadata import version
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from topiclink.engines import protocol
from topiclink.errors import InputError
from topiclink.filters import normalize_type_name
from topiclink.kb.kb import KB
from topiclink.kb.references import get_identifier_namespace, resolve_references
from topiclink.linker.linker import Linker
from topiclink.linker.matching.matcher import match_name
from topiclink.notation import format_range, load_topic_labels
from topiclink.records import Entity
from topiclink.server import data_extension, entity_pages, schemas
from topiclink.server.limits import LIMITS, RequestBody, check_json_value_count, check_limit
from topiclink.server.linker_provider import CurrentLinker

router = APIRouter(prefix="/reconcile")
router.include_router(entity_pages.router)

# OpenRefine preselects the most frequent type among a column's candidates. If that were a Dewey class, most rows would
# lose their candidates, so every entity also has this type.
_ANY_TYPE = {"id": "any", "name": "Any topic"}
_CONTEXT_PROPERTY = {
    "id": "context",
    "name": "Context",
    "description": "Any column whose words help to disambiguate homonyms",
}
# Marks the id of an entity type whose name could be mistaken for a Dewey range or for `any`.
_TYPE_ID_PREFIX = "type:"
_MAX_CANDIDATES = 100
_MAX_DEFAULT_TYPES = 20
_MAX_PREFIX_LENGTH = 300
_SUGGESTION_PAGE_SIZE = 10
_QUERIES_EXAMPLE = '{"q0": {"query": "Apollo", "type": "620"}}'
_EXTEND_EXAMPLE = '{"ids": ["Apollo 11"], "properties": [{"id": "ddc"}]}'
# Swagger UI fills a form from the examples of its fields, not from the example of the whole body.
_FORM_SCHEMA = {
    "type": "object",
    "properties": {
        "queries": {"type": "string", "examples": [_QUERIES_EXAMPLE]},
        "extend": {"type": "string", "examples": [""]},
    },
}

T = TypeVar("T")
JsonObject = dict[str, Any]
Cursor = Annotated[int, Query(ge=0, description="How many suggestions to skip.")]


class _EntityReference(BaseModel):
    id: str
    name: str = ""


_PropertyValue = str | int | float | _EntityReference | None


class _QueryProperty(BaseModel):
    v: _PropertyValue | list[_PropertyValue]


class _ReconciliationQuery(BaseModel):
    query: str | int | float | None = None
    type: str | list[str] | None = None
    limit: int = Field(10, ge=1)
    properties: list[_QueryProperty] = []

    @property
    def type_ids(self) -> list[str]:
        """The types to filter by, which are none if one of them is `any`."""
        type_ids = [self.type] if isinstance(self.type, str) else self.type or []
        return [] if _ANY_TYPE["id"] in type_ids else type_ids

    @property
    def context(self) -> str:
        """The values of all properties, each as a paragraph."""
        values: list[_PropertyValue] = []
        for query_property in self.properties:
            values += query_property.v if isinstance(query_property.v, list) else [query_property.v]
        paragraphs = (value.name if isinstance(value, _EntityReference) else str(value) for value in values if value)
        return "\n\n".join(paragraphs)


class _RequestedProperty(BaseModel):
    id: str


class _ExtensionQuery(BaseModel):
    ids: list[str]
    properties: list[_RequestedProperty]


_QUERY_BATCH_ADAPTER = TypeAdapter(dict[str, _ReconciliationQuery])
_EXTENSION_QUERY_ADAPTER = TypeAdapter(_ExtensionQuery)


@router.get("", name="manifest")
@router.get("/", name="manifest", include_in_schema=False)
def get_manifest_or_results(
    request: Request,
    linker: CurrentLinker,
    queries: Annotated[str | None, Query(examples=[_QUERIES_EXAMPLE])] = None,
    extend: Annotated[str | None, Query(examples=[_EXTEND_EXAMPLE])] = None,
) -> JsonObject:
    """Return the service manifest or, with `queries` or `extend`, their results."""
    if queries is not None:
        return _run_query_batch(linker, queries)
    if extend is not None:
        return _run_extension_query(linker.kb, extend)
    return _build_manifest(linker.kb, str(request.url_for("manifest")).rstrip("/"))


@router.post(
    "",
    name="reconcile",
    openapi_extra=schemas.describe_request_body(
        "application/x-www-form-urlencoded", _FORM_SCHEMA, {"queries": _QUERIES_EXAMPLE}
    ),
)
@router.post("/", include_in_schema=False)
def reconcile_queries(body: RequestBody, linker: CurrentLinker) -> JsonObject:
    """Return candidates for a batch of independent queries or, with `extend`, property values of entities."""
    try:
        form = parse_qs(body.decode(), errors="strict", max_num_fields=20)
    except ValueError:
        form = {}
    if "queries" in form:
        return _run_query_batch(linker, form["queries"][0])
    if "extend" in form:
        return _run_extension_query(linker.kb, form["extend"][0])
    raise InputError(f"Send a URL-encoded form in UTF-8, with the field queries={_QUERIES_EXAMPLE}.")


@router.get("/properties")
def propose_properties(
    linker: CurrentLinker, type: str = "any", limit: Annotated[int | None, Query(ge=0)] = None
) -> JsonObject:
    """List the properties that data extension can fetch, which are the same for every type."""
    response: JsonObject = {"type": type, "properties": data_extension.list_properties(linker.kb)[:limit]}
    if limit:
        response["limit"] = limit
    return response


@router.get("/suggest/entity")
def suggest_entity(linker: CurrentLinker, prefix: str = "", cursor: Cursor = 0) -> JsonObject:
    """Suggest the entities with this name or id, then those whose titles start with it, then fuzzy matches."""
    kb = linker.kb
    prefix = prefix[:_MAX_PREFIX_LENGTH]
    fuzzy_entities = [hit.entity for hit in linker.search(prefix, limit=_MAX_CANDIDATES)]
    (prefix_hits,) = kb.engine.search([protocol.Query(prefix, "prefix", _MAX_CANDIDATES, weight_by_popularity=True)])
    exact_rows = kb.lookup([prefix])[0] or [row for row in resolve_references(kb, [prefix]) if row is not None]
    entities = dict.fromkeys([*kb.entities([*exact_rows, *prefix_hits.rows]), *fuzzy_entities])
    suggestions = [{**_describe_entity(entity), "notable": _list_types_of_entity(kb, entity)} for entity in entities]
    return _paginate_suggestions(suggestions, cursor)


@router.get("/suggest/type")
def suggest_type(linker: CurrentLinker, prefix: str = "", cursor: Cursor = 0) -> JsonObject:
    """Suggest entity types, and Dewey classes and divisions, by number or by a word of their name."""
    topics = [_describe_topic(linker.kb, topic_prefix) for topic_prefix in sorted(load_topic_labels())]
    types = [_ANY_TYPE, *_list_entity_types(linker.kb), *topics]
    return _paginate_suggestions(_filter_by_word_prefix(types, prefix), cursor)


@router.get("/suggest/property")
def suggest_property(linker: CurrentLinker, prefix: str = "", cursor: Cursor = 0) -> JsonObject:
    """Suggest the properties of data extension, and always `context`, since any property of a query is context."""
    properties = _filter_by_word_prefix(data_extension.list_properties(linker.kb), prefix)
    return _paginate_suggestions([*properties, _CONTEXT_PROPERTY], cursor)


def _build_manifest(kb: KB, base_url: str) -> JsonObject:
    return {
        "versions": ["0.2"],
        "name": f"topiclink ({kb.generation.root.name})",
        "serviceVersion": version("topiclink"),
        "identifierSpace": get_identifier_namespace(kb) or "urn:topiclink:entity:",
        "schemaSpace": "https://schema.org/Thing",
        "defaultTypes": [
            _ANY_TYPE,
            *_list_entity_types(kb)[:_MAX_DEFAULT_TYPES],
            *(_describe_topic(kb, str(digit)) for digit in range(10)),
        ],
        "view": {"url": f"{base_url}/view{entity_pages.ENTITY_QUERY_TEMPLATE}"},
        "preview": {"url": f"{base_url}/preview{entity_pages.ENTITY_QUERY_TEMPLATE}", "width": 400, "height": 130},
        "suggest": {
            kind: {"service_url": base_url, "service_path": f"/suggest/{kind}"}
            for kind in ("entity", "type", "property")
        },
        "extend": {
            "propose_properties": {"service_url": base_url, "service_path": "/properties"},
            "property_settings": [],
        },
        "batchSize": LIMITS["queries"],
    }


def _parse_json_field(adapter: TypeAdapter[T], field_name: str, json_text: str) -> T:
    check_json_value_count(json_text, "query_values", f"JSON values in its {field_name}")
    try:
        return adapter.validate_json(json_text)
    except ValidationError as error:
        details = [{**detail, "loc": (field_name, *detail["loc"])} for detail in error.errors()]
        raise RequestValidationError(details) from None


def _run_extension_query(kb: KB, json_text: str) -> JsonObject:
    query = _parse_json_field(_EXTENSION_QUERY_ADAPTER, "extend", json_text)
    check_limit(len(query.ids), "documents", "ids")
    check_limit(len(query.properties), "queries", "properties")
    return data_extension.build_extension_response(kb, query.ids, [requested.id for requested in query.properties])


def _run_query_batch(linker: Linker, json_text: str) -> JsonObject:
    queries = _parse_json_field(_QUERY_BATCH_ADAPTER, "queries", json_text)
    check_limit(len(queries), "queries", "queries")
    check_limit(sum(len(query.type_ids) for query in queries.values()), "types", "types in its queries")
    return {key: {"result": _run_query(linker, query)} for key, query in queries.items()}


def _run_query(linker: Linker, query: _ReconciliationQuery) -> list[JsonObject]:
    name = "" if query.query is None else str(query.query)
    limit = min(query.limit, _MAX_CANDIDATES)
    topics = [type_id for type_id in query.type_ids if _is_topic_id(type_id)]
    types = [type_id.removeprefix(_TYPE_ID_PREFIX) for type_id in query.type_ids if not _is_topic_id(type_id)]
    candidates, is_match = match_name(linker, name, query.context, topics, limit, types)
    return [
        {
            **_describe_entity(candidate.entity),
            "type": [_ANY_TYPE, *_list_types_of_entity(linker.kb, candidate.entity)],
            "score": round(100 * candidate.score, 2),
            "match": is_match and index == 0,
            "features": [{"id": feature, "value": value} for feature, value in candidate.features.items()],
        }
        for index, candidate in enumerate(candidates)
    ]


def _is_topic_id(type_id: str) -> bool:
    return type_id.strip()[:1].isdigit()


def _describe_entity(entity: Entity) -> JsonObject:
    return {"id": entity.id, "name": entity.title, "description": entity.description}


def _describe_topic(kb: KB, prefix: str) -> dict[str, str]:
    return {"id": format_range(prefix), "name": entity_pages.format_topic_name(kb, prefix)}


def _describe_entity_type(name: str) -> dict[str, str]:
    type_id = normalize_type_name(name)
    if type_id == _ANY_TYPE["id"] or type_id[:1].isdigit() or type_id.startswith(_TYPE_ID_PREFIX):
        type_id = _TYPE_ID_PREFIX + type_id
    return {"id": type_id, "name": name}


def _list_entity_types(kb: KB) -> list[dict[str, str]]:
    """Return the KB's distinct entity types, by descending frequency."""
    types_by_id = {entity_type["id"]: entity_type for entity_type in map(_describe_entity_type, kb.types.counts)}
    return list(types_by_id.values())


def _list_types_of_entity(kb: KB, entity: Entity) -> list[dict[str, str]]:
    """Return the entity's type, and its Dewey classes and divisions."""
    entity_types = [_describe_entity_type(entity.type)] if entity.type else []
    prefixes = dict.fromkeys(topic.prefix[:level] for topic in entity.topics for level in (1, 2))
    return [*entity_types, *(_describe_topic(kb, prefix) for prefix in prefixes)]


def _filter_by_word_prefix(items: list[dict[str, str]], prefix: str) -> list[dict[str, str]]:
    """Keep the `items` whose id, or a word of whose name, starts with `prefix`."""
    word_start = f" {prefix.strip().lower()}"
    return [item for item in items if word_start in f" {item['name'].lower()} {item['id']}"]


def _paginate_suggestions(suggestions: list[JsonObject], cursor: int) -> JsonObject:
    return {"result": suggestions[cursor : cursor + _SUGGESTION_PAGE_SIZE]}
