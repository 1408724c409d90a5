"""The alternatives to the default ranker: the strategies of Dziuba (2017), their baselines, and a user's function."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from topiclink.arrays import normalize_vectors
from topiclink.engines.protocol import Hits
from topiclink.errors import InputError
from topiclink.filters import EntityFilter
from topiclink.kb.kb import KB
from topiclink.kb.neighbours import build_query_points
from topiclink.kb.schema import EntityFlag
from topiclink.kb.vectors import NGRAM_EMBEDDING, compute_reliability
from topiclink.linker.batches import MentionBatch, MentionScores
from topiclink.linker.passage import MAX_CANDIDATES, Passage
from topiclink.linker.scored import Scored
from topiclink.text.hashing import hash_name, to_key_array

Similarity = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Maps the unit vectors of a mention and its sentence (dimensions,) and of the candidates (count, dimensions) to scores
of shape (count,)."""

_NEIGHBOUR_COUNT = 10
_PRIOR_FALLBACK_HITS = 100
# A search query of this many words describes an entity more than it names one, so its spelling counts less.
_MIN_DESCRIPTION_WORDS = 3
_DESCRIPTION_NAME_WEIGHT = 0.25
_UNATTESTED_NAME_WEIGHT = 0.4  # For an entity that does not have the name as an alias.


class Strategy(NamedTuple):
    """`score_passage` yields the scored candidates of each span of a passage."""

    name: str
    score_passage: Callable[[Passage], Iterable[Scored]]


def _compare_concatenated(mention: np.ndarray, sentence: np.ndarray, entities: np.ndarray) -> np.ndarray:
    return normalize_vectors(np.hstack([entities, entities])) @ normalize_vectors(np.concatenate([mention, sentence]))


SIMILARITIES: dict[str, Similarity] = {
    "mention": lambda mention, sentence, entities: entities @ mention,
    "sentence": lambda mention, sentence, entities: entities @ sentence,
    "concat": _compare_concatenated,
    "sum": lambda mention, sentence, entities: entities @ mention + entities @ sentence,
    "weighted": lambda mention, sentence, entities: 0.7 * entities @ mention + 0.3 * entities @ sentence,
}
STRATEGY_NAMES = ("ranker", "prior", "bm25", *SIMILARITIES, "nn")


def list_available_strategies(kb: KB) -> list[str]:
    """Return the names of the built-in strategies that `kb` supports."""
    return [name for name in STRATEGY_NAMES if kb.has_vectors or name not in (*SIMILARITIES, "nn")]


def load_strategy(name: str, attested: bool) -> Strategy | None:
    """Return a built-in strategy or import `module:function`. `ranker` gives None: it is the pipeline's default.

    With `attested`, the strategies of `SIMILARITIES` multiply their scores by `_compute_attestation`.
    """
    if name == "ranker":
        return None
    if name in SIMILARITIES:
        return Strategy(name, partial(score_by_similarity, SIMILARITIES[name], attested))
    if name in _BASELINES:
        return Strategy(name, _BASELINES[name])
    module_name, separator, function_name = name.partition(":")
    if not separator:
        choices = ", ".join(STRATEGY_NAMES)
        raise InputError(f"There is no strategy {name!r}. Choose from {choices}, or give module:function.")
    try:
        return Strategy(name, getattr(import_module(module_name), function_name))
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"Cannot load the strategy {name}: {error}. Put its directory on PYTHONPATH.") from error


def get_search_strategy(strategy: Strategy, limit: int) -> Strategy:
    """Return the variant of `strategy` for a search query. Only `nn` has one."""
    return Strategy("nn", partial(_search_neighbours, limit)) if strategy.name == "nn" else strategy


def run_strategy(strategy: Strategy, mentions: MentionBatch, entity_filter: EntityFilter | None) -> MentionScores:
    """Call `strategy` with a view of each passage that has mentions."""
    scores = []
    for text_index, spans in enumerate(mentions.spans):
        passage = Passage(mentions.passages, text_index, tuple(spans), entity_filter)
        scored_lists = list(strategy.score_passage(passage)) if spans else []
        if len(scored_lists) != len(spans):
            raise InputError(f"The strategy {strategy.name} must yield one Scored for each of passage.spans.")
        scores.append(dict(zip(spans, scored_lists, strict=True)))
    return scores


