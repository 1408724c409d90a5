"""The routes of the JSON API, and the NIF route for GERBIL. Their docstrings appear in the OpenAPI schema."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

from topiclink.engines import protocol
from topiclink.errors import InputError
from topiclink.formats.documents.validation import (
    parse_document,
    parse_titled_document,
    to_labelled_record,
    try_parse_document,
)
from topiclink.formats.labelled import extract_notations
from topiclink.formats.nif import NifGraph
from topiclink.formats.results import build_subjects_result
from topiclink.kb.summary import summarize_kb
from topiclink.linker.strategies import list_available_strategies
from topiclink.records import Document, Failure
from topiclink.server import schemas
from topiclink.server.limits import (
    LIMITS,
    RequestBody,
    check_document_limits,
    check_json_value_count,
    check_limit,
    check_turtle_size,
)
from topiclink.server.linker_provider import CurrentLinker, LinkerProvider
from topiclink.server.options import ClassifyOptions, JsonLinkOptions, LinkOptions, SearchOptions, SubjectOptions

router = APIRouter()

# A larger request to /link runs in a separate thread, so that it does not delay a batch of small ones.
_MAX_BATCHED_REQUEST_BYTES = 4000
_TURTLE_MEDIA_TYPE = "application/x-turtle"
_NIF_EXAMPLE = """@prefix nif: <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .
<urn:example:1#char=0,17> a nif:Context ; nif:isString "Fly into Burbank." ."""

# A catalogue record may have a title and no text.
_parse_catalogue_record = partial(parse_document, fallback_field="title")


class _ParsedBody(NamedTuple):
    documents: list[Document | Failure]
    is_list: bool  # False if the body is a single document, whose result is not wrapped in a list either.


@dataclass(frozen=True)
class _LinkHandler:
    """Links the bodies of several requests in one call. Handlers are equal, and share a batch, by `query_string`."""

    linker_provider: LinkerProvider
    query_string: bytes
    options: JsonLinkOptions = field(compare=False)

    def __call__(self, bodies: list[_ParsedBody]) -> list[Response]:
        linker = self.options.configure_linker(self.linker_provider.get_linker())
        documents = (document for body in bodies for document in body.documents)
        results = linker.link_many(documents, self.options.topic, self.options.type)
        return [_build_response([next(results).to_dict() for _ in body.documents], body.is_list) for body in bodies]


@router.post(
    "/link",
    name="link",
    response_model=schemas.Linked | list[schemas.Linked | schemas.Failure],
    openapi_extra=schemas.DOCUMENTS_REQUEST_BODY,
)
async def link_documents(options: Annotated[JsonLinkOptions, Query()], body: RequestBody, request: Request) -> Response:
    """Link one document, or a list of them. The response is one result, or a list in the same order."""
    handler = _LinkHandler(request.app.state.linker_provider, request.scope["query_string"], options)
    if len(body) > _MAX_BATCHED_REQUEST_BYTES:
        (response,) = await run_in_threadpool(lambda: handler([_parse_body(body, options.top)]))
        return response
    return await request.app.state.batcher.submit_item(handler, _parse_body(body, options.top))


@router.post(
    "/classify",
    name="classify",
    response_model=schemas.Classified | list[schemas.Classified | schemas.Failure],
    openapi_extra=schemas.DOCUMENTS_REQUEST_BODY,
)
def classify_documents(
    options: Annotated[ClassifyOptions, Query()], body: RequestBody, linker: CurrentLinker
) -> Response:
    """Predict Dewey numbers for one document, or a list of them. The title is the field `title`, or the first line."""
    if linker.classifier is None:
        raise HTTPException(404, "The KB has no topic model. Add one with `topiclink ddc apply --model DIR`.")
    documents, is_list = _parse_body(body, parse_value=_parse_catalogue_record)
    texts = ("" if isinstance(document, Failure) else to_labelled_record(document).full_text for document in documents)
    predictions = linker.classifier.classify_many(texts, options.level, options.top, sure=options.threshold)
    results = []
    for document, topics in zip(documents, predictions, strict=True):
        if isinstance(document, Failure):
            results.append(document.to_dict())
        else:
            results.append({"id": document.id, **document.fields, "topics": [topic.to_dict() for topic in topics]})
    return _build_response(results, is_list)


