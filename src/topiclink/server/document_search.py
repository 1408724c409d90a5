"""The /find route, which searches only the indices of linked documents that were named at startup."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from topiclink.linker.linker import Linker
from topiclink.search.finding.results import EntityScore, FacetValue
from topiclink.server import schemas
from topiclink.server.linker_provider import CurrentLinker
from topiclink.server.options import StrictOptions

if TYPE_CHECKING:
    from topiclink.search.finding.finder import Finder

router = APIRouter()

_MAX_HITS = 100
# A finder reads an index's linked fields once, and more of them may be linked while the server runs.
_FINDER_TTL_SECONDS = 60


class _CachedFinder(NamedTuple):
    finder: "Finder"
    expires_at: float


class DocumentIndices:
    """The served indices, aliases or patterns `names` on the search server at `url`."""

    def __init__(self, url: str, names: Sequence[str]) -> None:
        self._url = url
        self.names = list(dict.fromkeys(names))
        self._finder_cache: dict[str, _CachedFinder] = {}

    def get_finder(self, name: str | None, linker: Linker) -> "Finder":
        """Return a finder for the index `name`, by default the first. It is cached for one `linker`, with a TTL."""
        from topiclink.search.finding.finder import Finder

        name = name or self.names[0]
        if name not in self.names:
            raise HTTPException(404, f"That index is not served. Choose from: {', '.join(self.names)}.")
        cached = self._finder_cache.get(name)
        if cached and cached.finder.linker is linker and time.monotonic() <= cached.expires_at:
            return cached.finder
        finder = Finder(self._url, name, linker)
        self._finder_cache[name] = _CachedFinder(finder, time.monotonic() + _FINDER_TTL_SECONDS)
        return finder


class FindOptions(StrictOptions):
    query: str = Field("", description="Names and words. Without it, only the filters apply.")
    index: str | None = Field(None, description="One that `serve --index` has named; by default the first.")
    entity: list[str] = Field([], description="Only documents that mention all of these ids or titles.")
    topic: list[str] = Field([], description="Only documents under one of these Dewey numbers.")
    type: list[str] = Field([], description="Only documents with an entity of one of these types.")
    top: int = Field(10, ge=0, le=_MAX_HITS)
    skip: int = Field(0, ge=0, description="The offset of the first hit to return.")
    facets: bool = Field(False, description="Also count the hits by entity, type and topic, and list related entities.")


class Mark(BaseModel):
    start: int = Field(description="In code points, from the start of the snippet.")
    end: int
    entity: str | None = Field(description="Null for a word of the query.")


class Snippet(BaseModel):
    field: str
    start: int
    text: str
    marks: list[Mark]
    html: str = Field(description="The text, escaped, with the marks as `mark` elements.")


class FoundDocument(BaseModel):
    id: str
    index: str
    score: float
    entities: list[EntityScore]
    snippets: list[Snippet]


class QueryName(BaseModel):
    text: str
    entities: list[schemas.Hit]


class Found(BaseModel):
    total: int
    names: list[QueryName] = Field(description="The names in the query, with the entities that they were linked to.")
    hits: list[FoundDocument]
    facets: dict[str, list[FacetValue]]


@router.get("/find", name="find", response_model=Found)
def find_documents(options: Annotated[FindOptions, Query()], request: Request, linker: CurrentLinker) -> Response:
    """Search linked documents by entities and words together, in descending order of score."""
    indices = request.app.state.indices
    if indices is None:
        raise HTTPException(404, "No index of documents is served. Start the server with --index NAME.")
    finder = indices.get_finder(options.index, linker)
    results = finder.find(**options.model_dump(exclude={"index"}))
    return JSONResponse(results.to_dict())
