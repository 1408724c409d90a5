"""The routes for a browser: the editor page with its static files and example text, and the API documentation."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from topiclink.kb.references import sample_evenly
from topiclink.linker.linker import Linker
from topiclink.server.linker_provider import CurrentLinker

router = APIRouter(include_in_schema=False)

DOCS_STATIC_PATH = "static-offline-docs"
_PAGE_DIRECTORY = Path(__file__).with_name("page")
# Without revalidation, a browser may mix the JavaScript modules of two versions after an upgrade.
_NO_CACHE_HEADERS = {"Cache-Control": "no-cache"}
_BACK_LINK = '<p style="margin: 16px 20px; font-family: sans-serif"><a href="./">← Back to the editor</a></p>'
_EXAMPLES_BY_LANGUAGE = {
    "en": "Albert Einstein never saw Apollo 11 land on the Moon. Aristotle, who taught Alexander the Great in Macedon, "
    "would have named it after Apollo too. NASA built the rocket in Huntsville, Alabama.",
    "de": "Albert Einstein erklärte in Bern den Photoeffekt. Auf ihm beruht die Solarzelle, die heute neben der "
    "Windenergie die Energieversorgung in Deutschland verändert.",
}
# The links that a built-in example needs, and the number of lines in a generated one.
_MIN_EXAMPLE_LINKS = 4
# The entities from which the lines of a generated example are selected.
_EXAMPLE_SAMPLE_SIZE = 40
_MAX_EXAMPLE_LINE_LENGTH = 200


class PageFiles(StaticFiles):
    """The page's static files, which a browser must revalidate."""

    def __init__(self) -> None:
        super().__init__(directory=_PAGE_DIRECTORY)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_NO_CACHE_HEADERS)
        return response


@router.get("/")
def get_editor_page() -> Response:
    return FileResponse(_PAGE_DIRECTORY / "index.html", headers=_NO_CACHE_HEADERS)


@router.get("/docs")
def get_docs_page() -> Response:
    swagger_response = get_swagger_ui_html(
        openapi_url="openapi.json",
        title="topiclink API",
        swagger_js_url=f"{DOCS_STATIC_PATH}/swagger-ui-bundle.js",
        swagger_css_url=f"{DOCS_STATIC_PATH}/swagger-ui.css",
        swagger_favicon_url="page/icon.svg",
    )
    html = bytes(swagger_response.body).decode()
    return HTMLResponse(html.replace("<body>", f"<body>{_BACK_LINK}"))


@router.get("/example")
def get_example_text(linker: CurrentLinker) -> dict[str, str]:
    """Return the built-in example if the KB links enough of it, and otherwise lines about the KB's entities."""
    kb = linker.kb
    example = _EXAMPLES_BY_LANGUAGE.get(kb.language, _EXAMPLES_BY_LANGUAGE["en"])
    if _count_links(linker, example) >= _MIN_EXAMPLE_LINKS:
        return {"text": example}
    lines = []
    for entity in kb.entities(sample_evenly(kb.get_live_rows(), _EXAMPLE_SAMPLE_SIZE)):
        line = ": ".join(filter(None, (entity.title, entity.description)))
        lines.append(line[:_MAX_EXAMPLE_LINE_LENGTH])
    lines.sort(key=lambda line: _count_links(linker, line) == 0)  # Lines with links first.
    return {"text": "\n".join(lines[:_MIN_EXAMPLE_LINKS])}


def _count_links(linker: Linker, text: str) -> int:
    return sum(mention.entity is not None for mention in linker.link(text).mentions)
