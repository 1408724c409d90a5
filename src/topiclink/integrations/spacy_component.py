"""The spaCy component `topiclink`. spaCy imports this module for every pipeline, so the linker is imported lazily."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, cast

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans, minibatch

from topiclink.errors import InputError
from topiclink.filters import FilterValues
from topiclink.records import Failure

NIL = "NIL"  # The `kb_id` that spaCy's EntityLinker gives to an unlinked span.
_UNTYPED_LABEL = "ENTITY"
_NUMERIC_LABELS = ["CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"]


@Language.factory(
    "topiclink",
    default_config={
        "threshold": None,
        "topic": None,
        "type": None,
        "spans_key": None,
        "strategy": "ranker",
        "labels_discard": _NUMERIC_LABELS,
        "find_mentions": False,
    },
    assigns=["doc.ents", "doc.spans", "token.ent_kb_id", "span._.link", "doc._.topics"],
)
def make_component(
    nlp: Language,
    name: str,
    kb: str,
    strategy: str,
    threshold: float | None,
    topic: list[str] | str | None,
    type: list[str] | str | None,
    labels_discard: list[str],
    find_mentions: bool,
    spans_key: str | None,
) -> "EntityLinkerComponent":
    """Create the component for `nlp.add_pipe("topiclink", config=...)`.

    Args:
        nlp: The pipeline, which spaCy passes.
        name: The component's name, which spaCy passes.
        kb: The KB directory.
        strategy: The linking strategy.
        threshold: The confidence below which a span is NIL, or None for the linker's default.
        topic: Restricts the entities to these Dewey numbers.
        type: Restricts the entities to these types.
        labels_discard: Span labels that are always NIL.
        find_mentions: Detect the mentions, and replace the existing spans with them.
        spans_key: Link this group of `doc.spans` instead of `doc.ents`.

    Returns:
        The pipeline component.

    Raises:
        TopiclinkError: The KB cannot be opened, or an option is invalid.
    """
    return EntityLinkerComponent(
        kb, topic, type, labels_discard, find_mentions, spans_key, strategy=strategy, threshold=threshold
    )


class EntityLinkerComponent:
    """Sets `kb_id_` on `doc.ents` or on a span group. `make_component` describes the parameters.

    `span._.link` and `doc._.topics` hold plain JSON values, so that a `DocBin` can serialize them.
    """

    def __init__(
        self,
        kb: str,
        topic: FilterValues,
        type: FilterValues,
        labels_discard: Sequence[str],
        find_mentions: bool,
        spans_key: str | None,
        **linker_options: Any,
    ) -> None:
        from topiclink.linker.linker import Linker

        linker = Linker.open(kb, **linker_options)
        linker.kb.parse_filter(topic, type)  # An invalid filter fails here, not at the first document.
        self._link_many = partial(linker.link_many, topic=topic, type=type)
        self._labels_discard = labels_discard
        self._find_mentions = find_mentions
        self._spans_key = spans_key
        self._constructor = partial(
            EntityLinkerComponent, kb, topic, type, labels_discard, find_mentions, spans_key, **linker_options
        )
        Span.set_extension("link", default=None, force=True)
        Doc.set_extension("topics", default=None, force=True)

    def __reduce__(self) -> tuple:
        """Pickle only the arguments, so that a worker process opens the KB itself."""
        return self._constructor, ()

    def __call__(self, doc: Doc) -> Doc:
        """Annotate `doc` in place, and return it."""
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 128) -> Iterator[Doc]:
        """Annotate a stream of documents in place.

        Args:
            docs: The documents.
            batch_size: The number of documents that are linked in one call.

        Yields:
            The same documents, in order.

        Raises:
            InputError: The linker rejects a document.
        """
        for batch in minibatch(docs, batch_size):
            results = self._link_many(map(self._build_linker_input, batch))
            for doc, result in zip(batch, results, strict=True):
                if isinstance(result, Failure):
                    raise InputError(result.error)
                result_json = result.to_dict()
                self._set_links(doc, result_json["mentions"])
                doc._.topics = result_json["topics"]
                yield doc

    def _get_spans(self, doc: Doc) -> list[Span]:
        return list(doc.ents if self._spans_key is None else doc.spans.get(self._spans_key, ()))

    def _get_linkable_spans(self, doc: Doc) -> list[Span]:
        return [span for span in self._get_spans(doc) if span.label_ not in self._labels_discard and len(span)]

    def _build_linker_input(self, doc: Doc) -> dict[str, Any]:
        if self._find_mentions:
            return {"text": doc.text, "mentions": None}
        spans = self._get_linkable_spans(doc)
        mentions = [{"start": span.start_char, "end": span.end_char, "label": span.label_} for span in spans]
        return {"text": doc.text, "mentions": mentions}

    def _set_links(self, doc: Doc, mentions: list[dict[str, Any]]) -> None:
        if self._find_mentions:
            mentions_by_span = {_create_span(doc, mention): mention for mention in mentions}
            # Spans may overlap after they are expanded to tokens, which `doc.ents` does not allow.
            spans = list(mentions_by_span) if self._spans_key else filter_spans(mentions_by_span)
        else:
            mentions_by_span = dict(zip(self._get_linkable_spans(doc), mentions, strict=True))
            spans = self._get_spans(doc)
        span_mentions = [mentions_by_span.get(span) for span in spans]
        linked_spans = [
            Span(doc, span.start, span.end, span.label, kb_id=_get_kb_id(mention), span_id=span.id)
            for span, mention in zip(spans, span_mentions, strict=True)
        ]
        self._replace_spans(doc, linked_spans)
        # Set on the new spans, since spaCy's key for a span's extensions includes its `kb_id`.
        for span, mention in zip(linked_spans, span_mentions, strict=True):
            span._.link = mention

    def _replace_spans(self, doc: Doc, spans: list[Span]) -> None:
        if self._spans_key is None:
            doc.set_ents(spans, default="outside" if self._find_mentions else "unmodified")
            return
        # A group's attributes, such as scores, describe its spans, and are invalid for newly detected ones.
        keeps_attributes = self._spans_key in doc.spans and not self._find_mentions
        attributes = doc.spans[self._spans_key].attrs if keeps_attributes else {}
        doc.spans[self._spans_key] = spans
        doc.spans[self._spans_key].attrs.update(attributes)


def _create_span(doc: Doc, mention: dict[str, Any]) -> Span:
    """Return the span of `mention`, expanded to whole tokens and labelled with its type."""
    label = (mention["type"] or _UNTYPED_LABEL).upper()
    return cast(Span, doc.char_span(mention["start"], mention["end"], label, alignment_mode="expand"))


def _get_kb_id(mention: dict[str, Any] | None) -> str:
    return mention["entity"]["id"] if mention and mention["entity"] else NIL
