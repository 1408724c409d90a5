"""Finds the entity names in a search query. Queries are short and often lower-case, so extra spans are tried."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from topiclink.engines.protocol import Query
from topiclink.kb.kb import KB
from topiclink.kb.schema import IdKind
from topiclink.linker.linker import Linker
from topiclink.records import Document, Entity, LinkedDocument, Mention, Span
from topiclink.search.finding.name_expansion import NameExpansion, expand_name
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.tokens import Tokens
from topiclink.text.words import split_words

_MAX_ENTITIES_PER_NAME = 3
_MIN_ENTITY_PROBABILITY = 0.2
# In a longer query, only the linker's mention detection is used.
_MAX_SHORT_QUERY_TOKENS = 12
_MAX_NAME_TOKENS = 6
# A word with this weight or less occurs on nearly every page.
_MAX_STOP_WORD_WEIGHT = 0.005
# The number of entities that are retrieved for a span or an alias.
_MAX_RETRIEVED_ENTITIES = 50

_EntityProbabilities = dict[Entity, float]


@dataclass(frozen=True, slots=True)
class QueryName:
    """A name in the query, with the probability of each entity that it may refer to."""

    text: str
    entity_probabilities: _EntityProbabilities
    expansion: NameExpansion


@dataclass(frozen=True, slots=True)
class ParsedQuery:
    """The `names` in query order, and in `remaining_text` the words that are part of no name."""

    names: tuple[QueryName, ...] = ()
    remaining_text: str = ""


def parse_search_query(linker: Linker, query: str) -> ParsedQuery:
    """Split `query` into names and other words. Of two overlapping names, the longer one is selected."""
    linker = linker.using(top=_MAX_ENTITIES_PER_NAME, threshold=_MIN_ENTITY_PROBABILITY)
    probabilities_by_span = _link_spans(linker, query)
    if title_match := _find_entity_by_title(linker.kb, query):
        # An exact title gets all the probability that the ranker did not give to other entities.
        probabilities = probabilities_by_span.setdefault(Span(0, len(query)), {})
        other_probability = sum(probability for entity, probability in probabilities.items() if entity != title_match)
        probabilities[title_match] = round(max(1 - other_probability, 0), 4)
    selected_spans = []
    masked_query = query  # The characters of the selected spans become NUL.
    for start, end in sorted(probabilities_by_span, key=lambda span: (span.start - span.end, span.start)):
        if masked_query[start:end] == query[start:end]:
            selected_spans.append(Span(start, end))
            masked_query = masked_query[:start] + "\0" * (end - start) + masked_query[end:]
    names = []
    for span in sorted(selected_spans):
        text = query[span.start : span.end]
        probabilities = probabilities_by_span[span]
        names.append(QueryName(text, probabilities, expand_name(linker.kb, text, probabilities)))
    return ParsedQuery(tuple(names), " ".join(masked_query.replace("\0", " ").split()))


def get_content_word_mask(kb: KB, tokens: Tokens) -> np.ndarray:
    """Return a boolean array of shape (token_count,) that is false for stop words."""
    return kb.get_word_weights(tokens.keys) > _MAX_STOP_WORD_WEIGHT


def _find_entity_by_title(kb: KB, query: str) -> Entity | None:
    (row,) = kb.resolve([query], (IdKind.TITLE, IdKind.CUSTOM_NAME))
    return None if row is None else kb.entities([row])[0]


def _link_spans(linker: Linker, query: str) -> dict[Span, _EntityProbabilities]:
    """Return the entities of all spans of `query` that are names. The spans may overlap."""
    kb = linker.kb
    spans = list(_iterate_candidate_spans(kb, query))
    engine_hits = kb.engine.search(
        [Query(query[start:end], limit=_MAX_RETRIEVED_ENTITIES, weight_by_popularity=True) for start, end in spans]
    )
    # The entities whose names contain all words of a span.
    matching_rows = {span: hits.rows for span, hits in zip(spans, engine_hits, strict=True) if hits.rows}

    # A candidate span is a name if the linker links it to one of those entities.
    probabilities_by_span = {}
    results = linker.link_many([Document(query, mentions=(span,)) for span in matching_rows])
    for span, result in zip(matching_rows, results, strict=True):
        if isinstance(result, LinkedDocument) and result.mentions[0].entity in kb.entities(matching_rows[span]):
            probabilities_by_span[span] = _get_entity_probabilities(result.mentions[0])

    # So is every linked mention that the linker detects itself.
    for mention in linker.link(query).mentions:
        if mention.entity:
            probabilities_by_span[Span(mention.start, mention.end)] = _get_entity_probabilities(mention)

    # Any other candidate span may be an alias with a qualifier.
    entities_by_name = {query[start:end]: entities for (start, end), entities in probabilities_by_span.items()}
    for span, rows in matching_rows.items():
        if span in probabilities_by_span:
            continue
        unrelated_names = {
            name for name, entities in entities_by_name.items() if entities.keys().isdisjoint(kb.entities(rows))
        }
        words = split_words(query[span.start : span.end])
        if probabilities := _resolve_qualified_alias(kb, words, rows, unrelated_names):
            probabilities_by_span[span] = probabilities
    return probabilities_by_span


def _get_entity_probabilities(mention: Mention) -> _EntityProbabilities:
    candidates = mention.candidates or ()
    if mention.confidence is None:  # Only the ranker's scores are probabilities.
        return {candidate.entity: 1 for candidate in candidates[:1]}
    return {candidate.entity: candidate.score for candidate in candidates if candidate.score >= _MIN_ENTITY_PROBABILITY}


def _resolve_qualified_alias(
    kb: KB, words: list[str], matching_rows: Sequence[int], unrelated_names: set[str]
) -> _EntityProbabilities:
    """Read `words` as an alias with one qualifier before or after it, as in `JFK airport`.

    Args:
        kb: The KB.
        words: The words of the span.
        matching_rows: The entities whose names contain all of `words`. The alias is restricted to these.
        unrelated_names: Names of other entities in the query, which cannot be the qualifier.

    Returns:
        Each entity's fraction of the alias's links to `matching_rows`.
    """
    splits = [(words[:-1], words[-1]), (words[1:], words[0])]
    aliases = [" ".join(alias_words) for alias_words, qualifier in splits if qualifier not in unrelated_names]
    hits = kb.find_aliases(to_key_array(map(hash_name, aliases)), _MAX_RETRIEVED_ENTITIES)
    keep_mask = np.isin(hits.rows, matching_rows) & (hits.counts > 0)
    link_counts = hits.counts[keep_mask]
    fractions = (link_counts / link_counts.sum()).tolist()
    return {
        entity: round(fraction, 4)
        for entity, fraction in zip(kb.entities(hits.rows[keep_mask]), fractions, strict=True)
        if fraction >= _MIN_ENTITY_PROBABILITY
    }


def _iterate_candidate_spans(kb: KB, query: str) -> Iterator[Span]:
    """Yield a short `query` itself, and its n-grams that neither start nor end with a stop word.

    A single word is yielded only if it is used as a proper name at least as often as it is a common word.
    """
    tokens = Tokens(query)
    if not 0 < len(tokens) <= _MAX_SHORT_QUERY_TOKENS:
        return
    yield Span(0, len(query))
    content_indices = np.flatnonzero(get_content_word_mask(kb, tokens)).tolist()
    _, common_counts, proper_counts = kb.get_phrase_counts(tokens.keys)
    max_token_count = min(_MAX_NAME_TOKENS, len(tokens) - 1)
    for first, last in combinations_with_replacement(content_indices, 2):
        if last - first < max_token_count and (first < last or proper_counts[first] >= common_counts[first]):
            yield Span(int(tokens.starts[first]), int(tokens.ends[last]))
