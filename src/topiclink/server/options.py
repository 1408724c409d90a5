"""The query parameters of the JSON API's routes."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field

from topiclink.linker.linker import DEFAULT_THRESHOLD, Linker
from topiclink.linker.passage import MAX_CANDIDATES
from topiclink.linker.strategies import STRATEGY_NAMES
from topiclink.notation import CONFIDENT_PROBABILITY
from topiclink.server.limits import MAX_TOP
from topiclink.subjects import DEFAULT_HEADING_COUNT

# Built-in strategies only: the linker would import any other name as a module.
if TYPE_CHECKING:
    StrategyName = str
else:
    StrategyName = Literal[STRATEGY_NAMES]


class StrictOptions(BaseModel):
    """Rejects unknown parameters, so that a misspelt one is an error."""

    model_config = ConfigDict(extra="forbid")


class _CandidateOptions(StrictOptions):
    strategy: StrategyName = "ranker"
    topic: list[str] = Field([], description="Only entities under these Dewey numbers: 500, 520, 523.4, 500-509.")
    type: list[str] = Field([], description="Only entities of these types. /health lists the KB's types.")


class LinkOptions(_CandidateOptions):
    threshold: float = Field(DEFAULT_THRESHOLD, ge=0, le=1, description="A mention below this confidence is NIL.")
    concepts: bool | None = Field(None, description="Also detect concepts. By default, only custom ones.")

    def configure_linker(self, linker: Linker) -> Linker:
        """Apply all options but the filters, which are arguments of `Linker.link_many`."""
        return linker.using(**self.model_dump(exclude={"topic", "type"}))


class JsonLinkOptions(LinkOptions):
    top: int = Field(0, ge=0, le=MAX_TOP, description="Also return this many candidates, with their features.")


class SearchOptions(_CandidateOptions):
    query: str = Field(description="A name or, for `nn`, a description.")
    top: int = Field(10, ge=1, le=MAX_CANDIDATES)


class ClassifyOptions(StrictOptions):
    level: int | None = Field(None, ge=1, le=3, description="Predict at this level, not at the deepest confident one.")
    top: int = Field(1, ge=1, le=MAX_TOP)
    threshold: float = Field(
        CONFIDENT_PROBABILITY, ge=0, le=1, description="The minimum probability of a confident prediction."
    )


class SubjectOptions(StrictOptions):
    top: int = Field(DEFAULT_HEADING_COUNT, ge=1, le=MAX_TOP)
    threshold: float = Field(0, ge=0, le=1, description="Omit headings below this score.")
    use_ddc: bool = Field(False, description="Use a document's field `ddc` as a feature.")