def search_text_index(mentions: MentionBatch, entity_filter: EntityFilter | None, limit: int) -> MentionScores:
    """Return up to `limit` BM25 hits for each mention, with probability 0, so that they follow all scored entities."""

    def score_passage(passage: Passage) -> Iterator[Scored]:
        for hits in passage.candidates(limit):
            yield Scored(np.array(hits.rows, np.int64), np.zeros(len(hits.rows)), calibrated=True)

    return run_strategy(Strategy("bm25", score_passage), mentions, entity_filter)


def _to_scored(hits: Hits) -> Scored:
    return Scored(np.array(hits.rows, np.int64), np.array(hits.scores))


def score_by_bm25(passage: Passage) -> Iterator[Scored]:
    return map(_to_scored, passage.candidates())


def score_by_prior(passage: Passage) -> Iterator[Scored]:
    """Score an entity by its fraction of the name's links. Entities without such links follow in BM25 order."""
    keys = to_key_array(map(hash_name, passage.names))
    span_indices, rows, link_counts = passage.kb.aliases.find(keys, "row", "count", limit=MAX_CANDIDATES)
    offsets = np.searchsorted(span_indices, np.arange(len(keys) + 1))
    for (start, end), hits in zip(pairwise(offsets), passage.candidates(_PRIOR_FALLBACK_HITS), strict=True):
        linked_indices = start + np.flatnonzero(link_counts[start:end] > 0)
        priors = link_counts[linked_indices] / link_counts[start:end].sum()
        prior_by_row = dict(zip(rows[linked_indices].tolist(), priors, strict=True))
        prior_by_row |= {row: 0.0 for row in hits.rows if row not in prior_by_row}
        yield _to_scored(Hits(list(prior_by_row), list(prior_by_row.values())))


def score_by_similarity(similarity: Similarity, attested: bool, passage: Passage) -> Iterator[Scored]:
    """Rerank BM25's candidates by the `similarity` of their vectors."""
    queries = zip(
        passage.names, passage.mention_vectors(), passage.sentence_vectors(), passage.candidates(), strict=True
    )
    for name, mention_vector, sentence_vector, hits in queries:
        rows = np.array(hits.rows, np.int64)
        entity_vectors = normalize_vectors(passage.kb.vectors.take(rows, "vector")[0])
        scores = similarity(mention_vector, sentence_vector, entity_vectors)
        yield Scored(rows, scores * _compute_attestation(passage.kb, name, rows) if attested else scores)


def _compute_attestation(kb: KB, name: str, rows: np.ndarray) -> np.ndarray:
    """Return a weight for each of `rows`: low if few sentences trained its vector, or if `name` is not its alias."""
    is_custom = kb.columns.take(rows, "flags")[0] & EntityFlag.CUSTOM
    reliability = np.where(is_custom, 1, compute_reliability(kb.vectors.take(rows, "sentences")[0]))
    _, alias_rows = kb.aliases.find(to_key_array([hash_name(name)]), "row", limit=MAX_CANDIDATES)
    return reliability * np.where(np.isin(rows, alias_rows), 1, _UNATTESTED_NAME_WEIGHT)


def score_by_neighbours(passage: Passage, limit: int = _NEIGHBOUR_COUNT, name_weight: float = 1) -> Iterator[Scored]:
    """Yield the `limit` nearest entities of each span. `name_weight` scales its spelling against its context."""
    queries = build_neighbour_queries(passage, name_weight)
    return map(_to_scored, passage.kb.neighbour_index.search(queries, limit, passage.entity_filter))


def _search_neighbours(limit: int, passage: Passage) -> Iterator[Scored]:
    is_description = passage.token_count >= _MIN_DESCRIPTION_WORDS and passage.kb.embedding.is_trained
    return score_by_neighbours(passage, limit, _DESCRIPTION_NAME_WEIGHT if is_description else 1)


def build_neighbour_queries(passage: Passage, name_weight: float = 1) -> np.ndarray:
    """Return a point (span_count, dimensions) for each span, from its character n-grams and its context."""
    name_vectors = NGRAM_EMBEDDING.embed_texts(passage.names) * name_weight
    return build_query_points(name_vectors, normalize_vectors(passage.mention_vectors() + passage.sentence_vectors()))


_BASELINES: dict[str, Callable[[Passage], Iterable[Scored]]] = {
    "prior": score_by_prior,
    "bm25": score_by_bm25,
    "nn": score_by_neighbours,
}
