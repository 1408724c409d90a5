"""The public API of linking: it validates its input and runs the `Pipeline`, in this process or in workers."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from topiclink.errors import InputError, check_known_names
from topiclink.filters import EntityFilter, FilterValues
from topiclink.formats.documents.validation import parse_document, try_parse_document
from topiclink.kb.kb import KB
from topiclink.linker.corrections import Corrections
from topiclink.linker.options import DEFAULT_THRESHOLD, Options
from topiclink.linker.passage import MAX_CANDIDATES, batch_by_text_length
from topiclink.linker.pipeline import Pipeline
from topiclink.linker.scoring.custom_scorer import CustomEntityScorer
from topiclink.linker.scoring.ranker import Ranker
from topiclink.linker.scoring.ranker_weights import RankerWeights
from topiclink.linker.selection import Ranking
from topiclink.linker.strategies import load_strategy
from topiclink.records import Candidate, Document, Entity, Failure, LinkedDocument, Mention

if TYPE_CHECKING:
    from topiclink.ddc.model.classifier import Classifier

__all__ = ["DEFAULT_THRESHOLD", "MAX_QUERY_CHARACTERS", "Linker", "Options"]

Input = Document | Failure | str | dict[str, Any]

MAX_QUERY_CHARACTERS = 10_000
_MAX_LISTED_HOMONYMS = 10


class Linker:
    """Links against one generation of a KB. It may be shared between threads."""

    def __init__(self, kb: KB, options: Options | None = None, ranker: Ranker | None = None) -> None:
        """Create a linker for a KB that is already open.

        Args:
            kb: The KB.
            options: None uses the defaults.
            ranker: None uses the KB's ranker weights.

        Raises:
            InputError: If `options.strategy` is unknown or cannot be imported.
        """
        options = options or Options()
        self.kb = kb
        self._pipeline = Pipeline(
            kb=kb,
            ranker=ranker or Ranker(kb, RankerWeights.from_kb(kb)),
            custom_scorer=CustomEntityScorer(kb) if CustomEntityScorer.is_needed(kb) else None,
            corrections=Corrections(kb),
            options=options,
            strategy=load_strategy(options.strategy, options.attested),
        )

    @classmethod
    def open(cls, path: Path | str, **options: Any) -> Self:
        """Open the current generation of a KB.

        Args:
            path: The KB's directory.
            **options: `strategy` (a name or `module:function`), `threshold` (the minimum confidence of a link), `top`
                (the number of candidates to list), `concepts`, `spotter` and `attested`, which mean what the options
                of `topiclink link` do. None keeps the default.

        Returns:
            A linker, which is also a context manager that closes the KB.

        Raises:
            TopiclinkError: If `path` is no readable KB, or an option is unknown or invalid.
        """
        return cls(KB.open(path)).using(**options)

    def using(self, **options: Any) -> Self:
        """Derive a linker with other options.

        Args:
            **options: The options of `open`. None keeps this linker's value.

        Returns:
            A linker that shares this one's KB and caches.

        Raises:
            InputError: If an option is unknown or invalid.
        """
        check_known_names(options, list(vars(self.options)))
        new_options = replace(self.options, **{name: value for name, value in options.items() if value is not None})
        strategy = load_strategy(new_options.strategy, new_options.attested)
        linker = copy(self)
        linker._pipeline = replace(self._pipeline, options=new_options, strategy=strategy)
        return linker

    def close(self) -> None:
        """Release the generation, so that a writer may delete it. This also closes the linkers from `using`."""
        self.kb.generation.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def options(self) -> Options:
        return self._pipeline.options

    @property
    def strategy(self) -> str:
        return self.options.strategy

    @property
    def threshold(self) -> float:
        return self.options.threshold

    @cached_property
    def classifier(self) -> "Classifier | None":
        """The KB's Dewey classifier, if it has one."""
        return _load_classifier(self.kb.model_path) if self.kb.model_path else None

    def link(
        self, text: str, mentions: Iterable[Any] | None = None, topic: FilterValues = None, type: FilterValues = None
    ) -> LinkedDocument:
        """Link one text.

        Args:
            text: The text.
            mentions: The spans to link, as (start, end), (start, end, label), dicts or the mentions of an earlier
                result. With None, mentions are detected.
            topic: Link only to entities under these Dewey numbers.
            type: Link only to entities of these types.

        Returns:
            The document with its mentions and topics.

        Raises:
            InputError: If a span is outside `text`, or `topic` or `type` is invalid.
        """
        spans = None if mentions is None else [_to_span_fields(mention) for mention in mentions]
        document = parse_document({"text": text, "mentions": spans})
        return self._pipeline.link_documents([document], self.kb.parse_filter(topic, type), self.classifier)[0]

    def link_many(
        self,
        documents: Iterable[Input],
        topic: FilterValues = None,
        type: FilterValues = None,
        *,
        workers: int | None = 1,
        scheduler: str | None = None,
    ) -> Iterator[LinkedDocument | Failure]:
        """Link a stream of documents in batches.

        Args:
            documents: Strings, dicts or `Document` objects.
            topic: Link only to entities under these Dewey numbers.
            type: Link only to entities of these types.
            workers: The number of processes. None uses all cores.
            scheduler: The address of a Dask scheduler to run on.

        Returns:
            The results in the order of `documents`, with a `Failure` for each invalid one.

        Raises:
            InputError: If `documents` is a single document, or `topic` or `type` is invalid.
        """
        if isinstance(documents, str | bytes | Mapping | Document):
            raise InputError("link_many takes several documents. Put this one in a list, or use link.")
        entity_filter = self.kb.parse_filter(topic, type)
        batches = batch_by_text_length(map(_to_document, documents))
        if workers == 1 and not scheduler:
            return (result for batch in batches for result in self._link_batch(batch, entity_filter))
        from topiclink.workers import parallel_map

        spec = _LinkerSpec(self.kb.generation.root, self.kb.generation.name, self._pipeline.ranker.weights.to_json())
        link_batch = partial(_link_batch_in_worker, spec, self.options, entity_filter)
        result_batches = parallel_map(link_batch, batches, workers=workers, scheduler=scheduler)
        return (result for results in result_batches for result in results)

    def search(
        self, query: str, topic: FilterValues = None, limit: int = 10, type: FilterValues = None
    ) -> list[Candidate]:
        """Find the entities that a name refers to.

        Args:
            query: A name or, with the strategy `nn`, a description.
            topic: Return only entities under these Dewey numbers.
            limit: The maximum number of hits.
            type: Return only entities of these types.

        Returns:
            The hits, best first.

        Raises:
            InputError: If `query` is too long, `limit` is out of range, or `topic` or `type` is invalid.
        """
        if len(query) > MAX_QUERY_CHARACTERS or not 1 <= limit <= MAX_CANDIDATES:
            raise InputError(
                f"A search takes up to {MAX_QUERY_CHARACTERS:,} characters and gives 1 to {MAX_CANDIDATES:,} hits."
            )
        query = parse_document({"text": query}).text.strip()
        return self._pipeline.search(query, self.kb.parse_filter(topic, type), limit) if query else []

    def entity(self, id: str) -> Entity | None:
        """Look up one entity.

        Args:
            id: An id, title or redirect.

        Returns:
            The entity, or None if there is none.

        Raises:
            InputError: If `id` is the name of several entities.
        """
        entities = self.kb.entities(self.kb.lookup([str(id)])[0][:_MAX_LISTED_HOMONYMS])
        if len(entities) > 1:
            ids = ", ".join(entity.id for entity in entities)
            raise InputError(f"{id!r} is the name of {ids}. Give one of those ids.")
        return entities[0] if entities else None

    def rank(
        self, documents: Iterable[Document], topic: FilterValues = None, type: FilterValues = None
    ) -> Iterator[list[Ranking]]:
        """Rank all candidates of each mention as KB rows. No entity or topic is loaded.

        Args:
            documents: The documents, which are not validated.
            topic: Rank only entities under these Dewey numbers.
            type: Rank only entities of these types.

        Returns:
            For each document, in order, a `Ranking` for each of its mentions.

        Raises:
            InputError: If `topic` or `type` is invalid.
        """
        entity_filter = self.kb.parse_filter(topic, type)
        batches = batch_by_text_length(documents)
        return (rankings for batch in batches for rankings in self._pipeline.rank_documents(batch, entity_filter))

    def _link_batch(
        self, batch: list[Document | Failure], entity_filter: EntityFilter | None
    ) -> list[LinkedDocument | Failure]:
        documents = [item for item in batch if isinstance(item, Document)]
        results = iter(self._pipeline.link_documents(documents, entity_filter, self.classifier))
        return [item if isinstance(item, Failure) else next(results) for item in batch]


