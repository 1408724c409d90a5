"""The routes to which OpenRefine links an entity: an HTML preview, and a redirect to the entity's URL.

OpenRefine inserts an id into a URL with `encodeURI`, which does not escape `&`, `+` and `#` as other clients do. So the
id is everything between a fixed prefix and suffix of the query string. If the suffix is missing, the browser has taken
it for part of the fragment after a `#`.
"""

from html import escape
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from topiclink.errors import InputError
from topiclink.kb.kb import KB
from topiclink.notation import get_topic_label, load_topic_labels
from topiclink.server.linker_provider import CurrentLinker

router = APIRouter()

_QUERY_PREFIX = "entity="
_QUERY_SUFFIX = "&end"
ENTITY_QUERY_TEMPLATE = "?" + _QUERY_PREFIX + "{{id}}" + _QUERY_SUFFIX

_PREVIEW_TEMPLATE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<body style="margin: 10px; font: 13px/1.4 system-ui, sans-serif; overflow-wrap: anywhere">
<strong>{title}</strong> <small>{id}</small>
<div style="color: #555">{topics}</div>
<div>{description}</div>
"""
# A browser does not send the fragment, so this page repeats the request with each `#` escaped.
_ESCAPE_FRAGMENT_PAGE = """<!doctype html>
<meta charset="utf-8">
<title>topiclink</title>
<body>
<script>
if (location.hash) location.replace(location.href.replaceAll("#", "%23"));
else document.body.textContent = "This link is truncated.";
</script>
"""
_HTML_RESPONSE: dict[str, Any] = {"content": {"text/html": {}}}


def _parse_entity_id(request: Request, id: str | None = None) -> str | None:
    """Return the id from `ENTITY_QUERY_TEMPLATE` or from the parameter `id`, or None if the URL is truncated."""
    query = request.scope["query_string"].decode(errors="replace")
    if query.startswith(_QUERY_PREFIX):
        if not query.endswith(_QUERY_SUFFIX):
            return None
        return unquote(query[len(_QUERY_PREFIX) : -len(_QUERY_SUFFIX)])
    if id is None:
        raise InputError("Name the entity, as in ?id=Q42.")
    return id


RequestedEntityId = Annotated[str | None, Depends(_parse_entity_id)]


@router.get("/preview", name="preview", response_class=Response, responses={200: _HTML_RESPONSE, 404: _HTML_RESPONSE})
def preview_entity(entity_id: RequestedEntityId, linker: CurrentLinker) -> Response:
    """Return a small HTML page about an entity."""
    if entity_id is None:
        return HTMLResponse(_ESCAPE_FRAGMENT_PAGE)
    entity = linker.entity(entity_id)
    if entity is None:
        advice = "It may have been removed. Match the cell again."
        return _render_preview(404, id=entity_id, title="Not in the knowledge base", description=advice, topics="")
    topics = ", ".join(format_topic_name(linker.kb, topic.prefix) for topic in entity.topics)
    return _render_preview(200, id=entity.id, title=entity.title, description=entity.description, topics=topics)


@router.get("/view", include_in_schema=False)
def view_entity(entity_id: RequestedEntityId, linker: CurrentLinker) -> Response:
    """Redirect to the entity's URL if it is HTTP(S), and otherwise return the preview."""
    entity = linker.entity(entity_id) if entity_id else None
    if entity and entity.url and entity.url.startswith(("http://", "https://")):
        return RedirectResponse(entity.url)
    return preview_entity(entity_id, linker)


def _render_preview(status: int, **fields: str) -> Response:
    escaped_fields = {name: escape(value) for name, value in fields.items()}
    return HTMLResponse(_PREVIEW_TEMPLATE.format_map(escaped_fields), status)


def format_topic_name(kb: KB, prefix: str) -> str:
    """Return the three-digit number of a Dewey `prefix` and its label in the KB's language."""
    return f"{prefix:0<3} {get_topic_label(prefix, load_topic_labels(kb.language))}"