@router.post(
    "/subjects",
    name="subjects",
    response_model=schemas.Indexed | list[schemas.Indexed | schemas.Failure],
    openapi_extra=schemas.DOCUMENTS_REQUEST_BODY,
)
def suggest_subjects(options: Annotated[SubjectOptions, Query()], body: RequestBody, request: Request) -> Response:
    """Suggest subject headings for one document, or a list of them. A document has `text`, `title` or both."""
    documents, is_list = _parse_body(body, parse_value=_parse_catalogue_record)
    records = [to_labelled_record(document) for document in documents if isinstance(document, Document)]
    inputs = (
        replace(record, ddc=extract_notations(record.fields)) if options.use_ddc else record for record in records
    )
    suggester = request.app.state.linker_provider.get_suggester()
    suggestions = suggester.suggest_many(inputs, options.top, options.threshold)
    valid_results = map(build_subjects_result, records, suggestions)
    results = (document.to_dict() if isinstance(document, Failure) else next(valid_results) for document in documents)
    return _build_response(results, is_list)


@router.get("/search", name="search", response_model=list[schemas.Hit])
def search_entities(options: Annotated[SearchOptions, Query()], linker: CurrentLinker) -> Response:
    """Find entities by name or description, in descending order of score."""
    check_limit(len(options.query), "search_characters", "characters to search for")
    hits = linker.using(strategy=options.strategy).search(options.query, options.topic, options.top, options.type)
    return JSONResponse([{**hit.entity.to_dict(), "score": hit.score} for hit in hits])


@router.get("/entity", name="entity", response_model=schemas.Entity)
def get_entity(id: Annotated[str, Query(description="An id, title or redirect.")], linker: CurrentLinker) -> Response:
    """Look up an entity."""
    entity = linker.entity(id)
    if entity is None:
        raise HTTPException(404, f"{id!r} is no id or title in the KB. Find the id with /search.")
    return JSONResponse(entity.to_dict())


@router.get("/health", name="health")
def get_health(request: Request, linker: CurrentLinker) -> schemas.Health:
    """Describe the served KB. The status is 503 if the KB or its search engine is unavailable."""
    kb = linker.kb
    kb.engine.search([protocol.Query("health", limit=1)])
    indices = request.app.state.indices
    return schemas.Health(
        **summarize_kb(kb),
        version=version("topiclink"),
        strategies=list_available_strategies(kb),
        indices=indices.names if indices else [],
        limits=LIMITS,
    )


@router.post(
    "/nif",
    name="nif",
    response_class=Response,
    responses={200: {"content": {_TURTLE_MEDIA_TYPE: {}}}},
    openapi_extra=schemas.describe_request_body("text/plain", {"type": "string"}, _NIF_EXAMPLE),
)
def link_nif(options: Annotated[LinkOptions, Query()], body: RequestBody, linker: CurrentLinker) -> Response:
    """For GERBIL. Takes Turtle under any content type. Links a context's phrases, or detects them if it has none."""
    check_turtle_size(body)
    graph = NifGraph.parse(body)
    check_limit(len(graph.contexts), "documents", "documents")
    documents = graph.documents
    check_document_limits(documents)
    for document in documents:
        if isinstance(document, Failure):
            raise InputError(document.error)
    results = options.configure_linker(linker).link_many(documents, options.topic, options.type)
    return Response(graph.serialize_results(results), media_type=f"{_TURTLE_MEDIA_TYPE}; charset=utf-8")


def _parse_body(
    body: bytes, top: int = 0, parse_value: Callable[[Any], Document] = parse_titled_document
) -> _ParsedBody:
    """Parse `body` and check its limits. An invalid document raises an error, or becomes a `Failure` in a list."""
    try:
        text = body.decode("utf-8-sig")
        check_json_value_count(text, "values", "JSON values")
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'The body is not JSON in UTF-8 ({error}). Send {{"text": "..."}} or a list of those.'
        ) from None
    is_list = isinstance(content, list)
    if is_list:
        check_limit(len(content), "documents", "documents")
        documents = [try_parse_document(value, parse_value) for value in content]
    else:
        documents = [parse_value(content)]
    check_document_limits(documents, top)
    return _ParsedBody(documents, is_list)


def _build_response(results: Iterable[dict[str, Any]], is_list: bool) -> Response:
    content = list(results) if is_list else next(iter(results))
    # Unlike JSONResponse, this escapes to ASCII, which an error message that quotes a lone surrogate needs.
    return Response(json.dumps(content), media_type="application/json")