def _to_span_fields(mention: Any) -> Any:
    if isinstance(mention, Mention):
        return {"start": mention.start, "end": mention.end}
    if isinstance(mention, tuple | list):
        return dict(zip(("start", "end", "label"), mention, strict=False))
    return mention


def _to_document(value: Input) -> Document | Failure:
    if isinstance(value, Failure):
        return value
    if not isinstance(value, Document):
        return try_parse_document({"text": value} if isinstance(value, str) else value)
    spans = None if value.mentions is None else list(map(_to_span_fields, value.mentions))
    validated = try_parse_document({"text": value.text, "mentions": spans})
    if isinstance(validated, Failure):
        return replace(validated, id=value.id)
    return replace(value, mentions=validated.mentions)


@lru_cache(maxsize=2)
def _load_classifier(path: Path) -> "Classifier":
    from topiclink.ddc.model.classifier import Classifier

    return Classifier.open(path)


class _LinkerSpec(NamedTuple):
    """What a worker process needs to open the same linker."""

    root: Path
    generation: str
    weights_json: str


@lru_cache(maxsize=1)
def _open_worker_linker(spec: _LinkerSpec) -> Linker:
    kb = KB.open(spec.root, spec.generation)
    return Linker(kb, ranker=Ranker(kb, RankerWeights.parse(spec.weights_json, spec.root)))


def _link_batch_in_worker(
    spec: _LinkerSpec, options: Options, entity_filter: EntityFilter | None, batch: list[Document | Failure]
) -> list[LinkedDocument | Failure]:
    return _open_worker_linker(spec).using(**vars(options))._link_batch(batch, entity_filter)
